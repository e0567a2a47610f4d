//! A RISC-V target behind a GDB stub. The stub's threads are its cores, and it has none of the optional abilities.
//!
//! The protocol itself is in `kscript-remote`, so nothing here knows a packet.

mod breakpoints;
mod code;
mod cores;
mod run;
mod watchpoints;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kscript_isa::Xlen;
use kscript_machine::{Address, CoreId, Event, Image, Output, Register, Run, Status, Time, Watch, WatchId};
use kscript_symbols::Symbols;

use super::{Interrupt, State, Target};
use crate::error::Result;
use breakpoints::{Breakpoints, length};
use cores::Cores;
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
}

impl Default for AttachOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(5), run_limit: None, source_map: Vec::new() }
    }
}

pub(crate) struct Remote {
    cores: Cores,
    breakpoints: Breakpoints,
    watchpoints: Watchpoints,
    run_state: RunState,
    run_limit: Option<Duration>,
    /// When the present motion is to be interrupted, for having reached the run limit.
    deadline: Option<Instant>,
}

impl Remote {
    pub fn connect(address: &str, image: &Image, options: &AttachOptions) -> Result<Self> {
        Ok(Self {
            cores: Cores::connect(address, options.timeout, image.xlen)?,
            breakpoints: Breakpoints::default(),
            watchpoints: Watchpoints::default(),
            run_state: RunState::new(image.swbrk_form),
            run_limit: options.run_limit,
            deadline: None,
        })
    }

    fn runner(&mut self) -> Runner<'_> {
        Runner::new(&mut self.run_state, &mut self.cores, &mut self.breakpoints, &mut self.watchpoints)
    }

    /// Gives each `swbrk()` a breakpoint if the stub ignores `ebreak`, as QEMU's boards do. `elf` holds the ELF's code.
    pub fn trap_swbrks(&mut self, elf: &mut dyn State, symbols: &Symbols) {
        if !self.cores.is_qemu_board() {
            return;
        }
        for (_, code) in symbols.entries() {
            let mut address = code.start;
            let mut bytes = [0; 4];
            while address < code.end && elf.read(CoreId(0), Address(address), &mut bytes).is_ok() {
                let bits = u32::from_le_bytes(bytes);
                if self.runner().code().is_swbrk(address, bits) {
                    self.breakpoints.add_swbrk(address);
                }
                address += length(bits);
            }
        }
    }

    /// Says whether the target's code at an address is not the same as that in `elf`.
    pub fn differs_from(&mut self, elf: &mut dyn State, address: Address) -> bool {
        let mut expected = [0; SAMPLE_BYTES];
        let mut actual = [0; SAMPLE_BYTES];
        elf.read(CoreId(0), address, &mut expected).is_ok()
            && (self.cores.read(self.cores.current(), address, &mut actual).is_err() || actual != expected)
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

    fn set_breakpoint(&mut self, address: Address, present: bool) -> Result<()> {
        if present {
            self.cores.check_connected()?;
        }
        self.breakpoints.set(address.0, present);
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
        let event = self.runner().next_event(run.follow, &|| is_late() || interrupt.is_raised())?;
        Ok(event.or_else(|| is_late().then_some(Event::TimeReached)))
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
