//! Builds the access to a member, and the few methods of standard containers that an expression can stand in for.

use super::conversions::converted;
use super::typing::{Opened, Typing};
use super::variables;
use crate::base::error::{Error, Result};
use crate::dwarf::index::scope::Scope;
use crate::expression::arithmetic::Operator;
use crate::expression::node::Node;
use crate::types::layout;
use crate::types::model::{INCOMPLETE, Kind};

/// Builds `base.name`. As in GDB, `.` and `->` mean the same.
pub(in crate::expression) fn member(typing: Typing, base: Node, name: &str, scope: &Scope) -> Result<Node> {
    let types = typing.program().types();
    // A smart pointer's own members come before those of what it points at.
    let is_own = layout::find_field(types, &base.ty, name)?.is_some();
    let base = if is_own { base } else { typing.unwrap_pointer(base) };
    let record = if matches!(base.ty.kind, Kind::Pointer { .. } | Kind::Array { .. }) {
        typing.dereference(base)?
    } else {
        base
    };
    match record.ty.kind {
        Kind::Record { .. } => {}
        Kind::Incomplete => return Err(record.type_error(&format!("has no known members: {INCOMPLETE}"))),
        _ => return Err(record.type_error("has no members")),
    }
    if layout::find_field(types, &record.ty, name)?.is_none()
        && let Some(member) = variables::static_member(typing.program(), &record.ty, name, scope)?
    {
        return Ok(member);
    }
    let field = layout::field(types, &record.ty, name)?;
    Ok(record.part(field.route, field.ty).referent())
}

/// Builds `base.name()`, for the methods of a standard container or a smart pointer that change nothing.
pub(in crate::expression) fn method(typing: Typing, base: Node, name: &str) -> Result<Node> {
    let container = if base.is_pointer() { typing.dereference(base)? } else { base };
    let Opened { node: contents, count } = typing.open(container);
    if name == "get" && contents.is_pointer() {
        return Ok(contents);
    }
    let count = converted(Node::shared(&count.ok_or_else(cannot_call)?), typing.size_type());
    match name {
        "size" | "length" => Ok(count),
        "empty" => typing.not(count),
        "data" | "c_str" => Ok(typing.decay(contents)),
        "front" => typing.index(contents, Node::int(0)),
        "back" => typing.index(contents, typing.binary(Operator::Subtract, count, Node::int(1))?),
        _ => Err(Error::Value(
            "the only container methods that an expression can call are `size`, `empty`, `data`, `front` and `back`"
                .into(),
        )),
    }
}

/// Makes the error for any other call. Looking at a program must never run it.
pub(in crate::expression) fn cannot_call() -> Error {
    Error::Value("an expression cannot call a function".into())
}
