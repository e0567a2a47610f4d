//! The data of a halted program: expressions, variables, registers, memory and buffers, and how values are shown.
//!
//! It reads and writes a target, but never runs one or moves it in time. It knows nothing of breakpoints or findings.

mod buffers;
pub(crate) mod code;
mod evaluator;
mod expressions;
mod handle;
pub(crate) mod memory;
mod pointee;
mod register_names;
pub(crate) mod registers;
mod show;
mod space;

pub use buffers::Buffer;
pub(crate) use buffers::{Buffers, Layout};
pub(crate) use evaluator::Values;
pub(crate) use expressions::{Expressions, compile_in};
pub use handle::Handle;
pub use memory::At;
pub use pointee::Pointee;
pub(crate) use pointee::{pointee_of, what_is_at};
pub use show::{Allowance, Shown, Style};
pub(crate) use show::{Printers, absence, show};
pub(crate) use space::Space;
