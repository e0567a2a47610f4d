//! Records the guest's accesses for those who asked: the hits of watchpoints, the bytes written to them, and a journal.
//!
//! It sees only the accesses that miss the TLB, so it also says which pages must stay out of that. It never touches
//! memory itself.

mod watch;

use std::ops::Range;

use super::pages::{PAGE_BITS, PAGE_SIZE};
use crate::base::{Access, Address, CoreId};
use watch::Overlap;
pub(crate) use watch::Watches;
pub use watch::{Watch, WatchHit, WatchId};

/// The part of one write that lies in one watch.
pub(crate) struct WatchedWrite {
    pub watch: WatchId,
    pub address: Address,
    pub bytes: Vec<u8>,
}

/// The watches and the journal, with what they have seen.
#[derive(Default)]
pub(super) struct Monitor {
    watches: Watches,
    hits: Vec<WatchHit>,
    /// What has been written to watches, while that is being recorded.
    watched_writes: Option<Vec<WatchedWrite>>,
    /// Every access, while the journal is open.
    journal: Option<Vec<(Access, Range<u64>)>>,
}

impl Monitor {
    pub fn watch(&mut self, id: WatchId, watch: Watch) {
        self.watches.insert(id, watch);
    }

    pub fn unwatch(&mut self, id: WatchId) {
        self.watches.remove(id);
    }

    pub fn replace_watches(&mut self, watches: Watches) -> Watches {
        std::mem::replace(&mut self.watches, watches)
    }

    pub fn record_watched_writes(&mut self, is_on: bool) {
        self.watched_writes = is_on.then(Vec::new);
    }

    pub fn take_watched_writes(&mut self) -> Vec<WatchedWrite> {
        self.watched_writes.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub fn open_journal(&mut self) {
        self.journal = Some(Vec::new());
    }

    #[inline(always)]
    pub fn has_journal(&self) -> bool {
        self.journal.is_some()
    }

    /// Lists the bytes of a page whose writes must be noted.
    pub fn watched_for_writes(&self, page: u64) -> impl Iterator<Item = Range<u64>> {
        self.watches.touched(Access::Write, page << PAGE_BITS, PAGE_SIZE as u64).map(|it| it.start..it.start + it.size)
    }

    pub fn close_journal(&mut self) -> Vec<(Access, Range<u64>)> {
        self.journal.take().unwrap_or_default()
    }

    /// Returns one hit for each watch that was touched. A watch that was both read and written is reported by its
    /// first write.
    pub fn take_hits(&mut self) -> Vec<WatchHit> {
        let mut hits = std::mem::take(&mut self.hits);
        hits.sort_by_key(|hit| (hit.id, hit.access != Access::Write));
        hits.dedup_by_key(|hit| hit.id);
        hits
    }

    /// Whether some accesses of this kind to the page must be noted.
    pub fn observes(&self, access: Access, page: u64) -> bool {
        self.watches.touched(access, page << PAGE_BITS, PAGE_SIZE as u64).next().is_some()
    }

    /// Notes a read, and returns whether it made a new hit.
    pub fn note_read(&mut self, core: CoreId, address: u64, size: usize) -> bool {
        self.note(core, Access::Read, address, size as u64)
    }

    /// Notes a write, and returns whether it made a new hit.
    pub fn note_write(&mut self, core: CoreId, address: u64, bytes: &[u8]) -> bool {
        if let Some(writes) = &mut self.watched_writes {
            for Overlap { id, start, size } in self.watches.touched(Access::Write, address, bytes.len() as u64) {
                let part = &bytes[(start - address) as usize..][..size as usize];
                writes.push(WatchedWrite { watch: id, address: Address(start), bytes: part.to_vec() });
            }
        }
        self.note(core, Access::Write, address, bytes.len() as u64)
    }

    fn note(&mut self, core: CoreId, access: Access, address: u64, size: u64) -> bool {
        if let Some(journal) = &mut self.journal {
            match journal.last_mut() {
                // A string is read a byte at a time, and becomes one entry.
                Some((last, bytes)) if *last == access && bytes.end == address && size == 1 => bytes.end += 1,
                _ => journal.push((access, address..address + size)),
            }
        }
        let hits_before = self.hits.len();
        for Overlap { id, start, size } in self.watches.touched(access, address, size) {
            // The lanes of a vector and the rows of a transfer mostly repeat the latest hit. `take_hits` removes the
            // other repeats.
            let is_repeat = self.hits.last().is_some_and(|hit| hit.id == id && hit.access == access);
            if !is_repeat {
                let address = Address(start);
                self.hits.push(WatchHit { id, core, access, address, size, pc: Address(0), by_transfer: false });
            }
        }
        self.hits.len() > hits_before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CORE: CoreId = CoreId(0);

    #[test]
    fn each_watch_is_reported_once_and_by_its_write_if_it_has_one() {
        let mut monitor = Monitor::default();
        for (id, start) in [(2, 0x100), (1, 0x200)] {
            monitor.watch(WatchId(id), Watch { start: Address(start), size: 8, reads: true, writes: true });
        }
        assert!(monitor.note_read(CORE, 0x100, 4));
        assert!(monitor.note_read(CORE, 0x200, 4));
        assert!(monitor.note_write(CORE, 0x104, &[0; 4]));
        assert!(!monitor.note_read(CORE, 0x108, 4));
        let hits: Vec<_> = monitor.take_hits().iter().map(|hit| (hit.id.0, hit.access, hit.address.0)).collect();
        assert_eq!(hits, [(1, Access::Read, 0x200), (2, Access::Write, 0x104)]);
    }

    #[test]
    fn the_journal_joins_the_bytes_of_a_string() {
        let mut monitor = Monitor::default();
        monitor.open_journal();
        assert!(monitor.has_journal());
        for address in [10, 11, 12, 20] {
            monitor.note_read(CORE, address, 1);
        }
        assert_eq!(monitor.close_journal(), [(Access::Read, 10..13), (Access::Read, 20..21)]);
        assert!(!monitor.has_journal());
    }
}
