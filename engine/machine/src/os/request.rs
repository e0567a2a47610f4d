//! What the machine asks of the world outside. Each answer is a logged input, so a replay asks nothing again.

use std::sync::Arc;

use super::Effect;

/// Linux's error numbers. An answer gives one negated.
pub mod errno {
    pub const ENOENT: i64 = 2;
    pub const ESRCH: i64 = 3;
    pub const EIO: i64 = 5;
    pub const EBADF: i64 = 9;
    pub const EAGAIN: i64 = 11;
    pub const ENOMEM: i64 = 12;
    pub const EACCES: i64 = 13;
    pub const EFAULT: i64 = 14;
    pub const EBUSY: i64 = 16;
    pub const EEXIST: i64 = 17;
    pub const EXDEV: i64 = 18;
    pub const ENOTDIR: i64 = 20;
    pub const EISDIR: i64 = 21;
    pub const EINVAL: i64 = 22;
    pub const EMFILE: i64 = 24;
    pub const ENOTTY: i64 = 25;
    pub const EFBIG: i64 = 27;
    pub const ENOSPC: i64 = 28;
    pub const ESPIPE: i64 = 29;
    pub const ERANGE: i64 = 34;
    pub const ENAMETOOLONG: i64 = 36;
    pub const ENOSYS: i64 = 38;
    pub const ENOTEMPTY: i64 = 39;
    pub const ELOOP: i64 = 40;
    pub const ETIMEDOUT: i64 = 110;
}

/// Linux's flags for opening a file.
pub mod open {
    pub const ACCESS: u32 = 3;
    pub const READ_ONLY: u32 = 0;
    pub const WRITE_ONLY: u32 = 1;
    pub const READ_WRITE: u32 = 2;
    pub const CREATE: u32 = 0o100;
    pub const EXCLUSIVE: u32 = 0o200;
    pub const TRUNCATE: u32 = 0o1000;
    pub const APPEND: u32 = 0o2000;
    pub const DIRECTORY: u32 = 0o200000;
    pub const NO_FOLLOW: u32 = 0o400000;
    pub const PATH: u32 = 0o10000000;
}

/// The numbers are those of Linux's `d_type`, which are also the top four bits of a file's mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    Folder = 4,
    File = 8,
    Link = 10,
}

/// What a rename does with a file that already has the new name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renaming {
    Replace,
    NoReplace,
    Exchange,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    File(FileRequest),
    /// For the hook that was added after this many others.
    Hook(usize, HookAccess),
}

/// Paths are the bytes that the guest gave. Each says what its answer's value and bytes are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileRequest {
    /// The bytes of standard input from `offset` on, as many as are ready.
    Input {
        offset: u64,
        size: u64,
    },
    /// A handle.
    Open {
        path: Vec<u8>,
        flags: u32,
    },
    Close(u64),
    /// The bytes.
    Read {
        handle: u64,
        offset: u64,
        size: u64,
    },
    /// The offset after the last byte. With no offset, they are appended.
    Write {
        handle: u64,
        offset: Option<u64>,
        bytes: Vec<u8>,
    },
    Truncate {
        handle: u64,
        size: u64,
    },
    /// The file's size. The bytes are its [`FileType`], and eight that tell it from other files.
    Describe(u64),
    DescribePath {
        path: Vec<u8>,
        /// Whether a link stands for its target.
        follows: bool,
    },
    /// The link's target.
    ReadLink(Vec<u8>),
    /// For each entry in order of name: its [`FileType`], the name, and a zero.
    List(Vec<u8>),
    /// The absolute path.
    Resolve(Vec<u8>),
    MakeFolder(Vec<u8>),
    Remove {
        path: Vec<u8>,
        is_folder: bool,
    },
    Rename {
        from: Vec<u8>,
        to: Vec<u8>,
        how: Renaming,
    },
}

impl From<FileRequest> for Request {
    fn from(request: FileRequest) -> Self {
        Self::File(request)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookAccess {
    /// Of a peripheral, at this offset into it, or of a CSR, at offset 0.
    Read {
        offset: u64,
        size: u64,
    },
    Write {
        offset: u64,
        size: u64,
        value: u64,
    },
    Execute {
        word: u32,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// For a hooked instruction, `None` leaves `rd` as it is.
    pub value: Option<i64>,
    pub bytes: Arc<Vec<u8>>,
    /// Only the last may be final.
    pub effects: Vec<Effect>,
}
