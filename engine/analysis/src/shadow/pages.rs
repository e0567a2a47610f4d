//! A sparse table with one value for each page of the guest's memory. It must not know what the values are.
//!
//! Every core has its own local memory at the same addresses, so a local page is known by its core too.

use std::ops::Range;

use kscript_machine::CoreId;
use rustc_hash::FxHashMap;

/// The size of a page in bytes.
pub const PAGE: usize = 4096;
const PAGE_BYTES: u64 = PAGE as u64;
/// The number of entries in the direct-mapped cache of lookups.
const CACHE_ENTRIES: usize = 1024;
/// A key's bits from this one up are 0 for a global page, and one more than the core's number for a local one.
const OWNER_SHIFT: u32 = 52;
/// An empty entry of the cache. Its key is no page's.
const NO_ENTRY: (PageKey, usize) = (PageKey(u64::MAX), 0);

/// Splits a run of bytes at page boundaries, and returns each piece's address and its offsets within its page.
#[inline(always)]
pub fn page_pieces(bytes: Range<u64>) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut next = bytes.start;
    std::iter::from_fn(move || {
        let start = next;
        let offset = start as usize % PAGE;
        let length = bytes.end.saturating_sub(start).min((PAGE - offset) as u64);
        next += length;
        (length > 0).then_some((start, offset..offset + length as usize))
    })
}

/// Widens a run of bytes to the pages that it lies in.
pub fn whole_pages(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / PAGE_BYTES * PAGE_BYTES..bytes.end.checked_next_multiple_of(PAGE_BYTES).unwrap_or(u64::MAX)
}

/// Identifies one page of global memory, or of one core's local memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PageKey(u64);

impl PageKey {
    #[inline(always)]
    pub fn is_local(self) -> bool {
        self.0 >> OWNER_SHIFT != 0
    }

    #[inline(always)]
    fn cache_index(self) -> usize {
        self.0 as usize % CACHE_ENTRIES
    }
}

/// A `T` for each page that has been given one.
#[derive(Clone)]
pub struct PageTable<T> {
    local_memory: Vec<Range<u64>>,
    values: Vec<Option<T>>,
    /// The indices in `values` that hold nothing.
    vacant: Vec<usize>,
    indices: FxHashMap<PageKey, usize>,
    cache: Box<[(PageKey, usize); CACHE_ENTRIES]>,
}

impl<T> PageTable<T> {
    /// Makes an empty table for a device whose cores each have their own copy of `local_memory`, which is whole pages.
    pub fn new(local_memory: &[Range<u64>]) -> Self {
        Self {
            local_memory: local_memory.to_vec(),
            values: Vec::new(),
            vacant: Vec::new(),
            indices: FxHashMap::default(),
            cache: Box::new([NO_ENTRY; CACHE_ENTRIES]),
        }
    }

    pub fn local_memory(&self) -> &[Range<u64>] {
        &self.local_memory
    }

    #[inline(always)]
    pub fn is_local(&self, address: u64) -> bool {
        self.local_memory.iter().any(|local| local.contains(&address))
    }

    /// Returns the key of the page in which a core finds an address.
    #[inline(always)]
    pub fn key(&self, core: CoreId, address: u64) -> PageKey {
        let owner = if self.is_local(address) { u64::from(core.0) + 1 } else { 0 };
        PageKey((address / PAGE_BYTES) ^ owner.wrapping_shl(OWNER_SHIFT))
    }

    /// Returns the number of pages that have a value.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.indices.len()
    }

    #[inline]
    pub fn get(&self, key: PageKey) -> Option<&T> {
        self.values[self.index_of(key)?].as_ref()
    }

    pub fn get_mut(&mut self, key: PageKey) -> Option<&mut T> {
        let index = self.index_of(key)?;
        self.values[index].as_mut()
    }

    #[inline(always)]
    fn index_of(&self, key: PageKey) -> Option<usize> {
        match self.cache[key.cache_index()] {
            (cached, index) if cached == key => Some(index),
            _ => self.indices.get(&key).copied(),
        }
    }

    /// Returns a page's value. If it has none, `make` may give it one, and is told how many pages the table has.
    #[inline(always)]
    pub fn get_or_make(&mut self, key: PageKey, make: impl FnOnce(usize) -> Option<T>) -> Option<&mut T> {
        let index = match self.cache[key.cache_index()] {
            (cached, index) if cached == key => index,
            _ => self.fill_cache(key, make)?,
        };
        self.values[index].as_mut()
    }

    #[inline(never)]
    fn fill_cache(&mut self, key: PageKey, make: impl FnOnce(usize) -> Option<T>) -> Option<usize> {
        let index = match self.indices.get(&key) {
            Some(&index) => index,
            None => self.insert(key, make(self.count())?),
        };
        self.cache[key.cache_index()] = (key, index);
        Some(index)
    }

    #[cold]
    fn insert(&mut self, key: PageKey, value: T) -> usize {
        let index = self.vacant.pop().unwrap_or(self.values.len());
        if index == self.values.len() {
            self.values.push(None);
        }
        self.values[index] = Some(value);
        self.indices.insert(key, index);
        index
    }

    /// Returns the addresses of the global pages that have a value and overlap a run of bytes, in order.
    pub fn addresses_in(&self, bytes: &Range<u64>) -> Vec<u64> {
        let numbers = bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES);
        // A mapping may have far more pages than the table.
        let mut found: Vec<_> = if numbers.end.saturating_sub(numbers.start) > self.count() as u64 {
            self.indices.keys().map(|key| key.0).filter(|number| numbers.contains(number)).collect()
        } else {
            numbers.filter(|&number| self.indices.contains_key(&PageKey(number))).collect()
        };
        found.sort_unstable();
        found.into_iter().map(|number| number * PAGE_BYTES).collect()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.values.iter_mut().flatten()
    }

    /// Lists the values of the global pages, each with its address, in no particular order.
    pub fn global_values_mut(&mut self) -> impl Iterator<Item = (u64, &mut T)> {
        let mut addresses = vec![None; self.values.len()];
        for (key, &index) in self.indices.iter().filter(|(key, _)| !key.is_local()) {
            addresses[index] = Some(key.0 * PAGE_BYTES);
        }
        addresses.into_iter().zip(&mut self.values).filter_map(|(address, value)| address.zip(value.as_mut()))
    }

    pub fn clear(&mut self) {
        self.remove_where(|_| true);
    }

    /// Removes the values of every core's local pages.
    pub fn remove_local(&mut self) {
        self.remove_where(PageKey::is_local);
    }

    /// Removes the values of the global pages that lie wholly within a run of bytes.
    pub fn remove_within(&mut self, bytes: &Range<u64>) {
        let numbers = bytes.start.div_ceil(PAGE_BYTES)..bytes.end / PAGE_BYTES;
        // A mapping may have far more pages than the table.
        if numbers.end.saturating_sub(numbers.start) > self.count() as u64 {
            self.remove_where(|key| numbers.contains(&key.0));
        } else {
            for number in numbers {
                self.remove(PageKey(number));
            }
        }
    }

    /// Removes the values of the global pages within a run of bytes, and calls `clear` with the value and the offsets
    /// of each other piece of the run that has one.
    pub fn discard(&mut self, core: CoreId, bytes: &Range<u64>, mut clear: impl FnMut(&mut T, Range<usize>)) {
        if bytes.is_empty() || self.count() == 0 {
            return;
        }
        self.remove_within(bytes);
        // Of global memory only the first and the last page can be left, and a mapping may be too large to walk.
        let local = self.local_memory.iter().find(|local| local.contains(&bytes.start));
        let first_page_end = whole_pages(&(bytes.start..bytes.start + 1)).end;
        let head_end = local.map_or(first_page_end, |local| local.end).min(bytes.end);
        let last_page = whole_pages(&(bytes.end - 1..bytes.end)).start;
        let parts = [bytes.start..head_end, last_page.max(head_end)..bytes.end];
        for (address, offsets) in parts.into_iter().flat_map(page_pieces) {
            if let Some(value) = self.get_mut(self.key(core, address)) {
                clear(value, offsets);
            }
        }
    }

    fn remove_where(&mut self, is_removed: impl Fn(PageKey) -> bool) {
        let keys: Vec<_> = self.indices.keys().copied().filter(|&key| is_removed(key)).collect();
        for key in keys {
            self.remove(key);
        }
    }

    fn remove(&mut self, key: PageKey) {
        if let Some(index) = self.indices.remove(&key) {
            self.values[index] = None;
            self.cache[key.cache_index()] = NO_ENTRY;
            self.vacant.push(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOCAL: Range<u64> = 0x10_0000..0x10_2000;

    fn table(entries: &[(u32, u64, char)]) -> PageTable<char> {
        let mut table = PageTable::new(&[LOCAL]);
        for &(core, address, value) in entries {
            table.get_or_make(table.key(CoreId(core), address), |_| Some(value));
        }
        table
    }

    fn get(table: &PageTable<char>, core: u32, address: u64) -> Option<char> {
        table.get(table.key(CoreId(core), address)).copied()
    }

    #[test]
    fn cores_share_global_pages_but_not_local_ones() {
        let mut table = table(&[(0, 0x1000, 'g'), (0, LOCAL.start, 'a'), (1, LOCAL.start, 'b')]);
        assert_eq!(get(&table, 1, 0x1fff), Some('g'));
        assert_eq!([0, 1, 2].map(|core| get(&table, core, LOCAL.start)), [Some('a'), Some('b'), None]);
        table.remove_local();
        assert_eq!((get(&table, 1, LOCAL.start), table.count()), (None, 1));
    }

    #[test]
    fn discarding_removes_whole_pages_and_clears_the_two_ends() {
        let mut table = table(&[(0, 0x1000, 'a'), (0, 0x2000, 'b'), (0, 1 << 40, 'c')]);
        let mut cleared = Vec::new();
        table.discard(CoreId(0), &(0x1ff0..(1 << 40) + 8), |value, offsets| cleared.push((*value, offsets)));
        assert_eq!(cleared, [('a', 0xff0..0x1000), ('c', 0..8)]);
        assert_eq!(get(&table, 0, 0x2000), None);
    }

    #[test]
    fn pieces_end_at_page_boundaries() {
        assert_eq!(page_pieces(0xffe..0x1003).collect::<Vec<_>>(), [(0xffe, 0xffe..0x1000), (0x1000, 0..3)]);
    }
}
