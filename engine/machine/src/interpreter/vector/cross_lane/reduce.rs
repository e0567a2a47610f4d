//! The reductions. An unordered float sum is done in order too, so that every host gives the same bits.

use kscript_isa::opcode::Reduce;

use crate::arithmetic::float::{HardFloat, Rounding, SoftFloat, flag};
use crate::arithmetic::lane::Lane;
use crate::hart::Core;
use crate::hart::vector::VectorUnit;
use crate::interpreter::vector::kernel::{Kernels, for_widths};
use crate::interpreter::{Op, Step};

/// Makes the kernels that fold lanes of type `$A` into a total of type `$Total`. The formula is compiled twice, so that
/// its `$fp` can be either kind of arithmetic. An integer formula ignores it.
macro_rules! reduction {
    ($widths:tt, $A:ident -> $Total:ident, |$fp:pat_param, $total:ident, $a:ident| $result:expr) => {
        for_widths!($widths, |core, _, op| {
            reduce::<$Total>(
                core,
                op,
                #[inline(always)]
                |unit, op, $fp| {
                    fold::<$A, $Total>(
                        unit,
                        op,
                        #[inline(always)]
                        |$total, $a| $result,
                    )
                },
                |unit, $fp| fold::<$A, $Total>(unit, op, |$total, $a| $result),
            )
        })
    };
}

pub fn kernels(opcode: Reduce) -> Kernels {
    use Reduce::*;
    match opcode {
        Vredsum => reduction!([8 16 32 64], S -> S, |_, total, a| total.wrapping_add(a)),
        Vredand => reduction!([8 16 32 64], U -> U, |_, total, a| total & a),
        Vredor => reduction!([8 16 32 64], U -> U, |_, total, a| total | a),
        Vredxor => reduction!([8 16 32 64], U -> U, |_, total, a| total ^ a),
        Vredminu => reduction!([8 16 32 64], U -> U, |_, total, a| total.min(a)),
        Vredmin => reduction!([8 16 32 64], S -> S, |_, total, a| total.min(a)),
        Vredmaxu => reduction!([8 16 32 64], U -> U, |_, total, a| total.max(a)),
        Vredmax => reduction!([8 16 32 64], S -> S, |_, total, a| total.max(a)),
        Vwredsumu => reduction!([8 16 32], U -> WU, |_, total, a| total.wrapping_add(a.into())),
        Vwredsum => reduction!([8 16 32], S -> WS, |_, total, a| total.wrapping_add(a.into())),
        Vfredusum | Vfredosum => reduction!([16 32 64], F -> F, |fp, total, a| fp.add(total, a)),
        Vfredmin => reduction!([16 32 64], F -> F, |fp, total, a| fp.min(total, a)),
        Vfredmax => reduction!([16 32 64], F -> F, |fp, total, a| fp.max(total, a)),
        Vfwredusum | Vfwredosum => reduction!([16 32], F -> WF, |fp, total, a| fp.add(total, fp.convert(a))),
    }
}

/// Combines element 0 of `vs1` with each active lane of `vs2` in turn.
#[inline(always)]
fn fold<A: Lane, Total: Lane>(unit: &VectorUnit, op: &Op, mut combine: impl FnMut(Total, A) -> Total) -> Total {
    let mut total = unit.get(op.rs1, 0);
    if op.masked {
        for lane in (0..unit.vl()).filter(|&lane| unit.bit(0, lane)) {
            total = combine(total, unit.get(op.rs2, lane));
        }
    } else {
        let bytes = &unit.bytes[unit.offset(op.rs2)..][..unit.vl() * size_of::<A>()];
        for lane in bytes.chunks_exact(size_of::<A>()) {
            total = combine(total, bytemuck::pod_read_unaligned(lane));
        }
    }
    total
}

/// Writes the total that `on_host` gives, if the host's arithmetic suffices, and otherwise that of `in_softfloat`.
#[inline(always)]
fn reduce<Total: Lane>(
    core: &mut Core,
    op: &Op,
    on_host: impl Fn(&VectorUnit, &Op, &HardFloat) -> Total,
    in_softfloat: impl FnOnce(&VectorUnit, &SoftFloat) -> Total,
) -> Step {
    if core.v.vl() == 0 {
        return Ok(());
    }
    let rounds_as_host = core.frm == 0 || !op.row.effects.uses_float_unit;
    let from_host = core.host.0.filter(|_| rounds_as_host).and_then(|simd| {
        simd.run(
            &*core,
            op,
            #[inline(always)]
            |core, op| {
                // There is one loop for when the inexact flag is set and one for when it is clear. It is usually set,
                // and then the loop need not test whether results are exact.
                if core.fflags & flag::INEXACT != 0 {
                    let fp = HardFloat::new(Rounding::NearestEven, flag::INEXACT);
                    Some(on_host(&core.v, op, &fp)).filter(|_| !fp.needs_softfloat())
                } else {
                    let fp = HardFloat::new(Rounding::NearestEven, 0);
                    Some(on_host(&core.v, op, &fp)).filter(|_| !fp.needs_softfloat())
                }
            },
        )
    });
    let total = from_host.unwrap_or_else(|| {
        let fp = SoftFloat::new(Rounding::decode(core.frm).unwrap_or(Rounding::NearestEven), core.fflags);
        let total = in_softfloat(&core.v, &fp);
        core.fflags = fp.flags();
        total
    });
    core.v.set(op.rd, 0, total);
    Ok(())
}
