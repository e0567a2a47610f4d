//! Lowers the scalar floating-point instructions, other than loads and stores.

use kscript_isa::Operand;
use kscript_isa::opcode::{self, IntegerType};

use crate::interpreter::Op;
use crate::jit::plan::ir::{
    Comparison, Direction, Float, FloatOperation as Operation, FloatSource, Fused, Instruction, Precision,
    SignInjection,
};
use crate::jit::plan::target::Guest;

/// The values of an instruction's rounding mode. One that does not round has the first.
const NEAREST: u8 = 0;
const TOWARD_ZERO: u8 = 1;
const DOWN: u8 = 2;
const UP: u8 = 3;
const NEAREST_AWAY: u8 = 4;
const DYNAMIC: u8 = 7;

/// Returns `None` for an instruction that is interpreted.
pub fn lower(opcode: opcode::Float, precision: opcode::Precision, op: &Op, guest: &Guest) -> Option<Instruction> {
    use opcode::Float::*;
    if !guest.uses_host_arithmetic {
        return None;
    }
    let fused = |negates_product, negates_addend| Operation::Fused(Fused { negates_product, negates_addend });
    let direction = match op.rounding {
        NEAREST | DYNAMIC => Direction::NearestEven,
        TOWARD_ZERO => Direction::TowardZero,
        DOWN => Direction::Down,
        UP => Direction::Up,
        NEAREST_AWAY => Direction::NearestAway,
        _ => return None,
    };
    let has_hosts_rounding = direction == Direction::NearestEven;
    let (mut precision, mut source_precision, bytes) = (precision, precision, precision.format().bytes());
    let operation = match opcode {
        FmvToInteger => return Some(Instruction::MoveFromFloat { rd: op.rd, rs1: op.rs1, bytes }),
        FmvFromInteger => return Some(Instruction::MoveToFloat { rd: op.rd, rs1: op.rs1, bytes }),
        Fadd => Operation::Add,
        Fsub => Operation::Subtract,
        Fmul => Operation::Multiply,
        Fdiv => Operation::Divide,
        Fsqrt => Operation::SquareRoot,
        Fmadd => fused(false, false),
        Fmsub => fused(false, true),
        Fnmsub => fused(true, false),
        Fnmadd => fused(true, true),
        Fmin => Operation::Min,
        Fmax => Operation::Max,
        Fsgnj => Operation::InjectSign(SignInjection::Second),
        Fsgnjn => Operation::InjectSign(SignInjection::NegatedSecond),
        Fsgnjx => Operation::InjectSign(SignInjection::XorOfBoth),
        Feq => Operation::Compare(Comparison::Equal),
        Flt => Operation::Compare(Comparison::Less),
        Fle => Operation::Compare(Comparison::LessOrEqual),
        FcvtToInteger(IntegerType::I32) => Operation::ToInteger { is_word: true, direction },
        FcvtToInteger(IntegerType::I64) => Operation::ToInteger { is_word: false, direction },
        FcvtFromInteger(source) => Operation::FromInteger { rs1: op.rs1, source, must_be_exact: !has_hosts_rounding },
        FcvtFromFloat(opcode::Precision::Half) if precision == opcode::Precision::Single => {
            source_precision = precision;
            Operation::FromHalf { rs1: op.rs1 }
        }
        FcvtFromFloat(source @ opcode::Precision::Single) if precision == opcode::Precision::Half => {
            (precision, source_precision) = (source, source);
            Operation::ToHalf
        }
        FcvtFromFloat(source) => {
            source_precision = source;
            Operation::Convert
        }

        // These are interpreted.
        FcvtToInteger(IntegerType::U32 | IntegerType::U64) | FcvtToBf16 | FcvtFromBf16 | Fcvtmod => return None,
        Fminm | Fmaxm | Fround | Froundnx | Fleq | Fltq | Fclass | Fli | Fmvh | Fmvp => return None,
    };
    if !has_hosts_rounding && !matches!(operation, Operation::ToInteger { .. } | Operation::FromInteger { .. }) {
        return None;
    }
    let (form, source_precision) = (op.row.form, on_host(source_precision)?);
    let fields = [(form.rs1, op.rs1), (form.rs2, op.rs2), (form.rs3, op.rs3())];
    let floats = fields
        .into_iter()
        .filter(|&(operand, _)| operand == Operand::F && !matches!(operation, Operation::FromHalf { .. }));
    Some(Instruction::Float(Float {
        operation,
        precision: on_host(precision)?,
        rd: op.rd,
        sources: floats.map(|(_, register)| FloatSource::new(register, source_precision)).collect(),
        tests_rounding_mode: op.rounding == DYNAMIC,
        canonicalizes_nan: true,
        tests_finite: guest.shows_non_finite(),
    }))
}

/// The precision in the plan's terms, unless it is one that hosts do not compute in.
fn on_host(precision: opcode::Precision) -> Option<Precision> {
    match precision {
        opcode::Precision::Half => None,
        opcode::Precision::Single => Some(Precision::Single),
        opcode::Precision::Double => Some(Precision::Double),
    }
}
