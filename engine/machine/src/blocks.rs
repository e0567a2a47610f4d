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

struct Block {
    start: u64,
    breakpoint: bool,
    ops: Box<[Op]>,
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
    pages: FxHashMap<u64, FxHashMap<u64, Rc<Block>>>,
    recent: Box<[Option<Rc<Block>>; RECENT]>,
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
    pub fn run(&mut self, core: &mut Core, memory: &mut Memory, budget: u64, passed: bool) -> Pause {
        let (mut left, mut pc) = (budget, core.pc);
        let pause = 'blocks: loop {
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
            for op in ops {
                let Err(exit) = (op.run)(core, memory, op) else { continue };
                let retired = u64::from(op.index) + u64::from(!matches!(exit, Exit::Call | Exit::Fault(_)));
                core.retired += retired;
                left -= retired;
                let pause;
                (pc, pause) = match exit {
                    Exit::Jump(target) => {
                        pc = target;
                        continue 'blocks;
                    }
                    Exit::Attention => (op.next_pc(), Pause::Attention(op.pc)),
                    Exit::Break => (op.next_pc(), Pause::Break(op.pc)),
                    Exit::Call => (op.pc, Pause::Call),
                    Exit::Fault(fault) => (op.pc, Pause::Fault(fault)),
                };
                break 'blocks pause;
            }
            core.retired += ops.len() as u64;
            left -= ops.len() as u64;
            pc = ops.last().map_or(pc, Op::next_pc);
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
                let block = Rc::new(self.decode(core, memory, pc)?);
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
