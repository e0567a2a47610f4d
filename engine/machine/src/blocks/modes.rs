//! The ways in which the run loop can run a block: unobserved, or for one of the three kinds of probe.

use super::block::Block;
use super::pause::Sequel;
use super::probed;
use crate::base::Time;
use crate::hart::Core;
use crate::jit::{EntryPoint, Jit, Outcome};
use crate::memory::Memory;
use crate::probe::{JournalReader, Probe, Purpose, QuietJumps, Screen, Screening};

/// What the run loop is compiled for.
pub(crate) trait Mode {
    /// Whether a turn ends before a landmark.
    const HEEDS_LANDMARKS: bool = false;

    /// Says what the mode's translated code is for. With `None`, it runs no such code.
    fn purpose(&self) -> Option<Purpose>;

    fn quiet_jumps(&self) -> Option<&dyn QuietJumps> {
        None
    }

    /// Gives how many of the instructions that are `left` translated code may run.
    #[inline(always)]
    fn translated_budget(&self, _: &Core, left: u64) -> u64 {
        left
    }

    /// Says whether translated code may have declined the core's next instruction for the probe's sake.
    #[inline(always)]
    fn may_have_caused_decline(&self, _: &Core) -> bool {
        false
    }

    fn run(&mut self, jit: &mut Jit, entry: EntryPoint, core: &mut Core, memory: &mut Memory, budget: u64) -> Outcome;

    /// Interprets at most `budget` instructions of a block. Returns what follows from the last one, and how many came
    /// before that.
    fn interpret(&mut self, block: &Block, core: &mut Core, memory: &mut Memory, budget: u64) -> (Sequel, u8);
}

/// Runs at full speed.
pub(crate) struct Unobserved;

impl Mode for Unobserved {
    const HEEDS_LANDMARKS: bool = true;

    #[inline(always)]
    fn purpose(&self) -> Option<Purpose> {
        Some(Purpose::Plain)
    }

    #[inline(always)]
    fn run(&mut self, jit: &mut Jit, entry: EntryPoint, core: &mut Core, memory: &mut Memory, budget: u64) -> Outcome {
        jit.run(entry, core, memory, budget)
    }

    #[inline(always)]
    fn interpret(&mut self, block: &Block, core: &mut Core, memory: &mut Memory, budget: u64) -> (Sequel, u8) {
        let ops = block.ops_within(budget);
        let step = (ops[0].run)(core, memory, &ops[0], &ops[1..]);
        let last = &ops[usize::from(core.exited_at.0)];
        (Sequel::of(step, last.pc, last.next_pc()), last.index)
    }
}

/// Interprets every instruction, and shows it to a probe.
pub(crate) struct WithProbe<P> {
    probe: P,
    /// An instruction's time is this plus the number that its core has retired before it.
    time_offset: u64,
}

impl<P> WithProbe<P> {
    /// Starts a turn whose first instruction has this time.
    pub fn new(probe: P, start: Time, core: &Core) -> Self {
        Self { probe, time_offset: start.0.wrapping_sub(core.retired) }
    }

    #[inline(always)]
    fn now(&self, core: &Core) -> Time {
        Time(self.time_offset.wrapping_add(core.retired))
    }
}

impl<P: Probe> Mode for WithProbe<P> {
    #[inline(always)]
    fn purpose(&self) -> Option<Purpose> {
        None
    }

    fn run(&mut self, _: &mut Jit, _: EntryPoint, _: &mut Core, _: &mut Memory, _: u64) -> Outcome {
        unreachable!("this mode runs no translated code")
    }

    #[inline(always)]
    fn interpret(&mut self, block: &Block, core: &mut Core, memory: &mut Memory, budget: u64) -> (Sequel, u8) {
        probed::interpret(block, budget, self.now(core), core, memory, &mut self.probe)
    }
}

/// Has translated code keep a journal, and shows the probe the other instructions.
pub(crate) struct WithJournal<J>(pub WithProbe<J>);

impl<J: JournalReader> Mode for WithJournal<J> {
    #[inline(always)]
    fn purpose(&self) -> Option<Purpose> {
        Some(Purpose::Journal)
    }

    #[inline(always)]
    fn run(&mut self, jit: &mut Jit, entry: EntryPoint, core: &mut Core, memory: &mut Memory, budget: u64) -> Outcome {
        jit.run_journaled(entry, core, memory, budget, self.0.now(core), &mut self.0.probe)
    }

    #[inline(always)]
    fn interpret(&mut self, block: &Block, core: &mut Core, memory: &mut Memory, budget: u64) -> (Sequel, u8) {
        self.0.interpret(block, core, memory, budget)
    }
}

/// Lets translated code run the instructions that do not concern a screen.
pub(crate) struct WithScreen<S>(pub Screening<S>);

impl<S: Screen> Mode for WithScreen<S> {
    #[inline(always)]
    fn purpose(&self) -> Option<Purpose> {
        Some(Purpose::Screen(self.0.screen.rules()))
    }

    fn quiet_jumps(&self) -> Option<&dyn QuietJumps> {
        Some(&self.0.screen)
    }

    #[inline(always)]
    fn translated_budget(&self, core: &Core, left: u64) -> u64 {
        left.min(self.0.screen.watches_from().0.saturating_sub(self.0.time_after(core.retired).0))
    }

    #[inline(always)]
    fn may_have_caused_decline(&self, core: &Core) -> bool {
        let now = self.0.time_after(core.retired);
        self.0.answer_at(now).is_some() || self.0.screen.concerns(now).registers != 0
    }

    #[inline(always)]
    fn run(&mut self, jit: &mut Jit, entry: EntryPoint, core: &mut Core, memory: &mut Memory, budget: u64) -> Outcome {
        jit.run_screened(entry, core, memory, budget, &mut self.0)
    }

    #[inline(always)]
    fn interpret(&mut self, block: &Block, core: &mut Core, memory: &mut Memory, budget: u64) -> (Sequel, u8) {
        probed::interpret(block, budget, self.0.time_after(core.retired), core, memory, &mut self.0)
    }
}
