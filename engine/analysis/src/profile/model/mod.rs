//! The timing model, which `book/src/checking/profiling.md` sets out: what instructions, transfers and waits take in
//! cycles.
//!
//! It must not know turns or launches. The profiler tells it what each core does.

mod core;
mod cost;
mod dma;
mod reach;
mod sync;
mod timing;
mod totals;

pub(super) use self::core::{CoreModel, Registers, SkippedWork, Work};
pub(super) use cost::Device;
pub(super) use reach::StackUse;
pub(super) use sync::{Signal, Synchronisation};
pub use timing::Timing;
pub use totals::{Core, Cycles};
