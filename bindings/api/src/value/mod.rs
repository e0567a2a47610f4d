//! A script's values in the terms of no language, and their conversions to Rust's types and to JSON.
//!
//! This module must not know an interpreter, or which functions the API has.

pub(crate) mod convert;
mod copies;
pub(crate) mod json;
mod model;
pub(crate) mod object;

pub use convert::FromValue;
pub use copies::{CopyBudget, MAX_DEPTH, SLOT_SIZE, too_deep};
pub use model::{Callback, Fields, TrackedTable, Value};
pub use object::{Class, FrameRef, Object};
