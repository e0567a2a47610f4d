//! The keys of Linux's auxiliary vector, and its values that are the same for every program.

use crate::base::{Config, Xlen};

/// The `times` system call counts in ticks of this rate.
pub(crate) const CLOCK_TICKS_PER_SECOND: u64 = 100;

// These are the keys of the auxiliary vector.
pub(super) const AT_NULL: u64 = 0;
pub(super) const AT_PHDR: u64 = 3;
pub(super) const AT_PHENT: u64 = 4;
pub(super) const AT_PHNUM: u64 = 5;
pub(super) const AT_PAGESZ: u64 = 6;
pub(super) const AT_BASE: u64 = 7;
pub(super) const AT_FLAGS: u64 = 8;
pub(super) const AT_ENTRY: u64 = 9;
pub(super) const AT_UID: u64 = 11;
pub(super) const AT_EUID: u64 = 12;
pub(super) const AT_GID: u64 = 13;
pub(super) const AT_EGID: u64 = 14;
pub(super) const AT_HWCAP: u64 = 16;
pub(super) const AT_CLKTCK: u64 = 17;
pub(super) const AT_SECURE: u64 = 23;
pub(super) const AT_RANDOM: u64 = 25;
pub(super) const AT_EXECFN: u64 = 31;
pub(super) const AT_MINSIGSTKSZ: u64 = 51;

/// A signal's frame takes this many bytes at most, apart from the vector registers.
const SCALAR_SIGNAL_FRAME: u64 = 1152;

/// The entries of the auxiliary vector that describe the system, and not the program.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct SystemFacts {
    hwcap: u64,
    least_signal_stack: u64,
    user: u64,
    group: u64,
}

impl SystemFacts {
    pub fn new(config: &Config) -> Self {
        let vector_bytes = if config.extensions.elen() == 0 { 0 } else { 32 * config.vlen / 8 };
        let least_signal_stack = SCALAR_SIGNAL_FRAME + vector_bytes;
        let (user, group) = (config.linux.inheritance.user.into(), config.linux.inheritance.group.into());
        Self { hwcap: config.extensions.hwcap(), least_signal_stack, user, group }
    }

    fn value(self, key: u64) -> Option<u64> {
        match key {
            AT_HWCAP => Some(self.hwcap),
            AT_MINSIGSTKSZ => Some(self.least_signal_stack),
            AT_UID | AT_EUID => Some(self.user),
            AT_GID | AT_EGID => Some(self.group),
            _ => None,
        }
    }

    /// Fills in these entries in the bytes of an auxiliary vector.
    pub(super) fn fill_in(self, vector: &mut [u8], xlen: Xlen) {
        for entry in vector.chunks_exact_mut(2 * xlen.bytes()) {
            let (key, word) = entry.split_at_mut(xlen.bytes());
            // Every key fits in a byte.
            if let Some(value) = self.value(key[0].into()) {
                word.copy_from_slice(&value.to_le_bytes()[..xlen.bytes()]);
            }
        }
    }
}
