//! Runs a script to its end, and keeps its interpreter for the callbacks that it has set.

use std::path::Path;
use std::rc::Rc;

use kscript_api::context::RemoteTargetsGuard;
use kscript_api::pending::PendingFailures;
use kscript_api::{Context, Ending, Session};

use crate::source::{Language, Source};

/// Keeps a script's interpreter alive.
#[expect(dead_code, reason = "an interpreter is held only so that its callbacks go on working")]
enum Interpreter {
    Lua(kscript_lua::Interpreter),
    Rhai(kscript_rhai::Interpreter),
}

/// Holds a script that has run to its end. Its callbacks work for as long as this is kept.
pub struct Script {
    _interpreter: Interpreter,
    _remote_targets: RemoteTargetsGuard,
    pending: Rc<PendingFailures>,
}

impl Script {
    /// Runs a script alone, with these arguments. If there is a `dbg`, the script finds it under that name.
    pub fn run(path: &Path, arguments: Vec<String>, dbg: Option<Session>) -> Result<Self, Ending> {
        Self::run_in(Context::new(path.to_owned(), arguments), dbg)
    }

    /// Runs the script that a context names, under whatever that context has.
    pub fn run_in(context: Context, dbg: Option<Session>) -> Result<Self, Ending> {
        let Source { language, text } = Source::read(context.script())?;
        let remote_targets = context.remote_targets_guard();
        let pending = context.pending_failures().clone();
        let interpreter = match language {
            Language::Lua => {
                let lua = kscript_lua::Interpreter::new(context)?;
                if let Some(session) = dbg {
                    lua.set_dbg(session)?;
                }
                lua.run(&text)?;
                Interpreter::Lua(lua)
            }
            Language::Rhai => {
                let rhai = kscript_rhai::Interpreter::new(context);
                rhai.run(&text, dbg)?;
                Interpreter::Rhai(rhai)
            }
        };
        Ok(Self { _interpreter: interpreter, _remote_targets: remote_targets, pending })
    }

    /// Lets go of the script's remote targets, and leaves its memory for the end of the process to free.
    pub fn abandon(self) {
        std::mem::forget(self._interpreter);
    }

    /// Fails if a comparison or a hunt was not `ok`, and the script never read its result.
    pub fn conclude(&self) -> Result<(), Ending> {
        self.pending.close().map_or(Ok(()), |failure| Err(Ending::Failed(failure)))
    }
}
