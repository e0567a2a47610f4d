//! Unwinds a frame that is on its way out, by following its instructions to the return.
//!
//! Clang before version 20 writes no unwind rules for epilogues, so there its rules are wrong.

use kscript_machine::Xlen;
use kscript_machine::isa::{self, Decoded, Flow, Link, Operand};
use kscript_symbols::register::{F0, RA, SP};
use kscript_symbols::{Caller, Context};

/// More than the longest epilogue, which restores 25 registers.
const MAX_LENGTH: usize = 48;
/// An outlined function is not searched for its return beyond this many instructions.
const MAX_OUTLINED: usize = 1024;

pub(crate) fn instruction_at(context: &mut dyn Context, xlen: Xlen, pc: u64) -> Option<Decoded> {
    isa::decode_from(xlen, |bytes| context.read(pc, bytes))
}

/// Where the code at the context's pc returns to, if it is an outlined function: one that was called through `t0`, and
/// runs straight to its return in its caller's frame.
pub(crate) fn return_from_outlined(
    context: &mut dyn Context,
    xlen: Xlen,
    is_code: impl Fn(u64) -> bool,
) -> Option<u64> {
    const T0: u16 = 5;
    let return_address = context.register(T0).ok()??;
    // No compressed instruction links in `t0`.
    let call = return_address.checked_sub(4).filter(|&call| is_code(call))?;
    if instruction_at(context, xlen, call)?.linkage().calls != Some(Link::Alternate) {
        return None;
    }
    let mut pc = context.pc();
    for _ in 0..MAX_OUTLINED {
        let instruction = instruction_at(context, xlen, pc)?;
        match instruction.row.flow {
            Flow::Jump => return (instruction.linkage().returns == Some(Link::Alternate)).then_some(return_address),
            _ if instruction.row.form.rd == Operand::X && [T0, SP].contains(&instruction.rd.into()) => return None,
            _ => pc += u64::from(instruction.length),
        }
    }
    None
}

/// `None` unless all that remains is restoring registers, arithmetic on the way, and the return.
pub(crate) fn caller(context: &mut dyn Context, xlen: Xlen) -> Option<Caller> {
    let mut x: [u64; 32] = std::array::from_fn(|n| context.register(n as u16).ok().flatten().unwrap_or(0));
    let (mut pc, mut registers) = (context.pc(), Vec::new());
    for _ in 0..MAX_LENGTH {
        let Decoded { row, rd, rs1, rs2, immediate, length, .. } = instruction_at(context, xlen, pc)?;
        let (a, b, immediate) = (x[usize::from(rs1)], x[usize::from(rs2)], i64::from(immediate) as u64);
        pc += u64::from(length);
        let value = match row.name.as_str() {
            "jalr" if (rd, u16::from(rs1), immediate) == (0, RA, 0) => {
                return Some(Caller { cfa: x[usize::from(SP)], registers, return_register: RA });
            }
            "addi" => a.wrapping_add(immediate),
            "addiw" => a.wrapping_add(immediate) as i32 as u64,
            "add" => a.wrapping_add(b),
            "lui" => immediate,
            _ if row.flow == Flow::Load && u16::from(rs1) == SP && usize::from(row.form.bytes) >= xlen.bytes() => {
                let (address, is_float) = (xlen.unsigned(a.wrapping_add(immediate)), row.form.rd == Operand::F);
                let mut bytes = [0xff; 8];
                context.read(address, &mut bytes[..row.form.bytes.into()]).ok()?;
                let value = if is_float { u64::from_le_bytes(bytes) } else { xlen.unsigned(u64::from_le_bytes(bytes)) };
                registers.push((u16::from(rd) + if is_float { F0 } else { 0 }, Some(value), Some(address)));
                if is_float {
                    continue;
                }
                value
            }
            _ => return None,
        };
        x[usize::from(rd)] = xlen.unsigned(value);
        x[0] = 0;
    }
    None
}
