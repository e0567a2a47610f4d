//! Compiles and evaluates C and C++ expressions. This module reaches a frame only through the `values` module.
//!
//! An expression is compiled once for a place in the program, with its names resolved and its types checked. It can
//! then be evaluated at every stop there. `syntax` reads the text and calls `semantics`, which builds a tree of `node`s
//! for `evaluate` to run.

mod arithmetic;
pub(crate) mod compiled;
pub(crate) mod completion;
pub(crate) mod containers;
mod evaluate;
mod node;
pub(crate) mod semantics;
mod syntax;
