//! Splits a source file into lines as a compiler counts them. It works on bytes, and knows nothing of encodings.

/// kscript reads a source file only if it has at most this many bytes.
pub const MAX_SOURCE_SIZE: u64 = 64 << 20;

/// Yields each line without its end, which is LF, CRLF or a lone CR. No empty line follows a final line end.
pub fn source_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = bytes;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let length = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len());
        let (line, after) = rest.split_at(length);
        rest = match after {
            [b'\r', b'\n', next @ ..] | [_, next @ ..] => next,
            [] => after,
        };
        Some(line)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<&str> {
        source_lines(text.as_bytes()).map(|line| str::from_utf8(line).unwrap()).collect()
    }

    #[test]
    fn each_kind_of_line_end_counts_once() {
        assert_eq!(lines("a\r\nb\rc\n\rd"), ["a", "b", "c", "", "d"]);
    }

    #[test]
    fn a_final_line_end_starts_no_line() {
        assert_eq!(lines("\u{feff}a\n\n"), ["\u{feff}a", ""]);
        assert!(lines("").is_empty());
    }
}
