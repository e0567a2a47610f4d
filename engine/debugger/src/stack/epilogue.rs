//! Unwinds a call that is on its way out, by emulating its instructions up to the return.
//!
//! Clang before version 20 writes no unwind rules for epilogues, so there its rules are wrong. This needs no symbols.

use kscript_isa::opcode::Integer;
use kscript_isa::{Decoded, Flow, Link, Opcode, Operand, Xlen};
use kscript_symbols::register::{F0, RA, SP};
use kscript_symbols::{Caller, Context};

/// This is more instructions than the longest epilogue has, which restores 25 registers.
const MAX_LENGTH: usize = 48;
/// An outlined function is not searched for its return beyond this many instructions.
const MAX_OUTLINED: usize = 1024;

pub(super) fn instruction_at(context: &mut dyn Context, xlen: Xlen, pc: u64) -> Option<Decoded> {
    kscript_isa::decode_from(xlen, |bytes| context.read(pc, bytes))
}

/// Returns where the code at the context's pc returns to, if it is an outlined function. Such a function is called
/// through `t0`, and runs straight to its return in its caller's frame.
pub(super) fn return_from_outlined(
    context: &mut dyn Context,
    xlen: Xlen,
    is_code: impl Fn(u64) -> bool,
) -> Option<u64> {
    const T0: u16 = 5;
    let return_address = context.register(T0).ok()??;
    // The call has 4 bytes, since no compressed instruction links in `t0`.
    let call = return_address.checked_sub(4).filter(|&call| is_code(call))?;
    if instruction_at(context, xlen, call)?.linkage().calls != Some(Link::Alternate) {
        return None;
    }
    let mut pc = context.pc();
    for _ in 0..MAX_OUTLINED {
        let instruction = instruction_at(context, xlen, pc)?;
        if instruction.row.flow == Flow::Jump {
            return (instruction.linkage().returns == Some(Link::Alternate)).then_some(return_address);
        }
        if instruction.row.form.rd == Operand::X && [T0, SP].contains(&instruction.rd.into()) {
            return None;
        }
        pc += u64::from(instruction.length);
    }
    None
}

/// Finds the caller if all that remains of a function is restoring registers, arithmetic on the way, and the return.
pub(super) fn caller(context: &mut dyn Context, xlen: Xlen) -> Option<Caller> {
    let mut x: [u64; 32] = std::array::from_fn(|n| context.register(n as u16).ok().flatten().unwrap_or(0));
    let mut pc = context.pc();
    let mut restored = Vec::new();
    for _ in 0..MAX_LENGTH {
        let instruction = instruction_at(context, xlen, pc)?;
        let Decoded { row, rd, rs1, rs2, immediate, length, .. } = instruction;
        let (a, b) = (x[usize::from(rs1)], x[usize::from(rs2)]);
        let immediate = i64::from(immediate) as u64;
        pc += u64::from(length);
        let value = match row.opcode {
            Opcode::Jalr if instruction.linkage().returns == Some(Link::Standard) && rd == 0 && immediate == 0 => {
                return Some(Caller { cfa: x[usize::from(SP)], registers: restored, return_register: RA });
            }
            Opcode::Integer(Integer::Addi) => a.wrapping_add(immediate),
            Opcode::Integer(Integer::Addiw) => a.wrapping_add(immediate) as i32 as u64,
            Opcode::Integer(Integer::Add) => a.wrapping_add(b),
            Opcode::Integer(Integer::Lui) => immediate,
            Opcode::Load(_) if u16::from(rs1) == SP && usize::from(row.form.bytes) >= xlen.bytes() => {
                let address = xlen.unsigned(a.wrapping_add(immediate));
                // A narrow float is NaN-boxed.
                let mut bytes = [0xff; 8];
                context.read(address, &mut bytes[..row.form.bytes.into()]).ok()?;
                if row.form.rd == Operand::F {
                    restored.push((F0 + u16::from(rd), Some(u64::from_le_bytes(bytes)), Some(address)));
                    continue;
                }
                let value = xlen.unsigned(u64::from_le_bytes(bytes));
                restored.push((rd.into(), Some(value), Some(address)));
                value
            }
            // Any other instruction means that this is no epilogue.
            _ => return None,
        };
        if rd != 0 {
            x[usize::from(rd)] = xlen.unsigned(value);
        }
    }
    None
}
