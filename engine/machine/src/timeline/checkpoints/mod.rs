//! The snapshots that a seek replays from. Which of them exist changes how long a seek takes, and never its result.
//!
//! *Regular* checkpoints are taken at the frontier, and are spread over the whole run. *Nearby* ones are left by a
//! seek just before its target, since the next seek is likely to go a little further back.

mod chain;
mod pacing;

use super::log::{Log, Position};
use super::snapshot::Snapshot;
use crate::base::{Config, Time};
use crate::memory::AddressSpace;
use crate::run::Runner;
use crate::system::System;
use chain::Chain;
use pacing::Pacing;

/// With this many regular checkpoints, the oldest lie under a fifteenth of the run apart.
const MAX_REGULAR: usize = 128;
const MAX_NEARBY: usize = 12;

/// All the checkpoints of a run, within a budget of memory.
pub(super) struct Checkpoints {
    /// The machine as it was made. This one is always kept.
    first: Snapshot,
    regular: Chain,
    nearby: Chain,
    /// The bytes that the checkpoints may hold. The regular ones have three quarters of that.
    memory: u64,
    pacing: Pacing,
}

impl Checkpoints {
    pub fn new(first: Snapshot, config: &Config) -> Self {
        Self {
            first,
            regular: Chain::default(),
            nearby: Chain::default(),
            memory: config.history_memory,
            pacing: Pacing::new(config.checkpoint_interval),
        }
    }

    pub fn has_fixed_interval(&self) -> bool {
        self.pacing.has_fixed_interval()
    }

    /// Gives the time from which the run loop should call [`Self::review`].
    #[inline]
    pub fn next_review(&self) -> Time {
        self.pacing.next_review()
    }

    /// Says whether a regular checkpoint is due, and sets the time of the next review.
    pub fn review(&mut self, system: &System) -> bool {
        self.pacing.review(system.time(), system.space(), system.register_bytes())
    }

    /// Makes a regular checkpoint due before a launch's first instruction, if one is worth its cost.
    pub fn note_launch(&mut self, system: &System) {
        self.pacing.note_launch(system.regions().len());
    }

    /// Drops all but the first checkpoint, and takes no more.
    pub fn stop(&mut self) {
        self.regular = Chain::default();
        self.nearby = Chain::default();
        self.memory = 0;
    }

    /// Finds the latest checkpoint up to a position.
    pub fn latest(&self, position: Position) -> &Snapshot {
        let others = [self.regular.latest(position), self.nearby.latest(position)];
        others.into_iter().flatten().max_by_key(|snapshot| snapshot.position()).unwrap_or(&self.first)
    }

    /// Takes a regular checkpoint at the frontier, unless there is one already.
    pub fn add_regular(&mut self, log: &Log, runner: &mut Runner) {
        let position = log.position(runner.system().time());
        let exists = self.regular.latest(position).is_some_and(|snapshot| snapshot.position() == position);
        if !exists && self.memory > 0 {
            self.regular.push(Snapshot::take(log, runner), runner.system().space());
            self.pacing.note_checkpoint(runner.system().space());
        }
    }

    /// Takes a nearby checkpoint, which may push the oldest one out.
    pub fn add_nearby(&mut self, log: &Log, runner: &mut Runner) {
        self.nearby.push(Snapshot::take(log, runner), runner.system().space());
        self.thin_nearby(runner.system().space());
    }

    /// Drops checkpoints until the rest fit in the budget. They grow as the system at the frontier writes its pages.
    pub fn thin(&mut self, system: &System) {
        let least_missed = |times: &[Time]| chain::least_missed(times, system.time());
        self.regular.thin(MAX_REGULAR, self.memory / 4 * 3, system.space(), least_missed);
        self.thin_nearby(system.space());
    }

    fn thin_nearby(&mut self, live: &AddressSpace) {
        let oldest = |_: &[Time]| 0;
        self.nearby.thin(MAX_NEARBY, self.memory / 4, live, oldest);
    }

    /// Drops the nearby checkpoints after a position, so that a seek from there can add its own in order.
    pub fn drop_nearby_after(&mut self, position: Position, live: &AddressSpace) {
        self.nearby.drop_after(position, live);
    }

    /// Drops the checkpoints of a future that has been undone.
    pub fn drop_after(&mut self, position: Position, live: &AddressSpace) {
        self.regular.drop_after(position, live);
        self.nearby = Chain::default();
        self.pacing.hasten();
    }
}
