//! Spells the qualified name of an entry, with its namespaces and classes. It does not search by name.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::base::spelling::demangle;
use crate::dwarf::entry::Die;
use crate::dwarf::index::program::Index;
use crate::dwarf::units::Units;

/// Namespaces, classes and functions may nest this deeply.
const MAX_SCOPES: usize = 32;

/// This stands in for the name of a struct, a union or a class that has none.
pub(crate) const UNNAMED: &str = "{unnamed}";

pub(crate) struct Names {
    units: Rc<Units>,
    index: Rc<Index>,
    cache: RefCell<FxHashMap<Die, Rc<str>>>,
}

impl Names {
    pub fn new(units: &Rc<Units>, index: &Rc<Index>) -> Self {
        Self { units: units.clone(), index: index.clone(), cache: RefCell::default() }
    }

    /// Finds the namespace, type or function in which an entry is declared. Its definition may lie elsewhere.
    pub fn parent(&self, die: Die) -> Option<Die> {
        self.units.origins(die).filter_map(|die| self.index.of_unit(die.unit).ok()?.parent(die)).last()
    }

    /// Yields the namespaces, types and functions around an entry, innermost first.
    pub fn enclosing(&self, die: Die) -> impl Iterator<Item = Die> {
        std::iter::successors(self.parent(die), |&die| self.parent(die)).take(MAX_SCOPES)
    }

    /// Returns an entry's name with its scopes. A type's name leaves out the function that it is declared in.
    pub fn qualified(&self, die: Die) -> Rc<str> {
        if let Some(known) = self.cache.borrow().get(&die) {
            return known.clone();
        }
        let name: Rc<str> = self.spell(die).as_deref().unwrap_or(UNNAMED).into();
        self.cache.borrow_mut().insert(die, name.clone());
        name
    }

    /// Tells whether an entry belongs to the C++ standard library.
    pub fn is_in_standard_library(&self, die: Die) -> bool {
        let name = self.qualified(die);
        name.starts_with("std::") || (name.starts_with("__") && name.contains("::"))
    }

    fn spell(&self, die: Die) -> Option<String> {
        let entry = self.units.entry(die).ok()?;
        let Some(own) = self.units.name_of(die.unit, &entry) else { return demangle(&self.units.linkage_name(die)?) };
        let includes_functions =
            matches!(entry.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_variable);
        let mut parts: Vec<_> = self
            .enclosing(die)
            .take_while(|&scope| includes_functions || !self.units.has_tag(scope, gimli::DW_TAG_subprogram))
            .filter_map(|scope| self.name_as_scope(scope))
            .collect();
        // A lambda's body is the `operator()` of an unnamed class.
        if let Some(class) = parts.first_mut()
            && class == UNNAMED
            && own.starts_with("operator()")
        {
            *class = "{lambda}".to_owned();
        }
        parts.reverse();
        parts.push(own);
        Some(parts.join("::"))
    }

    /// Returns what a scope adds to the names within it. Nobody writes an unnamed or inline namespace, or a plain
    /// `enum`.
    fn name_as_scope(&self, die: Die) -> Option<String> {
        let entry = self.units.entry(die).ok()?;
        let name = self.units.name_of(die.unit, &entry);
        match entry.tag() {
            gimli::DW_TAG_namespace => name.filter(|name| {
                // DWARF 4 need not say that the standard libraries' own namespaces are inline.
                !entry.has_attr(gimli::DW_AT_export_symbols) && name != "__cxx11" && name != "__1"
            }),
            gimli::DW_TAG_enumeration_type => name.filter(|_| entry.has_attr(gimli::DW_AT_enum_class)),
            _ => name.or_else(|| Some(UNNAMED.to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::dwarf::index::unit::Category;
    use crate::testing::{object, scope_of};

    #[test]
    fn only_a_scoped_enum_is_part_of_its_enumerators_names() {
        let object = object("classes.elf");
        let enumerators = object.index().all_named(Category::Enumerator, None);
        let names: Vec<_> = enumerators.map(|item| object.names().qualified(item.die)).collect();
        assert!(names.contains(&"WRITE".into()) && names.contains(&"Order::Rows".into()), "{names:?}");
    }

    #[test]
    fn a_lambda_is_named_after_its_function() {
        let object = object("classes.elf");
        let lambda = object.index().frame_of(&scope_of(&object, "classes.cpp", "own + amount + more")).unwrap();
        assert_eq!(&*object.names().qualified(lambda.die), "Both::add::{lambda}::operator()");
    }
}
