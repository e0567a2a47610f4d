//! Taint propagation: how undefined bits, and the bits of NaNs and infinities, flow from register to register.
//!
//! The rules here need no formula for each instruction. Where they must be exact, they run the instruction on other
//! values of its tainted bits and see which bits of the result change. They must not know memory, checks or reports.

mod division;
mod flags;
mod float;
mod footprint;
mod integer;
mod layout;
mod square_root;
mod trials;
mod vector;
mod vector_float;

pub(crate) use division::{lanes_divided_by_zero, taint_scalar_quotient, taint_vector_quotient};
pub(crate) use flags::propagate_csr;
pub(crate) use float::ScalarFloats;
pub(crate) use footprint::{Footprint, Footprints};
pub(crate) use integer::{dependent_bits, propagate_integer};
pub(crate) use layout::{Layout, Layouts};
pub(crate) use square_root::SquareRootGuard;
pub(crate) use vector::propagate_vector;
pub(crate) use vector_float::VectorFloats;
