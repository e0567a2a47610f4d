//! The flags that shadow memory keeps for each byte of the guest's memory.
//!
//! They are the facts that the fast path tests with one load, and that several checks share. A fact that only one check
//! needs does not belong here.

use std::cell::Cell;
use std::ops::{BitOr, BitOrAssign};

use kscript_machine::Access;
use kscript_machine::observe::{MarkEdit, Rules};

use super::origin::Plane;

/// A set of marks. It describes one byte, or is the union for a run of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks(pub(super) u8);

impl Marks {
    /// A byte with no marks is ordinary memory with a defined value.
    pub const NONE: Self = Self(0);
    pub const NO_READ: Self = Self(1);
    pub const NO_WRITE: Self = Self(2);
    /// Nothing has written the byte, so all its bits are undefined.
    pub const UNWRITTEN: Self = Self(4);
    /// The page's taint map says which of the byte's bits are undefined.
    const UNDEFINED_BITS: Self = Self(8);
    /// The page's taint map says which of the byte's bits belong to a NaN or an infinity.
    const NON_FINITE_BITS: Self = Self(16);
    /// The byte belongs to a buffer that the script will read.
    pub const OUTPUT: Self = Self(32);
    /// An atomic has accessed the byte.
    pub const ATOMIC: Self = Self(64);
    /// The byte is a register of a hook's peripheral.
    pub const PERIPHERAL: Self = Self(128);

    pub const NO_ACCESS: Self = Self(Self::NO_READ.0 | Self::NO_WRITE.0);
    /// A byte with any of these marks has an undefined bit.
    pub const UNDEFINED: Self = Self(Self::UNWRITTEN.0 | Self::UNDEFINED_BITS.0);
    /// A byte with any of these marks is tainted.
    pub const TAINTED: Self = Self(Self::UNWRITTEN.0 | Self::UNDEFINED_BITS.0 | Self::NON_FINITE_BITS.0);
    /// A new frame holds nothing, whatever an earlier call has left there. So its bytes lose these marks.
    pub const LOST_IN_NEW_FRAME: Self = Self(Self::TAINTED.0 | Self::ATOMIC.0);
    /// A load from a byte with any of these marks may give a tainted value.
    pub const TAINTS_LOAD: Self = Self(Self::TAINTED.0 | Self::NO_READ.0);

    /// Returns the mark which says that a byte's bits in the taint map of a plane count.
    #[inline(always)]
    pub(super) fn tainted_in(plane: Plane) -> Self {
        match plane {
            Plane::Undefined => Self::UNDEFINED_BITS,
            Plane::NonFinite => Self::NON_FINITE_BITS,
        }
    }

    /// Returns the mark that forbids an access.
    #[inline(always)]
    pub const fn forbidding(access: Access) -> Self {
        if matches!(access, Access::Write) { Self::NO_WRITE } else { Self::NO_READ }
    }

    /// Returns the marks that keep an access off the fast path, because it would have to report or change them.
    #[inline(always)]
    pub const fn notable_for(access: Access) -> Self {
        Self(Self::TAINTS_LOAD.0 | Self::PERIPHERAL.0 | Self::forbidding(access).0)
    }

    /// Returns the rules by which translated code does to the marks what the checker would. They ask for nothing else.
    pub fn rules(unwrites_popped_frames: bool) -> Rules {
        Rules {
            shown_to_loads: Self::notable_for(Access::Read).0,
            shown_to_stores: Self::notable_for(Access::Write).without(Self::TAINTED).0,
            removed_by_stores: Self::TAINTED.0,
            guards_removal: Self::OUTPUT.0,
            push: MarkEdit { removed: Self::LOST_IN_NEW_FRAME.0, added: Self::UNWRITTEN.0 },
            pop: unwrites_popped_frames.then_some(MarkEdit { removed: Self::TAINTED.0, added: Self::UNWRITTEN.0 }),
            shows_non_finite: false,
            shows_division_by_zero: false,
            keeps_saved_registers: false,
        }
    }

    /// Returns a word with these marks in each of its bytes.
    pub(super) const fn in_each_byte(self) -> u64 {
        u64::from_le_bytes([self.0; 8])
    }

    /// Returns the union of the marks of some bytes. It takes them a word at a time.
    #[inline(always)]
    pub(super) fn union_of(bytes: &[Cell<u8>]) -> Self {
        let (words, rest) = bytes.as_chunks::<8>();
        let word = words.iter().fold(0, |all, word| all | u64::from_le_bytes(word.each_ref().map(Cell::get)));
        Self(rest.iter().fold(Self::union_of_word(word).0, |all, byte| all | byte.get()))
    }

    /// Returns the union of the marks in the bytes of a word.
    #[inline(always)]
    pub(super) fn union_of_word(word: u64) -> Self {
        let half = word | word >> 32;
        let quarter = half | half >> 16;
        Self((quarter | quarter >> 8) as u8)
    }

    #[inline(always)]
    pub fn has_any(self, marks: Self) -> bool {
        self.0 & marks.0 != 0
    }

    #[inline(always)]
    pub fn has_all(self, marks: Self) -> bool {
        self.0 & marks.0 == marks.0
    }

    #[inline(always)]
    #[must_use]
    pub fn without(self, marks: Self) -> Self {
        Self(self.0 & !marks.0)
    }
}

impl BitOr for Marks {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Marks {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_union_sees_a_mark_at_every_position() {
        for position in 0..19 {
            let mut bytes = [0; 19];
            bytes[position] = Marks::OUTPUT.0;
            assert_eq!(Marks::union_of(&bytes.map(Cell::new)), Marks::OUTPUT, "at {position}");
        }
    }
}
