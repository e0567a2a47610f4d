//! Lays plain data out as the bytes of one of the program's types. It does not write them anywhere.

use std::rc::Rc;

use kscript_tensor::{DType, Number};
use kscript_text::suggestion;

use super::data::Data;
use super::quad;
use crate::base::error::{Error, Result};
use crate::dwarf::location::place::BitField;
use crate::types::layout::{self, Field};
use crate::types::model::{Count, Kind, Length, Type, check_depth};
use crate::types::reader::Types;

/// A single value may have at most this many bytes.
const MAX_SIZE: u64 = 1 << 30;

/// Encodes data as a type of a fixed size. What a table or a list leaves out is zero, as in a C initialiser.
pub(crate) fn encode(types: &Types, ty: &Type, data: &Data) -> Result<Vec<u8>> {
    let Some(size @ ..=MAX_SIZE) = ty.fixed_size() else {
        return Err(Error::Value(format!("a `{}` has no size that can be laid out", ty.name)));
    };
    let mut bytes = vec![0; size as usize];
    encode_into(types, ty, data, &mut bytes, 0)?;
    Ok(bytes)
}

/// Encodes data as any type, including a vector, a mask or a tuple, where a vector register has `vlenb` bytes.
pub(crate) fn encode_at(types: &Types, ty: &Type, data: &Data, vlenb: u64) -> Result<Vec<u8>> {
    let Some(array) = as_fixed_array(ty, vlenb) else { return encode(types, ty, data) };
    let bytes = encode(types, &array, data)?;
    if !matches!(ty.kind, Kind::Mask(_)) {
        return Ok(bytes);
    }
    // The array has a byte for each lane, and the mask a bit.
    let pack = |lanes: &[u8]| lanes.iter().rfold(0, |byte, lane| byte << 1 | lane);
    Ok(bytes.chunks(8).map(pack).collect())
}

/// Returns the array that has as many elements as a scalable type has lanes. Any other type gives `None`.
fn as_fixed_array(ty: &Type, vlenb: u64) -> Option<Rc<Type>> {
    let (element, count) = match &ty.kind {
        Kind::Mask(count) => (Type::boolean(), count),
        Kind::Array { element, count } if ty.is_scalable() => {
            (as_fixed_array(element, vlenb).unwrap_or(element.clone()), count)
        }
        _ => return None,
    };
    Some(Type::array(element, Length::Fixed(count.at(vlenb)?)).renamed(ty.name.clone()))
}

fn encode_into(types: &Types, ty: &Type, data: &Data, bytes: &mut [u8], depth: usize) -> Result<()> {
    check_depth(depth)?;
    match (&ty.kind, data) {
        (Kind::Array { element, count: Count(Length::Fixed(count)) }, Data::List(items)) => {
            check_room(ty, *count, items.len())?;
            let size = element.fixed_size().unwrap_or(0);
            for (item, index) in items.iter().zip(0..) {
                let encoded = encode_into(types, element, item, slice(bytes, index * size, size)?, depth + 1);
                encoded.map_err(|error| Error::Value(format!("element {index}: {error}")))?;
            }
        }
        (Kind::Array { element, .. }, Data::Text(text)) if element.fixed_size() == Some(1) => {
            check_room(ty, bytes.len() as u64, text.len())?;
            bytes[..text.len()].copy_from_slice(text.as_bytes());
        }
        (Kind::Record { .. }, Data::List(items)) => {
            let fields = layout::fields(types, ty)?;
            check_room(ty, fields.len() as u64, items.len())?;
            for (field, item) in fields.iter().zip(items) {
                encode_field(types, field, item, bytes, depth)?;
            }
        }
        (Kind::Record { .. }, Data::Record(members)) => {
            for (name, item) in members {
                encode_field(types, &layout::field(types, ty, name)?, item, bytes, depth)?;
            }
        }
        (Kind::Opaque(16), Data::Number(number)) => {
            slice(bytes, 0, 16)?.copy_from_slice(&wide_bits(ty, *number)?.to_le_bytes())
        }
        _ => {
            let (dtype, bits) = scalar_bits(ty, data)?;
            slice(bytes, 0, dtype.size() as u64)?.copy_from_slice(&bits.to_le_bytes()[..dtype.size()]);
        }
    }
    Ok(())
}

fn encode_field(types: &Types, field: &Field, data: &Data, record: &mut [u8], depth: usize) -> Result<()> {
    let encoded = match field.route.bit_field {
        Some(bit_field) => encode_bit_field(field, bit_field, data, record),
        None => slice(record, field.route.offset, field.ty.fixed_size().unwrap_or(0))
            .and_then(|bytes| encode_into(types, &field.ty, data, bytes, depth + 1)),
    };
    encoded.map_err(|error| Error::Value(format!("`{}`: {error}", field.name)))
}

fn encode_bit_field(field: &Field, bit_field: BitField, data: &Data, record: &mut [u8]) -> Result<()> {
    let (dtype, bits) = scalar_bits(&field.ty, data)?;
    if bit_field.truncate(bits, dtype.is_signed()) != bits {
        return Err(Error::Value(format!("{} does not fit {} bits", bits as i64, bit_field.width)));
    }
    bit_field.insert(slice(record, field.route.offset, bit_field.size() as u64)?, bits);
    Ok(())
}

/// Returns the dtype of a scalar type, and the bits that some data has in it.
fn scalar_bits(ty: &Type, data: &Data) -> Result<(DType, u64)> {
    let mismatch = || Error::Value(format!("{} cannot be a `{}`", data.kind(), ty.name));
    let dtype = ty.dtype().ok_or_else(mismatch)?;
    let number = match (&ty.kind, data) {
        (Kind::Boolean, Data::Number(number)) if !matches!(dtype.encode(*number), Ok(0 | 1)) => {
            return Err(misfit(*number, ty));
        }
        (_, Data::Number(number)) => *number,
        (Kind::Boolean | Kind::Number(_), Data::Boolean(value)) => Number::Integer((*value).into()),
        (Kind::Pointer { .. } | Kind::Number(DType::U32 | DType::U64 | DType::I64), Data::Address(address)) => {
            Number::Integer(*address as i64)
        }
        (Kind::Enum { variants, .. }, Data::Text(name)) => {
            let Some((_, value)) = variants.iter().find(|(known, _)| **known == **name) else {
                let hint = format!(" in `{}`{}", ty.name, suggestion(name, variants.iter().map(|(known, _)| known)));
                return Err(Error::Unknown { what: "enumerator", name: name.clone(), hint });
            };
            Number::Integer(*value as i64)
        }
        _ => return Err(mismatch()),
    };
    Ok((dtype, dtype.encode(number)?))
}

/// Returns the bits of a number as a `long double` or an `__int128`.
fn wide_bits(ty: &Type, number: Number) -> Result<u128> {
    if quad::is_quad(ty) {
        return Ok(quad::from_number(number));
    }
    let whole = match number {
        Number::Integer(value) => i128::from(value),
        Number::Float(value) if value.fract() == 0.0 && value.abs() < i128::MAX as f64 => value as i128,
        Number::Float(_) => return Err(misfit(number, ty)),
    };
    if !ty.plain.contains("__int128") || (whole < 0 && ty.plain.contains("unsigned")) {
        return Err(misfit(number, ty));
    }
    Ok(whole as u128)
}

fn misfit(number: Number, ty: &Type) -> Error {
    Error::Value(format!("{number} cannot be a `{}`", ty.name))
}

fn check_room(ty: &Type, room: u64, given: usize) -> Result<()> {
    if given as u64 > room {
        return Err(Error::Value(format!("a `{}` holds {room} values, but {given} were given", ty.name)));
    }
    Ok(())
}

fn slice(bytes: &mut [u8], offset: u64, size: u64) -> Result<&mut [u8]> {
    let slice = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size as usize));
    slice.ok_or_else(|| Error::Damaged("a member lies outside its record".into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{named_type, object};

    fn integers(values: &[i64]) -> Data {
        Data::List(values.iter().map(|&value| Data::Number(Number::Integer(value))).collect())
    }

    fn encoded(elf: &str, type_name: &str, data: &Data) -> std::result::Result<Vec<u8>, String> {
        let object = object(elf);
        encode(object.types(), &named_type(&object, type_name), data).map_err(|error| error.to_string())
    }

    #[test]
    fn padding_and_missing_members_are_zero() {
        // The struct is `{ short a; char b; int c; }`.
        assert_eq!(encoded("calls.elf", "Small", &integers(&[-2, 3])), Ok(vec![0xfe, 0xff, 3, 0, 0, 0, 0, 0]));
        let too_many = encoded("calls.elf", "Small", &integers(&[1, 2, 3, 4]));
        assert_eq!(too_many.unwrap_err(), "a `Small` holds 3 values, but 4 were given");
    }

    #[test]
    fn a_bit_field_takes_only_what_fits() {
        // The struct starts with `unsigned low : 3; int negative : 5`.
        assert_eq!(encoded("values.elf", "Bits", &integers(&[5, -7])).unwrap()[0], 0b1100_1101);
        assert_eq!(
            encoded("values.elf", "Bits", &integers(&[0, 16])).unwrap_err(),
            "`negative`: 16 does not fit 5 bits"
        );
    }

    #[test]
    fn an_enumerator_goes_by_its_name() {
        assert_eq!(encoded("values.elf", "Colour", &Data::Text("GREEN".into())), Ok(vec![5, 0, 0, 0]));
    }

    #[test]
    fn a_mask_has_a_bit_for_each_lane() {
        let mask = Type::new("mask", Kind::Mask(Count(Length::Lanes(8))));
        let lanes = integers(&[1, 0, 0, 1, 0, 0, 0, 0, 0, 1]);
        assert_eq!(encode_at(object("values.elf").types(), &mask, &lanes, 16), Ok(vec![0b1001, 0b10]));
    }
}
