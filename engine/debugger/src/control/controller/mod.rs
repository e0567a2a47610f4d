//! Starts and ends motions, and refuses whatever may not happen while one waits for a callback.
//!
//! It decides nothing about where a motion stops. [`run_loop`] asks the breakpoints, the stepper and the checks.

mod run_loop;

use kscript_analysis::Moment;
use kscript_machine::{Answer, Event};
use kscript_symbols::Data;

use super::breakpoints::{Breakpoints, Hit};
use super::hooks::HookCall;
use super::inputs::Inputs;
use super::launch::Launcher;
use super::motion::{Motion, Progress};
use super::reverse::Reversal;
use super::stepping::{Stepper, Stride, enter_inlined_call, leave_inlined_call};
use super::stop::{Reason, Stop};
use super::stops::{self, Stops};
use crate::error::{Error, Result};
use crate::findings::Failure;
use crate::history::Launched;
use crate::profile::Profiling;
use crate::stack::Stacks;
use run_loop::{Course, Running};

/// What is remembered from one call of the controller to the next.
#[derive(Default)]
pub(crate) struct MotionState {
    /// The motion that waits for a callback or a hook.
    running: Option<Box<Running>>,
    /// A hit that an error cut short. Its remaining breakpoints get it when the run goes on.
    unfinished_hit: Option<Hit>,
}

pub(crate) struct Controller<'a> {
    inputs: Inputs<'a>,
    breakpoints: &'a mut Breakpoints,
    launcher: &'a mut Launcher,
    stops: &'a mut Stops,
    state: &'a mut MotionState,
}

impl<'a> Controller<'a> {
    pub fn new(
        inputs: Inputs<'a>,
        breakpoints: &'a mut Breakpoints,
        launcher: &'a mut Launcher,
        stops: &'a mut Stops,
        state: &'a mut MotionState,
    ) -> Self {
        Self { inputs, breakpoints, launcher, stops, state }
    }

    fn stacks(&mut self) -> &mut Stacks<'a> {
        self.inputs.timeline().stacks()
    }

    pub fn check_not_in_callback(&self) -> Result<()> {
        if self.state.running.is_some() || self.launcher.awaits_hook() { Err(Error::InCallback) } else { Ok(()) }
    }

    /// Takes over a target that was already running its program, and has just been halted with this `event`, if any.
    pub fn take_over(&mut self, event: Option<Event>) -> Result<Stop> {
        let timeline = self.inputs.timeline();
        let (core, core_count) = (timeline.target().running_core(), timeline.target().core_count());
        timeline.record_launch(Launched::already_running(core_count));
        match event {
            Some(event) => self.stops.for_event(timeline, event),
            None => stops::plain(timeline, Reason::Interrupt, core, "attached"),
        }
    }

    pub fn start_up(&mut self) -> Result<Option<HookCall>> {
        self.check_not_in_callback()?;
        self.launcher.start_up(&mut self.inputs, self.breakpoints, self.stops)
    }

    pub fn launch(&mut self, function: &str, arguments: &[Data], group: Option<&str>) -> Result<Stop> {
        self.check_not_in_callback()?;
        let stop = self.launcher.launch_function(
            &mut self.inputs,
            self.breakpoints,
            self.stops,
            function,
            arguments,
            group,
        )?;
        self.state.unfinished_hit = None;
        Ok(stop)
    }

    pub fn restart(&mut self, profiling: &mut Profiling) -> Result<Stop> {
        self.check_not_in_callback()?;
        let stop = self.launcher.restart(&mut self.inputs, self.breakpoints, profiling)?;
        self.state.unfinished_hit = None;
        Ok(stop)
    }

    pub fn answer_hook(&mut self, call: &HookCall, answer: Answer) -> Result<()> {
        self.launcher.leave_hook();
        self.inputs.answer_hook(call, answer)
    }

    /// Begins a motion. With no launch, it first launches the program at its entry point.
    pub fn start(&mut self, motion: Motion) -> Result<Progress> {
        self.check_not_in_callback()?;
        self.inputs.notice_change()?;
        let focus = self.stacks().focus();
        if self.inputs.timeline().launches().is_empty() {
            self.launcher.launch_program(&mut self.inputs)?;
            self.stacks().state().set_focus(focus);
        }
        self.inputs.note_run();
        self.breakpoints.catch_up(self.inputs.timeline())?;
        if let Some(what) = self.step_without_running(motion)? {
            let stop = stops::plain(self.inputs.timeline(), Reason::Step, focus, what)?;
            return Ok(Progress::Stopped(stop.into()));
        }
        let course = self.course_of(motion)?;
        let hit = self.state.unfinished_hit.take().filter(|_| !matches!(motion, Motion::Seek(_) | Motion::Reverse(_)));
        self.state.running = Some(Box::new(Running::new(course, focus, hit)));
        self.advance(false)
    }

    /// Makes a step that only crosses the start of an inlined call, and returns its stop's message if it has.
    fn step_without_running(&mut self, motion: Motion) -> Result<Option<&'static str>> {
        Ok(match motion {
            Motion::Step { stride: Stride::Into, .. } => enter_inlined_call(self.stacks())?.then_some("stepped"),
            Motion::Reverse(Some(Stride::Into | Stride::Over)) => {
                leave_inlined_call(self.stacks())?.then_some("stepped back")
            }
            _ => None,
        })
    }

    fn course_of(&mut self, motion: Motion) -> Result<Course> {
        if let Motion::Step { alone: true, .. } = motion {
            // Holding the other cores is a change to the schedule.
            self.inputs.drop_future()?;
        }
        let timeline = self.inputs.timeline();
        Ok(match motion {
            Motion::Resume => Course::Resume,
            Motion::Step { stride, alone } => {
                Course::Step(Stepper::begin(timeline.stacks(), self.breakpoints, stride, alone)?)
            }
            Motion::OneInstruction => {
                let core = timeline.stacks().focus();
                timeline.target().replaying().ok_or(Error::NeedsSimulator("a step of one core"))?.mark_reported(core);
                if timeline.target().running_core() != core {
                    return self.course_of(Motion::Step { stride: Stride::Instruction, alone: true });
                }
                Course::OneInstruction { until: timeline.time().after(1) }
            }
            Motion::Seek(time) => {
                timeline.go_to_time(time)?;
                Course::Seek(time)
            }
            Motion::Reverse(stride) => {
                let stopped_after = self.stops.stopped_after(timeline.stacks().state().generation());
                Course::Reverse(Reversal::begin(timeline, self.breakpoints, stride, stopped_after)?)
            }
        })
    }

    /// Goes on after a callback, which may have asked to `stop`, or after a hook.
    pub fn advance(&mut self, stop: bool) -> Result<Progress> {
        let Some(mut running) = self.state.running.take() else { return self.start(Motion::Resume) };
        running.resume(self.stacks(), stop);
        let progress = self.run(&mut running);
        match progress {
            Ok(Progress::Callback(..) | Progress::Hook(_)) => self.state.running = Some(running),
            Ok(Progress::Stopped(_)) => self.breakpoints.set_temporary(self.inputs.timeline().stacks(), &[])?,
            Err(_) => {
                self.state.running = Some(running);
                self.abandon()?;
            }
        }
        progress
    }

    fn run(&mut self, running: &mut Running) -> Result<Progress> {
        self.inputs.notice_change()?;
        let mut progress = running.run(&mut self.inputs, self.breakpoints, self.stops)?;
        if let Progress::Stopped(stop) = &mut progress {
            self.inputs.save_mappings()?;
            self.add_finding(stop)?;
            if stop.reason == Reason::Done || Reason::MISHAPS.contains(&stop.reason) {
                self.breakpoints.warn_of_pending(self.inputs.timeline())?;
            }
        }
        Ok(progress)
    }

    /// Gives a fault's or a deadlock's stop its finding. After any stop, the findings so far are no reason to stop
    /// again.
    fn add_finding(&mut self, stop: &mut Stop) -> Result<()> {
        self.inputs.with_checks(|checks, timeline, exceptions| {
            if matches!(stop.reason, Reason::Fault | Reason::Deadlock) {
                let failure = Failure {
                    name: stop.reason.name(),
                    at: Moment { time: stop.time, core: stop.core },
                    deadlock: (stop.reason == Reason::Deadlock).then_some(&stop.detail),
                };
                stop.finding = checks.finding_for(timeline, failure)?.map(Box::new);
            }
            checks.next_new_bug(timeline, exceptions).map(drop)
        })
    }

    /// Ends the motion where it is, after a callback or a hook has failed.
    pub fn abandon(&mut self) -> Result<()> {
        self.launcher.leave_hook();
        self.state.unfinished_hit = self.state.running.take().and_then(|running| running.into_hit());
        let stacks = self.inputs.timeline().stacks();
        self.breakpoints.set_temporary(stacks, &[])?;
        stacks.target().rest()
    }

    /// Runs a motion to its end, for a front end that cannot run callbacks. Every callback stops the run, and every
    /// hook reads as 0.
    pub fn go(&mut self, motion: Motion) -> Result<Stop> {
        let mut progress = self.start(motion)?;
        loop {
            progress = match progress {
                Progress::Stopped(stop) => return Ok(*stop),
                Progress::Callback(..) => self.advance(true)?,
                Progress::Hook(call) => {
                    self.answer_hook(&call, Answer::default())?;
                    self.advance(false)?
                }
            };
        }
    }
}
