//! The reductions. Unordered float sums are done in order, so that every host gives the same bits.

use super::formula::declared;
use super::{Kernels, LANES, Space, VectorUnit};
use crate::hart::Core;
use crate::interpreter::ieee::{Exact, Quick, Rounding, flag};
use crate::interpreter::lane::Lane;
use crate::interpreter::{Flow, Form, Op, Operand, Step, Table};

#[inline(always)]
fn fold<A: Lane, D: Lane>(unit: &VectorUnit, op: &Op, mut combine: impl FnMut(D, A) -> D) -> D {
    let bytes = &unit.bytes[unit.offset(op.rs2)..][..unit.vl * size_of::<A>()];
    let mut total = unit.get(op.rs1, 0);
    if op.masked {
        for lane in (0..unit.vl).filter(|&lane| unit.bit(0, lane)) {
            total = combine(total, unit.get(op.rs2, lane));
        }
    } else {
        for lane in bytes.chunks_exact(size_of::<A>()) {
            total = combine(total, bytemuck::pod_read_unaligned(lane));
        }
    }
    total
}

/// Uses `quick` if the host allows and it leaves no doubt, and otherwise `exact`.
#[inline(always)]
fn reduce<D: Lane>(
    core: &mut Core,
    op: &Op,
    rounds: bool,
    quick: impl Fn(&VectorUnit, &Op, &Quick) -> D,
    exact: impl FnOnce(&VectorUnit, &Exact) -> D,
) -> Step {
    if core.v.vl == 0 {
        return Ok(());
    }
    let simd = core.host.0.filter(|_| !rounds || core.frm == 0);
    let guess = simd.and_then(|simd| {
        simd.run(
            &*core,
            op,
            #[inline(always)]
            |core, op| {
                let (known, unknown) =
                    (Quick::new(Rounding::NearestEven, flag::INEXACT), Quick::new(Rounding::NearestEven, 0));
                let total = if core.fflags & flag::INEXACT != 0 {
                    quick(&core.v, op, &known)
                } else {
                    quick(&core.v, op, &unknown)
                };
                (!known.in_doubt() && !unknown.in_doubt()).then_some(total)
            },
        )
    });
    let total = guess.unwrap_or_else(|| {
        let arithmetic = Exact::new(Rounding::decode(core.frm).unwrap_or(Rounding::NearestEven), core.fflags);
        let total = exact(&core.v, &arithmetic);
        core.fflags = arithmetic.flags();
        total
    });
    core.v.set(op.rd, 0, total);
    Ok(())
}

macro_rules! reductions {
    ($table:ident, $space:ident, $widths:tt, |$e:ident, $total:ident, $a:ident|
     $($name:literal $funct6:literal $A:ident -> $D:ident: $result:expr;)*) => {$(
        row($table, $name, Space::$space, $funct6, stringify!($D), for_widths!($widths |core, _, op| {
            reduce::<$D>(
                core,
                op,
                Space::$space == Space::Float,
                #[inline(always)]
                #[allow(unused_variables)]
                |unit, op, $e| fold::<$A, $D>(unit, op, #[inline(always)] |$total, $a| $result),
                #[allow(unused_variables)]
                |unit, $e| fold::<$A, $D>(unit, op, |$total, $a| $result),
            )
        }));
    )*};
}

fn row(table: &mut Table, name: &str, space: Space, funct6: u32, result: &str, kernels: Kernels) {
    let (Operand::Lanes(width), kind) = declared(result) else { unreachable!("a reduction gives a number") };
    let form = Form::new(Operand::First(width), Operand::First(width), LANES);
    table.vector(format!("{name}.vs"), space.vector(funct6), form, Flow::Reduce, kernels, kind);
    table.computing(kind, kind);
}

pub(super) fn declare(table: &mut Table) {
    reductions! { table, Multiply, [8 16 32 64], |e, total, a|
        "vredsum" 0x00 S -> S: total.wrapping_add(a);
        "vredand" 0x01 U -> U: total & a;
        "vredor" 0x02 U -> U: total | a;
        "vredxor" 0x03 U -> U: total ^ a;
        "vredminu" 0x04 U -> U: total.min(a);
        "vredmin" 0x05 S -> S: total.min(a);
        "vredmaxu" 0x06 U -> U: total.max(a);
        "vredmax" 0x07 S -> S: total.max(a);
    }
    reductions! { table, Integer, [8 16 32], |e, total, a|
        "vwredsumu" 0x30 U -> WU: total.wrapping_add(a.into());
        "vwredsum" 0x31 S -> WS: total.wrapping_add(a.into());
    }
    reductions! { table, Float, [16 32 64], |e, total, a|
        "vfredusum" 0x01 F -> F: e.add(total, a);
        "vfredosum" 0x03 F -> F: e.add(total, a);
        "vfredmin" 0x05 F -> F: e.min(total, a);
        "vfredmax" 0x07 F -> F: e.max(total, a);
    }
    reductions! { table, Float, [16 32], |e, total, a|
        "vfwredusum" 0x31 F -> WF: e.add(total, e.convert(a));
        "vfwredosum" 0x33 F -> WF: e.add(total, e.convert(a));
    }
}
