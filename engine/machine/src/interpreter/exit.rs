//! How an instruction ends.

use crate::base::Fault;
use crate::memory::Memory;

/// `Ok` means that the instruction retired, and that the next one in its block follows.
pub(crate) type Step = Result<(), Exit>;

/// Why an instruction does not simply pass on to the next one.
pub(crate) enum Exit {
    /// The instruction retired, and the core goes on at this address.
    Jump(u64),
    /// The instruction retired, but it touched a watchpoint or wrote to decoded code.
    Attention,
    /// The instruction has had no effect yet, because the machine must serve it.
    Call,
    /// The instruction did not retire.
    Fault(Box<Fault>),
}

impl From<Box<Fault>> for Exit {
    fn from(fault: Box<Fault>) -> Self {
        Self::Fault(fault)
    }
}

/// Ends an instruction that has accessed memory without a fault.
#[inline(always)]
pub(super) fn after_access(memory: &Memory) -> Step {
    if memory.needs_attention() { Err(Exit::Attention) } else { Ok(()) }
}
