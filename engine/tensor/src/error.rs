//! What can be wrong with a tensor, an element or a tensor's file.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `hint` is empty, or starts with its own punctuation.
    #[error("there is no dtype `{name}`{hint}")]
    UnknownDType { name: String, hint: String },
    /// Says which file, line or option another error is about.
    #[error("{what}: {cause}")]
    In { what: String, cause: Box<Error> },
    /// A value, a shape or a file's contents cannot be used, for the reason given.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) fn within(self, what: impl Into<String>) -> Self {
        Self::In { what: what.into(), cause: Box::new(self) }
    }
}

macro_rules! refuse {
    ($($message:tt)*) => { Err($crate::Error::Refused(format!($($message)*))) };
}
pub(crate) use refuse;
