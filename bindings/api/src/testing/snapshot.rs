//! Compares a value with the one that is stored for it.
//!
//! Git and editors change a text file's line ends, so those of a `.snap` file do not count. A `.meta` file beside
//! it holds what it cannot show: whether the value is a string, that string's own line ends, and the types that JSON
//! lacks. Without that file, only the text is compared. This module must not know a script's values.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::any_path;
use crate::error::Result;
use crate::io::write_whole;
use crate::usage;

/// A message shows this many lines of a difference.
const MAX_SHOWN: usize = 40;
/// After this long, the search for the shortest difference settles for a longer one.
const DIFF_TIME_LIMIT: Duration = Duration::from_secs(2);
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Holds a value that `kscript test --update` is to store.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub contents: Contents,
    /// This is set if the files are missing, or hold another value.
    pub is_changed: bool,
}

/// Holds a value in the form of its two files.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// These are the bytes of the `.snap` file.
    #[serde(with = "hex")]
    bytes: Vec<u8>,
    /// This is the text of the `.meta` file. Bytes that are not UTF-8 need none, since they are compared as they are,
    /// and only a string gives them.
    meta: Option<String>,
}

/// Gives a text without what git or an editor may change: a byte-order mark, and the kind and number of line ends.
fn normalise(text: &str) -> String {
    text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n").trim_end_matches('\n').to_owned() + "\n"
}

/// Describes all that [`normalise`] leaves out of a text, for the `.meta` file.
fn describe_ends(text: &str) -> String {
    let lines = text.split_inclusive('\n').zip(1usize..);
    let with_cr: Vec<_> =
        lines.filter(|(line, _)| line.ends_with("\r\n")).map(|(_, number)| number.to_string()).collect();
    let kind = match with_cr.len() {
        0 => "LF".to_owned(),
        count if count == text.matches('\n').count() => "CRLF".to_owned(),
        _ => format!("LF, but CRLF on lines {}", with_cr.join(" ")),
    };
    let last = text.replace("\r\n", "\n").bytes().rev().take_while(|&byte| byte == b'\n').count();
    let mut description = format!("line ends: {kind}\nline breaks at the end: {last}\n");
    if text.starts_with(BYTE_ORDER_MARK) {
        let marks = text.chars().take_while(|&letter| letter == BYTE_ORDER_MARK).count();
        description += &format!("byte-order marks: {marks}\n");
    }
    description
}

/// Gives a unified diff of two texts, unless they are equal once normalised.
fn text_difference(stored: &str, now: &str) -> Option<String> {
    let (stored, now) = (normalise(stored), normalise(now));
    if stored == now {
        return None;
    }
    let lines = similar::TextDiff::configure().timeout(DIFF_TIME_LIMIT).diff_lines(&stored, &now);
    let difference = lines.unified_diff().context_radius(2).header("stored", "now").to_string();
    let more = if difference.lines().count() > MAX_SHOWN { "\n..." } else { "" };
    Some(difference.lines().take(MAX_SHOWN).collect::<Vec<_>>().join("\n") + more)
}

/// Describes the first byte that differs, if one does.
fn byte_difference(stored: &[u8], now: &[u8]) -> Option<String> {
    let offset = stored.iter().zip(now).take_while(|(stored, now)| stored == now).count();
    let byte = |bytes: &[u8]| bytes.get(offset).map_or("the end".to_owned(), |byte| format!("{byte:#04x}"));
    (stored != now).then(|| format!("at offset {offset}, it has {} and the value has {}", byte(stored), byte(now)))
}

fn meta_path(path: &Path) -> PathBuf {
    path.with_extension("meta")
}

/// Reads one of a snapshot's files. The result is `None` if there is no such file.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => usage!("cannot read the snapshot `{}`: {cause}", path.display()),
    }
}

impl Contents {
    /// Stores a string as it is. Plain text gets a line break at its end, as an editor would add.
    pub(crate) fn of_text(mut text: String) -> Self {
        let meta = Some(format!("format: text\n{}", describe_ends(&text)));
        let is_plain = !text.contains(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'));
        if is_plain && !text.ends_with('\n') {
            text.push('\n');
        }
        Self { bytes: text.into(), meta }
    }

    /// Stores a string that is not UTF-8.
    pub(crate) fn of_bytes(bytes: Vec<u8>) -> Self {
        Self { bytes, meta: None }
    }

    /// Stores any other value as JSON. `types` has a line for each part whose type the JSON does not show.
    pub(crate) fn of_json(json: &serde_json::Value, types: &str) -> Self {
        Self { bytes: format!("{json:#}\n").into(), meta: Some(format!("format: JSON\n{types}")) }
    }

    /// Reads the value that is stored at `path`, if there is one.
    fn stored(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = read(path)? else { return Ok(None) };
        let meta = read(&meta_path(path))?.map(|meta| String::from_utf8_lossy(&meta).into_owned());
        Ok(Some(Self { bytes, meta }))
    }

    /// Describes how the value `now` differs from this stored one, if it does.
    fn difference(&self, now: &Self) -> Option<String> {
        let (Ok(stored_text), Ok(text)) = (str::from_utf8(&self.bytes), str::from_utf8(&now.bytes)) else {
            return byte_difference(&self.bytes, &now.bytes);
        };
        text_difference(stored_text, text).or_else(|| text_difference(self.meta.as_ref()?, now.meta.as_ref()?))
    }

    /// Fails unless this value is the one that is stored at `path`.
    pub(crate) fn check(&self, path: &Path) -> Result<()> {
        let Some(stored) = Self::stored(path)? else {
            return usage!("there is no snapshot `{}`: `kscript test --update` writes it", path.display());
        };
        match stored.difference(self) {
            Some(difference) => usage!("the snapshot `{}` differs\n{difference}", path.display()),
            None => Ok(()),
        }
    }
}

impl Snapshot {
    /// Gives the file of the snapshot that a script calls `name`, unless that is no name for a file.
    pub(crate) fn path_of(script: &Path, name: &str) -> Result<PathBuf> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_.,=+ ".contains(letter);
        if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
            return usage!(
                "a snapshot's name is used as a file name, so it must start with a letter or a digit, and may also contain `-_.,=+` and spaces"
            );
        }
        let folder = script.with_file_name("snapshots").join(script.file_stem().unwrap_or_default());
        Ok(folder.join(format!("{name}.snap")))
    }

    /// Readies a value to be stored at `path`, and compares it with what is there now.
    pub(crate) fn new(path: PathBuf, contents: Contents) -> Result<Self> {
        let is_changed = Contents::stored(&path)?.is_none_or(|stored| {
            stored.meta.is_some() != contents.meta.is_some() || stored.difference(&contents).is_some()
        });
        Ok(Self { path, contents, is_changed })
    }

    /// Writes the `.snap` file, and writes or removes the `.meta` file.
    pub fn write(&self) -> io::Result<()> {
        write_whole(&self.path, &self.contents.bytes)?;
        let path = meta_path(&self.path);
        match &self.contents.meta {
            Some(meta) => write_whole(&path, meta.as_bytes()),
            None if path.exists() => std::fs::remove_file(path),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_line_ends_do_not_count_but_the_values_do() {
        let folder = tempfile::tempdir().unwrap();
        let path = Snapshot::path_of(&folder.path().join("a.lua"), "out").unwrap();
        assert!(path.ends_with("snapshots/a/out.snap"));
        let text = |text: &str| Contents::of_text(text.to_owned());
        Snapshot::new(path.clone(), text("a\nb\n")).unwrap().write().unwrap();
        std::fs::write(&path, "a\r\nb\r\n").unwrap();
        assert!(text("a\nb\n").check(&path).is_ok());
        assert!(text("a\r\nb\r\n").check(&path).unwrap_err().to_string().contains("+line ends: CRLF"));
        assert!(text("a\nc\n").check(&path).unwrap_err().to_string().ends_with("-b\n+c"));
    }

    #[test]
    fn a_name_cannot_lead_out_of_the_folder() {
        for name in ["../x", "a/b", ".hidden", ""] {
            assert!(Snapshot::path_of("a.lua".as_ref(), name).is_err(), "{name}");
        }
    }
}
