//! The number formats that tensors and the program's scalars share. This module deals with one element at a time.

use std::fmt;
use std::ops::RangeInclusive;

use half::{bf16, f16};
use kscript_text::suggestion;

use crate::error::{Error, Result, refuse};

/// The type of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

/// A number as scripts hold it. A `u64` above `i64::MAX` is the negative integer with the same bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    Float(f64),
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DType {
    pub const ALL: [Self; 12] = {
        use DType::*;
        [I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64]
    };

    /// Returns the name by which scripts know this dtype.
    pub fn name(self) -> &'static str {
        match self {
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// Finds a dtype by its name. For a name from C or NumPy, such as `uint8_t` or `float32`, the error gives ours.
    pub fn named(name: &str) -> Result<Self> {
        if let Some(dtype) = Self::ALL.into_iter().find(|dtype| dtype.name() == name) {
            return Ok(dtype);
        }
        let shortened = name.replace("uint", "u").replace("int", "i").replace("float", "f").replace("_t", "");
        let hint = match Self::ALL.into_iter().find(|dtype| dtype.name().eq_ignore_ascii_case(&shortened)) {
            Some(dtype) => suggestion(dtype.name(), [dtype.name()]),
            None => format!(": the dtypes are {}", Self::ALL.map(Self::name).join(", ")),
        };
        Err(Error::UnknownDType { name: name.to_owned(), hint })
    }

    /// Finds the integer dtype of `size` bytes.
    pub fn integer(size: u64, signed: bool) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|dtype| !dtype.is_float() && dtype.size() as u64 == size && dtype.is_signed() == signed)
    }

    /// Finds IEEE 754's binary format of `size` bytes, which is never `bf16`.
    pub fn float(size: u64) -> Option<Self> {
        [Self::F16, Self::F32, Self::F64].into_iter().find(|dtype| dtype.size() as u64 == size)
    }

    /// Guesses the dtype of the float in a 64-bit register. A narrower float is NaN-boxed, so all the bits above it are
    /// set.
    pub fn boxed(bits: u64) -> Self {
        match bits.leading_ones() {
            48.. => Self::F16,
            32.. => Self::F32,
            _ => Self::F64,
        }
    }

    /// Returns the number of bytes in an element.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// Tells whether this is a signed integer. It is false for a float.
    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Keeps the low bits of an integer that this dtype has, and extends them to 64 as its signedness says.
    #[inline]
    pub fn wrap(self, bits: u64) -> u64 {
        let spare = 64 - 8 * self.size();
        let top_aligned = bits << spare;
        if self.is_signed() { (top_aligned as i64 >> spare) as u64 } else { top_aligned >> spare }
    }

    /// Returns the value of an integer element, from its bits extended to 64.
    pub(crate) fn integer_value(self, bits: u64) -> i128 {
        if self.is_signed() { (bits as i64).into() } else { bits.into() }
    }

    /// Returns the values that an integer dtype holds.
    pub(crate) fn integer_range(self) -> RangeInclusive<i128> {
        let count = 1 << (8 * self.size());
        if self.is_signed() { -count / 2..=count / 2 - 1 } else { 0..=count - 1 }
    }

    /// Returns the number that the low bits of `bits` stand for.
    #[inline]
    pub fn decode(self, bits: u64) -> Number {
        match self {
            Self::F16 => Number::Float(f16::from_bits(bits as u16).to_f64()),
            Self::Bf16 => Number::Float(bf16::from_bits(bits as u16).to_f64()),
            Self::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Number::Float(f64::from_bits(bits)),
            _ => Number::Integer(self.wrap(bits) as i64),
        }
    }

    /// Reads the element at the start of `bytes`.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> Number {
        let mut bits = [0; 8];
        bits[..self.size()].copy_from_slice(&bytes[..self.size()]);
        self.decode(u64::from_le_bytes(bits))
    }

    /// Converts a number to a double. An integer is taken to be of this dtype, which matters only for `u64`.
    pub fn to_f64(self, number: Number) -> f64 {
        match number {
            Number::Float(value) => value,
            Number::Integer(value) if self == Self::U64 => value as u64 as f64,
            Number::Integer(value) => value as f64,
        }
    }

    /// Returns the bits of the nearest float of this dtype.
    pub fn round(self, value: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::Bf16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// Returns the bits of a number. A float dtype rounds it. An integer dtype takes only the whole numbers that it
    /// holds.
    pub fn encode(self, number: Number) -> Result<u64> {
        let whole = match number {
            // Going through a double would round a large integer twice.
            Number::Integer(value) if self == Self::F32 => return Ok((value as f32).to_bits().into()),
            _ if self.is_float() => return Ok(self.round(Self::I64.to_f64(number))),
            Number::Integer(value) if self == Self::U64 => return Ok(value as u64),
            Number::Integer(value) => i128::from(value),
            Number::Float(value) if value.fract() == 0.0 => value as i128,
            Number::Float(_) => return refuse!("{number} is not a whole number, as {self} needs"),
        };
        let range = self.integer_range();
        if !range.contains(&whole) {
            return refuse!("{number} does not fit {self}, which holds {} to {}", range.start(), range.end());
        }
        Ok(whole as u64)
    }

    /// Stores a number as the element at the start of `bytes`.
    pub fn write(self, number: Number, bytes: &mut [u8]) -> Result<()> {
        bytes[..self.size()].copy_from_slice(&self.encode(number)?.to_le_bytes()[..self.size()]);
        Ok(())
    }

    /// Writes an element as text that reads back as the same element, except for a NaN's sign and payload.
    pub(crate) fn show(self, number: Number) -> String {
        match (number, self) {
            (Number::Integer(value), Self::U64) => (value as u64).to_string(),
            (Number::Float(value), Self::F16 | Self::Bf16 | Self::F32) => format!("{:?}", value as f32),
            _ => number.to_string(),
        }
    }
}

/// Rounds towards zero, and sets the lowest bit if anything was lost. Rounding that to a narrower format gives the same
/// result as rounding the double once would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let rounded_away = f64::from(nearest).abs() > value.abs();
    let truncated = nearest.to_bits() - u32::from(rounded_away);
    f32::from_bits(truncated | 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_precision_rounds_once() {
        let halfway = 1.0 + 2f64.powi(-11);
        assert_eq!(DType::F16.round(halfway), 0x3c00);
        assert_eq!(DType::F16.round(halfway + 2f64.powi(-50)), 0x3c01);
        assert_eq!(DType::F16.round(-(1.0 + 3.0 * 2f64.powi(-11) - 2f64.powi(-50))), 0xbc01);
        assert_eq!(DType::Bf16.round(1.0 + 2f64.powi(-8) + 2f64.powi(-50)), 0x3f81);
    }

    #[test]
    fn an_integer_dtype_takes_only_the_whole_numbers_in_its_range() {
        let encoded = |dtype: DType, number| dtype.encode(number).map_err(|error| error.to_string());
        assert_eq!(encoded(DType::I8, Number::Float(-128.0)), Ok(-128i64 as u64));
        assert_eq!(
            encoded(DType::I8, Number::Integer(128)),
            Err("128 does not fit i8, which holds -128 to 127".into())
        );
        assert_eq!(encoded(DType::U16, Number::Float(0.5)), Err("0.5 is not a whole number, as u16 needs".into()));
        assert_eq!(encoded(DType::U64, Number::Integer(-1)), Ok(u64::MAX));
    }

    #[test]
    fn a_name_from_c_or_numpy_leads_to_ours() {
        for (name, ours) in [("uint8_t", "u8"), ("float32", "f32"), ("bfloat16", "bf16")] {
            assert!(
                DType::named(name).unwrap_err().to_string().ends_with(&format!("did you mean `{ours}`?")),
                "{name}"
            );
        }
    }

    #[test]
    fn nan_boxing_gives_a_floats_width() {
        let boxed = [0xffff_ffff_ffff_3c00, 0xffff_ffff_3f80_0000, 1f64.to_bits()];
        assert_eq!(boxed.map(DType::boxed), [DType::F16, DType::F32, DType::F64]);
    }
}
