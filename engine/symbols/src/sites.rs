//! Where a breakpoint on a line or a function goes.

use std::collections::BTreeSet;

use gimli::AttributeValue;
use rustc_hash::FxHashMap;

use crate::elf::is_called;
use crate::unit::Block;
use crate::{Error, Result, Symbols, lines};

impl Symbols {
    /// The first instruction of the line in each function, and each inlined call, that has code for it.
    pub fn line_sites(&self, file: &str, line: u32) -> Result<Vec<u64>> {
        self.source_file(file)?;
        let (mut first, mut with_code) = (FxHashMap::default(), BTreeSet::new());
        for unit in 0..self.unit_count() {
            if !lines::files(self, unit).iter().flatten().any(|known| known.matches(file)) {
                continue;
            }
            let table = self.lines(unit)?;
            let matching: Vec<_> = table.files.iter().flatten().filter(|known| known.matches(file)).collect();
            let rows = table
                .rows
                .iter()
                .filter(|row| row.is_statement && matching.iter().any(|known| std::rc::Rc::ptr_eq(known, &row.file)));
            for row in rows.filter(|row| row.number != 0) {
                with_code.insert(row.number);
                if row.number == line {
                    let pc = row.code.start;
                    let function = self.function_at(pc);
                    let copy =
                        function.and_then(|function| function.path(pc).into_iter().rfind(|block| block.name.is_some()));
                    let site =
                        function.filter(|function| function.entry == pc).map_or(pc, |function| self.body(function));
                    // Assembly has no functions, so there each row is a site of its own.
                    first.entry(copy.map(|block| block.die).ok_or(pc)).or_insert(site);
                }
            }
        }
        if first.is_empty() {
            let nearest = match (with_code.range(..line).next_back(), with_code.range(line..).next()) {
                (Some(before), Some(after)) => format!(": the nearest lines with code are {before} and {after}"),
                (Some(last), None) => format!(": the last line with code is {last}"),
                (None, Some(next)) => format!(": the first line with code is {next}"),
                (None, None) => ", or anywhere in that file".to_owned(),
            };
            return Err(Error::NoCode { file: file.to_owned(), line, nearest });
        }
        Ok(first.into_values().collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// Where each function of this name, and each inlined call of one, has its arguments in place.
    pub fn function_sites(&self, name: &str) -> Result<Vec<u64>> {
        let mut sites = BTreeSet::new();
        for function in self.all_contents(None).flat_map(|contents| &contents.functions) {
            let named = function
                .all()
                .into_iter()
                .filter(|block| block.name.as_deref().is_some_and(|known| is_called(known, name)));
            sites.extend(named.map(|block| if block.die == function.die { self.body(block) } else { block.entry }));
        }
        let symbols = self
            .table
            .iter()
            .filter(|symbol| symbol.is_code && (is_called(&symbol.name, name) || *symbol.mangled == *name));
        sites.extend(symbols.map(|symbol| self.body_at(symbol.address).unwrap_or(symbol.address)));
        if sites.is_empty() { Err(self.unknown_function(name)) } else { Ok(sites.into_iter().collect()) }
    }

    /// If a function starts at `entry`, where its arguments are in place.
    pub fn body_at(&self, entry: u64) -> Option<u64> {
        self.function_at(entry).filter(|function| function.entry == entry).map(|function| self.body(function))
    }

    /// Optimised code says where its arguments are from the first instruction on, and the end of its
    /// prologue may already be inside a loop.
    fn body(&self, function: &Block) -> u64 {
        let mut parameters = function.variables.iter().filter(|variable| variable.is_parameter);
        let first = parameters.next().and_then(|parameter| self.entry(parameter.die).ok());
        let is_spilled = first.is_none_or(|parameter| match parameter.attr_value(gimli::DW_AT_location) {
            Some(AttributeValue::Exprloc(expression)) => crate::location::needs_frame(&expression),
            _ => false,
        });
        if is_spilled { self.prologue_end(function) } else { function.entry }
    }

    /// Clang marks it. With GCC it is the function's second row.
    pub(crate) fn prologue_end(&self, function: &Block) -> u64 {
        let code = function.ranges.iter().find(|range| range.contains(&function.entry));
        let rows = code.and_then(|code| Some(self.lines(function.die.unit).ok()?.within(code))).unwrap_or_default();
        rows.iter().find(|row| row.ends_prologue).or(rows.get(1)).map_or(function.entry, |row| row.code.start)
    }
}
