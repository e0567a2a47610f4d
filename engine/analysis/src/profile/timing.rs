//! The parameters of the timing model, which `book/src/profiling.md` sets out.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timing {
    pub scalar_cycles: u64,
    pub global_latency: u64,
    pub vector_lanes: u64,
    pub vector_startup: u64,
    pub strided_lanes: u64,
    pub dma_latency: u64,
    pub dma_bandwidth: u64,
    pub dma_core_bandwidth: u64,
    pub sync_latency: u64,
    /// By mnemonic, by its part before the first dot, or [`Self::CUSTOM`].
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
    /// What stands for the mnemonic of an instruction that a hook has taken.
    pub const CUSTOM: &str = "custom";
    pub const LANE_BITS: u64 = 32;

    pub(super) fn weight(&self, mnemonic: &str) -> u64 {
        let stem = mnemonic.split('.').next().unwrap_or(mnemonic);
        self.weights.get(mnemonic).or(self.weights.get(stem)).copied().unwrap_or(1)
    }

    /// For which a transfer takes up its pipe, on a device of so many cores.
    pub(super) fn streaming(&self, bytes: u64, cores: u64) -> u64 {
        (bytes * cores).div_ceil(self.dma_bandwidth).max(bytes.div_ceil(self.dma_core_bandwidth))
    }

    /// The bytes that one DMA pipe moves in a cycle.
    pub fn share(&self, cores: u64) -> f64 {
        (self.dma_bandwidth as f64 / cores as f64).min(self.dma_core_bandwidth as f64)
    }
}
