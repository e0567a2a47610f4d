//! The interface of an observer that lets translated code run.

use std::ops::Range;
use std::rc::Rc;

use super::turn::{Instructions, Observing};
use super::view::View;
use crate::base::Time;
use crate::memory::{PageMarks, Recall};
use crate::probe::{Concerns, QuietCalls, QuietJumps, Rules, Screen, ShowKind, Sight, Then, Unseen, VectorConcerns};

/// An observer that can say beforehand which instructions are of no concern to it.
///
/// The interpreter may still show it any instruction. Translated code leaves these out, unless [`Concerns`] has one of
/// their registers:
///
/// - The plain instructions, divisions by anything but zero, and scalar float instructions whose results are finite.
/// - The scalar loads and stores that the [`Rules`] allow, in pages whose marks are lent. A store below `sp` is shown.
/// - `addi sp, sp, N`. Any other write of `sp` is shown.
/// - The quiet jumps.
/// - The [`QuietCalls`]. [`Self::catch_up`] lists those that are open when something is shown, and only their returns
///   are shown. Any other return is one through `ra` to its call, with the `sp` of that call.
/// - The vector instructions that [`VectorConcerns`] allows, other than the first after a call, a return or a
///   jump that is shown.
///
/// The three `before_` methods may stand in for [`Instructions::before`], for an instruction with no register of
/// concern. They run with the guest's floating-point flags in the host's, so they must do no float arithmetic.
pub trait Screened: Instructions {
    fn rules(&self) -> Rules;

    /// Gives what concerns the observer now. `time` is that of an instruction which is about to run, or just has.
    fn concerns(&self, time: Time) -> Concerns;

    /// Gives the time from which every instruction must be shown. If it becomes earlier within a turn, then
    /// [`Self::concerns`] must at once have bit 0.
    fn watches_from(&self) -> Time;

    /// Says whether a direct jump that neither calls nor returns may go unseen. The answer must never change.
    fn is_quiet_jump(&self, pc: u64, target: u64) -> bool;

    /// Gives targets for which the same holds for the indirect jump at `pc`.
    fn quiet_targets(&self, pc: u64) -> Range<u64>;

    fn before_jump(&mut self, view: &View) -> Then;

    /// Sees a scalar load or store.
    fn before_access(&mut self, view: &View) -> Then;

    /// Sees a vector instruction, or gives `None` and changes nothing if that needs [`Instructions::before`].
    fn before_vector(&mut self, view: &View) -> Option<Then>;

    /// Takes in a clean access of `size` bytes within one page, if that is quick and changes no concern. The
    /// access is otherwise shown. The view has no time, and the observer has caught up only on the calls.
    fn repeats_access(&mut self, view: &View, size: usize) -> bool;

    /// Gives the table of quiet calls. It is asked for once in each turn.
    fn quiet_calls(&self) -> &Rc<QuietCalls>;

    /// Lends the marks of the page that holds an address, unless every access to it must be shown. With `may_change`,
    /// translated code may change them.
    fn lend_marks(&mut self, address: u64, may_change: bool) -> Option<&PageMarks>;

    /// Gives the marks that pages with none may share. They are lent even with `may_change`, since a store leaves them
    /// as they are. A step of `sp` that would change them is shown.
    fn blank_marks(&self) -> &PageMarks;

    /// Says whether [`Self::take_recall`] has anything. A new observer must start by recalling all marks.
    fn has_recall(&self) -> bool;

    fn take_recall(&mut self) -> Option<Recall>;

    fn vector_concerns(&self) -> VectorConcerns<'_>;

    /// Says what to do with a vector instruction that translated code has followed, and then left to the interpreter.
    fn before_fallback(&mut self, view: &View) -> Then;

    /// Learns what the instructions that were not shown have done. Only [`Self::before_vector`] may come without this,
    /// and only if no call has been deferred.
    fn catch_up(&mut self, unseen: Unseen);
}

impl<S: Screened> QuietJumps for Observing<'_, S> {
    fn is_quiet_jump(&self, pc: u64, target: u64) -> bool {
        self.0.is_quiet_jump(pc, target)
    }

    fn quiet_targets(&self, pc: u64) -> Range<u64> {
        self.0.quiet_targets(pc)
    }
}

impl<S: Screened> Screen for Observing<'_, S> {
    #[inline(always)]
    fn rules(&self) -> Rules {
        self.0.rules()
    }

    #[inline(always)]
    fn concerns(&self, time: Time) -> Concerns {
        self.0.concerns(time)
    }

    #[inline(always)]
    fn watches_from(&self) -> Time {
        self.0.watches_from()
    }

    #[inline(always)]
    fn before_quickly(&mut self, kind: ShowKind, sight: Sight) -> Option<Then> {
        let view = &View::of(sight);
        match kind {
            ShowKind::Jump => Some(self.0.before_jump(view)),
            ShowKind::Access => Some(self.0.before_access(view)),
            ShowKind::Vector => self.0.before_vector(view),
        }
    }

    #[inline(always)]
    fn repeats_access(&mut self, sight: Sight, size: usize) -> bool {
        self.0.repeats_access(&View::of(sight), size)
    }

    #[inline(always)]
    fn quiet_calls(&self) -> &Rc<QuietCalls> {
        self.0.quiet_calls()
    }

    #[inline(always)]
    fn lend_marks(&mut self, address: u64, may_change: bool) -> Option<&PageMarks> {
        self.0.lend_marks(address, may_change)
    }

    #[inline(always)]
    fn blank_marks(&self) -> &PageMarks {
        self.0.blank_marks()
    }

    #[inline(always)]
    fn has_recall(&self) -> bool {
        self.0.has_recall()
    }

    fn take_recall(&mut self) -> Option<Recall> {
        self.0.take_recall()
    }

    #[inline(always)]
    fn vector_concerns(&self) -> VectorConcerns<'_> {
        self.0.vector_concerns()
    }

    fn before_fallback(&mut self, sight: Sight) -> Then {
        self.0.before_fallback(&View::of(sight))
    }

    #[inline(always)]
    fn catch_up(&mut self, unseen: Unseen) {
        self.0.catch_up(unseen);
    }
}
