//! Analyses that observe the simulated machine: the checks, the profiler, and those behind origins and slices.
//!
//! This crate reports addresses and moments. It must not know DWARF, or how a finding is worded. The debugger tells it
//! which code is the user's, and it sees the rest for itself.
//!
//! The observers are [`Checker`], [`profile::Profiler`], [`Tracer`] and [`slice::Tape`], which builds on the tracer's
//! rules. Otherwise they share only `guest`, which reads an instruction's operands, and the call tracker in `calls`.
//! All the other modules serve the checker:
//!
//! - `checker` follows the guest, updates the shared state, and turns what the guest does into `events`.
//! - `context` is that shared state. It includes the `program`, the `calls` and the `shadow` memory.
//! - `taint` has the rules by which undefined and non-finite bits flow through instructions.
//! - `checks` has one module for each check. A check reads the context and the events, and adds to `report`.

mod calls;
mod checker;
mod checks;
mod context;
mod events;
mod guest;
mod origin;
pub mod profile;
mod program;
mod report;
mod shadow;
pub mod slice;
mod taint;

pub use checker::{Checker, ClientAnswer, Note};
pub use checks::{Spin, Unwritten};
pub use context::{Block, Buffer, Purpose};
pub use guest::Moment;
pub use origin::{Cell, Home, Operand, Source, Tracer};
pub use program::{
    DebugInfo, Describer, Family, Function, Object, Operators, Owner, Program, Role, StackVariable, Variable,
};
pub use report::{Breach, HandOver, Kind, Kinds, Lost, Problem, Report, Shortfall, Side, Style, Use};
pub use shadow::{Cause, Origin};
