//! The rules that find the libraries' code in an ELF. They read only symbols, sections and compilation units.

use std::ops::Range;
use std::path::{Path, PathBuf};

use kscript_analysis::Role;
use kscript_sdk::RUNTIME_SECTION;
use kscript_symbols::{Binding, CompiledUnit, Symbol, Symbols};
use rangemap::RangeMap;

use super::Found;
use super::families::{C_LIBRARY, FAMILIES, Family, RUNTIME, SUPPORT_LIBRARY};

/// A C library for firmware has one of these functions. Firmware itself may define them too.
const FIRMWARE_ANCHORS: &str = "__libc_init_array _malloc_r __malloc_sbrk_aligned";
/// These prefixes belong to names that a compiler makes up for the user's own code.
const COMPILER_MADE: &str = "_Z _R _GLOBAL__ __cxx_ __clang_ __omp_";
/// A folder is a C library's only if at least this many of its units define standard functions.
const MIN_STANDARD_UNITS: usize = 3;
/// The number of a library's functions that must follow each other before those between them count as the library's
/// too. A user's file may replace a few.
const MIN_RUN: usize = 16;

/// The parts of an ELF that the rules read.
pub(super) struct Detector<'a> {
    symbols: &'a Symbols,
    /// The functions that have a size, in the order of their addresses.
    functions: Vec<&'a Symbol>,
    units: Vec<CompiledUnit>,
    /// The index of the unit whose debug information describes each address.
    described: RangeMap<u64, usize>,
    /// The address of `main`.
    main: Option<u64>,
}

fn code_of(function: &Symbol) -> Range<u64> {
    function.address..function.address.saturating_add(function.size)
}

fn starts_with_any(name: &str, prefixes: &str) -> bool {
    prefixes.split_whitespace().any(|prefix| name.starts_with(prefix))
}

/// Counts the leading folders that two paths have in common.
fn shared_folders(a: &Path, b: &Path) -> usize {
    a.components().zip(b.components()).take_while(|(a, b)| a == b).count()
}

/// Says whether a function is part of a Linux C library's start-up code.
pub(super) fn is_start_up(function: &Symbol) -> bool {
    !function.is_plt && function.linker_name().starts_with("__libc_start_")
}

/// Says whether C reserves a function's name for the implementation.
fn has_reserved_name(function: &Symbol) -> bool {
    let name = function.linker_name();
    name.starts_with('_') && !starts_with_any(name, COMPILER_MADE)
}

/// Says whether a function is one of the standard ones that the checks know.
fn is_standard(function: &Symbol) -> bool {
    function.binding != Binding::Local && Role::of(function.linker_name()).is_some()
}

fn add(found: &mut Found, code: Range<u64>, library: &'static str) {
    if !code.is_empty() {
        found.insert(code, library);
    }
}

/// Adds a run of neighbouring library functions. If the run is long, the code between them is added too.
fn add_run(found: &mut Found, run: Vec<(Range<u64>, &'static str)>) {
    let fills_gaps = run.len() >= MIN_RUN;
    let mut previous_end = u64::MAX;
    for (code, library) in run {
        let start = if fills_gaps { previous_end.min(code.start) } else { code.start };
        add(found, start..code.end, library);
        previous_end = code.end;
    }
}

impl<'a> Detector<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        let units = symbols.compiled_units();
        let mut described = RangeMap::new();
        for (index, unit) in units.iter().enumerate() {
            described.extend(unit.code.iter().filter(|code| !code.is_empty()).map(|code| (code.clone(), index)));
        }
        let functions: Vec<_> =
            symbols.functions().filter(|function| !function.is_plt && !code_of(function).is_empty()).collect();
        let main = functions.iter().find(|function| function.linker_name() == "main").map(|main| main.address);
        Self { symbols, functions, units, described, main }
    }

    /// Applies the rules in order. A later rule overrules an earlier one.
    pub fn detect(&self) -> Found {
        let mut found = Found::new();
        let start_up = self.functions.iter().find(|function| is_start_up(function)).map(|function| function.address);
        match start_up {
            Some(start_up) => self.add_c_library_by_order(&mut found, start_up),
            None => self.add_c_library_by_folder(&mut found),
        }
        self.add_families(&mut found);
        if let Some(start_up) = start_up {
            self.remove_later_objects(&mut found, start_up);
        }
        for (section, code) in self.symbols.code_sections() {
            if section == RUNTIME_SECTION {
                add(&mut found, code, RUNTIME);
            } else if section.starts_with("__libc_") || section.ends_with("plt") {
                add(&mut found, code, C_LIBRARY);
            }
        }
        found
    }

    fn unit_at(&self, address: u64) -> Option<&CompiledUnit> {
        self.described.get(&address).map(|&index| &self.units[index])
    }

    fn main_unit(&self) -> Option<&CompiledUnit> {
        self.unit_at(self.main?)
    }

    fn has_any_function(&self, names: &str) -> bool {
        self.functions.iter().any(|function| names.split_whitespace().any(|name| name == function.linker_name()))
    }

    fn add_units_to_c_library(&self, found: &mut Found, is_library: impl Fn(&CompiledUnit) -> bool) {
        for code in self.units.iter().filter(|unit| is_library(unit)).flat_map(|unit| &unit.code) {
            add(found, code.clone(), C_LIBRARY);
        }
    }

    /// Finds a Linux C library. A compiler's driver names it last, so it reaches from its start-up code to the last
    /// function with a reserved name. Link-time optimisation puts the user's code after that.
    fn add_c_library_by_order(&self, found: &mut Found, start: u64) {
        let Some((_, section)) = self.symbols.code_sections().find(|(_, code)| code.contains(&start)) else { return };
        let later = self.functions.iter().filter(|function| (start..section.end).contains(&function.address));
        let mut end = start;
        for function in later.filter(|function| has_reserved_name(function) || is_standard(function)) {
            let has_passed_main = self.main.is_some_and(|main| (end..function.address).contains(&main));
            let from = if has_passed_main { function.address } else { end };
            add(found, from..code_of(function).end, C_LIBRARY);
            end = end.max(code_of(function).end);
        }
        self.correct_by_debug_info(found, start..end);
    }

    /// Lets the units' paths overrule the linker's order, which has given the C library the code in `span`.
    fn correct_by_debug_info(&self, found: &mut Found, span: Range<u64>) {
        let Some(main_unit) = self.main_unit() else { return };
        let start_unit = self.unit_at(span.start);

        // A unit is the user's if it is nearer to `main` than to the start-up code.
        let is_users = |unit: &&CompiledUnit| {
            let nearness =
                |other: &CompiledUnit| (other.folder == unit.folder, shared_folders(&other.path, &unit.path));
            start_unit.map_or(main_unit.folder == unit.folder, |start| nearness(main_unit) > nearness(start))
        };
        let in_span = self.units.iter().filter(|unit| unit.code.iter().any(|code| span.contains(&code.start)));
        let (users, libraries): (Vec<_>, Vec<_>) = in_span.partition(is_users);
        for code in users.iter().flat_map(|unit| &unit.code) {
            found.remove(code.clone());
        }

        // The sources of the other units share a folder, which also holds those of the library's parts outside the
        // span.
        let Some(start_unit) = start_unit else { return };
        let depth = libraries.iter().map(|unit| shared_folders(&unit.path, &start_unit.path)).min().unwrap_or(0);
        let sources: PathBuf = start_unit.path.components().take(depth).collect();
        if sources.parent().is_some() && !main_unit.path.starts_with(&sources) {
            self.add_units_to_c_library(found, |unit| unit.path.starts_with(&sources));
        }
    }

    /// Gives the user back an object that follows an explicit `-lc`. Its symbols still name its source file, which
    /// those of a distribution's library do not.
    fn remove_later_objects(&self, found: &mut Found, start: u64) {
        if self.symbols.names_its_source(start) != Some(false) {
            return;
        }
        for function in self.functions.iter().filter(|function| function.address > start) {
            if self.symbols.names_its_source(function.address) == Some(true) && self.unit_at(function.address).is_none()
            {
                found.remove(code_of(function));
            }
        }
    }

    /// Finds the C library of firmware, which has no Linux start-up code. It was compiled in a folder of its own.
    fn add_c_library_by_folder(&self, found: &mut Found) {
        let globals = self.functions.iter().filter(|function| function.binding != Binding::Local);
        let mut anchors = globals.clone().filter(|function| starts_with_any(function.linker_name(), FIRMWARE_ANCHORS));
        let Some(folder) = anchors.find_map(|anchor| self.unit_at(anchor.address)).map(|unit| &unit.folder) else {
            return;
        };
        let standard = globals.filter(|function| is_standard(function));
        let mut units: Vec<_> = standard.filter_map(|function| self.described.get(&function.address)).collect();
        units.retain(|&&index| self.units[index].folder == *folder);
        units.dedup();
        if units.len() >= MIN_STANDARD_UNITS && self.main_unit().is_none_or(|main| main.folder != *folder) {
            self.add_units_to_c_library(found, |unit| unit.folder == *folder);
        }
    }

    /// Finds the libraries that are known by their names. A global function with a reserved name is its library's,
    /// unless it was compiled where `main` was. The linker keeps each library's code together, so a long run of such
    /// functions takes in what lies between them.
    fn add_families(&self, found: &mut Found) {
        let present: Vec<_> = FAMILIES
            .iter()
            .filter(|family| family.anchors.is_empty() || self.has_any_function(family.anchors))
            .collect();
        let main_folder = self.main_unit().map(|main| &main.folder);
        let mut run = Vec::new();
        for aliases in self.functions.chunk_by(|a, b| a.address == b.address) {
            let code = code_of(aliases[0]);
            let known = found.get(&code.start).copied();
            let globals = aliases.iter().filter(|it| it.binding == Binding::Global).map(|it| it.linker_name());
            let family_by = |prefixes: fn(&Family) -> &str| {
                present.iter().find(|family| globals.clone().any(|name| starts_with_any(name, prefixes(family))))
            };
            // The linker makes the helpers for arithmetic local.
            let is_helper = |name: &str| name.starts_with("__") && Role::of_arithmetic(name).is_some();
            let helper = aliases.iter().any(|it| is_helper(it.linker_name())).then_some(SUPPORT_LIBRARY);
            let library = family_by(|family| family.reserved).map(|family| family.name).or(known).or(helper);
            let is_with_main =
                known.is_none() && self.unit_at(code.start).is_some_and(|unit| Some(&unit.folder) == main_folder);
            let may_be_in_run =
                globals.clone().all(|name| name.starts_with("__")) || family_by(|family| family.shared).is_some();
            match library {
                Some(library) if !is_with_main => run.push((code, library)),
                None if may_be_in_run && !is_with_main => {}
                _ => add_run(found, std::mem::take(&mut run)),
            }
        }
        add_run(found, run);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_run_takes_in_the_code_between_its_functions() {
        let has_gap = |length: u64| {
            let mut found = Found::new();
            add_run(&mut found, (0..length).map(|index| (100 * index..100 * index + 10, C_LIBRARY)).collect());
            !found.contains_key(&50)
        };
        assert!(has_gap(15));
        assert!(!has_gap(16));
    }
}
