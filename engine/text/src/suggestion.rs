//! Guesses which known name a misspelt one stands for. It does not know what kind of thing the names are.

/// One name counts as the start of another only if it has at least this many characters.
const MIN_PREFIX: usize = 3;

/// Returns "; did you mean `x`?" for the nearest of the candidates, or an empty string if none is near.
pub fn suggestion<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let wanted = name.to_lowercase();
    let length = name.chars().count();
    let near = candidates.into_iter().filter_map(|candidate| {
        let candidate = candidate.as_ref();
        Some((distance_if_near(&wanted, length, &candidate.to_lowercase())?, candidate.to_owned()))
    });
    near.min().map_or_else(String::new, |(_, nearest)| format!("; did you mean `{nearest}`?"))
}

/// Returns the edit distance from `wanted`, which has `length` characters, to a known name. The names are near if one
/// starts with the other, or if about a third of the characters or fewer need an edit.
fn distance_if_near(wanted: &str, length: usize, known: &str) -> Option<usize> {
    let max_edits = length.div_ceil(3);
    let is_prefix = length.min(known.len()) >= MIN_PREFIX && (known.starts_with(wanted) || wanted.starts_with(known));
    // The lengths bound the distance, which spares comparing with most of a large program's names.
    if !is_prefix && known.chars().count().abs_diff(length) > max_edits {
        return None;
    }
    let distance = strsim::osa_distance(wanted, known);
    (is_prefix || (distance <= max_edits && distance < length)).then_some(distance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_name_is_suggested_whatever_its_case() {
        assert_eq!(suggestion("lenght", ["height", "Length", "lengths"]), "; did you mean `Length`?");
        assert_eq!(suggestion("break", ["breakpoints"]), "; did you mean `breakpoints`?");
    }

    #[test]
    fn a_name_with_little_in_common_is_not() {
        assert_eq!(suggestion("width", ["count"]), "");
        assert_eq!(suggestion("x", ["y", "xylophone"]), "");
    }
}
