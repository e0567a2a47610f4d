//! A request, its arguments and its answer.

use serde_json::Value;

pub(crate) struct Request {
    pub seq: i64,
    pub command: String,
    pub arguments: Value,
}

/// Why a request cannot be met.
pub(crate) struct Refusal(pub String);

pub(crate) type Result<T> = std::result::Result<T, Refusal>;
pub(crate) type Answer = Result<Value>;

impl<T: std::fmt::Display> From<T> for Refusal {
    fn from(error: T) -> Self {
        let text = error.to_string();
        Self(text.strip_prefix("error: ").unwrap_or(&text).to_owned())
    }
}

impl Request {
    /// Whether it cannot wait for a run to end.
    pub fn is_urgent(&self) -> bool {
        matches!(&*self.command, "pause" | "disconnect" | "terminate")
    }

    pub fn configures(&self) -> bool {
        self.command == "configurationDone" || self.command.starts_with("set") && self.command.ends_with("Breakpoints")
    }
}

/// The fields of a JSON object. One that is missing or of another type is an error.
pub(crate) trait Fields {
    fn text(&self, name: &str) -> Result<&str>;
    fn count(&self, name: &str) -> Result<u64>;
    /// A missing one is empty.
    fn list(&self, name: &str) -> &[Value];
}

impl Fields for Value {
    fn text(&self, name: &str) -> Result<&str> {
        self[name].as_str().ok_or_else(|| format!("`{name}` must be a string").into())
    }

    fn count(&self, name: &str) -> Result<u64> {
        self[name].as_u64().ok_or_else(|| format!("`{name}` must be a whole number from 0 up").into())
    }

    fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }
}
