//! The thing that runs the program: the simulator, or a remote target behind a GDB stub.
//!
//! Every target implements [`Target`], which is enough for breakpoints, steps and variables. All else, such as
//! launching a function or going back in time, is an optional ability that a target may offer. The rest of the debugger
//! asks for the ability that it needs, and never for a kind of target. This module knows nothing of frames, values or
//! stops.

mod abilities;
mod dwarf_registers;
#[cfg(test)]
pub(crate) mod fake;
mod happenings;
mod interrupt;
mod processes;
mod remote;
mod simulator;
mod streams;

use std::rc::Rc;
use std::sync::Arc;

use kscript_isa::Xlen;
use kscript_machine::{
    Address, CoreId, Event, MappedObject, Output, Region, RegionKind, Register, Run, Status, Time, Watch, WatchId,
};

use crate::error::{Error, Result};
pub(crate) use abilities::{Guarding, Hooking, Introspection, Launching, Log, Observing, Replaying};
pub use dwarf_registers::number_of;
pub(crate) use dwarf_registers::register_numbered;
pub(crate) use happenings::{Happened, Wanted};
pub(crate) use interrupt::Interrupt;
pub(crate) use processes::{Birth, Lineage};
pub use processes::{Process, ProcessState};
pub use remote::AttachOptions;
pub(crate) use remote::Remote;
pub(crate) use simulator::Simulator;
pub(crate) use streams::Streams;

/// A target's registers and memory, which is all that an expression needs.
pub(crate) trait State {
    fn xlen(&self) -> Xlen;
    fn register(&mut self, core: CoreId, register: Register) -> Result<u64>;
    fn set_register(&mut self, core: CoreId, register: Register, value: u64) -> Result<()>;
    /// Reads all 32 vector registers, one after another.
    fn vectors(&mut self, core: CoreId) -> Result<&[u8]>;
    /// Writes vector registers from the start of register `first` on.
    fn set_vectors(&mut self, core: CoreId, first: u8, bytes: Arc<Vec<u8>>) -> Result<()>;
    /// Reads memory as `core` sees it.
    fn read(&mut self, core: CoreId, address: Address, bytes: &mut [u8]) -> Result<()>;
    fn write(&mut self, core: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()>;

    fn pc(&mut self, core: CoreId) -> Result<u64> {
        self.register(core, Register::Pc)
    }
}

/// What every target can do. The methods that have a default are its optional abilities.
pub(crate) trait Target: State {
    /// Returns the number of instructions that have run. A target that cannot count them stays at 0.
    fn time(&self) -> Time;
    fn core_count(&self) -> u32;
    fn status(&self, core: CoreId) -> Status;
    /// Returns the core that runs next or, if the target does not know that, the one that ran last.
    fn running_core(&self) -> CoreId;
    fn exit_code(&self) -> Option<i32>;
    /// Returns the size of a vector register in bytes, or `None` if the target has no vector unit.
    fn vlenb(&self) -> Option<u64>;
    fn output(&mut self) -> &mut Output;

    fn set_breakpoint(&mut self, address: Address, present: bool) -> Result<()>;
    fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) -> Result<()>;
    /// Readies a core for a single step. Returns `false` if the step will first report a breakpoint where the core is.
    fn prepare_step(&mut self, core: CoreId) -> bool;
    /// Runs until the next event. Returns `None` if it was interrupted first.
    fn run(&mut self, run: Run, interrupt: &Interrupt) -> Result<Option<Event>>;
    /// Tells the target that a motion has ended, so that it may stay halted for long.
    fn rest(&mut self) -> Result<()>;

    /// Returns the ELF objects of a core's process, the executable first. It is `None` if the core does not exist at
    /// present, or the target cannot say.
    #[inline]
    fn objects_of(&self, core: CoreId) -> Option<&Arc<[MappedObject]>> {
        self.introspection()?.objects_of(core)
    }

    fn introspection(&self) -> Option<&dyn Introspection> {
        None
    }

    fn guarding(&mut self) -> Option<&mut dyn Guarding> {
        None
    }

    fn launching(&mut self) -> Option<&mut dyn Launching> {
        None
    }

    fn hooking(&mut self) -> Option<&mut dyn Hooking> {
        None
    }

    fn log(&self) -> Option<&dyn Log> {
        None
    }

    fn replaying(&mut self) -> Option<&mut dyn Replaying> {
        None
    }

    fn observing(&self) -> Option<&dyn Observing> {
        None
    }

    fn observing_mut(&mut self) -> Option<&mut dyn Observing> {
        None
    }
}

/// These questions have a safe answer on a target that lacks the ability behind them.
impl dyn Target + '_ {
    pub fn cores(&self) -> impl Iterator<Item = CoreId> + use<> {
        (0..self.core_count()).map(CoreId)
    }

    /// Returns the core with a number that the user gave, or an error if there is none.
    pub fn core_numbered(&self, number: i64) -> Result<CoreId> {
        match u32::try_from(number) {
            Ok(id) if id < self.core_count() => Ok(CoreId(id)),
            _ => Err(Error::NoCore { core: number, last: self.core_count() - 1 }),
        }
    }

    /// Says whether a core is running a function, as against being idle or done.
    pub fn is_active(&self, core: CoreId) -> bool {
        core.0 < self.core_count() && !matches!(self.status(core), Status::Idle | Status::Done)
    }

    /// Returns the region that a core sees at an address. It is `None` where nothing is mapped, or the target cannot
    /// say.
    pub fn region_holding(&self, core: CoreId, address: Address) -> Option<&Region> {
        let regions = self.introspection()?.regions(core);
        regions.get(regions.partition_point(|region| region.end() <= address)).filter(|region| region.start <= address)
    }

    /// Returns what kind of memory a core sees at an address, as [`Self::region_holding`] finds it.
    pub fn region_at(&self, core: CoreId, address: Address) -> Option<&RegionKind> {
        self.region_holding(core, address).map(|region| &region.kind)
    }

    /// Fails if some of these bytes are known to be unmapped for a core, so that nothing is allocated for a wild range.
    pub fn check_mapped(&self, core: CoreId, address: Address, size: u64) -> Result<()> {
        match self.introspection() {
            Some(introspection) => Ok(introspection.check_mapped(core, address, size)?),
            None => Ok(()),
        }
    }

    /// Returns a core's process. Only the cores of a Linux program on the simulator have one.
    pub fn process_of(&self, core: CoreId) -> Option<Process> {
        self.introspection()?.process_of(core)
    }

    pub fn birth_of(&self, core: CoreId) -> Option<Birth> {
        self.introspection()?.birth_of(core)
    }

    /// Says for each core whether it has the same address space as this one.
    pub fn cores_in_space_of(&self, core: CoreId) -> Rc<[bool]> {
        let space_of = |core| self.introspection().map(|machine| machine.space_of(core));
        self.cores().map(|other| space_of(other) == space_of(core)).collect()
    }

    pub fn is_in_past(&self) -> bool {
        self.log().is_some_and(Log::is_in_past)
    }

    /// Returns the latest time that the run has reached.
    pub fn frontier_time(&self) -> Time {
        self.log().map_or(self.time(), |log| log.frontier().time)
    }
}
