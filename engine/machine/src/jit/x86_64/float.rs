//! Emits scalar floating point. It uses `xmm0` to `xmm2`, `rax` and `rcx` for scratch.
//!
//! A host register holds all 64 bits of a guest's float register. A scalar instruction on singles passes on the upper
//! bits of its first source, so a NaN-boxed source gives a NaN-boxed result at no cost.

use dynasmrt::DynamicLabel;

use super::assembler::{Assembler, RAX, RCX};
use super::registers::Registers;
use super::{conversions, stubs};
use crate::hart::boxing;
use crate::jit::plan::ir::{Comparison, Float, FloatOperation, FloatSource, Fused, Position, Precision, SignInjection};

const CANONICAL_SINGLE_NAN: u64 = boxing(32) | 0x7fc0_0000;
const CANONICAL_DOUBLE_NAN: u64 = 0x7ff8 << 48;

/// The predicates of the host's comparisons. They signal for the same NaNs as RISC-V's comparisons do.
pub mod predicate {
    pub const EQUAL: u8 = 0;
    pub const LESS: u8 = 1;
    pub const LESS_OR_EQUAL: u8 = 2;
    pub const UNORDERED: u8 = 3;
    pub const NOT_EQUAL: u8 = 4;
}

/// Declines unless `frm` says to round to nearest, which is the host's mode.
pub fn test_rounding_mode(asm: &mut Assembler, declined: DynamicLabel) {
    emit!(asm; cmp BYTE [rbx + core_field!(frm)], 0; jne =>declined);
}

/// Returns a host register with a source's value, which is loaded into `scratch` if none has it.
pub fn read_source(
    asm: &mut Assembler,
    registers: &Registers,
    source: FloatSource,
    scratch: u8,
    declined: DynamicLabel,
) -> u8 {
    let host = registers.read_f(asm, source.register, scratch);
    if source.tests_boxing {
        test_boxing(asm, host, 4, declined);
    }
    host
}

/// Declines unless a host register has a NaN-boxed value of this size.
pub fn test_boxing(asm: &mut Assembler, host: u8, bytes: u32, declined: DynamicLabel) {
    let upper_bits = asm.constant(8, |lane| if lane == 0 { boxing(8 * bytes) } else { 0 });
    emit!(asm; vptest Rx(host), [=>upper_bits]; jnc =>declined);
}

/// NaN-boxes the low `bytes` of a host register in place, and writes them to a float register.
pub fn write_boxed(asm: &mut Assembler, registers: &Registers, rd: u8, from: u8, bytes: usize) {
    if bytes < 8 {
        let ones = asm.splat(8, boxing(8 * bytes as u32));
        emit!(asm; vpor Rx(from), Rx(from), [=>ones]);
    }
    registers.write_f(asm, rd, from);
}

pub fn move_from_float(asm: &mut Assembler, registers: &Registers, rd: u8, rs1: u8, bytes: usize) {
    let (from, to) = (registers.read_f(asm, rs1, 0), registers.x_destination(rd));
    emit!(asm; vmovq Rq(to), Rx(from));
    match bytes {
        2 => emit!(asm; movsx Rq(to), Rw(to)),
        4 => emit!(asm; movsxd Rq(to), Rd(to)),
        _ => {}
    }
    registers.write_x(asm, rd, to);
}

pub fn move_to_float(asm: &mut Assembler, registers: &Registers, rd: u8, rs1: u8, bytes: usize) {
    let from = registers.read_x(asm, rs1, RAX);
    emit!(asm; vmovq xmm0, Rq(from));
    write_boxed(asm, registers, rd, 0, bytes);
}

pub fn emit(asm: &mut Assembler, registers: &Registers, instruction: &Float, position: Position) {
    let declined = stubs::decline(asm, position);
    if instruction.tests_rounding_mode {
        test_rounding_mode(asm, declined);
    }
    // Only a third source is loaded into `xmm0`, so that one is otherwise free for the result.
    let mut sources = [1, 2, 0];
    for (host, &source) in sources.iter_mut().zip(&instruction.sources) {
        *host = read_source(asm, registers, source, *host, declined);
    }
    let ([a, b, _], precision) = (sources, instruction.precision);

    macro_rules! arithmetic {
        ($single:ident / $double:ident) => {{
            // An instruction that may yet be declined must leave its sources as they are.
            let to = if instruction.tests_finite { 0 } else { registers.f_destination(instruction.rd) };
            emit_float!(asm, precision, $single / $double Rx(to), Rx(a), Rx(b));
            canonicalize_nan(asm, instruction, to, declined)
        }};
    }
    /// Equal numbers differ at most in the sign of a zero, and the host then gives its second operand. So the result
    /// combines the signs from both orders. A NaN is declined.
    macro_rules! extreme {
        ($single:ident / $double:ident, $combine_signs:ident) => {{
            emit_float!(asm, precision, vucomiss / vucomisd Rx(a), Rx(b));
            emit!(asm; jp =>declined);
            emit_float!(asm, precision, $single / $double xmm0, Rx(a), Rx(b));
            emit_float!(asm, precision, $single / $double xmm1, Rx(b), Rx(a));
            emit!(asm; $combine_signs xmm0, xmm0, xmm1);
            0
        }};
    }

    let result = match instruction.operation {
        FloatOperation::Add => arithmetic!(vaddss / vaddsd),
        FloatOperation::Subtract => arithmetic!(vsubss / vsubsd),
        FloatOperation::Multiply => arithmetic!(vmulss / vmulsd),
        FloatOperation::Divide => arithmetic!(vdivss / vdivsd),
        FloatOperation::SquareRoot => {
            emit_float!(asm, precision, vsqrtss / vsqrtsd xmm0, Rx(a), Rx(a));
            canonicalize_nan(asm, instruction, 0, declined)
        }
        FloatOperation::Fused(signs) => {
            let result = fused(asm, precision, signs, sources, declined);
            if instruction.tests_finite {
                jump_unless_finite(asm, precision, result, declined);
            }
            result
        }
        FloatOperation::Min => extreme!(vminss / vminsd, vorps),
        FloatOperation::Max => extreme!(vmaxss / vmaxsd, vandps),
        FloatOperation::InjectSign(injection) => inject_sign(asm, instruction, injection, a, b),
        FloatOperation::Compare(comparison) => {
            compare(asm, precision, comparison, a, b, registers.x_destination(instruction.rd))
        }
        FloatOperation::ToInteger { is_word, direction } => {
            conversions::to_integer(asm, precision, is_word, direction, a, declined)
        }
        FloatOperation::FromInteger { rs1, source, must_be_exact } => {
            let from = registers.read_x(asm, rs1, RCX);
            conversions::from_integer(asm, precision, source, must_be_exact, from, declined)
        }
        FloatOperation::FromHalf { rs1 } => {
            let from = registers.read_f(asm, rs1, 1);
            conversions::from_half(asm, from, declined)
        }
        FloatOperation::ToHalf => conversions::to_half(asm, a, declined),
        FloatOperation::Convert => {
            // The register is filled with ones first, and those that the result leaves are a single's box.
            emit!(asm; vpcmpeqd xmm0, xmm0, xmm0);
            emit_float!(asm, precision, vcvtsd2ss / vcvtss2sd xmm0, xmm0, Rx(a));
            canonicalize_nan(asm, instruction, 0, declined)
        }
    };
    if instruction.writes_integer() {
        registers.write_x(asm, instruction.rd, result);
    } else {
        registers.write_f(asm, instruction.rd, result);
    }
}

/// Jumps if a float's exponent is all ones. It overwrites `rcx`, and raises no flag.
pub fn jump_unless_finite(asm: &mut Assembler, precision: Precision, value: u8, target: DynamicLabel) {
    match precision {
        Precision::Single => emit!(asm; vmovd ecx, Rx(value); not ecx; test ecx, 0x7f80_0000; jz =>target),
        Precision::Double => emit!(asm; vpextrd ecx, Rx(value), 1; not ecx; test ecx, 0x7ff0_0000; jz =>target),
    }
}

/// Replaces a NaN in `result`, if the plan asks for that, because the host's NaNs have other bits. Returns `result`.
fn canonicalize_nan(asm: &mut Assembler, instruction: &Float, result: u8, declined: DynamicLabel) -> u8 {
    if instruction.tests_finite {
        jump_unless_finite(asm, instruction.precision, result, declined);
    } else if instruction.canonicalizes_nan {
        let bits = match instruction.precision {
            Precision::Single => CANONICAL_SINGLE_NAN,
            Precision::Double => CANONICAL_DOUBLE_NAN,
        };
        let (nan, done) = (asm.splat(8, bits), asm.label());
        let replace = asm.cold(move |asm| emit!(asm; vmovsd Rx(result), [=>nan]; jmp =>done));
        emit_float!(asm, instruction.precision, vucomiss / vucomisd Rx(result), Rx(result));
        emit!(asm; jp =>replace; =>done);
    }
    result
}

/// The host raises no flag for infinity times zero plus a quiet NaN, so any result that is a NaN is declined.
fn fused(asm: &mut Assembler, precision: Precision, signs: Fused, [a, b, c]: [u8; 3], declined: DynamicLabel) -> u8 {
    emit!(asm; vmovaps xmm0, Rx(c));
    match (signs.negates_product, signs.negates_addend) {
        (false, false) => emit_float!(asm, precision, vfmadd231ss / vfmadd231sd xmm0, Rx(a), Rx(b)),
        (false, true) => emit_float!(asm, precision, vfmsub231ss / vfmsub231sd xmm0, Rx(a), Rx(b)),
        (true, false) => emit_float!(asm, precision, vfnmadd231ss / vfnmadd231sd xmm0, Rx(a), Rx(b)),
        (true, true) => emit_float!(asm, precision, vfnmsub231ss / vfnmsub231sd xmm0, Rx(a), Rx(b)),
    }
    emit_float!(asm, precision, vucomiss / vucomisd xmm0, xmm0);
    emit!(asm; jp =>declined);
    0
}

/// Works out whether the sign of `a` must flip, and flips it with an exclusive or.
fn inject_sign(asm: &mut Assembler, instruction: &Float, injection: SignInjection, a: u8, b: u8) -> u8 {
    let sign = asm.splat(8, 1 << (8 * instruction.precision.bytes() - 1));
    match injection {
        SignInjection::Second if instruction.sources[0].register == instruction.sources[1].register => return a,
        SignInjection::Second => emit!(asm; vxorps xmm0, Rx(a), Rx(b); vandps xmm0, xmm0, [=>sign]),
        SignInjection::NegatedSecond => emit!(asm; vxorps xmm0, Rx(a), Rx(b); vandnps xmm0, xmm0, [=>sign]),
        SignInjection::XorOfBoth => emit!(asm; vandps xmm0, Rx(b), [=>sign]),
    }
    emit!(asm; vxorps xmm0, xmm0, Rx(a));
    0
}

fn compare(asm: &mut Assembler, precision: Precision, comparison: Comparison, a: u8, b: u8, to: u8) -> u8 {
    let predicate = match comparison {
        Comparison::Equal => predicate::EQUAL,
        Comparison::Less => predicate::LESS,
        Comparison::LessOrEqual => predicate::LESS_OR_EQUAL,
    };
    emit_float!(asm, precision, vcmpss / vcmpsd xmm0, Rx(a), Rx(b), predicate as i8);
    emit!(asm; vmovd Rd(to), xmm0; and Rd(to), 1);
    to
}
