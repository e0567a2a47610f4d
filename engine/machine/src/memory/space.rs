//! The guest's address space: the memory map, and the contents of global memory and of each core's local memory.
//!
//! This is the part of memory that is the machine's state, and that a checkpoint holds. It knows nothing of the caches
//! in front of it.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::pages::{PAGE_BITS, Page, PageStore, Residence, pages_of};
use super::regions::{MemoryMap, Region, RegionKind};
use crate::base::{CoreId, Fault};

/// The most that the guest may write to, in all its memories together.
pub(crate) const MAX_RESIDENT_BYTES: u64 = 8 << 30;

/// An address space. It is not `Clone`, because the TLB must be flushed before the live one's pages are shared.
pub(crate) struct AddressSpace {
    map: MemoryMap,
    global: PageStore,
    local: Vec<PageStore>,
    /// The sum of the stores' own counts, kept so that a write need not add up a thousand of them.
    resident_pages: u64,
    copied_pages: u64,
    time_spent_copying: Duration,
}

/// Two spaces are equal if the guest cannot tell them apart, so the statistics do not count.
impl PartialEq for AddressSpace {
    fn eq(&self, other: &Self) -> bool {
        self.map == other.map && self.global == other.global && self.local == other.local
    }
}

impl AddressSpace {
    pub fn new(cores: usize) -> Self {
        Self {
            map: MemoryMap::default(),
            global: PageStore::default(),
            local: vec![PageStore::default(); cores],
            resident_pages: 0,
            copied_pages: 0,
            time_spent_copying: Duration::ZERO,
        }
    }

    /// How many pages have been written to.
    pub fn resident_pages(&self) -> u64 {
        self.resident_pages
    }

    /// How many pages have been copied because a snapshot shared them.
    pub fn copied_pages(&self) -> u64 {
        self.copied_pages
    }

    /// How long the copying of shared pages has taken. The time is mostly the host's faults on fresh memory, whose
    /// cost differs tenfold between hosts.
    pub fn time_spent_copying(&self) -> Duration {
        self.time_spent_copying
    }

    /// How much host memory this space keeps alive that `other` does not.
    pub fn bytes_not_in(&self, other: &Self) -> u64 {
        let empty = PageStore::default();
        let of_core = |(core, ours): (usize, &PageStore)| ours.bytes_not_in(other.local.get(core).unwrap_or(&empty));
        self.global.bytes_not_in(&other.global) + self.local.iter().enumerate().map(of_core).sum::<u64>()
    }

    /// Returns a copy, which shares each page with this space until one of the two writes to it.
    pub(super) fn share(&self) -> Self {
        Self { map: self.map.clone(), global: self.global.clone(), local: self.local.clone(), ..*self }
    }

    pub(super) fn map(&self) -> &MemoryMap {
        &self.map
    }

    pub(super) fn map_mut(&mut self) -> &mut MemoryMap {
        &mut self.map
    }

    /// Removes the program's own regions from a range, and drops their contents.
    pub(super) fn unmap(&mut self, range: &Range<u64>) {
        for part in self.map.cut(range) {
            self.release(&part);
        }
    }

    /// Gives the program's own regions in a range another kind.
    pub(super) fn protect(&mut self, range: &Range<u64>, kind: &RegionKind) {
        for part in self.map.cut(range) {
            _ = self.map.insert(Region { kind: kind.clone(), ..part });
        }
    }

    /// Drops the contents of the program's mappings in a range. The ELF's segments keep theirs.
    pub(super) fn zero(&mut self, range: &Range<u64>) {
        for part in self.map.cut(range) {
            if matches!(part.kind, RegionKind::Mapping { .. }) {
                self.release(&part);
            }
            _ = self.map.insert(part);
        }
    }

    /// Drops the global pages that a region touches, which then read as zeros.
    fn release(&mut self, region: &Region) {
        self.resident_pages -= self.global.release(pages_of(&region.bytes()));
    }

    pub(super) fn set_core_count(&mut self, cores: usize) {
        self.local.resize(cores, PageStore::default());
    }

    pub(super) fn clear_local(&mut self, core: CoreId) {
        self.resident_pages -= std::mem::take(&mut self.local[core.index()]).resident();
    }

    /// A page's contents, as one core sees them.
    pub(super) fn page(&self, core: CoreId, page: u64) -> &Page {
        let store = if self.map.is_local(page) { &self.local[core.index()] } else { &self.global };
        store.get(page)
    }

    /// Makes a page private to this space, which may move it, and borrows it for writing.
    pub(super) fn page_mut(&mut self, core: CoreId, page: u64) -> Result<&mut Page, Fault> {
        let store = if self.map.is_local(page) { &mut self.local[core.index()] } else { &mut self.global };
        match store.residence(page) {
            Residence::Private => {}
            Residence::Shared => {
                let start = Instant::now();
                store.get_mut(page);
                self.copied_pages += 1;
                self.time_spent_copying += start.elapsed();
            }
            Residence::Absent if self.resident_pages < MAX_RESIDENT_BYTES >> PAGE_BITS => self.resident_pages += 1,
            Residence::Absent => return Err(Fault::Limit { what: "bytes of guest memory", limit: MAX_RESIDENT_BYTES }),
        }
        Ok(store.get_mut(page))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Address;

    const CORE: CoreId = CoreId(0);

    #[test]
    fn a_page_is_counted_when_it_is_first_written_and_when_sharing_forces_a_copy() {
        let mut space = AddressSpace::new(1);
        space.page_mut(CORE, 1).unwrap()[0] = 1;
        let snapshot = space.share();
        for _ in 0..2 {
            space.page_mut(CORE, 1).unwrap()[0] = 1;
        }
        assert_eq!((space.resident_pages(), space.copied_pages()), (1, 1));
        assert!(space == snapshot);
    }

    #[test]
    fn zeroing_drops_a_mapping_but_not_a_segment() {
        let mut space = AddressSpace::new(1);
        let segment = RegionKind::Segment { write: true, execute: false };
        let mapping = RegionKind::Mapping { read: true, write: true, execute: false };
        for (page, kind) in [(1, segment), (2, mapping)] {
            assert!(space.map_mut().insert(Region { start: Address(page << PAGE_BITS), size: 0x1000, kind }));
            space.page_mut(CORE, page).unwrap()[0] = 7;
        }
        space.zero(&(0x1000..0x3000));
        assert_eq!([space.page(CORE, 1)[0], space.page(CORE, 2)[0]], [7, 0]);
        assert_eq!((space.resident_pages(), space.map().regions().len()), (1, 2));
    }
}
