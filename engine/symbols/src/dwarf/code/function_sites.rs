//! Finds the addresses at which a breakpoint on a function goes, and completes the names of functions.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::prologues::Prologues;
use crate::base::spelling::{is_called, scopes, stem, without_arguments};
use crate::dwarf::index::block::Block;
use crate::dwarf::index::program::Index;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::names::qualified::Names;
use crate::dwarf::units::Units;
use crate::elf::file::Elf;
use crate::elf::symbol::Symbol;

pub(crate) struct FunctionSites {
    elf: Rc<Elf>,
    units: Rc<Units>,
    index: Rc<Index>,
    names: Rc<Names>,
    prologues: Rc<Prologues>,
}

impl FunctionSites {
    pub fn new(
        elf: &Rc<Elf>,
        units: &Rc<Units>,
        index: &Rc<Index>,
        names: &Rc<Names>,
        prologues: &Rc<Prologues>,
    ) -> Self {
        Self {
            elf: elf.clone(),
            units: units.clone(),
            index: index.clone(),
            names: names.clone(),
            prologues: prologues.clone(),
        }
    }

    /// Finds where each function of this name, and each inlined call of one, has its arguments in place.
    pub fn find(&self, name: &str) -> Vec<Scope> {
        let outermost = |pc| self.index.scope_at_depth(pc, Some(0));
        let mut sites = BTreeMap::new();
        for function in self.index.all_functions() {
            for block in function.all().into_iter().filter(|block| block.is_frame && self.is_called(block, name)) {
                let site = if block.die == function.die {
                    outermost(self.prologues.body(block))
                } else {
                    self.index.scope_at_depth(block.entry, self.index.depth_at_entry(block))
                };
                sites.entry(site.pc).or_insert(site);
            }
        }
        for symbol in self
            .elf
            .symbols()
            .functions()
            .filter(|symbol| !symbol.is_indirect)
            .filter(Symbol::matching(name, is_called))
        {
            // GCC's `f.cold` is the rare half of `f`, and no way into it.
            if !symbol.linker_name().contains(".cold") || symbol.linker_name() == name {
                let pc = self.body_at(symbol.address).unwrap_or(symbol.address);
                sites.entry(pc).or_insert_with(|| outermost(pc));
            }
        }
        sites.into_values().collect()
    }

    /// Returns where the function that starts at `entry` has its arguments in place.
    pub fn body_at(&self, entry: u64) -> Option<u64> {
        self.index.function_starting_at(entry).map(|function| self.prologues.body(function))
    }

    /// Returns where the function that starts at `entry` has its first statement.
    pub fn first_statement(&self, entry: u64) -> Option<u64> {
        self.index.function_starting_at(entry).map(|function| self.prologues.end(function))
    }

    /// Lists the names of functions that start with `text`, each with as many of its scopes as that takes.
    pub fn complete(&self, text: &str) -> Vec<String> {
        let stem = stem(text);
        let symbols =
            self.elf.symbols().functions().filter(|symbol| !symbol.is_plt && symbol.linker_name().contains(stem));
        let nested = self.index.all_functions().flat_map(|function| &function.children).flat_map(Block::all);
        let inlined = nested.filter(|block| block.is_frame).map(|block| self.names.qualified(block.die));
        let names = symbols.map(|symbol| symbol.name().clone()).chain(inlined);
        let completion = |name: Rc<str>| {
            let parts = scopes(&name);
            (0..parts.len()).map(|skipped| parts[skipped..].join("::")).find(|name| name.starts_with(text))
        };
        // Only a lambda or a member of an unnamed class has a brace in its name, and nobody types those.
        names.filter(|name| !name.contains('{')).filter_map(completion).collect()
    }

    fn is_called(&self, function: &Block, name: &str) -> bool {
        // Comparing the stems first spares spelling the qualified name of every function.
        let has_stem = self.units.name(function.die).is_some_and(|own| without_arguments(&own) == stem(name));
        has_stem && is_called(&self.names.qualified(function.die), name)
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::object;

    #[test]
    fn a_function_that_is_only_inlined_has_a_site_in_its_own_frame() {
        let object = object("calls.elf");
        let sites = object.function_sites().find("squared");
        let [site] = sites[..] else { panic!("{sites:?}") };
        assert_eq!(object.frames().at(site.pc)[site.inlined].function.as_deref(), Some("squared"));
    }

    #[test]
    fn template_arguments_choose_among_instances() {
        let object = object("classes.elf");
        let count = |name| object.function_sites().find(name).len();
        assert_eq!(count("Tile::scaled"), 2);
        assert_eq!(count("Tile<int, 2>::scaled"), 1);
    }

    #[test]
    fn completion_drops_the_scopes_that_were_not_typed() {
        assert_eq!(object("classes.elf").function_sites().complete("inner::r"), ["inner::read"]);
    }
}
