//! Finds the addresses at which a breakpoint on a source line goes. It does not set the breakpoint.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::prologues::Prologues;
use crate::base::error::Result;
use crate::dwarf::entry::{Die, UnitId};
use crate::dwarf::index::block::Block;
use crate::dwarf::index::program::Index;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::lines::source_files::SourceFiles;
use crate::dwarf::lines::table::{Line, Lines};
use crate::dwarf::units::Units;

/// A piece of code that gets its own site for a line.
#[derive(PartialEq, Eq, Hash)]
enum Owner {
    /// The code is a function, or one inlined call of a function.
    Frame(Die),
    /// Assembly has no functions, so there each row is a site of its own.
    Row(u64),
}

pub(crate) struct LineSites {
    units: Rc<Units>,
    files: Rc<SourceFiles>,
    lines: Rc<Lines>,
    index: Rc<Index>,
    prologues: Rc<Prologues>,
}

impl LineSites {
    pub fn new(
        units: &Rc<Units>,
        files: &Rc<SourceFiles>,
        lines: &Rc<Lines>,
        index: &Rc<Index>,
        prologues: &Rc<Prologues>,
    ) -> Self {
        Self {
            units: units.clone(),
            files: files.clone(),
            lines: lines.clone(),
            index: index.clone(),
            prologues: prologues.clone(),
        }
    }

    /// Finds the start of a line in each function, and each inlined call, that has code for it.
    /// It also adds each line of the file that has code to `lines_with_code`.
    pub fn collect(&self, file: &str, line: u32, lines_with_code: &mut BTreeSet<u32>) -> Result<Vec<Scope>> {
        let mut sites = BTreeMap::new();
        for unit in self.units.ids() {
            if self.files.of_unit(unit).any(|known| known.matches(file)) {
                let found = self.find_in_unit(unit, file, line, lines_with_code)?;
                sites.extend(found.into_iter().map(|site| (site.pc, site)));
            }
        }
        Ok(sites.into_values().collect())
    }

    /// Finds one unit's sites for a line. It also adds each line of the file that has code to `lines_with_code`.
    fn find_in_unit(
        &self,
        unit: UnitId,
        file: &str,
        line: u32,
        lines_with_code: &mut BTreeSet<u32>,
    ) -> Result<Vec<Scope>> {
        let mut rows: Vec<_> = self.lines.of_unit(unit)?.rows().iter().filter(|row| row.file.matches(file)).collect();
        // Many units name a header and have no code from it. Those need no index.
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        rows.retain(|row| row.is_statement);
        lines_with_code.extend(rows.iter().map(|row| row.number));
        rows.retain(|row| row.number == line);
        let mut sites = self.sites_among(unit, &rows);
        // A line that is all one inlined call may have no row of its own, or none before that call.
        for (call, call_line) in self.inlined_calls(unit, file) {
            lines_with_code.insert(call_line);
            if call_line == line {
                self.add_inlined_call(call, &mut sites);
            }
        }
        Ok(sites)
    }

    /// Chooses the sites among the rows that one line has in a unit.
    fn sites_among(&self, unit: UnitId, rows: &[&Line]) -> Vec<Scope> {
        // When it optimises, GCC marks just the start of each statement, in every copy that unrolling or peeling made.
        // Other line tables also mark where code comes back to a line, which would be a second hit for one pass.
        let marks_each_copy = self.units.producer(unit).is_some_and(|producer| is_optimising_gcc(&producer));
        let mut first_columns = FxHashMap::default();
        let mut sites = Vec::new();
        for row in rows {
            let function = self.index.function_starting_at(row.code.start);
            let site =
                self.scope_of_row(row, function.map_or(row.code.start, |function| self.prologues.body(function)));
            match first_columns.entry(self.frame_of(&site).map_or(Owner::Row(site.pc), Owner::Frame)) {
                Entry::Vacant(first) => {
                    first.insert(row.column);
                    sites.push(site);
                }
                Entry::Occupied(first) if marks_each_copy && *first.get() == row.column => sites.push(site),
                Entry::Occupied(_) => {}
            }
        }
        sites
    }

    /// Lists the inlined calls in a unit that are written in `file`, each with its line.
    fn inlined_calls(&self, unit: UnitId, file: &str) -> Vec<(&Block, u32)> {
        let Ok(index) = self.index.of_unit(unit) else { return Vec::new() };
        let blocks = index.functions().iter().flat_map(Block::all);
        blocks
            .filter_map(|block| {
                let call = block.call?;
                self.files.get(unit, call.file)?.matches(file).then_some((block, call.line))
            })
            .collect()
    }

    /// Makes the entry of an inlined call its caller's site, unless the caller has an earlier one.
    fn add_inlined_call(&self, call: &Block, sites: &mut Vec<Scope>) {
        let callers_depth = self.index.depth_at_entry(call).and_then(|depth| depth.checked_sub(1));
        let site = self.index.scope_at_depth(call.entry, callers_depth);
        match sites.iter_mut().find(|known| self.frame_of(known) == self.frame_of(&site)) {
            Some(known) if known.pc < site.pc => {}
            Some(known) => *known = site,
            None => sites.push(site),
        }
    }

    fn frame_of(&self, site: &Scope) -> Option<Die> {
        self.index.frame_of(site).map(|block| block.die)
    }

    /// Returns the scope at `pc` of the frame that a row belongs to.
    ///
    /// A row whose own code is at `pc` belongs to the innermost frame. Any other may share its address with the start
    /// of an inlined call, and belongs to the function that is declared last before its line.
    fn scope_of_row(&self, row: &Line, pc: u64) -> Scope {
        if !row.code.is_empty() && row.code.start == pc {
            return Scope::at(pc);
        }
        let frames = self.index.blocks_at(pc).into_iter().enumerate().filter(|(_, block)| block.is_frame);
        let declared = frames.filter_map(|(depth, block)| Some((self.declaration_before(block, row)?, depth)));
        self.index.scope_at_depth(pc, declared.max().map(|(_, depth)| depth))
    }

    /// Returns the line on which a function is declared, if that is in the row's file and not after the row's line.
    fn declaration_before(&self, function: &Block, row: &Line) -> Option<u64> {
        let (file, line) = self.files.declaration_of(function.die)?;
        (file.path == row.file.path && line <= row.number.into()).then_some(line)
    }
}

/// Tells from a unit's producer, which lists GCC's flags, whether GCC compiled it with optimisation.
fn is_optimising_gcc(producer: &str) -> bool {
    let level = producer.split(' ').rfind(|flag| flag.starts_with("-O"));
    producer.starts_with("GNU") && level.is_some_and(|level| level != "-O0")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{line_of, object};

    fn count_sites(elf: &str, file: &str, text: &str) -> usize {
        object(elf).search(Scope::GLOBAL.pc).line_sites(file, line_of(file, text)).unwrap().len()
    }

    #[test]
    fn a_line_has_one_site_in_each_copy_of_its_function() {
        assert_eq!(count_sites("calls.elf", "calls.c", "for (int i = 0; i < 4"), 1);
        // The template has two instances, and three calls that are inlined when it is optimised.
        assert_eq!(count_sites("classes.elf", "classes.cpp", "sink = (int)product"), 2);
        assert_eq!(count_sites("classes_optimised.elf", "classes.cpp", "sink = (int)product"), 3);
    }

    #[test]
    fn a_blank_line_names_its_neighbours() {
        let after = line_of("calls.c", "KS_KERNEL int walk");
        let error = object("calls.elf").search(Scope::GLOBAL.pc).line_sites("calls.c", after - 1).unwrap_err();
        let before = line_of("calls.c", "return area");
        assert!(
            error.to_string().ends_with(&format!("the nearest lines with code are {before} and {after}")),
            "{error}"
        );
    }

    #[test]
    fn gccs_last_optimisation_flag_counts() {
        assert!(is_optimising_gcc("GNU C17 12.2.0 -g -O0 -O2"));
        assert!(!is_optimising_gcc("GNU C17 12.2.0 -O2 -O0"));
        assert!(!is_optimising_gcc("clang version 19 -O2"));
    }
}
