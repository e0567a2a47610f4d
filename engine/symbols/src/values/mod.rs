//! Reads, writes and shows the typed values of a stopped frame, and converts them to and from plain data.
//!
//! This module knows nothing of C expressions, so it is told how to open a standard container.

pub(crate) mod accessor;
pub(crate) mod data;
pub(crate) mod encode;
pub(crate) mod locator;
pub(crate) mod path;
mod quad;
pub(crate) mod scalar;
pub(crate) mod stack_objects;
pub(crate) mod text;
pub(crate) mod unpack;
pub(crate) mod value;
