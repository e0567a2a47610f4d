//! The hardware beside the cores: the DMA engines, the barrier, the flags, and the table of a script's hooks.
//!
//! Each device is a plain state machine. None knows how a guest asks for it, or when the scheduler lets it act.

mod dma;
mod hooks;
mod sync;

pub(crate) use dma::Dma;
pub use dma::{Landing, Transfer};
pub use hooks::Hook;
pub(crate) use hooks::Hooks;
pub(crate) use sync::{Barrier, Flags};
