//! The ranges between `TRACE_START` and `TRACE_STOP`.

use std::collections::BTreeMap;

use kscript_machine::CoreId;

use super::Counts;
use super::timeline::{Label, Slice, Timeline, Track};

/// Pairs of an id and a core.
const MAX_TOTALS: usize = 1 << 16;
const MAX_OPEN: usize = 1 << 10;
/// Those beyond are counted, but not drawn.
const MAX_LEVELS: usize = 16;

/// One id's ranges on one core.
#[derive(Clone, Debug)]
pub struct Ranges {
    /// The innermost that was open when the first began.
    pub parent: Option<i64>,
    /// The site that began the first.
    pub site: u32,
    pub count: u64,
    /// The cycles are from each start to its stop.
    pub counts: Counts,
    pub shortest: u64,
    pub longest: u64,
}

#[derive(Clone, Default)]
pub(super) struct Totals {
    pub all: BTreeMap<(i64, CoreId), Ranges>,
    pub has_dropped: bool,
}

#[derive(Clone)]
struct Open {
    id: i64,
    start: u64,
    before: Counts,
    level: Option<usize>,
}

/// One core's.
#[derive(Clone, Default)]
pub(super) struct Marks {
    open: Vec<Open>,
    /// The cycle from which each level is free.
    free: [u64; MAX_LEVELS],
}

pub(super) struct Mark<'a> {
    pub core: CoreId,
    pub id: i64,
    pub cycle: u64,
    pub counts: &'a Counts,
}

impl Marks {
    pub fn innermost(&self) -> Option<i64> {
        self.open.last().map(|open| open.id)
    }

    pub fn start(&mut self, Mark { core, id, cycle, counts }: Mark, site: u32, totals: &mut Totals) {
        if self.open.len() == MAX_OPEN || totals.all.len() == MAX_TOTALS && !totals.all.contains_key(&(id, core)) {
            totals.has_dropped = true;
            return;
        }
        let (parent, none) = (self.innermost(), Counts::default());
        let first = Ranges { parent, site, count: 0, counts: none, shortest: u64::MAX, longest: 0 };
        totals.all.entry((id, core)).or_insert(first);
        let below = self.open.last().map_or(0, |outer| outer.level.map_or(MAX_LEVELS, |level| level + 1));
        let level = (below..MAX_LEVELS).find(|&level| self.free[level] <= cycle);
        level.into_iter().for_each(|level| self.free[level] = u64::MAX);
        self.open.push(Open { id, start: cycle, before: *counts, level });
    }

    /// One that nothing has started is the checks' business.
    pub fn stop(&mut self, Mark { core, id, cycle, counts }: Mark, totals: &mut Totals, timeline: &mut Timeline) {
        let Some(index) = self.open.iter().rposition(|open| open.id == id) else { return };
        let (Open { start, before, level, .. }, total) = (self.open.remove(index), totals.all.get_mut(&(id, core)));
        let cycles = cycle.saturating_sub(start);
        if let Some(total) = total {
            total.counts += &Counts { cycles, ..counts.since(&before) };
            total.count += 1;
            (total.shortest, total.longest) = (total.shortest.min(cycles), total.longest.max(cycles));
        }
        if let Some(level) = level {
            self.free[level] = start + cycles;
            timeline.add(core, Track::Ranges(level), Slice::new(start, start + cycles, Label::Range(id)));
        }
    }
}
