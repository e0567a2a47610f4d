//! Watches the program's own allocator, without changing where it puts anything.

use std::collections::BTreeMap;
use std::ops::Range;

use kscript_machine::Access;
use kscript_machine::observe::View;

use crate::program::Job;
use crate::registers::A0;
use crate::shadow::{mark, span};
use crate::{Checker, Kind, Moment, Problem, Style};

/// A library's allocator keeps its own records beside each block. This much on each side is out of bounds, unless
/// another block is there.
const MARGIN: u64 = 16;
/// How far from a block an address is still told by it.
const NEAR: u64 = 4096;
/// How much of a block a `free` is checked for races on.
const FREE_REACH: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub start: u64,
    pub size: u64,
    pub allocated: Moment,
    pub freed: Option<Moment>,
    /// The places of its allocation and of its `free`, each with the user's calls that led there.
    pub(crate) place: u64,
    pub(crate) free_place: u64,
    /// Whether the user's code asked for it, and not a library.
    is_users: bool,
}

impl Block {
    pub fn bytes(&self) -> Range<u64> {
        span(self.start, self.size)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Request {
    job: Job,
    arguments: [u64; 3],
    at: Moment,
    place: u64,
    /// The block that `realloc` was given.
    old: Option<Block>,
    has_margins: bool,
    is_users: bool,
}

/// The live blocks, and the freed ones whose memory has not been used again.
#[derive(Default)]
pub(crate) struct Heap(BTreeMap<u64, Block>);

impl Heap {
    /// The block that an address is in, or has most likely overrun.
    pub fn near(&self, address: u64) -> Option<Block> {
        let before = self
            .0
            .range(..=address)
            .next_back()
            .map(|(_, block)| (address.saturating_add(1).saturating_sub(block.bytes().end), block));
        let after = self.0.range(address..).next().map(|(start, block)| ((start - address).saturating_mul(4), block));
        let near = before.into_iter().chain(after).filter(|(distance, _)| *distance < NEAR);
        near.min_by_key(|(distance, block)| (*distance > 0 && !block.is_users, *distance)).map(|(_, block)| *block)
    }

    /// The block that holds it.
    pub fn around(&self, address: u64) -> Option<Block> {
        self.near(address).filter(|block| block.bytes().contains(&address))
    }

    /// Gives the room that it has: its own bytes, and the margins up to its live neighbours.
    fn insert(&mut self, block: Block) -> Range<u64> {
        let Range { start, end } = block.bytes();
        let covered =
            self.0.range(..end.max(start + 1)).rev().take_while(|(at, old)| **at >= start || old.bytes().end > start);
        covered.map(|(at, _)| *at).collect::<Vec<_>>().iter().for_each(|at| _ = self.0.remove(at));
        let before = self.0.range(..start).next_back().map_or(0, |(_, old)| old.bytes().end);
        let after = self.0.range(start..).next().map_or(u64::MAX, |(at, _)| *at);
        self.0.insert(start, block);
        start.saturating_sub(MARGIN / 2).max(before)..end.saturating_add(MARGIN).min(after)
    }
}

impl Checker {
    pub(crate) fn begin_request(&mut self, view: &View, job: Job, first: u8, is_users: bool) -> Request {
        let arguments = [0, 1, 2].map(|index| view.xlen().unsigned(view.x(first + index)));
        let place = self.thread.calls.place(self.pc);
        let mut old = self.heap.0.get(&arguments[0]).copied().filter(|_| matches!(job, Job::Free | Job::Realloc));
        if let Some(block) = old.take_if(|block| block.freed.is_some()) {
            self.report(Kind::UseAfterFree, Problem::FreedAgain, Some(block));
        } else if let Some(block) = old {
            if self.races.is_shared {
                self.touch(self.side(Access::Write, Style::Free), span(block.start, block.size.min(FREE_REACH)), false);
            }
            self.heap.0.insert(block.start, Block { freed: Some(self.now), free_place: place, ..block });
            // `realloc` has yet to copy it.
            if job == Job::Free {
                self.shadow.lay(block.bytes(), mark::NO_ACCESS);
            }
        }
        Request { job, arguments, at: self.now, place, old, has_margins: !self.thread.calls.top().is_own, is_users }
    }

    pub(crate) fn end_request(
        &mut self,
        view: &View,
        Request { job, arguments, at, place, old, has_margins, is_users }: Request,
    ) {
        let ([first, second, third], result) = (arguments, view.xlen().unsigned(view.x(A0)));
        self.thread.scalars.clear(A0.into());
        let (start, size) = match job {
            Job::Malloc => (result, first),
            Job::Calloc => (result, first.saturating_mul(second)),
            Job::Realloc | Job::Aligned => (result, second),
            Job::PosixAligned if result == 0 => (view.peek(first, view.xlen().bytes()).unwrap_or(0), third),
            Job::UsableSize if let Some(block) = self.heap.0.get_mut(&first).filter(|block| block.size < result) => {
                let more = first.saturating_add(std::mem::replace(&mut block.size, result))..block.bytes().end;
                return self.shadow.lay(more, mark::FRESH);
            }
            _ => return,
        };
        if let Some(old) = old {
            if start == 0 && size != 0 {
                self.heap.0.insert(old.start, old);
            } else if self.heap.0.get(&old.start).is_some_and(|block| block.freed == Some(at)) {
                let kept = if start == old.start { size } else { 0 };
                // A block may have grown downwards, over its old place.
                let from = if start < old.start {
                    old.start.max(start.saturating_add(size))
                } else {
                    old.start.saturating_add(kept)
                };
                self.shadow.lay(from..old.bytes().end, mark::NO_ACCESS);
            }
        }
        if start == 0
            || start.checked_add(size.max(1)).is_none()
            || view.peek(start + size.saturating_sub(1), 1).is_none()
        {
            return;
        }
        let room = self.heap.insert(Block { start, size, allocated: at, freed: None, place, free_place: 0, is_users });
        self.overruns.forget(room.clone());
        let kept = old.map_or(0, |old| old.size.min(size));
        if old.is_some_and(|old| old.start != start) {
            self.shadow.edit(span(start, kept), mark::NO_ACCESS, 0);
        }
        self.shadow.lay(start + kept..start + size, if job == Job::Calloc { 0 } else { mark::FRESH });
        if has_margins {
            [room.start..start, start + size..room.end]
                .into_iter()
                .for_each(|margin| self.shadow.edit(margin, mark::SUSPECT, mark::NO_ACCESS));
        }
    }
}
