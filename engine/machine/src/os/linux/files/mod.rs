//! The process's files. This file has the calls on open descriptors, and `paths.rs` has those that name a file.
//!
//! A call is served again from its start after each answer from the host. So each one asks before it changes anything
//! that a second attempt would read.

mod descriptors;
mod host;
mod listing;
mod paths;
mod rename;
mod special;
mod stat;

use std::sync::Arc;

pub(in crate::os) use descriptors::FileKind;
pub(super) use descriptors::MAX_OPEN;
pub(in crate::os) use host::{ask_host, close_on_host};
pub(super) use paths::{AT_FDCWD, PathAt};

use super::result::{Errno, SysResult, fail};
use crate::base::Access;
use crate::memory::FileContents;
use crate::os::context::{Context, Served};
use crate::os::host::errno::{EACCES, EBADF, EINVAL, EMFILE, ENODEV, ENOTDIR, ESPIPE};
use crate::os::host::{FileRequest, open};
use descriptors::Descriptors;
use host::Reply;
use special::SpecialFiles;
use stat::Stat;

/// A longer read or write is a short one, as Linux allows.
const MAX_TRANSFER: u64 = 1 << 30;
/// The most buffers that `readv` and `writev` take.
const IOV_MAX: u64 = 1024;

pub(in crate::os) const SEEK_SET: u64 = 0;
const SEEK_CUR: u64 = 1;
const SEEK_END: u64 = 2;

const F_DUPFD: u64 = 0;
const F_GETFL: u64 = 3;
const F_SETFL: u64 = 4;
const F_DUPFD_CLOEXEC: u64 = 1030;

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
            buffers.push(Self { address, size });
        }
        Ok(buffers)
    }
}

/// The open files and the working directory of a process.
#[derive(Clone, PartialEq)]
pub(in crate::os) struct Files {
    descriptors: Descriptors,
    /// The working directory. If the path is relative, it is so to the host's own, and at first it is empty.
    directory: Vec<u8>,
    /// How many bytes of standard input have been read, through any descriptor.
    input_read: u64,
    special: SpecialFiles,
    /// Whether any file has been mapped.
    has_mapped: bool,
}

impl Files {
    /// Starts with the three standard streams open, on a system with this many processors.
    pub fn new(processors: usize) -> Self {
        Self {
            descriptors: Descriptors::standard(),
            directory: Vec::new(),
            input_read: 0,
            special: SpecialFiles::new(processors),
            has_mapped: false,
        }
    }

    /// Opens a file that is not the host's, and gives its descriptor.
    pub fn open_special(&mut self, kind: FileKind, flags: u32) -> SysResult<u64> {
        Ok(self.descriptors.add(kind, flags)?)
    }

    /// Opens the file at a path, and gives its descriptor.
    pub fn open(&mut self, cx: &mut Context, path: Vec<u8>, flags: u32) -> SysResult<u64> {
        // `O_PATH` only names a file, so it neither creates nor truncates one.
        let flags = if flags & open::PATH == 0 { flags } else { flags & (open::DIRECTORY | open::NO_FOLLOW) };
        let kind = if self.descriptors.is_full() {
            Err(Errno(EMFILE))
        } else if let Some(kind) = self.special.find(&path) {
            Ok(kind)
        } else {
            let reply = ask_host(cx, FileRequest::Open { path: path.clone(), flags })?;
            reply.map(|reply| FileKind::Host { handle: reply.value, path })
        };
        if flags & open::TRUNCATE != 0
            && let Ok(FileKind::Host { handle, .. }) = kind
            && let Some(id) = shared_id(cx, self.has_mapped, handle)?
        {
            cx.memory_mut().shared_file_resized(id, 0)?;
        }
        Ok(self.descriptors.add(kind?, flags)?)
    }

    pub fn fork(&mut self, _parent: crate::base::ProcessId, _child: crate::base::ProcessId) {}

    pub fn exec(&mut self, _: &mut Context, _old: crate::base::ProcessId, _new: crate::base::ProcessId, _path: &[u8]) {}

    pub fn exit(&mut self, _: &mut Context, _process: crate::base::ProcessId) {}

    pub fn read_executable(
        &mut self,
        cx: &mut Context,
        at: PathAt,
        _flags: u64,
    ) -> SysResult<(Vec<u8>, crate::memory::FileContents)> {
        let path = cx.read_string(at.path, 4096)?;
        self.load(cx, &path)
    }

    pub fn close(&mut self, cx: &mut Context, fd: u64) -> SysResult<u64> {
        if let Some(handle) = self.descriptors.handle_held_only_by(fd) {
            _ = ask_host(cx, FileRequest::Close(handle))?;
        }
        self.descriptors.remove(fd)?;
        Ok(0)
    }

    /// Serves `dup`.
    pub fn duplicate(&mut self, fd: u64) -> SysResult<u64> {
        Ok(self.descriptors.duplicate(fd, 0)?)
    }

    /// Serves `dup3`, which first closes the descriptor `to` if it is open.
    pub fn duplicate_to(&mut self, cx: &mut Context, fd: u64, to: u64) -> SysResult<u64> {
        self.descriptors.get(fd)?;
        if to >= MAX_OPEN {
            return fail(EBADF);
        }
        if to == fd {
            return fail(EINVAL);
        }
        if self.descriptors.get(to).is_ok() {
            self.close(cx, to)?;
        }
        Ok(self.descriptors.duplicate(fd, to)?)
    }

    /// Serves `fcntl`.
    pub fn control(&mut self, fd: u64, command: u64, argument: u64) -> SysResult<u64> {
        let file = self.descriptors.get_mut(fd)?;
        match command {
            F_DUPFD | F_DUPFD_CLOEXEC => Ok(self.descriptors.duplicate(fd, argument)?),
            F_GETFL => Ok((file.flags & (open::ACCESS | open::APPEND)).into()),
            F_SETFL => {
                file.flags = file.flags & !open::APPEND | argument as u32 & open::APPEND;
                Ok(0)
            }
            // The other commands concern other processes, of which there are none.
            _ => Ok(0),
        }
    }

    /// Says whether a descriptor is open on one of the three standard streams.
    pub fn is_stream(&self, fd: u64) -> bool {
        self.descriptors.get(fd).is_ok_and(|file| file.kind.is_stream())
    }

    /// Reads up to `size` bytes of a file. With no `offset`, it reads at the file's position and moves that on.
    pub fn read_bytes(&mut self, cx: &mut Context, fd: u64, size: u64, offset: Option<u64>) -> SysResult<Arc<Vec<u8>>> {
        let file = self.descriptors.get_mut(fd)?;
        if file.access() == open::WRITE_ONLY {
            return fail(EBADF);
        }
        let start = offset.unwrap_or(file.position);
        let size = size.min(MAX_TRANSFER);
        let bytes = match file.kind {
            FileKind::Host { handle, .. } => {
                let mut bytes = ask_host(cx, FileRequest::Read { handle, offset: start, size })??.bytes;
                if let Some(id) = shared_id(cx, self.has_mapped, handle)? {
                    cx.memory().overlay_shared_file(id, start, &mut Arc::make_mut(&mut bytes)[..]);
                }
                bytes
            }
            FileKind::Fixed(ref all) => {
                Arc::new(all.iter().skip(start as usize).take(size as usize).copied().collect())
            }
            FileKind::Random => Arc::new(self.special.random_bytes(size)),
            FileKind::Stdin | FileKind::Stdout | FileKind::Stderr => {
                if offset.is_some() {
                    return fail(ESPIPE);
                }
                let bytes = ask_host(cx, FileRequest::Input { offset: self.input_read, size })??.bytes;
                self.input_read += bytes.len() as u64;
                bytes
            }
        };
        if offset.is_none() {
            file.position = start.saturating_add(bytes.len() as u64);
        }
        Ok(bytes)
    }

    /// Fills buffers from a file, in order, and gives the number of bytes. `offset` is as for [`Self::read_bytes`].
    pub fn read(&mut self, cx: &mut Context, fd: u64, buffers: &[Buffer], offset: Option<u64>) -> SysResult<u64> {
        for buffer in buffers {
            cx.memory().check(Access::Write, buffer.address, buffer.size)?;
        }
        let size = buffers.iter().map(|buffer| buffer.size).fold(0, u64::saturating_add);
        let bytes = self.read_bytes(cx, fd, size, offset)?;
        let mut rest = &bytes[..];
        for buffer in buffers {
            let (piece, after) = rest.split_at(rest.len().min(buffer.size as usize));
            cx.write_bytes(buffer.address, piece)?;
            rest = after;
        }
        Ok(bytes.len() as u64)
    }

    /// Serves `getrandom`, which draws from the same source as `/dev/urandom`.
    pub fn read_random(&mut self, cx: &mut Context, buffer: Buffer) -> SysResult<u64> {
        let size = buffer.size.min(special::MAX_RANDOM);
        cx.memory().check(Access::Write, buffer.address, size)?;
        cx.write_bytes(buffer.address, &self.special.random_bytes(size))?;
        Ok(size)
    }

    /// Writes buffers to a file, in order, and gives the number of bytes. With no `offset`, it writes at the file's
    /// position and moves that on.
    pub fn write(&mut self, cx: &mut Context, fd: u64, buffers: &[Buffer], offset: Option<u64>) -> SysResult<u64> {
        let file = self.descriptors.get_mut(fd)?;
        if file.access() == open::READ_ONLY {
            return fail(EBADF);
        }
        let mut bytes = Vec::new();
        for buffer in buffers {
            bytes.extend(cx.read_bytes(buffer.address, buffer.size.min(MAX_TRANSFER - bytes.len() as u64))?);
        }
        let size = bytes.len() as u64;
        match file.kind {
            FileKind::Host { handle, .. } => {
                // On Linux, even `pwrite` appends to a file that was opened for that.
                let start = (file.flags & open::APPEND == 0).then_some(offset.unwrap_or(file.position));
                let end = ask_host(cx, FileRequest::Write { handle, offset: start, bytes: bytes.clone() })??.value;
                if let Some(id) = shared_id(cx, self.has_mapped, handle)? {
                    cx.memory_mut().shared_file_written(id, end.saturating_sub(size), &bytes)?;
                }
                if offset.is_none() {
                    file.position = end;
                }
            }
            FileKind::Stdout => cx.print(false, &bytes)?,
            FileKind::Stderr => cx.print(true, &bytes)?,
            FileKind::Stdin | FileKind::Fixed(_) | FileKind::Random => {}
        }
        Ok(size)
    }

    /// Moves a file's position, and gives the new one.
    pub fn seek(&mut self, cx: &mut Context, fd: u64, offset: i64, whence: u64) -> SysResult<u64> {
        let file = self.descriptors.get(fd)?;
        if file.kind.is_stream() {
            return fail(ESPIPE);
        }
        let base = match whence {
            SEEK_SET => 0,
            SEEK_CUR => file.position,
            SEEK_END => self.stat(cx, fd)?.size(),
            _ => return fail(EINVAL),
        };
        let Some(position @ 0..) = (base as i64).checked_add(offset) else { return fail(EINVAL) };
        self.descriptors.get_mut(fd)?.position = position as u64;
        Ok(position as u64)
    }

    /// Serves `ftruncate`.
    pub fn truncate(&self, cx: &mut Context, fd: u64, size: u64) -> SysResult<u64> {
        let file = self.descriptors.get(fd)?;
        match (&file.kind, file.access()) {
            (&FileKind::Host { handle, .. }, open::WRITE_ONLY | open::READ_WRITE) => {
                Ok(self.truncate_handle(cx, handle, size)??.value)
            }
            _ => fail(EINVAL),
        }
    }

    fn truncate_handle(&self, cx: &mut Context, handle: u64, size: u64) -> Served<Result<Reply, Errno>> {
        let reply = ask_host(cx, FileRequest::Truncate { handle, size })?;
        if reply.is_ok()
            && let Some(id) = shared_id(cx, self.has_mapped, handle)?
        {
            cx.memory_mut().shared_file_resized(id, size)?;
        }
        Ok(reply)
    }

    /// Describes an open file.
    pub fn stat(&self, cx: &mut Context, fd: u64) -> SysResult<Stat> {
        match self.descriptors.get(fd)?.kind {
            FileKind::Host { handle, .. } => Ok(Stat::of_host_file(&ask_host(cx, FileRequest::Describe(handle))??)),
            ref special => Ok(Stat::of_special_file(special)),
        }
    }

    /// Serves `getdents64`, which fills a buffer with a folder's next entries.
    pub fn list(&mut self, cx: &mut Context, fd: u64, buffer: Buffer) -> SysResult<u64> {
        let folder = self.descriptors.get_mut(fd)?;
        let FileKind::Host { path, .. } = &folder.kind else { return fail(ENOTDIR) };
        let entries = match &folder.listing {
            Some(entries) if folder.position > 0 => entries.clone(),
            _ => ask_host(cx, FileRequest::List(path.clone()))??.bytes,
        };
        let (records, position) = listing::records(&entries, folder.position, buffer.size)?;
        cx.write_bytes(buffer.address, &records)?;
        folder.position = position;
        folder.listing = Some(entries);
        Ok(records.len() as u64)
    }

    /// Says what a mapping of a descriptor would hold.
    pub fn mappable(&mut self, cx: &mut Context, fd: u64) -> SysResult<Mappable> {
        let file = self.descriptors.get(fd)?;
        let FileKind::Host { handle, ref path } = file.kind else { return fail(ENODEV) };
        let (is_readable, is_writable) = (file.access() != open::WRITE_ONLY, file.access() != open::READ_ONLY);
        let mappable =
            Mappable::File { handle, id: file_id(cx, handle)??, path: path.clone(), is_readable, is_writable };
        self.has_mapped = true;
        Ok(mappable)
    }

    /// Gives the absolute path and the contents of the regular file at a path.
    pub fn load(&self, cx: &mut Context, path: &[u8]) -> SysResult<(Vec<u8>, FileContents)> {
        Ok((path.into(), ask_host(cx, FileRequest::Load(path.into()))??.file.ok_or(Errno(EACCES))?))
    }
}

/// What lies behind a descriptor that is to be mapped.
pub(in crate::os) enum Mappable {
    Zeros,
    File { handle: u64, id: u64, path: Vec<u8>, is_readable: bool, is_writable: bool },
}

fn file_id(cx: &mut Context, handle: u64) -> Served<Result<u64, Errno>> {
    let reply = ask_host(cx, FileRequest::Describe(handle))?;
    Ok(reply.map(|reply| reply.bytes.last_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))))
}

/// Gives the number of a handle's file, if that has a shared mapping.
fn shared_id(cx: &mut Context, has_mapped: bool, handle: u64) -> Served<Option<u64>> {
    let id = if has_mapped { file_id(cx, handle)?.ok() } else { None };
    Ok(id.filter(|&id| cx.memory().is_shared_file(id)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::Unserved;
    use crate::os::host::Request;
    use crate::os::testing::{Bench, DATA};

    fn asking(request: FileRequest) -> SysResult<u64> {
        Err(Unserved::Request(Request::File(request)).into())
    }

    #[test]
    fn a_read_that_waits_for_the_host_changes_nothing_until_it_is_answered() {
        let mut bench = Bench::new();
        let mut files = Files::new(1);
        let fd = files.open_special(FileKind::Host { handle: 7, path: Vec::new() }, open::READ_ONLY).unwrap();
        let buffers = [Buffer { address: DATA, size: 2 }, Buffer { address: DATA + 8, size: 4 }];
        for _ in 0..2 {
            let result = files.read(&mut bench.context(), fd, &buffers, None);
            assert_eq!(result, asking(FileRequest::Read { handle: 7, offset: 0, size: 6 }));
        }
        bench.answer(0, b"abc");
        let mut cx = bench.context();
        assert_eq!(files.read(&mut cx, fd, &buffers, None), Ok(3));
        assert_eq!([DATA, DATA + 8].map(|address| cx.read_name(address).unwrap()), ["ab", "c"]);
        assert_eq!(files.seek(&mut cx, fd, 0, SEEK_CUR), Ok(3));
        assert_eq!(files.seek(&mut cx, fd, -4, SEEK_CUR), fail(EINVAL));
    }

    #[test]
    fn the_hosts_file_is_closed_with_its_last_descriptor() {
        let mut bench = Bench::new();
        let mut files = Files::new(1);
        let fd = files.open_special(FileKind::Host { handle: 7, path: Vec::new() }, open::READ_ONLY).unwrap();
        let copy = files.duplicate(fd).unwrap();
        assert_eq!(files.close(&mut bench.context(), fd), Ok(0));
        assert_eq!(files.close(&mut bench.context(), copy), asking(FileRequest::Close(7)));
    }

    #[test]
    fn a_descriptor_can_be_redirected_to_another_stream() {
        let mut bench = Bench::new();
        let mut files = Files::new(1);
        let mut cx = bench.context();
        assert_eq!(files.duplicate_to(&mut cx, 2, 1), Ok(1));
        assert_eq!(files.write(&mut cx, 1, &[Buffer { address: DATA, size: 1 }], None), Ok(1));
        assert_eq!(files.seek(&mut cx, 1, 0, SEEK_SET), fail(ESPIPE));
        assert_eq!([0, 1].map(|stream| bench.outbox.output().printed(stream).len()), [0, 1]);
    }
}
