//! A GDB stub's threads as cores, with their registers and memory.
//!
//! It knows nothing of breakpoints, or of why a core has stopped.

use std::sync::Arc;
use std::time::Duration;

use kscript_isa::Xlen;
use kscript_machine::{Address, CoreId, Register};
use kscript_remote::{Halt, Point, Resumption, Stub, Thread};
use rustc_hash::FxHashMap;

use crate::error::{Result, refuse};
use crate::target::State;

/// A thread of the stub. It keeps its place in the list after it ends, so that the other cores keep their numbers.
struct Core {
    thread: Thread,
    is_alive: bool,
}

pub(super) struct Cores {
    stub: Stub,
    is_qemu_board: bool,
    xlen: Xlen,
    /// The index of each register among those that the stub describes.
    registers: FxHashMap<Register, usize>,
    all: Vec<Core>,
    /// The core that stopped last.
    current: CoreId,
    exit_code: Option<i32>,
    /// One core's vector registers, which are kept until the target moves.
    cached_vectors: Option<(CoreId, Vec<u8>)>,
}

/// Lists the registers that a stub with no description of its target is taken to have: `x0` to `x31`, and then `pc`.
fn assumed_registers(xlen: Xlen) -> Vec<kscript_remote::Register> {
    let registers = (0..32).map(Register::X).chain([Register::Pc]);
    let describe = |(number, register): (_, Register)| kscript_remote::Register {
        name: register.to_string(),
        number,
        bytes: xlen.bytes(),
    };
    (0..).zip(registers).map(describe).collect()
}

impl Cores {
    /// Connects to a stub, and checks that its target is RISC-V of this width.
    pub fn connect(address: &str, timeout: Duration, xlen: Xlen) -> Result<Self> {
        let (mut stub, halt) = Stub::connect(address, timeout, assumed_registers(xlen))?;
        let mut registers = FxHashMap::default();
        for (index, described) in stub.registers().iter().enumerate() {
            if let Some(register) = Register::named(&described.name.to_lowercase()) {
                registers.entry(register).or_insert(index);
            }
        }
        let mut cores = Self {
            is_qemu_board: stub.is_qemu_board(),
            stub,
            xlen,
            registers,
            all: Vec::new(),
            current: CoreId(0),
            exit_code: None,
            cached_vectors: None,
        };
        if let Err(error) = cores.adopt(halt) {
            // The target should run on. The first error is the one to report.
            _ = cores.detach();
            return Err(error);
        }
        Ok(cores)
    }

    /// Checks the target, and learns its threads from the way that it was halted on connection.
    fn adopt(&mut self, halt: Halt) -> Result<()> {
        let Halt::Stopped { thread, .. } = halt else { return refuse!("the target's program has ended") };
        let is_riscv = [Register::RA, Register::X(31)].iter().all(|register| self.registers.contains_key(register));
        let Some(pc_bytes) = self.size_of(Register::Pc).filter(|_| is_riscv) else {
            return refuse!("the target is not RISC-V: its description lacks `pc`, `ra` or `t6`");
        };
        if pc_bytes != self.xlen.bytes() {
            return refuse!("the target is RV{}, but the ELF is for RV{}", 8 * pc_bytes, self.xlen.bits());
        }
        self.list_threads()?;
        self.note_stop_of(thread).map(drop)
    }

    pub fn count(&self) -> u32 {
        self.all.len() as u32
    }

    pub fn ids(&self) -> impl Iterator<Item = CoreId> + use<> {
        (0..self.count()).map(CoreId)
    }

    /// Says whether a core's thread and its program are both still there.
    pub fn is_alive(&self, core: CoreId) -> bool {
        self.all[core.index()].is_alive && self.exit_code.is_none()
    }

    pub fn current(&self) -> CoreId {
        self.current
    }

    pub fn set_current(&mut self, core: CoreId) {
        self.current = core;
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    /// Asks the stub for its threads. Each new one becomes the next core.
    pub fn list_threads(&mut self) -> Result<()> {
        let threads = self.stub.threads()?;
        for core in &mut self.all {
            core.is_alive &= threads.contains(&core.thread);
        }
        for thread in threads {
            if self.core_of(thread).is_none() {
                self.all.push(Core { thread, is_alive: true });
            }
        }
        Ok(())
    }

    fn core_of(&self, thread: Thread) -> Option<CoreId> {
        self.all.iter().position(|core| core.is_alive && core.thread == thread).map(|index| CoreId(index as u32))
    }

    /// Makes the thread that a stop names the current core, and returns that core. A stub may name no thread.
    pub fn note_stop_of(&mut self, thread: Option<Thread>) -> Result<CoreId> {
        let Some(thread) = thread else { return Ok(self.current) };
        if self.core_of(thread).is_none() && self.all[0].thread != Thread::ANY {
            self.list_threads()?;
        }
        self.current = self.core_of(thread).unwrap_or(self.current);
        Ok(self.current)
    }

    /// Returns a core's thread, or an error if it has ended.
    pub fn thread(&self, core: CoreId) -> Result<Thread> {
        if self.exit_code.is_some() {
            return refuse!("the target's program has ended");
        }
        if !self.all[core.index()].is_alive {
            return refuse!("core {core} has finished");
        }
        Ok(self.last_thread(core))
    }

    /// Returns the thread that a core has or had.
    pub fn last_thread(&self, core: CoreId) -> Thread {
        self.all[core.index()].thread
    }

    /// Returns a thread through which to reach memory, which is still there when this core is not.
    fn thread_for_memory(&self, core: CoreId) -> Result<Thread> {
        self.thread(core).or_else(|_| self.thread(self.current))
    }

    /// Lets the target run until it halts.
    pub fn resume(&mut self, how: Resumption, wants_halt: &dyn Fn() -> bool) -> Result<Halt> {
        self.cached_vectors = None;
        let halt = self.stub.resume(how, wants_halt)?;
        if let Halt::Exited(code) = halt {
            self.exit_code = Some(code);
        }
        Ok(halt)
    }

    /// Returns what the program has printed through the stub since the last call.
    pub fn take_printed(&mut self) -> Vec<u8> {
        self.stub.take_printed()
    }

    /// Inserts or removes one of the stub's breakpoints or watchpoints.
    pub fn set_point(
        &mut self,
        point: Point,
        address: u64,
        size: u64,
        present: bool,
    ) -> std::result::Result<(), kscript_remote::Error> {
        self.stub.set_point(point, address, size, present)
    }

    /// Says whether the stub is that of one of QEMU's boards, which ignore `ebreak` and mix up the stops of cores that
    /// trap at once.
    pub fn is_qemu_board(&self) -> bool {
        self.is_qemu_board
    }

    /// Reads what Linux told the program at its start. It is empty if the stub does not say.
    pub fn auxiliary_vector(&mut self) -> Result<Vec<u8>> {
        Ok(self.stub.auxiliary_vector()?)
    }

    /// Fails if the connection has ended.
    pub fn check_connected(&self) -> Result<()> {
        Ok(self.stub.check()?)
    }

    pub fn detach(&mut self) -> Result<()> {
        self.check_connected()?;
        Ok(self.stub.detach()?)
    }

    /// Returns a register's size in bytes, if the target has it.
    pub fn size_of(&self, register: Register) -> Option<usize> {
        self.registers.get(&register).map(|&index| self.stub.registers()[index].bytes)
    }

    fn index_of(&self, register: Register) -> Result<usize> {
        match self.registers.get(&register) {
            Some(&index) => Ok(index),
            None => refuse!("the target describes no register `{register}`"),
        }
    }

    fn register_bytes(&mut self, core: CoreId, register: Register) -> Result<Vec<u8>> {
        Ok(self.stub.register(self.thread(core)?, self.index_of(register)?)?)
    }

    /// Writes the first bytes of a register, and keeps the rest.
    fn set_register_bytes(&mut self, core: CoreId, register: Register, bytes: &[u8]) -> Result<()> {
        let mut whole = self.register_bytes(core, register)?;
        overwrite_start(&mut whole, bytes);
        self.cached_vectors = None;
        Ok(self.stub.set_register(self.thread(core)?, self.index_of(register)?, &whole)?)
    }
}

/// Copies as many bytes as both slices have.
fn overwrite_start(to: &mut [u8], from: &[u8]) {
    let length = to.len().min(from.len());
    to[..length].copy_from_slice(&from[..length]);
}

impl State for Cores {
    fn xlen(&self) -> Xlen {
        self.xlen
    }

    fn register(&mut self, core: CoreId, register: Register) -> Result<u64> {
        if let (Register::VLENB, Some(vlenb)) = (register, self.size_of(Register::V(0))) {
            return Ok(vlenb as u64);
        }
        // A float register of fewer than 64 bits reads as NaN-boxed, as it would in a wider one.
        let mut value = if matches!(register, Register::F(_)) { [0xff; 8] } else { [0; 8] };
        overwrite_start(&mut value, &self.register_bytes(core, register)?);
        Ok(u64::from_le_bytes(value))
    }

    fn set_register(&mut self, core: CoreId, register: Register, value: u64) -> Result<()> {
        self.set_register_bytes(core, register, &value.to_le_bytes())
    }

    fn vectors(&mut self, core: CoreId) -> Result<&[u8]> {
        let all = match self.cached_vectors.take() {
            Some((cached, all)) if cached == core => all,
            _ => (0..32).map(|n| self.register_bytes(core, Register::V(n))).collect::<Result<Vec<_>>>()?.concat(),
        };
        let (_, all) = self.cached_vectors.insert((core, all));
        Ok(all)
    }

    fn set_vectors(&mut self, core: CoreId, first: u8, bytes: Arc<Vec<u8>>) -> Result<()> {
        let vlenb = self.register_bytes(core, Register::V(first))?.len();
        if bytes.len() > usize::from(32 - first) * vlenb {
            return refuse!("{} bytes from `v{first}` on reach past `v31`", bytes.len());
        }
        for (part, number) in bytes.chunks(vlenb).zip(first..) {
            self.set_register_bytes(core, Register::V(number), part)?;
        }
        Ok(())
    }

    fn read(&mut self, core: CoreId, address: Address, bytes: &mut [u8]) -> Result<()> {
        Ok(self.stub.read(self.thread_for_memory(core)?, address.0, bytes)?)
    }

    fn write(&mut self, core: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()> {
        Ok(self.stub.write(self.thread_for_memory(core)?, address.0, &bytes)?)
    }
}
