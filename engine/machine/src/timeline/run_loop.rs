//! The run loop. It hands the runner one turn after another, until an event or a limit stops it.
//!
//! The same loop serves the frontier and the past. At the frontier it adds to the log and takes checkpoints, and in the
//! past it follows the log.

use super::Timeline;
use super::log::{Entry, Position};
use crate::base::{CoreId, Time};
use crate::hart::Status;
use crate::observe::Era;
use crate::os::host::Event;
use crate::run::{Runner, TurnPlan};
use crate::system::{Service, System};

/// A request to run.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The time at which to pause, if nothing else has paused the run by then.
    pub until: Time,
    pub follow: Option<Follow>,
}

impl Run {
    /// Asks for a run up to a time, which follows no core.
    pub fn until(time: Time) -> Self {
        Self { until: time, follow: None }
    }
}

/// A core that a run attends to. The run also pauses if this core ends.
#[derive(Clone, Copy, Debug)]
pub struct Follow {
    pub core: CoreId,
    /// Whether to pause when the core is about to run an instruction at which it has not been reported.
    pub step: bool,
    /// Whether to run the core outside the schedule, while the others are held.
    pub alone: bool,
}

/// What may stop the loop for good.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The loop stops at its limit, at the launch's end, and when the followed core cannot run.
    Run,
    /// The loop stops only at its limit, and goes on through any launches on the way.
    Replay,
}

/// The core that runs next.
#[derive(Clone, Copy)]
struct NextCore {
    id: CoreId,
    /// Whether the scheduler chose it. Otherwise it runs alone.
    is_scheduled: bool,
}

impl Timeline {
    /// Runs until there is an event. In the past, it repeats the run as far as the launch's end, but running a core
    /// alone there drops the future.
    pub fn run(&mut self, runner: &mut Runner, Run { until, follow }: Run) -> Event {
        if follow.is_some_and(|follow| follow.alone) {
            self.drop_future(runner);
        }
        self.run_to(runner, Position { time: until, entries: 0 }, follow, Mode::Run)
    }

    /// Runs on towards a position of the past, and gives the next event on the way, or `None` once it is there. It
    /// reports each instruction of the core that is `stepped`.
    pub fn replay(&mut self, runner: &mut Runner, to: Position, stepped: Option<CoreId>) -> Option<Event> {
        let limit = to.min(self.frontier(runner.system()));
        let follow = stepped.map(|core| Follow { core, step: true, alone: false });
        match self.run_to(runner, limit, follow, Mode::Replay) {
            Event::TimeReached => None,
            event => Some(event),
        }
    }

    fn run_to(&mut self, runner: &mut Runner, limit: Position, follow: Option<Follow>, mode: Mode) -> Event {
        let is_replay = mode == Mode::Replay;
        loop {
            if let Some(event) = runner.system_mut().outbox_mut().next_event() {
                return event;
            }
            let position = self.position(runner.system());
            let is_at_limit = position >= limit;
            if is_replay && is_at_limit {
                return Event::TimeReached;
            }
            let has_entries = self.log.due(position.time).is_some();
            let next = match self.next_core(runner.system(), if is_replay { None } else { follow }) {
                Ok(next) => next,
                Err(event) if !is_replay => return event,
                Err(_) if has_entries => {
                    self.repeat_due_entries(runner, limit);
                    continue;
                }
                Err(_) => return Event::TimeReached,
            };

            let is_stepping = follow.is_some_and(|follow| follow.step && follow.core == next.id);
            let is_reported = runner.is_reported(next.id);
            if is_stepping && !is_reported {
                runner.mark_reported(next.id);
                return if runner.is_at_breakpoint(next.id) {
                    Event::Breakpoint(next.id)
                } else {
                    Event::Stepped(next.id)
                };
            }
            if is_at_limit {
                return Event::TimeReached;
            }
            if has_entries {
                // A breakpoint is hit before the inputs at its time, as it was when they were made.
                if !is_reported && runner.is_at_breakpoint(next.id) {
                    runner.mark_reported(next.id);
                    return Event::Breakpoint(next.id);
                }
                self.repeat_due_entries(runner, limit);
                continue;
            }

            if !self.is_in_past() && position.time >= self.checkpoints.next_review() {
                self.review_checkpoints(runner);
            }
            let budget = if is_stepping { 1 } else { self.budget(runner, next, limit.time) };
            let NextCore { id: core, is_scheduled } = next;
            self.take_turn(runner, TurnPlan { core, budget, skips_breakpoint: is_reported, is_scheduled });
        }
    }

    /// Repeats the entries at the present time, until one of them leaves an event or the limit is reached.
    fn repeat_due_entries(&mut self, runner: &mut Runner, limit: Position) {
        while runner.system().outbox().events().is_empty()
            && self.position(runner.system()) < limit
            && self.log.due(runner.system().time()).is_some()
        {
            self.repeat_entry(runner);
        }
    }

    /// Gives the core that runs next, or the event that says why the run cannot go on.
    #[inline]
    fn next_core(&self, system: &System, follow: Option<Follow>) -> Result<NextCore, Event> {
        if system.is_closed() {
            return Err(Event::Done);
        }
        // In a settled system, the scheduler's choice is ready if any core is.
        if system.status(system.current_core()) != Status::Ready {
            return Err(if system.has_waiting_cores() { Event::Deadlock } else { Event::Done });
        }
        if let Some(Follow { core, alone, .. }) = follow {
            match system.status(core) {
                Status::Ready if alone => return Ok(NextCore { id: core, is_scheduled: false }),
                status if alone || !status.is_live() => return Err(Event::CannotRun(core)),
                _ => {}
            }
        }
        Ok(match self.log.unscheduled_core(system.time()) {
            Some(id) => NextCore { id, is_scheduled: false },
            None => NextCore { id: system.current_core(), is_scheduled: true },
        })
    }

    /// Gives the most instructions that the next turn may have. It must not pass the run's limit, a timer, an entry of
    /// the log, or the end of its slice.
    #[inline]
    fn budget(&self, runner: &Runner, next: NextCore, limit: Time) -> u64 {
        let system = runner.system();
        let now = system.time();
        // A core that the schedule would only choose again runs on through its slices, unless an observer counts turns.
        let sliced_from = runner.observers().need_slices_from(self.log.era());
        let ignores_slices = now < sliced_from && system.is_schedule_trivial();
        let limit = if ignores_slices { limit.min(sliced_from) } else { limit };
        let is_sliced = next.is_scheduled && !ignores_slices;
        // The end of a slice comes soon enough for a review of the checkpoints, unless they have a fixed interval.
        let stops_for_review = !is_sliced || self.checkpoints.has_fixed_interval();
        let horizon = match self.log.era() {
            Era::Past => self.log.horizon(now),
            Era::Frontier if stops_for_review => self.checkpoints.next_review(),
            Era::Frontier => Time::NEVER,
        };
        let budget = limit.min(horizon).min(system.next_timer()).0 - now.0;
        if is_sliced { budget.min(system.scheduler().slice()) } else { budget }
    }

    /// Runs a turn, logs what a replay could not work out of it, and settles the system.
    #[inline]
    fn take_turn(&mut self, runner: &mut Runner, plan: TurnPlan) {
        let start = runner.system().time();
        let service = runner.turn(plan, self.log.era());
        let end = runner.system().time();
        if !self.is_in_past() && !plan.is_scheduled && end > start {
            self.log.record(start, Entry::Alone(plan.core, end));
        }
        if service == Some(Service::Failed) {
            self.drop_future(runner);
            self.log.record(end, Entry::Attempt(plan.core));
        }
        self.settle(runner);
    }

    /// Takes a checkpoint at the frontier if one is due, and drops those that no longer fit.
    #[cold]
    fn review_checkpoints(&mut self, runner: &mut Runner) {
        if self.checkpoints.review(runner.system()) {
            self.checkpoints.add_regular(&self.log, runner);
        }
        self.checkpoints.thin(runner.system());
    }
}
