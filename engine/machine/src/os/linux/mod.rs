//! Linux's system calls. Threads and processes are cores, and time and random bytes are simulated.
//!
//! A [`Kernel`] is made of parts that each own their state, and the table in `table` hands each call to one of
//! them. They reach the machine only through a [`Context`], and the host's files only through logged requests.

mod files;
mod futex;
mod mappings;
mod process;
mod processors;
mod result;
mod signals;
mod system_info;
mod table;
mod tasks;
mod time;

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

pub(super) use files::{Buffer, FileKind, Files, Stream, calls as file_calls};
pub(crate) use mappings::Mappings;
pub(super) use result::{Errno, Failure, SysResult};
pub(crate) use signals::signal_trampoline;
pub(crate) use table::{deciding_arguments, is_yield};

use super::context::Context;
use super::host::{Event, Outbox, ProcessRecord};
use super::limits::Limits;
use crate::base::signal::{bit, is_signal};
use crate::base::{Clock, Config, CoreId, FIRST_PID, Incidental, Time, Xlen};
use crate::hart::Cores;
use processors::Processors;
use system_info::SystemInfo;
use table::trace::Trace;
use tasks::siginfo::Siginfo;
use tasks::{Receiver, Tasks};

/// All that Linux knows of the guest's processes.
#[derive(Clone, PartialEq)]
pub(crate) struct Kernel {
    files: Files,
    mappings: Mappings,
    tasks: Tasks,
    processors: Processors,
    system: Arc<SystemInfo>,
    /// The size of the first program's stack.
    stack_size: u64,
    /// The warnings that have been given.
    warned: Incidental<BTreeSet<String>>,
    /// This is set if each call is to be shown.
    trace: Option<Trace>,
}

impl Kernel {
    pub fn new(config: &Config, xlen: Xlen, processors: usize, stack_size: u64) -> Self {
        let system = Arc::new(SystemInfo::new(config, xlen, processors));
        Self {
            files: Files::starting(system.clone(), &config.linux.inheritance),
            mappings: Mappings::default(),
            tasks: Tasks::new(&config.linux, Limits::new(stack_size, files::MAX_OPEN)),
            processors: Processors::new(processors),
            system,
            stack_size,
            warned: Incidental::default(),
            trace: config.linux.traces_calls.then(Trace::default),
        }
    }

    /// Blocks the signals of the set at `address`, in place of the thread's own, until the present call returns.
    fn mask_during_call(&mut self, cx: &mut Context, address: u64, size: u64) -> SysResult<()> {
        signals::mask_during_call(&mut self.tasks, cx, address, size)
    }

    pub fn mappings(&self) -> &Mappings {
        &self.mappings
    }

    pub fn mappings_mut(&mut self) -> &mut Mappings {
        &mut self.mappings
    }

    /// Lends the open files to semihosting, which shares them.
    pub(super) fn files_mut(&mut self) -> &mut Files {
        &mut self.files
    }

    /// Gives the record of each process that there has been.
    pub fn records(&self) -> &[Rc<ProcessRecord>] {
        self.tasks.processes.records()
    }

    /// Starts a launch, in which only the threads on the `lasting` cores go on.
    pub fn begin_launch(&mut self, cx: &mut Context, lasting: &Range<u32>) {
        process::exit::begin_launch(self, cx, lasting);
    }

    /// Forgets every thread, since all the cores have been ended.
    pub fn forget_threads(&mut self) {
        self.tasks.keep_threads(&(0..0));
        self.processors.keep(&(0..0));
    }

    /// Forgets the call that a core had blocked in, since the core has been moved from there.
    pub fn abandon_call(&mut self, core: CoreId) {
        self.tasks.leave_call(core);
    }

    /// Gives the time at which the next alarm goes off, if the clock does not leap before then.
    #[inline]
    pub fn next_alarm(&self, clock: Clock) -> Time {
        self.tasks.next_time(clock)
    }

    /// Lets the next alarm go off, after a leap of the clock if none is due yet. It gives `false` if none is set.
    pub fn ring_alarm(&mut self, cores: &mut Cores, clock: &mut Clock, outbox: &mut Outbox) -> bool {
        let has_rung = self.tasks.ring_alarm(cores, clock, |text| outbox.report(Event::Warning(text)));
        if let Some(lines) = self.trace.as_mut().map(|trace| trace.finished(cores, &self.tasks)) {
            _ = outbox.print(true, lines.as_bytes());
        }
        has_rung
    }

    /// Gives the signal that a core takes before its next instruction. A call that has been woken goes first.
    pub fn due_signal(&self, cores: &Cores, core: CoreId) -> Option<u8> {
        let unblocked = !self.tasks.threads.get(core).traits.mask;
        self.tasks.next_signal(cores, core, unblocked).filter(|_| !self.tasks.sleepers.is_in_call(core))
    }

    /// Says whether the process with this id has a handler for a signal.
    pub fn has_handler(&self, pid: u32, signal: u8) -> bool {
        is_signal(signal) && self.tasks.processes.find(pid).is_some_and(|it| it.actions.handled() & bit(signal) != 0)
    }

    /// Sends a signal from outside to the first process, or to all of its group.
    pub fn signal_first(&mut self, cores: &mut Cores, signal: u8, to_group: bool) {
        let processes = &self.tasks.processes;
        let is_meant = |pid| pid == FIRST_PID || to_group && processes[pid].group == processes[FIRST_PID].group;
        let pids: Vec<_> = processes.live().map(|process| process.pid()).filter(|&pid| is_meant(pid)).collect();
        for pid in pids {
            self.tasks.send(cores, Receiver::Process(pid), Siginfo::from_kernel(signal));
        }
    }

    /// Sends a signal from outside to one thread.
    pub fn signal_thread(&mut self, cores: &mut Cores, core: CoreId, signal: u8) {
        self.tasks.send(cores, Receiver::Thread(core), Siginfo::from_kernel(signal));
    }

    /// Drops a signal that waits for a thread.
    pub fn discard_signal(&mut self, cores: &mut Cores, clock: Clock, core: CoreId, signal: u8) {
        if cores[core].status.is_live() {
            self.tasks.take_signal(cores, clock, core, signal);
        }
    }
}

#[cfg(test)]
impl Kernel {
    pub fn for_test() -> Self {
        Self::new(&Config::default(), Xlen::Rv64, 1, 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::Completion;
    use crate::os::testing::{Bench, DATA};

    #[test]
    fn a_call_gives_its_result_or_a_negated_error_number() {
        const WRITE: u64 = 64;
        let mut bench = Bench::new();
        let mut process = Kernel::for_test();
        for (fd, result) in [(1, 3), (5, -9)] {
            assert_eq!(process.serve(&mut bench.calling(&[fd, DATA, 3]), WRITE), Ok(Completion::Next));
            assert_eq!(bench.result(), result);
        }
    }

    #[test]
    fn an_unsupported_call_is_warned_of_once() {
        const INOTIFY_INIT1: u64 = 26;
        let mut bench = Bench::new();
        let mut process = Kernel::for_test();
        for _ in 0..2 {
            process.serve(&mut bench.context(), INOTIFY_INIT1).unwrap();
            assert_eq!(bench.result(), -38);
        }
        let warning = "system call 26 (`inotify_init1`) is not supported, and returns ENOSYS";
        assert_eq!(bench.outbox.take_events(), [Event::Warning(warning.into())]);
    }
}
