//! Threads, which are cores that start and end during a run, and the futexes and alarms that they wait for.
//!
//! This module makes cores wait and wakes them. It does not decide which of the ready ones runs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use kscript_isa::abi;

use super::result::{Errno, SysResult, fail};
use super::time::{self, CLOCK_MONOTONIC, CLOCK_REALTIME};
use crate::base::{Access, Address, CoreId};
use crate::hart::{Cores, Status};
use crate::os::context::{Completion, Context};
use crate::os::host::Happening;
use crate::os::host::errno::{EAGAIN, ENOSYS, ETIMEDOUT};
use crate::os::{Channel, Wait};

/// The id of the process, which is also that of its first thread.
pub(super) const PROCESS_ID: u64 = 1000;
/// The most threads that may live at one time.
const MAX_LIVE: usize = 1024;
/// The most threads that a launch may ever have. Ids are never reused, so ended threads count too.
const MAX_EVER: usize = 1 << 15;
const ECALL_LENGTH: u64 = 4;

const CLONE_VM: u64 = 0x100;
const CLONE_THREAD: u64 = 0x1_0000;
const CLONE_SETTLS: u64 = 0x8_0000;
const CLONE_PARENT_SETTID: u64 = 0x10_0000;
const CLONE_CHILD_CLEARTID: u64 = 0x20_0000;
const CLONE_CHILD_SETTID: u64 = 0x100_0000;

/// These bits of a futex's operation hold the command, and the others are flags.
const FUTEX_COMMAND: u64 = 127;
const FUTEX_CLOCK_REALTIME: u64 = 256;
const FUTEX_WAIT: u64 = 0;
const FUTEX_WAKE: u64 = 1;
const FUTEX_REQUEUE: u64 = 3;
const FUTEX_CMP_REQUEUE: u64 = 4;
const FUTEX_WAIT_BITSET: u64 = 9;
const FUTEX_WAKE_BITSET: u64 = 10;

/// Gives the id that `gettid` returns on a core.
pub fn thread_id(core: CoreId) -> i64 {
    PROCESS_ID as i64 + i64::from(core.0)
}

/// Says whether `clone` with these flags asks for a thread, and not for a process.
pub(super) fn makes_thread(flags: u64) -> bool {
    flags & (CLONE_VM | CLONE_THREAD) == CLONE_VM | CLONE_THREAD
}

/// What Linux keeps for the threads, besides their registers.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Threads {
    /// The cores that wait on futexes, longest first. Each one's status says on which futex.
    waiting: Vec<CoreId>,
    /// The reading of the clock at which each sleeping or waiting core wakes by itself, soonest first.
    alarms: BTreeSet<(u64, CoreId)>,
    /// The address of the word that each thread's end zeroes, for whoever joins it.
    cleared_at_exit: BTreeMap<CoreId, u64>,
    /// What each call that has blocked, and has not been served again, waits for.
    waits: BTreeMap<CoreId, Wait>,
}

impl Threads {
    /// Forgets all threads but those on these cores.
    pub fn keep(&mut self, cores: &Range<u32>) {
        self.waiting.retain(|core| cores.contains(&core.0));
        self.alarms.retain(|(_, core)| cores.contains(&core.0));
        self.waits.retain(|core, _| cores.contains(&core.0));
        self.cleared_at_exit.retain(|core, _| cores.contains(&core.0));
    }

    pub fn wait_of(&self, core: CoreId) -> Option<&Wait> {
        self.waits.get(&core)
    }

    pub fn end_wait(&mut self, core: CoreId) {
        self.waits.remove(&core);
    }

    /// Puts the caller to sleep in a call that is to be served again.
    pub fn block(&mut self, cx: &Context, wait: Wait) -> Completion {
        self.alarms.extend(wait.deadline.map(|deadline| (deadline, cx.caller())));
        self.waits.insert(cx.caller(), wait);
        Completion::Block(Status::Asleep)
    }

    /// Wakes the threads that wait on a channel.
    pub fn wake_channel(&mut self, cores: &mut Cores, channel: Channel) {
        for (&id, wait) in &self.waits {
            if wait.channels.contains(&channel) && cores[id].status.is_waiting() {
                self.alarms.retain(|&(_, core)| core != id);
                cores[id].wake();
            }
        }
    }

    /// Serves `set_tid_address`, which gives the thread's id.
    pub fn set_tid_address(&mut self, core: CoreId, address: u64) -> u64 {
        self.cleared_at_exit.insert(core, address);
        thread_id(core) as u64
    }

    /// Serves a `clone` that makes a thread, and gives the new thread's core.
    pub fn spawn(&mut self, cx: &mut Context, arguments: [u64; 6]) -> SysResult<CoreId> {
        let [flags, stack, parent_tid, thread_pointer, child_tid, _] = arguments;
        let has = |flag: u64| flags & flag != 0;
        let live = cx.cores().all().iter().filter(|core| core.status.is_live()).count();
        let id = match cx.cores().next_thread() {
            Some(id) if live < MAX_LIVE && id.index() < MAX_EVER => id,
            _ => return fail(EAGAIN),
        };

        // Both words are checked first, so that a fault leaves both unchanged.
        let id_words = [has(CLONE_PARENT_SETTID).then_some(parent_tid), has(CLONE_CHILD_SETTID).then_some(child_tid)];
        for address in id_words.into_iter().flatten() {
            cx.memory().check(Access::Write, address, 4)?;
        }
        for address in id_words.into_iter().flatten() {
            cx.memory_mut().store(address, thread_id(id) as u32)?;
        }
        if has(CLONE_CHILD_CLEARTID) {
            self.cleared_at_exit.insert(id, child_tid);
        }

        let mut child = cx.core().clone_as(id);
        child.pc += ECALL_LENGTH;
        child.set_x(abi::A0, 0);
        if stack != 0 {
            child.set_x(abi::SP, stack);
        }
        if has(CLONE_SETTLS) {
            child.set_x(abi::TP, thread_pointer);
        }
        cx.cores_mut().add_thread(child);
        cx.tell(Happening::Spawned(id));
        Ok(id)
    }

    /// Serves `exit`, which ends the calling thread and wakes one that joins it.
    pub fn exit(&mut self, cx: &mut Context, code: u8) -> Completion {
        if let Some(address) = self.cleared_at_exit.remove(&cx.caller()) {
            // A detached thread may already have unmapped the word.
            _ = cx.memory_mut().store(address, 0u32);
            self.wake(cx.cores_mut(), address, 1);
        }
        Completion::ExitThread(code)
    }

    /// Puts the caller to sleep until the clock shows `deadline`.
    pub fn sleep(&mut self, cx: &mut Context, deadline: u64) -> Completion {
        self.alarms.insert((deadline, cx.caller()));
        cx.set_result(0);
        Completion::Suspend(Status::Asleep)
    }

    /// Gives the reading of the clock at which the next core wakes by itself.
    #[inline]
    pub fn next_alarm(&self) -> Option<u64> {
        self.alarms.first().map(|&(deadline, _)| deadline)
    }

    /// Wakes the core whose alarm is next, and gives its deadline. A wait on a futex then fails with `ETIMEDOUT`.
    pub fn ring_alarm(&mut self, cores: &mut Cores) -> Option<u64> {
        let (deadline, id) = self.alarms.pop_first()?;
        self.waiting.retain(|&waiting| waiting != id);
        if cores[id].status != Status::Asleep {
            cores[id].set_x(abi::A0, Errno(ETIMEDOUT).as_result());
        }
        cores[id].wake();
        Some(deadline)
    }

    /// Serves `futex`. Bit sets are ignored. At worst that wakes too many threads, which a futex's users must allow
    /// for.
    pub fn futex(&mut self, cx: &mut Context, arguments: [u64; 6]) -> SysResult<Completion> {
        let [address, operation, value, timeout_or_count, other_address, expected] = arguments;
        let value = value as u32;
        let count = match operation & FUTEX_COMMAND {
            FUTEX_WAIT => return self.wait(cx, address, value, None, timeout_or_count),
            FUTEX_WAIT_BITSET => {
                let clock = if operation & FUTEX_CLOCK_REALTIME != 0 { CLOCK_REALTIME } else { CLOCK_MONOTONIC };
                return self.wait(cx, address, value, Some(clock), timeout_or_count);
            }
            FUTEX_WAKE | FUTEX_WAKE_BITSET => self.wake(cx.cores_mut(), address, value),
            command @ (FUTEX_REQUEUE | FUTEX_CMP_REQUEUE) => {
                if command == FUTEX_CMP_REQUEUE {
                    expect_value(cx, address, expected as u32)?;
                }
                let woken = self.wake(cx.cores_mut(), address, value);
                woken + self.requeue(cx.cores_mut(), address, other_address, timeout_or_count as u32)
            }
            _ => return fail(ENOSYS),
        };
        cx.set_result(count as u64);
        Ok(Completion::Next)
    }

    /// Makes the caller wait on a futex that still holds `value`. `timeout` is null, or the address of a `timespec`
    /// that is a moment on `clock` or else a duration.
    fn wait(
        &mut self,
        cx: &mut Context,
        address: u64,
        value: u32,
        clock: Option<u64>,
        timeout: u64,
    ) -> SysResult<Completion> {
        expect_value(cx, address, value)?;
        if timeout != 0 {
            let deadline = time::deadline(cx, clock, timeout)?;
            self.alarms.insert((deadline, cx.caller()));
        }
        self.waiting.push(cx.caller());
        cx.set_result(0);
        Ok(Completion::Suspend(Status::AtFutex(Address(address))))
    }

    /// Lists the `count` cores that have waited longest on a futex.
    fn waiters(&self, cores: &Cores, address: u64, count: u32) -> Vec<CoreId> {
        let waits_here = |&id: &CoreId| cores[id].status == Status::AtFutex(Address(address));
        self.waiting.iter().copied().filter(waits_here).take(count as usize).collect()
    }

    /// Wakes up to `count` of a futex's waiters, and gives how many there were.
    fn wake(&mut self, cores: &mut Cores, address: u64, count: u32) -> usize {
        let woken = self.waiters(cores, address, count);
        self.waiting.retain(|id| !woken.contains(id));
        self.alarms.retain(|(_, id)| !woken.contains(id));
        for &id in &woken {
            cores[id].wake();
        }
        woken.len()
    }

    /// Moves up to `count` of a futex's waiters to another futex, and gives how many there were.
    fn requeue(&self, cores: &mut Cores, from: u64, to: u64, count: u32) -> usize {
        let moved = self.waiters(cores, from, count);
        for &id in &moved {
            cores[id].status = Status::AtFutex(Address(to));
        }
        moved.len()
    }
}

/// Fails with `EAGAIN` unless the futex holds the value that its caller saw.
fn expect_value(cx: &mut Context, address: u64, value: u32) -> SysResult<()> {
    if cx.memory_mut().load::<u32>(address)? == value { Ok(()) } else { fail(EAGAIN) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    const MAIN: CoreId = CoreId(0);
    const TIMESPEC: u64 = DATA + 0x10;

    /// Makes core 0 wait on the futex at `DATA`, for 500 nanoseconds at most.
    fn waiting() -> (Bench, Threads) {
        let mut bench = Bench::new();
        let mut threads = Threads::default();
        bench.context().write_words(TIMESPEC, &[0, 500]).unwrap();
        let completion = threads.futex(&mut bench.context(), [DATA, FUTEX_WAIT, 0, TIMESPEC, 0, 0]);
        let Ok(Completion::Suspend(status)) = completion else { panic!("the thread should wait") };
        bench.cores[MAIN].suspend(status, 0);
        bench.memory.select(CoreId(1));
        (bench, threads)
    }

    #[test]
    fn a_wait_on_a_futex_that_has_changed_fails_at_once() {
        let completion = Threads::default().futex(&mut Bench::new().context(), [DATA, FUTEX_WAIT, 1, 0, 0, 0]);
        assert_eq!(completion, fail(EAGAIN));
    }

    #[test]
    fn a_wait_that_nobody_ends_times_out() {
        let (mut bench, mut threads) = waiting();
        assert_eq!(threads.ring_alarm(&mut bench.cores), Some(500));
        assert_eq!((bench.cores[MAIN].status, bench.result()), (Status::Ready, -110));
    }

    #[test]
    fn a_requeued_thread_is_woken_only_through_its_new_futex() {
        let (mut bench, mut threads) = waiting();
        threads.futex(&mut bench.context(), [DATA, FUTEX_REQUEUE, 0, 1, DATA + 4, 0]).unwrap();
        assert_eq!([DATA, DATA + 4].map(|futex| threads.wake(&mut bench.cores, futex, 1)), [0, 1]);
        assert_eq!((bench.result(), threads.next_alarm()), (0, None));
    }

    #[test]
    fn the_end_of_a_thread_wakes_the_one_that_joins_it() {
        let (mut bench, mut threads) = waiting();
        threads.set_tid_address(CoreId(1), DATA);
        assert_eq!(threads.exit(&mut bench.context(), 3), Completion::ExitThread(3));
        assert_eq!(bench.cores[MAIN].status, Status::Ready);
    }

    #[test]
    fn a_new_thread_starts_after_the_call_on_its_own_stack() {
        let mut bench = Bench::new();
        let arguments = [CLONE_SETTLS | CLONE_PARENT_SETTID, 0x8000, DATA, 0x9000, 0, 0];
        let id = Threads::default().spawn(&mut bench.calling(&arguments), arguments).unwrap();
        let child = &bench.cores[id];
        assert_eq!([child.pc, child.x(abi::A0), child.x(abi::SP), child.x(abi::TP)], [4, 0, 0x8000, 0x9000]);
        assert_eq!(bench.memory.load::<u32>(DATA).unwrap(), 1002);
    }
}
