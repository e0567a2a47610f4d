//! Hashes a run's results, so that those of every run of a sweep can be kept and compared. It must not know a debugger.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Holds a hash of each part of one run's results.
pub(super) struct Digest {
    stdout: u64,
    /// This is the hash of the printed lines in sorted order, which tells a change of order from any other change.
    sorted_lines: u64,
    /// Each other part is here with the words that name it in a message.
    parts: Vec<(String, u64)>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Digest {
    /// Starts a digest with what the program printed.
    pub fn of_stdout(stdout: &str) -> Self {
        let mut lines: Vec<_> = stdout.lines().collect();
        lines.sort_unstable();
        Self { stdout: hash(stdout), sorted_lines: hash(lines), parts: Vec::new() }
    }

    /// Adds another part of the results, such as an output buffer.
    pub fn add_part(&mut self, name: String, contents: impl Hash) {
        self.parts.push((name, hash(contents)));
    }

    /// Names the parts that differ from the other's, if any do.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let mut names = Vec::new();
        if self.sorted_lines != other.sorted_lines {
            names.push("what is printed");
        } else if self.stdout != other.stdout {
            names.push("the order of the printed lines");
        }
        names.extend(self.parts.iter().filter(|part| !other.parts.contains(part)).map(|(name, _)| name.as_str()));
        (!names.is_empty()).then(|| names.join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_names_each_part_that_changed() {
        let digest = |stdout, z: u8| {
            let mut digest = Digest::of_stdout(stdout);
            digest.add_part("`z`".into(), z);
            digest
        };
        let first = digest("a\nb\n", 1);
        assert_eq!(digest("a\nb\n", 1).difference(&first), None);
        assert_eq!(digest("b\na\n", 1).difference(&first).unwrap(), "the order of the printed lines");
        assert_eq!(digest("a\nc\n", 2).difference(&first).unwrap(), "what is printed and `z`");
    }
}
