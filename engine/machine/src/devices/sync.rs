//! The barrier and the counting flags, by which cores wait for each other.
//!
//! They wake the cores that wait, but only tell a caller that it must wait. The caller's instruction does the rest.

use std::collections::{BTreeMap, VecDeque};

use crate::base::{CoreId, Fault};
use crate::hart::{Cores, Status};

/// The one barrier, at which all the cores of a launch's team meet.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Barrier {
    arrived: usize,
}

impl Barrier {
    /// Counts one more core in, and gives the status in which it must wait. The last one wakes the others and goes on.
    pub fn arrive(&mut self, cores: &mut Cores, team_size: usize) -> Option<Status> {
        self.arrived += 1;
        if self.arrived < team_size {
            return Some(Status::AtBarrier);
        }
        self.arrived = 0;
        cores.wake_all(Status::AtBarrier);
        None
    }
}

/// The flags of `ks_signal` and `ks_wait`. Each is a counting semaphore.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Flags {
    flags: BTreeMap<u8, Flag>,
}

#[derive(Clone, Default, PartialEq)]
struct Flag {
    /// The signals that no core has taken yet.
    signals: u64,
    /// The cores that wait for a signal, longest first.
    waiting: VecDeque<CoreId>,
}

impl Flags {
    /// Checks a flag's number as the guest gave it.
    pub fn number(value: i64) -> Result<u8, Fault> {
        u8::try_from(value).map_err(|_| Fault::OutOfRange { what: "flag", value, last: u8::MAX.into() })
    }

    /// Wakes the core that has waited longest on a flag, or keeps the signal for the next core to wait.
    pub fn signal(&mut self, cores: &mut Cores, number: u8) {
        let flag = self.flags.entry(number).or_default();
        match flag.waiting.pop_front() {
            Some(core) => cores[core].wake(),
            None => flag.signals += 1,
        }
    }

    /// Takes one of a flag's signals for `core`. If there is none, this gives the status in which the core must wait.
    pub fn wait(&mut self, core: CoreId, number: u8) -> Option<Status> {
        let flag = self.flags.entry(number).or_default();
        if flag.signals == 0 {
            flag.waiting.push_back(core);
            return Some(Status::AtFlag(number));
        }
        flag.signals -= 1;
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_core_at_the_barrier_wakes_the_others_each_time() {
        let mut cores = Cores::ready(2);
        let mut barrier = Barrier::default();
        for next_pc in [0x104, 0x204] {
            let status = barrier.arrive(&mut cores, 2).unwrap();
            cores[CoreId(0)].suspend(status, next_pc);
            assert_eq!(barrier.arrive(&mut cores, 2), None);
            assert_eq!((cores[CoreId(0)].status, cores[CoreId(0)].pc), (Status::Ready, next_pc));
        }
    }

    #[test]
    fn a_flag_counts_its_signals_and_wakes_the_longest_waiter() {
        let mut cores = Cores::ready(2);
        let mut flags = Flags::default();
        flags.signal(&mut cores, 7);
        assert_eq!(flags.wait(CoreId(0), 7), None);
        for id in [CoreId(1), CoreId(0)] {
            cores[id].suspend(flags.wait(id, 7).unwrap(), 0);
        }
        flags.signal(&mut cores, 7);
        assert_eq!((cores[CoreId(0)].status, cores[CoreId(1)].status), (Status::AtFlag(7), Status::Ready));
    }
}
