//! C and C++ expressions. One is compiled once for a place in the program, with its names resolved and its
//! types checked, and can then be evaluated at every stop there.

mod arithmetic;
mod brackets;
mod casts;
mod containers;
mod evaluate;
mod lexer;
mod names;
mod parser;
mod type_name;
mod typing;

use std::rc::Rc;

use crate::location::Locator;
use crate::members::Route;
use crate::place::Storage;
use crate::spelling::is_word;
use crate::{DType, Data, Error, Inspector, Kind, Result, Symbols, Type, Value, Variable};
use arithmetic::Operator;
use parser::Parser;

/// Where an expression's names are looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    /// The address that says where the variables are.
    pub pc: u64,
    /// The address that says which variables there are. It differs just after a watched access.
    pub source_pc: u64,
    /// How many inlined calls at that address lie within the frame.
    pub inlined: usize,
}

impl Scope {
    /// Outside every function, so that only globals are seen.
    pub const GLOBAL: Self = Self::at(u64::MAX);

    pub const fn at(pc: u64) -> Self {
        Self { pc, source_pc: pc, inlined: 0 }
    }
}

pub(crate) struct Node {
    ty: Rc<Type>,
    op: Op,
}

enum Op {
    // These have a place.
    Variable(Rc<str>, Locator),
    Dereference(Box<Node>),
    Member {
        record: Box<Node>,
        route: Route,
    },
    Element {
        array: Box<Node>,
        index: Box<Node>,
    },
    /// One that several others are built on. It has a place if that one does.
    Shared(Rc<Node>),
    // These give a scalar.
    Constant(u64),
    SizeOf(Rc<Type>),
    AddressOf(Box<Node>),
    Convert(Box<Node>),
    /// Both operands already have the type that it works in.
    Binary(Operator, Box<Node>, Box<Node>),
    Choice {
        condition: Box<Node>,
        then: Box<Node>,
        otherwise: Box<Node>,
    },
    Assign(Box<Node>, Box<Node>),
    /// Evaluates both in order, and gives the first or the second.
    Both {
        first: Box<Node>,
        second: Box<Node>,
        gives_first: bool,
    },
}

impl Node {
    fn has_place(&self) -> bool {
        match &self.op {
            Op::Shared(inner) => inner.has_place(),
            op => matches!(op, Op::Variable(..) | Op::Dereference(_) | Op::Member { .. } | Op::Element { .. }),
        }
    }

    /// Whether finding its place changes the program, so that it must not be done twice.
    fn assigns(&self) -> bool {
        match &self.op {
            Op::Assign(..) => true,
            Op::Variable(..) | Op::Constant(_) | Op::SizeOf(_) => false,
            Op::Shared(inner) => inner.assigns(),
            Op::Dereference(inner) | Op::AddressOf(inner) | Op::Convert(inner) | Op::Member { record: inner, .. } => {
                inner.assigns()
            }
            Op::Element { array: first, index: second }
            | Op::Binary(_, first, second)
            | Op::Both { first, second, .. } => first.assigns() || second.assigns(),
            Op::Choice { condition, then, otherwise } => condition.assigns() || then.assigns() || otherwise.assigns(),
        }
    }

    fn shared(node: &Rc<Node>) -> Self {
        Self { ty: node.ty.clone(), op: Op::Shared(node.clone()) }
    }

    fn of(value: &Value) -> Self {
        Self { ty: value.ty.clone(), op: Op::Variable("".into(), Locator::Fixed(value.place.clone())) }
    }
}

pub struct Expression {
    text: Rc<str>,
    root: Node,
    assigns: bool,
}

impl Expression {
    /// With a `subject`, its members are in scope, and `this` points at it.
    pub fn compile(
        symbols: &Symbols,
        scope: Scope,
        text: &str,
        registers: &RegisterNames,
        subject: Option<&Value>,
    ) -> Result<Self> {
        let mut parser = Parser::new(symbols, scope, text, registers)?;
        if let Some(subject) = subject {
            parser = parser.within(Rc::new(symbols.referent(Node::of(subject))));
        }
        let root = parser.whole_expression()?;
        Ok(Self { text: text.into(), root, assigns: parser.assigns })
    }

    /// One of [`Symbols::locals`], which a name may not reach because another variable hides it.
    pub fn of_variable(symbols: &Symbols, scope: Scope, variable: &Variable) -> Result<Self> {
        let root = symbols.variable(variable.name.clone(), variable.die, scope.pc)?;
        Ok(Self { text: variable.name.clone(), root, assigns: false })
    }

    pub fn ty(&self) -> &Rc<Type> {
        &self.root.ty
    }

    /// Whether evaluating it changes the program.
    pub fn assigns(&self) -> bool {
        self.assigns
    }

    #[inline]
    fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| match error {
            Error::Unavailable { name, why } if name.is_empty() => {
                Error::Unavailable { name: self.text.to_string(), why }
            }
            other => other,
        })
    }

    pub fn value(&self, inspector: &mut Inspector) -> Result<Value> {
        let ty = self.root.ty.clone();
        let place = match ty.dtype().filter(|_| !self.root.has_place()) {
            None => inspector.place(&self.root),
            Some(dtype) => inspector.scalar(&self.root).map(|scalar| {
                Storage::Bits(if dtype.is_float() { dtype.round(f64::from_bits(scalar)) } else { scalar }).into()
            }),
        };
        Ok(Value { ty, place: self.named(place)? })
    }

    /// For a list of variables, in which one that cannot be found must not hide the others.
    pub fn value_or_absence(&self, inspector: &mut Inspector) -> Value {
        self.value(inspector).unwrap_or_else(|error| {
            let why = if let Error::Unavailable { why, .. } = error { why } else { "its place cannot be read" };
            Value { ty: self.root.ty.clone(), place: crate::Place::missing(why) }
        })
    }

    pub fn data(&self, inspector: &mut Inspector) -> Result<Data> {
        let data = match self.root.ty.dtype() {
            Some(_) => inspector.scalar(&self.root).map(|scalar| crate::value::plain(&self.root.ty, scalar)),
            None => self.value(inspector).and_then(|value| inspector.data(&value)),
        };
        self.named(data)
    }

    /// Whether it holds, as the condition of an `if`.
    pub fn test(&self, inspector: &mut Inspector) -> Result<bool> {
        let scalar = self.named(inspector.scalar(&self.root))?;
        Ok(if self.root.ty.dtype().is_some_and(|dtype| dtype.is_float()) {
            f64::from_bits(scalar) != 0.0
        } else {
            scalar != 0
        })
    }

    /// The address that it names: a pointer's or an integer's value, or else where the value is.
    pub fn address(&self, inspector: &mut Inspector) -> Result<u64> {
        if matches!(self.root.ty.kind, Kind::Pointer { .. })
            || matches!(self.root.ty.kind, Kind::Number(dtype) if !dtype.is_float())
        {
            return self.named(inspector.scalar(&self.root));
        }
        let value = self.value(inspector)?;
        inspector
            .contents(&value)?
            .place
            .address()
            .ok_or_else(|| Error::Value(format!("`{}` is not in memory, so it has no address", self.text)))
    }
}

/// How a group of vector registers was last written.
#[derive(Clone, Copy)]
pub struct Group {
    /// `None` for a mask.
    pub dtype: Option<DType>,
    /// For each 64 bits of one register.
    pub lanes: u64,
    pub registers: u64,
}

/// For the name after a `$`: its DWARF number and, if that is known and may be relied on, a vector register's group.
/// Otherwise a hint for the error.
pub type RegisterNames<'a> = dyn Fn(&str) -> std::result::Result<(u16, Option<Group>), String> + 'a;

impl Symbols {
    /// The names that could finish the name at the end of an expression's text.
    pub fn complete(&self, scope: Scope, text: &str, registers: &RegisterNames) -> Vec<Rc<str>> {
        let (before, word) = text.split_at(text.trim_end_matches(is_word).len());
        let parser = |span: std::ops::Range<usize>| Parser::new(self, scope, &text[span], registers).ok();
        let members = |record: &str| {
            // The longest tail that is an expression by itself, short of an operator between two values.
            let starts =
                record.char_indices().rev().take_while(|&(_, letter)| is_word(letter) || "[]()$.->:*".contains(letter));
            let node = starts.filter_map(|(at, _)| parser(at..record.len())?.whole_postfix().ok()).last()?;
            let ty = if let Kind::Pointer { target, .. } = &node.ty.kind { target } else { &node.ty };
            Some(self.fields(ty).ok()?.into_iter().filter(|field| field.is_written()).map(|field| field.name).collect())
        };
        let names: Option<Vec<_>> = match before.strip_suffix('.').or(before.strip_suffix("->")) {
            Some(record) => members(record),
            None => parser(0..0).map(|parser| parser.names_in_scope()),
        };
        names.into_iter().flatten().filter(|name| name.starts_with(word)).collect()
    }

    /// The type that a name such as `struct Tile`, `float` or `uint8_t[4]` means.
    pub fn parse_type(&self, scope: Scope, text: &str) -> Result<Rc<Type>> {
        Parser::new(self, scope, text, &|_| Err(String::new()))?.whole_type()
    }
}
