//! A run's history: the log of its inputs, the checkpoints, and moving to any position between them.
//!
//! The *frontier* is the furthest that the run has got. Before it, the machine only repeats itself: it takes its inputs
//! from the log, asks nothing, reports no output, and shows the frontier's observer nothing. A new input there drops
//! the future.
//!
//! The timeline sits above the [`Runner`], which it is given as an argument. It knows nothing of what an input or an
//! instruction does. This file applies inputs, `run_loop.rs` goes forwards, and `seek.rs` goes anywhere.

mod checkpoints;
mod log;
mod run_loop;
mod seek;
mod snapshot;
mod stores;
#[cfg(test)]
mod tests;

pub use log::{Future, Position};
pub use run_loop::{Follow, Run};
pub use seek::Home;
pub use snapshot::Snapshot;
pub use stores::Store;
pub(crate) use stores::each_store;

use crate::base::{CoreId, Time};
use crate::observe::Era;
use crate::os::host::Event;
use crate::run::Runner;
use crate::system::{Input, InputError, System};
use checkpoints::Checkpoints;
use log::{Entry, Log};

/// The history of one runner. Every method must be given that same runner, or its system.
pub(crate) struct Timeline {
    log: Log,
    checkpoints: Checkpoints,
    /// Whether the run can be replayed. Otherwise the log lacks the answers, and there are no checkpoints.
    is_kept: bool,
}

impl Timeline {
    /// Starts the history of a runner that has not run yet.
    pub fn new(runner: &mut Runner) -> Self {
        let log = Log::default();
        let first = Snapshot::take(&log, runner);
        Self { log, checkpoints: Checkpoints::new(first, runner.system().config()), is_kept: true }
    }

    #[inline]
    pub fn is_in_past(&self) -> bool {
        self.log.era() == Era::Past
    }

    #[inline]
    pub fn position(&self, system: &System) -> Position {
        self.log.position(system.time())
    }

    pub fn frontier(&self, system: &System) -> Position {
        self.log.frontier(system.time())
    }

    pub fn before_inputs(&self, time: Time) -> Position {
        self.log.before_inputs(time)
    }

    pub fn after_inputs(&self, time: Time) -> Position {
        self.log.after_inputs(time)
    }

    pub fn after_changes(&self, position: Position) -> Position {
        self.log.after_changes(position)
    }

    pub fn inputs_before(&self, position: Position) -> impl Iterator<Item = (Position, &Input)> {
        self.log.inputs_before(position)
    }

    #[inline]
    pub fn take_dropped(&mut self) -> Option<Future> {
        self.log.take_dropped()
    }

    /// Gives the core that runs next. That is the scheduler's choice, unless the log says that another ran alone.
    pub fn running_core(&self, system: &System) -> CoreId {
        self.log.unscheduled_core(system.time()).unwrap_or(system.current_core())
    }

    pub fn snapshot(&self, runner: &mut Runner) -> Snapshot {
        Snapshot::take(&self.log, runner)
    }

    /// Applies an input and logs it, unless it is refused. If the machine is in the past, the input discards the
    /// recorded future. The exception is an input equal to the one that the log has next, which is simply replayed.
    pub fn apply(&mut self, runner: &mut Runner, input: Input) -> Result<(), InputError> {
        let now = runner.system().time();
        if matches!(self.log.due(now), Some(Entry::Input(next)) if *next == input) {
            self.repeat_entry(runner);
            return Ok(());
        }
        runner.perform(&input, self.log.era())?;
        if matches!(input, Input::Launch(_)) {
            self.checkpoints.note_launch(runner.system());
        }
        self.drop_future(runner);
        if self.is_kept || !matches!(input, Input::Answer { .. }) {
            self.log.record(now, Entry::Input(input));
        }
        runner.settle(Era::Frontier);
        Ok(())
    }

    /// Replays the inputs that the log has next at the present time. It stops before an entry that launches or runs a
    /// core.
    pub fn catch_up(&mut self, runner: &mut Runner) {
        let end = self.log.after_changes(self.position(runner.system()));
        while self.position(runner.system()) < end {
            self.repeat_entry(runner);
        }
    }

    /// Applies the log's next entry, which must be due.
    fn repeat_entry(&mut self, runner: &mut Runner) {
        let era = self.log.era();
        match self.log.advance() {
            Entry::Input(input) => {
                // The input was accepted in this same state, so it cannot be refused now.
                _ = runner.perform(input, era);
                if matches!(input, Input::Launch(_)) {
                    self.checkpoints.note_launch(runner.system());
                    runner.report(Event::Launched);
                }
            }
            &Entry::Attempt(core) => runner.retry(core, era),
            // The run loop reads this entry from behind the cursor, for as long as the core runs alone.
            Entry::Alone(..) => {}
        }
        self.settle(runner);
    }

    /// Settles the system after a turn or a repeated entry, and notices if that has brought it to the frontier.
    #[inline]
    fn settle(&mut self, runner: &mut Runner) {
        runner.settle(self.log.era());
        if self.is_in_past() {
            runner.system_mut().outbox_mut().drop_repeated_events();
            self.log.notice_frontier(runner.system().time());
        }
    }

    /// Gives up the past, and keeps none from now on.
    pub fn forget(&mut self, runner: &mut Runner) {
        self.drop_future(runner);
        self.checkpoints.stop();
        self.is_kept = false;
    }

    /// Makes the present the frontier.
    pub fn drop_future(&mut self, runner: &mut Runner) {
        if self.is_in_past() {
            let position = self.position(runner.system());
            self.log.drop_future(position.time);
            self.checkpoints.drop_after(position, runner.system().space());
            runner.drop_future();
        }
    }
}
