//! Resuming and stepping, and the stops as a client is told of them.

use std::io;

use kscript_debugger::{BreakpointId, CoreId, Fault, Motion, Reason, Status, Stop, Stride, Time};
use kscript_remote::Point;
use kscript_script::Ending;

use crate::requests::{Server, thread};

/// GDB's numbers for signals.
const NONE: u8 = 0;
const INTERRUPT: u8 = 2;
const ILLEGAL: u8 = 4;
pub(crate) const TRAP: u8 = 5;
const ABORT: u8 = 6;
const BUS: u8 = 10;
const SEGMENT: u8 = 11;
const CPU_LIMIT: u8 = 24;

#[derive(Clone, Copy)]
pub(crate) enum Move {
    Resume,
    /// The second says that the other cores are held.
    Step(CoreId, bool),
    ResumeAlone(CoreId),
    Back,
    StepBack(CoreId),
}

/// LLDB takes a thread's name from here.
pub(crate) fn halt(signal: u8, core: CoreId) -> String {
    format!("T{signal:02x}thread:{};name:core {core};", thread(core))
}

fn signal(stop: &Stop) -> u8 {
    match (stop.reason, &stop.fault) {
        (_, Some(Fault::Illegal { .. } | Fault::Unsupported { .. })) => ILLEGAL,
        (_, Some(Fault::MisalignedAtomic { .. } | Fault::MisalignedTransfer { .. })) => BUS,
        (_, Some(fault)) if fault.address().is_some() => SEGMENT,
        (Reason::Fault | Reason::Assert | Reason::Deadlock, _) => ABORT,
        (Reason::Budget, _) => CPU_LIMIT,
        (Reason::Interrupt, _) => INTERRUPT,
        _ => TRAP,
    }
}

impl Server<'_> {
    fn go(&mut self, core: CoreId, motion: Motion) -> Result<Stop, Ending> {
        self.session.debugger().set_focus(core);
        self.session.perform(motion)
    }

    fn status(&self, core: CoreId) -> Status {
        self.session.debugger().status(core)
    }

    /// A core that waits for the others needs them to run.
    fn step_alone(&mut self, core: CoreId) -> Result<Stop, Ending> {
        match self.status(core) {
            Status::Ready | Status::Done | Status::Idle => self.go(core, Motion::OneInstruction),
            _ => self.make(Move::Step(core, false)),
        }
    }

    fn make(&mut self, wanted: Move) -> Result<Stop, Ending> {
        match wanted {
            Move::Resume => self.go(self.selected, Motion::Resume),
            Move::Step(core, false) => self.go(core, Motion::Step { stride: Stride::Instruction, alone: false }),
            Move::Step(core, true) => self.step_alone(core),
            Move::ResumeAlone(core) => loop {
                let stop = self.step_alone(core)?;
                let is_at_breakpoint =
                    stop.pc.is_some_and(|pc| self.points.iter().any(|set| set.is_breakpoint_at(pc.0)));
                if stop.reason != Reason::Step || is_at_breakpoint || self.status(core) == Status::Done {
                    return Ok(stop);
                }
            },
            Move::Back => self.go(self.selected, Motion::Reverse(None)),
            Move::StepBack(core) => self.go(core, Motion::Reverse(Some(Stride::Instruction))),
        }
    }

    fn watch_field(&self, id: BreakpointId, address: u64) -> Option<String> {
        let point = self.points.iter().find(|set| set.id == id && set.is_enabled)?.point;
        Some(format!(
            "{}watch:{address:x};",
            if point == Point::Write {
                ""
            } else if point == Point::Read {
                "r"
            } else {
                "a"
            }
        ))
    }

    fn reply(&mut self, wanted: Move) -> Result<(String, Option<String>), Ending> {
        let (before, is_backwards) = (self.session.debugger().time(), matches!(wanted, Move::Back | Move::StepBack(_)));
        let stop = self.make(wanted)?;
        let (mut core, mut signal, mut field, mut words) = (stop.core, signal(&stop), String::new(), None);
        match stop.reason {
            Reason::Done => {
                let has_findings = self
                    .session
                    .debugger()
                    .findings()
                    .is_ok_and(|all| all.iter().any(|finding| finding.allowed.is_none()));
                let words =
                    has_findings.then(|| crate::monitor::run(&mut self.session.debugger(), "findings").ok()).flatten();
                return Ok((format!("W{:02x}", self.exit_code.insert(stop.exit_code.unwrap_or(0) as u8)), words));
            }
            Reason::Start if is_backwards => field = "replaylog:begin;".to_owned(),
            Reason::Watchpoint
                if let Some(watch) = stop
                    .breakpoint
                    .zip(stop.touch.as_ref())
                    .and_then(|(id, touch)| self.watch_field(id, touch.address.0)) =>
            {
                field = watch;
                // On RISC-V a client expects to stop before the access, and then steps. One that did not step is not sent back.
                let is_repeat = std::mem::replace(&mut self.watched, (!is_backwards).then_some(stop.time))
                    == Some(stop.time)
                    && stop.time == before.after(1);
                if !is_backwards && !is_repeat {
                    core = self.go(core, Motion::Seek(Time(stop.time.0.saturating_sub(1))))?.core;
                }
            }
            Reason::Breakpoint if self.points.iter().any(|set| Some(set.id) == stop.breakpoint) => {
                field = "swbreak:;".to_owned()
            }
            // A client would step a core that cannot move for ever.
            Reason::Step if stop.time == before => (signal, words) = (NONE, Some(stop.message + "\n")),
            Reason::Step | Reason::Interrupt => {}
            _ => words = Some(stop.finding.map_or(stop.message, |finding| finding.text()) + "\n"),
        }
        self.selected = core;
        Ok((halt(signal, core) + field.as_str(), words))
    }

    /// Gives the packet that says where it stopped.
    pub(crate) fn travel(&mut self, wanted: Move) -> io::Result<String> {
        let (reply, words) = self.reply(wanted).unwrap_or_else(|ending| {
            let is_interrupted = self.session.debugger().is_interrupted();
            let signal = if is_interrupted { INTERRUPT } else { NONE };
            (halt(signal, self.selected), (!is_interrupted).then(|| format!("{ending}\n")))
        });
        self.connection.print(&words.unwrap_or_default()).map(|()| reply)
    }
}
