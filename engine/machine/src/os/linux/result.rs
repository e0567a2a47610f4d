//! The two ways in which a system call can fail, joined so that `?` passes on either.

use crate::base::Fault;
use crate::os::{Unserved, Wait};

/// One of Linux's error numbers, which are positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::os) struct Errno(pub i64);

impl Errno {
    /// Gives the value that the guest finds in `a0`.
    pub fn as_result(self) -> u64 {
        self.0.wrapping_neg() as u64
    }
}

/// The reason that a system call has no result.
#[derive(Debug, PartialEq)]
pub(in crate::os) enum Failure {
    /// The call retires, and the guest gets this error number.
    Errno(Errno),
    /// The call does not retire, because it has faulted or needs an answer.
    Unserved(Unserved),
}

pub(in crate::os) type SysResult<T> = Result<T, Failure>;

/// Fails a system call with an error number.
pub(super) fn fail<T>(errno: i64) -> SysResult<T> {
    Err(Errno(errno).into())
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

impl From<Unserved> for Failure {
    fn from(reason: Unserved) -> Self {
        Self::Unserved(reason)
    }
}

impl From<Wait> for Failure {
    fn from(wait: Wait) -> Self {
        Self::Unserved(Unserved::Blocked(wait))
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Unserved(fault.into())
    }
}

impl From<Box<Fault>> for Failure {
    fn from(fault: Box<Fault>) -> Self {
        Self::Unserved(fault.into())
    }
}
