//! What a caller asks the driver to build, and what it gets back. These are plain data.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Build {
    pub sources: Vec<PathBuf>,
    /// These flags go to clang after the defaults, and so can override them.
    pub flags: Vec<OsString>,
}

#[derive(Debug)]
pub struct Built {
    pub elf: Vec<u8>,
    /// The warnings of the compiler and the driver are ready to print.
    pub warnings: String,
}

/// Tells whether a file's name is that of C, C++ or assembly source.
pub fn is_source(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    matches!(extension, Some("c" | "cc" | "cpp" | "cxx" | "c++" | "C" | "s" | "S"))
}
