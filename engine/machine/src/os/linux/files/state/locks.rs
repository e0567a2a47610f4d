//! The advisory locks that the guest's processes hold: `flock`'s on whole files, and `fcntl`'s on ranges of bytes. As
//! in Linux, the two kinds do not see each other. This module knows nothing of the host's locks.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeSet;

use super::open_files::Key;
use crate::base::CoreId;
use crate::os::host::file::LockKind;

/// All processes together may hold this many locks on ranges.
const MAX_RANGES: usize = 4096;

/// What a lock on a range belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os::linux::files) enum Holder {
    /// This is the id that `getpid` gives, so the lock outlasts an `execve`.
    Process(u32),
    Opening(Key),
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::os::linux::files) struct RangeLock {
    /// The id of the file.
    pub file: u64,
    pub holder: Holder,
    pub kind: LockKind,
    pub bytes: Range<u64>,
}

#[derive(Clone, Default, PartialEq)]
pub(in crate::os::linux::files) struct Locks {
    /// The locks on whole files, by the file's id and the opening that holds each.
    whole: BTreeMap<(u64, Key), LockKind>,
    ranges: Vec<RangeLock>,
    /// The lock that each core has blocked for.
    wanted: BTreeMap<CoreId, RangeLock>,
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

fn conflict(a: LockKind, b: LockKind) -> bool {
    a == LockKind::Exclusive || b == LockKind::Exclusive
}

impl Locks {
    pub const ALL_BYTES: Range<u64> = 0..i64::MAX as u64;

    /// Gives the number under which the locks of a file are waited for. No pipe has it.
    pub fn channel(file: u64) -> u64 {
        1 << 62 | file
    }

    /// Says whether another opening's lock on the whole file is in the way.
    pub fn is_whole_held(&self, file: u64, key: Key, kind: LockKind) -> bool {
        let mut held = self.whole.range((file, Key(0))..=(file, Key(u64::MAX)));
        held.any(|(&(_, holder), &other)| holder != key && conflict(kind, other))
    }

    /// Sets or removes an opening's lock on the whole file, and says whether it had one.
    pub fn set_whole(&mut self, file: u64, key: Key, kind: Option<LockKind>) -> bool {
        match kind {
            Some(kind) => self.whole.insert((file, key), kind).is_some(),
            None => self.whole.remove(&(file, key)).is_some(),
        }
    }

    /// Finds the first lock of another holder's that is in the way of one.
    pub fn obstacle(&self, wanted: &RangeLock) -> Option<&RangeLock> {
        let others = self.ranges.iter().filter(|lock| lock.file == wanted.file && lock.holder != wanted.holder);
        let obstacles = others.filter(|lock| overlap(&lock.bytes, &wanted.bytes) && conflict(lock.kind, wanted.kind));
        obstacles.min_by_key(|lock| lock.bytes.start)
    }

    /// Says whether a lock can be set or cleared, which may split another in two.
    pub fn has_room(&self) -> bool {
        self.ranges.len() + 2 <= MAX_RANGES
    }

    /// Sets a lock in place of what its holder had there, and joins it to any of its kind that it touches.
    pub fn set_range(&mut self, mut new: RangeLock) {
        self.clear_range(new.file, new.holder, &new.bytes);
        self.ranges.retain(|old| {
            let is_alike = (old.file, old.holder, old.kind) == (new.file, new.holder, new.kind);
            let is_joined = is_alike && (old.bytes.end == new.bytes.start || old.bytes.start == new.bytes.end);
            if is_joined {
                new.bytes = old.bytes.start.min(new.bytes.start)..old.bytes.end.max(new.bytes.end);
            }
            !is_joined
        });
        self.ranges.push(new);
    }

    /// Takes away a holder's locks on some bytes, and says whether it had any.
    pub fn clear_range(&mut self, file: u64, holder: Holder, bytes: &Range<u64>) -> bool {
        let is_cut = |lock: &mut RangeLock| (lock.file, lock.holder) == (file, holder) && overlap(&lock.bytes, bytes);
        let cut: Vec<_> = self.ranges.extract_if(.., is_cut).collect();
        for lock in &cut {
            let left =
                [lock.bytes.start..bytes.start, bytes.end..lock.bytes.end].into_iter().filter(|part| !part.is_empty());
            self.ranges.extend(left.map(|bytes| RangeLock { bytes, ..lock.clone() }));
        }
        !cut.is_empty()
    }

    /// Lists the parts of some bytes that nobody has locked. If the file has no locks left, that is all of it.
    pub fn unlocked_parts(&self, file: u64, bytes: Range<u64>) -> Vec<Range<u64>> {
        let locked: RangeSet<_> =
            self.ranges.iter().filter(|lock| lock.file == file).map(|lock| lock.bytes.clone()).collect();
        locked.gaps(if locked.is_empty() { &Self::ALL_BYTES } else { &bytes }).collect()
    }

    /// Notes which lock a core waits for, if any.
    pub fn set_wanted(&mut self, core: CoreId, wanted: Option<RangeLock>) {
        match wanted {
            Some(lock) => self.wanted.insert(core, lock),
            None => self.wanted.remove(&core),
        };
    }

    /// Says whether waiting for a lock would close a circle of processes that wait for each other.
    pub fn would_deadlock(&self, wanted: &RangeLock, is_waiting: impl Fn(CoreId) -> bool) -> bool {
        let wanted_by = |holder| self.wanted.iter().find(|(core, lock)| lock.holder == holder && is_waiting(**core));
        let next = |lock: &&RangeLock| self.obstacle(wanted_by(lock.holder)?.1);
        let mut chain = std::iter::successors(self.obstacle(wanted), next).take(self.wanted.len() + 1);
        matches!(wanted.holder, Holder::Process(_)) && chain.any(|lock| lock.holder == wanted.holder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use LockKind::{Exclusive, Shared};

    fn lock(pid: u32, kind: LockKind, bytes: Range<u64>) -> RangeLock {
        RangeLock { file: 2, holder: Holder::Process(pid), kind, bytes }
    }

    #[test]
    fn a_holders_locks_are_split_and_joined() {
        let mut locks = Locks::default();
        locks.set_range(lock(1, Exclusive, 0..30));
        locks.set_range(lock(1, Shared, 10..20));
        assert_eq!(locks.obstacle(&lock(2, Shared, 10..20)), None);
        assert_eq!(locks.obstacle(&lock(2, Shared, 15..99)), Some(&lock(1, Exclusive, 20..30)));
        locks.set_range(lock(1, Exclusive, 10..20));
        assert_eq!(locks.obstacle(&lock(2, Shared, 15..99)), Some(&lock(1, Exclusive, 0..30)));
        assert!(locks.clear_range(2, Holder::Process(1), &(5..25)));
        assert_eq!(locks.unlocked_parts(2, 0..40), [5..25, 30..40]);
    }

    #[test]
    fn two_processes_that_want_each_others_locks_would_deadlock() {
        let mut locks = Locks::default();
        locks.set_range(lock(1, Exclusive, 0..1));
        locks.set_range(lock(2, Exclusive, 1..2));
        assert!(!locks.would_deadlock(&lock(2, Shared, 0..1), |_| true));
        locks.set_wanted(CoreId(0), Some(lock(1, Shared, 1..2)));
        assert!(locks.would_deadlock(&lock(2, Shared, 0..1), |_| true));
        assert!(!locks.would_deadlock(&lock(2, Shared, 0..1), |_| false));
    }
}
