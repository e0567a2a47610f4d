//! The binary floating-point formats, and which of them an instruction computes with.

/// The layout of a float: a sign bit, then the exponent, then the fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

impl Format {
    pub const HALF: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const BFLOAT16: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    pub const SINGLE: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub const DOUBLE: Self = Self { exponent_bits: 11, fraction_bits: 52 };

    #[inline(always)]
    pub const fn bytes(self) -> usize {
        (1 + self.exponent_bits + self.fraction_bits) as usize / 8
    }

    /// The mask of the sign bit.
    #[inline(always)]
    pub const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// What the exponent field holds for the number 1.
    #[inline(always)]
    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The bits of positive infinity, which are also the mask of the exponent field.
    #[inline(always)]
    pub const fn infinity(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    /// The bits of the one NaN that RISC-V arithmetic produces.
    #[inline(always)]
    pub const fn canonical_nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits - 1)
    }

    /// Joins a sign to the bits of a magnitude.
    #[inline(always)]
    pub const fn signed(self, negative: bool, magnitude: u64) -> u64 {
        if negative { magnitude | self.sign() } else { magnitude }
    }

    /// Whether the float in the low bits of `bits` is neither an infinity nor a NaN.
    #[inline(always)]
    pub const fn is_finite(self, bits: u64) -> bool {
        bits & self.infinity() != self.infinity()
    }
}

/// The formats in which an instruction computes. An instruction that only moves a float's bits has neither.
///
/// A vector instruction's format depends on `vtype`. There [`Format::SINGLE`] stands for the IEEE 754 format that has
/// the operand's element width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Floats {
    pub source: Option<Format>,
    pub result: Option<Format>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layouts_agree_with_the_hosts_floats() {
        assert_eq!(Format::SINGLE.infinity(), u64::from(f32::INFINITY.to_bits()));
        assert_eq!(Format::DOUBLE.signed(true, 2f64.to_bits()), (-2f64).to_bits());
        assert_eq!((Format::SINGLE.canonical_nan(), Format::HALF.canonical_nan()), (0x7fc0_0000, 0x7e00));
        assert!(Format::DOUBLE.is_finite(f64::MAX.to_bits()));
        assert!(!Format::DOUBLE.is_finite(f64::NAN.to_bits()));
    }
}
