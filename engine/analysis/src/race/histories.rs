//! A byte's history is the accesses that a later one could still race with. Bytes with the same history share it, so
//! each needs only a number, however many cores have read it.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::clock::Clock;
use crate::Side;
use crate::shadow::{PAGE, Shadow};

/// The epoch of a transfer that has not been waited for, which nothing comes after.
pub(super) const IN_FLIGHT: u32 = u32::MAX;
/// What new histories may take between two collections, and what all may take after one. Each limit grows by half a byte
/// for each byte that has a history.
const ROOM: usize = 24 << 20;
const MAX_KEPT: usize = 256 << 20;
/// What a history or a record takes beyond its entries, in its allocation and in the tables.
const OVERHEAD: usize = 96;

/// All the accesses that one instruction makes within one epoch, or those of one transfer.
pub(crate) struct Record {
    pub side: Side,
    pub epoch: Cell<u32>,
    /// What a core learns by reading this write and then acquiring.
    pub(super) publishes: Option<Rc<Clock>>,
    pub serial: u64,
}

#[derive(Clone)]
pub(super) struct Entry(pub Rc<Record>);

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.0.serial == other.0.serial
    }
}

impl Eq for Entry {}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.serial.hash(state);
    }
}

pub(super) struct Histories {
    /// Each has its latest write first, and the rest in the order of their serials. Number 0 is the empty one.
    all: Vec<Rc<[Entry]>>,
    numbers: FxHashMap<Rc<[Entry]>, u32>,
    /// Roughly the bytes that have been taken since the last collection, and how many make another due.
    pub taken: usize,
    allowed: usize,
}

impl Histories {
    pub fn new() -> Self {
        let mut histories = Self { all: Vec::new(), numbers: FxHashMap::default(), taken: 0, allowed: ROOM };
        histories.number(&[]);
        histories
    }

    #[inline]
    pub fn get(&self, number: u32) -> &Rc<[Entry]> {
        &self.all[number as usize]
    }

    pub fn number(&mut self, history: &[Entry]) -> u32 {
        self.numbers.get(history).copied().unwrap_or_else(|| {
            self.taken += OVERHEAD + size_of_val(history);
            self.all.push(history.into());
            self.numbers.insert(self.all[self.all.len() - 1].clone(), self.all.len() as u32 - 1);
            self.all.len() as u32 - 1
        })
    }

    pub fn note_record(&mut self, new_clock_bytes: usize) {
        self.taken += OVERHEAD + new_clock_bytes;
    }

    pub fn needs_collection(&self) -> bool {
        self.taken > self.allowed
    }

    /// Numbers the histories that bytes still have anew, with only the records that `keeps`. `false` if they take too much.
    pub fn collect(&mut self, shadow: &mut Shadow, keeps: impl Fn(&Record) -> bool) -> bool {
        let old = std::mem::replace(self, Self::new());
        let (mut renumbered, mut records, mut clocks) =
            (vec![u32::MAX; old.all.len()], FxHashSet::default(), FxHashSet::default());
        let mut tracked = 0;
        for numbers in shadow.all_pages().filter_map(|page| page.histories.as_deref_mut()) {
            tracked += PAGE;
            for number in numbers {
                let new = &mut renumbered[*number as usize];
                if *new == u32::MAX {
                    let kept: Vec<_> = old.get(*number).iter().filter(|entry| keeps(&entry.0)).cloned().collect();
                    for Entry(record) in kept.iter().filter(|entry| records.insert(entry.0.serial)) {
                        let clock = record.publishes.as_ref().filter(|clock| clocks.insert(Rc::as_ptr(clock)));
                        self.note_record(clock.map_or(0, |clock| clock.bytes()));
                    }
                    *new = self.number(&kept);
                }
                *number = *new;
            }
        }
        // A collection reads every tracked byte, so the next waits for work in proportion.
        let kept = std::mem::take(&mut self.taken);
        self.allowed = (ROOM + tracked / 2).max(kept);
        kept <= MAX_KEPT + tracked / 2
    }
}

/// What the latest write passes on.
pub(super) fn published(history: &[Entry]) -> Option<&Rc<Clock>> {
    history.first()?.0.publishes.as_ref()
}
