//! What the debugger needs of the thing that runs, and how the simulator provides it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kscript_machine::{
    Address, CoreId, Event, Input, Machine, Output, Register, Run, Status, Time, Watch, WatchId, Xlen,
};

use crate::Result;
use crate::error::refuse;

/// Instructions between looks at the interrupt, which is a few milliseconds of any code.
const BETWEEN_LOOKS: u64 = 1 << 18;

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
    /// The one that runs next, or ran last.
    fn running_core(&self) -> CoreId;
    fn exit_code(&self) -> Option<i32>;
    /// The bytes of a vector register, if it has any.
    fn vlenb(&self) -> Option<u64>;
    fn output(&mut self) -> &mut Output;

    fn set_breakpoint(&mut self, address: Address, present: bool) -> Result<()>;
    fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) -> Result<()>;
    /// Readies a core for a step. `false` if the step will first report a breakpoint where the core is now.
    fn pass(&mut self, core: CoreId) -> bool;
    /// `None` if it was interrupted.
    fn run(&mut self, run: Run, interrupt: Option<&AtomicBool>) -> Result<Option<Event>>;
    /// A motion has ended.
    fn rest(&mut self) -> Result<()>;
    fn detach(&mut self) -> Result<()>;
    /// Whether it can no longer be reached.
    fn is_lost(&self) -> bool;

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

    fn running_core(&self) -> CoreId {
        self.running_core()
    }

    fn exit_code(&self) -> Option<i32> {
        self.exit_code()
    }

    fn vlenb(&self) -> Option<u64> {
        self.register(CoreId(0), Register::VLENB)
    }

    fn output(&mut self) -> &mut Output {
        self.output_mut()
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

    fn run(&mut self, run: Run, interrupt: Option<&AtomicBool>) -> Result<Option<Event>> {
        let Some(interrupt) = interrupt else { return Ok(Some(Machine::run(self, run))) };
        while !interrupt.load(Ordering::Relaxed) {
            let until = run.until.min(Machine::time(self).after(BETWEEN_LOOKS));
            match Machine::run(self, Run { until, ..run }) {
                Event::TimeReached if until < run.until => {}
                event => return Ok(Some(event)),
            }
        }
        Ok(None)
    }

    fn rest(&mut self) -> Result<()> {
        Ok(())
    }

    fn is_lost(&self) -> bool {
        false
    }

    fn detach(&mut self) -> Result<()> {
        refuse!("only a remote target can be detached from, and this is the simulator")
    }

    fn simulator(&self) -> Option<&Machine> {
        Some(self)
    }

    fn simulator_mut(&mut self) -> Option<&mut Machine> {
        Some(self)
    }
}
