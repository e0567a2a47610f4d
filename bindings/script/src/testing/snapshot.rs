//! Compares a text with the one that is stored for it.

use std::io::ErrorKind;
use std::path::PathBuf;

use crate::error::{Result, usage};
use crate::host::Host;

/// How many lines of a difference are shown.
const MAX_SHOWN: usize = 40;

/// What a case would store.
pub struct Snapshot {
    pub path: PathBuf,
    pub text: String,
    pub is_changed: bool,
}

/// An editor or git may have changed the line ends, the last of them, or the mark at the start.
fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end_matches('\n').to_owned() + "\n"
}

pub(crate) fn check(host: &Host, name: &str, text: &str) -> Result<()> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_.,=+ ".contains(letter);
    if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
        return usage!(
            "a snapshot's name is also its file's, so it takes letters, digits and then also `-_.,=+` and spaces"
        );
    }
    let folder = host.script.with_file_name("snapshots").join(host.script.file_stem().unwrap_or_default());
    let (path, text) = (folder.join(format!("{name}.snap")), tidy(text));
    let stored = match std::fs::read_to_string(&path) {
        Ok(stored) => Some(tidy(&stored)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => None,
        Err(cause) => return usage!("cannot read the snapshot `{}`: {cause}", path.display()),
    };
    if let Some(trial) = host.trial.as_ref().filter(|trial| trial.updates) {
        trial.snapshots.borrow_mut().push(Snapshot { is_changed: stored.as_ref() != Some(&text), path, text });
        return Ok(());
    }
    match stored {
        None => usage!("there is no snapshot `{}`: `kscript test --update` writes it", path.display()),
        Some(stored) if stored == text => Ok(()),
        Some(stored) => {
            let lines =
                similar::TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(&stored, &text);
            let difference = lines.unified_diff().context_radius(2).header("stored", "now").to_string();
            let more = if difference.lines().count() > MAX_SHOWN { "\n..." } else { "" };
            let shown: Vec<_> = difference.lines().take(MAX_SHOWN).collect();
            usage!("the snapshot `{}` differs\n{}{more}", path.display(), shown.join("\n"))
        }
    }
}
