//! Reads a script's text, and writes files so that an interruption leaves the old one whole.

use std::io::{self, Write};
use std::path::Path;

/// Reads a script's text, without a byte-order mark or a `#!` line. That line's break stays, so that the other lines
/// keep their numbers.
pub fn read_script(path: &Path) -> io::Result<String> {
    let text = String::from_utf8(std::fs::read(path)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
        io::Error::other(format!("line {line} is not UTF-8: save the file as UTF-8"))
    })?;
    let mut text = text.trim_start_matches('\u{feff}');
    if text.starts_with("#!") {
        text = text.trim_start_matches(|letter| letter != '\n');
    }
    Ok(text.to_owned())
}

/// Replaces a file in one step, and makes the folders on the way to it.
///
/// A symbolic link is followed. Anything that is not a regular file, such as a pipe, is written directly.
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
    // `tempfile` would make a private file, and this one must have the permissions of any new file.
    let mut new = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    new.write_all(bytes)?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.persist(&path).map_err(|failed| failed.error)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_keeps_its_line_numbers_without_its_first_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/a.lua");
        write_whole(&path, "\u{feff}#!/bin/kscript\nprint(1)\n".as_bytes()).unwrap();
        assert_eq!(read_script(&path).unwrap(), "\nprint(1)\n");
        write_whole(&path, b"a\nb\n\xff").unwrap();
        assert!(read_script(&path).unwrap_err().to_string().starts_with("line 3 is not UTF-8"));
    }

    #[test]
    fn a_write_through_a_link_changes_its_target() {
        let folder = tempfile::tempdir().unwrap();
        let [target, link] = ["target", "link"].map(|name| folder.path().join(name));
        std::fs::write(&target, "old").unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        write_whole(&link, b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(std::fs::read(target).unwrap(), b"new");
    }
}
