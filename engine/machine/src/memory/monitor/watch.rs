//! The watched ranges of memory, indexed so that an access finds the few that it touches among any number.
//!
//! This module knows nothing of what a hit leads to.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::base::{Access, Address, CoreId};

/// The number by which the caller that set a watch knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WatchId(pub u32);

/// A range of memory whose accesses are reported. In local memory, a watch covers every core's copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch {
    pub start: Address,
    pub size: u64,
    pub reads: bool,
    pub writes: bool,
}

/// The first access to a watched range by one instruction or one transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchHit {
    pub id: WatchId,
    pub core: CoreId,
    pub access: Access,
    /// The start and the size of the part of the access that lies in the range.
    pub address: Address,
    pub size: u64,
    /// The instruction that made the access, or that started the transfer.
    pub pc: Address,
    pub by_transfer: bool,
}

/// The bytes that an access and a watch have in common.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Overlap {
    pub id: WatchId,
    pub start: u64,
    pub size: u64,
}

/// The watches whose sizes round up to one power of two. None that starts further than that before an access can
/// reach it, which bounds the search.
struct SizeClass {
    max_size: u64,
    starts: BTreeSet<(u64, WatchId)>,
}

/// A set of watches.
#[derive(Default)]
pub(crate) struct Watches {
    by_id: FxHashMap<WatchId, Watch>,
    classes: Vec<SizeClass>,
}

impl Watches {
    /// Adds a watch, in place of any that has the same id.
    pub fn insert(&mut self, id: WatchId, watch: Watch) {
        self.remove(id);
        let max_size = watch.size.checked_next_power_of_two().unwrap_or(u64::MAX);
        let class = match self.classes.iter_mut().find(|class| class.max_size == max_size) {
            Some(class) => class,
            None => self.classes.push_mut(SizeClass { max_size, starts: BTreeSet::new() }),
        };
        class.starts.insert((watch.start.0, id));
        self.by_id.insert(id, watch);
    }

    pub(super) fn remove(&mut self, id: WatchId) {
        if let Some(watch) = self.by_id.remove(&id) {
            self.classes.retain_mut(|class| {
                class.starts.remove(&(watch.start.0, id));
                !class.starts.is_empty()
            });
        }
    }

    /// Finds the watches that an access touches and that want its kind.
    pub(super) fn touched(&self, access: Access, start: u64, size: u64) -> impl Iterator<Item = Overlap> {
        let end = start.saturating_add(size);
        let candidates = self.classes.iter().flat_map(move |class| {
            class.starts.range((start.saturating_sub(class.max_size), WatchId(0))..(end, WatchId(0)))
        });
        candidates.filter_map(move |&(_, id)| {
            let watch = &self.by_id[&id];
            let from = start.max(watch.start.0);
            let to = end.min(watch.start.0.saturating_add(watch.size));
            let is_wanted = if access == Access::Write { watch.writes } else { watch.reads };
            (is_wanted && from < to).then(|| Overlap { id, start: from, size: to - from })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writes(start: u64, size: u64) -> Watch {
        Watch { start: Address(start), size, reads: false, writes: true }
    }

    #[test]
    fn an_access_finds_a_long_watch_that_starts_far_before_it() {
        let mut watches = Watches::default();
        watches.insert(WatchId(1), writes(0, 1000));
        watches.insert(WatchId(2), writes(990, 4));
        watches.insert(WatchId(3), writes(1004, 4));
        let touched: Vec<_> = watches.touched(Access::Write, 996, 8).collect();
        assert_eq!(touched, [Overlap { id: WatchId(1), start: 996, size: 4 }]);
        assert_eq!(watches.touched(Access::Read, 996, 8).count(), 0);
    }

    #[test]
    fn a_watch_with_the_same_id_replaces_the_old_one() {
        let mut watches = Watches::default();
        watches.insert(WatchId(1), writes(0, 8));
        watches.insert(WatchId(1), writes(100, 64));
        assert_eq!(watches.touched(Access::Write, 0, 8).count(), 0);
        assert_eq!(watches.touched(Access::Write, 163, 8).count(), 1);
    }
}
