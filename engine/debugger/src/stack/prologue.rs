//! Unwinds a call that has no unwind rules, by reading how its function's prologue set the frame up.
//!
//! GCC before version 13 writes no rules for C by default, so much of Debian's C library has none. This needs no
//! symbols.

use kscript_isa::opcode::Integer;
use kscript_isa::{Flow, Opcode, Operand, Xlen};
use kscript_symbols::register::{RA, SP};
use kscript_symbols::{Caller, Context};

use super::activation::is_preserved;
use super::epilogue::instruction_at;

const FRAME_POINTER: u16 = 8;
/// A compiler may put the prologue after a function's quick ways out, but not after this many instructions.
const MAX_LENGTH: usize = 256;

/// What the part of a prologue that has run has done.
#[derive(Default)]
struct Prologue {
    frame_size: i64,
    /// Each saved register, with its offset from the caller's stack pointer.
    saved: Vec<(u16, i64)>,
    /// Whether the frame pointer has been set to the caller's stack pointer.
    has_frame_pointer: bool,
}

impl Prologue {
    /// Reads the instructions from `start` up to the context's pc.
    fn read(context: &mut dyn Context, xlen: Xlen, start: u64) -> Self {
        let mut prologue = Self::default();
        let mut pc = start;
        for _ in 0..MAX_LENGTH {
            let Some(instruction) = instruction_at(context, xlen, pc).filter(|_| pc < context.pc()) else { break };
            let row = instruction.row;
            let offset = i64::from(instruction.immediate);
            let uses_sp = u16::from(instruction.rs1) == SP;
            let stores_whole_register =
                row.flow == Flow::Store && row.form.rs2 == Operand::X && usize::from(row.form.bytes) == xlen.bytes();
            if uses_sp && row.opcode == Opcode::Integer(Integer::Addi) {
                prologue.add_to_sp(instruction.rd.into(), offset);
            } else if uses_sp && stores_whole_register {
                prologue.save(instruction.rs2.into(), offset);
            } else if row.flow == Flow::Jump && prologue.has_saved(RA) {
                break;
            }
            pc += u64::from(instruction.length);
        }
        prologue
    }

    /// Takes note of `addi rd, sp, offset`.
    fn add_to_sp(&mut self, rd: u16, offset: i64) {
        if rd == SP && offset < 0 {
            self.frame_size -= offset;
        } else if rd == FRAME_POINTER && offset == self.frame_size {
            self.has_frame_pointer = true;
        }
    }

    /// Takes note of a store to the stack. Only the first store of a register holds the caller's value.
    fn save(&mut self, register: u16, offset: i64) {
        let is_callers = register == RA || (register != 0 && is_preserved(register));
        if is_callers && !self.has_saved(register) {
            self.saved.push((register, offset - self.frame_size));
        }
    }

    fn has_saved(&self, register: u16) -> bool {
        self.saved.iter().any(|&(saved, _)| saved == register)
    }
}

/// Finds the caller of the function that begins at `start`. Returns `None` if it has made no frame before the context's
/// pc.
pub(super) fn caller(context: &mut dyn Context, xlen: Xlen, start: u64) -> Option<Caller> {
    let prologue = Prologue::read(context, xlen, start);
    if prologue.frame_size == 0 {
        return None;
    }
    let cfa = if prologue.has_frame_pointer {
        context.register(FRAME_POINTER).ok()??
    } else {
        context.register(SP).ok()??.wrapping_add_signed(prologue.frame_size)
    };
    let mut registers = Vec::new();
    for (register, offset) in prologue.saved {
        let address = cfa.wrapping_add_signed(offset);
        let mut bytes = [0; 8];
        let is_readable = context.read(address, &mut bytes[..xlen.bytes()]).is_ok();
        registers.push((register, is_readable.then(|| u64::from_le_bytes(bytes)), Some(address)));
    }
    Some(Caller { cfa, registers, return_register: RA })
}
