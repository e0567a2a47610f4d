//! The scalar floating-point instructions, other than loads and stores.
//!
//! A float's type here is its bits: `u16`, `u32` or `u64`. Most instructions try the host's floating point first, and
//! repeat the formula in softfloat if that cannot vouch for the result and its flags.

use std::cmp::Ordering;

use kscript_isa::Format;
use kscript_isa::opcode::{self, IntegerType, Precision};

use super::dispatch::threaded;
use super::op::Threaded;
use super::{Op, Step};
use crate::arithmetic::float::{Float, HardFloat, Rounding, SoftFloat, classify, flag};
use crate::arithmetic::lane::Lane;
use crate::hart::Core;
use crate::memory::Memory;

pub(super) const RESERVED_ROUNDING: &str = "the rounding mode is reserved";

/// The value of an instruction's rounding field that selects the mode in `frm`.
const DYNAMIC: u8 = 7;

/// The instruction's rounding mode, or `None` if that is reserved.
#[inline(always)]
fn rounding(core: &Core, op: &Op) -> Option<Rounding> {
    Rounding::decode(if op.rounding == DYNAMIC { core.frm } else { op.rounding })
}

/// Runs `work` in softfloat, and records the flags that it raises.
#[inline(never)]
fn in_softfloat(core: &mut Core, op: &Op, work: impl FnOnce(&mut Core, &Op, &SoftFloat)) -> Step {
    let mode = rounding(core, op).ok_or_else(|| op.illegal(core, RESERVED_ROUNDING))?;
    let fp = SoftFloat::new(mode, core.fflags);
    work(core, op, &fp);
    core.fflags = fp.flags();
    Ok(())
}

/// An instruction's source registers, read as floats of type `F`. `x` is `rs1` read as an integer register.
struct Sources<F> {
    a: F,
    b: F,
    c: F,
    x: u64,
}

impl<F: Float> Sources<F> {
    /// Reads all four. The compiler drops the reads that a formula does not use.
    #[inline(always)]
    fn read(core: &Core, op: &Op) -> Self {
        Self { a: core.float(op.rs1), b: core.float(op.rs2), c: core.float(op.rs3()), x: core.x(op.rs1) }
    }
}

/// Evaluates a formula. It names the arithmetic first, and then the fields of [`Sources`] that it uses, where `F` is
/// whatever type has that name at the place of use.
macro_rules! evaluate {
    ($core:ident, $op:ident, $arithmetic:expr, |$fp:pat_param, $($source:ident),*| $result:expr) => {{
        let $fp = $arithmetic;
        let Sources { $($source,)* .. } = Sources::<F>::read($core, $op);
        $result
    }};
}

/// Makes a handler that evaluates a formula in softfloat, and stores the result with the core's method `$set`.
macro_rules! softfloat {
    ($set:ident, $($formula:tt)*) => { threaded(|core, _, op| softfloat_step!(core, op, $set, $($formula)*)) };
}

macro_rules! softfloat_step {
    ($core:ident, $op:ident, $set:ident, $($formula:tt)*) => {
        in_softfloat($core, $op, |core, op, fp| {
            let result = evaluate!(core, op, fp, $($formula)*);
            core.$set(op.rd, result);
        })
    };
}

/// Makes a handler like that of `softfloat!`, but which tries the host's floating point first.
macro_rules! hardfloat {
    ($set:ident, $($formula:tt)*) => {
        threaded(|core, _, op| match core.host.0 {
            None => softfloat_step!(core, op, $set, $($formula)*),
            Some(simd) => simd.run(core, op, #[inline(always)] |core, op| {
                if let Some(mode) = rounding(core, op) {
                    // The usual state has a copy of the formula to itself, in which the tests for exactness fold away.
                    let is_usual = mode == Rounding::NearestEven && core.fflags & flag::INEXACT != 0;
                    let (result, needs_softfloat) = if is_usual {
                        let fp = HardFloat::new(Rounding::NearestEven, flag::INEXACT);
                        (evaluate!(core, op, &fp, $($formula)*), fp.needs_softfloat())
                    } else {
                        let fp = HardFloat::new(mode, core.fflags);
                        (evaluate!(core, op, &fp, $($formula)*), fp.needs_softfloat())
                    };
                    if !needs_softfloat {
                        core.$set(op.rd, result);
                        return Ok(());
                    }
                }
                softfloat_step!(core, op, $set, $($formula)*)
            }),
        })
    };
}

pub(super) fn handler(opcode: opcode::Float, precision: Precision) -> Threaded {
    match precision {
        Precision::Half => of_type::<u16>(opcode),
        Precision::Single => of_type::<u32>(opcode),
        Precision::Double => of_type::<u64>(opcode),
    }
}

fn of_type<F: Float>(opcode: opcode::Float) -> Threaded {
    use opcode::Float::*;
    match opcode {
        Fmadd => hardfloat!(set_float, |fp, a, b, c| fp.fma(a, b, c)),
        Fmsub => hardfloat!(set_float, |fp, a, b, c| fp.fma(a, b, c.negated())),
        Fnmsub => hardfloat!(set_float, |fp, a, b, c| fp.fma(a.negated(), b, c)),
        Fnmadd => hardfloat!(set_float, |fp, a, b, c| fp.fma(a.negated(), b, c.negated())),
        Fadd => hardfloat!(set_float, |fp, a, b| fp.add(a, b)),
        Fsub => hardfloat!(set_float, |fp, a, b| fp.add(a, b.negated())),
        Fmul => hardfloat!(set_float, |fp, a, b| fp.mul(a, b)),
        Fdiv => hardfloat!(set_float, |fp, a, b| fp.div(a, b)),
        Fsqrt => hardfloat!(set_float, |fp, a| fp.sqrt(a)),
        Fmin => hardfloat!(set_float, |fp, a, b| fp.min(a, b)),
        Fmax => hardfloat!(set_float, |fp, a, b| fp.max(a, b)),
        Fminm => softfloat!(set_float, |fp, a, b| fp.unless_nan(a, b, fp.min(a, b))),
        Fmaxm => softfloat!(set_float, |fp, a, b| fp.unless_nan(a, b, fp.max(a, b))),
        Fsgnj => hardfloat!(set_float, |_, a, b| a.with_sign(b)),
        Fsgnjn => hardfloat!(set_float, |_, a, b| a.with_sign(b.negated())),
        Fsgnjx => hardfloat!(set_float, |_, a, b| a.with_sign(F::truncated(a.extended() ^ b.extended()))),
        Fround => softfloat!(set_float, |fp, a| fp.round_to_whole(a, false)),
        Froundnx => softfloat!(set_float, |fp, a| fp.round_to_whole(a, true)),

        Fle => hardfloat!(set_x, |fp, a, b| u64::from(fp.le(a, b))),
        Flt => hardfloat!(set_x, |fp, a, b| u64::from(fp.lt(a, b))),
        Feq => hardfloat!(set_x, |fp, a, b| u64::from(fp.eq(a, b))),
        Fleq => softfloat!(set_x, |fp, a, b| u64::from(fp.compare(a, b).is_some_and(Ordering::is_le))),
        Fltq => softfloat!(set_x, |fp, a, b| u64::from(fp.compare(a, b).is_some_and(Ordering::is_lt))),
        Fclass => softfloat!(set_x, |_, a| classify(a)),

        FcvtFromFloat(Precision::Half) => convert::<u16, F>(),
        FcvtFromFloat(Precision::Single) => convert::<u32, F>(),
        FcvtFromFloat(Precision::Double) => convert::<u64, F>(),
        // A 32-bit result is sign-extended, even an unsigned one.
        FcvtToInteger(IntegerType::I32) => hardfloat!(set_x, |fp, a| fp.integer_of::<F, i32>(a) as u64),
        FcvtToInteger(IntegerType::U32) => hardfloat!(set_x, |fp, a| fp.integer_of::<F, u32>(a) as i32 as u64),
        FcvtToInteger(IntegerType::I64) => hardfloat!(set_x, |fp, a| fp.integer_of::<F, i64>(a) as u64),
        FcvtToInteger(IntegerType::U64) => hardfloat!(set_x, |fp, a| fp.integer_of::<F, u64>(a)),
        FcvtFromInteger(IntegerType::I32) => hardfloat!(set_float, |fp, x| fp.float_of::<i32, F>(x as i32)),
        FcvtFromInteger(IntegerType::U32) => hardfloat!(set_float, |fp, x| fp.float_of::<u32, F>(x as u32)),
        FcvtFromInteger(IntegerType::I64) => hardfloat!(set_float, |fp, x| fp.float_of::<i64, F>(x as i64)),
        FcvtFromInteger(IntegerType::U64) => hardfloat!(set_float, |fp, x| fp.float_of::<u64, F>(x)),
        FcvtToBf16 => threaded(convert_to_bfloat16),
        FcvtFromBf16 => threaded(convert_from_bfloat16),
        Fcvtmod => softfloat!(set_x, |fp, a| fp.truncate_modular(a.extended()).extended()),

        Fli => threaded(load_constant::<F>),
        FmvToInteger => threaded(move_to_integer::<F>),
        FmvFromInteger => threaded(move_from_integer::<F>),
        Fmvh => softfloat!(set_x, |_, a| a.extended() >> 32),
        Fmvp => threaded(move_from_pair),
    }
}

/// Makes the handler that converts from `F` to `To`.
fn convert<F: Float, To: Float>() -> Threaded {
    hardfloat!(set_float, |fp, a| fp.convert::<F, To>(a))
}

fn convert_to_bfloat16(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    in_softfloat(core, op, |core, op, fp| {
        let bits = core.float::<u32>(op.rs1).into();
        core.set_float(op.rd, fp.reformat(Format::SINGLE, Format::BFLOAT16, bits, fp.mode) as u16);
    })
}

fn convert_from_bfloat16(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    in_softfloat(core, op, |core, op, fp| {
        // A value that is not NaN-boxed stands for bfloat16's own NaN. Half precision's NaN is a number in bfloat16.
        let bits = core.unboxed(op.rs1, 16, Format::BFLOAT16.canonical_nan());
        core.set_float(op.rd, fp.reformat(Format::BFLOAT16, Format::SINGLE, bits, fp.mode) as u32);
    })
}

/// Copies the register's low bits and sign-extends them, whether or not they are NaN-boxed.
fn move_to_integer<F: Float>(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    let unused_bits = 64 - F::WIDTH;
    let at_top = (core.f[usize::from(op.rs1) % 32] << unused_bits) as i64;
    core.set_x(op.rd, (at_top >> unused_bits) as u64);
    Ok(())
}

fn move_from_integer<F: Float>(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    core.set_float(op.rd, F::truncated(core.x(op.rs1)));
    Ok(())
}

/// Builds a double from two 32-bit integer registers, with `rs1` as the low half.
fn move_from_pair(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    core.set_float(op.rd, core.x_unsigned(op.rs1) | core.x(op.rs2) << 32);
    Ok(())
}

fn load_constant<F: Float>(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    core.set_float(op.rd, constant::<F>(op.rs1));
    Ok(())
}

/// Gives one of the 32 constants that `fli` can load.
fn constant<F: Float>(index: u8) -> F {
    let power_of_two = |exponent: i32| f64::from_bits(((1023 + exponent) as u64) << 52);
    let value = match i32::from(index) {
        0 => -1.0,
        // This is the smallest normal number, which depends on the format.
        1 => return F::truncated(1 << F::FORMAT.fraction_bits),
        n @ 2..=7 => power_of_two([-16, -15, -8, -7, -4, -3][n as usize - 2]),
        // These run from 0.25 to 3, with four even steps between one power of two and the next.
        n @ 8..=22 => power_of_two(n / 4 - 4) * f64::from(4 + n % 4) / 4.0,
        n @ 23..=29 => power_of_two([2, 3, 4, 7, 8, 15, 16][n as usize - 23]),
        30 => f64::INFINITY,
        _ => f64::NAN,
    };
    SoftFloat::new(Rounding::NearestEven, 0).convert(value.to_bits())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fli_loads_the_specifications_constants() {
        let singles = [1, 8, 13, 16, 22, 29].map(|index| f32::from_bits(constant(index)));
        assert_eq!(singles, [f32::MIN_POSITIVE, 0.25, 0.625, 1.0, 3.0, 65536.0]);
        assert_eq!(constant::<u16>(29), 0x7c00, "65536 is infinite in half precision");
    }
}
