//! What happens when a breakpoint with a hit count or a log message is hit. It does not know where the breakpoint is.

use std::collections::BTreeSet;

use kscript_api::Session;
use kscript_debugger::{Frame, Style, Time};

use super::hit_condition::HitCondition;
use crate::protocol::{Outbox, Refusal, Result};

/// Counts and logs one breakpoint's hits, and decides which of them stop the program.
///
/// A run may go back in time and pass the same hit again. Each hit is counted and logged only the first time, and stops
/// the program on a later pass only if it did then.
pub(super) struct HitHandler {
    condition: Option<HitCondition>,
    /// A breakpoint with a message is a logpoint, which prints it and does not stop.
    log_message: Option<String>,
    count: u64,
    /// The hits before this time have been counted, or came before the breakpoint was set.
    counted_until: Time,
    /// The times of the hits that stopped the program.
    stops: BTreeSet<Time>,
}

impl HitHandler {
    /// Makes the handler of a breakpoint that is set at the time `now`.
    pub fn new(condition: Option<HitCondition>, log_message: Option<String>, now: Time) -> Self {
        Self { condition, log_message, count: 0, counted_until: now, stops: BTreeSet::new() }
    }

    /// Handles a hit in `frame`, and returns whether the program should stop.
    pub fn on_hit(&mut self, session: &Session, frame: &Frame, outbox: &Outbox) -> bool {
        let now = session.debugger().time();
        let frontier = session.debugger().frontier();
        if frontier.after(1) < self.counted_until {
            // A change in the past has dropped the run's future, and with it the hits that were counted there.
            self.counted_until = now;
            self.stops.split_off(&now);
        }
        // A remote target has no history, so each of its hits is new.
        if now < self.counted_until && !session.debugger().is_remote() {
            return self.stops.contains(&now);
        }
        self.count += 1;
        self.counted_until = now.after(1);
        if self.condition.as_ref().is_some_and(|condition| !condition.holds(self.count)) {
            return false;
        }
        if let Some(message) = &self.log_message {
            outbox.print("console", &interpolate(session, frame, message));
            return false;
        }
        self.stops.insert(now);
        true
    }
}

/// Makes a line of a log message, with each `{expression}` in it replaced by its value or by `<the error>`.
fn interpolate(session: &Session, frame: &Frame, message: &str) -> String {
    let mut line = String::new();
    let mut rest = message;
    while let Some((before, opened)) = rest.split_once('{')
        && let Some((expression, after)) = opened.split_once('}')
    {
        line.push_str(before);
        match format_value(session, frame, expression) {
            Ok(value) => line.push_str(&value),
            Err(Refusal(why)) => line.push_str(&format!("<{}>", why.lines().next().unwrap_or_default())),
        }
        rest = after;
    }
    format!("{line}{rest}\n")
}

fn format_value(session: &Session, frame: &Frame, expression: &str) -> Result<String> {
    let value = session.debugger().value(Some(frame), expression)?;
    Ok(session.format(&value, Style::default())?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{Listener, crew_in_square};

    #[test]
    fn a_hit_that_is_passed_again_is_logged_once() {
        let session = crew_in_square();
        let frame = session.debugger().focused_frame().unwrap().unwrap();
        let editor = Listener::default();
        let mut handler = HitHandler::new(None, Some("at {sample->index + 3}, {1 +} {open".into()), Time(0));
        for _ in 0..2 {
            assert!(!handler.on_hit(&session, &frame, &editor.outbox()));
        }
        let [logged] = &editor.take_messages()[..] else { panic!("there should be one message") };
        let line = logged["body"]["output"].as_str().unwrap();
        assert!(line.starts_with("at 3, <") && line.ends_with("> {open\n"), "{line}");
    }

    #[test]
    fn a_hit_that_is_passed_again_stops_if_it_did_before() {
        let session = crew_in_square();
        let frame = session.debugger().focused_frame().unwrap().unwrap();
        for (condition, stops) in [("== 1", true), ("== 2", false)] {
            let mut handler = HitHandler::new(HitCondition::parse(condition).ok(), None, Time(0));
            for _ in 0..2 {
                assert_eq!(handler.on_hit(&session, &frame, &Listener::default().outbox()), stops);
            }
        }
    }
}
