//! The simulated system at one moment: its cores, memory, devices, operating system and schedule, wired together.
//!
//! It knows no breakpoint, no observer and no history, and runs no instruction itself. This file makes a system, reads
//! it and saves it. `input.rs` changes it from outside, and `execute.rs` does what a running core needs of it.

mod execute;
mod input;
mod launch;
mod scheduler;
mod state;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use execute::{Need, Service, StoreRecord};
pub use input::{Input, InputError, OutsideSignal};
pub(crate) use scheduler::Scheduler;
pub(crate) use state::Timer;

use crate::base::{
    Access, Address, Agnostic, Clock, Config, ConfigError, CoreId, FIRST_PID, Fault, Incidental, ProcessId, Time, Xlen,
};
use crate::devices::{Barrier, Dma, Flags, Hooks, Transfer};
use crate::hart::vector::VectorShape;
use crate::hart::{Core, Cores, Register, Status, clock_bits};
use crate::loader::{self, Image, MappedObject, Program};
use crate::memory::{AddressSpace, Memory, Region, Watch, WatchId, Watches};
use crate::os::host::{FileRequest, Outbox, Output, OutputMark, ProcessRecord};
use crate::os::htif::TOHOST;
use crate::os::{Os, linux};
use launch::CurrentLaunch;
use state::State;

/// The simulated system at one moment. Outside this crate it can only be read, so it is what an observer is shown.
pub struct System {
    config: Config,
    program: Program,
    state: State,
    memory: Box<Memory>,
    outbox: Outbox,
    /// The ranges of decoded code that have been overwritten, and that the cache of basic blocks has yet to drop.
    overwritten_code: Vec<Range<u64>>,
    /// The stores to watched memory that have been recorded and not yet taken.
    stores: Vec<StoreRecord>,
}

/// A copy of a system at one moment. It shares its pages with the system until either changes them.
#[derive(Clone)]
pub(crate) struct SavedSystem {
    state: State,
    space: Arc<AddressSpace>,
    output: OutputMark,
}

/// Two copies are equal if the guest could not tell them apart.
impl PartialEq for SavedSystem {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state && self.space == other.space
    }
}

impl SavedSystem {
    pub fn time(&self) -> Time {
        self.state.clock.time()
    }

    pub fn space(&self) -> &AddressSpace {
        &self.space
    }

    /// Gives the bytes of the host's memory that the cores' registers take.
    pub fn register_bytes(&self) -> u64 {
        self.state.cores.snapshot_bytes()
    }
}

/// These methods are what observers and the debugger may ask.
impl System {
    #[inline]
    pub fn xlen(&self) -> Xlen {
        self.program.xlen()
    }

    #[inline]
    pub fn time(&self) -> Time {
        self.state.clock.time()
    }

    pub fn agnostic(&self) -> Agnostic {
        self.config.agnostic
    }

    /// Gives the number of cores, which counts the threads that have ended too.
    #[inline]
    pub fn core_count(&self) -> u32 {
        self.state.cores.count() as u32
    }

    /// Lists the cores of the current launch, with its threads. There are none before the first launch.
    pub fn launched(&self) -> impl Iterator<Item = CoreId> + use<> {
        self.state.cores.launched()
    }

    /// Gives how many of the launch's cores meet at a barrier. The threads that a function starts do not.
    pub fn team_size(&self) -> usize {
        self.state.launch.team_size(&self.state.cores)
    }

    /// Lists the cores that meet at a barrier.
    pub fn team(&self) -> impl Iterator<Item = CoreId> + use<> {
        self.launched().take(self.team_size())
    }

    /// Says whether all the launch's cores have ended, or only threads are left that outlive their function.
    pub fn is_over(&self) -> bool {
        self.is_closed()
            || self.state.cores.live().next().is_none() && self.launched().all(|core| self.status(core) == Status::Done)
    }

    /// Says whether a core may rest in an empty loop where it is now. Anywhere else, such a loop is a hang.
    pub fn may_park(&self, core: CoreId) -> bool {
        self.state.launch.may_park_at(self.core(core).pc)
    }

    /// Says whether something will happen without any core's doing, such as the landing of a transfer.
    pub fn has_something_due(&self) -> bool {
        self.next_timer() != Time::NEVER
    }

    pub fn hook_count(&self) -> usize {
        self.state.hooks.count()
    }

    /// Gives the end of a core's stack. The core must be one that the device was made with, and not a thread's.
    pub fn stack_top(&self, core: CoreId) -> Address {
        Address(self.program.stack(core).expect("the device was made with this core").end)
    }

    /// Gives the address that a launched function returns to. Nothing can be mapped there.
    #[inline]
    pub fn return_address(&self) -> Address {
        loader::return_address(self.xlen())
    }

    /// Gives the core whose turn it is in the schedule, or was last.
    #[inline]
    pub fn current_core(&self) -> CoreId {
        self.state.scheduler.current()
    }

    #[inline]
    pub fn status(&self, core: CoreId) -> Status {
        self.core(core).status
    }

    /// Gives the process that a core belongs to. Each `fork` and each `execve` makes a new one.
    #[inline]
    pub fn process_of(&self, core: CoreId) -> ProcessId {
        self.core(core).owner.process
    }

    /// Names a core's address space by the process that it was made for. That is the core's own process, except in a
    /// child of `vfork`.
    #[inline]
    pub fn space_of(&self, core: CoreId) -> ProcessId {
        self.core(core).owner.space
    }

    /// Gives the id that `getpid` returns on a core.
    pub fn pid_of(&self, core: CoreId) -> u32 {
        self.core(core).owner.pid
    }

    /// Says whether a core belongs to the process that was launched, or to a program that this became by `execve`.
    pub fn is_first_process(&self, core: CoreId) -> bool {
        self.pid_of(core) == FIRST_PID
    }

    /// Gives the id that `gettid` returns on a core.
    pub fn thread_id_of(&self, core: CoreId) -> u32 {
        self.core(core).thread_id()
    }

    /// Lists all the processes that there have been, in the order of their ids.
    pub fn processes(&self) -> impl Iterator<Item = &ProcessRecord> {
        self.state.os.linux().records().iter().map(AsRef::as_ref)
    }

    /// Gives the record of a process, if it has been made by now.
    pub fn process(&self, id: ProcessId) -> Option<&ProcessRecord> {
        self.state.os.linux().records().get(id.0 as usize).map(AsRef::as_ref)
    }

    /// Gives how many handlers of signals a core has entered.
    pub fn signals_taken(&self, core: CoreId) -> u64 {
        self.core(core).signals_taken
    }

    /// Says whether a core's process has a handler for a signal.
    pub fn catches_signal(&self, core: CoreId, signal: u8) -> bool {
        self.state.os.linux().has_handler(self.pid_of(core), signal)
    }

    /// Gives the signal that a core takes in its next step, in place of running an instruction.
    #[inline]
    pub fn due_signal(&self, core: CoreId) -> Option<u8> {
        if !self.core(core).has_signal || self.state.answers.0.is_begun(core) {
            return None;
        }
        self.state.os.linux().due_signal(&self.state.cores, core)
    }

    /// Gives the address that signal handlers return to, where the code for `rt_sigreturn` lies.
    pub fn signal_trampoline(&self) -> Address {
        Address(linux::signal_trampoline(self.xlen()))
    }

    /// Gives the code that the program exited with, if it did.
    pub fn exit_code(&self) -> Option<i32> {
        self.state.launch.exit_code()
    }

    /// Reads a core's register. It gives `None` for a vector register, or a CSR that does not exist.
    #[inline]
    pub fn register(&self, core: CoreId, register: Register) -> Option<u64> {
        // A core's own copy of the clock is right only during its turn.
        if let Register::Csr(number) = register
            && let Some(time) = clock_bits(number, self.xlen(), self.state.clock.nanoseconds())
        {
            return Some(time);
        }
        self.core(core).register(register)
    }

    /// Gives all 32 vector registers of a core, one after another.
    pub fn vector_registers(&self, core: CoreId) -> &[u8] {
        self.core(core).v.registers()
    }

    /// Says how a vector register was last written, if it ever was.
    pub fn vector_shape(&self, core: CoreId, register: u8) -> Option<VectorShape> {
        self.core(core).v.shape(register % 32)
    }

    /// Gives a core's `vl` and VLMAX, if its `vtype` is set.
    pub fn vector_length(&self, core: CoreId) -> Option<(u64, u64)> {
        self.core(core).v.length()
    }

    /// Reads memory as `core` sees it.
    #[inline]
    pub fn read(&self, core: CoreId, address: Address, bytes: &mut [u8]) -> Result<(), Fault> {
        self.memory.peek(core, address.0, bytes)
    }

    /// Checks that the current core could read all these bytes.
    pub fn check_mapped(&self, address: Address, size: u64) -> Result<(), Fault> {
        self.check_mapped_for(self.current_core(), address, size)
    }

    /// Checks that a core could read all these bytes.
    pub fn check_mapped_for(&self, core: CoreId, address: Address, size: u64) -> Result<(), Fault> {
        self.memory.check_for(core, Access::Read, address.0, size)
    }

    /// Gives the current core's regions of memory, sorted by address.
    pub fn regions(&self) -> &[Region] {
        self.regions_of(self.current_core())
    }

    /// Gives a core's regions of memory, sorted by address.
    pub fn regions_of(&self, core: CoreId) -> &[Region] {
        self.memory.regions_of(core)
    }

    /// Says whether a core sees a `MAP_SHARED` mapping at an address.
    pub fn is_shared_mapping(&self, core: CoreId, address: Address) -> bool {
        self.memory.is_shared(core, address.0)
    }

    /// Lists the ELF objects that a core's process has mapped, with the executable first. A change replaces the list.
    #[inline]
    pub fn objects(&self, core: CoreId) -> &Arc<[MappedObject]> {
        self.state.os.mappings().objects(self.space_of(core))
    }

    /// Gives the bytes of the auxiliary vector that a core's program started with. A launched function has none.
    pub fn auxiliary_vector(&self, core: CoreId) -> &[u8] {
        &self.state.os.mappings().first_stack(self.space_of(core)).auxiliary_vector
    }

    /// Says whether a write to an address by one core is seen there by another, local memory apart.
    pub fn shares_memory(&self, a: CoreId, b: CoreId, address: Address) -> bool {
        self.memory.is_shared_between(a, b, address.0)
    }

    /// Lists the requests that would write to the host what the shared mappings of files hold, each with its file's
    /// path. The guest cannot tell whether they are carried out.
    pub fn unsaved_mappings(&self) -> Vec<(Arc<[u8]>, FileRequest)> {
        self.state.os.mappings().unsaved(&self.memory)
    }

    /// Finds a place for a new buffer, away from everything else.
    pub fn room_for_buffer(&self, size: u64, align: u64) -> Option<Address> {
        loader::room_for_buffer(&self.memory, self.xlen(), size, align)
    }

    pub fn output(&self) -> &Output {
        self.outbox.output()
    }

    /// Lists the transfers that a core has started and that have not landed, oldest first.
    pub fn transfers(&self, core: CoreId) -> impl Iterator<Item = &Transfer> {
        self.state.dma.in_flight(core)
    }
}

/// These methods serve the runner and the timeline.
impl System {
    /// Makes a system with the program in its memory, and all its cores idle.
    pub(crate) fn new(image: &Image, config: Config) -> Result<Self, ConfigError> {
        config.validate()?;
        let cores = Cores::new(image.xlen, &config);
        let mut memory = Memory::new(AddressSpace::new(cores.count()));
        let program = Program::load(image, &config, cores.count(), &mut memory)?;
        let state = State {
            clock: Clock::default(),
            scheduler: Scheduler::new(config.seed),
            launch: CurrentLaunch::default(),
            dma: Dma::new(cores.count(), config.dma_alignment),
            barrier: Barrier::default(),
            flags: Flags::default(),
            hooks: Hooks::default(),
            os: Os::new(image, &config, cores.count(), program.stack_size()),
            answers: Incidental::default(),
            cores,
        };
        let outbox = Outbox::default();
        let mut system =
            Self { config, program, state, memory, outbox, overwritten_code: Vec::new(), stores: Vec::new() };
        system.lift_watches();
        Ok(system)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    #[inline]
    pub(crate) fn core(&self, id: CoreId) -> &Core {
        &self.state.cores[id]
    }

    pub(crate) fn hooks(&self) -> &Hooks {
        &self.state.hooks
    }

    #[inline]
    pub(crate) fn scheduler(&self) -> &Scheduler {
        &self.state.scheduler
    }

    #[inline]
    pub(crate) fn scheduler_mut(&mut self) -> &mut Scheduler {
        &mut self.state.scheduler
    }

    pub(crate) fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    #[inline]
    pub(crate) fn outbox_mut(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    pub(crate) fn space(&self) -> &AddressSpace {
        self.memory.space()
    }

    /// Gives the bytes of the host's memory that the cores' registers take.
    pub(crate) fn register_bytes(&self) -> u64 {
        self.state.cores.snapshot_bytes()
    }

    /// Says whether the end of a slice decides nothing, so that a turn may run past it.
    #[inline]
    pub(crate) fn is_schedule_trivial(&self) -> bool {
        self.state.scheduler.is_trivial(&self.state.cores, self.state.launch.may_park())
    }

    pub(crate) fn has_waiting_cores(&self) -> bool {
        self.state.cores.any_waiting()
    }

    /// Says whether the launch has been closed, with threads that outlive its function.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.state.launch.is_closed()
    }

    /// Gives the next time at which any timer goes off.
    #[inline]
    pub(crate) fn next_timer(&self) -> Time {
        self.state.timers().into_iter().fold(Time::NEVER, |soonest, (_, time)| soonest.min(time))
    }

    /// Gives the first timer that is due now.
    #[inline]
    pub(crate) fn due_timer(&self) -> Option<Timer> {
        self.state.timers().into_iter().find(|&(_, time)| time <= self.time()).map(|(timer, _)| timer)
    }

    /// Sets or removes a watch. Id 0 is the system's own.
    pub(crate) fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) {
        assert_ne!(id, TOHOST);
        match watch {
            Some(watch) => self.memory.watch(id, watch),
            None => self.memory.unwatch(id),
        }
    }

    /// Takes away all the watches but the system's own, and gives them for [`Self::restore_watches`].
    pub(crate) fn lift_watches(&mut self) -> Watches {
        let mut own = Watches::default();
        if let Some(watch) = self.state.os.htif_watch() {
            own.insert(TOHOST, watch);
        }
        self.memory.replace_watches(own)
    }

    pub(crate) fn restore_watches(&mut self, watches: Watches) {
        self.memory.replace_watches(watches);
    }

    /// Starts or stops recording what is written to watched memory.
    pub(crate) fn record_stores(&mut self, records: bool) {
        self.memory.record_watched_writes(records);
        self.stores.clear();
    }

    /// Takes the stores that have been recorded, oldest first.
    pub(crate) fn take_stores(&mut self) -> impl Iterator<Item = StoreRecord> {
        self.stores.drain(..)
    }

    /// Takes one of the ranges of decoded code that have been overwritten.
    #[inline]
    pub(crate) fn take_overwritten_code(&mut self) -> Option<Range<u64>> {
        self.overwritten_code.pop().or_else(|| self.memory.take_foreign_code())
    }

    pub(crate) fn save(&mut self) -> SavedSystem {
        SavedSystem { state: self.state.clone(), space: self.memory.snapshot(), output: self.output().mark() }
    }

    /// Goes back or forward to a saved moment. It gives `false` if the code that has been decoded no longer holds.
    #[must_use]
    pub(crate) fn restore(&mut self, saved: &SavedSystem) -> bool {
        let keeps_code = self.memory.restore(&saved.space) && self.state.hooks == saved.state.hooks;
        self.state.clone_from(&saved.state);
        self.outbox.output_mut().go_to(saved.output);
        keeps_code
    }
}
