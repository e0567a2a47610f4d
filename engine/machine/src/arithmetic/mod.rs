//! The guest's number types, floating-point arithmetic and cryptography, and access to the host's SIMD units.
//!
//! These modules know nothing of instructions, cores or memory.

pub(crate) mod crypto;
pub(crate) mod float;
pub(crate) mod lane;
pub(crate) mod simd;
