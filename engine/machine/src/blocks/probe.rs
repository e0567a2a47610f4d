//! The interface through which a run shows its instructions. It keeps the blocks from knowing any observer.

use crate::base::Time;
use crate::hart::Core;
use crate::interpreter::Op;
use crate::memory::Memory;

/// What `Blocks::run_probed` shows each instruction to.
pub(crate) trait Probe {
    /// Sees an instruction before it runs.
    fn before(&mut self, op: &Op, time: Time, core: &Core, memory: &Memory) -> Verdict;

    /// Sees the result of an instruction for which `before` gave [`Verdict::RunAndShow`].
    fn after(&mut self, op: &Op, time: Time, core: &Core, memory: &Memory);

    /// Whether the plain instructions that come next may run unseen. `Op::is_plain` says which those are.
    fn skips_plain(&self, time: Time) -> bool;
}

/// What a [`Probe`] wants done with an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Run,
    RunAndShow,
    /// The run pauses before the instruction.
    Pause,
}
