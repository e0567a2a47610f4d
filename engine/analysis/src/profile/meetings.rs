//! Where one core's clock holds another's back: barriers, flags and futexes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use kscript_machine::{CoreId, Status, System};
use rustc_hash::FxHashMap;

use super::Profiler;
use super::timeline::Stall;

/// The signals of one flag that await a wait, beyond so many, count as given with the latest.
const MAX_SIGNALS: usize = 1 << 12;

#[derive(Clone, Default)]
struct Flag {
    signals: BinaryHeap<Reverse<(u64, CoreId)>>,
    latest: (u64, CoreId),
    waiting: VecDeque<CoreId>,
}

#[derive(Clone, Default)]
pub(super) struct Meetings {
    at_barrier: Vec<CoreId>,
    flags: FxHashMap<u8, Flag>,
    /// At a futex or asleep.
    parked: Vec<CoreId>,
    pub last_to_run: CoreId,
}

impl Profiler {
    fn clock(&self, core: CoreId) -> (u64, CoreId) {
        (self.cores[core.index()].clock, core)
    }

    /// Lets a core go on, because of what another did at a cycle.
    fn release(&mut self, id: CoreId, stall: Stall, (cycle, by): (u64, CoreId)) {
        let core = &mut self.cores[id.index()];
        let late = cycle.saturating_sub(core.clock);
        core.blocked = None;
        core.stall(stall, cycle + self.shared.timing.sync_latency, &mut self.shared);
        self.cores[by.index()].cycles.awaited += late;
    }

    pub(super) fn barrier(&mut self, system: &System, id: CoreId) {
        self.cores[id.index()].blocked = Some(Stall::Barrier);
        self.meetings.at_barrier.push(id);
        if system.status(id) != Status::AtBarrier {
            let all = std::mem::take(&mut self.meetings.at_barrier);
            let last = all.iter().map(|&core| self.clock(core)).max().unwrap_or_default();
            all.into_iter().for_each(|core| self.release(core, Stall::Barrier, last));
            self.end_phase(last.0 + self.shared.timing.sync_latency, |_| true);
        }
    }

    pub(super) fn signal(&mut self, id: CoreId, flag: u8) {
        let now = self.clock(id);
        let flag = self.meetings.flags.entry(flag).or_default();
        flag.latest = flag.latest.max(now);
        match flag.waiting.pop_front() {
            Some(core) => self.release(core, Stall::Flag, now),
            None => flag.signals.extend((flag.signals.len() < MAX_SIGNALS).then_some(Reverse(now))),
        }
    }

    /// It takes the earliest of the signals that the run has given so far.
    pub(super) fn wait(&mut self, system: &System, id: CoreId, flag: u8) {
        let flag = self.meetings.flags.entry(flag).or_default();
        if matches!(system.status(id), Status::AtFlag(_)) {
            self.cores[id.index()].blocked = Some(Stall::Flag);
            flag.waiting.push_back(id);
        } else {
            let signal = flag.signals.pop().map_or(flag.latest, |signal| signal.0);
            self.release(id, Stall::Flag, signal);
        }
    }

    /// After a system call, which may have put the core to sleep or woken others.
    pub(super) fn tend_threads(&mut self, system: &System, id: CoreId) {
        let is_parked = |core| matches!(system.status(core), Status::AtFutex(_) | Status::Asleep);
        let woken: Vec<_> = self.meetings.parked.extract_if(.., |core| !is_parked(*core)).collect();
        woken.into_iter().for_each(|core| self.release(core, Stall::Thread, self.clock(id)));
        if is_parked(id) {
            self.cores[id.index()].drain(&mut self.shared);
            self.cores[id.index()].blocked = Some(Stall::Thread);
            self.meetings.parked.push(id);
        }
    }

    /// A core that its alarm has woken goes on from where the last to run has got to.
    #[inline]
    pub(super) fn begin_turn(&mut self, id: CoreId) {
        let last = std::mem::replace(&mut self.meetings.last_to_run, id);
        if self.cores[id.index()].blocked == Some(Stall::Thread) {
            self.meetings.parked.retain(|&core| core != id);
            self.release(id, Stall::Thread, self.clock(last));
        }
    }
}
