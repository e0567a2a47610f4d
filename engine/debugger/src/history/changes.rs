//! The record of when the past was changed, by which a result that was kept can tell whether it still holds.
//!
//! It does not know what was changed.

use kscript_machine::Time;

/// Counts the changes to the past at some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Revision(usize);

/// The time at which each change in the past was made, in the order of their making.
#[derive(Default)]
pub(crate) struct Changes(Vec<Time>);

impl Changes {
    pub(super) fn record(&mut self, time: Time) {
        self.0.push(time);
    }

    pub fn revision(&self) -> Revision {
        Revision(self.0.len())
    }

    /// Says whether what happened at `time`, in the run as it was at `revision`, has been undone since.
    pub(super) fn has_undone(&self, revision: Revision, time: Time) -> bool {
        self.0[revision.0..].iter().any(|&change| change <= time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_that_is_made_afterwards_and_lies_before_a_moment_undoes_it() {
        let mut changes = Changes::default();
        changes.record(Time(5));
        let revision = changes.revision();
        changes.record(Time(20));
        assert!(!changes.has_undone(revision, Time(19)));
        assert!(changes.has_undone(revision, Time(20)));
    }
}
