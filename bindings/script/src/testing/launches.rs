//! Follows one debugger's stops, for a launch that never finishes and for an exit code that is not 0.

use std::rc::Rc;

use kscript_debugger::{Caller, Reason, Stop, Time};

use crate::Session;
use crate::unread::{Allowable, Ledger, Notice, Telling};

/// A stop's `reason` is `done` whatever the code, and scripts read its `message` just to word an assertion.
const TELLING_EXIT: Telling = Telling::Only("exit_code");
/// At a stop that the script asked for, any field tells but the prose.
const TELLING_PLANNED: Telling = Telling::AllBut(&["message", "detail"]);
/// At any other, the script may believe that the launch has ended, and an end has a time and a core too.
const TELLING_UNPLANNED: Telling = Telling::AllBut(&["message", "detail", "time", "core"]);

/// The latest launch.
struct Launch {
    name: String,
    /// The function that was launched, which `dbg:allow` may name.
    entry: Caller,
    began: Time,
    /// When it was last seen to end, or to stop in a way that was allowed.
    ended: Option<Time>,
    /// The latest stop that was not in the past, unless the launch ended there.
    pause: Option<Pause>,
}

struct Pause {
    time: Time,
    reason: Reason,
    notice: Rc<Notice>,
}

#[derive(Default)]
pub(super) struct Launches {
    latest: Option<Launch>,
    /// Coming to the same end again, as after going back, is no new failure.
    exits: Vec<(Time, i32, Rc<Notice>)>,
}

/// Whether scripts ask for stops of this kind themselves.
fn is_planned(reason: Reason) -> bool {
    matches!(reason, Reason::Breakpoint | Reason::Watchpoint | Reason::Step)
}

fn place(stop: &Stop) -> Caller {
    let Some(frame) = &stop.place else { return Caller::default() };
    let [function, file] = [frame.function(), frame.file()].map(|text| text.map(str::to_owned));
    Caller { function, file, line: frame.line(), ..Caller::default() }
}

impl Launch {
    fn new(session: &Session, stop: &Stop) -> Self {
        let debugger = session.debugger();
        let function = debugger.launched().and_then(|launched| launched.function.clone());
        let began = debugger.launched().map_or(stop.time, |launched| launched.time());
        match function {
            Some(name) => {
                let entry = Caller { function: Some(name.clone()), ..place(stop) };
                Self { name: format!("the launch of `{name}`"), entry, began, ended: None, pause: None }
            }
            None => {
                let entry = Caller { function: Some("main".to_owned()), ..Caller::default() };
                Self { name: "the program".to_owned(), entry, began, ended: None, pause: None }
            }
        }
    }

    fn end(&mut self, time: Time) {
        self.ended = Some(time);
        self.pause.take().inspect(|pause| pause.notice.settle());
    }

    /// Whether the stop is at a place that the run has been to: after a restart, or on the way through the past.
    fn has_been_at(&self, stop: &Stop) -> bool {
        let is_same_moment = |pause: &Pause| pause.time == stop.time && stop.reason == Reason::Step;
        let has_stopped = self.pause.is_some() || self.ended.is_some();
        self.ended == Some(stop.time)
            || self.pause.as_ref().is_some_and(is_same_moment)
            || (stop.reason == Reason::Start && has_stopped)
    }

    fn pause_at(&mut self, session: &Session, stop: &Stop, ledger: &Ledger) {
        let what = match stop.reason {
            Reason::Start => "was never run: resume it".to_owned(),
            _ => format!("never finished, and the script did not look at its last stop's `reason`: {}", stop.message),
        };
        let telling = if is_planned(stop.reason) { TELLING_PLANNED } else { TELLING_UNPLANNED };
        let notice = Notice::new(format!("{} {what}", self.name), telling);
        let stack = vec![place(stop), self.entry.clone()];
        let notice = ledger.add(notice, Some(Allowable { session: session.clone(), kind: "unfinished", stack }));
        let earlier = self.pause.replace(Pause { time: stop.time, reason: stop.reason, notice });
        earlier.inspect(|pause| pause.notice.settle());
    }
}

impl Launches {
    /// The next stop is the start of a new launch. If the one before is unfinished, its notice stays in the ledger.
    pub fn begin(&mut self) {
        self.latest = None;
    }

    /// Takes in a stop that the script is about to get, and gives the notice that reading it settles.
    pub fn follow(&mut self, session: &Session, stop: &Stop, ledger: &Ledger) -> Option<Rc<Notice>> {
        let launch = self.latest.get_or_insert_with(|| Launch::new(session, stop));
        let is_past = session.debugger().is_in_past();
        // A stop of these kinds gets this far only if it was allowed.
        let is_mishap = matches!(stop.reason, Reason::Assert | Reason::Fault | Reason::Deadlock | Reason::Budget);
        if stop.reason == Reason::Done || is_mishap {
            if !is_past || stop.time > launch.began {
                launch.end(stop.time);
            }
            let code = stop.exit_code.filter(|&code| code != 0)?;
            if let Some((.., notice)) = self.exits.iter().find(|exit| (exit.0, exit.1) == (stop.time, code)) {
                return Some(notice.clone());
            }
            let message = format!("{}, and the script did not look at the stop's `exit_code`", stop.message);
            let allowable = Allowable { session: session.clone(), kind: "exit", stack: vec![launch.entry.clone()] };
            let notice = ledger.add(Notice::new(message, TELLING_EXIT), Some(allowable));
            self.exits.push((stop.time, code, notice.clone()));
            return Some(notice);
        }
        // A remote target's program is not the script's to finish.
        if !is_past && !launch.has_been_at(stop) && !session.debugger().is_remote() {
            launch.pause_at(session, stop, ledger);
        }
        launch.pause.as_ref().map(|pause| pause.notice.clone())
    }

    /// The script has looked at the program's frames or variables. That is a look at a stop that it asked for itself.
    /// At any other stop it may believe that the launch has ended.
    pub fn note_inspection(&self) {
        let pause = self.latest.as_ref().and_then(|launch| launch.pause.as_ref());
        if let Some(pause) = pause.filter(|pause| is_planned(pause.reason)) {
            pause.notice.settle();
        }
    }
}
