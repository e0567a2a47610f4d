//! Keeps each build's ELF until a file that went into it changes. This module does not know how a build is done.

mod entry;
mod fingerprint;
mod key;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::driver;
use crate::error::Result;
use crate::request::{Build, Built};

/// Builds as [`crate::compile`] does, or reuses an earlier result. A cache that cannot be read or written only costs
/// time.
pub fn compile_cached(build: &Build) -> Result<Built> {
    let (clang, build) = driver::prepare(build)?;
    let entry_path = folder().map(|folder| folder.join(key::of(&clang, &build)));
    if let Some(built) = entry_path.as_deref().and_then(entry::read) {
        return Ok(built);
    }
    let started = SystemTime::now();
    let (built, inputs) = driver::compile_with_dependencies(&clang, &build)?;
    // A file that was edited during the build may have been read before the edit or after it.
    if let (Some(entry_path), Some(inputs)) = (entry_path, inputs)
        && !inputs.iter().any(|input| was_edited_since(input, started))
    {
        _ = entry::write(&entry_path, &inputs, &built);
    }
    Ok(built)
}

fn folder() -> Option<PathBuf> {
    std::env::var_os("KSCRIPT_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("kscript")))
}

fn was_edited_since(path: &Path, time: SystemTime) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.modified().is_ok_and(|modified| modified >= time))
}
