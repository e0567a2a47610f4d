//! The lane-wise integer and fixed-point instructions.
//!
//! In a formula, `a` is the lane of `vs2`, `b` is the second operand, `d` is the destination's old lane, and `v0` is
//! the lane's carry or choice. `fx` rounds and saturates. [`super::formula`] explains the notation.

use kscript_isa::opcode::VectorInteger;

use super::formula::formulas;
use crate::arithmetic::crypto::polynomial::carryless_product;
use crate::interpreter::vector::kernel::Kernels;

pub fn kernels(opcode: VectorInteger) -> Kernels {
    use VectorInteger::*;
    formulas! { opcode, |fx, a, b, d, v0|
        integer [8 16 32 64] {
            Vadd(S, S) -> S: a.wrapping_add(b);
            Vsub(S, S) -> S: a.wrapping_sub(b);
            Vrsub(S, S) -> S: b.wrapping_sub(a);
            Vminu(U, U) -> U: a.min(b);
            Vmin(S, S) -> S: a.min(b);
            Vmaxu(U, U) -> U: a.max(b);
            Vmax(S, S) -> S: a.max(b);
            Vandn(U, U) -> U: a & !b;
            Vand(U, U) -> U: a & b;
            Vor(U, U) -> U: a | b;
            Vxor(U, U) -> U: a ^ b;
            Vadc(U, U) -> U: a.wrapping_add(b).wrapping_add(v0.into());
            Vmadc(U, U) -> Bit: (a > !b) | (v0 & (a == !b));
            Vsbc(U, U) -> U: a.wrapping_sub(b).wrapping_sub(v0.into());
            Vmsbc(U, U) -> Bit: (a < b) | (v0 & (a == b));
            Vror(U, U) -> U: a.rotate_right(b as _);
            Vrol(U, U) -> U: a.rotate_left(b as _);
            Vmerge(S, S) -> S: if v0 { b } else { a };
            Vmv(No, S) -> S: b;
            Vmseq(U, U) -> Bit: a == b;
            Vmsne(U, U) -> Bit: a != b;
            Vmsltu(U, U) -> Bit: a < b;
            Vmslt(S, S) -> Bit: a < b;
            Vmsleu(U, U) -> Bit: a <= b;
            Vmsle(S, S) -> Bit: a <= b;
            Vmsgtu(U, U) -> Bit: a > b;
            Vmsgt(S, S) -> Bit: a > b;
            Vsaddu(U, U) -> U: fx.saturate(a.saturating_add(b), a.wrapping_add(b));
            Vsadd(S, S) -> S: fx.saturate(a.saturating_add(b), a.wrapping_add(b));
            Vssubu(U, U) -> U: fx.saturate(a.saturating_sub(b), a.wrapping_sub(b));
            Vssub(S, S) -> S: fx.saturate(a.saturating_sub(b), a.wrapping_sub(b));
            Vsll(U, U) -> U: a.wrapping_shl(b as _);
            Vsmul(S, S) -> S:
                fx.clamp(fx.shift(WS::from(a) * WS::from(b), S::BITS - 1), S::MIN.into(), S::MAX.into()) as S;
            Vsrl(U, U) -> U: a.wrapping_shr(b as _);
            Vsra(S, U) -> S: a.wrapping_shr(b as _);
            Vssrl(U, S) -> U: fx.shift(a, b as u32 % U::BITS);
            Vssra(S, S) -> S: fx.shift(a, b as u32 % U::BITS);
            Vaaddu(U, U) -> U: fx.shift(WU::from(a) + WU::from(b), 1) as U;
            Vaadd(S, S) -> S: fx.shift(WS::from(a) + WS::from(b), 1) as S;
            Vasubu(U, U) -> U: fx.shift(WS::from(a) - WS::from(b), 1) as U;
            Vasub(S, S) -> S: fx.shift(WS::from(a) - WS::from(b), 1) as S;
            Vbrev8(U, No) -> U: a.reverse_bits().swap_bytes();
            Vrev8(U, No) -> U: a.swap_bytes();
            Vbrev(U, No) -> U: a.reverse_bits();
            Vclz(U, No) -> U: a.leading_zeros() as U;
            Vctz(U, No) -> U: a.trailing_zeros() as U;
            Vcpop(U, No) -> U: a.count_ones() as U;
            Vdivu(U, U) -> U: a.checked_div(b).unwrap_or(U::MAX);
            Vdiv(S, S) -> S: if b == 0 { -1 } else { a.wrapping_div(b) };
            Vremu(U, U) -> U: a.checked_rem(b).unwrap_or(a);
            Vrem(S, S) -> S: if b == 0 { a } else { a.wrapping_rem(b) };
            Vmulhu(U, U) -> U: ((WU::from(a) * WU::from(b)) >> U::BITS) as U;
            Vmul(S, S) -> S: a.wrapping_mul(b);
            Vmulhsu(S, U) -> S: ((WS::from(a) * WS::from(b)) >> U::BITS) as S;
            Vmulh(S, S) -> S: ((WS::from(a) * WS::from(b)) >> U::BITS) as S;
            Vmadd(S, S) -> S: a.wrapping_add(b.wrapping_mul(d));
            Vnmsub(S, S) -> S: a.wrapping_sub(b.wrapping_mul(d));
            Vmacc(S, S) -> S: d.wrapping_add(a.wrapping_mul(b));
            Vnmsac(S, S) -> S: d.wrapping_sub(a.wrapping_mul(b));
        }
        integer [8 16 32] {
            Vnsrl(WU, U) -> U: a.wrapping_shr(b as _) as U;
            Vnsra(WS, U) -> S: a.wrapping_shr(b as _) as S;
            Vnclipu(WU, S) -> U: fx.clamp(fx.shift(a, b as u32 % WU::BITS), 0, U::MAX.into()) as U;
            Vnclip(WS, S) -> S:
                fx.clamp(fx.shift(a, b as u32 % WU::BITS), S::MIN.into(), S::MAX.into()) as S;
            Vwsll(U, U) -> WU: WU::from(a).wrapping_shl(b as _);
            Vwaddu(U, U) -> WU: WU::from(a) + WU::from(b);
            Vwadd(S, S) -> WS: WS::from(a) + WS::from(b);
            Vwsubu(U, U) -> WU: WU::from(a).wrapping_sub(b.into());
            Vwsub(S, S) -> WS: WS::from(a) - WS::from(b);
            VwadduW(WU, U) -> WU: a.wrapping_add(b.into());
            VwaddW(WS, S) -> WS: a.wrapping_add(b.into());
            VwsubuW(WU, U) -> WU: a.wrapping_sub(b.into());
            VwsubW(WS, S) -> WS: a.wrapping_sub(b.into());
            Vwmulu(U, U) -> WU: WU::from(a) * WU::from(b);
            Vwmulsu(S, U) -> WS: WS::from(a) * WS::from(b);
            Vwmul(S, S) -> WS: WS::from(a) * WS::from(b);
            Vwmaccu(U, U) -> WU: d.wrapping_add(WU::from(a) * WU::from(b));
            Vwmacc(S, S) -> WS: d.wrapping_add(WS::from(a) * WS::from(b));
            Vwmaccus(S, U) -> WS: d.wrapping_add(WS::from(a) * WS::from(b));
            Vwmaccsu(U, S) -> WS: d.wrapping_add(WS::from(a) * WS::from(b));
        }
        integer [16 32 64] {
            VzextVf2(U2, No) -> U: a.into();
            VsextVf2(S2, No) -> S: a.into();
        }
        integer [32 64] {
            VzextVf4(U4, No) -> U: a.into();
            VsextVf4(S4, No) -> S: a.into();
        }
        integer [64] {
            Vclmul(U, U) -> U: carryless_product(a, b) as U;
            Vclmulh(U, U) -> U: (carryless_product(a, b) >> 64) as U;
            VzextVf8(U8, No) -> U: a.into();
            VsextVf8(S8, No) -> S: a.into();
        }
    }
}
