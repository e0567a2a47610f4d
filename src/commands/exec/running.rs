//! Runs a program that `exec` has loaded to its end, and says how it has ended.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use kscript_api::error::INTERRUPTED;
use kscript_api::testing::Problem;
use kscript_api::{Ending, Session};
use kscript_debugger::{Debugger, Motion, Reason, Stop};
use kscript_gdb::Parting;
use kscript_runner::End;
use signal_hook::consts::{SIGKILL, SIGPIPE};

use super::recorder::{Recorder, say};
use super::signals::HostSignals;
use super::stalls::Stall;
use crate::commands::run::describe_stop;
use crate::failure::Failure;

/// Says how a run has ended.
pub struct Outcome {
    pub end: End,
    /// This says what was wrong with the end, unless nothing was or the set-up script has allowed it.
    pub problem: Option<Problem>,
    /// This is to be printed after the findings.
    pub message: Option<String>,
}

impl Outcome {
    fn of_exit(debugger: &Debugger, code: u8) -> Self {
        let has_failed = code != 0 && debugger.allowance("exit", &[]).is_none();
        let problem = has_failed.then(|| Problem::new(format!("the program exited with code {code}")));
        Self { end: End::Exit { code }, problem, message: None }
    }

    fn of_stop(debugger: &mut Debugger, stop: &Stop) -> Result<Self, Failure> {
        if stop.reason == Reason::Done {
            return Ok(Self::of_exit(debugger, stop.exit_code.unwrap_or(0) as u8));
        }
        let text = describe_stop(debugger, stop)?;
        let has_failed = stop.reason == Reason::Finding || debugger.is_mishap(stop)?;
        let problem =
            has_failed.then(|| Problem { text: format!("error: {text}"), ..Problem::new(stop.message.clone()) });
        // A closed pipe is the usual end of a program whose reader has seen enough.
        let message = (stop.signal != Some(SIGPIPE as u8)).then(|| format!("kscript: {text}"));
        Ok(Self { end: stop.signal.map_or(End::Error, |signal| End::Signal { signal }), problem, message })
    }

    /// Describes a run that kscript or the set-up script has broken off.
    pub fn of_failure(failure: &Failure) -> Self {
        let message = match failure {
            Failure::Script(Ending::Failed(_) | Ending::Exit(_)) => failure.text(),
            _ => failure.text().map(|text| format!("kscript: {text}")),
        };
        let mut problem = Problem::new(failure.to_string().lines().next().unwrap_or_default().to_owned());
        problem.text = failure.text().unwrap_or(problem.text);
        Self { end: End::Error, problem: Some(problem), message }
    }
}

/// Lets one client of GDB's protocol drive the program. The result is `None` if the program is to run on.
pub fn serve_gdb(session: &Session, port: u16) -> Result<Option<Outcome>, Failure> {
    let cannot_listen = |cause| Failure::Usage(format!("cannot listen on port {port}: {cause}"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(cannot_listen)?;
    if port == 0 {
        say(&format!("Listening on {}", listener.local_addr().map_err(cannot_listen)?));
    }
    if session.debugger().launched().is_none() {
        session.debugger().restart()?;
    }
    let interrupt = Arc::default();
    session.debugger().stop_on(Arc::clone(&interrupt));
    let killed = |signal| Outcome {
        end: End::Signal { signal },
        problem: Some(Problem::new(format!("the program was killed by signal {signal} under GDB"))),
        message: None,
    };
    Ok(match kscript_gdb::serve_one(&listener, session, &interrupt).map_err(cannot_listen)? {
        Parting::Detached => None,
        Parting::Ended(code) => Some(Outcome::of_exit(&session.debugger(), code)),
        Parting::Died(signal) => Some(killed(signal)),
        // QEMU exits with 0 when GDB kills its program.
        Parting::Killed => Some(Outcome { end: End::Exit { code: 0 }, ..killed(SIGKILL as u8) }),
    })
}

/// Says whether an error may be only that of a signal, which came just before a run or during a finding's replay.
fn is_interruption(ending: &Ending) -> bool {
    matches!(ending, Ending::Refused(_)) || matches!(ending, Ending::Failed(failure) if failure.message == INTERRUPTED)
}

fn run_to_last_stop(
    session: &Session,
    signals: &HostSignals,
    mut recorder: Option<&mut Recorder>,
    ends_at_finding: bool,
    last_stall: &mut Stall,
) -> Result<Stop, Failure> {
    loop {
        for signal in signals.take() {
            session.debugger().send_signal(signal)?;
        }
        let stop = match session.perform(Motion::Resume) {
            Err(ending) if signals.has_arrived() && is_interruption(&ending) => continue,
            stop => stop?,
        };
        match stop.reason {
            Reason::Finding if !ends_at_finding => {
                if let Some((recorder, finding)) = recorder.as_mut().zip(stop.finding) {
                    recorder.note_finding(&finding)?;
                }
            }
            Reason::Deadlock if let Some(stall) = Stall::awaiting_signal(&mut session.debugger(), &stop)? => {
                *last_stall = stall;
                signals.wait();
            }
            Reason::Done | Reason::Fault | Reason::Assert | Reason::Finding | Reason::Deadlock | Reason::Budget => {
                return Ok(stop);
            }
            Reason::Interrupt
            | Reason::Start
            | Reason::Breakpoint
            | Reason::Watchpoint
            | Reason::Step
            | Reason::Swbrk => {}
        }
    }
}

/// Runs the program to its end, and passes kscript's signals on to it.
pub fn run_to_end(
    session: &Session,
    recorder: Option<&mut Recorder>,
    last_stall: &mut Stall,
) -> Result<Outcome, Failure> {
    let signals = HostSignals::catch().map_err(|cause| Failure::Usage(format!("cannot catch signals: {cause}")))?;
    let ends_at_finding = session.debugger().stops_on_finding();
    session.debugger().set_stop_on_finding(true);
    session.debugger().stop_on(signals.interrupt());
    let stop = run_to_last_stop(session, &signals, recorder, ends_at_finding, last_stall);
    // A second signal must not cut short the replays that word the findings.
    session.debugger().stop_on(Arc::default());
    Outcome::of_stop(&mut session.debugger(), &stop?)
}
