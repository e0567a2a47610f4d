//! Compares a value with the one that is stored for it.
//!
//! Git and editors change a text file's line ends, so those of a `.snap` file do not count. A `.meta` file beside
//! it holds what it cannot show: whether the value is a string, that string's own line ends, and the types that JSON
//! lacks. Without that file, only the text is compared.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::any_path;
use crate::error::{Result, usage};
use crate::host::Host;
use crate::write_whole;

/// How many lines of a difference are shown.
const MAX_SHOWN: usize = 40;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// What a case would store.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub contents: Contents,
    pub is_changed: bool,
}

/// A value, as its files hold it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Contents {
    #[serde(with = "hex")]
    bytes: Vec<u8>,
    /// Bytes that are not UTF-8 need none, since they are compared as they are, and only a string gives them.
    meta: Option<String>,
}

/// Leaves out what git or an editor may have changed.
fn tidy(text: &str) -> String {
    text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n").trim_end_matches('\n').to_owned() + "\n"
}

/// Describes all that [`tidy`] leaves out.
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

fn text_difference(stored: &str, now: &str) -> Option<String> {
    let (stored, now) = (tidy(stored), tidy(now));
    if stored == now {
        return None;
    }
    let lines = similar::TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&stored, &now);
    let difference = lines.unified_diff().context_radius(2).header("stored", "now").to_string();
    let more = if difference.lines().count() > MAX_SHOWN { "\n..." } else { "" };
    Some(difference.lines().take(MAX_SHOWN).collect::<Vec<_>>().join("\n") + more)
}

fn byte_difference(stored: &[u8], now: &[u8]) -> Option<String> {
    let offset = stored.iter().zip(now).take_while(|(stored, now)| stored == now).count();
    let byte = |bytes: &[u8]| bytes.get(offset).map_or("the end".to_owned(), |byte| format!("{byte:#04x}"));
    (stored != now).then(|| format!("at offset {offset}, it has {} and the value has {}", byte(stored), byte(now)))
}

fn meta_path(path: &Path) -> PathBuf {
    path.with_extension("meta")
}

/// `None` if there is no such file.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => usage!("cannot read the snapshot `{}`: {cause}", path.display()),
    }
}

impl Contents {
    pub(crate) fn of_text(mut text: String) -> Self {
        let meta = Some(format!("format: text\n{}", describe_ends(&text)));
        let is_plain = !text.contains(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'));
        if is_plain && !text.ends_with('\n') {
            text.push('\n');
        }
        Self { bytes: text.into(), meta }
    }

    /// For bytes that are not UTF-8.
    pub(crate) fn of_bytes(bytes: Vec<u8>) -> Self {
        Self { bytes, meta: None }
    }

    /// `types` has a line for each part whose type the JSON does not show.
    pub(crate) fn of_json(json: &serde_json::Value, types: &str) -> Self {
        Self { bytes: format!("{json:#}\n").into(), meta: Some(format!("format: JSON\n{types}")) }
    }

    fn stored(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = read(path)? else { return Ok(None) };
        let meta = read(&meta_path(path))?.map(|meta| String::from_utf8_lossy(&meta).into_owned());
        Ok(Some(Self { bytes, meta }))
    }

    fn difference(&self, now: &Self) -> Option<String> {
        let (Ok(stored_text), Ok(text)) = (str::from_utf8(&self.bytes), str::from_utf8(&now.bytes)) else {
            return byte_difference(&self.bytes, &now.bytes);
        };
        text_difference(stored_text, text).or_else(|| text_difference(self.meta.as_ref()?, now.meta.as_ref()?))
    }
}

impl Snapshot {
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

pub(crate) fn check(host: &Host, name: &str, contents: Contents) -> Result<()> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_.,=+ ".contains(letter);
    if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
        return usage!(
            "a snapshot's name is also its file's, so it takes letters, digits and then also `-_.,=+` and spaces"
        );
    }
    let folder = host.script.with_file_name("snapshots").join(host.script.file_stem().unwrap_or_default());
    let path = folder.join(format!("{name}.snap"));
    let stored = Contents::stored(&path)?;
    if let Some(trial) = host.trial.as_ref().filter(|trial| trial.updates) {
        let is_changed = stored.is_none_or(|stored| {
            stored.meta.is_some() != contents.meta.is_some() || stored.difference(&contents).is_some()
        });
        trial.snapshots.borrow_mut().push(Snapshot { path, contents, is_changed });
        return Ok(());
    }
    match stored.map(|stored| stored.difference(&contents)) {
        None => usage!("there is no snapshot `{}`: `kscript test --update` writes it", path.display()),
        Some(None) => Ok(()),
        Some(Some(difference)) => usage!("the snapshot `{}` differs\n{difference}", path.display()),
    }
}
