//! The plan of what a step does for a screen, before its own work.

use std::ops::Range;

use super::handlers::HandlerCall;
use crate::probe::{MarkEdit, Rules};

/// How the code finds out whether the screen must see an instruction. Each call names that one instruction.
#[derive(Clone)]
pub enum Screen {
    /// The stretch that starts here is declined if one of these registers is of concern.
    Registers(u64),
    /// The access is shown if its bytes' marks ask for that. Otherwise a store edits them.
    Marks { rules: Rules, call: HandlerCall },
    /// The instruction adds `step` to `sp`, and edits the marks of the bytes that it passes. The call takes over if
    /// `sp` goes above its ceiling, or if those marks are not at hand.
    Frame { step: i32, edit: Option<MarkEdit>, call: HandlerCall },
    /// The division is declined if this register, or with `on_words` its low half, is zero.
    Divisor { register: u8, on_words: bool },
    /// The jump is shown.
    Show(HandlerCall),
    /// The call is deferred if it is quiet, and is otherwise shown.
    Call(HandlerCall),
    /// The return is shown unless it ends a deferred call.
    Return(HandlerCall),
    /// The vector instruction is shown, unless it has a footprint and the screen's extents cover its sources.
    Vector { footprint: Option<Footprint>, call: HandlerCall },
    /// The indirect jump is shown unless it goes to one of these addresses.
    ShowUnlessTo { targets: Range<u64>, call: HandlerCall },
}

/// The bits of the vector registers that an instruction reads and writes, for any `vl` but zero.
#[derive(Clone)]
pub struct Footprint {
    pub sources: Vec<Reach>,
    pub result: Option<Reach>,
    pub has_agnostic_tail: bool,
    pub vlmax: usize,
    /// This is set for a load or a store. Its bytes are those of the result, or else of the first source.
    pub access: Option<Lookout>,
}

/// What the code must test of the bytes that a vector instruction accesses.
#[derive(Clone, Copy)]
pub struct Lookout {
    pub base: u8,
    pub is_store: bool,
    pub element_bytes: usize,
    /// The access needs a closer look if a byte has one of these marks.
    pub shown_marks: u8,
    /// A store then only takes the first marks off its bytes, unless one of them has any of the second.
    pub removal: Option<[u8; 2]>,
}

/// The bits of one operand, from the start of a group of registers on.
#[derive(Clone, Copy)]
pub struct Reach {
    pub first: u8,
    pub registers: u8,
    pub register_bits: usize,
    pub bits: Bits,
}

/// How many bits an operand has.
#[derive(Clone, Copy)]
pub enum Bits {
    Fixed(usize),
    PerLane(usize),
}

impl Reach {
    pub fn bits_for(self, vl: usize) -> usize {
        match self.bits {
            Bits::Fixed(bits) => bits,
            Bits::PerLane(bits) => bits * vl,
        }
    }

    /// Lists the group's registers, each with the number of its last bits that the operand does not reach.
    pub fn rests(self, vl: usize) -> impl Iterator<Item = (u8, usize)> {
        let rest = move |index: usize| ((index + 1) * self.register_bits).saturating_sub(self.bits_for(vl));
        (0..self.registers).map(move |index| (self.first + index, rest(index.into()).min(self.register_bits)))
    }
}

impl Footprint {
    pub fn operands(&self) -> impl Iterator<Item = Reach> {
        self.sources.iter().copied().chain(self.result)
    }

    /// Has a bit for each register of each operand.
    pub fn registers(&self) -> u32 {
        self.operands().fold(0, |all, reach| all | ((1 << reach.registers) - 1) << reach.first)
    }
}
