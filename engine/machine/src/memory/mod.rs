//! Memory as instructions reach it: a [`Space`] behind a cache of page pointers.
//!
//! A page is cached only if an access to it needs nothing but the copy. Pages with a watchpoint or
//! with decoded code stay out, so their accesses take the slow path and no other access pays.
#![allow(unsafe_code)]

mod mirror;
mod pages;
mod slots;
mod space;
mod spares;
mod watch;

use std::ops::Range;

use rustc_hash::FxHashMap;

pub(crate) use pages::{PAGE_BITS, PAGE_SIZE};
pub(crate) use space::{MAX_RESIDENT_BYTES, Space};
pub use space::{Region, RegionKind};
pub(crate) use watch::Watches;
pub use watch::{Watch, WatchHit, WatchId};

use crate::interpreter::lane::Lane;
use crate::jit::Context;
use crate::{Access, Address, CoreId, Fault};
use mirror::Mirror;
use slots::{EMPTY, SLOTS, Slot, Slots};
use space::pieces;

/// Where translated code finds the slots' fields, from the start of a [`Memory`].
#[cfg(target_arch = "x86_64")]
pub(crate) mod layout {
    use std::mem::offset_of;

    use super::{Memory, Mirror, SLOTS, Slot};

    pub const SLOT_BITS: u32 = size_of::<Slot>().ilog2();
    pub const SLOT_MASK: usize = (SLOTS - 1) << SLOT_BITS;
    pub const READ: usize = offset_of!(Memory, slots) + offset_of!(Slot, read);
    pub const WRITE: usize = offset_of!(Memory, slots) + offset_of!(Slot, write);
    /// From either of those to its twin for the mirror.
    pub const TO_MIRRORED: usize = offset_of!(Slot, mirrored);
    pub const MIRROR_MASK: usize = Mirror::SIZE - 1;
    pub const DISTANCE: usize = offset_of!(Memory, slots) + offset_of!(Slot, distance);
}

#[repr(C)]
pub(crate) struct Memory<const N: usize = SLOTS> {
    slots: Slots<N>,
    pub context: Context,
    /// Set when an access touched a watch or decoded code, so the run loop has work to do.
    pub needs_attention: bool,
    space: Space,
    mirror: Mirror,
    /// Whose local memory the guest's accesses reach.
    core: CoreId,
    watches: Watches,
    /// For each page, the span of its bytes that has been decoded.
    code: FxHashMap<u64, Range<u64>>,
    /// The hits since the run loop last looked. It fills in `pc` and `by_transfer`.
    pub hits: Vec<WatchHit>,
    /// The span of the decoded code that was overwritten since the run loop last looked.
    pub changed_code: Option<Range<u64>>,
    /// While it is there, it gets what is written to each watch.
    pub written: Option<Vec<(WatchId, Address, Vec<u8>)>>,
    /// While it is open, no page is cached and every access is noted.
    journal: Option<Vec<(Access, Range<u64>)>>,
}

/// What accesses have done that the run loop must act on.
#[allow(dead_code)]
pub(crate) struct Attention {
    /// A range that covers all the decoded code that was overwritten.
    pub overwritten_code: Option<Range<u64>>,
    /// One hit for each watch that was touched, in the order of their ids.
    pub hits: Vec<WatchHit>,
    /// The bytes that were written to watches, if they are being recorded.
    pub writes: Vec<WatchedWrite>,
}

/// The part of one write that lies in one watch.
#[allow(dead_code)]
pub(crate) struct WatchedWrite {
    pub watch: WatchId,
    pub address: Address,
    pub bytes: Vec<u8>,
}

#[allow(dead_code)]
impl Memory {
    #[inline(always)]
    pub fn needs_attention(&self) -> bool {
        self.needs_attention
    }

    #[inline]
    pub fn take_attention(&mut self) -> Option<Attention> {
        if !std::mem::take(&mut self.needs_attention) {
            return None;
        }
        let mut hits = std::mem::take(&mut self.hits);
        hits.sort_by_key(|hit| (hit.id, hit.access != Access::Write));
        hits.dedup_by_key(|hit| hit.id);
        let written = self.written.as_mut().map(std::mem::take).unwrap_or_default();
        let writes = written.into_iter().map(|(watch, address, bytes)| WatchedWrite { watch, address, bytes });
        Some(Attention { overwritten_code: self.changed_code.take(), hits, writes: writes.collect() })
    }

    pub fn discard_hits(&mut self) {
        self.hits.clear();
    }

    pub fn record_watched_writes(&mut self, is_on: bool) {
        self.written = is_on.then(Vec::new);
    }
}

impl Memory {
    pub fn new(space: Space) -> Box<Self> {
        let rest = Memory {
            slots: Slots::NONE,
            context: Context::default(),
            needs_attention: false,
            space,
            mirror: Mirror::default(),
            core: CoreId(0),
            watches: Watches::default(),
            code: FxHashMap::default(),
            hits: Vec::new(),
            changed_code: None,
            written: None,
            journal: None,
        };
        // The table is left as the allocator's zeros, which cost nothing until they are used.
        let mut whole = Box::<Self>::new_zeroed();
        const { assert!(size_of::<Self>() == size_of::<[Slot; SLOTS]>() + size_of::<Memory<0>>()) };
        // SAFETY: in C's layout, a `Memory` is its table and then one with no table. A slot may be all zeros.
        let mut whole = unsafe {
            whole.as_mut_ptr().cast::<Slot>().add(SLOTS).cast::<Memory<0>>().write(rest);
            whole.assume_init()
        };
        whole.slots.empty_ends();
        whole
    }

    pub fn regions(&self) -> &[Region] {
        self.space.regions()
    }

    pub fn check(&self, access: Access, address: u64, size: u64) -> Result<(), Fault> {
        self.space.check(access, address, size)
    }

    pub fn find_room(&self, within: Range<u64>, size: u64, align: u64, gap: u64) -> Option<Address> {
        self.space.find_room(within, size, align, gap)
    }

    #[must_use]
    pub fn map(&mut self, region: Region) -> bool {
        self.space.map(region)
    }

    pub fn map_gaps(&mut self, range: Range<u64>, kind: &RegionKind) {
        self.space.map_gaps(range, kind);
    }

    pub fn unmap(&mut self, pages: Range<u64>) {
        if !pages.is_empty() {
            self.invalidate(&pages);
            self.space.cut(&pages).into_iter().for_each(|part| self.space.release(part.start.0..part.end().0));
        }
    }

    pub fn protect(&mut self, pages: Range<u64>, kind: RegionKind) {
        self.invalidate(&pages);
        self.space.cut(&pages).into_iter().for_each(|part| _ = self.space.map(Region { kind: kind.clone(), ..part }));
    }

    /// Returns what the program mapped here to zeros.
    pub fn zero(&mut self, pages: Range<u64>) {
        self.invalidate(&pages);
        for part in self.space.cut(&pages) {
            if matches!(part.kind, RegionKind::Mapping { .. }) {
                self.space.release(part.start.0..part.end().0);
            }
            _ = self.space.map(part);
        }
    }

    /// Makes every access to these bytes fault, for a peripheral.
    pub fn hide(&mut self, bytes: Range<u64>) {
        self.slots.flush();
        self.space.hidden.push(bytes);
    }

    pub fn is_local(&self, address: u64) -> bool {
        self.space.is_local(address >> PAGE_BITS)
    }

    pub fn grow(&mut self, cores: usize) {
        self.space.grow(cores);
    }

    pub fn selected(&self) -> CoreId {
        self.core
    }

    /// What is cached about these pages no longer holds.
    fn invalidate(&mut self, bytes: &Range<u64>) {
        let pages = bytes.start >> PAGE_BITS..bytes.end.div_ceil(PAGE_SIZE as u64);
        if pages.end - pages.start < SLOTS as u64 {
            pages.clone().for_each(|page| self.slots[page] = EMPTY);
        } else {
            self.slots.flush();
        }
        self.mirror.save(pages.clone(), &mut self.space, |_| false);
        if self.code.keys().any(|page| pages.contains(page)) {
            self.note_changed_code(bytes);
        }
    }

    fn note_changed_code(&mut self, bytes: &Range<u64>) {
        self.changed_code = Some(hull(self.changed_code.as_ref().unwrap_or(bytes), bytes));
        self.needs_attention = true;
    }

    /// Whether code that is translated now should expect its pages in the mirror. Local memory never is.
    pub fn offer_mirror(&mut self) -> bool {
        let is_apt = !self.slots.has_local();
        if is_apt && !self.mirror.is_open() {
            self.context.mirror = self.mirror.open().expose_provenance();
            self.slots.flush();
        }
        is_apt
    }

    pub fn snapshot(&mut self) -> Space {
        self.mirror.save(0..u64::MAX, &mut self.space, |page| self.slots[page].read == page);
        self.slots.flush();
        self.space.clone()
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    /// `false` if the caller must drop all decoded code.
    pub fn restore(&mut self, space: Space) -> bool {
        self.mirror.save(0..u64::MAX, &mut self.space, |_| false);
        let keeps_code = self.code.iter().all(|(&page, span)| {
            let (old, new) = (self.space.page(self.core, page), space.page(CoreId(0), page));
            let part = span.start.saturating_sub(page << PAGE_BITS) as usize
                ..PAGE_SIZE.min((span.end - (page << PAGE_BITS)) as usize);
            (std::ptr::eq(old, new) || old[part.clone()] == new[part])
                && space.check(Access::Execute, span.start, span.end - span.start).is_ok()
        });
        self.slots.flush();
        (self.space, self.core) = (space, CoreId(0));
        if !keeps_code {
            self.code.clear();
        }
        keeps_code
    }

    #[inline]
    pub fn select(&mut self, core: CoreId) {
        if self.core != core {
            self.slots.flush_local();
            self.core = core;
        }
    }

    pub fn clear_local(&mut self, core: CoreId) {
        self.slots.flush_local();
        self.space.clear_local(core);
    }

    pub fn watch(&mut self, id: WatchId, watch: Watch) {
        self.slots.flush();
        self.watches.insert(id, watch);
    }

    pub fn replace_watches(&mut self, watches: Watches) -> Watches {
        self.slots.flush();
        std::mem::replace(&mut self.watches, watches)
    }

    pub fn open_journal(&mut self) {
        self.slots.flush();
        self.journal = Some(Vec::new());
    }

    pub fn close_journal(&mut self) -> Vec<(Access, Range<u64>)> {
        self.journal.take().unwrap_or_default()
    }

    pub fn unwatch(&mut self, id: WatchId) {
        self.watches.remove(id);
    }

    /// Notes that these bytes were decoded, so that a write to them is reported.
    pub fn mark_code(&mut self, bytes: Range<u64>) {
        for page in bytes.start >> PAGE_BITS..=(bytes.end - 1) >> PAGE_BITS {
            let slot = &mut self.slots[page];
            (slot.write, slot.mirrored[1]) = (u64::MAX, u64::MAX);
            self.code.entry(page).and_modify(|span| *span = hull(span, &bytes)).or_insert(bytes.clone());
        }
    }

    /// The host's pointer to `size` bytes, if they lie in one cached page.
    #[inline(always)]
    fn cached(&self, access: Access, address: u64, size: usize) -> Option<*mut u8> {
        let slot = &self.slots[address >> PAGE_BITS];
        let page = if access == Access::Write { slot.write } else { slot.read };
        // An access that reaches into the next page ends in one that belongs to another slot.
        let ends_here = page == address.wrapping_add((size as u64).wrapping_sub(1)) >> PAGE_BITS;
        (ends_here && (1..=PAGE_SIZE).contains(&size)).then(|| slot.host.wrapping_add(address as usize % PAGE_SIZE))
    }

    pub fn is_cached(&self, access: Access, address: u64, size: usize) -> bool {
        self.cached(access, address, size).is_some()
    }

    #[inline(always)]
    pub fn cached_bytes(&self, address: u64, size: usize) -> Option<&[u8]> {
        // SAFETY: the bytes lie in one live page (see `Slot`), which cannot change while `self` is borrowed.
        self.cached(Access::Read, address, size).map(|host| unsafe { std::slice::from_raw_parts(host, size) })
    }

    #[inline(always)]
    pub fn cached_mut(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        // SAFETY: the bytes lie in one live page that nothing else shares (see `Slot`).
        self.cached(Access::Write, address, size).map(|host| unsafe { std::slice::from_raw_parts_mut(host, size) })
    }

    #[inline(always)]
    pub fn load_cached<T: Lane>(&self, address: u64) -> Option<T> {
        self.cached_bytes(address, size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// `false` if nothing was stored.
    #[inline(always)]
    pub fn store_cached<T: Lane>(&mut self, address: u64, value: T) -> bool {
        self.cached_mut(address, size_of::<T>()).map(|to| to.copy_from_slice(bytemuck::bytes_of(&value))).is_some()
    }

    #[inline(always)]
    pub fn load<T: Lane>(&mut self, address: u64) -> Result<T, Box<Fault>> {
        self.load_cached(address).map_or_else(|| self.load_slowly(address, size_of::<T>()).map(T::truncated), Ok)
    }

    #[inline(always)]
    pub fn store<T: Lane>(&mut self, address: u64, value: T) -> Result<(), Box<Fault>> {
        if self.store_cached(address, value) {
            Ok(())
        } else {
            self.store_slowly(address, size_of::<T>(), value.extended())
        }
    }

    /// A guest's read. A fault leaves `bytes` unchanged.
    #[inline(always)]
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Box<Fault>> {
        match self.cached_bytes(address, bytes.len()) {
            Some(from) => bytes.copy_from_slice(from),
            None => self.read_slowly(address, bytes)?,
        }
        Ok(())
    }

    /// A guest's write. If any page refuses it, none is changed.
    #[inline(always)]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Box<Fault>> {
        match self.cached_mut(address, bytes.len()) {
            Some(to) => to.copy_from_slice(bytes),
            None => self.write_slowly(address, bytes)?,
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn load_slowly(&mut self, address: u64, size: usize) -> Result<u64, Box<Fault>> {
        let mut bytes = [0; 8];
        self.admit(address);
        self.read_slowly(address, &mut bytes[..size])?;
        Ok(u64::from_le_bytes(bytes))
    }

    #[cold]
    #[inline(never)]
    fn store_slowly(&mut self, address: u64, size: usize, value: u64) -> Result<(), Box<Fault>> {
        self.admit(address);
        self.write_slowly(address, &value.to_le_bytes()[..size])
    }

    fn admit(&mut self, address: u64) {
        let page = address >> PAGE_BITS;
        if self.mirror.is_open()
            && !self.mirror.has(page)
            && !self.space.is_local(page)
            && self.check(Access::Read, address, 1).is_ok()
        {
            self.mirror.admit(page, &self.space);
            self.slots[page] = EMPTY;
        }
    }

    fn page(&self, core: CoreId, page: u64) -> &[u8; PAGE_SIZE] {
        self.mirror.get(page).unwrap_or_else(|| self.space.page(core, page))
    }

    fn page_mut(&mut self, core: CoreId, page: u64) -> Result<&mut [u8; PAGE_SIZE], Fault> {
        let own = self.space.page_mut(core, page)?;
        Ok(self.mirror.get_mut(page).unwrap_or(own))
    }

    /// For an access that lies across two cached pages, the address and the offset at which the second starts.
    fn cached_seam(&self, access: Access, address: u64, size: usize) -> Option<(u64, usize)> {
        let first = PAGE_SIZE - address as usize % PAGE_SIZE;
        let (seam, second) = (address.checked_add(first as u64)?, size.checked_sub(first)?);
        (self.is_cached(access, address, first) && self.is_cached(access, seam, second)).then_some((seam, first))
    }

    #[inline(never)]
    fn read_slowly(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Box<Fault>> {
        if let Some((seam, first)) = self.cached_seam(Access::Read, address, bytes.len()) {
            self.read(address, &mut bytes[..first])?;
            return self.read(seam, &mut bytes[first..]);
        }
        self.peek(self.core, address, bytes)?;
        self.note(Access::Read, address, bytes.len());
        for (page, ..) in pieces(address, bytes.len()) {
            if self.slots[page].read != page && !self.needs_slow_path(Access::Read, page) {
                let host = self.page(self.core, page).as_ptr().cast_mut();
                self.fill(page, Slot { read: page, host, ..EMPTY });
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn write_slowly(&mut self, address: u64, bytes: &[u8]) -> Result<(), Box<Fault>> {
        if let Some((seam, first)) = self.cached_seam(Access::Write, address, bytes.len()) {
            self.write(address, &bytes[..first])?;
            return self.write(seam, &bytes[first..]);
        }
        self.space.check(Access::Write, address, bytes.len() as u64)?;
        self.copy_in(self.core, address, bytes)?;
        self.note(Access::Write, address, bytes.len());
        if let Some(written) = &mut self.written {
            let parts = self.watches.touched(Access::Write, address, bytes.len() as u64);
            written.extend(
                parts.map(|(id, at, size)| (id, Address(at), bytes[(at - address) as usize..][..size as usize].into())),
            );
        }
        for (page, ..) in pieces(address, bytes.len()) {
            let is_plain = ![Access::Read, Access::Write].into_iter().any(|access| self.needs_slow_path(access, page));
            if is_plain && !self.code.contains_key(&page) {
                let host = self.page_mut(self.core, page)?.as_mut_ptr();
                self.fill(page, Slot { read: page, write: page, host, ..EMPTY });
            }
        }
        Ok(())
    }

    fn fill(&mut self, page: u64, slot: Slot) {
        let mirrored = if self.mirror.has(page) { [slot.read, slot.write] } else { EMPTY.mirrored };
        let distance = (slot.host.expose_provenance() as u64).wrapping_sub(page << PAGE_BITS);
        self.slots.fill(page, Slot { distance, mirrored, ..slot }, self.space.is_local(page));
    }

    fn needs_slow_path(&self, access: Access, page: u64) -> bool {
        let start = page << PAGE_BITS;
        self.journal.is_some()
            || self.watches.touched(access, start, PAGE_SIZE as u64).next().is_some()
            || self.space.is_hidden(start, start + PAGE_SIZE as u64)
    }

    fn note(&mut self, access: Access, address: u64, size: usize) {
        if let Some(journal) = &mut self.journal {
            match journal.last_mut() {
                // A string is read a byte at a time.
                Some((last, bytes)) if (*last, bytes.end, size) == (access, address, 1) => bytes.end += 1,
                _ => journal.push((access, address..address + size as u64)),
            }
        }
        for (id, start, size) in self.watches.touched(access, address, size as u64) {
            // Lanes and rows mostly repeat the latest hit. The run loop removes the other repeats.
            if self.hits.last().is_none_or(|hit| (hit.id, hit.access) != (id, access)) {
                let (core, address) = (self.core, Address(start));
                self.hits.push(WatchHit { id, core, access, address, size, pc: Address(0), by_transfer: false });
                self.needs_attention = true;
            }
        }
    }

    /// A read from outside the guest, which no watch sees.
    pub fn peek(&self, core: CoreId, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        if let Some(from) = self.cached_bytes(address, bytes.len()).filter(|_| core == self.core) {
            bytes.copy_from_slice(from);
            return Ok(());
        }
        self.space.check(Access::Read, address, bytes.len() as u64)?;
        for (page, within, part) in pieces(address, bytes.len()) {
            bytes[part].copy_from_slice(&self.page(core, page)[within]);
        }
        Ok(())
    }

    /// A write from outside the guest, which no watch sees and which may change read-only memory.
    pub fn poke(&mut self, core: CoreId, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        let size = bytes.len() as u64;
        let unmapped = |_| Fault::Unmapped { access: Access::Write, address: Address(address), size };
        self.space.check(Access::Read, address, size).map_err(unmapped)?;
        self.copy_in(core, address, bytes)
    }

    /// As `poke`, for pages that are known to be mapped, whatever their protection.
    pub(crate) fn copy_in(&mut self, core: CoreId, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        for (page, within, part) in pieces(address, bytes.len()) {
            let written = address + part.start as u64..address + part.end as u64;
            let to = self.page_mut(core, page)?;
            to[within].copy_from_slice(&bytes[part]);
            // It moves if it was shared, or all zeros.
            let (host, slot) = (to.as_mut_ptr(), &mut self.slots[page]);
            *slot = if host.expose_provenance() == slot.host.addr() { Slot { host, ..*slot } } else { EMPTY };
            if self.code.get(&page).is_some_and(|span| span.start < written.end && written.start < span.end) {
                self.note_changed_code(&written);
            }
        }
        Ok(())
    }
}

fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}
