//! How translated code keeps ordinary calls from its screen.
//!
//! The code *defers* a quiet call: it only writes a record. If the call returns before anything is shown, the screen
//! never hears of it. Nothing here knows why a call is quiet.

use std::cell::Cell;

use kscript_isa::abi::SAVED;

use crate::base::Time;

/// A quiet call that is still open.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct DeferredCall {
    pub pc: u64,
    pub target: u64,
    pub return_address: u64,
    pub sp: u64,
    pub time: Time,
    /// When the caller's latest deferred call before this one returned, or time 0 if it has made none.
    pub earlier_return: Time,
    /// The caller's `Concerns::stack_ceiling`.
    pub(crate) stack_ceiling: u64,
    /// These three are filled only under `Rules::keeps_saved_registers`. The first is as `View::configuration` has it.
    pub configuration: u64,
    pub integers: [u64; SAVED.len()],
    pub floats: [u64; SAVED.len()],
}

/// One call instruction with one target.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct QuietCall {
    /// The instruction's address, and in the top byte the states in which the call is shown.
    pub pc_and_states: u64,
    pub target: u64,
}

impl QuietCall {
    const NONE: Self = Self { pc_and_states: u64::MAX, target: u64::MAX };
}

/// A direct-mapped table of the calls that may be deferred.
pub struct QuietCalls(Box<[Cell<QuietCall>]>);

impl Default for QuietCalls {
    fn default() -> Self {
        Self(vec![Cell::new(QuietCall::NONE); Self::COUNT].into())
    }
}

impl QuietCalls {
    /// The most calls that are deferred at once.
    pub const MAX_OPEN: usize = 64;
    pub(crate) const COUNT: usize = 8192;
    const STATE_SHIFT: u32 = 56;
    const ADDRESS_BITS: u64 = (1 << Self::STATE_SHIFT) - 1;

    /// Translated code works out the same index.
    #[inline(always)]
    fn entry(&self, pc: u64, target: u64) -> &Cell<QuietCall> {
        &self.0[(pc.wrapping_add(target << 3) / 2) as usize % Self::COUNT]
    }

    #[inline(always)]
    pub fn has(&self, pc: u64, target: u64) -> bool {
        let entry = self.entry(pc, target).get();
        entry.pc_and_states & Self::ADDRESS_BITS == pc && entry.target == target
    }

    /// Lets a call be deferred, unless `Concerns::call_state` has any of the `shown_states`.
    pub fn add(&self, pc: u64, target: u64, shown_states: u8) {
        if pc <= Self::ADDRESS_BITS {
            let pc_and_states = pc | u64::from(shown_states) << Self::STATE_SHIFT;
            self.entry(pc, target).set(QuietCall { pc_and_states, target });
        }
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|entry| entry.set(QuietCall::NONE));
    }

    /// Gives the bits in which an entry's first word must equal a call's address.
    #[inline(always)]
    pub(crate) fn mask_for(state: u8) -> u64 {
        u64::from(state) << Self::STATE_SHIFT | Self::ADDRESS_BITS
    }

    pub(crate) fn address(&self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }
}
