//! Runs a program again with small changes to its code, on a machine of its own.
//!
//! A trial is given the inputs that the real run had, so it asks nobody and changes nothing outside. This module does
//! not know which changes are worth trying.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::base::{Address, Config, ConfigError, CoreId, Time};
use crate::hart::Register;
use crate::loader::Image;
use crate::machine::Machine;
use crate::os::host::Event;
use crate::system::Input;
use crate::timeline::{Position, Run};

/// Pausing for a nudge takes about as long as running this many instructions.
const PAUSE_COST: u64 = 200;

/// A number that is added to one of an instruction's scalar registers, each time that it runs.
#[derive(Clone, Copy)]
pub struct Nudge {
    pub address: u64,
    /// The addresses that can come next. They differ only for a branch.
    pub successors: [u64; 2],
    pub register: Register,
    pub amount: i64,
    pub role: NudgedRegister,
}

/// What a nudged register is to its instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NudgedRegister {
    Result,
    /// An operand, which gets its own value back afterwards.
    Operand,
    /// An operand that the result then overwrites.
    OperandAndResult,
    /// A register that stands in for `x0`, and gets its own value back afterwards.
    Zero,
}

/// The changes to try together.
#[derive(Default)]
pub struct Trial {
    /// These 32-bit words are run in place of the instructions at their addresses.
    pub substitutes: Vec<(u64, u32)>,
    pub nudges: Vec<Nudge>,
    /// The trial ends after this many instructions.
    pub limit: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialEnding {
    Done,
    AtLimit,
    /// The run has faulted, failed an assertion or deadlocked, or has asked for something that the real run did not.
    Failed,
}

/// A machine that waits at the start of a launch, and the inputs that the real run had from there on.
pub struct Trials {
    machine: Machine,
    start: Position,
    inputs: Vec<(Time, Input)>,
}

impl Trials {
    /// Repeats a run up to the time `start`, with the inputs at that time.
    pub fn new(
        image: &Image,
        config: Config,
        mut inputs: Vec<(Time, Input)>,
        start: Time,
    ) -> Result<Self, ConfigError> {
        let mut machine = Machine::new(image, config)?;
        for (time, input) in inputs.drain(..inputs.partition_point(|(time, _)| *time <= start)) {
            while machine.time() < time && !is_final(&machine.run(Run::until(time))) {}
            // The real run accepted the input. If this one does not, a trial with no change shows that they differ.
            _ = machine.apply(input);
        }
        Ok(Self { start: machine.position(), machine, inputs })
    }

    /// Gives the machine as the latest trial left it.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn start(&self) -> Time {
        self.start.time
    }

    /// Runs a trial, and gives its ending and its cost in instructions.
    pub fn run(&mut self, trial: &Trial) -> (TrialEnding, u64) {
        self.machine.seek(self.start);
        self.machine.drop_future();
        self.machine.take_dropped();
        let set_breakpoints = |machine: &mut Machine, present| {
            let addresses = trial.nudges.iter().flat_map(|nudge| [nudge.address].into_iter().chain(nudge.successors));
            addresses.for_each(|address| machine.set_breakpoint(Address(address), present));
        };
        self.machine.set_substitutes(&trial.substitutes);
        set_breakpoints(&mut self.machine, true);
        let mut attempt = Attempt::new(&mut self.machine, trial, &self.inputs);
        let ending = attempt.play(&self.inputs);
        let pauses = attempt.pauses;
        set_breakpoints(&mut self.machine, false);
        self.machine.set_substitutes(&[]);
        (ending, self.machine.time().0 - self.start.time.0 + pauses * PAUSE_COST)
    }
}

/// Says whether a run can go no further by itself after an event.
fn is_final(event: &Event) -> bool {
    match event {
        Event::Request(_, request) => !request.is_notice(),
        Event::Fault(..) | Event::Assert(..) | Event::Deadlock | Event::Done | Event::CannotRun(_) => true,
        Event::Breakpoint(_) | Event::Stepped(_) | Event::Watch(_) | Event::Swbrk(..) | Event::Process(..) => false,
        Event::Output | Event::Warning(_) | Event::Noticed | Event::Launched | Event::TimeReached => false,
    }
}

/// One trial while it runs.
struct Attempt<'a> {
    machine: &'a mut Machine,
    nudges: &'a [Nudge],
    deadline: Time,
    /// The answers that each core had in the real run, which it gets in the same order.
    answers: FxHashMap<CoreId, VecDeque<&'a Input>>,
    /// The nudge that each core is in the middle of, with the value that its register had.
    begun: FxHashMap<CoreId, (Nudge, u64)>,
    pauses: u64,
}

impl<'a> Attempt<'a> {
    fn new(machine: &'a mut Machine, trial: &'a Trial, inputs: &'a [(Time, Input)]) -> Self {
        let mut answers = FxHashMap::<_, VecDeque<_>>::default();
        for (_, input) in inputs {
            if let Input::Answer { core, .. } = input {
                answers.entry(*core).or_default().push_back(input);
            }
        }
        let deadline = machine.time().after(trial.limit);
        Self { machine, nudges: &trial.nudges, deadline, answers, begun: FxHashMap::default(), pauses: 0 }
    }

    fn play(&mut self, inputs: &[(Time, Input)]) -> TrialEnding {
        for group in inputs.chunk_by(|a, b| a.0 == b.0) {
            let mut changes =
                group.iter().map(|(_, it)| it).filter(|it| !matches!(it, Input::Answer { .. })).peekable();
            if changes.peek().is_none() {
                continue;
            }
            // A change may make a launch longer, so the next one waits for its end.
            let launches = changes.clone().any(|input| matches!(input, Input::Launch(_)));
            if let Some(ending @ (TrialEnding::AtLimit | TrialEnding::Failed)) =
                self.run_until(if launches { Time::NEVER } else { group[0].0 })
            {
                return ending;
            }
            if changes.any(|input| self.machine.apply(input.clone()).is_err()) {
                return TrialEnding::Failed;
            }
        }
        self.run_until(Time::NEVER).unwrap_or(TrialEnding::AtLimit)
    }

    /// Gives `None` if the run comes to the time.
    fn run_until(&mut self, time: Time) -> Option<TrialEnding> {
        loop {
            match self.machine.run(Run::until(time.min(self.deadline))) {
                Event::Done => return Some(TrialEnding::Done),
                Event::TimeReached => return (self.machine.time() >= self.deadline).then_some(TrialEnding::AtLimit),
                Event::Breakpoint(core) => self.nudge(core),
                Event::Request(core, request) if !request.is_notice() && self.answer(core) => {}
                event if is_final(&event) => return Some(TrialEnding::Failed),
                _ => {}
            }
        }
    }

    /// Gives a core its next answer, and says whether that was meant for the instruction that asks.
    fn answer(&mut self, core: CoreId) -> bool {
        let present = self.machine.register(core, Register::Pc);
        let next = self.answers.get_mut(&core).and_then(VecDeque::pop_front);
        next.filter(|input| matches!(input, Input::Answer { pc, .. } if Some(pc.0) == present))
            .is_some_and(|input| self.machine.apply(input.clone()).is_ok())
    }

    fn nudge(&mut self, core: CoreId) {
        self.pauses += 1;
        if let Some((Nudge { register, amount, role, .. }, old)) = self.begun.remove(&core) {
            let result = self.machine.register(core, register).unwrap_or(0);
            match role {
                NudgedRegister::Result => self.set(core, register, result.wrapping_add_signed(amount)),
                NudgedRegister::Operand | NudgedRegister::Zero => self.set(core, register, old),
                NudgedRegister::OperandAndResult => {}
            }
        }
        let pc = self.machine.register(core, Register::Pc);
        if let Some(&nudge) = self.nudges.iter().find(|nudge| Some(nudge.address) == pc) {
            let old = self.machine.register(core, nudge.register).unwrap_or(0);
            match nudge.role {
                NudgedRegister::Result => {}
                NudgedRegister::Zero => self.set(core, nudge.register, nudge.amount as u64),
                _ => self.set(core, nudge.register, old.wrapping_add_signed(nudge.amount)),
            }
            self.begun.insert(core, (nudge, old));
        }
    }

    fn set(&mut self, core: CoreId, register: Register, value: u64) {
        // Only `x0` is refused, and that stays 0.
        _ = self.machine.apply(Input::Register { core, register, value });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loader::Launch;
    use crate::loader::testing::{CODE, image};

    const A0: Register = Register::X(10);

    #[test]
    fn each_trial_has_only_its_own_changes() {
        let code = [
            0x0030_0593, // li a1, 3
            0x0055_0513, // 1: addi a0, a0, 5
            0xfff5_8593, // addi a1, a1, -1
            0xfe05_9ce3, // bnez a1, 1b
            0x0000_8067, // ret
        ];
        let launch = Input::Launch(Launch { cores: 0..1, entry: Address(CODE), ..Launch::default() }.into());
        let mut trials = Trials::new(&image(&code), Config::default(), vec![(Time(0), launch)], Time(0)).unwrap();
        let mut result = |substitutes, nudges| {
            let (ending, _) = trials.run(&Trial { substitutes, nudges, limit: 100 });
            (ending, trials.machine().register(CoreId(0), A0).unwrap())
        };
        let one_more_round = Nudge {
            address: CODE,
            successors: [CODE + 4; 2],
            register: Register::X(11),
            amount: 1,
            role: NudgedRegister::Result,
        };
        assert_eq!(result(vec![(CODE + 4, 0x0075_0513)], vec![]), (TrialEnding::Done, 21), "addi a0, a0, 7");
        assert_eq!(result(vec![], vec![one_more_round]), (TrialEnding::Done, 20));
        assert_eq!(result(vec![(CODE, 0x0000_0593)], vec![]).0, TrialEnding::AtLimit, "li a1, 0");
        assert_eq!(result(vec![], vec![]), (TrialEnding::Done, 15));
    }
}
