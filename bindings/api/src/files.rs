//! Writes a file so that an interruption leaves the old one whole.

use std::io::{self, Write};
use std::path::Path;

/// Makes the folders on the way. A link is followed, and what is no regular file, such as a pipe, is written directly.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // When these are redirected they lead to a regular file, which must not be replaced.
    match path.to_str() {
        Some("/dev/stdout") => return io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        Some("/dev/stderr") => return io::stderr().write_all(bytes),
        _ => {}
    }
    let old = std::fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return std::fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    std::fs::create_dir_all(folder)?;
    // Unlike the crate's own files, this one gets the permissions of any new file.
    let mut new = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    new.write_all(bytes)?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.persist(&path).map(drop).map_err(|failed| failed.error)
}
