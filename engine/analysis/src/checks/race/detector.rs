//! The race detector: compares each access with the history of its bytes, under the happens-before order.
//!
//! A relaxed atomic is a plain load or store. So every store publishes what its core's last release fence ordered, and
//! every load notes what was published, for its core's next acquire fence.
//!
//! The detector must not know events, the calls of the guest, or reports.

use std::ops::Range;
use std::rc::Rc;

use kscript_machine::{Access, CoreId};

use super::bundles;
use super::comparison::{Comparison, Conflict, Operation, PageAccess};
use super::happens_before::HappensBefore;
use super::history::{EMPTY, Histories, HistoryPages, HistoryShadow, published};
use super::in_order::ReleasingStores;
use super::records::{AccessRecord, Records};
use super::repeats::{AccessKey, Site, Sites, Transitions};
use super::thread_clock::{FenceOrder, ThreadClock};
use super::vector_clock::{Epoch, joined};
use crate::calls::Frame;
use crate::events::{AtomicOrdering, PlainAccess};
use crate::report::{HandOver, Side, Style};
use crate::shadow::{PAGE, page_pieces};

/// The happens-before order and the histories of one launch. Accesses are those of the selected core.
pub struct Detector {
    core: CoreId,
    /// Whether other cores have reached the present one's memory.
    is_concurrent: bool,
    /// Whether the present core has a transfer in flight.
    has_transfer: bool,
    /// Whether either of those two holds, so that the present core's accesses can race at all.
    is_active: bool,
    has_forgotten: bool,
    happens_before: HappensBefore,
    /// This is set on a device where every load acquires and every store releases.
    releasing_stores: Option<ReleasingStores>,
    shadow: HistoryShadow,
    histories: Histories,
    records: Records,
    transitions: Transitions,
    sites: Sites,
    operation: Option<Operation>,
    /// This empty vector spares an allocation for each new history.
    spare_history: Vec<Rc<AccessRecord>>,
}

impl Detector {
    pub fn new(pages: HistoryPages, is_in_order: bool) -> Self {
        Self {
            core: CoreId(0),
            is_concurrent: false,
            has_transfer: false,
            is_active: false,
            has_forgotten: false,
            happens_before: HappensBefore::default(),
            releasing_stores: is_in_order.then(ReleasingStores::default),
            shadow: HistoryShadow::new(pages),
            histories: Histories::new(),
            records: Records::new(),
            transitions: Transitions::new(),
            sites: Sites::new(),
            operation: None,
            spare_history: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        self.is_active
    }

    /// Says whether the present core's accesses to a kind of memory can race. Only its own transfers reach its local
    /// memory.
    #[inline(always)]
    pub fn watches(&self, is_local: bool) -> bool {
        self.is_active && (!is_local || self.has_transfer)
    }

    /// Says whether the histories or the clocks have outgrown their limits, so that a race may have been missed.
    pub fn has_forgotten(&self) -> bool {
        self.has_forgotten || self.happens_before.is_inexact()
    }

    /// Returns the order between the cores, to add a synchronisation to it.
    pub fn happens_before(&mut self) -> &mut HappensBefore {
        &mut self.happens_before
    }

    /// Makes a core the present one.
    pub fn select(&mut self, core: CoreId, is_concurrent: bool) {
        self.is_concurrent = is_concurrent;
        self.core = core;
        self.happens_before.make_room(core);
        self.has_transfer = self.records.has_transfer(core);
        self.is_active = self.is_concurrent || self.has_transfer;
    }

    /// Starts afresh with these cores, since all that came before a launch happens before it.
    pub fn launch(&mut self, cores: Range<u32>, is_concurrent: bool) {
        self.shadow.clear();
        self.histories = Histories::new();
        self.records.clear();
        self.transitions.clear();
        self.sites.clear();
        if let Some(stores) = &mut self.releasing_stores {
            *stores = ReleasingStores::default();
        }
        self.happens_before = HappensBefore::new(cores);
        self.select(self.core, is_concurrent);
    }

    /// Forgets the accesses to some bytes.
    #[inline]
    pub fn forget(&mut self, bytes: &Range<u64>) {
        self.shadow.forget(self.core, bytes);
    }

    pub fn fence(&mut self, order: FenceOrder) {
        if self.is_concurrent {
            self.thread().fence(order);
        }
    }

    /// Prepares for an aligned scalar access, and notes in `side` whether it is an update. [`Self::end_operation`] must
    /// follow the access.
    #[inline(always)]
    pub fn begin_scalar(&mut self, side: &mut Side, address: u64, is_stack_temporary: bool) {
        if !self.is_concurrent {
            return;
        }
        side.is_update = !is_stack_temporary && self.thread().note_scalar_access(side.access, address);
        if side.access == Access::Write
            && let Some(stores) = &mut self.releasing_stores
            && (side.style == Style::Atomic || stores.releases(side.pc))
        {
            self.begin_releasing_store();
        }
    }

    #[inline(never)]
    fn begin_releasing_store(&mut self) {
        let past = Rc::new(self.thread().past());
        self.thread().keep_publishing(past.clone());
        let ordering = AtomicOrdering { acquires: false, releases: true };
        self.operation = Some(Operation { publishes: Some(past), ordering, reads: false });
    }

    /// Prepares for the accesses of an atomic instruction. [`Self::end_operation`] must follow them.
    pub fn begin_atomic(&mut self, bytes: Range<u64>, access: Access, ordering: AtomicOrdering) {
        if !self.is_concurrent {
            return;
        }
        let is_in_order = self.releasing_stores.is_some();
        let writes = access == Access::Write;
        let acquires = ordering.acquires || is_in_order;
        let releases = writes && (ordering.releases || is_in_order);
        let mut previous = EMPTY;
        let ids = self.shadow.ids(self.core, bytes).filter(|&id| std::mem::replace(&mut previous, id) != id);
        let found = ids.filter_map(|id| published(self.histories.get(id)).cloned()).reduce(joined);
        let thread = self.thread();
        if let Some(clock) = &found {
            thread.read_published(clock, acquires);
        }
        // A read-modify-write keeps what the earlier writes published, as in a release sequence.
        let own = if releases { Some(Rc::new(thread.past())) } else { thread.published().cloned() };
        let publishes = if writes { found.into_iter().chain(own).reduce(joined) } else { None };
        self.operation = Some(Operation { publishes, ordering: AtomicOrdering { acquires, releases }, reads: true });
    }

    #[inline]
    pub fn end_operation(&mut self) {
        if self.operation.take().is_some_and(|operation| operation.ordering.releases) {
            self.thread().tick();
        }
    }

    /// Starts a transfer of the present core, given its reading and its writing side. Its accesses follow.
    pub fn begin_transfer(&mut self, sides: [Side; 2]) {
        for side in sides {
            self.histories.count_record(None);
            self.records.begin_transfer(side);
        }
        self.select(self.core, self.is_concurrent);
    }

    /// Ends the present core's transfers with a tag, in its present epoch.
    pub fn await_transfers(&mut self, tag: u8) {
        let epoch = self.thread().epoch();
        self.records.land_transfers(self.core, tag, epoch);
        self.select(self.core, self.is_concurrent);
    }

    /// Notes a store that the system makes for a thread that has ended, after all that the thread has done.
    pub fn release_at_exit(&mut self, bytes: Range<u64>) {
        let (core, access, style) = (self.core, Access::Write, Style::Hidden);
        let side = Side { core, pc: 0, place: 0, access, style, is_narrow: false, is_update: false, time: None };
        let mut clock = Rc::new(self.thread().release());
        // With musl, the end of every thread clears the same word.
        let earlier_id = self.shadow.ids(core, bytes.clone()).next().unwrap_or(EMPTY);
        if let Some(earlier) = published(self.histories.get(earlier_id)) {
            clock = joined(clock, earlier.clone());
        }
        self.histories.count_record(None);
        let record = self.records.make(side, clock.epoch(core, access), Some(clock));
        let id = self.histories.intern(&[record]);
        for (address, offsets) in page_pieces(bytes) {
            if let Some(page) = self.shadow.page(self.shadow.key(core, address), true) {
                page.fill(offsets, id);
            }
        }
    }

    /// Describes the instruction at `pc` as it is now, unless its accesses must always take the general path.
    #[inline(always)]
    pub fn site(&self, pc: u64, access: Access, frame: &Frame) -> Option<Site> {
        let (epoch, traits) =
            (self.happens_before[self.core].epoch(), frame.access_traits()? << 1 | u32::from(access == Access::Write));
        // The last epoch never ends, so what its stores publish may change.
        (self.is_concurrent & (epoch < Epoch::MAX - 1)).then(|| Site {
            pc,
            place: frame.place(pc) as u32,
            epoch,
            core: self.core.0,
            traits,
        })
    }

    /// Lets later accesses from a site be repeats of the one that has just been checked.
    pub fn remember(&mut self, site: Site, side: &Side, key: AccessKey) {
        if self.operation.is_none() {
            self.sites.insert(site, side.is_update, key);
        }
    }

    /// Says whether an access from a site can be a repeat.
    #[inline(always)]
    pub fn remembers(&self, site: Site, side: &Side) -> bool {
        self.sites.get(site, side.is_update).is_some()
    }

    /// Takes in an access at a location if earlier ones show what it does, and says whether they do.
    #[inline(always)]
    pub fn repeat(&mut self, site: Site, access: &PlainAccess, location: u64, ignores_sync: bool) -> bool {
        let (page, thread) = (self.shadow.key(self.core, location), &mut self.happens_before[self.core]);
        let may_release = |stores: &ReleasingStores| access.access == Access::Write && stores.would_release(site.pc);
        if page.is_local() || self.releasing_stores.as_ref().is_some_and(may_release) {
            return false;
        }
        let is_noted = access.is_variable & !ignores_sync;
        if !access.is_constant {
            let is_update = is_noted & thread.is_update(access.access, access.address);
            let Some(key) = self.sites.get(site, is_update) else { return false };
            if let Some(page) = self.shadow.page(page, key.is_kept()) {
                // It does no harm to apply an access to a byte twice, so a part may be left to the general path.
                let change = |_, from| self.transitions.get(key, from);
                for offset in (0..access.count).map(|index| location as usize % PAGE + index * access.stride) {
                    // With the size known, the common cases need no loop.
                    let is_done = match access.size {
                        1 => page.update_in_line(offset, 1, change).is_some(),
                        2 if offset % 2 == 0 => page.update_in_line(offset, 2, change).is_some(),
                        4 if offset % 4 == 0 => page.update_in_line(offset, 4, change).is_some(),
                        8 if offset % 8 == 0 => page.update_in_line(offset, 8, change).is_some(),
                        size => page.update(offset..offset + size, change),
                    };
                    if !is_done {
                        return false;
                    }
                }
            }
        }
        if is_noted {
            thread.note_scalar_access(access.access, access.address);
        }
        true
    }

    /// Adds an access to the histories of these offsets of its page, and the accesses that it conflicts with to
    /// `conflicts`. Returns its key, if the page is a global one.
    #[inline(always)]
    pub fn check(
        &mut self,
        access: PageAccess,
        offsets: Range<usize>,
        conflicts: &mut Vec<Conflict>,
    ) -> Option<AccessKey> {
        let key = self.shadow.key(self.core, access.location);
        if !self.watches(key.is_local()) {
            return None;
        }
        if self.histories.needs_collection() {
            self.collect();
        }
        // An access that can race only with transfers is checked, but need not be kept. A library's reads race with no
        // core, and nor do its writes under a private lock.
        let side = access.side;
        let is_private = side.style == Style::Hidden && (access.ignores_sync || side.access == Access::Read);
        let is_kept = side.style.is_transfer() || self.is_concurrent && !key.is_local() && !is_private;
        let thread = &mut self.happens_before[self.core];
        let record = find_record(side, thread, self.operation.as_ref(), &mut self.records, &mut self.histories);
        let access_key = AccessKey::new(record.serial(), access.ignores_sync, is_kept);
        let first_offset = offsets.start;
        let change = |offset: usize, from| {
            self.transitions.get(access_key, from).or_else(|| {
                let address = access.address + (offset - first_offset) as u64;
                let first_new = conflicts.len();
                let mut comparison = Comparison {
                    thread: &mut *thread,
                    operation: self.operation.as_ref(),
                    releasing_stores: self.releasing_stores.as_mut(),
                    conflicts: &mut *conflicts,
                };
                let history = &mut self.spare_history;
                comparison.run(PageAccess { address, ..access }, &record, self.histories.get(from), history);
                if side.access == Access::Read {
                    bundles::shorten(history, &mut self.records);
                }
                let to = if is_kept { self.histories.intern(history) } else { from };
                history.clear();
                if !conflicts[first_new..].iter().any(|conflict| conflict.is_certain) {
                    self.transitions.insert(access_key, from, to);
                }
                Some(to)
            })
        };
        if let Some(page) = self.shadow.page(key, is_kept) {
            page.update(offsets, change);
        }
        (!key.is_local()).then_some(access_key)
    }

    /// Returns the hand-overs that may have been meant to order an earlier access before the present one, the latest
    /// first.
    pub fn hand_overs(&self, earlier: &AccessRecord, access: Access) -> Vec<HandOver> {
        let mut hand_overs = self.happens_before[self.core].unordered_reads().hand_overs(earlier, access);
        hand_overs.retain(|hand_over| hand_over.store.pc != earlier.side().pc);
        hand_overs
    }

    #[inline(always)]
    fn thread(&mut self) -> &mut ThreadClock {
        &mut self.happens_before[self.core]
    }

    /// Drops the records that can race with nothing more. If too many are left, all the cores are taken to have met at
    /// a barrier, which can hide a race but cannot invent one.
    #[cold]
    fn collect(&mut self) {
        self.transitions.clear();
        if self.histories.collect(&mut self.shadow) {
            return;
        }
        let common_past = self.happens_before.common_past();
        let still_matters = |record: &AccessRecord| {
            !record.is_within(&common_past) || record.publishes().is_some_and(|clock| !common_past.covers(clock))
        };
        if !self.histories.prune(&mut self.shadow, still_matters) {
            self.histories.prune(&mut self.shadow, AccessRecord::is_in_flight);
            self.happens_before.join_all();
            self.has_forgotten = true;
        }
    }
}

/// Returns the record for an access. All those of one instruction within one epoch share a record.
#[inline(always)]
fn find_record(
    side: Side,
    thread: &mut ThreadClock,
    operation: Option<&Operation>,
    records: &mut Records,
    histories: &mut Histories,
) -> Rc<AccessRecord> {
    if side.style.is_transfer() {
        return records.of_latest_transfer(side);
    }
    let epoch = thread.epoch();
    let publishes = match operation {
        Some(operation) => operation.publishes.as_ref(),
        None => thread.published().filter(|_| side.access == Access::Write),
    };
    if let Some(record) = records.recent(side.pc).filter(|record| record.stands_for(&side, epoch, publishes)) {
        return record.clone();
    }
    let record = match thread.record_in_epoch(&side).filter(|record| record.stands_for(&side, epoch, publishes)) {
        Some(record) => record.clone(),
        None => {
            // Only an operation publishes a clock of its own. Other stores share their core's.
            histories.count_record(publishes.filter(|_| operation.is_some()).map(Rc::as_ref));
            records.make(side, epoch, publishes.cloned())
        }
    };
    thread.remember_record(record.clone());
    records.set_recent(record.clone());
    record
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use kscript_machine::Time;

    use super::*;
    use crate::shadow::PageTable;

    const DATA: u64 = 0x1000;
    const FLAG: u64 = 0x1040;
    const FULL_FENCE: FenceOrder = FenceOrder { earlier: [true; 2], later: [true; 2] };

    fn launch(cores: u32) -> Detector {
        let mut detector = Detector::new(PageTable::new(&[]), false);
        detector.launch(0..cores, cores > 1);
        detector
    }

    fn side(core: u32, access: Access, style: Style) -> Side {
        let time = style.is_transfer().then_some(Time(1));
        Side { core: CoreId(core), pc: 0x100, place: 0, access, style, is_narrow: false, is_update: false, time }
    }

    /// Accesses four bytes, and says whether that is certainly a race.
    fn races(detector: &mut Detector, side: Side, address: u64) -> bool {
        let (offset, mut conflicts) = (address as usize % PAGE, Vec::new());
        detector.select(side.core, true);
        let access = PageAccess { side, address, location: address, time: Time(0), ignores_sync: false };
        detector.check(access, offset..offset + 4, &mut conflicts);
        conflicts.iter().any(|conflict| conflict.is_certain)
    }

    #[test]
    fn a_write_races_with_an_unordered_access_but_reads_do_not() {
        let mut detector = launch(2);
        assert!(!races(&mut detector, side(0, Access::Read, Style::Word), DATA));
        assert!(!races(&mut detector, side(1, Access::Read, Style::Word), DATA));
        assert!(!races(&mut detector, side(1, Access::Write, Style::Word), DATA + 4));
        assert!(races(&mut detector, side(1, Access::Write, Style::Word), DATA));
    }

    #[test]
    fn a_flag_hands_data_over_only_with_both_fences() {
        for (releases, acquires) in [(true, true), (true, false), (false, true)] {
            let mut detector = launch(2);
            races(&mut detector, side(0, Access::Write, Style::Word), DATA);
            if releases {
                detector.fence(FULL_FENCE);
            }
            races(&mut detector, side(0, Access::Write, Style::Atomic), FLAG);
            races(&mut detector, side(1, Access::Read, Style::Atomic), FLAG);
            if acquires {
                detector.fence(FULL_FENCE);
            }
            assert_eq!(races(&mut detector, side(1, Access::Read, Style::Word), DATA), !(releases && acquires));
        }
    }

    #[test]
    fn a_transfer_races_with_its_own_core_until_its_tag_is_awaited() {
        for (awaited_tag, is_race) in [(3, false), (4, true)] {
            let mut detector = launch(1);
            let [reading, writing] = [Access::Read, Access::Write].map(|it| side(0, it, Style::Transfer { tag: 3 }));
            detector.begin_transfer([reading, writing]);
            races(&mut detector, writing, DATA);
            detector.await_transfers(awaited_tag);
            assert_eq!(races(&mut detector, side(0, Access::Read, Style::Word), DATA), is_race);
        }
    }

    #[test]
    fn a_write_races_with_each_of_many_readers_whose_histories_stay_short() {
        const CORES: u32 = 300;
        let mut detector = launch(CORES);
        for core in (0..5).flat_map(|_| 1..CORES) {
            assert!(!races(&mut detector, side(core, Access::Read, Style::Word), DATA));
            detector.fence(FULL_FENCE);
            let id = detector.shadow.ids(CoreId(0), DATA..DATA + 1).next().unwrap();
            assert!(detector.histories.get(id).len() < 100);
        }
        let (side, mut conflicts) = (side(0, Access::Write, Style::Word), Vec::new());
        detector.select(side.core, true);
        let access = PageAccess { side, address: DATA, location: DATA, time: Time(0), ignores_sync: false };
        detector.check(access, 0..4, &mut conflicts);
        let readers: BTreeSet<_> = conflicts.iter().map(|conflict| conflict.earlier.side().core.0).collect();
        assert!(readers.into_iter().eq(1..CORES));
    }

    #[test]
    fn reused_memory_has_no_history() {
        let mut detector = launch(2);
        races(&mut detector, side(0, Access::Write, Style::Word), DATA);
        detector.forget(&(DATA..DATA + 4));
        assert!(!races(&mut detector, side(1, Access::Write, Style::Word), DATA));
    }

    #[test]
    fn a_collection_keeps_the_accesses_that_can_still_race() {
        let mut detector = launch(2);
        races(&mut detector, side(0, Access::Write, Style::Word), DATA);
        detector.collect();
        assert!(races(&mut detector, side(1, Access::Read, Style::Word), DATA));
        assert!(!detector.has_forgotten());
    }
}
