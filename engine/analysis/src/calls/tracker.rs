//! Pairs a core's calls with its returns, by the ISA's one definition of those, [`Linkage`].
//!
//! Each analysis keeps its own record for every open call. The tracker must not know what that record holds.

use kscript_isa::{Link, Linkage};

/// A jump instruction that a core runs.
#[derive(Clone, Copy)]
pub struct Jump {
    pub linkage: Linkage,
    pub target: u64,
    /// The address of the instruction after the jump, to which a call returns.
    pub next_pc: u64,
    pub sp: u64,
}

/// What a jump has done to the stack of calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    /// The jump has opened a call. The current record is still a copy of the caller's, for the analysis to change.
    /// `is_recorded` is false if the stack was too deep to save the caller's record.
    Called { link: Link, is_recorded: bool },
    /// The jump has closed any number of calls, and the current record is that of the function it came back to.
    Returned,
    /// The jump stays within the current call, though it may be a tail call of another function.
    Stayed,
}

/// A call that has not returned.
#[derive(Clone)]
pub struct OpenCall<Record> {
    caller: Record,
    link: Link,
    pub return_address: u64,
    /// The stack pointer at the call.
    pub sp: u64,
}

impl<Record> OpenCall<Record> {
    /// Says whether a jump leads back to this call.
    #[inline(always)]
    pub fn is_ended_by(&self, jump: &Jump) -> bool {
        // Millicode, which is called through `t0`, may return with a lower `sp` than it was called with.
        self.return_address == jump.target && (self.sp <= jump.sp || self.link == Link::Alternate)
    }
}

/// The calls that one core has open, each with a `Record`.
///
/// Calls beyond `MAX_DEPTH` are not recorded, so that those which never return cannot take unbounded memory.
#[derive(Clone, Default)]
pub struct CallTracker<Record, const MAX_DEPTH: usize> {
    current: Record,
    open: Vec<OpenCall<Record>>,
}

impl<Record: Copy, const MAX_DEPTH: usize> CallTracker<Record, MAX_DEPTH> {
    /// Starts with the record of the core's first function.
    pub fn new(first: Record) -> Self {
        Self { current: first, open: Vec::new() }
    }

    /// Returns the record of the function that is running.
    #[inline(always)]
    pub fn current(&self) -> &Record {
        &self.current
    }

    #[inline(always)]
    pub fn current_mut(&mut self) -> &mut Record {
        &mut self.current
    }

    /// Returns the number of open calls.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Returns the open calls, the outermost first.
    #[inline(always)]
    pub fn open_calls(&self) -> &[OpenCall<Record>] {
        &self.open
    }

    /// Closes calls until no more than `depth` are open.
    pub fn unwind_to(&mut self, depth: usize) {
        if let Some(call) = self.open.get(depth) {
            self.current = call.caller;
            self.open.truncate(depth);
        }
    }

    /// Opens and closes calls as a jump does. A switch of coroutines first returns and then calls.
    #[inline(always)]
    pub fn follow(&mut self, jump: Jump) -> Transition {
        let has_returned = self.close_calls(jump);
        let Some(link) = jump.linkage.calls else {
            return if has_returned { Transition::Returned } else { Transition::Stayed };
        };
        let is_recorded = self.open.len() < MAX_DEPTH;
        if is_recorded {
            self.open.push(OpenCall { caller: self.current, link, return_address: jump.next_pc, sp: jump.sp });
        }
        Transition::Called { link, is_recorded }
    }

    /// Closes the calls that a jump ends, and says whether the jump is a return.
    #[inline]
    fn close_calls(&mut self, jump: Jump) -> bool {
        let Jump { linkage, sp, .. } = jump;
        let Some(link) = linkage.returns else { return false };
        if let Some(call) = self.open.pop_if(|call| call.is_ended_by(&jump)) {
            self.current = call.caller;
            return true;
        }
        // Assembly also uses `t0` for jump tables and function pointers. So only a plain jump through `ra` counts as a
        // return when it does not lead back to the latest call.
        if link == Link::Alternate || linkage.calls.is_some() {
            return false;
        }
        // An exception or a `longjmp` returns from many calls at once.
        while let Some(call) = self.open.pop_if(|call| call.sp <= sp) {
            self.current = call.caller;
            if call.sp == sp && call.link == Link::Standard {
                break;
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Tracker = CallTracker<&'static str, 3>;

    fn call(tracker: &mut Tracker, callee: &'static str, link: Link, next_pc: u64, sp: u64) -> Transition {
        let linkage = Linkage { returns: None, calls: Some(link) };
        let transition = tracker.follow(Jump { linkage, target: 0, next_pc, sp });
        *tracker.current_mut() = callee;
        transition
    }

    fn jump_through(tracker: &mut Tracker, link: Link, target: u64, sp: u64) -> Transition {
        tracker.follow(Jump { linkage: Linkage { returns: Some(link), calls: None }, target, next_pc: 0, sp })
    }

    /// Returns a tracker in which `main` has called `outer`, and that has called `inner`.
    fn nested() -> Tracker {
        let mut tracker = Tracker::new("main");
        call(&mut tracker, "outer", Link::Standard, 0x104, 1000);
        call(&mut tracker, "inner", Link::Standard, 0x204, 900);
        tracker
    }

    #[test]
    fn a_return_restores_the_callers_record() {
        let mut tracker = nested();
        assert_eq!(jump_through(&mut tracker, Link::Standard, 0x204, 900), Transition::Returned);
        assert_eq!((*tracker.current(), tracker.depth()), ("outer", 1));
    }

    #[test]
    fn a_longjmp_closes_every_call_below_its_stack_pointer() {
        let mut tracker = nested();
        assert_eq!(jump_through(&mut tracker, Link::Standard, 0x80, 1000), Transition::Returned);
        assert_eq!((*tracker.current(), tracker.depth()), ("main", 0));
    }

    #[test]
    fn a_jump_table_through_t0_is_no_return() {
        let mut tracker = nested();
        assert_eq!(jump_through(&mut tracker, Link::Alternate, 0x380, 900), Transition::Stayed);
        assert_eq!(*tracker.current(), "inner");
    }

    #[test]
    fn millicode_may_return_with_a_lower_stack_pointer() {
        let mut tracker = nested();
        call(&mut tracker, "__riscv_save_2", Link::Alternate, 0x304, 900);
        assert_eq!(jump_through(&mut tracker, Link::Alternate, 0x304, 868), Transition::Returned);
        assert_eq!(*tracker.current(), "inner");
    }

    #[test]
    fn calls_beyond_the_limit_are_not_recorded() {
        let mut tracker = nested();
        call(&mut tracker, "third", Link::Standard, 0x304, 800);
        let transition = call(&mut tracker, "fourth", Link::Standard, 0x404, 700);
        assert_eq!(transition, Transition::Called { link: Link::Standard, is_recorded: false });
        assert_eq!(tracker.depth(), 3);
    }
}
