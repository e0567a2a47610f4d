//! Evaluates a compiled location in a stopped frame, to find where a value is. It does not read the value.

use std::rc::Rc;

use gimli::{UnitOffset, ValueType};

use super::entry_values::EntryValues;
use super::list::Objects;
use super::thread_storage;
use crate::base::context::Context;
use crate::base::error::{Absence, Error, Result};
use crate::dwarf::entry::{Bytecode, Die, UnitId};
use crate::dwarf::location::compiled::Location;
use crate::dwarf::location::place::Place;
use crate::dwarf::location::stack_machine::{Argument, Environment, Program};
use crate::dwarf::units::Units;
use crate::elf::xlen::Xlen;

pub(crate) struct LocationEvaluator {
    xlen: Xlen,
    objects: Rc<Objects>,
    entry_values: EntryValues,
}

impl LocationEvaluator {
    pub fn new(objects: &Rc<Objects>) -> Self {
        Self { xlen: objects.xlen(), objects: objects.clone(), entry_values: EntryValues::new(objects) }
    }

    #[inline]
    pub fn evaluate(&self, location: &Location, context: &mut dyn Context) -> Result<Place> {
        let at = |base: u64, offset: i64| Place::memory(self.xlen.wrap(base.wrapping_add_signed(offset)));
        Ok(match location {
            Location::Fixed(place) => place.clone(),
            Location::FromRegister { register, offset } => match context.register(*register)? {
                Some(base) => at(base, *offset),
                None => Place::missing(Absence::NotSaved),
            },
            Location::FromCfa(offset) => at(context.cfa()?, *offset),
            Location::Bound { slot, unbound } => {
                let bound = Place::memory(*slot).read_scalar(context, self.xlen.bytes() as usize)?;
                Place::memory(if bound == 0 { *unbound } else { bound })
            }
            Location::InThreadBlock { object, offset } => {
                thread_storage::find(&self.objects, self.objects.get(*object), *offset, context)?
            }
            Location::Computed { unit, code, frame_base } => {
                match self.run(*unit, code, frame_base.as_deref(), None, context) {
                    Err(Error::Damaged(_)) => Place::missing("its location is in a form that cannot be read"),
                    other => other?,
                }
            }
        })
    }

    /// Runs an expression from `unit` that finds a part of an object, such as a virtual base, from the object's
    /// address.
    pub fn part_of_object(
        &self,
        unit: UnitId,
        code: &Bytecode,
        object: u64,
        context: &mut dyn Context,
    ) -> Result<Place> {
        self.run(unit, code, None, Some(object), context)
    }

    /// Evaluates an expression from `unit` that computes a number. The result is `None` if that was optimised out.
    pub fn number(&self, unit: UnitId, code: Bytecode, context: &mut dyn Context) -> Result<Option<u64>> {
        let location = self.objects.owner(unit).locations().compile(unit, code, context.pc())?;
        Ok(self.evaluate(&location, context)?.as_number(context))
    }

    fn run(
        &self,
        unit: UnitId,
        code: &Bytecode,
        frame_base: Option<&Location>,
        input: Option<u64>,
        context: &mut dyn Context,
    ) -> Result<Place> {
        let file = self.objects.owner(unit);
        let (units, bias) = (file.units(), file.elf().bias());
        let program =
            Program { code: code.clone(), encoding: units.get(unit).encoding(), xlen: self.xlen, bias, input };
        program.run(&InUnit { evaluator: self, units, unit, frame_base }, context)
    }
}

/// The environment of an expression that is an attribute of some entry in a unit.
struct InUnit<'a> {
    evaluator: &'a LocationEvaluator,
    units: &'a Units,
    unit: UnitId,
    frame_base: Option<&'a Location>,
}

impl Environment for InUnit<'_> {
    fn frame_base(&self, context: &mut dyn Context) -> Result<u64> {
        let location = self.frame_base.ok_or_else(|| Error::unavailable(Absence::OptimisedOut))?;
        self.evaluator.evaluate(location, context)?.address().ok_or_else(|| Error::unavailable(Absence::NotSaved))
    }

    fn cfa(&self, context: &mut dyn Context) -> Result<u64> {
        context.cfa()
    }

    fn indexed_address(&self, index: gimli::DebugAddrIndex) -> Result<u64> {
        Ok(self.units.get(self.unit).address(index)?)
    }

    fn base_type(&self, offset: UnitOffset) -> Result<ValueType> {
        let entry = self.units.entry(Die { unit: self.unit, offset })?;
        ValueType::from_entry(&entry)?.ok_or_else(|| Error::unavailable(Absence::OptimisedOut))
    }

    fn entry_in_unit(&self, offset: UnitOffset) -> Option<Die> {
        Some(Die { unit: self.unit, offset })
    }

    fn entry_in_section(&self, offset: gimli::DebugInfoOffset) -> Option<Die> {
        self.units.at_section_offset(offset)
    }

    fn entry_value(&self, argument: Argument, context: &mut dyn Context) -> Option<u64> {
        let compute = |unit, code, caller: &mut dyn Context| self.evaluator.number(unit, code, caller).ok()?;
        self.evaluator.entry_values.find(argument, context, &compute)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::context::register::SP;
    use crate::testing::{FakeFrame, entry_of, object};

    #[test]
    fn an_address_wraps_at_the_programs_width() {
        let location = Location::FromRegister { register: SP, offset: 8 };
        let mut frame = FakeFrame::at(0).with_register(SP, 0xffff_fffc);
        let mut address = |elf| object(elf).evaluator().evaluate(&location, &mut frame).unwrap().address();
        assert_eq!(address("abi32.elf"), Some(4));
        assert_eq!(address("abi.elf"), Some(0x1_0000_0004));
    }

    #[test]
    fn an_entry_value_that_the_call_does_not_describe_is_not_taken_from_a_register() {
        // Clang describes the call of `forgets` in `hands_on`, but not its arguments.
        const A1: u16 = 11;
        let object = object("classes_optimised.elf");
        let forgets = entry_of(&object, "forgets");
        let calls = object.index().unit_at(forgets).unwrap().calls();
        let call = calls.iter().find(|call| object.calls().target(call) == Some(forgets)).unwrap();
        let caller = FakeFrame::at(call.end - 1).with_register(A1, 5);
        let mut frame = FakeFrame::at(forgets + 2).with_register(A1, 7).called_by(caller);
        let mut number = |code: &[u8]| {
            let code = gimli::Expression(gimli::EndianRcSlice::new(code.into(), gimli::LittleEndian));
            object.evaluator().number(call.die.unit, code, &mut frame).unwrap()
        };
        assert_eq!(number(&[gimli::DW_OP_breg11.0, 0, gimli::DW_OP_stack_value.0]), Some(7));
        assert_eq!(number(&[gimli::DW_OP_entry_value.0, 1, gimli::DW_OP_reg11.0, gimli::DW_OP_stack_value.0]), None);
    }
}
