//! Starting, running and stepping, and the events for their stops.

use kscript_debugger::{Motion, Reason, Stop, Trigger, Where};
use serde_json::{Value, json};

use crate::adapter::{Adapter, thread};
use crate::request::{Answer, Fields, Refusal};

impl Adapter {
    pub fn is_resumable(&self) -> bool {
        matches!(self.moving, Some(Motion::Resume | Motion::Reverse(None)))
    }

    fn forget(&mut self) {
        self.frames.clear();
        self.nodes.clear();
    }

    /// For a stop that no run has just given.
    pub fn stopped_here(&mut self, reason: &str) -> Value {
        self.rest();
        json!({ "reason": reason, "threadId": thread(self.session.debugger().focus()), "allThreadsStopped": true })
    }

    fn rest(&mut self) {
        self.moving = None;
        self.entry.take().into_iter().for_each(|entry| _ = self.session.debugger().delete(entry));
        self.forget();
    }

    /// The entry is the first statement of the launched function, or of `main`. A script that has run on is left where it is.
    pub fn start(&mut self) -> Answer {
        let mut debugger = self.session.debugger();
        let launch = debugger.launched().filter(|launch| !debugger.is_remote() && launch.time() == debugger.time());
        let function =
            launch.filter(|_| self.stops_at_entry).map(|launch| launch.function.clone().unwrap_or("main".to_owned()));
        self.entry =
            function.and_then(|function| debugger.add_breakpoint(Where::Named(&function), Trigger::default()).ok());
        drop(debugger);
        if self.stops_at_entry && self.entry.is_none() {
            let event = self.stopped_here("entry");
            self.outbox.after_response("stopped", event);
        } else {
            self.moving = Some(Motion::Resume);
        }
        Ok(Value::Null)
    }

    pub fn terminate(&mut self) -> Answer {
        self.rest();
        self.outbox.after_response("terminated", json!({}));
        Ok(Value::Null)
    }

    pub fn begin(&mut self, motion: Motion, arguments: &Value) -> Answer {
        if !matches!(motion, Motion::Resume | Motion::Reverse(None)) {
            let (core, mut debugger) = (self.core(arguments)?, self.session.debugger());
            debugger.set_focus(core);
        }
        if let Motion::Reverse(_) = motion {
            self.session.debugger().machine("going back in time")?;
        }
        self.forget();
        self.moving = Some(motion);
        Ok(json!({ "allThreadsContinued": true }))
    }

    pub fn pause(&mut self) -> Answer {
        if self.moving.is_some() {
            let event = self.stopped_here("pause");
            self.outbox.after_response("stopped", event);
        }
        Ok(Value::Null)
    }

    /// Runs until the next stop, or until a request has come.
    pub fn go_on(&mut self) {
        let Some(motion) = self.moving else { return };
        let result = self.session.perform(motion);
        let is_interrupted = self.session.debugger().is_interrupted();
        match result {
            Ok(Stop { reason: Reason::Interrupt, .. }) | Err(_) if is_interrupted => self.forget(),
            Ok(Stop { reason: Reason::Swbrk, .. }) if self.only_runs => {}
            Ok(stop) => {
                _ = self.console.refresh();
                self.events(&stop).into_iter().for_each(|(event, body)| self.outbox.event(event, body));
            }
            Err(ending) => {
                let (text, mut event) = (Refusal::from(ending).0, self.stopped_here("pause"));
                self.outbox.print("important", &format!("{text}\n"));
                event["description"] = text.lines().next().into();
                self.outbox.event("stopped", event);
                if self.session.debugger().is_lost() {
                    self.outbox.event("terminated", json!({}));
                }
            }
        }
    }

    pub fn events(&mut self, stop: &Stop) -> Vec<(&'static str, Value)> {
        let (is_entry, mut event) = (stop.breakpoint.is_some() && stop.breakpoint == self.entry, self.stopped_here(""));
        event["reason"] = match stop.reason {
            Reason::Done => return self.ending(stop),
            _ if is_entry => "entry",
            Reason::Start => "entry",
            Reason::Step => "step",
            Reason::Breakpoint => stop.breakpoint.map_or("breakpoint", |id| self.kind_of(id)),
            Reason::Swbrk => "breakpoint",
            Reason::Watchpoint => "data breakpoint",
            Reason::Interrupt | Reason::Budget => "pause",
            Reason::Assert | Reason::Fault | Reason::Finding | Reason::Deadlock => "exception",
        }
        .into();
        event["hitBreakpointIds"] = stop.breakpoint.filter(|_| !is_entry).map(|id| vec![id.0]).into();
        if !matches!(stop.reason, Reason::Start | Reason::Step | Reason::Breakpoint | Reason::Interrupt) {
            (event["description"], event["text"]) = (stop.detail.clone().into(), stop.detail.clone().into());
        }
        vec![("stopped", event)]
    }

    /// With the findings that the run did not stop for, and those that it did.
    fn ending(&mut self, stop: &Stop) -> Vec<(&'static str, Value)> {
        let findings = self
            .session
            .debugger()
            .findings()
            .unwrap_or_default()
            .into_iter()
            .filter(|finding| finding.allowed.is_none());
        let lines = findings.map(|finding| finding.text()).chain([stop.message.clone()]);
        let printed = lines.map(|text| ("output", json!({ "category": "console", "output": text + "\n" })));
        printed
            .chain([("exited", json!({ "exitCode": stop.exit_code.unwrap_or(0) })), ("terminated", json!({}))])
            .collect()
    }

    pub fn exception(&mut self) -> Answer {
        let (_, stop) = self.session.last_stop().ok_or("the program has not stopped")?;
        let (id, text) = stop
            .finding
            .as_ref()
            .map_or((stop.reason.name(), None), |finding| (finding.kind.name(), Some(finding.text())));
        Ok(
            json!({ "exceptionId": id, "description": stop.detail, "breakMode": "always", "details": { "message": stop.detail, "stackTrace": text } }),
        )
    }

    pub fn set_exceptions(&mut self, arguments: &Value) -> Answer {
        let (is_wanted, mut debugger) =
            (arguments.list("filters").contains(&"findings".into()), self.session.debugger());
        if is_wanted && !debugger.is_checking() && !debugger.is_remote() {
            self.outbox.print("console", "The checks are off, so no finding will stop the run.\n");
        }
        debugger.set_stop_on_finding(is_wanted && !self.only_runs);
        Ok(json!({}))
    }
}
