//! IEEE 754 arithmetic with RISC-V's flags and NaNs, computed in two ways.
//!
//! [`Exact`] uses integers alone and is always right. [`Quick`] uses the host's floating point and
//! says when it is unsure. Both have the same methods, so an instruction states its formula once.

mod estimate;
mod exact;
mod quick;
mod soft;

pub(crate) use exact::Exact;
pub(crate) use quick::Quick;
pub use soft::Format;
pub(crate) use soft::Rounding;

use crate::interpreter::lane::Lane;
use quick::HostFloat;

/// The bits of `fflags`.
pub(crate) mod flag {
    pub const INEXACT: u8 = 1;
    pub const UNDERFLOW: u8 = 2;
    pub const OVERFLOW: u8 = 4;
    pub const DIVIDE_BY_ZERO: u8 = 8;
    pub const INVALID: u8 = 16;
}

/// The bits of a float: `u16`, `u32` or `u64`.
pub(crate) trait Float: Lane {
    const FORMAT: Format;
    const MIN_NORMAL: Self::Host;
    const MAX_FINITE: Self::Host;
    /// The host type that holds every value of this one.
    type Host: HostFloat;

    fn host(self) -> Self::Host;
    /// Rounds a zero or a value in the normal range to nearest. Also says whether nothing was
    /// lost, and whether the value lay halfway.
    fn narrow(value: Self::Host) -> (Self, bool, bool);

    #[inline(always)]
    fn negated(self) -> Self {
        Self::truncated(self.extended() ^ Self::FORMAT.sign())
    }

    /// This magnitude with the sign of `other`.
    #[inline(always)]
    fn with_sign(self, other: Self) -> Self {
        let sign = Self::FORMAT.sign();
        Self::truncated(self.extended() & !sign | other.extended() & sign)
    }
}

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
            fn narrow(value: $host) -> (Self, bool, bool) {
                (value.to_bits(), true, false)
            }
        }
    };
}
native!(u32, f32, Format::SINGLE);
native!(u64, f64, Format::DOUBLE);

/// The conversions have no branches, so that loops over lanes vectorise.
impl Float for u16 {
    const FORMAT: Format = Format::HALF;
    const MIN_NORMAL: f32 = 1.0 / 16384.0;
    const MAX_FINITE: f32 = 65504.0;
    type Host = f32;

    #[inline(always)]
    fn host(self) -> f32 {
        let magnitude = u32::from(self & 0x7fff);
        let subnormal = (magnitude as i32 as f32 / 16_777_216.0).to_bits();
        let rebias = if magnitude >= 0x7c00 { 255 - 31 } else { 127 - 15 };
        let bits = if magnitude < 0x400 { subnormal } else { (magnitude << 13) + (rebias << 23) };
        f32::from_bits(bits | u32::from(self & 0x8000) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> (Self, bool, bool) {
        let bits = value.to_bits();
        let magnitude = (bits & 0x7fff_ffff).saturating_sub((127 - 15) << 23);
        let rounded = (magnitude + 0xfff + (magnitude >> 13 & 1)) >> 13;
        ((rounded | bits >> 16 & 0x8000) as u16, bits & 0x1fff == 0, bits & 0x1fff == 0x1000)
    }
}
