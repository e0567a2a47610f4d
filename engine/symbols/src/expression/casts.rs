//! Casts: C's, those between a class and its bases, and GDB's to an array or a struct.

use std::rc::Rc;

use super::typing::{check_typed, converted, promoted, refuse, target};
use super::{Node, Op};
use crate::members::Route;
use crate::{Kind, Result, Symbols, Type};

impl Symbols {
    pub(super) fn cast(&self, node: Node, ty: Rc<Type>) -> Result<Node> {
        if let Kind::Pointer { target, is_reference: true, .. } = &ty.kind {
            let pointer = self.cast(self.unary("&", node)?, self.pointer_to(target.clone(), "*"))?;
            return self.unary("*", pointer);
        }
        if let Some((from, Kind::Pointer { target: to, .. })) = target(&node).map(|from| (from, &ty.kind))
            && let Some(moved) =
                self.base(&from, to)?.map(|route| (route, true)).or(self.base(to, &from)?.map(|route| (route, false)))
        {
            return self.cast_between_classes(node, ty, moved);
        }
        if check_typed(&node).is_err() && !matches!(ty.kind, Kind::Pointer { .. } | Kind::Void) {
            return Ok(Node { ty, op: Op::Member { record: node.into(), route: Route::default() } });
        }
        if ty.dtype().is_none() {
            let route = self.base(&node.ty, &ty)?.unwrap_or_default();
            // GDB's extension: the same bytes, seen as an array or a struct.
            let is_aggregate = matches!(ty.kind, Kind::Array { .. } | Kind::Record { .. });
            return match is_aggregate && node.has_place() {
                true => Ok(Node { ty, op: Op::Member { record: node.into(), route } }),
                false => refuse(&node, &format!("cannot become a `{}`", ty.name)),
            };
        }
        let node = self.decayed(node);
        promoted(&node)?;
        Ok(converted(node, ty))
    }

    /// As `reinterpret_cast`, which moves no pointer.
    pub(super) fn reinterpret(&self, node: Node, ty: Rc<Type>) -> Result<Node> {
        let node = if target(&node).is_some() { converted(node, self.void_pointer()) } else { node };
        self.cast(node, ty)
    }

    /// A base need not lie at the start of its class, so the pointer moves, unless it is null.
    fn cast_between_classes(&self, node: Node, ty: Rc<Type>, (mut route, to_base): (Route, bool)) -> Result<Node> {
        if !to_base && !route.through.is_empty() {
            return refuse(&node, &format!("points at a virtual base, so it cannot become a `{}`", ty.name));
        }
        route.offset = if to_base { route.offset } else { route.offset.wrapping_neg() };
        let pointer = Rc::new(node);
        let part = Node {
            ty: pointer.ty.clone(),
            op: Op::Member { record: self.unary("*", Node::shared(&pointer))?.into(), route },
        };
        let moved = Node { ty: ty.clone(), op: Op::AddressOf(part.into()) };
        self.choice(Node::shared(&pointer), moved, Node { ty, op: Op::Constant(0) })
    }
}
