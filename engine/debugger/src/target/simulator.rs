//! The simulator as a target, with every optional ability.
//!
//! This is the only file of the debugger that drives a [`Machine`]. It knows nothing of the program's symbols.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use kscript_analysis::profile::{Profiler, Programs, Timing};
use kscript_analysis::slice::{Slicer, Tape};
use kscript_analysis::{Cell, Checker, Kinds, Note, Program, Source, Tracer};
use kscript_isa::Xlen;
use kscript_machine::{
    Address, Answer, Arrival, Config, CoreId, Dump, Event, Fate, Fault, FileRequest, Future, Guard, Home, Hook, Image,
    Input, Launch, Machine, MappedObject, Origin, Output, Position, ProcessId, ProcessRecord, Region, Register, Run,
    Status, Store, Time, Transfer, VectorShape, Watch, WatchId,
};

use super::happenings::LastHappening;
use super::{
    Birth, Guarding, Happened, Hooking, Interrupt, Introspection, Launching, Log, Observing, Process, ProcessState,
    Replaying, State, Target, Wanted,
};
use crate::error::{Result, refuse};

/// The interrupt is polled after this many instructions, which is a few milliseconds of any code.
const POLL_INTERVAL: u64 = 1 << 18;
/// The code that signal handlers return to has two instructions.
const TRAMPOLINE_BYTES: u64 = 8;

pub(crate) struct Simulator {
    machine: Machine,
    device_cores: u32,
    is_linux: bool,
}

impl Simulator {
    pub fn new(image: &Image, config: Config) -> Result<Self> {
        let machine = Machine::new(image, config)?;
        Ok(Self { device_cores: machine.core_count(), is_linux: image.has_c_library(), machine })
    }

    /// Gives the machine itself, for tests that compare or set its whole state.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn machine_mut(&mut self) -> &mut Machine {
        &mut self.machine
    }

    fn is_mid_write(&mut self) -> bool {
        !self.machine.is_in_past() && self.machine.output_mut().has_unclaimed_write()
    }

    /// Returns the core whose memory to show for this one, which may not exist at present.
    fn viewer(&self, core: CoreId) -> CoreId {
        if core.0 < self.machine.core_count() { core } else { CoreId(0) }
    }

    fn record_of(&self, core: CoreId) -> Option<&ProcessRecord> {
        let has_process = self.is_linux && core.0 < self.machine.core_count();
        has_process.then(|| self.machine.process(self.machine.process_of(core)))?
    }

    fn describe(&self, record: &ProcessRecord) -> Process {
        // After an `execve`, the record that came before has the same pid.
        let mut makers = std::iter::successors(Some(record), |record| self.machine.process(record.parent?));
        Process {
            id: record.id,
            pid: record.pid,
            parent: makers.find(|maker| maker.pid != record.pid).map(|parent| parent.pid),
            path: String::from_utf8_lossy(&record.path).into_owned(),
            state: match record.fate {
                None => ProcessState::Running,
                Some(Fate::Ended(ending)) => ProcessState::Ended(ending),
                Some(Fate::Replaced) => ProcessState::Replaced,
            },
        }
    }

    fn apply(&mut self, input: Input) -> Result<()> {
        Ok(self.machine.apply(input)?)
    }
}

#[inline]
fn existing(register: Register, value: Option<u64>) -> Result<u64> {
    match value {
        Some(value) => Ok(value),
        None => refuse!("the device has no scalar register `{register}`"),
    }
}

impl State for Simulator {
    fn xlen(&self) -> Xlen {
        self.machine.xlen()
    }

    fn register(&mut self, core: CoreId, register: Register) -> Result<u64> {
        existing(register, self.machine.register(core, register))
    }

    fn set_register(&mut self, core: CoreId, register: Register, value: u64) -> Result<()> {
        self.apply(Input::Register { core, register, value })
    }

    fn vectors(&mut self, core: CoreId) -> Result<&[u8]> {
        Ok(self.machine.vector_registers(core))
    }

    fn set_vectors(&mut self, core: CoreId, first: u8, bytes: Arc<Vec<u8>>) -> Result<()> {
        self.apply(Input::Vector { core, register: first, bytes })
    }

    fn read(&mut self, core: CoreId, address: Address, bytes: &mut [u8]) -> Result<()> {
        Ok(self.machine.read(core, address, bytes)?)
    }

    fn write(&mut self, core: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()> {
        self.apply(Input::Write { core, address, bytes })
    }
}

/// A guard sees only the core that has come to its breakpoint, and cannot write.
impl State for Arrival<'_> {
    fn xlen(&self) -> Xlen {
        Arrival::xlen(self)
    }

    fn register(&mut self, _: CoreId, register: Register) -> Result<u64> {
        existing(register, Arrival::register(self, register))
    }

    fn set_register(&mut self, _: CoreId, _: Register, _: u64) -> Result<()> {
        refuse!("a condition cannot change memory or registers")
    }

    fn vectors(&mut self, _: CoreId) -> Result<&[u8]> {
        Ok(self.vector_registers())
    }

    fn set_vectors(&mut self, _: CoreId, _: u8, _: Arc<Vec<u8>>) -> Result<()> {
        refuse!("a condition cannot change memory or registers")
    }

    fn read(&mut self, _: CoreId, address: Address, bytes: &mut [u8]) -> Result<()> {
        Ok(Arrival::read(self, address, bytes)?)
    }

    fn write(&mut self, _: CoreId, _: Address, _: Arc<Vec<u8>>) -> Result<()> {
        refuse!("a condition cannot change memory or registers")
    }
}

impl Target for Simulator {
    fn time(&self) -> Time {
        self.machine.time()
    }

    fn core_count(&self) -> u32 {
        self.machine.core_count()
    }

    fn status(&self, core: CoreId) -> Status {
        self.machine.status(core)
    }

    fn running_core(&self) -> CoreId {
        self.machine.running_core()
    }

    fn exit_code(&self) -> Option<i32> {
        self.machine.exit_code()
    }

    fn vlenb(&self) -> Option<u64> {
        self.machine.register(CoreId(0), Register::VLENB)
    }

    fn output(&mut self) -> &mut Output {
        self.machine.output_mut()
    }

    fn set_breakpoint(&mut self, address: Address, present: bool) -> Result<()> {
        self.machine.set_breakpoint(address, present);
        Ok(())
    }

    fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) -> Result<()> {
        self.machine.set_watch(id, watch);
        Ok(())
    }

    fn prepare_step(&mut self, core: CoreId) -> bool {
        self.machine.pass(core)
    }

    fn run(&mut self, run: Run, interrupt: &Interrupt) -> Result<Option<Event>> {
        if !interrupt.is_possible() {
            return Ok(Some(self.machine.run(run)));
        }
        // A write that the host has carried out must retire before a signal from outside can divert its core.
        while !interrupt.is_raised() || self.is_mid_write() {
            let until = run.until.min(self.machine.time().after(POLL_INTERVAL));
            match self.machine.run(Run { until, ..run }) {
                Event::TimeReached if until < run.until => {}
                event => return Ok(Some(event)),
            }
        }
        Ok(None)
    }

    fn rest(&mut self) -> Result<()> {
        Ok(())
    }

    fn introspection(&self) -> Option<&dyn Introspection> {
        Some(self)
    }

    fn guarding(&mut self) -> Option<&mut dyn Guarding> {
        Some(self)
    }

    fn launching(&mut self) -> Option<&mut dyn Launching> {
        Some(self)
    }

    fn hooking(&mut self) -> Option<&mut dyn Hooking> {
        Some(self)
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(self)
    }

    fn replaying(&mut self) -> Option<&mut dyn Replaying> {
        Some(self)
    }

    fn observing(&self) -> Option<&dyn Observing> {
        Some(self)
    }

    fn observing_mut(&mut self) -> Option<&mut dyn Observing> {
        Some(self)
    }
}

impl Introspection for Simulator {
    fn regions(&self, core: CoreId) -> &[Region] {
        self.machine.regions_of(self.viewer(core))
    }

    fn check_mapped(&self, core: CoreId, address: Address, size: u64) -> std::result::Result<(), Fault> {
        self.machine.check_mapped_for(self.viewer(core), address, size)
    }

    fn space_of(&self, core: CoreId) -> ProcessId {
        self.machine.space_of(self.viewer(core))
    }

    fn is_shared_mapping(&self, core: CoreId, address: Address) -> bool {
        self.machine.system().is_shared_mapping(self.viewer(core), address)
    }

    fn shares_memory(&self, a: CoreId, b: CoreId, address: Address) -> bool {
        self.machine.system().shares_memory(self.viewer(a), self.viewer(b), address)
    }

    fn processes(&self) -> Vec<(Process, Vec<CoreId>)> {
        let records = self.machine.system().processes().filter(|_| self.is_linux);
        let mut processes: Vec<_> = records.map(|record| (self.describe(record), Vec::new())).collect();
        for core in (0..self.machine.core_count()).map(CoreId).filter(|&core| self.status(core) != Status::Idle) {
            if let Some((_, cores)) = processes.get_mut(self.machine.process_of(core).0 as usize) {
                cores.push(core);
            }
        }
        processes
    }

    fn process_of(&self, core: CoreId) -> Option<Process> {
        self.record_of(core).map(|record| self.describe(record))
    }

    fn birth_of(&self, core: CoreId) -> Option<Birth> {
        let record = self.record_of(core)?;
        let forked_from = match record.origin {
            Origin::Launch => return None,
            Origin::Fork => record.maker,
            Origin::Exec => None,
        };
        Some(Birth { time: record.started, first_core: record.first_core, forked_from })
    }

    #[inline]
    fn objects_of(&self, core: CoreId) -> Option<&Arc<[MappedObject]>> {
        (core.0 < self.machine.core_count()).then(|| self.machine.objects(core))
    }

    fn signal_trampoline(&self) -> Option<Range<u64>> {
        let start = self.machine.signal_trampoline().0;
        self.is_linux.then_some(start..start + TRAMPOLINE_BYTES)
    }

    fn device_cores(&self) -> u32 {
        self.device_cores
    }

    fn vector_shape(&self, core: CoreId, register: u8) -> Option<VectorShape> {
        self.machine.vector_shape(core, register)
    }

    fn vector_length(&self, core: CoreId) -> Option<(u64, u64)> {
        self.machine.vector_length(core)
    }

    fn transfers_in_flight(&self) -> Vec<Transfer> {
        let cores = (0..self.machine.core_count()).map(CoreId);
        let mut transfers: Vec<_> = cores.flat_map(|core| self.machine.transfers(core)).cloned().collect();
        transfers.sort_by_key(|transfer| transfer.started);
        transfers
    }

    fn dumps(&self) -> &[Dump] {
        self.machine.output().dumps()
    }
}

impl Guarding for Simulator {
    fn set_guarded_breakpoint(&mut self, address: Address, guard: Guard) {
        self.machine.set_guarded_breakpoint(address, guard);
    }
}

impl Launching for Simulator {
    fn launch(&mut self, launch: Launch) -> Result<()> {
        self.apply(Input::Launch(launch.into()))
    }

    fn team(&self) -> Vec<CoreId> {
        self.machine.team().collect()
    }

    fn stack_top(&self, core: CoreId) -> Address {
        self.machine.stack_top(core)
    }

    fn return_address(&self) -> Address {
        self.machine.return_address()
    }

    fn room_for_buffer(&self, size: u64, align: u64) -> Option<Address> {
        self.machine.room_for_buffer(size, align)
    }

    fn map_buffer(&mut self, name: &str, start: Address, size: u64) -> Result<()> {
        self.apply(Input::Buffer { name: name.into(), start, size })
    }
}

impl Hooking for Simulator {
    fn add_hook(&mut self, hook: Hook) -> Result<usize> {
        self.apply(Input::Hook(hook))?;
        Ok(self.machine.hook_count() - 1)
    }

    fn answer(&mut self, core: CoreId, pc: Address, answer: Answer) -> Result<()> {
        self.apply(Input::Answer { core, pc, answer })
    }

    fn unsaved_mappings(&self) -> Vec<(Arc<[u8]>, FileRequest)> {
        self.machine.system().unsaved_mappings()
    }
}

impl Log for Simulator {
    fn position(&self) -> Position {
        self.machine.position()
    }

    fn frontier(&self) -> Position {
        self.machine.frontier()
    }

    fn is_in_past(&self) -> bool {
        self.machine.is_in_past()
    }

    fn is_over(&self) -> bool {
        self.machine.is_over()
    }

    fn before_inputs(&self, time: Time) -> Position {
        self.machine.before_inputs(time)
    }

    fn after_inputs(&self, time: Time) -> Position {
        self.machine.after_inputs(time)
    }

    fn caught_up(&self, position: Position) -> Position {
        self.machine.caught_up(position)
    }

    fn stretch_before(&self, end: Time, length: u64) -> Position {
        self.machine.stretch_before(end, length)
    }

    fn inputs_before(&self, position: Position) -> Box<dyn Iterator<Item = (Position, &Input)> + '_> {
        Box::new(self.machine.inputs_before(position))
    }
}

impl Replaying for Simulator {
    fn seek(&mut self, to: Position) {
        self.machine.seek(to);
    }

    fn replay(&mut self, to: Position, stepped: Option<CoreId>) -> Option<Event> {
        self.machine.replay(to, stepped)
    }

    fn each_store(&mut self, ranges: &[Range<u64>], to: Position, visit: &mut dyn FnMut(Store) -> ControlFlow<()>) {
        self.machine.each_store(ranges, to, visit);
    }

    fn catch_up(&mut self) {
        self.machine.catch_up();
    }

    fn mark_reported(&mut self, core: CoreId) {
        self.machine.mark_reported(core);
    }

    fn pending_events(&self) -> Vec<Event> {
        self.machine.owed().cloned().collect()
    }

    fn queue_events(&mut self, events: Vec<Event>) {
        self.machine.owe(events);
    }

    fn leave(&mut self) -> Home {
        self.machine.leave()
    }

    fn come_back(&mut self, home: Home) {
        self.machine.come_back(home);
    }

    fn drop_future(&mut self) {
        self.machine.drop_future();
    }

    fn take_dropped(&mut self) -> Option<Future> {
        self.machine.take_dropped()
    }

    fn apply_again(&mut self, input: Input) -> Result<()> {
        self.apply(input)
    }
}

/// Shows a new checker the run from its start up to the present position, with each note where it was first given.
fn caught_up_checker(
    machine: &mut Machine,
    new_checker: impl FnOnce(&Machine) -> Box<Checker>,
    notes: &[(Position, &Note)],
) -> Option<Box<Checker>> {
    let present = machine.position();
    machine.seek(Position::default());
    let mut checker = new_checker(machine);
    for &(position, note) in notes {
        checker = machine.show_past(checker, position)?;
        checker.take_note(note);
    }
    machine.show_past(checker, present)
}

impl Observing for Simulator {
    fn install_checker(&mut self, program: Program, kinds: Kinds, pauses: bool, notes: &[(Position, &Note)]) {
        let new_checker = |machine: &Machine| {
            let mut checker = Box::new(Checker::new(machine, program, kinds));
            checker.pause_at_reports(pauses);
            checker
        };
        if self.machine.position() == Position::default() && notes.is_empty() {
            let checker = new_checker(&self.machine);
            return self.machine.set_observer(checker);
        }
        let home = self.machine.leave();
        let checker = caught_up_checker(&mut self.machine, new_checker, notes);
        self.machine.come_back(home);
        if let Some(checker) = checker {
            self.machine.set_observer(checker);
        }
    }

    fn checker(&self) -> Option<&Checker> {
        self.machine.observer()
    }

    fn checker_mut(&mut self) -> Option<&mut Checker> {
        self.machine.observer_mut()
    }

    fn new_profiler(&self, timing: Timing, programs: Programs, first_launch: Time) -> Box<Profiler> {
        Box::new(Profiler::new(&self.machine, timing, programs, first_launch))
    }

    fn replay_for_profiler(&mut self, profiler: Box<Profiler>, to: Position) -> Option<Box<Profiler>> {
        self.machine.show_past(profiler, to)
    }

    fn last_write(&mut self, cell: &Cell, to: Position) -> Option<(Time, Source)> {
        let tracer = Box::new(Tracer::new(&self.machine, cell.clone(), to.time));
        self.machine.show_past(tracer, to)?.into_last_write()
    }

    fn new_slicer(&self) -> Slicer {
        Slicer::new(self.machine.system())
    }

    fn record(&mut self, mut tape: Box<Tape>, to: Position) -> Option<Box<Tape>> {
        tape.begin(self.machine.system(), to.time);
        let mut tape = self.machine.show_past(tape, to)?;
        tape.note_landings(self.machine.system());
        Some(tape)
    }

    fn config(&self) -> &Config {
        self.machine.system().config()
    }

    fn last_happening(&mut self, wanted: Wanted, to: Position) -> Option<Happened> {
        self.machine.show_past(Box::new(LastHappening::new(wanted)), to)?.into_found()
    }
}
