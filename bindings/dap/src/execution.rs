//! Starts, continues, steps and pauses the program, and tells the editor of its stops. It does not know frames or
//! variables.
//!
//! A request to move only notes the motion, so that it is answered at once. [`Execution::advance`] then performs it.

use kscript_api::{Ending, Session};
use kscript_debugger::{BreakpointId, Motion, Reason, Stop, Stride, Trigger, Where};
use serde_json::{Value, json};

use crate::breakpoints::Breakpoints;
use crate::launch::Mode;
use crate::protocol::{Answer, Event, Outbox, Refusal, Result, Work};
use crate::views::threads;

pub(crate) struct Execution {
    session: Session,
    outbox: Outbox,
    mode: Mode,
    /// The motion that is under way. It is `None` while the editor takes the program to be stopped.
    motion: Option<Motion>,
    /// The hidden breakpoint that makes the stop at the entry. It is deleted at the next stop.
    entry_breakpoint: Option<BreakpointId>,
    /// Whether the program may have moved since the editor was last given numbers for frames and variables.
    references_expired: bool,
}

impl Execution {
    pub fn new(session: Session, outbox: Outbox, mode: Mode) -> Self {
        Self { session, outbox, mode, motion: None, entry_breakpoint: None, references_expired: false }
    }

    pub fn is_running(&self) -> bool {
        self.motion.is_some()
    }

    pub fn pending_work(&self) -> Work {
        match self.motion {
            None => Work::None,
            Some(Motion::Resume | Motion::Reverse(None)) => Work::Continue,
            Some(_) => Work::Step,
        }
    }

    /// Returns whether the numbers of frames and variables have expired since the last call.
    pub fn take_references_expired(&mut self) -> bool {
        std::mem::take(&mut self.references_expired)
    }

    /// Answers `configurationDone`, after which the program may run.
    pub fn start(&mut self) -> Answer {
        let stops_at_entry = self.mode == Mode::StopAtEntry;
        self.entry_breakpoint = if stops_at_entry { self.add_entry_breakpoint() } else { None };
        if stops_at_entry && self.entry_breakpoint.is_none() {
            self.announce_stop("entry");
        } else {
            self.motion = Some(Motion::Resume);
        }
        Ok(Value::Null)
    }

    /// Sets a breakpoint at the first statement of the launched function, or of `main`.
    ///
    /// A remote target gets none, and nor does a program that its script has already run. For those, the present place
    /// counts as the entry.
    fn add_entry_breakpoint(&self) -> Option<BreakpointId> {
        let mut debugger = self.session.debugger();
        let launch = debugger.launched()?;
        if debugger.is_remote() || launch.time() != debugger.time() {
            return None;
        }
        let function = launch.function.clone().unwrap_or("main".to_owned());
        debugger.add_breakpoint(Where::Named(&function), Trigger::default()).ok()
    }

    pub fn terminate(&mut self) -> Answer {
        self.end_motion();
        self.outbox.send_after_response(Event::terminated());
        Ok(Value::Null)
    }

    pub fn resume(&mut self) -> Answer {
        self.begin(Motion::Resume)
    }

    pub fn reverse(&mut self) -> Answer {
        self.begin(Motion::Reverse(None))
    }

    /// Begins a step of the thread that the request names. `by_line` is its stride, unless it asks for an instruction.
    pub fn step(&mut self, by_line: Stride, arguments: &Value) -> Answer {
        self.focus_thread(arguments)?;
        self.begin(Motion::Step { stride: stride(by_line, arguments), alone: arguments["singleThread"] == true })
    }

    pub fn step_back(&mut self, arguments: &Value) -> Answer {
        self.focus_thread(arguments)?;
        self.begin(Motion::Reverse(Some(stride(Stride::Over, arguments))))
    }

    fn focus_thread(&self, arguments: &Value) -> Result<()> {
        let mut debugger = self.session.debugger();
        let core = threads::named_core(&debugger, arguments)?;
        debugger.set_focus(core);
        Ok(())
    }

    fn begin(&mut self, motion: Motion) -> Answer {
        if let Motion::Reverse(_) = motion {
            // A remote target has no history, and is refused now so that the request itself fails.
            self.session.debugger().require_simulator("going back in time")?;
        }
        self.references_expired = true;
        self.motion = Some(motion);
        Ok(json!({ "allThreadsContinued": true }))
    }

    pub fn pause(&mut self) -> Answer {
        if self.is_running() {
            self.announce_stop("pause");
        }
        Ok(Value::Null)
    }

    /// Performs the motion that is under way, until it ends or a request interrupts it.
    ///
    /// If it ends in a stop, `on_stop` is called before the editor is told.
    pub fn advance(&mut self, breakpoints: &Breakpoints, on_stop: impl FnOnce()) {
        let Some(motion) = self.motion else { return };
        let result = self.session.perform(motion);
        let is_interrupted = self.session.debugger().is_interrupted();
        match result {
            // In these two cases the motion stays under way, and the editor hears nothing.
            Ok(Stop { reason: Reason::Interrupt, .. }) | Err(_) if is_interrupted => self.references_expired = true,
            Ok(Stop { reason: Reason::Swbrk, .. }) if self.mode == Mode::NoDebug => {}
            Ok(stop) => {
                on_stop();
                for event in self.stop_at(&stop, breakpoints) {
                    self.outbox.send(event);
                }
            }
            Err(ending) => self.report_failure(ending),
        }
    }

    /// Tells the editor that the motion has failed, as when a script's hook raises an error or a target is lost.
    fn report_failure(&mut self, ending: Ending) {
        let Refusal(text) = ending.into();
        self.end_motion();
        self.outbox.print("important", &format!("{text}\n"));
        let mut body = self.stopped_body("pause");
        body["description"] = text.lines().next().into();
        self.outbox.send(Event::new("stopped", body));
        if self.session.debugger().is_lost() {
            self.outbox.send(Event::terminated());
        }
    }

    /// Ends any motion, and tells the editor after the current response that the program is stopped where it is.
    pub fn announce_stop(&mut self, reason: &str) {
        self.end_motion();
        self.outbox.send_after_response(Event::new("stopped", self.stopped_body(reason)));
    }

    /// Ends any motion at a stop of the debugger's, and returns the events that tell the editor of that stop.
    pub fn stop_at(&mut self, stop: &Stop, breakpoints: &Breakpoints) -> Vec<Event> {
        let is_entry = stop.breakpoint.is_some() && stop.breakpoint == self.entry_breakpoint;
        self.end_motion();
        let mut body = self.stopped_body(match stop.reason {
            Reason::Done => return self.exit_events(stop),
            _ if is_entry => "entry",
            Reason::Start => "entry",
            Reason::Step => "step",
            Reason::Breakpoint => stop.breakpoint.map_or("breakpoint", |id| breakpoints.stop_reason(id)),
            Reason::Swbrk => "breakpoint",
            Reason::Watchpoint => "data breakpoint",
            Reason::Interrupt | Reason::Budget => "pause",
            Reason::Assert | Reason::Fault | Reason::Finding | Reason::Deadlock => "exception",
        });
        if let Some(id) = stop.breakpoint
            && !is_entry
        {
            body["hitBreakpointIds"] = json!([id.0]);
        }
        if !matches!(stop.reason, Reason::Start | Reason::Step | Reason::Breakpoint | Reason::Interrupt) {
            body["description"] = stop.detail.as_str().into();
            body["text"] = stop.detail.as_str().into();
        }
        vec![Event::new("stopped", body)]
    }

    /// Makes the events for the program's end. They first print every finding, whether or not the run stopped for it.
    fn exit_events(&self, stop: &Stop) -> Vec<Event> {
        let mut events = Vec::new();
        for finding in self.session.debugger().findings().unwrap_or_default() {
            if finding.allowed.is_none() {
                events.push(Event::output("console", &format!("{}\n", finding.text())));
            }
        }
        events.push(Event::output("console", &format!("{}\n", stop.message)));
        events.push(Event::new("exited", json!({ "exitCode": stop.exit_code.unwrap_or(0) })));
        events.push(Event::terminated());
        events
    }

    fn end_motion(&mut self) {
        self.motion = None;
        self.references_expired = true;
        if let Some(id) = self.entry_breakpoint.take() {
            _ = self.session.debugger().delete(id);
        }
    }

    fn stopped_body(&self, reason: &str) -> Value {
        let thread = threads::id_of(self.session.debugger().focus());
        json!({ "reason": reason, "threadId": thread, "allThreadsStopped": true })
    }

    /// Answers `exceptionInfo` with the fault or the finding at which the program last stopped.
    pub fn exception_info(&self) -> Answer {
        let (_, stop) = self.session.last_stop().ok_or("the program has not stopped")?;
        let finding = stop.finding.as_ref();
        Ok(json!({
            "exceptionId": finding.map_or(stop.reason.name(), |finding| finding.kind.name()),
            "description": stop.detail,
            "breakMode": "always",
            "details": { "message": stop.detail, "stackTrace": finding.map(|finding| finding.text()) },
        }))
    }
}

/// Chooses a step's stride from the granularity that the request asks for. A step out has only one stride.
fn stride(by_line: Stride, arguments: &Value) -> Stride {
    match by_line {
        Stride::Over | Stride::Into if arguments["granularity"] == "instruction" => Stride::Instruction,
        _ => by_line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{Listener, crew};
    use crate::protocol::Client;

    fn start(mode: Mode) -> (Execution, Breakpoints, Listener) {
        let session = crew();
        let editor = Listener::default();
        let breakpoints = Breakpoints::new(session.clone(), Client::default(), editor.outbox(), mode);
        let mut execution = Execution::new(session, editor.outbox(), mode);
        execution.start().unwrap();
        (execution, breakpoints, editor)
    }

    #[test]
    fn a_stop_ends_the_motion_and_expires_the_references() {
        let (mut execution, breakpoints, editor) = start(Mode::Debug);
        assert_eq!(execution.pending_work(), Work::Continue);
        execution.advance(&breakpoints, || {});
        let stopped = &editor.take_messages()[0]["body"];
        assert_eq!((&stopped["reason"], &stopped["threadId"]), (&json!("breakpoint"), &json!(1)));
        assert_eq!(execution.pending_work(), Work::None);
        assert!(execution.take_references_expired());
        assert!(!execution.take_references_expired());
    }

    #[test]
    fn a_run_without_debugging_passes_swbrk() {
        let (mut execution, breakpoints, editor) = start(Mode::NoDebug);
        execution.advance(&breakpoints, || panic!("it stopped"));
        assert!(execution.is_running() && editor.take_messages().is_empty());
    }
}
