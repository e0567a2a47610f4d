//! Owns the target, and opens one of either kind. This is the only place that knows which kind it is: every part of the
//! debugger sees just a [`Target`] and its abilities.

use std::path::Path;

use kscript_machine::{Address, Config, Event, Machine};
use kscript_symbols::ObjectId;

use crate::error::{Error, Result, refuse};
use crate::program::Program;
use crate::target::{AttachOptions, Remote, Simulator, Target};

pub(super) enum Backend {
    Simulator(Box<Simulator>),
    Remote(Box<Remote>),
}

impl Backend {
    pub fn simulate(program: &Program, device: Config) -> Result<Self> {
        Ok(Self::Simulator(Box::new(Simulator::new(program.image(), device)?)))
    }

    /// Attaches to a stub that runs the program in the file `elf`, and adds to `warnings` if it seems to run another.
    /// It moves the program to where the target has it.
    /// Returns the back end, and the event that halted the target if there is one.
    pub fn attach(
        address: &str,
        program: &mut Program,
        elf: &Path,
        options: &AttachOptions,
        warnings: &mut String,
    ) -> Result<(Self, Option<Event>)> {
        let mut remote = Remote::connect(address, elf, program.image(), options)?;
        program.move_to(remote.executable().bias)?;
        let symbols = program.symbols();
        remote.trap_swbrks(symbols);
        let start = program.address_of("main").unwrap_or(Address(symbols.object(ObjectId::EXECUTABLE).entry()));
        if remote.differs_from(symbols, start) {
            *warnings +=
                &format!("warning: the target's code at {start} differs from the code in `{}`\n", elf.display());
        }
        warnings.extend(remote.take_warnings().iter().map(|text| format!("warning: {text}\n")));
        let event = remote.first_event()?;
        Ok((Self::Remote(Box::new(remote)), event))
    }

    #[inline]
    pub fn target(&self) -> &dyn Target {
        match self {
            Self::Simulator(simulator) => &**simulator,
            Self::Remote(remote) => &**remote,
        }
    }

    #[inline]
    pub fn target_mut(&mut self) -> &mut dyn Target {
        match self {
            Self::Simulator(simulator) => &mut **simulator,
            Self::Remote(remote) => &mut **remote,
        }
    }

    pub fn machine(&self, purpose: &'static str) -> Result<&Machine> {
        match self {
            Self::Simulator(simulator) => Ok(simulator.machine()),
            Self::Remote(_) => Err(Error::NeedsSimulator(purpose)),
        }
    }

    pub fn machine_mut(&mut self, purpose: &'static str) -> Result<&mut Machine> {
        match self {
            Self::Simulator(simulator) => Ok(simulator.machine_mut()),
            Self::Remote(_) => Err(Error::NeedsSimulator(purpose)),
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Remote(_))
    }

    pub fn is_lost(&self) -> bool {
        matches!(self, Self::Remote(remote) if remote.is_lost())
    }

    pub fn detach(&mut self) -> Result<()> {
        match self {
            Self::Simulator(_) => refuse!("only a remote target can be detached from, and this is the simulator"),
            Self::Remote(remote) => remote.detach(),
        }
    }
}
