//! Turns an element formula into rows of the table.
//!
//! A formula's signature is also its declaration of operands. Its types are relative to SEW:
//!
//! | Type | Lane |
//! |---|---|
//! | `U`, `S`, `F`, `B` | unsigned, signed, float or bf16, at SEW |
//! | `WU`, `WS`, `WF` | at twice SEW |
//! | `U2`, `S2`, `U4`, `S4`, `U8`, `S8` | at a half, a quarter or an eighth of SEW |
//! | `Bit` | a mask bit |
//! | `No` | the instruction has no such operand |

use super::{Kernels, LaneKind, Space, immediate_for};
use crate::interpreter::{Flow, Form, Immediate, Operand, Table, Width};

/// Evaluates `$kernel` once for each element width in the list, with the types above in scope.
macro_rules! for_widths {
    ([$($sew:tt)*] $kernel:expr) => {{
        let mut kernels: $crate::interpreter::vector::Kernels = [None; 4];
        $(kernels[($sew as u32).ilog2() as usize - 3] = Some({
            for_widths!(@types $sew);
            $kernel
        });)*
        kernels
    }};
    (@types 8) => { for_widths!(@define u8 i8 u16 i16 u8 i8 u8 i8); };
    (@types 16) => { for_widths!(@define u16 i16 u32 i32 u8 i8 u8 i8); };
    (@types 32) => { for_widths!(@define u32 i32 u64 i64 u16 i16 u8 i8); };
    (@types 64) => { for_widths!(@define u64 i64 u128 i128 u32 i32 u16 i16); };
    (@define $u:ident $s:ident $wu:ident $ws:ident $u2:ident $s2:ident $u4:ident $s4:ident) => {
        for_widths!(@alias U = $u, S = $s, F = $u, B = $u, WU = $wu, WS = $ws, WF = $wu, Bit = bool, No = ());
        for_widths!(@alias U2 = $u2, S2 = $s2, U4 = $u4, S4 = $s4, U8 = u8, S8 = i8);
    };
    (@alias $($name:ident = $type:ty),*) => { $(#[allow(dead_code)] type $name = $type;)* };
}

/// The kernel for one element width. `$e` is the formula's arithmetic: `Fixed` for `integer`, `Quick`
/// and then `Exact` for `float`, and `Exact` alone for `exact`.
macro_rules! kernel {
    ($kind:ident |$e:ident, $a:ident: $A:ty, $b:ident: $B:ty, $d:ident: $D:ty, $v0:ident| $result:expr) => {{
        use $crate::interpreter::vector::chunk::{Element, LaneFormula};
        #[allow(unused_variables, clippy::let_unit_value)]
        const LANE: LaneFormula = LaneFormula {
            apply: |exact, fixed, a, b, d, $v0| {
                let ($a, $b, $d) = (<$A>::of(a), <$B>::of(b), <$D>::of(d));
                <$D>::bits(kernel!(@lane $kind exact, fixed, |$e| $result))
            },
            sizes: [<$A>::SIZE, <$B>::SIZE, <$D>::SIZE],
        };
        kernel!(@handler $kind |$e, $a: $A, $b: $B, $d: $D, $v0| $result)
    }};

    (@lane integer $exact:ident, $fixed:ident, |$e:ident| $result:expr) => {{ let $e = $fixed; $result }};
    (@lane exact $exact:ident, $fixed:ident, |$e:ident| $result:expr) => {{ let $e = $exact; $result }};
    (@lane float $exact:ident, $fixed:ident, |$e:ident| $result:expr) => { kernel!(@lane exact $exact, $fixed, |$e| $result) };

    (@handler exact $($formula:tt)*) => { |core, _, op| LANE.run(core, op) };
    (@handler integer |$e:ident, $($formula:tt)*) => {
        |core, _, op| match core.host.0 {
            Some(simd) if core.v.vstart == 0 => simd.run(core, op, #[inline(always)] |core, op| {
                // Only the lane loop records saturation, and only the first one needs recording.
                let (vxrm, unrecorded) = (core.v.vxrm, !core.v.vxsat);
                kernel!(@chunks core, op, $crate::interpreter::vector::fixed::Fixed::new(vxrm), $e.saturated.get() & unrecorded, |$e, $($formula)*)
            }),
            _ => LANE.run(core, op),
        }
    };
    (@handler float |$e:ident, $($formula:tt)*) => {
        |core, _, op| match core.host.0 {
            Some(simd) if core.v.vstart == 0 && core.frm == 0 => simd.run(core, op, #[inline(always)] |core, op| {
                use $crate::interpreter::ieee::{Quick, Rounding::NearestEven, flag::INEXACT};
                if core.fflags & INEXACT != 0 {
                    kernel!(@chunks core, op, Quick::new(NearestEven, INEXACT), $e.in_doubt(), |$e, $($formula)*)
                } else {
                    kernel!(@chunks core, op, Quick::new(NearestEven, 0), $e.in_doubt(), |$e, $($formula)*)
                }
            }),
            _ => LANE.run(core, op),
        }
    };

    (@chunks $core:ident, $op:ident, $arithmetic:expr, $doubt:expr,
     |$e:ident, $a:ident: $A:ty, $b:ident: $B:ty, $d:ident: $D:ty, $v0:ident| $result:expr) => {
        $crate::interpreter::vector::chunk::run::<$A, $B, $D, { $crate::interpreter::vector::chunk::CHUNK / size_of::<U>() }>(
            $core,
            $op,
            &LANE,
            #[inline(always)]
            #[allow(unused_variables)]
            |$a, $b, $d, $v0| {
                let $e = &$arithmetic;
                let result = $result;
                (result, $doubt)
            },
        )
    };
}

/// Declares families of lane-wise instructions, one to a line:
/// `"name" funct6 [/ vs1] "suffixes" Flow (vs2, second) -> result: formula;`
macro_rules! formulas {
    ($table:ident, $space:ident, $kind:ident, $widths:tt, |$e:ident, $a:ident, $b:ident, $d:ident, $v0:ident|
     $($name:literal $funct6:literal $(/ $selector:literal)? $suffixes:literal $flow:ident
       ($A:ident, $B:ident) -> $D:ident: $result:expr;)*) => {$(
        $crate::interpreter::vector::formula::Family {
            name: $name,
            space: $crate::interpreter::vector::Space::$space,
            funct6: $funct6,
            selector: [$($selector)?].first().copied(),
            suffixes: $suffixes,
            flow: $crate::interpreter::Flow::$flow,
            types: [stringify!($A), stringify!($B), stringify!($D)],
            kernels: for_widths!($widths kernel!($kind |$e, $a: $A, $b: $B, $d: $D, $v0| $result)),
        }
        .declare($table);
    )*};
}

/// The forms of one operation that differ only in where the second operand comes from.
pub(super) struct Family {
    pub name: &'static str,
    pub space: Space,
    pub funct6: u32,
    /// What the `vs1` field holds when there is no second operand.
    pub selector: Option<u32>,
    pub suffixes: &'static str,
    pub flow: Flow,
    pub types: [&'static str; 3],
    pub kernels: Kernels,
}

/// What one of the types above says about its operand.
pub(super) fn declared(name: &str) -> (Operand, LaneKind) {
    let kind = match name.trim_start_matches('W').chars().next() {
        _ if name == "No" => return (Operand::None, LaneKind::Unsigned),
        _ if name == "Bit" => return (Operand::Mask, LaneKind::Mask),
        Some('S') => LaneKind::Signed,
        Some('F') => LaneKind::Float,
        Some('B') => LaneKind::Brain,
        _ => LaneKind::Unsigned,
    };
    let scale = match name.as_bytes() {
        [b'W', _] => 1,
        [_, divisor] => -((divisor - b'0').ilog2() as i8),
        _ => 0,
    };
    (Operand::Lanes(Width::Scaled(scale)), kind)
}

impl Family {
    pub fn declare(self, table: &mut Table) {
        let [(rs2, source_kind), (second, _), (rd, kind)] = self.types.map(declared);
        for suffix in self.suffixes.split(' ') {
            let with_v0 = suffix.ends_with('m');
            let source = suffix.trim_end_matches('m').chars().last().filter(|_| self.selector.is_none()).unwrap_or('v');
            let (mut encoding, scalar) = self.space.source(self.funct6, source);
            let mut form =
                Form::new(rd, if source == 'v' { second } else { scalar }, rs2).with(immediate_for(source, self.flow));
            if let Some(selector) = self.selector {
                encoding = encoding.rs1(selector);
            }
            if rs2 == Operand::None {
                encoding = encoding.rs2(0).unmasked();
            }
            if matches!(self.flow, Flow::Carry | Flow::Merge) {
                encoding = encoding.with(25, 1, u32::from(!with_v0));
            }
            // The one instruction that borrows a bit of `funct6`, to rotate by up to 63.
            if (self.name, source) == ("vror", 'i') {
                encoding.mask &= !(1 << 26);
                form.immediate = Immediate::Unsigned6;
            }
            table.vector(format!("{}.{suffix}", self.name), encoding, form, self.flow, self.kernels, kind);
            table.computing(source_kind, kind);
        }
    }
}
