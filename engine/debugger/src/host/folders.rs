//! Reads and changes the host's own folders. `cap-std` keeps every path inside its mount, whatever other processes do
//! meanwhile. This module keeps no history, so its changes cannot be undone.

use std::ffi::OsString;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use cap_std::fs::{Dir, File, OpenOptions};
use kscript_machine::{FileType, Renaming, errno};
use rustc_hash::FxHashMap;

use super::file_system::{Entry, Errno, FileSystem, Location, OpenMode, Outcome};

/// Opens a folder of the host for mounting.
pub(super) fn open(folder: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(folder, cap_std::ambient_authority())
}

pub(super) struct Folders {
    mounts: Rc<[Dir]>,
    /// These are the open files, by handle.
    files: FxHashMap<u64, File>,
}

impl Folders {
    pub fn new(mounts: Rc<[Dir]>) -> Self {
        Self { mounts, files: FxHashMap::default() }
    }

    /// Returns a location's mounted folder, and a path within that which is never empty.
    fn place(&self, at: &Location) -> (&Dir, PathBuf) {
        (&self.mounts[at.mount], Path::new(".").join(&at.path))
    }

    fn file(&mut self, handle: u64) -> Outcome<&mut File> {
        self.files.get_mut(&handle).ok_or(Errno(errno::EIO))
    }
}

#[cfg(target_os = "linux")]
impl Folders {
    /// Returns a file's device and inode numbers, which all of its names share.
    pub fn inode(&self, at: &Location) -> Option<(u64, u64)> {
        use cap_std::fs::MetadataExt;
        let (folder, path) = self.place(at);
        folder.symlink_metadata(path).ok().map(|found| (found.dev(), found.ino()))
    }

    /// Fails if the host would not let the file or the folder be changed.
    pub fn check_writable(&self, at: &Location) -> Outcome<()> {
        use rustix::fs::{Access, AtFlags, accessat};
        let (folder, path) = self.place(at);
        Ok(accessat(folder, path, Access::WRITE_OK, AtFlags::empty()).map_err(io::Error::from)?)
    }

    /// Renames in one of the ways that only Linux's `renameat2` has.
    fn rename_with_flags(&self, from: &Location, to: &Location, how: Renaming) -> Outcome<()> {
        use rustix::fs::{RenameFlags, renameat_with};
        let split = |at: &Location| -> Outcome<_> {
            let (mount, path) = self.place(at);
            let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno(errno::EBUSY))?;
            Ok((mount.open_dir(folder)?, name.to_owned()))
        };
        let (source, old_name) = split(from)?;
        let (target, new_name) = split(to)?;
        let flags = if how == Renaming::Exchange { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        Ok(renameat_with(source, old_name, target, new_name, flags).map_err(io::Error::from)?)
    }
}

#[cfg(not(target_os = "linux"))]
impl Folders {
    pub fn inode(&self, _: &Location) -> Option<(u64, u64)> {
        None
    }

    pub fn check_writable(&self, at: &Location) -> Outcome<()> {
        let (folder, path) = self.place(at);
        if folder.metadata(path)?.permissions().readonly() { Err(Errno(errno::EACCES)) } else { Ok(()) }
    }

    /// Fails as Linux does for a file system that lacks the flag.
    fn rename_with_flags(&self, _: &Location, _: &Location, _: Renaming) -> Outcome<()> {
        Err(Errno(errno::EINVAL))
    }
}

impl FileSystem for Folders {
    fn entry(&mut self, at: &Location) -> Outcome<Entry> {
        let (folder, path) = self.place(at);
        Ok(match folder.symlink_metadata(&path)? {
            found if found.is_file() => Entry::File { size: found.len() },
            found if found.is_dir() => Entry::Folder,
            found if found.is_symlink() => Entry::Link { target: folder.read_link_contents(path)? },
            _ => Entry::Special,
        })
    }

    fn list(&mut self, at: &Location) -> Outcome<Vec<(OsString, FileType)>> {
        let (folder, path) = self.place(at);
        let mut names = Vec::new();
        for entry in folder.read_dir(path)? {
            let entry = entry?;
            let file_type = match entry.file_type()? {
                found if found.is_dir() => FileType::Folder,
                found if found.is_symlink() => FileType::Link,
                _ => FileType::File,
            };
            names.push((entry.file_name(), file_type));
        }
        Ok(names)
    }

    fn make_folder(&mut self, at: &Location) -> Outcome<()> {
        let (folder, path) = self.place(at);
        Ok(folder.create_dir(path)?)
    }

    fn remove(&mut self, at: &Location, is_folder: bool) -> Outcome<()> {
        let (folder, path) = self.place(at);
        Ok(if is_folder { folder.remove_dir(path) } else { folder.remove_file(path) }?)
    }

    fn rename(&mut self, from: &Location, to: &Location, how: Renaming) -> Outcome<()> {
        if how != Renaming::Replace {
            return self.rename_with_flags(from, to, how);
        }
        let (source, from) = self.place(from);
        let (target, to) = self.place(to);
        Ok(source.rename(from, target, to)?)
    }

    fn open(&mut self, handle: u64, at: &Location, mode: OpenMode) -> Outcome<()> {
        let (folder, path) = self.place(at);
        let mut options = OpenOptions::new();
        options.read(mode.reads).write(mode.writes).truncate(mode.truncates);
        options.create(mode.creates).create_new(mode.is_exclusive);
        self.files.insert(handle, folder.open_with(path, &options)?);
        Ok(())
    }

    fn close(&mut self, handle: u64) {
        self.files.remove(&handle);
    }

    fn size(&mut self, handle: u64) -> Outcome<u64> {
        Ok(self.file(handle)?.metadata()?.len())
    }

    fn resize(&mut self, handle: u64, size: u64) -> Outcome<()> {
        Ok(self.file(handle)?.set_len(size)?)
    }

    fn read(&mut self, handle: u64, offset: u64, size: u64) -> Outcome<Vec<u8>> {
        let file = self.file(handle)?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset))?;
        file.take(size).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn write(&mut self, handle: u64, offset: Option<u64>, bytes: &[u8]) -> Outcome<u64> {
        let file = self.file(handle)?;
        let start = file.seek(offset.map_or(SeekFrom::End(0), SeekFrom::Start))?;
        file.write_all(bytes)?;
        Ok(start + bytes.len() as u64)
    }
}
