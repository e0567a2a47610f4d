//! A *segment* is one stretch of translated code under one chain of calls.
//!
//! Most of its instructions always cost the same, so a segment counts its runs and gives them to those sites only when
//! it is settled. Its *steps* are the instructions that need a look in each run. This module must not know any core.

use std::ops::Range;

use kscript_isa::{Flow, Xlen};

use kscript_machine::observe::{Entry, Noted, NotedResult};
use rustc_hash::FxHashMap;

use super::counts::Counts;
use super::model::Device;
use super::sites::{Class, Sites};

/// Past this many segments, which take about 20 MB, all are settled and made again as needed.
const MAX_SEGMENTS: usize = 1 << 16;

/// The edition and the number of a stretch, and the `caller` of its sites.
pub(super) type Key = (u32, u32, u32);

/// What must be done for one instruction in each run.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// The instruction is a scalar access, which may or may not be global.
    Access { bytes: u8, loads: bool },
    MoveStackPointer(Flow),
    /// The instruction with this index in its stretch is counted as if it were interpreted.
    Count { index: u8, class: Class, noted: Noted },
}

#[derive(Clone)]
pub(super) struct Step {
    /// The cycles of the skipped instructions since the previous step.
    pub cycles_before: u64,
    /// How often an access was global.
    pub global_runs: u64,
    pub site: u32,
    /// The index of the instruction's first word in its entry of the journal.
    pub word: u16,
    pub action: Action,
}

/// An instruction that is counted by its segment's runs.
#[derive(Clone)]
struct Skipped {
    site: u32,
    cycles: u64,
    loaded: u8,
    stored: u8,
    flops: u8,
}

#[derive(Clone, Default)]
pub(super) struct Segment {
    key: Key,
    pub runs: u64,
    /// How many of the runs went on to `end`, which is the address after the last instruction.
    pub fall_throughs: u64,
    pub end: u64,
    pub first_site: u32,
    pub last_site: u32,
    /// The cycles of the skipped instructions after the last step.
    pub cycles_after: u64,
    /// What the skipped instructions do in each run.
    pub loaded: u16,
    pub stored: u16,
    pub flops: u16,
    /// Whether a call or a return comes before the end, so that the instructions must be counted one by one.
    pub changes_caller: bool,
    ends_in_branch: bool,
    steps: Range<u32>,
    skipped: Range<u32>,
}

/// All the segments that have runs to settle.
#[derive(Clone, Default)]
pub(super) struct Segments {
    all: Vec<Segment>,
    steps: Vec<Step>,
    skipped: Vec<Skipped>,
    by_key: FxHashMap<Key, u32>,
    /// The last two segments of each stretch, by its number. They may be stale.
    recent: Vec<[u32; 2]>,
    global_latency: u64,
}

fn indices(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Segments {
    /// Finds a segment among the recent ones.
    #[inline(always)]
    pub fn recent(&self, key: Key) -> Option<u32> {
        let is_wanted = |&index: &u32| self.all.get(index as usize).is_some_and(|segment| segment.key == key);
        self.recent.get(key.1 as usize)?.iter().copied().find(is_wanted)
    }

    /// Finds a segment or makes it, for a stretch that runs to its end after the site `previous`.
    #[inline(never)]
    pub fn find(&mut self, key: Key, entry: Entry, previous: u32, xlen: Xlen, (sites, device): (&mut Sites, &Device)) -> u32 {
        let index = self.by_key.get(&key).copied().unwrap_or_else(|| {
            if self.all.len() == MAX_SEGMENTS {
                self.settle(sites);
            }
            let segment = self.make(key, entry, previous, xlen, sites, device);
            self.by_key.insert(key, self.all.len() as u32);
            self.all.push(segment);
            self.all.len() as u32 - 1
        });
        self.recent.resize(self.recent.len().max(entry.number + 1), [0; 2]);
        self.recent[entry.number] = [index, self.recent[entry.number][0]];
        index
    }

    #[inline(always)]
    pub fn get(&mut self, index: u32) -> (&mut Segment, &mut [Step]) {
        let segment = &mut self.all[index as usize];
        let steps = &mut self.steps[indices(&segment.steps)];
        (segment, steps)
    }

    fn make(&mut self, key: Key, entry: Entry, previous: u32, xlen: Xlen, sites: &mut Sites, device: &Device) -> Segment {
        let ops = entry.stretch.ops();
        let mut segment = Segment { key, last_site: previous, ..Segment::default() };
        let (first_step, first_skipped, mut word) = (self.steps.len() as u32, self.skipped.len() as u32, 0);
        self.global_latency = device.timing.global_latency;
        for (op, index) in ops.iter().zip(0..) {
            let site = sites.successor(segment.last_site, key.2, op, || device.cost_of(op, xlen));
            let (cost, noted) = (*sites[site].cost(), Noted::of(op));
            if cost.class == Class::Jump && usize::from(index) + 1 < ops.len() {
                return Segment { key, changes_caller: true, ..Segment::default() };
            }
            let action = match cost.class {
                Class::Plain if noted.words() == 0 && !noted.is_previewed => None,
                Class::WritesStackPointer => Some(Action::MoveStackPointer(cost.flow)),
                Class::Scalar if !noted.is_previewed && noted.result != Some(NotedResult::StackPointer) => {
                    noted.address.then_some(Action::Access { bytes: cost.lane_bytes, loads: cost.loads })
                }
                class => Some(Action::Count { index, class, noted }),
            };
            if let Some(action) = action {
                let cycles_before = std::mem::take(&mut segment.cycles_after);
                self.steps.push(Step { cycles_before, global_runs: 0, site, word, action });
            }
            if !matches!(action, Some(Action::Count { .. })) {
                let only_if = |is_done: bool, amount| if is_done && cost.class == Class::Scalar { amount } else { 0 };
                let [loaded, stored] = [cost.loads, cost.stores].map(|is_done| only_if(is_done, cost.lane_bytes));
                let flops = only_if(true, cost.lane_flops);
                self.skipped.push(Skipped { site, cycles: cost.issue_cycles, loaded, stored, flops });
                segment.cycles_after += cost.issue_cycles;
                segment.loaded += u16::from(loaded);
                segment.stored += u16::from(stored);
                segment.flops += u16::from(flops);
            }
            if index == 0 {
                segment.first_site = site;
            }
            (segment.last_site, segment.end, segment.ends_in_branch) = (site, op.next_pc(), cost.flow == Flow::Branch);
            word += noted.words() as u16;
        }
        segment.steps = first_step..self.steps.len() as u32;
        segment.skipped = first_skipped..self.skipped.len() as u32;
        segment
    }

    /// Gives the sites all that the segments have counted, and drops the segments.
    pub fn settle(&mut self, sites: &mut Sites) {
        for segment in self.all.drain(..) {
            let runs = segment.runs;
            for &Skipped { site, cycles, loaded, stored, flops } in &self.skipped[indices(&segment.skipped)] {
                let [loaded, stored, flops] = [loaded, stored, flops].map(|each| runs * u64::from(each));
                let cycles = runs * cycles;
                sites[site].counts += &Counts { instructions: runs, cycles, loaded, stored, flops, ..Counts::default() };
            }
            if segment.ends_in_branch {
                sites[segment.last_site].taken += runs - segment.fall_throughs;
            }
        }
        for Step { site, global_runs, action, .. } in self.steps.drain(..) {
            if let Action::Access { bytes, loads } = action {
                sites[site].counts.global += global_runs * u64::from(bytes);
                sites[site].counts.cycles += global_runs * u64::from(loads) * self.global_latency;
            }
        }
        self.skipped.clear();
        self.by_key.clear();
    }
}
