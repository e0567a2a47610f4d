//! The profiler: exact counts, and cycles from a model of each core's pipes.
//!
//! Each core has a clock of its own, which meets the others' only where the cores do. So the figures do not depend on
//! where the run's turns end.

mod balance;
mod cost;
mod counts;
mod instructions;
mod meetings;
mod pipes;
mod ranges;
mod reach;
mod sites;
mod timeline;
mod timing;

use std::collections::BTreeMap;

use kscript_machine::isa::Flow;
use kscript_machine::observe::{Happening, News, Observer, Paused, Turn};
use kscript_machine::{Access, CoreId, Event, Input, Machine, RegionKind, Register, Status, System, Time};
use rustc_hash::{FxHashMap, FxHashSet};

pub use balance::Balance;
use balance::Phase;
pub use counts::Counts;
use instructions::{After, Counter, Shown};
use meetings::Meetings;
pub use pipes::{Core, Cycles};
pub use ranges::Ranges;
use sites::Sites;
pub use sites::{ROOT, Site};
pub use timeline::{Label, Pipe, Slice, Stall, Timeline, Track};
pub use timing::Timing;

/// What all the cores' instructions need or add to.
#[derive(Clone)]
struct Shared {
    timing: Timing,
    device_cores: u64,
    /// Those of the program's functions.
    entries: FxHashSet<u64>,
    sites: Sites,
    ranges: ranges::Totals,
    timeline: Timeline,
    /// The word that each ended thread has cleared, with when. Whoever reads it next has joined the thread.
    ends: FxHashMap<u64, u64>,
}

/// One launch.
#[derive(Clone, Debug, Default)]
pub struct Span {
    pub start: u64,
    /// The cycles are from its start to its last core's end.
    pub counts: Counts,
    pub cores: u64,
    /// The cycles that its cores had between them. A thread has only those from its start to its end.
    pub capacity: u64,
    pub balance: Balance,
}

/// The launch that is under way.
#[derive(Clone, Default)]
struct Launch {
    /// The launched ones, and then the threads.
    cores: Vec<CoreId>,
    launched: usize,
    /// The sum of all the counts before it.
    before: Counts,
    phase: Phase,
    balance: Balance,
}

#[derive(Clone)]
pub struct Profiler {
    shared: Shared,
    cores: Vec<Core>,
    meetings: Meetings,
    shown: Shown,
    /// The instructions that it has counted.
    time: Time,
    /// That of the first launch that is no start-up code. What comes before it takes no cycles.
    first_launch: Time,
    /// Whether every core of the latest turn's launch has ended.
    is_over: bool,
    spans: Vec<Span>,
    launch: Option<Launch>,
}

/// Everything that has been measured.
pub struct Measurements {
    pub cores: Vec<Core>,
    pub sites: Vec<Site>,
    pub ranges: BTreeMap<(i64, CoreId), Ranges>,
    pub spans: Vec<Span>,
    pub timeline: Timeline,
    /// The limits that have been reached, in words.
    pub shortfalls: Vec<&'static str>,
}

impl Profiler {
    /// For a machine that has not run yet.
    pub fn new(machine: &Machine, timing: Timing, entries: FxHashSet<u64>, first_launch: Time) -> Self {
        let system = machine.system();
        let (ranges, timeline, ends, cores, meetings, shown, spans) = Default::default();
        let device_cores = system.core_count().into();
        let shared = Shared { timing, device_cores, entries, sites: Sites::new(), ranges, timeline, ends };
        Self { shared, cores, meetings, shown, time: Time(0), first_launch, is_over: true, spans, launch: None }
    }

    /// As if every core ended here. `is_over` says whether they have.
    pub fn measurements(mut self, is_over: bool) -> Measurements {
        self.is_over = is_over;
        self.end_launch();
        self.shared.sites.settle();
        let Shared { sites, ranges, timeline, .. } = self.shared;
        let limits = [
            (sites.is_full(), "there are too many chains of calls, so some instructions are counted under no caller"),
            (ranges.has_dropped, "there are too many different or open trace ranges, so some are not counted"),
        ];
        let shortfalls = limits.into_iter().filter(|(is_reached, _)| *is_reached).map(|(_, words)| words).collect();
        Measurements {
            cores: self.cores,
            sites: sites.all,
            ranges: ranges.all,
            spans: self.spans,
            timeline,
            shortfalls,
        }
    }

    fn total(&self) -> Counts {
        self.cores.iter().map(|core| &core.counts).sum()
    }

    fn elapsed(&self) -> u64 {
        self.spans.last().map_or(0, |span| span.start + span.counts.cycles)
    }

    fn start_core(&mut self, system: &System, id: CoreId, cycle: u64) {
        while self.cores.len() <= id.index() {
            let local = system.regions().iter().filter(|region| region.kind == RegionKind::Local);
            let mut core = Core::default();
            core.id = CoreId(self.cores.len() as u32);
            core.reach.local = local.map(|region| (region.start.0..region.end().0, region.start.0)).collect();
            self.cores.push(core);
        }
        let After { pc, sp, .. } = after(system, id);
        self.cores[id.index()].start(cycle, pc, sp);
    }

    fn begin_launch(&mut self, system: &System) {
        self.end_launch();
        if self.time == self.first_launch && self.elapsed() > 0 {
            self.forget_cycles();
        }
        (self.meetings, self.shared.ends) = Default::default();
        let (cores, start): (Vec<_>, _) = (system.launched().collect(), self.elapsed());
        cores.iter().for_each(|&core| self.start_core(system, core, start));
        let phase = Phase::new(start, cores.iter().copied(), &self.cores);
        self.launch = Some(Launch { launched: cores.len(), cores, before: self.total(), phase, ..Launch::default() });
    }

    /// The next has those of its cores that `stay`.
    fn end_phase(&mut self, cycle: u64, stay: impl Fn(CoreId) -> bool) {
        let Some(Launch { phase, balance, .. }) = &mut self.launch else { return };
        phase.members().for_each(|id| self.cores[id.index()].settle());
        phase.end(cycle, &self.cores, balance);
        *phase = Phase::new(cycle, phase.members().filter(|&id| stay(id)), &self.cores);
    }

    fn spawn(&mut self, system: &System, parent: CoreId, child: CoreId) {
        let cycle = self.cores[parent.index()].clock;
        let is_gone = |id: CoreId| system.status(id) == Status::Done && self.cores[id.index()].clock <= cycle;
        if self.launch.iter().flat_map(|launch| launch.phase.members()).all(|id| id == parent || is_gone(id)) {
            self.end_phase(cycle, |id| id == parent);
        }
        self.start_core(system, child, cycle);
        if let Some(launch) = &mut self.launch {
            launch.cores.push(child);
            launch.phase.add_thread(parent, &self.cores[child.index()]);
        }
    }

    fn forget_cycles(&mut self) {
        self.shared.sites.settle();
        let of_sites = self.shared.sites.all.iter_mut().map(|site| &mut site.counts);
        let all = of_sites.chain(self.cores.iter_mut().map(|core| &mut core.counts));
        all.for_each(|counts| (counts.cycles, counts.stalls) = (0, 0));
        self.cores.iter_mut().for_each(|core| (core.cycles, core.reach.stack) = Default::default());
        (self.spans, self.shared.ranges, self.shared.timeline) = Default::default();
    }

    fn end_launch(&mut self) {
        let Some(Launch { cores: ids, launched, before, phase, mut balance }) = self.launch.take() else { return };
        ids.iter().for_each(|id| self.cores[id.index()].finish(&mut self.shared));
        let start = self.elapsed();
        let end = ids.iter().map(|id| self.cores[id.index()].clock).fold(start, u64::max);
        for id in &ids {
            let core = &mut self.cores[id.index()];
            core.blocked.into_iter().for_each(|stall| _ = core.stall(stall, end, &mut self.shared));
            while let Some(range) = core.marks.innermost() {
                core.mark(false, Pipe::Scalar, range, &mut self.shared);
            }
        }
        if self.is_over {
            phase.end(end, &self.cores, &mut balance)
        } else {
            phase.cut_short(end, &mut balance)
        }
        let lives = ids[launched..].iter().map(|id| &self.cores[id.index()]).map(|core| core.clock - core.started);
        let capacity = (end - start) * launched as u64 + lives.sum::<u64>();
        let counts = Counts { cycles: end - start, ..self.total().since(&before) };
        self.spans.push(Span { start, counts, cores: ids.len() as u64, capacity, balance });
    }

    /// Counts the turn's last instruction, and says whether it was a call of the machine.
    fn end_turn(&mut self, system: &System, pc: u64) -> bool {
        let id = self.meetings.last_to_run;
        let (core, after) = (&mut self.cores[id.index()], after(system, id));
        let (site, shown) = (&self.shared.sites.all[core.site as usize], self.shown.time.take());
        // A turn is served at `pc`, and a core that goes on elsewhere then has trapped.
        let is_served = shown.is_some() && site.pc == pc;
        let has_trapped = is_served && site.cost.flow != Flow::System && ![pc, pc + 2, pc + 4].contains(&after.pc);
        let is_call = is_served && site.cost.flow == Flow::System;
        let mut counter = Counter { core, shared: &mut self.shared, shown: self.shown };
        let mut counted = shown.unwrap_or(self.time);
        if shown.is_some() && counted < system.time() && !has_trapped {
            counter.retire(after.pc, || after);
            counted = counted.after(1);
        }
        if counted < system.time() {
            counter.trap(pc);
        }
        core.counts.instructions += system.time().0 - self.time.0;
        self.time = system.time();
        self.is_over = system.status(id) == Status::Done && system.is_over();
        is_call
    }

    fn happen(&mut self, system: &System, id: CoreId, happening: &Happening) {
        use Happening::{Awaited, Barrier, Mark, Signal, Spawned, Transfer, Wait};
        let (core, shared) = (&mut self.cores[id.index()], &mut self.shared);
        if matches!(happening, Transfer(_) | Awaited { .. } | Barrier | Signal(_) | Wait(_)) {
            core.drain(shared);
        }
        match *happening {
            Transfer(ref transfer) => core.transfer(transfer, shared),
            Awaited { tag } => core.await_transfers(Some(tag), shared),
            Barrier => self.barrier(system, id),
            Signal(flag) => self.signal(id, flag),
            Wait(flag) => self.wait(system, id, flag),
            Spawned(child) => self.spawn(system, id, child),
            Happening::Touched { access: Access::Write, ref bytes } if system.status(id) == Status::Done => {
                core.drain(shared);
                shared.ends.insert(bytes.start, core.clock);
            }
            Mark { starts, pipe, id } => {
                core.mark(starts, Pipe::ALL.get(pipe as usize).copied().unwrap_or(Pipe::Scalar), id, shared);
            }
            _ => {}
        }
    }
}

fn after(system: &System, core: CoreId) -> After {
    let [pc, sp] = [Register::Pc, Register::SP].map(|register| system.register(core, register).unwrap_or(0));
    After { pc, sp, vl: system.vector_length(core).map_or(0, |(vl, _)| vl) }
}

impl Observer for Profiler {
    fn turn(&mut self, turn: Turn) -> Paused {
        self.begin_turn(turn.core());
        let (core, shared) = (&mut self.cores[turn.core().index()], &mut self.shared);
        let mut counter = Counter { core, shared, shown: Shown::default() };
        let paused = turn.run(&mut counter);
        self.shown = counter.shown;
        paused
    }

    fn notice(&mut self, system: &System, news: News) -> Option<Event> {
        match news {
            News::Input(Input::Launch(_)) => self.begin_launch(system),
            News::Input(Input::Hook(_)) => self.shared.sites.forget_costs(),
            News::Input(_) => {}
            News::Turn { core, pc, happenings, .. } => {
                let is_call = self.end_turn(system, pc);
                happenings.iter().for_each(|happening| self.happen(system, core, happening));
                if is_call {
                    self.tend_threads(system, core);
                }
            }
        }
        None
    }
}
