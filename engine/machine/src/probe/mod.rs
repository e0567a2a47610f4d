//! The interfaces through which a run shows its instructions. They keep the run loops from knowing any observer.
//!
//! A [`Probe`] is shown instructions by the interpreter. A [`Screen`] is a probe that also lets translated code run,
//! by telling it which instructions are of no concern. A [`JournalReader`] lets it run too, and learns afterwards what
//! it did.

mod calls;
mod journal;
mod screen;
mod screening;
mod vectors;

pub(crate) use calls::QuietCall;
pub use calls::{DeferredCall, QuietCalls};
pub use journal::{Bounds, Heading, Noted, NotedResult, Stretch};
pub(crate) use journal::{JournalReader, Written};
pub use screen::{Concerns, MarkEdit, Rules, scalar_registers};
pub(crate) use screen::{QuietJumps, Screen};
pub(crate) use screening::{Screening, ShowKind};
pub use vectors::{ExtentTable, Unseen, VectorConcerns, Window, Windows, Writer};

use crate::base::Time;
use crate::hart::Core;
use crate::interpreter::Op;
use crate::memory::Memory;

/// What translated code does besides running the guest.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Purpose {
    #[default]
    Plain,
    /// The code serves a [`Screen`] that has these rules.
    Screen(Rules),
    /// The code keeps a journal.
    Journal,
}

/// One run of an instruction, with the state that it runs in.
#[derive(Clone, Copy)]
pub(crate) struct Sight<'a> {
    pub op: &'a Op,
    pub time: Time,
    pub core: &'a Core,
    pub memory: &'a Memory,
}

/// What a run shows its instructions to. `observe::Instructions` explains each method.
pub(crate) trait Probe {
    fn before(&mut self, sight: Sight) -> Then;
    fn before_result(&mut self, sight: Sight);
    fn after(&mut self, sight: Sight);
    fn skips_plain(&self, time: Time, registers: u64) -> bool;
}

/// What an observer wants done with the instruction that it has been shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Then {
    Run,
    /// Run the instruction, and show its result. It must be one that touches no memory.
    RunAndShow,
    /// Do the same, except that a result whose floats are all finite need not be shown.
    RunAndShowUnlessFinite,
    /// Pause the run before the instruction.
    Pause,
}
