//! The cache of page pointers: a slot for each page, at the low bits of its number.

use std::ops::{Index, IndexMut};

/// They reach over 128 MB. Only those in use take memory.
pub(super) const SLOTS: usize = 1 << 15;
/// More pages than one access spans.
const REACH: usize = 16;

/// `host` points to the page whose number is in `read`, and is unique if it is in `write` too.
/// Whatever moves, drops or shares a page empties its slot first.
///
/// A slot of zeros names page 0, and so is as good as empty wherever no access that ends in that page can start.
#[derive(Clone, Copy)]
// With a greater alignment, the allocator would write the zeros itself.
#[repr(C, align(16))]
pub(super) struct Slot {
    pub read: u64,
    pub write: u64,
    /// The same two, if `host` is in the mirror.
    pub mirrored: [u64; 2],
    /// From the guest's address to the host's, for translated code.
    pub distance: u64,
    pub host: *mut u8,
    pub padding: [u64; 2],
}

pub(super) const EMPTY: Slot = Slot {
    read: u64::MAX,
    write: u64::MAX,
    mirrored: [u64::MAX; 2],
    distance: 0,
    host: std::ptr::null_mut(),
    padding: [0; 2],
};

/// The table comes first, for translated code.
#[repr(C)]
pub(super) struct Slots<const N: usize> {
    table: [Slot; N],
    /// The pages that have been cached since the last flush: global ones, and the selected core's own.
    global: Vec<u64>,
    local: Vec<u64>,
}

impl Slots<0> {
    pub const NONE: Self = Self { table: [], global: Vec::new(), local: Vec::new() };
}

impl Slots<SLOTS> {
    /// Makes a table of zeros an empty one.
    pub fn empty_ends(&mut self) {
        self.table[..REACH].fill(EMPTY);
        self.table[SLOTS - REACH..].fill(EMPTY);
    }

    pub fn fill(&mut self, page: u64, slot: Slot, is_local: bool) {
        if self.global.len() + self.local.len() >= 8 * SLOTS {
            self.flush();
        }
        if is_local { &mut self.local } else { &mut self.global }.push(page);
        self[page] = slot;
    }

    pub fn has_local(&self) -> bool {
        !self.local.is_empty()
    }

    #[inline]
    pub fn flush_local(&mut self) {
        self.local.drain(..).for_each(|page| self.table[page as usize % SLOTS] = EMPTY);
    }

    pub fn flush(&mut self) {
        self.flush_local();
        self.global.drain(..).for_each(|page| self.table[page as usize % SLOTS] = EMPTY);
    }
}

impl Index<u64> for Slots<SLOTS> {
    type Output = Slot;

    #[inline(always)]
    fn index(&self, page: u64) -> &Slot {
        &self.table[page as usize % SLOTS]
    }
}

impl IndexMut<u64> for Slots<SLOTS> {
    #[inline(always)]
    fn index_mut(&mut self, page: u64) -> &mut Slot {
        &mut self.table[page as usize % SLOTS]
    }
}
