//! Follows what a function's instructions do to its stack frame, one at a time. It knows nothing of control flow.

use kscript_isa::opcode::Integer;
use kscript_isa::{Decoded, Flow, Opcode, Operand};

use super::xlen::Xlen;
use crate::base::context::register::{F0, RA, SP};

const FRAME_POINTER: u16 = 8;

/// Where a frame keeps its caller's state while one instruction is about to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FrameLayout {
    /// The canonical frame address (CFA) is this register's value plus this distance.
    pub cfa: (u16, i64),
    /// Each saved register has its DWARF number here, with its offset from the CFA.
    pub saved: Vec<(u16, i64)>,
}

/// What is known of an integer register's value.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Nothing,
    /// The register has what it had when the function was entered.
    Callers,
    /// The register has the return address of a call that this function made.
    Link,
    Constant(i64),
    FromCfa(i64),
}

#[derive(Clone)]
pub(super) struct FrameState {
    registers: [Known; 32],
    saved: Vec<(u16, i64)>,
}

/// Tells whether a call preserves the register with this DWARF number.
fn is_callee_saved(number: u16) -> bool {
    matches!(number % F0, 8 | 9 | 18..=27)
}

impl FrameState {
    pub fn at_entry() -> Self {
        let mut registers = [Known::Callers; 32];
        registers[0] = Known::Constant(0);
        registers[usize::from(SP)] = Known::FromCfa(0);
        Self { registers, saved: Vec::new() }
    }

    fn get(&self, register: impl Into<u16>) -> Known {
        self.registers[usize::from(register.into())]
    }

    fn slot_of(&self, register: u16) -> Option<i64> {
        self.saved.iter().find(|(saved, _)| *saved == register).map(|(_, offset)| *offset)
    }

    /// Returns the size of the frame, unless that depends on the run.
    pub fn depth(&self) -> Option<i64> {
        if let Known::FromCfa(offset) = self.get(SP) { Some(offset.wrapping_neg()) } else { None }
    }

    /// Returns the layout, if both the CFA and the return address can be found.
    pub fn layout(&self) -> Option<FrameLayout> {
        // A function that has a frame pointer may move `sp` on one path and not on another.
        let cfa = match (self.get(FRAME_POINTER), self.get(SP)) {
            (Known::FromCfa(0), _) => (FRAME_POINTER, 0),
            (_, Known::FromCfa(offset)) => (SP, offset.wrapping_neg()),
            _ => return None,
        };
        (self.get(RA) == Known::Callers || self.has_saved_return())
            .then(|| FrameLayout { cfa, saved: self.saved.clone() })
    }

    pub fn has_saved_return(&self) -> bool {
        self.slot_of(RA).is_some()
    }

    /// Tells whether a return would go to the caller, with the caller's stack.
    pub fn can_return(&self) -> bool {
        self.get(RA) == Known::Callers && self.depth() == Some(0)
    }

    /// Takes note of a call, which may change every register that is not callee-saved.
    pub fn call(&mut self) {
        for number in (5..32).filter(|&number| !is_callee_saved(number)) {
            self.registers[usize::from(number)] = Known::Nothing;
        }
        self.registers[usize::from(RA)] = Known::Link;
    }

    /// Takes note of an instruction that is no jump. The result is `false` if no function would run it in this state.
    pub fn apply(&mut self, instruction: &Decoded, xlen: Xlen) -> bool {
        let Decoded { row, rd, rs1, rs2, immediate, .. } = *instruction;
        let sum = add(self.get(rs1), Known::Constant(immediate.into()));
        let whole_register = |operand, number: u8| match operand {
            Operand::X if u64::from(row.form.bytes) == xlen.bytes() => Some(u16::from(number)),
            Operand::F if row.form.bytes == 8 => Some(F0 + u16::from(number)),
            _ => None,
        };
        if let Known::FromCfa(offset) = sum {
            if let Some(source) = whole_register(row.form.rs2, rs2).filter(|_| row.flow == Flow::Store) {
                return self.store(source, offset);
            }
            if let Some(target) = whole_register(row.form.rd, rd).filter(|_| row.flow == Flow::Load)
                && self.slot_of(target) == Some(offset)
            {
                self.saved.retain(|(saved, _)| *saved != target);
                if target < F0 {
                    self.registers[usize::from(target)] = Known::Callers;
                }
                return true;
            }
        }
        if row.form.rd == Operand::X && rd != 0 {
            let is = |integer| row.opcode == Opcode::Integer(integer);
            self.registers[usize::from(rd)] = match self.get(rs2) {
                _ if is(Integer::Addi) || is(Integer::Addiw) => sum,
                _ if is(Integer::Lui) => Known::Constant(immediate.into()),
                other if is(Integer::Add) => add(self.get(rs1), other),
                Known::Constant(other) if is(Integer::Sub) => add(self.get(rs1), Known::Constant(other.wrapping_neg())),
                _ => Known::Nothing,
            };
        }
        self.depth().is_none_or(|depth| depth >= 0)
    }

    fn store(&mut self, register: u16, offset: i64) -> bool {
        let is_callers = register >= F0 || self.get(register) == Known::Callers;
        if is_callers && (register == RA || is_callee_saved(register)) && self.slot_of(register).is_none() {
            self.saved.push((register, offset));
        }
        // Code that saves the return address of an earlier call is the prologue of the next function.
        register != RA || self.get(RA) != Known::Link
    }
}

fn add(first: Known, second: Known) -> Known {
    match (first, second) {
        (Known::Constant(first), Known::Constant(second)) => Known::Constant(first.wrapping_add(second)),
        (Known::FromCfa(offset), Known::Constant(more)) | (Known::Constant(more), Known::FromCfa(offset)) => {
            Known::FromCfa(offset.wrapping_add(more))
        }
        _ => Known::Nothing,
    }
}
