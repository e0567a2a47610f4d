//! The functions that make a debugger and ready its device: the program, its buffers and a board's own parts.

pub(super) mod attaching;
pub(super) mod buffers;
pub(super) mod hooks;
pub(super) mod loading;
mod strings;
pub(super) mod timing;
