//! Which blocks are translated, when, and with which others.

use std::rc::Rc;

use super::{Block, Blocks};
use crate::hart::{Core, DISCARD};
use crate::interpreter::{Flow, Immediate, Op};
use crate::jit::{Part, Translation};
use crate::memory::{Memory, PAGE_BITS};
use crate::{Access, Fault, Translate};

/// A translation costs about as much as this many runs of its first block.
pub(super) const HOT: u32 = 2000;
/// The most blocks in one translation.
const MAX_TRANSLATED: usize = 40;
/// So many needless returns to the interpreter cost about as much as a translation.
const STRADDLES: u32 = 1000;

impl Block {
    /// How often it has run. One that has been translated is no longer counted, and is taken to be an inner loop.
    fn runs(&self) -> u32 {
        if self.translation.get().is_some() { 4 * HOT } else { HOT.saturating_sub(self.countdown.get()) }
    }

    /// Where it may go on: by its branches, its jump or call, and after its end or that call's return.
    fn successors(&self) -> impl Iterator<Item = u64> {
        let is_direct =
            |op: &&Op| op.row.flow == Flow::Branch || op.row.form.immediate == Immediate::J && op.ends_block;
        let last = self.ops.last().filter(|last| last.row.flow != Flow::Jump || last.rd != DISCARD || !last.ends_block);
        self.ops.iter().filter(is_direct).map(|op| op.pc.wrapping_add(op.immediate())).chain(last.map(Op::next_pc))
    }

    /// After translated code has declined it. Nearby accesses share one look at the cache of pages, which fails for as
    /// long as their frame or struct lies across two.
    pub(super) fn keeps_straddling(&self, core: &Core, memory: &Memory, translate: Translate) -> bool {
        let op = &self.ops[0];
        if !matches!(op.row.flow, Flow::Load | Flow::Store) || op.row.is_vector() {
            return false;
        }
        let address = core.xlen.unsigned(core.x(op.rs1).wrapping_add(op.immediate()));
        let access = if op.row.flow == Flow::Store { Access::Write } else { Access::Read };
        if !memory.is_cached(access, address, op.row.form.bytes.into()) {
            return false;
        }
        let (page, (last, times)) = (address >> PAGE_BITS, self.straddles.get());
        self.straddles.set((page, if page == last { times.saturating_add(1) } else { 0 }));
        page == last && times == if translate == Translate::Always { 0 } else { STRADDLES }
    }

    /// Whether it ends in a jump to a register that is no return.
    fn jumps_anywhere(&self) -> bool {
        self.ops.last().is_some_and(|last| last.row.name == "jalr" && (last.rs1, last.rd) != (1, DISCARD))
    }
}

impl Blocks {
    /// As `find`, and translates it, if its time has come.
    #[cold]
    pub(super) fn fetch(
        &mut self,
        core: &Core,
        memory: &mut Memory,
        pc: u64,
        begins_turn: bool,
    ) -> Result<(), Box<Fault>> {
        self.find(core, memory, pc)?;
        if self.recent.get(pc).is_some_and(|block| block.countdown.get() == 1) {
            let region = self.region(core, memory, pc, begins_turn);
            self.translate(core, memory, region);
        }
        Ok(())
    }

    /// Has the blocks with this instruction translated again, with no shared looks.
    #[cold]
    pub(super) fn set_apart(&mut self, pc: u64) {
        if self.apart.insert(pc) {
            self.forget(pc..pc + 1);
        }
    }

    /// The blocks of this page, without a breakpoint, that have run and that `entry` leads to. A turn may begin at any
    /// instruction of a loop, so a block that is hot for that reason gets no copy of what is translated already.
    fn region(&mut self, core: &Core, memory: &mut Memory, entry: u64, begins_turn: bool) -> Vec<Rc<Block>> {
        let (mut region, mut wanted, mut next) = (Vec::<Rc<Block>>::new(), vec![entry], 0);
        let is_wanted = |block: &Rc<Block>| !(block.breakpoint || begins_turn && block.translation.get().is_some());
        while let Some(&pc) = wanted.get(next).filter(|_| region.len() < MAX_TRANSLATED) {
            next += 1;
            if pc >> PAGE_BITS != entry >> PAGE_BITS || region.iter().any(|block| block.start == pc) {
                continue;
            }
            if self.translate == Translate::Always {
                _ = self.block(core, memory, pc);
            }
            let Some(block) = self.known(pc).filter(is_wanted) else { continue };
            wanted.extend(block.successors());
            if block.jumps_anywhere() {
                let busy = self.pages[&(pc >> PAGE_BITS)].values().filter(|other| other.runs() >= HOT / 16);
                wanted.extend(busy.map(|other| other.start));
            }
            region.push(block);
        }
        region.sort_by_key(|block| block.start);
        region
    }

    /// Every block of the region that has no translation yet gets this one.
    fn translate(&mut self, core: &Core, memory: &mut Memory, region: Vec<Rc<Block>>) {
        let parts = region.iter().map(|block| Part {
            ops: block.ops.clone(),
            weight: 1 + u64::from(block.runs()),
            shares_looks: !block.ops.iter().any(|op| self.apart.contains(&op.pc)),
        });
        let Some(translation) = Translation::new(parts.collect(), core, memory, &mut self.directory).map(Rc::new)
        else {
            self.translate = Translate::Never;
            return self.clear();
        };
        for (index, block) in region.iter().enumerate() {
            if block.translation.set((translation.clone(), index)).is_ok() {
                block.countdown.set(0);
                translation.publish(index, &mut self.directory);
            }
        }
    }
}
