//! The rows of F, D, Zfh, Zfa and Zfbfmin.

use std::cmp::Ordering;

use super::Operand::{F as FReg, None, X};
use super::{Encoding, Floats, Flow, Form, Immediate, Op, Operand, Step, Table, access};
use crate::Xlen;
use crate::hart::Core;
use crate::interpreter::ieee::{Exact, Float, Format, Quick, Rounding};
use crate::interpreter::lane::Lane;

pub(super) const RESERVED_ROUNDING: &str = "the rounding mode is reserved";

/// Runs a formula in integer arithmetic.
#[inline(never)]
fn exactly(core: &mut Core, op: &Op, formula: impl FnOnce(&mut Core, &Op, &Exact)) -> Step {
    let mode = rounding(core, op).ok_or_else(|| op.illegal(core, RESERVED_ROUNDING))?;
    let exact = Exact::new(mode, core.fflags);
    formula(core, op, &exact);
    core.fflags = exact.flags();
    Ok(())
}

#[inline(always)]
fn rounding(core: &Core, op: &Op) -> Option<Rounding> {
    Rounding::decode(if op.rounding == 7 { core.frm } else { op.rounding })
}

/// A handler that stores `$result` with the method `$set`. The formula sees the arithmetic `$e`, the
/// float sources `$a`, `$b` and `$c` of type `F`, and the integer source `$x`.
macro_rules! handler {
    (exact, $set:ident, $names:tt, $result:expr) => {
        |core, _, op| handler!(@exactly core, op, $set, $names, $result)
    };
    (quick, $set:ident, $names:tt, $result:expr) => {
        |core, _, op| match core.host.0 {
            Option::None => handler!(@exactly core, op, $set, $names, $result),
            Some(simd) => simd.run(core, op, #[inline(always)] |core, op| {
                if let Some(mode) = rounding(core, op) {
                    // The usual case is spelled out so that its tests for exactness fold away.
                    let usual = mode == Rounding::NearestEven && core.fflags & crate::interpreter::ieee::flag::INEXACT != 0;
                    let (result, doubt) = if usual {
                        let quick = Quick::new(Rounding::NearestEven, crate::interpreter::ieee::flag::INEXACT);
                        (handler!(@formula core, op, &quick, $names, $result), quick.in_doubt())
                    } else {
                        let quick = Quick::new(mode, core.fflags);
                        (handler!(@formula core, op, &quick, $names, $result), quick.in_doubt())
                    };
                    if !doubt {
                        core.$set(op.rd, result);
                        return Ok(());
                    }
                }
                handler!(@exactly core, op, $set, $names, $result)
            }),
        }
    };
    (@exactly $core:ident, $op:ident, $set:ident, $names:tt, $result:expr) => {
        exactly($core, $op, |core, op, exact| {
            let result = handler!(@formula core, op, exact, $names, $result);
            core.$set(op.rd, result);
        })
    };
    (@formula $core:ident, $op:ident, $arithmetic:expr, ($e:ident, $a:ident, $b:ident, $c:ident, $x:ident), $result:expr) => {{
        #[allow(unused_variables)]
        let ($e, $x, $a, $b, $c): (_, u64, F, F, F) = (
            $arithmetic,
            $core.x($op.rs1),
            $core.float($op.rs1),
            $core.float($op.rs2),
            $core.float(($op.word >> 27) as u8),
        );
        $result
    }};
}

/// Rows whose name is a format string. A row rounds if its encoding leaves `funct3` open.
macro_rules! rows {
    ($table:ident, $speed:ident, $set:ident, $form:expr, $flow:ident, $names:tt
     $($name:literal $encoding:expr => $result:expr;)*) => {$(
        let encoding: Encoding = $encoding;
        let form = Form { rounds: encoding.mask & 0x7000 == 0, ..$form };
        $table.scalar(format!($name), encoding, form, Flow::$flow, handler!($speed, $set, $names, $result));
    )*};
}

/// A format's letter in mnemonics, and its code in the `fmt` field.
fn naming<F: Float>() -> (char, u32) {
    match F::WIDTH {
        16 => ('h', 2),
        32 => ('s', 0),
        _ => ('d', 1),
    }
}

fn op_fp<F: Float>(funct5: u32) -> Encoding {
    Encoding::opcode(0x53).with(27, 5, funct5).with(25, 2, naming::<F>().1)
}

/// The `fmt` field names the result's format, and a conversion has its source's in `rs2`.
pub(super) fn formats(encoding: Encoding, form: Form, flow: Flow) -> Floats {
    let named = |fmt: u32| [Format::SINGLE, Format::DOUBLE, Format::HALF, Format::HALF][fmt as usize & 3];
    let (fmt, converts) = (named(encoding.bits >> 25), encoding.bits & 0xf800_007f == 0x4000_0053);
    let (source, result) = match encoding.bits >> 20 & 31 {
        from @ 0..=2 if converts => (named(from), fmt),
        6 if converts => (Format::BRAIN, fmt),
        8 if converts => (Format::SINGLE, Format::BRAIN),
        _ => (fmt, fmt),
    };
    let of = |operand, format| (operand == FReg && matches!(flow, Flow::Float | Flow::Compare)).then_some(format);
    Floats { source: of(form.rs1, source), result: of(form.rd, result) }
}

const fn unary(rd: Operand, rs1: Operand) -> Form {
    Form::new(rd, rs1, None)
}

pub(super) fn declare(table: &mut Table, xlen: Xlen) {
    for_format::<u16>(table, xlen);
    for_format::<u32>(table, xlen);
    for_format::<u64>(table, xlen);
    conversion::<u16, u32>(table);
    conversion::<u16, u64>(table);
    conversion::<u32, u16>(table);
    conversion::<u32, u64>(table);
    conversion::<u64, u16>(table);
    conversion::<u64, u32>(table);
    single_formats(table, xlen);
}

fn for_format<F: Float>(table: &mut Table, xlen: Xlen) {
    arithmetic::<F>(table);
    moves::<F>(table, xlen);
    integer_conversions::<F, i32>(table, "w", 0);
    integer_conversions::<F, u32>(table, "wu", 1);
    if xlen == Xlen::Rv64 {
        integer_conversions::<F, i64>(table, "l", 2);
        integer_conversions::<F, u64>(table, "lu", 3);
    }
}

fn arithmetic<F: Float>(table: &mut Table) {
    let (s, fmt) = naming::<F>();
    let (op, binary) = (op_fp::<F>, Form::new(FReg, FReg, FReg));
    let fused = |opcode| Encoding::opcode(opcode).with(25, 2, fmt);
    rows! { table, quick, set_float, Form { rs3: FReg, ..binary }, Float, (e, a, b, c, x)
        "fmadd.{s}" fused(0x43) => e.fma(a, b, c);
        "fmsub.{s}" fused(0x47) => e.fma(a, b, c.negated());
        "fnmsub.{s}" fused(0x4b) => e.fma(a.negated(), b, c);
        "fnmadd.{s}" fused(0x4f) => e.fma(a.negated(), b, c.negated());
    }
    rows! { table, quick, set_float, binary, Float, (e, a, b, c, x)
        "fadd.{s}" op(0x00) => e.add(a, b);
        "fsub.{s}" op(0x01) => e.add(a, b.negated());
        "fmul.{s}" op(0x02) => e.mul(a, b);
        "fdiv.{s}" op(0x03) => e.div(a, b);
        "fmin.{s}" op(0x05).funct3(0) => e.min(a, b);
        "fmax.{s}" op(0x05).funct3(1) => e.max(a, b);
    }
    rows! { table, quick, set_float, binary, Bitwise, (e, a, b, c, x)
        "fsgnj.{s}" op(0x04).funct3(0) => a.with_sign(b);
        "fsgnjn.{s}" op(0x04).funct3(1) => a.with_sign(b.negated());
        "fsgnjx.{s}" op(0x04).funct3(2) => a.with_sign(F::truncated(a.extended() ^ b.extended()));
    }
    rows! { table, exact, set_float, binary, Float, (e, a, b, c, x)
        "fminm.{s}" op(0x05).funct3(2) => e.unless_nan(a, b, e.min(a, b));
        "fmaxm.{s}" op(0x05).funct3(3) => e.unless_nan(a, b, e.max(a, b));
    }
    rows! { table, quick, set_float, unary(FReg, FReg), Float, (e, a, b, c, x)
        "fsqrt.{s}" op(0x0b).rs2(0) => e.sqrt(a);
    }
    rows! { table, exact, set_float, unary(FReg, FReg), Float, (e, a, b, c, x)
        "fround.{s}" op(0x08).rs2(4) => e.round_to_whole(a, false);
        "froundnx.{s}" op(0x08).rs2(5) => e.round_to_whole(a, true);
    }
    rows! { table, quick, set_x, Form::new(X, FReg, FReg), Compare, (e, a, b, c, x)
        "fle.{s}" op(0x14).funct3(0) => u64::from(e.le(a, b));
        "flt.{s}" op(0x14).funct3(1) => u64::from(e.lt(a, b));
        "feq.{s}" op(0x14).funct3(2) => u64::from(e.eq(a, b));
    }
    rows! { table, exact, set_x, Form::new(X, FReg, FReg), Compare, (e, a, b, c, x)
        "fleq.{s}" op(0x14).funct3(4) => u64::from(e.compare(a, b).is_some_and(Ordering::is_le));
        "fltq.{s}" op(0x14).funct3(5) => u64::from(e.compare(a, b).is_some_and(Ordering::is_lt));
    }
    rows! { table, exact, set_x, unary(X, FReg), Compare, (e, a, b, c, x)
        "fclass.{s}" op(0x1c).funct3(1).rs2(0) => F::FORMAT.classify(a.extended());
    }
}

fn moves<F: Float>(table: &mut Table, xlen: Xlen) {
    let (s, _) = naming::<F>();
    let (size, width) = (if s == 's' { 'w' } else { s }, F::WIDTH.ilog2() - 3);
    let form = unary(FReg, X).with(Immediate::I).moving(size_of::<F>());
    table.scalar(format!("fl{size}"), Encoding::opcode(0x07).funct3(width), form, Flow::Load, |core, memory, op| {
        access::load(core.xlen, core, memory, op, Core::set_float::<F>)
    });
    // Stores and moves take the low bits as they are, boxed or not.
    let form = Form::new(None, X, FReg).with(Immediate::S).moving(size_of::<F>());
    table.scalar(format!("fs{size}"), Encoding::opcode(0x27).funct3(width), form, Flow::Store, |core, memory, op| {
        access::store(core.xlen, core, memory, op, F::truncated(core.f[usize::from(op.rs2) % 32]))
    });
    let form = unary(FReg, None).with(Immediate::Unsigned5);
    table.scalar(format!("fli.{s}"), op_fp::<F>(0x1e).funct3(0).rs2(1), form, Flow::Copy, |core, _, op| {
        core.set_float(op.rd, constant::<F>(op.rs1));
        Ok(())
    });
    if F::WIDTH <= xlen.bits() {
        let encoding = |funct5| op_fp::<F>(funct5).funct3(0).rs2(0);
        table.scalar(format!("fmv.x.{size}"), encoding(0x1c), unary(X, FReg), Flow::Copy, |core, _, op| {
            let spare = 64 - F::WIDTH;
            core.set_x(op.rd, ((core.f[usize::from(op.rs1) % 32] << spare) as i64 >> spare) as u64);
            Ok(())
        });
        table.scalar(format!("fmv.{size}.x"), encoding(0x1e), unary(FReg, X), Flow::Copy, |core, _, op| {
            core.set_float(op.rd, F::truncated(core.x(op.rs1)));
            Ok(())
        });
    }
}

/// The constant that `fli` loads.
fn constant<F: Float>(index: u8) -> F {
    let power = |exponent: i32| f64::from_bits(((1023 + exponent) as u64) << 52);
    let value = match i32::from(index) {
        0 => -1.0,
        1 => return F::truncated(1 << F::FORMAT.fraction_bits),
        n @ 2..=7 => power([-16, -15, -8, -7, -4, -3][n as usize - 2]),
        // From 0.25 to 3 in steps of a quarter of each power of two.
        n @ 8..=22 => power(n / 4 - 4) * f64::from(4 + n % 4) / 4.0,
        n @ 23..=29 => power([2, 3, 4, 7, 8, 15, 16][n as usize - 23]),
        30 => f64::INFINITY,
        _ => f64::NAN,
    };
    Exact::new(Rounding::NearestEven, 0).convert(value.to_bits())
}

fn conversion<F: Float, G: Float>(table: &mut Table) {
    let ((from, fmt), (to, _)) = (naming::<F>(), naming::<G>());
    rows! { table, quick, set_float, unary(FReg, FReg), Float, (e, a, b, c, x)
        "fcvt.{to}.{from}" op_fp::<G>(0x08).rs2(fmt) => e.convert::<F, G>(a);
    }
}

fn integer_conversions<F: Float, I: Lane>(table: &mut Table, integer: &str, selector: u32) {
    let (s, _) = naming::<F>();
    // A 32-bit result is sign-extended, even an unsigned one.
    fn extend<I: Lane>(value: I) -> u64 {
        if I::WIDTH == 32 { value.extended() as i32 as u64 } else { value.extended() }
    }
    rows! { table, quick, set_x, unary(X, FReg), Float, (e, a, b, c, x)
        "fcvt.{integer}.{s}" op_fp::<F>(0x18).rs2(selector) => extend(e.integer_of::<F, I>(a));
    }
    rows! { table, quick, set_float, unary(FReg, X), Float, (e, a, b, c, x)
        "fcvt.{s}.{integer}" op_fp::<F>(0x1a).rs2(selector) => e.float_of::<I, F>(I::truncated(x));
    }
}

/// The instructions that exist for one format only.
fn single_formats(table: &mut Table, xlen: Xlen) {
    {
        type F = u32;
        rows! { table, exact, set_float, unary(FReg, FReg), Float, (e, a, b, c, x)
            "fcvt.bf16.s" op_fp::<u16>(0x08).rs2(8) => e.reformat(Format::SINGLE, Format::BRAIN, a.into(), e.mode) as u16;
        }
    }
    // Half precision's canonical NaN is a number in bf16, so this one unboxes for itself.
    let form = Form { rounds: true, ..unary(FReg, FReg) };
    table.scalar("fcvt.s.bf16", op_fp::<u32>(0x08).rs2(6), form, Flow::Float, |core, _, op| {
        exactly(core, op, |core, op, e| {
            let bits = core.unboxed(op.rs1, 16, Format::BRAIN.canonical_nan());
            core.set_float(op.rd, e.reformat(Format::BRAIN, Format::SINGLE, bits, e.mode) as u32);
        })
    });
    type F = u64;
    rows! { table, exact, set_x, unary(X, FReg), Float, (e, a, b, c, x)
        "fcvtmod.w.d" op_fp::<F>(0x18).rs2(8).funct3(1) => e.truncate_modular(a).extended();
    }
    if xlen == Xlen::Rv32 {
        rows! { table, exact, set_x, unary(X, FReg), Copy, (e, a, b, c, x)
            "fmvh.x.d" op_fp::<F>(0x1c).rs2(1).funct3(0) => a >> 32;
        }
        table.scalar("fmvp.d.x", op_fp::<F>(0x16).funct3(0), Form::new(FReg, X, X), Flow::Copy, |core, _, op| {
            core.set_float(op.rd, core.x_unsigned(op.rs1) | core.x(op.rs2) << 32);
            Ok(())
        });
    }
}
