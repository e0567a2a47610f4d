//! Converts errors between Rhai and the API, and finds their places in the script. It must not know the API's values.

use std::path::PathBuf;

use kscript_api::error::{Error, Failure, INTERRUPTED, Position, RaisedValues};
use rhai::{Dynamic, EvalAltResult, NativeCallContext};

use crate::explain::explain;

/// Is how Rhai carries an error.
pub(crate) type RhaiError = Box<EvalAltResult>;

/// Ends a script with an exit code, as the value of an error that Rhai lets no script catch.
#[derive(Clone)]
struct Exit(u8);

/// Converts the errors of one script.
pub(crate) struct Errors {
    script: PathBuf,
    raised: RaisedValues<RhaiError>,
}

impl Errors {
    pub fn new(script: PathBuf) -> Self {
        Self { script, raised: RaisedValues::default() }
    }

    fn script_file(&self) -> String {
        self.script.to_string_lossy().into_owned()
    }

    /// Gives the file of a module that the script imports by this name.
    fn module_file(&self, name: &str) -> String {
        self.script.with_file_name(name).with_extension("rhai").to_string_lossy().into_owned()
    }

    /// Gives the line at which the script has called the API.
    pub fn call_position(&self, call: &NativeCallContext) -> Option<Position> {
        let file = call.call_source().map_or_else(|| self.script_file(), |module| self.module_file(module));
        Some(Position { file, line: call.call_position().line()? })
    }

    /// Converts an error of the API for Rhai, as raised by the call at `position`.
    pub fn to_rhai(&self, error: Error, position: rhai::Position) -> RhaiError {
        Box::new(match &error {
            Error::Exit(code) => EvalAltResult::ErrorTerminated(Dynamic::from(Exit(*code)), position),
            Error::Raised(failure) if let Some(cause) = self.raised.take(failure) => {
                EvalAltResult::ErrorInFunctionCall(String::new(), String::new(), cause, position)
            }
            Error::Raised(_) | Error::Debugger(_) | Error::Usage(_) => {
                EvalAltResult::ErrorRuntime(error.to_string().into(), position)
            }
        })
    }

    /// Converts an error of the script for the API, with the place where it began and the calls that led there.
    pub fn to_api(&self, error: RhaiError) -> Error {
        let (cause, trace) = self.unwind(&error);
        let message = match cause {
            EvalAltResult::ErrorTerminated(exit, _) if exit.is::<Exit>() => {
                return Error::Exit(exit.clone_cast::<Exit>().0);
            }
            EvalAltResult::ErrorTerminated(reason, _) if reason.is_string() => reason.to_string(),
            EvalAltResult::ErrorTerminated(..) => INTERRUPTED.to_owned(),
            EvalAltResult::ErrorRuntime(value, _) => value.to_string(),
            other => explain(other),
        };
        Error::Raised(self.raised.hold(error, Failure { message, trace }))
    }

    /// Rhai wraps an error once for each call or import that it leaves. This gives the innermost error, and the
    /// positions from there outwards.
    fn unwind<'a>(&self, mut error: &'a EvalAltResult) -> (&'a EvalAltResult, Vec<Position>) {
        let mut trace = Vec::new();
        let mut file = self.script_file();
        loop {
            if let Some(line) = error.position().line() {
                trace.push(Position { file: file.clone(), line });
            }
            error = match error {
                EvalAltResult::ErrorInFunctionCall(_, module, cause, _) if module.is_empty() => cause,
                EvalAltResult::ErrorInFunctionCall(_, module, cause, _)
                | EvalAltResult::ErrorInModule(module, cause, _) => {
                    file = self.module_file(module);
                    cause
                }
                _ => break,
            };
        }
        trace.reverse();
        trace.dedup();
        (error, trace)
    }
}
