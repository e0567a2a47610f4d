//! The table of open files.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::os::errno::{EBADF, EMFILE};
use crate::os::open;

pub(super) const MAX_OPEN: u64 = 1024;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::os) enum Kind {
    Stdin,
    Stdout,
    Stderr,
    /// Reads as these bytes, and swallows what is written.
    Fixed(Arc<[u8]>),
    Random,
    Host {
        handle: u64,
        path: Vec<u8>,
    },
}

/// What duplicates of a descriptor share.
#[derive(Clone, PartialEq)]
pub(super) struct File {
    pub kind: Kind,
    pub flags: u32,
    /// In bytes or, for a folder, in entries.
    pub position: u64,
    /// A folder's entries as they were when it was read from its start, so that removing one skips no other.
    pub listing: Option<Arc<Vec<u8>>>,
}

#[derive(Clone, PartialEq)]
pub(in crate::os) struct Descriptors {
    /// Each descriptor's key into `files`.
    numbers: BTreeMap<u64, u64>,
    files: BTreeMap<u64, File>,
    /// How much of standard input has been read, through any descriptor.
    pub(super) input_read: u64,
}

impl Default for Descriptors {
    fn default() -> Self {
        let mut table = Self { numbers: BTreeMap::new(), files: BTreeMap::new(), input_read: 0 };
        table.add(Kind::Stdin, open::READ_ONLY);
        table.add(Kind::Stdout, open::WRITE_ONLY);
        table.add(Kind::Stderr, open::WRITE_ONLY);
        table
    }
}

impl Descriptors {
    pub(super) fn lowest_free(&self, from: u64) -> Option<u64> {
        (from..MAX_OPEN).find(|number| !self.numbers.contains_key(number))
    }

    /// The new descriptor, or an error.
    pub fn add(&mut self, kind: Kind, flags: u32) -> i64 {
        let Some(number) = self.lowest_free(0) else { return -EMFILE };
        let key = self.files.last_key_value().map_or(0, |(key, _)| key + 1);
        self.files.insert(key, File { kind, flags, position: 0, listing: None });
        self.numbers.insert(number, key);
        number as i64
    }

    pub(super) fn get(&mut self, fd: u64) -> Option<&mut File> {
        self.files.get_mut(self.numbers.get(&fd)?)
    }

    /// The paths of the open files and folders that are the host's.
    pub(super) fn paths(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        self.files.values_mut().filter_map(|file| match &mut file.kind {
            Kind::Host { path, .. } => Some(path),
            _ => None,
        })
    }

    /// Makes `to`, which is free, a duplicate.
    pub(super) fn duplicate(&mut self, fd: u64, to: Option<u64>) -> i64 {
        match (self.numbers.get(&fd).copied(), to) {
            (None, _) => -EBADF,
            (_, None) => -EMFILE,
            (Some(key), Some(to)) => {
                self.numbers.insert(to, key);
                to as i64
            }
        }
    }

    /// The file, if closing this descriptor closes it.
    pub(super) fn last_of(&self, fd: u64) -> Option<&File> {
        let key =
            self.numbers.get(&fd).filter(|&key| self.numbers.values().filter(|&other| other == key).count() == 1)?;
        self.files.get(key)
    }

    pub(super) fn remove(&mut self, fd: u64) -> i64 {
        let is_last = self.last_of(fd).is_some();
        self.numbers.remove(&fd).map_or(-EBADF, |key| {
            self.files.retain(|&other, _| other != key || !is_last);
            0
        })
    }
}
