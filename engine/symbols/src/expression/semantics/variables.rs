//! Builds the node for a variable, an enumerator or an ELF symbol. It does not decide which of them a name means.

use std::rc::Rc;

use kscript_tensor::DType;

use crate::base::error::Result;
use crate::dwarf::entry::{Die, constant};
use crate::dwarf::index::scope::Scope;
use crate::dwarf::index::unit::Category;
use crate::dwarf::location::compiled::Location;
use crate::dwarf::location::place::Place;
use crate::elf::symbol::Symbol;
use crate::expression::node::{Node, Op};
use crate::objects::binding::bound_location;
use crate::objects::object::Object;
use crate::objects::thread_storage;
use crate::program::Program;
use crate::types::layout;
use crate::types::model::{ArrayForm, Kind, Length, Type};
use crate::values::locator::Locator;

/// Builds the node for a variable as it is seen from `pc`. Messages call it `name`.
pub(in crate::expression) fn variable(program: &Program, name: Rc<str>, die: Die, pc: u64) -> Result<Node> {
    let objects = program.objects();
    let owner = objects.get(die.unit.object);
    let locator = match owner.file().thread_locals().symbol_of(die, pc) {
        Some(symbol) => Locator::Dwarf(thread_storage::location(objects, owner, symbol)),
        None => match Locator::of_variable(program, die, pc)? {
            Locator::Dwarf(Location::Fixed(place)) if let Some(address) = place.address() => {
                Locator::Dwarf(bound_location(objects, owner, address, objects.at(pc)))
            }
            other => other,
        },
    };
    Ok(Node { ty: program.types().type_of(die)?, op: Op::Variable(name, locator) }.referent())
}

/// Builds the node for a global, which messages call by its qualified name.
pub(super) fn global(program: &Program, die: Die, scope: &Scope) -> Result<Node> {
    variable(program, program.owner(die).names().qualified(die), die, scope.pc)
}

/// Builds the node for a class's template argument, or for a static member of the class or one of its bases.
pub(super) fn static_member(program: &Program, record: &Type, name: &str, scope: &Scope) -> Result<Option<Node>> {
    let Some(class) = record.record else { return Ok(None) };
    let child = |tag| program.owner(class).units().child_named(class, tag, name);
    if let Some(argument) = child(gimli::DW_TAG_template_value_parameter) {
        return variable(program, name.into(), argument, scope.pc).map(Some);
    }
    // The standard library is skipped. Its layouts are tried in turn, and each miss would index every unit.
    for class in layout::class_names(program.types(), record)?.iter().filter(|class| !class.starts_with("std::")) {
        if let Some(member) =
            program.search(scope.source_pc).entry(Category::Global, &format!("::{class}::{name}"), scope)?
        {
            return global(program, member, scope).map(Some);
        }
    }
    // A static member that the program never uses is only declared.
    let declared = child(gimli::DW_TAG_variable).or_else(|| child(gimli::DW_TAG_member));
    declared.map(|member| variable(program, name.into(), member, scope.pc)).transpose()
}

/// Builds the constant for an enumerator, unless its entry lacks a value or an enumeration.
pub(super) fn enumerator(program: &Program, die: Die) -> Result<Option<Node>> {
    let value =
        program.owner(die).units().entry(die)?.attr_value(gimli::DW_AT_const_value).and_then(|value| constant(&value));
    let (Some(value), Some(enumeration)) = (value, program.owner(die).names().parent(die)) else { return Ok(None) };
    let ty = program.types().defined_by(enumeration)?;
    Ok(Some(Node { op: Op::Constant(ty.dtype().map_or(value, |dtype| dtype.wrap(value))), ty }))
}

/// Builds the node for a function, or for a variable that its own object does not describe.
pub(super) fn symbol(program: &Program, owner: &Object, symbol: &Symbol, scope: &Scope) -> Result<Node> {
    let ty = if !symbol.is_code {
        undescribed_type(program, symbol, scope)?
    } else if let Some(signature) = program.signatures().at(symbol.address)?.filter(|_| !symbol.is_indirect) {
        let parameters: Vec<_> = signature.parameters.iter().map(|(_, ty)| &*ty.name).collect();
        Type::new(format!("{} ({})", signature.result.name, parameters.join(", ")), Kind::Function)
    } else {
        Type::new("void ()", Kind::Function)
    };
    let objects = program.objects();
    let location = if symbol.is_thread_local {
        thread_storage::location(objects, owner, symbol)
    } else if symbol.is_code {
        Location::Fixed(Place::memory(symbol.address))
    } else {
        bound_location(objects, owner, symbol.address, objects.at(scope.pc))
    };
    Ok(Node { ty, op: Op::Variable(symbol.name().clone(), Locator::Dwarf(location)) }.referent())
}

/// Returns the type with which some unit declares a variable, as `stdio.h` does `stdout`.
fn undescribed_type(program: &Program, symbol: &Symbol, scope: &Scope) -> Result<Rc<Type>> {
    let search = program.search(scope.source_pc);
    if let Ok(Some(declaration)) = search.entry(Category::Extern, &format!("::{}", symbol.name()), scope) {
        let ty = program.types().type_of(declaration)?;
        // An array may be declared without its length.
        return Ok(match &ty.kind {
            Kind::Array { element, .. } if ty.form == ArrayForm::Flexible => {
                let count = element.fixed_size().and_then(|size| symbol.size.checked_div(size));
                Type::array(element.clone(), Length::Fixed(count.unwrap_or(0)))
            }
            _ => ty,
        });
    }
    let is_errno = symbol.linker_name() == "errno" && symbol.size == 4;
    Ok(if is_errno { Type::number(DType::I32) } else { Type::untyped(symbol.size) })
}

/// Builds the node for `errno` where the C library keeps it in the thread's control block, with no symbol.
pub(super) fn errno(program: &Program) -> Option<Node> {
    let location = thread_storage::errno(program.objects())?;
    Some(Node { ty: Type::number(DType::I32), op: Op::Variable("errno".into(), Locator::Dwarf(location)) })
}
