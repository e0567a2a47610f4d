//! Which values are tried in the tainted bits of an instruction's operands. It must not know how a trial is run.

use kscript_isa::Flow;

use crate::guest::TRIAL_PATTERNS;

/// Random values change a bit of a cipher's result half of the time, so this many all miss one that depends on them
/// once in four thousand million times.
pub(super) const NOISE_TRIALS: u64 = 32;

/// Gives a word that looks random and is decided by two numbers. It is the last step of SplitMix64.
pub(super) fn noise(trial: u64, place: u64) -> u64 {
    let state = (trial << 32 | place).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// One way to fill the tainted bits of a vector instruction's operands.
#[derive(Clone, Copy)]
pub(super) enum Trial {
    /// Every word has this pattern. Each register gets its own rotation, so that the difference of two is not always 0.
    Pattern(u64),
    /// The second operand has the complement of this pattern, and the others have the pattern itself.
    Opposed(u64),
    /// Every word is different. The number tells such trials apart.
    Noise(u64),
}

impl Trial {
    /// Lists the trials that show what the result of an instruction depends on.
    pub fn for_flow(flow: Flow, is_masked: bool) -> impl Iterator<Item = Self> {
        // All zeros and all ones are enough to decide a plain copy, and with their combinations they decide logic.
        let (patterns, opposed, noises) = match (flow, is_masked) {
            (Flow::Copy, false) => (2, 0, 0),
            (Flow::Bitwise, false) => (2, 2, 0),
            (Flow::Mix, _) => (2, 0, NOISE_TRIALS),
            _ => (TRIAL_PATTERNS.len(), 2, 0),
        };
        let first = |count| TRIAL_PATTERNS.into_iter().take(count);
        first(patterns).map(Self::Pattern).chain(first(opposed).map(Self::Opposed)).chain((0..noises).map(Self::Noise))
    }

    /// Gives the pattern for one word of an operand that starts at `register`. Words are counted through all registers.
    #[inline]
    pub fn word(self, is_second_operand: bool, register: usize, word: usize) -> u64 {
        match self {
            Self::Pattern(pattern) => pattern.rotate_left(8 * register as u32),
            Self::Opposed(pattern) if is_second_operand => !pattern,
            Self::Opposed(pattern) => pattern,
            Self::Noise(trial) => noise(trial, word as u64),
        }
    }

    /// Gives the pattern for a second operand that is in a scalar register.
    pub fn scalar(self) -> u64 {
        self.word(true, 0, u32::MAX as usize)
    }
}
