//! Describes the debugger's stops in the terms that a client knows: signals, threads and watchpoints. It does no I/O.

use std::fmt;

use kscript_api::{Ending, Session};
use kscript_debugger::{CoreId, Fault, Motion, Reason, Stop, Time};

use crate::monitor;
use crate::motion::{Movement, go};
use crate::points::Points;
use crate::threads::thread_id;

/// The signals that a stop may be reported as. The discriminants are GDB's numbers, which differ from Linux's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Signal {
    None = 0,
    Interrupt = 2,
    IllegalInstruction = 4,
    Trap = 5,
    Abort = 6,
    BusError = 10,
    SegmentationFault = 11,
    CpuTimeLimit = 24,
}

impl Signal {
    fn for_stop(stop: &Stop) -> Self {
        match (stop.reason, &stop.fault) {
            (_, Some(Fault::Illegal { .. } | Fault::Unsupported { .. })) => Self::IllegalInstruction,
            (_, Some(Fault::MisalignedAtomic { .. } | Fault::MisalignedTransfer { .. })) => Self::BusError,
            (_, Some(fault)) if fault.address().is_some() => Self::SegmentationFault,
            (Reason::Fault | Reason::Assert | Reason::Deadlock, _) => Self::Abort,
            (Reason::Budget, _) => Self::CpuTimeLimit,
            (Reason::Interrupt, _) => Self::Interrupt,
            _ => Self::Trap,
        }
    }
}

/// What a stop reply says beyond its signal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    Breakpoint,
    /// A watchpoint was hit. `field` is the protocol's name for its kind.
    Watchpoint {
        field: &'static str,
        address: u64,
    },
    /// A run backwards has reached the start of the recorded history.
    StartOfHistory,
}

/// The packet that tells a client why the program is not running. Its `Display` is the packet's payload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StopReply {
    Stopped { signal: Signal, core: CoreId, cause: Option<Cause> },
    Exited(u8),
}

impl fmt::Display for StopReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(f, "W{code:02x}"),
            Self::Stopped { signal, core, cause } => {
                // LLDB takes a thread's name from the `name` field.
                write!(f, "T{:02x}thread:{};name:core {core};", signal as u8, thread_id(core))?;
                match cause {
                    Some(Cause::Breakpoint) => write!(f, "swbreak:;"),
                    Some(Cause::Watchpoint { field, address }) => write!(f, "{field}:{address:x};"),
                    Some(Cause::StartOfHistory) => write!(f, "replaylog:begin;"),
                    None => Ok(()),
                }
            }
        }
    }
}

/// All that a client is told when a run ends.
pub(crate) struct Report {
    pub reply: StopReply,
    /// Text for the client to print first, for what a signal cannot say. It may be empty.
    pub text: String,
}

/// Runs the program for a client, and reports where it stopped.
#[derive(Default)]
pub(crate) struct Reporter {
    /// The time just after the access that last hit a watchpoint, unless that run went backwards.
    last_watch_hit: Option<Time>,
}

impl Reporter {
    /// Performs a movement. If that fails, the client is told that the core `current` has stopped.
    pub fn run(&mut self, session: &Session, points: &Points, movement: Movement, current: CoreId) -> Report {
        self.try_run(session, points, movement).unwrap_or_else(|ending| {
            let (signal, text) = if session.debugger().is_interrupted() {
                (Signal::Interrupt, String::new())
            } else {
                (Signal::None, format!("{ending}\n"))
            };
            Report { reply: StopReply::Stopped { signal, core: current, cause: None }, text }
        })
    }

    fn try_run(&mut self, session: &Session, points: &Points, movement: Movement) -> Result<Report, Ending> {
        let started = session.debugger().time();
        let stop = movement.perform(session, points)?;
        let client_point = stop.breakpoint.and_then(|id| points.kind_of(id));
        let mut core = stop.core;
        let mut signal = Signal::for_stop(&stop);
        let mut cause = None;
        let mut text = String::new();
        match stop.reason {
            Reason::Done => {
                let reply = StopReply::Exited(stop.exit_code.unwrap_or(0) as u8);
                return Ok(Report { reply, text: monitor::findings(&mut session.debugger()).unwrap_or_default() });
            }
            Reason::Start if movement.is_backwards() => cause = Some(Cause::StartOfHistory),
            Reason::Watchpoint
                if let Some(field) = client_point.and_then(|point| point.watch_field())
                    && let Some(touch) = &stop.touch =>
            {
                cause = Some(Cause::Watchpoint { field, address: touch.address.0 });
                if self.must_undo_access(started, stop.time, movement.is_backwards()) {
                    let before_access = Time(stop.time.0.saturating_sub(1));
                    core = go(session, core, Motion::Seek(before_access))?.core;
                }
            }
            Reason::Breakpoint if client_point.is_some() => cause = Some(Cause::Breakpoint),
            // The core could not move. If the client were told of a trap, it would go on stepping it for ever.
            Reason::Step if stop.time == started => {
                signal = Signal::None;
                text = stop.message + "\n";
            }
            Reason::Step | Reason::Interrupt => {}
            _ => text = stop.finding.map_or(stop.message, |finding| finding.text()) + "\n",
        }
        Ok(Report { reply: StopReply::Stopped { signal, core, cause }, text })
    }

    /// Notes a watchpoint's hit, and returns whether to go back by one instruction before reporting it.
    ///
    /// The debugger stops after the access. On RISC-V a client expects to stop before it, and then removes the
    /// watchpoint and steps. A client that resumes instead meets the same access at once, and is let past it.
    fn must_undo_access(&mut self, started: Time, hit: Time, is_backwards: bool) -> bool {
        let is_same_access = self.last_watch_hit == Some(hit) && hit == started.after(1);
        self.last_watch_hit = if is_backwards { None } else { Some(hit) };
        !is_backwards && !is_same_access
    }
}

#[cfg(test)]
mod tests {
    use kscript_remote::Point;

    use super::*;
    use crate::fixture::{address_of, crew};

    const FIRST: CoreId = CoreId(0);

    #[test]
    fn a_watchpoint_stops_before_its_access_and_does_not_trap_the_client() {
        let session = crew();
        let tickets = address_of(&session, "tickets");
        let mut points = Points::default();
        points.insert(&mut session.debugger(), Point::Write, tickets, 4).unwrap();
        let mut reporter = Reporter::default();
        for expected in [0, 7] {
            let report = reporter.run(&session, &points, Movement::Continue(FIRST), FIRST);
            assert_eq!(report.reply.to_string(), format!("T05thread:1;name:core 0;watch:{tickets:x};"));
            assert_eq!(session.debugger().read_mapped(FIRST, kscript_debugger::Address(tickets), 1), [expected]);
        }
    }

    #[test]
    fn a_stop_that_the_client_did_not_ask_for_is_explained() {
        let session = crew();
        let mut reporter = Reporter::default();
        let forwards = reporter.run(&session, &Points::default(), Movement::Continue(FIRST), FIRST);
        assert_eq!(forwards.reply, StopReply::Stopped { signal: Signal::Trap, core: FIRST, cause: None });
        assert!(forwards.text.contains("swbrk"), "{}", forwards.text);
        let backwards = reporter.run(&session, &Points::default(), Movement::ReverseContinue(FIRST), FIRST);
        assert!(backwards.reply.to_string().ends_with(";replaylog:begin;") && backwards.text.is_empty());
    }
}
