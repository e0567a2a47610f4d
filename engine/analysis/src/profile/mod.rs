//! The profiler: exact counts, and cycles from a model of each core's pipes.
//!
//! Each core has a clock of its own, which meets the others' only at barriers, flags and futexes. So the figures do not
//! depend on where the run's turns end. The profiler must not know the checks, functions or source lines: the debugger
//! sums its sites into those.

mod balance;
mod counts;
mod instructions;
mod journal;
mod launches;
mod ledger;
mod model;
mod profiler;
mod programs;
mod ranges;
mod sample;
mod segments;
mod sites;
mod timeline;

pub use balance::Balance;
pub use counts::Counts;
pub use launches::Span;
pub use model::{Core, Cycles, Timing};
pub use profiler::{Measurements, Profiler};
pub use programs::Programs;
pub use ranges::Ranges;
pub use sites::{ROOT, Site};
pub use timeline::{Label, Pipe, Slice, Stall, Timeline, Track};
