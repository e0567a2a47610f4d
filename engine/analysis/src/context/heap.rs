//! The blocks that the program's own allocator has handed out. It must not know shadow memory or the allocator's code.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::guest::Moment;
use crate::guest::bytes::span;

/// A library's allocator keeps its own records beside each block. So this many bytes after a block, and half as many
/// before it, are out of bounds unless another block is there.
const RED_ZONE: u64 = 16;
/// An address further than this from every block is described by none.
const MAX_DISTANCE: u64 = 4096;
/// Programs run past a block's end more often than before its start, so a distance before a start counts this many
/// times.
const UNDERRUN_WEIGHT: u64 = 4;

/// One block of the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub start: u64,
    pub size: u64,
    pub allocated: Moment,
    pub freed: Option<Moment>,
    /// The place of the allocation: a hash of the call and of the user's calls that led to it.
    pub(crate) place: u64,
    /// The place of the `free`, or 0 while the block is live.
    pub(crate) free_place: u64,
    /// Whether the user's code asked for the block, as against a library.
    pub(crate) is_users: bool,
}

impl Block {
    pub fn bytes(&self) -> Range<u64> {
        span(self.start, self.size)
    }
}

/// The live blocks, and the freed ones whose memory has not been used again, by their starts.
#[derive(Default)]
pub struct Heap(BTreeMap<u64, Block>);

impl Heap {
    pub fn block_starting_at(&self, address: u64) -> Option<Block> {
        self.0.get(&address).copied()
    }

    /// Returns the block that holds an address.
    pub fn block_containing(&self, address: u64) -> Option<Block> {
        self.block_near(address).filter(|block| block.bytes().contains(&address))
    }

    /// Returns the block that holds an address, or else the one that an access to it has most likely overrun.
    pub fn block_near(&self, address: u64) -> Option<Block> {
        let before = self.0.range(..=address).next_back().map(|(_, block)| {
            let distance = address.saturating_add(1).saturating_sub(block.bytes().end);
            (distance, block)
        });
        let after = self.0.range(address..).next().map(|(start, block)| {
            let distance = (start - address).saturating_mul(UNDERRUN_WEIGHT);
            (distance, block)
        });
        let candidates = before.into_iter().chain(after).filter(|(distance, _)| *distance < MAX_DISTANCE);
        // A block of the user's is likelier to be meant than a nearer one of a library's.
        let (_, block) = candidates.min_by_key(|(distance, block)| (*distance > 0 && !block.is_users, *distance))?;
        Some(*block)
    }

    /// Adds a block in place of those that it overlaps. Returns its bytes with their red zones.
    pub fn insert(&mut self, block: Block) -> Range<u64> {
        let Range { start, end } = block.bytes();
        let earlier = self.0.range(..end.max(start + 1)).rev();
        let overlapped = earlier.take_while(|(_, old)| old.start >= start || old.bytes().end > start);
        for old_start in overlapped.map(|(_, old)| old.start).collect::<Vec<_>>() {
            self.0.remove(&old_start);
        }
        let previous_end = self.0.range(..start).next_back().map_or(0, |(_, old)| old.bytes().end);
        let next_start = self.0.range(start..).next().map_or(u64::MAX, |(_, old)| old.start);
        self.0.insert(start, block);
        start.saturating_sub(RED_ZONE / 2).max(previous_end)..end.saturating_add(RED_ZONE).min(next_start)
    }

    /// Replaces the record of the block that has the same start.
    pub fn update(&mut self, block: Block) {
        self.0.insert(block.start, block);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(start: u64, size: u64) -> Block {
        Block { start, size, allocated: Moment::default(), freed: None, place: 0, free_place: 0, is_users: true }
    }

    #[test]
    fn a_red_zone_stops_at_the_next_block() {
        let mut heap = Heap::default();
        assert_eq!(heap.insert(block(200, 10)), 192..226);
        assert_eq!(heap.insert(block(100, 96)), 92..200);
    }

    #[test]
    fn a_new_block_replaces_those_that_it_overlaps() {
        let mut heap = Heap::default();
        for start in [100, 120, 140] {
            heap.insert(block(start, 10));
        }
        heap.insert(block(105, 20));
        assert_eq!([100, 120, 140].map(|start| heap.block_starting_at(start).is_some()), [false, false, true]);
    }

    #[test]
    fn an_address_between_two_blocks_is_rather_past_the_first() {
        let mut heap = Heap::default();
        heap.insert(block(100, 10));
        heap.insert(block(130, 10));
        let near = |address| heap.block_near(address).map(|block| block.start);
        assert_eq!([near(122), near(129), near(10_000)], [Some(100), Some(130), None]);
        assert_eq!(heap.block_containing(110), None);
    }
}
