//! Divides the past into ever longer stretches, newest first, for a search that goes backwards by replaying forwards.
//!
//! It does not know what is sought.

use kscript_machine::Position;

use super::timeline::Timeline;
use crate::error::Result;

/// The first stretch has this many instructions, since what is sought is mostly a few lines back.
const FIRST_LENGTH: u64 = 64;
/// Each stretch is this many times as long as the last, so that a distant answer costs little more than one replay.
const GROWTH: u64 = 8;

pub(crate) struct Stretches {
    /// The search does not go back beyond this position.
    floor: Position,
    /// All that follows this position has been searched.
    end: Position,
    length: u64,
}

impl Stretches {
    pub fn new(floor: Position, end: Position) -> Self {
        Self { floor, end, length: FIRST_LENGTH }
    }

    pub fn floor(&self) -> Position {
        self.floor
    }

    /// Returns the end of the part that has not been searched yet.
    pub fn end(&self) -> Position {
        self.end
    }

    /// Goes on from another end, with stretches as long as they have become.
    pub fn set_end(&mut self, end: Position) {
        self.end = end;
    }

    /// Goes on from another end, with short stretches again.
    pub fn restart_from(&mut self, end: Position) {
        *self = Self::new(self.floor, end);
    }

    /// Goes to the start of the next stretch, and returns its end. Returns `None` once the floor has been reached.
    pub fn next(&mut self, timeline: &mut Timeline) -> Result<Option<Position>> {
        self.next_up_to(timeline, u64::MAX)
    }

    /// Does what [`Self::next`] does, for a stretch of about `longest` instructions at most.
    pub fn next_up_to(&mut self, timeline: &mut Timeline, longest: u64) -> Result<Option<Position>> {
        if self.end <= self.floor {
            return Ok(None);
        }
        timeline.check_interrupt()?;
        let start = timeline.log()?.stretch_before(self.end.time, self.length.min(longest)).max(self.floor);
        timeline.go_to(start)?;
        self.length = self.length.saturating_mul(GROWTH);
        Ok(Some(std::mem::replace(&mut self.end, start)))
    }
}
