//! Runs a script file in the language that its name says.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::error::Error;
use crate::host::{Host, Tenancy};
use crate::rhai::Rhai;
use crate::unread::Ledger;
use crate::{Failure, Session};

/// A script that has run to its end. Its callbacks work for as long as this is kept.
pub struct Script {
    _interpreter: Box<dyn Any>,
    _tenancy: Tenancy,
    ledger: Rc<Ledger>,
}

/// How a script ended, if not by reaching its end.
#[derive(Debug, thiserror::Error)]
pub enum Ending {
    #[error("cannot read the script `{}`: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("`{}` is not a script: its name must end in .lua or .rhai", .0.display())]
    NotAScript(PathBuf),
    /// The debugger refused a call that no script made.
    #[error(transparent)]
    Refused(Box<kscript_debugger::Error>),
    #[error("{0}")]
    Failed(Failure),
    #[error("the script exited with code {0}")]
    Exit(u8),
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        match error {
            Error::Debugger(error) => Self::Refused(error),
            Error::Usage(message) => Self::Failed(Failure { message, trace: Vec::new() }),
            Error::Raised(_, failure) => Self::Failed(*failure),
            Error::Exit(code) => Self::Exit(code),
        }
    }
}

/// A script's text. A `#!` line is dropped, but not its line break, so that lines keep their numbers.
pub(crate) fn read(path: &Path) -> std::io::Result<String> {
    let text = String::from_utf8(std::fs::read(path)?).map_err(|error| {
        let line =
            1 + error.as_bytes()[..error.utf8_error().valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        std::io::Error::other(format!("line {line} is not UTF-8: save the file as that"))
    })?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(if text.starts_with("#!") { text.trim_start_matches(|letter| letter != '\n') } else { text }.to_owned())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Lua,
    Rhai,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        [("lua", Self::Lua), ("rhai", Self::Rhai)]
            .into_iter()
            .find(|(name, _)| extension.eq_ignore_ascii_case(name))
            .map(|(_, language)| language)
    }
}

pub fn is_script(path: &Path) -> bool {
    Language::of(path).is_some()
}

/// A script's language and text.
pub(crate) fn open(path: &Path) -> Result<(Language, String), Ending> {
    let language = Language::of(path).ok_or_else(|| Ending::NotAScript(path.to_owned()))?;
    Ok((language, read(path).map_err(|cause| Ending::Unreadable { path: path.to_owned(), cause })?))
}

impl Script {
    /// With a session, the script finds it as `dbg`.
    pub fn run(path: &Path, arguments: Vec<String>, dbg: Option<Session>) -> Result<Self, Ending> {
        Self::run_under(Host { script: path.to_owned(), arguments, ..Host::default() }, dbg)
    }

    pub(crate) fn run_under(host: Host, dbg: Option<Session>) -> Result<Self, Ending> {
        let ((language, text), tenancy) = (open(&host.script)?, host.tenancy());
        let ledger = host.ledger.clone();
        let interpreter: Box<dyn Any> = match language {
            Language::Lua => crate::lua::run(host, &text, dbg)?,
            Language::Rhai => {
                let rhai = Rhai::new(host);
                rhai.run(&text, dbg)?;
                Box::new(rhai)
            }
        };
        Ok(Self { _interpreter: interpreter, _tenancy: tenancy, ledger })
    }

    /// Fails if a comparison or a hunt was not `ok`, and the script never looked at its result.
    pub fn conclude(&self) -> Result<(), Ending> {
        self.ledger.close().map_or(Ok(()), |failure| Err(Ending::Failed(failure)))
    }
}
