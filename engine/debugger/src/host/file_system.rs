//! The interface that the host's folders and a copy-on-write view of them share. It knows nothing of the guest's paths.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use kscript_machine::{FileType, Position, Renaming, errno};

/// One of Linux's error numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Errno(pub i64);

pub(super) type Outcome<T> = Result<T, Errno>;

/// These are the kinds of error that a program can tell apart, each with its number. Any other kind is `EIO`.
const NUMBERS: [(ErrorKind, i64); 13] = [
    (ErrorKind::NotFound, errno::ENOENT),
    (ErrorKind::PermissionDenied, errno::EACCES),
    (ErrorKind::ReadOnlyFilesystem, errno::EACCES),
    (ErrorKind::AlreadyExists, errno::EEXIST),
    (ErrorKind::NotADirectory, errno::ENOTDIR),
    (ErrorKind::IsADirectory, errno::EISDIR),
    (ErrorKind::InvalidInput, errno::EINVAL),
    (ErrorKind::StorageFull, errno::ENOSPC),
    (ErrorKind::DirectoryNotEmpty, errno::ENOTEMPTY),
    (ErrorKind::CrossesDevices, errno::EXDEV),
    (ErrorKind::ResourceBusy, errno::EBUSY),
    (ErrorKind::FileTooLarge, errno::EFBIG),
    (ErrorKind::InvalidFilename, errno::ENAMETOOLONG),
];

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        Self(NUMBERS.iter().find(|(kind, _)| *kind == error.kind()).map_or(errno::EIO, |&(_, number)| number))
    }
}

impl From<Errno> for io::Error {
    fn from(Errno(number): Errno) -> Self {
        NUMBERS.iter().find(|(_, known)| *known == number).map_or(ErrorKind::Other, |&(kind, _)| kind).into()
    }
}

/// A place in a mount. Its path has no `..`, and only its last name may be a link.
#[derive(Clone)]
pub(super) struct Location {
    /// The mount is given by its position among the mounts.
    pub mount: usize,
    /// The path is relative to the mount, and is empty for the mount itself.
    pub path: PathBuf,
}

/// Describes the thing that is found at a location.
#[derive(Clone, PartialEq)]
pub(super) enum Entry {
    File {
        size: u64,
    },
    Folder,
    Link {
        target: PathBuf,
    },
    /// A pipe, a socket or a device.
    Special,
}

impl Entry {
    pub fn file_type(&self) -> FileType {
        match self {
            Self::File { .. } | Self::Special => FileType::File,
            Self::Folder => FileType::Folder,
            Self::Link { .. } => FileType::Link,
        }
    }

    /// Returns the size that `stat` reports. A folder's is 0, so that it does not depend on the host.
    pub fn size(&self) -> u64 {
        match self {
            Self::File { size } => *size,
            Self::Link { target } => target.as_os_str().len() as u64,
            Self::Folder | Self::Special => 0,
        }
    }
}

/// Says how a regular file is opened.
#[derive(Clone, Copy, Default)]
pub(super) struct OpenMode {
    pub reads: bool,
    pub writes: bool,
    pub creates: bool,
    /// An exclusive opening fails if the file exists.
    pub is_exclusive: bool,
    pub truncates: bool,
}

impl OpenMode {
    pub const READ_ONLY: Self =
        Self { reads: true, writes: false, creates: false, is_exclusive: false, truncates: false };
}

/// Gives access to the files in the mounts. Each call fails as Linux's does, and none follows a link. The caller
/// chooses the handles.
pub(super) trait FileSystem {
    fn entry(&mut self, at: &Location) -> Outcome<Entry>;
    /// Lists the names in a folder, in any order.
    fn list(&mut self, at: &Location) -> Outcome<Vec<(OsString, FileType)>>;
    fn make_folder(&mut self, at: &Location) -> Outcome<()>;
    fn remove(&mut self, at: &Location, is_folder: bool) -> Outcome<()>;
    fn rename(&mut self, from: &Location, to: &Location, how: Renaming) -> Outcome<()>;

    fn open(&mut self, handle: u64, at: &Location, mode: OpenMode) -> Outcome<()>;
    fn close(&mut self, handle: u64);
    fn size(&mut self, handle: u64) -> Outcome<u64>;
    fn resize(&mut self, handle: u64, size: u64) -> Outcome<()>;
    fn read(&mut self, handle: u64, offset: u64, size: u64) -> Outcome<Vec<u8>>;
    /// Writes at an offset, or appends if there is none. It returns the offset after the last byte.
    fn write(&mut self, handle: u64, offset: Option<u64>, bytes: &[u8]) -> Outcome<u64>;

    /// Sets the position in the run at which the next changes are made.
    fn set_position(&mut self, _now: Position) {}
    /// Undoes the changes that were made from this position on, if they can be undone.
    fn go_back(&mut self, _to: Position) {}
}
