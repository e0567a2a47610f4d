//! The script API in Rhai.
//!
//! This crate only converts values and reports errors. It builds its bindings from the API's declaration, so it must
//! not know any one function of the API.
// Rhai marks `on_var` and stored contexts as deprecated to say that they may change, not that they will go.
#![allow(deprecated)]

mod bindings;
mod errors;
mod explain;
mod interpreter;
mod modules;
mod tracked;
mod values;

pub use interpreter::Interpreter;
