//! The calls on a file's position and size, and those that concern the disk beneath it.

use super::transfer::{SEAL_GROW, SEAL_SHRINK, SEAL_WRITES, exceed_size_limit, seals_of, size_of};
use crate::os::context::Context;
use crate::os::host::errno::{EACCES, EBADF, EFBIG, EINVAL, EISDIR, ENODEV, ENXIO, EOPNOTSUPP, EPERM, ESPIPE};
use crate::os::host::file::{FileType, Opening};
use crate::os::host::{FileRequest, open};
use crate::os::limits::RLIMIT_FSIZE;
use crate::os::linux::files::Files;
use crate::os::linux::files::host::{ask_host, close_on_host};
use crate::os::linux::files::kernel_tree::Node;
use crate::os::linux::files::resolve::{self, AT_FDCWD, PathAt, Reached};
use crate::os::linux::files::state::{FileKind, HostFile, Key};
use crate::os::linux::result::{Errno, Failure, SysResult, fail};

pub(in crate::os) const SEEK_SET: u32 = 0;
pub(super) const SEEK_CUR: u32 = 1;
const SEEK_END: u32 = 2;
const SEEK_DATA: u32 = 3;
const SEEK_HOLE: u32 = 4;

const FALLOC_FL_KEEP_SIZE: u32 = 1;
const FALLOC_FL_PUNCH_HOLE: u32 = 2;
const FALLOC_FL_ZERO_RANGE: u32 = 0x10;
/// `fallocate` zeroes bytes by writing them, and so takes at most this many.
const MAX_ZEROED: u64 = 1 << 30;

/// Gives the offset that `whence` stands for in a file, which is its start, its position or its end.
pub(super) fn origin(files: &Files, cx: &mut Context, key: Key, whence: u32) -> SysResult<u64> {
    match (whence, &files.open[key].kind) {
        (SEEK_SET, _) => Ok(0),
        (SEEK_CUR, FileKind::Host(file)) if file.is_stream() => {
            Ok(ask_host(cx, FileRequest::Seek { handle: file.handle, offset: 0, whence })??.value)
        }
        (SEEK_CUR, _) => Ok(files.open[key].position),
        (SEEK_END, FileKind::Host(file)) => size_of(cx, file),
        (SEEK_END, FileKind::Fixed(bytes)) => Ok(bytes.len() as u64),
        (SEEK_END, _) => Ok(0),
        _ => fail(EINVAL),
    }
}

/// Serves `lseek`. As Linux allows, all of a file counts as data, with one hole at its end.
pub(in crate::os) fn seek(files: &mut Files, cx: &mut Context, fd: u64, offset: i64, whence: u32) -> SysResult<u64> {
    let key = files.key(cx, fd)?;
    let stream = match &files.open[key].kind {
        _ if whence > SEEK_HOLE => return fail(EINVAL),
        FileKind::Stream(_) | FileKind::Pipe { .. } | FileKind::Socket(_) => return fail(ESPIPE),
        FileKind::Device(_) | FileKind::Counter(_) | FileKind::Timer(_) | FileKind::Epoll(_) => return Ok(0),
        FileKind::Host(file) if file.is_stream() => Some(file.handle),
        FileKind::Host(_) | FileKind::Kernel(_) | FileKind::Fixed(_) => None,
    };
    let (mut offset, mut whence) = (offset, whence);
    if matches!(whence, SEEK_DATA | SEEK_HOLE) {
        let size = origin(files, cx, key, SEEK_END)?;
        if offset as u64 >= size {
            return fail(ENXIO);
        }
        offset = if whence == SEEK_HOLE { size as i64 } else { offset };
        whence = SEEK_SET;
    }
    if let Some(handle) = stream {
        return Ok(ask_host(cx, FileRequest::Seek { handle, offset, whence })??.value);
    }
    let Some(position @ 0..) = (origin(files, cx, key, whence)? as i64).checked_add(offset) else {
        return fail(EINVAL);
    };
    files.open[key].position = position as u64;
    Ok(position as u64)
}

/// Notes that a file has been given a new size.
pub(super) fn note_resize(files: &mut Files, cx: &mut Context, id: u64, size: u64) -> SysResult<u64> {
    cx.memory_mut().shared_file_resized(id, size)?;
    files.times.note_write(id, cx.clock());
    Ok(0)
}

/// Has the host set a file's size, unless a limit or a seal forbids that.
fn ask_to_resize(files: &Files, cx: &mut Context, file: &HostFile, size: u64) -> SysResult<()> {
    let (limit, seals) = (cx.limit(RLIMIT_FSIZE), seals_of(files, file));
    if size > limit || seals & (SEAL_GROW | SEAL_SHRINK) != 0 {
        let old = size_of(cx, file)?;
        if size > old.max(limit) {
            return exceed_size_limit(cx);
        }
        if size > old && seals & SEAL_GROW != 0 || size < old && seals & SEAL_SHRINK != 0 {
            return fail(EPERM);
        }
    }
    ask_host(cx, FileRequest::Truncate { handle: file.handle, size })??;
    Ok(())
}

/// Serves `ftruncate`.
pub(in crate::os) fn truncate(files: &mut Files, cx: &mut Context, fd: u64, size: u64) -> SysResult<u64> {
    if (size as i64) < 0 {
        return fail(EINVAL);
    }
    let opened = &files.open[files.key(cx, fd)?];
    let regular = opened.kind.host().filter(|file| file.file_type == FileType::File && opened.is_writable());
    let file = regular.ok_or(Errno(EINVAL))?;
    ask_to_resize(files, cx, file, size)?;
    note_resize(files, cx, file.id, size)
}

/// Serves `truncate`. The file is opened for the purpose, and is closed again even if it cannot be truncated.
pub(in crate::os) fn truncate_at(files: &mut Files, cx: &mut Context, path: u64, size: u64) -> SysResult<u64> {
    if (size as i64) < 0 {
        return fail(EINVAL);
    }
    let named = resolve::read_name(files, cx, PathAt { dir: AT_FDCWD, path }, 0)?;
    let opening = |target| FileRequest::Open { target, flags: open::WRITE_ONLY, permissions: 0 };
    let reply = match resolve::ask_about(files, cx, named, opening)? {
        Reached::Host(reply, _) => reply,
        Reached::Node(_, Node::Folder) => return fail(EISDIR),
        Reached::Node(_, Node::Text(_) | Node::Report(_)) => return fail(EACCES),
        Reached::Node(..) | Reached::Open(_) => return fail(EINVAL),
    };
    let (Opening { handle, is_hosts, .. }, (status, path)) = (Opening::decode(reply.value), reply.description()?);
    let file = HostFile::new(handle, status.id, status.file_type(), path.into(), is_hosts);
    let resized = if file.file_type == FileType::File { ask_to_resize(files, cx, &file, size) } else { fail(EINVAL) };
    if !matches!(resized, Err(Failure::Unserved(_))) {
        close_on_host(cx, handle);
    }
    resized?;
    note_resize(files, cx, file.id, size)
}

/// Serves `fallocate`. It sets a file's size and contents as Linux does, but reserves no room on the host's disk.
pub(in crate::os) fn allocate(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    mode: u32,
    offset: u64,
    length: u64,
) -> SysResult<u64> {
    let opened = &files.open[files.key(cx, fd)?];
    if (offset as i64) < 0 || length as i64 <= 0 {
        return fail(EINVAL);
    }
    let (keeps_size, zeroes) = (mode & FALLOC_FL_KEEP_SIZE != 0, mode & !FALLOC_FL_KEEP_SIZE != 0);
    match mode & !FALLOC_FL_KEEP_SIZE {
        0 | FALLOC_FL_ZERO_RANGE => {}
        FALLOC_FL_PUNCH_HOLE if keeps_size => {}
        FALLOC_FL_PUNCH_HOLE => return fail(EOPNOTSUPP),
        _ => {
            cx.unsupported(format!("`fallocate` with the mode {mode:#x}"));
            return fail(EOPNOTSUPP);
        }
    }
    let file = match &opened.kind {
        _ if !opened.is_writable() => return fail(EBADF),
        FileKind::Host(file) if file.file_type == FileType::File => file.clone(),
        FileKind::Pipe { .. } | FileKind::Host(HostFile { file_type: FileType::Fifo, .. }) => return fail(ESPIPE),
        _ => return fail(ENODEV),
    };
    let end = (offset as i64).checked_add(length as i64).ok_or(Errno(EFBIG))? as u64;
    let old_size = size_of(cx, &file)?;
    let zeroed = if zeroes { end.min(old_size).saturating_sub(offset) } else { 0 };
    if zeroes && seals_of(files, &file) & SEAL_WRITES != 0 {
        return fail(EPERM);
    }
    if zeroed > MAX_ZEROED {
        cx.unsupported("`fallocate` that zeroes more than 1 GiB");
        return fail(EOPNOTSUPP);
    }
    let size = if keeps_size { old_size } else { old_size.max(end) };
    if size > old_size {
        ask_to_resize(files, cx, &file, size)?;
    }
    if zeroed > 0 {
        let zeros = vec![0; zeroed as usize];
        ask_host(cx, FileRequest::Write { handle: file.handle, offset: Some(offset), bytes: zeros.clone() })??;
        cx.memory_mut().shared_file_written(file.id, offset, &zeros)?;
    }
    note_resize(files, cx, file.id, size)
}

/// Serves `fsync` and its like.
pub(in crate::os) fn sync(files: &Files, cx: &mut Context, fd: u64) -> SysResult<u64> {
    match &files.open[files.key(cx, fd)?].kind {
        FileKind::Host(file) if file.is_hosts => Ok(ask_host(cx, FileRequest::Sync(file.handle))??.value),
        FileKind::Host(_) => Ok(0),
        _ => fail(EINVAL),
    }
}

/// Serves `fadvise64` and `readahead`. Advice has no effect that a program could see, so it is only checked.
pub(in crate::os) fn advise(files: &Files, cx: &Context, fd: u64, length: u64, advice: u32) -> SysResult<u64> {
    const POSIX_FADV_NOREUSE: u32 = 5;
    match files.open[files.key(cx, fd)?].kind {
        FileKind::Pipe { .. } | FileKind::Host(HostFile { file_type: FileType::Fifo, .. }) => fail(ESPIPE),
        _ if advice > POSIX_FADV_NOREUSE || (length as i64) < 0 => fail(EINVAL),
        _ => Ok(0),
    }
}
