//! Colours an input as it is typed. It uses the terminal's own palette, so that it suits any background.

use kscript_api::context::is_word;
use kscript_lua::KEYWORDS;

// These are the parameters of the terminal's escape sequence for a style, SGR.
const BOLD: u8 = 1;
const FAINT: u8 = 2;
const GREEN: u8 = 32;
const MAGENTA: u8 = 35;
const CYAN: u8 = 36;

/// Measures the string that a text starts with, up to its closing quote or else the end of the text.
fn string_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    for (at, letter) in text.char_indices().skip(1) {
        if letter == quote && !is_escaped {
            return at + 1;
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    text.len()
}

/// Gives the length and the style of the token that a text starts with. Only Lua has comments and long strings.
fn first_token(text: &str, is_lua: bool) -> (usize, Option<u8>) {
    let length_through = |end: &str| text.find(end).map_or(text.len(), |at| at + end.len());
    let word = &text[..text.len() - text.trim_start_matches(is_word).len()];
    match text.chars().next() {
        _ if is_lua && text.starts_with("--[[") => (length_through("]]"), Some(FAINT)),
        _ if is_lua && text.starts_with("--") => (text.find('\n').unwrap_or(text.len()), Some(FAINT)),
        _ if is_lua && text.starts_with("[[") => (length_through("]]"), Some(GREEN)),
        Some(quote @ ('"' | '\'')) => (string_length(text, quote), Some(GREEN)),
        Some('0'..='9') => (word.len(), Some(CYAN)),
        _ if !word.is_empty() => (word.len(), KEYWORDS.contains(&word).then_some(MAGENTA)),
        other => (other.map_or(0, char::len_utf8), None),
    }
}

/// Adds colours to an input. If it is a command and not Lua, `command_end` is where the command's name ends.
pub(crate) fn coloured(input: &str, command_end: Option<usize>) -> String {
    let mut text = String::new();
    let mut rest = input;
    while !rest.is_empty() {
        let (length, style) = match command_end {
            Some(end) if text.is_empty() => (end, Some(BOLD)),
            _ => first_token(rest, command_end.is_none()),
        };
        let (token, after) = rest.split_at(length);
        match style {
            Some(style) => text += &format!("\x1b[{style}m{token}\x1b[0m"),
            None => text += token,
        }
        rest = after;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_dashes_start_a_comment_only_in_lua() {
        assert_eq!(coloured("p --i", Some(1)), "\x1b[1mp\x1b[0m --i");
        assert_eq!(coloured(r"'\'' --i", None), "\x1b[32m'\\''\x1b[0m \x1b[2m--i\x1b[0m");
    }
}
