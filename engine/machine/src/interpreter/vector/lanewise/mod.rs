//! The instructions in which each lane of the result depends only on the same lane of the operands.
//!
//! Such an instruction states only a formula for one lane, in [`integer`] or [`float`]. The macros of `formula` turn
//! that into kernels, which run the shared [`loops`].

mod fixed;
pub(super) mod float;
mod formula;
pub(super) mod integer;
pub(super) mod loops;
