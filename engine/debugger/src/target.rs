//! What the debugger needs of the thing that runs, and how the simulator provides it.

use std::sync::Arc;

use kscript_machine::{Address, CoreId, Event, Input, Machine, Register, Run, Status, Time, Watch, WatchId, Xlen};

use crate::Result;
use crate::error::refuse;

/// Registers and memory, which is all that an expression needs.
pub(crate) trait State {
    fn xlen(&self) -> Xlen;
    fn register(&mut self, core: CoreId, register: Register) -> Result<u64>;
    fn set_register(&mut self, core: CoreId, register: Register, value: u64) -> Result<()>;
    /// All 32 vector registers, one after another.
    fn vectors(&mut self, core: CoreId) -> Result<&[u8]>;
    fn set_vectors(&mut self, core: CoreId, first: u8, bytes: Arc<Vec<u8>>) -> Result<()>;
    fn read(&mut self, core: CoreId, address: Address, bytes: &mut [u8]) -> Result<()>;
    fn write(&mut self, core: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()>;
}

pub(crate) trait Target: State {
    fn time(&self) -> Time;
    fn core_count(&self) -> u32;
    fn status(&self, core: CoreId) -> Status;

    fn set_breakpoint(&mut self, address: Address, present: bool) -> Result<()>;
    fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) -> Result<()>;
    /// Readies a core for a step. `false` if the step will first report a breakpoint where the core is now.
    fn pass(&mut self, core: CoreId) -> bool;
    fn run(&mut self, run: Run) -> Result<Event>;

    /// The abilities that only the simulator has: launches, buffers and going back.
    fn simulator(&self) -> Option<&Machine>;
    fn simulator_mut(&mut self) -> Option<&mut Machine>;
}

impl State for Machine {
    fn xlen(&self) -> Xlen {
        self.xlen()
    }

    fn register(&mut self, core: CoreId, register: Register) -> Result<u64> {
        Machine::register(self, core, register)
            .map_or_else(|| refuse!("the device has no scalar register `{register}`"), Ok)
    }

    fn set_register(&mut self, core: CoreId, register: Register, value: u64) -> Result<()> {
        Ok(self.apply(Input::Register { core, register, value })?)
    }

    fn vectors(&mut self, core: CoreId) -> Result<&[u8]> {
        Ok(self.vector_registers(core))
    }

    fn set_vectors(&mut self, core: CoreId, first: u8, bytes: Arc<Vec<u8>>) -> Result<()> {
        Ok(self.apply(Input::Vector { core, register: first, bytes })?)
    }

    fn read(&mut self, core: CoreId, address: Address, bytes: &mut [u8]) -> Result<()> {
        Ok(Machine::read(self, core, address, bytes)?)
    }

    fn write(&mut self, core: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()> {
        Ok(self.apply(Input::Write { core, address, bytes })?)
    }
}

impl Target for Machine {
    fn time(&self) -> Time {
        self.time()
    }

    fn core_count(&self) -> u32 {
        self.core_count()
    }

    fn status(&self, core: CoreId) -> Status {
        self.status(core)
    }

    fn set_breakpoint(&mut self, address: Address, present: bool) -> Result<()> {
        Machine::set_breakpoint(self, address, present);
        Ok(())
    }

    fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) -> Result<()> {
        Machine::set_watch(self, id, watch);
        Ok(())
    }

    fn pass(&mut self, core: CoreId) -> bool {
        Machine::pass(self, core)
    }

    fn run(&mut self, run: Run) -> Result<Event> {
        Ok(Machine::run(self, run))
    }

    fn simulator(&self) -> Option<&Machine> {
        Some(self)
    }

    fn simulator_mut(&mut self) -> Option<&mut Machine> {
        Some(self)
    }
}
