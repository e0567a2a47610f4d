//! Moves the target through its past, and keeps the frames and the output in step with it.
//!
//! It never goes beyond the frontier, and decides nothing about where to go.

use std::ops::{ControlFlow, Range};

use kscript_machine::{Future, Position, Store, Time};

use super::changes::Changes;
use super::launches::{Launched, Launches};
use crate::error::{Error, Result, refuse};
use crate::stack::Stacks;
use crate::target::{Interrupt, Log, Observing, Replaying, Streams, Target};
use crate::values::Values;

/// This is the error for a target that cannot replay.
const CANNOT_REPLAY: Error = Error::NeedsSimulator("going back in time");

/// A run with its history. Its values are those of whichever position it has been moved to.
pub(crate) struct Timeline<'a> {
    values: Values<'a>,
    launches: &'a mut Launches,
    changes: &'a mut Changes,
    streams: &'a mut Streams,
    interrupt: &'a Interrupt,
}

impl<'a> Timeline<'a> {
    pub fn new(
        values: Values<'a>,
        launches: &'a mut Launches,
        changes: &'a mut Changes,
        streams: &'a mut Streams,
        interrupt: &'a Interrupt,
    ) -> Self {
        Self { values, launches, changes, streams, interrupt }
    }

    #[inline]
    pub fn values(&mut self) -> &mut Values<'a> {
        &mut self.values
    }

    #[inline]
    pub fn stacks(&mut self) -> &mut Stacks<'a> {
        self.values.stacks()
    }

    #[inline]
    pub fn target(&mut self) -> &mut dyn Target {
        self.values.target()
    }

    #[inline]
    pub fn target_ref(&self) -> &dyn Target {
        self.values.target_ref()
    }

    pub fn time(&self) -> Time {
        self.target_ref().time()
    }

    pub fn log(&self) -> Result<&dyn Log> {
        self.target_ref().log().ok_or(CANNOT_REPLAY)
    }

    pub fn replayer(&mut self) -> Result<&mut dyn Replaying> {
        self.target().replaying().ok_or(CANNOT_REPLAY)
    }

    pub fn observers(&mut self) -> Result<&mut dyn Observing> {
        self.target().observing_mut().ok_or(CANNOT_REPLAY)
    }

    pub fn launches(&self) -> &Launches {
        self.launches
    }

    /// Returns the launch that the present position is in.
    #[inline]
    pub fn launched(&self) -> Option<&Launched> {
        self.launches.current(self.values.target_ref())
    }

    pub fn launched_mut(&mut self) -> Option<&mut Launched> {
        self.launches.current_mut(self.values.target_ref())
    }

    pub fn record_launch(&mut self, launched: Launched) {
        self.launches.add(launched);
        self.values.note_launch();
    }

    pub fn changes(&self) -> &Changes {
        self.changes
    }

    /// Records that a future has been dropped. The user is warned unless that `is_expected` and no launch goes with it.
    pub fn record_change(&mut self, future: &Future, is_expected: bool) -> Result<()> {
        let has_lost_a_launch = self.launches.drop_after(future.from);
        self.changes.record(future.from.time);
        if has_lost_a_launch || !is_expected {
            let (from, to) = (future.from.time.0, future.to.0);
            self.warn(&format!("the past was changed at time {from}, so the run from there to time {to} is dropped"))?;
        }
        Ok(())
    }

    pub fn warn(&mut self, text: &str) -> Result<()> {
        self.streams.warn(text)
    }

    pub fn drain_output(&mut self) -> Result<()> {
        self.streams.drain(self.values.target().output())
    }

    pub fn interrupt(&self) -> &'a Interrupt {
        self.interrupt
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.is_raised() { refuse!("the search through the past was interrupted") } else { Ok(()) }
    }

    /// Lets `work` move through the past, with no breakpoints or watchpoints, and then puts everything back.
    ///
    /// Any change in the past must have been dealt with first, since a replay needs a log that is up to date.
    pub fn excursion<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let home = self.replayer()?.leave();
        let stack_state = self.stacks().state().leave();
        let result = work(self);
        self.replayer()?.come_back(home);
        self.stacks().state().come_back(stack_state);
        result
    }

    pub fn go_to(&mut self, position: Position) -> Result<()> {
        self.drain_output()?;
        self.stacks().state().invalidate();
        self.replayer()?.seek(position);
        Ok(())
    }

    /// Goes to a time, after all its inputs. A time before the first launch or past the frontier means that end.
    pub fn go_to_time(&mut self, time: Time) -> Result<()> {
        let position = self.log()?.after_inputs(time.max(self.launches.beginning().time));
        self.go_to(position)
    }

    /// On an excursion, replays up to a position, and passes each store into one of the ranges to `visit`.
    pub(super) fn each_store(
        &mut self,
        ranges: &[Range<u64>],
        to: Position,
        mut visit: impl FnMut(Store) -> ControlFlow<()>,
    ) -> Result<()> {
        let interrupt = self.interrupt;
        let mut until_interrupted = |store| if interrupt.is_raised() { ControlFlow::Break(()) } else { visit(store) };
        self.replayer()?.each_store(ranges, to, &mut until_interrupted);
        self.check_interrupt()
    }
}

#[cfg(test)]
mod tests {
    use kscript_machine::{CoreId, Register};

    use super::super::rig::Rig;
    use super::*;
    use crate::target::fake::asm;

    #[test]
    fn a_failed_excursion_sees_the_past_and_leaves_the_present_and_its_frames_valid() {
        let mut rig = Rig::launch(&[asm::addi(15, 0, 1), asm::addi(15, 15, 1), asm::addi(15, 15, 1), asm::RET]);
        rig.run(3);
        let timeline = &mut rig.timeline();
        let present = timeline.stacks().place(CoreId(0)).unwrap().unwrap();
        let mut past = None;
        let result: Result<()> = timeline.excursion(|timeline| {
            timeline.go_to_time(Time(1))?;
            assert_eq!(timeline.target().register(CoreId(0), Register::X(15))?, 1);
            past = timeline.stacks().place(CoreId(0))?;
            refuse!("the work failed")
        });
        assert!(result.is_err());
        assert_eq!(timeline.target().register(CoreId(0), Register::X(15)).unwrap(), 3);
        assert!(timeline.stacks().activation_of(&present).is_ok());
        assert!(matches!(timeline.stacks().activation_of(&past.unwrap()), Err(Error::StaleFrame)));
    }
}
