//! What the machine asks of the world outside. Each answer is a logged input, so a replay asks nothing again.

pub mod errno;
pub mod file;
pub mod open;

use std::ops::Range;
use std::sync::Arc;

use crate::memory::FileContents;
use file::{Attribute, Control, LockKind, NewNode, Renaming, Source, Target};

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
        matches!(self, Self::File(request) if request.is_notice())
    }
}

/// A request to the host's files. Each path is absolute, and is otherwise as the guest gave it.
///
/// If the request fails, the answer's value is a negated error number, or [`file::IN_KERNEL`] negated. An answer that
/// *describes* a file has the bytes of [`file::Status::encode`]. No request waits for a file to be ready, except as
/// `Poll` and `Send` say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileRequest {
    /// Asks for the bytes of standard input from `offset` on, as many as have arrived.
    Input {
        offset: u64,
        size: u64,
    },
    /// Opens a file. The answer's value is a [`file::Opening`], and it describes the file. A handle's file is opened
    /// afresh.
    Open {
        target: Target,
        flags: u32,
        permissions: u32,
    },
    /// Makes a regular file that has no name and is no file of the host's, and answers as `Open` does.
    OpenPrivate,
    /// Asks for a second handle of an open file.
    Duplicate(u64),
    /// A notice that a handle is no longer used.
    Close(u64),
    /// Asks for some of a file's bytes. With no offset, it reads at the position that the host keeps.
    Read {
        handle: u64,
        offset: Option<u64>,
        size: u64,
    },
    /// Writes bytes, or with no offset appends them. The answer's value is the offset after the last one.
    Write {
        handle: u64,
        offset: Option<u64>,
        bytes: Vec<u8>,
    },
    /// Writes the changed parts of a shared mapping, each at its offset.
    WriteBack {
        handle: u64,
        pieces: Vec<(u64, Vec<u8>)>,
    },
    /// Writes bytes at the position that the host keeps. If it `waits`, it gives up only when the reader has stalled.
    /// The answer's value is the number written, but if that is all of them there is no answer: see
    /// [`Output::confirm_sent`](super::Output::confirm_sent).
    Send {
        handle: u64,
        bytes: Vec<u8>,
        waits: bool,
    },
    /// Moves the position that the host keeps, as `lseek` does.
    Seek {
        handle: u64,
        offset: i64,
        whence: u32,
    },
    /// Sets a file's size.
    Truncate {
        handle: u64,
        size: u64,
    },
    /// Has a file written to the disk.
    Sync(u64),
    /// Waits until one of the sources has one of its events, for at most `timeout` nanoseconds of real time. The answer
    /// has two bytes of events for each.
    Poll {
        sources: Vec<(Source, u16)>,
        timeout: Option<u64>,
    },
    Control {
        handle: u64,
        control: Control,
    },
    /// Takes the lock that `flock` would, against the host's other programs.
    LockFile {
        handle: u64,
        kind: LockKind,
    },
    /// A notice that gives such a lock up.
    UnlockFile(u64),
    /// Takes a lock on some bytes against the host's other programs, on behalf of all the guest's processes. If it only
    /// `tests`, the answer has the type, the start and the length of a lock in the way, in eight bytes each, or
    /// nothing.
    LockRange {
        handle: u64,
        kind: LockKind,
        bytes: Range<u64>,
        tests: bool,
    },
    /// A notice that no process of the guest has a lock on these bytes of the file with this id.
    UnlockRange {
        id: u64,
        bytes: Range<u64>,
    },
    /// Describes a file.
    Describe(Target),
    /// Asks for the `struct statfs64` of the file system that holds a file, as its first eleven fields of eight bytes.
    DescribeFileSystem(Target),
    /// Fails unless the program has these [`file::permission`]s for a file.
    Access {
        target: Target,
        permissions: u32,
    },
    /// Changes an attribute of a file, and describes the file.
    Change {
        target: Target,
        attribute: Attribute,
    },
    /// Asks for a link's target.
    ReadLink(Target),
    /// Asks for a folder's entries, in order of name, as [`file::FolderEntry::encode`] gives them.
    List(Vec<u8>),
    /// Makes something with a new name, and describes it.
    Make {
        path: Vec<u8>,
        node: NewNode,
    },
    /// Gives a file another name.
    HardLink {
        from: Target,
        to: Vec<u8>,
    },
    /// Removes a file or an empty folder.
    Remove {
        path: Vec<u8>,
        is_folder: bool,
    },
    /// Moves a file or a folder. The answer has both paths without links, and a zero between them.
    Rename {
        from: Vec<u8>,
        to: Vec<u8>,
        how: Renaming,
    },
    /// Asks for the contents of a regular file, as the answer's `file`, and describes the file.
    Load(Target),
    /// Does the same for an open file that is to be mapped.
    Map(u64),
}

impl FileRequest {
    /// Says whether this only tells the host something, and gets no answer.
    pub fn is_notice(&self) -> bool {
        matches!(self, Self::Close(_) | Self::UnlockFile(_) | Self::UnlockRange { .. })
    }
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
