//! Runs scripts in child processes, so that a case that runs out of memory, crashes or hangs fails alone.
//!
//! A worker is kscript itself, started with [`WORKER_FLAG`]. It serves one job after another until it dies. This module
//! must not know how the cases are chosen or reported.

mod child;
mod forking;
mod parent;
mod protocol;

pub use child::serve;
pub(crate) use parent::Workers;
pub use protocol::{OUT_OF_MEMORY, WORKER_FLAG};
