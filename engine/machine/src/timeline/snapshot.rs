//! A saved position of a run, and the jump back to it.

use super::log::{Log, Position};
use crate::run::Runner;
use crate::system::SavedSystem;

/// The whole device at one position. It shares its pages with the machine until either changes them.
#[derive(Clone)]
pub struct Snapshot {
    system: SavedSystem,
    position: Position,
}

/// Two snapshots are equal if the guest could not tell them apart, wherever in the log they were taken.
impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.system == other.system
    }
}

impl Snapshot {
    pub(super) fn take(log: &Log, runner: &mut Runner) -> Self {
        let system = runner.system_mut().save();
        Self { position: log.position(system.time()), system }
    }

    /// Moves the system and the log to the snapshot's position.
    pub(super) fn restore(&self, log: &mut Log, runner: &mut Runner) {
        log.jump(runner.system().time(), self.position);
        runner.restore(&self.system);
    }

    pub(super) fn position(&self) -> Position {
        self.position
    }

    pub(super) fn system(&self) -> &SavedSystem {
        &self.system
    }
}
