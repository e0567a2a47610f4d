//! Decides when a step forwards is over. It needs only single steps, breakpoints and reads, so it works on any target.
//!
//! A line's step ends where GDB's does, since that is what people expect of optimised code. So it stops before an
//! inlined call as it does before any other, and stepping into that call then runs nothing. This module makes no stops
//! itself.

mod inlined;
mod lines;
mod stepper;
mod stride;

pub(super) use inlined::{enter_inlined_call, leave_inlined_call};
pub(super) use stepper::Stepper;
pub use stride::Stride;
