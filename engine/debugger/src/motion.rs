//! Runs the target to the next stop, weighing each hit on the way.

use kscript_machine::{Address, CoreId, Event, Register, Request, Run, Time, WatchHit};

use crate::breakpoints::Candidates;
use crate::start_up::StartUp;
use crate::stepping::{Stepper, Stride};
use crate::{BreakpointId, Debugger, Error, Frame, HookCall, HookId, Result, Stop};

#[derive(Clone, Copy, Debug)]
pub enum Motion {
    Resume,
    /// Of the focused core. With `alone`, the others are held.
    Step {
        stride: Stride,
        alone: bool,
    },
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
    /// The first that wants to stop. The others still count the hit and have their callbacks.
    stopper: Option<BreakpointId>,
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
        if self.launched.is_none() {
            let focus = self.focus;
            self.launch_program()?;
            self.focus = focus;
        }
        if let Some((launched, machine)) = self.launched.as_mut().zip(self.target.simulator_mut()) {
            launched.has_run = true;
            launched.start.get_or_insert_with(|| {
                self.host.begin_launch();
                machine.snapshot()
            });
        }
        let stepper = match motion {
            Motion::Resume => None,
            Motion::Step { stride, alone } => Some(Stepper::new(self, stride, alone)?),
        };
        self.running = Some(Running { stepper, hit: self.unweighed.take(), focus: self.focus });
        self.advance(false)
    }

    /// Goes on after a callback, which may have asked to `stop`.
    pub fn advance(&mut self, stop: bool) -> Result<Progress> {
        let Some(mut running) = self.running.take() else { return self.start(Motion::Resume) };
        self.focus = running.focus;
        if let Some(hit) = running.hit.as_mut().filter(|_| stop) {
            hit.stopper.get_or_insert(hit.candidates[hit.next - 1].0);
        }
        let progress = self.run(&mut running);
        match progress {
            Ok(Progress::Callback(..) | Progress::Hook(_)) => self.running = Some(running),
            Ok(Progress::Stopped(_)) => self.set_temporary(None)?,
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
        self.set_temporary(None)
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
        let until = self.launched.as_ref().map_or(Time::NEVER, |launched| launched.deadline);
        let stopped = |stop| Ok(Progress::Stopped(Box::new(stop)));
        loop {
            let mut arrived = None;
            if let Some(hit) = &mut running.hit {
                if let Some(callback) = self.weigh(hit)? {
                    return Ok(callback);
                }
                if let Some(id) = hit.stopper {
                    return stopped(self.stop_at_breakpoint(id, hit.core, hit.watch)?);
                }
                arrived = hit.arrives.then_some(hit.core);
                running.hit = None;
            } else {
                self.frames.forget();
                match self.target.run(Run { until, follow: running.stepper.as_ref().map(Stepper::follow) })? {
                    Event::Breakpoint(core) => {
                        self.frames.asked_for = Some(core);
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
                        let candidates = [(BreakpointId(id.0), None)].into();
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
                    Event::Stepped(core) => (arrived, self.frames.asked_for) = (Some(core), Some(core)),
                    Event::Output => self.drain_output()?,
                    Event::Warning(text) => self.warn(&text)?,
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

    /// Goes through the hit's breakpoints until one has a callback.
    #[inline]
    fn weigh(&mut self, hit: &mut Hit) -> Result<Option<Progress>> {
        while let Some((id, condition)) = hit.candidates.get(hit.next) {
            hit.next += 1;
            if !self.takes_hit(*id, hit.core, hit.pc, condition.as_deref()).inspect_err(|_| self.focus = hit.core)? {
                continue;
            }
            if self.breakpoint(*id).trigger.has_callback {
                self.focus = hit.core;
                let touch = hit.watch.map(|watch| self.touch(watch)).transpose()?.map(Into::into);
                let mut frame = self.place_or_end(hit.core)?;
                frame.touch = touch;
                return Ok(Some(Progress::Callback(*id, frame)));
            }
            hit.stopper.get_or_insert(*id);
        }
        Ok(None)
    }
}
