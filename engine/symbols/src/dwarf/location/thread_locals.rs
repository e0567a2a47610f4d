//! Finds the ELF symbols of thread-local variables.
//!
//! Compilers give such a variable a biased offset in DWARF, or no location at all, but its symbol is always right.

use std::rc::Rc;

use crate::base::spelling::{stem, variable_stems};
use crate::dwarf::entry::{Bytecode, Die};
use crate::dwarf::index::program::Index;
use crate::dwarf::index::unit::Category;
use crate::dwarf::names::qualified::Names;
use crate::dwarf::units::Units;
use crate::elf::file::Elf;
use crate::elf::symbol::Symbol;

/// Says how a variable's symbol is told from others of the same name.
enum Linkage {
    /// The variable is a function's own. GCC's symbol for it in C++ starts with this prefix, which names the function.
    InFunction(String),
    External,
    /// The variable is `static`, so its symbol is local to this file.
    InFile(Option<String>),
}

pub(crate) struct ThreadLocals {
    elf: Rc<Elf>,
    units: Rc<Units>,
    index: Rc<Index>,
    names: Rc<Names>,
}

impl ThreadLocals {
    pub fn new(elf: &Rc<Elf>, units: &Rc<Units>, index: &Rc<Index>, names: &Rc<Names>) -> Self {
        Self { elf: elf.clone(), units: units.clone(), index: index.clone(), names: names.clone() }
    }

    /// Finds the symbol of a variable that is seen from `pc`. The result is `None` unless it is thread-local.
    pub fn symbol_of(&self, variable: Die, pc: u64) -> Option<&Symbol> {
        let linkage = self.linkage(variable, pc)?;
        let name = self.units.linkage_name(variable).unwrap_or_else(|| self.names.qualified(variable).to_string());
        let is_exact = |symbol: &Symbol| symbol.linker_name() == name || **symbol.name() == *name;
        let may_match = |symbol: &&Symbol| is_exact(symbol) || variable_stems(symbol.name()).contains(&stem(&name));
        let mut symbols: Vec<_> = self.elf.symbols().thread_locals().filter(may_match).collect();
        let is_only_one = symbols.len() == 1;
        symbols.retain(|symbol| match &linkage {
            Linkage::InFunction(prefix) => symbol.name().starts_with(prefix),
            Linkage::External => is_exact(symbol) && (symbol.file().is_none() || is_only_one),
            Linkage::InFile(file) => symbol.file() == file.as_deref(),
        });
        let first_will_do = symbols.len() == 1 || matches!(linkage, Linkage::InFunction(_));
        let exact = symbols.iter().find(|symbol| is_exact(symbol));
        exact.or(symbols.first().filter(|_| first_will_do)).copied()
    }

    /// Returns a variable's linkage, or `None` if its location shows that it is not thread-local.
    fn linkage(&self, variable: Die, pc: u64) -> Option<Linkage> {
        match self.units.entry(variable).ok()?.attr(gimli::DW_AT_location) {
            Some(location) if location.exprloc_value().is_some_and(is_thread_local) => {}
            Some(_) => return None,
            None => {
                let globals = self.index.of_unit(variable.unit).ok()?.named(Category::Global);
                if !globals.iter().any(|global| global.die == variable) {
                    let function = self.names.qualified(self.index.function_at(pc)?.die);
                    return Some(Linkage::InFunction(format!("{function}(")));
                }
            }
        }
        if self.units.inherits(variable, gimli::DW_AT_external) {
            Some(Linkage::External)
        } else {
            Some(Linkage::InFile(self.units.file_name(variable.unit)))
        }
    }
}

fn is_thread_local(location: Bytecode) -> bool {
    let last = location.0.last().map(|&operation| gimli::DwOp(operation));
    matches!(last, Some(gimli::DW_OP_form_tls_address | gimli::DW_OP_GNU_push_tls_address))
}

#[cfg(test)]
mod tests {
    use crate::testing::{global, object};

    #[test]
    fn only_a_thread_local_variable_has_a_thread_local_symbol() {
        let object = object("abi.elf");
        let locate = |name| object.thread_locals().symbol_of(global(&object, name), 0);
        assert_eq!(locate("own").unwrap().linker_name(), "own");
        assert!(locate("small").is_none());
    }
}
