//! What each pipe did when, in bounded memory: the longer the run, the more of its short slices are merged.

use kscript_machine::CoreId;

/// With the arrows. It makes a trace of about 40 MB.
const MAX_SLICES: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    Scalar,
    Vector,
    DmaIn,
    DmaOut,
}

impl Pipe {
    /// In the order of the header's `ks_pipe`.
    pub const ALL: [Self; 4] = [Self::Scalar, Self::Vector, Self::DmaIn, Self::DmaOut];

    pub fn name(self) -> &'static str {
        ["scalar", "vector", "dma_in", "dma_out"][self as usize]
    }
}

/// What holds a core up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    Dma,
    Flag,
    Barrier,
    /// A futex, or a sleep.
    Thread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Track {
    Pipe(Pipe),
    DmaWaits,
    OtherWaits,
    /// Ranges that overlap lie on different levels.
    Ranges(usize),
}

impl Track {
    pub fn index(self) -> usize {
        match self {
            Self::Pipe(pipe) => pipe as usize,
            Self::DmaWaits => 4,
            Self::OtherWaits => 5,
            Self::Ranges(level) => 6 + level,
        }
    }

    fn all() -> impl Iterator<Item = Self> {
        let fixed = Pipe::ALL.map(Self::Pipe).into_iter().chain([Self::DmaWaits, Self::OtherWaits]);
        fixed.chain((0..).map(Self::Ranges))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// The function with this entry.
    Code(u64),
    /// By its site.
    Transfer(u32),
    Stall(Stall, u32),
    Range(i64),
}

#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    /// The cycles that are no gap.
    pub busy: u64,
    /// How many it was merged from.
    pub count: u64,
    pub bytes: u64,
    /// That of most of its cycles, if there is such a one.
    pub label: Label,
    /// By how much that leads, as in Boyer and Moore's majority vote.
    lead: u64,
}

impl Slice {
    #[inline]
    pub(super) fn new(start: u64, end: u64, label: Label) -> Self {
        Self { start, end, busy: end - start, count: 1, bytes: 0, label, lead: end - start }
    }

    #[inline]
    fn absorbs(&mut self, next: &Self, resolution: u64) -> bool {
        if next.end - self.start > resolution {
            return false;
        }
        self.end = next.end;
        (self.busy, self.count, self.bytes) = (self.busy + next.busy, self.count + next.count, self.bytes + next.bytes);
        (self.label, self.lead) = match self.label {
            label if label == next.label => (label, self.lead + next.lead),
            label => (if self.lead < next.lead { next.label } else { label }, self.lead.abs_diff(next.lead)),
        };
        true
    }
}

/// From a cycle of a transfer to one of its wait.
#[derive(Clone, Copy, Debug)]
pub struct Arrow {
    pub pipe: Pipe,
    pub from: u64,
    pub to: u64,
}

#[derive(Clone, Default)]
struct Tracks {
    slices: Vec<Vec<Slice>>,
    arrows: Vec<Arrow>,
}

#[derive(Clone, Default)]
pub struct Timeline {
    cores: Vec<Tracks>,
    /// Slices that lie within so many cycles are one. It is 0 until there are too many.
    pub resolution: u64,
    count: usize,
}

impl Timeline {
    /// Those that are not empty. A track's slices are in order, and do not overlap.
    pub fn tracks(&self, core: CoreId) -> impl Iterator<Item = (Track, &[Slice])> {
        let slices = self.cores.get(core.index()).into_iter().flat_map(|core| &core.slices);
        Track::all().zip(slices.map(Vec::as_slice)).filter(|(_, slices)| !slices.is_empty())
    }

    pub fn arrows(&self, core: CoreId) -> &[Arrow] {
        self.cores.get(core.index()).map_or(&[], |core| &core.arrows)
    }

    #[inline]
    fn of(&mut self, core: CoreId) -> &mut Tracks {
        if self.cores.len() <= core.index() {
            self.cores.resize_with(core.index() + 1, Tracks::default);
        }
        &mut self.cores[core.index()]
    }

    #[inline]
    pub(super) fn add(&mut self, core: CoreId, track: Track, slice: Slice) {
        let (resolution, tracks) = (self.resolution, &mut self.of(core).slices);
        if tracks.len() <= track.index() {
            tracks.resize_with(track.index() + 1, Vec::new);
        }
        let slices = &mut tracks[track.index()];
        if slice.start < slice.end && !slices.last_mut().is_some_and(|last| last.absorbs(&slice, resolution)) {
            slices.push(slice);
            self.note_one();
        }
    }

    pub(super) fn point(&mut self, core: CoreId, arrow: Arrow) {
        let (resolution, arrows) = (self.resolution, &mut self.of(core).arrows);
        if arrows.last().is_none_or(|last| arrow.to - last.to >= resolution) {
            arrows.push(arrow);
            self.note_one();
        }
    }

    fn note_one(&mut self) {
        self.count += 1;
        // Tens of thousands of threads have more tracks than that.
        if self.count > MAX_SLICES + 32 * self.cores.len().saturating_sub(1024) {
            let target = self.count * 3 / 4;
            while self.count > target && self.resolution < u64::MAX {
                self.coarsen();
            }
        }
    }

    #[cold]
    fn coarsen(&mut self) {
        let resolution = self.resolution.saturating_mul(2).max(8);
        (self.resolution, self.count) = (resolution, 0);
        for Tracks { slices, arrows } in &mut self.cores {
            for track in slices {
                track.dedup_by(|next, last| last.absorbs(next, resolution));
                track.shrink_to_fit();
                self.count += track.len();
            }
            arrows.dedup_by(|next, last| next.to - last.to < resolution);
            arrows.shrink_to_fit();
            self.count += arrows.len();
        }
    }
}
