//! The editor's debug console, which is kscript's own.

use std::cell::Cell;
use std::rc::Rc;

use kscript_script::{Completion, Ending};
use serde_json::{Value, json};

use crate::adapter::{Adapter, thread};
use crate::request::{Answer, Fields};

impl Adapter {
    /// Lua would take the program's variables for its own, which are nil. So an expression that starts with one is C's.
    pub fn execute(&mut self, arguments: &Value) -> Answer {
        let (input, frame) = (arguments.text("expression")?, self.frame(arguments)?);
        let assigns = self
            .session
            .debugger()
            .assigns(frame.as_ref(), input)
            .ok()
            .filter(|_| !self.console.owns_first_name(input));
        if assigns == Some(false) {
            return self.evaluate(arguments);
        }
        let (stops, focus) = (self.session.last_stop().map(|(count, _)| count), self.session.debugger().focus());
        let (outbox, has_moved) = (self.outbox.clone(), Rc::new(Cell::new(false)));
        let moved = has_moved.clone();
        self.session.on_next_motion(Some(Box::new(move || {
            moved.set(true);
            outbox.event("continued", json!({ "threadId": thread(focus), "allThreadsContinued": true }));
        })));
        let (ran, mut printed) =
            kscript_script::keep(|| self.console.execute(input).and_then(|()| self.console.refresh()));
        self.session.on_next_motion(None);
        self.invalidate();
        self.notice_deletions();
        let events = match self.session.last_stop().filter(|(count, _)| Some(*count) != stops) {
            Some((_, stop)) => self.events(&stop),
            None if has_moved.get() || self.moving.is_none() && self.session.debugger().focus() != focus => {
                vec![("stopped", self.stopped_here("goto"))]
            }
            None => Vec::new(),
        };
        events.into_iter().for_each(|(event, body)| self.outbox.after_response(event, body));
        if assigns.is_some() && ran.is_ok() {
            printed += &format!("This has set a variable of Lua's. For the program's, write `set {input}`.");
        }
        if !self.console.session().is_some_and(|dbg| dbg.is(&self.session)) {
            printed += "`dbg` is no longer the program that the editor shows.";
        }
        match ran {
            Err(Ending::Exit(_)) => _ = self.terminate(),
            Err(ending) => {
                (!printed.is_empty()).then(|| self.outbox.print("stdout", &printed));
                return Err(ending.into());
            }
            Ok(()) => {}
        }
        Ok(json!({ "result": printed.trim_end(), "variablesReference": 0 }))
    }

    /// Columns count UTF-16's units.
    pub fn complete(&mut self, arguments: &Value) -> Answer {
        self.frame(arguments)?;
        let (units, column) = (arguments.text("text")?.encode_utf16(), arguments.count("column")?);
        let before: Vec<_> = units.take(column.saturating_sub(1 - u64::from(self.client.shifts[1])) as usize).collect();
        let text = String::from_utf16_lossy(&before);
        let Completion::Words(start, words) = self.console.complete(&text) else { return Ok(json!({ "targets": [] })) };
        let length = text[start..].encode_utf16().count();
        Ok(
            json!({ "targets": words.iter().map(|word| json!({ "label": word, "length": length })).collect::<Vec<_>>() }),
        )
    }
}
