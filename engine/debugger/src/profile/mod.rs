//! Profiles and coverage. Both replay the run for the profiler, so a run pays nothing until one is asked for.

mod bottleneck;
mod coverage;
mod places;
mod summary;
mod trace;

pub use kscript_analysis::profile::{Core, Counts, Label, Pipe, Slice, Stall, Timing, Track};
use kscript_analysis::profile::{Cycles, Measurements, Profiler, Span};
use kscript_machine::{CoreId, Position, Xlen, isa};

use crate::error::refuse;
use crate::{Debugger, Result, suggestion};
pub use bottleneck::Bottleneck;
pub use coverage::Coverage;
pub(crate) use coverage::RunsByAddress;
pub use places::{Function, Line, Place, Places};

/// The instructions between two looks for an interrupt.
const STRETCH: u64 = 1 << 22;

/// The latest profiler with how far it has seen, so that a profile after each of many launches replays each once.
pub(crate) struct Profiled(Box<Profiler>, Position);

pub struct Profile {
    pub timing: Timing,
    pub device_cores: u64,
    /// From the first launch's start to the last one's end.
    pub cycles: u64,
    /// Its cycles are those of all the cores.
    pub total: Counts,
    /// Each with its function's name.
    pub launches: Vec<(String, Span)>,
    pub places: Places,
    /// The unused bytes that `kscript cc` has put between variables.
    gaps: Vec<std::ops::Range<u64>>,
    measured: Measurements,
}

/// One id's ranges.
pub struct Range {
    pub id: i64,
    pub parent: Option<i64>,
    pub place: Option<Place>,
    pub count: u64,
    pub counts: Counts,
    pub shortest: u64,
    pub longest: u64,
    /// Each core's count and cycles.
    pub cores: Vec<(CoreId, u64, u64)>,
}

/// `None` if there is no whole.
pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Refuses a weight for what no instruction is called.
pub fn check_weights(timing: &Timing) -> Result<()> {
    let rows = || [isa::table(Xlen::Rv64), isa::table(Xlen::Rv32)].into_iter().flat_map(isa::Table::rows);
    let names = || rows().flat_map(|row| row.name.split('.').take(1).chain([&*row.name])).chain([Timing::CUSTOM]);
    match timing.weights.keys().find(|key| !names().any(|name| name == *key)) {
        Some(key) => match *key == "li" || *key == "mv" {
            true => refuse!("`{key}` is an alias, and a weight needs the instruction's own name: `addi` or `add`"),
            false => refuse!("no instruction is called `{key}`{}", suggestion(key, names())),
        },
        None => Ok(()),
    }
}

impl Debugger {
    pub fn timing(&self) -> &Timing {
        &self.timing
    }

    pub fn set_timing(&mut self, timing: Timing) {
        (self.timing, self.profiled) = (timing, None);
    }

    fn measure(&mut self, to: Position) -> Result<Measurements> {
        self.notice_change()?;
        let earlier = self.profiled.take().filter(|Profiled(_, seen)| *seen <= to);
        let (profiler, is_over) = self.excursion(|debugger| {
            debugger.go_to(earlier.as_ref().map_or_else(Position::default, |Profiled(_, seen)| *seen))?;
            let mut profiler = match earlier {
                Some(Profiled(profiler, _)) => profiler,
                None => debugger.new_profiler()?,
            };
            while debugger.timeline()?.position() < to {
                debugger.check_interrupt()?;
                let machine = debugger.timeline()?;
                let (from, end) = (machine.position(), machine.before_inputs(machine.time().after(STRETCH)).min(to));
                match machine.show_past(profiler, end).filter(|_| machine.position() > from) {
                    Some(shown) => profiler = shown,
                    None => return refuse!("the run cannot be replayed beyond time {}", from.time.0),
                }
            }
            Ok((profiler, debugger.timeline()?.is_over()))
        })?;
        let has_launched = !self.launches.is_empty();
        self.profiled = has_launched.then(|| Profiled(profiler.clone(), to));
        Ok(profiler.measurements(is_over))
    }

    fn new_profiler(&self) -> Result<Box<Profiler>> {
        let entries = self.symbols.entries().map(|(_, code)| code.start).collect();
        let first_launch = self.launches.first().map(|launch| launch.began.time).unwrap_or_default();
        Ok(Profiler::new(self.machine("a profile")?, self.timing.clone(), entries, first_launch).into())
    }

    /// Of the run up to now or, if it is `whole`, up to the frontier.
    pub fn profile(&mut self, whole: bool) -> Result<Profile> {
        let machine = self.machine("a profile")?;
        let to = if whole { machine.frontier() } else { machine.position() };
        let mut measured = self.measure(to)?;
        let name = |index: usize| self.launches.get(index).and_then(|launch| launch.function.clone());
        let spans = std::mem::take(&mut measured.spans).into_iter().enumerate();
        let launches: Vec<_> = spans.map(|(index, span)| (name(index).unwrap_or("program".into()), span)).collect();
        Ok(Profile {
            timing: self.timing.clone(),
            device_cores: self.device_cores().len() as u64,
            cycles: launches.iter().map(|(_, span)| span.counts.cycles).sum(),
            total: measured.cores.iter().map(|core| &core.counts).sum(),
            launches,
            places: self.place_sites(&measured.sites),
            gaps: kscript_sdk::gaps(self.program.image.bytes()),
            measured,
        })
    }
}

impl Profile {
    pub const NOTE: &str = "Counts are exact. Cycles, and shares of time, are estimates from the timing model.";

    /// Those that a launch has had.
    pub fn cores(&self) -> impl Iterator<Item = (CoreId, &Core)> {
        (0..).map(CoreId).zip(&self.measured.cores).filter(|(_, core)| core.has_run)
    }

    pub fn tracks(&self, core: CoreId) -> impl Iterator<Item = (Track, &[Slice])> {
        self.measured.timeline.tracks(core)
    }

    pub fn shortfalls(&self) -> &[&'static str] {
        &self.measured.shortfalls
    }

    /// Over all the cores.
    pub fn sum(&self, part: impl Fn(&Cycles) -> u64) -> u64 {
        self.cores().map(|(_, core)| part(&core.cycles)).sum()
    }

    /// The cycles that the launches' cores had between them.
    pub fn capacity(&self) -> u64 {
        self.launches.iter().map(|(_, span)| span.capacity).sum()
    }

    /// The share of the cycles with a transfer under way in which its core worked.
    pub fn overlap(&self) -> Option<f64> {
        share(self.sum(|cycles| cycles.transferring - cycles.exposed), self.sum(|cycles| cycles.transferring))
    }

    /// The work of each phase's busiest core, as a multiple of the mean.
    pub fn imbalance(&self) -> f64 {
        let balances = || self.launches.iter().map(|(_, span)| &span.balance);
        let mean: f64 = balances().map(|balance| balance.mean).sum();
        if mean > 0.0 { balances().map(|balance| balance.most).sum::<u64>() as f64 / mean } else { 1.0 }
    }

    /// The bytes up to the highest that the core has touched, as if its variables had no gaps between them.
    pub fn local_memory(&self, core: &Core) -> u64 {
        let gaps = |start: u64, end: u64| -> u64 {
            self.gaps.iter().map(|gap| gap.end.min(end).saturating_sub(gap.start.max(start))).sum()
        };
        core.reach.local.iter().map(|(region, end)| (end - region.start).saturating_sub(gaps(region.start, *end))).sum()
    }

    /// In the order of their ids.
    pub fn ranges(&self) -> Vec<Range> {
        let mut all: Vec<Range> = Vec::new();
        for (&(id, core), own) in &self.measured.ranges {
            if all.last().is_none_or(|last| last.id != id) {
                let (parent, place, counts) = (own.parent, self.places.of(own.site).cloned(), Counts::default());
                all.push(Range {
                    id,
                    parent,
                    place,
                    count: 0,
                    counts,
                    shortest: u64::MAX,
                    longest: 0,
                    cores: Vec::new(),
                });
            }
            let last = all.len() - 1;
            let range = &mut all[last];
            range.counts += &own.counts;
            range.count += own.count;
            (range.shortest, range.longest) = (range.shortest.min(own.shortest), range.longest.max(own.longest));
            range.cores.push((core, own.count, own.counts.cycles));
        }
        all
    }
}
