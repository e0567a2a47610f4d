//! What a name in an expression means.

use std::rc::Rc;

use super::parser::Parser;
use super::{Node, Op};
use crate::location::Locator;
use crate::place::Storage;
use crate::types::{Lazy, Length, Member};
use crate::unit::Variable;
use crate::{DType, Error, Kind, Place, Result, Type, register, suggestion};

impl Parser<'_> {
    fn variable(&self, variable: &Variable) -> Result<Node> {
        let locator = match self.symbols.symbol(&variable.name).filter(|symbol| symbol.is_thread_local) {
            // Compilers describe these in several ways or not at all, but the symbol is always right.
            Some(symbol) if self.local(&variable.name).is_none() => {
                Locator::Relative(register::TP, symbol.address as i64)
            }
            _ => self.symbols.locator(variable.die, self.scope.pc)?,
        };
        Ok(self.symbols.referent(Node {
            ty: self.symbols.type_of(variable.die)?,
            op: Op::Variable(variable.name.clone(), locator),
        }))
    }

    fn local(&self, name: &str) -> Option<&Variable> {
        self.symbols
            .blocks_of(&self.scope)
            .into_iter()
            .flat_map(|block| &block.variables)
            .find(|variable| *variable.name == *name)
    }

    /// Looks among the locals, the members of `this`, the globals, the enumerators and the ELF's symbols, in that order.
    pub fn resolve(&self, name: &str, is_global: bool) -> Result<Option<Node>> {
        let near = Some(self.scope.source_pc);
        if !is_global {
            if let Some(local) = self.local(name) {
                return self.variable(local).map(Some);
            }
            if let Some(Ok(member)) = self.local("this").map(|this| self.symbols.member_of(self.variable(this)?, name))
            {
                return Ok(Some(member));
            }
        }
        if let Some(global) = self.symbols.global(name, near) {
            return self.variable(global).map(Some);
        }
        if let Some((enumeration, value)) = self.symbols.enumerator(name, near) {
            let ty = self.symbols.read_type(enumeration, 0)?;
            return Ok(Some(Node { op: Op::Constant(ty.dtype().map_or(value, |dtype| dtype.wrap(value))), ty }));
        }
        if let Some(symbol) = self.symbols.symbol(name) {
            let bytes = || Type::array(Type::number(DType::U8), Length::Fixed(symbol.size));
            let ty = if symbol.is_code { Type::new("void ()", Kind::Function) } else { bytes() };
            let locator = match symbol.is_thread_local {
                true => Locator::Relative(register::TP, symbol.address as i64),
                false => Locator::Fixed(Place::memory(symbol.address)),
            };
            return Ok(Some(Node { ty, op: Op::Variable(symbol.name.clone(), locator) }));
        }
        let constant = |ty, value| Some(Node { ty, op: Op::Constant(value) });
        Ok(match name {
            "true" | "false" => constant(Type::new("bool", Kind::Boolean), (name == "true").into()),
            "nullptr" | "NULL" => constant(self.symbols.pointer_to(Type::new("void", Kind::Void), "*"), 0),
            _ => None,
        })
    }

    pub fn unknown_variable(&self, name: &str) -> Error {
        let blocks = self.symbols.blocks_of(&self.scope);
        let function = blocks.last();
        let elsewhere = function.is_some_and(|function| {
            function.all().iter().flat_map(|block| &block.variables).any(|known| *known.name == *name)
        });
        let globals =
            self.symbols.all_contents(None).flat_map(|contents| &contents.globals).map(|global| global.name.clone());
        let hint = match () {
            () if elsewhere => " at this line: it belongs to another block".to_owned(),
            () if !self.symbols.has_debug_info() => {
                ": the program has no debug information, so build it with -g".to_owned()
            }
            () => suggestion(name, self.symbols.locals(&self.scope).into_iter().chain(globals)),
        };
        let place = function
            .and_then(|function| function.name.as_ref())
            .map_or_else(String::new, |function| format!(" in `{function}`"));
        Error::Unknown { what: "variable", name: name.to_owned(), hint: place + &hint }
    }

    pub fn register(&self, name: &str) -> Result<Node> {
        let number = (self.registers)(name).map_err(|hint| Error::Unknown {
            what: "register",
            name: format!("${name}"),
            hint,
        })?;
        let ty = match number {
            _ if register::is_vector(number) => vector_register(),
            register::F0..register::V0 => Type::new("double", Kind::FloatRegister),
            register::PC | register::RA | register::SP => self.symbols.pointer_to(Type::new("void", Kind::Void), "*"),
            _ => Type::number(if self.symbols.address_size == 4 { DType::I32 } else { DType::I64 }),
        };
        Ok(Node { ty, op: Op::Variable(format!("${name}").into(), Locator::Fixed(Storage::Register(number).into())) })
    }
}

/// A union of the register's lanes in each dtype, as in `$v8.f32[0]`.
fn vector_register() -> Rc<Type> {
    let view = |dtype: DType| {
        let lanes = Type::array(Type::number(dtype), Length::Lanes(8 / dtype.size() as u64));
        Member { name: Some(dtype.name().into()), ty: Lazy::Ready(lanes), offset: 0, bits: None }
    };
    Type::new("vector register", Kind::Record { size: 0, members: DType::ALL.map(view).into(), is_union: true })
}
