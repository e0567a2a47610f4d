//! The system calls on files. Each takes the files and the caller's context, then its own arguments, and gives its
//! result. None knows the number that it is called by.

pub(in crate::os) mod control;
pub(in crate::os) mod extent;
pub(in crate::os) mod locking;
pub(in crate::os) mod names;
pub(in crate::os) mod opening;
pub(in crate::os) mod polling;
pub(in crate::os) mod programs;
pub(in crate::os) mod sockets;
pub(in crate::os) mod status;
#[cfg(test)]
mod tests;
pub(in crate::os) mod transfer;
