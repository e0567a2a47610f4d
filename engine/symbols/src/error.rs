//! What can go wrong in asking about a program.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the debug information is damaged: {0}")]
    Damaged(String),
    /// `hint` is empty, or starts with its own punctuation.
    #[error("there is no {what} `{name}`{hint}")]
    Unknown { what: &'static str, name: String, hint: String },
    #[error("there is no code at {file}:{line}{nearest}")]
    NoCode { file: String, line: u32, nearest: String },
    /// A mistake in an expression's text. `column` counts characters from 0.
    #[error("{message}\n    {text}\n    {:column$}^", "")]
    Expression { message: String, text: String, column: usize },
    /// The same, for a mistake that is one in every scope.
    #[error("{message}\n    {text}\n    {:column$}^", "")]
    Syntax { message: String, text: String, column: usize },
    #[error("`{name}` is not available here: {why}")]
    Unavailable { name: String, why: &'static str },
    /// The target could not read or write memory or a register.
    #[error("{0}")]
    Access(String),
    /// An operation that the value does not allow, such as a division by zero.
    #[error("{0}")]
    Value(String),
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
