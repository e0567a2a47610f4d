//! IEEE 754 arithmetic with RISC-V's flags and NaNs, computed in two ways.
//!
//! [`SoftFloat`] uses integers alone, and is always right. [`HardFloat`] uses the host's floating point, and says when
//! that does not suffice. Both have the same methods, so an instruction states its formula once.

mod estimate;
mod hard;
mod rounding;
mod soft;
mod unpacked;

pub(crate) use hard::HardFloat;
use hard::HostFloat;
use kscript_isa::Format;
pub(crate) use rounding::Rounding;
pub(crate) use soft::SoftFloat;
pub(crate) use unpacked::classify;

use crate::arithmetic::lane::Lane;

/// The bits of `fflags`.
pub(crate) mod flag {
    pub const INEXACT: u8 = 1;
    pub const UNDERFLOW: u8 = 2;
    pub const OVERFLOW: u8 = 4;
    pub const DIVIDE_BY_ZERO: u8 = 8;
    pub const INVALID: u8 = 16;
}

/// A guest float, held as its bits: `u16` is half precision, `u32` is single and `u64` is double.
pub(crate) trait Float: Lane {
    const FORMAT: Format;
    const MIN_NORMAL: Self::Host;
    const MAX_FINITE: Self::Host;
    /// The host type that holds every value of this one.
    type Host: HostFloat;

    fn host(self) -> Self::Host;

    /// Rounds a host value to nearest. The result is right only for a zero or a value in this type's normal range.
    fn narrow(value: Self::Host) -> Narrowed<Self>;

    #[inline(always)]
    fn negated(self) -> Self {
        Self::truncated(self.extended() ^ Self::FORMAT.sign())
    }

    /// Gives this magnitude with the sign of `other`.
    #[inline(always)]
    fn with_sign(self, other: Self) -> Self {
        let sign = Self::FORMAT.sign();
        Self::truncated(self.extended() & !sign | other.extended() & sign)
    }
}

/// A host value that has been rounded to a guest float.
pub(crate) struct Narrowed<F> {
    bits: F,
    is_exact: bool,
    /// Whether the value lay exactly between two guest floats.
    was_halfway: bool,
}

/// Implements [`Float`] for a format that the host has too.
macro_rules! native {
    ($bits:ty, $host:ty, $format:expr) => {
        impl Float for $bits {
            const FORMAT: Format = $format;
            const MIN_NORMAL: $host = <$host>::MIN_POSITIVE;
            const MAX_FINITE: $host = <$host>::MAX;
            type Host = $host;

            #[inline(always)]
            fn host(self) -> $host {
                <$host>::from_bits(self)
            }
            #[inline(always)]
            fn narrow(value: $host) -> Narrowed<Self> {
                Narrowed { bits: value.to_bits(), is_exact: true, was_halfway: false }
            }
        }
    };
}
native!(u32, f32, Format::SINGLE);
native!(u64, f64, Format::DOUBLE);

/// Half precision is computed in `f32`, whose fraction has 13 more bits. The conversions have no branches,
/// so that loops over lanes vectorise.
impl Float for u16 {
    const FORMAT: Format = Format::HALF;
    const MIN_NORMAL: f32 = 1.0 / 16384.0;
    const MAX_FINITE: f32 = 65504.0;
    type Host = f32;

    #[inline(always)]
    fn host(self) -> f32 {
        let magnitude = u32::from(self & 0x7fff);
        // A subnormal is its magnitude times 2 to the power -24.
        let subnormal = (magnitude as i32 as f32 / 16_777_216.0).to_bits();
        // An infinity or a NaN keeps an exponent of all ones, and a normal number changes its bias.
        let rebias = if magnitude >= 0x7c00 { 255 - 31 } else { 127 - 15 };
        let bits = if magnitude < 0x400 { subnormal } else { (magnitude << 13) + (rebias << 23) };
        f32::from_bits(bits | u32::from(self & 0x8000) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Narrowed<Self> {
        let bits = value.to_bits();
        let magnitude = (bits & 0x7fff_ffff).saturating_sub((127 - 15) << 23);
        // Adding just under a half, and one more if the kept part is odd, rounds ties to even.
        let rounded = (magnitude + 0xfff + (magnitude >> 13 & 1)) >> 13;
        let sign = bits >> 16 & 0x8000;
        let lost = bits & 0x1fff;
        Narrowed { bits: (rounded | sign) as u16, is_exact: lost == 0, was_halfway: lost == 0x1000 }
    }
}
