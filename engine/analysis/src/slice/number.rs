//! Numbers with no limit of width, and the types that hold them in bits.

use half::{bf16, f16};
use kscript_isa::{Format, LaneKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Real {
    Integer(i128),
    Float(f64),
}

impl Real {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

/// How to read the integers of an instruction that works the same on signed and unsigned ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Signed,
    Unsigned,
    /// An integer whose sign the instruction does not tell.
    Either,
    Float,
    BFloat,
}

impl Class {
    pub fn of_lanes(kind: LaneKind) -> Self {
        match kind {
            LaneKind::Unsigned | LaneKind::Mask => Self::Unsigned,
            LaneKind::Signed => Self::Signed,
            LaneKind::Float => Self::Float,
            LaneKind::BFloat16 => Self::BFloat,
        }
    }

    pub fn of_format(format: Format) -> Self {
        if format == Format::BFLOAT16 { Self::BFloat } else { Self::Float }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub class: Class,
    /// The number of bits, from 1 to 64.
    pub width: u8,
}

pub(super) fn low_bits(value: u64, width: u8) -> u64 {
    value & u64::MAX >> (64 - width)
}

impl Type {
    pub fn new(class: Class, width: usize) -> Self {
        Self { class, width: width.clamp(1, 64) as u8 }
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::BFloat)
    }

    fn is_signed(self, sign: Sign) -> bool {
        self.class == Class::Signed || self.class == Class::Either && sign == Sign::Signed && self.width > 1
    }

    pub fn decode(self, bits: u64, sign: Sign) -> Real {
        let spare = 64 - self.width;
        match (self.class, self.width) {
            (Class::BFloat, _) => Real::Float(bf16::from_bits(bits as u16).into()),
            (Class::Float, 16) => Real::Float(f16::from_bits(bits as u16).into()),
            (Class::Float, 32) => Real::Float(f32::from_bits(bits as u32).into()),
            (Class::Float, _) => Real::Float(f64::from_bits(bits)),
            _ if self.is_signed(sign) => Real::Integer(((bits << spare) as i64 >> spare).into()),
            _ => Real::Integer(low_bits(bits, self.width).into()),
        }
    }

    /// Rounds a float to the nearest, and wraps an integer.
    pub fn encode(self, number: Real) -> u64 {
        match (self.class, self.width, number) {
            (Class::BFloat, ..) => bf16::from_f64(number.to_f64()).to_bits().into(),
            (Class::Float, 16, _) => f16::from_f64(number.to_f64()).to_bits().into(),
            (Class::Float, 32, _) => (number.to_f64() as f32).to_bits().into(),
            (Class::Float, ..) => number.to_f64().to_bits(),
            (_, width, Real::Integer(value)) => low_bits(value as u64, width),
            (_, width, Real::Float(value)) => low_bits(value as i128 as u64, width),
        }
    }

    /// Limits an integer to the type's range.
    pub fn saturate(self, number: Real, sign: Sign) -> Real {
        let Real::Integer(value) = number else { return number };
        let lowest = if self.is_signed(sign) { -1 << (self.width - 1) } else { 0 };
        Real::Integer(value.clamp(lowest, lowest + (1 << self.width) - 1))
    }
}
