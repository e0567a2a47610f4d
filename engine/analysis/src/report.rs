//! What the checks find, and how repeats become one report.

use kscript_machine::{Access, CoreId, Fault, Time};
use rustc_hash::FxHashMap;

use crate::{Block, Origin};

/// A program with more different problems than this has enough to go on with.
const MAX_REPORTS: usize = 2000;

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
}

impl Kind {
    pub const NAMED: [(Self, &str); 12] = [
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
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].1
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMED.into_iter().find(|(_, known)| *known == name).map(|(kind, _)| kind)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u16);

impl Kinds {
    pub const ALL: Self = Self((1 << Kind::NAMED.len()) - 1);

    #[inline]
    pub fn has(self, kind: Kind) -> bool {
        self.0 >> kind as u16 & 1 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[must_use]
    pub fn without(self, kind: Kind) -> Self {
        Self(self.0 & !(1 << kind as u16))
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        Self(kinds.into_iter().fold(0, |bits, kind| bits | 1 << kind as u16))
    }
}

/// When a core was about to run an instruction. Replaying to it gives the place and the stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Moment {
    pub time: Time,
    pub core: CoreId,
}

/// How memory is accessed, as far as races go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    /// It cannot be atomic: a vector, a misaligned access, or a copy by the library.
    Bulk,
    /// An aligned scalar. A relaxed atomic load or store is the same instruction.
    Word,
    /// The same where an atomic has been before.
    Flag,
    /// An AMO, a load-reserved, a store-conditional, or the store that a fence releases.
    Atomic,
    /// The library's own business, which is taken to be right.
    Hidden,
    Free,
    Transfer {
        tag: u8,
    },
}

/// One of the two accesses of a race.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    pub core: CoreId,
    pub pc: u64,
    pub access: Access,
    pub style: Style,
    /// Whether it is a scalar of less than four bytes.
    pub is_narrow: bool,
    /// Whether it is a store to what the core has just loaded, as in `n++`.
    pub is_update: bool,
    /// Kept for a transfer and a `free`. Any other access is the last that `pc` made to the address.
    pub time: Option<Time>,
}

/// What a value was needed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Branch,
    Address,
    Length,
    Mask,
    Argument,
    Printed,
    Peripheral,
    Result,
    Output(u64),
}

#[derive(Clone, Debug)]
pub enum Problem {
    /// `address` is the first byte that it may not touch.
    Forbidden {
        access: Access,
        address: u64,
        size: u64,
        style: Style,
    },
    FreedAgain,
    Misaligned {
        access: Access,
        address: u64,
        size: u64,
    },
    Fault(Fault),
    Undefined {
        usage: Use,
        origin: Origin,
    },
    NonFinite {
        usage: Use,
        origin: Origin,
    },
    /// `has_landed` is whether the other, if it is a transfer, has been waited for.
    Race {
        address: u64,
        this: Side,
        other: Side,
        has_landed: bool,
    },
    Pending {
        started: Moment,
        to: u64,
        tag: u8,
    },
    /// With the start, if it is the stop that is missing.
    Unpaired {
        id: i64,
        started: Option<Moment>,
    },
}

#[derive(Clone, Debug)]
pub struct Report {
    pub kind: Kind,
    pub problem: Problem,
    /// When it was first seen.
    pub at: Moment,
    /// The same or, after a tail call of a library, the last moment with the caller on the stack.
    pub shown: Moment,
    /// The heap block that it is about.
    pub block: Option<Block>,
    /// The instructions that had it.
    pub count: u64,
    latest: Time,
}

pub(crate) struct Reports {
    pub wanted: Kinds,
    pub all: Vec<Report>,
    by_place: FxHashMap<(Kind, [u64; 2]), usize>,
    pub pauses: bool,
    /// Whether the run should pause for a new one.
    pub is_due: bool,
}

impl Reports {
    pub fn new(wanted: Kinds) -> Self {
        Self { wanted, all: Vec::new(), by_place: FxHashMap::default(), pauses: false, is_due: false }
    }

    pub fn is_full(&self) -> bool {
        self.all.len() >= MAX_REPORTS
    }

    /// Reports with the same kind and `place` are one.
    pub fn add(
        &mut self,
        kind: Kind,
        place: [u64; 2],
        [at, shown]: [Moment; 2],
        problem: Problem,
        block: Option<Block>,
    ) {
        if let Some(known) = self.by_place.get(&(kind, place)).map(|&index| &mut self.all[index]) {
            let is_new_transfer = matches!(problem, Problem::Pending { .. });
            known.count += u64::from(std::mem::replace(&mut known.latest, at.time) != at.time || is_new_transfer);
        } else if self.wanted.has(kind) && !self.is_full() {
            self.by_place.insert((kind, place), self.all.len());
            self.all.push(Report { kind, problem, at, shown, block, count: 1, latest: at.time });
            self.is_due = self.pauses;
        }
    }
}
