//! Emits the formulas that can raise floating-point flags, for one chunk. Only its active lanes raise any.
//!
//! Halves are computed as singles. A single has more than twice their precision, so rounding twice changes nothing.

use dynasmrt::DynamicLabel;

use super::chunk::{A, B, Chunk, D, FOUND, T};
use super::encoding::{
    Evex, Family, VADD, VCMP, VCVT_FROM_SIGNED, VCVT_FROM_UNSIGNED, VCVT_TO_SIGNED, VCVT_TO_UNSIGNED, VCVTPD2PS,
    VCVTPS2PH, VCVTT_TO_SIGNED, VCVTT_TO_UNSIGNED, VDIV, VFPCLASS, VMAX, VMIN, VMUL, VPAND, VPOR, VSQRT, VSUB, fused,
    relation,
};
use crate::jit::plan::ir::{FloatRelation, Formula, Fused, Lanes, Lanewise};
use crate::jit::x86_64::assembler::Assembler;
use crate::jit::x86_64::float::predicate;

/// The codes of the fused instructions that compute `A = B * A + D`, and `A = B * D + A`.
const VFMADD213: u8 = 0xa8;
const VFMADD231: u8 = 0xb8;
/// The classes of `vfpclass`.
const NANS: u8 = 0x81;
const INFINITIES: u8 = 0x18;

/// Leaves a float result at the result's own width. For a chunk that it cannot compute exactly, the code jumps to
/// `fallback`, and has by then raised no flag that the guest's instruction would not.
pub fn emit(asm: &mut Assembler, plan: &Lanewise, chunk: Chunk, fallback: DynamicLabel) {
    // The codes of `vfmsub`, `vfnmadd` and `vfnmsub` follow that of `vfmadd` in steps of two.
    let signed =
        |code, signs: Fused| fused(code + 2 * u8::from(signs.negates_addend) + 4 * u8::from(signs.negates_product));
    match plan.formula {
        Formula::FloatAdd => chunk.active_op(VADD).binary(asm, A, A, B),
        Formula::FloatSubtract => chunk.active_op(VSUB).binary(asm, A, A, B),
        Formula::FloatReverseSubtract => chunk.active_op(VSUB).binary(asm, A, B, A),
        Formula::FloatMultiply => chunk.active_op(VMUL).binary(asm, A, A, B),
        Formula::FloatDivide => chunk.active_op(VDIV).binary(asm, A, A, B),
        Formula::FloatReverseDivide => chunk.active_op(VDIV).binary(asm, A, B, A),
        Formula::FloatSquareRoot => chunk.active_op(VSQRT).unary(asm, A, A),
        Formula::FloatMultiplyAccumulate(signs) => chunk.active_op(signed(VFMADD213, signs)).binary(asm, A, B, D),
        Formula::FloatMultiplyAdd(signs) => chunk.active_op(signed(VFMADD231, signs)).binary(asm, A, B, D),
        Formula::FloatToFloat => {}
        Formula::FloatMin => extreme(asm, chunk, VMIN, VPOR, fallback),
        Formula::FloatMax => extreme(asm, chunk, VMAX, VPAND, fallback),
        Formula::FloatCompare(relation) => return compare(asm, chunk, relation),
        Formula::FloatToInteger { truncates } => return to_integer(asm, chunk, plan.result, truncates, fallback),
        Formula::IntegerToFloat => {
            let is_signed = plan.first.is_some_and(Lanes::is_signed);
            chunk.active_op(if is_signed { VCVT_FROM_SIGNED } else { VCVT_FROM_UNSIGNED }).unary(asm, A, A);
        }
        _ => unreachable!("the other formulas raise no flags"),
    }
    const TO_NEAREST: u8 = 0;
    match (chunk.lane_bytes, plan.result.bytes) {
        (4, 2) => Evex::new(VCVTPS2PH, chunk.size()).zeroing(chunk.active).with(TO_NEAREST).unary(asm, A, A),
        (8, 4) => Evex::new(VCVTPD2PS, chunk.size()).zeroing(chunk.active).unary(asm, A, A),
        _ => {}
    }
    // The host's NaNs have other bits. Only a half is too small for some integers.
    if plan.formula.is_float_arithmetic() || plan.formula == Formula::IntegerToFloat && plan.result.bytes == 2 {
        find_special(asm, chunk.at_width(plan.result.bytes), plan.tests_finite);
        FOUND.jump_if_any(asm, fallback);
    }
}

/// Sets `FOUND` to the active lanes of `A` that are NaNs, or also infinities.
fn find_special(asm: &mut Assembler, chunk: Chunk, with_infinities: bool) {
    const HALF_INFINITY: u64 = 0x7c00;
    if chunk.lane_bytes > 2 {
        let classes = if with_infinities { NANS | INFINITIES } else { NANS };
        return chunk.op(VFPCLASS).merging(chunk.active).with(classes).unary(asm, FOUND.0, A);
    }
    let (magnitude, lowest) = (chunk.splat(asm, 0x7fff), chunk.splat(asm, HALF_INFINITY + u64::from(!with_infinities)));
    chunk.op(VPAND).binary(asm, T, A, magnitude);
    chunk.compare(asm, T, relation::GREATER_OR_EQUAL, lowest, false);
}

/// Equal numbers differ at most in the sign of a zero, and the host then gives its second operand. So the result
/// combines the signs from both orders. A NaN is left to the fallback.
fn extreme(asm: &mut Assembler, chunk: Chunk, family: Family, combine_signs: Family, fallback: DynamicLabel) {
    chunk.op(VCMP).merging(chunk.active).with(predicate::UNORDERED).binary(asm, FOUND.0, A, B);
    FOUND.jump_if_any(asm, fallback);
    chunk.active_op(family).binary(asm, T, A, B);
    chunk.active_op(family).binary(asm, A, B, A);
    chunk.op(combine_signs).binary(asm, A, A, T);
}

fn compare(asm: &mut Assembler, chunk: Chunk, relation: FloatRelation) {
    let (first, second, predicate) = match relation {
        FloatRelation::Equal => (A, B, predicate::EQUAL),
        FloatRelation::NotEqual => (A, B, predicate::NOT_EQUAL),
        FloatRelation::Less => (A, B, predicate::LESS),
        FloatRelation::LessOrEqual => (A, B, predicate::LESS_OR_EQUAL),
        FloatRelation::Greater => (B, A, predicate::LESS),
        FloatRelation::GreaterOrEqual => (B, A, predicate::LESS_OR_EQUAL),
    };
    chunk.op(VCMP).merging(chunk.active).with(predicate).binary(asm, FOUND.0, first, second);
}

/// A value that may not fit is left to the fallback. The test compares bits, in which order a NaN comes after every
/// number, and a negative number after every positive one.
fn to_integer(asm: &mut Assembler, chunk: Chunk, result: Lanes, truncates: bool, fallback: DynamicLabel) {
    let highest = u64::MAX >> (64 - 8 * result.bytes + usize::from(result.is_signed()));
    let limit = if chunk.lane_bytes == 4 { (highest as f32).to_bits().into() } else { (highest as f64).to_bits() };
    let (limit, mut tested) = (chunk.splat(asm, limit), A);
    if result.is_signed() {
        let magnitude = chunk.splat(asm, u64::MAX >> (65 - 8 * chunk.lane_bytes));
        chunk.op(VPAND).binary(asm, T, A, magnitude);
        tested = T;
    }
    chunk.compare(asm, tested, relation::GREATER_OR_EQUAL, limit, false);
    FOUND.jump_if_any(asm, fallback);
    let family = match (result.is_signed(), truncates) {
        (true, false) => VCVT_TO_SIGNED,
        (true, true) => VCVTT_TO_SIGNED,
        (false, false) => VCVT_TO_UNSIGNED,
        (false, true) => VCVTT_TO_UNSIGNED,
    };
    chunk.active_op(family).unary(asm, A, A);
}
