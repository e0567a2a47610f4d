//! Builds casts, and the assignments that imply them. It has C's casts, those between a class and its bases, and GDB's
//! to an array or a struct. It knows nothing of an object's dynamic type.

use std::rc::Rc;

use kscript_tensor::DType;

use super::conversions::converted;
use super::typing::Typing;
use crate::base::error::{Error, Result};
use crate::expression::arithmetic::Operator;
use crate::expression::node::{Keep, Node, Op};
use crate::types::layout::{Route, route_to_base};
use crate::types::model::{Kind, Type};

/// Builds `(ty)node`.
pub(in crate::expression) fn cast(typing: Typing, node: Node, ty: Rc<Type>) -> Result<Node> {
    if let Kind::Pointer { target, is_reference: true, .. } = &ty.kind {
        let pointer = cast(typing, typing.address_of(node)?, typing.pointer_to(target.clone()))?;
        return typing.dereference(pointer);
    }
    if let Some(route) = route_between_classes(typing, &node, &ty)? {
        return move_pointer(typing, node, route, ty);
    }
    if ty.dtype().is_some() {
        return typing.convert(node, ty);
    }
    if node.ty.is_untyped() && !matches!(ty.kind, Kind::Void) {
        return Ok(node.viewed_as(ty));
    }
    // An object may become one of its bases. As in GDB, any other array or struct is the same bytes seen as that type.
    let route = route_to_base(typing.program().types(), &node.ty, &ty)?.unwrap_or_default();
    if matches!(ty.kind, Kind::Array { .. } | Kind::Record { .. }) && node.has_place() {
        Ok(node.part(route, ty))
    } else {
        Err(node.type_error(&format!("cannot become a `{}`", ty.name)))
    }
}

/// Builds `reinterpret_cast<ty>(node)`, which never moves a pointer.
pub(in crate::expression) fn reinterpret(typing: Typing, node: Node, ty: Rc<Type>) -> Result<Node> {
    let node = if node.is_pointer() { converted(node, typing.pointer_to(Type::void())) } else { node };
    cast(typing, node, ty)
}

/// Builds `left = right`.
pub(in crate::expression) fn assign(typing: Typing, left: Node, right: Node) -> Result<Node> {
    if !left.has_place() {
        return Err(Error::Value("only a variable, a part of one or a register can be assigned to".into()));
    }
    if left.ty.dtype().is_none() {
        return Err(left.type_error("cannot be assigned to as a whole: assign to its parts"));
    }
    let ty = if matches!(left.ty.kind, Kind::FloatRegister) { Type::number(DType::F64) } else { left.ty.clone() };
    let right = cast(typing, right, ty.clone())?;
    Ok(Node { ty, op: Op::Assign(left.into(), right.into()) })
}

/// Builds `left += right` and its like. [`Keep::First`] gives the old value, as `left++` does.
pub(in crate::expression) fn update(
    typing: Typing,
    operator: Operator,
    left: Node,
    right: Node,
    result: Keep,
) -> Result<Node> {
    // The left side is evaluated more than once.
    if left.assigns() {
        return Err(Error::Value("the left side of an assignment cannot contain another assignment".into()));
    }
    let left = Rc::new(left);
    let new = assign(typing, Node::shared(&left), typing.binary(operator, Node::shared(&left), right)?)?;
    match result {
        Keep::First => typing.sequence(Node::shared(&left), new, Keep::First),
        Keep::Second => Ok(new),
    }
}

/// Finds the route by which a cast moves a pointer from a class to its base, or back. Any other cast gives `None`.
fn route_between_classes(typing: Typing, pointer: &Node, ty: &Type) -> Result<Option<Route>> {
    let (Some(from), Some(to)) = (pointer.ty.pointee(), ty.pointee()) else { return Ok(None) };
    let types = typing.program().types();
    if let Some(upwards) = route_to_base(types, from, to)? {
        return Ok(Some(upwards));
    }
    let Some(upwards) = route_to_base(types, to, from)? else { return Ok(None) };
    if upwards.has_virtual_base() {
        return Err(pointer.type_error(&format!("points at a virtual base, so it cannot become a `{}`", ty.name)));
    }
    Ok(Some(Route { offset: upwards.offset.wrapping_neg(), ..upwards }))
}

/// Moves a pointer along a route, unless the pointer is null.
fn move_pointer(typing: Typing, pointer: Node, route: Route, ty: Rc<Type>) -> Result<Node> {
    let pointer = Rc::new(pointer);
    // Only the part's address is used, so its type does not matter.
    let part = typing.dereference(Node::shared(&pointer))?.part(route, Type::void());
    let moved = Node { ty: ty.clone(), op: Op::AddressOf(part.into()) };
    typing.conditional(Node::shared(&pointer), moved, Node { ty, op: Op::Constant(0) })
}
