//! The run loop: takes one event after another from the target, until one ends the motion or needs the user.
//!
//! It does not know how the motion was asked for, or what happens after its stop.

use kscript_machine::{CoreId, Event, ProcessChange, Request, Run, Time};

use crate::control::breakpoints::{Breakpoints, Hit};
use crate::control::hooks::HookCall;
use crate::control::inputs::Inputs;
use crate::control::motion::Progress;
use crate::control::reverse::{Ending, Reversal};
use crate::control::stepping::Stepper;
use crate::control::stop::{Reason, Stop};
use crate::control::stops::{self, Stops};
use crate::error::Result;
use crate::history::Timeline;
use crate::stack::Stacks;

/// What ends a motion, besides a breakpoint and the events that end any.
pub(super) enum Course {
    Resume,
    Step(Stepper),
    /// The instruction is over at this time.
    OneInstruction {
        until: Time,
    },
    /// No breakpoint or finding stops a seek before its time.
    Seek(Time),
    Reverse(Reversal),
}

/// A motion that is under way.
pub(super) struct Running {
    course: Course,
    /// The core that had the focus at the start. It gets it back after each callback.
    focus: CoreId,
    /// The hit that is being taken through its breakpoints.
    hit: Option<Hit>,
    /// The core that has just come to an instruction, of which the stepper has yet to hear.
    arrived: Option<CoreId>,
}

fn stopped(stop: Stop) -> Option<Progress> {
    Some(Progress::Stopped(Box::new(stop)))
}

impl Running {
    /// `hit` is one that an earlier motion left unfinished.
    pub fn new(course: Course, focus: CoreId, hit: Option<Hit>) -> Self {
        Self { course, focus, hit, arrived: None }
    }

    pub fn into_hit(self) -> Option<Hit> {
        self.hit
    }

    /// Takes the answer of a callback, which may have asked to `stop`.
    pub fn resume(&mut self, stacks: &mut Stacks, stop: bool) {
        stacks.state().set_focus(self.focus);
        if stop && let Some(hit) = &mut self.hit {
            hit.request_stop();
        }
    }

    /// Runs until there is a stop, a callback or a hook. At one instruction, breakpoints come before the end of a step.
    pub fn run(&mut self, inputs: &mut Inputs, breakpoints: &mut Breakpoints, stops: &mut Stops) -> Result<Progress> {
        let deadline = inputs.timeline().launched().map_or(Time::NEVER, |launched| launched.deadline());
        let until = match self.course {
            Course::OneInstruction { until } | Course::Seek(until) => until.min(deadline),
            Course::Resume | Course::Step(_) | Course::Reverse(_) => deadline,
        };
        loop {
            let timeline = inputs.timeline();
            let progress = if self.hit.is_some() {
                self.go_on_with_hit(timeline, breakpoints, stops)?
            } else if let Some(core) = self.arrived.take() {
                self.tell_stepper(timeline, breakpoints, stops, core)?
            } else if let Some(event) = self.next_event(timeline, breakpoints, until)? {
                self.take_event(inputs, breakpoints, stops, event)?
            } else {
                stopped(self.stop_without_event(timeline)?)
            };
            if let Some(progress) = progress {
                return Ok(progress);
            }
        }
    }

    /// Moves the target to its next event. Returns `None` if it was interrupted, or a run backwards has no more.
    #[inline]
    fn next_event(&mut self, timeline: &mut Timeline, breakpoints: &Breakpoints, until: Time) -> Result<Option<Event>> {
        timeline.stacks().state().invalidate();
        let follow = match &mut self.course {
            Course::Reverse(reversal) => return reversal.next_event(timeline, breakpoints),
            Course::Step(stepper) => Some(stepper.follow()),
            Course::Resume | Course::OneInstruction { .. } | Course::Seek(_) => None,
        };
        let interrupt = timeline.interrupt();
        timeline.target().run(Run { until, follow }, interrupt)
    }

    fn stop_without_event(&self, timeline: &mut Timeline) -> Result<Stop> {
        let ending = match &self.course {
            Course::Reverse(reversal) => reversal.end(timeline)?,
            _ => Ending::Interrupted,
        };
        match ending {
            Ending::Interrupted => stops::at_interrupt(timeline),
            Ending::AtLaunchStart => stops::at_start(timeline),
            Ending::StepDone(core) => stops::plain(timeline, Reason::Step, core, "stepped back"),
        }
    }

    /// Deals with one event. Returns `None` if the run goes on.
    #[inline]
    fn take_event(
        &mut self,
        inputs: &mut Inputs,
        breakpoints: &mut Breakpoints,
        stops: &mut Stops,
        event: Event,
    ) -> Result<Option<Progress>> {
        let timeline = inputs.timeline();
        if !matches!(self.course, Course::Reverse(_)) {
            breakpoints.note_event(timeline, &event)?;
        }
        match (event, &self.course) {
            (Event::Breakpoint(_) | Event::Watch(_) | Event::Swbrk(..) | Event::Noticed, Course::Seek(_)) => {}
            (Event::TimeReached, &Course::Seek(goal)) if goal <= timeline.time() => {
                return stops::at_time(timeline).map(stopped);
            }
            (Event::TimeReached, &Course::OneInstruction { until }) if until <= timeline.time() => {
                return stops::plain(timeline, Reason::Step, self.focus, "stepped").map(stopped);
            }
            (Event::Breakpoint(core), _) => {
                self.hit = Hit::at_breakpoint(timeline.stacks(), breakpoints, core)?;
                self.arrived = Some(core);
            }
            (Event::Watch(hit), _) => self.hit = Some(Hit::of_watchpoint(timeline.stacks(), hit)),
            (Event::Stepped(core), _) => self.arrived = Some(core),
            (Event::Process(..), Course::Seek(_) | Course::Reverse(_)) => {}
            (Event::Process(core, change), _) => {
                return match stops.at_change(timeline, core, change.clone())? {
                    Some(stop) => Ok(stopped(stop)),
                    None => self.tell_of_change(timeline, breakpoints, core, &change),
                };
            }
            (Event::Output, _) => timeline.drain_output()?,
            (Event::Warning(text), _) => timeline.warn(&text)?,
            (Event::Request(core, Request::File(request)), _) => inputs.answer_file(core, &request)?,
            (Event::Request(core, Request::Client(request)), _) => inputs.answer_client(core, request)?,
            (Event::Request(core, Request::Hook(index, access)), _) => {
                return Ok(Some(Progress::Hook(HookCall::begin(timeline.stacks(), core, index, access)?)));
            }
            (Event::Noticed, _) => return stop_at_new_bug(inputs),
            (Event::Done, _) => {
                inputs.with_checks(|checks, timeline, _| checks.check_outputs(timeline))?;
                return match stop_at_new_bug(inputs)? {
                    Some(progress) => Ok(Some(progress)),
                    None => self.stop_for(inputs.timeline(), stops, Event::Done).map(stopped),
                };
            }
            (event, _) => return self.stop_for(timeline, stops, event).map(stopped),
        }
        Ok(None)
    }

    fn stop_for(&self, timeline: &mut Timeline, stops: &mut Stops, event: Event) -> Result<Stop> {
        let mut stop = stops.for_event(timeline, event)?;
        // Finishing the launched function ends the core, and still has a result.
        if let Course::Step(stepper) = &self.course
            && stepper.runs_to_end()
            && stops::has_returned(timeline.target(), stepper.core())?
            && stop.reason == Reason::Step
        {
            add_result(timeline, stops, stepper, &mut stop)?;
        }
        Ok(stop)
    }

    /// Takes the hit through its remaining breakpoints. Returns `None` if none of them has a callback or wants to stop.
    #[inline]
    fn go_on_with_hit(
        &mut self,
        timeline: &mut Timeline,
        breakpoints: &mut Breakpoints,
        stops: &mut Stops,
    ) -> Result<Option<Progress>> {
        let Some(hit) = &mut self.hit else { return Ok(None) };
        if let Some((id, frame)) = hit.next_callback(timeline.values(), breakpoints)? {
            return Ok(Some(Progress::Callback(id, frame)));
        }
        let Some(id) = hit.stopper(timeline.stacks()) else {
            self.hit = None;
            return Ok(None);
        };
        match hit.watch() {
            Some(watch) => stops.at_watchpoint(timeline, &breakpoints.get(id).what, watch).map(stopped),
            None => stops::at_breakpoint(timeline, id, hit.core()).map(stopped),
        }
    }

    /// Tells the stepper, if there is one for this core, what has happened to the core's process. A step that starts
    /// another program ends before that program's first instruction.
    fn tell_of_change(
        &mut self,
        timeline: &mut Timeline,
        breakpoints: &mut Breakpoints,
        core: CoreId,
        change: &ProcessChange,
    ) -> Result<Option<Progress>> {
        let Course::Step(stepper) = &mut self.course else { return Ok(None) };
        if stepper.core() != core {
            return Ok(None);
        }
        if let ProcessChange::Executed { successor } = *change {
            return stops::at_new_program(timeline, successor).map(stopped);
        }
        stepper.note_change(timeline.stacks(), breakpoints, change)?;
        Ok(None)
    }

    /// Tells the stepper, if there is one for this core, that the core is at an instruction.
    fn tell_stepper(
        &mut self,
        timeline: &mut Timeline,
        breakpoints: &mut Breakpoints,
        stops: &mut Stops,
        core: CoreId,
    ) -> Result<Option<Progress>> {
        let Course::Step(stepper) = &mut self.course else { return Ok(None) };
        if stepper.core() != core || !stepper.arrive(timeline.stacks(), breakpoints)? {
            return Ok(None);
        }
        let mut stop = stops::plain(timeline, Reason::Step, core, "stepped")?;
        add_result(timeline, stops, stepper, &mut stop)?;
        Ok(stopped(stop))
    }
}

/// Adds the result of the function that a step has finished, if it has finished one.
fn add_result(timeline: &mut Timeline, stops: &mut Stops, stepper: &Stepper, stop: &mut Stop) -> Result<()> {
    if let Some(signature) = stepper.finishing() {
        stop.result = stops.read_result(timeline.values(), stepper.core(), signature, None)?;
    }
    Ok(())
}

/// Stops if the checks have found a new bug, and the user wants to stop for those.
fn stop_at_new_bug(inputs: &mut Inputs) -> Result<Option<Progress>> {
    inputs.with_checks(|checks, timeline, exceptions| match checks.next_new_bug(timeline, exceptions)? {
        Some((finding, seen)) if checks.stops_on_finding() => stops::at_finding(timeline, finding, seen).map(stopped),
        _ => Ok(None),
    })
}
