//! The run loop: turns, landings and the events that pause them.
//!
//! Between calls the machine is always settled: the transfers that are due have landed, and the
//! next core has been chosen. So where a run is paused never changes what follows.

use crate::blocks::Pause;
use crate::dma::Transfer;
use crate::observe::Turn;
use crate::services::{Service, TOHOST};
use crate::{Address, Assertion, CoreId, Fault, Input, Logged, Machine, Request, Status, Time, WatchHit};

#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub until: Time,
    pub follow: Option<Follow>,
}

/// A core to attend to. The run also pauses if it ends.
#[derive(Clone, Copy, Debug)]
pub struct Follow {
    pub core: CoreId,
    /// Pause when it is about to run an instruction at which it has not been reported.
    pub step: bool,
    /// Run it outside the schedule, while the others are held.
    pub alone: bool,
}

impl Run {
    pub fn until(time: Time) -> Self {
        Self { until: time, follow: None }
    }

    fn alone(self) -> Option<CoreId> {
        self.follow.filter(|follow| follow.alone).map(|follow| follow.core)
    }
}

/// Why [`Machine::run`] returned.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The core is about to run an instruction that has a breakpoint.
    Breakpoint(CoreId),
    /// The followed core is about to run its next instruction.
    Stepped(CoreId),
    /// The followed core has ended, or waits while the others are held.
    CannotRun(CoreId),
    Watch(WatchHit),
    /// The core has retired the `ebreak` at this address.
    Swbrk(CoreId, Address),
    Assert(CoreId, Assertion),
    Fault(CoreId, Fault),
    /// The guest printed something.
    Output,
    Warning(String),
    /// The core's next instruction needs an [`Input::Answer`].
    Request(CoreId, Request),
    /// The observer has something to tell.
    Noticed,
    Deadlock,
    TimeReached,
    Done,
}

impl Machine {
    pub fn run(&mut self, run: Run) -> Event {
        let start = self.state.time;
        let (event, attempted) = self.run_unlogged(run);
        let instructions = self.state.time.0 - start.0;
        if let Some(core) = run.alone().filter(|_| instructions > 0) {
            self.log.push(Logged { time: start, input: Input::Alone { core, instructions } });
        }
        if let Some(core) = attempted {
            self.log.push(Logged { time: self.state.time, input: Input::Attempt { core } });
        }
        event
    }

    /// Also gives the core whose instruction was tried and failed, if one did.
    fn run_unlogged(&mut self, run: Run) -> (Event, Option<CoreId>) {
        let mut attempted = None;
        loop {
            if let Some(event) = self.events.pop_front() {
                return (event, attempted);
            }
            let id = match self.next_core(run) {
                Ok(id) => id,
                Err(event) => return (event, None),
            };
            let core = &self.state.cores[id.index()];
            let passed = self.reported[id.index()] == Some((core.retired, core.pc));
            let stepping = run.follow.is_some_and(|follow| follow.step && follow.core == id);
            if self.state.time >= run.until && (passed || !stepping) {
                return (Event::TimeReached, None);
            }
            if stepping && !passed {
                let event =
                    if self.blocks.has_breakpoint(core.pc) { Event::Breakpoint(id) } else { Event::Stepped(id) };
                self.mark_reported(id);
                return (event, None);
            }
            let budget = run.until.min(self.state.next_due()).0 - self.state.time.0;
            let budget = budget.min(if run.alone().is_some() { u64::MAX } else { self.state.scheduler.slice });
            if self.turn(id, if stepping { 1 } else { budget }, passed, run.alone().is_none()) {
                attempted = Some(id);
            }
            self.settle();
        }
    }

    fn next_core(&self, run: Run) -> Result<CoreId, Event> {
        let current = self.state.scheduler.current;
        if self.status(current) != Status::Ready {
            return Err(if self.state.has_waiting_cores() { Event::Deadlock } else { Event::Done });
        }
        let Some(Follow { core, alone, .. }) = run.follow else { return Ok(current) };
        match self.status(core) {
            Status::Done | Status::Idle => Err(Event::CannotRun(core)),
            _ if !alone => Ok(current),
            Status::Ready => Ok(core),
            _ => Err(Event::CannotRun(core)),
        }
    }

    fn mark_reported(&mut self, id: CoreId) {
        let core = &self.state.cores[id.index()];
        self.reported[id.index()] = Some((core.retired, core.pc));
    }

    /// Lets a step leave the core's present place without a report of it. That is refused, with `false`,
    /// if a breakpoint there has yet to be reported.
    pub fn pass(&mut self, id: CoreId) -> bool {
        let core = &self.state.cores[id.index()];
        let owed = core.status == Status::Ready
            && self.blocks.has_breakpoint(core.pc)
            && self.reported[id.index()] != Some((core.retired, core.pc));
        if !owed {
            self.mark_reported(id);
        }
        !owed
    }

    /// Runs one core for at most `budget` instructions, and queues what happened. `true` if an instruction failed.
    fn turn(&mut self, id: CoreId, budget: u64, passed: bool, scheduled: bool) -> bool {
        self.memory.select(id);
        let core = &mut self.state.cores[id.index()];
        let before = core.retired;
        let (blocks, memory, time) = (&mut self.blocks, &mut *self.memory, self.state.time);
        let pause = match &mut self.observer {
            None => blocks.run(core, memory, budget, passed),
            Some(observer) => observer.turn(Turn { blocks, core, memory, time, budget, passed }).0,
        };
        let (pc, mut retired) = (Address(core.pc), core.retired - before);
        self.state.time.0 += retired;
        let mut service = None;
        match pause {
            // The return itself is the last instruction, so there is nothing to fetch at the address.
            _ if pc == self.return_address() => self.state.cores[id.index()].status = Status::Done,
            Pause::Spent => {}
            Pause::Noticed => self.events.push_back(Event::Noticed),
            Pause::Breakpoint => {
                self.mark_reported(id);
                self.events.push_back(Event::Breakpoint(id));
            }
            Pause::Attention(at) => self.attend(Address(at), false),
            Pause::Call => service = Some(self.serve(id, None)),
            Pause::Fault(fault) => service = Some(self.serve(id, Some(*fault))),
        }
        match service {
            Some(Service::Retired) => {
                self.state.cores[id.index()].retired += 1;
                self.state.time.0 += 1;
                retired += 1;
            }
            // What it read in order to ask, it will read again.
            Some(Service::Asked) => self.memory.hits.clear(),
            _ => {}
        }
        self.attend(pc, false);
        // A turn that only paused has left no trace.
        if retired > 0 && self.state.last_to_run != id {
            self.state.drop_reservation();
            self.state.last_to_run = id;
        }
        if scheduled {
            self.state.scheduler.slice = self.state.scheduler.slice.saturating_sub(retired);
        }
        let has_retired = service.map_or(retired > 0, |service| service == Service::Retired);
        self.show_turn(id, pc.0, Time(self.state.time.0 - u64::from(has_retired)));
        service == Some(Service::Failed)
    }

    /// Deals with what memory noticed while the instruction or transfer from `pc` ran.
    pub(crate) fn attend(&mut self, pc: Address, by_transfer: bool) {
        if !std::mem::take(&mut self.memory.needs_attention) {
            return;
        }
        if let Some(bytes) = self.memory.changed_code.take() {
            self.blocks.forget(bytes);
        }
        // An instruction that both reads and writes is reported by its write.
        self.memory.hits.sort_by_key(|hit| (hit.id, hit.access != crate::Access::Write));
        self.memory.hits.dedup_by_key(|hit| hit.id);
        for hit in std::mem::take(&mut self.memory.hits) {
            match hit.id {
                TOHOST => self.tohost_written(hit),
                _ => self.events.push_back(Event::Watch(WatchHit { pc, by_transfer, ..hit })),
            }
        }
    }

    pub(crate) fn land(&mut self, mut transfers: Vec<Transfer>) {
        self.state.scheduler.order(&mut transfers);
        for transfer in transfers {
            self.state.cores[self.memory.selected().index()].reservation = None;
            self.state.drop_reservation();
            if let Err(fault) = transfer.land(&mut self.memory) {
                self.events.push_back(Event::Fault(transfer.core, fault));
            }
            self.attend(Address(transfer.pc), true);
        }
    }

    pub(crate) fn settle(&mut self) {
        while self.state.next_due() <= self.state.time {
            if self.state.dma.next_landing() <= self.state.time {
                let due = self.state.dma.take_next();
                self.land(due.into_iter().collect());
            } else if self.state.next_alarm() <= self.state.time {
                self.state.ring_alarm();
            } else {
                self.serve_tohost();
            }
        }
        // Once one core has ended, one that is found parked in a spin at the end of its turn is over too.
        let current = &self.state.cores[self.state.scheduler.current.index()];
        if self.state.scheduler.slice == 0
            && self.jumps_to(current.id, current.pc, current.pc)
            && self.launched().any(|core| self.status(core) == Status::Done)
        {
            self.state.cores[self.state.scheduler.current.index()].status = Status::Done;
        }
        while !self.state.scheduler.choose(&self.state.cores) {
            if self.state.ring_alarm() {
                continue;
            }
            self.serve_tohost();
            if self.state.has_waiting_cores() {
                return;
            }
            for core in self.launched() {
                let left_over = self.state.dma.take(core, None);
                self.land(left_over);
            }
            return;
        }
    }

    pub(crate) fn repeat_alone(&mut self, core: CoreId, instructions: u64) {
        let run =
            Run { until: self.state.time.after(instructions), follow: Some(Follow { core, step: false, alone: true }) };
        while self.state.time < run.until && self.status(core) == Status::Ready {
            match self.run_unlogged(run).0 {
                Event::Fault(..) | Event::Assert(..) | Event::Request(..) => break,
                event @ Event::Watch(_) if self.state.time >= run.until => self.events.push_front(event),
                _ => {}
            }
        }
    }

    pub(crate) fn repeat_attempt(&mut self, core: CoreId) {
        self.turn(core, 1, true, false);
        self.events.clear();
    }
}
