//! The barrier and the counting flags.

use std::collections::{BTreeMap, VecDeque};

use super::{A0, ECALL_LENGTH, Outcome};
use crate::core::Core;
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

fn wake(core: &mut Core) {
    core.set_x(A0, 0);
    core.pc += ECALL_LENGTH;
    core.status = Status::Ready;
}

impl State {
    pub(super) fn barrier(&mut self) -> Outcome {
        self.sync.at_barrier += 1;
        if self.sync.at_barrier < self.launched.len() {
            return Outcome::Stay(Status::AtBarrier);
        }
        self.sync.at_barrier = 0;
        self.cores.iter_mut().filter(|core| core.status == Status::AtBarrier).for_each(wake);
        Outcome::Return(0)
    }

    pub(super) fn signal(&mut self, flag: u8) {
        let flag = self.sync.flags.entry(flag).or_default();
        match flag.waiting.pop_front() {
            Some(core) => wake(&mut self.cores[core.index()]),
            None => flag.signals += 1,
        }
    }

    pub(super) fn wait(&mut self, core: CoreId, number: u8) -> Outcome {
        let flag = self.sync.flags.entry(number).or_default();
        if flag.signals == 0 {
            flag.waiting.push_back(core);
            return Outcome::Stay(Status::AtFlag(number));
        }
        flag.signals -= 1;
        Outcome::Return(0)
    }
}
