//! Gives each path of calls through the user's code a hash, so that reports from different callers stay apart.
//!
//! A recursive call gets the path of its function's first call. This module must not know what a path is used for.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Paths beyond this many are still told apart, but recursion is no longer recognised in them.
const MAX_PATHS: usize = 1 << 18;
/// The number of entries in the direct-mapped cache of paths.
const RECENT: usize = 1024;

/// The last call of a path.
struct LastCall {
    /// The path that leads to the caller.
    caller: u64,
    /// The entry of the function that is called.
    callee: u64,
    /// The path that this one counts as, which is itself unless the call is recursive.
    counts_as: u64,
}

/// The paths that all the cores have taken so far, by their hashes. The empty path is 0.
pub struct CallPaths {
    all: FxHashMap<u64, LastCall>,
    /// The hashes of the paths that were taken last, each with the path that it counts as.
    recent: Box<[(u64, u64); RECENT]>,
}

impl Default for CallPaths {
    fn default() -> Self {
        Self { all: FxHashMap::default(), recent: Box::new([(0, 0); RECENT]) }
    }
}

impl CallPaths {
    /// Returns the path that follows `caller` once the instruction at `site` has called the function at `callee`.
    #[inline(always)]
    pub fn extend(&mut self, caller: u64, site: u64, callee: u64) -> u64 {
        let hash = FxBuildHasher.hash_one((caller, site, callee));
        let index = hash as usize % RECENT;
        if self.recent[index].0 != hash {
            self.recent[index] = (hash, self.find_or_add(hash, caller, callee));
        }
        self.recent[index].1
    }

    #[inline(never)]
    fn find_or_add(&mut self, hash: u64, caller: u64, callee: u64) -> u64 {
        if let Some(call) = self.all.get(&hash) {
            return call.counts_as;
        }
        if self.all.len() >= MAX_PATHS {
            return hash;
        }
        let outer_calls = std::iter::successors(self.all.get(&caller), |call| self.all.get(&call.caller));
        // A collision of hashes could make a cycle, so the walk is bounded.
        let same_function = outer_calls.take(self.all.len()).find(|call| call.callee == callee);
        let counts_as = same_function.map_or(hash, |call| call.counts_as);
        self.all.insert(hash, LastCall { caller, callee, counts_as });
        counts_as
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_call_sites_of_one_function_have_different_paths() {
        let mut paths = CallPaths::default();
        let first = paths.extend(0, 0x10, 0x100);
        assert_ne!(paths.extend(0, 0x20, 0x100), first);
        assert_eq!(paths.extend(0, 0x10, 0x100), first);
    }

    #[test]
    fn mutual_recursion_comes_back_to_the_first_path() {
        let mut paths = CallPaths::default();
        let even = paths.extend(0, 0x10, 0x100);
        let odd = paths.extend(even, 0x110, 0x200);
        assert_eq!(paths.extend(odd, 0x210, 0x100), even);
    }
}
