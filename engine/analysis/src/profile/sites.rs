//! The counts of each instruction under each chain of calls, and the chain that a core is in.

use kscript_machine::observe::View;
use rustc_hash::FxHashMap;

use super::Counts;
use super::cost::Cost;

/// About 60 MB. Beyond it an instruction is still counted, but under no caller.
const MAX_SITES: usize = 250_000;
/// Deeper calls count as their caller's.
const MAX_DEPTH: usize = 1 << 16;
/// It stands for no site, and for the caller of a core's first function.
pub const ROOT: u32 = 0;
/// No instruction lies at an odd address.
const NOWHERE: u64 = u64::MAX;

#[derive(Clone)]
pub struct Site {
    pub pc: u64,
    /// The site of the call that led here. A recursive call leads to where its outermost instance did.
    pub caller: u32,
    word: u32,
    /// The last two that have followed it.
    next: [u32; 2],
    /// For a call, the `caller` of what it leads to.
    callee: u32,
    pub(super) cost: Cost,
    pub counts: Counts,
    /// How often a branch was taken.
    pub taken: u64,
    /// How often a call, a jump or a launch has led straight here.
    pub entered: u64,
    pub awaits_dma: bool,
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
            let (next, cost, counts) = ([ROOT; 2], Cost::plain(0), Counts::default());
            self.all.push(Site {
                pc,
                caller,
                word: u32::MAX,
                next,
                callee: ROOT,
                cost,
                counts,
                taken: 0,
                entered: 0,
                awaits_dma: false,
            });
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
            (site.word, site.cost) = (view.op.word, cost());
        }
        let next = &mut self.all[last as usize].next;
        *next = [index, next[0]];
        index
    }

    /// A hook may have taken any instruction over.
    pub fn forget_costs(&mut self) {
        self.all.iter_mut().for_each(|site| (site.next, site.cost.issue) = ([ROOT; 2], 0));
    }

    #[inline]
    fn callee(&mut self, call: u32) -> u32 {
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

#[derive(Clone, Default)]
pub(super) struct Chain {
    pub top: Activation,
    /// Each with `sp` at the call that left it.
    outer: Vec<(Activation, u64)>,
}

impl Chain {
    #[inline]
    pub fn call(&mut self, sites: &mut Sites, call: u32, function: u64, sp: u64) {
        if self.outer.len() < MAX_DEPTH {
            self.outer.push((self.top, sp));
            self.top = Activation { caller: sites.callee(call), function };
        }
    }

    /// An exception or a `longjmp` returns from many calls at once.
    #[inline]
    pub fn back(&mut self, sp: u64) {
        while let Some((outer, at)) = self.outer.pop_if(|(_, at)| *at <= sp) {
            self.top = outer;
            if at == sp {
                break;
            }
        }
    }
}
