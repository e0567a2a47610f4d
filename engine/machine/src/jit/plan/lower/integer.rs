//! Lowers the integer instructions.

use kscript_isa::{Operand, opcode};

use crate::base::Xlen;
use crate::interpreter::Op;
use crate::jit::plan::ir::{Integer, IntegerOperation as Operation, Second};

/// Returns `None` for an instruction that is interpreted.
pub fn lower(opcode: opcode::Integer, op: &Op, xlen: Xlen) -> Option<Integer> {
    use opcode::Integer::*;
    let operation = match opcode {
        Lui => return Some(Integer::constant(op.rd, op.immediate())),
        Auipc => return Some(Integer::constant(op.rd, xlen.signed(op.pc.wrapping_add(op.immediate())))),
        Add | Addi | Addw | Addiw => Operation::Add,
        Sub | Subw => Operation::Subtract,
        And | Andi => Operation::And,
        Or | Ori => Operation::Or,
        Xor | Xori => Operation::Xor,
        Andn => Operation::AndNot,
        Orn => Operation::OrNot,
        Xnor => Operation::XorNot,
        Rol | Rolw => Operation::RotateLeft,
        Ror | Rori | Rorw | Roriw => Operation::RotateRight,
        Rev8 => Operation::ReverseBytes,
        Sll | Slli | Sllw | Slliw => Operation::ShiftLeft,
        Srl | Srli | Srlw | Srliw => Operation::ShiftRightLogical,
        Sra | Srai | Sraw | Sraiw => Operation::ShiftRightArithmetic,
        Mul | Mulw => Operation::Multiply,
        Mulh => Operation::MultiplyHigh { is_signed: true },
        Mulhu => Operation::MultiplyHigh { is_signed: false },
        Div | Divw => Operation::Divide { is_signed: true },
        Divu | Divuw => Operation::Divide { is_signed: false },
        Rem | Remw => Operation::Remainder { is_signed: true },
        Remu | Remuw => Operation::Remainder { is_signed: false },
        Slt | Slti => Operation::SetIfLess { is_signed: true },
        Sltu | Sltiu => Operation::SetIfLess { is_signed: false },
        Min => Operation::Min { is_signed: true },
        Minu => Operation::Min { is_signed: false },
        Max => Operation::Max { is_signed: true },
        Maxu => Operation::Max { is_signed: false },
        CzeroEqz => Operation::ZeroIfZero,
        CzeroNez => Operation::ZeroIfNonzero,
        SextB => Operation::SignExtendByte,
        SextH => Operation::SignExtendHalf,
        ZextH => Operation::ZeroExtendHalf,
        Sh1add => Operation::ShiftAdd { shift: 1, takes_low_word: false },
        Sh2add => Operation::ShiftAdd { shift: 2, takes_low_word: false },
        Sh3add => Operation::ShiftAdd { shift: 3, takes_low_word: false },
        AddUw => Operation::ShiftAdd { shift: 0, takes_low_word: true },
        Sh1addUw => Operation::ShiftAdd { shift: 1, takes_low_word: true },
        Sh2addUw => Operation::ShiftAdd { shift: 2, takes_low_word: true },
        Sh3addUw => Operation::ShiftAdd { shift: 3, takes_low_word: true },
        SlliUw => Operation::ShiftLowWordLeft,
        Bset | Bseti => Operation::SetBit,
        Bclr | Bclri => Operation::ClearBit,
        Binv | Binvi => Operation::InvertBit,
        Bext | Bexti => Operation::ExtractBit,
        Clz | Clzw => Operation::CountLeadingZeros,
        Ctz | Ctzw => Operation::CountTrailingZeros,
        Cpop | Cpopw => Operation::CountOnes,
        OrcB => Operation::FillNonzeroBytes,

        // These are interpreted.
        Mulhsu | Clmul | Clmulr | Clmulh | Mop => return None,
        Pack | Packh | Packw | Brev8 | Zip | Unzip | Xperm4 | Xperm8 | Sm4ed | Sm4ks | Sm3p0 | Sm3p1 => return None,
        Aes32dsi | Aes32dsmi | Aes32esi | Aes32esmi | Aes64ds | Aes64dsm | Aes64es | Aes64esm | Aes64im => return None,
        Aes64ks1i | Aes64ks2 | Sha256sig0 | Sha256sig1 | Sha256sum0 | Sha256sum1 => return None,
        Sha512sig0 | Sha512sig1 | Sha512sum0 | Sha512sum1 | Sha512sum0r | Sha512sum1r => return None,
        Sha512sig0h | Sha512sig0l | Sha512sig1h | Sha512sig1l => return None,
    };
    let second = if op.row.form.rs2 == Operand::X { Second::Register(op.rs2) } else { Second::Immediate(op.immediate) };
    // On RV32, these three give a sign-extended result anyway, since their operands are sign-extended.
    let keeps_extension = matches!(operation, Operation::And | Operation::Or | Operation::Xor);
    let is_word = op.row.effects.on_words || xlen == Xlen::Rv32 && !keeps_extension;
    Some(Integer { operation, rd: op.rd, rs1: op.rs1, second, is_word })
}
