//! The macros that turn a formula for one lane into kernels.
//!
//! A formula is written as `Opcode(A, B) -> D: expression;`. `A` is the type of a lane of `vs2`, `B` that of the second
//! operand and `D` that of the result. They are the types that [`kernel`](crate::interpreter::vector::kernel) lists.
//!
//! Formulas stand in groups. A group names the element widths at which its instructions exist, and their arithmetic:
//!
//! | Group | The formula's first name is | Runs on the host's SIMD units |
//! |---|---|---|
//! | `integer` | A `FixedPoint` | Until a lane saturates for the first time |
//! | `hardfloat` | A `HardFloat`, or a `SoftFloat` where that does not suffice | When rounding to nearest |
//! | `softfloat` | A `SoftFloat` | Never |

/// Expands to a `match` on the opcode, in which each arm gives the kernels of one formula. Ordinary arms may follow a
/// `;`.
macro_rules! formulas {
    ($opcode:ident, |$unit:ident, $a:ident, $b:ident, $d:ident, $v0:ident|
     $($group:ident $widths:tt { $($variant:ident($A:ident, $B:ident) -> $D:ident: $result:expr;)* })*
     $(; $($arms:tt)*)?) => {{
        use $crate::interpreter::vector::kernel::for_widths;
        use $crate::interpreter::vector::lanewise::fixed::FixedPoint;
        use $crate::interpreter::vector::lanewise::formula::{kernel, run_chunks};
        use $crate::interpreter::vector::lanewise::loops::{self, Element, LaneFormula};
        match $opcode {
            $($($variant => for_widths!($widths, {
                // The same formula is compiled for one lane here, and for a chunk of lanes in `kernel!`.
                #[allow(unused_variables, clippy::let_unit_value)]
                const ONE_LANE: LaneFormula = LaneFormula {
                    apply: |softfloat, fixed: &FixedPoint, a, b, d, $v0| {
                        let $unit = kernel!(arithmetic of $group: softfloat, fixed);
                        let ($a, $b, $d) = (<$A>::of(a), <$B>::of(b), <$D>::of(d));
                        <$D>::bits($result)
                    },
                    sizes: [<$A>::SIZE, <$B>::SIZE, <$D>::SIZE],
                };
                kernel!($group |$unit, $a: $A, $b: $B, $d: $D, $v0| $result)
            }),)*)*
            $($($arms)*)?
        }
    }};
}
pub(super) use formulas;

/// Makes the kernel of one formula at one element width. It falls back on `ONE_LANE`, which `formulas!` defines.
macro_rules! kernel {
    (arithmetic of integer: $softfloat:ident, $fixed:ident) => { $fixed };
    (arithmetic of $group:ident: $softfloat:ident, $fixed:ident) => { $softfloat };

    (softfloat $($formula:tt)*) => { |core, _, op| ONE_LANE.run(core, op) };
    (integer |$fx:ident, $($formula:tt)*) => {
        |core, _, op| match core.host.0 {
            Some(simd) if core.v.vstart == 0 => simd.run(core, op, #[inline(always)] |core, op| {
                // Only the loop over single lanes sets `vxsat`. The flag is sticky, so once it is set no chunk needs
                // that loop.
                let vxrm = core.v.vxrm;
                let flag_is_clear = !core.v.vxsat;
                run_chunks!(core, op, FixedPoint::new(vxrm), $fx.has_saturated() & flag_is_clear, |$fx, $($formula)*)
            }),
            _ => ONE_LANE.run(core, op),
        }
    };
    (hardfloat |$fp:ident, $($formula:tt)*) => {
        |core, _, op| match core.host.0 {
            Some(simd) if core.v.vstart == 0 && core.frm == 0 => simd.run(core, op, #[inline(always)] |core, op| {
                use $crate::arithmetic::float::{HardFloat, Rounding::NearestEven, flag::INEXACT};
                // There is one loop for when the inexact flag is set and one for when it is clear. It is usually set,
                // and then the loop need not test whether results are exact.
                if core.fflags & INEXACT != 0 {
                    run_chunks!(core, op, HardFloat::new(NearestEven, INEXACT), $fp.needs_softfloat(), |$fp, $($formula)*)
                } else {
                    run_chunks!(core, op, HardFloat::new(NearestEven, 0), $fp.needs_softfloat(), |$fp, $($formula)*)
                }
            }),
            _ => ONE_LANE.run(core, op),
        }
    };
}
pub(super) use kernel;

/// Runs a formula a chunk at a time. Each lane gets a fresh `$arithmetic`, and `$needs_fallback` then says whether the
/// lane's chunk must be done again by `ONE_LANE`.
macro_rules! run_chunks {
    ($core:ident, $op:ident, $arithmetic:expr, $needs_fallback:expr,
     |$unit:ident, $a:ident: $A:ty, $b:ident: $B:ty, $d:ident: $D:ty, $v0:ident| $result:expr) => {
        loops::run_chunks::<$A, $B, $D, { loops::CHUNK / size_of::<U>() }>(
            $core,
            $op,
            &ONE_LANE,
            #[inline(always)]
            #[allow(unused_variables)]
            |$a, $b, $d, $v0| {
                let $unit = &$arithmetic;
                let result = $result;
                (result, $needs_fallback)
            },
        )
    };
}
pub(super) use run_chunks;
