//! Finds an ELF's symbols by name and by address. This serves where there is no DWARF, and does not use any.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::ops::Range;
use std::rc::Rc;

use kscript_text::suggestion;
use object::{Object, ObjectSymbol, SymbolKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dynamic::{Slot, is_old_version, section_bytes};
use super::plt::{STUB_SIZE, Stub};
use super::symbol::Symbol;
use crate::base::error::{Error, Result};
use crate::base::spelling::{file_name, is_called, is_same, stem};

/// The results of this many searches by name are kept.
const MAX_REMEMBERED: usize = 1024;

#[derive(Default)]
pub(crate) struct SymbolTable {
    /// The symbols are sorted by address. Among those at one address, the best name for it comes last.
    symbols: Vec<Symbol>,
    /// This lists the indices of the exported symbols, sorted by name and then with the current version first.
    exports: OnceCell<Vec<usize>>,
    /// A search by name takes a pass over the table, so its result is kept, as an index.
    found: RefCell<FxHashMap<Box<str>, Option<usize>>>,
}

/// Reads `.symtab`, which a stripped file lacks.
fn full_table(file: &object::File, bias: u64) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    let mut source: Option<Rc<str>> = None;
    for entry in file.symbols() {
        match entry.kind() {
            SymbolKind::Section => {}
            SymbolKind::File => source = entry.name().ok().map(|path| file_name(path).into()),
            _ => symbols.extend(Symbol::read(file, &entry, bias, source.as_ref())),
        }
    }
    symbols
}

/// Reads what `.dynsym` offers to other objects.
fn dynamic_table(file: &object::File, bias: u64) -> Vec<Symbol> {
    let versions = section_bytes(file, ".gnu.version");
    let read = |entry: object::Symbol| {
        let mut symbol = Symbol::read(file, &entry, bias, None)?;
        symbol.is_exported = true;
        symbol.is_old_version = is_old_version(versions, entry.index().0);
        Some(symbol)
    };
    file.dynamic_symbols().filter(|entry| !entry.is_local()).filter_map(read).collect()
}

/// Names each PLT stub after the function that its slot is for.
fn name_stubs(symbols: &[Symbol], bias: u64, stubs: &[Stub], slots: &[Slot]) -> Vec<Symbol> {
    let indirect = symbols.iter().filter(|symbol| symbol.is_indirect);
    let resolvers: FxHashMap<_, _> = indirect.map(|symbol| (symbol.address, symbol.linker_name())).collect();
    let name = |stub: &Stub| {
        let slot = &slots[slots.binary_search_by_key(&stub.slot, |slot| slot.address).ok()?];
        let function = slot.symbol.as_deref().or_else(|| resolvers.get(&slot.addend.wrapping_add(bias)).copied())?;
        Some(Symbol::of_stub(function, stub.address, STUB_SIZE))
    };
    stubs.iter().filter_map(name).collect()
}

impl SymbolTable {
    pub(super) fn read(file: &object::File, bias: u64, stubs: &[Stub], slots: &[Slot]) -> Self {
        let mut symbols = full_table(file, bias);
        let exported = dynamic_table(file, bias);
        if !exported.is_empty() {
            let known: FxHashSet<_> = exported.iter().map(|symbol| (symbol.address, symbol.linker_name())).collect();
            symbols.retain(|symbol| !known.contains(&(symbol.address, symbol.linker_name())));
        }
        symbols.extend(exported);
        symbols.extend(name_stubs(&symbols, bias, stubs, slots));
        symbols.sort_by_key(|symbol| {
            let name = symbol.linker_name();
            let is_users_name = name.starts_with("_Z") || !name.starts_with('_');
            // Of a library's aliases, such as `fopen` and `fopen64`, the shortest is the one that people know.
            let length = if symbol.is_exported { name.len() } else { 0 };
            (
                symbol.address,
                symbol.size > 0,
                is_users_name,
                !symbol.is_old_version,
                symbol.is_exported,
                Reverse(length),
            )
        });
        Self { symbols, ..Self::default() }
    }

    /// Finds the symbol that other objects get for a linker's name.
    pub fn exported(&self, name: &str) -> Option<&Symbol> {
        let exports = self.exports.get_or_init(|| {
            let mut exports: Vec<_> = (0..self.symbols.len()).filter(|&at| self.symbols[at].is_exported).collect();
            exports.sort_by_key(|&at| (self.symbols[at].linker_name(), self.symbols[at].is_old_version));
            exports
        });
        let first = exports.get(exports.partition_point(|&at| self.symbols[at].linker_name() < name))?;
        Some(&self.symbols[*first]).filter(|symbol| symbol.linker_name() == name)
    }

    /// Yields the exported names of the variable or function that starts at `address`.
    pub fn exported_at(&self, address: u64) -> impl Iterator<Item = &Symbol> {
        let from = &self.symbols[self.symbols.partition_point(|symbol| symbol.address < address)..];
        let there = from.iter().take_while(move |symbol| symbol.address == address);
        there.filter(|symbol| symbol.is_exported && !symbol.is_thread_local)
    }

    /// Returns the addresses around `address`, within `section`, that lie between the functions with sizes.
    pub fn gap_around(&self, address: u64, section: &Range<u64>) -> Range<u64> {
        let (before, after) = self.symbols.split_at(self.symbols.partition_point(|symbol| symbol.address <= address));
        let is_sized = |symbol: &&Symbol| symbol.is_code && symbol.size > 0;
        let start = before.iter().rfind(is_sized).map_or(0, |symbol| symbol.range().end);
        let end = after.iter().find(is_sized).map_or(u64::MAX, |symbol| symbol.address);
        start.max(section.start)..end.min(section.end)
    }

    /// Yields the functions and the labels in code, in order of address.
    pub fn functions(&self) -> impl Iterator<Item = &Symbol> + Clone {
        self.symbols.iter().filter(|symbol| symbol.is_code)
    }

    /// Yields the variables that have a fixed address, which leaves out the thread-local ones.
    pub fn data(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().filter(|symbol| !symbol.is_code && !symbol.is_thread_local && symbol.size > 0)
    }

    pub fn thread_locals(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().filter(|symbol| symbol.is_thread_local)
    }

    /// Finds a symbol by its linker's name, or by its demangled name with all its scopes.
    pub fn named(&self, name: &str) -> Option<&Symbol> {
        let mut found = self.found.borrow_mut();
        if let Some(&index) = found.get(name) {
            return Some(&self.symbols[index?]);
        }
        let matches = Symbol::matching(name, is_same);
        let candidates = self.symbols.iter().enumerate().filter(|(_, symbol)| matches(symbol));
        let best = candidates.min_by_key(|(_, symbol)| (symbol.is_old_version, !symbol.is_exported));
        if found.len() == MAX_REMEMBERED {
            found.clear();
        }
        found.insert(name.into(), best.map(|(index, _)| index));
        best.map(|(_, symbol)| symbol)
    }

    /// Finds the function or variable that holds `address`, which lies in `section`.
    pub fn containing(&self, address: u64, section: &Range<u64>) -> Option<&Symbol> {
        let before = &self.symbols[..self.symbols.partition_point(|symbol| symbol.address <= address)];
        let mut nearest_first = before
            .iter()
            .rev()
            .take_while(|symbol| symbol.address >= section.start)
            .filter(|symbol| !symbol.is_thread_local);
        // A label of hand-written code has no size, and reaches to the next symbol.
        let label = nearest_first.clone().next().filter(|symbol| symbol.size == 0 && symbol.is_code);
        let sized = nearest_first.find(|symbol| symbol.size > 0);
        sized.filter(|symbol| address - symbol.address < symbol.size).or(label)
    }

    /// Finds the address of the one function that `name` means. An exact name wins over one that leaves out scopes.
    pub fn find_entry(&self, name: &str) -> Result<Option<u64>> {
        let mut found: Vec<_> = self.functions().filter(Symbol::matching(name, is_same)).collect();
        if found.is_empty() {
            found = self.functions().filter(Symbol::matching(name, is_called)).collect();
        }
        if found.iter().any(|symbol| !symbol.is_old_version) {
            found.retain(|symbol| !symbol.is_old_version);
        }
        found.dedup_by_key(|symbol| symbol.address);
        match found[..] {
            [] => Ok(None),
            [only] => Ok(Some(only.address)),
            _ => {
                let describe = |symbol: &&Symbol| format!("`{}` at {:#x}", symbol.linker_name(), symbol.address);
                let names: Vec<_> = found.iter().map(describe).collect();
                Err(Error::Value(format!("`{name}` names several functions: give one of {}", names.join(", "))))
            }
        }
    }
}

/// Makes the error for a name that no function in any of the tables has, with a guess at what was meant.
pub(crate) fn unknown_function<'a>(name: &str, tables: impl Iterator<Item = &'a SymbolTable> + Clone) -> Error {
    let hint = if let Some(symbol) = tables.clone().find_map(|table| table.named(name)) {
        if symbol.is_indirect { " yet: that is an IFUNC" } else { ": that is a variable" }.to_owned()
    } else {
        let functions = tables.flat_map(SymbolTable::functions).filter(|symbol| !symbol.is_plt);
        suggestion(name, functions.flat_map(|symbol| [&**symbol.name(), stem(symbol.name())]))
    };
    Error::Unknown { what: "function", name: name.to_owned(), hint }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::elf_bytes;

    fn table(name: &str) -> SymbolTable {
        SymbolTable::read(&object::File::parse(&*elf_bytes(name)).unwrap(), 0, &[], &[])
    }

    #[test]
    fn a_function_is_found_with_or_without_its_scopes() {
        let table = table("classes.elf");
        let address = table.named("_ZN5outer5inner4readEv").unwrap().address;
        for name in ["outer::inner::read", "inner::read", "read"] {
            assert_eq!(table.find_entry(name), Ok(Some(address)), "{name}");
        }
    }

    #[test]
    fn a_name_that_is_no_one_function_is_explained() {
        let table = table("classes.elf");
        let message = |name| {
            table.find_entry(name).err().unwrap_or_else(|| unknown_function(name, [&table].into_iter())).to_string()
        };
        assert_eq!(message("sink"), "there is no function `sink`: that is a variable");
        assert_eq!(message("forgest"), "there is no function `forgest`; did you mean `forgets`?");
        assert!(message("scaled").starts_with("`scaled` names several functions"));
    }

    #[test]
    fn thread_local_variables_are_not_data() {
        let table = table("abi.elf");
        assert!(table.data().any(|symbol| symbol.linker_name() == "small"));
        assert!(table.data().all(|symbol| symbol.linker_name() != "own"));
        assert!(table.thread_locals().any(|symbol| symbol.linker_name() == "own"));
    }
}
