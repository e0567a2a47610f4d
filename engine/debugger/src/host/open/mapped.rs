//! Gives the machine the contents of the files that it maps. They must never change, since a replay reads them again.
//! A large file of the host's is read only as it is touched, so its old bytes are fetched before the program overwrites
//! them. This module knows nothing of addresses.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use kscript_machine::errno::EFBIG;
use kscript_machine::file::{Status, Timestamp};
use kscript_machine::{FileContents, WeakFileContents};
use rustc_hash::FxHashMap;

use crate::host::errno::{Errno, Outcome};
use crate::host::trees::{FileSystem, path_of};

/// A file of up to this size is read at once, so that it keeps none of the host's descriptors.
const SMALL: u64 = 64 << 10;
/// A file that differs from the host's is copied in pieces of this size. One that has more is copied to the disk.
const PIECE: u64 = 1 << 20;
/// A file that differs from the host's can be mapped up to this size.
const MAX_COPY: u64 = 4 << 30;

#[derive(Default)]
pub(in crate::host) struct MappedFiles {
    /// By a file's id, the contents that it has now, with the size and the time by which another program's change
    /// shows.
    current: FxHashMap<u64, (u64, Timestamp, WeakFileContents)>,
    /// By a file's id, all the contents that may still read from the host's file.
    lazy: FxHashMap<u64, Vec<WeakFileContents>>,
}

impl MappedFiles {
    /// Gives the contents of the regular file that is open for reading under a handle, and that `status` describes.
    pub fn contents(
        &mut self,
        files: &mut dyn FileSystem,
        handle: u64,
        status: &Status,
        host_path: Option<PathBuf>,
    ) -> Outcome<FileContents> {
        let &Status { id, size, modified, .. } = status;
        let known = self.current.get(&id).filter(|known| (known.0, known.1) == (size, modified));
        if let Some(contents) = known.and_then(|(.., contents)| contents.upgrade()) {
            return Ok(contents);
        }
        let contents = match files.host_file(handle) {
            Some(file) if size > SMALL => {
                // The contents move the position of their file, which the program's own opening may be using.
                let contents = FileContents::lazy(File::open(path_of(file)).or_else(|_| file.try_clone())?, host_path)?;
                self.lazy.entry(id).or_default().push(contents.downgrade());
                contents
            }
            Some(_) => FileContents::in_memory(files.read(handle, 0, size)?.into(), host_path),
            None if size <= PIECE => files.read(handle, 0, size)?.into(),
            None => FileContents::lazy(copy(files, handle, size)?, None)?,
        };
        self.current.insert(id, (size, modified, contents.downgrade()));
        Ok(contents)
    }

    /// Prepares for a change to some bytes of a file, which may or may not reach the host's own.
    pub fn before_change(&mut self, id: u64, bytes: Range<u64>, reaches_host: bool) {
        self.current.remove(&id);
        if let Some(all) = self.lazy.get_mut(&id).filter(|_| reaches_host) {
            all.retain(|contents| contents.upgrade().inspect(|contents| contents.preserve(bytes.clone())).is_some());
        }
    }

    /// Forgets which contents are current, since changes have been undone and ids will be given again.
    pub fn go_back(&mut self) {
        self.current.clear();
    }
}

/// Copies an open file to one with no name, in which the pieces that are all zeros take no room.
fn copy(files: &mut dyn FileSystem, handle: u64, size: u64) -> Outcome<File> {
    if size > MAX_COPY {
        return Err(Errno(EFBIG));
    }
    let copy = tempfile::tempfile()?;
    copy.set_len(size)?;
    let zeros = vec![0; PIECE as usize];
    for offset in (0..size).step_by(PIECE as usize) {
        let piece = files.read(handle, offset, PIECE)?;
        if !zeros.starts_with(&piece) {
            copy.write_all_at(&piece, offset)?;
        }
    }
    Ok(copy)
}
