//! The memory in which translated code keeps its journal, and what that code calls to preview an instruction.
//!
//! This module knows no host.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering};

use super::context::Context;
use crate::base::Time;
use crate::hart::Core;
use crate::interpreter::Op;
use crate::memory::Memory;
use crate::probe::{Bounds, JournalReader, Sight, Stretch};

/// The code stops to have its journal read once that has this many words.
const WORDS: usize = 4096;
/// A block has at most 256 instructions, each with a stretch of its own and three notes.
const MAX_BLOCK_WORDS: usize = 4 * 256;

/// The journal of one `Jit`, with the stretches that its numbers stand for.
pub struct JournalBook {
    words: Box<[u64]>,
    pub stretches: Vec<Stretch>,
    /// No other book has the same number.
    pub edition: u32,
}

impl JournalBook {
    pub fn new() -> Self {
        static EDITIONS: AtomicU32 = AtomicU32::new(0);
        let edition = EDITIONS.fetch_add(1, Ordering::Relaxed);
        Self { words: vec![0; WORDS + MAX_BLOCK_WORDS].into(), stretches: Vec::new(), edition }
    }

    /// Has the code write from the start.
    #[inline(always)]
    pub fn begin(&mut self, context: &mut Context, Bounds { stack_end, special }: &Bounds) {
        (context.stack_end, context.special_start) = (*stack_end, special.start);
        context.special_size = special.end.saturating_sub(special.start);
        context.journal_end = self.words.as_mut_ptr().expose_provenance() as u64;
        context.journal_limit = context.journal_end + (WORDS * size_of::<u64>()) as u64;
    }

    /// Returns what the code has written since.
    #[inline(always)]
    pub fn written(&self, context: &Context) -> &[u64] {
        &self.words[..(context.journal_end as usize - self.words.as_ptr().addr()) / size_of::<u64>()]
    }
}

/// Shows the reader an instruction that is about to run. `budget` is how many could still run at the start of its block.
///
/// # Safety
/// The caller is translated code that `Jit::run_journaled` has entered with this memory and a `J`.
#[inline(always)]
pub unsafe fn preview<J: JournalReader>(core: &mut Core, memory: &mut Memory, op: &Op, budget: u64) {
    let context = Context::of(memory);
    core.retired = context.retired_at_end.wrapping_sub(budget);
    let time = Time(context.time_at_end.wrapping_sub(budget).wrapping_add(op.index.into()));
    // SAFETY: `Jit::run_journaled` has set the address, and leaves the reader alone until the code returns.
    let reader: &mut J = unsafe { &mut *std::ptr::with_exposed_provenance_mut(context.probe as usize) };
    reader.preview(Sight { op, time, core, memory });
}
