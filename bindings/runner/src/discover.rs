//! Finds the scripts that have tests.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::Error;

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("lua") || end.eq_ignore_ascii_case("rhai"))
}

/// Running a script is the only way to list its cases, and one that is no test may do anything.
fn mentions_tests(path: &Path) -> Result<bool, Error> {
    let bytes = std::fs::read(path).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    let is_call = |line: &str| {
        let is_comment = line.trim_start().starts_with("--") || line.trim_start().starts_with("//");
        !is_comment && (line.contains("ks.test") || line.contains("ks::test"))
    };
    Ok(String::from_utf8_lossy(&bytes).lines().any(is_call))
}

/// Each file that is named, and each script under a folder that calls `ks.test`, by name and only once.
pub(crate) fn scripts(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let (mut found, mut seen) = (Vec::new(), std::collections::HashSet::new());
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    for entry in paths.iter().flat_map(|path| WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown))
    {
        let entry = entry.map_err(|error| Error::Read {
            path: error.path().map(Path::to_owned).unwrap_or_default(),
            cause: error.into_io_error().unwrap_or_else(|| std::io::Error::other("its links form a loop")),
        })?;
        let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
        let is_wanted = match entry.depth() {
            _ if entry.path().is_dir() => false,
            0 if !is_script(path) => return Err(Error::NotAScript(path.to_owned())),
            depth => depth == 0 || (is_script(path) && mentions_tests(path)?),
        };
        found.extend(
            (is_wanted && seen.insert(path.canonicalize().unwrap_or(path.to_owned()))).then(|| path.to_owned()),
        );
    }
    Ok(found)
}
