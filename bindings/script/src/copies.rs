//! Bounds what a script's value grows to when it is copied out of the script.
//!
//! A script may hold one table or string in many places, and each place gets a copy. Forty tables that each hold the next
//! one twice would become 2^40. So a value is weighed first, which visits each shared part only once.

use rustc_hash::FxHashMap;

use crate::error::{Result, usage};
use crate::value::Value;

/// The most that the second and later copies of shared parts may take together. The first copies are not bounded, since
/// the script already holds as much.
const MAX_COPIED: usize = 256 << 20;
/// The bytes that each element or field takes, beside what it refers to.
pub(crate) const SLOT: usize = size_of::<Value>();
/// A string up to this long counts as part of its slot.
const MAX_SHORT: usize = 256;

#[derive(Default)]
pub(crate) struct Copies {
    /// The size of each part that has been weighed, by its address.
    sizes: FxHashMap<usize, usize>,
    copied: usize,
}

impl Copies {
    /// The size of one copy of the part at `address`. `measure` is called only the first time.
    pub fn weigh(&mut self, address: usize, measure: impl FnOnce(&mut Self) -> Result<usize>) -> Result<usize> {
        let Some(&size) = self.sizes.get(&address) else {
            let size = measure(self)?;
            self.sizes.insert(address, size);
            return Ok(size);
        };
        self.copied += size;
        if self.copied > MAX_COPIED {
            let limit = MAX_COPIED >> 20;
            return usage!(
                "a table holds the same parts so often that their copies would pass the limit of {limit} MiB"
            );
        }
        Ok(size)
    }

    pub fn weigh_string(&mut self, bytes: &[u8]) -> Result<usize> {
        if bytes.len() <= MAX_SHORT { Ok(0) } else { self.weigh(bytes.as_ptr().addr(), |_| Ok(bytes.len())) }
    }
}
