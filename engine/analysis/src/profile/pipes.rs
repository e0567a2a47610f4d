//! One core's clock and pipes: where the model's cycles come from.

use kscript_machine::{CoreId, Transfer};

use super::ranges::{Mark, Marks};
use super::reach::Reach;
use super::sites::Chain;
use super::timeline::{Arrow, Label, Pipe, Slice, Stall, Track};
use super::{Counts, Shared};

/// Vector instructions that are no more than so many cycles apart are one slice.
const VECTOR_GAP: u64 = 16;
/// The transfers beyond so many that await a wait get no arrow.
const MAX_ARROWS: usize = 256;

/// A core's cycles, by what they went to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cycles {
    /// For each pipe, those with an instruction or a transfer under way.
    pub busy: [u64; 4],
    /// Those in which the scalar pipe waited for the vector pipe.
    pub behind_vector: u64,
    /// Those of the scalar and vector pipes that went to the latency of global loads.
    pub loading: u64,
    /// By [`Stall`].
    pub stalled: [u64; 4],
    /// Those with a transfer under way in either direction, and those of them in which the core stalled.
    pub transferring: u64,
    pub exposed: u64,
    /// For each DMA pipe, those in which bytes moved.
    pub streaming: [u64; 2],
    /// Those that other cores waited for it.
    pub awaited: u64,
}

impl Cycles {
    /// Those that it would take with no other core to wait for.
    pub fn work(&self) -> u64 {
        self.busy[Pipe::Scalar as usize] + self.behind_vector + self.stalled[Stall::Dma as usize]
    }
}

#[derive(Clone, Default)]
pub struct Core {
    pub counts: Counts,
    pub cycles: Cycles,
    pub reach: Reach,
    /// Whether any launch has had it.
    pub has_run: bool,
    pub(super) id: CoreId,
    pub(super) chain: Chain,
    /// That of its latest instruction.
    pub(super) site: u32,
    /// Whether its next instruction follows a call or a jump.
    pub(super) is_entering: bool,
    pub(super) marks: Marks,
    pub(super) blocked: Option<Stall>,
    pub(super) started: u64,
    /// The cycle at which the scalar pipe is free.
    pub(super) clock: u64,
    /// The cycles so far in which no launch had it.
    absent: u64,
    /// That at which the scalar pipe's next slice starts, and [`Cycles::behind_vector`] by then.
    since: (u64, u64),
    /// The vector pipe's latest slice: its start, when the pipe is free, and its busy cycles.
    vector: (u64, u64, u64),
    /// That of the last instruction in it.
    vector_site: u32,
    /// For each DMA pipe, when it can take more bytes and when its last transfer ends.
    dma: [(u64, u64); 2],
    /// For each tag, when its last transfer ends.
    tags: [u64; 32],
    unawaited: Vec<(u8, Pipe, u64)>,
}

impl Core {
    pub(super) fn start(&mut self, cycle: u64, function: u64, sp: u64) {
        let Self { counts, cycles, id, .. } = *self;
        let reach = std::mem::take(&mut self.reach);
        *self = Self { counts, cycles, reach, id, started: cycle, has_run: true, is_entering: true, ..Self::default() };
        (self.clock, self.since, self.chain.top.function) = (cycle, (cycle, cycles.behind_vector), function);
        self.absent = cycle - counts.cycles;
        self.reach.start(sp);
    }

    /// Brings the totals that follow from the clock up to date. The instructions leave them, for speed.
    pub(super) fn settle(&mut self) {
        self.counts.cycles = self.clock - self.absent;
        self.cycles.busy[Pipe::Scalar as usize] = self.counts.cycles - self.counts.stalls - self.cycles.behind_vector;
    }

    /// Waits for the vector pipe. The cycles are those of the instruction that is in it.
    #[inline(always)]
    pub(super) fn drain(&mut self, shared: &mut Shared) {
        let wait = self.vector.1.saturating_sub(self.clock);
        self.clock += wait;
        self.cycles.behind_vector += wait;
        shared.sites.all[self.vector_site as usize].counts.cycles += wait;
    }

    /// Puts the latest instruction into the vector pipe, which is free.
    #[inline(always)]
    pub(super) fn occupy(&mut self, cycles: u64, shared: &mut Shared) {
        if self.clock > self.vector.1 + VECTOR_GAP || self.vector.2 == 0 {
            self.end_vector_slice(shared);
            self.vector.0 = self.clock;
        }
        (self.vector.1, self.vector.2, self.vector_site) = (self.clock + cycles, self.vector.2 + cycles, self.site);
        self.cycles.busy[Pipe::Vector as usize] += cycles;
    }

    fn end_vector_slice(&mut self, shared: &mut Shared) {
        let (start, end, busy) = (self.vector.0, self.vector.1, std::mem::take(&mut self.vector.2));
        if busy > 0 {
            let mut slice = Slice::new(start, end, Label::Code(self.chain.top.function));
            slice.busy = busy;
            shared.timeline.add(self.id, Track::Pipe(Pipe::Vector), slice);
        }
    }

    /// Before it leaves a function or stalls.
    #[inline]
    pub(super) fn end_slices(&mut self, shared: &mut Shared) {
        let (start, before) = std::mem::replace(&mut self.since, (self.clock, self.cycles.behind_vector));
        let mut slice = Slice::new(start, self.clock, Label::Code(self.chain.top.function));
        slice.busy -= self.since.1 - before;
        shared.timeline.add(self.id, Track::Pipe(Pipe::Scalar), slice);
        self.end_vector_slice(shared);
    }

    fn count(&mut self, counts: &Counts, shared: &mut Shared) {
        self.counts += counts;
        shared.sites.all[self.site as usize].counts += counts;
    }

    /// Holds it at its latest instruction up to a cycle, and gives for how many.
    pub(super) fn stall(&mut self, stall: Stall, until: u64, shared: &mut Shared) -> u64 {
        let cycles = until.saturating_sub(self.clock);
        if cycles > 0 {
            self.end_slices(shared);
            if stall != Stall::Dma {
                let slice = Slice::new(self.clock, until, Label::Stall(stall, self.site));
                shared.timeline.add(self.id, Track::OtherWaits, slice);
            }
            self.cycles.exposed += until.min(self.transfers_end()).saturating_sub(self.clock);
            self.cycles.stalled[stall as usize] += cycles;
            self.count(&Counts { cycles, stalls: cycles, ..Counts::default() }, shared);
            (self.clock, self.since.0) = (until, until);
        }
        cycles
    }

    fn transfers_end(&self) -> u64 {
        self.dma[0].1.max(self.dma[1].1)
    }

    pub(super) fn transfer(&mut self, transfer: &Transfer, shared: &mut Shared) {
        let bytes = transfer.rows * transfer.row_bytes;
        let mut is_global = |start: u64, stride: u64| {
            let last = start.wrapping_add(stride.wrapping_mul(transfer.rows.saturating_sub(1)));
            bytes > 0 && [start, last].map(|row| self.reach.touch(row, transfer.row_bytes))[0]
        };
        let (writes, reads) =
            (is_global(transfer.to, transfer.to_stride), is_global(transfer.from, transfer.from_stride));
        let (pipe, way) = if writes { (Pipe::DmaOut, 1) } else { (Pipe::DmaIn, 0) };
        let (streaming, (free, done)) = (shared.timing.streaming(bytes, shared.device_cores), self.dma[way]);
        let begin = self.clock.max(free);
        let end = begin + streaming + shared.timing.dma_latency;
        self.cycles.transferring += end.saturating_sub(self.clock.max(self.transfers_end()));
        self.dma[way] = (begin + streaming, end);
        let tag = &mut self.tags[usize::from(transfer.tag)];
        *tag = end.max(*tag);

        let mut slice = Slice::new(begin.max(done), end, Label::Transfer(self.site));
        slice.bytes = bytes;
        self.cycles.busy[pipe as usize] += slice.busy;
        self.cycles.streaming[way] += streaming;
        if self.unawaited.len() < MAX_ARROWS && slice.busy > 0 {
            self.unawaited.push((transfer.tag, pipe, slice.start));
        }
        shared.timeline.add(self.id, Track::Pipe(pipe), slice);
        let (dma_in, dma_out) = if writes { (0, bytes) } else { (bytes, 0) };
        let global = bytes * (u64::from(reads) + u64::from(writes));
        self.count(&Counts { dma_in, dma_out, global, ..Counts::default() }, shared);
    }

    /// With no tag, for all its transfers. The slice takes in the call's last cycle, so that an arrow has an end.
    pub(super) fn await_transfers(&mut self, tag: Option<u8>, shared: &mut Shared) {
        let (start, until) = (self.clock, tag.map_or(self.transfers_end(), |tag| self.tags[usize::from(tag)]));
        let busy = self.stall(Stall::Dma, until, shared);
        shared.sites.all[self.site as usize].awaits_dma |= busy > 0;
        let mut slice = Slice::new(start - u64::from(tag.is_some()), self.clock, Label::Stall(Stall::Dma, self.site));
        slice.busy = busy;
        shared.timeline.add(self.id, Track::DmaWaits, slice);
        for (_, pipe, from) in self.unawaited.extract_if(.., |(own, ..)| Some(*own) == tag) {
            shared.timeline.point(self.id, Arrow { pipe, from, to: self.clock - 1 });
        }
    }

    /// A mark passes through its pipe, behind what is in it.
    pub(super) fn mark(&mut self, starts: bool, pipe: Pipe, id: i64, shared: &mut Shared) {
        let free = [0, self.vector.1, self.dma[0].1, self.dma[1].1][pipe as usize];
        let mark = Mark { core: self.id, id, cycle: self.clock.max(free), counts: &self.counts };
        if starts {
            self.marks.start(mark, self.site, &mut shared.ranges);
        } else {
            self.marks.stop(mark, &mut shared.ranges, &mut shared.timeline);
        }
    }

    /// Lets all that it has begun come to an end.
    pub(super) fn finish(&mut self, shared: &mut Shared) {
        self.drain(shared);
        self.await_transfers(None, shared);
        self.end_slices(shared);
        self.settle();
    }
}
