//! The trait that every check implements. It must not know any particular check.

use kscript_machine::Time;

use super::access::{MemoryAccess, PlainAccess};
use super::event::Event;
use crate::context::Context;
use crate::report::{Kinds, Reporter, Shortfall};
use crate::shadow::Coverage;

/// One check, with whatever state it needs.
///
/// A check reads the [`Context`], and tells the [`Reporter`] what it finds. It cannot change anything that another
/// check sees. To keep facts about each byte or page, it makes a table of its own with `ShadowMemory::new_table`.
///
/// Checks are called statically. Mark `observe`, `check_access` and the `watches_` methods `#[inline(always)]` and keep
/// them short: the compiler then removes every call whose event the check ignores.
pub trait Check {
    /// Makes the check for a run that has not begun. It is made even if none of its kinds is `wanted`.
    fn new(context: &Context, wanted: Kinds) -> Self;

    /// Observes one event. An instruction that pauses or faults is retried, and then its events come again.
    #[inline(always)]
    fn observe(&mut self, _event: Event, _context: &Context, _reporter: &mut Reporter) {}

    /// Checks an access to memory before it happens, and says whether it is certainly wrong.
    ///
    /// The value that a wrong read gives counts as defined, so that one mistake is one finding.
    #[inline(always)]
    fn check_access(&mut self, _: &MemoryAccess, _: Coverage, _context: &Context, _reporter: &mut Reporter) -> bool {
        false
    }

    /// Says whether the check needs to see every access of the present core to local or to global memory.
    ///
    /// While no check does, an access is not shown if it is aligned, allowed and moves no tainted value.
    #[inline(always)]
    fn watches_accesses(&self, _is_local: bool) -> bool {
        false
    }

    /// Takes in a plain access that the check watches, if it can tell at once that there is nothing to report. If it
    /// says that it cannot, [`Self::check_access`] follows.
    #[inline(always)]
    fn repeat_access(&mut self, _: &PlainAccess, _context: &Context) -> bool {
        true
    }

    /// Returns the time from which the check needs an [`Event::Instruction`] for every instruction. Within a turn, it
    /// may become earlier only by becoming a time that has passed.
    ///
    /// Until then, most instructions run unobserved, in translated code.
    #[inline(always)]
    fn watches_from(&self) -> Time {
        Time::NEVER
    }

    /// Says at the end of a turn whether the run can make no more progress, and must stop.
    #[inline(always)]
    fn finds_deadlock(&mut self, _system: &kscript_machine::System) -> bool {
        false
    }

    /// Returns the limit that the check has reached, if it may have missed something.
    fn shortfall(&self) -> Option<Shortfall> {
        None
    }
}
