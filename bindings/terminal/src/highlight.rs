//! Colours an input, with the terminal's own palette so that it suits any background.

use kscript_script::{LUA_KEYWORDS, is_word};

const BOLD: u8 = 1;
const FAINT: u8 = 2;
const GREEN: u8 = 32;
const MAGENTA: u8 = 35;
const CYAN: u8 = 36;

/// The length and the style of the token that the text starts with.
fn token(text: &str, is_lua: bool) -> (usize, Option<u8>) {
    let through = |end: &str| text.find(end).map_or(text.len(), |at| at + end.len());
    let word = text.len() - text.trim_start_matches(is_word).len();
    match text.chars().next() {
        _ if is_lua && text.starts_with("--[[") => (through("]]"), Some(FAINT)),
        _ if is_lua && text.starts_with("--") => (text.find('\n').unwrap_or(text.len()), Some(FAINT)),
        _ if is_lua && text.starts_with("[[") => (through("]]"), Some(GREEN)),
        Some(quote @ ('"' | '\'')) => {
            let mut is_escaped = false;
            let closes = |letter| {
                let was_escaped = is_escaped;
                is_escaped = letter == '\\' && !was_escaped;
                letter == quote && !was_escaped
            };
            (text[1..].find(closes).map_or(text.len(), |at| at + 2), Some(GREEN))
        }
        Some('0'..='9') => (word, Some(CYAN)),
        _ if word > 0 => (word, LUA_KEYWORDS.contains(&&text[..word]).then_some(MAGENTA)),
        other => (other.map_or(0, char::len_utf8), None),
    }
}

/// `command` is where a command's name ends, if the input is not Lua.
pub(crate) fn coloured(input: &str, command: Option<usize>) -> String {
    let (mut text, mut rest) = (String::new(), input);
    while !rest.is_empty() {
        let (length, style) = match command {
            Some(end) if text.is_empty() => (end, Some(BOLD)),
            _ => token(rest, command.is_none()),
        };
        let (token, after) = rest.split_at(length);
        text += &style.map_or_else(|| token.to_owned(), |style| format!("\x1b[{style}m{token}\x1b[0m"));
        rest = after;
    }
    text
}
