//! Searches the past backwards, by replaying ever longer stretches of it.

use std::ops::{ControlFlow, Range};

use kscript_machine::{Position, Store};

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
        debugger.check_interrupt()?;
        let start = debugger.timeline()?.stretch_before(self.end.time, self.length.min(longest)).max(self.floor);
        debugger.go_to(start)?;
        self.length = self.length.saturating_mul(GROWTH);
        Ok(Some(std::mem::replace(&mut self.end, start)))
    }
}

impl Debugger {
    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.is_interrupted() { refuse!("the search through the past was interrupted") } else { Ok(()) }
    }

    /// As the machine's, until it is interrupted.
    pub(super) fn each_store(
        &mut self,
        ranges: &[Range<u64>],
        to: Position,
        mut visit: impl FnMut(Store) -> ControlFlow<()>,
    ) -> Result<()> {
        let interrupt = self.interrupt.clone();
        let is_interrupted =
            || interrupt.as_ref().is_some_and(|interrupt| interrupt.load(std::sync::atomic::Ordering::Relaxed));
        self.timeline()?.each_store(
            ranges,
            to,
            |store| if is_interrupted() { ControlFlow::Break(()) } else { visit(store) },
        );
        self.check_interrupt()
    }
}
