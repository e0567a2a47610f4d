//! The counts of each *site*, which is one instruction under one chain of calls.
//!
//! A site caches its instruction's cost. This module must not know how that is worked out, or which core runs the site.

use std::ops::{Index, IndexMut};

use kscript_isa::{Flow, Linkage};
use kscript_machine::observe::Op;
use rustc_hash::FxHashMap;

use super::counts::Counts;

/// The most sites that are kept, which take about 64 MB. Beyond this limit an instruction is still counted, but under
/// no caller.
const MAX_SITES: usize = 250_000;
/// The index that stands for no site, and for the caller of a core's first function.
pub const ROOT: u32 = 0;
/// The root's address is odd, so that it is no instruction's. Each later program has a root at the next odd one down.
const ROOT_PC: u64 = u64::MAX;

/// What the profiler must do for an instruction, besides adding its cycles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// The instruction only takes its cycles, and may branch.
    Plain,
    /// The instruction is plain, but for writing `sp`.
    WritesStackPointer,
    /// The instruction is a call, a return, or a jump that may enter another function.
    Jump,
    /// The instruction is a scalar access to memory, or float arithmetic.
    Scalar,
    Vector,
}

/// What one run of an instruction does and takes. The fields that every instruction needs come first.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Cost {
    /// The cycles on the scalar pipe. A cost with none has yet to be worked out.
    pub issue_cycles: u64,
    pub class: Class,
    pub flow: Flow,
    pub loads: bool,
    pub stores: bool,
    /// Whether the scalar pipe needs the result, and so must wait for a vector instruction.
    pub is_awaited: bool,
    /// Whether the instruction is a fault-only-first load, whose lanes are known only afterwards.
    pub is_fault_only_first: bool,
    pub lane_flops: u8,
    pub lane_integer_ops: u8,
    /// The bytes that each lane loads or stores. A scalar instruction has one lane.
    pub lane_bytes: u8,
    /// The factor that the timing model gives this instruction.
    pub weight: u64,
    /// The `vtype` and `vl` for which the next three fields, and a vector's `lane_bytes`, hold.
    pub configuration: u64,
    pub lanes: u32,
    /// VLMAX, or 0 if the instruction ignores `vl`.
    pub vlmax: u32,
    /// The cycles on the vector pipe.
    pub vector_cycles: u64,
    pub linkage: Linkage,
}

impl Cost {
    /// Returns the cost of an instruction that only takes cycles on the scalar pipe.
    pub fn plain(issue_cycles: u64) -> Self {
        Self {
            issue_cycles,
            class: Class::Plain,
            flow: Flow::System,
            loads: false,
            stores: false,
            is_awaited: false,
            is_fault_only_first: false,
            lane_flops: 0,
            lane_integer_ops: 0,
            lane_bytes: 0,
            weight: 1,
            configuration: u64::MAX,
            lanes: 1,
            vlmax: 0,
            vector_cycles: 0,
            linkage: Linkage::NONE,
        }
    }
}

/// One instruction under one chain of calls. What every run of it needs lies in the first cache line.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Site {
    pub pc: u64,
    /// The site of the call that led here. A recursive call leads to where its outermost instance did.
    pub caller: u32,
    /// The instruction's bits, since code may be overwritten.
    word: u32,
    /// The last two sites that have followed this one, each with the caller that it was wanted for. That is not its
    /// own if there was no room.
    successors: [(u32, u32); 2],
    /// How often the site has run since its counts were last brought up to date.
    unsettled_runs: u64,
    /// How many of those runs went on to `next_pc`.
    unsettled_fall_throughs: u64,
    next_pc: u64,
    cost: Cost,
    pub counts: Counts,
    /// How often a branch was taken.
    pub taken: u64,
    /// How often a call, a jump or a launch has led straight here.
    pub entered: u64,
    /// For a call, the `caller` of the sites that it leads to, or `ROOT` until that is known.
    callees_caller: u32,
    /// The number of the program that has the instruction, which is its caller's.
    pub program: u32,
    /// Whether the site has stalled for a transfer.
    pub awaits_dma: bool,
}

impl Site {
    fn new(caller: u32, pc: u64) -> Self {
        Self {
            pc,
            caller,
            word: u32::MAX,
            successors: [(ROOT, ROOT); 2],
            unsettled_runs: 0,
            unsettled_fall_throughs: 0,
            next_pc: 0,
            cost: Cost::plain(0),
            counts: Counts::default(),
            taken: 0,
            entered: 0,
            callees_caller: ROOT,
            program: 0,
            awaits_dma: false,
        }
    }

    /// Says whether the site is no instruction, and only stands for the caller of a program's first functions.
    pub fn is_root(&self) -> bool {
        self.pc % 2 == 1
    }

    #[inline(always)]
    fn is_for(&self, op: &Op) -> bool {
        self.pc == op.pc && self.word == op.word
    }

    #[inline(always)]
    pub(super) fn cost(&self) -> &Cost {
        &self.cost
    }

    #[inline(always)]
    pub(super) fn cost_mut(&mut self) -> &mut Cost {
        &mut self.cost
    }

    /// Returns the address of the instruction that follows in memory.
    pub(super) fn next_pc(&self) -> u64 {
        self.next_pc
    }

    /// Counts one run, which has left the core at `new_pc`. What follows from the cost alone is added later, for speed.
    #[inline(always)]
    pub(super) fn count_run(&mut self, new_pc: u64) {
        self.unsettled_runs += 1;
        self.unsettled_fall_throughs += u64::from(new_pc == self.next_pc);
    }

    /// Brings the counts up to date with the runs.
    fn settle(&mut self) {
        let runs = std::mem::take(&mut self.unsettled_runs);
        let fall_throughs = std::mem::take(&mut self.unsettled_fall_throughs);
        self.counts.instructions += runs;
        self.counts.cycles += runs * self.cost.issue_cycles;
        if self.cost.class == Class::Vector {
            self.counts.vector_instructions += runs;
        }
        if self.cost.flow == Flow::Branch {
            self.taken += runs - fall_throughs;
        }
    }
}

/// All the sites that have run, by their indices.
#[derive(Clone)]
pub(super) struct Sites {
    all: Vec<Site>,
    by_caller_and_pc: FxHashMap<(u32, u64), u32>,
}

impl Default for Sites {
    fn default() -> Self {
        let mut sites = Self { all: Vec::new(), by_caller_and_pc: FxHashMap::default() };
        sites.root_of(0);
        sites
    }
}

impl Sites {
    pub fn is_full(&self) -> bool {
        self.all.len() >= MAX_SITES
    }

    /// Returns the sites, with their counts up to date.
    pub fn into_settled(mut self) -> Vec<Site> {
        self.all.iter_mut().for_each(Site::settle);
        self.all
    }

    /// Returns the site that stands for the caller of a program's first functions.
    pub fn root_of(&mut self, program: u32) -> u32 {
        self.find_or_insert(ROOT, ROOT_PC - 2 * u64::from(program), program)
    }

    pub fn find_or_add(&mut self, caller: u32, pc: u64) -> u32 {
        let program = self[caller].program;
        if let Some(&site) = self.by_caller_and_pc.get(&(caller, pc)) {
            return site;
        }
        let caller = if self.is_full() { self.root_of(program) } else { caller };
        self.find_or_insert(caller, pc, program)
    }

    fn find_or_insert(&mut self, caller: u32, pc: u64, program: u32) -> u32 {
        *self.by_caller_and_pc.entry((caller, pc)).or_insert_with(|| {
            self.all.push(Site { program, ..Site::new(caller, pc) });
            self.all.len() as u32 - 1
        })
    }

    /// Returns the site of an instruction that runs after the site `previous`. `cost` is called if it needs a new one.
    #[inline(always)]
    pub fn successor(&mut self, previous: u32, caller: u32, op: &Op, cost: impl FnOnce() -> Cost) -> u32 {
        let [latest, earlier] = self[previous].successors;
        if latest.1 == caller && self[latest.0].is_for(op) {
            latest.0
        } else if earlier.1 == caller && self[earlier.0].is_for(op) {
            earlier.0
        } else {
            self.link_successor(previous, caller, op, cost)
        }
    }

    #[inline(never)]
    fn link_successor(&mut self, previous: u32, caller: u32, op: &Op, cost: impl FnOnce() -> Cost) -> u32 {
        let index = self.find_or_add(caller, op.pc);
        let site = &mut self[index];
        if site.word != op.word || site.cost.issue_cycles == 0 {
            site.settle();
            site.word = op.word;
            site.next_pc = op.next_pc();
            site.cost = cost();
        }
        let successors = &mut self[previous].successors;
        *successors = [(index, caller), successors[0]];
        index
    }

    /// Returns the `caller` of the sites that the call at a site leads to. That is the call itself, unless it is
    /// recursive.
    #[inline]
    pub fn caller_for_callee(&mut self, call: u32) -> u32 {
        if self[call].callees_caller == ROOT {
            let outer_calls = std::iter::successors(Some(self[call].caller), |&site| Some(self[site].caller));
            let same_call = outer_calls.take_while(|&site| site != ROOT).find(|&site| self[site].pc == self[call].pc);
            self[call].callees_caller = same_call.unwrap_or(call);
        }
        self[call].callees_caller
    }

    /// Has every cost worked out again, since a hook may have taken any instruction over.
    pub fn forget_costs(&mut self) {
        for site in &mut self.all {
            site.settle();
            site.successors = [(ROOT, ROOT); 2];
            site.cost.issue_cycles = 0;
        }
    }

    /// Sets all the cycles to zero, and keeps the exact counts.
    pub fn forget_cycles(&mut self) {
        for site in &mut self.all {
            site.settle();
            site.counts.cycles = 0;
            site.counts.stalls = 0;
        }
    }
}

impl Index<u32> for Sites {
    type Output = Site;

    #[inline(always)]
    fn index(&self, index: u32) -> &Site {
        &self.all[index as usize]
    }
}

impl IndexMut<u32> for Sites {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut Site {
        &mut self.all[index as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recursive_call_leads_to_the_sites_of_its_outermost_instance() {
        let mut sites = Sites::default();
        let first_call = sites.find_or_add(ROOT, 0x10);
        let recursion = sites.find_or_add(first_call, 0x110);
        let deeper_recursion = sites.find_or_add(recursion, 0x110);
        assert_eq!(sites.caller_for_callee(recursion), recursion);
        assert_eq!(sites.caller_for_callee(deeper_recursion), recursion);
    }

    #[test]
    fn a_branch_is_taken_whenever_it_does_not_fall_through() {
        let mut branch =
            Site { next_pc: 0x14, cost: Cost { flow: Flow::Branch, ..Cost::plain(2) }, ..Site::new(ROOT, 0x10) };
        for new_pc in [0x8, 0x8, 0x14] {
            branch.count_run(new_pc);
        }
        branch.settle();
        assert_eq!((branch.counts.instructions, branch.counts.cycles, branch.taken), (3, 6, 2));
    }
}
