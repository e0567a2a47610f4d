//! From an instruction word to its row and the contents of its fields.

use crate::{Immediate, Linkage, Ordering, Row, Xlen, compressed, field, table};

/// An instruction's row and the contents of its fields. The row's form says which of the fields mean something.
#[derive(Clone, Copy)]
pub struct Decoded {
    pub row: &'static Row,
    pub rd: u8,
    pub rs1: u8,
    pub rs2: u8,
    pub immediate: i32,
    /// The instruction's length in memory, which is 2 or 4 bytes.
    pub length: u8,
    /// The instruction's 32-bit form, even if it was compressed.
    pub word: u32,
}

impl Decoded {
    /// The third source register, which only the fused multiply-adds have.
    pub fn rs3(&self) -> u8 {
        field::rs3(self.word)
    }

    /// For a vector instruction, whether it reads `v0`, either as a mask or as an operand.
    pub fn reads_v0(&self) -> bool {
        field::reads_v0(self.word)
    }

    pub fn linkage(&self) -> Linkage {
        Linkage::of(self.row.opcode, self.rd, self.rs1)
    }

    pub fn ordering(&self) -> Ordering {
        Ordering::of(self.row.opcode, self.word)
    }
}

/// The length in bytes of the instruction that starts with these bits.
#[inline]
pub fn length(low_bits: u16) -> u8 {
    if low_bits & 3 == 3 { 4 } else { 2 }
}

/// Decodes the instruction whose first bytes `read` gives. It asks for no byte past the instruction's end.
pub fn decode_from<E>(xlen: Xlen, mut read: impl FnMut(&mut [u8]) -> Result<(), E>) -> Option<Decoded> {
    let mut bytes = [0; 4];
    read(&mut bytes[..2]).ok()?;
    let length = length(u16::from_le_bytes([bytes[0], bytes[1]]));
    read(&mut bytes[..length.into()]).ok()?;
    decode(xlen, u32::from_le_bytes(bytes))
}

/// Decodes the instruction in the low bits of `bits`. It gives `None` if no row matches.
pub fn decode(xlen: Xlen, bits: u32) -> Option<Decoded> {
    let length = length(bits as u16);
    let word = if length == 2 { compressed::expand(xlen, bits as u16)? } else { bits };
    let row = table(xlen).find(word)?;
    let immediate = immediate(word, row.form.immediate);
    Some(Decoded { row, rd: field::rd(word), rs1: field::rs1(word), rs2: field::rs2(word), immediate, length, word })
}

fn immediate(word: u32, kind: Immediate) -> i32 {
    let field = |low: u32, width: u32| (word >> low & ((1 << width) - 1)) as i32;
    let sign = word as i32 >> 31;
    match kind {
        Immediate::None => 0,
        Immediate::I => word as i32 >> 20,
        Immediate::S => sign << 11 | field(25, 6) << 5 | field(7, 5),
        Immediate::B => sign << 12 | field(7, 1) << 11 | field(25, 6) << 5 | field(8, 4) << 1,
        Immediate::U => word as i32 & !0xfff,
        Immediate::J => sign << 20 | field(12, 8) << 12 | field(20, 1) << 11 | field(21, 10) << 1,
        Immediate::Signed5 => field(15, 5) << 27 >> 27,
        Immediate::Unsigned5 => field(15, 5),
        Immediate::Unsigned6 => field(26, 1) << 5 | field(15, 5),
        Immediate::ByteSelect => field(30, 2),
        Immediate::Round => field(20, 4),
    }
}

/// Gives the instruction as assembly, or `None` if it belongs to no known extension.
///
/// The disassembler knows more extensions than the table has, so it can name an instruction that kscript cannot run.
pub fn disassemble(xlen: Xlen, pc: u64, bits: u32) -> Option<String> {
    let isa = if xlen == Xlen::Rv32 { disc_v::Isa::Rv32 } else { disc_v::Isa::Rv64 };
    let instruction = disc_v::decode(isa, pc, bits.into());
    (!instruction.is_illegal()).then(|| instruction.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Opcode;
    use crate::opcode::{Integer, Load};

    #[test]
    fn a_compressed_instruction_has_the_row_of_its_expansion() {
        let decoded = decode(Xlen::Rv64, 0x1141).unwrap();
        assert_eq!(decoded.row.opcode, Opcode::Integer(Integer::Addi));
        assert_eq!((decoded.rd, decoded.rs1, decoded.immediate, decoded.length), (2, 2, -16, 2), "addi sp, sp, -16");
    }

    #[test]
    fn the_same_bits_can_mean_another_instruction_on_each_width() {
        assert_eq!(decode(Xlen::Rv64, 0x60a2).unwrap().row.opcode, Opcode::Load(Load::Ld));
        assert_eq!(decode(Xlen::Rv32, 0x60a2).unwrap().row.opcode, Opcode::Load(Load::Flw));
    }

    #[test]
    fn a_compressed_instruction_at_the_end_of_memory_is_decoded() {
        let memory = 0x8082u16.to_le_bytes();
        let read = |bytes: &mut [u8]| memory.get(..bytes.len()).map(|found| bytes.copy_from_slice(found)).ok_or(());
        assert_eq!(decode_from(Xlen::Rv64, read).unwrap().row.opcode, Opcode::Jalr);
    }
}
