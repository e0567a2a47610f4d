//! A simulator with a few instructions launched on it, and the parts that a unit test needs for a [`Timeline`].

use kscript_machine::{Address, Config, Event, Launch, Run, Time};

use super::changes::Changes;
use super::launches::{Launched, Launches};
use super::timeline::Timeline;
use crate::program::{Program, Programs};
use crate::stack::{StackState, Stacks};
use crate::target::fake::{CODE, elf};
use crate::target::{Interrupt, Launching, Log, Simulator, Streams, Target};
use crate::values::{Buffers, Expressions, Values};

pub struct Rig {
    simulator: Simulator,
    programs: Programs,
    stack_state: StackState,
    expressions: Expressions,
    buffers: Buffers,
    launches: Launches,
    changes: Changes,
    streams: Streams,
    interrupt: Interrupt,
}

impl Rig {
    /// Launches the code on core 0, as a function that has no arguments.
    pub fn launch(code: &[u32]) -> Self {
        let program = Program::parse("test.elf".as_ref(), elf(code), Default::default()).unwrap();
        let mut simulator = Simulator::new(program.image(), Config::default()).unwrap();
        simulator.launch(Launch { cores: 0..1, entry: Address(CODE), ..Launch::default() }).unwrap();
        let mut launched = Launched::new(Some("test"), 0..1, None, simulator.position(), Time::NEVER);
        launched.note_run(Some(simulator.position()));
        let mut launches = Launches::default();
        launches.add(launched);
        Self {
            programs: Programs::new(program, &simulator),
            simulator,
            stack_state: StackState::default(),
            expressions: Expressions::default(),
            buffers: Buffers::default(),
            launches,
            changes: Changes::default(),
            streams: Streams::new(String::new()),
            interrupt: Interrupt::default(),
        }
    }

    /// Runs to the next event, which is `TimeReached` if nothing happens before the time `until`.
    pub fn run(&mut self, until: u64) -> Event {
        self.stack_state.invalidate();
        self.simulator.run(Run::until(Time(until)), &self.interrupt).unwrap().unwrap()
    }

    pub fn timeline(&mut self) -> Timeline<'_> {
        let stacks = Stacks::new(&mut self.simulator, &self.programs, &mut self.stack_state);
        let values = Values::new(stacks, &mut self.expressions, &mut self.buffers, true);
        Timeline::new(values, &mut self.launches, &mut self.changes, &mut self.streams, &self.interrupt)
    }
}
