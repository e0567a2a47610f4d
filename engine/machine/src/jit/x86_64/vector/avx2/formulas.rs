//! Emits the formula of a lane-wise instruction for one chunk.
//!
//! A formula finds its operands in `A`, `B` and `D`, and leaves its result in `A`. It may overwrite `B`. Float
//! arithmetic uses no other register, and the others may use `T` and `U`. It knows nothing of masks or of the loop.

use dynasmrt::DynamicLabel;

use super::chunk::{A, B, Chunk, D, T, U, VexOpcode};
use crate::jit::plan::ir::{FloatRelation, Formula, Fused, IntegerRelation, Lanewise, SignInjection};
use crate::jit::x86_64::assembler::Assembler;
use crate::jit::x86_64::float::predicate;

/// Whether this module has the formula, for operands of these widths and kinds.
pub fn can_compute(plan: &Lanewise) -> bool {
    let (formula, lane_bytes) = (plan.formula, plan.lane_bytes);
    let operands = || [plan.first, plan.second, Some(plan.result)].into_iter().flatten().filter(|it| !it.is_mask());
    if formula.raises_flags() && operands().any(|it| it.bytes != lane_bytes || !it.is_float() && !it.is_signed()) {
        return false;
    }
    if plan.scalar.is_some_and(|scalar| scalar.is_float() && scalar.bytes != lane_bytes) {
        return false;
    }
    // The host shifts 16-bit lanes only by one amount for all of them.
    let shifts_halves = lane_bytes == 2 && plan.scalar.is_some();
    match formula {
        Formula::First
        | Formula::Second
        | Formula::Merge
        | Formula::Add
        | Formula::Subtract
        | Formula::ReverseSubtract
        | Formula::And
        | Formula::Or
        | Formula::Xor
        | Formula::Compare { .. }
        | Formula::InjectSign(_) => true,
        Formula::Min { .. } | Formula::Max { .. } => lane_bytes <= 4,
        Formula::Multiply | Formula::MultiplyAccumulate { .. } | Formula::MultiplyAdd { .. } => {
            matches!(lane_bytes, 2 | 4)
        }
        Formula::ShiftLeft | Formula::ShiftRightLogical => shifts_halves || lane_bytes >= 4,
        Formula::ShiftRightArithmetic | Formula::Clip { .. } => shifts_halves || lane_bytes == 4,
        Formula::FloatAdd
        | Formula::FloatSubtract
        | Formula::FloatReverseSubtract
        | Formula::FloatMultiply
        | Formula::FloatDivide
        | Formula::FloatReverseDivide
        | Formula::FloatSquareRoot
        | Formula::FloatMultiplyAccumulate(_)
        | Formula::FloatMultiplyAdd(_)
        | Formula::FloatMin
        | Formula::FloatMax
        | Formula::FloatCompare(_) => lane_bytes >= 4,
        Formula::IntegerToFloat | Formula::FloatToInteger { .. } => lane_bytes == 4,
        Formula::AndNot
        | Formula::MultiplyHigh
        | Formula::Rotate { .. }
        | Formula::ReverseBytes
        | Formula::CountOnes
        | Formula::RoundingShift { .. }
        | Formula::SaturatingAdd { .. }
        | Formula::Average { .. }
        | Formula::FractionalMultiply
        | Formula::FloatToFloat
        | Formula::Index
        | Formula::CountEarlier { .. }
        | Formula::Pick { .. } => false,
    }
}

/// Emits a formula. For a chunk that it cannot compute exactly, the code jumps to `fallback`. The caller must itself
/// do so for a NaN from float arithmetic, since the host's NaNs have other bits.
pub fn emit(asm: &mut Assembler, formula: Formula, chunk: Chunk, fallback: DynamicLabel) {
    /// Emits `emit_by_width!` for this chunk.
    macro_rules! by_width {
        ($($instructions:tt)*) => { emit_by_width!(asm, chunk, $($instructions)*) };
    }
    /// Shifts `A` by `B`, with one instruction for 16-bit lanes and a list of those for wider lanes.
    macro_rules! shift {
        ($of_halves:ident, $wider:tt) => {{
            mask_shift_amount(asm, chunk);
            if chunk.lane_bytes == 2 { emit!(asm; $of_halves Ry(A), Ry(A), Rx(B)) } else { by_width!($wider (A, A, B)) }
        }};
    }
    /// Equal numbers differ at most in the sign of a zero, and the host then gives its second operand. So the result
    /// combines the signs from both orders. A NaN is left to the fallback.
    macro_rules! float_extreme {
        ($instructions:tt, $combine_signs:ident) => {{
            chunk.compare_floats(asm, T, [A, B], predicate::UNORDERED);
            chunk.jump_if_any(asm, T, fallback);
            by_width!($instructions (U, A, B));
            by_width!($instructions (A, B, A));
            emit_wide!(asm, chunk, $combine_signs A, A, U);
        }};
    }

    match formula {
        Formula::First => {}
        Formula::Second => emit_wide!(asm, chunk, vmovdqa A, B),
        Formula::Merge => {
            chunk.load_mask_bits(asm);
            chunk.expand_mask_bits(asm, T);
            emit_wide!(asm, chunk, vpblendvb A, A, B, T);
        }
        Formula::Add => add_or_subtract(asm, chunk, false, A, B),
        Formula::Subtract => add_or_subtract(asm, chunk, true, A, B),
        Formula::ReverseSubtract => add_or_subtract(asm, chunk, true, B, A),
        Formula::And => emit_wide!(asm, chunk, vpand A, A, B),
        Formula::Or => emit_wide!(asm, chunk, vpor A, A, B),
        Formula::Xor => emit_wide!(asm, chunk, vpxor A, A, B),
        Formula::Min { is_signed: true } => by_width!([1 vpminsb, 2 vpminsw, 4 vpminsd] (A, A, B)),
        Formula::Min { is_signed: false } => by_width!([1 vpminub, 2 vpminuw, 4 vpminud] (A, A, B)),
        Formula::Max { is_signed: true } => by_width!([1 vpmaxsb, 2 vpmaxsw, 4 vpmaxsd] (A, A, B)),
        Formula::Max { is_signed: false } => by_width!([1 vpmaxub, 2 vpmaxuw, 4 vpmaxud] (A, A, B)),
        Formula::Multiply => multiply(asm, chunk, A, B),
        Formula::MultiplyAccumulate { subtracts } => {
            multiply(asm, chunk, A, B);
            add_or_subtract(asm, chunk, subtracts, D, A);
        }
        Formula::MultiplyAdd { subtracts } => {
            multiply(asm, chunk, B, D);
            add_or_subtract(asm, chunk, subtracts, A, B);
        }
        Formula::ShiftLeft => shift!(vpsllw, [4 vpsllvd, 8 vpsllvq]),
        Formula::ShiftRightLogical => shift!(vpsrlw, [4 vpsrlvd, 8 vpsrlvq]),
        Formula::ShiftRightArithmetic => shift!(vpsraw, [4 vpsravd]),
        Formula::Clip { is_signed } => clip(asm, chunk, is_signed, fallback),
        Formula::Compare { relation, is_signed } => compare_integers(asm, chunk, relation, is_signed),
        Formula::InjectSign(injection) => inject_sign(asm, chunk, injection),
        Formula::FloatAdd => by_width!([4 vaddps, 8 vaddpd] (A, A, B)),
        Formula::FloatSubtract => by_width!([4 vsubps, 8 vsubpd] (A, A, B)),
        Formula::FloatReverseSubtract => by_width!([4 vsubps, 8 vsubpd] (A, B, A)),
        Formula::FloatMultiply => by_width!([4 vmulps, 8 vmulpd] (A, A, B)),
        Formula::FloatDivide => by_width!([4 vdivps, 8 vdivpd] (A, A, B)),
        Formula::FloatReverseDivide => by_width!([4 vdivps, 8 vdivpd] (A, B, A)),
        Formula::FloatSquareRoot => by_width!([4 vsqrtps, 8 vsqrtpd] (A, A)),
        Formula::FloatMultiplyAccumulate(signs) => fused(asm, chunk, VFMADD213, signs),
        Formula::FloatMultiplyAdd(signs) => fused(asm, chunk, VFMADD231, signs),
        Formula::FloatMin => float_extreme!([4 vminps, 8 vminpd], vorps),
        Formula::FloatMax => float_extreme!([4 vmaxps, 8 vmaxpd], vandps),
        Formula::FloatCompare(relation) => compare_floats(asm, chunk, relation),
        Formula::IntegerToFloat => emit_wide!(asm, chunk, vcvtdq2ps A, A),
        Formula::FloatToInteger { truncates } => float_to_integer(asm, chunk, truncates, fallback),
        _ => unreachable!("`can_compute` allows only the formulas above"),
    }
}

/// Returns the label of a constant with only the sign bit set in each lane.
fn sign_bits(asm: &mut Assembler, chunk: Chunk) -> DynamicLabel {
    asm.splat(chunk.lane_bytes, 1 << (8 * chunk.lane_bytes - 1))
}

/// Sets `A` to the sum or the difference of two registers.
fn add_or_subtract(asm: &mut Assembler, chunk: Chunk, subtracts: bool, first: u8, second: u8) {
    if subtracts {
        emit_by_width!(asm, chunk, [1 vpsubb, 2 vpsubw, 4 vpsubd, 8 vpsubq] (A, first, second));
    } else {
        emit_by_width!(asm, chunk, [1 vpaddb, 2 vpaddw, 4 vpaddd, 8 vpaddq] (A, first, second));
    }
}

/// Multiplies one register by another, in place.
fn multiply(asm: &mut Assembler, chunk: Chunk, product: u8, factor: u8) {
    emit_by_width!(asm, chunk, [2 vpmullw, 4 vpmulld] (product, product, factor));
}

/// Cuts the amounts in `B` to the lanes' width, which the host does not do itself. For 16-bit lanes, it leaves one
/// amount in the lowest 64 bits.
fn mask_shift_amount(asm: &mut Assembler, chunk: Chunk) {
    let largest = 8 * chunk.lane_bytes as u64 - 1;
    let mask = asm.constant(chunk.lane_bytes, |lane| if chunk.lane_bytes == 2 && lane > 0 { 0 } else { largest });
    emit_wide!(asm, chunk, vpand B, B; [=>mask]);
}

/// Shifts `A` right by `B`, rounds halves up, and saturates to half the width. The fallback has the other rounding
/// modes, and the first lane that saturates, since that must set `vxsat`.
fn clip(asm: &mut Assembler, chunk: Chunk, is_signed: bool, fallback: DynamicLabel) {
    mask_shift_amount(asm, chunk);
    let magnitude_bits = 4 * chunk.lane_bytes as u32 - u32::from(is_signed);
    let one = asm.splat(chunk.lane_bytes, 1);
    let highest = asm.splat(chunk.lane_bytes, (1 << magnitude_bits) - 1);
    let lowest = asm.splat(chunk.lane_bytes, u64::MAX << magnitude_bits);
    emit!(asm; cmp BYTE [rbx + core_field!(v.vxrm)], 0; jne =>fallback);

    // `T` is twice `A`, so after the shift its lowest bit is the last one that `A` lost.
    emit_by_width!(asm, chunk, [2 vpaddw, 4 vpaddd] (T, A, A));
    for register in [A, T] {
        match (chunk.lane_bytes, is_signed) {
            (2, true) => emit!(asm; vpsraw Ry(register), Ry(register), Rx(B)),
            (2, false) => emit!(asm; vpsrlw Ry(register), Ry(register), Rx(B)),
            (_, true) => emit_wide!(asm, chunk, vpsravd register, register, B),
            (_, false) => emit_wide!(asm, chunk, vpsrlvd register, register, B),
        }
    }
    emit_wide!(asm, chunk, vpand T, T; [=>one]);
    emit_by_width!(asm, chunk, [2 vpaddw, 4 vpaddd] (T, A, T));

    if is_signed {
        emit_by_width!(asm, chunk, [2 vpminsw, 4 vpminsd] (A, T; [=>highest]));
        emit_by_width!(asm, chunk, [2 vpmaxsw, 4 vpmaxsd] (A, A; [=>lowest]));
    } else {
        emit_by_width!(asm, chunk, [2 vpminuw, 4 vpminud] (A, T; [=>highest]));
    }
    emit!(asm; cmp BYTE [rbx + core_field!(v.vxsat)], 0; jne >already_saturated);
    emit_wide!(asm, chunk, vpxor T, T, A);
    emit_wide!(asm, chunk, vptest T, T);
    emit!(asm; jnz =>fallback; already_saturated:);
}

/// The host has only "equal" and a signed "greater". The other relations swap, negate or offset those.
fn compare_integers(asm: &mut Assembler, chunk: Chunk, relation: IntegerRelation, is_signed: bool) {
    if !is_signed {
        let sign = sign_bits(asm, chunk);
        emit_wide!(asm, chunk, vpxor A, A; [=>sign]);
        emit_wide!(asm, chunk, vpxor B, B; [=>sign]);
    }
    let (first, second) = if relation == IntegerRelation::Less { (B, A) } else { (A, B) };
    if matches!(relation, IntegerRelation::Equal | IntegerRelation::NotEqual) {
        emit_by_width!(asm, chunk, [1 vpcmpeqb, 2 vpcmpeqw, 4 vpcmpeqd, 8 vpcmpeqq] (A, first, second));
    } else {
        emit_by_width!(asm, chunk, [1 vpcmpgtb, 2 vpcmpgtw, 4 vpcmpgtd, 8 vpcmpgtq] (A, first, second));
    }
    if matches!(relation, IntegerRelation::NotEqual | IntegerRelation::LessOrEqual) {
        emit_wide!(asm, chunk, vpcmpeqd T, T, T);
        emit_wide!(asm, chunk, vpxor A, A, T);
    }
}

/// Works out in `B` whether each sign of `A` must flip, and flips it with an exclusive or.
fn inject_sign(asm: &mut Assembler, chunk: Chunk, injection: SignInjection) {
    let sign = sign_bits(asm, chunk);
    if injection != SignInjection::XorOfBoth {
        emit_wide!(asm, chunk, vpxor B, B, A);
    }
    if injection == SignInjection::NegatedSecond {
        emit_wide!(asm, chunk, vpandn B, B; [=>sign]);
    } else {
        emit_wide!(asm, chunk, vpand B, B; [=>sign]);
    }
    emit_wide!(asm, chunk, vpxor A, A, B);
}

/// The opcode of the fused instruction that computes `A = B * A + D`.
const VFMADD213: u8 = 0xa8;
/// The opcode of the fused instruction that computes `A = B * D + A`.
const VFMADD231: u8 = 0xb8;

/// The opcodes of `vfmsub`, `vfnmadd` and `vfnmsub` follow that of `vfmadd` in steps of two.
fn fused(asm: &mut Assembler, chunk: Chunk, vfmadd: u8, signs: Fused) {
    let code = vfmadd + 2 * u8::from(signs.negates_addend) + 4 * u8::from(signs.negates_product);
    chunk.encode(asm, VexOpcode { map: 2, code, has_prefix_66: true, is_w1: chunk.lane_bytes == 8 }, [A, B, D]);
}

fn compare_floats(asm: &mut Assembler, chunk: Chunk, relation: FloatRelation) {
    let (operands, predicate) = match relation {
        FloatRelation::Equal => ([A, B], predicate::EQUAL),
        FloatRelation::NotEqual => ([A, B], predicate::NOT_EQUAL),
        FloatRelation::Less => ([A, B], predicate::LESS),
        FloatRelation::LessOrEqual => ([A, B], predicate::LESS_OR_EQUAL),
        FloatRelation::Greater => ([B, A], predicate::LESS),
        FloatRelation::GreaterOrEqual => ([B, A], predicate::LESS_OR_EQUAL),
    };
    chunk.compare_floats(asm, A, operands, predicate);
}

/// The host gives the lowest integer for a value that does not fit, so that result is left to the fallback.
fn float_to_integer(asm: &mut Assembler, chunk: Chunk, truncates: bool, fallback: DynamicLabel) {
    if truncates {
        emit_wide!(asm, chunk, vcvttps2dq A, A);
    } else {
        emit_wide!(asm, chunk, vcvtps2dq A, A);
    }
    let lowest = sign_bits(asm, chunk);
    emit_wide!(asm, chunk, vpcmpeqd T, A; [=>lowest]);
    chunk.jump_if_any(asm, T, fallback);
}
