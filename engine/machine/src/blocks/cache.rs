//! Keeps the decoded blocks, and finds one by its address. It knows nothing of how they are made or run.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::block::Block;
use crate::memory::PAGE_BITS;

/// The table of recent blocks starts with this many slots, and grows to have one for each decoded instruction.
const INITIAL_RECENT_SLOTS: usize = 4096;

/// All the blocks that have been decoded.
pub struct BlockCache {
    /// Every block, by the page in which all its instructions start and then by its own start.
    pages: FxHashMap<u64, FxHashMap<u64, Rc<Block>>>,
    /// A direct-mapped table in front of `pages`, which is all that the run loops read. Its length is a power of two.
    recent: Vec<Option<Rc<Block>>>,
    instructions: usize,
}

impl BlockCache {
    pub fn new() -> Self {
        Self { pages: FxHashMap::default(), recent: vec![None; INITIAL_RECENT_SLOTS], instructions: 0 }
    }

    /// How many instructions all the blocks have.
    pub fn instructions(&self) -> usize {
        self.instructions
    }

    #[inline(always)]
    fn recent_slot(&self, pc: u64) -> usize {
        (pc >> 1) as usize & (self.recent.len() - 1)
    }

    /// Finds the block that starts at an address, but only among the recent ones.
    #[inline(always)]
    pub fn recent(&self, pc: u64) -> Option<&Block> {
        self.recent[self.recent_slot(pc)].as_deref().filter(|block| block.start() == pc)
    }

    pub fn make_recent(&mut self, block: Rc<Block>) {
        if self.instructions > self.recent.len() {
            self.recent = vec![None; 4 * self.recent.len()];
        }
        let slot = self.recent_slot(block.start());
        self.recent[slot] = Some(block);
    }

    pub fn get(&self, pc: u64) -> Option<&Rc<Block>> {
        self.pages.get(&(pc >> PAGE_BITS))?.get(&pc)
    }

    pub fn in_page(&self, page: u64) -> impl Iterator<Item = &Rc<Block>> {
        self.pages.get(&page).into_iter().flat_map(|blocks| blocks.values())
    }

    pub fn has_page(&self, page: u64) -> bool {
        self.pages.contains_key(&page)
    }

    /// Lists the pages in which blocks start, each with a range that covers those blocks.
    pub fn spans(&self) -> Vec<(u64, Range<u64>)> {
        let hull = |a: Range<u64>, b: Range<u64>| a.start.min(b.start)..a.end.max(b.end);
        let span = |page| self.in_page(page).map(|block| block.bytes()).reduce(hull);
        self.pages.keys().filter_map(|&page| Some((page, span(page)?))).collect()
    }

    /// Adds a block at an address where none starts yet.
    pub fn insert(&mut self, block: Rc<Block>) {
        self.instructions += block.ops().len();
        self.pages.entry(block.start() >> PAGE_BITS).or_default().insert(block.start(), block);
    }

    /// Removes and returns the blocks that hold any of these bytes, and those in the same pages that `depends` picks.
    pub fn remove(&mut self, bytes: &Range<u64>, depends: impl Fn(&Block) -> bool) -> Vec<Rc<Block>> {
        // A block's last instruction may start up to three bytes before the end of its page, and reach into the next.
        let pages = bytes.start.saturating_sub(3) >> PAGE_BITS..=(bytes.end - 1) >> PAGE_BITS;
        let is_stale = |block: &Block| block.start() < bytes.end && bytes.start < block.bytes().end || depends(block);
        let mut removed = Vec::new();
        // The range may be one instruction or a vast mapping, so the shorter of the two lists of pages is walked.
        let candidates: Vec<_> = if pages.end() - pages.start() < self.pages.len() as u64 {
            pages.collect()
        } else {
            self.pages.keys().copied().filter(|page| pages.contains(page)).collect()
        };
        for page in candidates {
            let Some(blocks) = self.pages.get_mut(&page) else { continue };
            removed.extend(blocks.extract_if(|_, block| is_stale(block)).map(|(_, block)| block));
            if blocks.is_empty() {
                self.pages.remove(&page);
            }
        }
        for block in &removed {
            let slot = self.recent_slot(block.start());
            self.recent[slot] = None;
            self.instructions -= block.ops().len();
        }
        removed
    }

    pub fn clear(&mut self) {
        self.pages.clear();
        self.recent.fill(None);
        self.instructions = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Xlen;
    use crate::interpreter::Op;

    /// A cache with a block of one four-byte `nop` at each of these addresses.
    fn cache_of(starts: &[u64]) -> BlockCache {
        let mut cache = BlockCache::new();
        for &start in starts {
            let block = Rc::new(Block::new(vec![Op::new(Xlen::Rv64, start, 0x13, 0)], None, 0));
            cache.insert(block.clone());
            cache.make_recent(block);
        }
        cache
    }

    #[test]
    fn a_block_that_loses_its_recent_slot_is_still_kept() {
        let rival = 0x1000 + 2 * INITIAL_RECENT_SLOTS as u64;
        let cache = cache_of(&[0x1000, rival]);
        assert!(cache.recent(0x1000).is_none() && cache.get(0x1000).is_some() && cache.recent(rival).is_some());
    }

    #[test]
    fn a_write_to_one_page_removes_a_block_that_reaches_into_it_from_the_page_before() {
        let mut cache = cache_of(&[0x1ff0, 0x1ffe, 0x2002]);
        let removed = cache.remove(&(0x2001..0x2002), |_| false);
        assert_eq!(removed.iter().map(|block| block.start()).collect::<Vec<_>>(), [0x1ffe]);
        assert!(cache.recent(0x1ffe).is_none() && cache.get(0x1ffe).is_none());
        assert_eq!(cache.instructions(), 2);
    }
}
