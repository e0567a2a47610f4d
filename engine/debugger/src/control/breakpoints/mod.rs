//! Breakpoints and watchpoints: where they are, and which of their hits count.
//!
//! Both share one list and one range of ids. A breakpoint on a name or a line gains sites as libraries are loaded, and
//! is *pending* while it has none. This module does not run the target, and does not build the `Stop` that reports a
//! hit.

mod breakpoint;
mod condition;
mod hit;
mod indirect;
mod owner;
mod placing;
mod search;
mod table;

pub use breakpoint::{Breakpoint, BreakpointId, Site, Trigger};
pub(super) use hit::{Hit, touch_of};
pub use placing::Watched;
pub(crate) use table::Breakpoints;
