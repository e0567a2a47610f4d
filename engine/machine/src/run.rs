//! The run loop: turns, landings and the events that pause them.
//!
//! Between calls the machine is always settled: the transfers that are due have landed, and the
//! next core has been chosen. So where a run is paused never changes what follows.

use crate::blocks::Pause;
use crate::devices::dma::Transfer;
use crate::observe::Turn;
use crate::os::{Service, TOHOST};
use crate::timeline::Entry;
use crate::{Address, Assertion, CoreId, Fault, Machine, Position, Request, Status, Time, WatchHit};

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
    /// The core has retired the `ebreak` of a `swbrk()` at this address.
    Swbrk(CoreId, Address),
    Assert(CoreId, Assertion),
    Fault(CoreId, Fault),
    /// The guest printed something.
    Output,
    Warning(String),
    /// The core's next instruction needs an [`crate::Input::Answer`].
    Request(CoreId, Request),
    /// The observer has something to tell.
    Noticed,
    /// A run in the past has come to the next launch.
    Launched,
    Deadlock,
    TimeReached,
    Done,
}

impl Machine {
    /// In the past, it repeats the run as far as the launch's end. Running a core alone there drops the future.
    pub fn run(&mut self, Run { until, follow }: Run) -> Event {
        if follow.is_some_and(|follow| follow.alone) {
            self.drop_future();
        }
        self.run_to(Position { time: until, entries: 0 }, follow, false)
    }

    /// Nothing but `limit` ends a `replay`.
    pub(crate) fn run_to(&mut self, limit: Position, follow: Option<Follow>, replay: bool) -> Event {
        loop {
            if let Some(event) = self.events.pop_front() {
                return event;
            }
            let (now, is_at_limit) = (self.state.time, self.position() >= limit);
            let has_inputs = self.history.due(now).is_some();
            let (id, scheduled) = match self.next_core(follow.filter(|_| !replay)) {
                _ if replay && is_at_limit => return Event::TimeReached,
                Ok(next) => next,
                Err(_) if replay && has_inputs => {
                    self.repeat_inputs(limit);
                    continue;
                }
                Err(event) => return if replay { Event::TimeReached } else { event },
            };
            let core = &self.state.cores[id.index()];
            let passed = self.reported[id.index()] == Some((core.retired, core.pc));
            let stepping = follow.is_some_and(|follow| follow.step && follow.core == id);
            if is_at_limit && (passed || !stepping) {
                return Event::TimeReached;
            }
            // A hit comes before the inputs at its time, as it did when they were made.
            if !passed && (stepping || has_inputs && self.blocks.has_breakpoint(core.pc)) {
                let event =
                    if self.blocks.has_breakpoint(core.pc) { Event::Breakpoint(id) } else { Event::Stepped(id) };
                self.mark_reported(id);
                return event;
            }
            if has_inputs {
                self.repeat_inputs(limit);
                continue;
            }
            let is_past = self.history.is_past();
            if !is_past && now >= self.history.checkpoints.next_look {
                self.consider_checkpoint();
            }
            // A core that the schedule would only choose again runs on through its slices.
            let is_sliced = scheduled && !(self.state.scheduler.is_idle(&self.state.cores) && self.is_unobserved());
            let end = match is_sliced && self.config.checkpoint_interval.is_none() {
                false if !is_past => self.history.checkpoints.next_look,
                _ => self.history.horizon(now),
            };
            let budget = limit.time.min(end).min(self.state.next_due()).0 - now.0;
            let budget = if is_sliced { budget.min(self.state.scheduler.slice) } else { budget };
            let has_failed = self.turn(id, if stepping { 1 } else { budget }, passed, scheduled);
            if !is_past && !scheduled && self.state.time > now {
                self.history.record(now, Entry::Alone(id, self.state.time));
            }
            if has_failed {
                self.drop_future();
                self.history.record(self.state.time, Entry::Attempt(id));
            }
            self.settle();
            self.end_turn();
        }
    }

    fn repeat_inputs(&mut self, limit: Position) {
        while self.events.is_empty() && self.position() < limit && self.history.due(self.state.time).is_some() {
            self.repeat_entry();
        }
    }

    #[inline]
    pub(crate) fn end_turn(&mut self) {
        if self.history.is_past() {
            self.events.retain(|event| !matches!(event, Event::Output | Event::Warning(_)));
            self.notice_frontier();
        }
    }

    /// Also says whether the schedule chose it.
    #[inline]
    fn next_core(&self, follow: Option<Follow>) -> Result<(CoreId, bool), Event> {
        let current = self.state.scheduler.current;
        if self.state.ending.is_over() {
            return Err(Event::Done);
        }
        if self.status(current) != Status::Ready {
            return Err(if self.state.has_waiting_cores() { Event::Deadlock } else { Event::Done });
        }
        let next = self.history.unscheduled(self.state.time).map_or((current, true), |core| (core, false));
        let Some(Follow { core, alone, .. }) = follow else { return Ok(next) };
        match self.status(core) {
            Status::Done | Status::Idle => Err(Event::CannotRun(core)),
            _ if !alone => Ok(next),
            Status::Ready => Ok((core, false)),
            _ => Err(Event::CannotRun(core)),
        }
    }

    /// A breakpoint where the core is now will not be reported.
    pub fn mark_reported(&mut self, id: CoreId) {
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
    pub(crate) fn turn(&mut self, id: CoreId, budget: u64, passed: bool, scheduled: bool) -> bool {
        self.memory.select(id);
        let clock = self.state.clock();
        let core = &mut self.state.cores[id.index()];
        let before = core.retired;
        core.clock_offset.0 = clock.wrapping_sub(before);
        let (blocks, memory, time) = (&mut self.blocks, &mut *self.memory, self.state.time);
        let pause = match &mut self.observers[usize::from(self.history.is_past())] {
            None => blocks.run(core, memory, budget, passed),
            Some(observer) => observer.turn(Turn { blocks, core, memory, time, budget, passed }).0,
        };
        let (pc, mut retired) = (Address(core.pc), core.retired - before);
        self.state.time.0 += retired;
        if scheduled {
            let is_served = matches!(pause, Pause::Call | Pause::Fault(_)) && pc != self.return_address();
            self.state.scheduler.run_on(retired + u64::from(is_served));
        }
        // The instruction may be tried again, and a guard has had its say.
        if matches!(pause, Pause::Call | Pause::Fault(_)) && self.blocks.has_breakpoint(pc.0) {
            self.mark_reported(id);
        }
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
            Pause::Attention(at) => self.attend(Address(at), None),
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
        self.attend(pc, None);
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
    pub(crate) fn attend(&mut self, pc: Address, transfer: Option<&Transfer>) {
        if !std::mem::take(&mut self.memory.needs_attention) {
            return;
        }
        if let Some(bytes) = self.memory.changed_code.take() {
            self.blocks.forget(bytes);
        }
        self.claim_stores(pc, transfer);
        // An instruction that both reads and writes is reported by its write.
        self.memory.hits.sort_by_key(|hit| (hit.id, hit.access != crate::Access::Write));
        self.memory.hits.dedup_by_key(|hit| hit.id);
        for hit in std::mem::take(&mut self.memory.hits) {
            match hit.id {
                TOHOST => self.tohost_written(hit),
                _ => self.events.push_back(Event::Watch(WatchHit { pc, by_transfer: transfer.is_some(), ..hit })),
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
            self.state.dma.landed += 1;
            self.attend(Address(transfer.pc), Some(&transfer));
        }
    }

    pub(crate) fn settle(&mut self) {
        if self.state.ending.is_over() {
            return;
        }
        self.state.notice_return(self.return_address().0);
        while self.state.next_due() <= self.state.time {
            if self.state.closing_time() <= self.state.time {
                return self.close_launch();
            } else if self.state.dma.next_landing() <= self.state.time {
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
            && self.blocks.may_jump_to_itself(current.pc)
            && self.may_park(current.id)
            && self.jumps_to(current.id, current.pc, current.pc)
            && self.launched().any(|core| self.status(core) == Status::Done)
        {
            self.state.cores[self.state.scheduler.current.index()].status = Status::Done;
        }
        while !self.state.scheduler.choose(&self.state.cores) {
            if self.state.closing_time() < self.state.next_alarm() {
                return self.close_launch();
            }
            if self.state.ring_alarm() {
                continue;
            }
            self.serve_tohost();
            if self.state.has_waiting_cores() {
                return;
            }
            return self.land_all();
        }
    }

    /// Ends a launch whose function has returned, and leaves its threads where they are.
    fn close_launch(&mut self) {
        self.state.close();
        self.land_all();
    }

    fn land_all(&mut self) {
        for core in self.launched() {
            let left_over = self.state.dma.take(core, None);
            self.land(left_over);
        }
    }
}
