//! A bitmap of tainted bits with their origins, for one plane of a page or of the vector registers.
//!
//! It must not know which of the two it describes.

use std::ops::Range;

use super::origin::Origin;

/// One taint bit for each bit of some data. Each 64-bit word has one origin, that of its first tainted bit.
#[derive(Clone)]
pub struct TaintMap {
    words: Box<[u64]>,
    origins: Box<[Origin]>,
    /// The [`zones`] that may have a tainted bit. The others have none.
    touched_zones: u64,
}

/// Returns a mask of the zones that a run of bits lies in, for a map of `bytes`.
///
/// A map has 64 equal zones, so that one word can summarise it. In the vector registers a zone is half a register.
#[inline(always)]
pub fn zones(bytes: usize, bits: &Range<usize>) -> u64 {
    let shift = zone_shift(bytes);
    if bits.is_empty() { 0 } else { mask_from_to(bits.start >> shift, (bits.end - 1) >> shift) }
}

/// Returns the number of bits in a zone, as a power of two.
#[inline(always)]
fn zone_shift(bytes: usize) -> u32 {
    (bytes / 8).trailing_zeros()
}

/// Returns a mask of the bits from `first` to `last`, both included.
#[inline(always)]
fn mask_from_to(first: usize, last: usize) -> u64 {
    u64::MAX << first & u64::MAX >> (63 - last)
}

/// Returns the first and the last word of a run of bits that is not empty, each with a mask of its bits in the run.
#[inline(always)]
fn end_words(bits: &Range<usize>) -> [(usize, u64); 2] {
    let first = (bits.start / 64, u64::MAX << (bits.start % 64));
    let last = ((bits.end - 1) / 64, u64::MAX >> (bits.end.wrapping_neg() % 64));
    [first, last]
}

impl TaintMap {
    /// Makes a map for `bytes` of data, which is a power of two. Tainted bits start with the default origin.
    pub fn new(bytes: usize, is_tainted: bool) -> Self {
        let all = if is_tainted { u64::MAX } else { 0 };
        Self {
            words: vec![all; bytes / 8].into(),
            origins: vec![Origin::default(); bytes / 8].into(),
            touched_zones: all,
        }
    }

    /// Says whether any of these [`zones`] may have a tainted bit. A `false` is certain.
    #[inline(always)]
    pub fn may_have_taint(&self, zones: u64) -> bool {
        self.touched_zones & zones != 0
    }

    /// Returns the taint bits of each byte of the data.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    /// Returns the origin of the word that holds a byte, whether or not the byte is tainted.
    #[inline(always)]
    pub fn origin_of_byte(&self, byte: usize) -> Origin {
        self.origins[byte / 8]
    }

    /// Says whether any of these bits is tainted.
    #[inline(always)]
    pub fn any(&self, bits: Range<usize>) -> bool {
        self.first_tainted_word(bits).is_some()
    }

    /// Returns the origin of the first of these bits that is tainted.
    #[inline]
    pub fn first_origin(&self, bits: Range<usize>) -> Option<Origin> {
        self.first_tainted_word(bits).map(|word| self.origins[word])
    }

    /// Returns how many of some whole words' bits are clean before the first that is tainted. If the others are all
    /// tainted with one origin, it returns that too.
    #[inline]
    pub(super) fn clean_prefix(&self, words: Range<usize>) -> (usize, Option<Origin>) {
        let (bits, origins) = (&self.words[words.clone()], &self.origins[words]);
        let Some(first) = bits.iter().position(|&word| word != 0) else { return (64 * bits.len(), None) };
        let (within, origin) = (bits[first].trailing_zeros(), origins[first]);
        let mut later = bits.iter().zip(origins).skip(first + 1);
        let is_tail =
            bits[first] == u64::MAX << within && later.all(|(&word, &other)| word == u64::MAX && other == origin);
        (64 * first + within as usize, is_tail.then_some(origin))
    }

    #[inline(always)]
    fn first_tainted_word(&self, bits: Range<usize>) -> Option<usize> {
        if bits.is_empty() {
            return None;
        }
        let [(mut word, mut mask), (last, last_mask)] = end_words(&bits);
        while word < last {
            if self.words[word] & mask != 0 {
                return Some(word);
            }
            word += 1;
            mask = u64::MAX;
        }
        (self.words[last] & mask & last_mask != 0).then_some(last)
    }

    /// Makes a run of bits clean.
    #[inline(always)]
    pub fn clear(&mut self, bits: Range<usize>) {
        self.fill(bits, None);
    }

    /// Taints a run of bits if there is an origin, and otherwise makes it clean.
    #[inline(always)]
    pub fn fill(&mut self, bits: Range<usize>, origin: Option<Origin>) {
        if bits.is_empty() {
            return;
        }
        if origin.is_some() {
            self.touched_zones |= zones(self.bytes().len(), &bits);
        } else {
            self.forget_whole_zones(&bits);
        }
        let [(first, mut mask), (last, last_mask)] = end_words(&bits);
        for index in first..last + 1 {
            let word = &mut self.words[index];
            let has_earlier_taint = *word & !mask != 0;
            if index == last {
                mask &= last_mask;
            }
            match origin {
                Some(origin) => {
                    *word |= mask;
                    if !has_earlier_taint {
                        self.origins[index] = origin;
                    }
                }
                None => *word &= !mask,
            }
            mask = u64::MAX;
        }
    }

    #[inline(always)]
    fn forget_whole_zones(&mut self, clean_bits: &Range<usize>) {
        let shift = zone_shift(self.bytes().len());
        let first = (clean_bits.start + (1 << shift) - 1) >> shift;
        let end = clean_bits.end >> shift;
        if first < end {
            self.touched_zones &= !mask_from_to(first, end - 1);
        }
    }

    /// Replaces the taint bits of the bytes from `start` on. The tainted ones get `origin`.
    pub fn copy_from(&mut self, start: usize, taint_bits: &[u8], origin: Origin) {
        let end = start + taint_bits.len();
        bytemuck::cast_slice_mut(&mut self.words)[start..end].copy_from_slice(taint_bits);
        self.touched_zones |= zones(self.bytes().len(), &(8 * start..8 * end));
        let first_word = start / 8;
        let first_word_keeps_origin = self.any(64 * first_word..8 * start);
        for (byte, &bits) in (start..).zip(taint_bits) {
            if bits != 0 && !(first_word_keeps_origin && byte / 8 == first_word) {
                self.origins[byte / 8] = origin;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shadow::{Cause, ExecutionPoint};

    fn origin(address: u64) -> Origin {
        Origin::new(Cause::Tail, ExecutionPoint::default(), address)
    }

    #[test]
    fn fills_agree_with_an_array_of_booleans() {
        let mut map = TaintMap::new(64, false);
        let mut expected = [false; 512];
        for (bits, is_tainted) in [(3..200, true), (64..128, false), (127..129, true), (5..6, false), (500..512, true)]
        {
            map.fill(bits.clone(), is_tainted.then(|| origin(1)));
            expected[bits].fill(is_tainted);
            for (bit, &is_tainted) in expected.iter().enumerate() {
                assert_eq!(map.any(bit..bit + 1), is_tainted, "bit {bit}");
                assert!(!is_tainted || map.may_have_taint(zones(64, &(bit..bit + 1))), "the zone of bit {bit}");
            }
        }
        assert!(!map.may_have_taint(zones(64, &(64..120))));
    }

    #[test]
    fn a_word_keeps_the_origin_of_its_first_tainted_bit() {
        let mut map = TaintMap::new(64, false);
        map.fill(8..16, Some(origin(1)));
        map.copy_from(4, &[0xff; 8], origin(2));
        assert_eq!(map.first_origin(0..64), Some(origin(1)));
        assert_eq!(map.first_origin(64..128), Some(origin(2)));
        map.fill(0..4, Some(origin(3)));
        assert_eq!(map.first_origin(0..64), Some(origin(3)));
    }
}
