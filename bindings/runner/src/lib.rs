//! Does the work of `kscript test`, `check` and `report`: it runs many cases at once, and reports them in one fixed
//! order.
//!
//! A [`Plan`] finds the tests in scripts, and runs each case in a worker process. A [`Sweep`] runs one program on many
//! devices. A [`suite`] gathers the runs of `kscript exec` that another tool has started. All give a [`Verdict`] for
//! each run, from which the [`reports`] are made. This crate must not know a script's language, or the command line's
//! flags.

mod case;
mod error;
mod execution;
pub mod findings;
mod plan;
mod pool;
pub mod reports;
pub mod sarif;
pub mod suite;
mod sweep;
mod verdict;
mod worker;

pub use error::Error;
pub use execution::{End, Execution};
pub use plan::{Plan, Shard};
pub use pool::Pool;
pub use sweep::{Run, Sweep};
pub use verdict::Verdict;
pub use worker::{OUT_OF_MEMORY, WORKER_FLAG, serve};
