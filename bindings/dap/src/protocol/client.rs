//! An editor's conventions for lines, columns and paths, and the conversions between those and the debugger's.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// What the editor said about itself in its `initialize` request. The debugger counts lines and columns from 1.
#[derive(Clone, Copy, Default)]
pub(crate) struct Client {
    lines_start_at_0: bool,
    columns_start_at_0: bool,
    uses_uris: bool,
    supports_invalidation: bool,
}

impl Client {
    pub fn new(arguments: &Value) -> Self {
        Self {
            lines_start_at_0: arguments["linesStartAt1"] == false,
            columns_start_at_0: arguments["columnsStartAt1"] == false,
            uses_uris: arguments["pathFormat"] == "uri",
            supports_invalidation: arguments["supportsInvalidatedEvent"] == true,
        }
    }

    /// Returns whether the editor can be told that what it shows is out of date.
    pub fn supports_invalidation(self) -> bool {
        self.supports_invalidation
    }

    pub fn editor_line(self, line: u32) -> u32 {
        line.saturating_sub(self.lines_start_at_0.into())
    }

    pub fn debugger_line(self, editor_line: u64) -> u64 {
        editor_line.saturating_add(self.lines_start_at_0.into())
    }

    pub fn editor_column(self, column: u32) -> u32 {
        column.saturating_sub(self.columns_start_at_0.into())
    }

    /// Returns how many UTF-16 code units of a line come before one of the editor's columns.
    pub fn units_before(self, editor_column: u64) -> u64 {
        if self.columns_start_at_0 { editor_column } else { editor_column.saturating_sub(1) }
    }

    /// Writes an absolute path in the form that the editor asked for.
    pub fn editor_path(self, path: &Path) -> String {
        let path = path.to_string_lossy();
        if self.uses_uris {
            format!("file://{}", utf8_percent_encode(&path, ESCAPED_IN_URI))
        } else {
            path.into_owned()
        }
    }

    /// Reads a path or a `file:` URI. Either is accepted from any editor.
    pub fn parse_path(text: &str) -> PathBuf {
        match text.strip_prefix("file://") {
            Some(escaped) => PathBuf::from(&*percent_decode_str(escaped).decode_utf8_lossy()),
            None => PathBuf::from(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lines_and_columns_count_from_one_unless_the_editor_says_otherwise() {
        let convert = |client: Client| {
            (client.editor_line(7), client.debugger_line(7), client.editor_column(3), client.units_before(3))
        };
        assert_eq!(convert(Client::new(&json!({}))), (7, 7, 3, 2));
        assert_eq!(convert(Client::new(&json!({ "linesStartAt1": false }))), (6, 8, 3, 2));
        assert_eq!(convert(Client::new(&json!({ "columnsStartAt1": false }))), (7, 7, 2, 3));
    }

    #[test]
    fn a_uri_escapes_what_a_path_does_not() {
        let path = Path::new("/a b/é.c");
        assert_eq!(Client::new(&json!({ "pathFormat": "uri" })).editor_path(path), "file:///a%20b/%C3%A9.c");
        assert_eq!(Client::parse_path("file:///a%20b/%C3%A9.c"), path);
        assert_eq!(Client::parse_path("/a%20b"), Path::new("/a%20b"));
    }
}
