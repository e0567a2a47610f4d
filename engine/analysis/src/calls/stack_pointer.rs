//! Tells the writes of `sp` that make a new frame from those of start-up code and of a switch of stacks.
//!
//! This module must not know what becomes of a new frame's bytes.

use std::ops::Range;

use kscript_isa::abi::{FP, SP};
use kscript_isa::{Flow, Immediate};
use kscript_machine::observe::Op;

/// On a stack that the program made itself, a larger step down is taken for a move to another stack.
const MAX_FRAME: u64 = 1 << 20;

/// The bytes of a frame that a write of `sp` has made or given up.
pub enum FrameChange {
    Pushed(Range<u64>),
    Popped(Range<u64>),
}

/// The history of one core's stack pointer.
#[derive(Clone)]
pub(super) struct StackPointer {
    /// The stack that the machine gave the core.
    given_stack: Range<u64>,
    /// The lowest that `sp` has been since the user's code last called a library.
    lowest: u64,
    /// The address after the last write of `sp`, if that put the upper half of an address into it. An `addi` there
    /// completes that address, and makes no frame.
    after_upper_half: Option<u64>,
    /// How often `sp` has been given a value that does not follow from the frame, as in a switch of stacks.
    leaps: u32,
}

impl StackPointer {
    pub fn new(given_stack: Range<u64>) -> Self {
        Self { given_stack, lowest: 0, after_upper_half: None, leaps: 0 }
    }

    #[inline(always)]
    pub fn leaps(&self) -> u32 {
        self.leaps
    }

    pub fn note_leap(&mut self) {
        self.leaps = self.leaps.wrapping_add(1);
    }

    #[inline(always)]
    pub fn note_lowest(&mut self, sp: u64) {
        self.lowest = self.lowest.min(sp);
    }

    /// Says whether the next `addi` to `sp` may be other than a step of a frame.
    #[inline(always)]
    pub fn has_upper_half(&self) -> bool {
        self.after_upper_half.is_some()
    }

    pub fn enter_library(&mut self, sp: u64) {
        self.lowest = sp;
    }

    /// Returns the part of the stack that has been used by the library call whose frames start at `top`.
    pub fn used_below(&self, top: u64) -> Range<u64> {
        top.saturating_sub(MAX_FRAME).max(self.lowest)..top
    }

    /// Notes that an instruction has changed `sp` from `old` to `new`, and says what that does to the frames.
    #[inline(always)]
    pub fn moved(&mut self, op: &Op, old: u64, new: u64, is_in_call: bool) -> Option<FrameChange> {
        let is_copy = op.row.flow == Flow::Copy;
        let completes_address = self.after_upper_half == Some(op.pc);
        self.after_upper_half = is_copy.then(|| op.next_pc());
        self.note_lowest(new);
        let follows_from_frame = op.rs1 == SP || op.rs1 == FP;
        self.leaps = self.leaps.wrapping_add((!follows_from_frame).into());
        if new >= old {
            let is_pop = follows_from_frame && !completes_address && old < new && new - old <= MAX_FRAME;
            return is_pop.then_some(FrameChange::Popped(old..new));
        }
        let is_on_given_stack = self.given_stack.start <= new && old <= self.given_stack.end;
        let is_step = op.rs1 == SP && !completes_address && !is_copy && old - new <= MAX_FRAME;
        // Start-up code, which is in no call, subtracts a register from `sp` to find each core's own stack.
        let is_push = is_on_given_stack || is_step && (op.row.form.immediate == Immediate::I || is_in_call);
        is_push.then_some(FrameChange::Pushed(new..old))
    }
}
