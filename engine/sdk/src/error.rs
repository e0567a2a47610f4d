//! The ways in which a build can fail.

use std::path::PathBuf;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A source, or a file of flags, cannot be read.
    #[error("cannot read `{}`: {cause}", .path.display())]
    Source { path: PathBuf, cause: std::io::Error },
    #[error(
        "no clang was found: install one with lld (on Debian, `clang-19` and `lld-19`), or name it in KSCRIPT_CLANG"
    )]
    NoClang,
    #[error("cannot run the compiler `{}`: {cause}", .program.display())]
    Spawn { program: PathBuf, cause: std::io::Error },
    /// The compiler or the linker refused the build. This holds what it printed.
    #[error("the build failed:\n{}", .0.trim_end())]
    Failed(String),
    #[error("cannot use the build's temporary files: {0}")]
    Scratch(#[from] std::io::Error),
}
