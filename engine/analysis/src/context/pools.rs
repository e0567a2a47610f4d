//! What a program has said about its own allocators and stacks, through Valgrind's client requests.
//!
//! It only keeps these records. It must not know shadow memory, or the requests' numbers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use rangemap::RangeMap;

use super::heap::Heap;

/// The most pools, and the most stacks, that one process may have at once.
pub const MAX_DESCRIBED: usize = 1 << 16;

/// A memory pool, whose chunks may be freed all at once.
#[derive(Clone, Default)]
pub struct Pool {
    /// The number of bytes on each side of a chunk that are out of bounds.
    pub red_zone: u64,
    pub is_zeroed: bool,
    /// Whether the chunks are themselves divided into blocks.
    pub is_divided: bool,
    /// Whether freeing a chunk frees the blocks in it.
    pub frees_blocks: bool,
    /// The size of each live chunk, by its start.
    pub chunks: BTreeMap<u64, u64>,
}

/// One process's pools, their blocks, and its stacks. A copy is cheap.
#[derive(Clone, Default)]
pub struct Pools {
    /// The blocks of the program's own allocators. They may lie within those from `malloc`.
    blocks: Heap,
    by_anchor: Rc<BTreeMap<u64, Pool>>,
    stack_ids: Rc<RangeMap<u64, u64>>,
    stacks: Rc<BTreeMap<u64, Range<u64>>>,
    next_stack_id: u64,
}

impl Pools {
    pub fn blocks(&self) -> &Heap {
        &self.blocks
    }

    pub fn blocks_mut(&mut self) -> &mut Heap {
        &mut self.blocks
    }

    /// Forgets the blocks that start in some bytes, since those have been given back as a whole.
    pub fn forget_blocks_in(&mut self, bytes: Range<u64>) {
        if !self.blocks.is_empty() {
            let inside = self.blocks.blocks_from(bytes.start).take_while(|block| block.start < bytes.end);
            for start in inside.map(|block| block.start).collect::<Vec<_>>() {
                self.blocks.remove(start);
            }
        }
    }

    pub fn has(&self, anchor: u64) -> bool {
        self.by_anchor.contains_key(&anchor)
    }

    /// Adds a pool, and says whether there was room for it.
    pub fn insert(&mut self, anchor: u64, pool: Pool) -> bool {
        let has_room = self.by_anchor.len() < MAX_DESCRIBED;
        if has_room {
            Rc::make_mut(&mut self.by_anchor).insert(anchor, pool);
        }
        has_room
    }

    pub fn take(&mut self, anchor: u64) -> Option<Pool> {
        Rc::make_mut(&mut self.by_anchor).remove(&anchor)
    }

    /// Returns the id that the next stack is to be registered under.
    pub fn next_stack_id(&self) -> u64 {
        self.next_stack_id
    }

    /// Gives the stack with an id new bytes, or with none forgets it. Says whether there was room for it.
    pub fn set_stack(&mut self, id: u64, bytes: Range<u64>) -> bool {
        self.next_stack_id += u64::from(id == self.next_stack_id && !bytes.is_empty());
        let (stacks, ids) = (Rc::make_mut(&mut self.stacks), Rc::make_mut(&mut self.stack_ids));
        if let Some(old) = stacks.remove(&id) {
            ids.remove(old);
        }
        let has_room = stacks.len() < MAX_DESCRIBED;
        if has_room && !bytes.is_empty() {
            stacks.insert(id, bytes.clone());
            ids.insert(bytes, id);
        }
        has_room
    }

    #[inline(always)]
    pub fn has_stacks(&self) -> bool {
        self.next_stack_id != 0
    }

    /// Says whether a move of `sp` from one end of some bytes to the other enters or leaves a registered stack.
    #[inline(always)]
    pub fn is_stack_switch(&self, bytes: &Range<u64>) -> bool {
        // A full stack's pointer is just past its last byte.
        let stack_of = |sp: u64| self.stack_ids.get(&sp.wrapping_sub(1));
        self.has_stacks() && stack_of(bytes.start) != stack_of(bytes.end)
    }
}
