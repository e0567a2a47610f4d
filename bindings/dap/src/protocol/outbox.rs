//! Sends responses and events to the editor, in the order that the protocol requires.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use serde_json::{Value, json};

use super::request::{Answer, Refusal, Request};
use super::wire::write_message;

/// A message that the server sends unasked.
pub(crate) struct Event {
    name: &'static str,
    body: Value,
}

impl Event {
    pub fn new(name: &'static str, body: Value) -> Self {
        Self { name, body }
    }

    /// Makes the event that shows text in the editor's debug console.
    pub fn output(category: &str, text: &str) -> Self {
        Self::new("output", json!({ "category": category, "output": text }))
    }

    /// Makes the event that ends the debug session.
    pub fn terminated() -> Self {
        Self::new("terminated", json!({}))
    }
}

/// The way out to the editor. Its clones share one stream, so callbacks of the program's run can hold one too.
#[derive(Clone)]
pub(crate) struct Outbox(Rc<RefCell<State>>);

struct State {
    output: Box<dyn Write>,
    last_seq: u64,
    /// The events that wait for the response to the current request.
    deferred: Vec<Event>,
}

impl Outbox {
    pub fn new(output: impl Write + 'static) -> Self {
        Self(Rc::new(RefCell::new(State { output: Box::new(output), last_seq: 0, deferred: Vec::new() })))
    }

    /// Sends an event at once.
    pub fn send(&self, event: Event) {
        self.write(json!({ "type": "event", "event": event.name, "body": event.body }));
    }

    /// Sends an event after the response to the current request, which is what caused it.
    pub fn send_after_response(&self, event: Event) {
        self.0.borrow_mut().deferred.push(event);
    }

    /// Shows text in the editor's debug console.
    pub fn print(&self, category: &str, text: &str) {
        self.send(Event::output(category, text));
    }

    pub fn respond(&self, request: &Request, answer: Answer) {
        let mut response = json!({
            "type": "response",
            "request_seq": request.seq,
            "command": request.command,
            "success": answer.is_ok(),
        });
        match answer {
            Ok(body) => response["body"] = body,
            Err(Refusal(text)) => {
                // The text is passed as a variable, since braces in the `format` itself would name variables.
                let error = json!({ "id": 1, "format": "{text}", "variables": { "text": text }, "showUser": request.is_launch() });
                response["body"] = json!({ "error": error });
                response["message"] = text.into();
            }
        }
        self.write(response);
        let deferred = std::mem::take(&mut self.0.borrow_mut().deferred);
        for event in deferred {
            self.send(event);
        }
    }

    fn write(&self, mut message: Value) {
        let mut state = self.0.borrow_mut();
        state.last_seq += 1;
        message["seq"] = state.last_seq.into();
        remove_nulls(&mut message);
        // A failure means that the editor has gone. Then the input ends too, and that ends the server.
        _ = write_message(&mut state.output, &message);
    }
}

/// Removes the fields that are null. The protocol wants a missing value left out, except for a `dataId`.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        Value::Object(fields) => {
            fields.retain(|name, field| !field.is_null() || name == "dataId");
            fields.values_mut().for_each(remove_nulls);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Listener;

    #[test]
    fn a_deferred_event_follows_the_response_and_nulls_are_left_out() {
        let editor = Listener::default();
        let outbox = editor.outbox();
        outbox.send_after_response(Event::terminated());
        let request = Request { seq: 9, command: "x".into(), arguments: Value::Null };
        outbox.respond(&request, Ok(json!({ "list": [{ "line": null, "dataId": null }] })));
        let body = json!({ "list": [{ "dataId": null }] });
        let expected = [
            json!({ "seq": 1, "type": "response", "request_seq": 9, "command": "x", "success": true, "body": body }),
            json!({ "seq": 2, "type": "event", "event": "terminated", "body": {} }),
        ];
        assert_eq!(editor.take_messages(), expected);
    }
}
