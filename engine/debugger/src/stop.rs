//! Why a run stopped, and where.

use kscript_machine::{Access, Address, CoreId, Event, Fault, Register, Status, Time, WatchHit};
use kscript_symbols::Signature;

use crate::{BreakpointId, Data, Debugger, Finding, Frame, Handle, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Start,
    Breakpoint,
    Watchpoint,
    Step,
    Swbrk,
    Assert,
    Fault,
    Finding,
    Deadlock,
    Budget,
    Interrupt,
    Done,
}

impl Reason {
    pub fn name(self) -> &'static str {
        [
            "start",
            "breakpoint",
            "watchpoint",
            "step",
            "swbrk",
            "assert",
            "fault",
            "finding",
            "deadlock",
            "budget",
            "interrupt",
            "done",
        ][self as usize]
    }
}

/// The access that a watchpoint saw.
#[derive(Clone, Debug)]
pub struct Touch {
    pub access: Access,
    pub address: Address,
    pub size: u64,
    pub by_transfer: bool,
    /// Of the instruction, or of the call that started the transfer.
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone)]
pub struct Stop {
    pub reason: Reason,
    /// One line, safe to print.
    pub message: String,
    /// The same without the place and the core.
    pub detail: String,
    pub time: Time,
    pub core: CoreId,
    /// The core's own, even where `place` is an outer frame. `None` once the core has ended.
    pub pc: Option<Address>,
    pub place: Option<Frame>,
    pub breakpoint: Option<BreakpointId>,
    pub touch: Option<Touch>,
    pub fault: Option<Fault>,
    /// What it stopped for or, after a fault or a deadlock, what the checks make of that.
    pub finding: Option<Box<Finding>>,
    pub exit_code: Option<i32>,
    pub result: Option<Data>,
}

/// Text from a guest or its debug information, with its control characters spelled out.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|letter| if letter.is_control() { letter.escape_default().to_string() } else { letter.to_string() })
        .collect()
}

impl Debugger {
    /// Also moves the focus to the core.
    pub(crate) fn stop(&mut self, reason: Reason, core: CoreId, what: &str) -> Result<Stop> {
        self.set_focus(core);
        self.target.rest()?;
        if let Some(machine) =
            self.target.simulator_mut().filter(|machine| machine.is_in_past() && reason != Reason::Done)
        {
            machine.catch_up();
            self.frames.forget_stacks();
        }
        let place = self.place(core)?;
        let pc = place.is_some().then(|| self.target.register(core, Register::Pc)).transpose()?.map(Address);
        let message = match &place {
            Some(place) if !matches!(reason, Reason::Deadlock | Reason::Start) => {
                format!("{}: core {core}: {what}", place.location())
            }
            _ => what.to_owned(),
        };
        let (message, time) = (printable(&message), self.time());
        Ok(Stop {
            reason,
            message,
            detail: printable(what),
            time,
            core,
            pc,
            place,
            breakpoint: None,
            touch: None,
            fault: None,
            finding: None,
            exit_code: None,
            result: None,
        })
    }

    pub(crate) fn stop_at_start(&mut self) -> Result<Stop> {
        self.frames.forget();
        self.unweighed = None;
        let (name, core) =
            self.launched().map_or_else(Default::default, |launched| (launched.name().to_owned(), launched.first_core));
        self.stop(Reason::Start, core, &format!("{name} is ready to run"))
    }

    pub(crate) fn stop_at_interrupt(&mut self) -> Result<Stop> {
        self.stop(Reason::Interrupt, self.target.running_core(), "interrupted")
    }

    pub(crate) fn touch(
        &mut self,
        WatchHit { core, access, address, size, pc, by_transfer, .. }: WatchHit,
    ) -> Result<Touch> {
        let (file, line) = match by_transfer {
            true => self.symbols.line_at(pc.0).map(|line| (line.file.name.clone(), line.number)).unzip(),
            false => self.place(core)?.and_then(|place| place.file().map(str::to_owned).zip(place.line())).unzip(),
        };
        Ok(Touch { access, address, size, by_transfer, file, line })
    }

    pub(crate) fn stop_at_breakpoint(
        &mut self,
        id: BreakpointId,
        core: CoreId,
        watch: Option<WatchHit>,
    ) -> Result<Stop> {
        let Some(watch) = watch else {
            return Ok(Stop {
                breakpoint: Some(id),
                ..self.stop(Reason::Breakpoint, core, &format!("breakpoint {}", id.0))?
            });
        };
        let touch = self.touch(watch)?;
        self.frames.after = Some(Event::Watch(watch));
        let agent = match touch.file.as_ref().zip(touch.line) {
            _ if !touch.by_transfer => String::new(),
            Some((file, line)) => format!(" by the transfer from {file}:{line}"),
            None => format!(" by the transfer from {}", watch.pc),
        };
        let verb = if touch.access == Access::Write { "written" } else { "read" };
        let what = format!("watchpoint {}: `{}` was {verb}{agent}", id.0, self.breakpoint(id).what);
        Ok(Stop { breakpoint: Some(id), touch: Some(touch), ..self.stop(Reason::Watchpoint, core, &what)? })
    }

    /// For the events that always stop.
    pub(crate) fn stop_for(&mut self, event: Event) -> Result<Stop> {
        match event {
            Event::Swbrk(core, pc) => {
                (self.frames.anchor, self.frames.after) = (Some((core, pc)), Some(event));
                self.stop(Reason::Swbrk, core, "swbrk()")
            }
            Event::Assert(core, assertion) => {
                self.stop(Reason::Assert, core, &format!("assertion failed: {}", assertion.text))
            }
            Event::Fault(core, fault) => {
                let stop = self.stop(Reason::Fault, core, &self.explain_fault(core, &fault))?;
                Ok(Stop { fault: Some(fault), ..stop })
            }
            Event::Deadlock => {
                let (core, what) = self.explain_deadlock()?;
                self.stop(Reason::Deadlock, core, &what)
            }
            Event::CannotRun(core) if self.target.status(core) == Status::Done => {
                self.stop(Reason::Step, core, &format!("core {core} has finished"))
            }
            Event::CannotRun(core) => {
                self.stop(Reason::Step, core, "it waits for other cores, which are held while it steps alone")
            }
            Event::TimeReached if self.is_remote() => {
                self.stop(Reason::Budget, self.target.running_core(), "the target has run for its `run_limit`")
            }
            Event::TimeReached => {
                self.renew_budget();
                let core = self.target.running_core();
                self.stop(
                    Reason::Budget,
                    core,
                    &format!("the budget of {} instructions is spent", self.budget.unwrap_or(0)),
                )
            }
            Event::Done => self.stop_at_end(),
            Event::Launched => self.stop_at_start(),
            Event::Breakpoint(_)
            | Event::Stepped(_)
            | Event::Watch(_)
            | Event::Output
            | Event::Noticed
            | Event::Warning(_)
            | Event::Request(..) => {
                unreachable!("the run loop weighs these first")
            }
        }
    }

    fn stop_at_end(&mut self) -> Result<Stop> {
        let exit_code = self.target.exit_code();
        let Some(launched) = self.launched().cloned() else { return self.stop(Reason::Done, self.focus, "done") };
        let result = match (&launched.signature, self.has_returned(launched.first_core)) {
            (Some(signature), Ok(true)) => self.read_result(launched.first_core, signature, launched.result_buffer),
            _ => Ok(None),
        };
        let what = exit_code.map_or_else(
            || format!("{} is done", launched.name()),
            |code| format!("{} exited with code {code}", launched.name()),
        );
        let stop = self.stop(Reason::Done, launched.first_core, &what)?;
        Ok(Stop { exit_code, result: result?, ..stop })
    }

    /// Whether the core ended by returning from the launched function.
    pub(crate) fn has_returned(&mut self, core: CoreId) -> Result<bool> {
        let pc = Address(self.target.register(core, Register::Pc)?);
        Ok(self.target.simulator().is_some_and(|machine| machine.return_address() == pc))
    }

    /// A result that cannot be read is left out.
    pub(crate) fn read_result(
        &mut self,
        core: CoreId,
        signature: &Signature,
        buffer: Option<u64>,
    ) -> Result<Option<Data>> {
        let activation = self.innermost(core)?;
        let value = self.result_passing(signature).and_then(|passing| {
            self.inspect(core, &activation, |inspector| inspector.returned(&signature.result, &passing, buffer)).ok()?
        });
        self.frames.returned = value.map(|value| Handle { name: signature.name.to_string(), value, core, frame: None });
        Ok(self.returned().and_then(|handle| self.data(&handle).ok()))
    }

    /// What a function returned at this stop.
    pub fn returned(&self) -> Option<Handle> {
        self.frames.returned.clone()
    }
}
