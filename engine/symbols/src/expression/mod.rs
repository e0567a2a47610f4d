//! C and C++ expressions. One is compiled once for a place in the program, with its names resolved and its
//! types checked, and can then be evaluated at every stop there.

mod arithmetic;
mod evaluate;
mod lexer;
mod names;
mod parser;
mod type_name;
mod typing;

use std::rc::Rc;

use crate::location::Locator;
use crate::place::Storage;
use crate::{Data, Error, Inspector, Kind, Result, Symbols, Type, Value};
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
        offset: u64,
        bits: Option<(u8, u8)>,
    },
    Element {
        array: Box<Node>,
        index: Box<Node>,
    },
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
}

impl Node {
    fn has_place(&self) -> bool {
        matches!(self.op, Op::Variable(..) | Op::Dereference(_) | Op::Member { .. } | Op::Element { .. })
    }
}

pub struct Expression {
    text: Rc<str>,
    root: Node,
    assigns: bool,
}

impl Expression {
    /// `registers` gives the DWARF number for the name after a `$`, or else a hint for the error.
    pub fn compile(symbols: &Symbols, scope: Scope, text: &str, registers: &RegisterNames) -> Result<Self> {
        let mut parser = Parser::new(symbols, scope, text, registers)?;
        let root = parser.whole_expression()?;
        Ok(Self { text: text.into(), root, assigns: parser.assigns })
    }

    pub fn ty(&self) -> &Rc<Type> {
        &self.root.ty
    }

    /// Whether evaluating it changes the program.
    pub fn assigns(&self) -> bool {
        self.assigns
    }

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
        self.value(inspector)?
            .place
            .address()
            .ok_or_else(|| Error::Value(format!("`{}` is not in memory, so it has no address", self.text)))
    }
}

pub type RegisterNames = dyn Fn(&str) -> std::result::Result<u16, String>;

impl Symbols {
    /// The type that a name such as `struct Tile`, `float` or `uint8_t[4]` means.
    pub fn parse_type(&self, scope: Scope, text: &str) -> Result<Rc<Type>> {
        Parser::new(self, scope, text, &|_| Err(String::new()))?.whole_type()
    }
}
