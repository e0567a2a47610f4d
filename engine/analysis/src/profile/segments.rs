//! A *segment* is one stretch of translated code under one chain of calls, with the same accesses going to the stack.
//!
//! Most of its instructions always cost the same, so a segment counts its runs and gives them to those sites only when
//! it is settled. Its *steps* are the instructions that need a look in each run. This module must not know any core.

use std::ops::Range;

use kscript_isa::abi::SP;
use kscript_isa::opcode::Integer;
use kscript_isa::{Flow, Opcode, Xlen};
use kscript_machine::observe::{Entry, Heading, Noted, NotedResult};
use rustc_hash::FxHashMap;

use super::counts::Counts;
use super::model::{Device, SkippedWork, StackUse};
use super::sites::{Class, Sites};

/// Past this many segments, which take about 10 MB, all are settled and made again as needed.
const MAX_SEGMENTS: usize = 1 << 15;
/// The direct-mapped cache of segments has two to this power entries.
const RECENT_BITS: u32 = 15;

/// What tells a segment from the others.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub heading: Heading,
    pub edition: u32,
    /// The `caller` of the segment's sites.
    pub caller: u32,
}

impl Key {
    #[inline(always)]
    fn recent_index(self) -> usize {
        // Stretches that lie together get entries that do too.
        let rest = (self.heading.0 >> 32 << 32 | u64::from(self.caller)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (self.heading.number() + (rest >> (u64::BITS - RECENT_BITS)) as usize) % (1 << RECENT_BITS)
    }
}

/// An instruction that is counted in each run, as if it were interpreted.
#[derive(Clone)]
pub(super) struct Step {
    /// The cycles of the skipped instructions since the previous step.
    pub cycles_before: u64,
    pub site: u32,
    /// How far `sp` is from where the segment began.
    pub sp: i32,
    /// The instruction's index in its stretch, and that of its first word in the entry.
    pub index: u8,
    pub word: u8,
    pub class: Class,
    pub noted: Noted,
}

/// An instruction that is counted by its segment's runs.
#[derive(Clone)]
struct Skipped {
    site: u32,
    cycles: u64,
    work: SkippedWork,
}

#[derive(Clone, Default)]
#[repr(align(64))]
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
    pub work: SkippedWork,
    pub stack: StackUse,
    /// Whether the instructions must be counted one by one after all.
    pub is_irregular: bool,
    pub ends_in_jump: bool,
    ends_in_branch: bool,
    steps: Range<u32>,
    skipped: Range<u32>,
}

/// All the segments that have runs to settle.
#[derive(Clone)]
pub(super) struct Segments {
    all: Vec<Segment>,
    steps: Vec<Step>,
    skipped: Vec<Skipped>,
    by_key: FxHashMap<Key, u16>,
    /// An entry may be stale.
    recent: Box<[u16; 1 << RECENT_BITS]>,
}

impl Default for Segments {
    fn default() -> Self {
        let recent = Box::new([0; _]);
        Self { all: Vec::new(), steps: Vec::new(), skipped: Vec::new(), by_key: FxHashMap::default(), recent }
    }
}

fn indices(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Segments {
    /// Finds a segment among the recent ones.
    #[inline(always)]
    pub fn recent(&self, key: Key) -> Option<usize> {
        let index = self.recent[key.recent_index()].into();
        self.all.get(index).is_some_and(|segment: &Segment| segment.key == key).then_some(index)
    }

    /// Finds a segment or makes it, for a stretch that runs to its end after the site `previous`.
    #[inline(never)]
    pub fn find(
        &mut self,
        key: Key,
        entry: Entry,
        previous: u32,
        xlen: Xlen,
        (sites, device): (&mut Sites, &Device),
    ) -> usize {
        let index = self.by_key.get(&key).copied().unwrap_or_else(|| {
            if self.all.len() == MAX_SEGMENTS {
                self.settle(sites);
            }
            let irregular = || Segment { key, is_irregular: true, ..Segment::default() };
            let segment = self.make(key, entry, previous, xlen, sites, device).unwrap_or_else(irregular);
            self.by_key.insert(key, self.all.len() as u16);
            self.all.push(segment);
            self.all.len() as u16 - 1
        });
        self.recent[key.recent_index()] = index;
        index.into()
    }

    #[inline(always)]
    pub fn get(&mut self, index: usize) -> (&mut Segment, &[Step]) {
        let segment = &mut self.all[index];
        let steps = &self.steps[indices(&segment.steps)];
        (segment, steps)
    }

    /// Makes a segment, unless its caller may change on the way, or it does more with `sp` than to use a frame.
    fn make(
        &mut self,
        key: Key,
        entry: Entry,
        previous: u32,
        xlen: Xlen,
        sites: &mut Sites,
        device: &Device,
    ) -> Option<Segment> {
        let ops = entry.stretch.ops();
        let mut segment = Segment { key, last_site: previous, ..Segment::default() };
        segment.stack.highest_access = -1;
        let (first_step, first_skipped) = (self.steps.len() as u32, self.skipped.len() as u32);
        let (mut word, mut noted_accesses) = (0, 0);
        for (op, index) in ops.iter().zip(0..) {
            let site = sites.successor(segment.last_site, key.caller, op, || device.cost_of(op, xlen));
            let (cost, noted, stack) = (*sites[site].cost(), Noted::of(op), &mut segment.stack);
            if segment.ends_in_jump || cost.lane_bytes > 0 && op.rs1 == SP && op.immediate < 0 && !op.row.is_vector() {
                return None;
            }
            if noted.result == Some(NotedResult::StackPointer) {
                if op.row.opcode != Opcode::Integer(Integer::Addi) || op.rs1 != SP {
                    return None;
                }
                stack.last_sp += op.immediate;
                stack.lowest_sp = stack.lowest_sp.min(stack.last_sp);
                stack.highest_sp = stack.highest_sp.max(stack.last_sp);
            }
            if noted.configuration || noted.is_previewed {
                let (cycles_before, sp) = (std::mem::take(&mut segment.cycles_after), stack.last_sp);
                self.steps.push(Step { cycles_before, site, sp, index, word, class: cost.class, noted });
            } else {
                let mut work = SkippedWork::default();
                if cost.class == Class::Scalar {
                    let bytes = u16::from(cost.lane_bytes);
                    (work.loaded, work.stored) = (u16::from(cost.loads) * bytes, u16::from(cost.stores) * bytes);
                    work.flops = cost.lane_flops.into();
                    if noted.address && !key.heading.is_to_stack(noted_accesses) {
                        (work.global, work.latency) = (bytes, u64::from(cost.loads) * device.timing.global_latency);
                    } else if !noted.address && bytes > 0 {
                        stack.highest_access = stack.highest_access.max(stack.last_sp + op.immediate);
                    }
                    noted_accesses += u32::from(noted.address);
                }
                let cycles = cost.issue_cycles + work.latency;
                self.skipped.push(Skipped { site, cycles, work });
                segment.cycles_after += cycles;
                segment.work.add(work);
            }
            if index == 0 {
                segment.first_site = site;
            }
            (segment.last_site, segment.end) = (site, op.next_pc());
            (segment.ends_in_jump, segment.ends_in_branch) = (cost.class == Class::Jump, cost.flow == Flow::Branch);
            word += noted.words() as u8;
        }
        segment.steps = first_step..self.steps.len() as u32;
        segment.skipped = first_skipped..self.skipped.len() as u32;
        Some(segment)
    }

    /// Gives the sites all that the segments have counted, and drops the segments.
    pub fn settle(&mut self, sites: &mut Sites) {
        for segment in self.all.drain(..) {
            let runs = segment.runs;
            for &Skipped { site, cycles, work } in &self.skipped[indices(&segment.skipped)] {
                let each = [work.loaded, work.stored, work.global, work.flops];
                let ([loaded, stored, global, flops], cycles) = (each.map(|it| runs * u64::from(it)), runs * cycles);
                let counts = Counts { instructions: runs, cycles, loaded, stored, global, flops, ..Counts::default() };
                sites[site].counts += &counts;
            }
            if segment.ends_in_branch {
                sites[segment.last_site].taken += runs - segment.fall_throughs;
            }
        }
        self.steps.clear();
        self.skipped.clear();
        self.by_key.clear();
    }
}
