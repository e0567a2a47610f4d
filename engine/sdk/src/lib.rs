//! The kernel side: `kscript.h`, its runtime, and the driver that builds sources for the device with clang and lld.
//!
//! It knows nothing of the simulator or the debugger.

mod atomics;
mod cache;
mod clang;
mod dependencies;
mod driver;
mod flags;
mod layout;
mod linked;
mod spread;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use atomics::{AtomicAccesses, atomic_accesses};
pub use cache::compile_cached;
pub use driver::{compile, run_clang};
pub use flags::expand_flags;
pub use layout::gaps;

/// The section that holds the runtime's code.
pub const RUNTIME_SECTION: &str = ".ks_runtime";
/// The runtime's function that runs a program's constructors.
pub const CONSTRUCT: &str = "__ks_construct";
/// The header's file name.
pub const HEADER: &str = "kscript.h";
/// The header itself.
pub const HEADER_TEXT: &str = include_str!("../include/kscript.h");

#[derive(Clone, Debug, Default)]
pub struct Build {
    pub sources: Vec<PathBuf>,
    /// For clang, after the defaults.
    pub flags: Vec<OsString>,
}

impl Build {
    /// With the words of each `@file` among its flags, where the driver and the cache can see them.
    fn expanded(&self) -> Result<Self, Error> {
        Ok(Self { sources: self.sources.clone(), flags: expand_flags(&self.flags)? })
    }
}

#[derive(Debug)]
pub struct Built {
    pub elf: Vec<u8>,
    /// What the compiler and the driver had to say, ready to print.
    pub warnings: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read `{}`: {cause}", .path.display())]
    Source { path: PathBuf, cause: std::io::Error },
    #[error(
        "no clang was found: install one with lld (on Debian, `clang-19` and `lld-19`), or name it in KSCRIPT_CLANG"
    )]
    NoClang,
    #[error("cannot run the compiler `{}`: {cause}", .program.display())]
    Spawn { program: PathBuf, cause: std::io::Error },
    #[error("the build failed:\n{}", .0.trim_end())]
    Failed(String),
    #[error("cannot use the build's temporary files: {0}")]
    Scratch(#[from] std::io::Error),
}

/// Whether the name is that of C, C++ or assembly source.
pub fn is_source(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    matches!(extension, Some("c" | "cc" | "cpp" | "cxx" | "c++" | "C" | "s" | "S"))
}
