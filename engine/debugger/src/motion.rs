//! Runs the target to the next stop, weighing each hit on the way.

use kscript_machine::{Address, CoreId, Event, Register, Request, Run, Time, WatchHit};

use crate::breakpoints::{Candidate, Candidates};
use crate::history::Reversal;
use crate::start_up::StartUp;
use crate::stepping::{Stepper, Stride};
use crate::{BreakpointId, Debugger, Error, Frame, HookCall, HookId, Reason, Result, Stop};

#[derive(Clone, Copy, Debug)]
pub enum Motion {
    Resume,
    /// Of the focused core. With `alone`, the others are held.
    Step {
        stride: Stride,
        alone: bool,
    },
    /// Of the focused core, and nothing of the others. It keeps to the schedule if that core is next anyway.
    OneInstruction,
    /// To a time, past every breakpoint. Beyond the frontier, the run goes on to it.
    Seek(Time),
    /// A step of the focused core backwards or, with none, to the last hit or the start of the launch.
    Reverse(Option<Stride>),
}

pub enum Progress {
    Stopped(Box<Stop>),
    /// The breakpoint's callback is due. Answer with [`Debugger::advance`].
    Callback(BreakpointId, Frame),
    /// Answer with [`Debugger::answer_hook`], and then advance.
    Hook(HookCall),
}

pub(crate) struct Running {
    stepper: Option<Stepper>,
    reversal: Option<Box<Reversal>>,
    /// Where a seek ends.
    goal: Option<Time>,
    /// Where one instruction does.
    limit: Option<Time>,
    /// A hit whose callback is being answered.
    hit: Option<Hit>,
    /// Where the focus goes back to after a callback.
    focus: CoreId,
}

/// One core at one moment, with the breakpoints that may want it.
pub(crate) struct Hit {
    core: CoreId,
    pc: Address,
    watch: Option<WatchHit>,
    /// Whether the core has just come to an instruction, which may end a step.
    arrives: bool,
    candidates: Candidates,
    next: usize,
    /// The first candidate that wants to stop. The others still count the hit and have their callbacks.
    stopper: Option<usize>,
}

impl Debugger {
    pub(crate) fn check_not_running(&self) -> Result<()> {
        if self.running.is_some() || matches!(self.start_up, StartUp::Running { in_hook: true, .. }) {
            Err(Error::InCallback)
        } else {
            Ok(())
        }
    }

    /// With no launch, this starts the program at its entry point.
    pub fn start(&mut self, motion: Motion) -> Result<Progress> {
        self.check_not_running()?;
        self.notice_change()?;
        if self.launches.is_empty() {
            let focus = self.focus;
            self.launch_program()?;
            self.focus = focus;
        }
        let position = self.target.simulator().map(|machine| machine.position());
        if let Some(launched) = self.launched_mut() {
            launched.has_run = true;
            if launched.start.is_none() {
                launched.start = position;
                self.host.begin_launch();
            }
        }
        let mut running =
            Running { stepper: None, reversal: None, goal: None, limit: None, hit: None, focus: self.focus };
        let shown = match motion {
            Motion::Step { stride: Stride::Into, .. } => self.enter_inlined_call()?,
            Motion::Reverse(Some(Stride::Into | Stride::Over)) => self.leave_inlined_call()?,
            _ => None,
        };
        match motion {
            _ if let Some(stop) = shown => return Ok(Progress::Stopped(stop.into())),
            Motion::Resume => {}
            Motion::Step { stride, alone } => {
                alone.then(|| self.drop_future()).transpose()?;
                running.stepper = Some(Stepper::new(self, stride, alone)?);
            }
            Motion::OneInstruction => {
                let (core, machine) = (running.focus, self.machine_mut("a step of one core")?);
                machine.mark_reported(core);
                if machine.running_core() != core {
                    return self.start(Motion::Step { stride: Stride::Instruction, alone: true });
                }
                running.limit = Some(machine.time().after(1));
            }
            Motion::Seek(time) => {
                self.go_to_time(time)?;
                (running.goal, self.unweighed) = (Some(time), None);
            }
            Motion::Reverse(stride) => {
                (running.reversal, self.unweighed) = (Some(Reversal::new(self, stride)?.into()), None);
            }
        }
        self.running = Some(Box::new(Running { hit: self.unweighed.take(), ..running }));
        self.advance(false)
    }

    /// Goes on after a callback, which may have asked to `stop`.
    pub fn advance(&mut self, stop: bool) -> Result<Progress> {
        let Some(mut running) = self.running.take() else { return self.start(Motion::Resume) };
        self.focus = running.focus;
        if let Some(hit) = running.hit.as_mut().filter(|_| stop) {
            hit.stopper.get_or_insert(hit.next - 1);
        }
        let mut progress = self.notice_change().and_then(|()| self.run(&mut running));
        if let Ok(Progress::Stopped(stop)) = &mut progress {
            progress = self.check_stop(stop).and(progress);
        }
        match progress {
            Ok(Progress::Callback(..) | Progress::Hook(_)) => self.running = Some(running),
            Ok(Progress::Stopped(_)) => self.set_temporary(&[])?,
            Err(_) => {
                self.running = Some(running);
                self.abandon()?;
            }
        }
        progress
    }

    /// Ends the motion where it is, after a callback has failed.
    pub fn abandon(&mut self) -> Result<()> {
        self.leave_start_up_hook();
        let hit = self.running.take().and_then(|running| running.hit);
        self.unweighed = hit.map(|hit| Hit { arrives: false, ..hit });
        self.set_temporary(&[]).and_then(|()| self.target.rest())
    }

    /// For a user that has no callbacks. A hook reads as 0 and does nothing.
    pub fn go(&mut self, motion: Motion) -> Result<Stop> {
        let mut progress = self.start(motion)?;
        loop {
            match progress {
                Progress::Stopped(stop) => return Ok(*stop),
                Progress::Callback(..) => progress = self.advance(true)?,
                Progress::Hook(call) => {
                    progress = self.answer_hook(&call, Default::default()).and_then(|()| self.advance(false))?
                }
            }
        }
    }

    fn run(&mut self, running: &mut Running) -> Result<Progress> {
        let deadline = self.launched().map_or(Time::NEVER, |launched| launched.deadline);
        let until = running.goal.or(running.limit).map_or(deadline, |goal| goal.min(deadline));
        let stopped = |stop| Ok(Progress::Stopped(Box::new(stop)));
        loop {
            let mut arrived = None;
            if let Some(hit) = &mut running.hit {
                if let Some(callback) = self.weigh(hit)? {
                    return Ok(callback);
                }
                if let Some(&Candidate { id, unentered, .. }) = hit.stopper.map(|stopper| &hit.candidates[stopper]) {
                    self.frames.asked_for = hit.watch.is_none().then_some((hit.core, unentered));
                    return stopped(self.stop_at_breakpoint(id, hit.core, hit.watch)?);
                }
                arrived = hit.arrives.then_some(hit.core);
                running.hit = None;
            } else {
                self.frames.forget();
                let follow = running.stepper.as_ref().map(Stepper::follow);
                let event = match &mut running.reversal {
                    Some(reversal) => reversal.next(self)?,
                    None => self.run_target(Run { until, follow })?,
                };
                let Some(event) = event else {
                    return stopped(match &running.reversal {
                        Some(reversal) => reversal.stop(self)?,
                        None => self.stop_at_interrupt()?,
                    });
                };
                match event {
                    Event::Breakpoint(_) | Event::Watch(_) | Event::Swbrk(..) | Event::Noticed
                        if running.goal.is_some() => {}
                    Event::TimeReached if running.goal.is_some_and(|goal| goal <= self.time()) => {
                        return stopped(self.stop_at_time()?);
                    }
                    Event::TimeReached if running.limit.is_some_and(|limit| limit <= self.time()) => {
                        return stopped(self.stop(Reason::Step, running.focus, "stepped")?);
                    }
                    Event::Breakpoint(core) => {
                        let pc = Address(self.target.register(core, Register::Pc)?);
                        match self.breakpoints.at.get(&pc).cloned() {
                            Some(candidates) => {
                                running.hit = Some(Hit {
                                    core,
                                    pc,
                                    watch: None,
                                    arrives: true,
                                    candidates,
                                    next: 0,
                                    stopper: None,
                                })
                            }
                            None => arrived = Some(core),
                        }
                    }
                    Event::Watch(watch @ WatchHit { id, core, pc, by_transfer, .. }) => {
                        self.frames.anchor = (!by_transfer).then_some((core, pc));
                        let candidates = [Candidate { id: BreakpointId(id.0), condition: None, unentered: 0 }].into();
                        running.hit = Some(Hit {
                            core,
                            pc,
                            watch: Some(watch),
                            arrives: false,
                            candidates,
                            next: 0,
                            stopper: None,
                        });
                    }
                    Event::Stepped(core) => arrived = Some(core),
                    Event::Output => self.drain_output()?,
                    Event::Warning(text) => self.warn(&text)?,
                    Event::Noticed => {
                        if let Some(stop) = self.stop_at_finding()? {
                            return stopped(stop);
                        }
                    }
                    Event::Done if let Some(stop) = self.check_outputs().and_then(|()| self.stop_at_finding())? => {
                        return stopped(stop);
                    }
                    Event::Request(core, Request::File(request)) => self.answer_file(core, &request)?,
                    Event::Request(core, Request::Hook(index, access)) => {
                        return self.hook_call(core, HookId(index), access).map(Progress::Hook);
                    }
                    event => {
                        let mut stop = self.stop_for(event)?;
                        if let Some(stepper) = &running.stepper {
                            stepper.add_result_at_end(self, &mut stop)?;
                        }
                        return stopped(stop);
                    }
                }
            }
            if let Some(stepper) = running.stepper.as_mut().filter(|stepper| arrived == Some(stepper.follow().core))
                && let Some(stop) = stepper.arrive(self)?
            {
                return stopped(stop);
            }
        }
    }

    /// `None` if it was interrupted.
    #[inline]
    pub(crate) fn run_target(&mut self, run: Run) -> Result<Option<Event>> {
        self.target.run(run, self.interrupt.as_deref())
    }

    /// Goes through the hit's breakpoints until one has a callback.
    #[inline]
    fn weigh(&mut self, hit: &mut Hit) -> Result<Option<Progress>> {
        while let Some(Candidate { id, condition, unentered }) = hit.candidates.get(hit.next) {
            hit.next += 1;
            self.frames.asked_for = hit.watch.is_none().then_some((hit.core, *unentered));
            let passes = self.passes_tests(*id, hit.core, hit.pc, condition.as_deref());
            if !passes.inspect_err(|_| self.focus = hit.core)? || !self.count_hit(*id)? {
                continue;
            }
            if self.breakpoint(*id).trigger.has_callback {
                self.set_focus(hit.core);
                let touch = hit.watch.map(|watch| self.touch(watch)).transpose()?.map(Into::into);
                let mut frame = self.place_or_end(hit.core)?;
                frame.touch = touch;
                return Ok(Some(Progress::Callback(*id, frame)));
            }
            hit.stopper.get_or_insert(hit.next - 1);
        }
        Ok(None)
    }
}
