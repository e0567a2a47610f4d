//! Prepares the memory that `execve` gives a process. It knows nothing of the process that is replaced.

use super::executable::Executable;
use super::initial_stack::{self, FirstStack};
use crate::base::CoreId;
use crate::loader::auxiliary::SystemFacts;
use crate::loader::layout::map_stack;
use crate::memory::{AddressSpace, Memory};

/// The memory of a program that is about to start, as core 0 sees it.
pub(crate) struct NewProcess {
    pub memory: Box<Memory>,
    pub pc: u64,
    pub first_stack: FirstStack,
}

/// The reason that a program cannot start.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum StartError {
    NoEntry,
    /// The segments or the stack do not fit in the address space, or in the guest's memory.
    NoRoom,
    /// The arguments and the environment take too much of the stack.
    ArgumentsTooLong,
}

impl NewProcess {
    pub fn new(
        executable: &Executable,
        facts: SystemFacts,
        stack_size: u64,
        arguments: &[Vec<u8>],
        environment: &[Vec<u8>],
    ) -> Result<Self, StartError> {
        const CORE: CoreId = CoreId(0);
        let launch = initial_stack::launch(executable, arguments, environment).ok_or(StartError::NoEntry)?;
        let (program, mut memory) = (&executable.program, Memory::new(AddressSpace::new(1)));
        let xlen = program.headers.xlen;
        for segment in &program.headers.segments {
            program.map_segment(&mut memory, segment, &segment.region).map_err(|_| StartError::NoRoom)?;
        }
        executable.map_loader(&mut memory).map_err(|_| StartError::NoRoom)?;
        let stack = map_stack(&mut memory, xlen, CORE, 0, stack_size).ok_or(StartError::NoRoom)?;
        executable.protect_stack(&mut memory, &stack);
        if launch.stack.len() as u64 > (stack.end - stack.start) / 2 {
            return Err(StartError::ArgumentsTooLong);
        }
        let sp = launch.stack_pointer_below(stack.end);
        memory.poke(CORE, sp, &launch.stack_at(sp, xlen, facts)).map_err(|_| StartError::NoRoom)?;
        let first_stack = FirstStack::of(&launch, &memory, CORE, xlen, sp);
        Ok(Self { memory, pc: launch.entry.0, first_stack })
    }
}
