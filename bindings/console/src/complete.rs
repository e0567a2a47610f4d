//! Finds what could come next in an input: a command's argument, a name in the program, or a name in Lua.

use kscript_api::context::{Command, is_word};
use kscript_api::value::{FromValue, Value};
use kscript_lua::Prompt;

use crate::parser::{Parser, split_first_word};

/// The first argument of these methods is a place in the program's code.
const TAKE_PLACES: [&str; 5] = ["breakpoint", "disassemble", "launch", "source", "source_lines"];
/// The first argument of these methods is an expression of the program's.
const TAKE_EXPRESSIONS: [&str; 6] = ["evaluate", "value", "watch", "read", "write", "address"];

/// Says how an input could go on from the cursor.
#[derive(Debug, PartialEq, Eq)]
pub enum Completion {
    /// Each of the words could replace the input from this byte on.
    Words(usize, Vec<String>),
    /// The cursor is in a string that may be a path on the host, which the front end can complete.
    Path,
}

/// Holds the name at the end of a text, such as `runs.good:res`.
struct MemberAccess<'a> {
    /// This is the part before the last `.` or `:`, such as `runs.good`. It is empty for a global.
    object: &'a str,
    is_method: bool,
    /// This is what has been typed of the last name, such as `res`.
    member: &'a str,
}

impl<'a> MemberAccess<'a> {
    fn at_end_of(text: &'a str) -> Self {
        let before = text.trim_end_matches(|letter| is_word(letter) || letter == '.' || letter == ':');
        // Two dots are Lua's operator for joining strings.
        let path = text[before.len()..].rsplit("..").next().unwrap_or_default();
        match path.rfind(['.', ':']) {
            Some(at) => Self { object: &path[..at], is_method: path[at..].starts_with(':'), member: &path[at + 1..] },
            None => Self { object: "", is_method: false, member: path },
        }
    }
}

/// If a text ends inside a string, gives the offset at which that string's contents start.
fn open_string(text: &str) -> Option<usize> {
    let mut open = None;
    let mut is_escaped = false;
    for (at, letter) in text.char_indices() {
        match open {
            Some((_, quote)) if letter == quote && !is_escaped => open = None,
            None if letter == '"' || letter == '\'' => open = Some((at + 1, letter)),
            _ => {}
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    open.map(|(start, _)| start)
}

fn sorted(mut words: Vec<String>) -> Vec<String> {
    words.sort();
    words.dedup();
    words
}

/// Offers words, each of which replaces the longest end of the text that all of them start with.
fn replacing_end(text: &str, words: Vec<String>) -> Completion {
    let mut offsets = text.char_indices().map(|(at, _)| at);
    let start = offsets.find(|&at| words.iter().all(|word| word.starts_with(&text[at..])));
    Completion::Words(start.unwrap_or(text.len()), sorted(words))
}

/// Asks a command for the words that could come next. `arguments` is the end of `text`, after the command's name.
fn complete_argument(command: &Command, text: &str, arguments: &str) -> Completion {
    let given = command.complete.as_ref().map(|complete| complete.call_for_data(Value::Text(arguments.to_owned())));
    let mut words = given.and_then(|given| given.and_then(Vec::<String>::from_value).ok()).unwrap_or_default();
    // A command may give all the words that it knows, and leave the choosing to the console.
    let last_word_start = text.trim_end_matches(is_word).len();
    if last_word_start < text.len() {
        let endings = text.char_indices().take_while(|&(at, _)| at <= last_word_start).map(|(at, _)| &text[at..]);
        words.retain(|word| endings.clone().any(|ending| word.starts_with(ending)));
    }
    replacing_end(text, words)
}

/// Completes the string whose contents begin at `start`. It names a part of the program if it is the first argument of
/// a method that takes one.
fn complete_string(prompt: &Prompt, text: &str, start: usize) -> Completion {
    let before_quote = &text[..start - 1];
    let MemberAccess { object, member, .. } = MemberAccess::at_end_of(before_quote.trim_end_matches([' ', '(']));
    let is_place = TAKE_PLACES.contains(&member);
    match prompt.session_at(object).or_else(|| prompt.session_at("dbg")) {
        Some(dbg) if is_place || TAKE_EXPRESSIONS.contains(&member) => {
            let words = dbg.debugger().complete(&text[start..], is_place);
            replacing_end(text, words.unwrap_or_default())
        }
        _ => Completion::Path,
    }
}

/// Completes a Lua name or, at the start of the input, a command's.
fn complete_name(parser: Parser, prompt: &Prompt, text: &str) -> Completion {
    let MemberAccess { object, is_method, member } = MemberAccess::at_end_of(text);
    let mut words = prompt.members(object, is_method);
    if split_first_word(text).1.is_empty() {
        words.extend(parser.command_names());
    }
    words.retain(|word| word.starts_with(member) && word.chars().all(is_word));
    Completion::Words(text.len() - member.len(), sorted(words))
}

/// Completes `text`, which is the input up to the cursor.
pub(crate) fn complete(parser: Parser, prompt: &Prompt, text: &str) -> Completion {
    let (_, after_name) = split_first_word(text);
    if let Some((command, _)) = parser.command(text).filter(|_| !after_name.is_empty()) {
        complete_argument(&command, text, after_name.trim_start())
    } else if let Some(start) = open_string(text) {
        complete_string(prompt, text, start)
    } else {
        complete_name(parser, prompt, text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parser::fixture;

    #[test]
    fn each_kind_of_word_is_completed_from_its_own_source() {
        let (commands, prompt) = fixture::prompt_after("t = ks.tensor('u8', 1)");
        let complete = |text| complete(Parser::new(&commands, &prompt), &prompt, text);
        let words = |start, words: &[&str]| Completion::Words(start, words.iter().map(|&word| word.into()).collect());
        assert_eq!(complete("br"), words(0, &["break"]));
        assert_eq!(complete("b ma"), words(2, &["main", "mask"]));
        assert_eq!(complete("'a'..t:s"), words(7, &["save", "set"]));
        assert_eq!(complete("t.s"), words(2, &["shape"]));
        assert_eq!(complete(r#"ks.load("a\"b"#), Completion::Path);
    }
}
