//! Follows the calls that each core makes.
//!
//! [`CallTracker`] is the one place that pairs calls with returns, and every analysis that needs a call stack uses it.
//! [`CallStack`] builds the checks' view on top of that: whose code is running, and for whom. Nothing here may know
//! shadow memory or any check.

mod frame;
mod paths;
mod pending;
mod stack;
mod stack_pointer;
mod suspended;
mod tracker;

pub(crate) use frame::Frame;
pub(crate) use paths::CallPaths;
pub(crate) use pending::PendingCall;
pub(crate) use stack::{CallStack, Landing, StackFrame};
pub(crate) use stack_pointer::FrameChange;
pub(crate) use tracker::{CallTracker, Jump, Transition};
