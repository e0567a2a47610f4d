//! Picks a region: the blocks of one page that a hot block leads to by branches, jumps and calls.
//!
//! It knows nothing of where blocks are kept, or of why one may not be translated.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use kscript_isa::{Link, Opcode};

use crate::hart::DISCARD;
use crate::interpreter::Op;
use crate::memory::PAGE_BITS;

/// The most blocks in one region.
const MAX_BLOCKS: usize = 40;

/// A decoded block, as the JIT is given it.
pub struct SourceBlock {
    pub ops: Rc<[Op]>,
    /// How often the block runs, compared with the others of its region.
    pub weight: u64,
    /// Whether one TLB lookup may serve several of its accesses.
    pub shares_lookups: bool,
    /// Whether its stores are expected to go to pages that have guarded bytes.
    pub stores_beside_guards: bool,
}

/// Where [`select_region`] gets its blocks.
pub trait BlockSource {
    /// Returns the block that starts at an address, if it may be part of the region.
    fn block_at(&mut self, pc: u64) -> Option<SourceBlock>;

    /// Lists the starts of a page's blocks that run often. They are the likely targets of an indirect jump.
    fn busy_blocks(&self, page: u64) -> Vec<u64>;
}

impl SourceBlock {
    /// The addresses of the block's instructions.
    pub fn bytes(&self) -> Range<u64> {
        self.ops[0].pc..self.last().next_pc()
    }

    fn last(&self) -> &Op {
        &self.ops[self.ops.len() - 1]
    }

    /// The jump that ends the block, if one does. A jump to the next instruction does not count.
    fn final_jump(&self) -> Option<&Op> {
        Some(self.last()).filter(|last| last.ends_block && matches!(last.row.opcode, Opcode::Jal | Opcode::Jalr))
    }

    /// The address after the block, unless the block ends in a jump.
    pub(super) fn falls_through_to(&self) -> Option<u64> {
        self.final_jump().is_none().then(|| self.last().next_pc())
    }

    /// The known addresses at which the guest may go on: the targets of the block's branches and of its jump, and the
    /// address after it, where a call returns.
    fn successors(&self) -> Vec<u64> {
        let branches = self.ops.iter().filter(|op| matches!(op.row.opcode, Opcode::Branch(_)));
        let direct_jump = self.final_jump().filter(|jump| jump.row.opcode == Opcode::Jal);
        let mut successors: Vec<_> = branches.chain(direct_jump).map(|op| op.pc.wrapping_add(op.immediate())).collect();
        if self.final_jump().is_none_or(|jump| jump.rd != DISCARD) {
            successors.push(self.last().next_pc());
        }
        successors
    }

    /// Whether the block ends in an indirect jump other than a function's return, as a `switch` does.
    fn jumps_anywhere(&self) -> bool {
        let last = self.last();
        let is_return = last.linkage().returns == Some(Link::Standard) && last.rd == DISCARD;
        last.row.opcode == Opcode::Jalr && !is_return
    }
}

/// Searches breadth first from `entry`, and returns the region's blocks in the order of their addresses.
pub fn select_region(entry: u64, source: &mut impl BlockSource) -> Vec<SourceBlock> {
    let page = entry >> PAGE_BITS;
    let (mut region, mut wanted) = (Vec::<SourceBlock>::new(), VecDeque::from([entry]));
    while region.len() < MAX_BLOCKS
        && let Some(pc) = wanted.pop_front()
    {
        if pc >> PAGE_BITS != page || region.iter().any(|block| block.bytes().start == pc) {
            continue;
        }
        let Some(block) = source.block_at(pc) else { continue };
        wanted.extend(block.successors());
        if block.jumps_anywhere() {
            wanted.extend(source.busy_blocks(page));
        }
        region.push(block);
    }
    region.sort_by_key(|block| block.bytes().start);
    region
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jit::plan::testing::block_at;

    /// Blocks of one instruction each. The one at 0x1f00 is busy.
    struct Program(Vec<(u64, u32)>);

    impl BlockSource for Program {
        fn block_at(&mut self, pc: u64) -> Option<SourceBlock> {
            self.0.iter().find(|&&(start, _)| start == pc).map(|&(start, word)| block_at(start, &[word]))
        }

        fn busy_blocks(&self, _: u64) -> Vec<u64> {
            vec![0x1f00]
        }
    }

    const RETURN: u32 = 0x0000_8067; // ret

    /// The region of an instruction at 0x1000, among blocks that only return.
    fn region_of(word: u32) -> Vec<u64> {
        let others = [0xff8, 0x1004, 0x1008, 0x1f00].map(|start| (start, RETURN));
        let mut program = Program([&[(0x1000, word)], &others[..]].concat());
        select_region(0x1000, &mut program).iter().map(|block| block.bytes().start).collect()
    }

    #[test]
    fn a_call_leads_to_its_target_and_to_its_return_address() {
        assert_eq!(region_of(0x0080_00ef), [0x1000, 0x1004, 0x1008], "jal ra, 8");
        assert_eq!(region_of(0x0080_006f), [0x1000, 0x1008], "j 8");
    }

    #[test]
    fn a_region_stays_in_its_page() {
        assert_eq!(region_of(0xfe05_0ce3), [0x1000, 0x1004], "beqz a0, -8");
    }

    #[test]
    fn an_indirect_jump_leads_to_the_busy_blocks_unless_it_returns() {
        assert_eq!(region_of(0x0005_0067), [0x1000, 0x1f00], "jr a0");
        assert_eq!(region_of(RETURN), [0x1000]);
    }
}
