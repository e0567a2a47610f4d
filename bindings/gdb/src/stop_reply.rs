//! Describes the debugger's stops in the terms that a client knows: signals, threads and watchpoints. It does no I/O.

use kscript_api::{Ending, Session};
use kscript_debugger::{CoreId, Fault, Motion, ProcessChange, Reason, Register, Stop, Time};

use crate::linux;
use crate::linux::signals::number::{NONE, SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTRAP, SIGXCPU};
use crate::linux::signals::{Fate, Signals, Waiting};
use crate::monitor;
use crate::motion::{Movement, go};
use crate::points::Points;
use crate::threads::{listed_cores, thread_id};

/// Chooses the signal that a stop is reported as.
fn signal_for(stop: &Stop) -> u8 {
    match (stop.reason, &stop.fault) {
        (_, Some(Fault::Illegal { .. } | Fault::Unsupported { .. })) => SIGILL,
        (_, Some(Fault::MisalignedAtomic { .. } | Fault::MisalignedTransfer { .. })) => SIGBUS,
        (_, Some(fault)) if fault.address().is_some() => SIGSEGV,
        (Reason::Fault | Reason::Assert | Reason::Deadlock, _) => SIGABRT,
        (Reason::Budget, _) => SIGXCPU,
        (Reason::Interrupt, _) => SIGINT,
        _ => SIGTRAP,
    }
}

/// Tells whether the debugger has to stop for a change, so that the client can hear of it.
pub(crate) fn is_reported(change: &ProcessChange) -> bool {
    matches!(change, ProcessChange::SignalDue(_) | ProcessChange::Executed { .. })
}

/// What a stop reply says beyond its signal.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cause {
    Breakpoint,
    /// A watchpoint was hit. `field` is the protocol's name for its kind.
    Watchpoint {
        field: &'static str,
        address: u64,
    },
    /// A run backwards has reached the start of the recorded history.
    StartOfHistory,
    /// The program has called `execve` on the file with this path.
    Executed(Vec<u8>),
}

/// The packet that tells a client why the program is not running. Its signals have Linux's numbers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StopReply {
    Stopped { signal: u8, core: CoreId, cause: Option<Cause> },
    Exited(u8),
    Killed(u8),
}

impl StopReply {
    pub fn payload(&self, signals: &Signals) -> String {
        match self {
            Self::Exited(code) => format!("W{code:02x}"),
            Self::Killed(signal) => format!("X{:02x}", signals.to_client(*signal)),
            Self::Stopped { signal, core, cause } => {
                let cause = match cause {
                    Some(Cause::Breakpoint) => "swbreak:;".to_owned(),
                    Some(Cause::Watchpoint { field, address }) => format!("{field}:{address:x};"),
                    Some(Cause::StartOfHistory) => "replaylog:begin;".to_owned(),
                    // GDB reads the first field, and LLDB the second.
                    Some(Cause::Executed(path)) => format!("exec:{};reason:exec;", hex::encode(path)),
                    None => String::new(),
                };
                // LLDB takes a thread's name from the `name` field.
                format!("T{:02x}thread:{};name:core {core};{cause}", signals.to_client(*signal), thread_id(*core))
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

fn stopped(signal: u8, core: CoreId, cause: Option<Cause>, text: String) -> Report {
    Report { reply: StopReply::Stopped { signal, core, cause }, text }
}

impl Reporter {
    /// Performs a movement. If that fails, the client is told that the core `current` has stopped.
    pub fn run(
        &mut self,
        session: &Session,
        points: &Points,
        signals: &mut Signals,
        movement: Movement,
        current: CoreId,
    ) -> Report {
        self.try_run(session, points, signals, movement).unwrap_or_else(|ending| {
            if session.debugger().is_interrupted() {
                stopped(SIGINT, current, None, String::new())
            } else {
                stopped(NONE, current, None, format!("{ending}\n"))
            }
        })
    }

    /// Goes on past the stops that the client is not to hear of.
    fn try_run(
        &mut self,
        session: &Session,
        points: &Points,
        signals: &mut Signals,
        movement: Movement,
    ) -> Result<Report, Ending> {
        let pc_of = |core| session.debugger().raw_register(core, Register::Pc).ok();
        let step = movement.stepped_core().map(|core| (core, pc_of(core)));
        let started = session.debugger().time();
        loop {
            let stop = movement.perform(session, points)?;
            if let Some(report) = self.report(session, points, signals, stop, started, movement.is_backwards())? {
                return Ok(report);
            }
            if let Some((core, _)) = step.as_ref().filter(|(core, before)| pc_of(*core) != *before) {
                return Ok(stopped(SIGTRAP, *core, None, String::new()));
            }
        }
    }

    /// Describes a stop, or gives `None` if it is none of the client's business.
    fn report(
        &mut self,
        session: &Session,
        points: &Points,
        signals: &mut Signals,
        stop: Stop,
        started: Time,
        is_backwards: bool,
    ) -> Result<Option<Report>, Ending> {
        let client_point = stop.breakpoint.and_then(|id| points.kind_of(id));
        let is_child = !linux::is_debugged(&session.debugger(), stop.core);
        if is_child && (client_point.is_some() || stop.change.is_some()) {
            return Ok(None);
        }
        // A stop has to name a thread that the client knows.
        let mut core =
            if is_child { listed_cores(&session.debugger()).first().copied().unwrap_or(stop.core) } else { stop.core };
        let waiting = |signal, fate| Waiting { core, signal, fate, time: stop.time };
        let is_linux = !linux::auxiliary_vector(&session.debugger(), core).is_empty();
        let mut signal = signal_for(&stop);
        signals.note_stop(waiting(signal, Fate::Ignored));
        let mut cause = None;
        let mut text = String::new();
        match stop.reason {
            _ if let Some(ProcessChange::SignalDue(due)) = stop.change => {
                if signals.take_sent(core, due) || signals.is_passed(due) {
                    return Ok(None);
                }
                signals.note_stop(waiting(due, Fate::Handled));
                signal = due;
            }
            _ if let Some(ProcessChange::Executed { successor }) = stop.change => {
                core = successor;
                cause = Some(Cause::Executed(linux::executable_path(&session.debugger(), core)));
            }
            _ if let Some(fatal) = stop.signal.filter(|_| is_linux && !is_child) => {
                text = stop.finding.map_or(stop.message, |finding| finding.text()) + "\n";
                if signals.take_sent(core, fatal) {
                    return Ok(Some(Report { reply: StopReply::Killed(fatal), text }));
                }
                signals.note_stop(waiting(fatal, Fate::Fatal));
                signal = fatal;
            }
            Reason::Done => {
                let reply = StopReply::Exited(stop.exit_code.unwrap_or(0) as u8);
                return Ok(Some(Report {
                    reply,
                    text: monitor::findings(&mut session.debugger()).unwrap_or_default(),
                }));
            }
            Reason::Start if is_backwards => cause = Some(Cause::StartOfHistory),
            Reason::Watchpoint
                if let Some(field) = client_point.and_then(|point| point.watch_field())
                    && let Some(touch) = &stop.touch =>
            {
                cause = Some(Cause::Watchpoint { field, address: touch.address.0 });
                if self.must_undo_access(started, stop.time, is_backwards) {
                    let before_access = Time(stop.time.0.saturating_sub(1));
                    core = go(session, core, Motion::Seek(before_access))?.core;
                }
            }
            Reason::Breakpoint if client_point.is_some() => cause = Some(Cause::Breakpoint),
            // The core could not move. If the client were told of a trap, it would go on stepping it for ever.
            Reason::Step if stop.time == started => {
                signal = NONE;
                text = stop.message + "\n";
            }
            Reason::Step | Reason::Interrupt => {}
            _ => text = stop.finding.map_or(stop.message, |finding| finding.text()) + "\n",
        }
        Ok(Some(stopped(signal, core, cause, text)))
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
            let report = reporter.run(&session, &points, &mut Signals::default(), Movement::Continue(FIRST), FIRST);
            assert_eq!(
                report.reply.payload(&Signals::default()),
                format!("T05thread:1;name:core 0;watch:{tickets:x};")
            );
            assert_eq!(session.debugger().read_mapped(FIRST, kscript_debugger::Address(tickets), 1), [expected]);
        }
    }

    #[test]
    fn a_stop_that_the_client_did_not_ask_for_is_explained() {
        let session = crew();
        let mut reporter = Reporter::default();
        let forwards =
            reporter.run(&session, &Points::default(), &mut Signals::default(), Movement::Continue(FIRST), FIRST);
        assert_eq!(forwards.reply, StopReply::Stopped { signal: SIGTRAP, core: FIRST, cause: None });
        assert!(forwards.text.contains("swbrk"), "{}", forwards.text);
        let backwards = reporter.run(
            &session,
            &Points::default(),
            &mut Signals::default(),
            Movement::ReverseContinue(FIRST),
            FIRST,
        );
        assert!(
            backwards.reply.payload(&Signals::default()).ends_with(";replaylog:begin;") && backwards.text.is_empty()
        );
    }
}
