//! Decoded code, and the loop that runs one core through it.
//!
//! A block is a run of instructions that is entered at the top and may be left at any taken branch.
//! A breakpoint always starts a block, so only a block's entry tests for one. None of this is state:
//! how code is cut into blocks never changes what it does.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::core::{Core, DISCARD};
use crate::guard::{Arrival, Breakpoints, Guard};
use crate::isa::{self, Encoding, Exit, Flow, Immediate, Op, Step};
use crate::memory::{Memory, PAGE_BITS};
use crate::observe::{Instructions, Then, View};
use crate::translate::{self, Directory, Part, Translation};
use crate::{Fault, Time, Translate};

/// A slice may end anywhere and start a new block there, so this bounds how often an instruction is decoded.
const MAX_LENGTH: usize = 64;
/// Past this many decoded instructions, about 250 MB, all are dropped and decoded again as needed.
const MAX_DECODED: usize = 4 << 20;
/// And past this many bytes of host code.
const MAX_HOST_CODE: usize = 128 << 20;
/// The table of recent blocks starts with this many slots, and grows to have one for each decoded instruction.
const RECENT: usize = 4096;

/// A translation costs about as much as this many runs of its first block.
const HOT: u32 = 2000;
/// The most blocks in one translation.
const MAX_TRANSLATED: usize = 40;

struct Block {
    start: u64,
    breakpoint: bool,
    guard: Option<Guard>,
    /// Runs to go until it is translated, or 0 if it never will be.
    countdown: Cell<u32>,
    /// A bit for each instruction that an observer may skip.
    plain: u64,
    ops: Rc<[Op]>,
    /// With its own place among that one's blocks.
    translation: OnceCell<(Rc<Translation>, usize)>,
}

fn span(ops: &[Op]) -> Range<u64> {
    ops[0].pc..ops[ops.len() - 1].next_pc()
}

impl Block {
    /// For one with a breakpoint.
    #[inline]
    fn pauses(&self, core: &mut Core, memory: &Memory) -> bool {
        core.pc = self.start;
        self.guard.as_ref().is_none_or(|guard| guard(Arrival { core, memory }))
    }

    /// Whether it, or another block of its translation, holds any of these bytes.
    fn depends_on(&self, bytes: &Range<u64>) -> bool {
        let others =
            self.translation.get().into_iter().flat_map(|(translation, _)| translation.parts()).map(|part| &part.ops);
        others.chain([&self.ops]).map(|ops| span(ops)).any(|span| span.start < bytes.end && bytes.start < span.end)
    }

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

    /// Whether it ends in a jump to a register that is no return.
    fn jumps_anywhere(&self) -> bool {
        self.ops.last().is_some_and(|last| last.row.name == "jalr" && (last.rs1, last.rd) != (1, DISCARD))
    }
}

/// Why [`Blocks::run`] returned. The core's pc is at its next instruction.
pub(crate) enum Pause {
    Spent,
    Breakpoint,
    /// The instruction at this address retired, and touched a watch or decoded code.
    Attention(u64),
    /// The machine must serve the next instruction.
    Call,
    Fault(Box<Fault>),
    /// The observer asked for it.
    Noticed,
}

impl Pause {
    /// For the last instruction that a block ran: the next pc, whether it retires, and whether the run pauses there.
    #[inline(never)]
    fn after(step: Step, op: &Op) -> (u64, bool, Option<Self>) {
        match step {
            Ok(()) => (op.next_pc(), true, None),
            Err(Exit::Jump(target)) => (target, true, None),
            Err(Exit::Attention) => (op.next_pc(), true, Some(Self::Attention(op.pc))),
            Err(Exit::Call) => (op.pc, false, Some(Self::Call)),
            Err(Exit::Fault(fault)) => (op.pc, false, Some(Self::Fault(fault))),
        }
    }
}

pub(crate) struct Blocks {
    /// Each block, under the page in which all its instructions start.
    pages: FxHashMap<u64, FxHashMap<u64, Rc<Block>>>,
    recent: Recent,
    decoded: usize,
    breakpoints: Breakpoints,
    translate: Translate,
    directory: Directory,
    hooked: Vec<Encoding>,
}

/// Its length is a power of two.
struct Recent(Vec<Option<Rc<Block>>>);

impl Recent {
    #[inline]
    fn slot(&self, pc: u64) -> usize {
        (pc >> 1) as usize & (self.0.len() - 1)
    }

    #[inline]
    fn get(&self, pc: u64) -> Option<&Block> {
        self.0[self.slot(pc)].as_deref().filter(|block| block.start == pc)
    }

    fn set(&mut self, pc: u64, block: Option<Rc<Block>>) {
        let slot = self.slot(pc);
        self.0[slot] = block;
    }
}

impl Blocks {
    pub fn new(translate: Translate) -> Self {
        Self {
            pages: FxHashMap::default(),
            recent: Recent(vec![None; RECENT]),
            decoded: 0,
            breakpoints: Breakpoints::new(),
            translate: if translate::is_available() { translate } else { Translate::Never },
            directory: Directory::default(),
            hooked: Vec::new(),
        }
    }

    pub fn set_breakpoint(&mut self, address: u64, new: Option<Option<Guard>>) {
        let old = match new.clone() {
            Some(guard) => self.breakpoints.insert(address, guard),
            None => self.breakpoints.remove(&address),
        };
        if !matches!((old, new), (None, None) | (Some(None), Some(None))) {
            self.forget(address..address.saturating_add(1));
        }
    }

    pub fn replace_breakpoints(&mut self, new: Breakpoints) -> Breakpoints {
        let changed: Vec<_> = self.breakpoints.keys().chain(new.keys()).copied().collect();
        changed.into_iter().for_each(|address| self.forget(address..address.saturating_add(1)));
        std::mem::replace(&mut self.breakpoints, new)
    }

    /// `false` only if the instruction there is known to be no jump.
    #[inline]
    pub fn may_jump_to_itself(&self, pc: u64) -> bool {
        let first = self.recent.get(pc).map(|block| &block.ops[0]);
        first.is_none_or(|op| op.row.flow == Flow::Jump || op.is_opaque())
    }

    pub fn has_breakpoint(&self, address: u64) -> bool {
        self.breakpoints.contains_key(&address)
    }

    /// Drops the blocks that hold any of these bytes.
    pub fn forget(&mut self, bytes: Range<u64>) {
        // A block's last instruction may reach into the next page.
        let pages = bytes.start.saturating_sub(3) >> PAGE_BITS..=(bytes.end - 1) >> PAGE_BITS;
        for (_, blocks) in self.pages.iter_mut().filter(|(page, _)| pages.contains(page)) {
            for (start, block) in blocks.extract_if(|_, block| block.depends_on(&bytes)) {
                self.recent.set(start, None);
                self.directory.remove(start);
                self.decoded -= block.ops.len();
            }
        }
    }

    /// Drops all decoded code, and from now on leaves these instructions to the machine.
    pub fn reset(&mut self, hooked: Vec<Encoding>) {
        self.hooked = hooked;
        self.clear();
    }

    fn clear(&mut self) {
        self.pages.clear();
        self.recent.0.fill(None);
        self.directory = Directory::default();
        self.decoded = 0;
    }

    /// Runs at most `budget` instructions. With `passed`, a breakpoint on the first is ignored.
    #[inline(never)]
    pub fn run(&mut self, core: &mut Core, memory: &mut Memory, budget: u64, passed: bool) -> Pause {
        let (mut left, mut pc) = (budget, core.pc);
        // Whether translated code has just left the next instruction to the interpreter.
        let mut declined = false;
        let pause = loop {
            if left == 0 {
                break Pause::Spent;
            }
            let Some(block) = self.recent.get(pc).filter(|block| block.countdown.get() != 1) else {
                match self.fetch(core, memory, pc, left == budget) {
                    Ok(()) => continue,
                    Err(fault) => break Pause::Fault(fault),
                }
            };
            if block.breakpoint && !(passed && left == budget) && block.pauses(core, memory) {
                break Pause::Breakpoint;
            }
            let (step, last) = match block.translation.get() {
                Some((translation, index)) if !std::mem::take(&mut declined) => {
                    let outcome = translation.run(*index, &mut self.directory, core, memory, left);
                    (pc, left, declined) = (outcome.pc, left.wrapping_sub(outcome.retired), outcome.declined);
                    let Some((exit, op)) = outcome.exit else { continue };
                    (Err(exit), op)
                }
                _ => {
                    declined = false;
                    block.countdown.update(|runs| runs.saturating_sub(1));
                    let ops = &block.ops[..block.ops.len().min(left as usize)];
                    ((ops[0].run)(core, memory, &ops[0], &ops[1..]), &ops[usize::from(core.exited_at.0)])
                }
            };
            let (next, retires, pause) = match step {
                Err(Exit::Jump(target)) => (target, true, None),
                other => Pause::after(other, last),
            };
            let retired = u64::from(last.index) + u64::from(retires);
            (pc, left, core.retired) = (next, left - retired, core.retired.wrapping_add(retired));
            if let Some(pause) = pause {
                break pause;
            }
        };
        core.pc = pc;
        pause
    }

    /// As `run`, but with an observer between the instructions, and never translated.
    #[inline]
    pub fn run_observed(
        &mut self,
        core: &mut Core,
        memory: &mut Memory,
        budget: u64,
        passed: bool,
        start: Time,
        observer: &mut impl Instructions,
    ) -> Pause {
        let (mut done, mut pc) = (0, core.pc);
        let pause = loop {
            if done == budget {
                break Pause::Spent;
            }
            let Some(block) = self.recent.get(pc) else {
                match self.find(core, memory, pc) {
                    Ok(()) => continue,
                    Err(fault) => break Pause::Fault(fault),
                }
            };
            if block.breakpoint && !(passed && done == 0) && block.pauses(core, memory) {
                break Pause::Breakpoint;
            }
            let (ops, mut at) = (&block.ops[..block.ops.len().min((budget - done) as usize)], 0);
            let (step, last) = loop {
                let (op, time) = (&ops[at], Time(start.0 + done + at as u64));
                let is_skipped = block.plain >> at & 1 != 0 && observer.skips_plain(time);
                let then = if is_skipped { Then::Run } else { observer.before(&View { op, time, core, memory }) };
                let plain = match then {
                    Then::Pause => {
                        (core.pc, core.retired) = (op.pc, core.retired + at as u64);
                        return Pause::Noticed;
                    }
                    Then::Run if observer.skips_plain(time) => (block.plain >> at >> 1).trailing_ones() as usize,
                    _ => 0,
                };
                let step = (op.run)(core, memory, op, &ops[at + 1..ops.len().min(at + 1 + plain)]);
                if then == Then::Look && step.is_ok() {
                    observer.after(&View { op, time, core, memory });
                }
                at = usize::from(core.exited_at.0) + 1;
                if step.is_err() || at == ops.len() {
                    break (step, &ops[at - 1]);
                }
            };
            let (next, retires, pause) = match step {
                Err(Exit::Jump(target)) => (target, true, None),
                other => Pause::after(other, last),
            };
            let retired = u64::from(last.index) + u64::from(retires);
            (pc, done, core.retired) = (next, done + retired, core.retired + retired);
            if let Some(pause) = pause {
                break pause;
            }
        };
        core.pc = pc;
        pause
    }

    /// Puts the block that starts at `pc` among the recent ones.
    #[cold]
    fn find(&mut self, core: &Core, memory: &mut Memory, pc: u64) -> Result<(), Box<Fault>> {
        if self.decoded > MAX_DECODED || self.directory.size() > MAX_HOST_CODE {
            self.clear();
        }
        if self.decoded > self.recent.0.len() {
            self.recent = Recent(vec![None; 4 * self.recent.0.len()]);
        }
        let block = self.block(core, memory, pc)?;
        self.recent.set(pc, Some(block));
        Ok(())
    }

    /// And translates it, if its time has come.
    #[cold]
    fn fetch(&mut self, core: &Core, memory: &mut Memory, pc: u64, begins_turn: bool) -> Result<(), Box<Fault>> {
        self.find(core, memory, pc)?;
        if self.recent.get(pc).is_some_and(|block| block.countdown.get() == 1) {
            let region = self.region(core, memory, pc, begins_turn);
            self.translate(core, memory, region);
        }
        Ok(())
    }

    fn known(&self, pc: u64) -> Option<Rc<Block>> {
        self.pages.get(&(pc >> PAGE_BITS))?.get(&pc).cloned()
    }

    fn block(&mut self, core: &Core, memory: &mut Memory, pc: u64) -> Result<Rc<Block>, Fault> {
        if let Some(block) = self.known(pc) {
            return Ok(block);
        }
        let block = Rc::new(self.decode(core, memory, pc)?);
        self.decoded += block.ops.len();
        memory.mark_code(span(&block.ops));
        self.pages.entry(pc >> PAGE_BITS).or_default().insert(pc, block.clone());
        Ok(block)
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
        let parts = region.iter().map(|block| Part { ops: block.ops.clone(), weight: 1 + u64::from(block.runs()) });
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

    fn decode(&self, core: &Core, memory: &Memory, start: u64) -> Result<Block, Fault> {
        let op = |pc: u64, index: usize| {
            let bits = isa::fetch(memory, core.id, pc)?;
            let new = if self.hooked.iter().any(|encoding| encoding.matches(bits)) { Op::hooked } else { Op::new };
            Ok::<_, Fault>(new(core.xlen, pc, bits, index as u8))
        };
        let is_loop = |op: &Op| op.row.flow == Flow::Branch && op.immediate < 0;
        let mut ops = vec![op(start, 0)?];
        while let Some(last) = ops.last().filter(|last| !last.ends_block && !is_loop(last) && ops.len() < MAX_LENGTH) {
            let pc = last.next_pc();
            match op(pc, ops.len()) {
                Ok(op) if pc >> PAGE_BITS == start >> PAGE_BITS && !self.has_breakpoint(pc) => ops.push(op),
                _ => break,
            }
        }
        let (breakpoint, guard) = (self.has_breakpoint(start), self.breakpoints.get(&start).cloned().flatten());
        let countdown = match self.translate {
            _ if breakpoint || !start.is_multiple_of(2) => 0,
            Translate::Hot => HOT,
            Translate::Always => 1,
            Translate::Never => 0,
        };
        let plain = ops.iter().rfold(0, |plain, op| plain << 1 | u64::from(op.is_plain()));
        Ok(Block {
            start,
            guard,
            breakpoint,
            countdown: countdown.into(),
            plain,
            ops: ops.into(),
            translation: OnceCell::new(),
        })
    }
}
