//! What the checks find, and how repeats become one report.

use kscript_machine::{Access, CoreId, Fault, Time};
use rustc_hash::FxHashMap;

use crate::{Block, HandOver, Origin, Side, Style};

/// This bounds their memory. It is far more than anyone reads, since a script may allow any number of them.
pub(crate) const MAX_REPORTS: usize = 100_000;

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
    /// A check that was asked for could not be done. This is no check itself, so it is not among the named kinds.
    Unchecked,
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
        Self::NAMED.get(self as usize).map_or("unchecked", |(_, name)| name)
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

    pub fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::NAMED.into_iter().map(|(kind, _)| kind).filter(move |&kind| self.has(kind))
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

/// What a value was needed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Branch,
    Address,
    Length,
    Mask,
    StringFunction,
    Argument,
    SystemCall,
    ExitCode,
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
        /// Those that may have been meant to order the two, the latest first.
        hand_overs: Vec<HandOver>,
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
    /// When the innermost call of the user's code began.
    pub call: Time,
    /// The index of the report of an overrun that it follows from.
    pub symptom_of: Option<usize>,
    /// The instructions that had it.
    pub count: u64,
    pub(crate) latest: Time,
}

impl Report {
    pub(crate) fn new(kind: Kind, problem: Problem, at: Moment) -> Self {
        Self { kind, problem, at, shown: at, block: None, call: at.time, symptom_of: None, count: 1, latest: at.time }
    }

    /// Counts a later report with the same key. An instruction counts once, however many of its bytes are wrong.
    pub(crate) fn repeat(&mut self, later: &Self) {
        let is_new_transfer = matches!(later.problem, Problem::Pending { .. });
        if std::mem::replace(&mut self.latest, later.latest) != later.latest || is_new_transfer {
            self.count += later.count;
        }
    }
}

/// Problems with the same key are one report, which describes the first alone. So a key must tell apart all that a user may
/// want to allow or to see apart. The debugger folds reports further, by their lines.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub kind: Kind,
    /// The instruction, and the user's calls that led to it.
    pub place: u64,
    /// The other place that has a part in it: the birth of a value, a `free`, or the other side of a race.
    pub source: u64,
    pub object: u64,
    pub symptom_of: Option<usize>,
}

impl Key {
    pub fn at(kind: Kind, place: u64) -> Self {
        Self { kind, place, source: 0, object: 0, symptom_of: None }
    }
}

pub(crate) struct Reports {
    pub wanted: Kinds,
    pub all: Vec<Report>,
    by_key: FxHashMap<Key, usize>,
    /// Whether one has been dropped for want of room.
    pub has_dropped: bool,
    pub pauses: bool,
    /// Whether the run should pause for a new one.
    pub is_due: bool,
}

impl Reports {
    pub fn new(wanted: Kinds) -> Self {
        Self { wanted, all: Vec::new(), by_key: FxHashMap::default(), has_dropped: false, pauses: false, is_due: false }
    }

    /// Gives the index that it is kept or counted at, unless it is not wanted or there is no room.
    pub fn add(&mut self, key: Key, report: Report) -> Option<usize> {
        if let Some(&index) = self.by_key.get(&key) {
            self.all[index].repeat(&report);
            return Some(index);
        }
        if !self.wanted.has(key.kind) {
            return None;
        }
        if self.all.len() >= MAX_REPORTS {
            self.has_dropped = true;
            return None;
        }
        self.by_key.insert(key, self.all.len());
        self.all.push(report);
        self.is_due = self.pauses;
        Some(self.all.len() - 1)
    }
}
