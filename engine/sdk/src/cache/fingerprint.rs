//! Sums up the state of a path in one word, which changes whenever the path does.

use std::fmt::Debug;
use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

/// A file above this size, which is a library or a compiler, is known by its size and times, and is not read.
const MAX_HASHED: u64 = 1 << 20;

/// Returns the SHA-256 of some bytes, in hexadecimal.
pub(super) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Returns the digest of a value's debug text.
pub(super) fn digest_of(value: impl Debug) -> String {
    digest(format!("{value:?}").as_bytes())
}

/// Returns the fingerprint of a path. It has no spaces.
pub(super) fn of_path(path: &Path) -> String {
    match fs::metadata(path) {
        Err(_) => "absent".to_owned(),
        Ok(other) if !other.is_file() => "present".to_owned(),
        Ok(file) if file.len() > MAX_HASHED => digest_of((file.len(), file.modified().ok(), last_change(&file))),
        Ok(_) => fs::read(path).map_or_else(|_| "unreadable".to_owned(), |bytes| digest(&bytes)),
    }
}

/// Returns a time that, unlike that of modification, no copy or unpacking can carry over from another file.
#[cfg(unix)]
fn last_change(file: &fs::Metadata) -> impl Debug {
    use std::os::unix::fs::MetadataExt;
    (file.ino(), file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
fn last_change(file: &fs::Metadata) -> impl Debug {
    file.created().ok()
}
