//! The lane-wise integer and fixed-point rows, Zvbb included.
//!
//! `a` is the lane of `vs2`, `b` the second operand, `d` the old result and `v0` the lane's carry or choice.

use crate::interpreter::Table;

pub(super) fn declare(table: &mut Table) {
    single_width(table);
    multiplies(table);
    changing_width(table);
}

fn single_width(table: &mut Table) {
    formulas! { table, Integer, integer, [8 16 32 64], |e, a, b, d, v0|
        "vadd" 0x00 "vv vx vi" Arithmetic (S, S) -> S: a.wrapping_add(b);
        "vsub" 0x02 "vv vx" Arithmetic (S, S) -> S: a.wrapping_sub(b);
        "vrsub" 0x03 "vx vi" Arithmetic (S, S) -> S: b.wrapping_sub(a);
        "vminu" 0x04 "vv vx" Arithmetic (U, U) -> U: a.min(b);
        "vmin" 0x05 "vv vx" Arithmetic (S, S) -> S: a.min(b);
        "vmaxu" 0x06 "vv vx" Arithmetic (U, U) -> U: a.max(b);
        "vmax" 0x07 "vv vx" Arithmetic (S, S) -> S: a.max(b);
        "vandn" 0x01 "vv vx" Bitwise (U, U) -> U: a & !b;
        "vand" 0x09 "vv vx vi" Bitwise (U, U) -> U: a & b;
        "vor" 0x0a "vv vx vi" Bitwise (U, U) -> U: a | b;
        "vxor" 0x0b "vv vx vi" Bitwise (U, U) -> U: a ^ b;
        "vadc" 0x10 "vvm vxm vim" Carry (U, U) -> U: a.wrapping_add(b).wrapping_add(v0.into());
        "vmadc" 0x11 "vvm vxm vim vv vx vi" Carry (U, U) -> Bit: (a > !b) | (v0 & (a == !b));
        "vsbc" 0x12 "vvm vxm" Carry (U, U) -> U: a.wrapping_sub(b).wrapping_sub(v0.into());
        "vmsbc" 0x13 "vvm vxm vv vx" Carry (U, U) -> Bit: (a < b) | (v0 & (a == b));
        "vror" 0x14 "vv vx vi" Shift (U, U) -> U: a.rotate_right(b as _);
        "vrol" 0x15 "vv vx" Shift (U, U) -> U: a.rotate_left(b as _);
        "vmerge" 0x17 "vvm vxm vim" Merge (S, S) -> S: if v0 { b } else { a };
        "vmv.v" 0x17 "v x i" Copy (No, S) -> S: b;
        "vmseq" 0x18 "vv vx vi" Compare (U, U) -> Bit: a == b;
        "vmsne" 0x19 "vv vx vi" Compare (U, U) -> Bit: a != b;
        "vmsltu" 0x1a "vv vx" Compare (U, U) -> Bit: a < b;
        "vmslt" 0x1b "vv vx" Compare (S, S) -> Bit: a < b;
        "vmsleu" 0x1c "vv vx vi" Compare (U, U) -> Bit: a <= b;
        "vmsle" 0x1d "vv vx vi" Compare (S, S) -> Bit: a <= b;
        "vmsgtu" 0x1e "vx vi" Compare (U, U) -> Bit: a > b;
        "vmsgt" 0x1f "vx vi" Compare (S, S) -> Bit: a > b;
        "vsaddu" 0x20 "vv vx vi" Arithmetic (U, U) -> U: e.saturate(a.saturating_add(b), a.wrapping_add(b));
        "vsadd" 0x21 "vv vx vi" Arithmetic (S, S) -> S: e.saturate(a.saturating_add(b), a.wrapping_add(b));
        "vssubu" 0x22 "vv vx" Arithmetic (U, U) -> U: e.saturate(a.saturating_sub(b), a.wrapping_sub(b));
        "vssub" 0x23 "vv vx" Arithmetic (S, S) -> S: e.saturate(a.saturating_sub(b), a.wrapping_sub(b));
        "vsll" 0x25 "vv vx vi" Shift (U, U) -> U: a.wrapping_shl(b as _);
        "vsmul" 0x27 "vv vx" Arithmetic (S, S) -> S:
            e.clamp(e.shift(WS::from(a) * WS::from(b), S::BITS - 1), S::MIN.into(), S::MAX.into()) as S;
        "vsrl" 0x28 "vv vx vi" Shift (U, U) -> U: a.wrapping_shr(b as _);
        "vsra" 0x29 "vv vx vi" Shift (S, U) -> S: a.wrapping_shr(b as _);
        "vssrl" 0x2a "vv vx vi" Shift (U, S) -> U: e.shift(a, b as u32 % U::BITS);
        "vssra" 0x2b "vv vx vi" Shift (S, S) -> S: e.shift(a, b as u32 % U::BITS);
    }
}

fn multiplies(table: &mut Table) {
    formulas! { table, Multiply, integer, [8 16 32 64], |e, a, b, d, v0|
        "vaaddu" 0x08 "vv vx" Arithmetic (U, U) -> U: e.shift(WU::from(a) + WU::from(b), 1) as U;
        "vaadd" 0x09 "vv vx" Arithmetic (S, S) -> S: e.shift(WS::from(a) + WS::from(b), 1) as S;
        "vasubu" 0x0a "vv vx" Arithmetic (U, U) -> U: e.shift(WS::from(a) - WS::from(b), 1) as U;
        "vasub" 0x0b "vv vx" Arithmetic (S, S) -> S: e.shift(WS::from(a) - WS::from(b), 1) as S;
        "vbrev8" 0x12 / 0x08 "v" Shift (U, No) -> U: a.reverse_bits().swap_bytes();
        "vrev8" 0x12 / 0x09 "v" Shift (U, No) -> U: a.swap_bytes();
        "vbrev" 0x12 / 0x0a "v" Shift (U, No) -> U: a.reverse_bits();
        "vclz" 0x12 / 0x0c "v" Arithmetic (U, No) -> U: a.leading_zeros() as U;
        "vctz" 0x12 / 0x0d "v" Arithmetic (U, No) -> U: a.trailing_zeros() as U;
        "vcpop" 0x12 / 0x0e "v" Arithmetic (U, No) -> U: a.count_ones() as U;
        "vdivu" 0x20 "vv vx" Arithmetic (U, U) -> U: a.checked_div(b).unwrap_or(U::MAX);
        "vdiv" 0x21 "vv vx" Arithmetic (S, S) -> S: if b == 0 { -1 } else { a.wrapping_div(b) };
        "vremu" 0x22 "vv vx" Arithmetic (U, U) -> U: a.checked_rem(b).unwrap_or(a);
        "vrem" 0x23 "vv vx" Arithmetic (S, S) -> S: if b == 0 { a } else { a.wrapping_rem(b) };
        "vmulhu" 0x24 "vv vx" Arithmetic (U, U) -> U: ((WU::from(a) * WU::from(b)) >> U::BITS) as U;
        "vmul" 0x25 "vv vx" Arithmetic (S, S) -> S: a.wrapping_mul(b);
        "vmulhsu" 0x26 "vv vx" Arithmetic (S, U) -> S: ((WS::from(a) * WS::from(b)) >> U::BITS) as S;
        "vmulh" 0x27 "vv vx" Arithmetic (S, S) -> S: ((WS::from(a) * WS::from(b)) >> U::BITS) as S;
        "vmadd" 0x29 "vv vx" Accumulate (S, S) -> S: a.wrapping_add(b.wrapping_mul(d));
        "vnmsub" 0x2b "vv vx" Accumulate (S, S) -> S: a.wrapping_sub(b.wrapping_mul(d));
        "vmacc" 0x2d "vv vx" Accumulate (S, S) -> S: d.wrapping_add(a.wrapping_mul(b));
        "vnmsac" 0x2f "vv vx" Accumulate (S, S) -> S: d.wrapping_sub(a.wrapping_mul(b));
    }
}

fn changing_width(table: &mut Table) {
    formulas! { table, Integer, integer, [8 16 32], |e, a, b, d, v0|
        "vnsrl" 0x2c "wv wx wi" Shift (WU, U) -> U: a.wrapping_shr(b as _) as U;
        "vnsra" 0x2d "wv wx wi" Shift (WS, U) -> S: a.wrapping_shr(b as _) as S;
        "vnclipu" 0x2e "wv wx wi" Shift (WU, S) -> U: e.clamp(e.shift(a, b as u32 % WU::BITS), 0, U::MAX.into()) as U;
        "vnclip" 0x2f "wv wx wi" Shift (WS, S) -> S:
            e.clamp(e.shift(a, b as u32 % WU::BITS), S::MIN.into(), S::MAX.into()) as S;
        "vwsll" 0x35 "vv vx vi" Shift (U, U) -> WU: WU::from(a).wrapping_shl(b as _);
    }
    formulas! { table, Multiply, integer, [8 16 32], |e, a, b, d, v0|
        "vwaddu" 0x30 "vv vx" Arithmetic (U, U) -> WU: WU::from(a) + WU::from(b);
        "vwadd" 0x31 "vv vx" Arithmetic (S, S) -> WS: WS::from(a) + WS::from(b);
        "vwsubu" 0x32 "vv vx" Arithmetic (U, U) -> WU: WU::from(a).wrapping_sub(b.into());
        "vwsub" 0x33 "vv vx" Arithmetic (S, S) -> WS: WS::from(a) - WS::from(b);
        "vwaddu" 0x34 "wv wx" Arithmetic (WU, U) -> WU: a.wrapping_add(b.into());
        "vwadd" 0x35 "wv wx" Arithmetic (WS, S) -> WS: a.wrapping_add(b.into());
        "vwsubu" 0x36 "wv wx" Arithmetic (WU, U) -> WU: a.wrapping_sub(b.into());
        "vwsub" 0x37 "wv wx" Arithmetic (WS, S) -> WS: a.wrapping_sub(b.into());
        "vwmulu" 0x38 "vv vx" Arithmetic (U, U) -> WU: WU::from(a) * WU::from(b);
        "vwmulsu" 0x3a "vv vx" Arithmetic (S, U) -> WS: WS::from(a) * WS::from(b);
        "vwmul" 0x3b "vv vx" Arithmetic (S, S) -> WS: WS::from(a) * WS::from(b);
        "vwmaccu" 0x3c "vv vx" Accumulate (U, U) -> WU: d.wrapping_add(WU::from(a) * WU::from(b));
        "vwmacc" 0x3d "vv vx" Accumulate (S, S) -> WS: d.wrapping_add(WS::from(a) * WS::from(b));
        "vwmaccus" 0x3e "vx" Accumulate (S, U) -> WS: d.wrapping_add(WS::from(a) * WS::from(b));
        "vwmaccsu" 0x3f "vv vx" Accumulate (U, S) -> WS: d.wrapping_add(WS::from(a) * WS::from(b));
    }
    formulas! { table, Multiply, integer, [16 32 64], |e, a, b, d, v0|
        "vzext" 0x12 / 6 "vf2" Copy (U2, No) -> U: a.into();
        "vsext" 0x12 / 7 "vf2" Copy (S2, No) -> S: a.into();
    }
    formulas! { table, Multiply, integer, [32 64], |e, a, b, d, v0|
        "vzext" 0x12 / 4 "vf4" Copy (U4, No) -> U: a.into();
        "vsext" 0x12 / 5 "vf4" Copy (S4, No) -> S: a.into();
    }
    formulas! { table, Multiply, integer, [64], |e, a, b, d, v0|
        "vzext" 0x12 / 2 "vf8" Copy (U8, No) -> U: a.into();
        "vsext" 0x12 / 3 "vf8" Copy (S8, No) -> S: a.into();
    }
}
