//! Evaluates a compiled expression in a frame. Scalars need no allocation, since conditions run this at every hit.

use super::arithmetic::convert;
use super::{Node, Op};
use crate::place::Storage;
use crate::{DType, Error, Inspector, Place, Result, Value};

impl Inspector<'_> {
    pub(super) fn place(&mut self, node: &Node) -> Result<Place> {
        match &node.op {
            Op::Variable(_, locator) => self.symbols.locate(locator, self.context),
            Op::Dereference(pointer) => match self.scalar(pointer) {
                Err(lost @ Error::Unavailable { .. }) if pointer.has_place() => {
                    let pointer = Value { ty: pointer.ty.clone(), place: self.place(pointer)? };
                    self.pointee(&pointer).map(|pointee| pointee.place).map_err(|_| lost)
                }
                address => address.map(Place::memory),
            },
            Op::Member { record, route } => self.place(record).and_then(|record| self.follow(record, route)),
            Op::Shared(inner) => self.place(inner),
            Op::Element { array, index } => {
                let (array, index) = (Value { ty: array.ty.clone(), place: self.place(array)? }, self.scalar(index)?);
                Ok(self.element(&array, index)?.place)
            }
            _ => Err(Error::Value(format!("this `{}` is kept nowhere", node.ty.name))),
        }
    }

    pub(crate) fn scalar(&mut self, node: &Node) -> Result<u64> {
        match &node.op {
            Op::Constant(scalar) => Ok(*scalar),
            Op::Binary(operator, left, right) => {
                operator.apply(left.ty.dtype().unwrap_or(DType::U64), self.scalar(left)?, self.scalar(right)?)
            }
            Op::Convert(inner) => Ok(convert(&inner.ty, &node.ty, self.scalar(inner)?)),
            Op::Choice { condition, then, otherwise } => {
                let chosen = if self.scalar(condition)? != 0 { then } else { otherwise };
                self.scalar(chosen)
            }
            Op::Shared(inner) => self.scalar(inner),
            Op::Both { first, second, gives_first } => {
                let both = [self.scalar(first)?, self.scalar(second)?];
                Ok(both[usize::from(!gives_first)])
            }
            Op::SizeOf(ty) => self.size_of(ty),
            Op::AddressOf(inner) => match self.place(inner)? {
                Place { bits: Some(_), .. } => Err(Error::Value("a bit-field or a mask's lane has no address".into())),
                Place { storage: Storage::Missing(why), .. } => Err(Error::Unavailable { name: variable(inner), why }),
                place => place.address().ok_or_else(|| {
                    Error::Value(format!("`{}` is not in memory here, so it has no address", variable(inner)))
                }),
            },
            Op::Assign(left, right) => {
                let (place, scalar) = (self.place(left)?, self.scalar(right)?);
                self.store(&left.ty, &place, scalar)
                    .and_then(|()| self.load(&left.ty, &place))
                    .map_err(|error| blame(left, error))
            }
            Op::Variable(_, locator) => {
                let place = self.symbols.locate(locator, self.context)?;
                self.load(&node.ty, &place).map_err(|error| blame(node, error))
            }
            _ => {
                let place = self.place(node)?;
                self.load(&node.ty, &place).map_err(|error| blame(node, error))
            }
        }
    }
}

/// The variable that a place is part of.
fn variable(node: &Node) -> String {
    match &node.op {
        Op::Variable(name, _) => name.to_string(),
        Op::Member { record: whole, .. } | Op::Element { array: whole, .. } => variable(whole),
        Op::Shared(inner) => variable(inner),
        _ => String::new(),
    }
}

#[cold]
fn blame(node: &Node, error: Error) -> Error {
    match error {
        Error::Unavailable { name, why } if name.is_empty() => Error::Unavailable { name: variable(node), why },
        other => other,
    }
}
