//! The tree of lexical blocks and inlined calls in a function. It holds addresses, and no names or variables.

use std::ops::Range;

use crate::dwarf::entry::Die;

/// The place in the source at which an inlined call is written.
#[derive(Clone, Copy)]
pub(crate) struct CallPlace {
    /// The file is given by its index in the unit's table of files.
    pub file: u64,
    pub line: u32,
    pub column: u32,
}

/// A function, an inlined call or a lexical block.
pub(crate) struct Block {
    pub die: Die,
    /// A function or an inlined call is a frame in a backtrace. A lexical block is not.
    pub is_frame: bool,
    pub ranges: Vec<Range<u64>>,
    /// Control enters the block at this address.
    pub entry: u64,
    /// Only an inlined call has this.
    pub call: Option<CallPlace>,
    pub children: Vec<Block>,
}

impl Block {
    pub fn contains(&self, pc: u64) -> bool {
        self.ranges.iter().any(|range| range.contains(&pc))
    }

    /// Returns this block and then each nested one that holds `pc`, from the outside in.
    pub fn path(&self, pc: u64) -> Vec<&Block> {
        std::iter::successors(Some(self), |block| block.children.iter().find(|child| child.contains(pc))).collect()
    }

    /// Returns this block and all those within it.
    pub fn all(&self) -> Vec<&Block> {
        std::iter::once(self).chain(self.children.iter().flat_map(Block::all)).collect()
    }
}
