//! Searches the past backwards, by replaying ever longer stretches of it.

use kscript_machine::Position;

use crate::error::refuse;
use crate::{Debugger, Result};

/// What is sought is mostly a few lines back.
const SHORTEST: u64 = 64;
const GROWTH: u64 = 8;

pub(super) struct Stretches {
    pub floor: Position,
    /// All that follows it has been searched.
    pub end: Position,
    length: u64,
}

impl Stretches {
    pub fn new(floor: Position, end: Position) -> Self {
        Self { floor, end, length: SHORTEST }
    }

    /// Goes to the start of the next, of at most `longest` instructions, and gives its end.
    pub fn next(&mut self, debugger: &mut Debugger, longest: u64) -> Result<Option<Position>> {
        if self.end <= self.floor {
            return Ok(None);
        }
        if debugger.is_interrupted() {
            return refuse!("the search through the past was interrupted");
        }
        let start = debugger.timeline()?.stretch_before(self.end.time, self.length.min(longest)).max(self.floor);
        debugger.go_to(start)?;
        self.length = self.length.saturating_mul(GROWTH);
        Ok(Some(std::mem::replace(&mut self.end, start)))
    }
}
