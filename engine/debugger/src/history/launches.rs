//! The record of the launches up to the frontier, and which of them the present position is in.
//!
//! It only remembers them. Starting one is the job of [`crate::control`].

use std::ops::Range;

use kscript_machine::{CoreId, Position, Time};
use kscript_symbols::Signature;

use crate::target::Target;

/// What it takes to read a launched function's result.
#[derive(Clone)]
pub(crate) struct Call {
    pub signature: Signature,
    /// The address at which the first core was told to put a result that is too large for registers.
    pub result_buffer: Option<u64>,
}

#[derive(Clone)]
pub struct Launched {
    /// The name of the function, or `None` for the whole program.
    pub function: Option<String>,
    pub first_core: CoreId,
    pub core_count: u32,
    /// A whole program has no call, and nor has a function without debug information.
    call: Option<Call>,
    /// The position just after the launch's own input.
    began: Position,
    /// The position that it was first run from, which comes after whatever the script did to it before.
    start: Option<Position>,
    /// Whether it has ever been run. A restart does not clear this.
    has_run: bool,
    /// The time at which its budget of instructions runs out.
    deadline: Time,
}

impl Launched {
    pub(crate) fn new(
        function: Option<&str>,
        cores: Range<u32>,
        call: Option<Call>,
        began: Position,
        deadline: Time,
    ) -> Self {
        Self {
            function: function.map(str::to_owned),
            first_core: CoreId(cores.start),
            core_count: cores.len() as u32,
            call,
            began,
            start: None,
            has_run: false,
            deadline,
        }
    }

    /// Stands for the program that a remote target was already running.
    pub(crate) fn already_running(core_count: u32) -> Self {
        Self { has_run: true, ..Self::new(None, 0..core_count, None, Position::default(), Time::NEVER) }
    }

    /// Returns the time at which it was launched.
    pub fn time(&self) -> Time {
        self.began.time
    }

    /// Returns what messages call it.
    pub(crate) fn name(&self) -> &str {
        self.function.as_deref().unwrap_or("the program")
    }

    pub(crate) fn call(&self) -> Option<&Call> {
        self.call.as_ref()
    }

    /// Returns the position that a restart goes back to. There is none while the launch waits to be run.
    pub(crate) fn start(&self) -> Option<Position> {
        self.start
    }

    pub(crate) fn has_run(&self) -> bool {
        self.has_run
    }

    /// Notes that it is about to be run from this position. Returns `true` if that is its start.
    pub(crate) fn note_run(&mut self, position: Option<Position>) -> bool {
        self.has_run = true;
        let is_start = self.start.is_none();
        self.start = self.start.or(position);
        is_start
    }

    /// Has the next run count as its start again.
    pub(crate) fn forget_start(&mut self) {
        self.start = None;
    }

    pub(crate) fn deadline(&self) -> Time {
        self.deadline
    }

    pub(crate) fn set_deadline(&mut self, deadline: Time) {
        self.deadline = deadline;
    }
}

/// All the launches up to the frontier, oldest first.
#[derive(Default)]
pub(crate) struct Launches(Vec<Launched>);

impl Launches {
    pub fn all(&self) -> &[Launched] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, launched: Launched) {
        self.0.push(launched);
    }

    /// Returns the position at which the first launch began. What lies before it is the C library's start-up.
    pub fn beginning(&self) -> Position {
        self.0.first().map_or_else(Position::default, |first| first.began)
    }

    fn count_up_to(&self, position: Position) -> usize {
        self.0.partition_point(|launched| launched.began <= position)
    }

    #[inline]
    fn current_index(&self, target: &dyn Target) -> Option<usize> {
        let count = match target.log() {
            Some(log) if log.is_in_past() => self.count_up_to(log.position()),
            _ => self.0.len(),
        };
        count.checked_sub(1)
    }

    /// Returns the launch that the target's present position is in.
    #[inline]
    pub fn current(&self, target: &dyn Target) -> Option<&Launched> {
        self.current_index(target).map(|index| &self.0[index])
    }

    pub(super) fn current_mut(&mut self, target: &dyn Target) -> Option<&mut Launched> {
        self.current_index(target).map(|index| &mut self.0[index])
    }

    /// Forgets what came after a position. Returns `true` if that takes in a whole launch.
    pub(super) fn drop_after(&mut self, position: Position) -> bool {
        let (before, kept) = (self.0.len(), self.count_up_to(position));
        self.0.truncate(kept);
        if let Some(last) = self.0.last_mut() {
            last.start = last.start.filter(|&start| start <= position);
        }
        kept < before
    }
}
