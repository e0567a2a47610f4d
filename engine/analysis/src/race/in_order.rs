//! Chooses the stores that release, on a device where every store does: one with Ztso, or with in-order cores.
//!
//! A release costs a clock, which is too much for each element of an array. So a store instruction releases for its
//! first runs, and from then on only if it is known to set a flag. Its other stores pass on their core's last release.

use rustc_hash::FxHashMap;

/// How many times a store instruction releases before it is taken to write plain data.
const TRIAL_RUNS: u32 = 256;
const ALWAYS: u32 = u32::MAX;

/// For each store instruction, how many releases it has left.
#[derive(Default)]
pub(super) struct ReleasingStores(FxHashMap<u64, u32>);

impl ReleasingStores {
    /// The store at `pc` is about to run.
    pub fn releases(&mut self, pc: u64) -> bool {
        let left = self.0.entry(pc).or_insert(TRIAL_RUNS);
        let releases = *left > 0;
        if releases && *left != ALWAYS {
            *left -= 1;
        }
        releases
    }

    /// Another core has read or polled what the store at `pc` writes, with nothing else to order the two.
    pub fn sets_flag(&mut self, pc: u64) {
        self.0.insert(pc, ALWAYS);
    }
}
