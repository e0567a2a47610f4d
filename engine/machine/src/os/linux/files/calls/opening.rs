//! The calls that make, copy and close descriptors.

use std::sync::Arc;

use super::extent::note_resize;
use crate::base::Access;
use crate::os::context::Context;
use crate::os::host::errno::{EACCES, EBADF, EEXIST, EINVAL, EISDIR, ELOOP, ENOENT, ENOTDIR, ENXIO};
use crate::os::host::file::{FileType, Opening};
use crate::os::host::{FileRequest, open};
use crate::os::linux::files::Files;
use crate::os::linux::files::host::{Reply, ask_host, close_on_host};
use crate::os::linux::files::kernel_tree::{Node, Report, ReportKind};
use crate::os::linux::files::readiness::wait_for_host;
use crate::os::linux::files::resolve::{self, AT_FDCWD, Named, PathAt, Reached};
use crate::os::linux::files::state::{Counter, Descriptor, FileKind, HostFile, KernelFile, Key, Pipe};
use crate::os::linux::result::{Errno, Failure, SysResult, fail};
use crate::os::{Channel, Wait};

/// These flags act only while a file is opened, and `F_GETFL` does not give them.
const OPENING_FLAGS: u32 = open::CREATE | open::EXCLUSIVE | open::NO_CONTROLLING_TERMINAL | open::TRUNCATE;
/// Linux ignores every other bit of `open`'s flags.
const KNOWN_FLAGS: u32 = open::ACCESS | (2 * open::UNNAMED - open::CREATE);
/// The calls that make a pipe, a socket or a counter take these two flags.
pub(super) const COMMON_FLAGS: u32 = open::CLOSE_ON_EXEC | open::NON_BLOCKING;
pub(super) const SEAL_SEAL: u32 = 1;

/// Serves `openat`, with the flags that `flags` gives for the path.
pub(in crate::os) fn open_at(
    files: &mut Files,
    cx: &mut Context,
    at: PathAt,
    flags: impl FnOnce(&Context, &[u8]) -> u32,
    permissions: u32,
) -> SysResult<u64> {
    let path = resolve::read_path(files, cx, at)?;
    let flags = flags(cx, &path);
    open_path(files, cx, &path, flags, permissions)
}

/// Opens the file at a path, which may be relative to the working directory, and gives its descriptor.
pub(in crate::os) fn open_path(
    files: &mut Files,
    cx: &mut Context,
    path: &[u8],
    flags: u32,
    permissions: u32,
) -> SysResult<u64> {
    let flags = match flags & KNOWN_FLAGS {
        // `O_PATH` only names a file, so it neither creates nor truncates one.
        flags if flags & open::PATH != 0 => {
            flags & (open::PATH | open::DIRECTORY | open::NO_FOLLOW | open::CLOSE_ON_EXEC)
        }
        // As in Linux, `O_ASYNC` has an effect only through `fcntl`.
        flags => flags & !open::ASYNC | open::LARGE_FILE,
    };
    let has = |flag| flags & flag != 0;
    let is_bad_unnamed = has(open::UNNAMED) && (!has(open::DIRECTORY) || !has(open::ACCESS));
    if is_bad_unnamed || has(open::CREATE) && has(open::DIRECTORY) {
        return fail(EINVAL);
    }
    let path = resolve::absolute(files, cx, AT_FDCWD, path)?;
    files.free_descriptor(cx, 0)?;
    let permissions = permissions & 0o7777 & !files.process(cx).map_or(0, |process| process.umask);
    let is_exclusive = has(open::CREATE) && has(open::EXCLUSIVE);
    let named = Named::Path { path: path.clone(), follows: !has(open::NO_FOLLOW) && !is_exclusive };
    let reached =
        resolve::ask_about(files, cx, named.clone(), |target| FileRequest::Open { target, flags, permissions });
    let kind = match reached {
        Ok(Reached::Host(reply, earlier)) => return open_hosts(files, cx, &reply, earlier, flags),
        Ok(Reached::Node(..)) if is_exclusive => return fail(EEXIST),
        Ok(Reached::Node(path, node)) => open_node(cx, path, node, flags)?,
        Ok(Reached::Open(_)) if has(open::DIRECTORY) => return fail(ENOTDIR),
        Ok(Reached::Open(key)) => match files.open[key].kind.clone() {
            FileKind::Kernel(KernelFile { path, node, .. }) => open_node(cx, path.to_vec(), node, flags)?,
            kind @ (FileKind::Stream(_) | FileKind::Device(_) | FileKind::Fixed(_) | FileKind::Pipe { .. }) => kind,
            _ => return fail(ENXIO),
        },
        // One of the host's FIFOs has no reader yet.
        Err(Failure::Errno(Errno(ENXIO))) if !has(open::NON_BLOCKING) && is_fifo(files, cx, named)? => {
            return Err(wait_for_host(cx)?.into());
        }
        Err(Failure::Errno(Errno(ENOENT))) if path == b"/dev/tty" => return fail(ENXIO),
        Err(failure) => return Err(failure),
    };
    files.add(cx, kind, flags & !OPENING_FLAGS)
}

fn is_fifo(files: &Files, cx: &mut Context, named: Named) -> SysResult<bool> {
    let Reached::Host(reply, _) = resolve::ask_about(files, cx, named, FileRequest::Describe)? else {
        return Ok(false);
    };
    Ok(reply.description()?.0.file_type() == FileType::Fifo)
}

fn open_node(cx: &mut Context, path: Vec<u8>, node: Node, flags: u32) -> SysResult<FileKind> {
    let changes = flags & (open::ACCESS | open::TRUNCATE) != 0;
    match node {
        Node::Folder if changes || flags & open::CREATE != 0 => fail(EISDIR),
        Node::Text(_) | Node::Report(_) | Node::Device(_) | Node::Link(_) | Node::OpenFile(..)
            if flags & open::DIRECTORY != 0 =>
        {
            fail(ENOTDIR)
        }
        Node::Device(device) => Ok(FileKind::Device(device)),
        Node::Link(_) | Node::OpenFile(..) if flags & open::PATH == 0 => fail(ELOOP),
        Node::Text(_) | Node::Report(_)
            if changes && !matches!(node, Node::Report(Report { kind: ReportKind::Name, .. })) =>
        {
            cx.unsupported("writing to a file under `/proc` or `/sys`");
            fail(EACCES)
        }
        // The open file that such a link leads to may be closed while the link is still open.
        Node::OpenFile(target, _) => {
            Ok(FileKind::Kernel(KernelFile { path: path.into(), node: Node::Link(target), text: None }))
        }
        node => Ok(FileKind::Kernel(KernelFile { path: path.into(), node, text: None })),
    }
}

/// Gives a descriptor to a file that the host has opened, perhaps afresh from an `earlier` opening.
fn open_hosts(files: &mut Files, cx: &mut Context, reply: &Reply, earlier: Option<Key>, flags: u32) -> SysResult<u64> {
    let (Opening { handle, is_new, is_hosts }, (status, path)) = (Opening::decode(reply.value), reply.description()?);
    let mut file = HostFile::new(handle, status.id, status.file_type(), path.into(), is_hosts);
    if let Some(earlier) = earlier.and_then(|key| files.open[key].kind.host()) {
        file.path = earlier.path.clone();
        file.is_output = earlier.is_output;
    } else if flags & open::UNNAMED != 0 {
        file.path = [path, format!("/#{} (deleted)", status.inode).as_bytes()].concat().into();
    }
    if is_new {
        files.times.note_creation(file.id, cx.clock());
    } else if flags & open::TRUNCATE != 0 && file.file_type == FileType::File {
        note_resize(files, cx, file.id, 0)?;
    }
    let kind = if file.file_type == FileType::Fifo && !is_hosts && flags & open::PATH == 0 {
        let pipe = join_fifo(files, cx, file.id, flags).inspect_err(|_| close_on_host(cx, handle))?;
        FileKind::Pipe { pipe, fifo: Some(file) }
    } else {
        FileKind::Host(file)
    };
    files.add(cx, kind, flags & !OPENING_FLAGS)
}

/// Gives the pipe of a FIFO that only the guest's processes share. A writer waits for a reader. A reader does not wait
/// here for a writer, but in its first read.
fn join_fifo(files: &mut Files, cx: &mut Context, id: u64, flags: u32) -> SysResult<u64> {
    let channel = Channel::File(1 << 63 | id);
    let pipe = files.open.fifo(id);
    if flags & open::ACCESS == open::WRITE_ONLY && pipe.is_none_or(|pipe| files.open.pipe(pipe).is_broken()) {
        return if flags & open::NON_BLOCKING == 0 { Err(Wait::on([channel]).into()) } else { fail(ENXIO) };
    }
    if flags & open::ACCESS == open::ACCESS {
        return fail(EINVAL);
    }
    cx.wake(channel);
    match pipe {
        Some(pipe) => Ok(pipe),
        None => Ok(files.open.check_pipe_room(Pipe::DEFAULT_CAPACITY).map(|()| files.open.add_fifo(id))?),
    }
}

/// Serves `memfd_create`.
pub(in crate::os) fn open_memory(files: &mut Files, cx: &mut Context, name: u64, flags: u32) -> SysResult<u64> {
    const MFD_CLOEXEC: u32 = 1;
    /// These are `MFD_ALLOW_SEALING` and `MFD_NOEXEC_SEAL`, which implies it.
    const SEALABLE: u32 = 2 | 8;
    const MFD_HUGETLB: u32 = 4;
    const MFD_EXEC: u32 = 0x10;
    const MAX_NAME: usize = 249;
    if flags & MFD_HUGETLB != 0 {
        cx.unsupported("`memfd_create` with `MFD_HUGETLB`");
    }
    let name = cx.read_string(name, MAX_NAME + 1)?;
    if flags & !(MFD_CLOEXEC | SEALABLE | MFD_EXEC) != 0 || name.len() > MAX_NAME {
        return fail(EINVAL);
    }
    files.free_descriptor(cx, 0)?;
    let reply = ask_host(cx, FileRequest::OpenPrivate)??;
    let id = reply.description()?.0.id;
    let path = [b"/memfd:", &name[..], b" (deleted)"].concat().into();
    Arc::make_mut(&mut files.seals).insert(id, if flags & SEALABLE == 0 { SEAL_SEAL } else { 0 });
    files.times.note_creation(id, cx.clock());
    let file = HostFile::new(Opening::decode(reply.value).handle, id, FileType::File, path, false);
    let on_exec = if flags & MFD_CLOEXEC == 0 { 0 } else { open::CLOSE_ON_EXEC };
    files.add(cx, FileKind::Host(file), open::READ_WRITE | open::LARGE_FILE | on_exec)
}

/// Fails unless two descriptors can be made and written to `address`, for pipes with room for `capacity` bytes.
pub(super) fn check_room_for_pair(files: &Files, cx: &Context, address: u64, capacity: usize) -> SysResult<()> {
    files.free_descriptor(cx, files.free_descriptor(cx, 0)? + 1)?;
    files.open.check_pipe_room(capacity)?;
    Ok(cx.memory().check(Access::Write, address, 8)?)
}

/// Opens two files, and writes their descriptors to `address`.
pub(super) fn add_pair(
    files: &mut Files,
    cx: &mut Context,
    address: u64,
    ends: [(FileKind, u32); 2],
) -> SysResult<u64> {
    let mut fds = Vec::new();
    for (kind, flags) in ends {
        let fd = files.process_mut(cx).descriptors.lowest_free(0);
        let key = files.open.add(kind, flags & !open::CLOSE_ON_EXEC);
        files.process_mut(cx).descriptors.set(fd, Descriptor { key, closes_on_exec: flags & open::CLOSE_ON_EXEC != 0 });
        fds.push(fd.into());
    }
    cx.write_fields(address, 4, &fds)?;
    Ok(0)
}

/// Serves `pipe2`.
pub(in crate::os) fn pipe(files: &mut Files, cx: &mut Context, address: u64, flags: u32) -> SysResult<u64> {
    if flags & open::DIRECT != 0 {
        cx.unsupported("`pipe2` with `O_DIRECT`");
    }
    if flags & !COMMON_FLAGS != 0 {
        return fail(EINVAL);
    }
    check_room_for_pair(files, cx, address, Pipe::DEFAULT_CAPACITY)?;
    let pipe = files.open.add_pipe(Pipe::new(Pipe::DEFAULT_CAPACITY, false));
    add_pair(
        files,
        cx,
        address,
        [open::READ_ONLY, open::WRITE_ONLY].map(|end| (FileKind::Pipe { pipe, fifo: None }, flags | end)),
    )
}

/// Serves `eventfd2`.
pub(in crate::os) fn counter(files: &mut Files, cx: &mut Context, value: u32, flags: u32) -> SysResult<u64> {
    const EFD_SEMAPHORE: u32 = 1;
    if flags & !(COMMON_FLAGS | EFD_SEMAPHORE) != 0 {
        return fail(EINVAL);
    }
    let counter = Counter { value: value.into(), is_semaphore: flags & EFD_SEMAPHORE != 0 };
    files.add(cx, FileKind::Counter(counter), flags & COMMON_FLAGS | open::READ_WRITE)
}

/// Makes a duplicate on the lowest free descriptor from `least` up, and gives that.
pub(in crate::os) fn duplicate(
    files: &mut Files,
    cx: &mut Context,
    fd: u64,
    least: u32,
    closes_on_exec: bool,
) -> SysResult<u64> {
    let key = files.named(cx, fd)?;
    let free = files.free_descriptor(cx, least)?;
    Ok(files.assign(cx, free, Descriptor { key, closes_on_exec }))
}

/// Serves `dup3`, which first closes the descriptor `to` if it is open.
pub(in crate::os) fn duplicate_to(files: &mut Files, cx: &mut Context, fd: u64, to: u32, flags: u32) -> SysResult<u64> {
    if flags & !open::CLOSE_ON_EXEC != 0 || to == fd as u32 {
        return fail(EINVAL);
    }
    let key = files.named(cx, fd)?;
    if to >= Files::descriptor_limit(cx) {
        return fail(EBADF);
    }
    Ok(files.assign(cx, to, Descriptor { key, closes_on_exec: flags != 0 }))
}

/// Serves `close_range`.
pub(in crate::os) fn close_range(
    files: &mut Files,
    cx: &mut Context,
    first: u32,
    last: u32,
    flags: u32,
) -> SysResult<u64> {
    const CLOSE_RANGE_UNSHARE: u32 = 2;
    const CLOSE_RANGE_CLOEXEC: u32 = 4;
    if flags & !(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC) != 0 || first > last {
        return fail(EINVAL);
    }
    if flags & CLOSE_RANGE_UNSHARE != 0 && cx.cores().threads_of(cx.pid()).len() > 1 {
        cx.unsupported("`close_range` with `CLOSE_RANGE_UNSHARE` in a process that has several threads");
        return fail(EINVAL);
    }
    let only_marks = flags & CLOSE_RANGE_CLOEXEC != 0;
    let closed = files.process_mut(cx).descriptors.remove_where(|fd, descriptor| {
        let is_chosen = (first..=last).contains(&fd);
        descriptor.closes_on_exec |= is_chosen;
        is_chosen && !only_marks
    });
    for key in closed {
        files.release(cx, key);
    }
    Ok(0)
}
