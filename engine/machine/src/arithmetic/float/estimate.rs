//! The seven-bit estimates of `vfrec7.v` and `vfrsqrt7.v`.
//!
//! The specification gives each as a table. Every entry is the function's value at the middle of
//! its interval, rounded to nearest, so they are computed here.

use super::soft::INVALID;
use super::unpacked::{Finite, Number, overflowed};
use super::{Float, Format, SoftFloat, flag};

impl SoftFloat {
    pub fn reciprocal_estimate<F: Float>(&self, a: F) -> F {
        let format = F::FORMAT;
        F::truncated(self.estimate(format, Number::unpack(format, a.extended()), |x| {
            let (biased, leading) = leading_bits(format, x);
            let significand = ((1 << 17) / (2 * leading + 1)).div_ceil(2);
            let exponent = 2 * format.bias() - 1 - biased;
            if exponent > 2 * format.bias() {
                self.raise(flag::OVERFLOW | flag::INEXACT);
                return overflowed(format, x.negative, self.mode);
            }
            format.signed(x.negative, assemble(format, exponent, significand))
        }))
    }

    pub fn reciprocal_root_estimate<F: Float>(&self, a: F) -> F {
        let format = F::FORMAT;
        let number = match Number::unpack(format, a.extended()) {
            Number::Infinite { negative: true } | Number::Finite(Finite { negative: true, significand: 1.., .. }) => {
                INVALID
            }
            other => other,
        };
        F::truncated(self.estimate(format, number, |x| {
            let (biased, leading) = leading_bits(format, x);
            let middle = (leading | 1) << (1 - (biased & 1));
            let significand = ((1 << 25) / middle).isqrt().div_ceil(2);
            assemble(format, (3 * format.bias() - 1 - biased) / 2, significand)
        }))
    }

    /// Handles the NaNs, infinities and zeros, which both estimates treat alike, and leaves other numbers to
    /// `ordinary`.
    fn estimate(&self, format: Format, number: Number, ordinary: impl FnOnce(Finite) -> u64) -> u64 {
        match number {
            Number::Nan { .. } => self.pack(format, number, self.mode),
            Number::Infinite { negative } => format.signed(negative, 0),
            Number::Finite(x) if x.is_zero() => {
                self.raise(flag::DIVIDE_BY_ZERO);
                format.signed(x.negative, format.infinity())
            }
            Number::Finite(x) => ordinary(x),
        }
    }
}

/// Gives the biased exponent after normalising, and the leading one with the seven bits below it.
fn leading_bits(format: Format, x: Finite) -> (i32, u64) {
    (x.exponent + x.top() + format.bias(), (x.normalised(63).significand >> 56) as u64)
}

/// Builds a magnitude from a biased exponent and an eight-bit significand. An exponent below 1 gives a subnormal.
fn assemble(format: Format, exponent: i32, significand: u64) -> u64 {
    let significand = significand << (format.fraction_bits - 7);
    match exponent {
        ..=0 => significand >> (1 - exponent),
        _ => ((exponent as u64 - 1) << format.fraction_bits) + significand,
    }
}
