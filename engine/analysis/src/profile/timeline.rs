//! What each pipe of each core did when, in bounded memory: the longer the run, the more of its short slices are
//! merged.
//!
//! This module must not know how a slice's cycles come about.

use kscript_machine::CoreId;

/// The limit counts slices and arrows, and makes a trace file of about 40 MB.
const MAX_SLICES: usize = 200_000;
/// Tens of thousands of threads have more tracks than that limit. So each core beyond this many gets further slices.
const CORES_WITHIN_LIMIT: usize = 1024;
const SLICES_FOR_EACH_FURTHER_CORE: usize = 32;
/// The first merging joins the slices that lie within this many cycles.
const FINEST_RESOLUTION: u64 = 8;

/// One of a core's units, which work side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    Scalar,
    Vector,
    DmaIn,
    DmaOut,
}

impl Pipe {
    /// The pipes, in the order of the header's `ks_pipe`.
    pub const ALL: [Self; 4] = [Self::Scalar, Self::Vector, Self::DmaIn, Self::DmaOut];

    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Vector => "vector",
            Self::DmaIn => "dma_in",
            Self::DmaOut => "dma_out",
        }
    }
}

/// What holds a core up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    Dma,
    Flag,
    Barrier,
    /// The core waits at a futex, joins a thread, or sleeps.
    Thread,
}

/// One row of a core's timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Track {
    Pipe(Pipe),
    DmaWaits,
    OtherWaits,
    /// The track has the trace ranges at this level. Ranges that overlap lie on different levels.
    Ranges(usize),
}

impl Track {
    /// Returns the position of the track among its core's.
    pub fn index(self) -> usize {
        let pipes = Pipe::ALL.len();
        match self {
            Self::Pipe(pipe) => pipe as usize,
            Self::DmaWaits => pipes,
            Self::OtherWaits => pipes + 1,
            Self::Ranges(level) => pipes + 2 + level,
        }
    }

    /// Returns all the tracks, in the order of their indices.
    fn all() -> impl Iterator<Item = Self> {
        let fixed = Pipe::ALL.map(Self::Pipe).into_iter().chain([Self::DmaWaits, Self::OtherWaits]);
        fixed.chain((0..).map(Self::Ranges))
    }
}

/// What a slice stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// The slice is work in the function with this entry.
    Code(u64),
    /// The slice is a transfer that was started at this site.
    Transfer(u32),
    /// The slice is a stall at this site.
    Stall(Stall, u32),
    /// The slice is a trace range with this id.
    Range(i64),
}

/// A run of cycles on one track. It may have been merged from many.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    /// The number of cycles between the start and the end that were not idle.
    pub busy: u64,
    /// The number of slices that this one was merged from.
    pub count: u64,
    /// The bytes that its transfers moved.
    pub bytes: u64,
    /// The label of more than half of the cycles, if there is such a label.
    pub label: Label,
    /// The number of cycles by which that label leads, as in Boyer and Moore's majority vote.
    lead: u64,
}

impl Slice {
    #[inline]
    pub(super) fn new(start: u64, end: u64, label: Label) -> Self {
        Self { start, end, busy: end - start, count: 1, bytes: 0, label, lead: end - start }
    }

    /// Merges the next slice into this one if the two lie within `resolution` cycles, and says whether they do.
    #[inline(always)]
    fn absorb(&mut self, next: &Self, resolution: u64) -> bool {
        if next.end - self.start > resolution {
            return false;
        }
        self.end = next.end;
        self.busy += next.busy;
        self.count += next.count;
        self.bytes += next.bytes;
        if self.label == next.label {
            self.lead += next.lead;
        } else {
            if self.lead < next.lead {
                self.label = next.label;
            }
            self.lead = self.lead.abs_diff(next.lead);
        }
        true
    }
}

/// An arrow from a cycle of a transfer to a cycle of the wait for it.
#[derive(Clone, Copy, Debug)]
pub struct Arrow {
    pub pipe: Pipe,
    pub from: u64,
    pub to: u64,
}

/// One core's part of the timeline.
#[derive(Clone, Default)]
struct CoreTimeline {
    /// The slices of each track, by its index.
    tracks: Vec<Vec<Slice>>,
    arrows: Vec<Arrow>,
}

/// The slices and arrows of all the cores.
#[derive(Clone, Default)]
pub struct Timeline {
    cores: Vec<CoreTimeline>,
    /// Slices that lie within this many cycles have been merged. It is 0 until there are too many.
    pub resolution: u64,
    /// The number of slices and arrows.
    count: usize,
}

impl Timeline {
    /// Returns a core's tracks that are not empty. A track's slices are in order, and do not overlap.
    pub fn tracks(&self, core: CoreId) -> impl Iterator<Item = (Track, &[Slice])> {
        let tracks = self.cores.get(core.index()).into_iter().flat_map(|core| &core.tracks);
        Track::all().zip(tracks.map(Vec::as_slice)).filter(|(_, slices)| !slices.is_empty())
    }

    pub fn arrows(&self, core: CoreId) -> &[Arrow] {
        self.cores.get(core.index()).map_or(&[], |core| &core.arrows)
    }

    /// Adds a slice to the end of a track, unless it is empty.
    #[inline(always)]
    pub(super) fn add(&mut self, core: CoreId, track: Track, slice: Slice) {
        let last = self.cores.get_mut(core.index()).and_then(|core| core.tracks.get_mut(track.index())?.last_mut());
        if slice.start < slice.end && !last.is_some_and(|last| last.absorb(&slice, self.resolution)) {
            self.push(core, track, slice);
        }
    }

    #[inline(never)]
    fn push(&mut self, core: CoreId, track: Track, slice: Slice) {
        let tracks = &mut self.core_mut(core).tracks;
        if tracks.len() <= track.index() {
            tracks.resize_with(track.index() + 1, Vec::new);
        }
        tracks[track.index()].push(slice);
        self.count_addition();
    }

    /// Adds an arrow, unless it ends too close to the last one to be told apart.
    pub(super) fn add_arrow(&mut self, core: CoreId, arrow: Arrow) {
        let resolution = self.resolution;
        let arrows = &mut self.core_mut(core).arrows;
        if arrows.last().is_none_or(|last| arrow.to - last.to >= resolution) {
            arrows.push(arrow);
            self.count_addition();
        }
    }

    #[inline]
    fn core_mut(&mut self, core: CoreId) -> &mut CoreTimeline {
        if self.cores.len() <= core.index() {
            self.cores.resize_with(core.index() + 1, CoreTimeline::default);
        }
        &mut self.cores[core.index()]
    }

    /// Counts a new slice or arrow. At the limit, it merges slices until a quarter of them are gone.
    fn count_addition(&mut self) {
        self.count += 1;
        let further_cores = self.cores.len().saturating_sub(CORES_WITHIN_LIMIT);
        if self.count > MAX_SLICES + SLICES_FOR_EACH_FURTHER_CORE * further_cores {
            let target = self.count * 3 / 4;
            while self.count > target && self.resolution < u64::MAX {
                self.coarsen();
            }
        }
    }

    /// Doubles the resolution, and merges what then lies within it.
    #[cold]
    fn coarsen(&mut self) {
        let resolution = self.resolution.saturating_mul(2).max(FINEST_RESOLUTION);
        self.resolution = resolution;
        self.count = 0;
        for CoreTimeline { tracks, arrows } in &mut self.cores {
            for slices in tracks {
                slices.dedup_by(|next, last| last.absorb(next, resolution));
                slices.shrink_to_fit();
                self.count += slices.len();
            }
            arrows.dedup_by(|next, last| next.to - last.to < resolution);
            arrows.shrink_to_fit();
            self.count += arrows.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_stays_within_the_limit_and_loses_no_cycles() {
        let mut timeline = Timeline::default();
        for index in 0..500_000 {
            // Function 1 has three cycles of every four that are busy.
            let (length, function) = if index % 2 == 0 { (3, 1) } else { (1, 2) };
            timeline.add(
                CoreId(0),
                Track::Pipe(Pipe::Scalar),
                Slice::new(4 * index, 4 * index + length, Label::Code(function)),
            );
        }
        let (_, slices) = timeline.tracks(CoreId(0)).next().unwrap();
        assert!(slices.len() <= MAX_SLICES);
        assert_eq!(slices.iter().map(|slice| slice.busy).sum::<u64>(), 1_000_000);
        assert!(slices.iter().filter(|slice| slice.count > 1).all(|slice| slice.label == Label::Code(1)));
    }
}
