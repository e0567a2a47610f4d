//! The kinds of breakpoint and watchpoint that the protocol has.

/// A kind of breakpoint or watchpoint. Its discriminant is its number in a `Z` or `z` packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    /// A breakpoint that the stub may set by changing the code.
    Software = 0,
    /// A breakpoint that leaves the code as it is.
    Hardware = 1,
    /// A watchpoint on writes.
    Write = 2,
    /// A watchpoint on reads.
    Read = 3,
    /// A watchpoint on both reads and writes.
    Access = 4,
}

impl Point {
    const ALL: [Self; 5] = [Self::Software, Self::Hardware, Self::Write, Self::Read, Self::Access];

    /// Returns the kind that has this number in a `Z` or `z` packet.
    pub fn from_number(number: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|&point| point as u64 == number)
    }

    pub fn is_breakpoint(self) -> bool {
        matches!(self, Self::Software | Self::Hardware)
    }

    /// Returns the field by which a stop reply reports a watchpoint of this kind. A breakpoint has none.
    pub fn watch_field(self) -> Option<&'static str> {
        match self {
            Self::Software | Self::Hardware => None,
            Self::Write => Some("watch"),
            Self::Read => Some("rwatch"),
            Self::Access => Some("awatch"),
        }
    }

    pub(crate) fn from_watch_field(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|point| point.watch_field() == Some(name))
    }
}
