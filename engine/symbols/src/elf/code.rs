//! Reads the instructions of a function whose result is a fixed distance from a register. It runs nothing.

use kscript_isa::opcode::Integer;
use kscript_isa::{Decoded, Opcode, Operand};

use super::xlen::Xlen;

/// Decodes the instruction at the start of `code`.
pub(crate) fn decode(code: &[u8], xlen: Xlen) -> Option<Decoded> {
    let xlen = match xlen {
        Xlen::Rv32 => kscript_isa::Xlen::Rv32,
        Xlen::Rv64 => kscript_isa::Xlen::Rv64,
    };
    kscript_isa::decode_from(xlen, |bytes| code.get(..bytes.len()).map(|code| bytes.copy_from_slice(code)).ok_or(()))
}

/// Returns what a function without branches adds to the register `base` to give its result, if it does only that.
pub(crate) fn returned_offset(mut code: &[u8], xlen: Xlen, base: u16) -> Option<i64> {
    const A0: usize = 10;
    let mut offsets = [None::<i64>; 32];
    offsets[usize::from(base)] = Some(0);
    loop {
        let Decoded { row, rd, rs1, rs2, immediate, length, .. } = decode(code, xlen)?;
        let (first, second) = (offsets[usize::from(rs1)], offsets[usize::from(rs2)]);
        if row.opcode == Opcode::Jalr {
            return offsets[A0];
        } else if row.form.rd == Operand::X {
            offsets[usize::from(rd)] = if row.opcode == Opcode::Integer(Integer::Addi) {
                first.map(|offset| offset + i64::from(immediate))
            } else {
                second.filter(|_| row.opcode == Opcode::Integer(Integer::Add) && rs1 == 0)
            };
        }
        code = code.get(length.into()..)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_and_an_addition_give_the_offset() {
        // These are `mv a0,tp`, `addi a0,a0,-164` and `ret`.
        let code = [0x12, 0x85, 0x13, 0x05, 0xc5, 0xf5, 0x82, 0x80];
        assert_eq!(returned_offset(&code, Xlen::Rv64, 4), Some(-164));
        assert_eq!(returned_offset(&code, Xlen::Rv64, 3), None);
        assert_eq!(returned_offset(&code[..6], Xlen::Rv64, 4), None);
    }
}
