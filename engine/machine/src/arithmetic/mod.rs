//! The guest's number types and floating-point arithmetic, and access to the host's SIMD units.
//!
//! These modules know nothing of instructions, cores or memory.

pub(crate) mod float;
pub(crate) mod lane;
pub(crate) mod simd;
