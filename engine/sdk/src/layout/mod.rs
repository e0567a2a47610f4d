//! Lays a program's variables out with an unused gap around each, so that the checks can see an overrun.
//!
//! This module reads object files and writes linker scripts. It runs no tool.

pub(crate) mod gaps;
pub(crate) mod objects;
pub(crate) mod script;
pub(crate) mod spread;
