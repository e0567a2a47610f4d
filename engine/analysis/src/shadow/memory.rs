//! Shadow memory: the marks and the taint of each byte of the guest's memory.
//!
//! A page of it is made only when the guest touches that page. Until then a map of ranges gives its marks. A copy, as
//! `fork` makes, shares its pages until either side changes them. This module must not know which instruction makes an
//! access, or what is reported about it.

use std::ops::Range;
use std::rc::Rc;

use kscript_machine::observe::{PageMarks, Recall};
use kscript_machine::{Access, CoreId, Time};
use rangemap::RangeMap;

use super::marks::Marks;
use super::origin::{ExecutionPoint, Origin, Plane};
use super::page::ShadowPage;
use super::pages::{PAGE, PageTable, page_pieces};
use super::recalls::Recalls;
use super::values::ChunkTaint;
use crate::guest::bytes::span;

/// There is room for as many pages as the guest may write. It may read far more, and those reads go unchecked.
const MAX_PAGES: usize = 2 << 20;
/// Marks for more bytes than this are set in the map of ranges, so that no pages need be made for them.
const MAX_BYTES_SET_IN_PLACE: u64 = 4 * PAGE as u64;
/// The instructions between two sweeps for blank pages are at least this many, and this many for each page.
const SWEEP_INTERVAL: u64 = 1 << 21;
const SWEEP_INTERVAL_PER_PAGE: u64 = 2048;

/// Makes the page that holds an address, unless nothing is mapped there or `page_count` is at the limit.
#[cold]
fn make_page(
    initial: &RangeMap<u64, Marks>,
    address: u64,
    is_local: bool,
    page_count: usize,
    blank: &Rc<ShadowPage>,
) -> Option<Rc<ShadowPage>> {
    let bytes = span(address - address % PAGE as u64, PAGE as u64);
    if page_count >= MAX_PAGES || !initial.overlaps(&bytes) {
        return None;
    }
    if !is_local && initial.overlapping(&bytes).all(|(_, marks)| *marks == Marks::NONE) {
        return Some(blank.clone());
    }
    let mut page = ShadowPage::new(is_local);
    let offset = |address: u64| (address.clamp(bytes.start, bytes.end) - bytes.start) as usize;
    for (part, &marks) in initial.overlapping(&bytes).filter(|(_, marks)| **marks != Marks::NONE) {
        page.fill(offset(part.start)..offset(part.end), marks);
    }
    Some(Rc::new(page))
}

/// Returns the offsets in their page of some bytes that lie in one.
fn offsets_of(bytes: &Range<u64>) -> Range<usize> {
    let start = bytes.start as usize % PAGE;
    start..start + (bytes.end - bytes.start) as usize
}

/// What shadow memory holds for the bytes of one access.
#[derive(Clone, Copy)]
pub struct Coverage {
    /// The union of the bytes' marks.
    pub marks: Marks,
    /// The address at which the shadow ends. It is the end of the access unless that runs into an unmapped page.
    pub end: u64,
}

/// The bytes of a run that have some marks. They need not be adjacent.
#[derive(Clone, Copy)]
pub struct MarkedBytes {
    pub first: u64,
    pub last: u64,
    pub count: u64,
}

/// The first byte that stands in the way of an access.
#[derive(Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The byte at this address has a mark that forbids the access.
    Forbidden(u64),
    /// The byte at this address has no shadow.
    Unmapped(u64),
}

/// The shadow of all the guest's memory. An address in local memory means that of the selected core.
#[derive(Clone)]
pub struct ShadowMemory {
    /// The marks that a page starts with. The map has no entry where nothing is mapped.
    initial: RangeMap<u64, Marks>,
    pages: PageTable<Rc<ShadowPage>>,
    /// The page that those with no marks share, so that they take no memory and stay out of the host's cache.
    blank: Rc<ShadowPage>,
    /// When to look again for pages that have become blank.
    next_sweep: Time,
    core: CoreId,
    recalls: Recalls,
}

impl ShadowMemory {
    /// Makes a shadow in which nothing is mapped yet. Each core has its own copy of `local_memory`.
    pub fn new(local_memory: &[Range<u64>]) -> Self {
        Self {
            initial: RangeMap::new(),
            pages: PageTable::new(local_memory),
            blank: ShadowPage::new(false).into(),
            next_sweep: Time(0),
            core: CoreId(0),
            recalls: Recalls::new(),
        }
    }

    /// Makes an empty table with the same pages, in which a check can keep shadow state of its own.
    pub fn new_table<T>(&self) -> PageTable<T> {
        PageTable::new(self.pages.local_memory())
    }

    pub fn select(&mut self, core: CoreId) {
        self.core = core;
    }

    /// Says whether the limit on pages has been reached, so that further memory goes unchecked.
    pub fn is_full(&self) -> bool {
        self.pages.count() >= MAX_PAGES
    }

    pub fn is_local(&self, address: u64) -> bool {
        self.pages.is_local(address)
    }

    /// Returns the page that holds an address, and makes it first if need be. An unmapped page gives `None`.
    #[inline(always)]
    pub fn page(&mut self, address: u64) -> Option<&ShadowPage> {
        Self::entry(&mut self.pages, (&self.initial, &self.blank), self.core, address).map(|page| &**page)
    }

    /// Says whether the page that holds an address is the blank one.
    #[inline(always)]
    fn is_blank(&mut self, address: u64) -> bool {
        self.page(address).map(std::ptr::from_ref) == Some(Rc::as_ptr(&self.blank))
    }

    /// Does what [`Self::page`] does, and first copies a page that is shared.
    #[inline(always)]
    fn page_mut(&mut self, address: u64) -> Option<&mut ShadowPage> {
        let page = Self::entry(&mut self.pages, (&self.initial, &self.blank), self.core, address)?;
        if Rc::strong_count(page) > 1 {
            self.recalls.add(Recall::Bytes(span(address, 1)));
        }
        Some(Rc::make_mut(page))
    }

    #[inline(always)]
    fn entry<'a>(
        pages: &'a mut PageTable<Rc<ShadowPage>>,
        (initial, blank): (&RangeMap<u64, Marks>, &Rc<ShadowPage>),
        core: CoreId,
        address: u64,
    ) -> Option<&'a mut Rc<ShadowPage>> {
        let key = pages.key(core, address);
        pages.get_or_make(key, move |page_count| make_page(initial, address, key.is_local(), page_count, blank))
    }

    /// Returns the marks of the page that holds an address, for translated code that perhaps `may_change` them.
    pub fn lend(&mut self, address: u64, may_change: bool) -> Option<&PageMarks> {
        if may_change && !self.is_blank(address) {
            self.page_mut(address).map(|page| page.marks())
        } else {
            self.page(address).map(ShadowPage::marks)
        }
    }

    #[inline(always)]
    pub fn blank_marks(&self) -> &PageMarks {
        self.blank.marks()
    }

    /// Has the pages that have lost all their marks share the blank one, if it is time to look for them.
    #[inline]
    pub fn sweep(&mut self, now: Time) {
        if now < self.next_sweep {
            return;
        }
        self.next_sweep = now.after(SWEEP_INTERVAL.max(SWEEP_INTERVAL_PER_PAGE * self.pages.count() as u64));
        for (address, page) in self.pages.global_values_mut() {
            if Rc::strong_count(page) == 1 && page.is_blank() {
                *page = self.blank.clone();
                self.recalls.add(Recall::Bytes(span(address, 1)));
            }
        }
    }

    /// Has translated code give back all that it has been lent. That must come before a copy is made.
    pub fn recall_all(&mut self) {
        self.recalls.add(Recall::All);
    }

    #[inline(always)]
    pub fn has_recall(&self) -> bool {
        !self.recalls.is_empty()
    }

    pub fn take_recall(&mut self) -> Option<Recall> {
        self.recalls.take()
    }

    /// Reads the page that holds an address. One that the guest has not touched yet is made only for the occasion.
    #[inline(always)]
    fn read_page<R>(&self, core: CoreId, address: u64, read: impl FnOnce(&ShadowPage) -> R) -> Option<R> {
        let key = self.pages.key(core, address);
        let untouched;
        let page = match self.pages.get(key) {
            Some(page) => page,
            None => {
                untouched = make_page(&self.initial, address, key.is_local(), self.pages.count(), &self.blank)?;
                &untouched
            }
        };
        Some(read(page))
    }

    /// Returns the marks of one byte, if it is mapped.
    pub fn marks(&self, address: u64) -> Option<Marks> {
        match self.pages.get(self.pages.key(self.core, address)) {
            Some(page) => Some(page.marks_at(address)),
            None => self.initial.get(&address).copied(),
        }
    }

    /// Says whether a byte is mapped and has none of these marks.
    pub fn is_free_of(&self, address: u64, marks: Marks) -> bool {
        self.marks(address).is_some_and(|found| !found.has_any(marks))
    }

    /// Returns the marks that any of some bytes within one page has, and the marks that all of them have.
    #[inline]
    pub fn marks_in_any_and_all(&self, bytes: Range<u64>) -> (Marks, Marks) {
        let read = |page: &ShadowPage| {
            let in_all = page.each(offsets_of(&bytes)).fold(u8::MAX, |all, marks| all & marks.0);
            (page.union_of(offsets_of(&bytes)), Marks(in_all))
        };
        self.read_page(self.core, bytes.start, read).unwrap_or_default()
    }

    /// Finds the bytes that have all of the `wanted` marks, in a run within one page as a core sees it.
    pub fn find_marked(&self, core: CoreId, bytes: Range<u64>, wanted: Marks) -> Option<MarkedBytes> {
        let is_marked = |marks: Marks| marks.has_all(wanted);
        let find = |page: &ShadowPage| {
            let each = || page.each(offsets_of(&bytes));
            let count = each().filter(|&marks| is_marked(marks)).count() as u64;
            if count == 0 {
                return None;
            }
            let first = bytes.start + each().position(is_marked)? as u64;
            let last = bytes.start + each().rposition(is_marked)? as u64;
            Some(MarkedBytes { first, last, count })
        };
        self.read_page(core, bytes.start, find).flatten()
    }

    /// Makes the pages of an access, and returns what they hold for its bytes.
    #[inline(always)]
    pub fn touch(&mut self, bytes: Range<u64>) -> Coverage {
        let mut coverage = Coverage { marks: Marks::NONE, end: bytes.end };
        for (address, offsets) in page_pieces(bytes) {
            let blank = Rc::as_ptr(&self.blank);
            let Some(page) = self.page(address) else {
                coverage.end = address;
                break;
            };
            if !std::ptr::eq(page, blank) {
                coverage.marks |= page.union_of(offsets);
            }
        }
        coverage
    }

    /// Gives `ShadowPage::run_marks` for the page that holds an address, if that is mapped.
    #[inline(always)]
    pub fn run_marks(&mut self, address: u64, offsets: Range<usize>) -> Option<(Marks, bool)> {
        let (blank, page) = (Rc::as_ptr(&self.blank), self.page(address)?);
        Some(if std::ptr::eq(page, blank) { (Marks::NONE, false) } else { page.run_marks(offsets) })
    }

    /// Finds the first byte that an access may not touch.
    pub fn first_obstacle(&self, access: Access, bytes: Range<u64>) -> Option<Obstacle> {
        let is_forbidden = |marks: Marks| marks.has_any(Marks::forbidding(access));
        page_pieces(bytes).find_map(|(address, offsets)| {
            match self.read_page(self.core, address, |page| page.each(offsets).position(is_forbidden)) {
                Some(position) => position.map(|position| Obstacle::Forbidden(address + position as u64)),
                None => Some(Obstacle::Unmapped(address)),
            }
        })
    }

    /// Maps bytes with these marks, or with `None` unmaps them. In local memory, that holds for every later launch.
    pub fn map(&mut self, bytes: Range<u64>, marks: Option<Marks>) {
        if bytes.is_empty() {
            return;
        }
        match marks {
            Some(marks) => self.initial.insert(bytes.clone(), marks),
            None => self.initial.remove(bytes.clone()),
        }
        self.pages
            .discard(self.core, &bytes, |page, offsets| Rc::make_mut(page).fill(offsets, marks.unwrap_or_default()));
        self.recalls.add(Recall::Bytes(bytes));
    }

    /// Replaces all the marks of bytes that are mapped. In local memory, that holds for one core and one launch.
    pub fn set(&mut self, bytes: Range<u64>, marks: Marks) {
        if bytes.end.saturating_sub(bytes.start) > MAX_BYTES_SET_IN_PLACE && !self.is_local(bytes.start) {
            return self.map(bytes, Some(marks));
        }
        for (address, offsets) in page_pieces(bytes) {
            let Some(page) = self.page_mut(address) else { return };
            page.fill(offsets, marks);
        }
    }

    /// Takes some marks off each byte and adds others.
    #[inline]
    pub fn edit(&mut self, bytes: Range<u64>, removed: Marks, added: Marks) {
        for (address, offsets) in page_pieces(bytes) {
            if added == Marks::NONE && self.is_blank(address) {
                continue;
            }
            let Some(page) = self.page_mut(address) else { return };
            page.edit(offsets, removed, added);
        }
    }

    /// Does [`Self::edit`] for any number of bytes, of which some may be unmapped. It makes no pages for a long run.
    pub fn edit_mapped(&mut self, bytes: Range<u64>, removed: Marks, added: Marks) {
        if bytes.is_empty() {
            return;
        }
        let within = |part: &Range<u64>| part.start.max(bytes.start)..part.end.min(bytes.end);
        let parts: Vec<_> = self.initial.overlapping(&bytes).map(|(part, &marks)| (within(part), marks)).collect();
        for (part, marks) in parts {
            if part.end - part.start <= MAX_BYTES_SET_IN_PLACE || self.is_local(part.start) {
                self.edit(part, removed, added);
                continue;
            }
            for page in self.pages.addresses_in(&part) {
                self.edit(page.max(part.start)..part.end.min(page + PAGE as u64), removed, added);
            }
            self.initial.insert(part, marks.without(removed) | added);
        }
    }

    /// Gives whole pages the marks and the taint of those from `from` on, as `mremap` does their contents.
    pub fn copy_pages(&mut self, from: u64, to: Range<u64>) {
        let source = span(from, to.end - to.start);
        if source.is_empty() {
            return;
        }
        let moved = |address: u64| address.clamp(source.start, source.end) - from + to.start;
        let parts: Vec<_> = self
            .initial
            .overlapping(&source)
            .map(|(part, &marks)| (moved(part.start)..moved(part.end), marks))
            .collect();
        let page_at = |address| Some((moved(address), self.pages.get(self.pages.key(self.core, address))?.clone()));
        let pages: Vec<_> = self.pages.addresses_in(&source).into_iter().filter_map(page_at).collect();
        self.recalls.add(Recall::Bytes(source));
        self.map(to, Some(Marks::NONE));
        self.initial.extend(parts);
        for (address, page) in pages {
            self.pages.get_or_make(self.pages.key(self.core, address), |_| Some(page));
        }
    }

    /// Finds the first byte that is unmapped or has any of these marks. It takes no time for pages that are untouched.
    pub fn first_with(&self, bytes: Range<u64>, marks: Marks) -> Option<u64> {
        let touched = self.pages.addresses_in(&bytes);
        let mut address = bytes.start;
        while address < bytes.end {
            let page = address - address % PAGE as u64;
            let next_touched = touched.get(touched.partition_point(|&start| start < page)).copied();
            if next_touched == Some(page) || self.is_local(address) {
                let end = bytes.end.min(page.saturating_add(PAGE as u64));
                if let Some(found) = (address..end).find(|&byte| !self.is_free_of(byte, marks)) {
                    return Some(found);
                }
                address = end;
            } else {
                match self.initial.get_key_value(&address) {
                    Some((part, found)) if !found.has_any(marks) => {
                        address = part.end.min(next_touched.unwrap_or(u64::MAX))
                    }
                    _ => return Some(address),
                }
            }
        }
        None
    }

    /// Returns the addresses of the pages that the guest has touched, in order. Local memory is always among them.
    pub fn touched_pages(&self) -> Vec<u64> {
        let mut pages = self.pages.addresses_in(&(0..u64::MAX));
        pages.extend(self.pages.local_memory().iter().flat_map(|local| local.clone().step_by(PAGE)));
        pages.sort_unstable();
        pages
    }

    /// Takes all taint off the selected core's local memory.
    pub fn define_local_memory(&mut self) {
        for bytes in self.pages.local_memory().to_vec() {
            self.edit(bytes, Marks::TAINTED, Marks::NONE);
        }
    }

    /// Forgets what a launch has done to local memory.
    pub fn reset_local_memory(&mut self) {
        self.pages.remove_local();
        self.recall_all();
    }

    /// Returns the taint of one chunk of bytes, which `reader` is about to read.
    ///
    /// Unwritten bytes get their origin here. So do unreadable ones, unless the reader `may_read_anything`.
    pub fn read_taint(&self, bytes: Range<u64>, reader: ExecutionPoint, may_read_anything: bool) -> ChunkTaint {
        let mut chunk = ChunkTaint::CLEAN;
        for (start, offsets) in page_pieces(bytes.clone()) {
            let index = (start - bytes.start) as usize;
            let read =
                |page: &ShadowPage| page.read_taint((start, offsets), reader, may_read_anything, &mut chunk, index);
            if self.read_page(self.core, start, read).is_none() {
                break;
            }
        }
        chunk
    }

    /// Taints clean bytes in one plane, and calls `visit` with the address and the marks of each that gets a tainted
    /// bit.
    ///
    /// A peripheral does not keep undefined bits, since its hook decides what the next read gives.
    pub fn write_taint(
        &mut self,
        bytes: Range<u64>,
        plane: Plane,
        taint_bits: &[u8],
        origin: Origin,
        mut visit: impl FnMut(u64, Marks),
    ) {
        for (start, offsets) in page_pieces(bytes.clone()) {
            let Some(page) = self.page_mut(start) else { break };
            let taint_bits = &taint_bits[(start - bytes.start) as usize..][..offsets.len()];
            page.write_taint(start, plane, taint_bits, origin, &mut visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shadow::Cause;

    const LOCAL: Range<u64> = 0x8000..0x9000;

    /// Returns a shadow with two pages of ordinary memory from 0x1000, and a page of unwritten local memory.
    fn memory() -> ShadowMemory {
        let mut memory = ShadowMemory::new(&[LOCAL]);
        memory.map(0x1000..0x3000, Some(Marks::NONE));
        memory.map(LOCAL, Some(Marks::UNWRITTEN));
        memory
    }

    #[test]
    fn an_access_meets_the_first_forbidden_or_unmapped_byte() {
        let mut memory = memory();
        memory.set(0x2002..0x2004, Marks::NO_WRITE);
        assert_eq!(memory.first_obstacle(Access::Write, 0x1ff0..0x4000), Some(Obstacle::Forbidden(0x2002)));
        assert_eq!(memory.first_obstacle(Access::Read, 0x1ff0..0x4000), Some(Obstacle::Unmapped(0x3000)));
        assert_eq!(memory.first_obstacle(Access::Read, 0x1ff0..0x3000), None);
        assert_eq!(memory.touch(0x1ff0..0x4000).end, 0x3000);
    }

    #[test]
    fn local_memory_is_written_for_one_core_and_one_launch() {
        let mut memory = memory();
        memory.set(span(LOCAL.start, 4), Marks::NONE);
        memory.select(CoreId(1));
        assert_eq!(memory.marks(LOCAL.start), Some(Marks::UNWRITTEN));
        memory.select(CoreId(0));
        assert_eq!(memory.marks(LOCAL.start), Some(Marks::NONE));
        memory.reset_local_memory();
        assert_eq!(memory.marks(LOCAL.start), Some(Marks::UNWRITTEN));
    }

    #[test]
    fn taint_is_read_back_across_a_page_boundary_until_it_is_overwritten() {
        let mut memory = memory();
        let origin = Origin::new(Cause::Tail, ExecutionPoint::default(), 0x44);
        memory.write_taint(0x1fff..0x2002, Plane::Undefined, &[0x0f, 0, 0xf0], origin, |_, _| {});
        let read = |memory: &ShadowMemory| memory.read_taint(0x1fff..0x2002, ExecutionPoint::default(), false);
        assert_eq!(read(&memory).bits[Plane::Undefined][..3], [0x0f, 0, 0xf0]);
        assert_eq!(read(&memory).origins, [Some(origin), None]);
        memory.edit(0x1fff..0x2000, Marks::TAINTED, Marks::NONE);
        assert_eq!(read(&memory).bits[Plane::Undefined][..3], [0, 0, 0xf0]);
    }

    #[test]
    fn a_read_of_unwritten_memory_is_the_origin_of_its_value() {
        let chunk = memory().read_taint(span(LOCAL.start + 8, 4), ExecutionPoint::default(), false);
        let origin = chunk.origins[Plane::Undefined].unwrap();
        assert_eq!((origin.cause(), { origin.address }), (Cause::Unwritten, LOCAL.start + 8));
    }

    #[test]
    fn a_copy_and_its_original_change_apart() {
        let mut parent = ShadowMemory::new(&[]);
        parent.map(0..0x1000, Some(Marks::NONE));
        parent.set(8..16, Marks::UNWRITTEN);
        let mut child = parent.clone();
        child.set(8..16, Marks::NO_ACCESS);
        parent.edit(12..16, Marks::UNWRITTEN, Marks::NONE);
        assert_eq!([8, 12].map(|address| parent.marks(address)), [Some(Marks::UNWRITTEN), Some(Marks::NONE)]);
        assert_eq!([8, 12].map(|address| child.marks(address)), [Some(Marks::NO_ACCESS); 2]);
    }

    #[test]
    fn a_huge_run_is_edited_searched_and_moved_without_making_its_pages() {
        const HUGE: u64 = 1 << 40;
        let mut memory = ShadowMemory::new(&[]);
        memory.map(0..HUGE, Some(Marks::UNWRITTEN));
        memory.set(0x5008..0x5010, Marks::NO_ACCESS);
        memory.edit_mapped(0..2 * HUGE, Marks::UNWRITTEN, Marks::NONE);
        assert_eq!(memory.first_with(0..HUGE, Marks::TAINTS_LOAD), Some(0x5008));
        assert_eq!(memory.first_with(0x5010..2 * HUGE, Marks::TAINTS_LOAD), Some(HUGE), "the first unmapped byte");
        memory.copy_pages(0, 4 * HUGE..5 * HUGE);
        assert_eq!(memory.first_with(4 * HUGE..5 * HUGE, Marks::TAINTS_LOAD), Some(4 * HUGE + 0x5008));
        assert_eq!(memory.touched_pages(), [0x5000, 4 * HUGE + 0x5000]);
    }
}
