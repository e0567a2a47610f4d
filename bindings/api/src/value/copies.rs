//! Bounds how deep a script's value is, and how large it grows when it is copied out of the interpreter.
//!
//! A script may hold one table or string in many places, and each place gets a copy. Forty tables that each hold the
//! next one twice would become 2^40. So a value is measured first, which visits each shared part only once.

use rustc_hash::FxHashMap;

use super::model::Value;
use crate::error::{Error, Result};
use crate::usage;

/// Lists and tables may nest this deep. The limit also ends the copy of a table that contains itself.
pub const MAX_DEPTH: usize = 64;
/// Each element or field takes this many bytes, beside what it refers to.
pub const SLOT_SIZE: usize = size_of::<Value>();
/// The second and later copies of shared parts may take this many bytes together. The first copies are not bounded,
/// since the script already holds as much.
const MAX_COPIED: usize = 256 << 20;
/// A string of up to this many bytes counts as part of its slot.
const MAX_SHORT_STRING: usize = 256;

/// Makes the error for a value that nests deeper than [`MAX_DEPTH`].
pub fn too_deep() -> Error {
    Error::Usage(format!("a table contains itself, or nests more than {MAX_DEPTH} deep"))
}

/// Adds up the extra copies that one value's shared parts would need.
#[derive(Default)]
pub struct CopyBudget {
    /// This maps the address of each part that has been measured to its size.
    sizes: FxHashMap<usize, usize>,
    copied: usize,
}

impl CopyBudget {
    /// Counts one use of the part at `address`, and gives its size. `measure` is called only for the first use.
    pub fn count(&mut self, address: usize, measure: impl FnOnce(&mut Self) -> Result<usize>) -> Result<usize> {
        let Some(&size) = self.sizes.get(&address) else {
            let size = measure(self)?;
            self.sizes.insert(address, size);
            return Ok(size);
        };
        self.copied += size;
        if self.copied > MAX_COPIED {
            let limit = MAX_COPIED >> 20;
            return usage!(
                "a table holds the same tables or strings so many times that copying them would pass the limit of {limit} MiB"
            );
        }
        Ok(size)
    }

    /// Counts one use of a string, and gives its size beyond its slot.
    pub fn count_string(&mut self, bytes: &[u8]) -> Result<usize> {
        if bytes.len() <= MAX_SHORT_STRING { Ok(0) } else { self.count(bytes.as_ptr().addr(), |_| Ok(bytes.len())) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_later_copies_of_a_part_are_bounded() {
        let mut budget = CopyBudget::default();
        assert_eq!(budget.count(1, |_| Ok(1 << 40)).unwrap(), 1 << 40);
        let uses = (0..4).take_while(|_| budget.count(2, |_| Ok(100 << 20)).is_ok()).count();
        assert_eq!(uses, 3, "one free use and two copies of 100 MiB fit in 256 MiB");
    }
}
