//! Arithmetic on runs of the guest's bytes. It must not know what the bytes mean.

use std::ops::Range;

/// Returns the addresses of `size` bytes from `start`, cut off at the end of the address space.
#[inline(always)]
pub fn span(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

/// Reads a little-endian number from up to eight bytes.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Reads a little-endian number of `size` bytes at `offset`, unless it reaches past the end of `bytes`.
pub fn little_endian_at(bytes: &[u8], offset: u64, size: usize) -> Option<u64> {
    bytes.get(offset as usize..)?.get(..size).map(little_endian)
}

/// Returns a mask of the low `count` bytes of a word. The count is from 1 to 8.
#[inline(always)]
pub fn low_bytes(count: usize) -> u64 {
    u64::MAX >> (64 - 8 * count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_does_not_wrap_around() {
        assert_eq!(span(u64::MAX - 2, 8), u64::MAX - 2..u64::MAX);
    }

    #[test]
    fn a_number_must_lie_within_its_bytes() {
        assert_eq!(little_endian_at(&[1, 2, 3], 1, 2), Some(0x0302));
        assert_eq!(little_endian_at(&[1, 2, 3], 2, 2), None);
    }
}
