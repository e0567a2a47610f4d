//! The state of the processes and their threads, and the steps that many calls share: sleeping, waking and sending a
//! signal.
//!
//! These steps change whether a core can run, and never decide which one does. They touch no memory and ask the host
//! nothing, so a timer can take them between two turns. The calls themselves are in the modules beside this one.

pub mod actions;
pub mod futexes;
pub mod processes;
mod sending;
pub mod siginfo;
mod sleepers;
pub mod threads;
pub mod timers;

use std::ops::Range;

use kscript_isa::abi;

pub use sending::Receiver;

use crate::base::signal::{SIGKILL, UNBLOCKABLE};
use crate::base::{Address, Clock, CoreId, FIRST_PID, LinuxConfig, Time};
use crate::hart::{Core, Cores, Status};
use crate::os::limits::Limits;
use crate::os::{Channel, Wait};
use actions::Actions;
use futexes::Futexes;
use processes::Processes;
use siginfo::{SI_TIMER, Siginfo, Source};
use sleepers::Sleepers;
use threads::Threads;
use timers::{ClockKind, TimerId, TimerKey, Timers};

/// How long other processes may outlive the first one, in seconds of the machine's clock.
const ORPHAN_SECONDS: u64 = 10;

/// The parts of the state. Each keeps its own fields private, and none refers to another.
#[derive(Clone, PartialEq)]
pub struct Tasks {
    pub processes: Processes,
    pub threads: Threads,
    pub sleepers: Sleepers,
    pub futexes: Futexes,
    pub timers: Timers,
    /// The user and the group that every process runs as.
    pub user: u32,
    pub group: u32,
    /// The instructions of the threads that have ended, in all processes but the first.
    others_work: u64,
    /// The reading of the clock at which the processes that outlive the first one are killed.
    orphans_deadline: Option<u64>,
}

/// What the next alarm is for.
enum Alarm {
    Sleeper(CoreId),
    Timer(TimerKey),
    Orphans,
}

impl Tasks {
    pub fn new(config: &LinuxConfig, limits: Limits) -> Self {
        let mut threads = Threads::default();
        threads.get_mut(CoreId(0)).traits.mask = config.blocked_signals & !UNBLOCKABLE;
        Self {
            processes: Processes::new(
                Actions::ignoring(config.ignored_signals),
                limits,
                config.inheritance.program[..].into(),
            ),
            threads,
            sleepers: Sleepers::default(),
            futexes: Futexes::default(),
            timers: Timers::default(),
            user: config.inheritance.user,
            group: config.inheritance.group,
            others_work: 0,
            orphans_deadline: None,
        }
    }

    /// Gives a thread's name, which is the start of its program's unless it has been given another.
    pub fn name_of(&self, core: &Core) -> &[u8] {
        self.threads
            .get(core.id)
            .traits
            .name
            .as_deref()
            .unwrap_or_else(|| threads::name_for(&self.processes.records()[core.owner.process.0 as usize].path))
    }

    /// Puts a thread's call to sleep, and gives the status that its core waits in.
    pub fn sleep(&mut self, core: CoreId, wait: Wait) -> Status {
        let status = match wait.channels.first() {
            Some(&Channel::Futex(address)) => Status::AtFutex(Address(address)),
            Some(Channel::File(_) | Channel::Children(_) | Channel::Vfork(_)) => Status::Blocked,
            Some(Channel::Signals(_)) | None if wait.deadline.is_some() => Status::Asleep,
            Some(Channel::Signals(_)) | None => Status::AwaitsSignal,
        };
        self.sleepers.add(core, wait);
        status
    }

    /// Wakes a thread, whose call is then served again.
    pub fn retry(&mut self, cores: &mut Cores, core: CoreId) {
        self.sleepers.disarm(core);
        cores[core].status = Status::Ready;
    }

    /// Wakes a thread, whose call then returns this result.
    pub fn finish(&mut self, cores: &mut Cores, core: CoreId, result: u64) {
        self.leave_call(core);
        cores[core].set_x(abi::A0, result);
        cores[core].wake();
    }

    /// Forgets the call that a thread has blocked in, and gives what it waited for.
    pub fn leave_call(&mut self, core: CoreId) -> Option<Wait> {
        let wait = self.sleepers.remove(core)?;
        self.futexes.leave(core);
        Some(wait)
    }

    /// Lets a signal go before the call that a thread has blocked in.
    pub fn interrupt_call(&mut self, core: CoreId) {
        self.sleepers.interrupt(core);
        self.futexes.leave(core);
    }

    pub fn wake(&mut self, cores: &mut Cores, channel: Channel) {
        for core in self.sleepers.on_channel(channel) {
            self.retry(cores, core);
        }
    }

    /// Ends a thread, and adds its instructions to its process's.
    pub fn end_thread(&mut self, cores: &mut Cores, core: CoreId) {
        self.leave_call(core);
        self.threads.remove(core);
        let (pid, work) = (cores[core].owner.pid, cores[core].retired);
        self.processes[pid].ended_work += work;
        if pid != FIRST_PID {
            self.others_work += work;
        }
        cores.end(core);
    }

    /// Forgets all threads but those on these cores.
    pub fn keep_threads(&mut self, cores: &Range<u32>) {
        for core in self.sleepers.cores().into_iter().filter(|core| !cores.contains(&core.0)) {
            self.leave_call(core);
        }
        self.threads.keep(cores);
        self.orphans_deadline = None;
    }

    /// Starts or ends the time that the other processes have after the first one, as a process has just ended.
    pub fn watch_orphans(&mut self, clock: Clock) {
        if self.processes.live().len() == 0 {
            self.orphans_deadline = None;
        } else if !self.processes[FIRST_PID].is_live() {
            let deadline = clock.nanoseconds().saturating_add(ORPHAN_SECONDS * Clock::NANOSECONDS_PER_SECOND);
            self.orphans_deadline.get_or_insert(deadline);
        }
    }

    /// Gives the nanoseconds that a clock shows. Processor time counts a nanosecond for each instruction.
    pub fn read_clock(&self, cores: &Cores, clock: Clock, kind: ClockKind) -> u64 {
        let live_work = |is_counted: &dyn Fn(u32) -> bool| -> u64 {
            cores.live().filter(|core| is_counted(core.owner.pid)).map(|core| core.retired).sum()
        };
        match kind {
            ClockKind::Wall { origin } => clock.nanoseconds().saturating_add(origin),
            // A core's own count starts again with each launch, and the first process's time must not.
            ClockKind::Process(FIRST_PID) => {
                clock.time().0.saturating_sub(self.others_work + live_work(&|pid| pid != FIRST_PID))
            }
            ClockKind::Process(wanted) => {
                self.processes.find(wanted).map_or(0, |process| process.ended_work) + live_work(&|pid| pid == wanted)
            }
            ClockKind::Thread(core) => self.threads.get(core).earlier_work + cores[core].retired,
        }
    }

    /// Gives the reading of the machine's clock at which something next happens by itself.
    #[inline]
    pub fn next_deadline(&self) -> Option<u64> {
        self.next_alarm().map(|(deadline, _)| deadline)
    }

    #[inline]
    fn next_alarm(&self) -> Option<(u64, Alarm)> {
        let sleeper = self.sleepers.next_alarm().map(|(deadline, core)| (deadline, Alarm::Sleeper(core)));
        let timer = self.timers.next_deadline().map(|(deadline, key)| (deadline, Alarm::Timer(key)));
        let orphans = self.orphans_deadline.map(|deadline| (deadline, Alarm::Orphans));
        [sleeper, timer, orphans].into_iter().flatten().min_by_key(|&(deadline, _)| deadline)
    }

    /// Gives the time at which [`Self::ring_alarm`] is next due, if the clock does not leap before then.
    #[inline]
    pub fn next_time(&self, clock: Clock) -> Time {
        let review = self.timers.next_review().map_or(Time::NEVER, |(time, _)| time);
        self.next_deadline().map_or(review, |deadline| clock.time_at(deadline).min(review))
    }

    /// Lets the next alarm go off, after a leap of the clock if none is due yet. It gives `false` if none is set.
    pub fn ring_alarm(&mut self, cores: &mut Cores, clock: &mut Clock, warn: impl FnOnce(String)) -> bool {
        if let Some((_, key)) = self.timers.next_review().filter(|&(time, _)| time <= clock.time()) {
            self.ring_timer(cores, *clock, key);
            return true;
        }
        let Some((deadline, alarm)) = self.next_alarm() else { return false };
        clock.leap_to(deadline);
        match alarm {
            Alarm::Sleeper(core) => match self.sleepers.wait_of(core).and_then(|wait| wait.result_at_deadline) {
                Some(result) => self.finish(cores, core, result),
                None => self.retry(cores, core),
            },
            Alarm::Timer(key) => self.ring_timer(cores, *clock, key),
            Alarm::Orphans => {
                self.orphans_deadline = None;
                let orphans: Vec<_> = self.processes.live().map(|process| process.pid()).collect();
                let count = orphans.len();
                warn(format!(
                    "the processes that outlive the program by {ORPHAN_SECONDS} simulated seconds are killed \
                     ({count} of them)"
                ));
                for pid in orphans {
                    self.send(cores, Receiver::Process(pid), Siginfo::from_kernel(SIGKILL));
                }
            }
        }
        true
    }

    fn ring_timer(&mut self, cores: &mut Cores, clock: Clock, key @ (pid, id): TimerKey) {
        let Some(timer) = self.timers.get(key).cloned() else { return };
        let now = self.read_clock(cores, clock, timer.clock);
        let has_expired = self.timers.review(key, now, clock);
        let Some(signal) = timer.signal.filter(|_| has_expired) else { return };
        let info = match id {
            TimerId::Posix(id) => Siginfo::new(signal, SI_TIMER, Source::Timer { id, overruns: 0, value: timer.value }),
            TimerId::Interval(_) => Siginfo::from_kernel(signal),
            TimerId::CpuLimit => {
                // Past its soft limit a process is told each second, whatever it does with the signal.
                self.timers.resume(key, now, clock);
                let is_over = now / Clock::NANOSECONDS_PER_SECOND >= self.processes[pid].limits.hard_cpu_seconds();
                Siginfo::from_kernel(if is_over { SIGKILL } else { signal })
            }
        };
        self.send(cores, timer.thread.map_or(Receiver::Process(pid), Receiver::Thread), info);
    }
}
