//! The barrier and the counting flags.

use std::collections::{BTreeMap, VecDeque};

use super::After;
use crate::hart::Core;
use crate::state::State;
use crate::{CoreId, Status};

#[derive(Clone, Default, PartialEq)]
struct Flag {
    signals: u64,
    /// A signal wakes the core that has waited longest.
    waiting: VecDeque<CoreId>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Synchronisation {
    at_barrier: usize,
    flags: BTreeMap<u8, Flag>,
}

impl State {
    pub(super) fn barrier(&mut self) -> After {
        self.sync.at_barrier += 1;
        if self.sync.at_barrier < self.team_size() {
            return After::Stay(Status::AtBarrier);
        }
        self.sync.at_barrier = 0;
        self.cores.iter_mut().filter(|core| core.status == Status::AtBarrier).for_each(Core::wake);
        After::Next
    }

    pub(super) fn signal(&mut self, flag: u8) {
        let flag = self.sync.flags.entry(flag).or_default();
        match flag.waiting.pop_front() {
            Some(core) => self.cores[core.index()].wake(),
            None => flag.signals += 1,
        }
    }

    pub(super) fn wait(&mut self, core: CoreId, number: u8) -> After {
        let flag = self.sync.flags.entry(number).or_default();
        if flag.signals == 0 {
            flag.waiting.push_back(core);
            return After::Stay(Status::AtFlag(number));
        }
        flag.signals -= 1;
        After::Next
    }
}
