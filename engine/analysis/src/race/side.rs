//! The two sides of a conflict, and whether they make a race.

use kscript_machine::{Access, CoreId, Time};

/// How memory is accessed, as far as races go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    /// It cannot be atomic: a vector, a misaligned access, or a copy by the library.
    Bulk,
    /// An aligned scalar. A relaxed atomic load or store is the same instruction.
    Word,
    /// An aligned scalar at an address where an atomic has been before.
    Flag,
    /// An atomic instruction, or a load or store that is known to be atomic.
    Atomic,
    /// The bytes that an atomic instruction leaves unchanged. An atomic of a byte or two is done on their whole word,
    /// so these may belong to another variable.
    Enclosing,
    /// The library's own business, which is taken to be right.
    Hidden,
    Free,
    Transfer {
        tag: u8,
    },
}

impl Style {
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic | Self::Enclosing)
    }

    /// Whether it is an aligned scalar in the user's code, or an atomic.
    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Word | Self::Flag) || self.is_atomic()
    }

    pub fn is_transfer(self) -> bool {
        matches!(self, Self::Transfer { .. })
    }
}

/// One of the two accesses of a race.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    pub core: CoreId,
    pub pc: u64,
    /// Stands for the instruction and the user's calls that led to it.
    pub(crate) place: u32,
    pub access: Access,
    pub style: Style,
    /// Whether it is a scalar of less than four bytes.
    pub is_narrow: bool,
    /// Whether it is a store to what the core has just loaded, as in `n++`.
    pub is_update: bool,
    /// Kept for a transfer and a `free`. Any other access is the last that `pc` made to the address.
    pub time: Option<Time>,
}

impl Side {
    pub(super) fn is_scalar_write(&self) -> bool {
        self.access == Access::Write && self.style.is_scalar()
    }
}

pub(super) enum Verdict {
    Fine,
    /// A race, unless the debug information shows that the plain access is an atomic one.
    Doubtful,
    Race,
}

/// Judges two accesses that nothing orders, of which one is a write.
pub(super) fn verdict(first: &Side, second: &Side) -> Verdict {
    match (first.style, second.style) {
        (a, b) if a.is_transfer() || b.is_transfer() => Verdict::Race,
        (Style::Hidden, _) | (_, Style::Hidden) => Verdict::Fine,
        (a, b) if a.is_atomic() && b.is_atomic() => Verdict::Fine,
        (Style::Enclosing, other) if second.is_narrow || other == Style::Bulk => Verdict::Fine,
        (other, Style::Enclosing) if first.is_narrow || other == Style::Bulk => Verdict::Fine,
        (Style::Word, Style::Word) => Verdict::Race,
        (a, b) if a.is_scalar() && b.is_scalar() => Verdict::Doubtful,
        _ => Verdict::Race,
    }
}
