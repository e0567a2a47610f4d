//! One core's turn, which an observer runs with itself between the instructions.

use super::journaled::Journaled;
use super::screened::Screened;
use super::view::View;
use crate::base::{CoreId, Time};
use crate::blocks::{Blocks, Pause, Unobserved, WithJournal, WithProbe, WithScreen};
use crate::hart::Core;
use crate::memory::Memory;
use crate::probe::{Probe, Screening, Sight, Then};

/// The side of an observer that is shown single instructions.
pub trait Instructions {
    /// Sees an instruction before it runs. One that pauses, faults or asks for an answer is shown again when it is
    /// retried.
    fn before(&mut self, view: &View) -> Then;

    /// Sees an instruction again just before it runs, if `before` gave [`Then::RunAndShowUnlessFinite`] and its result
    /// will be shown.
    fn before_result(&mut self, _view: &View) {}

    /// Sees an instruction after it has run, if `before` asked for that.
    fn after(&mut self, view: &View);

    /// Says whether the observer can do without the plain instructions that come next. Those are branches, `vsetvl`,
    /// and scalar work that touches no memory, does no division or float arithmetic and leaves `sp` alone. They then run at the
    /// interpreter's full speed. `registers` is the union of their [`scalar_registers`](super::scalar_registers).
    fn skips_plain(&self, time: Time, registers: u64) -> bool;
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

    pub fn pc(&self) -> u64 {
        self.core.pc
    }

    pub fn sp(&self) -> u64 {
        self.core.xlen.unsigned(self.core.x(kscript_isa::abi::SP))
    }

    /// The time of the turn's first instruction.
    pub fn time(&self) -> Time {
        self.time
    }

    /// Has unobserved turns end before any of these instructions from now on, unless they start there.
    #[inline]
    pub fn set_landmarks(&mut self, landmarks: &[u64]) {
        self.blocks.set_landmarks(landmarks);
    }

    /// Runs the turn at full speed, for a core that is of no interest.
    #[inline]
    pub fn run_unobserved(self) -> Paused {
        Paused(self.blocks.run(self.core, self.memory, self.budget, self.skips_breakpoint, Unobserved))
    }

    /// Runs the turn, and shows the observer its instructions.
    #[inline]
    pub fn run(self, observer: &mut impl Instructions) -> Paused {
        let Self { blocks, core, memory, time, budget, skips_breakpoint } = self;
        let mode = WithProbe::new(Observing(observer), time, core);
        Paused(blocks.run(core, memory, budget, skips_breakpoint, mode))
    }

    /// Runs the turn in translated code where it can, and has that code keep a journal for the observer.
    #[inline]
    pub fn run_journaled(self, observer: &mut impl Journaled) -> Paused {
        let Self { blocks, core, memory, time, budget, skips_breakpoint } = self;
        let mode = WithJournal(WithProbe::new(Observing(observer), time, core));
        Paused(blocks.run(core, memory, budget, skips_breakpoint, mode))
    }

    /// Runs the turn in translated code where it can, and shows the observer only the instructions that concern it.
    #[inline]
    pub fn run_screened(self, observer: &mut impl Screened) -> Paused {
        let Self { blocks, core, memory, time, budget, skips_breakpoint } = self;
        memory.set_lender(std::ptr::from_mut(observer).addr());
        let mode = WithScreen(Screening::new(Observing(observer), time, core));
        Paused(blocks.run(core, memory, budget, skips_breakpoint, mode))
    }
}

/// Shows an observer, through a read-only [`View`], what the interpreter's loop shows a probe.
pub(super) struct Observing<'a, I>(pub &'a mut I);

impl<I: Instructions> Probe for Observing<'_, I> {
    #[inline(always)]
    fn before(&mut self, sight: Sight) -> Then {
        self.0.before(&View::of(sight))
    }

    #[inline(always)]
    fn before_result(&mut self, sight: Sight) {
        self.0.before_result(&View::of(sight));
    }

    #[inline(always)]
    fn after(&mut self, sight: Sight) {
        self.0.after(&View::of(sight));
    }

    #[inline(always)]
    fn skips_plain(&self, time: Time, registers: u64) -> bool {
        self.0.skips_plain(time, registers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Config, Translate};
    use crate::loader::testing::{CODE, image};
    use crate::observe::{Arguments, Scratch};
    use crate::system::System;

    const LI_A7_64: u32 = 0x0400_0893;
    const ADD_A0_A1_A7: u32 = 0x0115_8533;
    const ECALL: u32 = 0x0000_0073;

    /// Tries the addition on other operands, reads its real result, and pauses at the system call.
    struct Recorder {
        scratch: Scratch,
        sums: Vec<u64>,
        call: Option<(Time, Arguments)>,
    }

    impl Instructions for Recorder {
        fn before(&mut self, view: &View) -> Then {
            if view.gives_result() {
                self.call = Some((view.time, view.deciding_arguments()));
                Then::Pause
            } else if view.op.word == ADD_A0_A1_A7 {
                self.sums.push(self.scratch.scalar(view, [2, 3]));
                Then::RunAndShow
            } else {
                Then::Run
            }
        }

        fn after(&mut self, view: &View) {
            self.sums.push(view.x(view.op.rd));
        }

        fn skips_plain(&self, _: Time, _: u64) -> bool {
            false
        }
    }

    #[test]
    fn an_observer_sees_results_tries_other_operands_and_pauses_before_a_call() {
        let mut system = System::new(&image(&[LI_A7_64, ADD_A0_A1_A7, ECALL]), Config::default()).unwrap();
        let mut recorder = Recorder { scratch: Scratch::new(&system), sums: Vec::new(), call: None };
        let mut blocks = Blocks::new(Translate::Never);
        let (core, memory) = system.begin_turn(CoreId(0));
        core.pc = CODE;
        let turn = Turn { blocks: &mut blocks, core, memory, time: Time(100), budget: 10, skips_breakpoint: false };
        assert!(matches!(turn.run(&mut recorder), Paused(Pause::Noticed)));
        assert_eq!((core.pc, core.retired), (CODE + 8, 2));
        assert_eq!(recorder.sums, [5, 64]);
        // System call 64 is `write`, which has three arguments.
        assert_eq!(recorder.call, Some((Time(102), Arguments::System(3))));
    }
}
