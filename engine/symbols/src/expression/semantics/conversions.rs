//! C's implicit conversions between numbers. They depend on the operands alone, and need no debug information.

use std::rc::Rc;

use kscript_tensor::DType;

use crate::base::error::Result;
use crate::expression::arithmetic::Operator;
use crate::expression::node::{Node, Op};
use crate::types::model::{Kind, Type};

/// Converts a scalar to another scalar type. The result is never an lvalue.
pub(super) fn converted(node: Node, ty: Rc<Type>) -> Node {
    let is_same_number = matches!((&node.ty.kind, &ty.kind), (Kind::Number(from), Kind::Number(to)) if from == to);
    if is_same_number && !node.has_place() {
        Node { ty, op: node.op }
    } else {
        Node { ty, op: Op::Convert(node.into()) }
    }
}

/// Converts both operands to a dtype, and applies an operator to them.
pub(super) fn operation(operator: Operator, dtype: DType, left: Node, right: Node) -> Node {
    // An operand that has the dtype already costs no conversion at each stop.
    let operand =
        |node: Node| Box::new(if node.ty.dtype() == Some(dtype) { node } else { converted(node, Type::number(dtype)) });
    let ty = if matches!(operator, Operator::Compare(_)) { Type::boolean() } else { Type::number(dtype) };
    Node { ty, op: Op::Binary(operator, operand(left), operand(right)) }
}

/// Fails for a variable that has only a symbol. Nothing says whether it is a number, a pointer or an array, and a guess
/// would give a plausible wrong value.
pub(super) fn check_typed(node: &Node) -> Result<()> {
    if node.ty.is_untyped() {
        return Err(node.type_error("needs a cast, as in `(int)count`, `(float[8])table` or `*(char **)&name`"));
    }
    Ok(())
}

/// Returns a scalar's dtype after the integer promotions, and fails for any other node. Small floats become `float`.
pub(super) fn promoted(node: &Node) -> Result<DType> {
    check_typed(node)?;
    let Some(dtype) = node.ty.dtype() else {
        let has_lanes = matches!(node.ty.kind, Kind::Array { .. } | Kind::Mask(_));
        return Err(node.type_error(if has_lanes {
            "is not a number: choose a lane, as in `[0]`"
        } else {
            "is not a number"
        }));
    };
    let is_narrow_field =
        matches!(&node.op, Op::Member { route, .. } if route.bit_field.is_some_and(|field| field.width < 32));
    Ok(match dtype {
        DType::F16 | DType::Bf16 => DType::F32,
        _ if !dtype.is_float() && (dtype.size() < 4 || is_narrow_field) => DType::I32,
        _ => dtype,
    })
}

/// Returns an integer's dtype after the integer promotions, and fails for any other node.
pub(super) fn promoted_integer(node: &Node) -> Result<DType> {
    let dtype = promoted(node)?;
    if dtype.is_float() { Err(node.type_error("is not an integer")) } else { Ok(dtype) }
}

/// Returns the dtype that the usual arithmetic conversions give two operands. A float wins over an integer, then a
/// wider type over a narrower, and then an unsigned one over a signed.
pub(super) fn common_dtype(left: &Node, right: &Node) -> Result<DType> {
    let rank = |dtype: &DType| (dtype.is_float(), dtype.size(), !dtype.is_signed());
    Ok(std::cmp::max_by_key(promoted(left)?, promoted(right)?, rank))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_arithmetic_conversions_are_cs() {
        use DType::*;
        for (left, right, common) in
            [(U8, U16, I32), (I32, U32, U32), (U32, I64, I64), (U64, F16, F32), (F32, F64, F64)]
        {
            assert_eq!(
                common_dtype(&Node::constant(left, 0), &Node::constant(right, 0)),
                Ok(common),
                "{left} and {right}"
            );
        }
    }

    #[test]
    fn a_variable_with_only_a_symbol_is_no_operand() {
        let error = promoted(&Node::int(0).viewed_as(Type::untyped(4))).unwrap_err();
        assert!(error.to_string().starts_with("a `variable of unknown type` needs a cast"), "{error}");
    }
}
