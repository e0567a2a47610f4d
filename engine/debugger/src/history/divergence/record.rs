//! A compact record of one run's stores to some objects, in blocks of a few hundred bytes. It knows no types or names.

use std::ops::Range;

use kscript_machine::{CoreId, Store, Time};
use rustc_hash::FxHashMap;

/// The stores to an object are kept, and compared, in blocks of this many bytes.
pub(super) const BLOCK: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct BlockId {
    /// The index of the object among those that are recorded.
    pub object: usize,
    /// The core whose copy it is. Unless the object is in local memory, that is the first core of a process.
    pub owner: CoreId,
    /// The block's number within the object.
    pub number: u64,
}

/// The part of a store that lies in one block. Its fields are narrow because there may be millions.
pub(super) struct Piece {
    /// The time just after the store.
    pub time: Time,
    pub is_atomic: bool,
    core: CoreId,
    /// Where its bytes start in the record's data.
    data: u32,
    length: u16,
    /// Where it starts in its block.
    offset: u8,
}

/// One number's value after each store to it, and those stores.
#[derive(Clone, Default)]
pub(super) struct Series<'a> {
    pub values: Vec<u64>,
    pub stores: Vec<&'a Piece>,
}

pub(super) struct Record {
    blocks: FxHashMap<BlockId, Vec<Piece>>,
    data: Vec<u8>,
    /// The bytes that the record takes, and the most that it may take.
    size: usize,
    limit: usize,
}

impl Record {
    pub fn with_limit(limit: usize) -> Self {
        Self { blocks: FxHashMap::default(), data: Vec::new(), size: 0, limit }
    }

    /// Says whether the record has outgrown its limit, and so lacks stores.
    pub fn is_overfull(&self) -> bool {
        self.size > self.limit
    }

    /// Adds a store that starts `offset` bytes into the copy that `owner` has of its object.
    pub fn add(&mut self, store: &Store, owner: CoreId, mut offset: u64) {
        let mut bytes = &store.bytes[..];
        while !bytes.is_empty() && !self.is_overfull() {
            let in_block = (offset % BLOCK as u64) as usize;
            let (part, rest) = bytes.split_at(bytes.len().min(BLOCK - in_block));
            let block = BlockId { object: store.range, owner, number: offset / BLOCK as u64 };
            self.blocks.entry(block).or_default().push(Piece {
                time: store.position.time,
                is_atomic: store.is_atomic,
                core: store.core,
                data: self.data.len() as u32,
                length: part.len() as u16,
                offset: in_block as u8,
            });
            self.data.extend(part);
            self.size += part.len() + size_of::<Piece>();
            offset += part.len() as u64;
            bytes = rest;
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = BlockId> {
        self.blocks.keys().copied()
    }

    fn pieces(&self, block: BlockId) -> impl Iterator<Item = (&Piece, &[u8])> {
        let pieces = self.blocks.get(&block).into_iter().flatten();
        pieces.map(|piece| (piece, &self.data[piece.data as usize..][..piece.length.into()]))
    }

    /// Says whether both records have the same bytes stored to a block, in the same order.
    pub fn has_same_stores(&self, other: &Self, block: BlockId) -> bool {
        let ours = self.pieces(block).map(|(piece, bytes)| (piece.offset, bytes));
        ours.eq(other.pieces(block).map(|(piece, bytes)| (piece.offset, bytes)))
    }

    /// Says whether some byte of a block was last written by one core in this record, and by another in the other.
    pub fn has_other_writers(&self, other: &Self, block: BlockId) -> bool {
        let mut pairs = self.last_writers(block).into_iter().zip(other.last_writers(block));
        pairs.any(|pair| matches!(pair, (Some(ours), Some(theirs)) if ours != theirs))
    }

    fn last_writers(&self, block: BlockId) -> [Option<CoreId>; BLOCK] {
        let mut writers = [None; BLOCK];
        for (piece, bytes) in self.pieces(block) {
            writers[piece.offset.into()..][..bytes.len()].fill(Some(piece.core));
        }
        writers
    }

    /// Returns the series of each number in a block, at the index of that number's first byte. For each byte of the
    /// block, `numbers` has the bytes of the number that holds it.
    pub fn series(&self, block: BlockId, numbers: &[Option<Range<usize>>]) -> Vec<Series<'_>> {
        let mut all = vec![Series::default(); BLOCK];
        let mut memory = [0; BLOCK];
        for (piece, bytes) in self.pieces(block) {
            let mut at = usize::from(piece.offset);
            let end = at + bytes.len();
            memory[at..end].copy_from_slice(bytes);
            while at < end {
                let Some(number) = numbers[at].clone() else {
                    at += 1;
                    continue;
                };
                let series = &mut all[number.start];
                at = number.end;
                series.values.push(memory[number].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)));
                series.stores.push(piece);
            }
        }
        all
    }
}
