//! The tables from addresses to source lines, one for each unit. They do not say which function a line is in.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use super::source_files::{SourceFile, SourceFiles};
use crate::base::error::{Error, Result};
use crate::dwarf::entry::UnitId;
use crate::dwarf::units::Units;
use crate::elf::file::Elf;

/// One row of a line table, which is a run of instructions from one place in the source.
#[derive(Clone, Debug)]
pub struct Line {
    pub file: Rc<SourceFile>,
    /// The number is 0 for code that belongs to no line.
    pub number: u32,
    pub column: u32,
    pub code: Range<u64>,
    /// The compiler recommends stopping at the start of a row that is a statement.
    pub is_statement: bool,
    pub(crate) ends_prologue: bool,
    pub(crate) begins_epilogue: bool,
}

/// The rows of one unit.
pub(crate) struct LineTable {
    /// The rows are sorted by address. Where several start at one address, all but the last are empty.
    rows: Vec<Line>,
}

impl LineTable {
    fn new(mut rows: Vec<Line>) -> Self {
        rows.sort_by_key(|row| (row.code.start, !row.code.is_empty()));
        Self { rows }
    }

    pub fn rows(&self) -> &[Line] {
        &self.rows
    }

    /// Returns the rows that start in a range of code.
    pub fn within(&self, code: &Range<u64>) -> &[Line] {
        let index = |address| self.rows.partition_point(|row| row.code.start < address);
        &self.rows[index(code.start)..index(code.end.max(code.start))]
    }

    fn holder(&self, pc: u64) -> Option<&Line> {
        self.within(&(0..pc.saturating_add(1))).last().filter(|row| row.code.contains(&pc))
    }

    fn at(&self, pc: u64) -> Option<Line> {
        let last = self.holder(pc)?;
        // Of the rows that share an address, the last statement says best what is about to run.
        let sharing = self.within(&(last.code.start..last.code.start + 1));
        let best = sharing.iter().rfind(|row| row.is_statement && row.number != 0).unwrap_or(last);
        let begins_epilogue = sharing.iter().any(|row| row.begins_epilogue);
        Some(Line { code: last.code.clone(), begins_epilogue, ..best.clone() })
    }
}

/// The line tables of all the units. Each is read on first use.
pub(crate) struct Lines {
    elf: Rc<Elf>,
    units: Rc<Units>,
    files: Rc<SourceFiles>,
    tables: Vec<OnceCell<Result<LineTable>>>,
}

impl Lines {
    pub fn new(elf: &Rc<Elf>, units: &Rc<Units>, files: &Rc<SourceFiles>) -> Self {
        let tables = (0..units.count()).map(|_| OnceCell::new()).collect();
        Self { elf: elf.clone(), units: units.clone(), files: files.clone(), tables }
    }

    pub fn of_unit(&self, unit: UnitId) -> Result<&LineTable> {
        self.tables[unit.index()]
            .get_or_init(|| self.run_program(unit).map(LineTable::new))
            .as_ref()
            .map_err(Error::clone)
    }

    /// Finds the row whose code holds `pc`.
    pub fn at(&self, pc: u64) -> Option<Line> {
        self.of_unit(self.units.containing(pc)?).ok()?.at(pc)
    }

    /// Finds the row that the instruction at `pc` was compiled from. [`Self::at`] may give an empty statement instead.
    pub fn of_instruction(&self, pc: u64) -> Option<&Line> {
        self.of_unit(self.units.containing(pc)?).ok()?.holder(pc)
    }

    /// Runs a unit's line program, and returns the rows of the code that the linker kept.
    fn run_program(&self, unit: UnitId) -> Result<Vec<Line>> {
        let Some(program) = self.units.get(unit).line_program.clone() else { return Ok(Vec::new()) };
        let mut program = program.rows();
        let mut live = Vec::new();
        let mut sequence: Vec<Line> = Vec::new();
        while let Some((_, row)) = program.next_row()? {
            let address = self.units.relocate(row.address());
            if let Some(previous) = sequence.last_mut() {
                previous.code.end = address;
            }
            if row.end_sequence() {
                let code = sequence.first().map_or(0..0, |first| first.code.start..address);
                if self.elf.is_live(&code, || self.units.is_assembly(unit)) {
                    live.append(&mut sequence);
                }
                sequence.clear();
            } else if let Some(file) = self.files.get(unit, row.file_index()) {
                let column = match row.column() {
                    gimli::ColumnType::Column(column) => column.get() as u32,
                    gimli::ColumnType::LeftEdge => 0,
                };
                sequence.push(Line {
                    file,
                    number: row.line().map_or(0, |line| line.get() as u32),
                    column,
                    code: address..address,
                    is_statement: row.is_stmt(),
                    ends_prologue: row.prologue_end(),
                    begins_epilogue: row.epilogue_begin(),
                });
            }
        }
        Ok(live)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{entry_of, line_of, object};

    fn row(number: u32, code: Range<u64>, is_statement: bool) -> Line {
        let file = Rc::new(SourceFile { name: "a.c".into(), path: "a.c".into() });
        Line { file, number, column: 0, code, is_statement, ends_prologue: false, begins_epilogue: false }
    }

    #[test]
    fn the_last_statement_at_an_address_gives_its_line() {
        let table =
            LineTable::new(vec![row(1, 8..8, true), row(2, 8..8, true), row(3, 8..16, false), row(4, 20..24, true)]);
        let line = table.at(12).unwrap();
        assert_eq!((line.number, line.code), (2, 8..16));
        assert!(table.at(4).is_none());
        assert!(table.at(16).is_none());
    }

    #[test]
    fn a_function_starts_at_the_line_that_declares_it() {
        let object = object("calls.elf");
        let line = object.lines().at(entry_of(&object, "factorial")).unwrap();
        assert_eq!((&*line.file.name, line.number), ("calls.c", line_of("calls.c", "int factorial(int n)")));
    }
}
