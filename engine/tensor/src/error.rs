//! What can be wrong with a tensor, an element or a tensor's file. The errors know nothing of who asked.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No dtype has this name. `hint` is empty, or starts with its own punctuation.
    #[error("there is no dtype `{name}`{hint}")]
    UnknownDType { name: String, hint: String },
    /// This says which file, line or option another error is about.
    #[error("{what}: {cause}")]
    In { what: String, cause: Box<Error> },
    /// The host could not read a file.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A value, a shape or a file's contents cannot be used, for the reason given.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// Wraps the error in one that says what it is about.
    pub(crate) fn within(self, what: impl Into<String>) -> Self {
        Self::In { what: what.into(), cause: Box::new(self) }
    }

    /// Passes on the complaint of the library that handles a file format.
    pub(crate) fn from_library(cause: impl std::error::Error) -> Self {
        Self::Refused(cause.to_string())
    }
}

/// Makes an `Err` of [`Error::Refused`], from the arguments of `format!`.
macro_rules! refuse {
    ($($message:tt)*) => { Err($crate::error::Error::Refused(format!($($message)*))) };
}
pub(crate) use refuse;
