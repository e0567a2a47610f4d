//! The blocks that the program's own allocator has handed out. It must not know shadow memory or the allocator's code.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use crate::guest::Moment;
use crate::guest::bytes::span;
use crate::program::Family;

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
    pub(crate) family: Family,
}

impl Block {
    pub fn bytes(&self) -> Range<u64> {
        span(self.start, self.size)
    }
}

/// The blocks that start within this many bytes of each other are copied together, once a forked process changes one.
const SHARD: u64 = 64 << 10;

/// The live blocks, and the freed ones whose memory has not been used again, by their starts. A copy is cheap.
#[derive(Clone, Default)]
pub struct Heap(BTreeMap<u64, Rc<BTreeMap<u64, Block>>>);

impl Heap {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn block_starting_at(&self, address: u64) -> Option<Block> {
        self.0.get(&(address / SHARD))?.get(&address).copied()
    }

    /// Lists the blocks that start at or before an address, the nearest first.
    fn up_to(&self, address: u64) -> impl Iterator<Item = &Block> {
        let shards = self.0.range(..=address / SHARD).rev();
        shards.flat_map(move |(_, shard)| shard.range(..=address).rev().map(|(_, block)| block))
    }

    /// Lists the blocks that start at or after an address, in order.
    pub fn blocks_from(&self, address: u64) -> impl Iterator<Item = &Block> {
        self.0.range(address / SHARD..).flat_map(move |(_, shard)| shard.range(address..).map(|(_, block)| block))
    }

    pub fn remove(&mut self, start: u64) {
        let Some(shard) = self.0.get_mut(&(start / SHARD)) else { return };
        Rc::make_mut(shard).remove(&start);
        if shard.is_empty() {
            self.0.remove(&(start / SHARD));
        }
    }

    /// Returns the block that holds an address.
    pub fn block_containing(&self, address: u64) -> Option<Block> {
        self.block_near(address).filter(|block| block.bytes().contains(&address))
    }

    /// Returns the block that holds an address, or else the one that an access to it has most likely overrun.
    pub fn block_near(&self, address: u64) -> Option<Block> {
        let before = self.up_to(address).next().map(|block| {
            let distance = address.saturating_add(1).saturating_sub(block.bytes().end);
            (distance, block)
        });
        let after = self.blocks_from(address).next().map(|block| {
            let distance = (block.start - address).saturating_mul(UNDERRUN_WEIGHT);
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
        let earlier = self.up_to(end.saturating_sub(1).max(start));
        let (mut overlapped, mut previous_end) = (Vec::new(), 0);
        for old in earlier {
            if old.start < start && old.bytes().end <= start {
                previous_end = old.bytes().end;
                break;
            }
            // Most often a block takes the very place of an earlier one, whose record it then replaces.
            overlapped.extend((old.start != start).then_some(old.start));
        }
        for old_start in overlapped {
            self.remove(old_start);
        }
        let next_start = self.blocks_from(start.saturating_add(1)).next().map_or(u64::MAX, |next| next.start);
        self.update(block);
        start.saturating_sub(RED_ZONE / 2).max(previous_end)..end.saturating_add(RED_ZONE).min(next_start)
    }

    /// Replaces the record of the block that has the same start.
    pub fn update(&mut self, block: Block) {
        Rc::make_mut(self.0.entry(block.start / SHARD).or_default()).insert(block.start, block);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(start: u64, size: u64) -> Block {
        Block {
            start,
            size,
            allocated: Moment::default(),
            freed: None,
            place: 0,
            free_place: 0,
            is_users: true,
            family: Family::Malloc,
        }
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

    #[test]
    fn a_copy_changes_apart_from_its_original_and_neighbours_are_found_across_shards() {
        let mut parent = Heap::default();
        parent.insert(block(SHARD - 16, 32));
        let mut child = parent.clone();
        child.insert(block(SHARD + 8, 8));
        assert_eq!(parent.block_containing(SHARD + 8).map(|block| block.start), Some(SHARD - 16));
        assert_eq!(child.blocks_from(0).map(|block| block.start).collect::<Vec<_>>(), [SHARD + 8]);
    }
}
