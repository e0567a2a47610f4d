//! Chooses the stores that are modelled as releases, on a device where every store is one: with Ztso, or in-order
//! cores.
//!
//! A release costs a vector clock, which is too much for each element of an array. So a store instruction releases for
//! its first runs, and from then on only if it is known to set a flag. Its other stores publish their core's last
//! release. This module must not know the clocks themselves.

use rustc_hash::FxHashMap;

/// A store instruction releases this many times before it is taken to write plain data.
const TRIAL_RUNS: u32 = 256;
/// The count of a store that sets a flag, which never runs out.
const ALWAYS: u32 = u32::MAX;

/// The number of releases that each store instruction has left, by its address.
#[derive(Default)]
pub struct ReleasingStores(FxHashMap<u64, u32>);

impl ReleasingStores {
    pub fn would_release(&self, pc: u64) -> bool {
        self.0.get(&pc) != Some(&0)
    }

    /// Says whether the store at `pc`, which is about to run, releases.
    pub fn releases(&mut self, pc: u64) -> bool {
        let left = self.0.entry(pc).or_insert(TRIAL_RUNS);
        let releases = *left > 0;
        if releases && *left != ALWAYS {
            *left -= 1;
        }
        releases
    }

    /// Notes that another core has read or polled what the store at `pc` writes, with nothing else to order the two.
    pub fn note_flag_store(&mut self, pc: u64) {
        self.0.insert(pc, ALWAYS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_stops_releasing_until_it_is_seen_to_set_a_flag() {
        let mut stores = ReleasingStores::default();
        assert_eq!((0..1000).filter(|_| stores.releases(0x10)).count(), 256);
        stores.note_flag_store(0x10);
        assert!((0..1000).all(|_| stores.releases(0x10)));
    }
}
