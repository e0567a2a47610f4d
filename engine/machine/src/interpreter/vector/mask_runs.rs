//! Splits a mask into runs of equal bits.

use std::ops::Range;

/// Gives the runs of `lanes` whose bit in `mask` equals `wanted`. The mask's length must be a multiple of 8 bytes.
#[inline]
pub fn mask_runs(mask: &[u8], lanes: Range<usize>, wanted: bool) -> impl Iterator<Item = Range<usize>> {
    let next = move |mut lane: usize, wanted: bool| {
        while lane < lanes.end {
            let word = u64::from_le_bytes(mask.as_chunks().0[lane / 64]);
            match if wanted { word } else { !word } >> (lane % 64) {
                0 => lane = (lane + 1).next_multiple_of(64),
                rest => return lanes.end.min(lane + rest.trailing_zeros() as usize),
            }
        }
        lanes.end
    };
    let mut lane = lanes.start;
    std::iter::from_fn(move || {
        let start = next(lane, wanted);
        lane = next(start, !wanted);
        (start < lane).then_some(start..lane)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_crosses_words_and_ends_with_the_lanes() {
        let mask = (0b110u128 | 0xff << 60).to_le_bytes();
        assert_eq!(mask_runs(&mask, 0..66, true).collect::<Vec<_>>(), [1..3, 60..66]);
        assert_eq!(mask_runs(&mask, 2..128, false).collect::<Vec<_>>(), [3..60, 68..128]);
    }
}
