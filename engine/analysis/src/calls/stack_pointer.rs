//! Tells the writes of `sp` that make a new frame from those of start-up code and of a switch of stacks.
//!
//! This module must not know what becomes of a new frame's bytes.

use std::ops::Range;

use kscript_isa::abi::SP;
use kscript_isa::{Flow, Immediate};
use kscript_machine::observe::Op;

/// On a stack that the program made itself, a larger step down is taken for a move to another stack.
const MAX_FRAME: u64 = 1 << 20;

/// The history of one core's stack pointer.
#[derive(Clone)]
pub(super) struct StackPointer {
    /// The stack that the machine gave the core.
    given_stack: Range<u64>,
    /// The lowest that `sp` has been since the user's code last called a library.
    lowest: u64,
    /// The address after an instruction that put the upper half of an address into `sp`. An `addi` there completes
    /// that address, and makes no frame.
    after_upper_half: u64,
}

impl StackPointer {
    pub fn new(given_stack: Range<u64>) -> Self {
        Self { given_stack, lowest: 0, after_upper_half: 0 }
    }

    pub fn enter_library(&mut self, sp: u64) {
        self.lowest = sp;
    }

    /// Returns the part of the stack that has been used by the library call whose frames start at `top`.
    pub fn used_below(&self, top: u64) -> Range<u64> {
        top.saturating_sub(MAX_FRAME).max(self.lowest)..top
    }

    /// Notes that an instruction has changed `sp` from `old` to `new`, and says whether that makes a new frame.
    #[inline(always)]
    pub fn moved(&mut self, op: &Op, old: u64, new: u64, is_in_call: bool) -> bool {
        let is_copy = op.row.flow == Flow::Copy;
        if is_copy {
            self.after_upper_half = op.next_pc();
        }
        self.lowest = self.lowest.min(new);
        if new >= old {
            return false;
        }
        if self.given_stack.start <= new && old <= self.given_stack.end {
            return true;
        }
        let is_step = op.rs1 == SP && op.pc != self.after_upper_half && !is_copy && old - new <= MAX_FRAME;
        // Start-up code, which is in no call, subtracts a register from `sp` to find each core's own stack.
        is_step && (op.row.form.immediate == Immediate::I || is_in_call)
    }
}
