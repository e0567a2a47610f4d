//! Chooses the location that a variable has at one pc, and simplifies it. This module looks at no stopped frame.

use std::rc::Rc;

use gimli::{AttributeValue, Operation, Reader as _};

use super::compiled::Location;
use super::place::{Place, Storage};
use crate::base::context::register;
use crate::base::error::{Absence, Result};
use crate::dwarf::code::call_sites::CallSites;
use crate::dwarf::code::prologues::{Prologues, starts_from_frame_base};
use crate::dwarf::entry::{Attribute, Bytecode, Die, Entry, Reader, UnitId, constant};
use crate::dwarf::index::program::Index;
use crate::dwarf::units::Units;
use crate::elf::file::Elf;

pub(crate) struct LocationCompiler {
    elf: Rc<Elf>,
    units: Rc<Units>,
    index: Rc<Index>,
    prologues: Rc<Prologues>,
    call_sites: Rc<CallSites>,
}

impl LocationCompiler {
    pub fn new(
        elf: &Rc<Elf>,
        units: &Rc<Units>,
        index: &Rc<Index>,
        prologues: &Rc<Prologues>,
        call_sites: &Rc<CallSites>,
    ) -> Self {
        Self {
            elf: elf.clone(),
            units: units.clone(),
            index: index.clone(),
            prologues: prologues.clone(),
            call_sites: call_sites.clone(),
        }
    }

    /// Returns the location of a variable while the program is at `pc`.
    pub fn of_variable(&self, variable: Die, pc: u64) -> Result<Location> {
        let entry = self.units.entry(variable)?;
        let Some(attribute) = entry.attr_value(gimli::DW_AT_location) else {
            return Ok(Location::Fixed(self.constant_value(variable.unit, &entry)?.into()));
        };
        let Some(code) = self.code_at(variable.unit, attribute, pc)? else {
            return Ok(Location::missing(Absence::OptimisedOut));
        };
        if is_always_in_frame(&entry)
            && let Some(function) = self.index.function_at(pc)
            && (function.entry..self.prologues.end(function)).contains(&pc)
        {
            return Ok(Location::missing("its function is still setting up its frame"));
        }
        // Clang's locations on the stack run on to the return, though the frame is given back before that.
        if self.uses_stack(variable.unit, &code)
            && self.prologues.is_in_epilogue(pc, || self.call_sites.is_tail_call(pc))
        {
            return Ok(Location::missing("its function is already taking down its frame"));
        }
        self.compile(variable.unit, code, pc)
    }

    /// Tells whether a variable's one location is a slot in the stack frame, which the prologue has to make and fill.
    pub fn is_always_in_frame(&self, variable: Die) -> bool {
        self.units.entry(variable).is_ok_and(|entry| is_always_in_frame(&entry))
    }

    /// Returns a parameter's offset from the frame base, if its location at the function's entry is such an offset.
    /// GCC's frame base is the caller's stack pointer, so this then says where on the stack the parameter was passed.
    pub fn offset_from_frame_base(&self, parameter: Die, entry: u64) -> Option<u64> {
        let attribute = self.units.entry(parameter).ok()?.attr_value(gimli::DW_AT_location)?;
        let code = self.code_at(parameter.unit, attribute, entry).ok()??;
        match self.operations(parameter.unit, &code).next().ok()?? {
            Operation::FrameOffset { offset } => offset.try_into().ok(),
            _ => None,
        }
    }

    /// Simplifies a DWARF expression from `unit`, with the frame base of the function at `pc`.
    pub fn compile(&self, unit: UnitId, code: Bytecode, pc: u64) -> Result<Location> {
        self.simplify(unit, code, self.frame_base(pc)?)
    }

    fn frame_base(&self, pc: u64) -> Result<Option<Location>> {
        let Some(function) = self.index.function_at(pc) else { return Ok(None) };
        let Some(attribute) = self.units.entry(function.die)?.attr_value(gimli::DW_AT_frame_base) else {
            return Ok(None);
        };
        let Some(code) = self.code_at(function.die.unit, attribute, pc)? else { return Ok(None) };
        let base = self.simplify(function.die.unit, code, None)?;
        // A frame base that is "in" a register is the address that the register holds.
        if let Location::Fixed(place) = &base
            && let Some(register) = place.register()
        {
            return Ok(Some(Location::FromRegister { register, offset: 0 }));
        }
        Ok(Some(base))
    }

    fn simplify(&self, unit: UnitId, code: Bytecode, frame_base: Option<Location>) -> Result<Location> {
        if code.0.is_empty() {
            return Ok(Location::missing(Absence::OptimisedOut));
        }
        let mut operations = self.operations(unit, &code);
        let only_operation = match (operations.next(), operations.next()) {
            (Ok(first), Ok(None)) => first,
            _ => None,
        };
        Ok(match (only_operation, frame_base) {
            (Some(Operation::Register { register }), _) => Location::Fixed(Storage::Register(register.0).into()),
            (Some(Operation::Address { address }), _) => self.at_address(address),
            (Some(Operation::AddressIndex { index }), _) => self.at_address(self.units.get(unit).address(index)?),
            (Some(Operation::RegisterOffset { register, offset, .. }), _) => {
                Location::FromRegister { register: register.0, offset }
            }
            (Some(Operation::CallFrameCFA), _) => Location::FromCfa(0),
            (Some(Operation::FrameOffset { offset }), Some(Location::FromRegister { register, offset: base })) => {
                Location::FromRegister { register, offset: base.wrapping_add(offset) }
            }
            (Some(Operation::FrameOffset { offset }), Some(Location::FromCfa(base))) => {
                Location::FromCfa(base.wrapping_add(offset))
            }
            (_, frame_base) => Location::Computed { unit, code, frame_base: frame_base.map(Box::new) },
        })
    }

    fn at_address(&self, in_file: u64) -> Location {
        let address = self.units.relocate(in_file);
        // The linker leaves a variable that it discarded at address 0.
        let is_discarded = in_file == 0 && self.elf.symbol_at(address).is_none_or(|symbol| symbol.is_code);
        if is_discarded { Location::missing(Absence::OptimisedOut) } else { Location::Fixed(Place::memory(address)) }
    }

    /// Reads the value of a variable that has no location, which the compiler may have recorded as a constant.
    fn constant_value(&self, unit: UnitId, entry: &Entry) -> Result<Storage> {
        Ok(match self.units.inherited(unit, entry, gimli::DW_AT_const_value) {
            Some((_, AttributeValue::Block(bytes))) => Storage::Bytes(bytes.to_slice()?.into()),
            Some((_, AttributeValue::Data16(bits))) => Storage::Bytes(bits.to_le_bytes().into()),
            Some((unit, value)) if let Ok(text) = self.units.get(unit).attr_string(value.clone()) => {
                Storage::Bytes([&*text, b"\0"].concat().into())
            }
            Some((_, value)) if let Some(bits) = constant(&value) => Storage::Bits(bits),
            _ => Storage::Missing(Absence::OptimisedOut),
        })
    }

    /// Picks the expression that holds at `pc` from a location attribute, which is one expression or a list of them.
    fn code_at(&self, unit: UnitId, attribute: Attribute, pc: u64) -> Result<Option<Bytecode>> {
        if let AttributeValue::Exprloc(code) = attribute {
            return Ok(Some(code));
        }
        let Some(mut list) = self.units.get(unit).attr_locations(attribute)? else { return Ok(None) };
        // GCC gives an argument an empty range if it is there only before the function's first instruction.
        let is_entry = self.index.function_starting_at(pc).is_some();
        while let Some(item) = list.next()? {
            let code = self.units.relocate(item.range.begin)..self.units.relocate(item.range.end);
            if code.contains(&pc) || (is_entry && code.start == pc) {
                return Ok(Some(item.data));
            }
        }
        Ok(None)
    }

    fn operations(&self, unit: UnitId, code: &Bytecode) -> gimli::OperationIter<Reader> {
        code.clone().operations(self.units.get(unit).encoding())
    }

    /// Tells whether an expression depends on the stack pointer or the frame base.
    fn uses_stack(&self, unit: UnitId, code: &Bytecode) -> bool {
        let mut operations = self.operations(unit, code);
        std::iter::from_fn(|| operations.next().ok()?).any(|operation| match operation {
            Operation::RegisterOffset { register, .. } => register.0 == register::SP,
            Operation::FrameOffset { .. } => true,
            _ => false,
        })
    }
}

fn is_always_in_frame(variable: &Entry) -> bool {
    matches!(variable.attr_value(gimli::DW_AT_location), Some(AttributeValue::Exprloc(code)) if starts_from_frame_base(&code))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{entry_of, object, scope_of};

    #[test]
    fn a_local_is_in_its_frame_only_between_the_prologue_and_the_epilogue() {
        const FRAME_POINTER: u16 = 8;
        let object = object("calls.elf");
        let body = scope_of(&object, "calls.c", "return n * rest");
        let rest = object.variables().find(&body, "rest").unwrap().die;
        let location = |pc| object.locations().of_variable(rest, pc).unwrap();
        assert!(matches!(location(body.pc), Location::FromRegister { register: FRAME_POINTER, offset: ..0 }));

        let code = object.elf().symbols().named("factorial").unwrap().range();
        for (pc, reason) in [(code.start, "still setting up"), (code.end - 2, "already taking down")] {
            assert!(
                matches!(location(pc), Location::Fixed(place) if place.absence().unwrap().to_string().contains(reason))
            );
        }
    }

    #[test]
    fn an_optimised_parameter_starts_in_its_argument_register() {
        const A1: u16 = 11;
        let object = object("classes_optimised.elf");
        let entry = entry_of(&object, "forgets");
        let second = object.variables().parameters(object.index().function_at(entry).unwrap())[1].die;
        let location = object.locations().of_variable(second, entry).unwrap();
        assert!(matches!(location, Location::Fixed(place) if place.register() == Some(A1)));
    }
}
