//! Small helpers for reading the guest: its registers, its vector lanes, its bytes and its moments.
//!
//! Every analysis uses these. They keep no state, and must not know any analysis.

pub(crate) mod bytes;
pub(crate) mod lanes;
pub(crate) mod opcodes;
pub(crate) mod registers;
#[cfg(test)]
pub(crate) mod testing;

use kscript_machine::{CoreId, Time};

/// The moment at which a core was about to run an instruction. Replaying to it gives the place and the stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Moment {
    pub time: Time,
    pub core: CoreId,
}

/// Bit patterns to try in an operand, to learn which bits of an instruction's result depend on it.
///
/// The first two decide logic and shifts exactly. The next two are the extremes of a signed comparison, and the rest
/// are arbitrary.
pub(crate) const TRIAL_PATTERNS: [u64; 7] = [
    0,
    u64::MAX,
    0x8000_0000_8000_0000,
    0x7fff_ffff_7fff_ffff,
    0x9e37_79b9_7f4a_7c15,
    0x61c8_8646_80b5_83eb,
    0xbf58_476d_1ce4_e5b9,
];
