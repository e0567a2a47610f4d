//! The calls that name a file by its path.
//!
//! A path is only joined to the folder that it is relative to. The host resolves it, and decides what the guest may
//! see.

use super::descriptors::FileKind;
use super::host::ask_host;
use super::stat::Stat;
use super::{Buffer, Files, rename};
use crate::os::context::Context;
use crate::os::host::errno::{EINVAL, ENAMETOOLONG, ENOENT, ENOTDIR, ERANGE};
use crate::os::host::{FileRequest, Renaming, open};
use crate::os::linux::result::{Errno, Failure, SysResult, fail};

/// This stands in the place of a folder's descriptor for the working directory.
pub(in crate::os::linux) const AT_FDCWD: u64 = -100i64 as u64;
const AT_SYMLINK_NOFOLLOW: u64 = 0x100;
const AT_EMPTY_PATH: u64 = 0x1000;
const AT_REMOVEDIR: u32 = 0x200;
const RENAME_NOREPLACE: u32 = 1;
const RENAME_EXCHANGE: u32 = 2;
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

impl Files {
    /// Reads a path from the guest, and joins it to the folder that it is relative to.
    fn read_path(&self, cx: &mut Context, at: PathAt) -> SysResult<Vec<u8>> {
        let path = cx.read_string(at.path, PATH_MAX)?;
        if path.is_empty() {
            return fail(ENOENT);
        }
        if path.len() == PATH_MAX {
            return fail(ENAMETOOLONG);
        }
        if path.starts_with(b"/") {
            return Ok(path);
        }
        let folder = if at.dir as i32 == AT_FDCWD as i32 {
            &self.directory
        } else {
            let FileKind::Host { path, .. } = &self.descriptors.get(at.dir)?.kind else { return fail(ENOTDIR) };
            path
        };
        Ok(if folder.is_empty() { path } else { [&folder[..], &path].join(&b'/') })
    }

    /// Serves `openat`.
    pub fn open_at(&mut self, cx: &mut Context, at: PathAt, flags: u32) -> SysResult<u64> {
        let path = self.read_path(cx, at)?;
        self.open(cx, path, flags)
    }

    /// Serves `mkdirat`.
    pub fn make_folder(&self, cx: &mut Context, at: PathAt) -> SysResult<u64> {
        let path = self.read_path(cx, at)?;
        Ok(ask_host(cx, FileRequest::MakeFolder(path))??.value)
    }

    /// Serves `unlinkat`.
    pub fn remove(&self, cx: &mut Context, at: PathAt, flags: u32) -> SysResult<u64> {
        if flags & !AT_REMOVEDIR != 0 {
            return fail(EINVAL);
        }
        let path = self.read_path(cx, at)?;
        Ok(ask_host(cx, FileRequest::Remove { path, is_folder: flags == AT_REMOVEDIR })??.value)
    }

    /// Serves `renameat2`.
    pub fn rename(&mut self, cx: &mut Context, from: PathAt, to: PathAt, flags: u32) -> SysResult<u64> {
        let how = match flags {
            0 => Renaming::Replace,
            RENAME_NOREPLACE => Renaming::NoReplace,
            RENAME_EXCHANGE => Renaming::Exchange,
            _ => return fail(EINVAL),
        };
        let from = self.read_path(cx, from)?;
        let to = self.read_path(cx, to)?;
        let held_paths = self.descriptors.paths_mut().chain([&mut self.directory]).collect();
        rename::rename(cx, from, to, how, held_paths)
    }

    /// Serves `readlinkat`. The target is cut to fit the `room` at `address`, and gets no terminator.
    pub fn read_link(&self, cx: &mut Context, at: PathAt, address: u64, room: i32) -> SysResult<u64> {
        let path = self.read_path(cx, at)?;
        if room <= 0 || self.special.find(&path).is_some() {
            return fail(EINVAL);
        }
        let target = ask_host(cx, FileRequest::ReadLink(path))??.bytes;
        let length = target.len().min(room as usize);
        cx.write_bytes(address, &target[..length])?;
        Ok(length as u64)
    }

    /// Serves `truncate`. The file is opened for the purpose, and is closed again even if it cannot be truncated.
    pub fn truncate_at(&self, cx: &mut Context, at: PathAt, size: u64) -> SysResult<u64> {
        let path = self.read_path(cx, at)?;
        let handle = ask_host(cx, FileRequest::Open { path, flags: open::WRITE_ONLY })??.value;
        let reply = self.truncate_handle(cx, handle, size)?;
        _ = ask_host(cx, FileRequest::Close(handle))?;
        Ok(reply?.value)
    }

    /// Describes the file at a path. With `AT_EMPTY_PATH`, an empty path stands for the descriptor `dir` itself.
    pub fn stat_at(&self, cx: &mut Context, at: PathAt, flags: u64) -> SysResult<Stat> {
        match self.read_path(cx, at) {
            Err(Failure::Errno(Errno(ENOENT))) if flags & AT_EMPTY_PATH != 0 => self.stat(cx, at.dir),
            path => self.stat_path(cx, path?, flags & AT_SYMLINK_NOFOLLOW == 0),
        }
    }

    fn stat_path(&self, cx: &mut Context, path: Vec<u8>, follows: bool) -> SysResult<Stat> {
        match self.special.find(&path) {
            Some(kind) => Ok(Stat::of_special_file(&kind)),
            None => Ok(Stat::of_host_file(&ask_host(cx, FileRequest::DescribePath { path, follows })??)),
        }
    }

    /// Serves `getcwd`, which gives the length of the path with its terminator.
    pub fn working_directory(&self, cx: &mut Context, buffer: Buffer) -> SysResult<u64> {
        let mut path = ask_host(cx, FileRequest::Resolve(self.directory.clone()))??.bytes.to_vec();
        path.push(0);
        if path.len() as u64 > buffer.size {
            return fail(ERANGE);
        }
        cx.write_bytes(buffer.address, &path)?;
        Ok(path.len() as u64)
    }

    /// Serves `chdir`.
    pub fn change_directory(&mut self, cx: &mut Context, at: PathAt) -> SysResult<u64> {
        let path = self.read_path(cx, at)?;
        if !self.stat_path(cx, path.clone(), true)?.is_folder() {
            return fail(ENOTDIR);
        }
        self.directory = ask_host(cx, FileRequest::Resolve(path))??.bytes.to_vec();
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::host::FileType;
    use crate::os::host::errno::EBADF;
    use crate::os::testing::{Bench, DATA};

    #[test]
    fn a_relative_path_starts_from_the_working_directory_or_an_open_folder() {
        let mut bench = Bench::new();
        bench.memory.write(DATA, b"sub").unwrap();
        bench.answer(0, &[FileType::Folder as u8]);
        bench.answer(0, b"/top/sub");
        let mut cx = bench.context();
        let mut files = Files::new(1);
        let from = |dir| PathAt { dir, path: DATA };
        assert_eq!(files.read_path(&mut cx, from(AT_FDCWD)).unwrap(), b"sub");
        files.change_directory(&mut cx, from(AT_FDCWD)).unwrap();
        assert_eq!(files.read_path(&mut cx, from(AT_FDCWD)).unwrap(), b"/top/sub/sub");

        let folder = files.open_special(FileKind::Host { handle: 0, path: b"/other".into() }, 0).unwrap();
        assert_eq!(files.read_path(&mut cx, from(folder)).unwrap(), b"/other/sub");
        assert_eq!(files.read_path(&mut cx, from(1)), fail(ENOTDIR));
        assert_eq!(files.read_path(&mut cx, from(99)), fail(EBADF));
    }
}
