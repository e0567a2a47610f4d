//! The two loops that apply an element formula: a chunk at a time on the host's SIMD units, and a
//! lane at a time. The second is the reference, and takes over any chunk that the first doubts.
//!
//! A chunk is read whole before it is written, and the overlaps that `legal` allows never let an
//! earlier chunk's result reach a later chunk's source.

use std::ops::Range;

use super::fixed::Fixed;
use crate::hart::Core;
use crate::interpreter::ieee::{Exact, Format, Rounding};
use crate::interpreter::lane::Lane;
use crate::interpreter::{Op, Step};

/// The bytes of one chunk of lanes at SEW, which is one AVX2 register.
pub(super) const CHUNK: usize = 32;

/// What a formula takes or gives: a lane, a mask bit, or `()` for an operand that it lacks.
pub(super) trait Element: Copy {
    const SIZE: u32;

    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;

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

/// Which of the chunk's lanes, from `lane` on, are below `vl`.
#[inline(always)]
pub(super) fn body_lanes<const N: usize>(lane: usize, vl: usize) -> u32 {
    all_lanes::<N>() >> N.saturating_sub(vl - lane)
}

/// The bits of `v0` for the chunk that starts at `lane`.
#[inline(always)]
pub(super) fn mask_bits(registers: &[u8], lane: usize) -> u32 {
    u32::load::<1>(registers, 0, lane / 32)[0] >> (lane % 32)
}

/// A chunk's bytes. The registers take far less than 4 GiB, and saying so leaves one comparison to check the bounds.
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
        u32::store(bytes, register, lane / 32, [old & !(active << (lane % 32)) | (bits & active) << (lane % 32)], 1);
    }
}

impl Element for () {
    const SIZE: u32 = 0;

    fn of(_: u64) {}

    fn bits(self) -> u64 {
        0
    }
}

/// The second operand, if it is not a vector. A float of `bits` bits that is not boxed is a NaN.
#[inline(always)]
pub(super) fn scalar(core: &Core, op: &Op, bits: u32) -> Option<u64> {
    let format = match bits {
        16 => Format::HALF,
        32 => Format::SINGLE,
        _ => Format::DOUBLE,
    };
    match op.word >> 12 & 7 {
        0..=2 => None,
        3 => Some(op.immediate()),
        5 => Some(core.unboxed(op.rs1, bits.max(16), format.canonical_nan())),
        _ => Some(core.x(op.rs1)),
    }
}

/// Whether `v0` is a mask or an operand, rather than unused.
#[inline(always)]
fn reads_v0(op: &Op) -> bool {
    op.word >> 25 & 1 == 0
}

/// A formula on one lane's bits: `vs2`, the second operand, the old result and the bit of `v0`.
#[derive(Clone, Copy)]
pub(super) struct LaneFormula {
    pub apply: fn(&Exact, &Fixed, u64, u64, u64, bool) -> u64,
    /// The bits in `vs2`, the second operand and the result.
    pub sizes: [u32; 3],
}

impl LaneFormula {
    #[inline(never)]
    pub fn run(&self, core: &mut Core, op: &Op) -> Step {
        self.run_with(core, op, core.v.vstart..core.v.vl, scalar(core, op, self.sizes[1]));
        Ok(())
    }

    #[cold]
    #[inline(never)]
    pub fn run_with(&self, core: &mut Core, op: &Op, lanes: Range<usize>, scalar: Option<u64>) {
        // A reserved mode has already been refused for the instructions that use one.
        let exact = Exact::new(Rounding::decode(core.frm).unwrap_or(Rounding::NearestEven), core.fflags);
        let (fixed, unit, [a_size, b_size, size]) = (Fixed::new(core.v.vxrm), &mut core.v, self.sizes);
        for lane in lanes {
            if unit.is_active(op.masked, lane) {
                let (a, old) = (unit.get_sized(a_size, op.rs2, lane), unit.get_sized(size, op.rd, lane));
                let b = scalar.unwrap_or_else(|| unit.get_sized(b_size, op.rs1, lane));
                let new = (self.apply)(&exact, &fixed, a, b, old, reads_v0(op) && unit.bit(0, lane));
                unit.set_sized(size, op.rd, lane, new);
            }
        }
        unit.vxsat |= fixed.saturated.get();
        core.fflags = exact.flags();
    }
}

/// Applies `quick`, which also says whether it is in doubt, to `N` lanes at a time from lane 0.
#[inline(always)]
pub(super) fn run<A: Element, B: Element, D: Element, const N: usize>(
    core: &mut Core,
    op: &Op,
    fallback: &LaneFormula,
    quick: impl Fn(A, B, D, bool) -> (D, bool),
) -> Step {
    let scalar = if B::SIZE == 0 { None } else { scalar(core, op, B::SIZE) };
    let unit = &mut core.v;
    let (vl, a_at, d_at, scratch) = (unit.vl, unit.offset(op.rs2), unit.offset(op.rd), unit.scratch());
    // A scalar is spread once and then read like a vector that never advances, so one loop serves both.
    let (b_at, b_advances) = match scalar {
        Some(bits) => {
            B::store(&mut unit.bytes, scratch, 0, [B::of(bits); N], all_lanes::<N>());
            (scratch, 0)
        }
        None => (unit.offset(op.rs1), usize::MAX),
    };
    let (masked, reads_v0) = (op.masked, reads_v0(op));
    let (mut lane, mut bytes) = (0, &mut *core.v.bytes);
    while lane < vl {
        let v0 = if reads_v0 { mask_bits(bytes, lane) } else { 0 };
        let (a, b) = (A::load::<N>(bytes, a_at, lane), B::load::<N>(bytes, b_at, lane & b_advances));
        let mut d = D::load::<N>(bytes, d_at, lane);
        let mut doubt = false;
        for k in 0..N {
            let (result, unsure) = quick(a[k], b[k], d[k], v0 & 1 << k != 0);
            d[k] = result;
            doubt |= unsure;
        }
        if doubt {
            fallback.run_with(core, op, lane..vl.min(lane + N), scalar);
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
