//! Lists the parameters and local variables that a frame can see. It does not know their types or locations.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::dwarf::entry::{Die, Entry, UnitId};
use crate::dwarf::index::block::Block;
use crate::dwarf::index::program::Index;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::units::Units;

/// A parameter or a local variable.
#[derive(Clone)]
pub struct Variable {
    /// The name is empty for a parameter that has none.
    pub name: Rc<str>,
    pub is_parameter: bool,
    pub(crate) die: Die,
    /// An artificial variable is made up by the compiler, like the length of a variable-length array.
    is_artificial: bool,
}

pub(crate) struct Variables {
    units: Rc<Units>,
    index: Rc<Index>,
    by_block: RefCell<FxHashMap<Die, Rc<[Variable]>>>,
}

impl Variables {
    pub fn new(units: &Rc<Units>, index: &Rc<Index>) -> Self {
        Self { units: units.clone(), index: index.clone(), by_block: RefCell::default() }
    }

    /// Returns a block's own variables, with the parameters first.
    pub fn of_block(&self, block: &Block) -> Rc<[Variable]> {
        self.by_block.borrow_mut().entry(block.die).or_insert_with(|| self.read(block.die).into()).clone()
    }

    /// Returns a function's parameters, in order.
    pub fn parameters(&self, function: &Block) -> Vec<Variable> {
        self.of_block(function).iter().filter(|variable| variable.is_parameter).cloned().collect()
    }

    /// Finds the innermost variable of this name that a frame can see.
    pub fn find(&self, scope: &Scope, name: &str) -> Option<Variable> {
        let in_block = |block| self.of_block(block).iter().find(|variable| *variable.name == *name).cloned();
        self.index.blocks_of(scope).into_iter().find_map(in_block)
    }

    /// Lists the parameters and variables that a frame can see, outermost first, without those that are hidden.
    pub fn visible(&self, scope: &Scope) -> Vec<Variable> {
        let mut visible: Vec<Variable> = Vec::new();
        for block in self.index.blocks_of(scope).into_iter().rev() {
            for variable in self.of_block(block).iter() {
                if !variable.is_artificial && !variable.name.is_empty() {
                    // A hidden parameter stays in the list, since a frame shows its arguments.
                    visible.retain(|known| known.name != variable.name || known.is_parameter);
                    visible.push(variable.clone());
                }
            }
        }
        visible
    }

    /// Finds the copy, in the blocks at `pc`, of a variable of an abstract function. With no copy, it returns the
    /// variable.
    pub fn instance_of(&self, variable: Die, pc: u64) -> Die {
        let is_copy = |&die: &Die| self.units.origins(die).any(|origin| origin == variable);
        let in_block = |block| self.of_block(block).iter().map(|copy| copy.die).find(is_copy);
        self.index.blocks_at(pc).into_iter().rev().find_map(in_block).unwrap_or(variable)
    }

    /// Reads a block's variables. An inlined or cloned block lists only those that survived. The others come from its
    /// abstract form, with no location, so that they are known to be optimised out and still hide a global of their
    /// name.
    fn read(&self, block: Die) -> Vec<Variable> {
        let is_definition =
            |die: &Die| self.units.entry(*die).is_ok_and(|entry| !entry.has_attr(gimli::DW_AT_declaration));
        let forms: Vec<_> = self.units.origins(block).take_while(is_definition).collect();
        let mut variables: Vec<Variable> = Vec::new();
        for variable in forms.into_iter().rev().flat_map(|form| self.declared_in(form)) {
            let is_origin = |known: &&mut Variable| self.units.origins(variable.die).any(|die| die == known.die);
            match variables.iter_mut().find(is_origin) {
                Some(known) => *known = variable,
                None => variables.push(variable),
            }
        }
        variables.sort_by_key(|variable| !variable.is_parameter);
        variables
    }

    /// Reads the variables among an entry's children, and those in its parameter packs.
    fn declared_in(&self, parent: Die) -> Vec<Variable> {
        let children = |die| self.units.children(die).unwrap_or_default();
        let entries = children(parent).into_iter().flat_map(|entry| match entry.tag() {
            gimli::DW_TAG_GNU_formal_parameter_pack => children(Die::of(parent.unit, &entry)),
            _ => vec![entry],
        });
        entries.filter_map(|entry| self.variable(parent.unit, &entry)).collect()
    }

    fn variable(&self, unit: UnitId, entry: &Entry) -> Option<Variable> {
        let name = match entry.tag() {
            // A parameter without a name still takes its place in a call.
            gimli::DW_TAG_formal_parameter => self.units.name_of(unit, entry).unwrap_or_default(),
            gimli::DW_TAG_variable if !entry.has_attr(gimli::DW_AT_declaration) => self.units.name_of(unit, entry)?,
            _ => return None,
        };
        // GCC marks what a lambda captures as artificial too, but those have the names that the user gave.
        let is_artificial =
            name.starts_with("__") && self.units.inherited(unit, entry, gimli::DW_AT_artificial).is_some();
        let is_parameter = entry.tag() == gimli::DW_TAG_formal_parameter;
        Some(Variable { name: name.into(), die: Die::of(unit, entry), is_parameter, is_artificial })
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{object, scope_of};

    #[test]
    fn a_frame_lists_each_name_once_and_nothing_that_the_compiler_made_up() {
        let object = object("values.elf");
        let scope = scope_of(&object, "values.c", "int shadowed = 3");
        let visible = object.variables().visible(&scope);
        let names: Vec<_> = visible.iter().map(|variable| &*variable.name).collect();
        // Clang describes the variable-length arrays last, after their lengths `__vla_expr0` and `__vla_expr1`.
        assert_eq!(names.join(" "), "n calls small byte big wide half third colour bits p squares matrix shadowed");
        assert!(visible[0].is_parameter && !visible[1].is_parameter);
        assert_eq!(object.variables().find(&scope, "shadowed").unwrap().die, visible.last().unwrap().die);
    }
}
