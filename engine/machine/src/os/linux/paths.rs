//! The calls that name a file or describe one. Files have no owners or times, so that runs repeat.

use syscalls::riscv64::Sysno;

use super::descriptors::Kind;
use super::files::Outcome;
use super::{EPOCH, USER_ID};
use crate::os::errno::{EBADF, EINVAL, EMFILE, ENAMETOOLONG, ENOENT, ENOTDIR, ERANGE};
use crate::os::{FileRequest, FileType, Renaming, Served, open, string};
use crate::{CoreId, Machine};

const AT_WORKING_DIRECTORY: i32 = -100;
const AT_SYMLINK_NOFOLLOW: u64 = 0x100;
const AT_REMOVEDIR: u64 = 0x200;
const AT_EMPTY_PATH: u64 = 0x1000;
const RENAME_NOREPLACE: u32 = 1;
const RENAME_EXCHANGE: u32 = 2;
/// Linux's limit on a path, with its terminator.
const MAX_PATH: usize = 4096;
const FOLDER: u64 = 0o040_755;
const FILE: u64 = 0o100_644;
const LINK: u64 = 0o120_777;
const DEVICE: u64 = 0o020_666;
/// The first pseudo-terminal. glibc then writes each line as it ends, so a stop shows all that was printed.
const TERMINAL: u64 = 136 << 8;

pub(in crate::os) struct Description {
    pub size: u64,
    mode: u64,
    device: u64,
    inode: u64,
}

fn on_host((size, kind): (u64, std::sync::Arc<Vec<u8>>)) -> Description {
    let inode = kind.last_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    let mode = match kind.first() {
        Some(&byte) if byte == FileType::Folder as u8 => FOLDER,
        Some(&byte) if byte == FileType::Link as u8 => LINK,
        _ => FILE,
    };
    Description { size, mode, device: 0, inode }
}

/// Unwraps an [`Outcome`]'s value, or else gives its error to the guest.
macro_rules! or_fail {
    ($outcome:expr) => {
        match $outcome? {
            Ok(value) => value,
            Err(error) => return Ok(Some(error)),
        }
    };
}

impl Machine {
    /// The files that exist without a mount.
    fn device(&self, path: &[u8]) -> Option<Kind> {
        match path {
            b"/dev/null" => Some(Kind::Fixed([].into())),
            b"/dev/random" | b"/dev/urandom" => Some(Kind::Random),
            b"/dev/stdin" => Some(Kind::Stdin),
            b"/dev/stdout" => Some(Kind::Stdout),
            b"/dev/stderr" => Some(Kind::Stderr),
            _ => self.processor_list(path).map(|text| Kind::Fixed(text.into())),
        }
    }

    /// The path at `address`, joined to the folder that it is relative to.
    fn path(&mut self, folder: u64, address: u64) -> Outcome<Vec<u8>> {
        let path = string(&mut self.memory, address, MAX_PATH)?;
        let base = match self.state.process.files.get(folder).map(|file| &file.kind) {
            _ if path.is_empty() => Err(-ENOENT),
            _ if path.len() == MAX_PATH => Err(-ENAMETOOLONG),
            _ if path.starts_with(b"/") => Ok(Vec::new()),
            Some(Kind::Host { path, .. }) => Ok(path.clone()),
            _ if folder as i32 == AT_WORKING_DIRECTORY => Ok(self.state.process.directory.clone()),
            other => Err(other.map_or(-EBADF, |_| -ENOTDIR)),
        };
        Ok(base.map(|base| if base.is_empty() { path } else { [base, path].join(&b'/') }))
    }

    pub(super) fn path_call(&mut self, id: CoreId, call: Sysno, [a, b, c, d, e, _]: [u64; 6]) -> Served<Option<i64>> {
        use Sysno::*;
        let request = match call {
            mkdirat => FileRequest::MakeFolder(or_fail!(self.path(a, b))),
            unlinkat if c as u32 & !(AT_REMOVEDIR as u32) != 0 => return Ok(Some(-EINVAL)),
            unlinkat => FileRequest::Remove { path: or_fail!(self.path(a, b)), is_folder: c & AT_REMOVEDIR != 0 },
            renameat2 => {
                let how = match e as u32 {
                    0 => Renaming::Replace,
                    RENAME_NOREPLACE => Renaming::NoReplace,
                    RENAME_EXCHANGE => Renaming::Exchange,
                    _ => return Ok(Some(-EINVAL)),
                };
                let (from, to) = (or_fail!(self.path(a, b)), or_fail!(self.path(c, d)));
                return self.rename(id, from, to, how).map(Some);
            }
            readlinkat => return self.read_link(id, a, b, c, d as i32),
            openat => {
                let path = or_fail!(self.path(a, b));
                return self.open(id, path, c as u32).map(Some);
            }
            truncate => {
                let path = or_fail!(self.path(AT_WORKING_DIRECTORY as u64, a));
                let (handle, _) = or_fail!(self.ask_bytes(id, FileRequest::Open { path, flags: open::WRITE_ONLY }));
                let result = self.truncate(id, handle, if self.xlen.bits() == 32 { b | c << 32 } else { b })?;
                return self.ask_file(id, FileRequest::Close(handle)).map(|_| Some(result));
            }
            faccessat => return Ok(Some(self.describe_at(id, a, b, 0)?.map_or_else(|error| error, |_| 0))),
            fstat | newfstatat | statx => {
                let (address, file) = match call {
                    fstat => (b, or_fail!(self.describe(id, a))),
                    newfstatat => (c, or_fail!(self.describe_at(id, a, b, d))),
                    _ => (e, or_fail!(self.describe_at(id, a, b, c))),
                };
                return self.write_fields(address, 8, &file.fields(call == statx)).map(|()| Some(0));
            }
            getdents64 => return self.list(id, a, b, c),
            getcwd => {
                let (_, path) =
                    or_fail!(self.ask_bytes(id, FileRequest::Resolve(self.state.process.directory.clone())));
                let path = [&path[..], &[0]].concat();
                return Ok(Some(if path.len() as u64 > b {
                    -ERANGE
                } else {
                    self.memory.write(a, &path).map(|()| path.len() as i64)?
                }));
            }
            chdir => {
                if or_fail!(self.describe_at(id, AT_WORKING_DIRECTORY as u64, a, 0)).mode != FOLDER {
                    return Ok(Some(-ENOTDIR));
                }
                let path = or_fail!(self.path(AT_WORKING_DIRECTORY as u64, a));
                let (_, path) = or_fail!(self.ask_bytes(id, FileRequest::Resolve(path)));
                self.state.process.directory = path.to_vec();
                return Ok(Some(0));
            }
            _ => return Ok(None),
        };
        self.ask_file(id, request).map(Some)
    }

    pub(in crate::os) fn open(&mut self, id: CoreId, path: Vec<u8>, flags: u32) -> Served<i64> {
        // `O_PATH` only names a file, so it neither creates nor truncates one.
        let flags = if flags & open::PATH == 0 { flags } else { flags & (open::DIRECTORY | open::NO_FOLLOW) };
        let kind = match self.device(&path) {
            _ if self.state.process.files.lowest_free(0).is_none() => Err(-EMFILE),
            Some(kind) => Ok(kind),
            None => self
                .ask_bytes(id, FileRequest::Open { path: path.clone(), flags })?
                .map(|(handle, _)| Kind::Host { handle, path }),
        };
        if flags & open::TRUNCATE != 0 {
            self.trim_mappings(id)?;
        }
        Ok(kind.map_or_else(|error| error, |kind| self.state.process.files.add(kind, flags)))
    }

    pub(in crate::os) fn describe(&mut self, id: CoreId, fd: u64) -> Outcome<Description> {
        match self.state.process.files.get(fd).map(|file| file.kind.clone()) {
            None => Ok(Err(-EBADF)),
            Some(Kind::Host { handle, .. }) => Ok(self.ask_bytes(id, FileRequest::Describe(handle))?.map(on_host)),
            Some(kind) => Ok(Ok(Description::of_device(&kind))),
        }
    }

    fn describe_at(&mut self, id: CoreId, folder: u64, address: u64, flags: u64) -> Outcome<Description> {
        match self.path(folder, address)? {
            Err(error) if error == -ENOENT && flags & AT_EMPTY_PATH != 0 => self.describe(id, folder),
            Err(error) => Ok(Err(error)),
            Ok(path) if let Some(kind) = self.device(&path) => Ok(Ok(Description::of_device(&kind))),
            Ok(path) => {
                let request = FileRequest::DescribePath { path, follows: flags & AT_SYMLINK_NOFOLLOW == 0 };
                Ok(self.ask_bytes(id, request)?.map(on_host))
            }
        }
    }

    fn read_link(&mut self, id: CoreId, folder: u64, path: u64, address: u64, room: i32) -> Served<Option<i64>> {
        let path = or_fail!(self.path(folder, path));
        if room <= 0 || self.device(&path).is_some() {
            return Ok(Some(-EINVAL));
        }
        let (_, target) = or_fail!(self.ask_bytes(id, FileRequest::ReadLink(path)));
        let target = &target[..target.len().min(room as usize)];
        self.memory.write(address, target)?;
        Ok(Some(target.len() as i64))
    }

    fn list(&mut self, id: CoreId, fd: u64, address: u64, room: u64) -> Served<Option<i64>> {
        let Some(folder) = self.state.process.files.get(fd).cloned() else { return Ok(Some(-EBADF)) };
        let Kind::Host { path, .. } = folder.kind else { return Ok(Some(-ENOTDIR)) };
        let listing = match folder.listing {
            Some(listing) if folder.position > 0 => listing,
            _ => or_fail!(self.ask_bytes(id, FileRequest::List(path))).1,
        };
        let (mut records, mut position, mut rest) = (Vec::new(), 0, &listing[..]);
        while let Some((&file_type, after)) = rest.split_first() {
            let name;
            (name, rest) = after.split_at(after.iter().position(|&byte| byte == 0).map_or(after.len(), |end| end + 1));
            let length = (19 + name.len()).next_multiple_of(8);
            if position >= folder.position {
                if (records.len() + length) as u64 > room {
                    if records.is_empty() {
                        return Ok(Some(-EINVAL));
                    }
                    break;
                }
                let next = (position + 1).to_le_bytes();
                records.extend([&next[..], &next, &(length as u16).to_le_bytes(), &[file_type], name].concat());
                records.resize(records.len().next_multiple_of(8), 0);
            }
            position += 1;
        }
        self.memory.write(address, &records)?;
        if let Some(folder) = self.state.process.files.get(fd) {
            folder.position = folder.position.max(position);
            folder.listing = Some(listing);
        }
        Ok(Some(records.len() as i64))
    }
}

impl Description {
    fn of_device(kind: &Kind) -> Self {
        let size = if let Kind::Fixed(bytes) = kind { bytes.len() as u64 } else { 0 };
        Self { size, mode: DEVICE, device: if *kind == Kind::Stdout { TERMINAL } else { 0 }, inode: 1 }
    }

    /// `struct statx` or `struct stat`, in words of eight bytes.
    fn fields(&self, extended: bool) -> Vec<u64> {
        let Self { size, mode, device, inode } = *self;
        let (user, blocks) = (USER_ID as u64, size.div_ceil(512));
        if extended {
            let known = [0x7ff | 4096 << 32, 0, 1 | user << 32, user | mode << 32, inode, size, blocks, 0];
            [&known[..], &[EPOCH, 0].repeat(4), &[device >> 8], &[0; 15]].concat()
        } else {
            vec![
                0,
                inode,
                mode | 1 << 32,
                user | user << 32,
                device,
                0,
                size,
                4096,
                blocks,
                EPOCH,
                0,
                EPOCH,
                0,
                EPOCH,
                0,
                0,
            ]
        }
    }
}
