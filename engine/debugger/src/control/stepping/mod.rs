//! Decides when a step forwards is over. It needs only single steps, breakpoints and reads, so it works on any target.
//!
//! A step by source line ends where GDB's would, since that is what people expect of optimised code. So it stops before
//! an inlined call, as it does before a real one. Stepping into the inlined call then runs no instruction, and only
//! changes which frame is shown. This module does not build the `Stop` that reports the step's end.

mod inlined;
mod lines;
mod stepper;
mod stride;
mod stubs;

pub(super) use inlined::{enter_inlined_call, leave_inlined_call};
pub(super) use stepper::Stepper;
pub use stride::Stride;
