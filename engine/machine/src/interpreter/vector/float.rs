//! The lane-wise floating-point rows, with Zvfh, Zvfbfmin and Zvfbfwma.
//!
//! `a` is the lane of `vs2`, `b` the second operand, `d` the old result and `v0` the lane's choice.

use super::Space;
use super::chunk::LaneFormula;
use super::formula::Family;
use crate::interpreter::ieee::{Exact, Float, Format, Rounding};
use crate::interpreter::{Flow, Table};

pub(super) fn declare(table: &mut Table) {
    single_width(table);
    widening(table);
    conversions(table);
    brain(table);
}

fn single_width(table: &mut Table) {
    formulas! { table, Float, float, [16 32 64], |e, a, b, d, v0|
        "vfadd" 0x00 "vv vf" Float (F, F) -> F: e.add(a, b);
        "vfsub" 0x02 "vv vf" Float (F, F) -> F: e.add(a, b.negated());
        "vfmin" 0x04 "vv vf" Float (F, F) -> F: e.min(a, b);
        "vfmax" 0x06 "vv vf" Float (F, F) -> F: e.max(a, b);
        "vfsqrt" 0x13 / 0x00 "v" Float (F, No) -> F: e.sqrt(a);
        "vmfeq" 0x18 "vv vf" Compare (F, F) -> Bit: e.eq(a, b);
        "vmfle" 0x19 "vv vf" Compare (F, F) -> Bit: e.le(a, b);
        "vmflt" 0x1b "vv vf" Compare (F, F) -> Bit: e.lt(a, b);
        "vmfne" 0x1c "vv vf" Compare (F, F) -> Bit: !e.eq(a, b);
        "vmfgt" 0x1d "vf" Compare (F, F) -> Bit: e.lt(b, a);
        "vmfge" 0x1f "vf" Compare (F, F) -> Bit: e.le(b, a);
        "vfdiv" 0x20 "vv vf" Float (F, F) -> F: e.div(a, b);
        "vfrdiv" 0x21 "vf" Float (F, F) -> F: e.div(b, a);
        "vfmul" 0x24 "vv vf" Float (F, F) -> F: e.mul(a, b);
        "vfrsub" 0x27 "vf" Float (F, F) -> F: e.add(b, a.negated());
        "vfmadd" 0x28 "vv vf" Accumulate (F, F) -> F: e.fma(b, d, a);
        "vfnmadd" 0x29 "vv vf" Accumulate (F, F) -> F: e.fma(b.negated(), d, a.negated());
        "vfmsub" 0x2a "vv vf" Accumulate (F, F) -> F: e.fma(b, d, a.negated());
        "vfnmsub" 0x2b "vv vf" Accumulate (F, F) -> F: e.fma(b.negated(), d, a);
        "vfmacc" 0x2c "vv vf" Accumulate (F, F) -> F: e.fma(b, a, d);
        "vfnmacc" 0x2d "vv vf" Accumulate (F, F) -> F: e.fma(b.negated(), a, d.negated());
        "vfmsac" 0x2e "vv vf" Accumulate (F, F) -> F: e.fma(b, a, d.negated());
        "vfnmsac" 0x2f "vv vf" Accumulate (F, F) -> F: e.fma(b.negated(), a, d);
    }
    // These only move bits, so they need no rounding mode and raise no flag.
    formulas! { table, Float, integer, [16 32 64], |e, a, b, d, v0|
        "vfsgnj" 0x08 "vv vf" Bitwise (F, F) -> F: a.with_sign(b);
        "vfsgnjn" 0x09 "vv vf" Bitwise (F, F) -> F: a.with_sign(b.negated());
        "vfsgnjx" 0x0a "vv vf" Bitwise (F, F) -> F: a.with_sign(a ^ b);
        "vfmerge" 0x17 "vfm" Merge (F, F) -> F: if v0 { b } else { a };
        "vfmv.v" 0x17 "f" Copy (No, F) -> F: b;
    }
    formulas! { table, Float, exact, [16 32 64], |e, a, b, d, v0|
        "vfrsqrt7" 0x13 / 0x04 "v" Float (F, No) -> F: e.reciprocal_root_estimate(a);
        "vfrec7" 0x13 / 0x05 "v" Float (F, No) -> F: e.reciprocal_estimate(a);
        "vfclass" 0x13 / 0x10 "v" Compare (F, No) -> U: U::of(F::FORMAT.classify(a.bits()));
    }
}

fn widening(table: &mut Table) {
    formulas! { table, Float, float, [16 32], |e, a, b, d, v0|
        "vfwadd" 0x30 "vv vf" Float (F, F) -> WF: e.add::<WF>(e.convert(a), e.convert(b));
        "vfwsub" 0x32 "vv vf" Float (F, F) -> WF: e.add::<WF>(e.convert(a), e.convert(b.negated()));
        "vfwadd" 0x34 "wv wf" Float (WF, F) -> WF: e.add(a, e.convert(b));
        "vfwsub" 0x36 "wv wf" Float (WF, F) -> WF: e.add(a, e.convert(b.negated()));
        "vfwmul" 0x38 "vv vf" Float (F, F) -> WF: e.mul::<WF>(e.convert(a), e.convert(b));
        "vfwmacc" 0x3c "vv vf" Accumulate (F, F) -> WF: e.fma(e.convert(b), e.convert(a), d);
        "vfwnmacc" 0x3d "vv vf" Accumulate (F, F) -> WF: e.fma(e.convert(b.negated()), e.convert(a), d.negated());
        "vfwmsac" 0x3e "vv vf" Accumulate (F, F) -> WF: e.fma(e.convert(b), e.convert(a), d.negated());
        "vfwnmsac" 0x3f "vv vf" Accumulate (F, F) -> WF: e.fma(e.convert(b.negated()), e.convert(a), d);
    }
}

fn conversions(table: &mut Table) {
    formulas! { table, Float, float, [16 32 64], |e, a, b, d, v0|
        "vfcvt.xu.f" 0x12 / 0x00 "v" Float (F, No) -> U: e.integer_of::<F, U>(a);
        "vfcvt.x.f" 0x12 / 0x01 "v" Float (F, No) -> S: e.integer_of::<F, S>(a);
        "vfcvt.f.xu" 0x12 / 0x02 "v" Float (U, No) -> F: e.float_of::<U, F>(a);
        "vfcvt.f.x" 0x12 / 0x03 "v" Float (S, No) -> F: e.float_of::<S, F>(a);
        "vfcvt.rtz.xu.f" 0x12 / 0x06 "v" Float (F, No) -> U: e.truncate::<F, U>(a);
        "vfcvt.rtz.x.f" 0x12 / 0x07 "v" Float (F, No) -> S: e.truncate::<F, S>(a);
    }
    formulas! { table, Float, float, [16 32], |e, a, b, d, v0|
        "vfwcvt.xu.f" 0x12 / 0x08 "v" Float (F, No) -> WU: e.integer_of::<F, WU>(a);
        "vfwcvt.x.f" 0x12 / 0x09 "v" Float (F, No) -> WS: e.integer_of::<F, WS>(a);
        "vfwcvt.f.f" 0x12 / 0x0c "v" Float (F, No) -> WF: e.convert::<F, WF>(a);
        "vfwcvt.rtz.xu.f" 0x12 / 0x0e "v" Float (F, No) -> WU: e.truncate::<F, WU>(a);
        "vfwcvt.rtz.x.f" 0x12 / 0x0f "v" Float (F, No) -> WS: e.truncate::<F, WS>(a);
        "vfncvt.f.xu" 0x12 / 0x12 "w" Float (WU, No) -> F: e.float_of::<WU, F>(a);
        "vfncvt.f.x" 0x12 / 0x13 "w" Float (WS, No) -> F: e.float_of::<WS, F>(a);
        "vfncvt.f.f" 0x12 / 0x14 "w" Float (WF, No) -> F: e.convert::<WF, F>(a);
    }
    formulas! { table, Float, float, [8 16 32], |e, a, b, d, v0|
        "vfwcvt.f.xu" 0x12 / 0x0a "v" Float (U, No) -> WF: e.float_of::<U, WF>(a);
        "vfwcvt.f.x" 0x12 / 0x0b "v" Float (S, No) -> WF: e.float_of::<S, WF>(a);
        "vfncvt.xu.f" 0x12 / 0x10 "w" Float (WF, No) -> U: e.integer_of::<WF, U>(a);
        "vfncvt.x.f" 0x12 / 0x11 "w" Float (WF, No) -> S: e.integer_of::<WF, S>(a);
        "vfncvt.rtz.xu.f" 0x12 / 0x16 "w" Float (WF, No) -> U: e.truncate::<WF, U>(a);
        "vfncvt.rtz.x.f" 0x12 / 0x17 "w" Float (WF, No) -> S: e.truncate::<WF, S>(a);
    }
    formulas! { table, Float, exact, [16 32], |e, a, b, d, v0|
        "vfncvt.rod.f.f" 0x12 / 0x15 "w" Float (WF, No) -> F:
            e.reformat(WF::FORMAT, F::FORMAT, a.bits(), Rounding::Odd) as F;
    }
}

fn widen_brain(e: &Exact, bits: u64) -> u32 {
    e.reformat(Format::BRAIN, Format::SINGLE, bits, e.mode) as u32
}

fn brain(table: &mut Table) {
    formulas! { table, Float, exact, [16], |e, a, b, d, v0|
        "vfwcvtbf16.f.f" 0x12 / 0x0d "v" Float (B, No) -> WF: widen_brain(e, a.into());
        "vfncvtbf16.f.f" 0x12 / 0x1d "w" Float (WF, No) -> B: e.reformat(Format::SINGLE, Format::BRAIN, a.into(), e.mode) as B;
    }
    // Spelled out, because a scalar that is not boxed stands for bf16's NaN and not for half precision's.
    const LANE: LaneFormula = LaneFormula {
        apply: |e, _, a, b, d, _| e.fma(widen_brain(e, b), widen_brain(e, a), d as u32).into(),
        sizes: [16, 16, 32],
    };
    let kernels = for_widths!(
        [16] | core,
        _,
        op | {
            let scalar =
                super::chunk::scalar(core, op, 16).map(|_| core.unboxed(op.rs1, 16, Format::BRAIN.canonical_nan()));
            LANE.run_with(core, op, core.v.vstart..core.v.vl, scalar);
            Ok(())
        }
    );
    let (name, suffixes, types) = ("vfwmaccbf16", "vv vf", ["B", "B", "WF"]);
    Family {
        name,
        space: Space::Float,
        funct6: 0x3b,
        selector: None,
        suffixes,
        flow: Flow::Accumulate,
        types,
        kernels,
    }
    .declare(table);
}
