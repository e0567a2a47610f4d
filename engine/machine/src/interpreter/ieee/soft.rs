//! Floats taken apart into integers, and rounded back together.

use super::flag;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
    NearestAway,
    /// No value of `frm`: only `vfncvt.rod` uses it.
    Odd,
}

impl Rounding {
    #[inline(always)]
    pub fn decode(bits: u8) -> Option<Self> {
        Some(match bits {
            0 => Self::NearestEven,
            1 => Self::TowardZero,
            2 => Self::Down,
            3 => Self::Up,
            4 => Self::NearestAway,
            _ => return None,
        })
    }

    /// `magnitude / 2^shift` as a whole number, and whether that lost anything.
    pub fn shift(self, negative: bool, magnitude: u128, shift: i32) -> (u128, bool) {
        if shift <= 0 {
            return (magnitude << -shift, false);
        }
        // Magnitudes are below 2^127, so any larger shift also leaves less than a half.
        let (kept, lost, half) = match shift {
            ..128 => (magnitude >> shift, magnitude & ((1 << shift) - 1), 1 << (shift - 1)),
            _ => (0, magnitude, 1 << 127),
        };
        let up = match self {
            Self::NearestEven => lost > half || (lost == half && kept & 1 == 1),
            Self::NearestAway => lost >= half,
            Self::TowardZero => false,
            Self::Down => negative && lost != 0,
            Self::Up => !negative && lost != 0,
            Self::Odd => kept & 1 == 0 && lost != 0,
        };
        (kept + u128::from(up), lost != 0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

/// `significand * 2^exponent`, with a sign.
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

    /// The position of the leading one. The number is not zero.
    pub fn top(self) -> i32 {
        self.significand.ilog2() as i32
    }

    /// The same number with its leading one moved up to bit `top`.
    pub fn normalised(self, top: i32) -> Self {
        let shift = top - self.top();
        Self { significand: self.significand << shift, exponent: self.exponent - shift, ..self }
    }
}

impl Format {
    /// Of a float in the low bits.
    #[inline(always)]
    pub fn is_finite(self, bits: u64) -> bool {
        let exponent = ((1 << self.exponent_bits) - 1) << self.fraction_bits;
        bits & exponent != exponent
    }

    pub fn bytes(self) -> usize {
        (1 + self.exponent_bits + self.fraction_bits) as usize / 8
    }

    pub const HALF: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const BRAIN: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    pub const SINGLE: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub const DOUBLE: Self = Self { exponent_bits: 11, fraction_bits: 52 };

    pub const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub const fn infinity(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    pub const fn canonical_nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits - 1)
    }

    pub const fn signed(self, negative: bool, magnitude: u64) -> u64 {
        if negative { magnitude | self.sign() } else { magnitude }
    }

    pub(super) fn unpack(self, bits: u64) -> Number {
        let negative = bits & self.sign() != 0;
        let magnitude = bits & (self.sign() - 1);
        if magnitude == self.infinity() {
            return Number::Infinite { negative };
        }
        if magnitude > self.infinity() {
            return Number::Nan { signalling: magnitude < self.canonical_nan() };
        }
        let biased = (magnitude >> self.fraction_bits) as i32;
        let fraction = magnitude & ((1 << self.fraction_bits) - 1);
        Number::Finite(Finite {
            negative,
            significand: u128::from(fraction | u64::from(biased != 0) << self.fraction_bits),
            exponent: biased.max(1) - self.bias() - self.fraction_bits as i32,
        })
    }

    /// What a result too large for the format becomes.
    pub(super) fn overflowed(self, negative: bool, mode: Rounding) -> u64 {
        let (to_infinity, _) = mode.shift(negative, 0b111, 2);
        self.signed(negative, self.infinity() - u64::from(to_infinity == 1))
    }

    /// The bits of `number` rounded to this format, and the flags that this raises.
    pub(super) fn round(self, number: Finite, mode: Rounding) -> (u64, u8) {
        let Finite { negative, significand, exponent } = number;
        if number.is_zero() {
            return (self.signed(negative, 0), 0);
        }
        let fraction_bits = self.fraction_bits as i32;
        let lowest = 1 - self.bias();
        let scale = exponent + number.top();
        let held = scale.max(lowest);
        let (rounded, inexact) = mode.shift(negative, significand, held - fraction_bits - exponent);
        // The hidden bit of `rounded` carries into the exponent, also when rounding made it grow.
        let magnitude = (((held - lowest) as u128) << fraction_bits) + rounded;
        if magnitude >= u128::from(self.infinity()) {
            return (self.overflowed(negative, mode), flag::OVERFLOW | flag::INEXACT);
        }
        // RISC-V detects tininess after rounding, as if the exponent had no lower bound.
        let tiny = scale < lowest && {
            let (unbounded, _) = mode.shift(negative, significand, number.top() - fraction_bits);
            scale + ((unbounded >> (fraction_bits + 1)) as i32) < lowest
        };
        let flags = match (inexact, tiny) {
            (false, _) => 0,
            (true, false) => flag::INEXACT,
            (true, true) => flag::INEXACT | flag::UNDERFLOW,
        };
        (self.signed(negative, magnitude as u64), flags)
    }

    /// The result of `fclass`.
    pub fn classify(self, bits: u64) -> u64 {
        let (negative, rank) = match self.unpack(bits) {
            Number::Nan { signalling } => return if signalling { 1 << 8 } else { 1 << 9 },
            Number::Infinite { negative } => (negative, 3),
            Number::Finite(x) if x.is_zero() => (x.negative, 0),
            Number::Finite(x) => (x.negative, 1 + u32::from(x.top() == self.fraction_bits as i32)),
        };
        if negative { 8 >> rank } else { 16 << rank }
    }
}
