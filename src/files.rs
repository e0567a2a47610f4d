//! Writes the files that a command was asked for, and words the error when it cannot.

use std::fmt::Display;
use std::io::{Write, stderr};
use std::path::Path;

use kscript_api::io::write_whole;
use kscript_debugger::printable;
use kscript_debugger::profile::Coverage;

use crate::failure::Failure;

/// Makes the failure for a file that cannot be written.
pub fn unwritable(path: &Path, cause: impl Display) -> Failure {
    Failure::Usage(format!("cannot write `{}`: {cause}", path.display()))
}

/// Writes a file, and makes the folders on the way to it. An interruption leaves the old file whole.
pub fn save(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Failure> {
    write_whole(path, contents.as_ref()).map_err(|cause| unwritable(path, cause))
}

/// Writes coverage in lcov's format, and warns of what it lacks.
pub fn save_coverage(path: &Path, coverage: &Coverage) -> Result<(), Failure> {
    for name in &coverage.missing {
        let name = printable(name);
        _ = writeln!(stderr(), "warning: the coverage leaves out `{name}`, which is not found: give a `source_map`");
    }
    if coverage.is_empty() && coverage.missing.is_empty() {
        _ = writeln!(stderr(), "warning: the coverage is empty, as no program with debug information was loaded");
    }
    save(path, coverage.lcov())
}
