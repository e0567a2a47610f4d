//! Floats taken apart into integers, and rounded back together.

use super::{Float, Format, Rounding, flag};

/// A finite number, whose magnitude is `significand * 2^exponent`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finite {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    Finite(Finite),
    Infinite { negative: bool },
    Nan { signalling: bool },
}

impl Finite {
    pub fn is_zero(self) -> bool {
        self.significand == 0
    }

    /// The position of the leading one in the significand. The number must not be zero.
    pub fn top(self) -> i32 {
        self.significand.ilog2() as i32
    }

    /// Gives the same number with its leading one moved up to bit `top`.
    pub fn normalised(self, top: i32) -> Self {
        let shift = top - self.top();
        Self { significand: self.significand << shift, exponent: self.exponent - shift, ..self }
    }

    /// Rounds the number to a format. It gives the bits, and the flags that the rounding raises.
    pub fn round(self, format: Format, mode: Rounding) -> (u64, u8) {
        let Finite { negative, significand, exponent } = self;
        if self.is_zero() {
            return (format.signed(negative, 0), 0);
        }
        let fraction_bits = format.fraction_bits as i32;
        let min_exponent = 1 - format.bias();
        let true_exponent = exponent + self.top();
        let stored_exponent = true_exponent.max(min_exponent);
        let (rounded, inexact) = mode.shift(negative, significand, stored_exponent - fraction_bits - exponent);
        // The hidden bit of `rounded` carries into the exponent, also when rounding made it grow.
        let magnitude = (((stored_exponent - min_exponent) as u128) << fraction_bits) + rounded;
        if magnitude >= u128::from(format.infinity()) {
            return (overflowed(format, negative, mode), flag::OVERFLOW | flag::INEXACT);
        }
        // RISC-V detects tininess after rounding, as if the exponent had no lower bound.
        let tiny = true_exponent < min_exponent && {
            let (unbounded, _) = mode.shift(negative, significand, self.top() - fraction_bits);
            true_exponent + ((unbounded >> (fraction_bits + 1)) as i32) < min_exponent
        };
        let flags = match (inexact, tiny) {
            (false, _) => 0,
            (true, false) => flag::INEXACT,
            (true, true) => flag::INEXACT | flag::UNDERFLOW,
        };
        (format.signed(negative, magnitude as u64), flags)
    }
}

impl Number {
    pub fn unpack(format: Format, bits: u64) -> Self {
        let negative = bits & format.sign() != 0;
        let magnitude = bits & (format.sign() - 1);
        if magnitude == format.infinity() {
            return Self::Infinite { negative };
        }
        if magnitude > format.infinity() {
            return Self::Nan { signalling: magnitude < format.canonical_nan() };
        }
        let biased = (magnitude >> format.fraction_bits) as i32;
        let fraction = magnitude & ((1 << format.fraction_bits) - 1);
        Self::Finite(Finite {
            negative,
            significand: u128::from(fraction | u64::from(biased != 0) << format.fraction_bits),
            exponent: biased.max(1) - format.bias() - format.fraction_bits as i32,
        })
    }
}

/// Gives the bits for a result that is too large for the format. That is an infinity if the mode rounds away from zero,
/// and otherwise the largest finite number.
pub(super) fn overflowed(format: Format, negative: bool, mode: Rounding) -> u64 {
    let is_infinite = match mode {
        Rounding::NearestEven | Rounding::NearestAway => true,
        Rounding::TowardZero | Rounding::Odd => false,
        Rounding::Down => negative,
        Rounding::Up => !negative,
    };
    format.signed(negative, if is_infinite { format.infinity() } else { format.infinity() - 1 })
}

/// Gives the result of `fclass`, which has one bit set. Bits 0 to 7 run from negative infinity through the normal
/// numbers, the subnormal numbers and the zeros to positive infinity. Bits 8 and 9 are the signalling and the quiet
/// NaNs.
pub(crate) fn classify<F: Float>(bits: F) -> u64 {
    let (negative, steps_from_zero) = match Number::unpack(F::FORMAT, bits.extended()) {
        Number::Nan { signalling } => return if signalling { 1 << 8 } else { 1 << 9 },
        Number::Infinite { negative } => (negative, 3),
        Number::Finite(x) if x.is_zero() => (x.negative, 0),
        Number::Finite(x) if x.top() < F::FORMAT.fraction_bits as i32 => (x.negative, 1),
        Number::Finite(x) => (x.negative, 2),
    };
    if negative { 1 << (3 - steps_from_zero) } else { 1 << (4 + steps_from_zero) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_classes_run_from_negative_to_positive_infinity() {
        let values = [f32::NEG_INFINITY, -1.0, -1e-40, -0.0, 0.0, 1e-40, 1.0, f32::INFINITY];
        assert_eq!(values.map(|value| classify(value.to_bits())), [1, 2, 4, 8, 16, 32, 64, 128]);
    }
}
