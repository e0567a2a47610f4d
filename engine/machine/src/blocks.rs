//! Decoded code, and the loop that runs one core through it.
//!
//! A block is a run of instructions that is entered at the top and may be left at any taken branch.
//! A breakpoint always starts a block, so only a block's entry tests for one. None of this is state:
//! how code is cut into blocks never changes what it does.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::core::Core;
use crate::isa::{self, Exit, Op};
use crate::memory::{Memory, PAGE_BITS};
use crate::{Access, Fault};

/// A slice may end anywhere and start a new block there, so this bounds how often an instruction is decoded.
const MAX_LENGTH: usize = 64;
/// Past this many decoded instructions, about 250 MB, all are dropped and decoded again as needed.
const MAX_DECODED: usize = 4 << 20;
const RECENT: usize = 4096;

#[derive(Clone)]
struct Block {
    start: u64,
    breakpoint: bool,
    ops: Rc<[Op]>,
}

impl Block {
    fn end(&self) -> u64 {
        self.ops.last().map_or(self.start, Op::next_pc)
    }
}

/// Why [`Blocks::run`] returned. The core's pc is at its next instruction.
pub(crate) enum Pause {
    Spent,
    Breakpoint,
    /// The instruction at this address retired, and touched a watch or decoded code.
    Attention(u64),
    /// The `ebreak` at this address retired.
    Break(u64),
    /// The next instruction is an `ecall`.
    Call,
    Fault(Box<Fault>),
}

pub(crate) struct Blocks {
    /// Each block, under the page in which all its instructions start.
    pages: FxHashMap<u64, FxHashMap<u64, Block>>,
    recent: Box<[Option<Block>; RECENT]>,
    decoded: usize,
    breakpoints: BTreeSet<u64>,
}

fn slot(pc: u64) -> usize {
    (pc >> 1) as usize % RECENT
}

impl Blocks {
    pub fn new() -> Self {
        let recent = Box::new([const { None }; RECENT]);
        Self { pages: FxHashMap::default(), recent, decoded: 0, breakpoints: BTreeSet::new() }
    }

    pub fn set_breakpoint(&mut self, address: u64, present: bool) {
        if if present { self.breakpoints.insert(address) } else { self.breakpoints.remove(&address) } {
            self.forget(address..address.saturating_add(1));
        }
    }

    pub fn has_breakpoint(&self, address: u64) -> bool {
        self.breakpoints.contains(&address)
    }

    /// Drops the blocks that hold any of these bytes.
    pub fn forget(&mut self, bytes: Range<u64>) {
        // A block's last instruction may reach into the next page.
        let pages = bytes.start.saturating_sub(3) >> PAGE_BITS..=(bytes.end - 1) >> PAGE_BITS;
        for (_, blocks) in self.pages.iter_mut().filter(|(page, _)| pages.contains(page)) {
            for (start, block) in blocks.extract_if(|_, block| block.start < bytes.end && bytes.start < block.end()) {
                self.recent[slot(start)] = None;
                self.decoded -= block.ops.len();
            }
        }
    }

    pub fn clear(&mut self) {
        self.pages.clear();
        self.recent.fill(None);
        self.decoded = 0;
    }

    /// Runs at most `budget` instructions. With `passed`, a breakpoint on the first is ignored.
    #[inline(never)]
    pub fn run(&mut self, core: &mut Core, memory: &mut Memory, budget: u64, passed: bool) -> Pause {
        let (mut left, mut pc) = (budget, core.pc);
        let pause = loop {
            if left == 0 {
                break Pause::Spent;
            }
            let block = match &self.recent[slot(pc)] {
                Some(block) if block.start == pc => block,
                _ => match self.fetch(core, memory, pc) {
                    Ok(()) => continue,
                    Err(fault) => break Pause::Fault(fault),
                },
            };
            if block.breakpoint && !(passed && left == budget) {
                break Pause::Breakpoint;
            }
            let ops = &block.ops[..block.ops.len().min(left as usize)];
            let step = (ops[0].run)(core, memory, &ops[0], &ops[1..]);
            let last = usize::from(core.exited_at.0);
            let (retires, pause) = match step {
                Err(Exit::Jump(target)) => {
                    (pc, left) = (target, left - (last as u64 + 1));
                    core.retired += last as u64 + 1;
                    continue;
                }
                Ok(()) => (true, None),
                Err(Exit::Attention) => (true, Some(Pause::Attention(ops[last].pc))),
                Err(Exit::Break) => (true, Some(Pause::Break(ops[last].pc))),
                Err(Exit::Call) => (false, Some(Pause::Call)),
                Err(Exit::Fault(fault)) => (false, Some(Pause::Fault(fault))),
            };
            pc = if retires { ops[last].next_pc() } else { ops[last].pc };
            core.retired += last as u64 + u64::from(retires);
            left -= last as u64 + u64::from(retires);
            if let Some(pause) = pause {
                break pause;
            }
        };
        core.pc = pc;
        pause
    }

    /// Puts the block that starts at `pc` among the recent ones.
    #[cold]
    fn fetch(&mut self, core: &Core, memory: &mut Memory, pc: u64) -> Result<(), Box<Fault>> {
        let block = match self.pages.get(&(pc >> PAGE_BITS)).and_then(|blocks| blocks.get(&pc)) {
            Some(block) => block.clone(),
            None => {
                let block = self.decode(core, memory, pc)?;
                if self.decoded > MAX_DECODED {
                    self.clear();
                }
                self.decoded += block.ops.len();
                memory.mark_code(pc..block.end());
                self.pages.entry(pc >> PAGE_BITS).or_default().insert(pc, block.clone());
                block
            }
        };
        self.recent[slot(pc)] = Some(block);
        Ok(())
    }

    fn decode(&self, core: &Core, memory: &Memory, start: u64) -> Result<Block, Fault> {
        let half = |address: u64| {
            let mut bytes = [0; 2];
            memory.check(Access::Execute, address, 2)?;
            memory.peek(core.id, address, &mut bytes).map(|()| u16::from_le_bytes(bytes))
        };
        let op = |pc: u64, index: usize| {
            let low = half(pc)?;
            let high = if isa::length(low) == 4 { half(pc + 2)? } else { 0 };
            Ok::<_, Fault>(Op::new(core.xlen, pc, u32::from(high) << 16 | u32::from(low), index as u8))
        };
        let mut ops = vec![op(start, 0)?];
        while let Some(last) = ops.last().filter(|last| !last.ends_block && ops.len() < MAX_LENGTH) {
            let pc = last.next_pc();
            match op(pc, ops.len()) {
                Ok(op) if pc >> PAGE_BITS == start >> PAGE_BITS && !self.has_breakpoint(pc) => ops.push(op),
                _ => break,
            }
        }
        Ok(Block { start, breakpoint: self.has_breakpoint(start), ops: ops.into() })
    }
}
