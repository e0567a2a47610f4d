//! The interface that the host's folders and a copy-on-write view of them share. It knows nothing of the guest's paths.

use std::fs::File;
use std::path::PathBuf;

use kscript_machine::Position;
use kscript_machine::file::{Attribute, FolderEntry, NewNode, Renaming, Status};

use crate::host::errno::Outcome;

/// A place in a mount. Its path has no `..`, and only its last name may be a link.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::host) struct Location {
    /// The mount is given by its position among the file system's mounts.
    pub mount: usize,
    /// The path is relative to the mount, and is empty for the mount itself.
    pub path: PathBuf,
}

/// The file that an operation is about.
#[derive(Clone, Copy)]
pub(in crate::host) enum Subject<'a> {
    At(&'a Location),
    Handle(u64),
}

/// Says how a file is opened. One that is neither read nor written is only named, as `O_PATH` does.
#[derive(Clone, Copy, Default)]
pub(in crate::host) struct OpenMode {
    pub reads: bool,
    pub writes: bool,
    pub truncates: bool,
    /// Whether each write reaches the disk before it returns.
    pub syncs: bool,
    pub creation: Option<Creation>,
}

impl OpenMode {
    pub const READ_ONLY: Self = Self { reads: true, writes: false, truncates: false, syncs: false, creation: None };
}

/// Says how a regular file is made as it is opened.
#[derive(Clone, Copy)]
pub(in crate::host) enum Creation {
    /// The file gets the name that is opened. An exclusive opening fails if another file has just taken that.
    Named { permissions: u32, is_exclusive: bool },
    /// The name that is opened is that of a folder, and the file gets none. An exclusive one can never get one.
    Unnamed { permissions: u32, is_exclusive: bool },
}

/// Gives access to the files in some mounts. Each call fails as Linux's does, and none follows a link. The caller
/// chooses the handles. A file is identified by its device and inode numbers, and no [`Status`] here has an `id`.
pub(in crate::host) trait FileSystem {
    fn status(&mut self, of: Subject) -> Outcome<Status>;
    fn read_link(&mut self, of: Subject) -> Outcome<Vec<u8>>;
    /// Fails unless the program has these of [`kscript_machine::file::permission`].
    fn access(&mut self, of: Subject, permissions: u32) -> Outcome<()>;
    fn change(&mut self, of: Subject, attribute: Attribute) -> Outcome<()>;

    /// Lists the names in a folder in any order, without `.` and `..`. Each comes with the number of its device.
    fn list(&mut self, at: &Location) -> Outcome<Vec<(u64, FolderEntry)>>;
    fn make(&mut self, at: &Location, node: &NewNode) -> Outcome<()>;
    fn hard_link(&mut self, from: Subject, to: &Location) -> Outcome<()>;
    fn remove(&mut self, at: &Location, is_folder: bool) -> Outcome<()>;
    fn rename(&mut self, from: &Location, to: &Location, how: Renaming) -> Outcome<()>;

    fn open(&mut self, handle: u64, of: Subject, mode: OpenMode) -> Outcome<()>;
    /// Makes `handle` stand for the same opening as `old`.
    fn duplicate(&mut self, handle: u64, old: u64) -> Outcome<()>;
    fn close(&mut self, handle: u64);
    fn resize(&mut self, handle: u64, size: u64) -> Outcome<()>;
    fn read(&mut self, handle: u64, offset: u64, size: u64) -> Outcome<Vec<u8>>;
    /// Writes at an offset, or appends if there is none. It returns the offset after the last byte.
    fn write(&mut self, handle: u64, offset: Option<u64>, bytes: &[u8]) -> Outcome<u64>;
    /// Returns the host's file behind a handle, if that holds just what the program sees.
    fn host_file(&self, handle: u64) -> Option<&File>;

    /// Sets the position in the run at which the next changes are made.
    fn set_position(&mut self, _now: Position) {}
    /// Undoes the changes that were made from this position on, if they can be undone.
    fn go_back(&mut self, _to: Position) {}
}
