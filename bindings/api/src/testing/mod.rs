//! A script's test cases: how they are declared, and whether one has passed.
//!
//! Each case gets an interpreter of its own, which runs the whole script first and then the case's function. So no case
//! can see what another did, and a result does not depend on the order, the workers or the shard. This module must not
//! know an interpreter, the workers or the reports.

mod any_path;
mod case;
mod declared;
mod evidence;
mod launches;
mod monitor;
mod problem;
mod saved_findings;
mod snapshot;
mod test_run;

pub use case::Case;
pub(crate) use declared::Axis;
pub use problem::{Problem, stop_summary};
pub use snapshot::{Contents, Snapshot};
pub use test_run::{Mismatch, TestRun};
