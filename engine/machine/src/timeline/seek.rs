//! Going to any position of the run: back to a checkpoint, and then forwards by replay.
//!
//! An *excursion* is a visit to the past that leaves no trace. It moves the one machine and then puts it back, so that
//! questions about the past need no second machine.

use super::Timeline;
use super::log::Position;
use super::snapshot::Snapshot;
use crate::base::Time;
use crate::observe::{Era, Observer};
use crate::run::{Reports, Runner, Stops};

/// A replay of more instructions than this is faster without the breakpoints, though their code is decoded again.
const WORTH_LIFTING_STOPS: u64 = 1 << 14;
/// A seek leaves a checkpoint at least this many instructions before its target, for the next seek backwards.
const NEAREST_CHECKPOINT: u64 = 256;
/// Saving this many bytes of registers costs about as much as replaying one instruction.
const BYTES_PER_INSTRUCTION: u64 = 16;
/// Each further checkpoint that a seek leaves lies this many times as far from its target.
const CHECKPOINT_SPREAD: u64 = 8;

/// What it takes to come back from an excursion as if there had been none.
pub struct Home {
    snapshot: Snapshot,
    reports: Reports,
    stops: Stops,
}

impl Timeline {
    /// Goes to a position up to the frontier, and reports nothing. A breakpoint there is still to be reported.
    pub fn seek(&mut self, runner: &mut Runner, to: Position) {
        let to = to.min(self.frontier(runner.system()));
        if self.is_kept && to != self.position(runner.system()) {
            self.rewind(runner, to);
            let now = runner.system().time();
            let stops = (to.time.0 - now.0 > WORTH_LIFTING_STOPS).then(|| runner.lift_stops());
            let nearest = NEAREST_CHECKPOINT + runner.system().register_bytes() / BYTES_PER_INSTRUCTION;
            for time in waypoints(now, to.time, nearest) {
                self.replay_quietly(runner, self.log.before_inputs(time));
                self.checkpoints.add_nearby(&self.log, runner);
            }
            self.replay_quietly(runner, to);
            if let Some(stops) = stops {
                runner.restore_stops(stops);
            }
        }
        runner.clear_reports();
    }

    /// Goes to the latest checkpoint up to a position, unless the machine is nearer to it already.
    fn rewind(&mut self, runner: &mut Runner, to: Position) {
        // A checkpoint at the frontier makes the way back there free.
        if !self.is_in_past() {
            self.checkpoints.add_regular(&self.log, runner);
            self.checkpoints.thin(runner.system());
        }
        let checkpoint = self.checkpoints.latest(to);
        if !(checkpoint.position()..=to).contains(&self.position(runner.system())) {
            checkpoint.restore(&mut self.log, runner);
        }
        let position = self.position(runner.system());
        self.checkpoints.drop_nearby_after(position, runner.system().space());
        runner.clear_reports();
    }

    fn replay_quietly(&mut self, runner: &mut Runner, to: Position) {
        while self.replay(runner, to, None).is_some() {}
    }

    /// Replays up to a position with an observer of the past, and gives the observer back.
    pub fn show_past<T: Observer>(&mut self, runner: &mut Runner, observer: Box<T>, to: Position) -> Option<Box<T>> {
        runner.observers_mut().set(Era::Past, observer);
        self.replay_quietly(runner, to);
        runner.observers_mut().take(Era::Past)
    }

    /// Gives the start of a stretch of the past that ends at `to`, has at most `length` instructions, and is quick to
    /// reach.
    pub fn stretch_before(&self, to: Time, length: u64) -> Position {
        let last = Time(to.0.saturating_sub(1));
        let checkpoint = self.checkpoints.latest(self.log.before_inputs(last));
        // A checkpoint may lie among the inputs at its time, and a stretch starts before the inputs at its own.
        let after_checkpoint = checkpoint.position().time.after(1).min(last);
        self.log.before_inputs(after_checkpoint.max(Time(to.0.saturating_sub(length))))
    }

    /// Begins an excursion, which has no breakpoints and watches but its own, and must apply no input.
    pub fn leave(&self, runner: &mut Runner) -> Home {
        Home { reports: runner.set_reports_aside(), snapshot: self.snapshot(runner), stops: runner.lift_stops() }
    }

    /// Ends an excursion.
    pub fn come_back(&mut self, runner: &mut Runner, home: Home) {
        home.snapshot.restore(&mut self.log, runner);
        runner.restore_stops(home.stops);
        runner.restore_reports(home.reports);
    }
}

/// Lists, in order, the times in the second half of a replay that are worth a checkpoint. They crowd towards its end,
/// from which the last is `nearest` instructions away.
fn waypoints(from: Time, to: Time, nearest: u64) -> Vec<Time> {
    let half = (to.0 - from.0) / 2;
    let distances = std::iter::successors(Some(nearest), |distance| distance.checked_mul(CHECKPOINT_SPREAD));
    let mut times: Vec<_> = distances.take_while(|&distance| distance < half).map(|by| Time(to.0 - by)).collect();
    times.reverse();
    times
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waypoints_crowd_towards_the_target() {
        assert_eq!(waypoints(Time(0), Time(2000), 10), [Time(1360), Time(1920), Time(1990)]);
        assert_eq!(waypoints(Time(1985), Time(2000), 10), []);
    }
}
