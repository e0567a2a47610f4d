//! The counts of each instruction under each chain of calls, and the chain that a core is in.

use kscript_machine::isa::Flow;
use kscript_machine::observe::View;
use rustc_hash::FxHashMap;

use super::Counts;
use super::cost::{Cost, Kind};
use crate::call_stack::CallStack;

/// About 64 MB. Beyond it an instruction is still counted, but under no caller.
const MAX_SITES: usize = 250_000;
/// Deeper calls count as their caller's.
const MAX_DEPTH: usize = 1 << 16;
/// It stands for no site, and for the caller of a core's first function.
pub const ROOT: u32 = 0;
/// No instruction lies at an odd address.
const NOWHERE: u64 = u64::MAX;

/// What every instruction needs lies in the first line of the cache.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Site {
    pub pc: u64,
    /// The site of the call that led here. A recursive call leads to where its outermost instance did.
    pub caller: u32,
    word: u32,
    /// The last two that have followed it.
    next: [u32; 2],
    /// How often it has run under its present cost, and how often the next instruction in memory has followed.
    pub(super) runs: u64,
    pub(super) passes: u64,
    pub(super) following: u64,
    pub(super) cost: Cost,
    /// They lack the `runs` until [`Site::settle`].
    pub counts: Counts,
    /// How often a branch was taken.
    pub taken: u64,
    /// How often a call, a jump or a launch has led straight here.
    pub entered: u64,
    /// For a call, the `caller` of what it leads to.
    callee: u32,
    pub awaits_dma: bool,
}

impl Site {
    fn new(caller: u32, pc: u64) -> Self {
        let (runs, passes, following, counts, taken, entered, awaits_dma) = Default::default();
        let (word, next, cost, callee) = (u32::MAX, [ROOT; 2], Cost::plain(0), ROOT);
        Self { pc, caller, word, next, runs, passes, following, cost, counts, taken, entered, callee, awaits_dma }
    }

    fn settle(&mut self) {
        let (runs, passes) = (std::mem::take(&mut self.runs), std::mem::take(&mut self.passes));
        self.counts.instructions += runs;
        self.counts.cycles += runs * self.cost.issue;
        self.counts.vector_instructions += if self.cost.kind == Kind::Vector { runs } else { 0 };
        self.taken += if self.cost.flow == Flow::Branch { runs - passes } else { 0 };
    }
}

#[derive(Clone)]
pub(super) struct Sites {
    pub all: Vec<Site>,
    known: FxHashMap<(u32, u64), u32>,
}

impl Sites {
    pub fn new() -> Self {
        let mut sites = Self { all: Vec::new(), known: FxHashMap::default() };
        sites.at(ROOT, NOWHERE);
        sites
    }

    pub fn is_full(&self) -> bool {
        self.all.len() >= MAX_SITES
    }

    pub fn at(&mut self, caller: u32, pc: u64) -> u32 {
        let is_refused = self.is_full() && !self.known.contains_key(&(caller, pc));
        let caller = if is_refused { ROOT } else { caller };
        *self.known.entry((caller, pc)).or_insert_with(|| {
            self.all.push(Site::new(caller, pc));
            self.all.len() as u32 - 1
        })
    }

    /// That of the instruction which follows the one at `last`.
    #[inline(always)]
    pub fn follow(&mut self, last: u32, caller: u32, view: &View, cost: impl FnOnce() -> Cost) -> u32 {
        let is_it = |&index: &u32| {
            let site = &self.all[index as usize];
            site.pc == view.op.pc && site.caller == caller && site.word == view.op.word
        };
        self.all[last as usize].next.into_iter().find(is_it).unwrap_or_else(|| self.link(last, caller, view, cost))
    }

    #[inline(never)]
    fn link(&mut self, last: u32, caller: u32, view: &View, cost: impl FnOnce() -> Cost) -> u32 {
        let index = self.at(caller, view.op.pc);
        let site = &mut self.all[index as usize];
        if site.word != view.op.word || site.cost.issue == 0 {
            site.settle();
            (site.word, site.following, site.cost) = (view.op.word, view.op.next_pc(), cost());
        }
        let next = &mut self.all[last as usize].next;
        *next = [index, next[0]];
        index
    }

    pub fn settle(&mut self) {
        self.all.iter_mut().for_each(Site::settle);
    }

    /// A hook may have taken any instruction over.
    pub fn forget_costs(&mut self) {
        self.settle();
        self.all.iter_mut().for_each(|site| (site.next, site.cost.issue) = ([ROOT; 2], 0));
    }

    /// The `caller` of the instructions that the call at this site leads to.
    #[inline]
    pub fn callee(&mut self, call: u32) -> u32 {
        let Site { pc, caller, callee, .. } = self.all[call as usize];
        if callee != ROOT {
            return callee;
        }
        let outer = std::iter::successors(Some(caller), |&site| Some(self.all[site as usize].caller));
        let callee = outer.take_while(|&site| site != ROOT).find(|&site| self.all[site as usize].pc == pc);
        self.all[call as usize].callee = callee.unwrap_or(call);
        callee.unwrap_or(call)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Activation {
    pub caller: u32,
    /// Where it was entered.
    pub function: u64,
}

pub(super) type Chain = CallStack<Activation, MAX_DEPTH>;
