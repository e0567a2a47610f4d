//! What a name in an expression means.

use std::rc::Rc;

use super::parser::Parser;
use super::{Group, Node, Op};
use crate::location::Locator;
use crate::members::Member;
use crate::place::Storage;
use crate::scopes::{ENUMERATORS, GLOBALS, TYPES};
use crate::spelling::stem;
use crate::symbols::{Die, constant};
use crate::types::{Count, Length, UNTYPED};
use crate::{DType, Error, Kind, Place, Result, Scope, Symbols, Type, register, suggestion};

impl Symbols {
    pub(super) fn variable(&self, name: Rc<str>, die: Die, pc: u64) -> Result<Node> {
        let locator = self.thread_local(die, pc).map_or_else(|| self.locator(die, pc), Ok)?;
        Ok(self.referent(Node { ty: self.type_of(die)?, op: Op::Variable(name, locator) }))
    }

    fn global(&self, die: Die, scope: &Scope) -> Result<Node> {
        self.variable(self.full_name(die), die, scope.pc)
    }

    /// A static member or a template's argument, of the class or of a base.
    pub(super) fn static_member(&self, record: &Type, name: &str, scope: &Scope) -> Result<Option<Node>> {
        let Some(class) = record.record else { return Ok(None) };
        if let Some(argument) = self.child_named(class, gimli::DW_TAG_template_value_parameter, name) {
            return self.variable(name.into(), argument, scope.pc).map(Some);
        }
        // The standard library's layouts are tried in turn, and a miss must not read every unit.
        for class in self.lineage(record)?.iter().filter(|class| !class.starts_with("std::")) {
            if let Some(member) = self.find(GLOBALS, &format!("::{class}::{name}"), scope)? {
                return self.global(member, scope).map(Some);
            }
        }
        // One that the program never uses is only declared.
        let declared = [gimli::DW_TAG_variable, gimli::DW_TAG_member]
            .into_iter()
            .find_map(|tag| self.child_named(class, tag, name));
        declared.map(|member| self.variable(name.into(), member, scope.pc)).transpose()
    }

    fn enumerator(&self, die: Die) -> Result<Option<Node>> {
        let value = self.entry(die)?.attr_value(gimli::DW_AT_const_value).and_then(|value| constant(&value));
        let Some((value, enumeration)) = value.zip(self.parent(die)) else { return Ok(None) };
        let ty = self.read_type(enumeration, 0)?;
        Ok(Some(Node { op: Op::Constant(ty.dtype().map_or(value, |dtype| dtype.wrap(value))), ty }))
    }
}

impl Parser<'_> {
    fn local(&self, name: &str) -> Result<Option<Node>> {
        let variable = self.symbols.local(&self.scope, name);
        variable.map(|variable| self.symbols.variable(variable.name.clone(), variable.die, self.scope.pc)).transpose()
    }

    /// The objects whose members are in scope, innermost first. In a lambda that clang compiled, `this` is the
    /// closure, and what the source calls `this` is one of its members.
    fn objects(&self) -> Result<Vec<Rc<Node>>> {
        let mut objects = Vec::new();
        let mut pointer = self.local("this")?.or(self.local("__this")?);
        while let Some(Ok(object)) = pointer.map(|pointer| self.symbols.unary("*", pointer).map(Rc::new)) {
            let has = |name: &&str| self.symbols.find_field(&object.ty, name).is_ok_and(|field| field.is_some());
            let captured = ["this", "__this"].into_iter().find(has).filter(|_| objects.len() < 8);
            pointer = captured.and_then(|name| self.symbols.member_of(Node::shared(&object), name, &self.scope).ok());
            objects.push(object);
        }
        Ok(objects)
    }

    /// A member of the subject, or a local, a member of `this` or a template's argument.
    fn nearby(&self, name: &str) -> Result<Option<Node>> {
        let member = |object: &Rc<Node>| match self.symbols.find_field(&object.ty, name)? {
            Some(_) => self.symbols.member_of(Node::shared(object), name, &self.scope).map(Some),
            None => Ok(None),
        };
        if let Some(subject) = &self.subject {
            return match name {
                "this" => self.symbols.unary("&", Node::shared(subject)).map(Some),
                _ => member(subject)?.map_or_else(
                    || self.symbols.static_member(&subject.ty, name, &self.scope),
                    |member| Ok(Some(member)),
                ),
            };
        }
        if let Some(local) = self.local(name)?.filter(|_| name != "this") {
            return Ok(Some(local));
        }
        let objects = self.objects()?;
        if let Some(member) = objects.iter().find_map(|object| member(object).transpose()) {
            return member.map(Some);
        }
        match self.symbols.template_parameter(gimli::DW_TAG_template_value_parameter, name, &self.scope) {
            Some(argument) => self.symbols.variable(name.into(), argument, self.scope.pc).map(Some),
            None if name == "this" => Ok(self.local("this")?.or(self.local("__this")?)),
            None => Ok(None),
        }
    }

    /// What is near or else, in this order, a global, an enumerator or one of the ELF's symbols.
    pub fn resolve(&self, name: &str) -> Result<Option<Node>> {
        let (symbols, scope) = (self.symbols, &self.scope);
        let constant = |ty, value| Ok(Some(Node { ty, op: Op::Constant(value) }));
        if let Some(near) = self.nearby(name)? {
            return Ok(Some(near));
        }
        match name {
            "true" | "false" => return constant(Type::boolean(), (name == "true").into()),
            "nullptr" | "NULL" => return constant(symbols.void_pointer(), 0),
            _ if self.is_sealed => return Ok(None),
            _ => {}
        }
        // This unit comes first, so that a large program's others are read only for a name that is not here.
        if symbols.find_near(GLOBALS, name, scope, None).is_none()
            && let Some(enumerator) = symbols.find_near(ENUMERATORS, name, scope, None)
        {
            return symbols.enumerator(enumerator);
        }
        if let Some(global) = symbols.find(GLOBALS, name, scope)? {
            return symbols.global(global, scope).map(Some);
        }
        if let Some(enumerator) = symbols.find(ENUMERATORS, name, scope)? {
            return symbols.enumerator(enumerator);
        }
        if let Some((class, member)) = name.rsplit_once("::").filter(|(class, _)| !class.is_empty())
            && let Ok(Some(class)) = symbols.find(TYPES, class, scope)
            && let Some(member) = symbols.static_member(&*symbols.read_type(class, 0)?, member, scope)?
        {
            return Ok(Some(member));
        }
        let name = name.trim_start_matches("::");
        let function = || symbols.symbol_at(symbols.entry_of(name).ok()?);
        let Some(symbol) = symbols.symbol(name).or_else(function) else { return Ok(None) };
        let ty = match symbols.signature(symbol.address)? {
            _ if !symbol.is_code => Type::array(Type::number(DType::U8), Length::Fixed(symbol.size)).renamed(UNTYPED),
            Some(signature) => {
                let parameters: Vec<_> = signature.parameters.iter().map(|(_, ty)| &*ty.name).collect();
                Type::new(format!("{} ({})", signature.result.name, parameters.join(", ")), Kind::Function)
            }
            None => Type::new("void ()", Kind::Function),
        };
        let locator = match symbol.is_thread_local {
            true => Locator::Relative(register::TP, symbol.address as i64),
            false => Locator::Fixed(Place::memory(symbol.address)),
        };
        Ok(Some(Node { ty, op: Op::Variable(symbol.name().clone(), locator) }))
    }

    /// A global of the unit that was compiled from `file`.
    pub fn resolve_in_file(&self, file: &str, name: &str) -> Result<Node> {
        let symbols = self.symbols;
        let wanted = symbols.source_file(file)?;
        let units =
            (0..symbols.unit_count()).filter(|&unit| symbols.unit_name(unit).is_some_and(|own| wanted.matches(&own)));
        let found = units.into_iter().find_map(|unit| symbols.find_near(GLOBALS, name, &Scope::GLOBAL, Some(unit)));
        let unknown = || Error::Unknown { what: "variable", name: name.to_owned(), hint: format!(" in `{file}`") };
        symbols.global(found.ok_or_else(unknown)?, &self.scope)
    }

    /// The names that [`Self::resolve`] knows without a scope before them, apart from the ELF's symbols.
    pub fn names_in_scope(&self) -> Vec<Rc<str>> {
        let objects = self.subject.clone().map_or_else(|| self.objects().unwrap_or_default(), |subject| vec![subject]);
        let fields = objects.iter().flat_map(|object| self.symbols.fields(&object.ty).unwrap_or_default());
        let units = self.symbols.all_contents(None).filter(|_| !self.is_sealed);
        let globals =
            units.flat_map(|unit| unit.globals.iter().filter(|global| !global.is_local).chain(&unit.enumerators));
        let locals = self.symbols.locals(&self.scope).into_iter().map(|local| local.name);
        let members = fields.filter(|field| field.is_written()).map(|field| field.name);
        locals
            .chain(members)
            .chain(globals.filter(|global| !self.symbols.is_library(global.die)).map(|global| global.name.clone()))
            .collect()
    }

    pub fn unknown_variable(&self, name: &str) -> Error {
        let blocks = self.symbols.blocks_of(&self.scope);
        let function = blocks.last().filter(|_| self.subject.is_none());
        let elsewhere = function.is_some_and(|function| {
            let own = function.all().into_iter().filter(|block| !block.is_frame);
            own.flat_map(|block| self.symbols.variables(block)).any(|known| *known.name == *name)
        });
        let hint = match () {
            () if elsewhere => " at this line: it belongs to another block".to_owned(),
            () if !self.symbols.has_debug_info() => {
                ": the program has no debug information, so build it with -g".to_owned()
            }
            () => suggestion(stem(name), self.names_in_scope()),
        };
        let place = function.map(|function| self.symbols.full_name(function.die));
        let place = place.or(self.subject.as_ref().map(|subject| subject.ty.name.clone()));
        let place = place.map_or_else(String::new, |place| format!(" in `{place}`"));
        Error::Unknown { what: "variable", name: name.to_owned(), hint: place + &hint }
    }

    /// With `as_any`, a vector register is a union of its lanes in each dtype, as in `$v8.f32[0]`.
    pub fn register(&self, name: &str, as_any: bool) -> Result<Node> {
        let (number, group) = (self.registers)(name).map_err(|hint| Error::Unknown {
            what: "register",
            name: format!("${name}"),
            hint,
        })?;
        let ty = match (number, group) {
            (_, Some(Group { dtype: None, lanes, .. })) if !as_any => {
                Type::new("mask", Kind::Mask(Count(Length::Lanes(lanes))))
            }
            (_, Some(Group { dtype: Some(dtype), lanes, registers })) if !as_any => lanes_of(dtype, lanes, registers),
            _ if register::is_vector(number) => vector_register(group.map_or(1, |group| group.registers)),
            (register::F0..register::V0, _) => Type::new("float register", Kind::FloatRegister),
            (register::PC | register::RA | register::SP, _) => self.symbols.void_pointer(),
            _ => Type::number(if self.symbols.address_size == 4 { DType::I32 } else { DType::I64 }),
        };
        Ok(Node { ty, op: Op::Variable(format!("${name}").into(), Locator::Fixed(Storage::Register(number).into())) })
    }
}

/// Named as the intrinsics' suffixes are, such as `f16m2`.
fn lanes_of(dtype: DType, lanes: u64, registers: u64) -> Rc<Type> {
    let share = 8 / (lanes * dtype.size() as u64).max(1);
    let name = if share > 1 { format!("{dtype}mf{share}") } else { format!("{dtype}m{registers}") };
    Type::new(name, Kind::Array { element: Type::number(dtype), count: Count(Length::Lanes(lanes)) })
}

fn vector_register(registers: u64) -> Rc<Type> {
    let view =
        |dtype: DType| Member::new(dtype.name(), lanes_of(dtype, registers * 8 / dtype.size() as u64, registers), 0);
    let members = DType::ALL.map(view).into();
    Type::new("vector register", Kind::Record { size: 0, members, is_union: true, by_reference: false })
}
