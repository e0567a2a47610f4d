//! Arithmetic on scalars, which are integers extended to 64 bits or the bits of an `f64`.

use std::cmp::Ordering;

use crate::{DType, Error, Kind, Number, Result, Type};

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
    Equal,
    Unequal,
    Less,
    Greater,
    AtMost,
    AtLeast,
}

impl Operator {
    pub fn named(sign: &str) -> Option<Self> {
        use Operator::*;
        const SIGNS: [&str; 16] =
            ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "==", "!=", "<", ">", "<=", ">="];
        let all = [
            Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, ShiftLeft, ShiftRight, Equal, Unequal, Less,
            Greater, AtMost, AtLeast,
        ];
        SIGNS.iter().position(|known| *known == sign).map(|index| all[index])
    }

    pub fn compares(self) -> bool {
        self as u8 >= Self::Equal as u8
    }

    #[inline]
    pub fn apply(self, dtype: DType, a: u64, b: u64) -> Result<u64> {
        let (x, y) = (f64::from_bits(a), f64::from_bits(b));
        if self.compares() {
            let order = match dtype {
                _ if dtype.is_float() => x.partial_cmp(&y),
                _ if dtype.is_signed() => Some((a as i64).cmp(&(b as i64))),
                _ => Some(a.cmp(&b)),
            };
            return Ok(u64::from(match self {
                Self::Equal => order.is_some_and(Ordering::is_eq),
                Self::Less => order.is_some_and(Ordering::is_lt),
                Self::Greater => order.is_some_and(Ordering::is_gt),
                Self::AtMost => order.is_some_and(Ordering::is_le),
                Self::AtLeast => order.is_some_and(Ordering::is_ge),
                _ => order != Some(Ordering::Equal),
            }));
        }
        if dtype.is_float() {
            // A double holds enough bits that rounding its result again gives the `float` result.
            let exact = match self {
                Self::Add => x + y,
                Self::Subtract => x - y,
                Self::Multiply => x * y,
                _ => x / y,
            };
            return Ok(rounded(dtype, exact));
        }
        Ok(dtype.wrap(match self {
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
            _ if b >= 8 * dtype.size() as u64 => {
                return Err(Error::Value(format!(
                    "a shift by {} is undefined for {} bits",
                    b as i64,
                    8 * dtype.size()
                )));
            }
            Self::ShiftLeft => a << b,
            _ if dtype.is_signed() => (a as i64 >> b) as u64,
            _ => a >> b,
        }))
    }
}

fn rounded(dtype: DType, value: f64) -> u64 {
    dtype.to_f64(dtype.decode(dtype.round(value))).to_bits()
}

/// As a cast does it. Both types are scalars.
#[inline]
pub(super) fn convert(from: &Type, to: &Type, scalar: u64) -> u64 {
    let (source, dtype) = (from.dtype().unwrap_or(DType::U64), to.dtype().unwrap_or(DType::U64));
    let number = if source.is_float() { Number::Float(f64::from_bits(scalar)) } else { Number::Integer(scalar as i64) };
    match number {
        _ if matches!(to.kind, Kind::Boolean) => (source.to_f64(number) != 0.0).into(),
        Number::Integer(value) if dtype == DType::F32 => {
            f64::from(if source == DType::U64 { scalar as f32 } else { value as f32 }).to_bits()
        }
        _ if dtype.is_float() => rounded(dtype, source.to_f64(number)),
        Number::Float(value) => dtype.wrap(value as i128 as u64),
        Number::Integer(_) => dtype.wrap(scalar),
    }
}
