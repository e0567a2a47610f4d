//! Turns what the checker reports into findings that a person can act on.
//!
//! A *report* holds only cores, times and addresses. It becomes a finding in four steps, none of which reads source
//! text:
//!
//! 1. [`scene`] goes back to the report's moments, for the stacks and the names there.
//! 2. [`races`] drops a race that the program meant to have.
//! 3. [`kinds`] words it, and gives it the keys that identify its bug.
//! 4. [`ledger`] folds the findings that share a key into one.
//!
//! This module knows nothing of breakpoints or of how a run stops.

mod checks;
mod exceptions;
mod faults;
mod finding;
mod kinds;
mod ledger;
mod notes;
mod races;
mod resolve;
mod scene;
mod setup;

pub(crate) use checks::{CheckOptions, Checks, Failure, answer_client};
pub(crate) use exceptions::Exceptions;
pub(crate) use faults::explain_fault;
pub use finding::{Caller, Finding, Key, Spot};
pub(crate) use kinds::deadlock::describe_deadlock;
pub(crate) use scene::spot_of;
