//! Reads the source lines that findings point at. A compiler counts their columns in bytes, and SARIF in characters.

use std::collections::HashMap;
use std::path::Path;

use kscript_text::{MAX_SOURCE_SIZE, source_lines};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Holds the lines of each file that has been read, by its path. They are bytes, since columns count those.
#[derive(Default)]
pub(super) struct Sources(HashMap<String, Vec<Vec<u8>>>);

/// Reads a file's lines. There are none if it cannot be read.
fn read_lines(path: &Path) -> Vec<Vec<u8>> {
    let is_fit = path.metadata().is_ok_and(|about| about.is_file() && about.len() <= MAX_SOURCE_SIZE);
    let Some(bytes) = is_fit.then(|| std::fs::read(path).ok()).flatten() else { return Vec::new() };
    source_lines(&bytes).map(<[u8]>::to_vec).collect()
}

impl Sources {
    /// Gives one line of a file, without its line end. Lines count from 1.
    pub fn line(&mut self, file: &str, number: u64) -> Option<&[u8]> {
        let lines = self.0.entry(file.to_owned()).or_insert_with(|| read_lines(file.as_ref()));
        lines.get(usize::try_from(number.checked_sub(1)?).ok()?).map(Vec::as_slice)
    }

    /// Converts a column in bytes to one in Unicode code points, both from 1. A byte-order mark is no character.
    pub fn column(&mut self, file: &str, line: u64, in_bytes: u64) -> Option<usize> {
        let before = self.line(file, line)?.get(..usize::try_from(in_bytes.checked_sub(1)?).ok()?)?;
        let before = before.strip_prefix(BYTE_ORDER_MARK).unwrap_or(before);
        Some(String::from_utf8_lossy(before).chars().count() + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_counts_characters_on_the_line_that_a_compiler_means() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}é x\r\nb\r漢 y\n").unwrap();
        let path = file.path().to_str().unwrap();
        let mut sources = Sources::default();
        assert_eq!(sources.column(path, 1, 7), Some(3));
        assert_eq!(sources.column(path, 3, 5), Some(3));
        assert_eq!(sources.column(path, 2, 9), None);
    }
}
