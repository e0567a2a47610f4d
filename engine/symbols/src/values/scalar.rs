//! Loads and stores a scalar of any type at any place. This module needs no debug information.
//!
//! In this crate, a "scalar" in a `u64` is an integer extended to 64 bits, or else the bits of an `f64`.

use kscript_tensor::{DType, Number};

use super::data::Data;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::dwarf::location::place::Place;
use crate::types::model::{Kind, Type};

/// Returns the dtype of a scalar type, and fails for any other type.
#[inline]
pub(crate) fn dtype_of(ty: &Type) -> Result<DType> {
    ty.dtype().ok_or_else(|| Error::Value(format!("a `{}` is not a number", ty.name)))
}

#[inline]
pub(crate) fn load(context: &mut dyn Context, ty: &Type, place: &Place) -> Result<u64> {
    let mut dtype = dtype_of(ty)?;
    if let Some(field) = place.bit_field() {
        let mut bytes = [0; 16];
        place.read(context, &mut bytes[..field.size()])?;
        let from_first_bit = (u128::from_le_bytes(bytes) >> field.first) as u64;
        return Ok(field.truncate(from_first_bit, dtype.is_signed()));
    }
    let bits = place.read_scalar(context, dtype.size())?;
    if matches!(ty.kind, Kind::FloatRegister) {
        dtype = DType::boxed(bits);
    }
    Ok(match dtype.decode(bits) {
        Number::Integer(value) => value as u64,
        Number::Float(value) => value.to_bits(),
    })
}

pub(crate) fn store(context: &mut dyn Context, ty: &Type, place: &Place, scalar: u64) -> Result<()> {
    let mut dtype = dtype_of(ty)?;
    if let Some(field) = place.bit_field() {
        let mut bytes = vec![0; field.size()];
        place.read(context, &mut bytes)?;
        field.insert(&mut bytes, scalar);
        return place.write(context, &bytes);
    }
    let Some(register) = place.scalar_register() else {
        return place.write(context, &stored_bits(dtype, scalar).to_le_bytes()[..dtype.size()]);
    };
    // A float register keeps the width of the float that it holds now.
    if matches!(ty.kind, Kind::FloatRegister) {
        dtype = DType::boxed(context.register(register)?.unwrap_or(0));
    }
    context.set_register(register, widen(dtype, stored_bits(dtype, scalar)))
}

/// Converts a scalar to the bits that a dtype stores. Only the dtype's own size of them is meaningful.
pub(crate) fn stored_bits(dtype: DType, scalar: u64) -> u64 {
    if dtype.is_float() { dtype.round(f64::from_bits(scalar)) } else { scalar }
}

/// Extends a number's bits to a whole register, as the psABI has it. A float is NaN-boxed, and a 32-bit integer is
/// sign-extended even if it is unsigned.
pub(crate) fn widen(dtype: DType, bits: u64) -> u64 {
    match dtype {
        DType::U32 => DType::I32.wrap(bits),
        _ if dtype.is_float() => bits | u64::MAX.unbounded_shl(8 * dtype.size() as u32),
        _ => dtype.wrap(bits),
    }
}

/// Converts a scalar of a type to plain data.
#[inline]
pub(crate) fn to_data(ty: &Type, scalar: u64) -> Data {
    match ty.kind {
        Kind::Boolean => Data::Boolean(scalar != 0),
        Kind::Pointer { .. } => Data::Address(scalar),
        _ if ty.dtype().is_some_and(DType::is_float) => Data::Number(Number::Float(f64::from_bits(scalar))),
        _ => Data::Number(Number::Integer(scalar as i64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::context::register::F0;
    use crate::dwarf::location::place::{BitField, Storage};
    use crate::testing::FakeFrame;

    #[test]
    fn a_signed_bit_field_is_stored_among_its_neighbours() {
        let frame = &mut FakeFrame::at(0).with_memory(0, &[0b0000_0101]);
        let place = Place::memory(0).part(0, Some(BitField { first: 3, width: 5 }));
        store(frame, &Type::number(DType::I32), &place, -7i64 as u64).unwrap();
        assert_eq!(Place::memory(0).read_scalar(frame, 1), Ok(0b1100_1101));
        assert_eq!(load(frame, &Type::number(DType::I32), &place), Ok(-7i64 as u64));
    }

    #[test]
    fn a_float_register_keeps_the_width_that_it_is_boxed_as() {
        let boxed = |value: f32| 0xffff_ffff_0000_0000 | u64::from(value.to_bits());
        let frame = &mut FakeFrame::at(0).with_register(F0, boxed(1.5));
        let (ty, place) = (Type::new("float register", Kind::FloatRegister), Storage::Register(F0).into());
        assert_eq!(load(frame, &ty, &place), Ok(1.5f64.to_bits()));
        store(frame, &ty, &place, 2.5f64.to_bits()).unwrap();
        assert_eq!(frame.register(F0), Ok(Some(boxed(2.5))));
    }

    #[test]
    fn only_an_unsigned_word_is_sign_extended() {
        assert_eq!(widen(DType::U32, 0x8000_0000), 0xffff_ffff_8000_0000);
        assert_eq!(widen(DType::U16, 0x8000), 0x8000);
    }
}
