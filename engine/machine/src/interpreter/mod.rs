//! The interpreter gives each instruction of `kscript_isa` its meaning.
//!
//! An instruction is decoded once into an [`Op`], which points to the handler for its opcode. Handlers change one core
//! and its memory. They know nothing of other cores, of the scheduler or of the operating system: an instruction that
//! needs those ends with [`Exit::Call`], and the machine serves it.

mod access;
mod atomic;
mod decode;
mod dispatch;
mod exit;
mod float;
mod integer;
mod op;
mod system;
pub(crate) mod vector;

pub(crate) use decode::fetch;
pub(crate) use exit::{Exit, Step};
pub use op::Op;
pub(crate) use op::Specialized;
