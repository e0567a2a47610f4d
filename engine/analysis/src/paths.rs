//! The paths of calls through the user's code, as hashes. A recursive call has the path of the first call of its function.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Later paths are still told apart, but recursion is no longer seen in them.
const MAX_PATHS: usize = 1 << 18;

struct Step {
    caller: u64,
    callee: u64,
    /// The path that it counts as, which is its own unless the call is recursive.
    path: u64,
}

#[derive(Default)]
pub(crate) struct Paths(FxHashMap<u64, Step>);

impl Paths {
    /// The path after the instruction at `site` has called the function at `callee`.
    #[inline]
    pub fn extend(&mut self, caller: u64, site: u64, callee: u64) -> u64 {
        let hash = FxBuildHasher.hash_one((caller, site, callee));
        self.0.get(&hash).map(|step| step.path).unwrap_or_else(|| self.add(hash, caller, callee))
    }

    #[cold]
    fn add(&mut self, hash: u64, caller: u64, callee: u64) -> u64 {
        if self.0.len() >= MAX_PATHS {
            return hash;
        }
        let mut outer = std::iter::successors(self.0.get(&caller), |step| self.0.get(&step.caller)).take(self.0.len());
        let path = outer.find(|step| step.callee == callee).map_or(hash, |step| step.path);
        self.0.insert(hash, Step { caller, callee, path });
        path
    }
}
