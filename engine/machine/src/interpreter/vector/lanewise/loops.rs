//! The two loops that apply a formula to the lanes of a vector.
//!
//! [`run_chunks`] takes a *chunk* of 32 bytes at a time, which the compiler turns into the host's SIMD instructions.
//! [`LaneFormula`] takes one lane at a time. It is the reference, and it redoes any chunk that the first loop cannot
//! vouch for.
//!
//! A chunk is read whole before it is written. The overlaps of operands that are legal never let an earlier chunk's
//! result reach a later chunk's source.

use std::ops::Range;

use super::fixed::FixedPoint;
use crate::arithmetic::float::{Rounding, SoftFloat};
use crate::arithmetic::lane::Lane;
use crate::hart::Core;
use crate::interpreter::vector::kernel::scalar_operand;
use crate::interpreter::{Op, Step};

/// The bytes of one chunk of lanes at SEW, which is one AVX2 register.
pub const CHUNK: usize = 32;

/// What a formula takes or gives: a lane, a mask bit, or `()` for an operand that it lacks.
pub trait Element: Copy {
    /// The width in bits.
    const SIZE: u32;

    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;

    /// Reads `N` lanes from `lane` on, of the register that starts at byte `register`.
    #[inline(always)]
    fn load<const N: usize>(_bytes: &[u8], _register: usize, _lane: usize) -> [Self; N] {
        [Self::of(0); N]
    }

    /// Stores the lanes whose bits are set in `active`.
    #[inline(always)]
    fn store<const N: usize>(_bytes: &mut [u8], _register: usize, _lane: usize, _new: [Self; N], _active: u32) {}
}

const fn all_lanes<const N: usize>() -> u32 {
    u32::MAX >> (32 - N)
}

/// Gives a bit for each lane of the chunk that starts at `lane`, which is set if that lane is below `vl`.
#[inline(always)]
pub fn body_lanes<const N: usize>(lane: usize, vl: usize) -> u32 {
    all_lanes::<N>() >> N.saturating_sub(vl - lane)
}

/// The bits of `v0` for the chunk that starts at `lane`.
#[inline(always)]
pub fn mask_bits(registers: &[u8], lane: usize) -> u32 {
    u32::load::<1>(registers, 0, lane / 32)[0] >> (lane % 32)
}

/// The bytes of a chunk among the registers. The cast to `u32` shows the compiler that the end cannot overflow, which
/// saves a comparison in the bounds check.
#[inline(always)]
fn span<T, const N: usize>(register: usize, lane: usize) -> Range<usize> {
    let start = (register + lane * size_of::<T>()) as u32 as usize;
    start..start + size_of::<[T; N]>()
}

impl<T: Lane> Element for T {
    const SIZE: u32 = T::WIDTH;

    #[inline(always)]
    fn of(bits: u64) -> Self {
        T::truncated(bits)
    }

    #[inline(always)]
    fn bits(self) -> u64 {
        self.extended()
    }

    #[inline(always)]
    fn load<const N: usize>(bytes: &[u8], register: usize, lane: usize) -> [Self; N] {
        bytemuck::pod_read_unaligned(&bytes[span::<T, N>(register, lane)])
    }

    #[inline(always)]
    fn store<const N: usize>(bytes: &mut [u8], register: usize, lane: usize, new: [Self; N], active: u32) {
        let place = &mut bytes[span::<T, N>(register, lane)];
        if active == all_lanes::<N>() {
            place.copy_from_slice(bytemuck::bytes_of(&new));
        } else {
            let mut blended: [T; N] = bytemuck::pod_read_unaligned(place);
            for k in 0..N {
                blended[k] = if active & 1 << k != 0 { new[k] } else { blended[k] };
            }
            place.copy_from_slice(bytemuck::bytes_of(&blended));
        }
    }
}

impl Element for bool {
    const SIZE: u32 = 1;

    #[inline(always)]
    fn of(bits: u64) -> Self {
        bits != 0
    }

    #[inline(always)]
    fn bits(self) -> u64 {
        self.into()
    }

    #[inline(always)]
    fn store<const N: usize>(bytes: &mut [u8], register: usize, lane: usize, new: [Self; N], active: u32) {
        let mut bits = 0;
        for (k, &bit) in new.iter().enumerate() {
            bits |= u32::from(bit) << k;
        }
        let [old] = u32::load(bytes, register, lane / 32);
        let shift = lane % 32;
        let merged = old & !(active << shift) | (bits & active) << shift;
        u32::store(bytes, register, lane / 32, [merged], 1);
    }
}

impl Element for () {
    const SIZE: u32 = 0;

    fn of(_: u64) {}

    fn bits(self) -> u64 {
        0
    }
}

/// A formula for one lane, with its operands' types erased so that one loop serves every instruction.
#[derive(Clone, Copy)]
pub(super) struct LaneFormula {
    /// Takes both kinds of arithmetic, then the lanes of `vs2`, the second operand and the old result, then the bit of
    /// `v0`.
    pub apply: fn(&SoftFloat, &FixedPoint, u64, u64, u64, bool) -> u64,
    /// The widths in bits of `vs2`, the second operand and the result.
    pub sizes: [u32; 3],
}

impl LaneFormula {
    #[inline(never)]
    pub fn run(&self, core: &mut Core, op: &Op) -> Step {
        self.run_lanes(core, op, core.v.vstart..core.v.vl(), scalar_operand(core, op, self.sizes[1]));
        Ok(())
    }

    #[cold]
    #[inline(never)]
    pub fn run_lanes(&self, core: &mut Core, op: &Op, lanes: Range<usize>, scalar: Option<u64>) {
        // A reserved mode has already been refused for the instructions that use one.
        let fp = SoftFloat::new(Rounding::decode(core.frm).unwrap_or(Rounding::NearestEven), core.fflags);
        let fixed = FixedPoint::new(core.v.vxrm);
        let unit = &mut core.v;
        let [a_size, b_size, size] = self.sizes;
        for lane in lanes {
            if unit.is_active(op.masked, lane) {
                let a = unit.get_sized(a_size, op.rs2, lane);
                let old = unit.get_sized(size, op.rd, lane);
                let b = scalar.unwrap_or_else(|| unit.get_sized(b_size, op.rs1, lane));
                let new = (self.apply)(&fp, &fixed, a, b, old, op.reads_v0() && unit.bit(0, lane));
                unit.set_sized(size, op.rd, lane, new);
            }
        }
        unit.vxsat |= fixed.has_saturated();
        core.fflags = fp.flags();
    }
}

/// Applies `formula` to `N` lanes at a time, from lane 0. Beside each lane's result, the formula says whether
/// `fallback` must redo the chunk.
#[inline(always)]
pub(super) fn run_chunks<A: Element, B: Element, D: Element, const N: usize>(
    core: &mut Core,
    op: &Op,
    fallback: &LaneFormula,
    formula: impl Fn(A, B, D, bool) -> (D, bool),
) -> Step {
    let scalar = if B::SIZE == 0 { None } else { scalar_operand(core, op, B::SIZE) };
    let unit = &mut core.v;
    let vl = unit.vl();
    let a_at = unit.offset(op.rs2);
    let d_at = unit.offset(op.rd);
    let scratch = unit.scratch();
    // A scalar is broadcast to a scratch chunk, which is then read at lane 0 every time. So one loop serves a scalar
    // and a vector, and `b_lane_mask` tells them apart.
    let (b_at, b_lane_mask) = match scalar {
        Some(bits) => {
            B::store(&mut unit.bytes, scratch, 0, [B::of(bits); N], all_lanes::<N>());
            (scratch, 0)
        }
        None => (unit.offset(op.rs1), usize::MAX),
    };
    let (masked, reads_v0) = (op.masked, op.reads_v0());
    let mut bytes = &mut *core.v.bytes;
    let mut lane = 0;
    while lane < vl {
        let v0 = if reads_v0 { mask_bits(bytes, lane) } else { 0 };
        let a = A::load::<N>(bytes, a_at, lane);
        let b = B::load::<N>(bytes, b_at, lane & b_lane_mask);
        let mut d = D::load::<N>(bytes, d_at, lane);
        let mut needs_fallback = false;
        for k in 0..N {
            let (result, lane_needs_fallback) = formula(a[k], b[k], d[k], v0 & 1 << k != 0);
            d[k] = result;
            needs_fallback |= lane_needs_fallback;
        }
        if needs_fallback {
            fallback.run_lanes(core, op, lane..vl.min(lane + N), scalar);
            bytes = &mut core.v.bytes;
        } else if lane + N <= vl && !masked {
            D::store(bytes, d_at, lane, d, all_lanes::<N>());
        } else {
            let body = body_lanes::<N>(lane, vl);
            D::store(bytes, d_at, lane, d, if masked { body & v0 } else { body });
        }
        lane += N;
    }
    Ok(())
}
