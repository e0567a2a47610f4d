//! Unwinds a frame that has no unwind rules, by reading how its function set it up.
//!
//! GCC before version 13 writes no rules for C by default, so much of Debian's C library has none.

use kscript_machine::Xlen;
use kscript_machine::isa::{Flow, Operand};
use kscript_symbols::register::{RA, SP};
use kscript_symbols::{Caller, Context};

use crate::epilogue::instruction_at;
use crate::unwind::is_preserved;

/// A compiler may put the set-up after a function's quick ways out, but not this far in.
const MAX_LENGTH: usize = 256;

/// `start` is the function's first instruction. `None` if it has made no frame before the context's pc.
pub(crate) fn caller(context: &mut dyn Context, xlen: Xlen, start: u64) -> Option<Caller> {
    const FP: u16 = 8;
    // Each saved register, and the frame pointer, by distance from the caller's stack pointer.
    let (mut size, mut saved, mut frame_pointer) = (0i64, Vec::<(u16, i64)>::new(), None);
    let mut pc = start;
    for _ in 0..MAX_LENGTH {
        let Some(instruction) = instruction_at(context, xlen, pc).filter(|_| pc < context.pc()) else { break };
        let (row, offset) = (instruction.row, i64::from(instruction.immediate));
        match (row.name.as_str(), instruction.rd.into(), instruction.rs1.into(), u16::from(instruction.rs2)) {
            ("addi", SP, SP, _) if offset < 0 => size -= offset,
            ("addi", FP, SP, _) if offset == size => frame_pointer = Some(FP),
            (.., SP, register)
                if row.flow == Flow::Store
                    && row.form.rs2 == Operand::X
                    && usize::from(row.form.bytes) == xlen.bytes() =>
            {
                let is_first = saved.iter().all(|&(other, _)| other != register);
                saved.extend(
                    (is_first && register != 0 && (register == RA || is_preserved(register.into())))
                        .then_some((register, offset - size)),
                );
            }
            _ if row.flow == Flow::Jump && saved.iter().any(|&(register, _)| register == RA) => break,
            _ => {}
        }
        pc += u64::from(instruction.length);
    }
    let cfa = match frame_pointer {
        _ if size == 0 => return None,
        Some(register) => context.register(register).ok()??,
        None => context.register(SP).ok()??.wrapping_add_signed(size),
    };
    let restore = |(register, distance): (u16, i64)| {
        let (address, mut bytes) = (cfa.wrapping_add_signed(distance), [0; 8]);
        (
            register,
            context.read(address, &mut bytes[..xlen.bytes()]).ok().map(|()| u64::from_le_bytes(bytes)),
            Some(address),
        )
    };
    Some(Caller { cfa, registers: saved.into_iter().map(restore).collect(), return_register: RA })
}
