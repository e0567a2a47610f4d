//! Finds the global, type or enumerator that a name means from within a function, much as a C++ compiler would.
//!
//! A *unit* is one of DWARF's compilation units. This module does not search local variables or the members of objects.

use std::rc::Rc;

use gimli::DwTag;

use super::qualified::Names;
use crate::base::error::{Error, Result};
use crate::base::spelling::{is_called, is_same, parts, stem, without_arguments};
use crate::dwarf::entry::{Die, UnitId};
use crate::dwarf::index::program::Index;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::index::unit::{Category, Named};
use crate::dwarf::units::Units;

/// The message for an ambiguous name lists at most this many of its meanings.
const MAX_MEANINGS_SHOWN: usize = 4;

pub(crate) struct Lookup {
    units: Rc<Units>,
    index: Rc<Index>,
    names: Rc<Names>,
}

impl Lookup {
    pub fn new(units: &Rc<Units>, index: &Rc<Index>, names: &Rc<Names>) -> Self {
        Self { units: units.clone(), index: index.clone(), names: names.clone() }
    }

    /// Finds what the compiler would find under this name in one unit.
    pub fn in_unit(&self, unit: UnitId, category: Category, name: &str, scope: &Scope) -> Option<Die> {
        let candidates = with_stem_of(name, self.index.of_unit(unit).ok()?.named(category));
        self.visible(&candidates, name, scope).first().map(|item| item.die)
    }

    /// Finds what the compiler would find under this name in the frame's own unit.
    pub fn in_own_unit(&self, category: Category, name: &str, scope: &Scope) -> Option<Die> {
        self.in_unit(self.units.containing(scope.source_pc)?, category, name, scope)
    }

    /// Searches the frame's own unit, and then every unit. If nothing with that name is visible from the frame, an item
    /// in another namespace or class is accepted, as long as it is the only one with the name.
    pub fn anywhere(&self, category: Category, name: &str, scope: &Scope) -> Result<Option<Die>> {
        if let Some(near) = self.in_own_unit(category, name, scope) {
            return Ok(Some(near));
        }
        let candidates = with_stem_of(name, self.index.all_named(category, Some(scope.source_pc)));
        let mut found = self.visible(&candidates, name, scope);
        if found.is_empty() && !name.starts_with("::") {
            found = candidates.into_iter().filter(|item| self.is_reached_from_outside(item, name)).collect();
        }
        self.check_one_meaning(&found, name)?;
        self.choose_definition(&found, name)
    }

    /// Finds a template parameter of the frame's function, or of a class around it.
    pub fn template_parameter(&self, tag: DwTag, name: &str, scope: &Scope) -> Option<Die> {
        let function = self.index.frame_of(scope)?.die;
        let classes = self.names.enclosing(function).filter(|&die| !self.units.has_tag(die, gimli::DW_TAG_namespace));
        let mut owners = std::iter::once(function).chain(classes).flat_map(|owner| self.units.origins(owner));
        owners.find_map(|owner| self.units.child_named(owner, tag, name))
    }

    /// Keeps the candidates that `name` means in the innermost scope that has any.
    fn visible<'a>(&self, candidates: &[&'a Named], name: &str, scope: &Scope) -> Vec<&'a Named> {
        if candidates.is_empty() {
            return Vec::new();
        }
        let function = self.index.frame_of(scope).map(|block| block.die);
        let qualified_names = match name.strip_prefix("::") {
            Some(global) => vec![global.to_owned()],
            None => self.in_each_scope_around(function, name),
        };
        let called = |wanted: &String| -> Vec<_> {
            candidates.iter().copied().filter(|item| is_same(&self.names.qualified(item.die), wanted)).collect()
        };
        let mut found = qualified_names.iter().map(called).find(|found| !found.is_empty()).unwrap_or_default();
        // An item that the frame's function declares comes first. One that another function declares comes last.
        let function: Vec<_> = function.into_iter().flat_map(|die| self.units.origins(die)).collect();
        found.sort_by_key(|item| {
            let is_own = self.names.parent(item.die).is_some_and(|parent| function.contains(&parent));
            (!is_own, item.is_local)
        });
        found
    }

    /// Qualifies a name with each scope around a function. In `a::b::f`, `x` gives `a::b::x`, `a::x` and `x`.
    fn in_each_scope_around(&self, function: Option<Die>, name: &str) -> Vec<String> {
        let function = function.map(|die| self.names.qualified(die)).unwrap_or_default();
        let parts = parts(&function);
        (0..parts.len()).rev().map(|count| [&parts[..count], &[name]].concat().join("::")).collect()
    }

    /// Tells whether `name` may stand for an item that is not visible from the frame.
    fn is_reached_from_outside(&self, item: &Named, name: &str) -> bool {
        // Another function's static variable must be written with that function's name, as in `f::calls`.
        if item.is_local && !name.contains("::") && self.units.has_tag(item.die, gimli::DW_TAG_variable) {
            return false;
        }
        // An enumerator of a plain `enum` may be written as `Colour::RED`, though its qualified name is just `RED`.
        let is_called_after = |parent| is_called(&format!("{}::{}", self.names.qualified(parent), stem(name)), name);
        let matches = is_called(&self.names.qualified(item.die), name)
            || self.names.parent(item.die).is_some_and(is_called_after);
        // A name in the standard library must be written with its scope, since a bare `size` seldom means `std::size`.
        matches && !self.names.is_in_standard_library(item.die)
    }

    /// Fails if the items have more than one qualified name between them.
    fn check_one_meaning(&self, found: &[&Named], name: &str) -> Result<()> {
        let mut meanings: Vec<_> = found.iter().map(|item| self.names.qualified(item.die)).collect();
        meanings.sort();
        meanings.dedup_by(|a, b| is_same(a, b));
        if meanings.len() <= 1 {
            return Ok(());
        }
        let more = if meanings.len() > MAX_MEANINGS_SHOWN { " and more" } else { "" };
        meanings.truncate(MAX_MEANINGS_SHOWN);
        Err(Error::Value(format!("`{name}` could be any of `{}`{more}: write its scope", meanings.join("`, `"))))
    }

    /// Chooses among items of one qualified name. Many units may describe one type or constant, and any will do. But
    /// each unit has its own `static` variable.
    fn choose_definition(&self, found: &[&Named], name: &str) -> Result<Option<Die>> {
        let stored: Vec<_> = found.iter().filter(|item| self.units.inherits(item.die, gimli::DW_AT_location)).collect();
        if let Some(external) = stored.iter().find(|item| self.units.inherits(item.die, gimli::DW_AT_external)) {
            return Ok(Some(external.die));
        }
        match stored[..] {
            [first, .., last] if first.die.unit != last.die.unit && !first.is_local => {
                let file = self.units.file_name(first.die.unit).unwrap_or_default();
                Err(Error::Value(format!(
                    "several files have their own `{name}`: choose one, as in `'{file}'::{name}`"
                )))
            }
            [first, ..] => Ok(Some(first.die)),
            [] => Ok(found.first().map(|item| item.die)),
        }
    }
}

/// Keeps the items whose own name has the same stem as `name`. The stem of `a::f<int>` is `f`. This is a cheap first
/// filter, since it builds no qualified name.
fn with_stem_of<'a>(name: &str, items: impl IntoIterator<Item = &'a Named>) -> Vec<&'a Named> {
    let stem = stem(name);
    items.into_iter().filter(|item| item.name.starts_with(stem) && without_arguments(&item.name) == stem).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{entry_of, object};

    /// Looks up a global of `classes.cpp` from within a function, and returns its qualified name.
    fn global(function: &str, name: &str) -> Result<Option<String>> {
        let object = object("classes.elf");
        let found = object.lookup().anywhere(Category::Global, name, &Scope::at(entry_of(&object, function)))?;
        Ok(found.map(|die| object.names().qualified(die).to_string()))
    }

    #[test]
    fn the_innermost_namespace_wins() {
        assert_eq!(global("read", "count"), Ok(Some("outer::inner::count".into())));
        assert_eq!(global("read", "::count"), Ok(Some("count".into())));
        assert_eq!(global("objects", "count"), Ok(Some("count".into())));
    }

    #[test]
    fn a_name_in_another_scope_is_found_only_if_it_is_the_only_one() {
        assert_eq!(global("objects", "alone"), Ok(Some("outer::alone".into())));
        assert_eq!(global("objects", "::alone"), Ok(None));
        let message = "`twice` could be any of `left::twice`, `right::twice`: write its scope";
        assert_eq!(global("objects", "twice"), Err(Error::Value(message.into())));
    }

    #[test]
    fn another_functions_static_variable_needs_that_functions_name() {
        assert_eq!(global("read", "calls"), Ok(None));
        assert_eq!(global("read", "objects::calls"), Ok(Some("objects::calls".into())));
    }
}
