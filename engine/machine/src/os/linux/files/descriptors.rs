//! The table of open files. It only keeps records, and never asks the host.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::os::host::errno::{EBADF, EMFILE};
use crate::os::host::open;
use crate::os::linux::result::Errno;

/// Every descriptor is less than this.
pub(in crate::os::linux) const MAX_OPEN: u64 = 1024;

/// What lies behind an open file.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::os) enum FileKind {
    Stdin,
    Stdout,
    Stderr,
    /// A file that reads as these bytes, and swallows what is written.
    Fixed(Arc<[u8]>),
    /// An endless source of random bytes.
    Random,
    /// A file or a folder of the host, which knows it by this handle.
    Host {
        handle: u64,
        path: Vec<u8>,
    },
}

impl FileKind {
    pub(super) fn is_stream(&self) -> bool {
        matches!(self, Self::Stdin | Self::Stdout | Self::Stderr)
    }
}

/// What the duplicates of a descriptor share. POSIX calls it an open file description.
#[derive(Clone, PartialEq)]
pub(super) struct OpenFile {
    pub kind: FileKind,
    pub flags: u32,
    /// The place of the next read or write. It counts bytes or, in a folder, entries.
    pub position: u64,
    /// A folder's entries as they were when it was read from its start, so that removing one skips no other.
    pub listing: Option<Arc<Vec<u8>>>,
}

impl OpenFile {
    /// Gives the part of the flags that says whether the file is open for reading, writing or both.
    pub fn access(&self) -> u32 {
        self.flags & open::ACCESS
    }
}

/// The descriptors of a process, and the open files that they refer to.
#[derive(Clone, PartialEq)]
pub(super) struct Descriptors {
    /// Each descriptor's key into `files`.
    keys: BTreeMap<u64, u64>,
    files: BTreeMap<u64, OpenFile>,
}

impl Descriptors {
    /// Makes a table in which only the three standard streams are open.
    pub fn standard() -> Self {
        let mut table = Self { keys: BTreeMap::new(), files: BTreeMap::new() };
        table.insert(0, FileKind::Stdin, open::READ_ONLY);
        table.insert(1, FileKind::Stdout, open::WRITE_ONLY);
        table.insert(2, FileKind::Stderr, open::WRITE_ONLY);
        table
    }

    fn insert(&mut self, fd: u64, kind: FileKind, flags: u32) {
        let key = self.files.last_key_value().map_or(0, |(key, _)| key + 1);
        self.files.insert(key, OpenFile { kind, flags, position: 0, listing: None });
        self.keys.insert(fd, key);
    }

    fn lowest_free(&self, least: u64) -> Result<u64, Errno> {
        (least..MAX_OPEN).find(|fd| !self.keys.contains_key(fd)).ok_or(Errno(EMFILE))
    }

    fn key(&self, fd: u64) -> Result<u64, Errno> {
        self.keys.get(&fd).copied().ok_or(Errno(EBADF))
    }

    fn descriptors_with(&self, key: u64) -> usize {
        self.keys.values().filter(|&&other| other == key).count()
    }

    pub fn is_full(&self) -> bool {
        self.keys.len() as u64 == MAX_OPEN
    }

    /// Opens a file on the lowest free descriptor, and gives that.
    pub fn add(&mut self, kind: FileKind, flags: u32) -> Result<u64, Errno> {
        let fd = self.lowest_free(0)?;
        self.insert(fd, kind, flags);
        Ok(fd)
    }

    pub fn get(&self, fd: u64) -> Result<&OpenFile, Errno> {
        self.files.get(&self.key(fd)?).ok_or(Errno(EBADF))
    }

    pub fn get_mut(&mut self, fd: u64) -> Result<&mut OpenFile, Errno> {
        self.files.get_mut(&self.key(fd)?).ok_or(Errno(EBADF))
    }

    /// Makes a duplicate on the lowest free descriptor from `least` up, and gives that.
    pub fn duplicate(&mut self, fd: u64, least: u64) -> Result<u64, Errno> {
        let key = self.key(fd)?;
        let duplicate = self.lowest_free(least)?;
        self.keys.insert(duplicate, key);
        Ok(duplicate)
    }

    /// Gives the host's handle for a descriptor's file, if it has one and no other descriptor refers to the file.
    pub fn handle_held_only_by(&self, fd: u64) -> Option<u64> {
        let key = self.key(fd).ok()?;
        match self.files[&key].kind {
            FileKind::Host { handle, .. } if self.descriptors_with(key) == 1 => Some(handle),
            _ => None,
        }
    }

    /// Frees a descriptor. Its file goes too, unless another descriptor refers to it.
    pub fn remove(&mut self, fd: u64) -> Result<(), Errno> {
        let key = self.keys.remove(&fd).ok_or(Errno(EBADF))?;
        if self.descriptors_with(key) == 0 {
            self.files.remove(&key);
        }
        Ok(())
    }

    /// Lists the paths of the open files and folders that are the host's.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        self.files.values_mut().filter_map(|file| match &mut file.kind {
            FileKind::Host { path, .. } => Some(path),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duplicates_share_a_position_and_outlive_each_other() {
        let mut table = Descriptors::standard();
        let fd = table.add(FileKind::Random, 0).unwrap();
        assert_eq!((fd, table.duplicate(fd, 10)), (3, Ok(10)));
        table.get_mut(fd).unwrap().position = 5;
        table.remove(fd).unwrap();
        assert_eq!(table.get(10).unwrap().position, 5);
        assert_eq!(table.remove(fd), Err(Errno(EBADF)));
    }

    #[test]
    fn the_lowest_free_descriptor_is_taken_until_none_is_left() {
        let mut table = Descriptors::standard();
        table.remove(1).unwrap();
        assert_eq!(table.duplicate(0, 0), Ok(1));
        while !table.is_full() {
            table.duplicate(0, 0).unwrap();
        }
        assert!(table.get(1023).is_ok());
        assert_eq!(table.add(FileKind::Random, 0), Err(Errno(EMFILE)));
    }
}
