//! The calls that read and write: between a file and guest memory, or from one file to another. This file has what
//! they share.

mod copying;
mod reading;
mod writing;

pub(in crate::os) use copying::{Copying, End, copy};
pub(in crate::os) use reading::{read, read_byte, read_random, report_wanted, supply_report, writable_report};
pub(in crate::os) use writing::write;

use crate::base::Access;
use crate::os::Wait;
use crate::os::context::{Context, Unserved};
use crate::os::host::errno::{EAGAIN, EFBIG, EINVAL, EOPNOTSUPP, ESPIPE};
use crate::os::host::file::Target;
use crate::os::host::{FileRequest, Happening, open};
use crate::os::linux::files::Files;
use crate::os::linux::files::host::ask_host;
use crate::os::linux::files::state::{FileKind, HostFile, Key};
use crate::os::linux::result::{Errno, Failure, SysResult, fail};
use crate::os::linux::signals::SIGXFSZ;

/// A longer read or write is a short one, as Linux allows.
const MAX_TRANSFER: u64 = 1 << 30;
/// The most buffers that `readv` and `writev` take.
const IOV_MAX: u64 = 1024;
/// `eventfd` and `timerfd` transfer one number of this many bytes.
const COUNT_SIZE: usize = 8;

pub(super) const SEAL_SHRINK: u32 = 2;
pub(super) const SEAL_GROW: u32 = 4;
/// These are `F_SEAL_WRITE` and `F_SEAL_FUTURE_WRITE`.
pub(super) const SEAL_WRITES: u32 = 8 | 0x10;

/// A range of guest memory that a call reads from or fills.
#[derive(Clone, Copy)]
pub(in crate::os) struct Buffer {
    pub address: u64,
    pub size: u64,
}

impl Buffer {
    /// Reads an array of `struct iovec`.
    pub fn read_list(cx: &mut Context, array: u64, count: u64) -> SysResult<Vec<Self>> {
        if count > IOV_MAX {
            return fail(EINVAL);
        }
        let entry_size = 2 * cx.xlen().bytes() as u64;
        let mut buffers = Vec::new();
        for index in 0..count {
            let [address, size] = cx.read_words(array.wrapping_add(index * entry_size))?;
            if (cx.xlen().signed(size) as i64) < 0 {
                return fail(EINVAL);
            }
            buffers.push(Self { address, size });
        }
        Ok(buffers)
    }

    pub(super) fn total(buffers: &[Self]) -> u64 {
        buffers.iter().map(|buffer| buffer.size).fold(0, u64::saturating_add).min(MAX_TRANSFER)
    }

    /// Yields the pieces that hold `size` bytes of some buffers, after the first `skipped`.
    fn pieces(buffers: &[Self], mut skipped: u64, mut size: u64) -> impl Iterator<Item = Self> {
        let pieces = buffers.iter().map(move |buffer| {
            let start = skipped.min(buffer.size);
            let length = size.min(buffer.size - start);
            skipped -= start;
            size -= length;
            Self { address: buffer.address.wrapping_add(start), size: length }
        });
        pieces.filter(|piece| piece.size > 0)
    }
}

/// How one transfer differs from a plain `read` or `write`.
#[derive(Clone, Copy, Default)]
pub(in crate::os) struct Manner {
    /// The offset in the file, in place of its position.
    pub offset: Option<u64>,
    pub never_waits: bool,
    pub appends: bool,
    /// Whether a broken pipe raises no signal.
    pub is_quiet: bool,
    /// Whether what is read stays in its pipe.
    pub peeks: bool,
    /// Whether a read of a socket's stream waits until its buffers are full.
    pub fills: bool,
    /// Whether all cores stop while the host has nothing to read, as they do in semihosting.
    pub halts: bool,
}

impl Manner {
    pub const HALTING: Self = Self {
        offset: None,
        never_waits: false,
        appends: false,
        is_quiet: false,
        peeks: false,
        fills: false,
        halts: true,
    };

    pub fn at(offset: u64) -> Self {
        Self { offset: Some(offset), ..Self::default() }
    }

    /// Reads the arguments of `preadv2` and `pwritev2`, whose offset of -1 stands for the file's position.
    pub fn of_flags(cx: &mut Context, offset: u64, flags: u32) -> SysResult<Self> {
        const RWF_HIPRI: u32 = 1;
        const RWF_NOWAIT: u32 = 8;
        const RWF_APPEND: u32 = 0x10;
        if flags & !(RWF_HIPRI | RWF_NOWAIT | RWF_APPEND) != 0 {
            cx.unsupported(format!("`preadv2` or `pwritev2` with the flags {flags:#x}"));
            return fail(EOPNOTSUPP);
        }
        let offset = Some(offset).filter(|&offset| offset != u64::MAX);
        Ok(Self { offset, never_waits: flags & RWF_NOWAIT != 0, appends: flags & RWF_APPEND != 0, ..Self::default() })
    }

    fn waits(self, files: &Files, key: Key) -> bool {
        !self.never_waits && !files.open[key].has(open::NON_BLOCKING)
    }

    /// Fails a transfer that cannot go on yet, or has it wait.
    fn block<T>(self, files: &Files, key: Key, wait: Wait) -> SysResult<T> {
        if self.waits(files, key) { Err(wait.into()) } else { fail(EAGAIN) }
    }

    /// Fails for an offset that is negative, or that is given for a file that has no position.
    fn check(self, files: &Files, key: Key) -> Result<(), Errno> {
        match (self.offset, &files.open[key].kind) {
            (None, _) => Ok(()),
            (Some(offset), _) if (offset as i64) < 0 => Err(Errno(EINVAL)),
            (_, FileKind::Host(_) | FileKind::Kernel(_) | FileKind::Device(_) | FileKind::Fixed(_)) => Ok(()),
            _ => Err(Errno(ESPIPE)),
        }
    }
}

/// Tells the observer which guest memory some bytes of a pipe came from or went to, so that it can follow a value.
fn tell_piped(cx: &mut Context, pipe: u64, mut offset: u64, access: Access, pieces: impl Iterator<Item = Buffer>) {
    for Buffer { address, size } in pieces {
        cx.tell(Happening::Piped { pipe, offset, access, bytes: address..address + size });
        offset += size;
    }
}

/// Gives the number of bytes that the earlier attempts at this call have transferred.
fn progress(cx: &Context) -> u64 {
    cx.resumed().map_or(0, |wait| wait.progress)
}

/// Adds what the earlier attempts have transferred to the outcome of this one. An error is then left for the next call.
fn with_progress(done: u64, outcome: SysResult<u64>) -> SysResult<u64> {
    match outcome {
        Ok(count) => Ok(done + count),
        Err(Failure::Errno(_)) if done > 0 => Ok(done),
        Err(Failure::Unserved(Unserved::Blocked(wait))) => {
            let count = wait.progress;
            Err(wait.after(done + count).into())
        }
        Err(other) => Err(other),
    }
}

pub(super) fn size_of(cx: &mut Context, file: &HostFile) -> SysResult<u64> {
    Ok(ask_host(cx, FileRequest::Describe(Target::Handle(file.handle)))??.description()?.0.size)
}

pub(super) fn seals_of(files: &Files, file: &HostFile) -> u32 {
    files.seals.get(&file.id).copied().unwrap_or(0)
}

/// Fails a call that would make a file larger than the process may.
pub(super) fn exceed_size_limit<T>(cx: &mut Context) -> SysResult<T> {
    cx.raise(SIGXFSZ);
    fail(EFBIG)
}
