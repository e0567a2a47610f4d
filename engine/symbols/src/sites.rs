//! Where a breakpoint on a line or a function goes.

use std::collections::{BTreeMap, BTreeSet};

use gimli::AttributeValue;
use rustc_hash::FxHashMap;

use crate::spelling::{bare, is_called, stem};
use crate::unit::Block;
use crate::{Error, Line, Result, Scope, Symbols};

impl Symbols {
    /// The start of the line in each function, and each inlined call, that has code for it.
    pub fn line_sites(&self, file: &str, line: u32) -> Result<Vec<Scope>> {
        self.source_file(file)?;
        let (mut sites, mut with_code) = (BTreeMap::new(), BTreeSet::new());
        let units =
            (0..self.unit_count()).filter(|&unit| self.files(unit).iter().flatten().any(|known| known.matches(file)));
        for unit in units {
            let mut rows = Vec::new();
            for row in self.lines(unit)?.rows.iter().filter(|row| row.is_statement && row.file.matches(file)) {
                with_code.insert(row.number);
                rows.extend((row.number == line).then_some(row));
            }
            let mut starts = self.first_rows(unit, &rows);
            // A line that is all one inlined call may have no row of its own, or none before that call.
            for call in self.inlined_calls(unit, file, !rows.is_empty()) {
                let number = call.call.map_or(0, |call| call.line);
                with_code.insert(number);
                if number == line {
                    let site = self.site_in(call.entry, |path| {
                        path.iter().position(|block| block.die == call.die)?.checked_sub(1)
                    });
                    let earlier = starts.iter_mut().find(|start| self.copy_of(start) == self.copy_of(&site));
                    match earlier {
                        Some(start) if start.pc < site.pc => {}
                        Some(start) => *start = site,
                        None => starts.push(site),
                    }
                }
            }
            sites.extend(starts.into_iter().map(|site| (site.pc, site)));
        }
        if sites.is_empty() || line == 0 {
            let nearest = match (with_code.range(1..line.max(1)).next_back(), with_code.range(line.max(1)..).next()) {
                (Some(before), Some(after)) => format!(": the nearest lines with code are {before} and {after}"),
                (Some(last), None) => format!(": the last line with code is {last}"),
                (None, Some(next)) => format!(": the first line with code is {next}"),
                (None, None) => ", or anywhere in that file".to_owned(),
            };
            return Err(Error::NoCode { file: file.to_owned(), line, nearest });
        }
        Ok(sites.into_values().collect())
    }

    /// The calls in `file` that were inlined. Many units name a header and have no code from it, and those are not read.
    fn inlined_calls(&self, unit: usize, file: &str, has_line: bool) -> Vec<&Block> {
        let has_code =
            has_line || self.lines(unit).is_ok_and(|table| table.rows.iter().any(|row| row.file.matches(file)));
        let functions =
            has_code.then(|| self.contents(unit).ok()).flatten().into_iter().flat_map(|unit| &unit.functions);
        let is_in_file = |block: &&Block| {
            block.call.and_then(|call| self.file(unit, call.file)).is_some_and(|known| known.matches(file))
        };
        functions.flat_map(Block::all).filter(is_in_file).collect()
    }

    /// The sites among one line's rows in a unit.
    fn first_rows(&self, unit: usize, rows: &[&Line]) -> Vec<Scope> {
        // When it optimises, GCC marks just the start of each statement, in every copy that unrolling or peeling made.
        // Other line tables also mark where code comes back to a line, which would be a second hit for one pass.
        let marks_copies = self.producer(unit).is_some_and(|producer| {
            producer.starts_with("GNU")
                && producer.split(' ').rfind(|flag| flag.starts_with("-O")).is_some_and(|level| level != "-O0")
        });
        let (mut columns, mut sites) = (FxHashMap::default(), Vec::new());
        for row in rows {
            let function = self.function_at(row.code.start).filter(|function| function.entry == row.code.start);
            let site = self.owner_of(row, function.map_or(row.code.start, |function| self.body(function)));
            // Assembly has no functions, so there each row is a site of its own.
            let copy = self.copy_of(&site).ok_or(site.pc);
            let first = columns.get(&copy).copied();
            columns.entry(copy).or_insert(row.column);
            sites.extend(first.is_none_or(|column| marks_copies && column == row.column).then_some(site));
        }
        sites
    }

    fn copy_of(&self, site: &Scope) -> Option<crate::symbols::Die> {
        self.blocks_of(site).last().map(|block| block.die)
    }

    /// `pc` in the frame of one of the blocks there, which `choose` picks from the outermost on, or else in the innermost.
    fn site_in(&self, pc: u64, choose: impl FnOnce(&[&Block]) -> Option<usize>) -> Scope {
        let path = self.function_at(pc).map(|function| function.path(pc)).unwrap_or_default();
        let within = choose(&path).and_then(|chosen| path.get(chosen + 1..)).unwrap_or_default();
        Scope { inlined: within.iter().filter(|block| block.is_frame).count(), ..Scope::at(pc) }
    }

    /// A row may share its address with the start of an inlined call. It belongs to the function that is declared
    /// last before its line.
    fn owner_of(&self, row: &Line, pc: u64) -> Scope {
        let declared = |block: &Block| {
            let entry = self.entry(block.die).ok().filter(|_| block.is_frame)?;
            let (unit, AttributeValue::FileIndex(file)) =
                self.inherited(block.die.unit, &entry, gimli::DW_AT_decl_file)?
            else {
                return None;
            };
            let line = self.inherited(block.die.unit, &entry, gimli::DW_AT_decl_line)?.1.udata_value()?;
            (self.file(unit, file)?.path == row.file.path && line <= row.number.into()).then_some(line)
        };
        let is_running = !row.code.is_empty() && row.code.start == pc;
        self.site_in(pc, |path| {
            let lines = path.iter().enumerate().filter_map(|(index, block)| Some((declared(block)?, index)));
            let (_, frame) = lines.max().filter(|_| !is_running)?;
            Some(frame + path[frame + 1..].iter().take_while(|block| !block.is_frame).count())
        })
    }

    /// Where each function of this name, and each inlined call of one, has its arguments in place.
    pub fn function_sites(&self, name: &str) -> Result<Vec<Scope>> {
        let is_wanted = |block: &&Block| {
            let own = self.entry(block.die).ok().and_then(|entry| self.name_of(block.die.unit, &entry));
            own.is_some_and(|own| bare(&own) == stem(name)) && is_called(&self.full_name(block.die), name)
        };
        let outermost = |pc| self.site_in(pc, |_| Some(0));
        let mut sites = BTreeMap::new();
        for function in self.all_contents(None).flat_map(|contents| &contents.functions) {
            for block in function.all().into_iter().filter(|block| block.is_frame).filter(is_wanted) {
                let site = match block.die == function.die {
                    true => outermost(self.body(block)),
                    false => self.site_in(block.entry, |path| path.iter().position(|other| other.die == block.die)),
                };
                sites.entry(site.pc).or_insert(site);
            }
        }
        for symbol in self.table.iter().filter(|symbol| symbol.is_code && symbol.answers_to(name, is_called)) {
            // GCC's `f.cold` is the rare half of `f`, and no way into it.
            if !symbol.mangled.contains(".cold") || *symbol.mangled == *name {
                let pc = self.body_at(symbol.address).unwrap_or(symbol.address);
                sites.entry(pc).or_insert_with(|| outermost(pc));
            }
        }
        if sites.is_empty() { Err(self.unknown_function(name)) } else { Ok(sites.into_values().collect()) }
    }

    fn starting_at(&self, entry: u64) -> Option<&Block> {
        self.function_at(entry).filter(|function| function.entry == entry)
    }

    /// If a function starts at `entry`, where its arguments are in place.
    pub fn body_at(&self, entry: u64) -> Option<u64> {
        self.starting_at(entry).map(|function| self.body(function))
    }

    /// If a function starts at `entry`, where its first statement does.
    pub fn first_statement(&self, entry: u64) -> Option<u64> {
        self.starting_at(entry).map(|function| self.prologue_end(function))
    }

    /// Optimised code says where its arguments are from the first instruction on, and the end of its
    /// prologue may already be inside a loop.
    fn body(&self, function: &Block) -> u64 {
        let first = self.parameters(function).next().and_then(|parameter| self.entry(parameter.die).ok());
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
