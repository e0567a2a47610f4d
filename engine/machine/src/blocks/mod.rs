//! Decoded code.
//!
//! A block is a run of instructions that is entered at the top and may be left at any taken branch.
//! A breakpoint always starts a block, so only a block's entry tests for one. None of this is state:
//! how code is cut into blocks never changes what it does.

mod regions;
mod run;

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::guard::{Breakpoints, Guard};
use crate::hart::Core;
use crate::isa::{self, Encoding, Flow, Op};
use crate::jit::{self, Directory, Translation};
use crate::memory::{Memory, PAGE_BITS};
use crate::{Fault, Translate};
use regions::HOT;
#[allow(unused_imports)]
pub(crate) use run::{Pause, Probe, Verdict};

/// A slice may end anywhere and start a new block there, so this bounds how often an instruction is decoded.
const MAX_LENGTH: usize = 64;
/// Past this many decoded instructions, about 250 MB, all are dropped and decoded again as needed.
const MAX_DECODED: usize = 4 << 20;
/// And past this many bytes of host code.
const MAX_HOST_CODE: usize = 128 << 20;
/// The table of recent blocks starts with this many slots, and grows to have one for each decoded instruction.
const RECENT: usize = 4096;

struct Block {
    start: u64,
    breakpoint: bool,
    guard: Option<Guard>,
    /// Runs to go until it is translated, or 0 if it never will be.
    countdown: Cell<u32>,
    /// The page of its first access when translated code last declined that needlessly, and how often in a row.
    straddles: Cell<(u64, u32)>,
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
    /// Whether it, or another block of its translation, holds any of these bytes.
    fn depends_on(&self, bytes: &Range<u64>) -> bool {
        let others =
            self.translation.get().into_iter().flat_map(|(translation, _)| translation.parts()).map(|part| &part.ops);
        others.chain([&self.ops]).map(|ops| span(ops)).any(|span| span.start < bytes.end && bytes.start < span.end)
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
    /// The instructions whose blocks must look up each access by itself.
    apart: FxHashSet<u64>,
    translated_instructions: u64,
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
            translate: if jit::is_available() { translate } else { Translate::Never },
            directory: Directory::default(),
            hooked: Vec::new(),
            apart: FxHashSet::default(),
            translated_instructions: 0,
        }
    }

    /// How many instructions have retired in translated code, replays included.
    #[allow(dead_code)]
    pub fn translated_instructions(&self) -> u64 {
        self.translated_instructions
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
            straddles: Cell::default(),
            plain,
            ops: ops.into(),
            translation: OnceCell::new(),
        })
    }
}
