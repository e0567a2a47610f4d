//! A run's results, in a form that is small enough to keep for every run of a sweep.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use kscript_script::testing::Results;

pub(super) struct Digest {
    printed: u64,
    sorted_lines: u64,
    /// The hash of each other part, with the words that name it.
    parts: Vec<(String, u64)>,
}

impl Digest {
    pub fn of(results: &Results) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let mut lines: Vec<_> = results.stdout.lines().collect();
        lines.sort_unstable();
        Self {
            printed: hasher.hash_one(&results.stdout),
            sorted_lines: hasher.hash_one(lines),
            parts: results.parts.clone(),
        }
    }

    /// Names the parts that differ from the other's, if any do.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let mut names = Vec::new();
        if self.sorted_lines != other.sorted_lines {
            names.push("what is printed");
        } else if self.printed != other.printed {
            names.push("the order of the printed lines");
        }
        names.extend(self.parts.iter().filter(|part| !other.parts.contains(part)).map(|(name, _)| name.as_str()));
        (!names.is_empty()).then(|| names.join(" and "))
    }
}
