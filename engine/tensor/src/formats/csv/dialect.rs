//! Settles a CSV's separator and decimal mark, from the options or else from its text. It reads no number.

use crate::error::{Result, refuse};
use crate::formats::options::ReadOptions;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    pub has_decimal_comma: bool,
}

impl Dialect {
    pub fn of(text: &str, options: &ReadOptions) -> Result<Self> {
        let has_decimal_comma = options.decimal.as_deref() == Some(",");
        let separator = match options.separator.as_deref().map(str::as_bytes) {
            None => guess_separator(text, has_decimal_comma),
            Some(&[separator]) if !separator.is_ascii_alphanumeric() && !b"\"\n\r.+-".contains(&separator) => separator,
            Some(_) => {
                return refuse!(
                    "`separator` must be one character that no number contains, such as \";\", \"\\t\" or \" \""
                );
            }
        };
        match options.decimal.as_deref() {
            None | Some("." | ",") => Ok(Self { separator, has_decimal_comma }),
            Some(other) => refuse!("`decimal` is \".\" or \",\", not {other:?}"),
        }
    }
}

/// Guesses the separator from the last row of numbers, since a title may contain any punctuation.
fn guess_separator(text: &str, has_decimal_comma: bool) -> u8 {
    let is_row =
        |line: &&str| line.contains(|letter: char| letter.is_ascii_digit()) || line.contains(['\t', ';', '|', ',']);
    let row = text.lines().map(|line| line.trim_matches(' ')).rfind(is_row).unwrap_or_default();
    // Beside a comma that separates cells, or only at the ends of a line, a tab is padding.
    let has_separating_comma = row.contains(',') && !has_decimal_comma;
    let tabs_are_padding = row.contains(",\t") || row.contains("\t,") || !row.trim_matches('\t').contains('\t');
    let has_comma_between_quotes = row.contains("\",") || row.contains(",\"");
    if row.contains(';') {
        b';'
    } else if row.contains('|') {
        b'|'
    } else if row.contains('\t') && !(has_separating_comma && tabs_are_padding) {
        b'\t'
    } else if has_decimal_comma && !has_comma_between_quotes {
        b';'
    } else {
        b','
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_row_decides_the_separator() {
        for (text, has_decimal_comma, separator) in [
            ("a;b\n1,2\n", false, b','),
            ("1\t2", false, b'\t'),
            ("1,\t2", false, b','),
            ("1,5", true, b';'),
            ("\"1,5\",2", true, b','),
        ] {
            assert_eq!(guess_separator(text, has_decimal_comma), separator, "{text}");
        }
    }
}
