//! Gives meaning to the pieces of an expression: it resolves names, checks types and builds the nodes.
//!
//! This module never sees the text, so its errors have no position until the parser gives them one.

pub(super) mod casts;
pub(super) mod conversions;
pub(super) mod members;
pub(crate) mod registers;
pub(super) mod resolver;
pub(super) mod typing;
pub(super) mod variables;
