//! The table of the files that the program has opened. It decides when each can be closed on the host, and closes none.
//!
//! Closing is put off, since a change in the past runs the program on from there, and it then needs its files again.

use std::path::PathBuf;

use kscript_machine::Position;
use kscript_machine::errno::EIO;
use kscript_machine::file::FileType;
use rustc_hash::FxHashMap;

use crate::host::errno::{Errno, Outcome};
use crate::host::trees::{Location, OpenMode, Tree};

/// A file is opened under this handle for the length of one request. The program's own start at 1.
pub(in crate::host) const TEMPORARY: u64 = 0;
/// The number of files that stay open on the host after the program has closed them. The latest ones are kept.
const KEPT_OPEN: usize = 32;

/// A file that the program has opened.
#[derive(Clone)]
pub(in crate::host) struct OpenFile {
    pub tree: Tree,
    /// The place at which it was opened, unless it had no name.
    pub at: Option<Location>,
    /// The path by which the program knows it.
    pub path: PathBuf,
    pub mode: OpenMode,
    pub id: u64,
    pub file_type: FileType,
}

struct Slot {
    file: OpenFile,
    /// A file that was open before the run has no position.
    opened_at: Option<Position>,
}

struct Closed {
    handle: u64,
    at: Position,
}

/// Handles that have been dropped from the table, each with its tree. The caller must close them there.
pub(in crate::host) type Released = Vec<(u64, Tree)>;

#[derive(Default)]
pub(in crate::host) struct Handles {
    slots: FxHashMap<u64, Slot>,
    last: u64,
    /// The handles up to this one are older than the current launch. They stay open, since a restart needs them.
    last_before_launch: u64,
    /// The program has closed these, oldest first, and they are still open on the host.
    closed: Vec<Closed>,
}

impl Handles {
    /// Returns the handle that [`Self::add`] will give next.
    pub fn next_handle(&self) -> u64 {
        self.last + 1
    }

    pub fn add(&mut self, file: OpenFile, now: Option<Position>) -> u64 {
        self.last = self.next_handle();
        self.slots.insert(self.last, Slot { file, opened_at: now });
        self.last
    }

    pub fn get(&self, handle: u64) -> Outcome<&OpenFile> {
        self.slots.get(&handle).map(|slot| &slot.file).ok_or(Errno(EIO))
    }

    /// Yields the handle, the place and the mode of each file that was opened by its name in a mounted folder.
    pub fn mounted_files(&self) -> impl Iterator<Item = (u64, &Location, OpenMode)> {
        let mounted = self.slots.iter().filter(|(_, slot)| slot.file.tree == Tree::Mounted);
        mounted.filter_map(|(&handle, Slot { file, .. })| Some((handle, file.at.as_ref()?, file.mode)))
    }

    /// Notes that the program has closed a handle. One of the private tree costs the host nothing, so it is kept.
    pub fn close(&mut self, handle: u64, now: Position) -> Released {
        let is_open = self.get(handle).is_ok_and(|file| file.tree != Tree::Private);
        if is_open && self.closed.iter().all(|closed| closed.handle != handle) {
            self.closed.push(Closed { handle, at: now });
        }
        self.release_old(self.last_before_launch)
    }

    /// Drops a handle at once, because another program may be waiting for it to be closed.
    pub fn close_now(&mut self, handle: u64) -> Released {
        self.slots.remove(&handle).map(|slot| (handle, slot.file.tree)).into_iter().collect()
    }

    /// Notes that a launch starts, so that no earlier one can be restarted.
    pub fn begin_launch(&mut self) -> Released {
        self.last_before_launch = self.last;
        self.release_old(0)
    }

    /// Undoes the opening and closing that was done from this position on.
    pub fn go_back(&mut self, to: Position) -> Released {
        self.closed.retain(|closed| closed.at < to);
        let later = self.slots.extract_if(|_, slot| slot.opened_at >= Some(to));
        later.map(|(handle, slot)| (handle, slot.file.tree)).collect()
    }

    /// Drops the handles that were closed before the last [`KEPT_OPEN`], apart from those up to `last_spared`.
    fn release_old(&mut self, last_spared: u64) -> Released {
        let old = ..self.closed.len().saturating_sub(KEPT_OPEN);
        let released: Vec<_> = self.closed.extract_if(old, |closed| closed.handle > last_spared).collect();
        released.into_iter().flat_map(|closed| self.close_now(closed.handle)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder() -> OpenFile {
        let mode = OpenMode::READ_ONLY;
        OpenFile { tree: Tree::Mounted, at: None, path: "/".into(), mode, id: 2, file_type: FileType::Folder }
    }

    /// Opens and closes some folders, and returns the handles that this releases.
    fn churn(handles: &mut Handles, count: usize) -> Vec<u64> {
        let mut released = Vec::new();
        for _ in 0..count {
            let handle = handles.add(folder(), Some(Position::default()));
            released.extend(handles.close(handle, Position::default()).into_iter().map(|(handle, _)| handle));
        }
        released
    }

    #[test]
    fn only_the_last_closed_files_stay_open() {
        let mut handles = Handles::default();
        assert_eq!(churn(&mut handles, KEPT_OPEN + 2), [1, 2]);
        assert!(handles.get(2).is_err() && handles.get(3).is_ok());
    }

    #[test]
    fn a_file_from_before_the_launch_stays_open_until_the_next() {
        let mut handles = Handles::default();
        churn(&mut handles, 1);
        handles.begin_launch();
        assert_eq!(churn(&mut handles, KEPT_OPEN + 1), [2]);
        assert_eq!(handles.begin_launch(), [(1, Tree::Mounted)]);
    }
}
