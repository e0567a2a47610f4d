//! What is known about each byte of the guest's memory. A page of that is made only when the guest touches it.

use std::ops::Range;

use kscript_machine::CoreId;
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use crate::Moment;
use crate::shade::Shades;

pub(crate) const PAGE: usize = 4096;
const PAGE_BYTES: u64 = PAGE as u64;
/// As much as the guest may write. It may read far more, which then goes unchecked.
const MAX_PAGES: usize = 2 << 20;
const RECENT: usize = 1024;
/// A key's bits from here up are 0 for a global page, and one more than the core for a local one.
const OWNER: u32 = 52;

/// A byte's marks.
pub(crate) mod mark {
    pub const NO_READ: u8 = 1;
    pub const NO_WRITE: u8 = 2;
    pub const NO_ACCESS: u8 = NO_READ | NO_WRITE;
    /// Nothing has written it.
    pub const FRESH: u8 = 4;
    /// For each plane, that the page's shades have suspect bits for it.
    pub const SHADED: [u8; 2] = [8, 16];
    pub const SUSPECT: u8 = FRESH | SHADED[0] | SHADED[1];
    pub const OUTPUT: u8 = 32;
    /// An atomic has accessed it.
    pub const FLAG: u8 = 64;
    pub const PERIPHERAL: u8 = 128;
}

pub(crate) struct Page {
    /// With room past the end, so that a scalar's can always be read as one word.
    pub marks: [u8; PAGE + 8],
    pub shades: [Option<Shades>; 2],
    /// For each byte, the number of its history of accesses.
    pub histories: Option<Box<[u32; PAGE]>>,
    /// The latest first write to an output.
    pub filled: Option<Moment>,
    pub is_local: bool,
}

pub(crate) struct Shadow {
    /// The marks that a page starts with. It has no entry where nothing is mapped.
    ground: RangeMap<u64, u8>,
    local: Vec<Range<u64>>,
    pages: Vec<Option<Box<Page>>>,
    free: Vec<usize>,
    slots: FxHashMap<u64, usize>,
    recent: Box<[(u64, usize); RECENT]>,
    /// Whose local memory is meant.
    pub core: CoreId,
}

/// Splits a range at page boundaries: each part's address, and its bytes within the page.
#[inline(always)]
pub(crate) fn pieces(bytes: Range<u64>) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut at = bytes.start;
    std::iter::from_fn(move || {
        let (start, offset) = (at, at as usize % PAGE);
        let length = bytes.end.saturating_sub(at).min((PAGE - offset) as u64);
        at += length;
        (length > 0).then_some((start, offset..offset + length as usize))
    })
}

pub(crate) fn span(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

pub(crate) fn whole_pages(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / PAGE_BYTES * PAGE_BYTES..bytes.end.checked_next_multiple_of(PAGE_BYTES).unwrap_or(u64::MAX)
}

impl Shadow {
    pub fn new(local: Vec<Range<u64>>) -> Self {
        Self {
            ground: RangeMap::new(),
            local,
            pages: Vec::new(),
            free: Vec::new(),
            slots: FxHashMap::default(),
            recent: Box::new([(u64::MAX, 0); RECENT]),
            core: CoreId(0),
        }
    }

    pub fn is_full(&self) -> bool {
        self.slots.len() >= MAX_PAGES
    }

    #[inline(always)]
    pub fn is_local(&self, address: u64) -> bool {
        self.local.iter().any(|local| local.contains(&address))
    }

    #[inline(always)]
    fn key(&self, address: u64) -> u64 {
        let owner = if self.is_local(address) { u64::from(self.core.0) + 1 } else { 0 };
        (address / PAGE_BYTES) ^ owner.wrapping_shl(OWNER)
    }

    /// `None` if nothing is mapped there.
    #[inline(always)]
    pub fn page(&mut self, address: u64) -> Option<&mut Page> {
        let key = self.key(address);
        let slot = match self.recent[key as usize % RECENT] {
            (known, slot) if known == key => slot,
            _ => self.find(key, address)?,
        };
        self.pages[slot].as_deref_mut()
    }

    #[inline(never)]
    fn find(&mut self, key: u64, address: u64) -> Option<usize> {
        let slot = self.slots.get(&key).copied().or_else(|| self.add(key, address))?;
        self.recent[key as usize % RECENT] = (key, slot);
        Some(slot)
    }

    #[cold]
    fn add(&mut self, key: u64, address: u64) -> Option<usize> {
        let bytes = span(address / PAGE_BYTES * PAGE_BYTES, PAGE_BYTES);
        if self.is_full() || !self.ground.overlaps(&bytes) {
            return None;
        }
        let (marks, is_local) = ([0; PAGE + 8], self.is_local(address));
        let mut page = Box::new(Page { marks, shades: [None, None], histories: None, filled: None, is_local });
        for (part, &marks) in self.ground.overlapping(&bytes) {
            let within = |address: u64| (address.clamp(bytes.start, bytes.end) - bytes.start) as usize;
            page.marks[within(part.start)..within(part.end)].fill(marks);
        }
        let slot = self.free.pop().unwrap_or(self.pages.len());
        self.pages.resize_with(self.pages.len().max(slot + 1), || None);
        self.pages[slot] = Some(page);
        self.slots.insert(key, slot);
        Some(slot)
    }

    pub fn existing(&self, address: u64) -> Option<&Page> {
        self.pages[*self.slots.get(&self.key(address))?].as_deref()
    }

    /// Its marks, without making its page.
    pub fn marks(&self, address: u64) -> Option<u8> {
        let in_page = self.existing(address).map(|page| page.marks[address as usize % PAGE]);
        in_page.or_else(|| self.ground.get(&address).copied())
    }

    pub fn all_pages(&mut self) -> impl Iterator<Item = &mut Page> {
        self.pages.iter_mut().flatten().map(Box::as_mut)
    }

    fn drop_page(&mut self, key: u64) {
        if let Some(slot) = self.slots.remove(&key) {
            (self.pages[slot], self.recent[key as usize % RECENT]) = (None, (u64::MAX, 0));
            self.free.push(slot);
        }
    }

    pub fn drop_local_pages(&mut self) {
        let keys: Vec<_> = self.slots.keys().copied().filter(|key| key >> OWNER != 0).collect();
        keys.into_iter().for_each(|key| self.drop_page(key));
    }

    /// Those of the global pages with these numbers that have been made.
    fn keys_in(&self, pages: Range<u64>) -> Vec<u64> {
        match pages.end.saturating_sub(pages.start) > self.slots.len() as u64 {
            true => self.slots.keys().copied().filter(|key| pages.contains(key)).collect(),
            false => pages.filter(|key| self.slots.contains_key(key)).collect(),
        }
    }

    /// Drops the histories of these pages.
    pub fn forget(&mut self, bytes: Range<u64>) {
        for key in self.keys_in(bytes.start / PAGE_BYTES..bytes.end / PAGE_BYTES) {
            self.pages[self.slots[&key]].iter_mut().for_each(|page| page.histories = None);
        }
    }

    /// Gives the bytes these marks and no history, or with `None` unmaps them. In local memory, that is for every launch.
    pub fn map(&mut self, bytes: Range<u64>, marks: Option<u8>) {
        if bytes.is_empty() {
            return;
        }
        match marks {
            Some(marks) => self.ground.insert(bytes.clone(), marks),
            None => self.ground.remove(bytes.clone()),
        }
        self.keys_in(bytes.start.div_ceil(PAGE_BYTES)..bytes.end / PAGE_BYTES)
            .into_iter()
            .for_each(|key| self.drop_page(key));
        let last = ((bytes.end - 1) / PAGE_BYTES * PAGE_BYTES).max(bytes.start)..bytes.end;
        for (address, within) in pieces(bytes).take(1).chain(pieces(last)) {
            if self.existing(address).is_some() {
                self.reset(span(address, within.len() as u64), marks.unwrap_or(0));
            }
        }
    }

    /// The same for memory that is mapped already, and in local memory for one core and one launch.
    pub fn lay(&mut self, bytes: Range<u64>, marks: u8) {
        if bytes.end.saturating_sub(bytes.start) > 4 * PAGE_BYTES && !self.is_local(bytes.start) {
            self.map(bytes, Some(marks));
        } else {
            self.reset(bytes, marks);
        }
    }

    fn reset(&mut self, bytes: Range<u64>, marks: u8) {
        for (address, within) in pieces(bytes) {
            let Some(page) = self.page(address) else { return };
            page.histories.iter_mut().for_each(|histories| histories[within.clone()].fill(0));
            page.marks[within].fill(marks);
        }
    }

    /// Changes marks, and keeps the history.
    #[inline]
    pub fn edit(&mut self, bytes: Range<u64>, clear: u8, set: u8) {
        for (address, within) in pieces(bytes) {
            let Some(page) = self.page(address) else { return };
            page.marks[within].iter_mut().for_each(|marks| *marks = *marks & !clear | set);
        }
    }
}
