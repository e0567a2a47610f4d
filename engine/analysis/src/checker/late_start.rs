//! Starts the checks in the middle of a run, at the first call of a function that the user has named.
//!
//! All that was there before counts as defined. This module must not know any particular check.

use kscript_machine::observe::Turn;

use super::monitor::Monitor;
use super::thread::Thread;
use crate::calls::CallStack;
use crate::context::{PerCore, Phase};
use crate::events::Event;
use crate::shadow::Marks;

const ALL_BYTES: std::ops::Range<u64> = 0..1 << 47;

/// Says whether the present core's turn is to be checked, and if so brings what is known of the core up to date.
#[cold]
pub(super) fn begin_turn(turn: &mut Turn, threads: &mut PerCore<Thread>, monitor: &mut Monitor) -> bool {
    if monitor.context().space().phase == Phase::Waiting {
        let entries = monitor.context().program().check_from.as_deref().unwrap_or_default();
        if !entries.contains(&turn.pc()) {
            turn.set_landmarks(entries);
            threads.selected_mut().has_run_unseen = true;
            return false;
        }
        turn.set_landmarks(&[]);
        monitor.context_mut().space_mut().phase = Phase::CheckedLate;
        monitor.context_mut().memory_mut().edit_mapped(ALL_BYTES, Marks::TAINTED, Marks::NONE);
        monitor.emit(Event::MemoryReused(&ALL_BYTES));
    }
    if threads.selected().has_run_unseen {
        take_over_core(turn, threads, monitor);
    }
    true
}

/// Takes the function that a core is in for its first, and all its registers and its local memory for defined.
fn take_over_core(turn: &Turn, threads: &mut PerCore<Thread>, monitor: &mut Monitor) {
    let lender = threads.selected().lender;
    let thread = threads.reset(turn.core());
    thread.lender = lender;
    thread.taints.vectors.clear_all();
    monitor.context_mut().memory_mut().define_local_memory();
    let (program, space) = (monitor.context().program(), monitor.context().space().id);
    let calls = CallStack::resumed(program.owner_of(turn.pc()), program.id, turn.sp(), turn.time());
    monitor.context_mut().start_core(turn.core(), space, calls);
}
