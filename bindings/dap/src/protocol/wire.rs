//! The protocol's messages as bytes.

use std::cell::{Cell, RefCell};
use std::io::{BufRead, Read, Write};

use serde_json::{Value, json};

use crate::request::{Answer, Request};

const MAX_MESSAGE: u64 = 16 << 20;
const MAX_HEADER: u64 = 4096;

/// `None` at the end of the input. After an error, the start of the next message is unknown.
pub(crate) fn read(input: &mut impl BufRead) -> Result<Option<Request>, String> {
    let failed = |cause| format!("cannot read the editor's message: {cause}");
    loop {
        let (mut header, mut length) = (input.take(MAX_HEADER), None);
        loop {
            let mut line = String::new();
            header.read_line(&mut line).map_err(failed)?;
            match line.trim().split_once(':') {
                _ if header.limit() == MAX_HEADER => return Ok(None),
                _ if !line.ends_with('\n') => {
                    return Err(format!("a message's header is cut off, or longer than {MAX_HEADER} bytes"));
                }
                Some((name, value)) if name.eq_ignore_ascii_case("content-length") => {
                    length = value.trim().parse().ok()
                }
                None if line.trim().is_empty() => break,
                _ => {}
            }
        }
        let (length, mut body) = (length.ok_or("a message has no `Content-Length`")?, Vec::new());
        if length > MAX_MESSAGE {
            return Err(format!("a message of {length} bytes is past the limit of {} MiB", MAX_MESSAGE >> 20));
        }
        if input.take(length).read_to_end(&mut body).map_err(failed)? as u64 != length {
            return Err("a message is cut off".to_owned());
        }
        let message: Value =
            serde_json::from_slice(&body).map_err(|cause| format!("a message is not JSON: {cause}"))?;
        match (message["type"].as_str(), message["seq"].as_i64(), message["command"].as_str()) {
            (Some("response" | "event"), ..) => {}
            (_, Some(seq), Some(command)) => {
                return Ok(Some(Request { seq, command: command.to_owned(), arguments: message["arguments"].clone() }));
            }
            _ => return Err("a request has no `seq` or no `command`".to_owned()),
        }
    }
}

#[derive(Default)]
pub(crate) struct Outbox {
    sent: Cell<u64>,
    held: RefCell<Vec<(&'static str, Value)>>,
}

/// The protocol leaves out what is missing, except for a `dataId`.
fn prune(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::Object(fields) => fields.retain(|name, field| (prune(field), !field.is_null() || name == "dataId").1),
        _ => {}
    }
}

impl Outbox {
    /// If the editor has gone, so has the input, which ends the server.
    fn send(&self, mut message: Value) {
        self.sent.update(|sent| sent + 1);
        message["seq"] = self.sent.get().into();
        prune(&mut message);
        let (text, mut stdout) = (message.to_string(), std::io::stdout().lock());
        _ = write!(stdout, "Content-Length: {}\r\n\r\n{text}", text.len()).and_then(|()| stdout.flush());
    }

    pub fn event(&self, event: &str, body: Value) {
        self.send(json!({ "type": "event", "event": event, "body": body }));
    }

    /// For an event that the present request has caused.
    pub fn after_response(&self, event: &'static str, body: Value) {
        self.held.borrow_mut().push((event, body));
    }

    pub fn print(&self, category: &str, text: &str) {
        self.event("output", json!({ "category": category, "output": text }));
    }

    pub fn respond(&self, request: &Request, answer: Answer) {
        let (success, message, body) = match answer {
            Ok(body) => (true, None, body),
            Err(refusal) => {
                // In a `format`, braces would name variables.
                let shows = matches!(&*request.command, "launch" | "attach");
                (
                    false,
                    Some(refusal.0.clone()),
                    json!({ "error": { "id": 1, "format": "{text}", "variables": { "text": refusal.0 }, "showUser": shows } }),
                )
            }
        };
        self.send(json!({ "type": "response", "request_seq": request.seq, "command": request.command, "success": success, "message": message, "body": body }));
        self.held.take().into_iter().for_each(|(event, body)| self.event(event, body));
    }
}
