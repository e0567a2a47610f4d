//! Tells which kind of memory an access goes to, and keeps the high-water marks of a core's stack and local memory.
//!
//! This module must not know cycles.

use std::ops::Range;

use kscript_isa::Flow;
use kscript_machine::observe::Bounds;

/// A larger step down is taken for a move to another stack.
const MAX_FRAME: u64 = 8 << 20;
/// A launch's arguments lie at most this far above the first `sp`.
const MAX_ARGUMENT_BYTES: u64 = 4096;

/// What some instructions do with the stack, as distances from the `sp` that they start with. They move it only by
/// constants.
#[derive(Clone, Copy, Default)]
pub struct StackUse {
    pub lowest_sp: i32,
    pub highest_sp: i32,
    pub last_sp: i32,
    /// The highest address that they access from `sp`.
    pub highest_access: i32,
}

/// How far one core has reached into its stack and its local memory.
#[derive(Clone, Default)]
pub struct Reach {
    /// The most bytes that `sp` has been below its start.
    pub stack: u64,
    /// Each region of local memory, with the end of the highest access to it.
    pub local: Vec<(Range<u64>, u64)>,
    sp: u64,
    /// The value that `sp` started with on its present stack.
    stack_start: u64,
    /// The end of the present stack, which on a core's first stack includes the launch's arguments.
    stack_end: u64,
    /// Whether `sp` has just been given the upper half of an address.
    is_half_loaded: bool,
}

impl Reach {
    pub(super) fn new(local_memory: impl Iterator<Item = Range<u64>>) -> Self {
        Self { local: local_memory.map(|region| (region.clone(), region.start)).collect(), ..Self::default() }
    }

    /// Notes that the core starts to run with this stack pointer.
    pub(super) fn start(&mut self, sp: u64) {
        self.sp = sp;
        self.stack_start = sp;
        self.stack_end = sp.saturating_add(MAX_ARGUMENT_BYTES);
        self.is_half_loaded = false;
    }

    pub(in crate::profile) fn bounds(&self) -> Bounds {
        let start = self.local.iter().map(|(region, _)| region.start).min();
        let end = self.local.iter().map(|(region, _)| region.end).max();
        Bounds { stack_end: self.stack_end, special: start.unwrap_or(0)..end.unwrap_or(0) }
    }

    /// Returns how low `sp` may go before the stack meets local memory. It gives `None` unless the stack pointer has
    /// been followed to this value, on a stack that these bounds describe.
    pub(in crate::profile) fn floor(&self, sp: u64, Bounds { stack_end, special }: &Bounds) -> Option<u64> {
        let is_current = self.sp == sp && self.stack_end == *stack_end && !self.is_half_loaded;
        let floor = if self.stack_end <= special.start { 0 } else { special.end };
        is_current.then_some(floor)
    }

    /// Says whether instructions that start now would stay on the present stack, and above a [`Self::floor`].
    #[inline(always)]
    pub(in crate::profile) fn has_room(&self, used: StackUse, floor: u64) -> bool {
        let at = |distance: i32| self.sp.wrapping_add_signed(distance.into());
        (floor..=self.sp).contains(&at(used.lowest_sp))
            & (at(used.highest_sp) <= self.stack_start)
            & (at(used.highest_access) < self.stack_end)
    }

    /// Moves `sp` within the present stack, which it has room for. `lowest` is where it has been on the way.
    #[inline(always)]
    pub(in crate::profile) fn step_to(&mut self, sp: u64, lowest: u64) {
        self.sp = sp;
        self.stack = self.stack.max(self.stack_start - lowest);
    }

    /// Notes the stack pointer after an instruction of some kind.
    #[inline(always)]
    pub(super) fn follow_stack_pointer(&mut self, sp: u64, flow: Flow) {
        if sp != self.sp {
            self.move_stack_pointer(sp, flow);
        }
    }

    /// Start-up code and a switch of stacks also write `sp`, and use no stack by that.
    #[inline]
    fn move_stack_pointer(&mut self, sp: u64, flow: Flow) {
        let depth = self.stack_start.wrapping_sub(sp);
        let is_step = !self.is_half_loaded && !matches!(flow, Flow::Copy | Flow::Load | Flow::Csr);
        if is_step && sp <= self.stack_start && self.sp.saturating_sub(sp) <= MAX_FRAME {
            self.stack = self.stack.max(depth);
        } else if depth > self.stack || self.is_half_loaded {
            self.stack_start = sp;
            self.stack_end = sp;
        }
        self.sp = sp;
        self.is_half_loaded = flow == Flow::Copy;
    }

    /// Notes an access, and says whether it is to global memory outside the stack.
    #[inline]
    pub(super) fn touch(&mut self, address: u64, size: u64) -> bool {
        if let Some((region, high_water)) = self.local.iter_mut().find(|(region, _)| region.contains(&address)) {
            *high_water = address.saturating_add(size).min(region.end).max(*high_water);
            return false;
        }
        !(self.sp..self.stack_end).contains(&address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loading_a_new_stack_pointer_uses_no_stack() {
        let mut reach = Reach::default();
        reach.start(0x9000);
        // `lui sp`, `addi sp` and then a frame of 48 bytes.
        for (sp, flow) in [(0x5000, Flow::Copy), (0x4f00, Flow::Arithmetic), (0x4ed0, Flow::Arithmetic)] {
            reach.follow_stack_pointer(sp, flow);
        }
        assert_eq!(reach.stack, 48);
    }

    #[test]
    fn neither_the_stack_nor_local_memory_is_global() {
        let mut reach = Reach::new(std::iter::once(0x1000..0x2000));
        reach.start(0x9000);
        assert_eq!([0x1010, 0x9008, 0x8ff8].map(|address| reach.touch(address, 8)), [false, false, true]);
        assert_eq!(reach.local[0].1, 0x1018);
    }
}
