//! Changes one part of an instruction word, as a small change to the source would.

use crate::{Immediate, Operand, Xlen, decode, table};

/// A change to one part of an instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// The instruction gets the operation with this mnemonic, and keeps its operands.
    Operation(String),
    /// The immediate gets this value. Jumps and branches keep theirs.
    Immediate(i32),
    Rs1(u8),
    Rs2(u8),
    Rs3(u8),
    /// A scalar float instruction gets the rounding mode with this number.
    Rounding(u8),
    /// These bits of the `vtype` in a `vsetvli` or a `vsetivli` are inverted.
    InvertVtype(u8),
}

impl Edit {
    /// Gives the changed word, unless the instruction lacks that part or cannot hold the new value.
    pub fn apply(&self, xlen: Xlen, word: u32) -> Option<u32> {
        let old = decode(xlen, word)?;
        let form = old.row.form;
        let with = |word: u32, low: u32, width: u32, value: u32| {
            let field = ((1 << width) - 1) << low;
            word & !field | value << low & field
        };
        let with_register = |operand, low, number: u8| {
            (operand != Operand::None && number < 32).then(|| with(word, low, 5, number.into()))
        };
        let new = match *self {
            Self::Operation(ref name) => {
                let row = table(xlen).rows().iter().find(|row| row.names()[0] == name)?;
                return Some(word & !row.encoding.mask | row.encoding.bits);
            }
            Self::Immediate(value) => match form.immediate {
                Immediate::I => with(word, 20, 12, value as u32) | old.row.encoding.bits,
                Immediate::S => with(with(word, 7, 5, value as u32), 25, 7, (value >> 5) as u32),
                Immediate::U => with(word, 12, 20, (value >> 12) as u32),
                Immediate::Signed5 | Immediate::Unsigned5 | Immediate::Unsigned6 => with(word, 15, 5, value as u32),
                Immediate::None | Immediate::B | Immediate::J | Immediate::ByteSelect | Immediate::Round => {
                    return None;
                }
            },
            Self::Rs1(number) => with_register(form.rs1, 15, number)?,
            Self::Rs2(number) => with_register(form.rs2, 20, number)?,
            Self::Rs3(number) => with_register(form.rs3, 27, number)?,
            Self::Rounding(mode) => form.rounds.then(|| with(word, 12, 3, mode.into()))?,
            Self::InvertVtype(bits) => {
                use crate::opcode::Configure::{Vsetivli, Vsetvli};
                matches!(old.row.opcode, crate::Opcode::Configure(Vsetvli | Vsetivli))
                    .then_some(word ^ u32::from(bits) << 20)?
            }
        };
        let decoded = decode(xlen, new)?;
        let holds_value =
            !matches!(*self, Self::Immediate(value) if decoded.row.stated_immediate(decoded.immediate) != value);
        (decoded.row.opcode == old.row.opcode && holds_value).then_some(new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disassemble;

    fn edited(word: u32, edit: Edit) -> Option<String> {
        let text = disassemble(Xlen::Rv64, 0, edit.apply(Xlen::Rv64, word)?)?;
        Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn each_part_can_be_changed_alone() {
        const ADD: u32 = 0x00c5_8533;
        const SW: u32 = 0x00d5_2423;
        assert_eq!(edited(ADD, Edit::Operation("sub".into())).unwrap(), "sub a0,a1,a2");
        assert_eq!(edited(ADD, Edit::Rs2(13)).unwrap(), "add a0,a1,a3");
        assert_eq!(edited(SW, Edit::Immediate(-36)).unwrap(), "sw a3,-36(a0)");
        assert_eq!(edited(0x4306_d693, Edit::Immediate(5)).unwrap(), "srai a3,a3,0x5");
    }

    #[test]
    fn a_change_that_does_not_fit_is_refused() {
        const SLLI: u32 = 0x0025_1513;
        assert_eq!(edited(SLLI, Edit::Immediate(64)), None);
        assert_eq!(edited(SLLI, Edit::Rs2(1)), None);
        assert_eq!(edited(SLLI, Edit::InvertVtype(0x40)), None);
    }
}
