//! Evaluates a compiled expression in a stopped frame. It looks up no names and checks no types.
//!
//! A breakpoint's condition runs this at every hit, so a scalar expression allocates nothing.

use std::rc::Rc;

use kscript_tensor::DType;

use super::arithmetic::convert;
use super::node::{Keep, Node, Op};
use crate::base::error::{Error, Result};
use crate::dwarf::location::place::Place;
use crate::program::Program;
use crate::types::model::Length;
use crate::values::accessor::Accessor;
use crate::values::scalar::{load, store};
use crate::values::value::Value;

/// Finds the place of an lvalue.
pub(super) fn place(accessor: &mut Accessor, node: &Node) -> Result<Place> {
    match &node.op {
        Op::Variable(_, locator) => accessor.locate(locator),
        Op::Dereference(pointer) => match scalar(accessor, pointer) {
            // A pointer that was optimised away may still say what it points at.
            Err(lost @ Error::Unavailable { .. }) if pointer.has_place() => {
                let pointer = value(accessor, pointer)?;
                accessor.pointee(&pointer).map(|pointee| pointee.place).map_err(|_| lost)
            }
            address => address.map(Place::memory),
        },
        Op::Member { record, route } => {
            let record = place(accessor, record)?;
            accessor.follow(record, route)
        }
        Op::Element { array, index } => {
            let array = value(accessor, array)?;
            let index = scalar(accessor, index)?;
            Ok(accessor.element(&array, index)?.place)
        }
        Op::Shared(inner) => place(accessor, inner),
        _ => Err(Error::Value(format!("this `{}` is not in memory or in a register", node.ty.name))),
    }
}

/// Finds the place of an lvalue, and pairs it with its type.
pub(super) fn value(accessor: &mut Accessor, node: &Node) -> Result<Value> {
    Ok(Value { ty: node.ty.clone(), place: place(accessor, node)? })
}

/// Evaluates a node of a scalar type.
pub(super) fn scalar(accessor: &mut Accessor, node: &Node) -> Result<u64> {
    match &node.op {
        Op::Constant(scalar) => Ok(*scalar),
        Op::Binary(operator, left, right) => {
            operator.apply(left.ty.dtype().unwrap_or(DType::U64), scalar(accessor, left)?, scalar(accessor, right)?)
        }
        Op::Convert(inner) => Ok(convert(&inner.ty, &node.ty, scalar(accessor, inner)?)),
        Op::Conditional { condition, then, otherwise } => {
            let chosen = if scalar(accessor, condition)? != 0 { then } else { otherwise };
            scalar(accessor, chosen)
        }
        Op::Shared(inner) => scalar(accessor, inner),
        Op::Sequence { first, second, result } => {
            let first = scalar(accessor, first)?;
            let second = scalar(accessor, second)?;
            Ok(match result {
                Keep::First => first,
                Keep::Second => second,
            })
        }
        Op::SizeOf(ty) => accessor.size_of(ty),
        Op::AddressOf(inner) => address_of(accessor, inner),
        Op::Assign(left, right) => assign(accessor, left, right),
        // This arm spares the commonest operand a second match.
        Op::Variable(name, locator) => {
            let place = accessor.locate(locator)?;
            load(accessor.context(), &node.ty, &place).map_err(|error| error.or_named(name))
        }
        Op::Dereference(_) | Op::Member { .. } | Op::Element { .. } => {
            let place = place(accessor, node)?;
            load(accessor.context(), &node.ty, &place).map_err(|error| error.or_named(node.variable_name()))
        }
    }
}

fn address_of(accessor: &mut Accessor, node: &Node) -> Result<u64> {
    let place = place(accessor, node)?;
    if place.bit_field().is_some() {
        return Err(Error::Value("a bit-field or a mask's lane has no address".into()));
    }
    if let Some(why) = place.absence() {
        return Err(Error::Unavailable { name: node.variable_name().to_owned(), why });
    }
    place
        .address()
        .ok_or_else(|| Error::Value(format!("`{}` is not in memory here, so it has no address", node.variable_name())))
}

/// Stores a value, and returns what the place then holds, which a bit-field or a narrow float may have changed.
fn assign(accessor: &mut Accessor, left: &Node, right: &Node) -> Result<u64> {
    let place = place(accessor, left)?;
    let new = scalar(accessor, right)?;
    let context = accessor.context();
    let stored = store(context, &left.ty, &place, new).and_then(|()| load(context, &left.ty, &place));
    stored.map_err(|error| error.or_named(left.variable_name()))
}

/// Makes a length for an array, which evaluates `count` in whichever frame asks for it.
pub(super) fn as_length(program: &Rc<Program>, count: Rc<Node>) -> Length {
    let program = program.clone();
    Length::Evaluated(Rc::new(move |context| scalar(&mut Accessor::new(&program, context), &count)))
}
