//! Keeps copies of the pages that code was decoded from, to tell later whether the code still holds.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::base::Access;
use crate::memory::{Memory, PAGE_BITS, PAGE_SIZE};

/// The pages that a program's code was decoded from.
#[derive(Default)]
pub struct Originals {
    by_page: FxHashMap<u64, Box<[u8; PAGE_SIZE]>>,
}

impl Originals {
    /// Notes that code has been decoded from these bytes of the selected core's memory.
    pub fn note(&mut self, memory: &Memory, bytes: Range<u64>) {
        for page in bytes.start >> PAGE_BITS..=(bytes.end - 1) >> PAGE_BITS {
            let copy = self.by_page.entry(page).or_insert_with(|| Box::new([0; PAGE_SIZE]));
            if memory.peek(memory.selected(), page << PAGE_BITS, &mut copy[..]).is_err() {
                self.by_page.remove(&page);
            }
        }
    }

    /// Says whether the selected core can run a page, and sees it as it was.
    pub fn holds(&self, memory: &Memory, page: u64) -> bool {
        let (start, mut present) = (page << PAGE_BITS, [0; PAGE_SIZE]);
        self.by_page.get(&page).is_some_and(|copy| {
            memory.check(Access::Execute, start, PAGE_SIZE as u64).is_ok()
                && memory.peek(memory.selected(), start, &mut present).is_ok()
                && present == **copy
        })
    }

    /// Forgets the pages that are no longer needed.
    pub fn retain(&mut self, is_needed: impl Fn(u64) -> bool) {
        self.by_page.retain(|&page, _| is_needed(page));
    }
}
