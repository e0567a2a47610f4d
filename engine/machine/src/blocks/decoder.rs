//! Cuts guest code into blocks. It holds what decides the cuts besides the code itself: breakpoints, landmarks, hooks
//! and substitutes.

use kscript_isa::{Encoding, Opcode, length};

use super::block::{Block, MAX_LENGTH};
use crate::base::{Access, Fault};
use crate::blocks::guard::{Breakpoints, Guard, never_pausing};
use crate::hart::Core;
use crate::interpreter::{self, Op};
use crate::memory::{Memory, PAGE_BITS, PAGE_SIZE};

/// Makes blocks. Whoever changes any of those must drop the blocks that the change affects.
#[derive(Default)]
pub struct Decoder {
    breakpoints: Breakpoints,
    /// The instructions at which an unobserved turn ends, so that the observer can take over from there.
    landmarks: Vec<u64>,
    /// The instructions that hooks have taken over.
    hooked: Vec<Encoding>,
    /// The 32-bit words that are run in place of the instructions at some addresses.
    substitutes: Vec<(u64, u32)>,
}

impl Decoder {
    pub fn has_breakpoint(&self, address: u64) -> bool {
        self.breakpoints.contains_key(&address)
    }

    pub fn breakpoint_addresses(&self) -> impl Iterator<Item = u64> {
        self.breakpoints.keys().copied()
    }

    /// Sets a breakpoint, with or without a guard, or removes one. Returns whether that may have changed anything.
    pub fn set_breakpoint(&mut self, address: u64, new: Option<Option<Guard>>) -> bool {
        let old = match new.clone() {
            Some(guard) => self.breakpoints.insert(address, guard),
            None => self.breakpoints.remove(&address),
        };
        // Two guards cannot be compared, so they count as different.
        !matches!((old, new), (None, None) | (Some(None), Some(None)))
    }

    pub fn replace_breakpoints(&mut self, new: Breakpoints) -> Breakpoints {
        std::mem::replace(&mut self.breakpoints, new)
    }

    pub fn landmarks(&self) -> &[u64] {
        &self.landmarks
    }

    /// Swaps in other landmarks, and returns the old ones.
    pub fn replace_landmarks(&mut self, new: Vec<u64>) -> Vec<u64> {
        std::mem::replace(&mut self.landmarks, new)
    }

    pub fn set_hooked(&mut self, hooked: Vec<Encoding>) {
        self.hooked = hooked;
    }

    /// Swaps in other substitutes, and returns the old ones.
    pub fn replace_substitutes(&mut self, new: Vec<(u64, u32)>) -> Vec<(u64, u32)> {
        std::mem::replace(&mut self.substitutes, new)
    }

    /// Decodes the block that starts at an address. It gets the countdown to its translation, if it can have one.
    pub fn decode(&self, core: &Core, memory: &Memory, start: u64, countdown: u32) -> Result<Block, Fault> {
        // One look at the memory serves all the instructions that lie in the first one's page, unless some part faults.
        let mut buffer = [0; 4 * MAX_LENGTH];
        let ahead = &mut buffer[..(PAGE_SIZE - start as usize % PAGE_SIZE).min(4 * MAX_LENGTH)];
        let is_read = memory.check(Access::Execute, start, ahead.len() as u64).is_ok()
            && memory.peek(core.id, start, ahead).is_ok();
        let instruction = |pc: u64, index| {
            let word =
                ahead[(pc - start) as usize..].first_chunk().filter(|_| is_read).copied().map(u32::from_le_bytes);
            let bits = word.map(|word| if length(word as u16) == 2 { word & 0xffff } else { word });
            Ok(self.instruction(core, pc, bits.map_or_else(|| interpreter::fetch(memory, core.id, pc), Ok)?, index))
        };
        let mut ops = Vec::with_capacity(MAX_LENGTH);
        ops.push(instruction(start, 0)?);
        while let Some(pc) = self.next_in_block(&ops) {
            // A fault is left for the run to meet, if it gets that far.
            let Ok::<_, Fault>(op) = instruction(pc, ops.len()) else { break };
            ops.push(op);
        }
        // A landmark is made a breakpoint that never pauses, so that the run loops need no further test for it.
        let of_landmark = || self.landmarks.contains(&start).then(|| Some(never_pausing()));
        let breakpoint = self.breakpoints.get(&start).cloned().or_else(of_landmark);
        // Translated code tests for no breakpoint, and takes every address that it jumps to for an even one.
        let can_be_translated = breakpoint.is_none() && start.is_multiple_of(2);
        Ok(Block::new(ops, breakpoint, if can_be_translated { countdown } else { 0 }))
    }

    /// The address of the next instruction, unless the block must end with those that it has.
    fn next_in_block(&self, ops: &[Op]) -> Option<u64> {
        let (first, last) = (ops.first()?, ops.last()?);
        let pc = last.next_pc();
        let closes_loop = matches!(last.row.opcode, Opcode::Branch(_)) && last.immediate < 0;
        let leaves_page = pc >> PAGE_BITS != first.pc >> PAGE_BITS;
        let ends = last.ends_block
            || closes_loop
            || leaves_page
            || ops.len() == MAX_LENGTH
            || self.has_breakpoint(pc)
            || self.landmarks.contains(&pc);
        (!ends).then_some(pc)
    }

    fn instruction(&self, core: &Core, pc: u64, bits: u32, index: usize) -> Op {
        if let Some(&(_, word)) = self.substitutes.iter().find(|(address, _)| *address == pc) {
            Op { length: length(bits as u16), ..Op::for_core(core, pc, word, index as u8) }
        } else if self.hooked.iter().any(|encoding| encoding.matches(bits)) {
            Op::hooked(core.xlen, pc, bits, index as u8)
        } else {
            Op::for_core(core, pc, bits, index as u8)
        }
    }
}
