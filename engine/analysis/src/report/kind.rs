//! The kinds of finding, with the names by which users switch them on and off. It must not know any check.

/// A kind of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    OutOfBounds,
    ReadOnly,
    UseAfterFree,
    Misaligned,
    Uninitialized,
    Unwritten,
    Race,
    DmaRace,
    DmaPending,
    Deadlock,
    Numeric,
    UnpairedTrace,
    BadFree,
    Overlap,
    Abi,
    EndlessLoop,
    DivideByZero,
    LaneCollision,
    Leak,
    /// A check that was asked for could not be done. This is no check itself, so it is not among the named kinds.
    Unchecked,
}

impl Kind {
    /// The kinds that a user can ask for, with their names, in the order of their declaration.
    pub const NAMED: [(Self, &str); Self::Unchecked as usize] = [
        (Self::OutOfBounds, "out-of-bounds"),
        (Self::ReadOnly, "read-only"),
        (Self::UseAfterFree, "use-after-free"),
        (Self::Misaligned, "misaligned"),
        (Self::Uninitialized, "uninitialized"),
        (Self::Unwritten, "unwritten"),
        (Self::Race, "race"),
        (Self::DmaRace, "dma-race"),
        (Self::DmaPending, "dma-pending"),
        (Self::Deadlock, "deadlock"),
        (Self::Numeric, "numeric"),
        (Self::UnpairedTrace, "unpaired-trace"),
        (Self::BadFree, "bad-free"),
        (Self::Overlap, "overlap"),
        (Self::Abi, "abi"),
        (Self::EndlessLoop, "endless-loop"),
        (Self::DivideByZero, "divide-by-zero"),
        (Self::LaneCollision, "lane-collision"),
        (Self::Leak, "leak"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED.get(self as usize).map_or("unchecked", |(_, name)| name)
    }

    /// Looks a kind up by its name.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMED.into_iter().find(|(_, known)| *known == name).map(|(kind, _)| kind)
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u32);

impl Kinds {
    /// The kinds that are on unless the user lists some. Those are all but `leak`, since many programs leak on purpose.
    pub const ALL: Self = Self(((1 << Kind::NAMED.len()) - 1) & !(1 << Kind::Leak as u32));

    #[inline]
    pub fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u32 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::NAMED.into_iter().map(|(kind, _)| kind).filter(move |&kind| self.has(kind))
    }

    #[must_use]
    pub fn with(self, kind: Kind) -> Self {
        Self(self.0 | 1 << kind as u32)
    }

    #[must_use]
    pub fn without(self, kind: Kind) -> Self {
        Self(self.0 & !(1 << kind as u32))
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        Self(kinds.into_iter().fold(0, |bits, kind| bits | 1 << kind as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_is_found_by_its_own_name() {
        assert!(!Kinds::ALL.has(Kind::Leak));
        for kind in Kinds::ALL.with(Kind::Leak).iter() {
            assert_eq!(Kind::named(kind.name()), Some(kind));
        }
    }

    #[test]
    fn unchecked_cannot_be_asked_for() {
        assert_eq!(Kind::named(Kind::Unchecked.name()), None);
        assert!(!Kinds::ALL.has(Kind::Unchecked));
    }
}
