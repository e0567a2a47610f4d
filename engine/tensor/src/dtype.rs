//! The number formats that tensors and the program's scalars share.

use std::fmt;

use half::{bf16, f16};

use crate::{Error, Result, suggestion};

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

/// As scripts hold a number. A `u64` above `i64::MAX` is the negative integer with the same bits.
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

    pub fn name(self) -> &'static str {
        ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"][self as usize]
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.name() == name).ok_or_else(|| {
            let short = name.replace("uint", "u").replace("int", "i").replace("float", "f").replace("_t", "");
            let hint = match Self::ALL.into_iter().find(|dtype| dtype.name().eq_ignore_ascii_case(&short)) {
                Some(dtype) => suggestion(dtype.name(), [dtype.name()]),
                None => format!(": the dtypes are {}", Self::ALL.map(Self::name).join(", ")),
            };
            Error::UnknownDType { name: name.to_owned(), hint }
        })
    }

    pub fn integer(size: u64, signed: bool) -> Option<Self> {
        Self::ALL[..8].iter().copied().find(|dtype| dtype.size() as u64 == size && dtype.is_signed() == signed)
    }

    pub fn float(size: u64) -> Option<Self> {
        [Self::F16, Self::F32, Self::F64].into_iter().find(|dtype| dtype.size() as u64 == size)
    }

    /// The float in a register, by the narrowest width that it is boxed as.
    pub fn boxed(bits: u64) -> Self {
        match bits.leading_ones() {
            48.. => Self::F16,
            32.. => Self::F32,
            _ => Self::F64,
        }
    }

    #[inline]
    pub fn size(self) -> usize {
        [1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8][self as usize]
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self as u8 >= Self::F16 as u8
    }

    /// Whether it is a signed integer.
    #[inline]
    pub fn is_signed(self) -> bool {
        self as u8 <= Self::I64 as u8
    }

    /// An integer's low bits, extended to 64 as the type says.
    #[inline]
    pub fn wrap(self, bits: u64) -> u64 {
        let spare = 64 - 8 * self.size();
        if self.is_signed() { ((bits << spare) as i64 >> spare) as u64 } else { bits << spare >> spare }
    }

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

    /// The element at the start of `bytes`.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> Number {
        let mut bits = [0; 8];
        bits[..self.size()].copy_from_slice(&bytes[..self.size()]);
        self.decode(u64::from_le_bytes(bits))
    }

    /// The number as a float, where an integer is one of this type.
    pub fn to_f64(self, number: Number) -> f64 {
        match number {
            Number::Float(value) => value,
            Number::Integer(value) if self == Self::U64 => value as u64 as f64,
            Number::Integer(value) => value as f64,
        }
    }

    /// The bits of the nearest float of this type.
    pub fn round(self, value: f64) -> u64 {
        // Rounding to odd first makes the second rounding give what one rounding would.
        let odd = || {
            let near = value as f32;
            let exact = f64::from(near) == value || !near.is_finite();
            f32::from_bits(if exact {
                near.to_bits()
            } else {
                (near.to_bits() - u32::from(f64::from(near).abs() > value.abs())) | 1
            })
        };
        match self {
            Self::F16 => f16::from_f32(odd()).to_bits().into(),
            Self::Bf16 => bf16::from_f32(odd()).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// A float type rounds. An integer type takes only the whole numbers that it can hold.
    pub fn encode(self, number: Number) -> Result<u64> {
        let whole = match number {
            Number::Integer(value) if self == Self::F32 => return Ok((value as f32).to_bits().into()),
            _ if self.is_float() => return Ok(self.round(Self::I64.to_f64(number))),
            Number::Integer(value) if self == Self::U64 => return Ok(value as u64),
            Number::Integer(value) => i128::from(value),
            Number::Float(value) if value.fract() == 0.0 => value as i128,
            Number::Float(_) => return Err(Error::Refused(format!("{number} is not a whole number, as {self} needs"))),
        };
        let bits = 8 * self.size();
        let range = if self.is_signed() { -(1 << (bits - 1))..=(1 << (bits - 1)) - 1 } else { 0..=(1 << bits) - 1 };
        if range.contains(&whole) {
            Ok(whole as u64)
        } else {
            Err(Error::Refused(format!(
                "{number} does not fit {self}, which holds {} to {}",
                range.start(),
                range.end()
            )))
        }
    }

    /// Stores the element at the start of `bytes`.
    pub fn write(self, number: Number, bytes: &mut [u8]) -> Result<()> {
        bytes[..self.size()].copy_from_slice(&self.encode(number)?.to_le_bytes()[..self.size()]);
        Ok(())
    }
}

#[test]
fn half_precision_rounds_once() {
    let halfway = 1.0 + 2f64.powi(-11);
    assert_eq!(DType::F16.round(halfway), 0x3c00);
    assert_eq!(DType::F16.round(halfway + 2f64.powi(-50)), 0x3c01);
    assert_eq!(DType::F16.round(-(1.0 + 3.0 * 2f64.powi(-11) - 2f64.powi(-50))), 0xbc01);
    assert_eq!(DType::Bf16.round(1.0 + 2f64.powi(-8) + 2f64.powi(-50)), 0x3f81);
}
