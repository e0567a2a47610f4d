//! The parameters and variables that a frame can see.

use std::rc::Rc;

use crate::symbols::Die;
use crate::unit::Block;
use crate::{Scope, Symbols};

#[derive(Clone)]
pub struct Variable {
    /// Empty for a parameter that has none.
    pub name: Rc<str>,
    pub is_parameter: bool,
    pub(crate) die: Die,
    /// Made up by the compiler, like the length of a variable-length array.
    pub(crate) is_artificial: bool,
}

impl Symbols {
    /// An inlined or cloned block lists only the variables that survived. The others come from its abstract form, with
    /// no location, so that they are known to be optimised out and still hide a global of their name.
    pub(crate) fn variables<'a>(&self, block: &'a Block) -> &'a [Variable] {
        block.variables.get_or_init(|| {
            let is_complete = |die: &Die| self.entry(*die).is_ok_and(|entry| !entry.has_attr(gimli::DW_AT_declaration));
            let mut variables: Vec<Variable> = Vec::new();
            for die in self.origins(block.die).take_while(is_complete).collect::<Vec<_>>().into_iter().rev() {
                for variable in self.declared(die) {
                    match variables.iter_mut().find(|known| self.origins(variable.die).any(|die| die == known.die)) {
                        Some(known) => *known = variable,
                        None => variables.push(variable),
                    }
                }
            }
            variables.sort_by_key(|variable| !variable.is_parameter);
            variables
        })
    }

    fn declared(&self, parent: Die) -> Vec<Variable> {
        let mut variables = Vec::new();
        let children = |offset| self.children(Die { offset, ..parent }).unwrap_or_default();
        let unpacked = children(parent.offset).into_iter().flat_map(|entry| match entry.tag() {
            gimli::DW_TAG_GNU_formal_parameter_pack => children(entry.offset()),
            _ => vec![entry],
        });
        for entry in unpacked {
            let (die, is_parameter) =
                (Die { offset: entry.offset(), ..parent }, entry.tag() == gimli::DW_TAG_formal_parameter);
            if !is_parameter && (entry.tag() != gimli::DW_TAG_variable || entry.has_attr(gimli::DW_AT_declaration)) {
                continue;
            }
            // A parameter without a name still takes its place in a call.
            let Some(name) = self.name_of(die.unit, &entry).or_else(|| is_parameter.then(String::new)) else {
                continue;
            };
            // GCC marks what a lambda captures as its own invention too, but those have the names that the user gave.
            let is_artificial =
                name.starts_with("__") && self.inherited(die.unit, &entry, gimli::DW_AT_artificial).is_some();
            variables.push(Variable { name: name.into(), die, is_parameter, is_artificial });
        }
        variables
    }

    pub(crate) fn parameters<'a>(&self, function: &'a Block) -> impl Iterator<Item = &'a Variable> + use<'a> {
        self.variables(function).iter().filter(|variable| variable.is_parameter)
    }

    /// The copy, in the blocks at `pc`, of a variable of an abstract function.
    pub(crate) fn instance_of(&self, variable: Die, pc: u64) -> Die {
        let blocks = self.function_at(pc).map(|function| function.path(pc)).unwrap_or_default();
        let mut copies = blocks.into_iter().rev().flat_map(|block| self.variables(block)).map(|copy| copy.die);
        copies.find(|&copy| self.origins(copy).any(|origin| origin == variable)).unwrap_or(variable)
    }

    /// The innermost of this name.
    pub(crate) fn local(&self, scope: &Scope, name: &str) -> Option<&Variable> {
        let blocks = self.blocks_of(scope).into_iter();
        blocks.flat_map(|block| self.variables(block)).find(|variable| *variable.name == *name)
    }

    /// The parameters and variables that a frame can see, outermost first, and each name once.
    pub fn locals(&self, scope: &Scope) -> Vec<Variable> {
        let mut locals: Vec<Variable> = Vec::new();
        for variable in self.blocks_of(scope).into_iter().rev().flat_map(|block| self.variables(block)) {
            if !variable.is_artificial && !variable.name.is_empty() {
                // A variable does not take the place of a parameter that it hides, since a frame shows its arguments.
                locals.retain(|known| known.name != variable.name || known.is_parameter);
                locals.push(variable.clone());
            }
        }
        locals
    }
}
