//! The typed tree that an expression is compiled to. It holds no names to look up, and knows nothing of the text.

use std::rc::Rc;

use kscript_tensor::DType;

use super::arithmetic::Operator;
use crate::base::error::Error;
use crate::types::layout::Route;
use crate::types::model::{Kind, Type};
use crate::values::locator::Locator;
use crate::values::value::Value;

pub(super) struct Node {
    pub ty: Rc<Type>,
    pub op: Op,
}

/// The first four operations give an lvalue, which has a place. `Shared` may, and the rest give only a scalar.
pub(super) enum Op {
    /// A variable or a register. Its name is for messages.
    Variable(Rc<str>, Locator),
    Dereference(Box<Node>),
    /// A part of a record. With an empty route, it is the same bytes seen as another type.
    Member {
        record: Box<Node>,
        route: Route,
    },
    Element {
        array: Box<Node>,
        index: Box<Node>,
    },
    /// A node that several others are built on. It has a place if that node does.
    Shared(Rc<Node>),
    Constant(u64),
    /// The size of a type that depends on the run, such as a vector's.
    SizeOf(Rc<Type>),
    AddressOf(Box<Node>),
    Convert(Box<Node>),
    /// Both operands already have the type that the operator works in.
    Binary(Operator, Box<Node>, Box<Node>),
    Conditional {
        condition: Box<Node>,
        then: Box<Node>,
        otherwise: Box<Node>,
    },
    Assign(Box<Node>, Box<Node>),
    /// Both operands are evaluated in order.
    Sequence {
        first: Box<Node>,
        second: Box<Node>,
        result: Keep,
    },
}

/// Says which value of a sequence is its result. A comma keeps the second, and `a++` keeps the first.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    First,
    Second,
}

impl Node {
    pub fn constant(dtype: DType, scalar: u64) -> Self {
        Self { ty: Type::number(dtype), op: Op::Constant(scalar) }
    }

    /// Makes a constant of type `int`.
    pub fn int(value: i32) -> Self {
        Self::constant(DType::I32, i64::from(value) as u64)
    }

    pub fn boolean(value: bool) -> Self {
        Self { ty: Type::boolean(), op: Op::Constant(value.into()) }
    }

    pub fn shared(node: &Rc<Node>) -> Self {
        Self { ty: node.ty.clone(), op: Op::Shared(node.clone()) }
    }

    /// Makes a node for a value that has already been found.
    pub fn of_value(value: &Value) -> Self {
        Self { ty: value.ty.clone(), op: Op::Variable("".into(), Locator::fixed(value.place.clone())) }
    }

    /// Returns the part of this node that a route leads to, as a value of type `ty`.
    pub fn part(self, route: Route, ty: Rc<Type>) -> Self {
        Self { ty, op: Op::Member { record: self.into(), route } }
    }

    /// Returns this node's own bytes as a value of another type.
    pub fn viewed_as(self, ty: Rc<Type>) -> Self {
        self.part(Route::default(), ty)
    }

    /// Returns what a reference refers to. Any other node is returned as it is.
    pub fn referent(self) -> Self {
        match &self.ty.kind {
            Kind::Pointer { target, is_reference: true, .. } => {
                Self { ty: target.clone(), op: Op::Dereference(self.into()) }
            }
            _ => self,
        }
    }

    pub fn is_pointer(&self) -> bool {
        self.ty.pointee().is_some()
    }

    /// Tells whether this is an lvalue.
    pub fn has_place(&self) -> bool {
        match &self.op {
            Op::Shared(inner) => inner.has_place(),
            op => matches!(op, Op::Variable(..) | Op::Dereference(_) | Op::Member { .. } | Op::Element { .. }),
        }
    }

    /// Tells whether evaluating this changes the program, so that it must not be done twice.
    pub fn assigns(&self) -> bool {
        match &self.op {
            Op::Assign(..) => true,
            Op::Variable(..) | Op::Constant(_) | Op::SizeOf(_) => false,
            Op::Shared(inner) => inner.assigns(),
            Op::Dereference(inner) | Op::AddressOf(inner) | Op::Convert(inner) | Op::Member { record: inner, .. } => {
                inner.assigns()
            }
            Op::Element { array: first, index: second }
            | Op::Binary(_, first, second)
            | Op::Sequence { first, second, .. } => first.assigns() || second.assigns(),
            Op::Conditional { condition, then, otherwise } => {
                condition.assigns() || then.assigns() || otherwise.assigns()
            }
        }
    }

    /// Returns the name of the variable that this is a part of, or an empty name if there is none.
    pub fn variable_name(&self) -> &str {
        match &self.op {
            Op::Variable(name, _) => name,
            Op::Member { record: whole, .. } | Op::Element { array: whole, .. } => whole.variable_name(),
            Op::Shared(inner) => inner.variable_name(),
            _ => "",
        }
    }

    /// Makes the error for an operation that this node's type does not allow. `why` continues "a `TYPE`".
    pub fn type_error(&self, why: &str) -> Error {
        Error::Value(format!("a `{}` {why}", self.ty.name))
    }
}
