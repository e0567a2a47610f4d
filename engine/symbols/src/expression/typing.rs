//! C's rules for the type of each operation, and the conversions that they imply.

use std::rc::Rc;

use super::arithmetic::Operator;
use super::{Node, Op};
use crate::members::Route;
use crate::types::{Count, Length, UNTYPED};
use crate::{DType, Error, Kind, Result, Scope, Symbols, Type};

pub(super) fn refuse<T>(node: &Node, why: &str) -> Result<T> {
    Err(Error::Value(format!("a `{}` {why}", node.ty.name)))
}

pub(super) fn constant(dtype: DType, scalar: u64) -> Node {
    Node { ty: Type::number(dtype), op: Op::Constant(scalar) }
}

pub(super) fn converted(node: Node, ty: Rc<Type>) -> Node {
    let same =
        node.ty.dtype() == ty.dtype() && matches!(node.ty.kind, Kind::Number(_)) && matches!(ty.kind, Kind::Number(_));
    if same && !node.has_place() { Node { ty, op: node.op } } else { Node { ty, op: Op::Convert(node.into()) } }
}

/// As an operand of type `dtype`, which costs nothing at a stop if it has that type already.
fn operand(node: Node, dtype: DType) -> Box<Node> {
    Box::new(if node.ty.dtype() == Some(dtype) { node } else { converted(node, Type::number(dtype)) })
}

fn operation(operator: Operator, dtype: DType, left: Node, right: Node) -> Node {
    let ty = if operator.compares() { Type::boolean() } else { Type::number(dtype) };
    Node { ty, op: Op::Binary(operator, operand(left, dtype), operand(right, dtype)) }
}

/// Nothing says whether such a variable is a number, a pointer or an array, and a guess would give a plausible wrong value.
pub(super) fn check_typed(node: &Node) -> Result<()> {
    match *node.ty.name == *UNTYPED {
        true => refuse(node, "needs a cast, as in `(int)count`, `(float[8])table` or `*(char **)&name`"),
        false => Ok(()),
    }
}

/// The integer promotions. Small floats are computed as `float`.
pub(super) fn promoted(node: &Node) -> Result<DType> {
    let is_narrow_field = matches!(node.op, Op::Member { route: Route { bits: Some((_, ..32)), .. }, .. });
    check_typed(node)?;
    match node.ty.dtype() {
        None if matches!(node.ty.kind, Kind::Array { .. } | Kind::Mask(_)) => {
            refuse(node, "is not a number: choose a lane, as in `[0]`")
        }
        None => refuse(node, "is not a number"),
        Some(dtype) if dtype.is_float() => Ok(if dtype.size() < 4 { DType::F32 } else { dtype }),
        Some(dtype) => Ok(if dtype.size() < 4 || is_narrow_field { DType::I32 } else { dtype }),
    }
}

/// The usual arithmetic conversions.
fn common(left: &Node, right: &Node) -> Result<DType> {
    let rank = |dtype: &DType| (dtype.is_float(), dtype.size(), !dtype.is_signed());
    Ok(std::cmp::max_by_key(promoted(left)?, promoted(right)?, rank))
}

fn whole(node: &Node) -> Result<DType> {
    match promoted(node)? {
        dtype if dtype.is_float() => refuse(node, "is not an integer"),
        dtype => Ok(dtype),
    }
}

pub(super) fn target(node: &Node) -> Option<Rc<Type>> {
    if let Kind::Pointer { target, .. } = &node.ty.kind { Some(target.clone()) } else { None }
}

impl Symbols {
    /// A reference stands for what it refers to.
    pub(super) fn referent(&self, node: Node) -> Node {
        match &node.ty.kind {
            Kind::Pointer { target, is_reference: true, .. } => {
                Node { ty: target.clone(), op: Op::Dereference(node.into()) }
            }
            _ => node,
        }
    }

    /// An array or a function, used as a value, is a pointer.
    pub(super) fn decayed(&self, node: Node) -> Node {
        let node = self.unwrapped(node);
        let target = match &node.ty.kind {
            _ if check_typed(&node).is_err() => return node,
            // A vector is a value in C, not an array.
            Kind::Array { count: Count(Length::Lanes(_)), .. } => return node,
            Kind::Array { element, .. } => element.clone(),
            Kind::Function => node.ty.clone(),
            _ => return node,
        };
        Node { ty: self.pointer_to(target, "*"), op: Op::AddressOf(node.into()) }
    }

    pub(super) fn size_of(&self, ty: Rc<Type>) -> Node {
        let op = ty.fixed_size().map_or(Op::SizeOf(ty), Op::Constant);
        Node { ty: Type::new("size_t", Kind::Number(self.address_dtype())), op }
    }

    pub(super) fn both(&self, first: Node, second: Node, gives_first: bool) -> Result<Node> {
        let (first, second) = (self.decayed(first), self.decayed(second));
        promoted(&first).and(promoted(&second))?;
        let ty = if gives_first { first.ty.clone() } else { second.ty.clone() };
        Ok(Node { ty, op: Op::Both { first: first.into(), second: second.into(), gives_first } })
    }

    /// The methods of a standard container that only look.
    pub(super) fn method(&self, container: Node, name: &str) -> Result<Node> {
        let container = if target(&container).is_some() { self.unary("*", container)? } else { container };
        let is_class = container.ty.record.is_some();
        let contents = self.opened(container);
        let count = match &contents.ty.kind {
            Kind::Pointer { .. } if name == "get" => return Ok(contents),
            Kind::Array { count: Count(Length::Expression(count)), .. }
            | Kind::Mask(Count(Length::Expression(count)))
                if is_class =>
            {
                converted(Node::shared(count), Type::new("size_t", Kind::Number(self.address_dtype())))
            }
            _ => return Err(Error::Value("an expression cannot call a function".into())),
        };
        match name {
            "size" | "length" => Ok(count),
            "empty" => self.unary("!", count),
            "data" | "c_str" => Ok(self.decayed(contents)),
            "front" => self.index(contents, constant(DType::I32, 0)),
            "back" => self.index(contents, self.binary(Operator::Subtract, count, constant(DType::I32, 1))?),
            _ => Err(Error::Value(
                "of a container's methods, an expression has only `size`, `empty`, `data`, `front` and `back`".into(),
            )),
        }
    }

    pub(super) fn unary(&self, sign: &str, node: Node) -> Result<Node> {
        if sign == "&" {
            return match node.has_place() {
                true => Ok(Node { ty: self.pointer_to(node.ty.clone(), "*"), op: Op::AddressOf(node.into()) }),
                false => Err(Error::Value("only a variable, or a part of one, has an address".into())),
            };
        }
        if sign == "*" && matches!(node.ty.kind, Kind::Array { .. }) {
            return self.index(node, constant(DType::I32, 0));
        }
        let node = self.decayed(node);
        match (sign, target(&node)) {
            ("*", Some(ty)) if matches!(ty.kind, Kind::Void) => refuse(&node, "points at no type: cast it first"),
            ("*", Some(ty)) => Ok(Node { ty, op: Op::Dereference(node.into()) }),
            ("*", None) => refuse(&node, "is not a pointer"),
            ("!", _) => self.binary(Operator::Equal, node, constant(DType::I32, 0)),
            ("~", _) => Ok(operation(Operator::Xor, whole(&node)?, node, constant(DType::I32, u64::MAX))),
            // Multiplying, unlike subtracting from zero, also turns a zero's sign.
            _ => Ok(operation(
                Operator::Multiply,
                promoted(&node)?,
                node,
                constant(DType::I32, if sign == "-" { u64::MAX } else { 1 }),
            )),
        }
    }

    pub(super) fn binary(&self, operator: Operator, left: Node, right: Node) -> Result<Node> {
        let (left, right, address) = (self.decayed(left), self.decayed(right), self.address_dtype());
        match (operator, target(&left), target(&right)) {
            (Operator::Subtract, Some(element), Some(_)) => {
                let signed = if address == DType::U32 { DType::I32 } else { DType::I64 };
                Ok(operation(
                    Operator::Divide,
                    signed,
                    operation(operator, address, left, right),
                    self.size_of(element),
                ))
            }
            (Operator::Add, None, Some(_)) => self.binary(operator, right, left),
            (Operator::Add | Operator::Subtract, Some(element), None) => {
                whole(&right)?;
                let (ty, bytes) =
                    (left.ty.clone(), operation(Operator::Multiply, address, right, self.size_of(element)));
                Ok(Node { ty, ..operation(operator, address, left, bytes) })
            }
            (Operator::ShiftLeft | Operator::ShiftRight, ..) => {
                whole(&right)?;
                Ok(operation(operator, whole(&left)?, left, right))
            }
            _ => {
                if matches!(operator, Operator::Remainder | Operator::And | Operator::Or | Operator::Xor) {
                    whole(&left).and(whole(&right))?;
                }
                Ok(operation(operator, common(&left, &right)?, left, right))
            }
        }
    }

    pub(super) fn logical(&self, both: bool, left: Node, right: Node) -> Result<Node> {
        let (right, decided) = (
            self.cast(right, Type::boolean())?.into(),
            Box::new(Node { ty: Type::boolean(), op: Op::Constant((!both).into()) }),
        );
        let (then, otherwise) = if both { (right, decided) } else { (decided, right) };
        Ok(Node {
            ty: Type::boolean(),
            op: Op::Choice { condition: self.cast(left, Type::boolean())?.into(), then, otherwise },
        })
    }

    pub(super) fn choice(&self, condition: Node, then: Node, otherwise: Node) -> Result<Node> {
        let (then, otherwise) = (self.decayed(then), self.decayed(otherwise));
        let dtype = common(&then, &otherwise)?;
        let ty = match (&then.ty.kind, &otherwise.ty.kind) {
            (Kind::Pointer { .. }, _) | (Kind::Boolean, Kind::Boolean) => then.ty.clone(),
            (_, Kind::Pointer { .. }) => otherwise.ty.clone(),
            _ => Type::number(dtype),
        };
        let (then, otherwise) = (converted(then, ty.clone()).into(), converted(otherwise, ty.clone()).into());
        Ok(Node { ty, op: Op::Choice { condition: self.cast(condition, Type::boolean())?.into(), then, otherwise } })
    }

    pub(super) fn assign(&self, left: Node, right: Node) -> Result<Node> {
        if !left.has_place() {
            return Err(Error::Value("only a variable, a part of one or a register can be assigned to".into()));
        }
        if left.ty.dtype().is_none() {
            return refuse(&left, "cannot be assigned to as a whole: assign to its parts");
        }
        let ty = if matches!(left.ty.kind, Kind::FloatRegister) { Type::number(DType::F64) } else { left.ty.clone() };
        let right = self.cast(right, ty.clone())?;
        Ok(Node { ty, op: Op::Assign(left.into(), right.into()) })
    }

    pub(super) fn index(&self, base: Node, index: Node) -> Result<Node> {
        whole(&index)?;
        check_typed(&base)?;
        let base = self.opened(base);
        let ty = match &base.ty.kind {
            Kind::Array { element, .. } => element.clone(),
            Kind::Mask(_) => Type::boolean(),
            Kind::Record { .. } if base.ty.record.is_none() && base.ty.fixed_size() == Some(0) => {
                return refuse(&base, "has no one type here: give its lanes one, as in `$v8.f32[0]`");
            }
            Kind::Pointer { .. } => return self.unary("*", self.binary(Operator::Add, base, index)?),
            _ => return refuse(&base, "is no array, vector or pointer"),
        };
        Ok(Node { ty, op: Op::Element { array: base.into(), index: index.into() } })
    }

    /// `.` and `->` are the same, as in GDB.
    pub(super) fn member_of(&self, base: Node, name: &str, scope: &Scope) -> Result<Node> {
        let is_own = self.find_field(&base.ty, name)?.is_some();
        let base = if is_own { base } else { self.unwrapped(base) };
        let record = if target(&base).is_some() || matches!(base.ty.kind, Kind::Array { .. }) {
            self.unary("*", base)?
        } else {
            base
        };
        match record.ty.kind {
            Kind::Record { .. } => {}
            Kind::Incomplete => return refuse(&record, &format!("has no known members: {}", crate::value::INCOMPLETE)),
            _ => return refuse(&record, "has no members"),
        }
        if self.find_field(&record.ty, name)?.is_none()
            && let Some(shared) = self.static_member(&record.ty, name, scope)?
        {
            return Ok(shared);
        }
        let field = self.field(&record.ty, name)?;
        Ok(self.referent(Node { ty: field.ty, op: Op::Member { record: record.into(), route: field.route } }))
    }

    pub(super) fn repeat(&self, first: Node, count: Node) -> Result<Node> {
        whole(&count)?;
        if !first.has_place() {
            return Err(Error::Value("`@` needs an element in memory on its left, as in `p[0]@8`".into()));
        }
        let length =
            if let Op::Constant(count) = count.op { Length::Fixed(count) } else { Length::Expression(Rc::new(count)) };
        Ok(Node {
            ty: Type::array(first.ty.clone(), length),
            op: Op::Member { record: first.into(), route: Route::default() },
        })
    }
}
