//! The watched ranges, indexed so that an access finds its few among any number.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::{Access, Address, CoreId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WatchId(pub u32);

/// In local memory, a watch covers every core's copy.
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
    /// The part of the access that lies in the range.
    pub address: Address,
    pub size: u64,
    /// The instruction that made the access, or that started the transfer.
    pub pc: Address,
    pub by_transfer: bool,
}

#[derive(Default)]
pub(crate) struct Watches {
    by_id: FxHashMap<WatchId, Watch>,
    /// Starts, by the power of two that bounds the size, which also bounds how far back to look.
    by_size: Vec<(u64, BTreeSet<(u64, WatchId)>)>,
}

impl Watches {
    pub fn insert(&mut self, id: WatchId, watch: Watch) {
        self.remove(id);
        let bound = watch.size.checked_next_power_of_two().unwrap_or(u64::MAX);
        match self.by_size.iter_mut().find(|(size, _)| *size == bound) {
            Some((_, starts)) => drop(starts.insert((watch.start.0, id))),
            None => self.by_size.push((bound, BTreeSet::from([(watch.start.0, id)]))),
        }
        self.by_id.insert(id, watch);
    }

    pub fn remove(&mut self, id: WatchId) {
        if let Some(watch) = self.by_id.remove(&id) {
            self.by_size.retain_mut(|(_, starts)| {
                starts.remove(&(watch.start.0, id));
                !starts.is_empty()
            });
        }
    }

    /// The watches that an access touches, each with the start and size of the overlap.
    pub fn touched(&self, access: Access, start: u64, size: u64) -> impl Iterator<Item = (WatchId, u64, u64)> {
        let end = start.saturating_add(size);
        self.by_size
            .iter()
            .flat_map(move |(bound, starts)| {
                starts.range((start.saturating_sub(*bound), WatchId(0))..(end, WatchId(0)))
            })
            .filter_map(move |&(_, id)| {
                let watch = &self.by_id[&id];
                let (from, to) = (start.max(watch.start.0), end.min(watch.start.0.saturating_add(watch.size)));
                let wanted = if access == Access::Write { watch.writes } else { watch.reads };
                (wanted && from < to).then(|| (id, from, to - from))
            })
    }
}
