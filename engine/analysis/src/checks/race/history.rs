//! The race check's shadow memory. A byte's *history* is the accesses to it that a later one could still race with.
//!
//! Histories are interned, so each byte needs only a number, however many cores have read it. This module must not know
//! how a history is judged or extended.

use std::ops::Range;
use std::rc::Rc;

use kscript_machine::CoreId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::bundles::{Bundle, unbundled};
use super::history_page::HistoryPage;
use super::records::AccessRecord;
use super::vector_clock::VectorClock;
use crate::shadow::{PAGE, PageKey, PageTable};

/// New histories may take this many bytes between two collections, and 16 more for each number that one reads.
/// That is little enough for them to be freed while they are still in the host's cache.
const BYTES_BETWEEN_COLLECTIONS: usize = 256 << 10;
/// Finding the records that can no longer race takes time for each core, so it waits for this many bytes of new ones.
const BYTES_BETWEEN_PRUNINGS: usize = 24 << 20;
/// All histories may take this many bytes after a collection, and half a byte more for each byte with a history.
const MAX_BYTES_KEPT: usize = 256 << 20;
/// A history or a record takes about this many bytes beyond its entries, in its allocation and in the tables.
const OVERHEAD: usize = 96;

/// The number of an interned history.
pub type HistoryId = u32;
/// The number of the history that has no accesses.
pub const EMPTY: HistoryId = 0;

/// A list of accesses. The latest write comes first, and the rest are in the order of their serial numbers.
pub type History = Rc<[Rc<AccessRecord>]>;

/// The table of a [`HistoryShadow`]. A page that has been looked up, but has no history yet, holds `None`.
pub type HistoryPages = PageTable<Option<Box<HistoryPage>>>;

/// Returns what the latest write of a history publishes.
#[inline]
pub fn published(history: &History) -> Option<&Rc<VectorClock>> {
    history.first()?.publishes()
}

/// The number of each byte's history.
pub struct HistoryShadow(HistoryPages);

impl HistoryShadow {
    pub fn new(pages: HistoryPages) -> Self {
        Self(pages)
    }

    #[inline(always)]
    pub fn key(&self, core: CoreId, address: u64) -> PageKey {
        self.0.key(core, address)
    }

    /// Returns the numbers for a page. One without any history gives `None`, unless it `must_exist`.
    #[inline(always)]
    pub fn page(&mut self, key: PageKey, must_exist: bool) -> Option<&mut HistoryPage> {
        let page = self.0.get_or_make(key, |_| Some(None))?;
        if page.is_none() && must_exist {
            *page = Some(empty_page());
        }
        page.as_deref_mut()
    }

    /// Returns the numbers for those of some bytes that lie in their first page, or none if that has no history.
    pub fn ids(&self, core: CoreId, bytes: Range<u64>) -> impl Iterator<Item = HistoryId> {
        let page = self.0.get(self.key(core, bytes.start)).and_then(Option::as_deref);
        let offsets = (bytes.start as usize % PAGE..PAGE).take((bytes.end - bytes.start) as usize);
        offsets.filter_map(move |offset| Some(page?.get(offset)))
    }

    #[inline]
    pub fn forget(&mut self, core: CoreId, bytes: &Range<u64>) {
        self.0.discard(core, bytes, |page, offsets| {
            if let Some(page) = page {
                page.fill(offsets, EMPTY);
            }
        });
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[cold]
fn empty_page() -> Box<HistoryPage> {
    Box::new(HistoryPage::new())
}

/// The interned histories, with an estimate of the memory that they take.
pub struct Histories {
    all: Vec<History>,
    ids: FxHashMap<History, HistoryId>,
    bytes_since_collection: usize,
    /// A collection is due once more bytes than this have been taken.
    bytes_allowed: usize,
    /// The bytes that were taken from the last pruning until the last collection.
    bytes_since_pruning: usize,
}

impl Histories {
    pub fn new() -> Self {
        let mut histories = Self {
            all: Vec::new(),
            ids: FxHashMap::default(),
            bytes_since_collection: 0,
            bytes_allowed: BYTES_BETWEEN_COLLECTIONS,
            bytes_since_pruning: 0,
        };
        histories.intern(&[]);
        histories
    }

    #[inline]
    pub fn get(&self, id: HistoryId) -> &History {
        &self.all[id as usize]
    }

    /// Returns the number of a history, and gives it one first if it is new.
    pub fn intern(&mut self, records: &[Rc<AccessRecord>]) -> HistoryId {
        if let Some(&id) = self.ids.get(records) {
            return id;
        }
        let id = self.all.len() as HistoryId;
        let history = History::from(records);
        self.bytes_since_collection += OVERHEAD + size_of_val(records);
        self.all.push(history.clone());
        self.ids.insert(history, id);
        id
    }

    /// Counts the memory of a new record, with that of a clock which no other record shares.
    pub fn count_record(&mut self, own_clock: Option<&VectorClock>) {
        self.bytes_since_collection += OVERHEAD + own_clock.map_or(0, VectorClock::bytes);
    }

    #[inline(always)]
    pub fn needs_collection(&self) -> bool {
        self.bytes_since_collection > self.bytes_allowed
    }

    /// Drops the histories that no byte has, unless it is time for [`Self::prune`]. Says whether that is enough.
    pub fn collect(&mut self, shadow: &mut HistoryShadow) -> bool {
        let taken = self.bytes_since_pruning + self.bytes_since_collection;
        let is_enough = taken < BYTES_BETWEEN_PRUNINGS && self.rebuild(shadow, <[_]>::to_vec);
        self.bytes_since_pruning = taken;
        is_enough
    }

    /// Drops the histories that no byte has, and from the others the records that are not to be kept. Says whether what
    /// is left fits within the limit.
    pub fn prune(&mut self, shadow: &mut HistoryShadow, is_kept: impl Fn(&AccessRecord) -> bool) -> bool {
        self.rebuild(shadow, |history| unbundled(history).into_iter().filter(|record| is_kept(record)).collect())
    }

    /// Keeps what `thin` makes of each history that a byte has.
    fn rebuild(
        &mut self,
        shadow: &mut HistoryShadow,
        thin: impl Fn(&[Rc<AccessRecord>]) -> Vec<Rc<AccessRecord>>,
    ) -> bool {
        let old = std::mem::replace(self, Self::new());
        self.ids.reserve(old.all.len());
        let mut new_ids = vec![None; old.all.len()];
        let mut counted_records = FxHashSet::default();
        let mut counted_clocks = FxHashSet::default();
        let (mut shadowed_bytes, mut numbers) = (0, 0);
        for page in shadow.0.values_mut().flatten() {
            shadowed_bytes += PAGE;
            for id in page.ids_mut() {
                numbers += 1;
                if *id == EMPTY {
                    continue;
                }
                *id = *new_ids[*id as usize].get_or_insert_with(|| {
                    let kept = thin(old.get(*id));
                    for record in kept.iter().filter(|record| counted_records.insert(record.serial())) {
                        let new_clock = record.publishes().filter(|clock| counted_clocks.insert(Rc::as_ptr(clock)));
                        self.count_record(new_clock.map(Rc::as_ref));
                        self.bytes_since_collection += record.bundle().map_or(0, Bundle::bytes);
                    }
                    self.intern(&kept)
                });
            }
        }
        // A collection reads every number, so the next one waits for work in proportion.
        let bytes_kept = std::mem::take(&mut self.bytes_since_collection);
        self.bytes_allowed = (BYTES_BETWEEN_COLLECTIONS + 16 * numbers).max(bytes_kept);
        bytes_kept <= MAX_BYTES_KEPT + shadowed_bytes / 2
    }
}
