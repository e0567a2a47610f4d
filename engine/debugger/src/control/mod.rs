//! Makes the program move: launches, breakpoints, steps forwards and backwards, hooks, and the stops that end a motion.
//!
//! This is the top of the debugger, and uses all its other parts. It knows no script or terminal, and never calls back
//! into its user: a run returns [`Progress::Callback`] or [`Progress::Hook`], and goes on once that has been answered.

mod breakpoints;
mod controller;
pub(crate) mod hooks;
mod inputs;
mod launch;
mod motion;
mod reverse;
mod stepping;
mod stop;
mod stops;

pub(crate) use breakpoints::Breakpoints;
pub use breakpoints::{Breakpoint, BreakpointId, Site, Trigger, Watched};
pub(crate) use controller::{Controller, MotionState};
pub use hooks::{HookCall, HookId};
pub(crate) use inputs::Inputs;
pub use inputs::{BufferOptions, Contents};
pub use launch::Core;
pub(crate) use launch::{Groups, Launcher};
pub use motion::{Motion, Progress};
pub use stepping::Stride;
pub use stop::{Reason, Stop};
pub(crate) use stops::{Budget, Stops, is_mishap};
