//! Reads and writes one entry of the cache. It does not know how entries are named.
//!
//! An entry is one file of three parts, with a zero byte between them: a manifest, the warnings and the ELF. The
//! manifest's first line is the ELF's digest. Each further line is an input's fingerprint, a space and its path.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::fingerprint;
use crate::request::Built;

/// Returns the build that an entry holds, unless the entry is missing or damaged or one of its inputs has changed.
pub(super) fn read(entry: &Path) -> Option<Built> {
    let bytes = fs::read(entry).ok()?;
    let mut parts = bytes.splitn(3, |&byte| byte == 0);
    let manifest = str::from_utf8(parts.next()?).ok()?;
    let warnings = str::from_utf8(parts.next()?).ok()?;
    let elf = parts.next()?;
    let (digest, inputs) = manifest.split_once('\n')?;
    let is_unchanged =
        |line: &str| line.split_once(' ').is_some_and(|(then, path)| then == fingerprint::of_path(Path::new(path)));
    let is_valid = digest == fingerprint::digest(elf) && inputs.lines().all(is_unchanged);
    is_valid.then(|| Built { elf: elf.to_vec(), warnings: warnings.to_owned() })
}

/// Writes an entry in one step, so that another process never reads half of it.
pub(super) fn write(entry: &Path, inputs: &BTreeSet<PathBuf>, built: &Built) -> io::Result<()> {
    let mut manifest = fingerprint::digest(&built.elf) + "\n";
    for input in inputs {
        // A name that is not one line of text could not be found again, so such a build is not kept.
        let name = input.to_str().filter(|name| !name.contains(['\n', char::REPLACEMENT_CHARACTER]));
        manifest += &format!("{} {}\n", fingerprint::of_path(input), name.ok_or(io::ErrorKind::InvalidFilename)?);
    }
    let folder = entry.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[manifest.as_bytes(), built.warnings.replace('\0', "").as_bytes(), &built.elf].join(&0))?;
    file.persist(entry)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_used_only_while_it_and_its_inputs_are_unchanged() {
        let folder = tempfile::tempdir().unwrap();
        let [entry, source, absent] = ["cache/entry", "a b.c", "absent.h"].map(|name| folder.path().join(name));
        let store = || {
            let built = Built { elf: b"\x7fELF\0\0".into(), warnings: "warning\n".into() };
            write(&entry, &[source.clone(), absent.clone()].into(), &built).unwrap();
            let kept = read(&entry).unwrap();
            assert_eq!((kept.elf, kept.warnings), (built.elf, built.warnings));
        };
        fs::write(&source, "1").unwrap();
        for changed in [&source, &absent] {
            store();
            fs::write(changed, "2").unwrap();
            assert!(read(&entry).is_none(), "{}", changed.display());
        }
        store();
        let bytes = fs::read(&entry).unwrap();
        fs::write(&entry, &bytes[..bytes.len() - 1]).unwrap();
        assert!(read(&entry).is_none());
    }
}
