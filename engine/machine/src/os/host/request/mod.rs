//! What the machine asks of the world outside. Each answer is a logged input, so a replay asks nothing again.

pub mod file;

use std::sync::Arc;

use crate::memory::FileContents;

/// Linux's error numbers. An answer gives one negated.
pub mod errno {
    pub const EPERM: i64 = 1;
    pub const EINTR: i64 = 4;
    pub const ECHILD: i64 = 10;
    pub const EDEADLK: i64 = 35;
    pub const ENOENT: i64 = 2;
    pub const ESRCH: i64 = 3;
    pub const EIO: i64 = 5;
    pub const E2BIG: i64 = 7;
    pub const ENOEXEC: i64 = 8;
    pub const EBADF: i64 = 9;
    pub const EAGAIN: i64 = 11;
    pub const ENOMEM: i64 = 12;
    pub const EACCES: i64 = 13;
    pub const EFAULT: i64 = 14;
    pub const EBUSY: i64 = 16;
    pub const EEXIST: i64 = 17;
    pub const EXDEV: i64 = 18;
    pub const ENODEV: i64 = 19;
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
    pub const EOVERFLOW: i64 = 75;
    pub const ELIBBAD: i64 = 80;
    pub const EOPNOTSUPP: i64 = 95;
    pub const ETIMEDOUT: i64 = 110;
}

/// Linux's flags for opening a file.
pub mod open {
    /// The bits that hold one of the next three values.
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

/// The type of a host's file. The numbers are those of Linux's `d_type`, which are also the top four bits of a file's
/// mode.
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

/// A question that an instruction must have answered before it can retire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    File(FileRequest),
    /// A request to the hook with this index, which counts the hooks that were added before it.
    Hook(usize, HookAccess),
    /// One of Valgrind's client requests, whose result the checker knows. These are its code and its five arguments.
    Client([u64; 6]),
}

impl Request {
    /// Says whether this only tells the host something. It is reported without a pause, and gets no answer.
    pub fn is_notice(&self) -> bool {
        false
    }
}

/// A request to the host's files. Paths are the bytes that the guest gave. If the request fails, the answer's value is
/// a negated error number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileRequest {
    /// Asks for the bytes of standard input from `offset` on, as many as are ready.
    Input { offset: u64, size: u64 },
    /// Opens a file. The answer's value is a handle.
    Open { path: Vec<u8>, flags: u32 },
    /// Closes a handle.
    Close(u64),
    /// Asks for some of a file's bytes.
    Read { handle: u64, offset: u64, size: u64 },
    /// Writes bytes, or with no offset appends them. The answer's value is the offset after the last one.
    Write { handle: u64, offset: Option<u64>, bytes: Vec<u8> },
    /// Asks for the contents of the regular file with this handle, to be mapped.
    Map(u64),
    /// Asks for the contents of the regular file at a path, to be loaded.
    Load(Vec<u8>),
    /// Opens a regular file again. The answer's value is a new handle.
    Duplicate(u64),
    /// Writes pieces of a file, each at its offset.
    WriteBack { handle: u64, pieces: Vec<(u64, Vec<u8>)> },
    /// Sets a file's size.
    Truncate { handle: u64, size: u64 },
    /// Describes the file with this handle. The answer's value is its size. The answer's bytes are its [`FileType`],
    /// and then eight that tell it from other files.
    Describe(u64),
    /// Describes the file at a path, as `Describe` does. With `follows`, a link stands for its target.
    DescribePath { path: Vec<u8>, follows: bool },
    /// Asks for a link's target.
    ReadLink(Vec<u8>),
    /// Asks for a folder's entries, in order of name. Each is its [`FileType`], its name, and a zero.
    List(Vec<u8>),
    /// Asks for the absolute form of a path.
    Resolve(Vec<u8>),
    /// Creates a folder.
    MakeFolder(Vec<u8>),
    /// Removes a file or an empty folder.
    Remove { path: Vec<u8>, is_folder: bool },
    /// Moves a file or a folder.
    Rename { from: Vec<u8>, to: Vec<u8>, how: Renaming },
}

/// What an instruction does with a hook. The offset is that into a peripheral, and is 0 for a CSR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookAccess {
    Read { offset: u64, size: u64 },
    Write { offset: u64, size: u64, value: u64 },
    Execute { word: u32 },
}

/// The answer to a [`Request`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// The result. For a hooked instruction, `None` leaves `rd` as it is.
    pub value: Option<i64>,
    pub bytes: Arc<Vec<u8>>,
    /// The contents of a file that is to be mapped.
    pub file: Option<FileContents>,
    /// What a hook does to the device, in order. Only the last effect may be final.
    pub effects: Vec<Effect>,
}

/// Something that a core does to the rest of the device, through a call of `kscript.h` or through a hook. Tags and
/// flags are as they were given, and are checked when the effect takes place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Dma { to: u64, to_stride: i64, from: u64, from_stride: i64, row_bytes: u64, rows: u64, tag: i64 },
    DmaWait(i64),
    Signal(i64),
    Print(Vec<u8>),
    Wait(i64),
    Barrier,
    Exit(u8),
}

impl Effect {
    /// Says whether the core may have to stop at this effect, so that no other can follow it.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Wait(_) | Self::Barrier | Self::Exit(_))
    }
}
