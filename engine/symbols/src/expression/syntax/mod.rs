//! Reads the text of an expression. It leaves the meaning of each piece to the `semantics` module.

pub(super) mod cursor;
mod lexer;
pub(super) mod parser;
pub(super) mod type_name;
