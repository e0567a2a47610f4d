//! C's rules for the type of each operator, and the conversions that they imply. This module resolves no names.

use std::rc::Rc;

use super::conversions::{check_typed, common_dtype, converted, operation, promoted, promoted_integer};
use crate::base::error::{Error, Result};
use crate::expression::arithmetic::{Comparison, Operator};
use crate::expression::evaluate;
use crate::expression::node::{Keep, Node, Op};
use crate::program::Program;
use crate::types::model::{Kind, Length, Type};
use crate::types::standard_library::is_smart_pointer;

/// The result of looking inside a standard container or a smart pointer.
pub(in crate::expression) struct Opened {
    /// This is an array of a container's elements, or a smart pointer's plain one. Any other node is unchanged.
    pub node: Node,
    /// Only a container has this, which gives its number of elements.
    pub count: Option<Rc<Node>>,
}

/// Looks inside a container. The layouts are themselves expressions, so this comes from the layer above the parser.
type Open = fn(&Rc<Program>, Node) -> Opened;

/// Builds the node for each operator from its operands, or says why their types do not allow it.
#[derive(Clone, Copy)]
pub(in crate::expression) struct Typing<'a> {
    program: &'a Rc<Program>,
    open: Open,
}

impl<'a> Typing<'a> {
    pub fn new(program: &'a Rc<Program>, open: Open) -> Self {
        Self { program, open }
    }

    pub fn program(&self) -> &'a Rc<Program> {
        self.program
    }

    pub fn pointer_to(&self, target: Rc<Type>) -> Rc<Type> {
        Type::pointer(target, self.program.xlen())
    }

    pub fn size_type(&self) -> Rc<Type> {
        Type::new("size_t", Kind::Number(self.program.xlen().unsigned()))
    }

    pub fn open(&self, node: Node) -> Opened {
        (self.open)(self.program, node)
    }

    /// Turns a smart pointer into the plain one. Any other node is returned as it is.
    pub fn unwrap_pointer(&self, node: Node) -> Node {
        if is_smart_pointer(&node.ty) { self.open(node).node } else { node }
    }

    /// Turns an array, a function or a smart pointer into a plain pointer, as happens when it is used as a value.
    pub fn decay(&self, node: Node) -> Node {
        let node = self.unwrap_pointer(node);
        let target = match &node.ty.kind {
            // A vector is a value in C, and not an array.
            Kind::Array { element, count } if !count.is_lanes() && !node.ty.is_untyped() => element.clone(),
            Kind::Function => node.ty.clone(),
            _ => return node,
        };
        Node { ty: self.pointer_to(target), op: Op::AddressOf(node.into()) }
    }

    /// Converts a scalar, or what decays to one, to a scalar type.
    pub fn convert(&self, node: Node, ty: Rc<Type>) -> Result<Node> {
        // A variable that has only a symbol is taken to hold the number that it is used as.
        if node.ty.is_untyped() && ty.pointee().is_none() {
            return Ok(node.viewed_as(ty));
        }
        let node = self.decay(node);
        promoted(&node)?;
        Ok(converted(node, ty))
    }

    pub fn size_of(&self, ty: Rc<Type>) -> Node {
        Node { ty: self.size_type(), op: ty.fixed_size().map_or(Op::SizeOf(ty), Op::Constant) }
    }

    /// Builds `&node`.
    pub fn address_of(&self, node: Node) -> Result<Node> {
        if !node.has_place() {
            return Err(Error::Value("only a variable, or a part of one, has an address".into()));
        }
        Ok(Node { ty: self.pointer_to(node.ty.clone()), op: Op::AddressOf(node.into()) })
    }

    /// Builds `*node`.
    pub fn dereference(&self, node: Node) -> Result<Node> {
        // Indexing also reaches an array that is not in memory.
        if matches!(node.ty.kind, Kind::Array { .. }) {
            return self.index(node, Node::int(0));
        }
        let node = self.decay(node);
        match node.ty.pointee() {
            Some(target) if matches!(target.kind, Kind::Void) => {
                Err(node.type_error("points at no type: cast it first"))
            }
            Some(target) => Ok(Node { ty: target.clone(), op: Op::Dereference(node.into()) }),
            None => Err(node.type_error("is not a pointer")),
        }
    }

    /// Builds `!node`.
    pub fn not(&self, node: Node) -> Result<Node> {
        self.binary(Operator::Compare(Comparison::Equal), node, Node::int(0))
    }

    /// Builds `~node`.
    pub fn complement(&self, node: Node) -> Result<Node> {
        let node = self.decay(node);
        Ok(operation(Operator::Xor, promoted_integer(&node)?, node, Node::int(-1)))
    }

    /// Builds `+node` or `-node`, for a `sign` of 1 or -1. Multiplying, unlike subtracting from zero, also negates a
    /// zero.
    pub fn with_sign(&self, sign: i32, node: Node) -> Result<Node> {
        let node = self.decay(node);
        Ok(operation(Operator::Multiply, promoted(&node)?, node, Node::int(sign)))
    }

    pub fn binary(&self, operator: Operator, left: Node, right: Node) -> Result<Node> {
        let (left, right) = (self.decay(left), self.decay(right));
        let xlen = self.program.xlen();
        match (operator, left.ty.pointee().cloned(), right.is_pointer()) {
            (Operator::Subtract, Some(element), true) => {
                let bytes = operation(operator, xlen.unsigned(), left, right);
                Ok(operation(Operator::Divide, xlen.signed(), bytes, self.size_of(element)))
            }
            (Operator::Add, None, true) => self.binary(operator, right, left),
            (Operator::Add | Operator::Subtract, Some(element), false) => {
                promoted_integer(&right)?;
                let ty = left.ty.clone();
                let bytes = operation(Operator::Multiply, xlen.unsigned(), right, self.size_of(element));
                Ok(Node { ty, op: operation(operator, xlen.unsigned(), left, bytes).op })
            }
            (Operator::ShiftLeft | Operator::ShiftRight, ..) => {
                promoted_integer(&right)?;
                Ok(operation(operator, promoted_integer(&left)?, left, right))
            }
            (Operator::Remainder | Operator::And | Operator::Or | Operator::Xor, ..) => {
                promoted_integer(&left)?;
                promoted_integer(&right)?;
                Ok(operation(operator, common_dtype(&left, &right)?, left, right))
            }
            _ => Ok(operation(operator, common_dtype(&left, &right)?, left, right)),
        }
    }

    /// Builds `left && right`.
    pub fn and(&self, left: Node, right: Node) -> Result<Node> {
        self.branch(left, self.convert(right, Type::boolean())?, Node::boolean(false))
    }

    /// Builds `left || right`.
    pub fn or(&self, left: Node, right: Node) -> Result<Node> {
        self.branch(left, Node::boolean(true), self.convert(right, Type::boolean())?)
    }

    /// Builds `condition ? then : otherwise`.
    pub fn conditional(&self, condition: Node, then: Node, otherwise: Node) -> Result<Node> {
        let (then, otherwise) = (self.decay(then), self.decay(otherwise));
        let dtype = common_dtype(&then, &otherwise)?;
        let ty = match (&then.ty.kind, &otherwise.ty.kind) {
            (Kind::Pointer { .. }, _) | (Kind::Boolean, Kind::Boolean) => then.ty.clone(),
            (_, Kind::Pointer { .. }) => otherwise.ty.clone(),
            _ => Type::number(dtype),
        };
        self.branch(condition, converted(then, ty.clone()), converted(otherwise, ty))
    }

    /// Builds a choice between two nodes that already have one type.
    fn branch(&self, condition: Node, then: Node, otherwise: Node) -> Result<Node> {
        let condition = self.convert(condition, Type::boolean())?.into();
        Ok(Node {
            ty: then.ty.clone(),
            op: Op::Conditional { condition, then: then.into(), otherwise: otherwise.into() },
        })
    }

    /// Builds a node that evaluates two scalars in order, and gives one of them.
    pub fn sequence(&self, first: Node, second: Node, result: Keep) -> Result<Node> {
        let (first, second) = (self.decay(first), self.decay(second));
        promoted(&first)?;
        promoted(&second)?;
        let ty = match result {
            Keep::First => first.ty.clone(),
            Keep::Second => second.ty.clone(),
        };
        Ok(Node { ty, op: Op::Sequence { first: first.into(), second: second.into(), result } })
    }

    /// Builds `base[index]`.
    pub fn index(&self, base: Node, index: Node) -> Result<Node> {
        promoted_integer(&index)?;
        check_typed(&base)?;
        let base = self.open(base).node;
        let ty = match &base.ty.kind {
            Kind::Array { element, .. } => element.clone(),
            Kind::Mask(_) => Type::boolean(),
            // Only a vector register of unknown contents is a record with no entry and no size.
            Kind::Record { size: 0, .. } if base.ty.record.is_none() => {
                return Err(base.type_error("has no fixed lane type here: choose one, as in `$v8.f32[0]`"));
            }
            Kind::Pointer { .. } => return self.dereference(self.binary(Operator::Add, base, index)?),
            _ => return Err(base.type_error("is not an array, a vector or a pointer")),
        };
        Ok(Node { ty, op: Op::Element { array: base.into(), index: index.into() } })
    }

    /// Builds GDB's `first@count`, which is an array of `count` elements that starts at `first`.
    pub fn repeat(&self, first: Node, count: Node) -> Result<Node> {
        promoted_integer(&count)?;
        if !first.has_place() {
            return Err(Error::Value("`@` needs an element in memory on its left, as in `p[0]@8`".into()));
        }
        let length = match count.op {
            Op::Constant(count) => Length::Fixed(count),
            _ => evaluate::as_length(self.program, Rc::new(count)),
        };
        let ty = Type::array(first.ty.clone(), length);
        Ok(first.viewed_as(ty))
    }
}
