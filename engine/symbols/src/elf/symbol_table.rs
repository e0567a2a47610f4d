//! Finds an ELF's symbols by name and by address. This serves where there is no DWARF, and does not use any.

use std::ops::Range;
use std::rc::Rc;

use kscript_text::suggestion;
use object::{Object, ObjectSymbol, SymbolKind};

use super::symbol::Symbol;
use crate::error::{Error, Result};
use crate::spelling::{file_name, is_called, is_same, stem};

pub(crate) struct SymbolTable {
    /// The symbols are sorted by address. Among those at one address, the best name for it comes last.
    symbols: Vec<Symbol>,
}

impl SymbolTable {
    pub fn read(file: &object::File) -> Self {
        let mut symbols = Vec::new();
        let mut source: Option<Rc<str>> = None;
        for entry in file.symbols() {
            match entry.kind() {
                SymbolKind::Section => {}
                SymbolKind::File => source = entry.name().ok().map(|path| file_name(path).into()),
                _ => symbols.extend(Symbol::read(file, &entry, source.as_ref())),
            }
        }
        symbols.sort_by_key(|symbol| {
            let name = symbol.linker_name();
            let is_users_name = name.starts_with("_Z") || !name.starts_with('_');
            (symbol.address, symbol.size > 0, is_users_name)
        });
        Self { symbols }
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
        self.symbols.iter().find(|symbol| symbol.matches(name, is_same))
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
    pub fn entry_of(&self, name: &str) -> Result<u64> {
        let mut found: Vec<_> = self.functions().filter(|symbol| symbol.matches(name, is_same)).collect();
        if found.is_empty() {
            found = self.functions().filter(|symbol| symbol.matches(name, is_called)).collect();
        }
        found.dedup_by_key(|symbol| symbol.address);
        match found[..] {
            [] => Err(self.unknown_function(name)),
            [only] => Ok(only.address),
            _ => {
                let describe = |symbol: &&Symbol| format!("`{}` at {:#x}", symbol.linker_name(), symbol.address);
                let names: Vec<_> = found.iter().map(describe).collect();
                Err(Error::Value(format!("`{name}` names several functions: give one of {}", names.join(", "))))
            }
        }
    }

    /// Makes the error for a name that no function has, with a guess at what was meant.
    pub fn unknown_function(&self, name: &str) -> Error {
        let hint = if self.named(name).is_some() {
            ": that is a variable".to_owned()
        } else {
            suggestion(name, self.functions().flat_map(|symbol| [&**symbol.name(), stem(symbol.name())]))
        };
        Error::Unknown { what: "function", name: name.to_owned(), hint }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::elf_bytes;

    fn table(name: &str) -> SymbolTable {
        SymbolTable::read(&object::File::parse(&*elf_bytes(name)).unwrap())
    }

    #[test]
    fn a_function_is_found_with_or_without_its_scopes() {
        let table = table("classes.elf");
        let address = table.named("_ZN5outer5inner4readEv").unwrap().address;
        for name in ["outer::inner::read", "inner::read", "read"] {
            assert_eq!(table.entry_of(name), Ok(address), "{name}");
        }
    }

    #[test]
    fn a_name_that_is_no_one_function_is_explained() {
        let table = table("classes.elf");
        let message = |name| table.entry_of(name).unwrap_err().to_string();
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
