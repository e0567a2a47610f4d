//! Takes a path from the guest to the file that it names, which is either the host's or the machine's own.
//!
//! The host resolves every path outside the kernel's tree, and decides what the guest may see. A path may pass between
//! the two several times, as `/dev/stdout` and `/proc/self/cwd/a` do.

use super::Files;
use super::host::Reply;
use super::kernel_paths::{self, MAX_LINKS, Walked, is_in_kernel};
use super::kernel_tree::Node;
use super::state::Key;
use crate::os::context::Context;
use crate::os::host::errno::{EACCES, EINVAL, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR};
use crate::os::host::file::{IN_KERNEL, Target};
use crate::os::host::{FileRequest, Request};
use crate::os::linux::result::{Errno, SysResult, fail};

/// This stands in the place of a folder's descriptor for the working directory.
pub(in crate::os) const AT_FDCWD: u64 = -100i64 as u64;
pub(super) const AT_SYMLINK_NOFOLLOW: u64 = 0x100;
pub(super) const AT_EMPTY_PATH: u64 = 0x1000;
/// Linux's limit on the length of a path, with its terminator.
const PATH_MAX: usize = 4096;

/// A path as calls such as `openat` take it.
#[derive(Clone, Copy)]
pub(in crate::os) struct PathAt {
    /// The descriptor of the folder that a relative path starts from, or [`AT_FDCWD`].
    pub dir: u64,
    /// The address of the path's text.
    pub path: u64,
}

/// The file that a call names.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Named {
    /// The path is absolute. With `follows`, a link at its end stands for what it leads to.
    Path {
        path: Vec<u8>,
        follows: bool,
    },
    Open(Key),
}

/// Where a request about a file has ended up.
pub(super) enum Reached {
    /// The file is the host's, and this is its reply. If the file was named as an open one, that comes with it.
    Host(Reply, Option<Key>),
    /// The file is this node of the kernel's tree, which has this path.
    Node(Vec<u8>, Node),
    /// The file is an open one that the host does not know.
    Open(Key),
}

/// Reads the text of a path from the guest.
pub(super) fn read_text(cx: &mut Context, address: u64) -> SysResult<Vec<u8>> {
    let text = cx.read_string(address, PATH_MAX)?;
    if text.len() == PATH_MAX { fail(ENAMETOOLONG) } else { Ok(text) }
}

/// Makes a path absolute, by joining it to the folder that it is relative to.
pub(super) fn absolute(files: &Files, cx: &Context, dir: u64, path: &[u8]) -> Result<Vec<u8>, Errno> {
    match path {
        [] => return Err(Errno(ENOENT)),
        [b'/', ..] => return Ok(path.into()),
        _ => {}
    }
    let folder = if dir as i32 == AT_FDCWD as i32 {
        &files.process(cx).ok_or(Errno(ENOENT))?.directory
    } else {
        files.open[files.named(cx, dir)?].folder_path().ok_or(Errno(ENOTDIR))?
    };
    Ok([folder.strip_suffix(b"/").unwrap_or(folder), path].join(&b'/'))
}

/// Reads a path from the guest, and makes it absolute.
pub(super) fn read_path(files: &Files, cx: &mut Context, at: PathAt) -> SysResult<Vec<u8>> {
    let path = read_text(cx, at.path)?;
    Ok(absolute(files, cx, at.dir, &path)?)
}

/// Reads which file a call names. Its flags may be `AT_SYMLINK_NOFOLLOW`, and `AT_EMPTY_PATH`, with which an empty path
/// stands for `dir` itself.
pub(super) fn read_name(files: &Files, cx: &mut Context, at: PathAt, flags: u64) -> SysResult<Named> {
    let flags = u64::from(flags as u32);
    if flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 {
        return fail(EINVAL);
    }
    let mut path = read_text(cx, at.path)?;
    if path.is_empty() && flags & AT_EMPTY_PATH != 0 {
        if at.dir as i32 != AT_FDCWD as i32 {
            return Ok(Named::Open(files.named(cx, at.dir)?));
        }
        path.push(b'.');
    }
    Ok(Named::Path { path: absolute(files, cx, at.dir, &path)?, follows: flags & AT_SYMLINK_NOFOLLOW == 0 })
}

/// Follows a name to its file. If that is the host's, it makes the `request` about it.
pub(super) fn ask_about(
    files: &Files,
    cx: &mut Context,
    mut named: Named,
    request: impl Fn(Target) -> FileRequest,
) -> SysResult<Reached> {
    for _ in 0..MAX_LINKS {
        let (path, follows) = match named {
            Named::Path { path, follows } => (path, follows),
            Named::Open(key) => {
                let Some(file) = files.open[key].kind.host() else { return Ok(Reached::Open(key)) };
                let answer = cx.ask(Request::File(request(Target::Handle(file.handle))))?;
                return Ok(Reached::Host(Reply::of(answer)?, Some(key)));
            }
        };
        named = if is_in_kernel(&path) {
            match kernel_paths::walk(files, cx, &path, follows)? {
                Walked::Node(path, node) => return Ok(Reached::Node(path, node)),
                Walked::Open(key) => Named::Open(key),
                Walked::Out(path) => Named::Path { path, follows },
            }
        } else {
            let answer = cx.ask(Request::File(request(Target::Path { path, follows })))?;
            if answer.value != Some(-IN_KERNEL) {
                return Ok(Reached::Host(Reply::of(answer)?, None));
            }
            Named::Path { path: answer.bytes.to_vec(), follows }
        };
    }
    fail(ELOOP)
}

/// Makes a request about a name that is to be made or removed. It fails with `in_kernel` if the name is in the kernel's
/// tree, which nobody can change.
pub(super) fn ask_about_name(
    files: &Files,
    cx: &mut Context,
    path: Vec<u8>,
    in_kernel: i64,
    request: impl Fn(Vec<u8>) -> FileRequest,
) -> SysResult<Reply> {
    let by_path = |target| match target {
        Target::Path { path, .. } => request(path),
        // Only a link that is followed leads to an open file.
        Target::Handle(handle) => FileRequest::Describe(Target::Handle(handle)),
    };
    match ask_about(files, cx, Named::Path { path, follows: false }, by_path)? {
        Reached::Host(reply, None) => Ok(reply),
        Reached::Node(..) => fail(in_kernel),
        Reached::Host(_, Some(_)) | Reached::Open(_) => fail(EACCES),
    }
}

/// Gives the form that a path has once it has left the kernel's tree, for a request that has another path too.
pub(super) fn leave_kernel(files: &Files, cx: &mut Context, path: Vec<u8>, in_kernel: i64) -> SysResult<Vec<u8>> {
    if !is_in_kernel(&path) {
        return Ok(path);
    }
    match kernel_paths::walk(files, cx, &path, false) {
        Ok(Walked::Out(path)) => Ok(path),
        _ => fail(in_kernel),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::Unserved;
    use crate::os::host::errno::EBADF;
    use crate::os::linux::files::kernel_tree::Device;
    use crate::os::linux::result::Failure;
    use crate::os::testing::Bench;

    fn describe(bench: &mut Bench, path: &str) -> SysResult<Reached> {
        let named = Named::Path { path: path.into(), follows: true };
        ask_about(&Files::new(1), &mut bench.context(), named, FileRequest::Describe)
    }

    #[test]
    fn a_relative_path_starts_from_the_working_directory_or_an_open_folder() {
        let mut bench = Bench::new();
        let (files, cx) = (Files::new(1), bench.context());
        let from = |dir| absolute(&files, &cx, dir, b"sub");
        assert_eq!([AT_FDCWD, 1, 99].map(from), [Ok(b"/sub".into()), Err(Errno(ENOTDIR)), Err(Errno(EBADF))]);
    }

    #[test]
    fn a_path_passes_between_the_kernels_tree_and_the_hosts() {
        let mut bench = Bench::new();
        let target = Target::Path { path: b"/etc/link".into(), follows: true };
        let asking = Failure::Unserved(Unserved::Request(Request::File(FileRequest::Describe(target))));
        assert_eq!(describe(&mut bench, "/proc/self/task/../root/etc/link").err(), Some(asking));
        bench.answer(-IN_KERNEL, b"/sys/../dev/zero");
        assert!(matches!(describe(&mut bench, "/etc/link"), Ok(Reached::Node(_, Node::Device(Device::Zero)))));
        assert!(matches!(describe(&mut bench, "/dev/stdout"), Ok(Reached::Open(_))));
        assert_eq!(describe(&mut bench, "/dev/null/").err(), Some(Errno(ENOTDIR).into()));
    }
}
