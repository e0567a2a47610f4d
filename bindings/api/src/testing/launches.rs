//! Follows one debugger's stops, to fail a case whose launch never finishes or whose program exits with an error.
//!
//! Both are only pending failures, since a script may mean either, and shows that by reading the stop.

use std::rc::Rc;

use kscript_debugger::{Caller, Debugger, Reason, Stop, Time};

use crate::pending::{PendingFailure, PendingFailures, ReadRule};
use crate::session::Session;

/// Only `exit_code` reveals an exit code. The `reason` is `done` whatever the code, and scripts read the `message` just
/// to word an assertion.
const EXIT_RULE: ReadRule = ReadRule::Field("exit_code");
/// At a stop that the script asked for, any field but the prose reveals that the launch is unfinished.
const REQUESTED_STOP_RULE: ReadRule = ReadRule::AnyFieldExcept(&["message", "detail"]);
/// At any other stop, the script may believe that the launch has ended, and an end has a time and a core too.
const OTHER_STOP_RULE: ReadRule = ReadRule::AnyFieldExcept(&["message", "detail", "time", "core"]);

/// Follows the launches of one debugger.
#[derive(Default)]
pub(super) struct LaunchTracker {
    latest: Option<Launch>,
    /// Coming to one of these exits again, as after going back, is no new failure.
    exits: Vec<Exit>,
}

struct Launch {
    /// Messages call the launch by this name.
    name: String,
    /// This is the function that was launched, which `dbg:allow` may name.
    entry: Caller,
    began: Time,
    /// This is when the launch was last seen to end, or to fail in a way that was allowed.
    ended: Option<Time>,
    /// This is the latest stop that was not in the past, unless the launch ended there.
    pause: Option<Pause>,
}

/// Describes a stop that leaves its launch unfinished.
struct Pause {
    time: Time,
    reason: Reason,
    failure: Rc<PendingFailure>,
}

/// Describes an exit with a code that is not 0.
struct Exit {
    time: Time,
    code: i32,
    failure: Rc<PendingFailure>,
}

/// Says whether scripts ask for stops of this kind themselves.
fn is_requested(reason: Reason) -> bool {
    matches!(reason, Reason::Breakpoint | Reason::Watchpoint | Reason::Step)
}

/// Gives a stop's place in the form that `dbg:allow` is matched against.
fn place_of(stop: &Stop) -> Caller {
    let Some(frame) = &stop.place else { return Caller::default() };
    Caller {
        function: frame.function().map(str::to_owned),
        file: frame.file().map(str::to_owned),
        line: frame.line(),
        library: frame.library.as_deref().map(str::to_owned),
        ..Caller::default()
    }
}

/// Makes the test of whether the script has called `dbg:allow` for this kind, in one of these frames.
fn is_allowed(session: &Session, kind: &'static str, frames: Vec<Caller>) -> impl Fn() -> bool + use<> {
    let session = session.clone();
    move || session.debugger().allowance(kind, &frames).is_some()
}

impl Launch {
    fn new(debugger: &Debugger, first_stop: &Stop) -> Self {
        let launched = debugger.launched();
        let (name, entry) = match launched.and_then(|launched| launched.function.clone()) {
            Some(function) => {
                (format!("the launch of `{function}`"), Caller { function: Some(function), ..place_of(first_stop) })
            }
            None => ("the program".to_owned(), Caller { function: Some("main".to_owned()), ..Caller::default() }),
        };
        let began = launched.map_or(first_stop.time, |launched| launched.time());
        Self { name, entry, began, ended: None, pause: None }
    }

    /// Replaces the latest pause, whose failure then no longer counts.
    fn set_pause(&mut self, pause: Option<Pause>) {
        if let Some(earlier) = std::mem::replace(&mut self.pause, pause) {
            earlier.failure.dismiss();
        }
    }

    /// Says whether the run has been at this stop before, as it has after a restart or on its way through the past.
    fn has_been_at(&self, stop: &Stop) -> bool {
        let is_same_moment = |pause: &Pause| pause.time == stop.time && stop.reason == Reason::Step;
        let has_stopped = self.pause.is_some() || self.ended.is_some();
        self.ended == Some(stop.time)
            || self.pause.as_ref().is_some_and(is_same_moment)
            || (stop.reason == Reason::Start && has_stopped)
    }

    fn pause_at(&mut self, session: &Session, stop: &Stop, pending: &PendingFailures) {
        let what = match stop.reason {
            Reason::Start => "was never run: resume it".to_owned(),
            _ => format!("never finished, and the script did not look at its last stop's `reason`: {}", stop.message),
        };
        let rule = if is_requested(stop.reason) { REQUESTED_STOP_RULE } else { OTHER_STOP_RULE };
        let is_allowed = is_allowed(session, "unfinished", vec![place_of(stop), self.entry.clone()]);
        let failure = pending.add_allowable(format!("{} {what}", self.name), rule, is_allowed);
        self.set_pause(Some(Pause { time: stop.time, reason: stop.reason, failure }));
    }
}

impl LaunchTracker {
    /// Records that the next stop starts a new launch. If the one before is unfinished, its failure stays pending.
    pub fn note_launch(&mut self) {
        self.latest = None;
    }

    /// Records a stop that the script is about to get, and gives the failure that reading it dismisses. `debugger` is
    /// that of `session`, which the caller has borrowed.
    pub fn note_stop(
        &mut self,
        session: &Session,
        debugger: &Debugger,
        stop: &Stop,
        pending: &PendingFailures,
    ) -> Option<Rc<PendingFailure>> {
        let launch = self.latest.get_or_insert_with(|| Launch::new(debugger, stop));
        let is_in_past = debugger.is_in_past();
        // A stop of the last four kinds gets this far only if it was allowed.
        let is_end =
            matches!(stop.reason, Reason::Done | Reason::Assert | Reason::Fault | Reason::Deadlock | Reason::Budget);
        if !is_end {
            // A remote target's program is not the script's to finish.
            if !is_in_past && !launch.has_been_at(stop) && !debugger.is_remote() {
                launch.pause_at(session, stop, pending);
            }
            return launch.pause.as_ref().map(|pause| pause.failure.clone());
        }

        if !is_in_past || stop.time > launch.began {
            launch.ended = Some(stop.time);
            launch.set_pause(None);
        }
        let code = stop.exit_code.filter(|&code| code != 0)?;
        if let Some(known) = self.exits.iter().find(|exit| exit.time == stop.time && exit.code == code) {
            return Some(known.failure.clone());
        }
        let message = format!("{}, and the script did not look at the stop's `exit_code`", stop.message);
        let failure =
            pending.add_allowable(message, EXIT_RULE, is_allowed(session, "exit", vec![launch.entry.clone()]));
        self.exits.push(Exit { time: stop.time, code, failure: failure.clone() });
        Some(failure)
    }

    /// Records that the script has looked at the program's frames or variables. That counts as reading a stop that the
    /// script asked for. At any other stop, it may still believe that the launch has ended.
    pub fn note_inspection(&self) {
        if let Some(Launch { pause: Some(pause), .. }) = &self.latest
            && is_requested(pause.reason)
        {
            pause.failure.dismiss();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::fixture;

    /// Gives the failure that is left after these stops, each of which has a reason and an exit code.
    fn failure_after(stops: &[(Reason, Option<i32>)], inspects: bool) -> Option<String> {
        let session = fixture::launched();
        let (_, start) = session.last_stop().unwrap();
        let (mut tracker, pending) = (LaunchTracker::default(), PendingFailures::default());
        for (&(reason, exit_code), time) in stops.iter().zip(start.time.0 + 1..) {
            let stop = Stop { reason, exit_code, time: Time(time), ..start.clone() };
            tracker.note_stop(&session, &session.debugger(), &stop, &pending);
        }
        if inspects {
            tracker.note_inspection();
        }
        pending.close().map(|failure| failure.message)
    }

    #[test]
    fn a_launch_must_end_or_be_inspected_at_a_stop_that_was_asked_for() {
        let [start, breakpoint, done] = [Reason::Start, Reason::Breakpoint, Reason::Done].map(|reason| (reason, None));
        assert_eq!(failure_after(&[start], true).unwrap(), "the launch of `axpy` was never run: resume it");
        assert!(failure_after(&[start, breakpoint], false).unwrap().contains("never finished"));
        assert_eq!(failure_after(&[start, breakpoint], true), None);
        assert_eq!(failure_after(&[start, breakpoint, done], false), None);
    }

    #[test]
    fn an_exit_code_other_than_0_must_be_read() {
        assert_eq!(failure_after(&[(Reason::Done, Some(0))], false), None);
        assert!(failure_after(&[(Reason::Done, Some(3))], true).unwrap().ends_with("the stop's `exit_code`"));
    }
}
