//! The observer itself: the state of all the checks, and how a launch and a script's inputs change it.

use std::ops::Range;

use kscript_machine::observe::{News, Observer, Paused, Scratch, Turn};
use kscript_machine::{
    Address, CoreId, Event, Hook, Input, Launch, Machine, RegionKind, Register, Status, System, Time,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::buffers::Buffers;
use crate::calls::Calls;
use crate::heap::Heap;
use crate::layout::Layouts;
use crate::outputs::SuspectOutputs;
use crate::overruns::Overruns;
use crate::paths::Paths;
use crate::race::Races;
use crate::registers::{Scalars, slot_of};
use crate::report::{MAX_REPORTS, Reports};
use crate::scalar::Stash;
use crate::services::MAX_RANGES;
use crate::shade::{Shades, UNDEFINED};
use crate::shadow::{Shadow, mark, span, whole_pages};
use crate::spin::Spins;
use crate::sticky::UndefinedFlags;
use crate::{Block, Kind, Kinds, Moment, Note, Program, Report};

/// A limit that the checks have reached, past which they may miss something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortfall {
    /// No more than this many reports are kept.
    Reports(usize),
    /// Some of the program's memory has no shadow.
    Memory,
    /// The race check has forgotten earlier accesses.
    Histories,
    /// A core had more than this many trace ids open at once, and the rest were not paired.
    Ranges(usize),
}

pub struct Checker {
    pub(crate) program: Program,
    pub(crate) reports: Reports,
    pub(crate) shadow: Shadow,
    pub(crate) races: Races,
    pub(crate) heap: Heap,
    pub(crate) buffers: Buffers,
    pub(crate) suspect_outputs: SuspectOutputs,
    pub(crate) overruns: Overruns,
    pub(crate) paths: Paths,
    pub(crate) spins: Spins,
    pub(crate) scratch: Scratch,
    pub(crate) stash: Stash,
    pub(crate) layouts: Layouts,
    /// The instruction that is being checked.
    pub(crate) now: Moment,
    pub(crate) pc: u64,
    /// The state of the core in `now`. The others' wait in `parked`.
    pub(crate) thread: Box<Thread>,
    pub(crate) parked: FxHashMap<CoreId, Box<Thread>>,
    /// The births whose undefined values have been reported.
    pub(crate) blamed: FxHashSet<Moment>,
    pub(crate) has_dropped_range: bool,
    /// The bytes of all the vector registers.
    pub(crate) vector_bytes: usize,
}

/// What is known about one core.
#[derive(Clone)]
pub(crate) struct Thread {
    pub scalars: Scalars,
    /// Made when they are first used.
    pub vectors: [Option<Shades>; 2],
    pub flags: UndefinedFlags,
    pub calls: Calls,
    /// How many instructions it had run when it last took the square root of an undefined value.
    pub undefined_root: Option<u64>,
    /// For each id, how many trace ranges are open, with the start of the first and its place.
    pub ranges: FxHashMap<i64, (u64, Moment, u64)>,
    /// Its transfers that have not been waited for: the start, its place, the destination and the tag.
    pub transfers: Vec<(Moment, u64, u64, u8)>,
}

impl Thread {
    pub fn new(calls: Calls) -> Box<Self> {
        let (scalars, ranges) = (Scalars::new(), FxHashMap::default());
        let (flags, transfers) = (UndefinedFlags::default(), Vec::new());
        Box::new(Self { scalars, vectors: [None, None], flags, calls, undefined_root: None, ranges, transfers })
    }

    /// For a core that runs nothing.
    pub fn idle() -> Box<Self> {
        Self::new(Calls::new(true, 0..0, Time(0)))
    }
}

impl Checker {
    /// For a machine that has not run yet.
    pub fn new(machine: &Machine, program: Program, wanted: Kinds) -> Self {
        let system = machine.system();
        let bytes = |region: &kscript_machine::Region| region.start.0..region.end().0;
        let local = system.regions().iter().filter(|region| region.kind == RegionKind::Local);
        let mut shadow = Shadow::new(local.map(|region| whole_pages(&bytes(region))).collect());
        system.regions().iter().for_each(|region| shadow.map(whole_pages(&bytes(region)), Some(0)));
        // A scratchpad and a board's RAM hold nothing, except where the ELF says so.
        for region in system.regions().iter().filter(|region| !matches!(region.kind, RegionKind::Stack(_))) {
            shadow.map(bytes(region), Some(mark::FRESH));
        }
        let mapped = |bytes: &&Range<u64>| system.check_mapped(Address(bytes.start), bytes.end - bytes.start).is_ok();
        program.extents.iter().filter(mapped).for_each(|bytes| shadow.map(bytes.clone(), Some(0)));
        for region in system.regions() {
            if matches!(region.kind, RegionKind::Segment { write: false, .. }) {
                shadow.map(bytes(region), Some(mark::NO_WRITE));
            }
        }
        program.gaps.iter().filter(mapped).for_each(|bytes| shadow.map(bytes.clone(), Some(mark::NO_ACCESS)));
        Self {
            reports: Reports::new(wanted),
            shadow,
            races: Races::new(wanted.has(Kind::Race) || wanted.has(Kind::DmaRace), program.is_in_order),
            heap: Heap::default(),
            buffers: Buffers::default(),
            suspect_outputs: SuspectOutputs::default(),
            overruns: Overruns::default(),
            paths: Paths::default(),
            spins: Spins::default(),
            scratch: Scratch::new(system),
            stash: Stash::default(),
            layouts: Layouts::new(),
            now: Moment::default(),
            pc: 0,
            thread: Thread::idle(),
            parked: FxHashMap::default(),
            blamed: FxHashSet::default(),
            has_dropped_range: false,
            vector_bytes: system.vector_registers(CoreId(0)).len(),
            program,
        }
    }

    pub fn reports(&self) -> &[Report] {
        &self.reports.all
    }

    /// The heap block that holds this address now.
    pub fn block_at(&self, address: u64) -> Option<Block> {
        self.heap.around(address)
    }

    /// Whether each new report pauses the run with [`Event::Noticed`].
    pub fn pause_at_reports(&mut self, pauses: bool) {
        (self.reports.pauses, self.reports.is_due) = (pauses, false);
    }

    pub fn shortfalls(&self) -> impl Iterator<Item = Shortfall> {
        let all = [
            self.reports.has_dropped.then_some(Shortfall::Reports(MAX_REPORTS)),
            self.shadow.is_full().then_some(Shortfall::Memory),
            self.races.has_forgotten.then_some(Shortfall::Histories),
            self.has_dropped_range.then_some(Shortfall::Ranges(MAX_RANGES)),
        ];
        all.into_iter().flatten()
    }

    pub(crate) fn select(&mut self, core: CoreId) {
        if self.now.core != core {
            let next = self.parked.remove(&core).unwrap_or_else(Thread::idle);
            self.parked.insert(self.now.core, std::mem::replace(&mut self.thread, next));
            (self.now.core, self.shadow.core) = (core, core);
        }
        self.races.select(core);
    }

    fn take_input(&mut self, system: &System, input: &Input) {
        self.spins.give_up(system.time());
        if matches!(input, Input::Launch(_)) || system.is_over() {
            self.settle_outputs();
        }
        match input {
            Input::Buffer { start, size, .. } => {
                self.shadow.map(whole_pages(&span(start.0, *size)), Some(mark::NO_ACCESS));
                self.shadow.map(span(start.0, *size), Some(0));
            }
            Input::Write { core, address, bytes } => {
                self.select(*core);
                self.shadow.edit(span(address.0, bytes.len() as u64), mark::SUSPECT, 0);
                self.suspect_outputs.overwrite(span(address.0, bytes.len() as u64));
            }
            Input::Register { core, register, .. } => {
                self.select(*core);
                self.thread.scalars.clear(slot_of(*register));
            }
            Input::Vector { core, register, bytes } => {
                self.select(*core);
                let start = usize::from(*register) * self.vector_bytes / 32;
                self.vectors(UNDEFINED);
                for shades in self.thread.vectors.iter_mut().flatten() {
                    shades.fill(8 * start..8 * (start + bytes.len()), None);
                }
            }
            Input::Launch(launch) => self.launch(system, launch),
            Input::Hook(Hook::Peripheral { start, size }) => {
                self.shadow.map(span(start.0, *size), Some(mark::PERIPHERAL))
            }
            Input::Note(note) => note.0.downcast_ref::<Note>().into_iter().for_each(|note| self.take_note(note)),
            Input::Hook(_) | Input::Answer { .. } => {}
        }
    }

    fn launch(&mut self, system: &System, launch: &Launch) {
        self.shadow.drop_local_pages();
        // The threads that outlive an earlier launch go on as they were.
        let is_live = |core: CoreId| !matches!(system.status(core), Status::Idle | Status::Done);
        let end = system.launched().filter(|&core| is_live(core)).last().map_or(launch.cores.end, |core| core.0 + 1);
        self.races.launch(&mut self.shadow, launch.cores.start..end);
        self.overruns = Overruns::default();
        self.select(CoreId(launch.cores.start));
        self.parked.retain(|&core, _| core.0 >= launch.cores.end && is_live(core));
        for core in launch.cores.clone().map(CoreId) {
            self.select(core);
            let (sp, top) = (system.register(core, Register::SP).unwrap_or(0), system.stack_top(core).0);
            let bottom = system.regions().iter().find(|region| region.kind == RegionKind::Stack(core));
            self.thread = Thread::new(Calls::new(
                self.program.is_own(launch.entry.0),
                bottom.map_or(sp, |stack| stack.start.0)..top,
                system.time(),
            ));
            self.shadow.edit(sp..top, mark::SUSPECT, 0);
        }
        self.begin_buffers(system, launch);
    }
}

impl Observer for Checker {
    fn turn(&mut self, turn: Turn) -> Paused {
        self.select(turn.core());
        turn.run(self)
    }

    fn notice(&mut self, system: &System, news: News) -> Option<Event> {
        match news {
            News::Input(input) => self.take_input(system, input),
            News::Turn { core, pc, time, happenings } => {
                self.select(core);
                (self.now.time, self.pc) = (time, pc);
                self.after_turn(system, happenings);
                if self.reports.wanted.has(Kind::Deadlock) && self.spins.is_deadlock(system) {
                    return Some(Event::Deadlock);
                }
            }
        }
        std::mem::take(&mut self.reports.is_due).then_some(Event::Noticed)
    }
}
