//! Emits the formulas on integers and on plain bits, for one chunk.

use dynasmrt::DynamicLabel;

use super::chunk::{A, B, Chunk, D, FOUND, KEPT, T};
use super::encoding::{
    Evex, Family, Operand, VPADD, VPAND, VPANDN, VPBLENDM, VPBROADCAST_GPR, VPMAXS, VPMAXU, VPMINS, VPMINU, VPMULL,
    VPOPCNT, VPOR, VPROLV, VPRORV, VPSHUFB, VPSLLV, VPSRAV, VPSRLV, VPSUB, VPXOR, relation,
};
use crate::jit::plan::ir::{Formula, IntegerRelation, Lanewise, SignInjection};
use crate::jit::x86_64::assembler::{Assembler, RSI};

/// The width in which a formula is computed. The host neither multiplies nor shifts bytes, and some formulas need room
/// for a carry or a product.
pub fn working_bytes(formula: Formula, lane_bytes: usize) -> usize {
    match formula {
        Formula::MultiplyHigh
        | Formula::SaturatingAdd { .. }
        | Formula::Average { .. }
        | Formula::FractionalMultiply => 2 * lane_bytes,
        Formula::Multiply
        | Formula::MultiplyAccumulate { .. }
        | Formula::MultiplyAdd { .. }
        | Formula::ShiftLeft
        | Formula::ShiftRightLogical
        | Formula::ShiftRightArithmetic
        | Formula::RoundingShift { .. } => lane_bytes.max(2),
        _ => lane_bytes,
    }
}

/// Gives the one instruction that computes a formula of `a` and `b`, if it is among those that reductions use.
pub fn instruction_of(formula: Formula) -> Option<Family> {
    Some(match formula {
        Formula::Add => VPADD,
        Formula::And => VPAND,
        Formula::Or => VPOR,
        Formula::Xor => VPXOR,
        Formula::Min { is_signed: true } => VPMINS,
        Formula::Min { is_signed: false } => VPMINU,
        Formula::Max { is_signed: true } => VPMAXS,
        Formula::Max { is_signed: false } => VPMAXU,
        _ => return None,
    })
}

/// Fills `KEPT` with ones if `vxrm` rounds halves up, and with zeros if it truncates. The fallback has the other modes.
pub fn prepare_rounding(asm: &mut Assembler, chunk: Chunk, fallback: DynamicLabel) {
    emit!(asm; movzx esi, BYTE [rbx + core_field!(v.vxrm)]; shr esi, 1; jc =>fallback; xor esi, 1);
    chunk.op(VPBROADCAST_GPR).unary(asm, KEPT, RSI);
}

pub fn emit(asm: &mut Assembler, plan: &Lanewise, chunk: Chunk) {
    let bits = 8 * plan.lane_bytes as u64;
    let sum = |subtracts| chunk.op(if subtracts { VPSUB } else { VPADD });
    let shift = |asm: &mut Assembler, family| {
        cut_amounts(asm, chunk, bits);
        chunk.op(family).binary(asm, A, A, B);
    };
    if let Some(family) = instruction_of(plan.formula) {
        return chunk.op(family).binary(asm, A, A, B);
    }
    match plan.formula {
        Formula::First => {}
        Formula::Second => chunk.copy(asm, A, B),
        Formula::Index => chunk.number_lanes(asm, A, 0),
        Formula::Merge => {
            chunk.load_mask_bits(asm, 0);
            FOUND.set(asm, RSI);
            chunk.op(VPBLENDM).merging(FOUND).binary(asm, A, A, B);
        }
        Formula::Subtract => sum(true).binary(asm, A, A, B),
        Formula::ReverseSubtract => sum(true).binary(asm, A, B, A),
        Formula::AndNot => chunk.op(VPANDN).binary(asm, A, B, A),
        Formula::Multiply => chunk.op(VPMULL).binary(asm, A, A, B),
        Formula::MultiplyHigh => {
            let amount = chunk.splat(asm, bits);
            chunk.op(VPMULL).binary(asm, A, A, B);
            chunk.op(VPSRLV).binary(asm, A, A, amount);
        }
        Formula::MultiplyAccumulate { subtracts } => {
            chunk.op(VPMULL).binary(asm, A, A, B);
            sum(subtracts).binary(asm, A, D, A);
        }
        Formula::MultiplyAdd { subtracts } => {
            chunk.op(VPMULL).binary(asm, B, B, D);
            sum(subtracts).binary(asm, A, A, B);
        }
        Formula::ShiftLeft => shift(asm, VPSLLV),
        Formula::ShiftRightLogical => shift(asm, VPSRLV),
        Formula::ShiftRightArithmetic => shift(asm, VPSRAV),
        Formula::Rotate { is_left } => chunk.op(if is_left { VPROLV } else { VPRORV }).binary(asm, A, A, B),
        Formula::ReverseBytes => {
            let mirrored = asm.constant_of_size(chunk.size(), 1, |byte| ((byte % 16) ^ (chunk.lane_bytes - 1)) as u64);
            Evex::new(VPSHUFB, chunk.size()).binary(asm, A, A, mirrored);
        }
        Formula::CountOnes => chunk.op(VPOPCNT).unary(asm, A, A),
        Formula::RoundingShift { is_signed } | Formula::Clip { is_signed } => {
            cut_amounts(asm, chunk, bits);
            shift_and_round(asm, chunk, B.into(), is_signed);
            if plan.result.bytes < plan.lane_bytes {
                saturate(asm, chunk, is_signed, is_signed);
            }
        }
        Formula::SaturatingAdd { subtracts, is_signed } => {
            sum(subtracts).binary(asm, A, A, B);
            saturate(asm, chunk, true, is_signed);
        }
        Formula::Average { subtracts } => {
            let one = chunk.splat(asm, 1);
            sum(subtracts).binary(asm, A, A, B);
            shift_and_round(asm, chunk, one.into(), true);
        }
        Formula::FractionalMultiply => {
            let amount = chunk.splat(asm, bits - 1);
            chunk.op(VPMULL).binary(asm, A, A, B);
            shift_and_round(asm, chunk, amount.into(), true);
            saturate(asm, chunk, true, true);
        }
        Formula::Compare { relation, is_signed } => chunk.compare(asm, A, predicate(relation), B, is_signed),
        Formula::InjectSign(injection) => inject_sign(asm, chunk, injection),
        _ => unreachable!("another module has the formulas on floats and on tables"),
    }
}

fn predicate(relation: IntegerRelation) -> u8 {
    match relation {
        IntegerRelation::Equal => relation::EQUAL,
        IntegerRelation::NotEqual => relation::NOT_EQUAL,
        IntegerRelation::Less => relation::LESS,
        IntegerRelation::LessOrEqual => relation::LESS_OR_EQUAL,
        IntegerRelation::Greater => relation::GREATER,
    }
}

/// Cuts the amounts in `B` to the width of the guest's lanes, which the host does not do itself.
fn cut_amounts(asm: &mut Assembler, chunk: Chunk, bits: u64) {
    let largest = chunk.splat(asm, bits - 1);
    chunk.op(VPAND).binary(asm, B, B, largest);
}

/// Shifts `A` right, and adds the last bit that it lost if `KEPT` says so.
fn shift_and_round(asm: &mut Assembler, chunk: Chunk, amount: Operand, is_signed: bool) {
    // `T` is twice `A`, so after the shift its lowest bit is that one.
    chunk.op(VPADD).binary(asm, T, A, A);
    chunk.op(VPSRLV).binary(asm, T, T, amount);
    chunk.op(VPAND).binary(asm, T, T, KEPT);
    chunk.op(if is_signed { VPSRAV } else { VPSRLV }).binary(asm, A, A, amount);
    chunk.op(VPADD).binary(asm, A, A, T);
}

/// Limits `A` to the numbers of half its width, and sets `vxsat` if that changes an active lane.
fn saturate(asm: &mut Assembler, chunk: Chunk, is_source_signed: bool, is_result_signed: bool) {
    let magnitude_bits = 4 * chunk.lane_bytes as u32 - u32::from(is_result_signed);
    let highest = chunk.splat(asm, (1 << magnitude_bits) - 1);
    chunk.copy(asm, T, A);
    chunk.op(if is_source_signed { VPMINS } else { VPMINU }).binary(asm, A, A, highest);
    if is_source_signed {
        let lowest = chunk.splat(asm, if is_result_signed { u64::MAX << magnitude_bits } else { 0 });
        chunk.op(VPMAXS).binary(asm, A, A, lowest);
    }
    let done = asm.label();
    let saturated = asm.cold(move |asm| emit!(asm; mov BYTE [rbx + core_field!(v.vxsat)], 1; jmp =>done));
    emit!(asm; cmp BYTE [rbx + core_field!(v.vxsat)], 0; jne =>done);
    chunk.compare(asm, A, relation::NOT_EQUAL, T, true);
    FOUND.jump_if_any(asm, saturated);
    emit!(asm; =>done);
}

/// Works out in `B` whether each sign of `A` must flip, and flips it with an exclusive or.
fn inject_sign(asm: &mut Assembler, chunk: Chunk, injection: SignInjection) {
    let sign = chunk.splat(asm, 1 << (8 * chunk.lane_bytes - 1));
    if injection != SignInjection::XorOfBoth {
        chunk.op(VPXOR).binary(asm, B, B, A);
    }
    chunk.op(if injection == SignInjection::NegatedSecond { VPANDN } else { VPAND }).binary(asm, B, B, sign);
    chunk.op(VPXOR).binary(asm, A, A, B);
}
