//! Everything that comes from outside the guest. It all goes through [`Machine::apply`], which logs it.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::devices::dma::Engines;
use crate::ending::Ending;
use crate::hart::Core;
use crate::image::Kind;
use crate::observe::News;
use crate::os::Synchronisation;
use crate::timeline::Entry;
use crate::{Address, Answer, CoreId, Fault, Hook, Machine, Region, RegionKind, Register, Status};

/// The psABI's alignment of the stack pointer.
const STACK_ALIGN: u64 = 16;
/// More than glibc's or musl's.
pub const THREAD_RECORD: u64 = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// Adds a buffer of zeros to global memory.
    Buffer {
        name: Arc<str>,
        start: Address,
        size: u64,
    },
    Write {
        core: CoreId,
        address: Address,
        bytes: Arc<Vec<u8>>,
    },
    Register {
        core: CoreId,
        register: Register,
        value: u64,
    },
    /// Writes vector registers from the start of this one on.
    Vector {
        core: CoreId,
        register: u8,
        bytes: Arc<Vec<u8>>,
    },
    Launch(Arc<Launch>),
    Hook(Hook),
    /// For the request of the instruction at `pc`. It is dropped if the core has been moved from there.
    Answer {
        core: CoreId,
        pc: Address,
        answer: Answer,
    },
    /// For the observer alone.
    Note(Note),
}

#[derive(Clone, Debug)]
pub struct Note(pub Arc<dyn Any + Send + Sync>);

impl PartialEq for Note {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Starts `entry` on a run of cores, with fresh registers and local memory. The other cores are idle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    pub cores: Range<u32>,
    pub entry: Address,
    pub registers: Vec<(Register, u64)>,
    /// What each core finds at its stack pointer.
    pub stack: Vec<u8>,
    /// The alignment that `stack` needs, if that is more than the psABI's.
    pub stack_align: u64,
    /// The registers, and the words of `stack` by their offsets, that hold an offset into `stack`.
    /// Each core gets the address of that place in its own copy.
    pub pointer_registers: Vec<Register>,
    pub pointer_words: Vec<usize>,
    /// Set when a whole program starts. It is what semihosting gives, and each core then has its id in `a0`.
    pub command_line: Option<String>,
    /// Set once a C library has started up on core 0: the thread pointer that it chose, and how much of the stack it still uses.
    pub library: Option<(u64, u64)>,
    /// Set when only a program's start-up code is to run. Its threads then leave this many cores to later launches.
    pub kept_cores: u32,
    /// The jumps to themselves at which the function parks its spare cores.
    pub parking_places: Vec<u64>,
}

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
}

impl Machine {
    /// The address that a launched function returns to. Nothing can be mapped there, and no likely
    /// overwrite of a saved `ra` gives it.
    pub fn return_address(&self) -> Address {
        Address(self.xlen.unsigned(0xffff_ffff_ffff_f5a6))
    }

    /// An input that is refused is not logged. In the past, one drops the future, unless it is what came next there.
    pub fn apply(&mut self, input: Input) -> Result<(), InputError> {
        if matches!(self.history.due(self.time()), Some(Entry::Input(next)) if *next == input) {
            self.repeat_entry();
            return Ok(());
        }
        self.perform(&input)?;
        self.drop_future();
        self.history.record(self.time(), Entry::Input(input));
        self.settle();
        Ok(())
    }

    pub(crate) fn perform(&mut self, input: &Input) -> Result<(), InputError> {
        match input {
            Input::Buffer { name, start, size } => {
                let placed =
                    self.memory.map(Region { start: *start, size: *size, kind: RegionKind::Buffer(name.clone()) });
                placed.then_some(()).ok_or(InputError::Occupied(*start))?;
            }
            Input::Write { core, address, bytes } => {
                self.memory.poke(*core, address.0, bytes)?;
                let reservation = self.state.cores[self.state.last_to_run.index()].reservation;
                if reservation.is_some_and(|at| at < address.0 + bytes.len() as u64 && address.0 < at + 8) {
                    self.state.drop_reservation();
                }
                self.attend(Address(0), None);
            }
            Input::Register { core, register, value } => {
                let (end, core) = (self.return_address().0, &mut self.state.cores[core.index()]);
                set_register(core, *register, *value)?;
                if core.pc == end && core.status == Status::Ready {
                    core.status = Status::Done;
                }
            }
            Input::Vector { core, register, bytes } => {
                let unit = &mut self.state.cores[core.index()].v;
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
                self.state.hooks.push(*hook);
                self.reset_decoded_code();
            }
            Input::Answer { core, pc, answer } => {
                let core = &mut self.state.cores[core.index()];
                core.answers.0.extend((core.pc == pc.0).then(|| answer.clone()));
            }
            Input::Note(_) => {}
        }
        self.show(News::Input(input));
        Ok(())
    }

    fn launch(&mut self, launch: &Launch) -> Result<(), InputError> {
        let (size, align) = self.thread_local.as_ref().map_or((0, 1), |block| (block.size, block.align));
        let (align, stack) = (align.max(STACK_ALIGN), &self.stacks[0]);
        let (own_pointer, in_use) = launch.library.unzip();
        let needed = [size, align, launch.stack_align, launch.stack.len() as u64, in_use.unwrap_or(0)]
            .into_iter()
            .fold(0, u64::saturating_add);
        if needed > (stack.end - stack.start) / 2 {
            return Err(InputError::StackTooSmall);
        }
        let lasting = self.state.lasting_threads(launch);
        for index in (0..self.state.cores.len()).filter(|&index| !lasting.contains(&(index as u32))) {
            let old = &self.state.cores[index];
            let mut core = Core::new(old.id, old.group, self.xlen, &self.config);
            if let Some(stack) = self.stacks.get(index).filter(|_| launch.cores.contains(&core.id.0)) {
                let top = stack.end - in_use.unwrap_or(0) - size;
                self.ready(&mut core, launch, top - top % align)?;
                own_pointer.filter(|_| index == 0).into_iter().for_each(|pointer| core.set_x(4, pointer));
            }
            self.state.cores[index] = core;
        }
        self.state.process.keep_threads(&lasting);
        self.state.command = None;
        launch.command_line.iter().for_each(|line| self.state.process.command_line.clone_from(line));
        self.state.dma = Engines::new(self.state.cores.len());
        self.state.sync = Synchronisation::default();
        self.state.exit_code = None;
        let is_firmware = self.kind == Kind::Bare && launch.command_line.is_some();
        self.state.parking_places = (!is_firmware).then(|| launch.parking_places[..].into());
        self.state.launched = launch.cores.start..launch.cores.end.max(lasting.end).max(launch.kept_cores);
        self.state.ending = Ending::new(launch);
        self.state.scheduler.start(CoreId(launch.cores.start), launch.cores.len() as u32);
        self.events.clear();
        self.reported.fill(None);
        self.history.checkpoints.hasten();
        Ok(())
    }

    /// Lays out the top of a core's stack, with its thread-local variables from `thread_pointer` up.
    fn ready(&mut self, core: &mut Core, launch: &Launch, thread_pointer: u64) -> Result<(), InputError> {
        self.memory.clear_local(core.id);
        self.local_contents.iter().try_for_each(|(address, bytes)| self.memory.poke(core.id, *address, bytes))?;
        if let Some(block) = &self.thread_local {
            let mut bytes = block.template.to_vec();
            bytes.resize(block.size as usize, 0);
            self.memory.poke(core.id, thread_pointer, &bytes)?;
        }
        // A C library keeps its record of the thread just below the thread pointer.
        let record = if launch.library.is_some() { THREAD_RECORD } else { 0 };
        self.memory.poke(core.id, thread_pointer - record, &vec![0; record as usize])?;
        let sp = thread_pointer - record - launch.stack.len() as u64;
        let sp = sp - sp % launch.stack_align.max(STACK_ALIGN);
        let (mut stack, width) = (launch.stack.clone(), self.xlen.bytes());
        for &at in &launch.pointer_words {
            let mut word = [0; 8];
            word[..width].copy_from_slice(&stack[at..at + width]);
            stack[at..at + width].copy_from_slice(&(sp + u64::from_le_bytes(word)).to_le_bytes()[..width]);
        }
        self.memory.poke(core.id, sp, &stack)?;
        for (register, value) in [(1, self.return_address().0), (2, sp), (3, self.global_pointer), (4, thread_pointer)]
        {
            core.set_x(register, value);
        }
        if launch.command_line.is_some() {
            core.set_x(10, core.id.0.into());
        }
        for &(register, value) in &launch.registers {
            set_register(
                core,
                register,
                if launch.pointer_registers.contains(&register) { sp + value } else { value },
            )?;
        }
        (core.pc, core.status) = (launch.entry.0, Status::Ready);
        Ok(())
    }
}

fn set_register(core: &mut Core, register: Register, value: u64) -> Result<(), InputError> {
    match register {
        Register::Pc => (core.pc, core.answers.0) = (core.xlen.unsigned(value) & !1, Vec::new()),
        Register::X(n @ 1..32) => core.set_x(n, value),
        Register::F(n @ 0..32) => core.f[usize::from(n)] = value,
        Register::Csr(number) => core.set_csr(number, value, core.retired).ok_or(InputError::Register(register))?,
        _ => return Err(InputError::Register(register)),
    }
    Ok(())
}
