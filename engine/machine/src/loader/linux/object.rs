//! The record of an ELF object that a process has mapped for execution. It knows no symbol and no DWARF.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use crate::memory::FileContents;

/// The part that an object plays in its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectRole {
    Executable,
    /// The dynamic loader that the executable names.
    Loader,
    Library,
}

/// An executable, a dynamic loader or a shared library, and its place in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MappedObject {
    /// The path by which the guest knows the file.
    pub path: Arc<[u8]>,
    pub file: FileContents,
    /// What to add to an address in the file to get its address in memory.
    pub bias: u64,
    /// The whole pages from the first segment to the last.
    pub span: Range<u64>,
    pub role: ObjectRole,
    /// This is `false` once the process has unmapped the object, as `dlclose` does.
    pub is_mapped: bool,
}

impl MappedObject {
    /// Gives the path as text.
    pub fn name(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.path)
    }
}
