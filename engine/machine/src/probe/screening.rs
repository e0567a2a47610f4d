//! The state that the interpreter and translated code share while they take turns to serve one [`Screen`].

use std::rc::Rc;

use super::{ExtentTable, Probe, QuietCalls, Screen, Sight, Then, VectorConcerns, Windows};
use crate::base::Time;
use crate::hart::Core;
use crate::interpreter::Op;
use crate::memory::Memory;

/// The kinds of instruction that translated code shows before it runs them itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShowKind {
    Jump,
    Access,
    Vector,
}

/// A screen, for the length of one turn.
///
/// Translated code may show an instruction and then leave it to the interpreter after all. The screen must not see it
/// twice, so its answer is kept here.
pub(crate) struct Screening<S> {
    pub screen: S,
    /// An instruction's time is this plus the number that its core has retired before it.
    time_offset: u64,
    /// The time of the last instruction that translated code has shown, and the answer.
    shown: (Time, Then),
    /// The tables that translated code may point to are kept alive here.
    tables: Option<(Rc<ExtentTable>, Rc<Windows>)>,
    quiet_calls: Rc<QuietCalls>,
}

impl<S: Screen> Screening<S> {
    /// Starts a turn whose first instruction has this time.
    pub fn new(screen: S, start: Time, core: &Core) -> Self {
        let (time_offset, quiet_calls) = (start.0.wrapping_sub(core.retired), screen.quiet_calls().clone());
        Self { screen, time_offset, shown: (Time::NEVER, Then::Run), tables: None, quiet_calls }
    }

    pub fn quiet_calls(&self) -> &QuietCalls {
        &self.quiet_calls
    }

    /// Gives the time of the instruction that a core runs after it has retired this many.
    #[inline(always)]
    pub fn time_after(&self, retired: u64) -> Time {
        Time(self.time_offset.wrapping_add(retired))
    }

    /// Describes an instruction of the block that the core has begun.
    #[inline(always)]
    pub fn sight<'a>(&self, op: &'a Op, core: &'a Core, memory: &'a Memory) -> Sight<'a> {
        Sight { op, time: self.time_after(core.retired.wrapping_add(op.index.into())), core, memory }
    }

    #[inline(always)]
    pub fn note_shown(&mut self, time: Time, then: Then) {
        self.shown = (time, then);
    }

    /// Gives the answer for the instruction at this time, if translated code has shown it.
    #[inline(always)]
    pub fn answer_at(&self, time: Time) -> Option<Then> {
        (self.shown.0 == time).then_some(self.shown.1)
    }

    /// Asks for the screen's concerns about vectors. Their tables stay alive until this is called again.
    #[inline(always)]
    pub fn vector_concerns(&mut self) -> VectorConcerns<'_> {
        let concerns = self.screen.vector_concerns();
        let are_held =
            |(extents, windows): &(_, _)| Rc::ptr_eq(extents, concerns.extents) & Rc::ptr_eq(windows, concerns.windows);
        if !self.tables.as_ref().is_some_and(are_held) {
            self.tables = Some((concerns.extents.clone(), concerns.windows.clone()));
        }
        concerns
    }

    /// Gives back the marks that the screen has recalled, and says whether there were any.
    #[inline(always)]
    pub fn honour_recalls(&mut self, memory: &mut Memory) -> bool {
        let has_recall = self.screen.has_recall();
        if has_recall {
            std::hint::cold_path();
            while let Some(recall) = self.screen.take_recall() {
                memory.recall_marks(recall);
            }
        }
        has_recall
    }
}

impl<S: Screen> Probe for Screening<S> {
    #[inline(always)]
    fn before(&mut self, sight: Sight) -> Then {
        match self.answer_at(sight.time) {
            Some(then) => then,
            None => self.screen.before(sight),
        }
    }

    #[inline(always)]
    fn before_result(&mut self, sight: Sight) {
        self.screen.before_result(sight);
    }

    #[inline(always)]
    fn after(&mut self, sight: Sight) {
        self.screen.after(sight);
    }

    #[inline(always)]
    fn skips_plain(&self, time: Time, registers: u64) -> bool {
        self.screen.skips_plain(time, registers)
    }
}
