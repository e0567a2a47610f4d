//! Compares the values that one number takes in two runs. It knows nothing of memory or time.

/// Returns the index in each series at which the two part, or `None` if they agree. An index may be a series's length,
/// if that series ends too early.
///
/// They also agree if one only leaves out values on the way to the same end, as an optimiser that keeps a sum in a
/// register does.
pub(super) fn first_difference(ours: &[u64], theirs: &[u64]) -> Option<[usize; 2]> {
    if ours.len() > theirs.len() {
        return first_difference(theirs, ours).map(|[short, long]| [long, short]);
    }
    if ours.len() == theirs.len() {
        return ours.iter().zip(theirs).position(|(a, b)| a != b).map(|index| [index; 2]);
    }
    let (short, long) = (ours, theirs);
    // If the long series is a whole multiple of the short one, each short value may stand for `ratio` long values. A
    // mismatch is then reported at the last of those.
    let ratio = if !short.is_empty() && long.len() % short.len() == 0 { long.len() / short.len() } else { 1 };
    let mut next = 0;
    for (index, value) in short.iter().enumerate() {
        match long[next..].iter().position(|other| other == value) {
            Some(skipped) => next += skipped + 1,
            None => return Some([index, next.max(ratio * (index + 1) - 1).min(long.len() - 1)]),
        }
    }
    (short.last() != long.last()).then_some([short.len(), next])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_of_one_length_part_at_the_first_other_value() {
        assert_eq!(first_difference(&[1, 2, 3], &[1, 5, 6]), Some([1, 1]));
        assert_eq!(first_difference(&[1, 2], &[1, 2]), None);
    }

    #[test]
    fn values_left_out_on_the_way_are_no_difference_but_an_early_end_is() {
        assert_eq!(first_difference(&[3, 10], &[1, 3, 6, 10]), None);
        assert_eq!(first_difference(&[1, 3, 6], &[1, 3]), Some([2, 2]));
    }

    #[test]
    fn a_wrong_final_sum_is_set_against_the_last_partial_sum() {
        assert_eq!(first_difference(&[11], &[1, 3, 6, 10]), Some([0, 3]));
    }
}
