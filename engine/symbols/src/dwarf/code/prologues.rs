//! Finds where a function's prologue ends and its epilogue begins. It goes by the line table, and reads no
//! instructions.

use std::rc::Rc;

use gimli::AttributeValue;

use super::variables::Variables;
use crate::dwarf::entry::Bytecode;
use crate::dwarf::index::block::Block;
use crate::dwarf::lines::table::Lines;
use crate::dwarf::units::Units;

/// Tells whether a location starts from the frame base, which is valid only between the prologue and the epilogue.
pub(crate) fn starts_from_frame_base(location: &Bytecode) -> bool {
    location.0.first() == Some(&gimli::DW_OP_fbreg.0)
}

pub(crate) struct Prologues {
    units: Rc<Units>,
    lines: Rc<Lines>,
    variables: Rc<Variables>,
}

impl Prologues {
    pub fn new(units: &Rc<Units>, lines: &Rc<Lines>, variables: &Rc<Variables>) -> Self {
        Self { units: units.clone(), lines: lines.clone(), variables: variables.clone() }
    }

    /// Returns the address after a function's prologue. Clang marks it, and with GCC it is the function's second row.
    pub fn end(&self, function: &Block) -> u64 {
        let code = function.ranges.iter().find(|range| range.contains(&function.entry));
        let rows =
            code.and_then(|code| Some(self.lines.of_unit(function.die.unit).ok()?.within(code))).unwrap_or_default();
        rows.iter().find(|row| row.ends_prologue).or(rows.get(1)).map_or(function.entry, |row| row.code.start)
    }

    /// Returns the first address at which a function's arguments can be read.
    ///
    /// Unoptimised code spills them in its prologue. Optimised code says where they are from the first instruction on,
    /// and the end of its prologue may already be inside a loop.
    pub fn body(&self, function: &Block) -> u64 {
        let first =
            self.variables.parameters(function).first().and_then(|parameter| self.units.entry(parameter.die).ok());
        let is_spilled = first.is_none_or(|parameter| match parameter.attr_value(gimli::DW_AT_location) {
            Some(AttributeValue::Exprloc(location)) => starts_from_frame_base(&location),
            _ => false,
        });
        if is_spilled { self.end(function) } else { function.entry }
    }

    /// Tells whether `pc` is past the first instruction of an epilogue. A tail call may have a row of its own after the
    /// epilogue's, so `is_tail_call` is asked about that case.
    pub fn is_in_epilogue(&self, pc: u64, is_tail_call: impl FnOnce() -> bool) -> bool {
        let Some(row) = self.lines.at(pc) else { return false };
        if row.begins_epilogue && pc > row.code.start {
            return true;
        }
        is_tail_call() && self.lines.at(row.code.start.wrapping_sub(1)).is_some_and(|before| before.begins_epilogue)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dwarf::entry::ObjectId;
    use crate::dwarf::index::program::Index;
    use crate::dwarf::lines::source_files::SourceFiles;
    use crate::elf::file::Elf;
    use crate::testing::{elf_bytes, entry_of, line_of, object};

    fn prologues(name: &str) -> Prologues {
        let elf = Rc::new(Elf::read(&elf_bytes(name), 0).unwrap());
        let units = Rc::new(Units::read(ObjectId::EXECUTABLE, &elf).unwrap());
        let lines = Lines::new(&elf, &units, &Rc::new(SourceFiles::new(&units)));
        let variables = Variables::new(&units, &Rc::new(Index::new(&elf, &units)));
        Prologues::new(&units, &Rc::new(lines), &Rc::new(variables))
    }

    #[test]
    fn an_unoptimised_body_starts_at_the_first_statement() {
        let object = object("calls.elf");
        let function = object.index().function_at(entry_of(&object, "factorial")).unwrap();
        let prologues = prologues("calls.elf");
        let body = prologues.body(function);
        assert_eq!(object.lines().at(body).unwrap().number, line_of("calls.c", "if (n <= 1)"));
        assert!(!prologues.is_in_epilogue(body, || false));
        assert!(prologues.is_in_epilogue(function.ranges[0].end - 2, || false));
    }

    #[test]
    fn an_optimised_body_starts_at_the_entry() {
        let object = object("classes_optimised.elf");
        let function = object.index().function_at(entry_of(&object, "forgets")).unwrap();
        assert_eq!(prologues("classes_optimised.elf").body(function), function.entry);
    }
}
