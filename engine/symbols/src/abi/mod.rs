//! The RISC-V psABI's calling convention, which says where a call's arguments and its result are.
//!
//! This module works from types and debug information. It does not read a function's instructions, and makes no call.

pub(crate) mod aggregates;
mod allocator;
pub(crate) mod convention;
mod passing;
pub(crate) mod signature;

pub use passing::{CallLayout, Part, Passing, Slot};
