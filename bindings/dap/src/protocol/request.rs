//! A request from the editor, the reading of its arguments, and its answer.

use serde_json::Value;

#[derive(Debug)]
pub(crate) struct Request {
    /// The editor's number for the request, which the response repeats.
    pub seq: i64,
    pub command: String,
    pub arguments: Value,
}

impl Request {
    /// Returns whether the request must interrupt even a step, as opposed to waiting for its end.
    pub fn is_urgent(&self) -> bool {
        matches!(&*self.command, "pause" | "disconnect" | "terminate")
    }

    /// Returns whether the request starts a debug session.
    pub fn is_launch(&self) -> bool {
        matches!(&*self.command, "launch" | "attach")
    }

    /// Returns whether the request is part of the configuration, which an editor may send before its launch.
    pub fn is_configuration(&self) -> bool {
        let sets_breakpoints = self.command.starts_with("set") && self.command.ends_with("Breakpoints");
        sets_breakpoints || self.command == "configurationDone"
    }
}

/// The message that tells the user why a request cannot be met. Any error converts to it.
#[derive(Debug)]
pub(crate) struct Refusal(pub String);

impl<T: std::fmt::Display> From<T> for Refusal {
    fn from(error: T) -> Self {
        let text = error.to_string();
        Self(text.strip_prefix("error: ").unwrap_or(&text).to_owned())
    }
}

pub(crate) type Result<T> = std::result::Result<T, Refusal>;
/// The body of a request's response, or the reason why it has failed.
pub(crate) type Answer = Result<Value>;

/// Reads the fields of a JSON object, such as a request's arguments.
pub(crate) trait Fields {
    /// Returns a field that must be a string.
    fn text(&self, name: &str) -> Result<&str>;
    /// Returns a field that must be a whole number, and not negative.
    fn unsigned(&self, name: &str) -> Result<u64>;
    /// Returns the items of an array. A field that is missing or is not an array has none.
    fn list(&self, name: &str) -> &[Value];
}

impl Fields for Value {
    fn text(&self, name: &str) -> Result<&str> {
        self[name].as_str().ok_or_else(|| format!("`{name}` must be a string").into())
    }

    fn unsigned(&self, name: &str) -> Result<u64> {
        self[name].as_u64().ok_or_else(|| format!("`{name}` must be a whole number from 0 up").into())
    }

    fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }
}
