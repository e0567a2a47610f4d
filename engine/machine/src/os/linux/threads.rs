//! Threads, which are cores that start and end during a run, and the futexes that they wait on.

use std::collections::{BTreeMap, BTreeSet};

use super::{PROCESS_ID, Process};
use crate::observe::Happening;
use crate::os::errno::{EAGAIN, EINVAL, ENOSYS, ETIMEDOUT};
use crate::os::{A0, After, Served};
use crate::state::State;
use crate::{Access, Address, CoreId, Machine, Status, Time};

/// Ids are never reused, so ended threads count towards the second limit.
const MAX_LIVE: usize = 1024;
const MAX_EVER: usize = 1 << 15;

const CLONE_VM: u64 = 0x100;
const CLONE_THREAD: u64 = 0x1_0000;
const CLONE_SETTLS: u64 = 0x8_0000;
const CLONE_PARENT_SETTID: u64 = 0x10_0000;
const CLONE_CHILD_CLEARTID: u64 = 0x20_0000;
const CLONE_CHILD_SETTID: u64 = 0x100_0000;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Threads {
    /// The cores that wait on futexes, longest first. Each one's status says on which.
    waiting: Vec<CoreId>,
    /// When each sleeping or waiting core wakes by itself, in nanoseconds.
    alarms: BTreeSet<(u64, CoreId)>,
    /// The word that a thread's end zeroes, for whoever joins it.
    cleared_at_exit: BTreeMap<CoreId, u64>,
}

/// What `gettid` gives on a core.
pub fn thread_id(core: CoreId) -> i64 {
    PROCESS_ID + i64::from(core.0)
}

pub(super) fn makes_thread(flags: u64) -> bool {
    flags & (CLONE_VM | CLONE_THREAD) == CLONE_VM | CLONE_THREAD
}

impl Threads {
    pub fn clear_at_exit(&mut self, core: CoreId, address: u64) -> i64 {
        self.cleared_at_exit.insert(core, address);
        thread_id(core)
    }

    pub fn set_alarm(&mut self, core: CoreId, deadline: u64) {
        self.alarms.insert((deadline, core));
    }
}

impl Process {
    /// Forgets all threads but those on these cores.
    pub(crate) fn keep_threads(&mut self, cores: &std::ops::Range<u32>) {
        let Threads { waiting, alarms, cleared_at_exit } = &mut self.threads;
        waiting.retain(|core| cores.contains(&core.0));
        alarms.retain(|(_, core)| cores.contains(&core.0));
        cleared_at_exit.retain(|core, _| cores.contains(&core.0));
        self.affinities.keep(cores);
    }
}

impl State {
    #[inline]
    pub(crate) fn next_alarm(&self) -> Time {
        self.process
            .threads
            .alarms
            .first()
            .map_or(Time::NEVER, |&(deadline, _)| Time(deadline.saturating_sub(self.process.slept)))
    }

    /// Wakes the core whose alarm is next, first letting the clock leap to it if it is not yet due. `false` if there is none.
    pub(crate) fn ring_alarm(&mut self) -> bool {
        let Some((deadline, id)) = self.process.threads.alarms.pop_first() else { return false };
        self.process.slept += deadline.saturating_sub(self.clock());
        self.process.threads.waiting.retain(|&waiting| waiting != id);
        let core = &mut self.cores[id.index()];
        if core.status != Status::Asleep {
            core.set_x(A0, -ETIMEDOUT as u64);
        }
        core.wake();
        true
    }

    /// The first `count` cores that wait on the address.
    fn waiters(&self, address: u64, count: u64) -> Vec<CoreId> {
        let waiting = self.process.threads.waiting.iter().copied();
        waiting
            .filter(|id| self.cores[id.index()].status == Status::AtFutex(Address(address)))
            .take(count as usize)
            .collect()
    }

    fn wake_futex(&mut self, address: u64, count: u64) -> u64 {
        let woken = self.waiters(address, count);
        self.process.threads.waiting.retain(|id| !woken.contains(id));
        self.process.threads.alarms.retain(|(_, id)| !woken.contains(id));
        woken.iter().for_each(|id| self.cores[id.index()].wake());
        woken.len() as u64
    }
}

impl Machine {
    pub(super) fn clone_thread(
        &mut self,
        id: CoreId,
        [flags, stack, parent_word, tls, child_word, _]: [u64; 6],
    ) -> Served<i64> {
        let live = self.state.cores.iter().filter(|core| !matches!(core.status, Status::Idle | Status::Done)).count();
        // A launch that has the device's last core grows into new ones. A program first takes those that it left idle.
        let next = CoreId(self.state.launched.end);
        let is_free = self.state.cores.get(next.index()).is_none_or(|core| core.status == Status::Idle);
        if live >= MAX_LIVE || next.index() >= MAX_EVER || !is_free {
            return Ok(-EAGAIN);
        }
        let words = [(CLONE_PARENT_SETTID, parent_word), (CLONE_CHILD_SETTID, child_word)]
            .into_iter()
            .filter(|(flag, _)| flags & flag != 0);
        words.clone().try_for_each(|(_, address)| self.memory.check(Access::Write, address, 4))?;
        words.into_iter().try_for_each(|(_, address)| self.memory.store(address, thread_id(next) as u32))?;
        if flags & CLONE_CHILD_CLEARTID != 0 {
            self.state.process.threads.clear_at_exit(next, child_word);
        }

        let mut child = self.state.cores[id.index()].clone();
        (child.id, child.pc, child.retired, child.reservation) = (next, child.pc + 4, 0, None);
        child.set_x(A0, 0);
        [(2, stack, stack != 0), (4, tls, flags & CLONE_SETTLS != 0)]
            .into_iter()
            .filter(|&(.., wanted)| wanted)
            .for_each(|(register, value, _)| child.set_x(register, value));
        match self.state.cores.get_mut(next.index()) {
            Some(idle) => *idle = child,
            None => self.state.cores.push(child),
        }
        self.state.launched.end += 1;
        self.state.process.affinities.inherit(id, next);
        self.fit_to_cores();
        self.tell(Happening::Spawned(next));
        Ok(thread_id(next))
    }

    /// Unless a thread of a Linux program ends them all, the program's code is the first that is not zero.
    pub(super) fn exit_thread(&mut self, id: CoreId, code: u64) -> Served<After> {
        if let Some(address) = self.state.process.threads.cleared_at_exit.remove(&id) {
            // A detached thread may already have unmapped the word.
            _ = self.memory.store(address, 0u32);
            self.state.wake_futex(address, 1);
        }
        if self.state.exit_code.is_none_or(|earlier| earlier == 0) {
            self.state.exit_code = Some((code & 0xff) as i32);
        }
        Ok(After::Stay(Status::Done))
    }

    pub(super) fn futex(
        &mut self,
        id: CoreId,
        [address, operation, value, timeout, other, expected]: [u64; 6],
    ) -> Served<After> {
        const REALTIME: u64 = 256;
        let count = u64::from(value as u32);
        let result = match operation & 127 {
            0 | 9 if self.memory.load::<u32>(address)? != value as u32 => -EAGAIN,
            kind @ (0 | 9) => {
                let clock = (kind == 9).then_some(u64::from(operation & REALTIME == 0));
                match if timeout == 0 { None } else { Some(self.deadline(clock, timeout)?) } {
                    Some(None) => return Ok(self.returning(id, -EINVAL as u64)),
                    deadline => deadline
                        .flatten()
                        .into_iter()
                        .for_each(|deadline| self.state.process.threads.set_alarm(id, deadline)),
                }
                self.state.process.threads.waiting.push(id);
                self.returning(id, 0);
                return Ok(After::Stay(Status::AtFutex(Address(address))));
            }
            // A wake that ignores the bit set wakes too many at worst, which a futex's users must allow for.
            1 | 10 => self.state.wake_futex(address, count) as i64,
            4 if self.memory.load::<u32>(address)? != expected as u32 => -EAGAIN,
            3 | 4 => {
                let woken = self.state.wake_futex(address, count);
                let moved = self.state.waiters(address, (timeout as u32).into());
                moved.iter().for_each(|id| self.state.cores[id.index()].status = Status::AtFutex(Address(other)));
                woken as i64 + moved.len() as i64
            }
            _ => -ENOSYS,
        };
        Ok(self.returning(id, result as u64))
    }
}
