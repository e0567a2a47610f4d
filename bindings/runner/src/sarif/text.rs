//! Escapes text for SARIF's messages, in which braces are placeholders (§3.11.5) and brackets make links (§3.11.6).

use serde_json::{Value as Json, json};

use crate::verdict::escaped_lines;

fn escape_braces(text: &str) -> String {
    escaped_lines(text).collect::<Vec<_>>().join("\n").replace('{', "{{").replace('}', "}}")
}

fn escape_brackets(text: &str) -> String {
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]")
}

/// Escapes text that stands outside any link. Viewers differ in whether they unescape brackets there, so those are left
/// alone where they cannot be mistaken for a link, as in `x[3]`.
pub(super) fn escape(text: &str) -> String {
    let text = escape_braces(text);
    if text.contains("](") || text.contains('\\') { escape_brackets(&text) } else { text }
}

/// Makes a link to the related location that has this id.
pub(super) fn link(text: &str, id: u32) -> String {
    format!("[{}]({id})", escape_brackets(&escape_braces(text)))
}

/// Makes a message object of plain text.
pub(super) fn message(text: &str) -> Json {
    json!({ "text": escape(text) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_are_escaped_only_where_they_could_be_a_link() {
        assert_eq!(escape("x[3] = {0}"), "x[3] = {{0}}");
        assert_eq!(escape("f[3](x)"), r"f\[3\](x)");
        assert_eq!(link("x[3]", 1), r"[x\[3\]](1)");
    }
}
