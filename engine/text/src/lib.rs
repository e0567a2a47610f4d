//! Helpers for the text of messages, which every layer shares.

/// "; did you mean `x`?" for the nearest of the candidates, or nothing if none is near.
pub fn suggestion<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let (wanted, length) = (name.to_lowercase(), name.chars().count());
    let near = candidates.into_iter().filter_map(|candidate| {
        let known = candidate.as_ref().to_lowercase();
        let extends = length.min(known.len()) >= 3 && (known.starts_with(&wanted) || wanted.starts_with(&known));
        // The lengths bound the distance, which spares comparing with most of a large program's names.
        if !extends && known.chars().count().abs_diff(length) > length.div_ceil(3) {
            return None;
        }
        let distance = strsim::osa_distance(&wanted, &known);
        (extends || (distance <= length.div_ceil(3) && distance < length))
            .then(|| (distance, candidate.as_ref().to_owned()))
    });
    near.min().map_or_else(String::new, |(_, nearest)| format!("; did you mean `{nearest}`?"))
}
