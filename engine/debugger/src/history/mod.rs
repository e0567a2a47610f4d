//! The run's past: the launches so far, moving through time, and the questions that a replay answers.
//!
//! Every search goes backwards by replaying ever longer stretches forwards, and then puts the target back where it was.
//! This module knows nothing of breakpoints, stops or findings.

mod changes;
mod divergence;
mod launches;
pub(crate) mod origin;
#[cfg(test)]
pub(crate) mod rig;
pub mod slice;
mod stretches;
mod subject;
mod timeline;
mod transfers;
mod writers;

pub(crate) use changes::{Changes, Revision};
pub use divergence::Divergence;
pub(crate) use divergence::divergence;
pub use launches::Launched;
pub(crate) use launches::{Call, Launches};
pub use origin::{Step, StepKind};
pub(crate) use stretches::Stretches;
pub use subject::Subject;
pub(crate) use timeline::Timeline;
pub(crate) use transfers::transfers_in_flight;
pub(crate) use writers::writers;
