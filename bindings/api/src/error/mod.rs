//! How a call of the API, or a whole script, ends early. This module must not know a script's values.

mod failure;
mod raised;

use std::path::PathBuf;
use std::rc::Rc;

pub use failure::{Failure, MAX_TRACE, Position};
pub use raised::RaisedValues;

/// The result of a call of the API.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Ctrl-C and a time limit end a script with this message.
pub const INTERRUPTED: &str = "interrupted";

/// Says why a call of the API gave no result. An adapter raises it in the script.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The debugger refused the call.
    #[error(transparent)]
    Debugger(Box<kscript_debugger::Error>),
    /// The script called the API wrongly.
    #[error("{0}")]
    Usage(String),
    /// One of the script's callbacks raised an error. Its adapter keeps the value that was raised in [`RaisedValues`].
    #[error("{}", .0.message)]
    Raised(Rc<Failure>),
    /// The script has asked to end with this exit code. The script cannot catch this.
    #[error("the script has exited")]
    Exit(u8),
}

impl<T: Into<kscript_debugger::Error>> From<T> for Error {
    fn from(error: T) -> Self {
        Self::Debugger(Box::new(error.into()))
    }
}

impl Error {
    /// Puts the name of the argument, option or element that the error is about before its message.
    pub(crate) fn within(self, subject: impl FnOnce() -> String) -> Self {
        match self {
            Self::Debugger(_) | Self::Usage(_) => Self::Usage(format!("{}: {self}", subject())),
            Self::Raised(_) | Self::Exit(_) => self,
        }
    }
}

/// Makes an `Err` of [`Error::Usage`] from a format string.
#[macro_export]
macro_rules! usage {
    ($($message:tt)*) => { Err($crate::error::Error::Usage(format!($($message)*))) };
}

/// Says how a script ended, if it did not reach its end. A front end reports it to the user.
#[derive(Debug, thiserror::Error)]
pub enum Ending {
    /// The script's file cannot be read.
    #[error("cannot read the script `{}`: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    /// The file's name is not that of a script.
    #[error("`{}` is not a script: its name must end in .lua or .rhai", .0.display())]
    NotAScript(PathBuf),
    /// The debugger refused a call that a front end made.
    #[error(transparent)]
    Refused(Box<kscript_debugger::Error>),
    /// The script raised an error, and did not catch it.
    #[error("{0}")]
    Failed(Failure),
    /// The script asked to end with this exit code.
    #[error("the script exited with code {0}")]
    Exit(u8),
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        match error {
            Error::Debugger(error) => Self::Refused(error),
            Error::Usage(message) => Self::Failed(Failure::without_trace(message)),
            Error::Raised(failure) => Self::Failed(Rc::unwrap_or_clone(failure)),
            Error::Exit(code) => Self::Exit(code),
        }
    }
}
