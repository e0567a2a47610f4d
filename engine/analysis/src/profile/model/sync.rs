//! Remembers which cores wait at the barrier, at flags and at futexes, and which signals have not been taken.
//!
//! These are the only places where one core's clock holds back another's. This module must not know the clocks.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use kscript_machine::CoreId;
use rustc_hash::FxHashMap;

/// Once a flag has this many signals that no wait has taken, further ones count as given with the latest.
const MAX_SIGNALS: usize = 1 << 12;

/// Something that a core did at a cycle, and that lets another go on. Signals are ordered by their cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signal {
    pub cycle: u64,
    pub core: CoreId,
}

/// One of the device's flags. It has either signals that no wait has taken, or cores that wait.
#[derive(Clone, Default)]
struct Flag {
    untaken: BinaryHeap<Reverse<Signal>>,
    latest: Signal,
    waiting: VecDeque<CoreId>,
}

/// The waits and signals of one launch.
#[derive(Clone, Default)]
pub struct Synchronisation {
    at_barrier: Vec<CoreId>,
    flags: FxHashMap<u8, Flag>,
    /// The cores that wait at a futex or sleep.
    sleepers: Vec<CoreId>,
    /// The cycle at which each thread ended, by the word that its end cleared. Whoever reads that word joins the
    /// thread.
    thread_exits: FxHashMap<u64, u64>,
}

impl Synchronisation {
    pub fn arrive_at_barrier(&mut self, core: CoreId) {
        self.at_barrier.push(core);
    }

    /// Returns the cores that were at the barrier.
    pub fn open_barrier(&mut self) -> Vec<CoreId> {
        std::mem::take(&mut self.at_barrier)
    }

    /// Notes a signal to a flag, and returns the core that it wakes, if one is waiting.
    pub fn signal(&mut self, flag: u8, signal: Signal) -> Option<CoreId> {
        let flag = self.flags.entry(flag).or_default();
        flag.latest = flag.latest.max(signal);
        let waiter = flag.waiting.pop_front();
        if waiter.is_none() && flag.untaken.len() < MAX_SIGNALS {
            flag.untaken.push(Reverse(signal));
        }
        waiter
    }

    /// Notes that a core waits for a signal which the run has not given yet.
    pub fn await_signal(&mut self, flag: u8, core: CoreId) {
        self.flags.entry(flag).or_default().waiting.push_back(core);
    }

    /// Takes the earliest of the signals that the run has given so far.
    pub fn take_signal(&mut self, flag: u8) -> Signal {
        let flag = self.flags.entry(flag).or_default();
        flag.untaken.pop().map_or(flag.latest, |Reverse(signal)| signal)
    }

    pub fn add_sleeper(&mut self, core: CoreId) {
        self.sleepers.push(core);
    }

    /// Removes the sleepers that are awake, and returns them.
    pub fn wake_sleepers(&mut self, is_awake: impl Fn(CoreId) -> bool) -> Vec<CoreId> {
        self.sleepers.extract_if(.., |core| is_awake(*core)).collect()
    }

    pub fn note_thread_exit(&mut self, cleared_word: u64, cycle: u64) {
        self.thread_exits.insert(cleared_word, cycle);
    }

    /// Says whether any thread has ended and not been joined.
    #[inline(always)]
    pub fn has_thread_exits(&self) -> bool {
        !self.thread_exits.is_empty()
    }

    /// Returns the cycle at which a thread's end cleared a word, if one did and has not been joined yet.
    pub fn take_thread_exit(&mut self, word: u64) -> Option<u64> {
        self.thread_exits.remove(&word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_take_signals_in_the_order_of_their_cycles_and_not_of_the_run() {
        let mut sync = Synchronisation::default();
        for (cycle, core) in [(900, 1), (40, 2)] {
            assert_eq!(sync.signal(5, Signal { cycle, core: CoreId(core) }), None);
        }
        assert_eq!([sync.take_signal(5).cycle, sync.take_signal(5).cycle], [40, 900]);
        sync.await_signal(5, CoreId(3));
        assert_eq!(sync.signal(5, Signal::default()), Some(CoreId(3)));
    }
}
