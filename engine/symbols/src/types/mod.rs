//! The program's types: what they are, how they are read from DWARF, and how a record's members are laid out.
//!
//! This module reads no value, and knows nothing of the calling convention or of expressions.

pub(crate) mod layout;
pub(crate) mod model;
pub(crate) mod offsets;
pub(crate) mod reader;
mod records;
pub(crate) mod standard_library;
mod vectors;
