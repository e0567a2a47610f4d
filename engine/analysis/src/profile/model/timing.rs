//! The parameters of the timing model, which a script may set. They must not know any core's state.

use std::collections::BTreeMap;

/// The parameters of the timing model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timing {
    /// The cycles that an instruction takes on the scalar pipe.
    pub scalar_cycles: u64,
    /// The further cycles of a load from global memory.
    pub global_latency: u64,
    /// The number of lanes of [`Self::LANE_BITS`] that the vector pipe works on in a cycle.
    pub vector_lanes: u64,
    /// The cycles that a vector instruction takes besides those for its lanes.
    pub vector_startup: u64,
    /// The number of elements that a strided or indexed access moves in a cycle.
    pub strided_lanes: u64,
    /// The cycles that a transfer takes besides those for its bytes.
    pub dma_latency: u64,
    /// The bytes that the transfers of all the cores move in a cycle, in each direction.
    pub dma_bandwidth: u64,
    /// The most bytes that one core's transfers move in a cycle, in each direction.
    pub dma_core_bandwidth: u64,
    /// The cycles from a signal, or from the last arrival at a barrier, until a waiting core goes on.
    pub sync_latency: u64,
    /// Factors for the cycles of instructions. A key is a mnemonic, its part before the first dot, or [`Self::CUSTOM`].
    pub weights: BTreeMap<String, u64>,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            scalar_cycles: 1,
            global_latency: 0,
            vector_lanes: 4,
            vector_startup: 1,
            strided_lanes: 1,
            dma_latency: 200,
            dma_bandwidth: 512,
            dma_core_bandwidth: 16,
            sync_latency: 20,
            weights: BTreeMap::new(),
        }
    }
}

impl Timing {
    /// The key in `weights` for an instruction that a hook has taken over.
    pub const CUSTOM: &str = "custom";
    /// The width of one of the vector pipe's lanes.
    pub const LANE_BITS: u64 = 32;

    /// Returns the weight for the first of these names that has one.
    pub(super) fn weight(&self, names: &[&str]) -> u64 {
        names.iter().find_map(|&name| self.weights.get(name)).copied().unwrap_or(1)
    }

    /// Returns the cycles for which a transfer takes up its pipe, on a device with `cores` cores.
    pub(super) fn streaming_cycles(&self, bytes: u64, cores: u64) -> u64 {
        (bytes * cores).div_ceil(self.dma_bandwidth).max(bytes.div_ceil(self.dma_core_bandwidth))
    }

    /// Returns the bytes that one DMA pipe moves in a cycle, on a device with `cores` cores.
    pub fn share(&self, cores: u64) -> f64 {
        (self.dma_bandwidth as f64 / cores as f64).min(self.dma_core_bandwidth as f64)
    }
}
