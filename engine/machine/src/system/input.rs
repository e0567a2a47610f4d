//! Everything that changes a system from outside the guest. Logging these inputs is the timeline's job.

use std::sync::Arc;

use kscript_isa::abi;

use super::System;
use super::launch::CurrentLaunch;
use crate::base::signal::{LAST_SIGNAL, is_signal};
use crate::base::{Address, CoreId, Fault, ProcessId};
use crate::devices::{Barrier, Dma, Flags, Hook};
use crate::hart::{Core, Register, Status};
use crate::loader::{FirstStack, Launch, LaunchError};
use crate::memory::{Region, RegionKind};
use crate::os::Context;
use crate::os::host::{Answer, Event, Happenings};

/// One change from outside the guest. A run is a function of its image, its configuration and its inputs.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// Adds a buffer of zeros to global memory.
    Buffer { name: Arc<str>, start: Address, size: u64 },
    /// Writes memory as a core sees it, even where that is read-only.
    Write { core: CoreId, address: Address, bytes: Arc<Vec<u8>> },
    /// Writes the pc, an integer or float register, or a CSR.
    Register { core: CoreId, register: Register, value: u64 },
    /// Writes vector registers from the start of this one on.
    Vector { core: CoreId, register: u8, bytes: Arc<Vec<u8>> },
    /// Starts a launch, in place of any that is running.
    Launch(Arc<Launch>),
    /// Adds a hook.
    Hook(Hook),
    /// Answers the request of the instruction at `pc`. The answer is dropped if the core has been moved from there.
    Answer { core: CoreId, pc: Address, answer: Answer },
    /// Sends a signal to a Linux program, or takes one back.
    Signal(OutsideSignal),
}

/// What is done to a Linux program's signals from outside it. Each variant has the signal's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutsideSignal {
    ToFirstProcess(u8),
    /// The signal goes to the first process's group, as a terminal sends it.
    ToForeground(u8),
    ToThread(CoreId, u8),
    /// The signal that a core is about to take is dropped.
    Discard(CoreId, u8),
}

/// The reason that an input is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Memory(#[from] Fault),
    #[error("the register `{0}` cannot be written")]
    Register(Register),
    #[error("{0} bytes from v{1} reach past v31")]
    PastLastVector(usize, u8),
    #[error("the memory at {0} is already in use")]
    Occupied(Address),
    #[error("the arguments and thread-local variables do not fit on a core's stack")]
    StackTooSmall,
    #[error("there is no signal {0}: Linux has 1 to {LAST_SIGNAL}")]
    Signal(u8),
}

impl From<LaunchError> for InputError {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::StackTooSmall => Self::StackTooSmall,
            LaunchError::Memory(fault) => Self::Memory(fault),
            LaunchError::Register(register) => Self::Register(register),
        }
    }
}

impl System {
    /// Makes the change that an input describes.
    pub(crate) fn perform(&mut self, input: &Input) -> Result<(), InputError> {
        match input {
            Input::Buffer { name, start, size } => {
                if !self.memory.map(Region { start: *start, size: *size, kind: RegionKind::Buffer(name.clone()) }) {
                    return Err(InputError::Occupied(*start));
                }
            }
            Input::Write { core, address, bytes } => {
                self.memory.poke(*core, address.0, bytes)?;
                self.state.cores.drop_reservation_on(address.0..address.0 + bytes.len() as u64);
                // No watch sees this write, but it may have overwritten decoded code.
                self.attend_to_memory(Address(0), None);
            }
            Input::Register { core, register, value } => self.set_register(*core, *register, *value)?,
            Input::Vector { core, register, bytes } => {
                let unit = &mut self.state.cores[*core].v;
                let start = unit.offset(*register);
                if start + bytes.len() > unit.registers().len() {
                    return Err(InputError::PastLastVector(bytes.len(), *register));
                }
                unit.bytes[start..][..bytes.len()].copy_from_slice(bytes);
            }
            Input::Launch(launch) => self.launch(launch)?,
            Input::Hook(hook) => {
                if let Hook::Peripheral { start, size } = hook {
                    self.memory.hide(start.0..start.0.saturating_add(*size));
                }
                self.state.hooks.add(*hook);
            }
            Input::Signal(signal) => self.signal(*signal)?,
            Input::Answer { core, pc, answer } => {
                if self.core(*core).pc == pc.0 {
                    let is_for_signal = self.due_signal(*core).is_some();
                    self.state.answers.0.add(*core, answer.clone(), is_for_signal);
                }
            }
        }
        Ok(())
    }

    fn signal(&mut self, input: OutsideSignal) -> Result<(), InputError> {
        use OutsideSignal::{Discard, ToFirstProcess, ToForeground, ToThread};
        let (ToFirstProcess(signal) | ToForeground(signal) | ToThread(_, signal) | Discard(_, signal)) = input;
        if !is_signal(signal) {
            return Err(InputError::Signal(signal));
        }
        let (kernel, cores) = (self.state.os.linux_mut(), &mut self.state.cores);
        match input {
            ToFirstProcess(_) => kernel.signal_first(cores, signal, false),
            ToForeground(_) => kernel.signal_first(cores, signal, true),
            ToThread(core, _) => kernel.signal_thread(cores, core, signal),
            Discard(core, _) => kernel.discard_signal(cores, self.state.clock, core, signal),
        }
        Ok(())
    }

    fn set_register(&mut self, id: CoreId, register: Register, value: u64) -> Result<(), InputError> {
        let return_address = self.return_address();
        let core = &mut self.state.cores[id];
        let old_pc = core.pc;
        core.set_register(register, value).ok_or(InputError::Register(register))?;
        if register == Register::Pc {
            self.state.answers.0.clear(id);
            if core.pc != old_pc && matches!(core.status, Status::Ready | Status::Stopped) {
                self.state.os.linux_mut().abandon_call(id);
            }
        }
        // Moving a core to the launch's return address makes it return.
        if core.pc == return_address.0 && core.status == Status::Ready {
            core.status = Status::Done;
        }
        Ok(())
    }

    /// Resets the cores and the devices for a launch. Global memory, the hooks and the open files stay as they are, and
    /// so do the threads that outlive the last launch.
    fn launch(&mut self, launch: &Launch) -> Result<(), LaunchError> {
        self.program.check_stack_room(launch)?;
        let state = &mut self.state;
        let lasting = state.launch.lasting_threads(&state.cores, launch);
        let ending = (0..state.cores.count() as u32).filter(|id| !lasting.contains(id)).map(CoreId);
        if state.cores.has_processes() {
            ending.clone().for_each(|id| self.memory.assign(id, ProcessId(0)));
        }
        self.memory.select(CoreId(launch.cores.start.min(state.cores.count() as u32 - 1)));
        let mut happenings = Happenings::new(false);
        let mut cx =
            Context::new(&mut state.cores, 0, state.clock, &mut self.memory, &mut self.outbox, &mut happenings);
        state.os.begin_launch(&mut cx, &lasting, launch.command_line.as_deref());
        for id in ending {
            let mut core = Core::new(id, state.cores[id].group(), self.program.xlen(), &self.config);
            if launch.cores.contains(&id.0) {
                self.program.prepare(&mut core, &mut self.memory, launch)?;
                if !launch.auxiliary_vector.is_empty() && id == CoreId(0) {
                    let first_stack = FirstStack::of(launch, &self.memory, id, core.xlen, core.x_unsigned(abi::SP));
                    state.os.mappings_mut().set_first_stack(core.owner.space, first_stack);
                }
            }
            state.cores[id] = core;
            state.answers.0.clear(id);
        }
        state.cores.set_launched(launch.cores.start..launch.cores.end.max(lasting.end).max(launch.kept_cores));
        state.launch = CurrentLaunch::new(launch, self.program.kind());
        state.dma = Dma::new(state.cores.count(), self.config.dma_alignment);
        state.barrier = Barrier::default();
        state.flags = Flags::default();
        state.scheduler.start(CoreId(launch.cores.start), launch.cores.len() as u32);
        // The host must still learn of the files that the ended processes have closed.
        let events = self.outbox.take_events().into_iter();
        for notice in events.filter(|event| matches!(event, Event::Request(_, request) if request.is_notice())) {
            self.outbox.report(notice);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Config;
    use crate::loader::testing::{CODE, NOP, image};

    const A0: Register = Register::X(10);

    fn two_cores() -> System {
        System::new(&image(&[NOP]), Config { groups: vec![2], ..Config::default() }).unwrap()
    }

    fn launch_on(core: u32) -> Input {
        Input::Launch(Arc::new(Launch { cores: core..core + 1, entry: Address(CODE), ..Launch::default() }))
    }

    fn set(register: Register, value: u64) -> Input {
        Input::Register { core: CoreId(0), register, value }
    }

    #[test]
    fn a_launch_resets_every_core_and_keeps_global_memory() {
        let mut system = two_cores();
        let write = Input::Write { core: CoreId(0), address: Address(CODE), bytes: vec![7].into() };
        for input in [launch_on(0), set(A0, 5), write, launch_on(1)] {
            system.perform(&input).unwrap();
        }
        assert_eq!([0, 1].map(|id| system.status(CoreId(id))), [Status::Idle, Status::Ready]);
        assert_eq!(system.register(CoreId(0), A0), Some(0));
        let mut byte = [0];
        system.read(CoreId(1), Address(CODE), &mut byte).unwrap();
        assert_eq!(byte, [7]);
    }

    #[test]
    fn an_answer_lasts_only_while_its_core_stays_at_the_instruction_that_asked() {
        let mut system = two_cores();
        let answer_at = |pc| Input::Answer { core: CoreId(0), pc: Address(pc), answer: Answer::default() };
        let steps = [(launch_on(0), 0), (answer_at(CODE + 4), 0), (answer_at(CODE), 1), (set(Register::Pc, CODE), 0)];
        for (input, answers) in steps {
            system.perform(&input).unwrap();
            assert_eq!(system.state.answers.0.of(CoreId(0)).len(), answers);
        }
    }

    #[test]
    fn an_impossible_input_is_refused() {
        let mut system = two_cores();
        let buffer = Input::Buffer { name: "x".into(), start: Address(CODE), size: 1 };
        let vector = Input::Vector { core: CoreId(0), register: 31, bytes: vec![0; 33].into() };
        assert_eq!(system.perform(&buffer), Err(InputError::Occupied(Address(CODE))));
        assert_eq!(system.perform(&vector), Err(InputError::PastLastVector(33, 31)));
        assert_eq!(system.perform(&set(Register::X(0), 1)), Err(InputError::Register(Register::X(0))));
    }
}
