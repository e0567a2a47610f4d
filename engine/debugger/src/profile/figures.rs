//! A finished profile, and the figures that follow from its measurements. It holds no target, and writes no text.

use std::collections::BTreeMap;

use kscript_analysis::profile::{Core, Counts, Cycles, Measurements, Slice, Span, Timing, Track};
use kscript_machine::CoreId;

use super::numbers::share;
use super::places::{Place, Places};
use crate::history::Launched;

pub struct Profile {
    pub timing: Timing,
    pub device_cores: u64,
    /// The cycles from the first launch's start to the last one's end.
    pub cycles: u64,
    /// The sums over all the cores, so its cycles are more than the run's.
    pub total: Counts,
    /// Each launch, with its function's name.
    pub launches: Vec<(String, Span)>,
    pub places: Places,
    /// The unused bytes that `kscript cc` has put between variables.
    gaps: Vec<std::ops::Range<u64>>,
    measured: Measurements,
}

/// The sums over all the traced ranges that have one id.
pub struct Range {
    pub id: i64,
    /// The id of the range that was open around it.
    pub parent: Option<i64>,
    pub place: Option<Place>,
    pub count: u64,
    pub counts: Counts,
    pub shortest: u64,
    pub longest: u64,
    /// Each core that had the range, with its count and its cycles.
    pub cores: Vec<(CoreId, u64, u64)>,
}

impl Profile {
    pub const NOTE: &str = "Counts are exact. Cycles, and shares of time, are estimates from the timing model.";

    pub(super) fn new(
        timing: Timing,
        device_cores: u32,
        launched: &[Launched],
        places: Places,
        gaps: Vec<std::ops::Range<u64>>,
        mut measured: Measurements,
    ) -> Self {
        let name = |index: usize| launched.get(index).and_then(|it| it.function.clone()).unwrap_or("program".into());
        let spans = std::mem::take(&mut measured.spans).into_iter().enumerate();
        let launches: Vec<_> = spans.map(|(index, span)| (name(index), span)).collect();
        Self {
            timing,
            device_cores: device_cores.into(),
            cycles: launches.iter().map(|(_, span)| span.counts.cycles).sum(),
            total: measured.cores.iter().map(|core| &core.counts).sum(),
            launches,
            places,
            gaps,
            measured,
        }
    }

    pub(super) fn measured(&self) -> &Measurements {
        &self.measured
    }

    /// Lists the cores that have been part of a launch.
    pub fn cores(&self) -> impl Iterator<Item = (CoreId, &Core)> {
        (0..).map(CoreId).zip(&self.measured.cores).filter(|(_, core)| core.has_run)
    }

    pub fn tracks(&self, core: CoreId) -> impl Iterator<Item = (Track, &[Slice])> {
        self.measured.timeline.tracks(core)
    }

    /// Lists the profiler's limits that the run has reached, in words.
    pub fn shortfalls(&self) -> &[&'static str] {
        &self.measured.shortfalls
    }

    /// Sums one kind of cycles over all the cores.
    pub fn sum(&self, part: impl Fn(&Cycles) -> u64) -> u64 {
        self.cores().map(|(_, core)| part(&core.cycles)).sum()
    }

    /// Returns the cycles that the launches' cores had between them, used or not.
    pub fn capacity(&self) -> u64 {
        self.launches.iter().map(|(_, span)| span.capacity).sum()
    }

    /// Returns the share of the cycles with a transfer under way in which the transfer's core worked.
    pub fn overlap(&self) -> Option<f64> {
        share(self.sum(|cycles| cycles.transferring - cycles.exposed), self.sum(|cycles| cycles.transferring))
    }

    /// Returns the work of each phase's busiest core, as a multiple of the mean.
    pub fn imbalance(&self) -> f64 {
        let balances = || self.launches.iter().map(|(_, span)| &span.balance);
        let mean: f64 = balances().map(|balance| balance.mean).sum();
        let most: u64 = balances().map(|balance| balance.most).sum();
        if mean > 0.0 { most as f64 / mean } else { 1.0 }
    }

    /// Returns the bytes of local memory up to the highest that a core has touched, as if its variables had no gaps
    /// between them.
    pub fn local_memory(&self, core: &Core) -> u64 {
        let gaps = |start: u64, end: u64| -> u64 {
            self.gaps.iter().map(|gap| gap.end.min(end).saturating_sub(gap.start.max(start))).sum()
        };
        core.reach.local.iter().map(|(region, end)| (end - region.start).saturating_sub(gaps(region.start, *end))).sum()
    }

    /// Lists the traced ranges, in the order of their ids.
    pub fn ranges(&self) -> Vec<Range> {
        let mut by_id = BTreeMap::new();
        for (&(id, core), on_core) in &self.measured.ranges {
            let range = by_id.entry(id).or_insert_with(|| Range {
                id,
                parent: on_core.parent,
                place: self.places.of(on_core.site).cloned(),
                count: 0,
                counts: Counts::default(),
                shortest: u64::MAX,
                longest: 0,
                cores: Vec::new(),
            });
            range.counts += &on_core.counts;
            range.count += on_core.count;
            range.shortest = range.shortest.min(on_core.shortest);
            range.longest = range.longest.max(on_core.longest);
            range.cores.push((core, on_core.count, on_core.counts.cycles));
        }
        by_id.into_values().collect()
    }
}
