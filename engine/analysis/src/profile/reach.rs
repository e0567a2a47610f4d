//! Which memory an access goes to, and the high-water marks of a core's stack and local memory.

use std::ops::Range;

use kscript_machine::isa::Flow;

/// A larger step down is taken for a move to another stack.
const MAX_FRAME: u64 = 8 << 20;
/// A launch's arguments lie this far above the first `sp` at most.
const ARGUMENTS: u64 = 4096;

#[derive(Clone, Default)]
pub struct Reach {
    /// The most bytes that `sp` has been below its start.
    pub stack: u64,
    /// Each region of local memory, with the end of the highest access to it.
    pub local: Vec<(Range<u64>, u64)>,
    pub(super) sp: u64,
    top: u64,
    /// With the arguments, if it is the stack that the core started on.
    end: u64,
    /// Whether `sp` has just got the upper half of an address.
    is_half_loaded: bool,
}

impl Reach {
    pub(super) fn start(&mut self, sp: u64) {
        (self.sp, self.top, self.is_half_loaded) = (sp, sp, false);
        self.end = sp.saturating_add(ARGUMENTS);
    }

    /// Start-up code and a switch of stacks also write `sp`, and use none.
    #[inline]
    pub(super) fn move_stack(&mut self, sp: u64, by: Flow) {
        let depth = self.top.wrapping_sub(sp);
        let is_step = !self.is_half_loaded && !matches!(by, Flow::Copy | Flow::Load | Flow::Csr);
        if is_step && sp <= self.top && self.sp.saturating_sub(sp) <= MAX_FRAME {
            self.stack = self.stack.max(depth);
        } else if depth > self.stack || self.is_half_loaded {
            (self.top, self.end) = (sp, sp);
        }
        (self.sp, self.is_half_loaded) = (sp, by == Flow::Copy);
    }

    /// Says whether it is in global memory outside the stack.
    #[inline]
    pub(super) fn touch(&mut self, address: u64, size: u64) -> bool {
        if let Some((region, end)) = self.local.iter_mut().find(|(region, _)| region.contains(&address)) {
            *end = address.saturating_add(size).min(region.end).max(*end);
            return false;
        }
        !(self.sp..self.end).contains(&address)
    }
}
