//! The table of the files that the program has opened. It decides when each can be closed on the host, and closes none.
//!
//! Closing is put off, since a change in the past runs the program on from there, and it then needs its files again.

use kscript_machine::Position;
use kscript_machine::errno::{EIO, EISDIR};
use rustc_hash::FxHashMap;

use super::file_system::{Errno, Location, OpenMode, Outcome};

/// A script reads a file through this handle. The program's own start at 1.
pub(super) const FOR_SCRIPTS: u64 = 0;
/// The number of files that stay open on the host after the program has closed them. The latest ones are kept.
const KEPT_OPEN: usize = 32;

/// A file or a folder that the program has opened.
pub(super) struct OpenFile {
    /// A regular file has its place and its mode here, and a folder has `None`.
    pub regular: Option<(Location, OpenMode)>,
    pub inode: u64,
}

struct Slot {
    file: OpenFile,
    opened_at: Position,
}

struct Closed {
    handle: u64,
    at: Position,
}

/// Each method that returns handles has dropped them from the table, and its caller must close them on the host.
#[derive(Default)]
pub(super) struct Handles {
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

    pub fn add(&mut self, file: OpenFile, now: Position) -> u64 {
        self.last = self.next_handle();
        self.slots.insert(self.last, Slot { file, opened_at: now });
        self.last
    }

    pub fn get(&self, handle: u64) -> Outcome<&OpenFile> {
        self.slots.get(&handle).map(|slot| &slot.file).ok_or(Errno(EIO))
    }

    /// Fails unless the handle is that of a regular file.
    pub fn check_regular_file(&self, handle: u64) -> Outcome<()> {
        if self.get(handle)?.regular.is_some() { Ok(()) } else { Err(Errno(EISDIR)) }
    }

    /// Yields the handle, the place and the mode of each regular file.
    pub fn regular_files(&self) -> impl Iterator<Item = (u64, &Location, OpenMode)> {
        self.slots.iter().filter_map(|(&handle, slot)| slot.file.regular.as_ref().map(|(at, mode)| (handle, at, *mode)))
    }

    /// Notes that the program has closed a handle.
    pub fn close(&mut self, handle: u64, now: Position) -> Vec<u64> {
        self.closed.push(Closed { handle, at: now });
        self.release_old(self.last_before_launch)
    }

    /// Notes that a launch starts, so that no earlier one can be restarted.
    pub fn begin_launch(&mut self) -> Vec<u64> {
        self.last_before_launch = self.last;
        self.release_old(0)
    }

    /// Undoes the opening and closing that was done from this position on.
    pub fn go_back(&mut self, to: Position) -> Vec<u64> {
        self.closed.retain(|closed| closed.at < to);
        self.slots.extract_if(|_, slot| slot.opened_at >= to).map(|(handle, _)| handle).collect()
    }

    /// Drops the handles that were closed before the last [`KEPT_OPEN`], apart from those up to `last_spared`.
    fn release_old(&mut self, last_spared: u64) -> Vec<u64> {
        let old = ..self.closed.len().saturating_sub(KEPT_OPEN);
        let released: Vec<_> =
            self.closed.extract_if(old, |closed| closed.handle > last_spared).map(|closed| closed.handle).collect();
        for handle in &released {
            self.slots.remove(handle);
        }
        released
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Opens and closes some folders, and returns the handles that this releases.
    fn churn(handles: &mut Handles, count: usize) -> Vec<u64> {
        let mut released = Vec::new();
        for _ in 0..count {
            let handle = handles.add(OpenFile { regular: None, inode: 2 }, Position::default());
            released.extend(handles.close(handle, Position::default()));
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
        assert_eq!(handles.begin_launch(), [1]);
    }
}
