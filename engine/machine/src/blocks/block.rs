//! One block of decoded instructions, with the counters that decide when it is translated.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;

use crate::blocks::guard::{Arrival, Guard};
use crate::hart::Core;
use crate::interpreter::Op;
use crate::jit::EntryPoint;
use crate::memory::Memory;
use crate::probe::scalar_registers;

/// The most instructions in a block. A turn may end anywhere and start a new block there, so this also bounds how
/// often one instruction is decoded.
pub const MAX_LENGTH: usize = 64;

/// Consecutive instructions that start in one page, and that are entered only at the first.
pub struct Block {
    start: u64,
    has_breakpoint: bool,
    /// The breakpoint's guard, if it has one.
    guard: Option<Guard>,
    ops: Rc<[Op]>,
    /// Each bit says whether the instruction with that index is plain, so that a probe may skip it.
    plain: u64,
    /// The scalar registers of the run of plain instructions that starts at each index, once a probe has asked.
    plain_registers: OnceCell<Box<[u64]>>,
    /// The block is translated when this has counted down to 1. It is 0 for a block that is not waiting for that.
    countdown: Cell<u32>,
    translation: Cell<Option<EntryPoint>>,
    /// The page for which translated code last declined the block's first access needlessly, and how many times in a
    /// row it had done so before.
    needless_declines: Cell<(u64, u32)>,
}

impl Block {
    /// Makes a block of consecutive instructions. `breakpoint` is `Some`, with any guard, if the first has one.
    pub fn new(ops: Vec<Op>, breakpoint: Option<Option<Guard>>, countdown: u32) -> Self {
        Self {
            start: ops[0].pc,
            has_breakpoint: breakpoint.is_some(),
            guard: breakpoint.flatten(),
            plain: ops.iter().filter(|op| op.is_plain()).map(|op| 1 << op.index).sum(),
            plain_registers: OnceCell::new(),
            ops: ops.into(),
            countdown: Cell::new(countdown),
            translation: Cell::new(None),
            needless_declines: Cell::default(),
        }
    }

    #[inline(always)]
    pub fn start(&self) -> u64 {
        self.start
    }

    /// The addresses of the block's instructions.
    pub fn bytes(&self) -> Range<u64> {
        self.start..self.ops[self.ops.len() - 1].next_pc()
    }

    #[inline(always)]
    pub fn ops(&self) -> &Rc<[Op]> {
        &self.ops
    }

    /// The instructions that a budget covers.
    #[inline(always)]
    pub fn ops_within(&self, budget: u64) -> &[Op] {
        &self.ops[..self.ops.len().min(budget as usize)]
    }

    #[inline(always)]
    pub fn is_plain(&self, index: usize) -> bool {
        self.plain >> index & 1 != 0
    }

    /// The scalar registers of the plain instructions from this index up to the next that is not plain.
    #[inline(always)]
    pub fn plain_registers(&self, index: usize) -> u64 {
        self.plain_registers.get_or_init(|| self.find_plain_registers())[index]
    }

    #[cold]
    fn find_plain_registers(&self) -> Box<[u64]> {
        let mut registers = vec![1; self.ops.len() + 1];
        for index in (0..self.ops.len()).rev().filter(|&index| self.is_plain(index)) {
            registers[index] = registers[index + 1] | scalar_registers(&self.ops[index]);
        }
        registers.into()
    }

    /// How many plain instructions directly follow the one with this index.
    #[inline(always)]
    pub fn plain_after(&self, index: usize) -> usize {
        (self.plain >> index >> 1).trailing_ones() as usize
    }

    #[inline(always)]
    pub fn has_breakpoint(&self) -> bool {
        self.has_breakpoint
    }

    /// Moves the core to the block's breakpoint, and returns whether its guard, if any, wants the run to pause.
    #[inline]
    pub fn breakpoint_pauses(&self, core: &mut Core, memory: &Memory) -> bool {
        core.pc = self.start;
        self.guard.as_ref().is_none_or(|guard| guard(Arrival { core, memory }))
    }

    pub fn countdown(&self) -> u32 {
        self.countdown.get()
    }

    /// Counts one run of the block in the interpreter.
    #[inline(always)]
    pub fn count_run(&self) {
        self.countdown.update(|runs| runs.saturating_sub(1));
    }

    /// Whether the block should be translated before it runs again.
    #[inline(always)]
    pub fn is_hot(&self) -> bool {
        self.countdown.get() == 1
    }

    #[inline(always)]
    pub fn translation(&self) -> Option<EntryPoint> {
        self.translation.get()
    }

    pub fn set_translation(&self, entry: EntryPoint) {
        self.translation.set(Some(entry));
        self.countdown.set(0);
    }

    /// Counts a needless decline of the first access. Returns how many there were in a row for this page before it.
    pub fn count_needless_decline(&self, page: u64) -> u32 {
        let (last_page, earlier) = self.needless_declines.get();
        let earlier = if page == last_page { earlier.saturating_add(1) } else { 0 };
        self.needless_declines.set((page, earlier));
        earlier
    }
}
