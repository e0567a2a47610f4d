//! Watches the program's own allocator, and marks the blocks that it hands out and takes back.
//!
//! It does not change where the allocator puts anything. It must not know any allocator's data structures.

use kscript_isa::abi::A0;
use kscript_machine::Access;
use kscript_machine::observe::View;

use crate::calls::Frame;
use crate::checker::monitor::Monitor;
use crate::context::{Block, Phase};
use crate::guest::Moment;
use crate::guest::bytes::span;
use crate::guest::registers::{arguments, unsigned};
use crate::program::{AllocatorFunction, Family};
use crate::report::Style;
use crate::shadow::Marks;

/// A `free` counts as a write of at most this many bytes of its block, which may race with another core.
const MAX_BYTES_WRITTEN_BY_FREE: u64 = 64 << 10;

/// Beside blocks that are not known, only this many bytes on each side of one are sure to be the allocator's.
const NARROW_RED_ZONE: u64 = 4;

/// A call of the allocator that has not returned.
#[derive(Clone)]
pub(super) struct AllocatorCall {
    function: AllocatorFunction,
    arguments: [u64; 3],
    at: Moment,
    place: u64,
    /// The live block that `free` or `realloc` was given, as it was before the call.
    old_block: Option<Block>,
    /// Whether the allocator is a library's, which keeps its records between the blocks. A user's may pack them
    /// tightly.
    has_red_zones: bool,
    is_from_user_code: bool,
    family: Family,
}

impl AllocatorCall {
    /// Notes the entry of one of the allocator's functions, and frees the block that it is given.
    pub fn begin(
        view: &View,
        function: AllocatorFunction,
        first_argument: u8,
        caller: &Frame,
        monitor: &mut Monitor,
    ) -> Self {
        let context = monitor.context();
        let arguments = arguments(view, first_argument);
        let (at, place) = (context.now(), context.place());
        let has_red_zones = !context.frame().is_user_code;
        let old_block =
            context.heap().block_starting_at(arguments[0]).filter(|it| function.frees() && it.freed.is_none());
        if let Some(block) = old_block {
            if context.is_concurrent() {
                monitor.check_bytes(
                    Access::Write,
                    span(block.start, block.size.min(MAX_BYTES_WRITTEN_BY_FREE)),
                    Style::Free,
                );
            }
            monitor.context_mut().space_mut().pools.forget_blocks_in(block.bytes());
            monitor.context_mut().heap_mut().update(Block { freed: Some(at), free_place: place, ..block });
            // `realloc` has yet to copy the block, with its taint.
            if function == AllocatorFunction::Free {
                monitor.reuse(block.bytes(), Marks::NO_ACCESS);
            }
        }
        Self {
            function,
            arguments,
            at,
            place,
            old_block,
            has_red_zones,
            is_from_user_code: caller.is_user_code,
            family: caller.family.unwrap_or(Family::Malloc),
        }
    }

    /// Notes the return of the call, and marks the block that it has made.
    pub fn end(self, view: &View, monitor: &mut Monitor) {
        let [first, second, third] = self.arguments;
        let result = unsigned(view, A0);
        let (start, size) = match self.function {
            AllocatorFunction::Malloc => (result, first),
            AllocatorFunction::Calloc => (result, first.saturating_mul(second)),
            AllocatorFunction::Realloc | AllocatorFunction::AlignedAlloc => (result, second),
            AllocatorFunction::PosixMemalign if result == 0 => {
                (view.peek(first, view.xlen().bytes()).unwrap_or(0), third)
            }
            AllocatorFunction::UsableSize => return grow_to_usable_size(first, result, monitor),
            AllocatorFunction::PosixMemalign | AllocatorFunction::Free | AllocatorFunction::Housekeeping => return,
        };
        if let Some(old) = self.old_block {
            self.release_old_block(old, start, size, monitor);
        }
        // A broken allocator may return anything.
        let last_byte = start.checked_add(size.max(1)).map(|end| end - 1);
        if start != 0 && last_byte.is_some_and(|last| view.peek(last, 1).is_some()) {
            self.add_block(start, size, monitor);
        }
    }

    /// Forbids what `realloc` has not kept of its old block, or brings that block back to life if the call has failed.
    fn release_old_block(&self, old: Block, start: u64, size: u64, monitor: &mut Monitor) {
        let heap = monitor.context_mut().heap_mut();
        if start == 0 && size != 0 {
            return heap.update(old);
        }
        // Another thread may have been given the memory already.
        if heap.block_starting_at(old.start).is_none_or(|block| block.freed != Some(self.at)) {
            return;
        }
        // The block may have stayed in place, or have grown downwards over its old place.
        let first_released = if start <= old.start { old.start.max(start.saturating_add(size)) } else { old.start };
        monitor.reuse(first_released..old.bytes().end, Marks::NO_ACCESS);
    }

    fn add_block(&self, start: u64, size: u64, monitor: &mut Monitor) {
        let Self { at: allocated, place, is_from_user_code: is_users, family, .. } = *self;
        let block = Block { start, size, allocated, freed: None, place, free_place: 0, is_users, family };
        let mut with_red_zones = monitor.context_mut().heap_mut().insert(block);
        let is_late = monitor.context().space().phase == Phase::CheckedLate;
        if is_late {
            let narrow = start.saturating_sub(NARROW_RED_ZONE)..block.bytes().end.saturating_add(NARROW_RED_ZONE);
            with_red_zones = with_red_zones.start.max(narrow.start)..with_red_zones.end.min(narrow.end);
        }
        monitor.reporter_mut().forget_overruns_into(with_red_zones.clone());
        // The bytes that `realloc` has copied keep their taint.
        let copied = self.old_block.map_or(0, |old| old.size.min(size));
        if self.old_block.is_some_and(|old| old.start != start) {
            monitor.edit_marks(span(start, copied), Marks::NO_ACCESS, Marks::NONE);
        }
        let copies_unseen_block = is_late
            && self.function == AllocatorFunction::Realloc
            && self.old_block.is_none()
            && self.arguments[0] != 0;
        let marks = if self.function == AllocatorFunction::Calloc || copies_unseen_block {
            Marks::NONE
        } else {
            Marks::UNWRITTEN
        };
        monitor.reuse(start + copied..start + size, marks);
        if self.has_red_zones {
            for red_zone in [with_red_zones.start..start, start + size..with_red_zones.end] {
                monitor.edit_marks(red_zone, Marks::TAINTED, Marks::NO_ACCESS);
            }
        }
    }
}

/// Makes a block as large as `malloc_usable_size` has said, since the program may now use all of that.
fn grow_to_usable_size(start: u64, usable_size: u64, monitor: &mut Monitor) {
    let heap = monitor.context_mut().heap_mut();
    if let Some(old) = heap.block_starting_at(start).filter(|block| block.size < usable_size) {
        let grown = Block { size: usable_size, ..old };
        heap.update(grown);
        monitor.reuse(old.bytes().end..grown.bytes().end, Marks::UNWRITTEN);
    }
}
