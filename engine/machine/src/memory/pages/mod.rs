//! Pages, and a sparse copy-on-write store of them. This module knows nothing of regions or permissions.

mod spares;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(crate) const PAGE_BITS: u32 = 12;
pub(crate) const PAGE_SIZE: usize = 1 << PAGE_BITS;
/// Pages are kept in groups of this many, so that a clone copies one pointer for each 512 KiB in use.
const GROUP_PAGES: u64 = 128;

pub(super) type Page = [u8; PAGE_SIZE];
type Group = [Option<Arc<Page>>; GROUP_PAGES as usize];

/// The contents of every page that has never been written.
pub(super) static ZEROS: Page = [0; PAGE_SIZE];

/// The numbers of the pages that a range of bytes touches.
pub(super) fn pages_of(bytes: &Range<u64>) -> Range<u64> {
    bytes.start >> PAGE_BITS..bytes.end.div_ceil(PAGE_SIZE as u64)
}

/// The part of an access that lies in one page.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub page: u64,
    /// The piece's bytes, counted from the start of the page and from the start of the access.
    pub in_page: Range<usize>,
    pub in_access: Range<usize>,
}

/// Splits an access at the boundaries of pages.
pub(super) fn pieces(address: u64, size: usize) -> impl Iterator<Item = Piece> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let start = address + done as u64;
        let offset = start as usize % PAGE_SIZE;
        let length = (size - done).min(PAGE_SIZE - offset);
        let piece =
            Piece { page: start >> PAGE_BITS, in_page: offset..offset + length, in_access: done..done + length };
        done += length;
        (length > 0).then_some(piece)
    })
}

/// Whether a store has a page, and whether a write would have to copy it.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Residence {
    Absent,
    Shared,
    Private,
}

/// Pages by their numbers. A clone shares each page with the original until one of the two writes to it.
#[derive(Clone, Default)]
pub(super) struct PageStore {
    groups: FxHashMap<u64, Arc<Group>>,
    resident: u64,
}

fn index_in_group(page: u64) -> usize {
    (page % GROUP_PAGES) as usize
}

impl PageStore {
    /// How many pages have been written to.
    pub fn resident(&self) -> u64 {
        self.resident
    }

    pub fn residence(&self, page: u64) -> Residence {
        let Some(group) = self.groups.get(&(page / GROUP_PAGES)) else { return Residence::Absent };
        match &group[index_in_group(page)] {
            None => Residence::Absent,
            Some(contents) if Arc::strong_count(group) > 1 || Arc::strong_count(contents) > 1 => Residence::Shared,
            Some(_) => Residence::Private,
        }
    }

    /// Borrows a page, if it has been written to.
    pub fn find(&self, page: u64) -> Option<&Page> {
        self.groups.get(&(page / GROUP_PAGES))?[index_in_group(page)].as_deref()
    }

    pub fn get(&self, page: u64) -> &Page {
        self.find(page).unwrap_or(&ZEROS)
    }

    /// Lists the pages that have been written to, in no order.
    pub fn pages(&self) -> impl Iterator<Item = u64> {
        let of_group = |number: u64, group: &Group| -> Vec<u64> {
            group
                .iter()
                .zip(number * GROUP_PAGES..)
                .filter_map(|(contents, page)| contents.as_ref().and(Some(page)))
                .collect()
        };
        self.groups.iter().flat_map(move |(&number, group)| of_group(number, group))
    }

    fn slot(groups: &mut FxHashMap<u64, Arc<Group>>, page: u64) -> &mut Option<Arc<Page>> {
        let group = groups.entry(page / GROUP_PAGES).or_insert_with(|| Arc::new([const { None }; _]));
        &mut Arc::make_mut(group)[index_in_group(page)]
    }

    /// Makes a page private to this store, which may move it, and borrows it for writing. No other page moves.
    pub fn get_mut(&mut self, page: u64) -> &mut Page {
        let contents = Self::slot(&mut self.groups, page).get_or_insert_with(|| {
            self.resident += 1;
            spares::take()
        });
        if Arc::strong_count(contents) > 1 {
            let shared = std::mem::replace(contents, spares::take());
            Arc::make_mut(contents).copy_from_slice(&*shared);
        }
        Arc::make_mut(contents)
    }

    /// Drops these pages, and returns how many of them were resident.
    pub fn release(&mut self, pages: Range<u64>) -> u64 {
        let mut released = 0;
        self.take(pages, |_, _| released += 1);
        self.resident -= released;
        released
    }

    /// Gives these pages other numbers, which no page has. Their contents are not copied.
    pub fn renumber(&mut self, pages: Range<u64>, new_number: impl Fn(u64) -> u64) {
        let mut taken = Vec::new();
        self.take(pages, |page, contents| taken.push((page, contents)));
        for (page, contents) in taken {
            *Self::slot(&mut self.groups, new_number(page)) = Some(contents);
        }
    }

    /// Removes those of these pages that are resident, and hands each to `receive`.
    fn take(&mut self, pages: Range<u64>, mut receive: impl FnMut(u64, Arc<Page>)) {
        let groups = pages.start / GROUP_PAGES..pages.end.div_ceil(GROUP_PAGES);
        // A program may unmap terabytes, so the shorter of the two lists of groups is the one to walk.
        let candidates: Vec<_> = if groups.end - groups.start > self.groups.len() as u64 {
            self.groups.keys().copied().filter(|group| groups.contains(group)).collect()
        } else {
            groups.collect()
        };
        for number in candidates {
            let Some(group) = self.groups.get_mut(&number).map(Arc::make_mut) else { continue };
            for (contents, page) in group.iter_mut().zip(number * GROUP_PAGES..) {
                if pages.contains(&page)
                    && let Some(contents) = contents.take()
                {
                    receive(page, contents);
                }
            }
            if group.iter().all(Option::is_none) {
                self.groups.remove(&number);
            }
        }
    }

    /// How much host memory this store keeps alive that `other` does not.
    pub fn bytes_not_in(&self, other: &Self) -> u64 {
        let mut bytes = self.groups.capacity() * size_of::<(u64, Arc<Group>)>();
        for (number, ours) in &self.groups {
            let theirs = other.groups.get(number);
            if theirs.is_some_and(|theirs| Arc::ptr_eq(ours, theirs)) {
                continue;
            }
            bytes += size_of::<Group>();
            for (index, page) in ours.iter().enumerate() {
                let Some(page) = page else { continue };
                let their_page = theirs.and_then(|theirs| theirs[index].as_ref());
                if !their_page.is_some_and(|their_page| Arc::ptr_eq(page, their_page)) {
                    bytes += PAGE_SIZE;
                }
            }
        }
        bytes as u64
    }
}

/// Two stores are equal if they read the same, so a page of zeros equals one that was never written.
impl PartialEq for PageStore {
    fn eq(&self, other: &Self) -> bool {
        self.pages().chain(other.pages()).all(|page| {
            let (ours, theirs) = (self.get(page), other.get(page));
            std::ptr::eq(ours, theirs) || ours == theirs
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_access_is_split_at_the_end_of_a_page() {
        let first = Piece { page: 1, in_page: 4094..4096, in_access: 0..2 };
        let second = Piece { page: 2, in_page: 0..3, in_access: 2..5 };
        assert_eq!(pieces(0x1ffe, 5).collect::<Vec<_>>(), [first, second]);
    }

    #[test]
    fn a_write_copies_only_its_own_page() {
        let mut store = PageStore::default();
        store.get_mut(1)[0] = 1;
        store.get_mut(2)[0] = 2;
        let snapshot = store.clone();
        let when_all_is_shared = snapshot.bytes_not_in(&store);
        store.get_mut(1)[0] = 3;
        assert_eq!([snapshot.get(1)[0], store.get(1)[0]], [1, 3]);
        assert_eq!(
            [1, 2, 3].map(|page| store.residence(page)),
            [Residence::Private, Residence::Shared, Residence::Absent]
        );
        assert_eq!(snapshot.bytes_not_in(&store) - when_all_is_shared, (PAGE_SIZE + size_of::<Group>()) as u64);
    }

    #[test]
    fn a_vast_range_is_released_without_walking_it() {
        let mut store = PageStore::default();
        for page in [0, 1, 1 << 40] {
            store.get_mut(page)[0] = 1;
        }
        assert_eq!(store.release(1..1 << 50), 2);
        assert_eq!((store.resident(), store.get(0)[0], store.get(1)[0]), (1, 1, 0));
    }
}
