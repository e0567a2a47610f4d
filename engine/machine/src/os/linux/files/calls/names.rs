//! The calls that make, remove, move and list names, and those on the working directory.

use std::sync::Arc;

use super::transfer::Buffer;
use crate::os::context::Context;
use crate::os::host::errno::{EACCES, EEXIST, EINVAL, ENOENT, ENOTDIR, EPERM, ERANGE, EXDEV};
use crate::os::host::file::{FileType, FolderEntry, IN_KERNEL, NewNode, Opening, Renaming, Target, permission};
use crate::os::host::{FileRequest, open};
use crate::os::linux::files::host::{ask_host, close_on_host};
use crate::os::linux::files::kernel_tree::Node;
use crate::os::linux::files::resolve::{self, AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, Named, PathAt, Reached};
use crate::os::linux::files::state::FileKind;
use crate::os::linux::files::{Files, kernel_paths};
use crate::os::linux::result::{Errno, Failure, SysResult, fail};

const AT_REMOVEDIR: u32 = 0x200;
const AT_SYMLINK_FOLLOW: u64 = 0x400;
const RENAME_NOREPLACE: u32 = 1;
const RENAME_EXCHANGE: u32 = 2;
const RENAME_WHITEOUT: u32 = 4;
/// A record of `getdents64` starts with an inode and the next position, of eight bytes each, its own length in two, and
/// a type in one.
const RECORD_HEADER: usize = 19;
const RECORD_ALIGN: usize = 8;

/// Serves `umask`.
pub(in crate::os) fn set_umask(files: &mut Files, cx: &Context, umask: u32) -> u64 {
    std::mem::replace(&mut files.process_mut(cx).umask, umask & 0o777).into()
}

fn masked(files: &Files, cx: &Context, permissions: u32) -> u32 {
    permissions & !files.process(cx).map_or(0, |process| process.umask)
}

fn make(files: &mut Files, cx: &mut Context, at: PathAt, node: NewNode) -> SysResult<u64> {
    let path = resolve::read_path(files, cx, at)?;
    let reply =
        resolve::ask_about_name(files, cx, path, EEXIST, |path| FileRequest::Make { path, node: node.clone() })?;
    files.times.note_creation(reply.description()?.0.id, cx.clock());
    Ok(0)
}

/// Serves `mkdirat`.
pub(in crate::os) fn make_folder(files: &mut Files, cx: &mut Context, at: PathAt, permissions: u32) -> SysResult<u64> {
    make(files, cx, at, NewNode::Folder { permissions: masked(files, cx, permissions & 0o1777) })
}

/// Serves `symlinkat`.
pub(in crate::os) fn make_link(files: &mut Files, cx: &mut Context, target: u64, at: PathAt) -> SysResult<u64> {
    match resolve::read_text(cx, target)? {
        target if target.is_empty() => fail(ENOENT),
        target => make(files, cx, at, NewNode::Link { target }),
    }
}

/// Serves `mknodat`. As for any user but root, it makes no device.
pub(in crate::os) fn make_node(files: &mut Files, cx: &mut Context, at: PathAt, mode: u32) -> SysResult<u64> {
    let permissions = masked(files, cx, mode & 0o7777);
    match FileType::of_mode(mode) {
        FileType::Fifo => make(files, cx, at, NewNode::Fifo { permissions }),
        FileType::Unknown if mode >> 12 & 0xf != 0 => fail(EINVAL),
        FileType::File | FileType::Unknown => {
            let (path, flags) = (resolve::read_path(files, cx, at)?, open::CREATE | open::EXCLUSIVE);
            let creation =
                |path| FileRequest::Open { target: Target::Path { path, follows: false }, flags, permissions };
            let reply = resolve::ask_about_name(files, cx, path, EEXIST, creation)?;
            close_on_host(cx, Opening::decode(reply.value).handle);
            files.times.note_creation(reply.description()?.0.id, cx.clock());
            Ok(0)
        }
        FileType::Socket => {
            cx.unsupported("a socket with a name");
            fail(EPERM)
        }
        FileType::Character | FileType::Block | FileType::Folder => fail(EPERM),
        FileType::Link => fail(EINVAL),
    }
}

/// The host cannot say which of a request's two paths has led into the kernel's tree, which is another file system.
fn across_trees<T>(result: SysResult<T>) -> SysResult<T> {
    result.map_err(|failure| if failure == Failure::Errno(Errno(IN_KERNEL)) { Errno(EXDEV).into() } else { failure })
}

/// Serves `linkat`.
pub(in crate::os) fn hard_link(
    files: &Files,
    cx: &mut Context,
    from: PathAt,
    to: PathAt,
    flags: u64,
) -> SysResult<u64> {
    let flags = u64::from(flags as u32);
    if flags & !(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) != 0 {
        return fail(EINVAL);
    }
    let no_follow = if flags & AT_SYMLINK_FOLLOW == 0 { AT_SYMLINK_NOFOLLOW } else { 0 };
    let named = resolve::read_name(files, cx, from, flags & AT_EMPTY_PATH | no_follow)?;
    let to = resolve::read_path(files, cx, to)?;
    let to = resolve::leave_kernel(files, cx, to, EXDEV)?;
    let from = match resolve::ask_about(files, cx, named, FileRequest::Describe)? {
        Reached::Host(_, Some(key)) => Target::Handle(files.open[key].kind.host().ok_or(Errno(EXDEV))?.handle),
        Reached::Host(reply, None) => Target::Path { path: reply.description()?.1.into(), follows: false },
        Reached::Node(..) | Reached::Open(_) => return fail(EXDEV),
    };
    across_trees(ask_host(cx, FileRequest::HardLink { from, to })?.map(|_| 0).map_err(Failure::from))
}

/// Serves `unlinkat`.
pub(in crate::os) fn remove_at(files: &Files, cx: &mut Context, at: PathAt, flags: u32) -> SysResult<u64> {
    if flags & !AT_REMOVEDIR != 0 {
        return fail(EINVAL);
    }
    let path = resolve::read_path(files, cx, at)?;
    remove(files, cx, &path, flags == AT_REMOVEDIR)
}

/// Removes a file or an empty folder, whose path may be relative to the working directory.
pub(in crate::os) fn remove(files: &Files, cx: &mut Context, path: &[u8], is_folder: bool) -> SysResult<u64> {
    let path = resolve::absolute(files, cx, AT_FDCWD, path)?;
    Ok(resolve::ask_about_name(files, cx, path, EACCES, |path| FileRequest::Remove { path, is_folder })?.value)
}

/// Serves `renameat2`.
pub(in crate::os) fn rename_at(
    files: &mut Files,
    cx: &mut Context,
    from: PathAt,
    to: PathAt,
    flags: u32,
) -> SysResult<u64> {
    let how = match flags {
        0 => Renaming::Replace,
        RENAME_NOREPLACE => Renaming::NoReplace,
        RENAME_EXCHANGE => Renaming::Exchange,
        _ => {
            if flags & !RENAME_NOREPLACE == RENAME_WHITEOUT {
                cx.unsupported("`renameat2` with `RENAME_WHITEOUT`");
            }
            return fail(EINVAL);
        }
    };
    let from = resolve::read_path(files, cx, from)?;
    let to = resolve::read_path(files, cx, to)?;
    rename(files, cx, [&from, &to], how)
}

/// Moves a file or a folder between two paths, which may be relative to the working directory.
///
/// Open files and working directories are remembered by their paths, so each that lies within what has moved follows.
pub(in crate::os) fn rename(files: &mut Files, cx: &mut Context, paths: [&[u8]; 2], how: Renaming) -> SysResult<u64> {
    let [from, to] = paths.map(|path| resolve::absolute(files, cx, AT_FDCWD, path));
    let from = resolve::leave_kernel(files, cx, from?, EXDEV)?;
    let to = resolve::leave_kernel(files, cx, to?, EXDEV)?;
    let reply = across_trees(ask_host(cx, FileRequest::Rename { from, to, how })?.map_err(Failure::from))?;
    let mut resolved = reply.bytes.split(|&byte| byte == 0);
    let (Some(from), Some(to)) = (resolved.next(), resolved.next()) else { return Ok(0) };
    let back = |path: &[u8]| moved_path(path, to, from).filter(|_| how == Renaming::Exchange);
    let moved = |path: &[u8]| moved_path(path, from, to).or_else(|| back(path));
    files.open.follow_rename(moved);
    for process in files.processes.values_mut() {
        if let Some(directory) = moved(&process.directory) {
            Arc::make_mut(process).directory = directory;
        }
        if let Some(program) = moved(&process.program) {
            Arc::make_mut(process).program = program;
        }
    }
    Ok(0)
}

/// Gives the new form of an absolute path, if it is `old` or lies within that.
pub(super) fn moved_path(path: &[u8], old: &[u8], new: &[u8]) -> Option<Arc<[u8]>> {
    let rest = path.strip_prefix(old)?;
    matches!(rest, [] | [b'/', ..]).then(|| [new, rest].concat().into())
}

/// Serves `readlinkat`. The target is cut to fit the buffer, and gets no terminator.
pub(in crate::os) fn read_link(files: &Files, cx: &mut Context, at: PathAt, buffer: Buffer) -> SysResult<u64> {
    if buffer.size as i32 <= 0 {
        return fail(EINVAL);
    }
    let may_be_empty = if at.dir as i32 == AT_FDCWD as i32 { 0 } else { AT_EMPTY_PATH };
    let named = resolve::read_name(files, cx, at, AT_SYMLINK_NOFOLLOW | may_be_empty)?;
    let target = match resolve::ask_about(files, cx, named, FileRequest::ReadLink)? {
        Reached::Host(reply, _) => reply.bytes.to_vec(),
        Reached::Node(_, node) => node.link_target().ok_or(Errno(EINVAL))?.into(),
        Reached::Open(key) => match &files.open[key].kind {
            FileKind::Kernel(file) => file.node.link_target().ok_or(Errno(ENOENT))?.into(),
            _ => return fail(ENOENT),
        },
    };
    let length = target.len().min(buffer.size as u32 as usize);
    cx.write_bytes(buffer.address, &target[..length])?;
    Ok(length as u64)
}

/// Serves `getdents64`, which fills a buffer with a folder's next entries.
pub(in crate::os) fn list(files: &mut Files, cx: &mut Context, fd: u64, buffer: Buffer) -> SysResult<u64> {
    let key = files.key(cx, fd)?;
    let folder = &files.open[key];
    let path = folder.folder_path().ok_or(Errno(ENOTDIR))?;
    let entries: Arc<[_]> = match (&folder.listing, &folder.kind) {
        (Some(entries), _) if folder.position > 0 => entries.clone(),
        (_, FileKind::Kernel(_)) => kernel_paths::list(files, cx, path)?.into(),
        _ => match ask_host(cx, FileRequest::List(path.to_vec()))? {
            // A link has taken the place of a folder that was removed.
            Err(Errno(IN_KERNEL)) => return fail(ENOENT),
            reply => FolderEntry::decode(&reply?.bytes).into(),
        },
    };
    let (records, position) = records(&entries, folder.position, buffer.size as u32 as usize)?;
    cx.write_bytes(buffer.address, &records)?;
    let folder = &mut files.open[key];
    folder.position = position;
    folder.listing = Some(entries);
    Ok(records.len() as u64)
}

/// Makes as many records as fit in `room` bytes, for the entries from the one at `position` on. It also gives the
/// position of the first entry that is left.
pub(super) fn records(entries: &[FolderEntry], mut position: u64, room: usize) -> Result<(Vec<u8>, u64), Errno> {
    let mut records = Vec::new();
    for entry in entries.get(position as usize..).unwrap_or_default() {
        let length = (RECORD_HEADER + entry.name.len() + 1).next_multiple_of(RECORD_ALIGN);
        let end = records.len() + length;
        if end > room {
            if records.is_empty() {
                return Err(Errno(EINVAL));
            }
            break;
        }
        position += 1;
        records.extend(entry.inode.to_le_bytes());
        records.extend(position.to_le_bytes());
        records.extend((length as u16).to_le_bytes());
        records.push(entry.file_type as u8);
        records.extend(&entry.name);
        records.resize(end, 0);
    }
    Ok((records, position))
}

/// Serves `getcwd`, which gives the length of the path with its terminator.
pub(in crate::os) fn working_directory(files: &Files, cx: &mut Context, buffer: Buffer) -> SysResult<u64> {
    let path = [&files.process(cx).ok_or(Errno(ENOENT))?.directory[..], &[0]].concat();
    if path.len() as u64 > buffer.size {
        return fail(ERANGE);
    }
    cx.write_bytes(buffer.address, &path)?;
    Ok(path.len() as u64)
}

/// Serves `chdir`.
pub(in crate::os) fn change_directory(files: &mut Files, cx: &mut Context, path: u64) -> SysResult<u64> {
    let path = resolve::read_path(files, cx, PathAt { dir: AT_FDCWD, path })?;
    enter(files, cx, Named::Path { path, follows: true })
}

/// Serves `fchdir`.
pub(in crate::os) fn change_to_open_directory(files: &mut Files, cx: &mut Context, fd: u64) -> SysResult<u64> {
    let path = files.open[files.named(cx, fd)?].folder_path().ok_or(Errno(ENOTDIR))?.to_vec();
    enter(files, cx, Named::Path { path, follows: true })
}

fn enter(files: &mut Files, cx: &mut Context, named: Named) -> SysResult<u64> {
    let directory = match resolve::ask_about(files, cx, named, FileRequest::Describe)? {
        Reached::Host(reply, _) if reply.description()?.0.file_type() == FileType::Folder => {
            let path = reply.description()?.1.to_vec();
            let target = Target::Path { path: path.clone(), follows: true };
            ask_host(cx, FileRequest::Access { target, permissions: permission::EXECUTE })??;
            path
        }
        Reached::Node(path, Node::Folder) => path,
        _ => return fail(ENOTDIR),
    };
    files.process_mut(cx).directory = directory.into();
    Ok(0)
}
