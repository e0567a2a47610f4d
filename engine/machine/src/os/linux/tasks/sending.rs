//! Sends signals, and decides which thread is to take each. What a thread then does is not decided here.

use std::rc::Rc;

use super::Tasks;
use super::actions::{Disposition, SA_NOCLDSTOP};
use super::processes::{Life, Report};
use super::siginfo::{Siginfo, Source};
use super::timers::TimerId;
use crate::base::signal::{SIGCHLD, SIGCONT, SIGKILL, STOPPING, UNBLOCKABLE, bit};
use crate::base::{Clock, CoreId};
use crate::hart::{Cores, Status};
use crate::loader::CLOCK_TICKS_PER_SECOND;
use crate::os::Channel;
use crate::os::host::{Ending, Medium, Message};

const CLD_EXITED: i32 = 1;
const CLD_KILLED: i32 = 2;
const CLD_STOPPED: i32 = 5;
const CLD_CONTINUED: i32 = 6;

/// Whom a signal is sent to.
#[derive(Clone, Copy)]
pub enum Receiver {
    /// Any thread of the process with this id may take the signal.
    Process(u32),
    Thread(CoreId),
}

impl Receiver {
    pub fn pid(self, cores: &Cores) -> u32 {
        match self {
            Self::Process(pid) => pid,
            Self::Thread(core) => cores[core].owner.pid,
        }
    }
}

impl Tasks {
    /// Sends a signal, unless its receiver has ended.
    pub fn send(&mut self, cores: &mut Cores, receiver: Receiver, info: Siginfo) {
        let (pid, signal) = (receiver.pid(cores), info.signal);
        let threads = match receiver {
            Receiver::Process(_) => cores.threads_of(pid),
            Receiver::Thread(core) => cores[core].status.is_live().then_some(core).into_iter().collect(),
        };
        if threads.is_empty() {
            return;
        }
        // Stopping and continuing cancel each other as they are sent, whatever their actions are.
        if bit(signal) & STOPPING != 0 {
            self.discard(cores, pid, bit(SIGCONT));
        } else if signal == SIGCONT {
            self.discard(cores, pid, STOPPING);
        }
        if matches!(signal, SIGCONT | SIGKILL) && self.processes[pid].life() == Life::Stopped {
            self.resume(cores, pid, signal == SIGCONT);
        }

        // A blocked signal is kept even if it is ignored, since its action may change before it is unblocked.
        let is_blocked = threads.iter().any(|&core| self.threads.get(core).traits.mask & bit(signal) != 0);
        if self.processes[pid].actions.disposition(signal) == Disposition::Ignore && !is_blocked {
            return;
        }
        match receiver {
            Receiver::Thread(core) if signal != SIGKILL => self.threads.get_mut(core).pending.add(info),
            Receiver::Thread(_) | Receiver::Process(_) => self.processes[pid].pending.add(info),
        }
        self.assign_signals(cores, pid);
    }

    /// Sends a thread the signal for a fault. If the thread blocks or ignores it, the signal kills its process.
    pub fn force(&mut self, cores: &mut Cores, core: CoreId, info: Siginfo) {
        if !self.handles(cores, core, info.signal) {
            Rc::make_mut(&mut self.processes[cores[core].owner.pid].actions).reset(info.signal);
            self.threads.get_mut(core).traits.mask &= !bit(info.signal);
        }
        self.send(cores, Receiver::Thread(core), info);
    }

    /// Says whether a signal would go to a handler if a thread got it now.
    pub fn handles(&self, cores: &Cores, core: CoreId, signal: u8) -> bool {
        self.processes[cores[core].owner.pid].actions.handled() & !self.threads.get(core).traits.mask & bit(signal) != 0
    }

    /// Drops the signals of a set that wait for a process or for any of its threads.
    pub fn discard(&mut self, cores: &mut Cores, pid: u32, set: u64) {
        self.processes[pid].pending.discard(set);
        for core in cores.threads_of(pid) {
            if self.threads.get(core).pending.set() & set != 0 {
                self.threads.get_mut(core).pending.discard(set);
            }
        }
        self.assign_signals(cores, pid);
    }

    pub fn set_mask(&mut self, cores: &mut Cores, core: CoreId, mask: u64) {
        let pid = cores[core].owner.pid;
        let thread = self.threads.get_mut(core);
        thread.traits.mask = mask & !UNBLOCKABLE;
        if thread.pending.set() | self.processes[pid].pending.set() != 0 {
            self.assign_signals(cores, pid);
        }
    }

    /// Works out which of a process's threads have a signal to take, and wakes them. A signal for the whole process
    /// goes to the first thread that does not block it. One that kills holds up all those, so that none runs on.
    pub fn assign_signals(&mut self, cores: &mut Cores, pid: u32) {
        let mut shared = self.processes[pid].pending.set();
        let fatal = self.processes[pid].actions.fatal();
        for core in cores.threads_of(pid) {
            let thread = self.threads.get(core);
            let unblocked = !thread.traits.mask;
            let wait = self.sleepers.wait_of(core);
            let (open, waking) = match wait.and_then(|wait| wait.channels.first()) {
                Some(&Channel::Signals(awaited)) => (unblocked | awaited, u64::MAX),
                Some(Channel::Vfork(_)) => (unblocked, fatal),
                Some(Channel::File(_) | Channel::Children(_) | Channel::Futex(_)) | None => (unblocked, u64::MAX),
            };
            let own = (thread.pending.set() | shared) & open;
            shared &= !own | fatal & unblocked;
            let is_asleep = wait.is_some() && !matches!(cores[core].status, Status::Ready | Status::Stopped);
            cores[core].has_signal = own & unblocked != 0;
            if is_asleep && own & waking != 0 {
                self.retry(cores, core);
            }
        }
    }

    /// Gives the signal of a set that a thread would take next.
    pub fn next_signal(&self, cores: &Cores, core: CoreId, allowed: u64) -> Option<u8> {
        let shared = &self.processes[cores[core].owner.pid].pending;
        let own = &self.threads.get(core).pending;
        shared.next(allowed & bit(SIGKILL)).or(own.next(allowed)).or(shared.next(allowed))
    }

    /// Removes a signal that waits for a thread or for its process. A timer that sent it starts its next period.
    pub fn take_signal(&mut self, cores: &mut Cores, clock: Clock, core: CoreId, signal: u8) -> Option<Siginfo> {
        let pid = cores[core].owner.pid;
        let own = self.threads.get_mut(core).pending.take(signal);
        let mut info = own.or_else(|| self.processes[pid].pending.take(signal))?;
        match &mut info.source {
            Source::Timer { id, overruns, .. } => *overruns = self.resume_timer(cores, clock, pid, TimerId::Posix(*id)),
            _ => (0..3).for_each(|which| {
                if self.timers.get((pid, TimerId::Interval(which))).is_some_and(|timer| timer.signal == Some(signal)) {
                    self.resume_timer(cores, clock, pid, TimerId::Interval(which));
                }
            }),
        }
        self.assign_signals(cores, pid);
        Some(info)
    }

    /// Starts the next period of each of a process's resting timers that sends this signal.
    pub fn resume_timers(&mut self, cores: &Cores, clock: Clock, pid: u32, signal: u8) {
        let ids: Vec<_> =
            self.timers.of(pid).filter(|(_, timer)| timer.signal == Some(signal)).map(|(key, _)| key.1).collect();
        for id in ids {
            self.resume_timer(cores, clock, pid, id);
        }
    }

    fn resume_timer(&mut self, cores: &Cores, clock: Clock, pid: u32, id: TimerId) -> u32 {
        let Some(timer) = self.timers.get((pid, id)) else { return 0 };
        let now = self.read_clock(cores, clock, timer.clock);
        self.timers.resume((pid, id), now, clock)
    }

    /// Stops all of a process's threads, and tells its parent.
    pub fn stop(&mut self, cores: &mut Cores, pid: u32, signal: u8) {
        for core in cores.threads_of(pid) {
            // A thread in `vfork` stops when its child lets it go.
            let channel = self.sleepers.wait_of(core).map(|wait| wait.channels.first());
            if cores[core].status == Status::Ready || channel.is_some_and(|it| !matches!(it, Some(Channel::Vfork(_)))) {
                self.interrupt_call(core);
                cores[core].status = Status::Stopped;
            }
        }
        self.processes[pid].set_stopped(true);
        self.tell_parent(cores, pid, Report::Stopped(signal));
    }

    fn resume(&mut self, cores: &mut Cores, pid: u32, tells_parent: bool) {
        for core in cores.threads_of(pid) {
            if cores[core].status == Status::Stopped {
                cores[core].status = Status::Ready;
            }
        }
        self.processes[pid].set_stopped(false);
        self.processes[pid].report = None;
        if tells_parent {
            self.tell_parent(cores, pid, Report::Continued);
        }
    }

    /// Leaves a report for a process's parent, wakes its calls of `wait`, and sends it the signal for that.
    pub fn tell_parent(&mut self, cores: &mut Cores, pid: u32, report: Report) {
        self.processes[pid].report = Some(report);
        let child = &self.processes[pid];
        let Some(parent) = self.processes.find(child.parent()) else { return };
        let signal = match report {
            Report::Ended(_) => child.exit_signal,
            Report::Stopped(_) | Report::Continued if parent.actions.get(SIGCHLD).has(SA_NOCLDSTOP) => 0,
            Report::Stopped(_) | Report::Continued => SIGCHLD,
        };
        let is_sent = signal != 0 && !(signal == SIGCHLD && parent.actions.get(SIGCHLD).is_ignore());
        let (parent, info) = (parent.pid(), Siginfo { signal, ..self.child_info(pid, report) });
        self.wake(cores, Channel::Children(parent));
        if is_sent {
            self.send(cores, Receiver::Process(parent), info);
        }
    }

    /// Gives what `SIGCHLD` and `waitid` tell of a change in a child.
    pub fn child_info(&self, pid: u32, report: Report) -> Siginfo {
        let (code, status) = match report {
            Report::Ended(Ending::Exited(code)) => (CLD_EXITED, code),
            Report::Ended(Ending::Killed(signal)) => (CLD_KILLED, signal),
            Report::Stopped(signal) => (CLD_STOPPED, signal),
            Report::Continued => (CLD_CONTINUED, SIGCONT),
        };
        let ticks = self.processes[pid].ended_work / (Clock::NANOSECONDS_PER_SECOND / CLOCK_TICKS_PER_SECOND);
        let info = Siginfo::new(SIGCHLD, code, Source::Child { pid, user: self.user, status, ticks });
        Siginfo { message: Some(Message::last(Medium::Exit(pid))), ..info }
    }
}
