//! The machine as a whole: how it is built from an image, and how it is looked at.

use std::collections::VecDeque;
use std::ops::Range;

use crate::blocks::Blocks;
use crate::image::ThreadLocal;
use crate::memory::{Memory, PAGE_SIZE, Space};
use crate::state::State;
use crate::{
    Address, Config, ConfigError, CoreId, Event, Fault, Image, Logged, Output, Region, RegionKind, Register, Status,
    Time, Translate, VectorShape, Watch, WatchId, Xlen,
};

/// Unmapped bytes around each stack and buffer, so that a large overrun faults instead of reaching the next.
const GAP: u64 = 64 << 10;

/// Where the machine puts what the ELF does not place. On RV64 that is above 4 GiB, so that a pointer cut to 32 bits faults.
struct Layout {
    buffers: Range<u64>,
    stacks: Range<u64>,
    stack_size: u64,
}

impl Layout {
    fn of(xlen: Xlen) -> Self {
        match xlen {
            Xlen::Rv32 => {
                Self { buffers: 0x5000_0000..0xfff0_0000, stacks: 0xb000_0000..0xfff0_0000, stack_size: 1 << 20 }
            }
            Xlen::Rv64 => {
                Self { buffers: 0x10_0000_0000..1 << 40, stacks: 0x7f_0000_0000..1 << 40, stack_size: 8 << 20 }
            }
        }
    }
}

pub struct Machine {
    pub(crate) config: Config,
    pub(crate) xlen: Xlen,
    pub(crate) global_pointer: u64,
    pub(crate) thread_local: Option<ThreadLocal>,
    pub(crate) stacks: Vec<Range<u64>>,

    pub(crate) state: State,
    pub(crate) memory: Box<Memory>,
    pub(crate) output: Output,
    pub(crate) log: Vec<Logged>,

    pub(crate) blocks: Blocks,
    /// What has happened but has not been reported yet.
    pub(crate) events: VecDeque<Event>,
    /// For each core, the instruction count and pc at which it was last reported, so that it can go on from there.
    pub(crate) reported: Vec<Option<(u64, u64)>>,
}

/// The whole device at one moment. It shares its pages with the machine until either changes them.
#[derive(Clone)]
pub struct Snapshot {
    state: State,
    space: Space,
    output: [usize; 3],
    log: usize,
}

/// Two snapshots are equal if the guest could not tell them apart.
impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state && self.space == other.space
    }
}

impl Machine {
    pub fn new(image: &Image, config: Config) -> Result<Self, ConfigError> {
        config.validate()?;
        let state = State::new(image.xlen, &config);
        let mut memory = Memory::new(Space::new(state.cores.len()));
        for segment in &image.segments {
            let placed = memory.map(segment.region.clone())
                && memory.poke(CoreId(0), segment.region.start.0, &image.bytes[segment.contents.clone()]).is_ok();
            placed.then_some(()).ok_or(ConfigError::NoRoom("its own segments"))?;
        }
        if let Some(locals) = &image.locals {
            if locals.used > config.local_memory {
                return Err(ConfigError::LocalsDoNotFit { needed: locals.used, available: config.local_memory });
            }
            // The gaps between variables are kscript's doing, so they do not count against the device's size.
            let size = locals.span.saturating_add(config.local_memory - locals.used);
            let placed = memory.map(Region { start: locals.start, size, kind: RegionKind::Local });
            placed.then_some(()).ok_or(ConfigError::NoRoom("local memory"))?;
        }
        let Layout { stacks: mut room, stack_size, .. } = Layout::of(image.xlen);
        let mut stacks = Vec::new();
        for core in &state.cores {
            let start = memory.find_room(room.clone(), stack_size, PAGE_SIZE as u64, GAP);
            let start =
                start.filter(|&start| memory.map(Region { start, size: stack_size, kind: RegionKind::Stack(core.id) }));
            room.start = start.ok_or(ConfigError::NoRoom("the stacks"))?.0 + stack_size;
            stacks.push(room.start - stack_size..room.start);
        }
        Ok(Self {
            xlen: image.xlen,
            global_pointer: image.global_pointer,
            thread_local: image.thread_local.clone(),
            stacks,
            reported: vec![None; state.cores.len()],
            state,
            memory,
            output: Output::default(),
            log: Vec::new(),
            blocks: Blocks::new(if image.xlen == Xlen::Rv64 { config.translate } else { Translate::Never }),
            events: VecDeque::new(),
            config,
        })
    }

    pub fn xlen(&self) -> Xlen {
        self.xlen
    }

    pub fn time(&self) -> Time {
        self.state.time
    }

    pub fn core_count(&self) -> u32 {
        self.state.cores.len() as u32
    }

    /// The cores of the current launch. There are none before the first.
    pub fn launched(&self) -> impl Iterator<Item = CoreId> + use<> {
        self.state.launched.clone().map(CoreId)
    }

    /// The core whose turn it is, or was last.
    pub fn current_core(&self) -> CoreId {
        self.state.scheduler.current
    }

    pub fn status(&self, core: CoreId) -> Status {
        self.state.cores[core.index()].status
    }

    /// The code that the program exited with, if it did.
    pub fn exit_code(&self) -> Option<i32> {
        self.state.exit_code
    }

    /// `None` for a vector register, or a CSR that does not exist.
    #[inline]
    pub fn register(&self, core: CoreId, register: Register) -> Option<u64> {
        let core = &self.state.cores[core.index()];
        match register {
            Register::Pc => Some(core.pc),
            Register::X(n) => Some(core.x_unsigned(n)),
            Register::F(n) => core.f.get(usize::from(n)).copied(),
            Register::Csr(number) => core.csr(number, core.retired),
            Register::V(_) => None,
        }
    }

    /// All 32 vector registers, one after another.
    pub fn vector_registers(&self, core: CoreId) -> &[u8] {
        self.state.cores[core.index()].v.registers()
    }

    /// How a vector register was last written, if it ever was.
    pub fn vector_shape(&self, core: CoreId, register: u8) -> Option<VectorShape> {
        self.state.cores[core.index()].v.shape(register % 32)
    }

    /// Reads memory as `core` sees it.
    #[inline]
    pub fn read(&self, core: CoreId, address: Address, bytes: &mut [u8]) -> Result<(), Fault> {
        self.memory.peek(core, address.0, bytes)
    }

    /// Whether all these bytes could be read.
    pub fn check_mapped(&self, address: Address, size: u64) -> Result<(), Fault> {
        self.memory.check(crate::Access::Read, address.0, size)
    }

    /// Sorted by address.
    pub fn regions(&self) -> &[Region] {
        self.memory.regions()
    }

    /// A place for a new buffer, away from everything else.
    pub fn room_for_buffer(&self, size: u64, align: u64) -> Option<Address> {
        let room = Layout::of(self.xlen).buffers;
        let page = self.memory.find_room(room, size.checked_add(align)?, align.max(PAGE_SIZE as u64), GAP)?;
        // A buffer is aligned no better than was asked, so that a kernel that assumes more is found out.
        Some(if align < PAGE_SIZE as u64 { page.offset(align) } else { page })
    }

    pub fn output(&self) -> &Output {
        &self.output
    }

    /// For a front end that passes output on as it comes.
    pub fn output_mut(&mut self) -> &mut Output {
        &mut self.output
    }

    /// Every input so far. Applying each at its time to a new machine repeats the run.
    pub fn log(&self) -> &[Logged] {
        &self.log
    }

    pub fn set_breakpoint(&mut self, address: Address, present: bool) {
        self.blocks.set_breakpoint(address.0, present);
    }

    pub fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) {
        match watch {
            Some(watch) => self.memory.watch(id, watch),
            None => self.memory.unwatch(id),
        }
    }

    pub fn snapshot(&mut self) -> Snapshot {
        Snapshot {
            state: self.state.clone(),
            space: self.memory.snapshot(),
            output: self.output.mark(),
            log: self.log.len(),
        }
    }

    /// Goes back to an earlier moment of this run, and returns the inputs since. Breakpoints and watches stay.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Vec<Logged> {
        self.state = snapshot.state.clone();
        self.memory.restore(snapshot.space.clone());
        self.blocks.clear();
        self.events.clear();
        self.reported.fill(None);
        self.output.truncate(snapshot.output);
        self.log.split_off(snapshot.log.min(self.log.len()))
    }
}
