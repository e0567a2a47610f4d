//! The cores' call stacks: unwinding, frames, and which core and frame the user is looking at.
//!
//! An *activation* is one real call, with its registers. A *frame* is what the user sees, and each inlined call is a
//! frame too. This module knows nothing of expressions, breakpoints or going back in time.

mod activation;
mod context;
mod epilogue;
mod frame;
mod prologue;
mod stacks;
mod state;
mod unwind;

pub(crate) use activation::Activation;
pub(crate) use context::FrameContext;
pub use frame::{Frame, Touch};
pub(crate) use stacks::Stacks;
pub(crate) use state::{Generation, StackState};
