//! The calls that start, change and end processes and threads.
//!
//! A thread is a core. A core belongs to one process, one address space and one program for all its life, so `fork` and
//! `execve` both make a new one. These calls tell the files and the mappings of each change, and do not know what those
//! keep.

pub(super) mod clone;
pub(super) mod control;
pub(super) mod exec;
pub(super) mod exit;
pub(super) mod identity;
pub(super) mod limits;
pub(super) mod scheduling;
pub(super) mod wait;

use super::tasks::processes::Process;
use crate::base::{CoreId, Fault};
use crate::os::Context;

/// The most cores that a run may ever have. Their ids are never reused, so those that have ended count too.
const MAX_CORES: u64 = 1 << 16;
/// The most calls of `fork` and `execve` that may lead from the first program to another.
const MAX_GENERATIONS: u32 = 1000;

/// Gives the core for a process's child or for its next program, or the limit that forbids one.
fn next_core(cx: &Context, process: &Process) -> Result<Option<CoreId>, Fault> {
    if process.generation >= MAX_GENERATIONS {
        let what = "generations of `fork` and `execve`";
        return Err(Fault::Limit { what, limit: MAX_GENERATIONS.into() });
    }
    match cx.cores().next_thread() {
        Some(core) if u64::from(core.0) >= MAX_CORES => {
            Err(Fault::Limit { what: "threads, processes and programs in one run", limit: MAX_CORES })
        }
        core => Ok(core),
    }
}
