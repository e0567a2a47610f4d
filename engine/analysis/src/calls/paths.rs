//! Gives each path of calls through the user's code a hash, so that reports from different callers stay apart.
//!
//! A recursive call gets the path of its function's first call. This module must not know what a path is used for.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Paths beyond this many are still told apart, but recursion is no longer recognised in them.
const MAX_PATHS: usize = 1 << 18;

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
#[derive(Default)]
pub struct CallPaths(FxHashMap<u64, LastCall>);

impl CallPaths {
    /// Returns the path that follows `caller` once the instruction at `site` has called the function at `callee`.
    #[inline]
    pub fn extend(&mut self, caller: u64, site: u64, callee: u64) -> u64 {
        let hash = FxBuildHasher.hash_one((caller, site, callee));
        match self.0.get(&hash) {
            Some(call) => call.counts_as,
            None => self.add(hash, caller, callee),
        }
    }

    #[cold]
    fn add(&mut self, hash: u64, caller: u64, callee: u64) -> u64 {
        if self.0.len() >= MAX_PATHS {
            return hash;
        }
        let outer_calls = std::iter::successors(self.0.get(&caller), |call| self.0.get(&call.caller));
        // A collision of hashes could make a cycle, so the walk is bounded.
        let same_function = outer_calls.take(self.0.len()).find(|call| call.callee == callee);
        let counts_as = same_function.map_or(hash, |call| call.counts_as);
        self.0.insert(hash, LastCall { caller, callee, counts_as });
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
