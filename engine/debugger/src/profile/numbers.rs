//! Formats fractions and large numbers for a profile's text. This module does not know what is being counted.

/// Returns a part as a fraction of a whole, or `None` if the whole is 0.
pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Writes a number with commas between its thousands.
pub(super) fn thousands(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", thousands(number / 1000), number % 1000) }
}

/// Writes a fraction as a whole percentage. It never rounds to 0% or 100%, and writes `<1%` or `>99%` instead.
pub(super) fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent > 0.0 && percent < 1.0 => "<1%".to_owned(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".to_owned(),
        percent => format!("{percent:.0}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_claims_all_or_none() {
        assert_eq!([0.0, 0.001, 0.504, 0.999, 1.0].map(percent), ["0%", "<1%", "50%", ">99%", "100%"]);
    }

    #[test]
    fn inner_groups_of_digits_keep_their_zeros() {
        assert_eq!(thousands(1_002_030), "1,002,030");
    }
}
