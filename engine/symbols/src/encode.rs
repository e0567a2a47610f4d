//! Lays plain data out as one of the program's types.

use std::rc::Rc;

use crate::types::{Count, Length, MAX_DEPTH, too_deep};
use crate::{DType, Data, Error, Kind, Number, Result, Symbols, Type, suggestion};

/// The largest single value that is laid out.
const MAX_SIZE: u64 = 1 << 30;

pub(crate) fn insert_bits(bytes: &mut [u8], (first, width): (u8, u8), value: u64) {
    for bit in 0..usize::from(width) {
        let at = usize::from(first) + bit;
        bytes[at / 8] = bytes[at / 8] & !(1 << (at % 8)) | ((value >> bit & 1) as u8) << (at % 8);
    }
}

impl Symbols {
    /// What a table or a list leaves out is zero, as in a C initialiser.
    pub fn encode(&self, ty: &Type, data: &Data) -> Result<Vec<u8>> {
        let size = ty.fixed_size().filter(|&size| size <= MAX_SIZE);
        let mut bytes = vec![
            0;
            size.ok_or_else(|| Error::Value(format!("a `{}` has no size that can be laid out", ty.name)))?
                as usize
        ];
        self.encode_into(ty, data, &mut bytes, 0)?;
        Ok(bytes)
    }

    /// As [`Self::encode`], and also for a vector, a mask or a tuple, where a vector register has `vlenb` bytes.
    pub fn encode_at(&self, ty: &Type, data: &Data, vlenb: u64) -> Result<Vec<u8>> {
        let Some(array) = as_array(ty, vlenb) else { return self.encode(ty, data) };
        let bytes = self.encode(&array, data)?;
        let packed = |lanes: &[u8]| lanes.iter().rfold(0, |byte, lane| byte << 1 | lane);
        Ok(if matches!(ty.kind, Kind::Mask(_)) { bytes.chunks(8).map(packed).collect() } else { bytes })
    }

    fn encode_into(&self, ty: &Type, data: &Data, bytes: &mut [u8], depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let too_many = |given: usize, room: u64| {
            Error::Value(format!("a `{}` holds {room} values, but {given} were given", ty.name))
        };
        match (&ty.kind, data) {
            (Kind::Array { element, count: Count(Length::Fixed(count)) }, Data::List(items)) => {
                if items.len() as u64 > *count {
                    return Err(too_many(items.len(), *count));
                }
                let size = element.fixed_size().unwrap_or(0);
                items.iter().zip(0..).try_for_each(|(item, index)| {
                    self.encode_into(element, item, part(bytes, index * size, size)?, depth + 1)
                        .map_err(|error| within(&format!("element {index}"), error))
                })
            }
            (Kind::Array { element, .. }, Data::Text(text)) if element.fixed_size() == Some(1) => {
                let room = bytes.len() as u64;
                bytes.get_mut(..text.len()).ok_or_else(|| too_many(text.len(), room))?.copy_from_slice(text.as_bytes());
                Ok(())
            }
            (Kind::Record { .. }, Data::List(items)) => {
                let fields = self.fields(ty)?;
                if items.len() > fields.len() {
                    return Err(too_many(items.len(), fields.len() as u64));
                }
                fields.iter().zip(items).try_for_each(|(field, item)| self.encode_field(field, item, bytes, depth))
            }
            (Kind::Record { .. }, Data::Record(members)) => members
                .iter()
                .try_for_each(|(name, item)| self.encode_field(&self.field(ty, name)?, item, bytes, depth)),
            (Kind::Opaque(16), Data::Number(number)) => {
                part(bytes, 0, 16)?.copy_from_slice(&wide(ty, *number)?.to_le_bytes());
                Ok(())
            }
            _ => {
                let (dtype, bits) = scalar(ty, data)?;
                part(bytes, 0, dtype.size() as u64)?.copy_from_slice(&bits.to_le_bytes()[..dtype.size()]);
                Ok(())
            }
        }
    }

    fn encode_field(&self, field: &crate::members::Field, data: &Data, record: &mut [u8], depth: usize) -> Result<()> {
        let encoded = match field.route.bits {
            None => part(record, field.route.offset, field.ty.fixed_size().unwrap_or(0))
                .and_then(|bytes| self.encode_into(&field.ty, data, bytes, depth + 1)),
            Some((first, width)) => scalar(&field.ty, data).and_then(|(dtype, bits)| {
                let kept = bits << (64 - width);
                if bits != if dtype.is_signed() { (kept as i64 >> (64 - width)) as u64 } else { kept >> (64 - width) } {
                    return Err(Error::Value(format!("{} does not fit {width} bits", bits as i64)));
                }
                insert_bits(
                    part(record, field.route.offset, u64::from(first + width).div_ceil(8))?,
                    (first, width),
                    bits,
                );
                Ok(())
            }),
        };
        encoded.map_err(|error| within(&format!("`{}`", field.name), error))
    }
}

/// The array with as many elements as a scalable type has lanes. `None` for any other type.
fn as_array(ty: &Type, vlenb: u64) -> Option<Rc<Type>> {
    let (element, count) = match &ty.kind {
        Kind::Mask(count) => (Type::boolean(), count),
        Kind::Array { element, count } if ty.is_scalable() => {
            (as_array(element, vlenb).unwrap_or(element.clone()), count)
        }
        _ => return None,
    };
    Some(Type::array(element, Length::Fixed(count.at(vlenb)?)).renamed(ty.name.clone()))
}

/// The bits of a `long double` or an `__int128`.
fn wide(ty: &Type, number: Number) -> Result<u128> {
    let misfit = || Error::Value(format!("{number} cannot be a `{}`", ty.name));
    let whole = match (&*ty.plain, number) {
        ("long double" | "_Float128", _) => return Ok(quad(number)),
        (name, _) if !name.contains("__int128") => return Err(misfit()),
        (_, Number::Integer(value)) => i128::from(value),
        (_, Number::Float(value)) if value.fract() == 0.0 && value.abs() < i128::MAX as f64 => value as i128,
        _ => return Err(misfit()),
    };
    if whole < 0 && ty.plain.contains("unsigned") { Err(misfit()) } else { Ok(whole as u128) }
}

/// The number in quadruple precision, which holds every double and every 64-bit integer exactly.
fn quad(number: Number) -> u128 {
    const FRACTION_BITS: u32 = 112;
    const BIAS: i32 = 16383;
    // The magnitude is the significand times two to the power.
    let (is_negative, significand, power) = match number {
        Number::Integer(value) => (value < 0, value.unsigned_abs(), 0),
        Number::Float(value) => match ((value.to_bits() >> 52 & 0x7ff) as i32, value.to_bits() & ((1 << 52) - 1)) {
            (0x7ff, fraction) => {
                return u128::from(value.is_sign_negative()) << 127
                    | 0x7fff << FRACTION_BITS
                    | u128::from(fraction) << 60;
            }
            (0, fraction) => (value.is_sign_negative(), fraction, -1074),
            (exponent, fraction) => (value.is_sign_negative(), fraction | 1 << 52, exponent - 1075),
        },
    };
    let magnitude = significand.checked_ilog2().map_or(0, |top| {
        let fraction = u128::from(significand ^ 1 << top) << (FRACTION_BITS - top);
        ((BIAS + power + top as i32) as u128) << FRACTION_BITS | fraction
    });
    u128::from(is_negative) << 127 | magnitude
}

fn part(bytes: &mut [u8], offset: u64, size: u64) -> Result<&mut [u8]> {
    let part = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size as usize));
    part.ok_or_else(|| Error::Damaged("a member lies outside its record".into()))
}

fn within(place: &str, error: Error) -> Error {
    Error::Value(format!("{place}: {error}"))
}

fn scalar(ty: &Type, data: &Data) -> Result<(DType, u64)> {
    let mismatch = || Error::Value(format!("{} cannot be a `{}`", data.kind(), ty.name));
    let dtype = ty.dtype().ok_or_else(mismatch)?;
    let number = match (&ty.kind, data) {
        (Kind::Boolean, Data::Number(number)) if !matches!(dtype.encode(*number), Ok(0 | 1)) => {
            return Err(Error::Value(format!("{number} cannot be a `{}`", ty.name)));
        }
        (_, Data::Number(number)) => *number,
        (Kind::Boolean | Kind::Number(_), Data::Boolean(value)) => Number::Integer((*value).into()),
        (Kind::Pointer { .. } | Kind::Number(DType::U32 | DType::U64 | DType::I64), Data::Address(address)) => {
            Number::Integer(*address as i64)
        }
        (Kind::Enum { variants, .. }, Data::Text(name)) => {
            let value = variants.iter().find(|(known, _)| **known == **name).ok_or_else(|| {
                let hint = format!(" in `{}`{}", ty.name, suggestion(name, variants.iter().map(|(known, _)| known)));
                Error::Unknown { what: "enumerator", name: name.clone(), hint }
            })?;
            Number::Integer(value.1 as i64)
        }
        _ => return Err(mismatch()),
    };
    Ok((dtype, dtype.encode(number)?))
}
