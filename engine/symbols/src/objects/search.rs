//! Finds what a name means among several objects. Each object searches itself, and this module chooses between them.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::object::Object;
use super::object_file::ObjectFile;
use crate::base::error::{Error, Result};
use crate::dwarf::entry::Die;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::index::unit::Category;
use crate::dwarf::lines::source_files::{SourceFile, unknown_file};
use crate::elf::symbol::{Binding, Symbol};
use crate::elf::symbol_table::unknown_function;

/// The objects that a search goes through, in order. The first is the one that the name is seen from.
pub(crate) struct Search<'a>(pub Vec<&'a Object>);

impl<'a> Search<'a> {
    /// Finds a global, a type or an enumerator. Outside the first object, a variable that others can link to wins over
    /// a `static` one.
    pub fn entry(&self, category: Category, name: &str, scope: &Scope) -> Result<Option<Die>> {
        let mut private = Ok(None);
        for (rank, file) in self.0.iter().enumerate().filter_map(|(rank, object)| Some((rank, object.described()?))) {
            let is_private =
                |die| matches!(category, Category::Global) && !file.units().inherits(die, gimli::DW_AT_external);
            match file.lookup().anywhere(category, name, scope) {
                Ok(None) => {}
                Ok(Some(die)) if !is_private(die) => return Ok(Some(die)),
                found if rank == 0 => return found,
                found if private == Ok(None) => private = found,
                _ => {}
            }
        }
        private
    }

    /// Finds a symbol by its linker's name, or by its demangled name with all its scopes.
    pub fn symbol(&self, name: &str) -> Option<(&'a Object, &'a Symbol)> {
        let mut local = None;
        for (rank, &object) in self.0.iter().enumerate() {
            match object.elf().symbols().named(name) {
                Some(symbol) if rank == 0 || symbol.binding != Binding::Local => return Some((object, symbol)),
                Some(symbol) => local = local.or(Some((object, symbol))),
                None => {}
            }
        }
        local
    }

    /// Finds the address of the function that a name means in the first object that has any.
    pub fn entry_of(&self, name: &str) -> Result<u64> {
        self.find_entry(name)?.ok_or_else(|| self.unknown_function(name))
    }

    pub fn find_entry(&self, name: &str) -> Result<Option<u64>> {
        self.0.iter().find_map(|object| object.elf().symbols().find_entry(name).transpose()).transpose()
    }

    /// Finds where each function of this name, and each inlined call of one, has its arguments in place.
    pub fn function_sites(&self, name: &str) -> Result<Vec<Scope>> {
        let mut sites: Vec<_> = self.0.iter().flat_map(|object| object.file().function_sites().find(name)).collect();
        sites.sort_by_key(|site| site.pc);
        if sites.is_empty() { Err(self.unknown_function(name)) } else { Ok(sites) }
    }

    /// Finds the start of a line in each function, and each inlined call, that has code for it.
    pub fn line_sites(&self, file: &str, line: u32) -> Result<Vec<Scope>> {
        let mut sites = Vec::new();
        let mut lines_with_code = BTreeSet::new();
        self.source_file(file)?;
        for object in self.files() {
            sites.extend(object.line_sites().collect(file, line, &mut lines_with_code)?);
        }
        if sites.is_empty() || line == 0 {
            return Err(Error::no_code(file, line, &lines_with_code));
        }
        sites.sort_by_key(|site| site.pc);
        Ok(sites)
    }

    /// Yields the debug information of each object that has any.
    pub fn files(&self) -> impl Iterator<Item = &'a ObjectFile> + Clone + use<'a> {
        self.0.clone().into_iter().filter_map(Object::described)
    }

    /// Yields the source files of every unit, so most come more than once.
    pub fn source_files(&self) -> impl Iterator<Item = &'a Rc<SourceFile>> + Clone + use<'a> {
        self.files().flat_map(|object| object.files().all())
    }

    /// Finds the file that a name from a stop or a user means. An exact name wins over a partial one.
    pub fn source_file(&self, name: &str) -> Result<Rc<SourceFile>> {
        let exact = self.source_files().find(|file| file.name == name);
        let found = exact.or_else(|| self.source_files().find(|file| file.matches(name)));
        found.cloned().ok_or_else(|| unknown_file(name, self.source_files(), self.has_debug_info()))
    }

    pub fn has_debug_info(&self) -> bool {
        self.files().any(|object| !object.units().is_empty())
    }

    fn unknown_function(&self, name: &str) -> Error {
        unknown_function(name, self.0.iter().map(|object| object.elf().symbols()))
    }
}
