//! Softfloat: every floating-point operation in integer arithmetic, with all the rounding modes and flags.

use std::cell::Cell;
use std::cmp::Ordering;

use super::unpacked::{Finite, Number};
use super::{Float, Format, Rounding, flag};
use crate::arithmetic::lane::Lane;

/// A rounding mode, and the flags that the operations so far have raised.
pub(crate) struct SoftFloat {
    pub mode: Rounding,
    flags: Cell<u8>,
}

impl SoftFloat {
    pub fn new(mode: Rounding, flags: u8) -> Self {
        Self { mode, flags: Cell::new(flags) }
    }

    pub fn flags(&self) -> u8 {
        self.flags.get()
    }

    pub(super) fn raise(&self, flags: u8) {
        self.flags.set(self.flags.get() | flags);
    }

    pub fn add<F: Float>(&self, a: F, b: F) -> F {
        F::truncated(self.sum(F::FORMAT, unpack(a), unpack(b)))
    }

    pub fn mul<F: Float>(&self, a: F, b: F) -> F {
        F::truncated(self.pack(F::FORMAT, product(unpack(a), unpack(b)), self.mode))
    }

    /// Computes `a * b + c`, and rounds once.
    pub fn fma<F: Float>(&self, a: F, b: F, c: F) -> F {
        F::truncated(self.sum(F::FORMAT, product(unpack(a), unpack(b)), unpack(c)))
    }

    pub fn div<F: Float>(&self, a: F, b: F) -> F {
        F::truncated(self.pack(F::FORMAT, self.quotient(unpack(a), unpack(b)), self.mode))
    }

    pub fn sqrt<F: Float>(&self, a: F) -> F {
        F::truncated(self.pack(F::FORMAT, root(unpack(a)), self.mode))
    }

    pub fn min<F: Float>(&self, a: F, b: F) -> F {
        F::truncated(self.pick(F::FORMAT, a.extended(), b.extended(), Ordering::Less))
    }

    pub fn max<F: Float>(&self, a: F, b: F) -> F {
        F::truncated(self.pick(F::FORMAT, a.extended(), b.extended(), Ordering::Greater))
    }

    /// Gives a NaN if `a` or `b` is one, and otherwise `result`. This is what `fminm` and `fmaxm` add to `fmin` and
    /// `fmax`.
    pub fn unless_nan<F: Float>(&self, a: F, b: F, result: F) -> F {
        if self.compare(a, b).is_some() { result } else { F::truncated(F::FORMAT.canonical_nan()) }
    }

    pub fn eq<F: Float>(&self, a: F, b: F) -> bool {
        self.compare(a, b) == Some(Ordering::Equal)
    }

    pub fn lt<F: Float>(&self, a: F, b: F) -> bool {
        self.compare_signalling(a, b).is_some_and(Ordering::is_lt)
    }

    pub fn le<F: Float>(&self, a: F, b: F) -> bool {
        self.compare_signalling(a, b).is_some_and(Ordering::is_le)
    }

    /// Compares quietly: it gives `None` for any NaN, but only a signalling one raises the invalid flag.
    pub fn compare<F: Float>(&self, a: F, b: F) -> Option<Ordering> {
        if let Some(nan) = either_nan(unpack(a), unpack(b)) {
            self.pack(F::FORMAT, nan, self.mode);
            return None;
        }
        let key = |bits: F| {
            let magnitude = (bits.extended() & (F::FORMAT.sign() - 1)) as i64;
            if bits.extended() & F::FORMAT.sign() == 0 { magnitude } else { -magnitude }
        };
        Some(key(a).cmp(&key(b)))
    }

    /// Compares so that any NaN raises the invalid flag.
    fn compare_signalling<F: Float>(&self, a: F, b: F) -> Option<Ordering> {
        let order = self.compare(a, b);
        if order.is_none() {
            self.raise(flag::INVALID);
        }
        order
    }

    pub fn convert<F: Float, G: Float>(&self, a: F) -> G {
        G::truncated(self.reformat(F::FORMAT, G::FORMAT, a.extended(), self.mode))
    }

    pub fn reformat(&self, from: Format, to: Format, bits: u64, mode: Rounding) -> u64 {
        self.pack(to, Number::unpack(from, bits), mode)
    }

    pub fn float_of<I: Lane, F: Float>(&self, value: I) -> F {
        let negative = I::SIGNED && (value.extended() as i64) < 0;
        let magnitude = if negative { value.extended().wrapping_neg() } else { value.extended() };
        let number = Finite { negative, significand: magnitude.into(), exponent: 0 };
        F::truncated(self.pack(F::FORMAT, Number::Finite(number), self.mode))
    }

    pub fn integer_of<F: Float, I: Lane>(&self, a: F) -> I {
        I::truncated(self.saturated(unpack(a), I::WIDTH, I::SIGNED, self.mode))
    }

    pub fn truncate<F: Float, I: Lane>(&self, a: F) -> I {
        I::truncated(self.saturated(unpack(a), I::WIDTH, I::SIGNED, Rounding::TowardZero))
    }

    /// Computes `fcvtmod.w.d`, which gives the low 32 bits of the truncated value, with the flags of `fcvt.w.d`.
    pub fn truncate_modular(&self, a: u64) -> i32 {
        let _: i32 = self.truncate(a);
        match unpack(a) {
            Number::Finite(x) if x.exponent < 32 => {
                let low = Rounding::TowardZero.shift(x.negative, x.significand, -x.exponent).0 as i32;
                if x.negative { low.wrapping_neg() } else { low }
            }
            _ => 0,
        }
    }

    /// Rounds to a whole number in the same format. `fround` does not raise the inexact flag, and `froundnx` does.
    pub fn round_to_whole<F: Float>(&self, a: F, raises_inexact: bool) -> F {
        let whole = match unpack(a) {
            Number::Finite(x) if x.exponent < 0 => {
                let (significand, inexact) = self.mode.shift(x.negative, x.significand, -x.exponent);
                self.raise(if inexact && raises_inexact { flag::INEXACT } else { 0 });
                Number::Finite(Finite { significand, exponent: 0, ..x })
            }
            other => other,
        };
        F::truncated(self.pack(F::FORMAT, whole, self.mode))
    }

    /// Rounds a number to the bits of a format, and raises the flags for that.
    pub(super) fn pack(&self, format: Format, number: Number, mode: Rounding) -> u64 {
        let (bits, flags) = match number {
            Number::Finite(x) => x.round(format, mode),
            Number::Infinite { negative } => (format.signed(negative, format.infinity()), 0),
            Number::Nan { signalling } => (format.canonical_nan(), if signalling { flag::INVALID } else { 0 }),
        };
        self.raise(flags);
        bits
    }

    fn sum(&self, format: Format, a: Number, b: Number) -> u64 {
        let sum = either_nan(a, b).unwrap_or_else(|| match (a, b) {
            (Number::Finite(x), Number::Finite(y)) => Number::Finite(finite_sum(x, y, self.mode)),
            (Number::Finite(_), infinite) | (infinite, Number::Finite(_)) => infinite,
            _ if is_negative(a) == is_negative(b) => a,
            _ => INVALID,
        });
        self.pack(format, sum, self.mode)
    }

    fn quotient(&self, a: Number, b: Number) -> Number {
        let negative = is_negative(a) != is_negative(b);
        let zero = Number::Finite(Finite { negative, significand: 0, exponent: 0 });
        either_nan(a, b).unwrap_or_else(|| match (a, b) {
            (Number::Finite(x), Number::Finite(y)) => match (x.is_zero(), y.is_zero()) {
                (true, true) => INVALID,
                (true, false) => zero,
                (false, true) => {
                    self.raise(flag::DIVIDE_BY_ZERO);
                    Number::Infinite { negative }
                }
                (false, false) => {
                    let (x, y) = (x.normalised(125), y.normalised(60));
                    let significand = (x.significand / y.significand) | u128::from(x.significand % y.significand != 0);
                    Number::Finite(Finite { negative, significand, exponent: x.exponent - y.exponent })
                }
            },
            (Number::Finite(_), _) => zero,
            (_, Number::Finite(_)) => Number::Infinite { negative },
            _ => INVALID,
        })
    }

    /// Gives the lesser or the greater of two floats, as `wanted` says. If only one is a NaN, it gives the other.
    fn pick(&self, format: Format, a: u64, b: u64, wanted: Ordering) -> u64 {
        let (x, y) = (Number::unpack(format, a), Number::unpack(format, b));
        let nan = either_nan(x, y).map(|nan| self.pack(format, nan, self.mode));
        // Unlike a comparison, this orders -0 below +0.
        let key =
            |bits: u64| if bits & format.sign() == 0 { bits as i64 } else { !(bits & (format.sign() - 1)) as i64 };
        match (x, y, nan) {
            (Number::Nan { .. }, Number::Nan { .. }, Some(nan)) => nan,
            (Number::Nan { .. }, ..) => b,
            (_, Number::Nan { .. }, _) => a,
            _ if key(a).cmp(&key(b)) == wanted => a,
            _ => b,
        }
    }

    /// Rounds to an integer of `width` bits. A number that is out of range, or a NaN, gives the nearest limit and is
    /// invalid.
    fn saturated(&self, number: Number, width: u32, signed: bool, mode: Rounding) -> u64 {
        let (lowest, highest) =
            if signed { (-(1i128 << (width - 1)), (1i128 << (width - 1)) - 1) } else { (0, (1i128 << width) - 1) };
        if let Number::Finite(x) = number
            && x.exponent <= 64
        {
            let (magnitude, inexact) = mode.shift(x.negative, x.significand, -x.exponent);
            let value = if x.negative { -(magnitude as i128) } else { magnitude as i128 };
            if (lowest..=highest).contains(&value) {
                self.raise(if inexact { flag::INEXACT } else { 0 });
                return value as u64;
            }
        }
        self.raise(flag::INVALID);
        (if is_negative(number) { lowest } else { highest }) as u64
    }
}

/// An invalid operation raises the same flag, and gives the same NaN, as a signalling operand.
pub(super) const INVALID: Number = Number::Nan { signalling: true };

fn unpack<F: Float>(bits: F) -> Number {
    Number::unpack(F::FORMAT, bits.extended())
}

fn is_negative(number: Number) -> bool {
    matches!(number, Number::Finite(Finite { negative: true, .. }) | Number::Infinite { negative: true })
}

fn either_nan(a: Number, b: Number) -> Option<Number> {
    match (a, b) {
        (Number::Nan { signalling: x }, Number::Nan { signalling: y }) => Some(Number::Nan { signalling: x || y }),
        (nan @ Number::Nan { .. }, _) | (_, nan @ Number::Nan { .. }) => Some(nan),
        _ => None,
    }
}

/// Multiplies exactly, with no rounding.
fn product(a: Number, b: Number) -> Number {
    let negative = is_negative(a) != is_negative(b);
    either_nan(a, b).unwrap_or_else(|| match (a, b) {
        (Number::Finite(x), Number::Finite(y)) => Number::Finite(Finite {
            negative,
            significand: x.significand * y.significand,
            exponent: x.exponent + y.exponent,
        }),
        (Number::Finite(x), _) | (_, Number::Finite(x)) if x.is_zero() => INVALID,
        _ => Number::Infinite { negative },
    })
}

/// Adds two finite numbers. If any bits are shifted out, the lowest bit is set as a sticky bit, so the sum rounds
/// rightly.
fn finite_sum(x: Finite, y: Finite, mode: Rounding) -> Finite {
    let cancelled = Finite { negative: mode == Rounding::Down, significand: 0, exponent: 0 };
    match (x.is_zero(), y.is_zero()) {
        (true, true) if x.negative != y.negative => return cancelled,
        (true, _) => return y,
        (_, true) => return x,
        _ => {}
    }
    // A product has at most 106 bits, so the shift by 0 or 1 that allows deep cancellation loses none.
    let (x, y) = (x.normalised(124), y.normalised(124));
    let (large, small) = if (x.exponent, x.significand) >= (y.exponent, y.significand) { (x, y) } else { (y, x) };
    let (aligned, _) = Rounding::Odd.shift(false, small.significand, large.exponent - small.exponent);
    match if x.negative == y.negative { large.significand + aligned } else { large.significand - aligned } {
        0 => cancelled,
        significand => Finite { significand, ..large },
    }
}

fn root(a: Number) -> Number {
    match a {
        Number::Finite(x) if x.is_zero() => a,
        _ if is_negative(a) => INVALID,
        Number::Finite(x) => {
            let x = x.normalised(124 + ((x.exponent + x.top()) & 1));
            let root = x.significand.isqrt();
            let significand = root | u128::from(root * root != x.significand);
            Number::Finite(Finite { negative: false, significand, exponent: x.exponent / 2 })
        }
        _ => a,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn rounding_to_nearest_agrees_with_the_host(a: u32, b: u32, c: u32) {
            let fp = SoftFloat::new(Rounding::NearestEven, 0);
            let [x, y, z] = [a, b, c].map(f32::from_bits);
            let ours = [fp.add(a, b), fp.mul(a, b), fp.div(a, b), fp.sqrt(a), fp.fma(a, b, c)];
            let hosts = [x + y, x * y, x / y, x.sqrt(), x.mul_add(y, z)];
            prop_assert_eq!(ours, hosts.map(|value| if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() }));
        }
    }

    #[test]
    fn an_overflow_toward_zero_gives_the_largest_number_and_two_flags() {
        let fp = SoftFloat::new(Rounding::TowardZero, 0);
        assert_eq!(fp.add(f32::MAX.to_bits(), f32::MAX.to_bits()), f32::MAX.to_bits());
        assert_eq!(fp.flags(), flag::OVERFLOW | flag::INEXACT);
    }
}
