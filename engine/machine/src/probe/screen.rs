//! What an observer tells translated code, so that it is shown only the instructions that concern it.
//!
//! Nothing here knows what a mark means, or why a register is of concern.

use std::ops::Range;
use std::rc::Rc;

use kscript_isa::Operand;

use super::{Probe, QuietCalls, ShowKind, Sight, Then, Unseen, VectorConcerns};
use crate::base::Time;
use crate::hart::DISCARD;
use crate::interpreter::Op;
use crate::memory::{PageMarks, Recall};

/// A change to the marks of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MarkEdit {
    pub removed: u8,
    pub added: u8,
}

/// The part of an observer's wishes that is built into translated code, and so holds for its whole life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// A scalar load is shown if one of its bytes has any of these marks. There must be at least one.
    pub shown_to_loads: u8,
    /// The same for a scalar store.
    pub shown_to_stores: u8,
    /// A store that is not shown takes these marks off its bytes.
    pub removed_by_stores: u8,
    /// A store that would remove a mark is shown if one of its bytes has any of these.
    pub guards_removal: u8,
    /// What `addi sp, sp, N` does to the bytes of the frame that it makes, and to those of one that it gives up.
    pub push: MarkEdit,
    pub pop: Option<MarkEdit>,
    /// Whether float arithmetic is shown if it gives a NaN or an infinity.
    pub shows_non_finite: bool,
    /// Whether a scalar division by zero is shown.
    pub shows_division_by_zero: bool,
    /// Whether a deferred call keeps the callee-saved registers. Its return is then shown if one has changed.
    pub keeps_saved_registers: bool,
}

/// The part of an observer's wishes that may change with each instruction that it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Concerns {
    /// An instruction is shown if its [`scalar_registers`] have any of these bits.
    pub registers: u64,
    /// `addi sp, sp, N` is shown if it takes `sp` above this.
    pub stack_ceiling: u64,
    /// The bits that decide which of the [`QuietCalls`] are shown after all.
    pub call_state: u8,
}

/// Returns a bit for each integer register that an instruction names, and above those one for each float register.
/// Bit 0 is always set, so it stands for every instruction.
#[inline(always)]
pub fn scalar_registers(op: &Op) -> u64 {
    let bit = |operand, register: u8| match operand {
        Operand::X if register != DISCARD => 1 << register,
        Operand::F => 1 << (32 + register % 32),
        _ => 0,
    };
    let form = op.row.form;
    1 | bit(form.rd, op.rd) | bit(form.rs1, op.rs1) | bit(form.rs2, op.rs2) | bit(form.rs3, op.rs3())
}

/// Which of the jumps that neither call nor return may go unseen.
pub(crate) trait QuietJumps {
    fn is_quiet_jump(&self, pc: u64, target: u64) -> bool;
    fn quiet_targets(&self, pc: u64) -> Range<u64>;
}

/// A probe that lets translated code run. `observe::Screened` explains each method.
pub(crate) trait Screen: Probe + QuietJumps {
    fn rules(&self) -> Rules;
    fn concerns(&self, time: Time) -> Concerns;
    fn watches_from(&self) -> Time;
    fn before_quickly(&mut self, kind: ShowKind, sight: Sight) -> Option<Then>;
    fn repeats_access(&mut self, sight: Sight, size: usize) -> bool;
    fn quiet_calls(&self) -> &Rc<QuietCalls>;
    fn lend_marks(&mut self, address: u64, may_change: bool) -> Option<&PageMarks>;
    fn blank_marks(&self) -> &PageMarks;
    fn has_recall(&self) -> bool;
    fn take_recall(&mut self) -> Option<Recall>;
    fn vector_concerns(&self) -> VectorConcerns<'_>;
    fn before_fallback(&mut self, sight: Sight) -> Then;
    fn catch_up(&mut self, unseen: Unseen);
}
