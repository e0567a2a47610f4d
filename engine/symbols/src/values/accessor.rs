//! Finds the parts of a value in one stopped frame: its length, its elements, its members and what it points at.
//!
//! This module takes a standard container for the plain record that it is.

use std::rc::Rc;

use super::locator::Locator;
use super::scalar;
use super::value::Value;
use crate::abi::Passing;
use crate::base::context::{Context, register};
use crate::base::error::{Error, Result};
use crate::dwarf::entry::Die;
use crate::dwarf::location::place::{BitField, Place, Storage, read_register};
use crate::program::Program;
use crate::types::layout::{self, Field, Route};
use crate::types::model::{Count, Kind, Length, Type};

/// Turns a standard container into an array of its elements, and a smart pointer into the plain one. It returns any
/// other value as it is.
pub(crate) type OpenContainer = fn(&mut Accessor, &Value) -> Result<Value>;

/// A program's debug information, together with one stopped frame.
pub(crate) struct Accessor<'a> {
    program: &'a Rc<Program>,
    context: &'a mut dyn Context,
}

impl<'a> Accessor<'a> {
    #[inline]
    pub fn new(program: &'a Rc<Program>, context: &'a mut dyn Context) -> Self {
        Self { program, context }
    }

    pub fn program(&self) -> &'a Rc<Program> {
        self.program
    }

    #[inline]
    pub fn context(&mut self) -> &mut dyn Context {
        self.context
    }

    #[inline]
    pub fn locate(&mut self, locator: &Locator) -> Result<Place> {
        locator.locate(self.program, self.context)
    }

    fn locate_variable(&mut self, variable: Die) -> Result<Place> {
        self.locate(&Locator::of_variable(self.program, variable, self.context.pc())?)
    }

    /// Works out the number of elements or lanes that an array, a vector or a mask has in this frame.
    pub fn count(&mut self, Count(length): &Count) -> Result<u64> {
        match length {
            Length::Fixed(count) => Ok(*count),
            Length::Lanes(lanes) => Ok(read_register(self.context, register::VLENB)? / 8 * lanes),
            Length::Variable { variable, add } => {
                let place = self.locate_variable(*variable)?;
                let ty = self.program.types().type_of(*variable)?;
                Ok(scalar::load(self.context, &ty, &place)?.wrapping_add(*add))
            }
            Length::Computed { unit, code, add } => {
                let bound = self.program.evaluator().number(*unit, code.clone(), self.context)?;
                Ok(bound.ok_or_else(|| Error::unavailable("its length was optimised out"))?.wrapping_add(*add))
            }
            Length::Evaluated(evaluate) => evaluate(self.context),
        }
    }

    /// Works out a type's size in this frame. A type of unknown size gives 0.
    pub fn size_of(&mut self, ty: &Type) -> Result<u64> {
        match &ty.kind {
            Kind::Array { element, count } => Ok(self.count(count)?.saturating_mul(self.size_of(element)?)),
            Kind::Mask(count) => Ok(self.count(count)?.div_ceil(8)),
            _ => Ok(ty.fixed_size().unwrap_or(0)),
        }
    }

    /// Finds an element of an array, or a lane of a vector or a mask.
    pub fn element(&mut self, array: &Value, index: u64) -> Result<Value> {
        let (Kind::Array { count, .. } | Kind::Mask(count)) = &array.ty.kind else {
            return Err(Error::Value(format!("a `{}` has no elements", array.ty.name)));
        };
        if needs_bounds_check(count, &array.place) {
            let count = self.count(count)?;
            if index >= count {
                let (index, name) = (index as i64, &array.ty.name);
                return Err(Error::Value(format!("index {index} is out of range: this `{name}` has {count} elements")));
            }
        }
        let Kind::Array { element, .. } = &array.ty.kind else {
            let lane = BitField { first: (index % 8) as u8, width: 1 };
            return Ok(Value { ty: Type::boolean(), place: array.place.part(index / 8, Some(lane)) });
        };
        let offset = array.place.offset().wrapping_add(index.wrapping_mul(self.size_of(element)?));
        Ok(Value { ty: element.clone(), place: array.place.with_offset(self.program.xlen().wrap(offset)) })
    }

    /// Finds what a pointer or a reference leads to. That may exist even if the pointer itself was optimised away.
    pub fn pointee(&mut self, pointer: &Value) -> Result<Value> {
        let Some(target) = pointer.ty.pointee() else {
            return Err(Error::Value(format!("a `{}` is not a pointer", pointer.ty.name)));
        };
        let place = match pointer.place.implicit_target() {
            Some((variable, offset)) => {
                let instance = self.program.owner(variable).variables().instance_of(variable, self.context.pc());
                self.locate_variable(instance)?.part(offset as u64, None)
            }
            None => Place::memory(scalar::load(self.context, &pointer.ty, &pointer.place)?),
        };
        Ok(Value { ty: target.clone(), place })
    }

    /// Follows a route from the place of a record to that of a member or a base.
    #[inline]
    pub fn follow(&mut self, mut record: Place, route: &Route) -> Result<Place> {
        for (offset, base) in &route.virtual_bases {
            let class = record
                .part(*offset, None)
                .address()
                .ok_or_else(|| Error::unavailable("its object is not in memory"))?;
            record = self.program.evaluator().part_of_object(base.unit, &base.code, class, self.context)?;
        }
        Ok(record.part(route.offset, route.bit_field))
    }

    /// Lists the members that the source declares. One whose place cannot be found is listed, and cannot be read.
    pub fn members(&mut self, record: &Value) -> Result<Vec<(Rc<str>, Value)>> {
        let mut members = Vec::new();
        for field in layout::fields(self.program.types(), &record.ty)?.into_iter().filter(Field::is_declared) {
            let place = self.follow(record.place.clone(), &field.route);
            let place = place.unwrap_or(Place::missing("its object is not constructed, or not in memory"));
            members.push((field.name, Value { ty: field.ty, place }));
        }
        Ok(members)
    }

    /// Returns what a function has just returned, copied out of any registers. `buffer` is the address that the
    /// function was given for a large result.
    pub fn returned(&mut self, ty: &Rc<Type>, passing: &Passing, buffer: Option<u64>) -> Result<Option<Value>> {
        if matches!(ty.kind, Kind::Void) {
            return Ok(None);
        }
        let mut place = if passing.by_reference {
            buffer
                .map_or(Place::missing("it was returned in memory, and its address is no longer known"), Place::memory)
        } else {
            passing.place(self.context)?
        };
        if place.is_in_register() {
            place = self.copy_out_of_registers(ty, &place)?;
        }
        Ok(Some(Value { ty: ty.clone(), place }))
    }

    fn copy_out_of_registers(&mut self, ty: &Type, place: &Place) -> Result<Place> {
        // A result fills at most eight vector registers, whatever a damaged type claims. The bound also has to leave
        // room for a struct with padding where there is no vector unit.
        const LEAST_REGISTER_SIZE: u64 = 32;
        let vlenb = self.context.register(register::VLENB).ok().flatten().unwrap_or(0);
        let size = self.size_of(ty)?.min(8 * vlenb.max(LEAST_REGISTER_SIZE));
        // Padding is in no register, so each byte is read alone, and is 0 if that fails.
        let mut bytes = vec![0; size as usize];
        for (byte, offset) in bytes.chunks_mut(1).zip(0..) {
            _ = place.part(offset, None).read(self.context, byte);
        }
        Ok(Storage::Bytes(bytes.into()).into())
    }
}

/// Tells whether an index has to stay within an array. C lets it leave a plain array in memory, and past a vector in a
/// register lies the next register. Past the end of anything else there is nothing to see.
fn needs_bounds_check(count: &Count, place: &Place) -> bool {
    (count.is_lanes() && !place.is_in_register()) || matches!(count.0, Length::Evaluated(_)) || place.is_in_pieces()
}

#[cfg(test)]
mod tests {
    use kscript_tensor::DType;

    use super::*;
    use crate::abi::{Part, Slot};
    use crate::testing::{FakeFrame, object};

    #[test]
    fn an_index_may_leave_an_array_but_not_a_vector() {
        let (object, frame) = (object("values.elf"), &mut FakeFrame::at(0));
        let mut accessor = Accessor::new(&object, frame);
        let of_ints = |length| Value { ty: Type::array(Type::number(DType::I32), length), place: Place::memory(100) };
        assert_eq!(accessor.element(&of_ints(Length::Fixed(4)), 4).unwrap().place.address(), Some(116));
        // One 16-byte register has four lanes of 32 bits.
        let error = accessor.element(&of_ints(Length::Lanes(2)), 4).err().unwrap();
        assert_eq!(error.to_string(), "index 4 is out of range: this `int[]` has 4 elements");
    }

    #[test]
    fn a_masks_lane_is_one_bit() {
        let (object, frame) = (object("values.elf"), &mut FakeFrame::at(0));
        let mask = Value { ty: Type::new("mask", Kind::Mask(Count(Length::Lanes(8)))), place: Place::memory(100) };
        let lane = Accessor::new(&object, frame).element(&mask, 11).unwrap();
        assert_eq!(lane.place.whereabouts(), Some((None, 101, Some((3, 1)))));
    }

    #[test]
    fn a_result_outlives_its_register() {
        let object = object("values.elf");
        let frame = &mut FakeFrame::at(0).with_register(register::SP, 4096).with_register(10, 42);
        let in_a0 = Passing { parts: vec![Part { offset: 0, size: 4, slot: Slot::Register(10) }], by_reference: false };
        let result = Accessor::new(&object, frame).returned(&Type::number(DType::I32), &in_a0, None).unwrap().unwrap();
        frame.set_register(10, 0).unwrap();
        assert_eq!(scalar::load(frame, &result.ty, &result.place), Ok(42));
    }
}
