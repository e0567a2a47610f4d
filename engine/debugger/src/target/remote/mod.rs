//! A RISC-V target behind a GDB stub. The stub's threads are its cores, and it has none of the optional abilities.
//!
//! The protocol itself is in `kscript-remote`, so nothing here knows a packet.

mod breakpoints;
mod code;
mod cores;
mod objects;
mod run;
mod watchpoints;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kscript_isa::Xlen;
use kscript_machine::{
    Address, CoreId, Event, Follow, Image, MappedObject, Output, ProcessChange, Register, Run, Status, Time, Watch,
    WatchId,
};
use kscript_symbols::Symbols;

use super::{Interrupt, State, Target};
use crate::error::Result;
use breakpoints::{Breakpoints, length};
use cores::Cores;
use objects::Objects;
use run::{RunState, Runner};
use watchpoints::Watchpoints;

/// The number of bytes of the ELF's code that are compared with the target's, to see whether it runs the same program.
const SAMPLE_BYTES: usize = 16;

#[derive(Clone)]
pub struct AttachOptions {
    /// How long the stub may take to answer a request.
    pub timeout: Duration,
    /// How long the target may run without stopping, after which it is interrupted.
    pub run_limit: Option<Duration>,
    /// Each pair is a folder as the compiler knew it, and where its sources are now.
    pub source_map: Vec<(PathBuf, PathBuf)>,
    /// This folder has copies of the target's loader and shared libraries. The default is the cross toolchain's.
    pub sysroot: Option<PathBuf>,
}

impl Default for AttachOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(5), run_limit: None, source_map: Vec::new(), sysroot: None }
    }
}

pub(crate) struct Remote {
    cores: Cores,
    objects: Objects,
    /// Each breakpoint of the debugger's has the indices of the objects that it was asked for in, and is set only while
    /// one of them is loaded. A target may load different libraries at one address in turn.
    asked_breakpoints: BTreeMap<u64, BTreeSet<Option<usize>>>,
    breakpoints: Breakpoints,
    watchpoints: Watchpoints,
    /// These events have come of one stop, and have yet to be given to the debugger.
    events: VecDeque<Event>,
    run_state: RunState,
    run_limit: Option<Duration>,
    /// When the present motion is to be interrupted, for having reached the run limit.
    deadline: Option<Instant>,
}

impl Remote {
    /// Connects to a stub whose target runs `image`, which is the file `path` of this host.
    pub fn connect(address: &str, path: &Path, image: &Image, options: &AttachOptions) -> Result<Self> {
        let mut cores = Cores::connect(address, options.timeout, image.xlen)?;
        let objects = Objects::find(&mut cores, path, &image.bytes().into(), options.sysroot.clone());
        let mut remote = Self {
            objects: objects.inspect_err(|_| _ = cores.detach())?,
            cores,
            asked_breakpoints: BTreeMap::new(),
            breakpoints: Breakpoints::default(),
            watchpoints: Watchpoints::default(),
            events: VecDeque::new(),
            run_state: RunState::new(image.swbrk_form),
            run_limit: options.run_limit,
            deadline: None,
        };
        remote.choose_breakpoints();
        Ok(remote)
    }

    fn runner(&mut self) -> Runner<'_> {
        Runner::new(&mut self.run_state, &mut self.cores, &mut self.breakpoints, &mut self.watchpoints)
    }

    /// Returns the executable, at the place where the target has it.
    pub fn executable(&self) -> &MappedObject {
        &self.objects.all()[0]
    }

    /// Returns what there is to say about the libraries that have been found so far.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.objects.take_warnings()
    }

    /// Gives each `swbrk()` a breakpoint if the stub ignores `ebreak`, as QEMU's boards do.
    pub fn trap_swbrks(&mut self, symbols: &Symbols) {
        if !self.cores.is_qemu_board() {
            return;
        }
        for (_, code) in symbols.entries() {
            let mut address = code.start;
            while address < code.end
                && let Some(rest) = symbols.code_at(address).filter(|rest| !rest.is_empty())
            {
                let bits = rest.iter().take(4).rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
                if self.runner().code().is_swbrk(address, bits) {
                    self.breakpoints.add_swbrk(address);
                }
                address += length(bits);
            }
        }
    }

    /// Says whether the target's code at an address is not the same as the ELF's.
    pub fn differs_from(&mut self, symbols: &Symbols, address: Address) -> bool {
        let Some(code) = symbols.code_at(address.0) else { return false };
        let mut actual = vec![0; code.len().min(SAMPLE_BYTES)];
        self.cores.read(self.cores.current(), address, &mut actual).is_err() || !code.starts_with(&actual)
    }

    /// Says to the part that inserts breakpoints whether an address needs one now.
    fn choose_breakpoint(&mut self, address: u64) {
        let mut holders = self.asked_breakpoints.get(&address).into_iter().flatten();
        let is_asked = holders.any(|holder| holder.is_none_or(|index| self.objects.all()[index].is_mapped));
        self.breakpoints.set(address, is_asked || self.objects.hook() == Some(address));
    }

    fn choose_breakpoints(&mut self) {
        for address in self.asked_breakpoints.keys().copied().chain(self.objects.hook()).collect::<Vec<_>>() {
            self.choose_breakpoint(address);
        }
    }

    /// Follows the dynamic linker if a core has come to its hook, and queues the events that the debugger is to see.
    fn take_breakpoint(&mut self, core: CoreId, follow: Option<Follow>) -> Result<()> {
        let pc = self.cores.pc(core)?;
        let is_hook = self.objects.hook() == Some(pc);
        if is_hook {
            let loaded = self.objects.refresh(&mut self.cores);
            self.events.extend(self.objects.take_warnings().into_iter().map(Event::Warning));
            self.events.extend(loaded.into_iter().map(|index| Event::Process(core, ProcessChange::Loaded(index))));
            self.choose_breakpoint(pc);
            self.choose_breakpoints();
        }
        if !is_hook || self.asked_breakpoints.contains_key(&pc) {
            self.events.push_back(Event::Breakpoint(core));
        } else if follow.is_some_and(|follow| follow.step && follow.core == core) {
            self.events.push_back(Event::Stepped(core));
        }
        Ok(())
    }

    /// Returns the event for a `swbrk()` that the target was halted on when it was attached to, and moves it past that.
    pub fn first_event(&mut self) -> Result<Option<Event>> {
        let core = self.cores.current();
        self.runner().pass_swbrk(core)
    }

    /// Says whether the connection has ended.
    pub fn is_lost(&self) -> bool {
        self.cores.check_connected().is_err()
    }

    fn is_gone(&self) -> bool {
        self.cores.exit_code().is_some() || self.is_lost()
    }

    /// Takes all breakpoints and watchpoints out of the target. A failure with the first does not leave the second in.
    fn remove_points(&mut self) -> Result<()> {
        let removed = self.breakpoints.remove_all(&mut self.cores);
        let disarmed = self.watchpoints.disarm(&mut self.cores);
        removed.and(disarmed)
    }

    /// Lets the target run on by itself.
    pub fn detach(&mut self) -> Result<()> {
        if self.is_gone() {
            return Ok(());
        }
        let removed = self.remove_points();
        self.cores.detach()?;
        removed
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        _ = self.detach();
    }
}

impl State for Remote {
    fn xlen(&self) -> Xlen {
        self.cores.xlen()
    }

    fn register(&mut self, core: CoreId, register: Register) -> Result<u64> {
        self.cores.register(core, register)
    }

    fn set_register(&mut self, core: CoreId, register: Register, value: u64) -> Result<()> {
        self.cores.set_register(core, register, value)
    }

    fn vectors(&mut self, core: CoreId) -> Result<&[u8]> {
        self.cores.vectors(core)
    }

    fn set_vectors(&mut self, core: CoreId, first: u8, bytes: Arc<Vec<u8>>) -> Result<()> {
        self.cores.set_vectors(core, first, bytes)
    }

    fn read(&mut self, core: CoreId, address: Address, bytes: &mut [u8]) -> Result<()> {
        self.cores.read(core, address, bytes)
    }

    fn write(&mut self, core: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()> {
        self.cores.write(core, address, bytes)
    }
}

impl Target for Remote {
    fn time(&self) -> Time {
        Time(0)
    }

    fn core_count(&self) -> u32 {
        self.cores.count()
    }

    fn status(&self, core: CoreId) -> Status {
        if self.cores.is_alive(core) { Status::Ready } else { Status::Done }
    }

    fn running_core(&self) -> CoreId {
        self.cores.current()
    }

    fn exit_code(&self) -> Option<i32> {
        self.cores.exit_code()
    }

    fn vlenb(&self) -> Option<u64> {
        self.cores.size_of(Register::V(0)).map(|bytes| bytes as u64)
    }

    fn output(&mut self) -> &mut Output {
        self.run_state.output()
    }

    fn objects_of(&self, _core: CoreId) -> Option<&Arc<[MappedObject]>> {
        Some(self.objects.all())
    }

    fn set_breakpoint(&mut self, address: Address, present: bool) -> Result<()> {
        if present {
            self.cores.check_connected()?;
            self.asked_breakpoints.entry(address.0).or_default().insert(self.objects.holder(address.0));
        } else {
            self.asked_breakpoints.remove(&address.0);
        }
        self.choose_breakpoint(address.0);
        Ok(())
    }

    fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) -> Result<()> {
        self.watchpoints.set(&mut self.cores, id, watch)
    }

    fn prepare_step(&mut self, core: CoreId) -> bool {
        self.runner().prepare_step(core)
    }

    fn run(&mut self, run: Run, interrupt: &Interrupt) -> Result<Option<Event>> {
        self.deadline = self.deadline.or_else(|| Instant::now().checked_add(self.run_limit?));
        let deadline = self.deadline;
        let is_late = || deadline.is_some_and(|deadline| Instant::now() > deadline);
        while self.events.is_empty() {
            match self.runner().next_event(run.follow, &|| is_late() || interrupt.is_raised())? {
                Some(Event::Breakpoint(core)) => self.take_breakpoint(core, run.follow)?,
                event => return Ok(event.or_else(|| is_late().then_some(Event::TimeReached))),
            }
        }
        Ok(self.events.pop_front())
    }

    fn rest(&mut self) -> Result<()> {
        self.deadline = None;
        if self.is_gone() {
            return Ok(());
        }
        self.remove_points()?;
        self.cores.list_threads()
    }
}
