//! Makes the [`Stop`] for each way in which a motion can end, and remembers what only holds until the program moves on.
//!
//! It does not decide whether to stop.

use kscript_analysis::Moment;
use kscript_machine::{Access, Address, CoreId, Event, ProcessChange, Status, Time, WatchHit};
use kscript_symbols::{Data, ObjectId, Signature};

use super::breakpoints::{BreakpointId, touch_of};
use super::stop::{Reason, Stop};
use crate::error::Result;
use crate::findings::{Exceptions, Finding, describe_deadlock, explain_fault, spot_of};
use crate::history::Timeline;
use crate::program::code::convention;
use crate::stack::{Generation, Stacks};
use crate::target::{ProcessState, Target};
use crate::text::printable;
use crate::values::{Handle, Values};

/// The length of the `ecall` by which a program calls the device.
const DEVICE_CALL_BYTES: u64 = 4;

const SIGABRT: u8 = 6;

/// The number of instructions that a launch may run before it stops, if there is a limit.
#[derive(Clone, Copy)]
pub(crate) struct Budget(pub Option<u64>);

impl Budget {
    pub(super) fn deadline(self, now: Time) -> Time {
        self.0.map_or(Time::NEVER, |instructions| now.after(instructions))
    }

    /// Gives the present launch its whole budget again.
    pub(super) fn renew(self, timeline: &mut Timeline) {
        let deadline = self.deadline(timeline.time());
        if let Some(launched) = timeline.launched_mut() {
            launched.set_deadline(deadline);
        }
    }
}

/// Makes a stop with no further details, and moves the focus to its core. `what` is its message without the place.
pub(super) fn plain(timeline: &mut Timeline, reason: Reason, core: CoreId, what: &str) -> Result<Stop> {
    let stacks = timeline.stacks();
    stacks.state().set_focus(core);
    stacks.target().rest()?;
    // A stop in the past shows what the user changed when it was first made there. The end of a launch shows its
    // results instead, since later changes prepare the next launch.
    if reason != Reason::Done
        && let Some(replayer) = stacks.target().replaying().filter(|replayer| replayer.is_in_past())
    {
        replayer.catch_up();
        stacks.state().invalidate_unwinding();
    }
    let place = stacks.place(core)?;
    let pc = if place.is_some() { Some(Address(stacks.target().pc(core)?)) } else { None };
    let process = stacks.target().process_of(core);
    // Most programs have one process, which needs no mention.
    let of_process = match &process {
        Some(process) if process.parent.is_some() => format!(" of process {}", process.pid),
        _ => String::new(),
    };
    let message = match &place {
        Some(place) if !matches!(reason, Reason::Deadlock | Reason::Start) => {
            format!("{}: core {core}{of_process}: {what}", place.location())
        }
        _ => what.to_owned(),
    };
    Ok(Stop {
        reason,
        message: printable(&message),
        detail: printable(what),
        time: timeline.time(),
        core,
        pid: process.map(|process| process.pid),
        pc,
        place,
        breakpoint: None,
        touch: None,
        fault: None,
        change: None,
        finding: None,
        exit_code: None,
        signal: None,
        result: None,
    })
}

/// Makes the stop before a launch's first instruction.
pub(super) fn at_start(timeline: &mut Timeline) -> Result<Stop> {
    timeline.stacks().state().invalidate();
    let (name, core) = timeline.launched().map_or(("", CoreId(0)), |launched| (launched.name(), launched.first_core));
    let what = format!("{name} is ready to run");
    plain(timeline, Reason::Start, core, &what)
}

/// Makes the stop before the first instruction of a program that `execve` has started on this core.
pub(super) fn at_new_program(timeline: &mut Timeline, core: CoreId) -> Result<Stop> {
    let path = timeline.stacks().program_of(core).symbols().object(ObjectId::EXECUTABLE).path();
    plain(timeline, Reason::Step, core, &format!("the process now runs `{path}`"))
}

pub(super) fn at_interrupt(timeline: &mut Timeline) -> Result<Stop> {
    let core = timeline.target().running_core();
    plain(timeline, Reason::Interrupt, core, "interrupted")
}

/// Makes the stop at which a seek ends.
pub(super) fn at_time(timeline: &mut Timeline) -> Result<Stop> {
    let now = timeline.time();
    if timeline.launched().is_some_and(|launched| launched.time() == now) {
        return at_start(timeline);
    }
    let core = timeline.target().running_core();
    timeline.replayer()?.mark_reported(core);
    plain(timeline, Reason::Step, core, &format!("at time {}", now.0))
}

pub(super) fn at_breakpoint(timeline: &mut Timeline, id: BreakpointId, core: CoreId) -> Result<Stop> {
    let stop = plain(timeline, Reason::Breakpoint, core, &format!("breakpoint {}", id.0))?;
    Ok(Stop { breakpoint: Some(id), ..stop })
}

/// Makes the stop for a finding that was `seen` at that moment, and selects the frame that the finding is shown at.
pub(super) fn at_finding(timeline: &mut Timeline, finding: Finding, seen: Moment) -> Result<Stop> {
    // A call of the device is checked once it has run, so the core may be just past the finding's place.
    let pc = Address(timeline.target().pc(seen.core)?);
    let just_run = finding.spots().find(|spot| spot.time == seen.time && spot.pc.offset(DEVICE_CALL_BYTES) == pc);
    if let Some(call) = just_run.filter(|_| timeline.time() > seen.time) {
        timeline.stacks().state().show_at_last_instruction(seen.core, call.pc);
    }
    let stop = plain(timeline, Reason::Finding, seen.core, &format!("{}: {}", finding.kind.name(), finding.message))?;
    let place = timeline.stacks().own_frame(seen.core)?;
    if let Some(frame) = &place {
        timeline.stacks().state().select(frame.index);
    }
    Ok(Stop { place, message: finding.summary(), finding: Some(finding.into()), ..stop })
}

/// Says whether a core has ended by returning from the launched function.
pub(super) fn has_returned(target: &mut dyn Target, core: CoreId) -> Result<bool> {
    let pc = Address(target.pc(core)?);
    Ok(target.launching().is_some_and(|launching| launching.return_address() == pc))
}

/// Says whether the stop that has just been made means that something went wrong, and was not allowed.
pub(crate) fn is_mishap(stacks: &mut Stacks, exceptions: &Exceptions, stop: &Stop) -> Result<bool> {
    if !Reason::MISHAPS.contains(&stop.reason) {
        return Ok(false);
    }
    let finding = stop.finding.as_ref().map(|finding| finding.kind.name());
    Ok(exceptions.reason(stop.reason.name(), finding, spot_of(stacks, stop.core)?.stack.iter()).is_none())
}

/// Makes the stops that leave something behind. What it keeps holds only in the generation that it was kept in.
pub(crate) struct Stops {
    budget: Budget,
    /// This says which changes to the program's processes stop a run.
    change_filter: Option<fn(&ProcessChange) -> bool>,
    /// The watchpoint's hit or the `swbrk()` that the run has stopped just after.
    stopped_after: Option<(Generation, Event)>,
    /// What a function has just returned.
    returned: Option<(Generation, Handle)>,
}

fn if_current<T: Clone>(kept: &Option<(Generation, T)>, present: Generation) -> Option<T> {
    kept.as_ref().filter(|(generation, _)| *generation == present).map(|(_, value)| value.clone())
}

impl Stops {
    pub fn new(budget: Budget) -> Self {
        Self { budget, change_filter: None, stopped_after: None, returned: None }
    }

    pub fn set_change_filter(&mut self, filter: Option<fn(&ProcessChange) -> bool>) {
        self.change_filter = filter;
    }

    /// Makes the stop for a change to the program's processes, if the user wants one.
    pub(super) fn at_change(
        &self,
        timeline: &mut Timeline,
        core: CoreId,
        change: ProcessChange,
    ) -> Result<Option<Stop>> {
        if !self.change_filter.is_some_and(|wants| wants(&change)) {
            return Ok(None);
        }
        Ok(Some(Stop { change: Some(change), ..plain(timeline, Reason::Step, core, "its process has changed")? }))
    }

    pub(super) fn stopped_after(&self, present: Generation) -> Option<Event> {
        if_current(&self.stopped_after, present)
    }

    /// Returns what a function returned at the present stop.
    pub fn returned(&self, present: Generation) -> Option<Handle> {
        if_current(&self.returned, present)
    }

    /// Makes the stop for a watchpoint's hit. `watched` is what the user asked to watch.
    pub(super) fn at_watchpoint(&mut self, timeline: &mut Timeline, watched: &str, hit: WatchHit) -> Result<Stop> {
        let touch = touch_of(timeline.stacks(), hit)?;
        self.stopped_after = Some((timeline.stacks().state().generation(), Event::Watch(hit)));
        let verb = if touch.access == Access::Write { "written" } else { "read" };
        let mut what = format!("watchpoint {}: `{watched}` was {verb}", hit.id.0);
        if touch.by_transfer {
            let start = touch.file.as_ref().zip(touch.line).map(|(file, line)| format!("{file}:{line}"));
            what += &format!(" by the transfer from {}", start.unwrap_or(hit.pc.to_string()));
        }
        let stop = plain(timeline, Reason::Watchpoint, hit.core, &what)?;
        Ok(Stop { breakpoint: Some(BreakpointId(hit.id.0)), touch: Some(touch), ..stop })
    }

    /// Makes the stop for one of the events that always end a motion.
    pub(super) fn for_event(&mut self, timeline: &mut Timeline, event: Event) -> Result<Stop> {
        match event {
            Event::Swbrk(core, pc) => {
                timeline.stacks().state().show_at_last_instruction(core, pc);
                self.stopped_after = Some((timeline.stacks().state().generation(), event));
                plain(timeline, Reason::Swbrk, core, "swbrk()")
            }
            Event::Assert(core, assertion) => {
                let stop = plain(timeline, Reason::Assert, core, &format!("assertion failed: {}", assertion.text))?;
                Ok(Stop { signal: Some(SIGABRT), ..stop })
            }
            Event::Fault(core, fault) => {
                let symbols = timeline.stacks().program_of(core).symbols();
                let what = explain_fault(timeline.target_ref(), symbols, core, &fault);
                Ok(Stop { signal: fault.signal(), fault: Some(fault), ..plain(timeline, Reason::Fault, core, &what)? })
            }
            Event::Deadlock => {
                let (core, what) = describe_deadlock(timeline.values())?;
                plain(timeline, Reason::Deadlock, core, &what)
            }
            Event::CannotRun(core) if timeline.target().status(core) == Status::Done => {
                let process = timeline.target().process_of(core).filter(|it| it.state != ProcessState::Running);
                let why = process.map_or_else(String::new, |it| format!(": process {} {}", it.pid, it.state));
                plain(timeline, Reason::Step, core, &format!("core {core} has finished{why}"))
            }
            Event::CannotRun(core) => {
                plain(timeline, Reason::Step, core, "it waits for other cores, which are held while it steps alone")
            }
            Event::TimeReached => self.at_limit(timeline),
            Event::Done => self.at_end(timeline),
            Event::Launched => at_start(timeline),
            Event::Breakpoint(_)
            | Event::Stepped(_)
            | Event::Watch(_)
            | Event::Output
            | Event::Noticed
            | Event::Process(..)
            | Event::Warning(_)
            | Event::Request(..) => unreachable!("the run loop deals with the events that need not stop"),
        }
    }

    fn at_limit(&self, timeline: &mut Timeline) -> Result<Stop> {
        // Only a launch that was made here has a budget. A target that was attached to has a limit in seconds instead.
        let what = if timeline.target().launching().is_some() {
            self.budget.renew(timeline);
            format!("the budget of {} instructions is spent", self.budget.0.unwrap_or(0))
        } else {
            "the target has run for its `run_limit`".to_owned()
        };
        let core = timeline.target().running_core();
        plain(timeline, Reason::Budget, core, &what)
    }

    fn at_end(&mut self, timeline: &mut Timeline) -> Result<Stop> {
        let Some(launched) = timeline.launched().cloned() else {
            let core = timeline.stacks().focus();
            return plain(timeline, Reason::Done, core, "done");
        };
        let core = launched.first_core;
        let exit_code = timeline.target().exit_code();
        let what = match exit_code {
            Some(code) => format!("{} exited with code {code}", launched.name()),
            None => format!("{} is done", launched.name()),
        };
        let mut stop = Stop { exit_code, ..plain(timeline, Reason::Done, core, &what)? };
        if let Some(call) = launched.call()
            && has_returned(timeline.target(), core)?
        {
            stop.result = self.read_result(timeline.values(), core, &call.signature, call.result_buffer)?;
        }
        Ok(stop)
    }

    /// Reads what a function has just returned, and keeps it for [`Self::returned`]. A result that cannot be read is
    /// left out. `buffer` is where a large result was to be put, if that is known.
    pub(super) fn read_result(
        &mut self,
        values: &mut Values,
        core: CoreId,
        signature: &Signature,
        buffer: Option<u64>,
    ) -> Result<Option<Data>> {
        self.returned = None;
        let activation = values.stacks().innermost(core)?;
        let symbols = values.symbols_of(core);
        let Some(passing) = convention::result_passing(values.target(), symbols, core, signature) else {
            return Ok(None);
        };
        let value = values.inspect(core, &activation, |it| it.returned(&signature.result, &passing, buffer));
        let Ok(Some(value)) = value else { return Ok(None) };
        let handle = Handle::new(&signature.name, value, core, None);
        let data = values.data(&handle).ok();
        self.returned = Some((values.stacks().state().generation(), handle));
        Ok(data)
    }
}
