//! Slices: all that some values depend on, through data, addresses and the branches that guarded them.
//!
//! The debugger replays a stretch of the past onto a [`Tape`]. A [`Slicer`] then reads that tape backwards, and keeps
//! the set of bits whose writers it still seeks. Each writer that it finds becomes a node of the [`Slice`], and its
//! operands are sought in turn. The debugger repeats this with ever earlier stretches.
//!
//! This module knows no symbols, and does not judge which node is at fault.

mod contrast;
mod formula;
mod graph;
mod guards;
mod number;
mod recompute;
mod slicer;
mod tape;
mod wants;
mod writes;

pub use contrast::{Departure, Naming, departures};
pub use graph::{Node, NodeId, Role, Site, SiteId, Slice};
pub use guards::Guards;
pub use number::{Real, Sign};
pub use recompute::{Loss, Recomputed, Remedy, recompute};
pub use slicer::Slicer;
pub use tape::Tape;
