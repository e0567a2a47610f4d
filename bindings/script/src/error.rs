//! How a call of the API ends early.

use std::any::Any;

use crate::Failure;
use crate::value::{MAX_DEPTH, Value};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// The message with which Ctrl-C ends a script.
pub(crate) const INTERRUPTED: &str = "interrupted";

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Debugger(Box<kscript_debugger::Error>),
    /// The script called the API wrongly.
    #[error("{0}")]
    Usage(String),
    /// A callback raised this, in its own language's form. The adapter raises it again as it was.
    #[error("{}", .1.message)]
    Raised(Box<dyn Any>, Box<Failure>),
    #[error("the script has exited")]
    Exit(u8),
}

impl<T: Into<kscript_debugger::Error>> From<T> for Error {
    fn from(error: T) -> Self {
        Self::Debugger(Box::new(error.into()))
    }
}

impl Error {
    pub fn expected(wanted: &str, got: &Value) -> Self {
        Self::Usage(format!("expected {wanted}, but got {}", got.describe()))
    }

    pub fn too_deep() -> Self {
        Self::Usage(format!("a table contains itself, or nests more than {MAX_DEPTH} deep"))
    }

    /// Says which argument, option or element the error is about.
    pub fn within(self, what: impl FnOnce() -> String) -> Self {
        match self {
            Self::Debugger(_) | Self::Usage(_) => Self::Usage(format!("{}: {self}", what())),
            other => other,
        }
    }
}

macro_rules! usage {
    ($($message:tt)*) => { Err($crate::error::Error::Usage(format!($($message)*))) };
}
pub(crate) use usage;
