//! Lays plain data out as one of the program's types.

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
