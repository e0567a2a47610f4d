//! Decides when blocks move from the interpreter to the JIT, and keeps the two in step when code changes.
//!
//! It knows nothing of how code is translated.

use std::ops::Range;

use kscript_isa::Opcode;
use rustc_hash::FxHashSet;

use super::block::Block;
use super::cache::BlockCache;
use super::fetch::Fetcher;
use crate::base::{Access, Translate};
use crate::hart::Core;
use crate::jit::{self, BlockSource, Jit, Outcome, SourceBlock};
use crate::memory::{Memory, PAGE_BITS};
use crate::probe::{Purpose, QuietJumps};

/// A block is translated after this many runs, which cost about as much as a translation does.
const HOT_RUNS: u32 = 2000;
/// A block that has run this often is taken for a likely target of the indirect jumps in its page.
const BUSY_RUNS: u32 = HOT_RUNS / 16;
/// The runs of a translated block are no longer counted. It is taken for an inner loop, with this many.
const TRANSLATED_RUNS: u32 = 4 * HOT_RUNS;
/// The number of needless returns to the interpreter that together cost about as much as a translation does.
const NEEDLESS_DECLINES: u32 = 1000;

/// The JIT, with the policy for using it.
pub struct Tiering {
    /// There is no JIT if translation is off, or if the host has no back end or has refused to run its code.
    jit: Option<Jit>,
    policy: Translate,
    /// The addresses of accesses whose blocks must be translated with no shared TLB lookups.
    unshared_accesses: FxHashSet<u64>,
    /// Those among them that store beside a watch or code.
    guarded_stores: FxHashSet<u64>,
    translated_instructions: u64,
}

impl Tiering {
    pub fn new(translate: Translate) -> Self {
        Self {
            jit: Jit::new(translate),
            policy: translate,
            unshared_accesses: FxHashSet::default(),
            guarded_stores: FxHashSet::default(),
            translated_instructions: 0,
        }
    }

    /// Makes a tiering with the same policy, which has translated nothing.
    pub fn empty_like(&self) -> Self {
        Self::new(if self.jit.is_some() { self.policy } else { Translate::Never })
    }

    /// Whether every block is translated before its first run, as tests ask.
    fn is_eager(&self) -> bool {
        matches!(self.policy, Translate::Always | Translate::AlwaysForBaseline)
    }

    /// How many instructions have retired in translated code.
    pub fn translated_instructions(&self) -> u64 {
        self.translated_instructions
    }

    /// The bytes of host code.
    pub fn code_size(&self) -> usize {
        self.jit.as_ref().map_or(0, Jit::code_size)
    }

    /// Drops all translations. The caller must drop all blocks too.
    pub fn clear(&mut self) {
        if let Some(jit) = &mut self.jit {
            jit.clear();
        }
    }

    /// The countdown that a new block starts with.
    pub fn countdown(&self) -> u32 {
        match self.jit {
            None => 0,
            Some(_) if self.is_eager() => 1,
            Some(_) => HOT_RUNS,
        }
    }

    /// Translates the region around a hot block. Each of its blocks that has no translation yet gets this one.
    ///
    /// A turn may begin at any instruction of a loop, and so make a block there hot. With `begins_turn`, the region
    /// takes no block that is translated already, so that such a loop is not copied for each of its instructions.
    pub fn translate(
        &mut self,
        hot: u64,
        begins_turn: bool,
        purpose: (Purpose, Option<&dyn QuietJumps>),
        mut fetcher: Fetcher,
    ) {
        let mut candidates = Candidates { tiering: self, fetcher: &mut fetcher, takes_translated: !begins_turn };
        let region = jit::select_region(hot, &mut candidates);
        let Fetcher { cache, core, memory, .. } = fetcher;
        let blocks: Vec<_> = region.iter().filter_map(|block| cache.get(block.bytes().start).cloned()).collect();
        let Some(jit) = &mut self.jit else { return };
        let Ok(entries) = jit.translate(region, core, memory, purpose) else {
            self.jit = None;
            cache.clear();
            return;
        };
        for (block, entry) in blocks.iter().zip(entries) {
            if block.translation().is_none() {
                block.set_translation(entry);
                jit.publish(entry);
            }
        }
    }

    /// Lends the JIT for one run of translated code.
    #[inline(always)]
    pub fn run(&mut self, run: impl FnOnce(&mut Jit) -> Outcome) -> Outcome {
        let outcome = run(self.jit.as_mut().expect("the blocks that have translations are dropped with the JIT"));
        self.translated_instructions += outcome.retired;
        outcome
    }

    /// Drops the blocks and the translations that were made from any of these bytes. A block goes with its translation.
    pub fn invalidate(&mut self, bytes: &Range<u64>, cache: &mut BlockCache) {
        let Some(jit) = &mut self.jit else {
            cache.remove(bytes, |_| false);
            return;
        };
        let removed =
            cache.remove(bytes, |block| block.translation().is_some_and(|entry| jit.depends_on(entry, bytes)));
        for entry in removed.iter().filter_map(|block| block.translation()) {
            jit.discard(entry);
        }
    }

    /// Notes that translated code has declined a block's first instruction. Returns whether the blocks with that
    /// instruction should now be dropped, to be translated again with no shared TLB lookups.
    ///
    /// A shared lookup fails for as long as its frame or struct lies across two pages, although each access would hit.
    /// And a store's usual lookup fails throughout a page with a watch or code.
    pub fn note_decline(&mut self, block: &Block, core: &Core, memory: &Memory) -> bool {
        let op = &block.ops()[0];
        if !matches!(op.row.opcode, Opcode::Load(_) | Opcode::Store(_)) {
            return false;
        }
        let access = if op.row.effects.writes_memory { Access::Write } else { Access::Read };
        let address = core.xlen.unsigned(op.row.address(core.x(op.rs1), op.immediate));
        let size = op.row.form.bytes.into();
        let is_cached = memory.is_cached(access, address, size);
        if !(is_cached || access == Access::Write && memory.is_unguarded(address, size)) {
            return false;
        }
        let patience = if self.is_eager() { 1 } else { NEEDLESS_DECLINES };
        block.count_needless_decline(address >> PAGE_BITS) == patience
            && self.unshared_accesses.insert(op.pc) | (!is_cached && self.guarded_stores.insert(op.pc))
    }
}

/// How often a block has run.
fn runs(block: &Block) -> u32 {
    if block.translation().is_some() { TRANSLATED_RUNS } else { HOT_RUNS.saturating_sub(block.countdown()) }
}

/// The blocks that a region may take: those that have run, or in eager mode any, and have no breakpoint.
struct Candidates<'a, 'code> {
    tiering: &'a Tiering,
    fetcher: &'a mut Fetcher<'code>,
    takes_translated: bool,
}

impl BlockSource for Candidates<'_, '_> {
    fn block_at(&mut self, pc: u64) -> Option<SourceBlock> {
        let block = if self.tiering.is_eager() {
            self.fetcher.block_at(pc, self.tiering.countdown()).ok()?
        } else {
            self.fetcher.cache.get(pc)?.clone()
        };
        if block.has_breakpoint() || block.translation().is_some() && !self.takes_translated {
            return None;
        }
        // Nothing has run yet, so each `vl` is guessed from the present registers.
        for op in
            block.ops().iter().filter(|op| self.tiering.is_eager() && matches!(op.row.opcode, Opcode::Configure(_)))
        {
            op.assume_length(self.fetcher.core.x(op.rs1) as u16);
        }
        Some(SourceBlock {
            ops: block.ops().clone(),
            weight: 1 + u64::from(runs(&block)),
            shares_lookups: !block.ops().iter().any(|op| self.tiering.unshared_accesses.contains(&op.pc)),
            stores_beside_guards: block.ops().iter().any(|op| self.tiering.guarded_stores.contains(&op.pc)),
        })
    }

    fn busy_blocks(&self, page: u64) -> Vec<u64> {
        self.fetcher.cache.in_page(page).filter(|block| runs(block) >= BUSY_RUNS).map(|block| block.start()).collect()
    }
}
