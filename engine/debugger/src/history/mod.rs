//! Moving to another time, and what follows from a change in the past.

mod divergence;
mod origin;
mod reversal;
mod step_back;
mod stretches;
mod writers;

use kscript_analysis::Note;
use kscript_machine::{Address, Future, Input, Machine, Position, Time};

use crate::{Debugger, Reason, Result, Stop};
pub use divergence::Divergence;
pub use origin::{Step, StepKind};
pub(crate) use reversal::Reversal;

impl Debugger {
    pub(crate) fn timeline(&mut self) -> Result<&mut Machine> {
        self.machine_mut("going back in time")
    }

    pub fn is_in_past(&self) -> bool {
        self.target.simulator().is_some_and(Machine::is_in_past)
    }

    /// The latest time that the run has reached.
    pub fn frontier(&self) -> Time {
        self.target.simulator().map_or(self.time(), |machine| machine.frontier().time)
    }

    /// Lets `work` move through the past, with no breakpoints or watchpoints, and then puts everything back.
    pub(crate) fn excursion<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.notice_change()?;
        let (home, frames, focus) = (self.timeline()?.leave(), self.frames.leave(), self.focus);
        let result = work(self);
        self.timeline()?.come_back(home);
        self.frames.come_back(frames);
        self.focus = focus;
        result
    }

    pub(crate) fn go_to(&mut self, position: Position) -> Result<()> {
        self.drain_output()?;
        self.frames.forget();
        self.timeline()?.seek(position);
        Ok(())
    }

    /// To a time with all its inputs, from the first launch up to the frontier.
    pub(crate) fn go_to_time(&mut self, time: Time) -> Result<()> {
        let first = self.launches.first().map_or_else(Position::default, |launch| launch.began);
        let position = self.timeline()?.after_inputs(time.max(first.time));
        self.go_to(position)
    }

    /// Where a seek ends.
    pub(crate) fn stop_at_time(&mut self) -> Result<Stop> {
        if self.launched().is_some_and(|launch| launch.began.time == self.time()) {
            return self.stop_at_start();
        }
        let machine = self.timeline()?;
        let core = machine.running_core();
        machine.mark_reported(core);
        self.stop(Reason::Step, core, &format!("at time {}", self.time().0))
    }

    /// For a change that needs to know what it comes after.
    pub(crate) fn drop_future(&mut self) -> Result<()> {
        self.target.simulator_mut().into_iter().for_each(Machine::drop_future);
        self.notice_change()
    }

    /// Warns if a change in the past has dropped the future. Every motion does this first.
    #[inline]
    pub fn notice_change(&mut self) -> Result<()> {
        self.target.simulator_mut().and_then(Machine::take_dropped).map_or(Ok(()), |future| self.forget(future, true))
    }

    #[cold]
    fn forget(&mut self, Future { from, to, inputs }: Future, warns: bool) -> Result<()> {
        let kept = self.launches.partition_point(|launch| launch.began <= from);
        if warns || kept < self.launches.len() {
            let (from, to) = (from.time.0, to.0);
            self.warn(&format!("the past was changed at time {from}, so the run from there to time {to} is dropped"))?;
        }
        self.launches.truncate(kept);
        self.launches.last_mut().into_iter().for_each(|launch| _ = launch.start.take_if(|start| *start > from));
        self.changes.push(from);
        self.profiled = None;
        self.host.go_back(from);
        // The script still holds the buffers and hooks that it has made since, so they stay, as they were made.
        let mut newest = Address(0)..Address(0);
        for input in inputs {
            match &input {
                Input::Buffer { start, size, .. } => newest = *start..start.offset(*size),
                Input::Write { address, .. } if newest.contains(address) => {}
                Input::Note(note) if !matches!(note.0.downcast_ref(), Some(Note::Result { .. })) => {}
                Input::Hook(_) => {}
                _ => continue,
            }
            self.timeline()?.apply(input)?;
        }
        self.rebuild_checks()
    }

    /// Goes back to the start of the launch, to run it anew. Breakpoints stay, and count their hits from 0 again.
    pub fn restart(&mut self) -> Result<Stop> {
        self.check_not_running().and(self.machine("a restart"))?;
        self.notice_change()?;
        let Some(launched) = self.launched_mut() else { return self.launch_program() };
        if let Some(start) = launched.start {
            self.note_coverage_from(start)?;
            self.launched_mut().into_iter().for_each(|launched| launched.start = None);
            self.go_to(start)?;
            let machine = self.timeline()?;
            machine.drop_future();
            machine.take_dropped().map(|future| self.forget(future, false)).transpose()?;
        }
        self.renew_budget();
        self.breakpoints.reset_counts();
        self.stop_at_start()
    }
}
