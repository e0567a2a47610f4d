//! The lane-wise floating-point instructions.
//!
//! In a formula, `a` is the lane of `vs2`, `b` is the second operand, `d` is the destination's old lane, and `v0` is
//! the lane's choice. `fp` is the arithmetic. [`super::formula`] explains the notation.

use kscript_isa::opcode::{VectorConversion, VectorFloat};
use kscript_isa::{Format, Operand};

use super::formula::formulas;
use super::loops::LaneFormula;
use crate::arithmetic::float::{Float, Rounding, SoftFloat, classify};
use crate::arithmetic::lane::Lane;
use crate::hart::Core;
use crate::interpreter::vector::kernel::Kernels;
use crate::interpreter::{Op, Step};
use crate::memory::Memory;

pub fn kernels(opcode: VectorFloat) -> Kernels {
    use VectorFloat::*;
    formulas! { opcode, |fp, a, b, d, v0|
        hardfloat [16 32 64] {
            Vfadd(F, F) -> F: fp.add(a, b);
            Vfsub(F, F) -> F: fp.add(a, b.negated());
            Vfmin(F, F) -> F: fp.min(a, b);
            Vfmax(F, F) -> F: fp.max(a, b);
            Vfsqrt(F, No) -> F: fp.sqrt(a);
            Vmfeq(F, F) -> Bit: fp.eq(a, b);
            Vmfle(F, F) -> Bit: fp.le(a, b);
            Vmflt(F, F) -> Bit: fp.lt(a, b);
            Vmfne(F, F) -> Bit: !fp.eq(a, b);
            Vmfgt(F, F) -> Bit: fp.lt(b, a);
            Vmfge(F, F) -> Bit: fp.le(b, a);
            Vfdiv(F, F) -> F: fp.div(a, b);
            Vfrdiv(F, F) -> F: fp.div(b, a);
            Vfmul(F, F) -> F: fp.mul(a, b);
            Vfrsub(F, F) -> F: fp.add(b, a.negated());
            Vfmadd(F, F) -> F: fp.fma(b, d, a);
            Vfnmadd(F, F) -> F: fp.fma(b.negated(), d, a.negated());
            Vfmsub(F, F) -> F: fp.fma(b, d, a.negated());
            Vfnmsub(F, F) -> F: fp.fma(b.negated(), d, a);
            Vfmacc(F, F) -> F: fp.fma(b, a, d);
            Vfnmacc(F, F) -> F: fp.fma(b.negated(), a, d.negated());
            Vfmsac(F, F) -> F: fp.fma(b, a, d.negated());
            Vfnmsac(F, F) -> F: fp.fma(b.negated(), a, d);
        }
        // These only move bits, so they need no rounding mode and raise no flag.
        integer [16 32 64] {
            Vfsgnj(F, F) -> F: a.with_sign(b);
            Vfsgnjn(F, F) -> F: a.with_sign(b.negated());
            Vfsgnjx(F, F) -> F: a.with_sign(a ^ b);
            Vfmerge(F, F) -> F: if v0 { b } else { a };
            Vfmv(No, F) -> F: b;
        }
        softfloat [16 32 64] {
            Vfrsqrt7(F, No) -> F: fp.reciprocal_root_estimate(a);
            Vfrec7(F, No) -> F: fp.reciprocal_estimate(a);
            Vfclass(F, No) -> U: classify(a) as U;
        }
        hardfloat [16 32] {
            Vfwadd(F, F) -> WF: fp.add::<WF>(fp.convert(a), fp.convert(b));
            Vfwsub(F, F) -> WF: fp.add::<WF>(fp.convert(a), fp.convert(b.negated()));
            VfwaddW(WF, F) -> WF: fp.add(a, fp.convert(b));
            VfwsubW(WF, F) -> WF: fp.add(a, fp.convert(b.negated()));
            Vfwmul(F, F) -> WF: fp.mul::<WF>(fp.convert(a), fp.convert(b));
            Vfwmacc(F, F) -> WF: fp.fma(fp.convert(b), fp.convert(a), d);
            Vfwnmacc(F, F) -> WF: fp.fma(fp.convert(b.negated()), fp.convert(a), d.negated());
            Vfwmsac(F, F) -> WF: fp.fma(fp.convert(b), fp.convert(a), d.negated());
            Vfwnmsac(F, F) -> WF: fp.fma(fp.convert(b.negated()), fp.convert(a), d);
        }
        ;
        Vfwmaccbf16 => [None, Some(multiply_add_bfloat16), None, None],
        Convert(conversion) => conversion_kernels(conversion),
    }
}

fn conversion_kernels(opcode: VectorConversion) -> Kernels {
    use VectorConversion::*;
    formulas! { opcode, |fp, a, b, d, v0|
        hardfloat [16 32 64] {
            VfcvtXuF(F, No) -> U: fp.integer_of::<F, U>(a);
            VfcvtXF(F, No) -> S: fp.integer_of::<F, S>(a);
            VfcvtFXu(U, No) -> F: fp.float_of::<U, F>(a);
            VfcvtFX(S, No) -> F: fp.float_of::<S, F>(a);
            VfcvtRtzXuF(F, No) -> U: fp.truncate::<F, U>(a);
            VfcvtRtzXF(F, No) -> S: fp.truncate::<F, S>(a);
        }
        hardfloat [16 32] {
            VfwcvtXuF(F, No) -> WU: fp.integer_of::<F, WU>(a);
            VfwcvtXF(F, No) -> WS: fp.integer_of::<F, WS>(a);
            VfwcvtFF(F, No) -> WF: fp.convert::<F, WF>(a);
            VfwcvtRtzXuF(F, No) -> WU: fp.truncate::<F, WU>(a);
            VfwcvtRtzXF(F, No) -> WS: fp.truncate::<F, WS>(a);
            VfncvtFXu(WU, No) -> F: fp.float_of::<WU, F>(a);
            VfncvtFX(WS, No) -> F: fp.float_of::<WS, F>(a);
            VfncvtFF(WF, No) -> F: fp.convert::<WF, F>(a);
        }
        hardfloat [8 16 32] {
            VfwcvtFXu(U, No) -> WF: fp.float_of::<U, WF>(a);
            VfwcvtFX(S, No) -> WF: fp.float_of::<S, WF>(a);
            VfncvtXuF(WF, No) -> U: fp.integer_of::<WF, U>(a);
            VfncvtXF(WF, No) -> S: fp.integer_of::<WF, S>(a);
            VfncvtRtzXuF(WF, No) -> U: fp.truncate::<WF, U>(a);
            VfncvtRtzXF(WF, No) -> S: fp.truncate::<WF, S>(a);
        }
        softfloat [16 32] {
            VfncvtRodFF(WF, No) -> F:
                fp.reformat(WF::FORMAT, F::FORMAT, a.extended(), Rounding::Odd) as F;
        }
        softfloat [16] {
            Vfwcvtbf16FF(B, No) -> WF: widen_bfloat16(fp, a.into());
            Vfncvtbf16FF(WF, No) -> B: fp.reformat(Format::SINGLE, Format::BFLOAT16, a.into(), fp.mode) as B;
        }
    }
}

fn widen_bfloat16(fp: &SoftFloat, bits: u64) -> u32 {
    fp.reformat(Format::BFLOAT16, Format::SINGLE, bits, fp.mode) as u32
}

/// `vfwmaccbf16` has a kernel of its own because of its scalar operand. If that is not NaN-boxed, it stands for
/// bfloat16's NaN, and the shared loop would supply half precision's.
fn multiply_add_bfloat16(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    const FORMULA: LaneFormula = LaneFormula {
        apply: |fp, _, a, b, d, _| fp.fma(widen_bfloat16(fp, b), widen_bfloat16(fp, a), d as u32).into(),
        sizes: [16, 16, 32],
    };
    let scalar = (op.row.form.rs1 == Operand::F).then(|| core.unboxed(op.rs1, 16, Format::BFLOAT16.canonical_nan()));
    FORMULA.run_lanes(core, op, core.v.vstart..core.v.vl(), scalar);
    Ok(())
}
