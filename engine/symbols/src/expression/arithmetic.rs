//! Does C's arithmetic on scalars, which are integers extended to 64 bits or the bits of an `f64`.
//!
//! This module is told which type to work in. It knows nothing of promotions, pointers or places.

use std::cmp::Ordering;

use kscript_tensor::{DType, Number};

use crate::base::error::{Error, Result};
use crate::types::model::{Kind, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Compare(Comparison),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    Unequal,
    Less,
    Greater,
    AtMost,
    AtLeast,
}

impl Operator {
    /// Returns the operator that C writes with this sign.
    pub fn from_sign(sign: &str) -> Option<Self> {
        Some(match sign {
            "+" => Self::Add,
            "-" => Self::Subtract,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "%" => Self::Remainder,
            "&" => Self::And,
            "|" => Self::Or,
            "^" => Self::Xor,
            "<<" => Self::ShiftLeft,
            ">>" => Self::ShiftRight,
            "==" => Self::Compare(Comparison::Equal),
            "!=" => Self::Compare(Comparison::Unequal),
            "<" => Self::Compare(Comparison::Less),
            ">" => Self::Compare(Comparison::Greater),
            "<=" => Self::Compare(Comparison::AtMost),
            ">=" => Self::Compare(Comparison::AtLeast),
            _ => return None,
        })
    }

    /// Applies the operator to two scalars of one dtype. Integers wrap around.
    #[inline]
    pub fn apply(self, dtype: DType, a: u64, b: u64) -> Result<u64> {
        // A double holds enough bits that rounding its result again gives the `float` result.
        let (x, y) = (f64::from_bits(a), f64::from_bits(b));
        let integer = match self {
            Self::Compare(comparison) => return Ok(comparison.holds(dtype, a, b).into()),
            Self::Add if dtype.is_float() => return Ok(rounded(dtype, x + y)),
            Self::Subtract if dtype.is_float() => return Ok(rounded(dtype, x - y)),
            Self::Multiply if dtype.is_float() => return Ok(rounded(dtype, x * y)),
            Self::Divide if dtype.is_float() => return Ok(rounded(dtype, x / y)),
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide | Self::Remainder if b == 0 => return Err(Error::Value("division by zero".into())),
            Self::Divide if dtype.is_signed() => (a as i64).wrapping_div(b as i64) as u64,
            Self::Divide => a / b,
            Self::Remainder if dtype.is_signed() => (a as i64).wrapping_rem(b as i64) as u64,
            Self::Remainder => a % b,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft | Self::ShiftRight if b >= 8 * dtype.size() as u64 => {
                return Err(Error::Value(format!(
                    "a shift by {} is undefined for {} bits",
                    b as i64,
                    8 * dtype.size()
                )));
            }
            Self::ShiftLeft => a << b,
            Self::ShiftRight if dtype.is_signed() => (a as i64 >> b) as u64,
            Self::ShiftRight => a >> b,
        };
        Ok(dtype.wrap(integer))
    }
}

impl Comparison {
    /// Compares two scalars of one dtype. A NaN is unequal to everything, and has no order.
    #[inline]
    fn holds(self, dtype: DType, a: u64, b: u64) -> bool {
        let order = if dtype.is_float() {
            f64::from_bits(a).partial_cmp(&f64::from_bits(b))
        } else if dtype.is_signed() {
            Some((a as i64).cmp(&(b as i64)))
        } else {
            Some(a.cmp(&b))
        };
        match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::Unequal => order.is_none_or(Ordering::is_ne),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::AtMost => order.is_some_and(Ordering::is_le),
            Self::AtLeast => order.is_some_and(Ordering::is_ge),
        }
    }
}

/// Rounds a double to a float dtype, and returns it as a scalar.
fn rounded(dtype: DType, value: f64) -> u64 {
    dtype.to_f64(dtype.decode(dtype.round(value))).to_bits()
}

/// Converts a scalar from one type to another, as a cast does.
#[inline]
pub(super) fn convert(from: &Type, to: &Type, scalar: u64) -> u64 {
    let source = from.dtype().unwrap_or(DType::U64);
    let target = to.dtype().unwrap_or(DType::U64);
    let number = if source.is_float() { Number::Float(f64::from_bits(scalar)) } else { Number::Integer(scalar as i64) };
    match number {
        _ if matches!(to.kind, Kind::Boolean) => (source.to_f64(number) != 0.0).into(),
        // Going through a double would round a 64-bit integer twice.
        Number::Integer(value) if target == DType::F32 => {
            let single = if source == DType::U64 { scalar as f32 } else { value as f32 };
            f64::from(single).to_bits()
        }
        _ if target.is_float() => rounded(target, source.to_f64(number)),
        Number::Float(value) => target.wrap(value as i128 as u64),
        Number::Integer(_) => target.wrap(scalar),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(dtype: DType, a: u64, sign: &str, b: u64) -> Result<u64> {
        Operator::from_sign(sign).unwrap().apply(dtype, a, b)
    }

    #[test]
    fn integers_wrap_and_keep_their_signedness() {
        assert_eq!(apply(DType::I32, i32::MAX as u64, "+", 1), Ok(i64::from(i32::MIN) as u64));
        assert_eq!(apply(DType::I64, -7i64 as u64, "/", 2), Ok(-3i64 as u64));
        assert_eq!(apply(DType::I64, u64::MAX, "<", 0), Ok(1));
        assert_eq!(apply(DType::U64, u64::MAX, "<", 0), Ok(0));
    }

    #[test]
    fn what_c_leaves_undefined_is_an_error() {
        assert!(apply(DType::I32, 1, "%", 0).is_err());
        assert!(apply(DType::I32, 1, "<<", 32).is_err());
    }

    #[test]
    fn floats_round_to_their_own_type_and_nans_are_unequal() {
        assert_eq!(apply(DType::F32, 1f64.to_bits(), "/", 3f64.to_bits()), Ok(f64::from(1f32 / 3.0).to_bits()));
        let nan = f64::NAN.to_bits();
        assert_eq!(["==", "!=", "<="].map(|sign| apply(DType::F64, nan, sign, nan).unwrap()), [0, 1, 0]);
    }

    #[test]
    fn a_wide_integer_becomes_a_float_in_one_rounding() {
        let just_over_halfway = (1u64 << 60) + (1 << 36) + 1;
        let converted = convert(&Type::number(DType::U64), &Type::number(DType::F32), just_over_halfway);
        assert_eq!(f64::from_bits(converted), ((1u64 << 60) + (1 << 37)) as f64);
    }
}
