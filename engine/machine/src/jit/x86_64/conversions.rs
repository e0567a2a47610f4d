//! Emits the scalar conversions between floats and integers, and between singles and halves.
//!
//! Each function uses `xmm0`, `xmm2`, `rax` and `rcx` for scratch, and returns the host register with its result.

use dynasmrt::DynamicLabel;
use kscript_isa::opcode::IntegerType;

use super::assembler::{Assembler, RAX};
use crate::hart::boxing;
use crate::jit::plan::ir::{Direction, Precision};

/// The modes of `vroundss`, and its bit that keeps it from raising the inexact flag.
const ROUND_DOWN: i8 = 1;
const ROUND_UP: i8 = 2;
const ROUND_TOWARD_ZERO: i8 = 3;
const QUIETLY: i8 = 8;

/// The host gives the lowest integer for a value that does not fit, so that result is declined.
pub fn to_integer(
    asm: &mut Assembler,
    precision: Precision,
    is_word: bool,
    direction: Direction,
    from: u8,
    declined: DynamicLabel,
) -> u8 {
    // A value that does not fit must not be reported as inexact too. So the flag is raised only at the end.
    let whole = match direction {
        Direction::NearestEven | Direction::TowardZero => from,
        Direction::Down => round(asm, precision, ROUND_DOWN | QUIETLY, from),
        Direction::Up => round(asm, precision, ROUND_UP | QUIETLY, from),
        Direction::NearestAway => round_halves_away(asm, precision, from, declined),
    };
    match (direction == Direction::NearestEven, is_word) {
        (false, true) => emit_float!(asm, precision, vcvttss2si / vcvttsd2si eax, Rx(whole)),
        (false, false) => emit_float!(asm, precision, vcvttss2si / vcvttsd2si rax, Rx(whole)),
        (true, true) => emit_float!(asm, precision, vcvtss2si / vcvtsd2si eax, Rx(whole)),
        (true, false) => emit_float!(asm, precision, vcvtss2si / vcvtsd2si rax, Rx(whole)),
    }
    // Only the lowest integer overflows when 1 is subtracted from it.
    if is_word {
        emit!(asm; cmp eax, 1; jo =>declined; movsxd rax, eax);
    } else {
        emit!(asm; cmp rax, 1; jo =>declined);
    }
    if whole != from {
        round(asm, precision, ROUND_TOWARD_ZERO, from);
    }
    RAX
}

fn round(asm: &mut Assembler, precision: Precision, mode: i8, from: u8) -> u8 {
    emit_float!(asm, precision, vroundss / vroundsd xmm0, Rx(from), Rx(from), mode);
    0
}

/// Adds twice the fraction, truncated, to the whole part. Each step is exact, and so raises no flag.
fn round_halves_away(asm: &mut Assembler, precision: Precision, from: u8, declined: DynamicLabel) -> u8 {
    super::float::jump_unless_finite(asm, precision, from, declined);
    round(asm, precision, ROUND_TOWARD_ZERO | QUIETLY, from);
    emit_float!(asm, precision, vsubss / vsubsd xmm2, Rx(from), xmm0);
    emit_float!(asm, precision, vaddss / vaddsd xmm2, xmm2, xmm2);
    emit_float!(asm, precision, vroundss / vroundsd xmm2, xmm2, xmm2, ROUND_TOWARD_ZERO | QUIETLY);
    emit_float!(asm, precision, vaddss / vaddsd xmm0, xmm0, xmm2);
    0
}

/// The host converts only signed integers, so an unsigned one with all 64 bits in use is declined.
pub fn from_integer(
    asm: &mut Assembler,
    precision: Precision,
    source: IntegerType,
    must_be_exact: bool,
    from: u8,
    declined: DynamicLabel,
) -> u8 {
    match source {
        IntegerType::I32 => emit!(asm; movsxd rax, Rd(from)),
        IntegerType::U32 => emit!(asm; mov eax, Rd(from)),
        IntegerType::I64 => emit!(asm; mov rax, Rq(from)),
        IntegerType::U64 => emit!(asm; mov rax, Rq(from); test rax, rax; js =>declined),
    }
    if must_be_exact {
        let digits = if precision == Precision::Single { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        // The bits above those digits must all be copies of the sign.
        emit!(asm; mov rcx, rax; sar rcx, digits as i8; inc rcx; cmp rcx, 1; ja =>declined);
    }
    // The register is filled with ones first, and those that the result leaves are a single's box.
    emit!(asm; vpcmpeqd xmm0, xmm0, xmm0);
    emit_float!(asm, precision, vcvtsi2ss / vcvtsi2sd xmm0, xmm0, rax);
    0
}

/// A NaN and an infinity are declined.
pub fn from_half(asm: &mut Assembler, from: u8, declined: DynamicLabel) -> u8 {
    super::float::test_boxing(asm, from, 2, declined);
    let ones = asm.splat(8, boxing(32));
    emit!(asm
        ; vmovd eax, Rx(from)
        ; movzx eax, ax
        ; vmovd xmm0, eax
        ; not eax
        ; test eax, 0x7c00
        ; jz =>declined
        ; vcvtph2ps xmm0, xmm0
        ; vpor xmm0, xmm0, [=>ones]
    );
    0
}

/// A result that is a NaN or an infinity is declined.
pub fn to_half(asm: &mut Assembler, from: u8, declined: DynamicLabel) -> u8 {
    const TO_NEAREST: i8 = 0;
    let (lowest_lane, ones) = (asm.constant(4, |lane| if lane == 0 { u64::MAX } else { 0 }), asm.splat(8, boxing(16)));
    emit!(asm
        ; vpand xmm0, Rx(from), [=>lowest_lane]
        ; vcvtps2ph xmm0, xmm0, TO_NEAREST
        ; vmovd eax, xmm0
        ; not eax
        ; test eax, 0x7c00
        ; jz =>declined
        ; vpor xmm0, xmm0, [=>ones]
    );
    0
}
