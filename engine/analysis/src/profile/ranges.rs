//! Measures the ranges between `TRACE_START` and `TRACE_STOP`.
//!
//! A mark without its partner is the checks' business. This module must not know how a mark gets its cycle.

use std::collections::BTreeMap;

use kscript_machine::CoreId;

use super::counts::Counts;
use super::timeline::{Label, Slice, Timeline, Track};

/// Totals are kept for this many pairs of an id and a core.
const MAX_TOTALS: usize = 1 << 16;
/// One core may have this many ranges open.
const MAX_OPEN: usize = 1 << 10;
/// The timeline has this many tracks for ranges. A range that finds none free is counted, but not drawn.
const MAX_LEVELS: usize = 16;

/// The totals of one id's ranges on one core.
#[derive(Clone, Debug)]
pub struct Ranges {
    /// The id of the innermost range that was open when the first of these began.
    pub parent: Option<i64>,
    /// The site that began the first of these.
    pub site: u32,
    pub count: u64,
    /// The sum of the ranges' counts. Their cycles are those from each start to its stop.
    pub counts: Counts,
    /// The cycles of the shortest range.
    pub shortest: u64,
    /// The cycles of the longest range.
    pub longest: u64,
}

/// The totals of all the cores' ranges.
#[derive(Clone, Default)]
pub(super) struct RangeTotals {
    by_id_and_core: BTreeMap<(i64, CoreId), Ranges>,
    has_dropped: bool,
}

impl RangeTotals {
    /// Says whether a range has been left out for want of room.
    pub fn has_dropped(&self) -> bool {
        self.has_dropped
    }

    pub fn into_map(self) -> BTreeMap<(i64, CoreId), Ranges> {
        self.by_id_and_core
    }

    fn has_room_for(&self, key: (i64, CoreId)) -> bool {
        self.by_id_and_core.len() < MAX_TOTALS || self.by_id_and_core.contains_key(&key)
    }
}

/// One start or stop, with the counts that its core has by then.
pub(super) struct Mark {
    pub core: CoreId,
    pub id: i64,
    pub cycle: u64,
    pub counts: Counts,
}

/// A range that has been started and not stopped.
#[derive(Clone)]
struct OpenRange {
    id: i64,
    start: u64,
    counts_before: Counts,
    /// The track that the range is drawn on.
    level: Option<usize>,
}

/// The ranges that one core has open, the outermost first.
#[derive(Clone, Default)]
pub(super) struct OpenRanges {
    open: Vec<OpenRange>,
    /// The cycle from which each level is free.
    level_free_at: [u64; MAX_LEVELS],
}

impl OpenRanges {
    /// Returns the id of the range that was started last.
    pub fn innermost(&self) -> Option<i64> {
        self.open.last().map(|open| open.id)
    }

    pub fn start(&mut self, Mark { core, id, cycle, counts }: Mark, site: u32, totals: &mut RangeTotals) {
        if self.open.len() == MAX_OPEN || !totals.has_room_for((id, core)) {
            totals.has_dropped = true;
            return;
        }
        let parent = self.innermost();
        let empty = Ranges { parent, site, count: 0, counts: Counts::default(), shortest: u64::MAX, longest: 0 };
        totals.by_id_and_core.entry((id, core)).or_insert(empty);
        // A range is drawn below the one that encloses it.
        let first_level = self.open.last().map_or(0, |outer| outer.level.map_or(MAX_LEVELS, |level| level + 1));
        let level = (first_level..MAX_LEVELS).find(|&level| self.level_free_at[level] <= cycle);
        if let Some(level) = level {
            self.level_free_at[level] = u64::MAX;
        }
        self.open.push(OpenRange { id, start: cycle, counts_before: counts, level });
    }

    /// Stops the innermost range that has the mark's id, if there is one.
    pub fn stop(&mut self, Mark { core, id, cycle, counts }: Mark, totals: &mut RangeTotals, timeline: &mut Timeline) {
        let Some(index) = self.open.iter().rposition(|open| open.id == id) else { return };
        let OpenRange { start, counts_before, level, .. } = self.open.remove(index);
        let cycles = cycle.saturating_sub(start);
        if let Some(total) = totals.by_id_and_core.get_mut(&(id, core)) {
            total.counts += &Counts { cycles, ..counts.since(&counts_before) };
            total.count += 1;
            total.shortest = total.shortest.min(cycles);
            total.longest = total.longest.max(cycles);
        }
        if let Some(level) = level {
            self.level_free_at[level] = start + cycles;
            timeline.add(core, Track::Ranges(level), Slice::new(start, start + cycles, Label::Range(id)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_ranges_get_their_parent_their_extremes_and_a_lower_track() {
        let (mut open, mut totals, mut timeline) = (OpenRanges::default(), RangeTotals::default(), Timeline::default());
        let mark = |id, cycle| Mark { core: CoreId(0), id, cycle, counts: Counts::default() };
        open.start(mark(1, 0), 0, &mut totals);
        for (start, stop) in [(10, 13), (20, 27)] {
            open.start(mark(2, start), 0, &mut totals);
            open.stop(mark(2, stop), &mut totals, &mut timeline);
        }
        open.stop(mark(1, 30), &mut totals, &mut timeline);
        let inner = &totals.into_map()[&(2, CoreId(0))];
        assert_eq!(
            (inner.parent, inner.count, inner.counts.cycles, inner.shortest, inner.longest),
            (Some(1), 2, 10, 3, 7)
        );
        let tracks: Vec<_> = timeline.tracks(CoreId(0)).map(|(track, slices)| (track, slices.len())).collect();
        assert_eq!(tracks, [(Track::Ranges(0), 1), (Track::Ranges(1), 2)]);
    }
}
