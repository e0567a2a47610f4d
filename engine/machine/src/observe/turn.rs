//! One core's turn, which an observer runs with itself between the instructions.

use super::view::View;
use crate::base::{CoreId, Time};
use crate::blocks::{Blocks, Pause, Probe, Verdict};
use crate::hart::Core;
use crate::interpreter::Op;
use crate::memory::Memory;

/// The side of an observer that is shown single instructions.
pub trait Instructions {
    /// Sees an instruction before it runs. One that pauses, faults or asks for an answer is shown again when it is
    /// retried.
    fn before(&mut self, view: &View) -> Then;

    /// Sees an instruction after it has run, if `before` asked for that.
    fn after(&mut self, view: &View);

    /// Says whether the observer can do without the plain instructions that come next. Those are branches, `vsetvl`,
    /// and scalar work that touches no memory, does no float arithmetic and leaves `sp` alone. They then run at the
    /// interpreter's full speed.
    fn skips_plain(&self, time: Time) -> bool;
}

/// What an observer wants done with the instruction that it has been shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Then {
    Run,
    /// Run the instruction, and then call [`Instructions::after`]. It must be one that touches no memory.
    Look,
    /// Pause the run before the instruction.
    Pause,
}

/// A turn that is about to be run.
pub struct Turn<'a> {
    pub(crate) blocks: &'a mut Blocks,
    pub(crate) core: &'a mut Core,
    pub(crate) memory: &'a mut Memory,
    /// The time of the turn's first instruction.
    pub(crate) time: Time,
    /// The most instructions that may run.
    pub(crate) budget: u64,
    /// Whether a breakpoint on the first instruction is to be ignored.
    pub(crate) skips_breakpoint: bool,
}

/// The end of a turn. An observer can only get one by running the turn, and hands it back unread.
pub struct Paused(pub(crate) Pause);

impl Turn<'_> {
    pub fn core(&self) -> CoreId {
        self.core.id
    }

    /// Runs the turn at full speed, for a core that is of no interest.
    #[inline]
    pub fn run_unobserved(self) -> Paused {
        Paused(self.blocks.run(self.core, self.memory, self.budget, self.skips_breakpoint))
    }

    /// Runs the turn, and shows the observer its instructions.
    #[inline]
    pub fn run(self, observer: &mut impl Instructions) -> Paused {
        let Self { blocks, core, memory, time, budget, skips_breakpoint } = self;
        Paused(blocks.run_probed(core, memory, budget, skips_breakpoint, time, Observing(observer)))
    }
}

/// Shows an observer, through a read-only [`View`], what the interpreter's loop shows a probe.
struct Observing<'a, I>(&'a mut I);

impl<I: Instructions> Probe for Observing<'_, I> {
    #[inline(always)]
    fn before(&mut self, op: &Op, time: Time, core: &Core, memory: &Memory) -> Verdict {
        match self.0.before(&View { op, time, core, memory }) {
            Then::Run => Verdict::Run,
            Then::Look => Verdict::RunAndShow,
            Then::Pause => Verdict::Pause,
        }
    }

    #[inline(always)]
    fn after(&mut self, op: &Op, time: Time, core: &Core, memory: &Memory) {
        self.0.after(&View { op, time, core, memory });
    }

    #[inline(always)]
    fn skips_plain(&self, time: Time) -> bool {
        self.0.skips_plain(time)
    }
}
