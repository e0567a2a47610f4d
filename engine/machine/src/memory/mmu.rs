//! The address space behind its two caches, the TLB and the mirror.
//!
//! This is the only module that turns the TLB's pointers into references, and the only one that can change the live
//! address space. It keeps one invariant, on which both those references and translated code rely:
//!
//! **A TLB entry points to the live copy of its page. If the entry allows any writes, no snapshot shares that copy.**
//!
//! So each method that can move, drop or share a page evicts it, and each that lends the address space says which
//! changes it has prepared for. Both caches hold only the current process's pages. Which pages deserve an entry is for the caller to
//! decide: this module knows nothing of watchpoints or of decoded code.
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::loans::Loans;
use super::marks::{PageMarks, Recall};
use super::mirror::Mirror;
use super::pages::{PAGE_BITS, PAGE_SIZE, Page, pages_of};
use super::space::{ALL_PAGES, AddressSpace, Frame};
use super::tlb::{self, ENTRIES, Entry, Mapping, Tlb};
use crate::base::{Access, CoreId, Fault};

/// The shape of the TLB and the mirror, for translated code that makes its own lookups.
///
/// The entry for a page starts `(page % entries) << entry_bits` bytes into the MMU, and its fields are `u64`s.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) struct TlbLayout {
    pub entries: usize,
    pub entry_bits: u32,
    /// The offsets in an entry of its tags. A tag equals the page's number if the access is allowed.
    pub read_tag: usize,
    pub write_tag: usize,
    /// The offsets of the tags that match only if the page is also in the mirror.
    pub mirrored_read_tag: usize,
    pub mirrored_write_tag: usize,
    /// The offset of the number that turns a guest address into the host's when added to it.
    pub addend: usize,
    /// The offset of the number that turns the host's address of a byte into that of its marks.
    pub marks_offset: usize,
    /// The same for a byte's guard, which is zero if the byte may be written whatever the write tag says.
    pub guards_offset: usize,
    /// The offset in the MMU of the mirror's host address. A mirrored byte is `address % mirror_size` bytes past that.
    pub mirror_base: usize,
    pub mirror_size: usize,
}

/// The memory management unit. Its TLB comes first, which translated code and `Memory::new` rely on.
#[repr(C)]
pub(super) struct Mmu<const N: usize = ENTRIES> {
    tlb: Tlb<N>,
    /// The host's address of the mirror, once that is open. Only translated code reads it.
    mirror_base: usize,
    mirror: Mirror,
    loans: Loans,
    /// The guards that each entry of the TLB was last given, by its index. A byte that must not be written unseen has a
    /// nonzero guard.
    guards: FxHashMap<usize, Box<Page>>,
    space: AddressSpace,
    /// The core whose local memory is in the TLB. It belongs to the current process.
    selected: CoreId,
    /// The pages under which each page of shared memory has been cached for reading only. Such a page can still move.
    shared_reads: FxHashMap<Frame, Vec<u64>>,
}

impl Mmu<0> {
    pub fn without_entries(space: AddressSpace) -> Self {
        Self {
            tlb: Tlb::WITHOUT_ENTRIES,
            mirror_base: 0,
            mirror: Mirror::default(),
            loans: Loans::default(),
            guards: FxHashMap::default(),
            space,
            selected: CoreId(0),
            shared_reads: FxHashMap::default(),
        }
    }
}

impl Mmu {
    pub const LAYOUT: TlbLayout = TlbLayout {
        entries: ENTRIES,
        entry_bits: size_of::<Entry>().ilog2(),
        read_tag: Entry::READ_TAG,
        write_tag: Entry::WRITE_TAG,
        mirrored_read_tag: Entry::MIRRORED_READ_TAG,
        mirrored_write_tag: Entry::MIRRORED_WRITE_TAG,
        addend: Entry::ADDEND,
        marks_offset: Entry::MARKS_OFFSET,
        guards_offset: Entry::GUARDS_OFFSET,
        mirror_base: offset_of!(Self, mirror_base),
        mirror_size: Mirror::SIZE,
    };

    /// Must be called once, before any lookup, on an MMU whose TLB entries are all zeros.
    pub fn finish_zeroed_tlb(&mut self) {
        self.tlb.finish_zeroed();
    }

    pub fn is_cached(&self, access: Access, address: u64, size: usize) -> bool {
        self.tlb.lookup(access, address, size).is_some()
    }

    pub fn is_cached_for_reading(&self, page: u64) -> bool {
        self.tlb.holds(page)
    }

    #[inline(always)]
    pub fn cached_bytes(&self, address: u64, size: usize) -> Option<&[u8]> {
        let host = self.tlb.lookup(Access::Read, address, size)?;
        // SAFETY: the lookup found the bytes within one page. That page is live by this module's invariant, and
        // nothing can write or drop it while `self` is borrowed.
        Some(unsafe { std::slice::from_raw_parts(host, size) })
    }

    #[inline(always)]
    pub fn cached_bytes_mut(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let host = self.tlb.lookup(Access::Write, address, size)?;
        // SAFETY: the lookup found the bytes within one page. By this module's invariant that page is live and not
        // shared, so the only way to it is through `self`, which is borrowed mutably.
        Some(unsafe { std::slice::from_raw_parts_mut(host, size) })
    }

    /// If an access lies across two pages that are both cached, returns how many of its bytes are in the first.
    pub fn split_across_cached_pages(&self, access: Access, address: u64, size: usize) -> Option<usize> {
        let in_first = PAGE_SIZE - address as usize % PAGE_SIZE;
        let in_second = size.checked_sub(in_first)?;
        let second = address.checked_add(in_first as u64)?;
        (self.is_cached(access, address, in_first) && self.is_cached(access, second, in_second)).then_some(in_first)
    }

    /// Lets reads of a page bypass all checks.
    pub fn cache_for_reading(&mut self, page: u64) {
        let Some(contents) = self.page(self.selected, page) else { return };
        let host = contents.as_ptr().cast_mut();
        if let Some(frame) = self.space.frame(self.selected, page) {
            let pages = self.shared_reads.entry(frame).or_default();
            if !pages.contains(&page) {
                pages.push(page);
            }
        }
        self.insert(page, host, false);
    }

    /// Lets reads and writes of a page bypass all checks. It fails if the guest has no memory left for the page.
    pub fn cache_for_writing(&mut self, page: u64) -> Result<(), Fault> {
        let host = self.private_page(self.selected, page)?.as_mut_ptr();
        self.insert(page, host, true);
        Ok(())
    }

    /// Does the same, except for writes to the bytes at the `guarded` offsets.
    pub fn cache_with_guards(&mut self, page: u64, guarded: impl Iterator<Item = Range<usize>>) -> Result<(), Fault> {
        let host = self.private_page(self.selected, page)?.as_mut_ptr();
        self.insert(page, host, false);
        let guards = self.guards.entry(tlb::index(page)).or_insert_with(|| Box::new([0; PAGE_SIZE]));
        guards.fill(0);
        guarded.for_each(|offsets| guards[offsets].fill(u8::MAX));
        self.tlb.set_guards(page, guards.as_ptr());
        Ok(())
    }

    /// Gives a page's guards, if it is cached with some.
    #[inline]
    pub fn guards(&self, page: u64) -> Option<&Page> {
        self.guards
            .get(&tlb::index(page))
            .map(|guards| &**guards)
            .filter(|guards| self.tlb.has_guards(page, guards.as_ptr()))
    }

    /// Gives the host's pointer to bytes that lie in one page with guards, and have none.
    #[inline]
    pub fn find_unguarded(&self, address: u64, size: usize) -> Option<*mut u8> {
        let host = self.tlb.lookup(Access::Read, address, size)?;
        let guards = &self.guards(address >> PAGE_BITS)?[address as usize % PAGE_SIZE..][..size];
        (guards.iter().fold(0, |any, guard| any | guard) == 0).then_some(host)
    }

    #[inline]
    pub fn unguarded_bytes_mut(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        // SAFETY: the bytes lie within one page whose entry allows some writes, so it is as in `cached_bytes_mut`.
        self.find_unguarded(address, size).map(|host| unsafe { std::slice::from_raw_parts_mut(host, size) })
    }

    fn insert(&mut self, page: u64, host: *mut u8, is_writable: bool) {
        let (is_mirrored, is_local) = (self.mirror.has(page), self.space.map().is_local(page));
        self.tlb.insert(Mapping { page, host, is_writable, is_mirrored, is_local });
    }

    #[inline]
    pub fn set_lender(&mut self, lender: usize) {
        self.loans.set_lender(lender, &mut self.tlb);
    }

    #[inline(always)]
    pub fn lacks_marks(&self, page: u64) -> Option<bool> {
        self.tlb.lacks_marks(page)
    }

    pub fn lend_marks(&mut self, page: u64, marks: &PageMarks) {
        self.loans.lend(page, marks, &mut self.tlb);
    }

    pub fn recall_marks(&mut self, recall: Recall) {
        self.loans.recall(recall, &mut self.tlb);
    }

    pub fn uncache_writes(&mut self, page: u64) {
        self.tlb.evict_writes(page);
    }

    /// Empties the TLB.
    pub fn flush(&mut self) {
        self.tlb.flush();
        self.shared_reads.clear();
    }

    /// The live copy of a page, as one core sees it. It is `None` if the page's file cannot be read.
    pub fn page(&self, core: CoreId, page: u64) -> Option<&Page> {
        self.mirror.get(page).filter(|_| self.space.is_current(core)).or_else(|| self.space.page(core, page))
    }

    /// Writes bytes at an offset in one page, whatever its permissions.
    pub fn write_in_page(&mut self, core: CoreId, page: u64, offset: usize, bytes: &[u8]) -> Result<(), Fault> {
        let contents = self.private_page(core, page)?;
        contents[offset..][..bytes.len()].copy_from_slice(bytes);
        let host = contents.as_mut_ptr();
        self.tlb.evict_if_moved(page, host);
        Ok(())
    }

    /// The live copy of a page, which no snapshot shares. The page moves if it was shared or had never been written,
    /// so the caller must replace or evict its TLB entry.
    fn private_page(&mut self, core: CoreId, page: u64) -> Result<&mut Page, Fault> {
        // A page of shared memory may be in the TLB under other numbers too.
        let aliases = self.space.frame(core, page).and_then(|frame| self.shared_reads.remove(&frame));
        aliases.into_iter().flatten().for_each(|alias| self.tlb.evict(alias));
        let is_current = self.space.is_current(core);
        let in_space = self.space.page_mut(core, page)?;
        Ok(if is_current { self.mirror.get_mut(page).unwrap_or(in_space) } else { in_space })
    }

    /// Opens the mirror and returns `true`, unless local memory is in use.
    pub fn offer_mirror(&mut self) -> bool {
        if self.tlb.has_local_pages() {
            return false;
        }
        if !self.mirror.is_open() {
            self.mirror_base = self.mirror.open().expose_provenance();
            // Pages enter the mirror when they miss the TLB.
            self.flush();
        }
        true
    }

    /// Moves the page of a readable address into the mirror, if that is open and has room. Neither local nor shared
    /// memory is ever mirrored.
    pub fn mirror_page_of(&mut self, address: u64) {
        let page = address >> PAGE_BITS;
        if self.mirror.is_open()
            && !self.mirror.has(page)
            && !self.space.map().is_local(page)
            && self.space.frame(self.selected, page).is_none()
            && self.space.map().check(Access::Read, address, 1).is_ok()
        {
            self.mirror.admit(page, &self.space, self.selected);
            self.tlb.evict(page);
        }
    }

    /// The address space. Its copies of mirrored pages may be out of date.
    pub fn space(&self) -> &AddressSpace {
        &self.space
    }

    /// Empties both caches, and lends the address space for any change.
    pub fn space_mut(&mut self) -> &mut AddressSpace {
        self.mirror.write_back(ALL_PAGES, &mut self.space, self.selected, |_| false);
        self.flush();
        &mut self.space
    }

    /// Lends the address space for a change that moves or drops no page of the current process outside this range.
    pub fn space_mut_within(&mut self, bytes: &Range<u64>) -> &mut AddressSpace {
        let pages = pages_of(bytes);
        if pages.end - pages.start < ENTRIES as u64 {
            pages.clone().for_each(|page| self.tlb.evict(page));
        } else {
            self.flush();
        }
        self.mirror.write_back(pages, &mut self.space, self.selected, |_| false);
        &mut self.space
    }

    /// Lends the address space for a change that moves or drops no page that the current process maps.
    pub fn space_mut_in_place(&mut self) -> &mut AddressSpace {
        &mut self.space
    }

    /// Lends the address space for a change that moves or drops no page but those of shared memory.
    pub fn space_mut_for_shared(&mut self) -> &mut AddressSpace {
        self.flush();
        &mut self.space
    }

    pub fn snapshot(&mut self) -> AddressSpace {
        // The pages that are still in use stay in the mirror, and the others make room.
        self.mirror.write_back(ALL_PAGES, &mut self.space, self.selected, |page| self.tlb.holds(page));
        self.flush();
        self.space.share()
    }

    /// Swaps in another address space, and selects the first core of its current process. Returns the old space,
    /// brought up to date.
    pub fn replace_space(&mut self, space: AddressSpace) -> AddressSpace {
        let selected = space.first_core(space.current());
        let old = std::mem::replace(self.space_mut(), space);
        self.selected = selected;
        old
    }

    pub fn set_core_count(&mut self, cores: usize) {
        if self.selected.index() >= cores {
            self.tlb.flush_local();
        }
        self.space.set_core_count(cores);
    }

    pub fn selected(&self) -> CoreId {
        self.selected
    }

    /// Selects a core of the current process.
    #[inline]
    pub fn select(&mut self, core: CoreId) {
        if self.selected != core {
            self.tlb.flush_local();
            self.selected = core;
        }
    }

    /// Selects a core of another process, which must not have ended.
    pub fn switch_to(&mut self, core: CoreId) {
        let process = self.space.owner(core);
        self.space_mut().switch_to(process);
        self.selected = core;
    }

    pub fn clear_local(&mut self, core: CoreId) {
        self.tlb.flush_local();
        self.space.clear_local(core);
    }
}

/// Each test breaks the invariant if its eviction is missing. Under Valgrind, that is also a use of freed memory.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Address;
    use crate::memory::{Memory, Region, RegionKind};

    const PAGE: u64 = 0x100;
    const ADDRESS: u64 = PAGE << PAGE_BITS;
    const LOCAL_PAGE: u64 = 0x200;
    const LOCAL_ADDRESS: u64 = LOCAL_PAGE << PAGE_BITS;

    /// Runs a test on two cores, with one global page and one local page.
    fn with_mmu(test: impl FnOnce(&mut Mmu)) {
        let mmu = &mut Memory::new(AddressSpace::new(2)).mmu;
        let global = RegionKind::Mapping { read: true, write: true, execute: false };
        for (start, kind) in [(ADDRESS, global), (LOCAL_ADDRESS, RegionKind::Local)] {
            assert!(mmu.space_mut_in_place().map_mut().insert(Region {
                start: Address(start),
                size: PAGE_SIZE as u64,
                kind
            }));
        }
        test(mmu);
    }

    fn store(mmu: &mut Mmu, address: u64, byte: u8) {
        mmu.cache_for_writing(address >> PAGE_BITS).unwrap();
        mmu.cached_bytes_mut(address, 1).unwrap()[0] = byte;
    }

    #[test]
    fn a_lookup_hits_only_within_the_cached_page_and_for_its_kind_of_access() {
        with_mmu(|mmu| {
            mmu.cache_for_reading(PAGE);
            assert_eq!(mmu.cached_bytes(ADDRESS, PAGE_SIZE), Some(&[0; PAGE_SIZE][..]));
            assert!(mmu.cached_bytes_mut(ADDRESS, 1).is_none());
            let same_entry = ADDRESS + (ENTRIES * PAGE_SIZE) as u64;
            for (address, size) in [(ADDRESS + 4093, 4), (ADDRESS - 1, 2), (ADDRESS + 1, 0), (same_entry, 1)] {
                assert_eq!(mmu.cached_bytes(address, size), None, "{size} bytes at {address:#x}");
            }
        });
    }

    #[test]
    fn a_snapshot_keeps_its_bytes_whether_or_not_the_page_is_mirrored() {
        for is_mirrored in [false, true] {
            with_mmu(|mmu| {
                if is_mirrored {
                    assert!(mmu.offer_mirror());
                    mmu.mirror_page_of(ADDRESS);
                }
                store(mmu, ADDRESS, 1);
                let snapshot = mmu.snapshot();
                assert!(!mmu.is_cached(Access::Write, ADDRESS, 1));
                store(mmu, ADDRESS, 2);
                assert_eq!(snapshot.page(CoreId(0), PAGE).unwrap()[0], 1);

                assert_eq!(mmu.replace_space(snapshot).page(CoreId(0), PAGE).unwrap()[0], 2);
                assert_eq!(mmu.cached_bytes(ADDRESS, 1), None);
                assert_eq!(mmu.page(CoreId(0), PAGE).unwrap()[0], 1);
            });
        }
    }

    #[test]
    fn a_write_that_copies_a_shared_page_evicts_the_old_copy() {
        with_mmu(|mmu| {
            store(mmu, ADDRESS, 1);
            let snapshot = mmu.snapshot();
            mmu.cache_for_reading(PAGE);
            mmu.write_in_page(CoreId(0), PAGE, 0, &[2]).unwrap();
            drop(snapshot);
            assert_eq!(mmu.cached_bytes(ADDRESS, 1), None);
        });
    }

    #[test]
    fn an_unmapped_page_leaves_the_tlb() {
        with_mmu(|mmu| {
            store(mmu, ADDRESS, 1);
            let page = ADDRESS..ADDRESS + PAGE_SIZE as u64;
            mmu.space_mut_within(&page).unmap(&page);
            assert_eq!(mmu.cached_bytes(ADDRESS, 1), None);
        });
    }

    #[test]
    fn a_local_page_leaves_the_tlb_with_its_core() {
        let changes: [fn(&mut Mmu); 3] =
            [|mmu| mmu.select(CoreId(0)), |mmu| mmu.clear_local(CoreId(1)), |mmu| mmu.set_core_count(1)];
        for change in changes {
            with_mmu(|mmu| {
                mmu.select(CoreId(1));
                store(mmu, ADDRESS, 1);
                store(mmu, LOCAL_ADDRESS, 2);
                assert!(!mmu.offer_mirror());
                change(mmu);
                assert_eq!(mmu.cached_bytes(LOCAL_ADDRESS, 1), None);
                assert_eq!(mmu.cached_bytes(ADDRESS, 1), Some(&[1][..]));
                assert_eq!(mmu.page(CoreId(0), LOCAL_PAGE).unwrap()[0], 0);
            });
        }
    }
}
