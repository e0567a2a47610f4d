//! Finds a variable at one address, by its DWARF location or, where that is not yet valid, by the calling convention.

use std::rc::Rc;

use super::value::Value;
use crate::abi::Passing;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::spelling::{stem, variable_stems};
use crate::dwarf::entry::Die;
use crate::dwarf::index::unit::Category;
use crate::dwarf::location::compiled::Location;
use crate::dwarf::location::place::Place;
use crate::elf::symbol::Symbol;
use crate::objects::object::Object;
use crate::program::Program;
use crate::types::model::Type;

/// A recipe for finding a variable. It is worked out once for a pc, and followed at each stop there.
#[derive(Clone)]
pub(crate) enum Locator {
    Dwarf(Location),
    /// The variable is still where the caller put it, since its function has not yet run an instruction.
    Argument(Passing),
}

impl Locator {
    pub fn fixed(place: Place) -> Self {
        Self::Dwarf(Location::Fixed(place))
    }

    /// Chooses how to find a variable while the program is at `pc`.
    pub fn of_variable(program: &Program, variable: Die, pc: u64) -> Result<Self> {
        match unspilled_argument(program, variable, pc)? {
            Some(passing) => Ok(Self::Argument(passing)),
            None => program.owner(variable).locations().of_variable(variable, pc).map(Self::Dwarf),
        }
    }

    #[inline]
    pub fn locate(&self, program: &Program, context: &mut dyn Context) -> Result<Place> {
        match self {
            Self::Dwarf(location) => program.evaluator().evaluate(location, context),
            Self::Argument(passing) => passing.place(context),
        }
    }
}

/// Says where a parameter was passed, if `pc` is its function's entry and the prologue has yet to copy it to the frame.
fn unspilled_argument(program: &Program, variable: Die, pc: u64) -> Result<Option<Passing>> {
    let file = program.owner(variable);
    if !file.locations().is_always_in_frame(variable) {
        return Ok(None);
    }
    let Some(function) = file.index().function_starting_at(pc) else { return Ok(None) };
    let parameters = file.variables().parameters(function);
    let Some(position) = parameters.iter().position(|parameter| parameter.die == variable) else { return Ok(None) };
    let Some(signature) = program.signatures().at(pc)? else { return Ok(None) };
    let Ok(layouts) = program.convention().call_layouts(&signature, None) else { return Ok(None) };
    Ok(Some(layouts[0].arguments[position].clone()))
}

/// Finds the variable that a symbol stands for, if the debug information has it. The unit at `pc` is searched first.
pub(crate) fn variable_of_symbol(program: &Program, symbol: &Symbol, pc: u64) -> Option<Value> {
    let holder = program.objects().at(symbol.address);
    let ty =
        described_type(program, holder, symbol, pc).or_else(|| {
            // The executable's copy of a library's variable is described by the library.
            holder.elf().symbols().exported(symbol.linker_name())?;
            program.objects().all().filter(|other| other.id() != holder.id() && other.has_debug_info()).find_map(
                |other| described_type(program, other, other.elf().symbols().exported(symbol.linker_name())?, pc),
            )
        })?;
    Some(Value { ty, place: Place::memory(symbol.address) })
}

/// Finds the type that an object's debug information gives to one of its own symbols.
fn described_type(program: &Program, object: &Object, symbol: &Symbol, pc: u64) -> Option<Rc<Type>> {
    let file = object.described()?;
    let stems = variable_stems(symbol.name());
    let globals = file.index().all_named(Category::Global, Some(pc));
    globals.filter(|global| stems.contains(&stem(&global.name))).find_map(|global| {
        match file.locations().of_variable(global.die, pc) {
            Ok(Location::Fixed(place)) if place.address() == Some(symbol.address) => {
                program.types().type_of(global.die).ok()
            }
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::context::register::SP;
    use crate::dwarf::index::scope::Scope;
    use crate::testing::{FakeFrame, entry_of, object};

    #[test]
    fn at_the_entry_of_unoptimised_code_a_parameter_is_where_it_was_passed() {
        const A1: u16 = 11;
        let object = object("calls.elf");
        let entry = entry_of(&object, "count_up");
        let count = object.variables().find(&Scope::at(entry), "count").unwrap().die;
        let frame = &mut FakeFrame::at(entry).with_register(SP, 4096);
        let place = Locator::of_variable(&object, count, entry).unwrap().locate(&object, frame).unwrap();
        assert_eq!(place.register(), Some(A1));
    }

    #[test]
    fn a_symbol_leads_to_a_functions_static_variable() {
        let object = object("values.elf");
        let symbol = object.elf().symbols().named("scalars.calls").unwrap();
        let variable = variable_of_symbol(&object, symbol, 0).unwrap();
        assert_eq!((&*variable.ty.name, variable.place.address()), ("int", Some(symbol.address)));
    }
}
