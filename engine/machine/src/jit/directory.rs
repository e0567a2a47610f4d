//! The tables through which one translation jumps to another without returning to the interpreter.
//!
//! A direct jump reads a *link*, whose address is built into the code. An indirect jump looks its target up in the
//! *jump cache*. The directory only stores pointers to code and never follows one. It knows no host.

use std::cell::Cell;

use rustc_hash::FxHashMap;

/// The jump cache is direct-mapped, by the bits of an address above the lowest.
pub const JUMP_CACHE_ENTRIES: usize = 4096;

/// Names one assignment of guest registers to host registers. A jump between two translations with the same layout
/// leaves the registers where they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Layout(u32);

impl Layout {
    /// No guest register is in a host register. No translation has this layout.
    pub const NONE: Self = Self(0);
    /// The layout of every region that would gain little from one of its own.
    pub const COMMON: Self = Self(1);

    pub fn number(self) -> u32 {
        self.0
    }
}

/// Where the host code of a guest block is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(32))]
pub struct Entry {
    pub pc: u64,
    /// This is [`Layout::NONE`] if the block has no code.
    pub layout: Layout,
    /// The entry for code that has the layout's registers loaded.
    pub inner: *const u8,
    /// The entry for code that has all the guest's registers in the core.
    pub outer: *const u8,
}

impl Entry {
    const fn without_code(pc: u64) -> Self {
        Self { pc, layout: Layout::NONE, inner: std::ptr::null(), outer: std::ptr::null() }
    }
}

fn jump_cache_index(pc: u64) -> usize {
    (pc >> 1) as usize % JUMP_CACHE_ENTRIES
}

/// An entry of the jump cache that no lookup can hit, because its address belongs in a neighbouring entry.
fn vacant(index: usize) -> Entry {
    Entry::without_code(2 * (index as u64 ^ 1))
}

/// The links and the jump cache. Neither ever moves, since translated code holds their addresses.
#[derive(Default)]
pub struct Directory {
    /// There is one link for each address that a direct jump leaves its region for.
    links: FxHashMap<u64, Box<Cell<Entry>>>,
    /// This holds the blocks at which the interpreter most recently entered translated code. It is empty until the
    /// first translation needs it.
    jump_cache: Vec<Cell<Entry>>,
    own_layouts: u32,
}

impl Directory {
    /// The address of the link for a guest address, which has no code until a block is published there.
    pub fn link_address(&mut self, pc: u64) -> *const Entry {
        self.link(pc).as_ptr()
    }

    fn link(&mut self, pc: u64) -> &Cell<Entry> {
        self.links.entry(pc).or_insert_with(|| Box::new(Cell::new(Entry::without_code(pc))))
    }

    /// The address of the jump cache's first entry.
    pub fn jump_cache_address(&mut self) -> *const Entry {
        if self.jump_cache.is_empty() {
            self.jump_cache = (0..JUMP_CACHE_ENTRIES).map(|index| Cell::new(vacant(index))).collect();
        }
        self.jump_cache.as_ptr().cast()
    }

    /// Returns a layout that no other region has.
    pub fn new_layout(&mut self) -> Layout {
        self.own_layouts += 1;
        Layout(Layout::COMMON.0 + self.own_layouts)
    }

    /// Lets direct jumps reach a block.
    pub fn publish(&mut self, entry: Entry) {
        self.link(entry.pc).set(entry);
    }

    /// Lets indirect jumps reach a block, until another takes its place in the jump cache.
    #[inline]
    pub fn cache(&self, entry: Entry) {
        if let Some(cached) = self.jump_cache.get(jump_cache_index(entry.pc)) {
            cached.set(entry);
        }
    }

    /// Makes sure that no jump reaches this code. Another translation of the same block is left in place.
    pub fn withdraw(&mut self, entry: Entry) {
        if let Some(link) = self.links.get(&entry.pc)
            && link.get() == entry
        {
            link.set(Entry::without_code(entry.pc));
        }
        let index = jump_cache_index(entry.pc);
        if let Some(cached) = self.jump_cache.get(index)
            && cached.get() == entry
        {
            cached.set(vacant(index));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(pc: u64, code: usize) -> Entry {
        let code = std::ptr::without_provenance(code);
        Entry { pc, layout: Layout::COMMON, inner: code, outer: code }
    }

    #[test]
    fn no_address_hits_a_vacant_entry_of_the_jump_cache() {
        assert!((0..JUMP_CACHE_ENTRIES).all(|index| jump_cache_index(vacant(index).pc) != index));
    }

    #[test]
    fn a_link_stays_at_its_address() {
        let mut directory = Directory::default();
        let address = directory.link_address(0x100);
        (0..1000).for_each(|pc| directory.publish(entry(2 * pc, 1)));
        assert_eq!(directory.link_address(0x100), address);
    }

    #[test]
    fn only_the_translation_that_was_published_is_withdrawn() {
        let mut directory = Directory::default();
        directory.jump_cache_address();
        let (published, other) = (entry(0x100, 1), entry(0x100, 2));
        directory.publish(published);
        directory.cache(published);
        let found = |directory: &mut Directory| [directory.link(0x100).get(), directory.jump_cache[0x80].get()];

        directory.withdraw(other);
        assert_eq!(found(&mut directory), [published; 2]);
        directory.withdraw(published);
        assert_eq!(found(&mut directory).map(|entry| entry.layout), [Layout::NONE; 2]);
    }
}
