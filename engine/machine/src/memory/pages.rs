//! Sparse storage whose clones share every page until one of them writes to it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::spares;

pub(crate) const PAGE_BITS: u32 = 12;
pub(crate) const PAGE_SIZE: usize = 1 << PAGE_BITS;
/// Pages are grouped so that a clone copies one pointer for each 512 KiB in use.
const GROUP: usize = 128;

pub(super) type Page = [u8; PAGE_SIZE];
type Group = [Option<Arc<Page>>; GROUP];

static ZEROS: Page = [0; PAGE_SIZE];

#[derive(Clone, Default)]
pub(super) struct Pages {
    groups: FxHashMap<u64, Arc<Group>>,
    resident: u64,
}

impl Pages {
    /// How many pages have been written to.
    pub fn resident(&self) -> u64 {
        self.resident
    }

    fn find(&self, number: u64) -> Option<&Page> {
        self.groups.get(&(number / GROUP as u64))?[number as usize % GROUP].as_deref()
    }

    /// Whether a write would have to copy the page. `None` if it is not resident.
    pub fn is_shared(&self, number: u64) -> Option<bool> {
        let group = self.groups.get(&(number / GROUP as u64))?;
        let page = group[number as usize % GROUP].as_ref()?;
        Some(Arc::strong_count(group) > 1 || Arc::strong_count(page) > 1)
    }

    /// The memory that it would keep alive beside another.
    pub fn bytes_not_in(&self, other: &Self) -> u64 {
        let of_group = |(number, ours): (&u64, &Arc<Group>)| match other.groups.get(number) {
            Some(theirs) if Arc::ptr_eq(ours, theirs) => 0,
            theirs => {
                let pointer = |group: &Group, index: usize| group[index].as_ref().map(Arc::as_ptr);
                let is_own = |&index: &usize| {
                    ours[index].is_some() && pointer(ours, index) != theirs.and_then(|theirs| pointer(theirs, index))
                };
                size_of::<Group>() + PAGE_SIZE * (0..GROUP).filter(is_own).count()
            }
        };
        (self.groups.iter().map(of_group).sum::<usize>() + self.groups.capacity() * size_of::<(u64, Arc<Group>)>())
            as u64
    }

    pub fn get(&self, number: u64) -> &Page {
        self.find(number).unwrap_or(&ZEROS)
    }

    /// Drops these pages, and gives how many of them were resident.
    pub fn release(&mut self, pages: std::ops::Range<u64>) -> u64 {
        let (before, groups) = (self.resident, pages.start / GROUP as u64..pages.end.div_ceil(GROUP as u64));
        let is_vast = groups.end - groups.start > self.groups.len() as u64;
        let candidates: Vec<_> = if is_vast {
            self.groups.keys().copied().filter(|group| groups.contains(group)).collect()
        } else {
            groups.collect()
        };
        for number in candidates {
            let Some(group) = self.groups.get_mut(&number).map(Arc::make_mut) else { continue };
            let inside = group.iter_mut().zip(number * GROUP as u64..).filter(|(_, page)| pages.contains(page));
            self.resident -= inside.filter_map(|(page, _)| page.take()).count() as u64;
            if group.iter().all(Option::is_none) {
                self.groups.remove(&number);
            }
        }
        before - self.resident
    }

    /// The page, made private to this store. It may have moved.
    pub fn get_mut(&mut self, number: u64) -> &mut Page {
        let group = self.groups.entry(number / GROUP as u64).or_insert_with(|| Arc::new([const { None }; GROUP]));
        let page = Arc::make_mut(group)[number as usize % GROUP].get_or_insert_with(|| {
            self.resident += 1;
            spares::take()
        });
        if Arc::strong_count(page) > 1 {
            let shared = std::mem::replace(page, spares::take());
            Arc::make_mut(page).copy_from_slice(&*shared);
        }
        Arc::make_mut(page)
    }
}

impl PartialEq for Pages {
    fn eq(&self, other: &Self) -> bool {
        let groups = self.groups.keys().chain(other.groups.keys());
        groups.flat_map(|group| group * GROUP as u64..(group + 1) * GROUP as u64).all(|number| {
            let (ours, theirs) = (self.get(number), other.get(number));
            std::ptr::eq(ours, theirs) || ours == theirs
        })
    }
}
