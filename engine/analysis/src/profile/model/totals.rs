//! The figures that the model gives for one core. They are plain data, and must not know how they come about.

use super::reach::Reach;
use crate::profile::counts::Counts;
use crate::profile::timeline::{Pipe, Stall};

/// One core's totals over all its launches.
#[derive(Clone, Default)]
pub struct Core {
    pub counts: Counts,
    pub cycles: Cycles,
    pub reach: Reach,
    /// Whether any launch has had the core.
    pub has_run: bool,
}

/// A core's cycles, by what they went to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cycles {
    /// For each [`Pipe`], the cycles with an instruction or a transfer under way.
    pub busy: [u64; 4],
    /// The cycles in which the scalar pipe waited for the vector pipe.
    pub behind_vector: u64,
    /// The cycles of the scalar and vector pipes that went to the latency of global loads.
    pub loading: u64,
    /// For each [`Stall`], the cycles that the core was held up by it.
    pub stalled: [u64; 4],
    /// The cycles with a transfer under way in either direction.
    pub transferring: u64,
    /// The cycles in which the core stalled while a transfer was under way.
    pub exposed: u64,
    /// For the inward and the outward DMA pipe, the cycles in which bytes moved.
    pub streaming: [u64; 2],
    /// The cycles that other cores waited for this one.
    pub awaited: u64,
}

impl Cycles {
    /// Returns the cycles that the core would take with no other core to wait for.
    pub fn work(&self) -> u64 {
        self.busy[Pipe::Scalar as usize] + self.behind_vector + self.stalled[Stall::Dma as usize]
    }
}
