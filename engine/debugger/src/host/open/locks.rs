//! Holds the guest's locks on the host too, so that they exclude the host's other programs. The machine has already
//! settled every conflict between the guest's own processes, and this module knows nothing of them.

use std::collections::hash_map::Entry;
use std::fs::File;
use std::ops::Range;

use kscript_machine::errno::{EACCES, EAGAIN};
use kscript_machine::file::LockKind;
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::fs::{FlockOperation, flock};

use crate::host::errno::{Errno, Outcome};
use crate::host::trees::path_of;

/// No byte of a file lies at or past this offset.
const END: u64 = i64::MAX as u64;

#[derive(Default)]
pub(in crate::host) struct Locks {
    /// The handles that have a lock of `flock`'s.
    whole: FxHashSet<u64>,
    /// For each file's id, the one opening that holds the locks on ranges of all the guest's processes.
    ranges: FxHashMap<u64, File>,
}

impl Locks {
    pub fn lock_file(&mut self, handle: u64, file: &File, kind: LockKind) -> Outcome<()> {
        let operation = match kind {
            LockKind::Shared => FlockOperation::NonBlockingLockShared,
            LockKind::Exclusive => FlockOperation::NonBlockingLockExclusive,
        };
        flock(file, operation)?;
        self.whole.insert(handle);
        Ok(())
    }

    pub fn unlock_file(&mut self, handle: u64, file: &File) {
        self.whole.remove(&handle);
        _ = flock(file, FlockOperation::Unlock);
    }

    /// Gives the opening that holds a file's locks on ranges. It is a new one, since it must take both kinds.
    fn holder(&mut self, id: u64, file: &File) -> Outcome<&File> {
        let reopen = || File::options().read(true).write(true).open(path_of(file)).or_else(|_| file.try_clone());
        Ok(match self.ranges.entry(id) {
            Entry::Occupied(held) => held.into_mut(),
            Entry::Vacant(free) => free.insert(reopen()?),
        })
    }

    pub fn lock_range(&mut self, id: u64, file: &File, kind: LockKind, bytes: &Range<u64>) -> Outcome<()> {
        let was_held = self.ranges.contains_key(&id);
        let result = record::set(self.holder(id, file)?, Some(kind), bytes);
        if result.is_err() && !was_held {
            self.ranges.remove(&id);
        }
        // POSIX allows either number for a lock that is in the way.
        result.map_err(|error| if error == Errno(EACCES) { Errno(EAGAIN) } else { error })
    }

    /// Gives the type, the start and the length of another program's lock that is in the way of this one.
    pub fn test_range(&self, id: u64, file: &File, kind: LockKind, bytes: &Range<u64>) -> Outcome<Option<[u64; 3]>> {
        record::test(self.ranges.get(&id).unwrap_or(file), kind, bytes)
    }

    pub fn unlock_range(&mut self, id: u64, bytes: &Range<u64>) {
        if let Some(holder) = self.ranges.get(&id) {
            _ = record::set(holder, None, bytes);
        }
        if *bytes == (0..END) {
            self.ranges.remove(&id);
        }
    }

    /// Gives up every lock on a range, and returns the handles whose whole files are still to be unlocked.
    pub fn abandon(&mut self) -> Vec<u64> {
        for id in self.ranges.keys().copied().collect::<Vec<_>>() {
            self.unlock_range(id, &(0..END));
        }
        self.whole.drain().collect()
    }
}

/// These locks belong to an opening and not to the process, so closing another opening does not drop them.
#[cfg(target_os = "linux")]
mod record {
    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc::{self, F_RDLCK, F_UNLCK, F_WRLCK};

    use super::{END, Errno, File, LockKind, Outcome, Range};

    fn describe(kind: Option<LockKind>, bytes: &Range<u64>) -> libc::flock {
        let lock_type = kind.map_or(F_UNLCK, |kind| if kind == LockKind::Shared { F_RDLCK } else { F_WRLCK });
        let length = if bytes.end == END { 0 } else { bytes.end - bytes.start };
        libc::flock { l_type: lock_type as _, l_whence: 0, l_start: bytes.start as _, l_len: length as _, l_pid: 0 }
    }

    pub fn set(file: &File, kind: Option<LockKind>, bytes: &Range<u64>) -> Outcome<()> {
        fcntl(file, FcntlArg::F_OFD_SETLK(&describe(kind, bytes))).map(drop).map_err(|errno| Errno(errno as i64))
    }

    pub fn test(file: &File, kind: LockKind, bytes: &Range<u64>) -> Outcome<Option<[u64; 3]>> {
        let mut lock = describe(Some(kind), bytes);
        fcntl(file, FcntlArg::F_OFD_GETLK(&mut lock)).map_err(|errno| Errno(errno as i64))?;
        Ok((i32::from(lock.l_type) != F_UNLCK).then_some([lock.l_type as u64, lock.l_start as u64, lock.l_len as u64]))
    }
}

/// Another host has no such locks, and the program is told that none are available.
#[cfg(not(target_os = "linux"))]
mod record {
    use kscript_machine::errno::ENOLCK;

    use super::{Errno, File, LockKind, Outcome, Range};

    pub fn set(_: &File, _: Option<LockKind>, _: &Range<u64>) -> Outcome<()> {
        Err(Errno(ENOLCK))
    }

    pub fn test(_: &File, _: LockKind, _: &Range<u64>) -> Outcome<Option<[u64; 3]>> {
        Err(Errno(ENOLCK))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_locked_range_excludes_another_run_until_it_is_given_up() {
        let named = tempfile::NamedTempFile::new().unwrap();
        let (file, mut first, mut second) = (named.as_file(), Locks::default(), Locks::default());
        first.lock_range(2, &named.reopen().unwrap(), LockKind::Exclusive, &(10..20)).unwrap();
        assert_eq!(second.lock_range(2, file, LockKind::Shared, &(0..END)), Err(Errno(EAGAIN)));
        assert_eq!(second.test_range(2, file, LockKind::Shared, &(0..END)), Ok(Some([1, 10, 10])));
        first.unlock_range(2, &(10..15));
        assert_eq!(second.lock_range(2, file, LockKind::Shared, &(0..15)), Ok(()));
    }
}
