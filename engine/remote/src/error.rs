//! The ways in which talking to a stub can fail.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to `{address}`: {cause}")]
    Connect { address: String, cause: String },
    #[error("the connection to the target is lost: {0}")]
    Lost(String),
    #[error("the target did not answer {what} within {seconds} s")]
    Timeout { what: String, seconds: f64 },
    #[error("the target does not keep to the GDB remote protocol: {0}")]
    Protocol(String),
    #[error("the target refused to {what} ({answer})")]
    Refused { what: String, answer: String },
    #[error("the target's stub cannot {0}")]
    Unsupported(String),
    #[error("the debugger has detached from the target")]
    Detached,
}

impl Error {
    /// Returns whether the connection is unusable after this error. A stub that only declined a request can go on.
    pub fn is_fatal(&self) -> bool {
        !matches!(self, Self::Refused { .. } | Self::Unsupported(_))
    }
}
