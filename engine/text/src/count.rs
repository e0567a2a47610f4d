//! Writes counts as a reader expects them.

use std::fmt::Display;

/// Writes a count with its noun, such as "1 byte" or "8 bytes".
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_is_singular() {
        assert_eq!([0, 1, 11].map(|count| counted(count, "byte")), ["0 bytes", "1 byte", "11 bytes"]);
    }
}
