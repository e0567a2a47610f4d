//! A client for the GDB remote protocol, in all-stop mode. It knows no instruction set and no DWARF.

mod description;
mod halt;
mod link;
pub mod packet;
mod stub;

pub use description::Register;
pub use halt::{Halt, Thread};
pub use stub::{Point, Resumption, Stub};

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
    /// Whether the connection is of no use after it.
    pub fn is_fatal(&self) -> bool {
        !matches!(self, Self::Refused { .. } | Self::Unsupported(_))
    }
}
