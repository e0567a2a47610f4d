//! Guest memory, as instructions, devices and the debugger reach it.
//!
//! [`Memory`] joins three parts. The `mmu` holds the address space behind a software TLB, the `monitor` records the
//! accesses that somebody asked about, and `code` knows which bytes have been decoded. A page enters the TLB only if an
//! access to it needs nothing but the copy. So a page with a watchpoint takes the slow path, and no other page pays.
//!
//! Each process has its own memory, and the *selected* core decides whose the guest's accesses reach. `sharing.rs` has
//! the methods that make processes and shared memory.
//!
//! This module knows nothing of instructions, of basic blocks or of the JIT.

mod code;
mod file_contents;
mod loans;
mod marks;
mod mirror;
mod mmu;
mod monitor;
mod pages;
mod regions;
mod sharing;
mod space;
mod tlb;

use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

pub use file_contents::{FileContents, WeakFileContents};
pub use marks::{PageMarks, Recall};
pub(crate) use mmu::TlbLayout;
pub(crate) use monitor::WatchedWrite;
pub(crate) use monitor::Watches;
pub use monitor::{Watch, WatchHit, WatchId};
pub(crate) use pages::{PAGE_BITS, PAGE_SIZE};
pub use regions::{Region, RegionKind};
pub(crate) use space::{AddressSpace, Backing, MAX_RESIDENT_BYTES, SharedId, Source};

use crate::base::{Access, Address, CoreId, Fault};
use code::DecodedCode;
use mmu::Mmu;
use monitor::Monitor;
use pages::{pages_of, pieces};

/// Words that memory never reads. Code that finds the TLB through a register can keep its own variables here, and so
/// needs no second register to reach them.
pub(crate) type Scratch = [u64; 96];

/// The guest's memory. `N` is the number of TLB entries, and differs from its default only inside [`Memory::new`].
#[repr(C)]
pub(crate) struct Memory<const N: usize = { tlb::ENTRIES }> {
    /// The MMU comes first, so that the TLB's entries start at this struct's own address.
    mmu: Mmu<N>,
    scratch: Scratch,
    /// Whether an access has touched a watch or decoded code since the last call of `take_attention`.
    needs_attention: bool,
    monitor: Monitor,
    code: DecodedCode,
}

/// What accesses have done that the run loop must act on.
pub(crate) struct Attention {
    /// A range that covers all the decoded code that was overwritten.
    pub overwritten_code: Option<Range<u64>>,
    /// One hit for each watch that was touched, in the order of their ids. The caller fills in `pc` and `by_transfer`.
    pub hits: Vec<WatchHit>,
    /// The bytes that were written to watches, if they are being recorded.
    pub writes: Vec<WatchedWrite>,
}

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
impl Memory {
    /// Where translated code finds the TLB, counted from the start of a `Memory`.
    pub const TLB: TlbLayout = Mmu::LAYOUT;
    /// Where translated code finds the [`Scratch`], counted from the start of a `Memory`.
    pub const SCRATCH_OFFSET: usize = offset_of!(Self, scratch);

    #[inline(always)]
    pub fn scratch(&mut self) -> &mut Scratch {
        &mut self.scratch
    }

    /// Opens the mirror of global pages, unless the running code uses local memory, which is never mirrored. Returns
    /// whether code that is translated now should expect its pages there.
    pub fn offer_mirror(&mut self) -> bool {
        self.mmu.offer_mirror()
    }

    /// Notes which observer lends marks from now on. The number need only differ from those of the others.
    #[inline]
    pub fn set_lender(&mut self, lender: usize) {
        self.mmu.set_lender(lender);
    }

    /// Says whether the page of an address is cached for writing, if it is cached and has been lent no marks.
    #[inline(always)]
    pub fn lacks_marks(&self, address: u64) -> Option<bool> {
        self.mmu.lacks_marks(address >> PAGE_BITS)
    }

    /// Lends marks to a page that lacks them, until it leaves the TLB or they are recalled.
    pub fn lend_marks(&mut self, address: u64, marks: &PageMarks) {
        self.mmu.lend_marks(address >> PAGE_BITS, marks);
    }

    pub fn recall_marks(&mut self, recall: Recall) {
        self.mmu.recall_marks(recall);
    }
}

/// Creation, checkpoints and the memory map.
impl Memory {
    /// The TLB's entries take 2 MB. They are left as the allocator's zeros, which cost nothing until they are used.
    #[allow(unsafe_code)]
    pub fn new(space: AddressSpace) -> Box<Self> {
        const TABLE_BYTES: usize = size_of::<[tlb::Entry; tlb::ENTRIES]>();
        const { assert!(offset_of!(Self, mmu) == 0 && size_of::<Self>() == TABLE_BYTES + size_of::<Memory<0>>()) };
        let rest = Memory::<0> {
            mmu: Mmu::without_entries(space),
            scratch: [0; _],
            needs_attention: false,
            monitor: Monitor::default(),
            code: DecodedCode::default(),
        };
        let mut memory = Box::<Self>::new_zeroed();
        // SAFETY: `Memory`, `Mmu` and `Tlb` have C's layout and start with the table of entries, so a `Memory` is that
        // table followed by a `Memory<0>`. The write initializes the second part, and zeros are valid for the first.
        let mut memory = unsafe {
            memory.as_mut_ptr().byte_add(TABLE_BYTES).cast::<Memory<0>>().write(rest);
            memory.assume_init()
        };
        memory.mmu.finish_zeroed_tlb();
        memory
    }

    /// The live address space, for its statistics.
    pub fn space(&self) -> &AddressSpace {
        self.mmu.space()
    }

    /// Returns a copy of the address space, which shares each page until one of the two writes to it.
    pub fn snapshot(&mut self) -> Arc<AddressSpace> {
        Arc::new(self.mmu.snapshot())
    }

    /// Goes back to a snapshot, and selects some core. Returns `false` if the caller must drop all decoded code.
    pub fn restore(&mut self, snapshot: &AddressSpace) -> bool {
        let core = self.selected();
        let replaced = self.mmu.replace_space(snapshot.share());
        self.code.keep_if_same((&replaced, core), (self.mmu.space(), self.mmu.selected()))
    }

    /// The selected core's regions, in the order of their addresses.
    pub fn regions(&self) -> &[Region] {
        self.space().map().regions()
    }

    /// The regions that a core sees, in the order of their addresses.
    pub fn regions_of(&self, core: CoreId) -> &[Region] {
        self.space().map_of(core).regions()
    }

    /// Lists the regions that have any of these bytes.
    pub fn regions_in(&self, bytes: &Range<u64>) -> impl Iterator<Item = &Region> {
        self.space().map().overlapping(bytes.start, bytes.end)
    }

    /// Fails unless every page of the range allows the selected core the access.
    pub fn check(&self, access: Access, address: u64, size: u64) -> Result<(), Fault> {
        self.check_for(self.selected(), access, address, size)
    }

    /// Fails unless every page of the range allows a core the access.
    pub fn check_for(&self, core: CoreId, access: Access, address: u64, size: u64) -> Result<(), Fault> {
        self.space().check(core, access, address, size)
    }

    /// Whether every page of a range of whole pages is mapped, whatever its permissions.
    pub fn is_mapped(&self, range: &Range<u64>) -> bool {
        self.space().map().covers(range)
    }

    /// Gives the kind that decides a region's permissions at an address, and the address up to which it does.
    pub fn protection<'a>(&'a self, region: &'a Region, address: u64) -> (&'a RegionKind, u64) {
        self.space().map().protection(region, address)
    }

    /// Finds the first aligned place in `within` for `size` bytes that is at least `gap` away from every region.
    pub fn find_room(&self, within: Range<u64>, size: u64, align: u64, gap: u64) -> Option<Address> {
        self.space().map().find_room(within, size, align, gap)
    }

    /// Whether each core has its own copy of this address.
    pub fn is_local(&self, address: u64) -> bool {
        self.space().map().is_local(address >> PAGE_BITS)
    }

    /// Whether the page of an address has been written to, or has a file or shared memory behind it.
    pub fn is_resident(&self, address: u64) -> bool {
        self.space().is_resident(address >> PAGE_BITS)
    }

    /// Adds a region. Returns `false` if it would overlap another.
    #[must_use]
    pub fn map(&mut self, region: Region) -> bool {
        self.mmu.space_mut_in_place().map_mut().insert(region)
    }

    /// Maps the parts of the range that no region has yet.
    pub fn map_gaps(&mut self, range: Range<u64>, kind: &RegionKind) {
        self.mmu.space_mut_in_place().map_mut().fill_gaps(range, kind);
    }

    /// Lists the files and the shared memory behind a range of whole pages.
    pub fn backings(&self, range: &Range<u64>) -> impl Iterator<Item = (Range<u64>, &Backing)> + use<'_> {
        self.space().backings(range)
    }

    /// Puts a file or shared memory behind a range of whole pages that have just been mapped.
    pub fn set_backing(&mut self, range: Range<u64>, backing: Backing) {
        self.remap(&range).set_backing(&range, backing);
    }

    /// Removes the program's own regions from a range of whole pages.
    pub fn unmap(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.remap(&range).unmap(&range);
        }
    }

    /// Gives the program's own regions and its stack in a range of whole pages the permissions of a kind.
    pub fn protect(&mut self, range: Range<u64>, kind: RegionKind) {
        self.remap(&range).protect(&range, &kind);
    }

    /// Drops the process's own copies of a range of whole pages, which then read as their files do, or as zeros.
    pub fn discard(&mut self, range: Range<u64>) {
        self.remap(&range).discard(&range);
    }

    /// Moves a range of whole pages, which has only the program's own regions, to a place that is free.
    pub fn relocate(&mut self, from: Range<u64>, to: u64) {
        self.remap(&from).relocate(&from, to);
    }

    /// Lends the address space for a change to what a range holds or allows.
    fn remap(&mut self, range: &Range<u64>) -> &mut AddressSpace {
        self.needs_attention |= self.code.note_remapping(range);
        self.mmu.space_mut_within(range)
    }

    /// Makes every access to these bytes fault, so that a peripheral's hook can serve it.
    pub fn hide(&mut self, bytes: Range<u64>) {
        self.mmu.space_mut().map_mut().hide(bytes);
    }

    /// Makes local memory for exactly this many cores.
    pub fn set_core_count(&mut self, cores: usize) {
        self.mmu.set_core_count(cores);
    }

    /// The core whose process and local memory the guest's accesses reach.
    pub fn selected(&self) -> CoreId {
        self.mmu.selected()
    }

    /// Selects a core. If it is another process's, [`Self::take_foreign_code`] must be drained before it runs.
    #[inline]
    pub fn select(&mut self, core: CoreId) {
        if self.space().is_current(core) { self.mmu.select(core) } else { self.switch_to(core) }
    }

    /// Returns a core's local memory to zeros.
    pub fn clear_local(&mut self, core: CoreId) {
        self.mmu.clear_local(core);
    }
}

/// Watchpoints, the journal and decoded code. Whatever gives a page a reason to be slow takes it out of the TLB.
impl Memory {
    /// Adds a watch, in place of any that has the same id.
    pub fn watch(&mut self, id: WatchId, watch: Watch) {
        self.mmu.flush();
        self.monitor.watch(id, watch);
    }

    pub fn unwatch(&mut self, id: WatchId) {
        self.mmu.flush();
        self.monitor.unwatch(id);
    }

    /// Swaps in another set of watches, and returns the old one.
    pub fn replace_watches(&mut self, watches: Watches) -> Watches {
        self.mmu.flush();
        self.monitor.replace_watches(watches)
    }

    /// Starts or stops recording the bytes that are written to watches.
    pub fn record_watched_writes(&mut self, is_on: bool) {
        self.monitor.record_watched_writes(is_on);
    }

    /// Starts a list of all the guest's accesses, but for those that ask for cached bytes alone.
    pub fn open_journal(&mut self) {
        self.monitor.open_journal();
    }

    /// Ends the list of accesses, and returns it.
    pub fn close_journal(&mut self) -> Vec<(Access, Range<u64>)> {
        self.monitor.close_journal()
    }

    /// Notes that these bytes were decoded, so that a write to them needs attention.
    pub fn mark_code(&mut self, bytes: Range<u64>) {
        for page in pages_of(&bytes) {
            self.mmu.uncache_writes(page);
            if self.space().frame(self.selected(), page).is_some_and(|frame| self.code.mark_shared(frame, page)) {
                self.mmu.flush();
            }
        }
        self.code.mark(&bytes);
    }

    /// Whether [`Self::take_attention`] has something to report.
    #[inline(always)]
    pub fn needs_attention(&self) -> bool {
        self.needs_attention
    }

    /// Reports what accesses have done to watches and to decoded code since the last call.
    #[inline]
    pub fn take_attention(&mut self) -> Option<Attention> {
        std::mem::take(&mut self.needs_attention).then(|| Attention {
            overwritten_code: self.code.take_overwritten(),
            hits: self.monitor.take_hits(),
            writes: self.monitor.take_watched_writes(),
        })
    }

    /// Forgets the hits so far, for an instruction that will be retried and will make them again.
    pub fn discard_hits(&mut self) {
        self.monitor.take_hits();
    }
}

/// Loads and stores.
impl Memory {
    /// Whether the bytes lie in one page that the TLB holds for this kind of access.
    pub fn is_cached(&self, access: Access, address: u64, size: usize) -> bool {
        self.mmu.is_cached(access, address, size)
    }

    /// Whether the bytes lie in one page that the TLB holds with guards, and may be written unseen.
    pub fn is_unguarded(&self, address: u64, size: usize) -> bool {
        self.mmu.find_unguarded(address, size).is_some()
    }

    /// Borrows bytes that lie in one page which the TLB holds for reading.
    #[inline(always)]
    pub fn cached_bytes(&self, address: u64, size: usize) -> Option<&[u8]> {
        self.mmu.cached_bytes(address, size)
    }

    /// Borrows bytes that lie in one page which the TLB holds for writing.
    #[inline(always)]
    pub fn cached_bytes_mut(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        self.mmu.cached_bytes_mut(address, size)
    }

    /// Loads a value, unless that misses the TLB.
    #[inline(always)]
    pub fn load_cached<T: Pod>(&self, address: u64) -> Option<T> {
        self.cached_bytes(address, size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// Stores a value, unless that misses the TLB. Returns whether it did.
    #[inline(always)]
    pub fn store_cached<T: Pod>(&mut self, address: u64, value: T) -> bool {
        let Some(bytes) = self.cached_bytes_mut(address, size_of::<T>()) else { return false };
        bytes.copy_from_slice(bytemuck::bytes_of(&value));
        true
    }

    /// Makes a guest's load of up to eight bytes.
    #[inline(always)]
    pub fn load<T: Pod>(&mut self, address: u64) -> Result<T, Box<Fault>> {
        if let Some(value) = self.load_cached(address).filter(|_| !self.monitor.has_journal()) {
            return Ok(value);
        }
        let bytes = self.load_slowly(address, size_of::<T>())?.to_le_bytes();
        Ok(bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()]))
    }

    /// Makes a guest's store of up to eight bytes.
    #[inline(always)]
    pub fn store<T: Pod>(&mut self, address: u64, value: T) -> Result<(), Box<Fault>> {
        if !self.monitor.has_journal() && self.store_cached(address, value) {
            return Ok(());
        }
        // The value is passed in a register, so that the fast path needs no stack frame.
        let mut bytes = [0; 8];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        self.store_slowly(address, size_of::<T>(), u64::from_le_bytes(bytes))
    }

    /// Makes a guest's read of any length. A fault leaves `bytes` unchanged.
    #[inline(always)]
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Box<Fault>> {
        match self.cached_bytes(address, bytes.len()).filter(|_| !self.monitor.has_journal()) {
            Some(from) => bytes.copy_from_slice(from),
            None => self.read_slowly(address, bytes)?,
        }
        Ok(())
    }

    /// Makes a guest's write of any length. If any page refuses it, none is changed.
    #[inline(always)]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Box<Fault>> {
        match self.mmu.cached_bytes_mut(address, bytes.len()).filter(|_| !self.monitor.has_journal()) {
            Some(to) => to.copy_from_slice(bytes),
            None => self.write_slowly(address, bytes)?,
        }
        Ok(())
    }

    /// Reads from outside the guest. No watch sees it.
    pub fn peek(&self, core: CoreId, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        if core == self.selected()
            && let Some(from) = self.cached_bytes(address, bytes.len())
        {
            bytes.copy_from_slice(from);
            return Ok(());
        }
        let size = bytes.len() as u64;
        self.check_for(core, Access::Read, address, size)?;
        for piece in pieces(address, bytes.len()) {
            let unreadable = Fault::PastEndOfFile { access: Access::Read, address: Address(address), size };
            bytes[piece.in_access].copy_from_slice(&self.mmu.page(core, piece.page).ok_or(unreadable)?[piece.in_page]);
        }
        Ok(())
    }

    /// Borrows the page that holds an address, if a core may read all of it.
    pub fn readable_page(&self, core: CoreId, address: u64) -> Option<&[u8]> {
        let start = address >> PAGE_BITS << PAGE_BITS;
        let cached = self.cached_bytes(start, PAGE_SIZE).filter(|_| core == self.selected());
        cached.or_else(|| {
            self.check_for(core, Access::Read, start, PAGE_SIZE as u64).ok()?;
            Some(self.mmu.page(core, address >> PAGE_BITS)?)
        })
    }

    /// Writes from outside the guest. No watch sees it, and it may change read-only memory.
    pub fn poke(&mut self, core: CoreId, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        let size = bytes.len() as u64;
        let unmapped = |_| Fault::Unmapped { access: Access::Write, address: Address(address), size };
        self.check_for(core, Access::Read, address, size).map_err(unmapped)?;
        self.poke_mapped(core, address, bytes)
    }

    /// Writes from outside the guest to pages that are known to be mapped, whatever their permissions.
    pub fn poke_mapped(&mut self, core: CoreId, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        for piece in pieces(address, bytes.len()) {
            let written = address + piece.in_access.start as u64..address + piece.in_access.end as u64;
            self.mmu.write_in_page(core, piece.page, piece.in_page.start, &bytes[piece.in_access])?;
            self.needs_attention |= self.code.note_write(piece.page, &written);
            if let Some(frame) = self.space().frame(core, piece.page).filter(|&frame| self.code.is_in_shared(frame)) {
                self.needs_attention |= self.code.note_shared_change(|&other| other == frame);
            }
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn load_slowly(&mut self, address: u64, size: usize) -> Result<u64, Box<Fault>> {
        let mut bytes = [0; 8];
        self.mmu.mirror_page_of(address);
        self.read_slowly(address, &mut bytes[..size])?;
        Ok(u64::from_le_bytes(bytes))
    }

    #[cold]
    #[inline(never)]
    fn store_slowly(&mut self, address: u64, size: usize, value: u64) -> Result<(), Box<Fault>> {
        self.mmu.mirror_page_of(address);
        self.write_slowly(address, &value.to_le_bytes()[..size])
    }

    #[inline(never)]
    fn read_slowly(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Box<Fault>> {
        if !self.monitor.has_journal()
            && let Some(split) = self.mmu.split_across_cached_pages(Access::Read, address, bytes.len())
        {
            self.read(address, &mut bytes[..split])?;
            return self.read(address + split as u64, &mut bytes[split..]);
        }
        let core = self.selected();
        self.peek(core, address, bytes)?;
        self.needs_attention |= self.monitor.note_read(core, address, bytes.len());
        for piece in pieces(address, bytes.len()) {
            if !self.mmu.is_cached_for_reading(piece.page) && self.may_cache(Access::Read, piece.page) {
                self.mmu.cache_for_reading(piece.page);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn write_slowly(&mut self, address: u64, bytes: &[u8]) -> Result<(), Box<Fault>> {
        if !self.monitor.has_journal() {
            if let Some(to) = self.mmu.unguarded_bytes_mut(address, bytes.len()) {
                to.copy_from_slice(bytes);
                return Ok(());
            }
            if let Some(split) = self.mmu.split_across_cached_pages(Access::Write, address, bytes.len()) {
                self.write(address, &bytes[..split])?;
                return self.write(address + split as u64, &bytes[split..]);
            }
        }
        let core = self.selected();
        self.check(Access::Write, address, bytes.len() as u64)?;
        self.poke_mapped(core, address, bytes)?;
        self.needs_attention |= self.monitor.note_write(core, address, bytes);
        for piece in pieces(address, bytes.len()) {
            self.cache_after_write(piece.page)?;
        }
        Ok(())
    }

    /// Lets later writes to a page bypass all checks, but for those to its watches and its code.
    fn cache_after_write(&mut self, page: u64) -> Result<(), Fault> {
        // An entry that allows writes allows reads too.
        if !self.may_cache(Access::Read, page) || self.mmu.is_cached(Access::Write, page << PAGE_BITS, 1) {
            return Ok(());
        }
        let code = self.code.bytes_in(page);
        if code.is_none() && self.may_cache(Access::Write, page) {
            return self.mmu.cache_for_writing(page);
        }
        if self.mmu.guards(page).is_some() {
            return Ok(());
        }
        let offset = |address: u64| address.saturating_sub(page << PAGE_BITS).min(PAGE_SIZE as u64) as usize;
        let guarded = self.monitor.watched_for_writes(page).chain(code);
        self.mmu.cache_with_guards(page, guarded.map(|bytes| offset(bytes.start)..offset(bytes.end)))
    }

    /// Whether accesses of this kind to any byte of the page may go unseen.
    fn may_cache(&self, access: Access, page: u64) -> bool {
        let start = page << PAGE_BITS;
        !self.monitor.observes(access, page) && !self.space().map().is_hidden(start, start + PAGE_SIZE as u64)
    }
}

#[cfg(test)]
mod tests;
