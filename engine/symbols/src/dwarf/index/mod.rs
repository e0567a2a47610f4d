//! Indexes each unit's tree of entries, so that functions, calls and names can be found without walking it again.
//!
//! This module records where things are. It reads no types, locations or lines.

pub(crate) mod block;
pub(crate) mod program;
pub(crate) mod scope;
pub(crate) mod unit;
mod walk;
