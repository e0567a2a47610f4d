//! A RISC-V target behind a GDB stub. Its threads are the cores.

mod hits;
mod points;
mod run;
mod state;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kscript_machine::{Address, Config, CoreId, Event, Image, Machine, Output, Register, SwbrkForm, Xlen};
use kscript_remote::{Halt, Stub, Thread};
use rustc_hash::FxHashMap;

use crate::error::refuse;
use crate::load::{self, Opened};
use crate::target::State;
use crate::{Debugger, Launched, Options, Reason, Result, Stop};
use points::Points;

/// So much of the program's code is compared with the target's.
const SAMPLE: usize = 16;

#[derive(Clone)]
pub struct AttachOptions {
    /// For the stub to answer a request.
    pub timeout: Duration,
    /// For the target to stop by itself, after which it is interrupted.
    pub run_limit: Option<Duration>,
    pub source_map: Vec<(PathBuf, PathBuf)>,
}

impl Default for AttachOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(5), run_limit: None, source_map: Vec::new() }
    }
}

struct Hart {
    thread: Thread,
    is_alive: bool,
    /// Where it stands, if it has been reported there.
    reported: Option<u64>,
    /// Whether another core stopped before its last step was reported.
    has_raced: bool,
}

pub(crate) struct Remote {
    stub: Stub,
    /// Such a stub ignores `ebreak`, and mixes up the stops of cores that trap at once.
    is_qemu_board: bool,
    xlen: Xlen,
    swbrk_form: SwbrkForm,
    /// Each one's index among the stub's.
    registers: FxHashMap<Register, usize>,
    /// A thread keeps its number after its end.
    cores: Vec<Hart>,
    /// The one that stopped last.
    current: CoreId,
    points: Points,
    events: VecDeque<Event>,
    exit_code: Option<i32>,
    run_limit: Option<Duration>,
    /// When the present motion is to be interrupted.
    deadline: Option<std::time::Instant>,
    output: Output,
    /// One core's vector registers, until the target moves.
    vectors: Option<(CoreId, Vec<u8>)>,
}

impl Remote {
    fn connect(address: &str, image: &Image, options: &AttachOptions) -> Result<Self> {
        let xlen = image.xlen;
        let assumed = (0..).zip((0..32).map(Register::X).chain([Register::Pc]));
        let assumed = assumed.map(|(number, name)| kscript_remote::Register {
            name: name.to_string(),
            number,
            bytes: xlen.bytes(),
        });
        let (mut stub, halt) = Stub::connect(address, options.timeout, assumed.collect())?;
        let named = |(index, register): (usize, &kscript_remote::Register)| {
            Some((Register::named(&register.name.to_lowercase())?, index))
        };
        let mut remote = Self {
            registers: stub.registers().iter().enumerate().rev().filter_map(named).collect(),
            is_qemu_board: stub.is_qemu_board(),
            stub,
            xlen,
            swbrk_form: image.swbrk_form,
            cores: Vec::new(),
            current: CoreId(0),
            points: Points::default(),
            events: VecDeque::new(),
            exit_code: None,
            run_limit: options.run_limit,
            deadline: None,
            output: Output::default(),
            vectors: None,
        };
        let is_riscv = [Register::RA, Register::X(31)].iter().all(|register| remote.registers.contains_key(register));
        let thread = match (halt, remote.size_of(Register::Pc).filter(|_| is_riscv)) {
            (Halt::Exited(_), _) => return refuse!("the target's program has ended"),
            (_, None) => return refuse!("the target is not RISC-V: its description lacks `pc`, `ra` or `t6`"),
            (_, Some(bytes)) if bytes != xlen.bytes() => {
                return refuse!("the target is RV{}, but the ELF is for RV{}", 8 * bytes, xlen.bits());
            }
            (Halt::Stopped { thread, .. }, _) => thread,
        };
        remote.list_threads()?;
        remote.current = remote.core_of(thread)?;
        Ok(remote)
    }

    fn list_threads(&mut self) -> Result<()> {
        let threads = self.stub.threads()?;
        self.cores.iter_mut().for_each(|core| core.is_alive &= threads.contains(&core.thread));
        for thread in threads {
            if self.find(thread).is_none() {
                self.cores.push(Hart { thread, is_alive: true, reported: None, has_raced: false });
            }
        }
        Ok(())
    }

    fn find(&self, thread: Thread) -> Option<CoreId> {
        self.cores.iter().position(|core| core.is_alive && core.thread == thread).map(|index| CoreId(index as u32))
    }

    fn core_of(&mut self, thread: Option<Thread>) -> Result<CoreId> {
        if thread.is_some_and(|thread| self.find(thread).is_none()) && self.cores[0].thread != Thread::ANY {
            self.list_threads()?;
        }
        Ok(thread.and_then(|thread| self.find(thread)).unwrap_or(self.current))
    }

    fn thread(&self, core: CoreId) -> Result<Thread> {
        match &self.cores[core.index()] {
            _ if self.exit_code.is_some() => refuse!("the target's program has ended"),
            Hart { is_alive: false, .. } => refuse!("core {core} has finished"),
            core => Ok(core.thread),
        }
    }

    fn release(&mut self) -> Result<()> {
        if self.exit_code.is_some() || self.stub.check().is_err() {
            return Ok(());
        }
        let lifted = self.lift_all();
        Ok(self.stub.detach()?).and(lifted)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        _ = self.release();
    }
}

impl Debugger {
    /// Also gives where the target has stopped.
    pub fn attach(address: &str, elf: &Path, options: AttachOptions) -> Result<(Self, Stop)> {
        let mut opened = Opened::parse(elf, load::read(elf)?)?;
        let mut remote = Remote::connect(address, &opened.image, &options)?;
        // It only holds the ELF's code.
        let copy = Machine::new(&opened.image, Config { vlen: 16384, ..Config::default() }).ok();
        if let Some(copy) = copy.as_ref().filter(|_| remote.is_qemu_board) {
            remote.trap_swbrks(copy, &opened.symbols);
        }
        if let Some(address) = copy.and_then(|copy| differing_code(&copy, &opened, &mut remote)) {
            opened.warnings += &format!("warning: the target's code at {address} is not that of `{}`\n", elf.display());
        }
        let (core, count, swbrk) = (remote.current, remote.cores.len() as u32, remote.pass_swbrk(remote.current)?);
        let mut debugger =
            Self::new(Box::new(remote), opened, Options { source_map: options.source_map, ..Options::default() })?;
        debugger.groups[0].cores = 0..count;
        debugger.launches.push(Launched::elsewhere(count));
        let stop = match swbrk {
            Some(event) => debugger.stop_for(event)?,
            None => debugger.stop(Reason::Interrupt, core, "attached")?,
        };
        Ok((debugger, stop))
    }

    pub fn is_remote(&self) -> bool {
        self.target.simulator().is_none()
    }

    /// Whether the connection to a remote target has ended.
    pub fn is_lost(&self) -> bool {
        self.target.is_lost()
    }

    /// Removes the breakpoints from a remote target, and lets it run on.
    pub fn detach(&mut self) -> Result<()> {
        self.check_not_running()?;
        self.frames.forget();
        self.target.detach()
    }
}

/// Where the start of `main`, or else of the program, is not what the ELF has.
fn differing_code(copy: &Machine, Opened { image, symbols, .. }: &Opened, remote: &mut Remote) -> Option<Address> {
    let address = symbols.symbol("main").map(|main| Address(main.address)).or(image.entry)?;
    let [mut ours, mut theirs] = [[0; SAMPLE]; 2];
    copy.read(CoreId(0), address, &mut ours).ok()?;
    (remote.read(remote.current, address, &mut theirs).is_err() || ours != theirs).then_some(address)
}
