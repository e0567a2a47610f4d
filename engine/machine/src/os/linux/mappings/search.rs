//! Remembers how far the searches for room have got, so that making many mappings takes time in proportion to their
//! number. It knows nothing of what is mapped.

use std::collections::BTreeMap;
use std::ops::Range;

use super::PAGE;

/// Searches for this many different sizes are remembered.
const MAX_SIZES: usize = 32;
/// A gap that is too small for a mapping exceeds its size by less than this, with the unmapped pages around it.
const MARGIN: u64 = 4 * PAGE;

/// For some sizes, an address below which there is no room for a mapping of that size or more.
#[derive(Clone, Default, PartialEq)]
pub(super) struct SearchStarts(BTreeMap<u64, u64>);

impl SearchStarts {
    /// Gives the address from which to look for room for `size` bytes.
    pub fn start_for(&self, size: u64) -> u64 {
        self.0.range(..=size).map(|(_, &start)| start).max().unwrap_or(0)
    }

    /// Notes that these pages were the first that had room.
    pub fn note_found(&mut self, pages: &Range<u64>) {
        if self.0.len() == MAX_SIZES {
            self.0.pop_last();
        }
        self.0.insert(pages.end - pages.start, pages.end);
    }

    /// Notes that pages have been unmapped from this address up. They may join a small gap below them.
    pub fn note_freed(&mut self, address: u64) {
        for (size, start) in &mut self.0 {
            *start = address.saturating_sub(size + MARGIN).min(*start);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_skips_what_was_too_small_until_something_below_is_freed() {
        let mut starts = SearchStarts::default();
        starts.note_found(&(0x10_0000..0x10_2000));
        assert_eq!([0x1000, 0x2000, 0x3000].map(|size| starts.start_for(size)), [0, 0x10_2000, 0x10_2000]);
        starts.note_freed(0x8_0000);
        assert_eq!(starts.start_for(0x2000), 0x7_a000);
    }
}
