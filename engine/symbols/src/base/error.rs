//! The errors that a question about a program can give. They know nothing of who asked.

use std::collections::BTreeSet;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a value cannot be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Absence {
    #[error("it was optimised out")]
    OptimisedOut,
    /// The value belongs to an outer frame, and was in a register that no callee saved.
    #[error("it was in a register that a later call overwrote")]
    NotSaved,
    /// The reason is only shown to the user. No caller tells these apart.
    #[error("{0}")]
    Other(&'static str),
}

impl From<&'static str> for Absence {
    fn from(why: &'static str) -> Self {
        Self::Other(why)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The ELF or its DWARF breaks the rules of its format.
    #[error("the debug information is damaged: {0}")]
    Damaged(String),
    /// The program has nothing of this name. `hint` is empty, or starts with its own punctuation.
    #[error("there is no {what} `{name}`{hint}")]
    Unknown { what: &'static str, name: String, hint: String },
    /// A source line has no instructions. `nearest` names the lines that do, and starts with its own punctuation.
    #[error("there is no code at {file}:{line}{nearest}")]
    NoCode { file: String, line: u32, nearest: String },
    /// An expression is wrong in this scope, and might be right in another. `column` counts characters from 0.
    #[error("{message}\n    {text}\n    {:column$}^", "")]
    Expression { message: String, text: String, column: usize },
    /// An expression breaks the grammar, so it is wrong in every scope. `column` counts characters from 0.
    #[error("{message}\n    {text}\n    {:column$}^", "")]
    Syntax { message: String, text: String, column: usize },
    /// A value exists in the source, but cannot be found at this point of the run.
    #[error("`{name}` is not available here: {why}")]
    Unavailable { name: String, why: Absence },
    /// The target could not read or write memory or a register.
    #[error("{0}")]
    Access(String),
    /// A value does not allow an operation, such as a division by zero.
    #[error("{0}")]
    Value(String),
}

impl Error {
    /// Makes an [`Error::NoCode`] that names the nearest of the file's lines that do have code.
    pub(crate) fn no_code(file: &str, line: u32, lines_with_code: &BTreeSet<u32>) -> Self {
        let from = line.max(1);
        let nearest = match (lines_with_code.range(1..from).next_back(), lines_with_code.range(from..).next()) {
            (Some(before), Some(after)) => format!(": the nearest lines with code are {before} and {after}"),
            (Some(last), None) => format!(": the last line with code is {last}"),
            (None, Some(next)) => format!(": the first line with code is {next}"),
            (None, None) => ", or anywhere in that file".to_owned(),
        };
        Self::NoCode { file: file.to_owned(), line, nearest }
    }

    /// Makes an [`Error::Unavailable`] with no name. The expression that asked for the value fills the name in.
    pub(crate) fn unavailable(why: impl Into<Absence>) -> Self {
        Self::Unavailable { name: String::new(), why: why.into() }
    }

    /// Gives an [`Error::Unavailable`] a name, if it has none yet. Any other error is returned as it is.
    #[cold]
    pub(crate) fn or_named(self, name: &str) -> Self {
        match self {
            Self::Unavailable { name: known, why } if known.is_empty() => {
                Self::Unavailable { name: name.to_owned(), why }
            }
            other => other,
        }
    }
}

impl From<gimli::Error> for Error {
    fn from(error: gimli::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<kscript_tensor::Error> for Error {
    fn from(error: kscript_tensor::Error) -> Self {
        Self::Value(error.to_string())
    }
}
