//! Tells the writes of `sp` that make a new frame from those of start-up code and of a switch of stacks.
//!
//! This module must not know what becomes of a new frame's bytes.

use std::ops::Range;

use kscript_isa::abi::{FP, SP};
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
    /// What `sp` was last seen to be. A load into it is not seen.
    latest: u64,
    /// How often `sp` has been given a value that does not follow from the frame, as in a switch of stacks.
    leaps: u32,
}

impl StackPointer {
    pub fn new(given_stack: Range<u64>, sp: u64) -> Self {
        Self { given_stack, lowest: 0, after_upper_half: 0, latest: sp, leaps: 0 }
    }

    /// Returns how often `sp` has leapt, given what it is now.
    #[inline(always)]
    pub fn leaps(&mut self, sp: u64) -> u32 {
        self.leaps = self.leaps.wrapping_add(u32::from(sp != self.latest));
        self.latest = sp;
        self.leaps
    }

    pub fn enter_library(&mut self, sp: u64) {
        self.lowest = sp;
    }

    /// Returns the part of the stack that has been used by the library call whose frames start at `top`.
    pub fn used_below(&self, top: u64) -> Range<u64> {
        top.saturating_sub(MAX_FRAME).max(self.lowest)..top
    }

    /// Says whether an instruction that has changed `sp` from `old` to `new` has given up a frame.
    pub fn is_pop(&self, op: &Op, old: u64, new: u64) -> bool {
        (op.rs1 == SP || op.rs1 == FP) && op.pc != self.after_upper_half && old < new && new - old <= MAX_FRAME
    }

    /// Notes that an instruction has changed `sp` from `old` to `new`, and says whether that makes a new frame.
    #[inline(always)]
    pub fn moved(&mut self, op: &Op, old: u64, new: u64, is_in_call: bool) -> bool {
        let is_copy = op.row.flow == Flow::Copy;
        if is_copy {
            self.after_upper_half = op.next_pc();
        }
        self.lowest = self.lowest.min(new);
        let is_leap = old != self.latest || op.rs1 != SP && op.rs1 != FP;
        self.leaps = self.leaps.wrapping_add(is_leap.into());
        self.latest = new;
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
