//! Emits with AVX2 the commonest lane-wise instructions, and the reductions of floats.

#[macro_use]
mod chunk;
mod formulas;
mod lanes;
mod reduce;

pub use chunk::SCALAR;
pub use formulas::can_compute;
pub use lanes::LaneLoop;
pub use reduce::reduce_floats;
