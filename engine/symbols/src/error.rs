//! The errors that a question about a program can give. They know nothing of who asked.

pub type Result<T> = std::result::Result<T, Error>;

/// The reason in [`Error::Unavailable`] for a value that the compiler kept nowhere.
pub const OPTIMISED_OUT: &str = "it was optimised out";
/// The reason in [`Error::Unavailable`] for an outer frame's value in a register that no callee saved.
pub(crate) const NOT_SAVED: &str = "it was in a register that a later call overwrote";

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
    Unavailable { name: String, why: &'static str },
    /// The target could not read or write memory or a register.
    #[error("{0}")]
    Access(String),
    /// A value does not allow an operation, such as a division by zero.
    #[error("{0}")]
    Value(String),
}

impl Error {
    /// Makes an [`Error::Unavailable`] with no name. The expression that asked for the value fills the name in.
    pub(crate) fn unavailable(why: &'static str) -> Self {
        Self::Unavailable { name: String::new(), why }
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
