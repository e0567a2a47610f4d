//! Profiles and coverage. Both replay the run for the profiler, so a run pays nothing until one is asked for.
//!
//! The profiler in `kscript-analysis` counts by address. This module gives those counts to functions and lines, and
//! writes them out. It knows nothing of breakpoints or findings.

mod bottleneck;
mod coverage;
mod figures;
mod numbers;
mod places;
mod profiling;
mod summary;
mod trace;
mod weights;

pub use bottleneck::Bottleneck;
pub use coverage::Coverage;
pub use figures::{Profile, Range};
pub use kscript_analysis::profile::{Core, Counts, Label, Pipe, Slice, Stall, Timing, Track};
pub use numbers::share;
pub use places::{Function, Line, Place, Places};
pub(crate) use profiling::Profiling;
pub use weights::check_weights;

impl Profile {
    /// Names what the run loses most time to.
    pub fn bottleneck(&self) -> Bottleneck {
        bottleneck::find(self)
    }

    /// Writes the summary for a terminal.
    pub fn summary(&self) -> String {
        summary::summary(self)
    }

    /// Writes one line for each stack, as flame graph tools read it.
    pub fn folded(&self) -> String {
        summary::folded_stacks(self)
    }

    /// Writes the timeline in Chrome's trace event format, which Perfetto opens.
    pub fn trace(&self) -> String {
        trace::chrome_trace(self)
    }
}
