//! The files under `/dev` and `/sys` that exist without a mount. The host is never asked about them.

use super::descriptors::FileKind;
use crate::base::Random;

/// The most random bytes that one call gives.
pub(super) const MAX_RANDOM: u64 = 1 << 24;

/// What the special files' contents are made from.
#[derive(Clone, PartialEq)]
pub(super) struct SpecialFiles {
    processors: usize,
    /// The random bytes are the same for every seed, so that a sweep of seeds changes nothing but the schedule.
    random: Random,
}

impl SpecialFiles {
    pub fn new(processors: usize) -> Self {
        Self { processors, random: Random::default() }
    }

    /// Finds the special file at an absolute path.
    pub fn find(&self, path: &[u8]) -> Option<FileKind> {
        Some(match path {
            b"/dev/null" => FileKind::Fixed([].into()),
            b"/dev/random" | b"/dev/urandom" => FileKind::Random,
            b"/dev/stdin" => FileKind::Stdin,
            b"/dev/stdout" => FileKind::Stdout,
            b"/dev/stderr" => FileKind::Stderr,
            // C libraries learn from these how many processors there are.
            b"/sys/devices/system/cpu/online"
            | b"/sys/devices/system/cpu/possible"
            | b"/sys/devices/system/cpu/present" => FileKind::Fixed(self.processor_list().as_bytes().into()),
            _ => return None,
        })
    }

    fn processor_list(&self) -> String {
        match self.processors {
            1 => "0\n".into(),
            count => format!("0-{}\n", count - 1),
        }
    }

    /// Draws `size` random bytes, or [`MAX_RANDOM`] if that is fewer.
    pub fn random_bytes(&mut self, size: u64) -> Vec<u8> {
        self.random.bytes(size.min(MAX_RANDOM) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_processors_are_listed_as_linux_lists_them() {
        let online = |count| SpecialFiles::new(count).find(b"/sys/devices/system/cpu/online");
        assert_eq!(online(1), Some(FileKind::Fixed(b"0\n"[..].into())));
        assert_eq!(online(4), Some(FileKind::Fixed(b"0-3\n"[..].into())));
    }
}
