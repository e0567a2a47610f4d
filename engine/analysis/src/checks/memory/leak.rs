//! The `leak` check: heap blocks that no pointer leads to when the program ends.
//!
//! The search is a conservative garbage collector's. Its roots are the registers, and every defined word outside the
//! heap that the program has written: its globals, stacks, thread-local storage and mappings. A pointer to any byte of
//! a block keeps it. This check must not know any other.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::context::{Block, Context};
use crate::events::{Check, Event, Roots};
use crate::guest::bytes::span;
use crate::report::{Kinds, Lost, Problem, Reporter};
use crate::shadow::{Marks, PAGE};

/// What the search has found out about a block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Nothing is known to point at the block.
    Lost,
    /// Only lost blocks point at it.
    Indirect,
    Reachable,
}

/// The check for leaks.
#[derive(Default)]
pub struct LeakCheck {
    lost: Lost,
    reachable: Lost,
}

impl Check for LeakCheck {
    fn new(_: &Context, _: Kinds) -> Self {
        Self::default()
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        if let Event::LeakSearch(roots) = event {
            self.check(roots, context, reporter);
        }
    }
}

fn count(total: &mut Lost, block: &Block) {
    total.bytes = total.bytes.saturating_add(block.size);
    total.blocks += 1;
}

impl LeakCheck {
    /// Returns what the latest search found to be lost, and what it found to be reachable.
    pub fn totals(&self) -> [Lost; 2] {
        [self.lost, self.reachable]
    }

    /// Makes one report for each place of allocation. Those with a block that nothing at all points at come first.
    #[cold]
    fn check(&mut self, roots: &Roots, context: &Context, reporter: &mut Reporter) {
        *self = Self::default();
        let mut places = Vec::<(Block, Lost, Lost)>::new();
        let mut indices = FxHashMap::default();
        for (block, state) in Search::new(roots, context).run() {
            count(if state == State::Reachable { &mut self.reachable } else { &mut self.lost }, &block);
            // A child does not answer for the blocks that it has inherited.
            if state == State::Reachable || block.allocated.time < context.space().made_at {
                continue;
            }
            let index = *indices.entry(block.place).or_insert(places.len());
            if index == places.len() {
                places.push((block, Lost::default(), Lost::default()));
            }
            let (shown, direct, indirect) = &mut places[index];
            if state == State::Lost && direct.blocks == 0 {
                *shown = block;
            }
            count(if state == State::Lost { direct } else { indirect }, &block);
        }
        places.sort_by_key(|(_, direct, _)| direct.blocks == 0);
        for (block, direct, indirect) in places {
            reporter.report_leak(context, Problem::Leak { direct, indirect }, block);
        }
    }
}

/// One search of one address space.
struct Search<'a> {
    roots: &'a Roots<'a>,
    context: &'a Context,
    /// The pages that may hold a pointer to a block, sorted.
    pages: Vec<u64>,
    /// The live blocks, sorted and disjoint.
    blocks: Vec<Block>,
    states: Vec<State>,
}

impl<'a> Search<'a> {
    fn new(roots: &'a Roots<'a>, context: &'a Context) -> Self {
        let is_live = |block: &&Block| block.freed.is_none();
        let pooled: Vec<_> = context.space().pools.blocks().blocks_from(0).filter(is_live).copied().collect();
        // A block that a pool has divided is judged by its parts.
        let is_whole = |block: &&Block| {
            let next = pooled.get(pooled.partition_point(|part| part.start < block.start));
            next.is_none_or(|part| !block.bytes().contains(&part.start))
        };
        let mut blocks: Vec<_> =
            context.heap().blocks_from(0).filter(is_live).filter(is_whole).chain(&pooled).copied().collect();
        blocks.sort_by_key(|block| block.start);
        let states = vec![State::Lost; blocks.len()];
        Self { roots, context, pages: context.memory().touched_pages(), blocks, states }
    }

    /// Returns each live block with its state, the oldest first.
    fn run(mut self) -> Vec<(Block, State)> {
        let mut found: Vec<_> = self.roots.registers.iter().filter_map(|&value| self.block_at(value)).collect();
        let ends = std::iter::once(0).chain(self.blocks.iter().map(|block| block.bytes().end));
        let starts = self.blocks.iter().map(|block| block.start).chain([u64::MAX]);
        for (start, end) in ends.zip(starts) {
            self.scan(start..end, &mut found);
        }
        self.mark(found, State::Reachable, None);

        let mut by_age: Vec<_> = (0..self.blocks.len()).collect();
        by_age.sort_by_key(|&index| self.blocks[index].allocated.time);
        // Of a cycle that is lost as a whole, the oldest block stands for the rest.
        for &index in &by_age {
            if self.states[index] == State::Lost {
                let mut found = Vec::new();
                self.scan(self.blocks[index].bytes(), &mut found);
                self.mark(found, State::Indirect, Some(index));
            }
        }
        by_age.into_iter().map(|index| (self.blocks[index], self.states[index])).collect()
    }

    /// Gives a state to the lost blocks among `found`, and to all that those lead to, except for `spared`.
    fn mark(&mut self, mut found: Vec<usize>, state: State, spared: Option<usize>) {
        while let Some(index) = found.pop() {
            if self.states[index] == State::Lost && Some(index) != spared {
                self.states[index] = state;
                self.scan(self.blocks[index].bytes(), &mut found);
            }
        }
    }

    /// Adds to `found` the lost blocks that the defined words among some bytes point at.
    fn scan(&self, bytes: Range<u64>, found: &mut Vec<usize>) {
        let word_bytes = self.roots.word_bytes;
        let first_page = self.pages.partition_point(|page| page.saturating_add(PAGE as u64) <= bytes.start);
        for &page in self.pages[first_page..].iter().take_while(|&&page| page < bytes.end) {
            let start = page.max(bytes.start).next_multiple_of(word_bytes);
            let end = span(page, PAGE as u64).end.min(bytes.end) / word_bytes * word_bytes;
            for address in (start..end).step_by(word_bytes as usize) {
                if self.context.memory().is_free_of(address, Marks::UNWRITTEN | Marks::NO_READ)
                    && let Some(value) = (self.roots.read_word)(address)
                    && let Some(index) = self.block_at(value)
                    && self.states[index] == State::Lost
                    && !self.is_allocators_link(address, value, &self.blocks[index])
                {
                    found.push(index);
                }
            }
        }
    }

    /// Returns the index of the block that a pointer leads into. A block of no bytes still has its start.
    fn block_at(&self, pointer: u64) -> Option<usize> {
        let index = self.blocks.partition_point(|block| block.start <= pointer).checked_sub(1)?;
        let block = &self.blocks[index];
        (pointer - block.start < block.size.max(1)).then_some(index)
    }

    /// Says whether a pointer is glibc's, to the header of the free chunk after a block. That header starts in the
    /// block's last word.
    fn is_allocators_link(&self, address: u64, pointer: u64, block: &Block) -> bool {
        let data = self.context.program().object_at(address).and_then(|object| object.allocator_data.as_ref());
        data.is_some_and(|data| data.contains(&address))
            && pointer != block.start
            && block.bytes().end - pointer <= self.roots.word_bytes
    }
}
