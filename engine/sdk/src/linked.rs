//! Reads the objects that lld says it has linked, whether each is a file or a member of an archive.

use std::fs;
use std::path::Path;

use object::read::archive::ArchiveFile;

/// Calls `add` with each object's pattern in a linker script and its bytes. `trace` is what `--trace` printed.
pub(crate) fn each_object(trace: &str, mut add: impl FnMut(&str, &[u8])) {
    let mut members = Vec::new();
    for line in trace.lines() {
        match fs::read(line) {
            Ok(bytes) => add(&pattern(line), &bytes),
            Err(_) => members.extend(member(line)),
        }
    }
    members.sort_unstable();
    for wanted in members.chunk_by(|one, next| one.0 == next.0) {
        let path = wanted[0].0;
        let bytes = fs::read(path).unwrap_or_default();
        let Ok(archive) = ArchiveFile::parse(&*bytes) else { continue };
        for member in archive.members().map_while(Result::ok) {
            let name = String::from_utf8_lossy(member.name());
            if wanted.binary_search(&(path, &name)).is_err() {
                continue;
            }
            let pattern = pattern(&format!("{path}:{name}"));
            if member.is_thin() {
                add(&pattern, &fs::read(Path::new(path).with_file_name(&*name)).unwrap_or_default());
            } else {
                add(&pattern, member.data(&*bytes).unwrap_or_default());
            }
        }
    }
}

/// The two names in `archive(member)`, either of which may hold brackets of its own.
fn member(line: &str) -> Option<(&str, &str)> {
    let line = line.strip_suffix(')')?;
    let mut splits = line.match_indices('(').map(|(at, _)| (&line[..at], &line[at + 1..]));
    splits.find(|(archive, _)| Path::new(archive).is_file())
}

/// A wildcard stands for each byte that a linker script could misread.
fn pattern(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_./-".contains(&byte);
    name.bytes().map(|byte| if is_plain(byte) { byte.into() } else { '?' }).collect()
}

pub(crate) fn is_archive(path: &Path) -> bool {
    let mut magic = [0; 8];
    fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut magic)).is_ok()
        && [object::archive::MAGIC, object::archive::THIN_MAGIC].contains(&magic)
}
