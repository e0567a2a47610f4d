//! Evaluates a compiled location in a stopped frame, to find where a value is. It does not read the value.

use std::rc::Rc;

use gimli::{UnitOffset, ValueType};

use super::compiled::Location;
use super::compiler::LocationCompiler;
use super::entry_values::EntryValues;
use super::place::Place;
use super::stack_machine::{Argument, Environment, Program};
use crate::context::Context;
use crate::dwarf::code::call_sites::CallSites;
use crate::dwarf::entry::{Bytecode, Die};
use crate::dwarf::index::program::Index;
use crate::dwarf::units::Units;
use crate::elf::xlen::Xlen;
use crate::error::{Absence, Error, Result};

pub(crate) struct LocationEvaluator {
    xlen: Xlen,
    units: Rc<Units>,
    compiler: Rc<LocationCompiler>,
    entry_values: EntryValues,
}

impl LocationEvaluator {
    pub fn new(
        xlen: Xlen,
        units: &Rc<Units>,
        index: &Rc<Index>,
        call_sites: &Rc<CallSites>,
        compiler: &Rc<LocationCompiler>,
    ) -> Self {
        let entry_values = EntryValues::new(units, index, call_sites);
        Self { xlen, units: units.clone(), compiler: compiler.clone(), entry_values }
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
        unit: usize,
        code: &Bytecode,
        object: u64,
        context: &mut dyn Context,
    ) -> Result<Place> {
        self.run(unit, code, None, Some(object), context)
    }

    /// Evaluates an expression from `unit` that computes a number. The result is `None` if that was optimised out.
    pub fn number(&self, unit: usize, code: Bytecode, context: &mut dyn Context) -> Result<Option<u64>> {
        let location = self.compiler.compile(unit, code, context.pc())?;
        Ok(self.evaluate(&location, context)?.as_number(context))
    }

    fn run(
        &self,
        unit: usize,
        code: &Bytecode,
        frame_base: Option<&Location>,
        input: Option<u64>,
        context: &mut dyn Context,
    ) -> Result<Place> {
        let program = Program { code: code.clone(), encoding: self.units.get(unit).encoding(), xlen: self.xlen, input };
        program.run(&InUnit { evaluator: self, unit, frame_base }, context)
    }
}

/// The environment of an expression that is an attribute of some entry in a unit.
struct InUnit<'a> {
    evaluator: &'a LocationEvaluator,
    unit: usize,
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
        Ok(self.evaluator.units.get(self.unit).address(index)?)
    }

    fn base_type(&self, offset: UnitOffset) -> Result<ValueType> {
        let entry = self.evaluator.units.entry(Die { unit: self.unit, offset })?;
        ValueType::from_entry(&entry)?.ok_or_else(|| Error::unavailable(Absence::OptimisedOut))
    }

    fn entry_in_unit(&self, offset: UnitOffset) -> Option<Die> {
        Some(Die { unit: self.unit, offset })
    }

    fn entry_in_section(&self, offset: gimli::DebugInfoOffset) -> Option<Die> {
        self.evaluator.units.at_section_offset(offset)
    }

    fn entry_value(&self, argument: Argument, context: &mut dyn Context) -> Option<u64> {
        let compute = |unit, code, caller: &mut dyn Context| self.evaluator.number(unit, code, caller).ok()?;
        self.evaluator.entry_values.find(argument, context, &compute)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::register::SP;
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
        let call = calls.iter().find(|call| object.call_sites().target(call) == Some(forgets)).unwrap();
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
