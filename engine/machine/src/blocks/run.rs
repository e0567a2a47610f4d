//! The loops that run one core through decoded code.

use super::{Block, Blocks, MAX_LENGTH};
use crate::guard::Arrival;
use crate::hart::Core;
use crate::interpreter::{Exit, Op, Step};
use crate::memory::Memory;
use crate::observe::{Instructions, Then, View};
use crate::{Fault, Time};

/// Why [`Blocks::run`] returned. The core's pc is at its next instruction.
pub(crate) enum Pause {
    Spent,
    Breakpoint,
    /// The instruction at this address retired, and touched a watch or decoded code.
    Attention(u64),
    /// The machine must serve the next instruction.
    Call,
    Fault(Box<Fault>),
    /// The observer asked for it.
    Noticed,
}

/// What [`Blocks::run_probed`] shows each instruction to.
pub(crate) trait Probe {
    /// Sees an instruction before it runs.
    fn before(&mut self, op: &Op, time: Time, core: &Core, memory: &Memory) -> Verdict;

    /// Sees the result of an instruction for which `before` gave [`Verdict::RunAndShow`].
    fn after(&mut self, op: &Op, time: Time, core: &Core, memory: &Memory);

    /// Whether the plain instructions that come next may run unseen.
    fn skips_plain(&self, time: Time) -> bool;
}

/// What a [`Probe`] wants done with an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Run,
    RunAndShow,
    Pause,
}

struct Observing<'a, I>(&'a mut I);

impl<I: Instructions> Probe for Observing<'_, I> {
    #[inline(always)]
    fn before(&mut self, op: &Op, time: Time, core: &Core, memory: &Memory) -> Verdict {
        match self.0.before(&View { op, time, core, memory }) {
            Then::Run => Verdict::Run,
            Then::Look => Verdict::RunAndShow,
            Then::Pause => Verdict::Pause,
        }
    }

    #[inline(always)]
    fn after(&mut self, op: &Op, time: Time, core: &Core, memory: &Memory) {
        self.0.after(&View { op, time, core, memory });
    }

    #[inline(always)]
    fn skips_plain(&self, time: Time) -> bool {
        self.0.skips_plain(time)
    }
}

impl Pause {
    /// For the last instruction that a block ran: the next pc, whether it retires, and whether the run pauses there.
    #[inline(never)]
    fn after(step: Step, op: &Op) -> (u64, bool, Option<Self>) {
        match step {
            Ok(()) => (op.next_pc(), true, None),
            Err(Exit::Jump(target)) => (target, true, None),
            Err(Exit::Attention) => (op.next_pc(), true, Some(Self::Attention(op.pc))),
            Err(Exit::Call) => (op.pc, false, Some(Self::Call)),
            Err(Exit::Fault(fault)) => (op.pc, false, Some(Self::Fault(fault))),
        }
    }
}

impl Block {
    /// For one with a breakpoint.
    #[inline]
    fn pauses(&self, core: &mut Core, memory: &Memory) -> bool {
        core.pc = self.start;
        self.guard.as_ref().is_none_or(|guard| guard(Arrival { core, memory }))
    }
}

impl Blocks {
    /// Runs at most `budget` instructions. With `passed`, a breakpoint on the first is ignored.
    #[inline(never)]
    pub fn run(&mut self, core: &mut Core, memory: &mut Memory, budget: u64, passed: bool) -> Pause {
        let (mut left, mut pc) = (budget, core.pc);
        // Whether translated code has just left the next instruction to the interpreter.
        let mut declined = false;
        let pause = loop {
            if left == 0 {
                break Pause::Spent;
            }
            let Some(block) = self.recent.get(pc).filter(|block| block.countdown.get() != 1) else {
                match self.fetch(core, memory, pc, left == budget) {
                    Ok(()) => continue,
                    // GDB has a function that it calls return to a breakpoint on the stack.
                    Err(_) if self.has_breakpoint(pc) && !(passed && left == budget) => break Pause::Breakpoint,
                    Err(fault) => break Pause::Fault(fault),
                }
            };
            if block.breakpoint && !(passed && left == budget) && block.pauses(core, memory) {
                break Pause::Breakpoint;
            }
            if declined && left > MAX_LENGTH as u64 && block.keeps_straddling(core, memory, self.translate) {
                self.set_apart(pc);
                declined = false;
                continue;
            }
            let (step, last) = match block.translation.get() {
                Some((translation, index)) if !std::mem::take(&mut declined) => {
                    let outcome = translation.run(*index, &mut self.directory, core, memory, left);
                    (pc, left, declined) = (outcome.pc, left.wrapping_sub(outcome.retired), outcome.declined);
                    let in_last_block = outcome.exit.as_ref().map_or(0, |(_, op)| op.index);
                    self.translated_instructions += outcome.retired.wrapping_add(in_last_block.into());
                    let Some((exit, op)) = outcome.exit else { continue };
                    (Err(exit), op)
                }
                _ => {
                    declined = false;
                    block.countdown.update(|runs| runs.saturating_sub(1));
                    let ops = &block.ops[..block.ops.len().min(left as usize)];
                    ((ops[0].run)(core, memory, &ops[0], &ops[1..]), &ops[usize::from(core.exited_at.0)])
                }
            };
            let (next, retires, pause) = match step {
                Err(Exit::Jump(target)) => (target, true, None),
                other => Pause::after(other, last),
            };
            let retired = u64::from(last.index) + u64::from(retires);
            (pc, left, core.retired) = (next, left - retired, core.retired.wrapping_add(retired));
            if let Some(pause) = pause {
                break pause;
            }
        };
        core.pc = pc;
        pause
    }

    /// As `run`, but with an observer between the instructions, and never translated.
    #[inline]
    pub fn run_observed(
        &mut self,
        core: &mut Core,
        memory: &mut Memory,
        budget: u64,
        passed: bool,
        start: Time,
        observer: &mut impl Instructions,
    ) -> Pause {
        self.run_probed(core, memory, budget, passed, start, Observing(observer))
    }

    /// Runs as `run` does, but shows the instructions to a probe, and never runs translated code.
    #[inline]
    pub fn run_probed(
        &mut self,
        core: &mut Core,
        memory: &mut Memory,
        budget: u64,
        passed: bool,
        start: Time,
        mut observer: impl Probe,
    ) -> Pause {
        let (mut done, mut pc) = (0, core.pc);
        let pause = loop {
            if done == budget {
                break Pause::Spent;
            }
            let Some(block) = self.recent.get(pc) else {
                match self.find(core, memory, pc) {
                    Ok(()) => continue,
                    Err(_) if self.has_breakpoint(pc) && !(passed && done == 0) => break Pause::Breakpoint,
                    Err(fault) => break Pause::Fault(fault),
                }
            };
            if block.breakpoint && !(passed && done == 0) && block.pauses(core, memory) {
                break Pause::Breakpoint;
            }
            let (ops, mut at) = (&block.ops[..block.ops.len().min((budget - done) as usize)], 0);
            let (step, last) = loop {
                let (op, time) = (&ops[at], Time(start.0 + done + at as u64));
                let is_skipped = block.plain >> at & 1 != 0 && observer.skips_plain(time);
                let then = if is_skipped { Verdict::Run } else { observer.before(op, time, core, memory) };
                let plain = match then {
                    Verdict::Pause => {
                        (core.pc, core.retired) = (op.pc, core.retired + at as u64);
                        return Pause::Noticed;
                    }
                    Verdict::Run if observer.skips_plain(time) => (block.plain >> at >> 1).trailing_ones() as usize,
                    _ => 0,
                };
                let step = (op.run)(core, memory, op, &ops[at + 1..ops.len().min(at + 1 + plain)]);
                if then == Verdict::RunAndShow && step.is_ok() {
                    observer.after(op, time, core, memory);
                }
                at = usize::from(core.exited_at.0) + 1;
                if step.is_err() || at == ops.len() {
                    break (step, &ops[at - 1]);
                }
            };
            let (next, retires, pause) = match step {
                Err(Exit::Jump(target)) => (target, true, None),
                other => Pause::after(other, last),
            };
            let retired = u64::from(last.index) + u64::from(retires);
            (pc, done, core.retired) = (next, done + retired, core.retired + retired);
            if let Some(pause) = pause {
                break pause;
            }
        };
        core.pc = pc;
        pause
    }
}
