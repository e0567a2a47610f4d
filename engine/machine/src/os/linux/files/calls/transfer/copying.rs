//! Copies from one file to another, for `sendfile`, `copy_file_range` and `splice`. No byte passes through the guest.

use super::reading::{consume, fetch};
use super::writing::put;
use super::{MAX_TRANSFER, Manner};
use crate::base::Access;
use crate::os::context::Context;
use crate::os::host::errno::{EBADF, EINVAL, EISDIR};
use crate::os::host::file::FileType;
use crate::os::host::open;
use crate::os::linux::files::Files;
use crate::os::linux::files::state::FileKind;
use crate::os::linux::result::{SysResult, fail};

/// One side of a copy between files.
#[derive(Clone, Copy)]
pub(in crate::os) struct End {
    pub fd: u64,
    /// The address of the offset to use and to move on in place of the file's position, or 0.
    pub offset_address: u64,
}

/// The calls that copy between files differ in which files they take.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::os) enum Copying {
    /// `sendfile` reads any file that has a position.
    Send,
    /// `copy_file_range` takes two regular files.
    Range,
    /// `splice` has a pipe on one side.
    Splice { never_waits: bool },
}

/// Copies up to `size` bytes from one file to another, and gives their number.
///
/// A stream of the host's can be read only at a given offset, since what the other file did not take could not be put
/// back. Linux refuses some files too, so programs fall back on `read` and `write`.
pub(in crate::os) fn copy(
    files: &mut Files,
    cx: &mut Context,
    how: Copying,
    from: End,
    to: End,
    size: u64,
) -> SysResult<u64> {
    let never_waits = how == Copying::Splice { never_waits: true };
    let mut open_end = |end: End| -> SysResult<_> {
        let key = files.key(cx, end.fd)?;
        let mut manner = Manner { never_waits, ..Manner::default() };
        if end.offset_address != 0 {
            cx.memory().check(Access::Write, end.offset_address, 8)?;
            manner.offset = Some(cx.read_fields::<1>(end.offset_address, 8)?[0]);
        }
        manner.check(files, key)?;
        Ok((key, manner))
    };
    let ((source, reading), (target, writing)) = (open_end(from)?, open_end(to)?);
    let (input, output) = (&files.open[source], &files.open[target]);
    if !input.is_readable() || !output.is_writable() || how == Copying::Range && output.has(open::APPEND) {
        return fail(EBADF);
    }
    let has_type = |kind: &FileKind, file_type| kind.host().is_some_and(|file| file.file_type == file_type);
    let is_pipe = |kind: &FileKind| matches!(kind, FileKind::Pipe { .. }) || has_type(kind, FileType::Fifo);
    let starts = [(input, reading), (output, writing)].map(|(file, manner)| manner.offset.unwrap_or(file.position));
    let is_same = files.open.identity(source) == files.open.identity(target);
    let is_taken = match how {
        Copying::Send => input.kind.pipes() == [None; 2],
        Copying::Splice { .. } => (is_pipe(&input.kind) || is_pipe(&output.kind)) && !is_same,
        Copying::Range if has_type(&input.kind, FileType::Folder) => return fail(EISDIR),
        Copying::Range => {
            let overlaps = is_same && starts[0].abs_diff(starts[1]) < size;
            has_type(&input.kind, FileType::File) && has_type(&output.kind, FileType::File) && !overlaps
        }
    };
    let can_put_back = match &input.kind {
        FileKind::Host(file) => !file.is_stream() || reading.offset.is_some(),
        FileKind::Counter(_) | FileKind::Timer(_) | FileKind::Epoll(_) => false,
        _ => true,
    };
    if !is_taken || !can_put_back || output.has(open::APPEND) && !is_pipe(&output.kind) {
        return fail(EINVAL);
    }
    let room = output.kind.pipes()[1].map_or(MAX_TRANSFER, |pipe| files.open.pipe(pipe).capacity() as u64);
    let bytes = fetch(files, cx, source, size.min(room), reading)?;
    if bytes.is_empty() {
        return Ok(0);
    }
    let count = put(files, cx, target, bytes.to_vec(), writing)?;
    consume(files, cx, source, count, reading);
    for (end, manner) in [(from, reading), (to, writing)] {
        if let Some(offset) = manner.offset {
            cx.write_fields(end.offset_address, 8, &[offset.wrapping_add(count)])?;
        }
    }
    Ok(count)
}
