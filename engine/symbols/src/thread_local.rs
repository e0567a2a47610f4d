//! Finds a thread-local variable by its symbol.

use crate::location::Locator;
use crate::spelling::stem;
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
        let may_be = match entry.attr(gimli::DW_AT_location) {
            Some(location) => location.exprloc_value().is_some_and(is_so),
            None if self.contents(die.unit).ok()?.globals.iter().any(|global| global.die == die) => true,
            // GCC's symbol for a function's own in C++ names the function.
            None => {
                let (function, own) = (self.full_name(self.function_at(pc)?.die), self.name_of(die.unit, &entry)?);
                let is_it =
                    |name: &str| name.starts_with(&format!("{function}(")) && name.ends_with(&format!(")::{own}"));
                let symbol = self.table.iter().find(|symbol| symbol.is_thread_local && is_it(symbol.name()))?;
                return Some(Locator::Relative(register::TP, symbol.address as i64));
            }
        };
        let name = may_be.then(|| self.linkage_name(die).unwrap_or_else(|| self.full_name(die).to_string()))?;
        // A function's own is `function.name` with clang, and `name.0` with GCC.
        let is_named = |symbol: &&Symbol| {
            *symbol.mangled == *name || stem(symbol.name()).split('.').any(|part| part == stem(&name))
        };
        let named: Vec<_> = self.table.iter().filter(|symbol| symbol.is_thread_local).filter(is_named).collect();
        let is_external = self.inherited(die.unit, &entry, gimli::DW_AT_external).is_some();
        let is_exact = |symbol: &&&Symbol| *symbol.mangled == *name || **symbol.name() == *name;
        let own: Vec<_> = named
            .iter()
            .filter(|symbol| match is_external {
                true => is_exact(symbol) && (symbol.file.is_none() || named.len() == 1),
                false => symbol.file.as_deref() == self.unit_name(die.unit).as_deref(),
            })
            .collect();
        let symbol = own.iter().copied().find(is_exact).or(own.first().copied().filter(|_| own.len() == 1))?;
        Some(Locator::Relative(register::TP, symbol.address as i64))
    }
}
