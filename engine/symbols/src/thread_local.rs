//! Finds a thread-local variable by its symbol.

use crate::location::Locator;
use crate::spelling::{stem, variable_stems};
use crate::symbols::Die;
use crate::{Symbol, Symbols, register};

impl Symbols {
    /// Compilers give these a biased offset or no location at all, but the symbol is always right.
    pub(crate) fn thread_local(&self, die: Die, pc: u64) -> Option<Locator> {
        let entry = self.entry(die).ok()?;
        let is_so = |location: gimli::Expression<crate::Reader>| {
            [gimli::DW_OP_form_tls_address, gimli::DW_OP_GNU_push_tls_address]
                .iter()
                .any(|last| location.0.last() == Some(&last.0))
        };
        let function = match entry.attr(gimli::DW_AT_location) {
            Some(location) if location.exprloc_value().is_some_and(is_so) => None,
            Some(_) => return None,
            None if self.contents(die.unit).ok()?.globals.iter().any(|global| global.die == die) => None,
            None => Some(format!("{}(", self.full_name(self.function_at(pc)?.die))),
        };
        let name = self.linkage_name(die).unwrap_or_else(|| self.full_name(die).to_string());
        let is_exact = |symbol: &Symbol| *symbol.mangled == *name || **symbol.name() == *name;
        let may_be = |symbol: &&Symbol| is_exact(symbol) || variable_stems(symbol.name()).contains(&stem(&name));
        let named: Vec<_> = self.table.iter().filter(|symbol| symbol.is_thread_local).filter(may_be).collect();
        let is_external = self.inherited(die.unit, &entry, gimli::DW_AT_external).is_some();
        let is_own = |symbol: &&Symbol| match &function {
            // GCC's symbol for a function's own in C++ names the function.
            Some(function) => symbol.name().starts_with(function),
            None if is_external => is_exact(symbol) && (symbol.file.is_none() || named.len() == 1),
            None => symbol.file.as_deref() == self.unit_name(die.unit).as_deref(),
        };
        let own: Vec<_> = named.iter().copied().filter(is_own).collect();
        let first = own.first().filter(|_| own.len() == 1 || function.is_some());
        let symbol = own.iter().find(|symbol| is_exact(symbol)).or(first)?;
        Some(Locator::Relative(register::TP, symbol.address as i64))
    }
}
