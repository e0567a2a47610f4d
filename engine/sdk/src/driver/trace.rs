//! Reads the objects that lld's `--trace` names, whether each is a file or a member of an archive. It runs no linker.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use object::read::archive::ArchiveFile;

/// Calls `add` for the object on each line of a trace, with its pattern in a linker script and its bytes.
pub(super) fn read_objects(trace: &[String], mut add: impl FnMut(&str, &[u8])) {
    let mut members_by_archive: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for line in trace {
        if let Ok(bytes) = fs::read(line) {
            add(&pattern(line), &bytes);
        } else if let Some((archive, member)) = split_member(line) {
            members_by_archive.entry(archive).or_default().insert(member);
        }
    }
    for (path, wanted) in members_by_archive {
        let bytes = fs::read(path).unwrap_or_default();
        let Ok(archive) = ArchiveFile::parse(&*bytes) else { continue };
        for member in archive.members().map_while(Result::ok) {
            let name = String::from_utf8_lossy(member.name());
            if !wanted.contains(&*name) {
                continue;
            }
            let pattern = pattern(&format!("{path}:{name}"));
            // A thin archive holds only the paths of its members.
            if member.is_thin() {
                add(&pattern, &fs::read(Path::new(path).with_file_name(&*name)).unwrap_or_default());
            } else {
                add(&pattern, member.data(&*bytes).unwrap_or_default());
            }
        }
    }
}

/// Splits `archive(member)` into its two names. Either may hold brackets of its own, so the archive is the one that
/// exists.
fn split_member(line: &str) -> Option<(&str, &str)> {
    let line = line.strip_suffix(')')?;
    let mut splits = line.match_indices('(').map(|(at, _)| (&line[..at], &line[at + 1..]));
    splits.find(|(archive, _)| Path::new(archive).is_file())
}

/// Makes a linker script's pattern for a name. A wildcard stands for each byte that the script could misread.
fn pattern(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_./-".contains(&byte);
    name.bytes().map(|byte| if is_plain(byte) { byte.into() } else { '?' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_traced_member_of_an_archive_is_read() {
        let member =
            |name: &str, data: &str| format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n{data}", 0, 0, 0, 644, data.len());
        let folder = tempfile::tempdir().unwrap();
        let archive = folder.path().join("lib (1).a");
        fs::write(&archive, format!("!<arch>\n{}{}", member("a.o/", "AA"), member("b(2).o/", "BB"))).unwrap();

        let mut found = Vec::new();
        read_objects(&[format!("{}(b(2).o)", archive.display())], |pattern, bytes| {
            found.push((pattern.to_owned(), bytes.to_vec()))
        });
        let [(pattern, bytes)] = &found[..] else { panic!("{found:?}") };
        assert!(pattern.ends_with("/lib??1?.a?b?2?.o"), "{pattern}");
        assert_eq!(bytes, b"BB");
    }
}
