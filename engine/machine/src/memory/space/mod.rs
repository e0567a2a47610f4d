//! All that the guest's memory holds: each process's pages, shared memory, and each core's local memory.
//!
//! This is the part of memory that is the machine's state, and that a checkpoint holds. It knows nothing of the caches
//! in front of it. One process is the *current* one, which the methods that name no core act on. Which one that is,
//! the guest cannot tell.

mod process;
mod shared;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use process::ProcessMemory;
pub(crate) use process::{Backing, Source};
pub(super) use shared::Frame;
pub(crate) use shared::SharedId;
use shared::SharedMemory;

use super::file_contents::FileContents;
use super::pages::{PAGE_BITS, PAGE_SIZE, Page, PageStore, Residence, ZEROS, pages_of, pieces};
use super::regions::{MemoryMap, Region, RegionKind};
use crate::base::{Access, Address, CoreId, Fault, ProcessId};

/// The most that the guest may write to, in all its memories together.
pub(crate) const MAX_RESIDENT_BYTES: u64 = 8 << 30;
const MAX_RESIDENT_PAGES: u64 = MAX_RESIDENT_BYTES >> PAGE_BITS;
const OUT_OF_MEMORY: Fault = Fault::Limit { what: "bytes of guest memory", limit: MAX_RESIDENT_BYTES };
pub(super) const ALL_PAGES: Range<u64> = 0..u64::MAX;

/// What the cores of a process see once it has ended.
static NO_MEMORY: LazyLock<ProcessMemory> = LazyLock::new(ProcessMemory::default);

/// What is known of the pages in all the stores.
#[derive(Clone, Copy, Default)]
struct Statistics {
    /// The sum of the stores' own counts, kept so that a write need not add up a thousand of them.
    resident_pages: u64,
    copied_pages: u64,
    time_spent_copying: Duration,
}

impl Statistics {
    /// Makes a page private to its store and borrows it. A page that the store did not have starts as `original`.
    fn write<'a>(
        &mut self,
        store: &'a mut PageStore,
        page: u64,
        original: Option<Box<Page>>,
    ) -> Result<&'a mut Page, Fault> {
        match store.residence(page) {
            Residence::Private => {}
            Residence::Shared => {
                let start = Instant::now();
                store.get_mut(page);
                self.copied_pages += 1;
                self.time_spent_copying += start.elapsed();
            }
            Residence::Absent if self.resident_pages < MAX_RESIDENT_PAGES => self.resident_pages += 1,
            Residence::Absent => return Err(OUT_OF_MEMORY),
        }
        let contents = store.get_mut(page);
        if let Some(original) = &original {
            contents.copy_from_slice(&**original);
        }
        Ok(contents)
    }
}

/// The guest's address spaces. It is not `Clone`, because the TLB must be flushed before the live pages are shared.
pub(crate) struct AddressSpace {
    current_id: ProcessId,
    current: ProcessMemory,
    others: BTreeMap<ProcessId, ProcessMemory>,
    /// The process whose memory each core sees. A core past the end of the list sees the first one's.
    owners: Vec<ProcessId>,
    local: Vec<PageStore>,
    shared: BTreeMap<SharedId, SharedMemory>,
    statistics: Statistics,
}

/// Two are equal if the guest cannot tell them apart, so neither the statistics nor the current process count.
impl PartialEq for AddressSpace {
    fn eq(&self, other: &Self) -> bool {
        self.others.len() == other.others.len()
            && self.processes().all(|(id, memory)| memory == other.process(id))
            && (&self.owners, &self.local, &self.shared) == (&other.owners, &other.local, &other.shared)
    }
}

/// Creation, statistics and processes.
impl AddressSpace {
    pub fn new(cores: usize) -> Self {
        Self {
            current_id: ProcessId(0),
            current: ProcessMemory::default(),
            others: BTreeMap::new(),
            owners: Vec::new(),
            local: vec![PageStore::default(); cores],
            shared: BTreeMap::new(),
            statistics: Statistics::default(),
        }
    }

    /// How many pages have been written to. A page that two processes have from before a `fork` counts for both.
    pub fn resident_pages(&self) -> u64 {
        self.statistics.resident_pages
    }

    /// How many pages have been copied because a snapshot or another process shared them.
    pub fn copied_pages(&self) -> u64 {
        self.statistics.copied_pages
    }

    /// How long the copying of shared pages has taken. The time is mostly the host's faults on fresh memory, whose
    /// cost differs tenfold between hosts.
    pub fn time_spent_copying(&self) -> Duration {
        self.statistics.time_spent_copying
    }

    /// How much host memory this space keeps alive that `other` does not.
    pub fn bytes_not_in(&self, other: &Self) -> u64 {
        let empty = &NO_MEMORY.written;
        let private = self.processes().map(|(id, memory)| (&memory.written, &other.process(id).written));
        let local = self.local.iter().enumerate().map(|(core, ours)| (ours, other.local.get(core).unwrap_or(empty)));
        let shared = (self.shared.iter())
            .map(|(id, ours)| (&ours.changed, other.shared.get(id).map_or(empty, |theirs| &theirs.changed)));
        private.chain(local).chain(shared).map(|(ours, theirs)| ours.bytes_not_in(theirs)).sum()
    }

    /// Returns a copy, which shares each page with this space until one of the two writes to it.
    pub(super) fn share(&self) -> Self {
        Self {
            current: self.current.clone(),
            others: self.others.clone(),
            owners: self.owners.clone(),
            local: self.local.clone(),
            shared: self.shared.clone(),
            ..*self
        }
    }

    fn processes(&self) -> impl Iterator<Item = (ProcessId, &ProcessMemory)> {
        self.others.iter().map(|(&id, memory)| (id, memory)).chain([(self.current_id, &self.current)])
    }

    #[inline]
    fn process(&self, id: ProcessId) -> &ProcessMemory {
        if id == self.current_id { &self.current } else { self.others.get(&id).unwrap_or(&NO_MEMORY) }
    }

    pub(super) fn current(&self) -> ProcessId {
        self.current_id
    }

    #[inline]
    pub(super) fn owner(&self, core: CoreId) -> ProcessId {
        self.owners.get(core.index()).copied().unwrap_or_default()
    }

    /// Whether a core sees the current process's memory.
    #[inline]
    pub(super) fn is_current(&self, core: CoreId) -> bool {
        self.owner(core) == self.current_id
    }

    /// Gives the first core that sees a process's memory.
    pub(super) fn first_core(&self, id: ProcessId) -> CoreId {
        CoreId(self.owners.iter().position(|&owner| owner == id).unwrap_or(0) as u32)
    }

    /// Gives the process that was made last, of those that are not the current one.
    pub(super) fn newest_other(&self) -> Option<ProcessId> {
        self.others.last_key_value().map(|(&id, _)| id)
    }

    pub(super) fn has_process(&self, id: ProcessId) -> bool {
        id == self.current_id || self.others.contains_key(&id)
    }

    pub(super) fn assign(&mut self, core: CoreId, id: ProcessId) {
        if self.owner(core) != id {
            self.owners.resize(self.owners.len().max(core.index() + 1), ProcessId::default());
            self.owners[core.index()] = id;
        }
        self.set_core_count(self.local.len().max(core.index() + 1));
    }

    /// Makes another process the current one, if it has not ended.
    pub(super) fn switch_to(&mut self, id: ProcessId) {
        if let Some(next) = self.others.remove(&id) {
            let previous = std::mem::replace(&mut self.current, next);
            self.others.insert(std::mem::replace(&mut self.current_id, id), previous);
        }
    }

    /// Whether the guest may have this many more pages.
    pub(super) fn has_room_for(&self, pages: u64) -> bool {
        self.resident_pages() + pages <= MAX_RESIDENT_PAGES
    }

    /// How many pages a copy of a core's memory would have.
    pub(super) fn pages_of_copy(&self, core: CoreId) -> u64 {
        self.process(self.owner(core)).written.resident() + self.local[core.index()].resident()
    }

    /// Adds a process whose memory is a copy of the current one's, and whose one core takes over from `parent`.
    pub(super) fn fork(&mut self, parent: CoreId, id: ProcessId, core: CoreId) {
        let mut memory = self.current.clone();
        memory.map.hand_over_stack(parent, core);
        self.add_process(id, core, memory);
        self.clear_local(core);
        self.local[core.index()] = self.local[parent.index()].clone();
        self.statistics.resident_pages += self.local[core.index()].resident();
    }

    /// Adds a process whose memory was prepared for the first core of another space, which has no shared memory.
    pub(super) fn adopt(&mut self, prepared: Self, id: ProcessId, core: CoreId) {
        let mut memory = prepared.current;
        memory.map.hand_over_stack(CoreId(0), core);
        self.add_process(id, core, memory);
    }

    fn add_process(&mut self, id: ProcessId, core: CoreId, memory: ProcessMemory) {
        self.statistics.resident_pages += memory.written.resident();
        for (shared, pages) in memory.shared_memory(ALL_PAGES) {
            shared_mut(&mut self.shared, shared).mapped_pages += pages;
        }
        self.others.insert(id, memory);
        self.assign(core, id);
    }

    /// Drops the memory of a process that is not the current one.
    pub(super) fn remove_process(&mut self, id: ProcessId) {
        let Some(memory) = self.others.remove(&id) else { return };
        self.statistics.resident_pages -= memory.written.resident();
        for (shared, pages) in memory.shared_memory(ALL_PAGES) {
            shared_mut(&mut self.shared, shared).mapped_pages -= pages;
        }
    }

    pub(super) fn set_core_count(&mut self, cores: usize) {
        self.local.resize(cores, PageStore::default());
    }

    pub(super) fn clear_local(&mut self, core: CoreId) {
        self.statistics.resident_pages -= std::mem::take(&mut self.local[core.index()]).resident();
    }
}

fn shared_mut(all: &mut BTreeMap<SharedId, SharedMemory>, id: SharedId) -> &mut SharedMemory {
    all.get_mut(&id).expect("shared memory lasts while it is mapped")
}

/// The current process's map.
impl AddressSpace {
    pub(super) fn map(&self) -> &MemoryMap {
        &self.current.map
    }

    pub(super) fn map_mut(&mut self) -> &mut MemoryMap {
        &mut self.current.map
    }

    /// Lists what lies behind a range of whole pages, by their addresses.
    pub(super) fn backings(&self, bytes: &Range<u64>) -> impl Iterator<Item = (Range<u64>, &Backing)> + use<'_> {
        let backings = self.current.backings(pages_of(bytes));
        backings.map(|(pages, backing)| (pages.start << PAGE_BITS..pages.end << PAGE_BITS, backing))
    }

    /// Puts a file or shared memory behind pages that have just been mapped.
    pub(super) fn set_backing(&mut self, bytes: &Range<u64>, backing: Backing) {
        let pages = pages_of(bytes);
        self.release(pages.clone());
        if let Source::Shared { id, .. } = backing.source {
            shared_mut(&mut self.shared, id).mapped_pages += pages.end - pages.start;
        }
        self.current.set_backing(pages, backing);
    }

    /// Removes the program's own regions from a range, and drops their contents.
    pub(super) fn unmap(&mut self, range: &Range<u64>) {
        for part in self.current.map.cut(range) {
            self.release(pages_of(&part.bytes()));
        }
    }

    /// Drops what the current process has in these pages, which then read as zeros.
    fn release(&mut self, pages: Range<u64>) {
        self.statistics.resident_pages -= self.current.written.release(pages.clone());
        for (id, count) in self.current.shared_memory(pages.clone()) {
            shared_mut(&mut self.shared, id).mapped_pages -= count;
        }
        self.current.remove_backings(pages);
    }

    /// Gives the program's own regions in a range another kind. A stack keeps its kind, and takes the permissions.
    pub(super) fn protect(&mut self, range: &Range<u64>, kind: &RegionKind) {
        let map = &mut self.current.map;
        for part in map.cut(range) {
            _ = map.insert(Region { kind: kind.clone(), ..part });
        }
        map.protect_stacks(range, kind);
    }

    /// Drops the process's own copies of the pages in a range, which then read as their files do, or as zeros. The
    /// script's buffers keep their contents.
    pub(super) fn discard(&mut self, range: &Range<u64>) {
        let ProcessMemory { map, written, .. } = &mut self.current;
        for region in map.overlapping(range.start, range.end) {
            if !matches!(region.kind, RegionKind::Buffer(_)) {
                let part = region.start.0.max(range.start)..region.end().0.min(range.end);
                self.statistics.resident_pages -= written.release(pages_of(&part));
            }
        }
    }

    /// Moves the program's own regions in a range of whole pages to a place that is free.
    pub(super) fn relocate(&mut self, from: &Range<u64>, to: u64) {
        self.current.relocate(from, to);
    }

    /// Whether the current process has written to a page, or has a file or shared memory behind it.
    pub(super) fn is_resident(&self, page: u64) -> bool {
        self.current.written.find(page).is_some() || self.current.backing(page).is_some()
    }
}

/// The pages that a core sees.
impl AddressSpace {
    pub(super) fn map_of(&self, core: CoreId) -> &MemoryMap {
        &self.process(self.owner(core)).map
    }

    /// Fails unless every page of the range allows the access, and lies within any file behind it.
    pub(super) fn check(&self, core: CoreId, access: Access, address: u64, size: u64) -> Result<(), Fault> {
        let memory = self.process(self.owner(core));
        memory.map.check(access, address, size)?;
        let is_past_end = |(pages, backing): (Range<u64>, &Backing)| {
            let source_size = match &backing.source {
                Source::Private(file) => file.size(),
                Source::Shared { id, .. } => self.shared[id].size(),
            };
            backing.source_page(pages.end - 1) >= source_size.div_ceil(PAGE_SIZE as u64)
        };
        if size > 0 && memory.backings(pages_of(&(address..address + size))).any(is_past_end) {
            return Err(Fault::PastEndOfFile { access, address: Address(address), size });
        }
        Ok(())
    }

    /// Gives the page of shared memory that a core sees at a page's number, if it sees one.
    #[inline]
    pub(super) fn frame(&self, core: CoreId, page: u64) -> Option<Frame> {
        if self.shared.is_empty() {
            return None;
        }
        let backing = self.process(self.owner(core)).backing(page)?;
        match backing.source {
            Source::Shared { id, .. } => Some((id, backing.source_page(page))),
            Source::Private(_) => None,
        }
    }

    /// A page's contents, as one core sees them. It gives `None` if they are to come from a file that cannot be read.
    pub(super) fn page(&self, core: CoreId, page: u64) -> Option<&Page> {
        let memory = self.process(self.owner(core));
        if memory.map.is_local(page) {
            Some(self.local[core.index()].get(page))
        } else if let Some((id, page)) = self.frame(core, page) {
            self.shared[&id].page(page)
        } else {
            memory.private_page(page)
        }
    }

    /// Makes a page private to this space, which may move it, and borrows it for writing.
    pub(super) fn page_mut(&mut self, core: CoreId, page: u64) -> Result<&mut Page, Fault> {
        let address = Address(page << PAGE_BITS);
        let unreadable = Fault::PastEndOfFile { access: Access::Write, address, size: 1 };
        if let Some((id, page)) = self.frame(core, page) {
            let shared = shared_mut(&mut self.shared, id);
            let original = original_of(shared.changed.find(page), || shared.original_page(page)).ok_or(unreadable)?;
            let contents = self.statistics.write(&mut shared.changed, page, original)?;
            if matches!(id, SharedId::File(_)) {
                shared.dirty.insert(page..page + 1);
            }
            return Ok(contents);
        }
        let id = self.owner(core);
        let memory = if id == self.current_id { Some(&mut self.current) } else { self.others.get_mut(&id) };
        let memory = memory.ok_or(Fault::Unmapped { access: Access::Write, address, size: 1 })?;
        if memory.map.is_local(page) {
            return self.statistics.write(&mut self.local[core.index()], page, None);
        }
        let original = original_of(memory.written.find(page), || memory.private_page(page)).ok_or(unreadable)?;
        self.statistics.write(&mut memory.written, page, original)
    }
}

/// Gives the bytes that a page must be filled with before it is written, if there are any. The outer `None` means that
/// they cannot be read.
#[inline]
fn original_of<'a>(written: Option<&Page>, read: impl FnOnce() -> Option<&'a Page>) -> Option<Option<Box<Page>>> {
    if written.is_some() {
        return Some(None);
    }
    read().map(|page| (!std::ptr::eq(page, &ZEROS)).then(|| Box::new(*page)))
}

/// Shared memory.
impl AddressSpace {
    pub(super) fn has_shared(&self, id: SharedId) -> bool {
        self.shared.contains_key(&id)
    }

    pub(super) fn add_shared(&mut self, id: SharedId, original: Option<FileContents>, size: u64) {
        self.shared.entry(id).or_insert_with(|| SharedMemory::new(original, size));
    }

    /// Drops those of these pieces of shared memory that nothing maps, and lists them.
    pub(super) fn drop_unmapped_shared(&mut self, candidates: impl IntoIterator<Item = SharedId>) -> Vec<SharedId> {
        let drop_if_unmapped = |id: &SharedId| {
            let is_unmapped = self.shared.get(id).is_some_and(|shared| shared.mapped_pages == 0);
            if is_unmapped && let Some(shared) = self.shared.remove(id) {
                self.statistics.resident_pages -= shared.changed.resident();
            }
            is_unmapped
        };
        candidates.into_iter().filter(drop_if_unmapped).collect()
    }

    /// Lists the shared memory that a process maps, with repeats.
    pub(super) fn shared_of(&self, id: ProcessId) -> impl Iterator<Item = SharedId> {
        self.process(id).shared_memory(ALL_PAGES).map(|(id, _)| id)
    }

    /// Lists the pages in a range of a shared file that it has yet to be given, each with its offset.
    pub(super) fn dirty_pages(&self, id: SharedId, bytes: Range<u64>) -> impl Iterator<Item = (u64, &[u8])> {
        self.shared.get(&id).map(|shared| shared.dirty_pages(bytes)).into_iter().flatten()
    }

    pub(super) fn mark_clean(&mut self, id: SharedId) {
        shared_mut(&mut self.shared, id).dirty.clear();
    }

    pub(super) fn shared_size(&self, id: SharedId) -> u64 {
        self.shared[&id].size()
    }

    /// Changes shared memory as its file has been changed, so no page becomes dirty.
    pub(super) fn write_shared(&mut self, id: SharedId, offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        let shared = shared_mut(&mut self.shared, id);
        for piece in pieces(offset, bytes.len()) {
            let original = original_of(shared.changed.find(piece.page), || shared.original_page(piece.page));
            let contents = self.statistics.write(&mut shared.changed, piece.page, original.flatten())?;
            contents[piece.in_page].copy_from_slice(&bytes[piece.in_access]);
        }
        Ok(())
    }

    /// Returns whole pages of shared memory to zeros. Those of a file become dirty.
    pub(super) fn zero_shared(&mut self, id: SharedId, bytes: Range<u64>) -> Result<(), Fault> {
        let shared = shared_mut(&mut self.shared, id);
        let pages = pages_of(&(bytes.start..bytes.end.min(shared.size())));
        if pages.is_empty() {
            return Ok(());
        }
        match id {
            SharedId::Anonymous(_) => self.statistics.resident_pages -= shared.changed.release(pages),
            SharedId::File(_) => {
                for page in pages {
                    self.statistics.write(&mut shared.changed, page, None)?.fill(0);
                    shared.dirty.insert(page..page + 1);
                }
            }
        }
        Ok(())
    }

    /// Gives shared memory another size. What is cut off, or added, is zeros.
    pub(super) fn resize_shared(&mut self, id: SharedId, size: u64) -> Result<(), Fault> {
        let end = size.min(self.shared_size(id));
        self.write_shared(id, end, &ZEROS[..(end.next_multiple_of(PAGE_SIZE as u64) - end) as usize])?;
        self.statistics.resident_pages -= shared_mut(&mut self.shared, id).resize(size);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn a_discarded_page_reads_as_its_file_does_or_as_zeros() {
        let mut space = AddressSpace::new(1);
        let kind = RegionKind::Mapping { read: true, write: true, execute: false };
        assert!(space.map_mut().insert(Region { start: Address(0x1000), size: 0x2000, kind }));
        let file = Source::Private(vec![5, 6].into());
        space.set_backing(&(0x1000..0x2000), Backing::new(file, [].into(), 0x1000, 0));
        for page in [1, 2] {
            space.page_mut(CORE, page).unwrap()[0] = 7;
        }
        let starts = |space: &AddressSpace| [1, 2].map(|page| *space.page(CORE, page).unwrap().first_chunk().unwrap());
        assert_eq!(starts(&space), [[7, 6, 0], [7, 0, 0]]);
        space.discard(&(0x1000..0x3000));
        assert_eq!((starts(&space), space.resident_pages()), ([[5, 6, 0], [0, 0, 0]], 0));
    }

    #[test]
    fn which_process_is_current_makes_no_difference() {
        let mut space = AddressSpace::new(1);
        space.page_mut(CORE, 1).unwrap()[0] = 1;
        space.fork(CORE, ProcessId(1), CoreId(1));
        space.page_mut(CoreId(1), 1).unwrap()[0] = 2;
        let snapshot = space.share();
        space.switch_to(ProcessId(1));
        assert!(space == snapshot);
        assert_eq!([0, 1].map(|core| space.page(CoreId(core), 1).unwrap()[0]), [1, 2]);
        space.remove_process(ProcessId(0));
        assert!(space != snapshot && space.resident_pages() == 1);
    }
}
