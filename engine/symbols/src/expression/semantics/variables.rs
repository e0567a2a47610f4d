//! Builds the node for a variable, an enumerator or an ELF symbol. It does not decide which of them a name means.

use std::rc::Rc;

use crate::dwarf::entry::{Die, constant};
use crate::dwarf::index::scope::Scope;
use crate::dwarf::index::unit::Category;
use crate::dwarf::location::place::Place;
use crate::dwarf::location::thread_locals::location_of_symbol;
use crate::elf::symbol::Symbol;
use crate::error::Result;
use crate::expression::node::{Node, Op};
use crate::object_file::ObjectFile;
use crate::types::layout;
use crate::types::model::{Kind, Type};
use crate::values::locator::Locator;

/// Builds the node for a variable as it is seen from `pc`. Messages call it `name`.
pub(in crate::expression) fn variable(object: &ObjectFile, name: Rc<str>, die: Die, pc: u64) -> Result<Node> {
    let locator = match object.thread_locals().locate(die, pc) {
        Some(location) => Locator::Dwarf(location),
        None => Locator::of_variable(object, die, pc)?,
    };
    Ok(Node { ty: object.types().type_of(die)?, op: Op::Variable(name, locator) }.referent())
}

/// Builds the node for a global, which messages call by its qualified name.
pub(super) fn global(object: &ObjectFile, die: Die, scope: &Scope) -> Result<Node> {
    variable(object, object.names().qualified(die), die, scope.pc)
}

/// Builds the node for a class's template argument, or for a static member of the class or one of its bases.
pub(super) fn static_member(object: &ObjectFile, record: &Type, name: &str, scope: &Scope) -> Result<Option<Node>> {
    let Some(class) = record.record else { return Ok(None) };
    let child = |tag| object.units().child_named(class, tag, name);
    if let Some(argument) = child(gimli::DW_TAG_template_value_parameter) {
        return variable(object, name.into(), argument, scope.pc).map(Some);
    }
    // The standard library is skipped. Its layouts are tried in turn, and each miss would index every unit.
    for class in layout::class_names(object.types(), record)?.iter().filter(|class| !class.starts_with("std::")) {
        if let Some(member) = object.lookup().anywhere(Category::Global, &format!("::{class}::{name}"), scope)? {
            return global(object, member, scope).map(Some);
        }
    }
    // A static member that the program never uses is only declared.
    let declared = child(gimli::DW_TAG_variable).or_else(|| child(gimli::DW_TAG_member));
    declared.map(|member| variable(object, name.into(), member, scope.pc)).transpose()
}

/// Builds the constant for an enumerator, unless its entry lacks a value or an enumeration.
pub(super) fn enumerator(object: &ObjectFile, die: Die) -> Result<Option<Node>> {
    let value = object.units().entry(die)?.attr_value(gimli::DW_AT_const_value).and_then(|value| constant(&value));
    let (Some(value), Some(enumeration)) = (value, object.names().parent(die)) else { return Ok(None) };
    let ty = object.types().defined_by(enumeration)?;
    Ok(Some(Node { op: Op::Constant(ty.dtype().map_or(value, |dtype| dtype.wrap(value))), ty }))
}

/// Builds the node for a function, or for a variable that has no debug information.
pub(super) fn symbol(object: &ObjectFile, symbol: &Symbol) -> Result<Node> {
    let ty = if !symbol.is_code {
        Type::untyped(symbol.size)
    } else if let Some(signature) = object.signatures().at(symbol.address)? {
        let parameters: Vec<_> = signature.parameters.iter().map(|(_, ty)| &*ty.name).collect();
        Type::new(format!("{} ({})", signature.result.name, parameters.join(", ")), Kind::Function)
    } else {
        Type::new("void ()", Kind::Function)
    };
    let locator = if symbol.is_thread_local {
        Locator::Dwarf(location_of_symbol(symbol))
    } else {
        Locator::fixed(Place::memory(symbol.address))
    };
    Ok(Node { ty, op: Op::Variable(symbol.name().clone(), locator) })
}
