//! The part of the `use-after-free` check that finds a block which is freed twice.
//!
//! Accesses to a freed block are the bounds check's business. This check must not know any other.

use crate::context::{Context, Heap};
use crate::events::{Check, Event};
use crate::guest::registers::unsigned;
use crate::program::Role;
use crate::report::{Draft, Kind, Kinds, Problem, Reporter};

/// The check for a second `free`. It needs no state beyond the shared heap.
pub struct HeapCheck;

impl Check for HeapCheck {
    fn new(_: &Context, _: Kinds) -> Self {
        Self
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        if let Event::Call(call) = event
            && let Role::Allocator { function, first_argument } = call.role
            && function.frees()
        {
            check_free(unsigned(call.view, first_argument), context.heap(), context, reporter);
        } else if let Event::BadPoolFree(pointer) = event {
            check_free(pointer, context.space().pools.blocks(), context, reporter);
        }
    }
}

fn check_free(pointer: u64, heap: &Heap, context: &Context, reporter: &mut Reporter) {
    if let Some(block) = heap.block_starting_at(pointer)
        && block.freed.is_some()
    {
        let draft = Draft::about(Kind::UseAfterFree, Problem::FreedAgain, context, pointer, Some(block));
        reporter.report(context, Draft { other_place: block.free_place, ..draft });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::testing::Checked;

    #[test]
    fn the_second_free_of_a_block_is_reported() {
        let code = [
            0x0000_8413, // mv s0, ra
            0x0405_0593, // addi a1, a0, 64
            0x0080_0513, // li a0, 8
            0x0140_00ef, // jal malloc
            0x0180_00ef, // jal free
            0x0005_8513, // mv a0, a1
            0x0100_00ef, // jal free
            0x0004_0067, // jr s0
            0x0005_8513, // malloc: mv a0, a1
            0x0000_8067, // ret
            0x0000_8067, // free: ret
        ];
        let reports = Checked::new(&code).with_function(8, "malloc").with_function(10, "free").reports();
        let [report] = &reports[..] else { panic!("{reports:?}") };
        assert!(matches!(report.problem, Problem::FreedAgain));
        assert_eq!((report.block.unwrap().freed.unwrap().time.0, report.at.time.0), (6, 9));
    }
}
