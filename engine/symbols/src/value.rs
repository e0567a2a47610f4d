//! A typed place in a stopped program, and how it is read and written.

use std::rc::Rc;

use crate::place::{NOT_SAVED, Storage, unavailable};
use crate::types::{Count, Length, MAX_DEPTH, too_deep};
use crate::{Context, DType, Data, Error, Kind, Number, Place, Result, Symbols, Type, register};

/// The most elements that one value is unpacked into. Tensors are the way to read more.
const MAX_ELEMENTS: u64 = 1 << 22;

pub(crate) const INCOMPLETE: &str =
    "the debug information only names its type; clang's -fstandalone-debug describes all";

/// Nothing is read until it is asked for.
#[derive(Clone)]
pub struct Value {
    pub ty: Rc<Type>,
    pub place: Place,
}

/// A program's symbols together with one of its frames.
pub struct Inspector<'a> {
    pub symbols: &'a Symbols,
    pub context: &'a mut dyn Context,
}

impl Inspector<'_> {
    pub fn count(&mut self, Count(length): &Count) -> Result<u64> {
        match length {
            Length::Fixed(count) => Ok(*count),
            Length::Lanes(lanes) => {
                Ok(self.context.register(register::VLENB)?.ok_or_else(|| unavailable(NOT_SAVED))? / 8 * lanes)
            }
            Length::Variable(die, add) => {
                let place = self.symbols.locate(&self.symbols.locator(*die, self.context.pc())?, self.context)?;
                Ok(self.load(&*self.symbols.type_of(*die)?, &place)?.wrapping_add(*add))
            }
            Length::Computed { unit, expression, add } => {
                let locator = self.symbols.compile_location(*unit, expression.clone(), Some(self.context.pc()))?;
                let bound = self.symbols.locate(&locator, self.context)?.number(self.context);
                let bound = bound.ok_or_else(|| unavailable("its length was optimised out"))?;
                Ok(bound.wrapping_add(*add))
            }
            Length::Expression(count) => self.scalar(count),
        }
    }

    pub fn size_of(&mut self, ty: &Type) -> Result<u64> {
        match &ty.kind {
            Kind::Array { element, count } => Ok(self.count(count)?.saturating_mul(self.size_of(element)?)),
            Kind::Mask(count) => Ok(self.count(count)?.div_ceil(8)),
            _ => Ok(ty.fixed_size().unwrap_or(0)),
        }
    }

    /// A scalar as expressions hold it: an integer extended to 64 bits, or the bits of an `f64`.
    #[inline]
    pub(crate) fn load(&mut self, ty: &Type, place: &Place) -> Result<u64> {
        let mut dtype = ty.dtype().ok_or_else(|| Error::Value(format!("a `{}` is not a number", ty.name)))?;
        if let Some((first, width)) = place.bits {
            let mut bytes = [0; 16];
            place.read(self.context, &mut bytes[..usize::from(first + width).div_ceil(8)])?;
            let top_aligned = ((u128::from_le_bytes(bytes) >> first) as u64) << (64 - width);
            return Ok(if dtype.is_signed() {
                (top_aligned as i64 >> (64 - width)) as u64
            } else {
                top_aligned >> (64 - width)
            });
        }
        let bits = place.read_scalar(self.context, dtype.size())?;
        if matches!(ty.kind, Kind::FloatRegister) {
            dtype = DType::boxed(bits);
        }
        Ok(match dtype.decode(bits) {
            Number::Integer(value) => value as u64,
            Number::Float(value) => value.to_bits(),
        })
    }

    pub(crate) fn store(&mut self, ty: &Type, place: &Place, scalar: u64) -> Result<()> {
        let mut dtype = ty.dtype().ok_or_else(|| Error::Value(format!("a `{}` is not a number", ty.name)))?;
        if let Some(bits @ (first, width)) = place.bits {
            let mut bytes = vec![0; usize::from(first + width).div_ceil(8)];
            place.read(self.context, &mut bytes)?;
            crate::encode::insert_bits(&mut bytes, bits, scalar);
            return place.write(self.context, &bytes);
        }
        let whole_register = match place.storage {
            Storage::Register(number) if place.offset == 0 && !register::is_vector(number) => Some(number),
            _ => None,
        };
        if let Some(number) = whole_register.filter(|_| matches!(ty.kind, Kind::FloatRegister)) {
            dtype = DType::boxed(self.context.register(number)?.unwrap_or(0));
        }
        let bits = if dtype.is_float() { dtype.round(f64::from_bits(scalar)) } else { scalar };
        match whole_register {
            Some(number) => self.context.set_register(number, self.symbols.widen(dtype, bits)),
            None => place.write(self.context, &bits.to_le_bytes()[..dtype.size()]),
        }
    }

    pub fn element(&mut self, array: &Value, index: u64) -> Result<Value> {
        let (Kind::Array { count, .. } | Kind::Mask(count)) = &array.ty.kind else {
            return Err(Error::Value(format!("a `{}` has no elements", array.ty.name)));
        };
        // C lets an index leave an array in memory. Past a vector's last lane there is nothing to see.
        if matches!(count.0, Length::Lanes(_)) && !array.place.is_in_register()
            || matches!(count.0, Length::Expression(_))
            || matches!(array.place.storage, Storage::Pieces(_))
        {
            let count = self.count(count)?;
            if index >= count {
                return Err(Error::Value(format!(
                    "index {} is out of range: this `{}` has {count} elements",
                    index as i64, array.ty.name
                )));
            }
        }
        Ok(match &array.ty.kind {
            Kind::Array { element, .. } => {
                let mut place = array.place.part(index.wrapping_mul(self.size_of(element)?), None);
                place.offset = self.symbols.address_dtype().wrap(place.offset);
                Value { ty: element.clone(), place }
            }
            _ => Value { ty: Type::boolean(), place: array.place.part(index / 8, Some(((index % 8) as u8, 1))) },
        })
    }

    fn length(&mut self, ty: &Type, count: &Count) -> Result<u64> {
        match self.count(count)? {
            count @ ..=MAX_ELEMENTS => Ok(count),
            count => Err(Error::Value(format!(
                "this `{}` has {count} elements, but at most {MAX_ELEMENTS} are read as a list",
                ty.name
            ))),
        }
    }

    /// What a pointer or a reference leads to.
    pub fn pointee(&mut self, pointer: &Value) -> Result<Value> {
        let Kind::Pointer { target, .. } = &pointer.ty.kind else {
            return Err(Error::Value(format!("a `{}` is not a pointer", pointer.ty.name)));
        };
        let place = match pointer.place.implicit() {
            Some((variable, offset)) => {
                let locator =
                    self.symbols.locator(self.symbols.instance_of(variable, self.context.pc()), self.context.pc())?;
                self.symbols.locate(&locator, self.context)?.part(offset as u64, None)
            }
            None => Place::memory(self.load(&pointer.ty, &pointer.place)?),
        };
        Ok(Value { ty: target.clone(), place })
    }

    /// The members, the elements, or what a pointer points at, each with the text that selects it.
    pub fn children(&mut self, value: &Value) -> Result<Vec<(String, Value)>> {
        let value = &self.contents(value)?;
        match &value.ty.kind {
            Kind::Array { count, .. } | Kind::Mask(count) => (0..self.length(&value.ty, count)?)
                .map(|index| Ok((format!("[{index}]"), self.element(value, index)?)))
                .collect(),
            Kind::Pointer { target, .. } if !matches!(target.kind, Kind::Void | Kind::Function) => {
                Ok(vec![("*".to_owned(), self.pointee(value)?)])
            }
            _ => Ok(self.members(value)?.into_iter().map(|(name, member)| (name.to_string(), member)).collect()),
        }
    }

    pub fn data(&mut self, value: &Value) -> Result<Data> {
        self.unpack(value, 0, &mut { MAX_ELEMENTS })
    }

    /// `allowance` is how many more elements may be unpacked.
    fn unpack(&mut self, value: &Value, depth: usize, allowance: &mut u64) -> Result<Data> {
        if let (Storage::Missing(why), 0) = (&value.place.storage, depth) {
            return Err(unavailable(why));
        }
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let (is_string, value) = (self.symbols.is_string(&value.ty), &self.contents(value)?);
        if let (Kind::Array { count, .. }, true) = (&value.ty.kind, is_string) {
            let length = self.length(&value.ty, count)?;
            let mut bytes = spend(allowance, length).map(|()| vec![0; length as usize])?;
            return value.place.read(self.context, &mut bytes).map(|()| Data::Bytes(bytes));
        }
        let mut part = |inspector: &mut Self, part: &Value| {
            spend(allowance, 1)?;
            match inspector.unpack(part, depth + 1, allowance) {
                Err(Error::Unavailable { .. }) => Ok(Data::Missing),
                other => other,
            }
        };
        Ok(match &value.ty.kind {
            Kind::Array { count, .. } | Kind::Mask(count) => {
                let mut elements = Vec::new();
                for index in 0..self.length(&value.ty, count)? {
                    let element = self.element(value, index)?;
                    elements.push(part(self, &element)?);
                }
                Data::List(elements)
            }
            Kind::Record { .. } => {
                let members = self.members(value)?.into_iter().map(|(name, member)| Ok((name, part(self, &member)?)));
                Data::Record(members.collect::<Result<_>>()?)
            }
            Kind::Incomplete => return Err(unavailable(INCOMPLETE)),
            Kind::Opaque(size) => {
                let ty = Type::array(Type::number(DType::U8), Length::Fixed(*size));
                self.unpack(&Value { ty, place: value.place.clone() }, depth, allowance)?
            }
            Kind::Function => Data::Address(value.place.offset),
            _ => plain(&value.ty, self.load(&value.ty, &value.place)?),
        })
    }
}

fn spend(allowance: &mut u64, elements: u64) -> Result<()> {
    let left = allowance.checked_sub(elements);
    *allowance = left.ok_or_else(|| Error::Value(format!("the value has more than {MAX_ELEMENTS} elements")))?;
    Ok(())
}

/// A scalar, as `load` gives it, as plain data.
#[inline]
pub(crate) fn plain(ty: &Type, scalar: u64) -> Data {
    match ty.kind {
        Kind::Boolean => Data::Boolean(scalar != 0),
        Kind::Pointer { .. } => Data::Address(scalar),
        _ if ty.dtype().is_some_and(DType::is_float) => Data::Number(Number::Float(f64::from_bits(scalar))),
        _ => Data::Number(Number::Integer(scalar as i64)),
    }
}

impl Symbols {
    /// A scalar as a register holds it. A float is boxed, and a 32-bit integer is sign-extended even if it is unsigned.
    pub fn widen(&self, dtype: DType, bits: u64) -> u64 {
        match dtype {
            DType::U32 => DType::I32.wrap(bits),
            _ if dtype.is_float() => bits | u64::MAX.unbounded_shl(8 * dtype.size() as u32),
            _ => dtype.wrap(bits),
        }
    }
}
