//! Reads and changes the host's own folders. `cap-std` keeps every path inside its mount, whatever other processes do
//! meanwhile. This module keeps no history, so its changes cannot be undone.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use cap_std::fs::{Dir, Permissions, PermissionsExt};
use kscript_machine::errno::{EBUSY, EINVAL, EIO, ENOENT};
use kscript_machine::file::{Attribute, FileType, FolderEntry, NewNode, NewTime, Renaming, Status, Timestamp};
use rustc_hash::FxHashMap;
use rustix::fs::{self as host, AtFlags, Gid, Mode, OFlags, Uid};

use super::file_system::{Creation, FileSystem, Location, OpenMode, Subject};
use super::platform;
use crate::host::errno::{Errno, Outcome};

/// Opens a folder of the host for mounting.
pub(in crate::host) fn open_folder(folder: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(folder, cap_std::ambient_authority())
}

/// Gives the path by which this process can name one of its own open files.
pub(in crate::host) fn path_of(file: impl AsFd) -> PathBuf {
    Path::new(platform::OWN_DESCRIPTORS).join(file.as_fd().as_raw_fd().to_string())
}

pub(in crate::host) struct Folders {
    mounts: Rc<[Dir]>,
    /// These are the open files, by handle.
    files: FxHashMap<u64, File>,
    /// The permissions that the host's umask would take from a new file, and that it must have all the same.
    restored_permissions: u32,
    /// For each device that has been met, whether it is the host's `/proc` or `/sys`, wherever that is mounted.
    is_kernels: FxHashMap<u64, bool>,
}

impl Folders {
    pub fn new(mounts: Rc<[Dir]>) -> Self {
        Self { mounts, files: FxHashMap::default(), restored_permissions: 0, is_kernels: FxHashMap::default() }
    }

    /// Lets the program's own umask alone decide the permissions of new files. The host's is `umask`.
    pub fn overriding(self, umask: u32) -> Self {
        Self { restored_permissions: umask, ..self }
    }

    /// Takes a file that is already open.
    pub fn adopt(&mut self, handle: u64, file: File) {
        self.files.insert(handle, file);
    }

    /// Opens the folder that holds a location, and returns it with the name in it. A mount itself has the name `.`.
    fn place<'a>(&self, at: &'a Location) -> Outcome<(Dir, &'a OsStr)> {
        let mount = &self.mounts[at.mount];
        let folder = match at.path.parent() {
            Some(parent) if parent != Path::new("") => retry_with_more_descriptors(|| mount.open_dir(parent))?,
            _ => retry_with_more_descriptors(|| mount.try_clone())?,
        };
        Ok((folder, at.path.file_name().unwrap_or(".".as_ref())))
    }

    fn file(&self, handle: u64) -> Outcome<&File> {
        self.files.get(&handle).ok_or(Errno(EIO))
    }

    /// Gives a file that was just made the permissions that the host's umask took from it.
    fn restore_permissions(&mut self, of: Subject, wanted: u32) -> Outcome<()> {
        let missing = wanted & self.restored_permissions;
        if missing == 0 {
            return Ok(());
        }
        let mode = self.status(of)?.mode;
        self.change(of, Attribute::Permissions(mode | missing))
    }

    fn open_file(&self, of: Subject, flags: OFlags, permissions: u32) -> Outcome<OwnedFd> {
        let mode = to_mode(permissions);
        Ok(match of {
            Subject::At(at) => {
                let (folder, name) = self.place(at)?;
                retry_with_more_descriptors(|| Ok(host::openat(&folder, name, flags | OFlags::NOFOLLOW, mode)?))?
            }
            Subject::Handle(old) => host::open(path_of(self.file(old)?), flags, mode)?,
        })
    }
}

/// All of the guest's processes draw on this one's descriptors, so it raises its own limit when they run out.
fn retry_with_more_descriptors<T>(open: impl Fn() -> io::Result<T>) -> io::Result<T> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    match open() {
        Err(error) if rustix::io::Errno::from_io_error(&error) == Some(rustix::io::Errno::MFILE) => {
            let maximum = getrlimit(Resource::Nofile).maximum;
            setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).map_err(|_| error)?;
            open()
        }
        result => result,
    }
}

fn to_mode(permissions: u32) -> Mode {
    Mode::from_bits_truncate(permissions as _)
}

// The types of these fields differ between hosts.
#[allow(clippy::unnecessary_cast)]
fn to_status(found: host::Stat) -> Status {
    let time = |seconds, nanoseconds| Timestamp { seconds, nanoseconds };
    Status {
        id: 0,
        device: found.st_dev as u64,
        inode: found.st_ino as u64,
        mode: found.st_mode as u32,
        links: found.st_nlink as u32,
        user: found.st_uid,
        group: found.st_gid,
        special_device: found.st_rdev as u64,
        size: found.st_size as u64,
        block_size: found.st_blksize as u64,
        sectors: found.st_blocks as u64,
        accessed: time(found.st_atime as i64, found.st_atime_nsec as u32),
        modified: time(found.st_mtime as i64, found.st_mtime_nsec as u32),
        changed: time(found.st_ctime as i64, found.st_ctime_nsec as u32),
    }
}

fn to_timespec(time: NewTime) -> host::Timespec {
    match time {
        NewTime::Unchanged => host::Timespec { tv_sec: 0, tv_nsec: host::UTIME_OMIT },
        NewTime::Now => host::Timespec { tv_sec: 0, tv_nsec: host::UTIME_NOW },
        NewTime::At(time) => host::Timespec { tv_sec: time.seconds, tv_nsec: time.nanoseconds as _ },
    }
}

/// Reads a file from an offset, without using its position.
struct ReadAt<'a>(&'a File, u64);

impl Read for ReadAt<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read_at(bytes, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }
}

impl FileSystem for Folders {
    fn status(&mut self, of: Subject) -> Outcome<Status> {
        let at = match of {
            Subject::At(at) => at,
            Subject::Handle(handle) => return Ok(to_status(host::fstat(self.file(handle)?)?)),
        };
        let (folder, name) = self.place(at)?;
        let status = to_status(host::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?);
        let is_kernels = *self.is_kernels.entry(status.device).or_insert_with(|| platform::is_kernels(&folder, name));
        if is_kernels { Err(Errno(ENOENT)) } else { Ok(status) }
    }

    fn read_link(&mut self, of: Subject) -> Outcome<Vec<u8>> {
        let target = match of {
            Subject::At(at) => self.place(at).map(|(folder, name)| host::readlinkat(folder, name, []))?,
            Subject::Handle(handle) => host::readlinkat(self.file(handle)?, "", []),
        };
        Ok(target?.into_bytes())
    }

    fn access(&mut self, of: Subject, permissions: u32) -> Outcome<()> {
        let wanted = host::Access::from_bits_truncate(permissions as _);
        Ok(match of {
            Subject::At(at) => {
                self.place(at).map(|(folder, name)| host::accessat(folder, name, wanted, AtFlags::empty()))?
            }
            Subject::Handle(handle) => host::access(path_of(self.file(handle)?), wanted),
        }?)
    }

    fn change(&mut self, of: Subject, attribute: Attribute) -> Outcome<()> {
        match attribute {
            Attribute::Permissions(permissions) => match of {
                Subject::At(at) => {
                    let (folder, name) = self.place(at)?;
                    folder.set_permissions(name, Permissions::from_mode(permissions & 0o7777))?;
                }
                Subject::Handle(handle) => {
                    let file = self.file(handle)?;
                    // A file that was opened with `O_PATH` can be changed only through its path.
                    host::fchmod(file, to_mode(permissions))
                        .or_else(|_| host::chmod(path_of(file), to_mode(permissions)))?;
                }
            },
            Attribute::Owner { user, group } => {
                let (user, group) = (user.map(Uid::from_raw), group.map(Gid::from_raw));
                match of {
                    Subject::At(at) => {
                        let (folder, name) = self.place(at)?;
                        host::chownat(folder, name, user, group, AtFlags::SYMLINK_NOFOLLOW)?;
                    }
                    Subject::Handle(handle) => {
                        let file = self.file(handle)?;
                        host::fchown(file, user, group).or_else(|_| host::chown(path_of(file), user, group))?;
                    }
                }
            }
            Attribute::Times { accessed, modified } => {
                let times =
                    host::Timestamps { last_access: to_timespec(accessed), last_modification: to_timespec(modified) };
                match of {
                    Subject::At(at) => {
                        let (folder, name) = self.place(at)?;
                        host::utimensat(folder, name, &times, AtFlags::SYMLINK_NOFOLLOW)?;
                    }
                    Subject::Handle(handle) => {
                        let file = self.file(handle)?;
                        host::futimens(file, &times)
                            .or_else(|_| host::utimensat(host::CWD, path_of(file), &times, AtFlags::empty()))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn list(&mut self, at: &Location) -> Outcome<Vec<(u64, FolderEntry)>> {
        let folder = self.open_file(Subject::At(at), OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, 0)?;
        let device = to_status(host::fstat(&folder)?).device;
        let mut names = Vec::new();
        for entry in host::Dir::read_from(&folder)? {
            let entry = entry?;
            let name = entry.file_name();
            let mode = match entry.file_type() {
                host::FileType::Unknown => {
                    host::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).map_or(0, |found| found.st_mode)
                }
                known => known.as_raw_mode(),
            };
            if !matches!(name.to_bytes(), b"." | b"..") {
                let file_type = FileType::of_mode(mode as _);
                names.push((device, FolderEntry { name: name.to_bytes().into(), file_type, inode: entry.ino() }));
            }
        }
        Ok(names)
    }

    fn make(&mut self, at: &Location, node: &NewNode) -> Outcome<()> {
        let (folder, name) = self.place(at)?;
        match *node {
            NewNode::Folder { permissions } => {
                host::mkdirat(folder, name, to_mode(permissions))?;
                self.restore_permissions(Subject::At(at), permissions)
            }
            NewNode::Fifo { permissions } => {
                platform::make_fifo(&folder, name, to_mode(permissions))?;
                self.restore_permissions(Subject::At(at), permissions)
            }
            NewNode::Link { ref target } => Ok(host::symlinkat(OsStr::from_bytes(target), folder, name)?),
        }
    }

    fn hard_link(&mut self, from: Subject, to: &Location) -> Outcome<()> {
        let (target, new_name) = self.place(to)?;
        Ok(match from {
            Subject::At(at) => {
                let (source, name) = self.place(at)?;
                host::linkat(source, name, target, new_name, AtFlags::empty())
            }
            Subject::Handle(handle) => {
                host::linkat(host::CWD, path_of(self.file(handle)?), target, new_name, AtFlags::SYMLINK_FOLLOW)
            }
        }?)
    }

    fn remove(&mut self, at: &Location, is_folder: bool) -> Outcome<()> {
        let (folder, name) = self.place(at)?;
        Ok(host::unlinkat(folder, name, if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })?)
    }

    fn rename(&mut self, from: &Location, to: &Location, how: Renaming) -> Outcome<()> {
        if from.path.file_name().and(to.path.file_name()).is_none() {
            return Err(Errno(EBUSY));
        }
        let (source, old_name) = self.place(from)?;
        let (target, new_name) = self.place(to)?;
        Ok(match how {
            Renaming::Replace => host::renameat(source, old_name, target, new_name),
            Renaming::NoReplace => platform::rename_with_flag(&source, old_name, &target, new_name, false),
            Renaming::Exchange => platform::rename_with_flag(&source, old_name, &target, new_name, true),
        }?)
    }

    fn open(&mut self, handle: u64, of: Subject, mode: OpenMode) -> Outcome<()> {
        // Without `O_NONBLOCK`, a FIFO or a device could stop all of the guest's threads for ever.
        let mut flags = OFlags::CLOEXEC | OFlags::NOCTTY | OFlags::NONBLOCK;
        flags |= match (mode.reads, mode.writes) {
            (true, true) => OFlags::RDWR,
            (true, false) => OFlags::RDONLY,
            (false, true) => OFlags::WRONLY,
            (false, false) => platform::NAME_ONLY,
        };
        flags.set(OFlags::TRUNC, mode.truncates);
        flags.set(OFlags::SYNC, mode.syncs);
        let (creation, permissions, is_exclusive) = match mode.creation {
            None => (OFlags::empty(), 0, false),
            Some(Creation::Named { permissions, is_exclusive }) => (OFlags::CREATE, permissions, is_exclusive),
            Some(Creation::Unnamed { permissions, is_exclusive }) => (platform::unnamed()?, permissions, is_exclusive),
        };
        flags.set(OFlags::EXCL, is_exclusive);
        let file = self.open_file(of, flags | creation, permissions)?;
        self.files.insert(handle, file.into());
        // Another user may have made the file first, and it then keeps the permissions that it has.
        _ = self.restore_permissions(Subject::Handle(handle), permissions);
        Ok(())
    }

    fn duplicate(&mut self, handle: u64, old: u64) -> Outcome<()> {
        let old = self.file(old)?;
        let file = retry_with_more_descriptors(|| old.try_clone())?;
        self.files.insert(handle, file);
        Ok(())
    }

    fn close(&mut self, handle: u64) {
        self.files.remove(&handle);
    }

    fn resize(&mut self, handle: u64, size: u64) -> Outcome<()> {
        Ok(self.file(handle)?.set_len(size)?)
    }

    fn read(&mut self, handle: u64, offset: u64, size: u64) -> Outcome<Vec<u8>> {
        const FIRST_BUFFER: u64 = 1 << 16;
        if i64::try_from(offset).is_err() {
            return Err(Errno(EINVAL));
        }
        let mut bytes = Vec::with_capacity(size.min(FIRST_BUFFER) as usize);
        ReadAt(self.file(handle)?, offset).take(size).read_to_end(&mut bytes)?;
        // The log keeps these bytes, and must not keep the spare room with them.
        bytes.shrink_to_fit();
        Ok(bytes)
    }

    fn write(&mut self, handle: u64, offset: Option<u64>, bytes: &[u8]) -> Outcome<u64> {
        let mut file = self.file(handle)?;
        if let Some(start) = offset {
            file.write_all_at(bytes, start)?;
            return Ok(start + bytes.len() as u64);
        }
        // Only `O_APPEND` keeps the writes of two programs from landing in one place.
        let flags = host::fcntl_getfl(file)?;
        host::fcntl_setfl(file, flags | OFlags::APPEND)?;
        let written = file.write_all(bytes);
        host::fcntl_setfl(file, flags)?;
        written?;
        Ok(file.seek(if bytes.is_empty() { SeekFrom::End(0) } else { SeekFrom::Current(0) })?)
    }

    fn host_file(&self, handle: u64) -> Option<&File> {
        self.files.get(&handle)
    }
}

/// Gives the path of one of this process's open files on the host, or a name such as `pipe:[12]`.
pub(in crate::host) fn name_of(file: impl AsFd) -> Option<Vec<u8>> {
    Some(std::fs::read_link(path_of(file)).ok()?.into_os_string().into_vec())
}
