//! The editor's debug console, which takes what kscript's own console takes. It does not know what an input means.

use std::cell::Cell;
use std::rc::Rc;

use kscript_api::{Ending, Session};
use kscript_console::{Completion, Console};
use serde_json::{Value, json};

use crate::breakpoints::Breakpoints;
use crate::execution::Execution;
use crate::protocol::{Answer, Client, Event, Fields, Outbox};
use crate::views::{Stack, Variables, threads};

pub(crate) struct DebugConsole {
    console: Console,
    session: Session,
    client: Client,
    outbox: Outbox,
}

/// What came of running one input.
struct Outcome {
    result: Result<(), Ending>,
    printed: String,
    has_moved: bool,
}

impl DebugConsole {
    pub fn new(console: Console, session: Session, client: Client, outbox: Outbox) -> Self {
        Self { console, session, client, outbox }
    }

    /// Lets the console show what it shows at each stop, such as the dashboard.
    pub fn refresh(&self) {
        _ = self.console.refresh();
    }

    /// Runs an input. It may change anything, so the other parts then tell the editor what has changed.
    pub fn execute(
        &self,
        arguments: &Value,
        stack: &Stack,
        variables: &mut Variables,
        breakpoints: &mut Breakpoints,
        execution: &mut Execution,
    ) -> Answer {
        let input = arguments.text("expression")?;
        let frame = stack.select_frame(arguments)?;
        // Lua would take the program's variables for its own, which are nil. So an input that is a valid expression
        // in C, and does not start with one of the console's names, is evaluated as C. An assignment stays Lua's.
        let assigns_in_c = self.session.debugger().assigns(frame.as_ref(), input);
        let is_c = assigns_in_c.is_ok() && !self.console.owns_first_name(input);
        if is_c && matches!(assigns_in_c, Ok(false)) {
            return variables.evaluate(arguments, stack);
        }

        let stops_before = self.session.last_stop().map(|(count, _)| count);
        let focus_before = self.session.debugger().focus();
        let Outcome { result, mut printed, has_moved } = self.run(input);
        variables.invalidate();
        breakpoints.report_deletions();
        let has_new_focus = self.session.debugger().focus() != focus_before;
        match self.session.last_stop() {
            Some((count, stop)) if Some(count) != stops_before => {
                for event in execution.stop_at(&stop, breakpoints) {
                    self.outbox.send_after_response(event);
                }
            }
            _ if has_moved || (has_new_focus && !execution.is_running()) => execution.announce_stop("goto"),
            _ => {}
        }

        if is_c && result.is_ok() {
            printed.push_str(&format!("This set a Lua variable. To set the program's variable, write `set {input}`."));
        }
        if !self.console.session().is_some_and(|dbg| dbg.is(&self.session)) {
            printed.push_str("`dbg` is no longer the program that the editor shows.");
        }
        match result {
            Ok(()) => {}
            Err(Ending::Exit(_)) => _ = execution.terminate(),
            Err(ending) => {
                if !printed.is_empty() {
                    self.outbox.print("stdout", &printed);
                }
                return Err(ending.into());
            }
        }
        Ok(json!({ "result": printed.trim_end(), "variablesReference": 0 }))
    }

    /// Runs an input and keeps what it prints. If it moves the program, the editor is told as soon as that starts.
    fn run(&self, input: &str) -> Outcome {
        let has_moved = Rc::new(Cell::new(false));
        let on_motion = {
            let has_moved = has_moved.clone();
            let outbox = self.outbox.clone();
            let thread = threads::id_of(self.session.debugger().focus());
            move || {
                has_moved.set(true);
                outbox.send(Event::new("continued", json!({ "threadId": thread, "allThreadsContinued": true })));
            }
        };
        self.session.on_next_motion(Some(Box::new(on_motion)));
        let (result, printed) =
            kscript_api::io::capture(|| self.console.execute(input).and_then(|()| self.console.refresh()));
        self.session.on_next_motion(None);
        Outcome { result, printed, has_moved: has_moved.get() }
    }

    /// Completes the word before the cursor. The protocol counts columns and lengths in UTF-16 code units.
    pub fn complete(&self, arguments: &Value, stack: &Stack) -> Answer {
        stack.select_frame(arguments)?;
        let line = arguments.text("text")?;
        let cursor = self.client.units_before(arguments.unsigned("column")?);
        let before_cursor = String::from_utf16_lossy(&line.encode_utf16().take(cursor as usize).collect::<Vec<_>>());
        let Completion::Words(start, words) = self.console.complete(&before_cursor) else {
            return Ok(json!({ "targets": [] }));
        };
        let replaced = before_cursor[start..].encode_utf16().count();
        let targets: Vec<_> = words.iter().map(|word| json!({ "label": word, "length": replaced })).collect();
        Ok(json!({ "targets": targets }))
    }
}
