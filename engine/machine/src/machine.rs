//! The machine as a whole: how it is built from an image, and how it is looked at.

use std::collections::VecDeque;
use std::ops::Range;

use crate::blocks::Blocks;
use crate::hart::csr::clock_bits;
use crate::image::{Kind, ThreadLocal};
use crate::memory::{Memory, PAGE_SIZE, Space, Watches};
use crate::observe::{Happening, Observer};
use crate::os::{Htif, SwbrkForm, TOHOST};
use crate::placement::{self, GAP, Layout, LocalContents};
use crate::state::State;
use crate::timeline::History;
use crate::{
    Address, Config, ConfigError, CoreId, Event, Fault, Guard, Image, Output, Region, Register, Status, Store, Time,
    Transfer, VectorShape, Watch, WatchId, Xlen,
};

pub struct Machine {
    pub(crate) config: Config,
    pub(crate) xlen: Xlen,
    pub(crate) global_pointer: u64,
    pub(crate) thread_local: Option<ThreadLocal>,
    /// One for each core that the device was made with. A thread brings its own.
    pub(crate) stacks: Vec<Range<u64>>,
    pub(crate) local_contents: LocalContents,
    pub(crate) htif: Option<Htif>,
    pub(crate) swbrk_form: SwbrkForm,
    pub(crate) kind: Kind,

    pub(crate) state: State,
    pub(crate) memory: Box<Memory>,
    pub(crate) output: Output,
    pub(crate) history: History,

    pub(crate) blocks: Blocks,
    /// How many of its answers the instruction that is being served has taken.
    pub(crate) answers_used: usize,
    /// What has happened but has not been reported yet.
    pub(crate) events: VecDeque<Event>,
    /// For each core, the instruction count and pc at which it was last reported, so that it can go on from there.
    pub(crate) reported: Vec<Option<(u64, u64)>>,
    /// The one for the frontier, and one that is being shown the past.
    pub(crate) observers: [Option<Box<dyn Observer>>; 2],
    /// What the observer has yet to be shown.
    pub(crate) happenings: Vec<Happening>,
    /// What [`Self::each_store`] has yet to pass on.
    pub(crate) stores: Vec<Store>,
}

/// The simulated system at one moment, which is all that an observer may read.
pub type System = Machine;

impl Machine {
    /// Gives the simulated system as it is now.
    pub fn system(&self) -> &System {
        self
    }

    pub fn new(image: &Image, config: Config) -> Result<Self, ConfigError> {
        config.validate()?;
        if image.least_vlen > config.vlen {
            return Err(ConfigError::VlenTooSmall { needed: image.least_vlen, available: config.vlen });
        }
        let state = State::new(image.xlen, &config);
        if image.has_shared_locals && state.cores.len() > 1 {
            return Err(ConfigError::SharedLocals);
        }
        let mut memory = Memory::new(Space::new(state.cores.len()));
        let local_contents = placement::place_program(&mut memory, image, &config)?;
        let stacks = placement::place_stacks(&mut memory, image.xlen, state.cores.len() as u32)?;
        let mut machine = Self {
            local_contents,
            htif: image.htif,
            swbrk_form: image.swbrk_form,
            kind: image.kind,
            answers_used: 0,
            xlen: image.xlen,
            global_pointer: image.global_pointer,
            thread_local: image.thread_local.clone(),
            stacks,
            reported: vec![None; state.cores.len()],
            state,
            memory,
            output: Output::default(),
            history: History::default(),
            blocks: Blocks::new(config.translate),
            events: VecDeque::new(),
            observers: Default::default(),
            stores: Vec::new(),
            happenings: Vec::new(),
            config,
        };
        machine.memory.replace_watches(machine.own_watches());
        machine.history.checkpoints.first = Some(machine.snapshot());
        Ok(machine)
    }

    pub(crate) fn own_watches(&self) -> Watches {
        let mut watches = Watches::default();
        if let Some(Htif { tohost, .. }) = self.htif {
            watches.insert(TOHOST, Watch { start: Address(tohost), size: 8, reads: false, writes: true });
        }
        watches
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout::of(self.xlen)
    }

    /// Brings what is kept for each core up to date with the cores that there are.
    pub(crate) fn fit_to_cores(&mut self) {
        let cores = self.state.cores.len();
        self.state.dma.grow(cores);
        self.memory.grow(cores);
        self.reported.resize(cores, None);
    }

    pub(crate) fn reset_decoded_code(&mut self) {
        self.blocks.reset(self.state.hooks.iter().flat_map(|hook| hook.encodings()).collect());
    }

    pub fn xlen(&self) -> Xlen {
        self.xlen
    }

    pub fn time(&self) -> Time {
        self.state.time
    }

    /// Threads that have ended are counted too.
    pub fn core_count(&self) -> u32 {
        self.state.cores.len() as u32
    }

    /// The cores of the current launch. There are none before the first.
    pub fn launched(&self) -> impl Iterator<Item = CoreId> + use<> {
        self.state.launched.clone().map(CoreId)
    }

    /// How many of those meet at a barrier, from the first on. The threads that a function starts do not.
    pub fn team_size(&self) -> usize {
        self.state.team_size()
    }

    /// Those cores themselves.
    pub fn team(&self) -> impl Iterator<Item = CoreId> + use<> {
        self.launched().take(self.team_size())
    }

    /// Whether all the launch's cores have ended, or only threads are left that outlive their function.
    pub fn is_over(&self) -> bool {
        self.state.ending.is_over() || self.launched().all(|core| self.status(core) == Status::Done)
    }

    /// Whether the core may rest in an empty loop where it is now. Anywhere else, such a loop is a hang.
    pub fn may_park(&self, core: CoreId) -> bool {
        self.state.parking_places.as_ref().is_none_or(|places| places.contains(&self.state.cores[core.index()].pc))
    }

    pub fn hook_count(&self) -> usize {
        self.state.hooks.len()
    }

    /// For one of the cores that the device was made with.
    pub fn stack_top(&self, core: CoreId) -> Address {
        Address(self.stacks[core.index()].end)
    }

    /// The core whose turn it is, or was last.
    pub fn current_core(&self) -> CoreId {
        self.state.scheduler.current
    }

    /// The same, unless this is the past and another was run alone.
    pub fn running_core(&self) -> CoreId {
        self.history.unscheduled(self.time()).unwrap_or(self.current_core())
    }

    pub fn agnostic(&self) -> crate::Agnostic {
        self.config.agnostic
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
        match register {
            Register::Csr(number) if let Some(time) = clock_bits(number, self.xlen, self.state.clock()) => Some(time),
            _ => self.state.cores[core.index()].register(register),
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

    /// `vl` and VLMAX, if `vtype` is set.
    pub fn vector_length(&self, core: CoreId) -> Option<(u64, u64)> {
        self.state.cores[core.index()].v.length()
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
        let room = self.layout().buffers;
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

    /// Those that a core has started and that have not landed, oldest first.
    pub fn transfers(&self, core: CoreId) -> impl Iterator<Item = &Transfer> {
        self.state.dma.in_flight(core)
    }

    pub fn set_breakpoint(&mut self, address: Address, present: bool) {
        self.blocks.set_breakpoint(address.0, present.then_some(None));
    }

    pub fn set_guarded_breakpoint(&mut self, address: Address, guard: Guard) {
        self.blocks.set_breakpoint(address.0, Some(Some(guard)));
    }

    /// Id 0 is the machine's own.
    pub fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) {
        assert_ne!(id, TOHOST);
        match watch {
            Some(watch) => self.memory.watch(id, watch),
            None => self.memory.unwatch(id),
        }
    }
}
