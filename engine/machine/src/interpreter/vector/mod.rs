//! The vector instructions.
//!
//! Each opcode has a *kernel* for each element width (SEW) at which it exists. A kernel only computes the active lanes.
//! What all vector instructions share happens once, in [`enter`]: the checks of legality, `vstart` and the agnostic
//! lanes.

mod access;
pub(crate) mod agnostic;
pub(super) mod configure;
mod cross_lane;
mod crypto;
mod entry;
mod groups;
mod kernel;
mod lanewise;
mod mask_runs;
mod operands;

pub(crate) use entry::enter;
pub(crate) use groups::Group;
pub use mask_runs::mask_runs;
pub(crate) use operands::operands;
pub use operands::{Lanes, Operands};
