//! What could come next in an input.

use super::{Console, is_word, split};
use crate::convert::FromValue;
use crate::value::Value;

pub enum Completion {
    /// Each could replace the input from this byte on.
    Words(usize, Vec<String>),
    /// The cursor is in a string that may be a path on the host.
    Path,
}

/// The methods whose first argument is a place, and those whose first is an expression.
const TAKE_PLACES: [&str; 4] = ["breakpoint", "disassemble", "source", "source_lines"];
const TAKE_EXPRESSIONS: [&str; 6] = ["evaluate", "value", "watch", "read", "write", "address"];

/// Where the string starts that the text ends in, if it does end in one.
fn open_string(text: &str) -> Option<usize> {
    let (mut open, mut is_escaped) = (None, false);
    for (at, letter) in text.char_indices() {
        match open {
            Some((_, quote)) if letter == quote && !is_escaped => open = None,
            None if letter == '"' || letter == '\'' => open = Some((at + 1, letter)),
            _ => {}
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    open.map(|(at, _)| at)
}

/// The `a.b`, the `.` or `:` and the start of a name that the text ends in.
fn last_path(text: &str) -> (&str, bool, &str) {
    let path = &text[text.trim_end_matches(|letter| is_word(letter) || letter == '.' || letter == ':').len()..];
    let path = path.rsplit("..").next().unwrap_or(path);
    match path.rfind(['.', ':']) {
        Some(at) => (&path[..at], path[at..].starts_with(':'), &path[at + 1..]),
        None => ("", false, path),
    }
}

/// Each word replaces the longest end of the text that all of them start with.
fn replacing(text: &str, mut words: Vec<String>) -> Completion {
    words.sort();
    words.dedup();
    let starts = text.char_indices().map(|(at, _)| at);
    let start = starts.into_iter().find(|&at| words.iter().all(|word| word.starts_with(&text[at..])));
    Completion::Words(start.unwrap_or(text.len()), words)
}

impl Console {
    /// `text` is the input up to the cursor.
    pub fn complete(&self, text: &str) -> Completion {
        let (first, after) = split(text);
        if let Some((command, _)) = self.command(text).filter(|_| !after.is_empty()) {
            let given = command
                .complete
                .as_ref()
                .map(|complete| complete.call_for_data(Value::Text(after.trim_start().to_owned())));
            let mut words = given.and_then(|given| given.and_then(Vec::<String>::from_value).ok()).unwrap_or_default();
            // A script may give all that it knows, and leave the choosing to the console.
            let last = &text[text.trim_end_matches(is_word).len()..];
            let fits = |word: &String| {
                text.char_indices().any(|(at, _)| at <= text.len() - last.len() && word.starts_with(&text[at..]))
            };
            words.retain(|word| last.is_empty() || fits(word));
            return replacing(text, words);
        }
        if let Some(start) = open_string(text) {
            let (object, _, method) = last_path(text[..start - 1].trim_end_matches([' ', '(']));
            let is_place = TAKE_PLACES.contains(&method);
            let dbg = self.prompt.session(object).or_else(|| self.prompt.session("dbg"));
            return match dbg.filter(|_| is_place || method == "launch" || TAKE_EXPRESSIONS.contains(&method)) {
                Some(dbg) => {
                    let words = dbg.debugger().complete(&text[start..], is_place || method == "launch");
                    replacing(text, words.unwrap_or_default())
                }
                None => Completion::Path,
            };
        }
        let (path, methods, start) = last_path(text);
        let mut words = self.prompt.members(path, methods);
        if first == text.trim_start() {
            words.extend(self.desk.commands().into_iter().flat_map(|command| command.names.clone()));
        }
        words.retain(|word| word.starts_with(start) && word.chars().all(is_word));
        words.sort();
        words.dedup();
        Completion::Words(text.len() - start.len(), words)
    }
}
