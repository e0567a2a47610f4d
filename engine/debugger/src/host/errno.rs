//! Linux's error numbers as the host's side passes them around, and their conversion from the host's own errors.

use std::io::{self, ErrorKind};

use kscript_machine::errno;

/// One of Linux's error numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Errno(pub i64);

pub(super) type Outcome<T> = Result<T, Errno>;

/// These kinds of error have a number even where the host's own numbers are not Linux's. Any other kind is `EIO`.
const NUMBERS: [(ErrorKind, i64); 17] = [
    (ErrorKind::NotFound, errno::ENOENT),
    (ErrorKind::PermissionDenied, errno::EACCES),
    (ErrorKind::ReadOnlyFilesystem, errno::EROFS),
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
    (ErrorKind::WouldBlock, errno::EAGAIN),
    (ErrorKind::BrokenPipe, errno::EPIPE),
    (ErrorKind::NotSeekable, errno::ESPIPE),
    (ErrorKind::Interrupted, errno::EINTR),
];

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        let by_kind = || NUMBERS.iter().find(|(kind, _)| *kind == error.kind()).map_or(errno::EIO, |&(_, known)| known);
        Self(error.raw_os_error().filter(|_| cfg!(target_os = "linux")).map_or_else(by_kind, i64::from))
    }
}

impl From<rustix::io::Errno> for Errno {
    fn from(error: rustix::io::Errno) -> Self {
        io::Error::from(error).into()
    }
}

impl From<Errno> for io::Error {
    fn from(Errno(number): Errno) -> Self {
        if cfg!(target_os = "linux") {
            return Self::from_raw_os_error(number as i32);
        }
        NUMBERS.iter().find(|(_, known)| *known == number).map_or(ErrorKind::Other, |&(kind, _)| kind).into()
    }
}
