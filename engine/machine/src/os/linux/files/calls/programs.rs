//! What the rest of the kernel needs of files: the contents of those that it runs and maps, and a few facts for
//! `/proc`.

use super::transfer::{SEAL_WRITES, seals_of};
use crate::base::ProcessId;
use crate::memory::FileContents;
use crate::os::context::Context;
use crate::os::host::FileRequest;
use crate::os::host::errno::{EACCES, ENODEV};
use crate::os::host::file::{FileType, Target, permission};
use crate::os::linux::files::Files;
use crate::os::linux::files::host::ask_host;
use crate::os::linux::files::kernel_paths::name_of;
use crate::os::linux::files::kernel_tree::Device;
use crate::os::linux::files::resolve::{self, AT_FDCWD, Named, PathAt, Reached};
use crate::os::linux::files::state::FileKind;
use crate::os::linux::result::{Errno, SysResult, fail};

/// What lies behind a descriptor that `mmap` is given.
pub(in crate::os) enum Mappable {
    Zeros,
    /// The `id` is the same for every opening of one file.
    File {
        handle: u64,
        id: u64,
        path: Vec<u8>,
        is_readable: bool,
        is_writable: bool,
    },
}

impl Files {
    pub fn mappable(&self, cx: &Context, fd: u64) -> SysResult<Mappable> {
        let opened = &self.open[self.key(cx, fd)?];
        match &opened.kind {
            FileKind::Device(Device::Zero) => Ok(Mappable::Zeros),
            FileKind::Host(file) if file.file_type == FileType::File => Ok(Mappable::File {
                handle: file.handle,
                id: file.id,
                path: file.path.to_vec(),
                is_readable: opened.is_readable(),
                is_writable: opened.is_writable() && seals_of(self, file) & SEAL_WRITES == 0,
            }),
            _ if !opened.is_readable() => fail(EACCES),
            _ => fail(ENODEV),
        }
    }

    /// Gives the absolute path and the contents of the file that `execveat` names, which must allow execution.
    pub fn read_executable(&self, cx: &mut Context, at: PathAt, flags: u64) -> SysResult<(Vec<u8>, FileContents)> {
        let named = resolve::read_name(self, cx, at, flags)?;
        self.read_named(cx, named)
    }

    /// Does the same for an interpreter, whose path may be relative to the working directory.
    pub fn load(&self, cx: &mut Context, path: &[u8]) -> SysResult<(Vec<u8>, FileContents)> {
        let path = resolve::absolute(self, cx, AT_FDCWD, path)?;
        self.read_named(cx, Named::Path { path, follows: true })
    }

    fn read_named(&self, cx: &mut Context, named: Named) -> SysResult<(Vec<u8>, FileContents)> {
        let Reached::Host(reply, opened) = resolve::ask_about(self, cx, named, FileRequest::Load)? else {
            return fail(EACCES);
        };
        let (_, path) = reply.description()?;
        let path = opened.map_or_else(|| path.to_vec(), |key| name_of(self, key).to_vec());
        let handle = opened.and_then(|key| self.open[key].kind.host()).map(|file| file.handle);
        let target = handle.map_or_else(|| Target::Path { path: path.clone(), follows: false }, Target::Handle);
        ask_host(cx, FileRequest::Access { target, permissions: permission::EXECUTE })??;
        Ok((path, reply.file.ok_or(Errno(EACCES))?))
    }

    /// Gives a process's umask, and the number of descriptors that its table has room for.
    pub fn summary(&self, process: ProcessId) -> (u32, u32) {
        let Some(process) = self.processes.get(&process) else { return (0, 0) };
        let used = process.descriptors.iter().last().map_or(0, |(fd, _)| fd + 1);
        (process.umask, used.next_power_of_two().max(64))
    }
}
