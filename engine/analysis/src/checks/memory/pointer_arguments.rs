//! The `bad-free` and `overlap` checks: a call is given pointers that its contract forbids.
//!
//! A deallocator must get the start of a block from its own family, and a copy must not overlap itself. Both are judged
//! at the call, from its arguments alone. This check must not know any other.

use std::ops::Range;

use kscript_isa::abi::A0;
use kscript_machine::observe::{Happening, View};
use kscript_machine::{CoreId, Transfer};
use rustc_hash::FxHashMap;

use crate::calls::PendingCall;
use crate::context::Context;
use crate::events::{Call, Check, Event};
use crate::guest::bytes::span;
use crate::guest::registers::{arguments, unsigned};
use crate::program::{Family, Operators, Role, StringFunction};
use crate::report::{Draft, Kind, Kinds, Problem, Reporter, Shortfall};

/// A call of `delete` or `delete[]` that has not returned. Those that it calls in turn are part of it.
#[derive(Clone, Copy)]
struct DeleteCall {
    family: Family,
    is_reported: bool,
}

/// The check of the pointers that deallocators and copies are given.
pub struct PointerArgumentsCheck {
    is_wanted: bool,

    /// The reason why a suspect `free` could not be judged, once there has been one.
    shortfall: Option<Shortfall>,
    /// The cores that are in a call of `delete`.
    delete_calls: FxHashMap<CoreId, PendingCall<DeleteCall>>,
}

impl Check for PointerArgumentsCheck {
    fn new(_: &Context, wanted: Kinds) -> Self {
        Self { is_wanted: wanted.has(Kind::BadFree), shortfall: None, delete_calls: FxHashMap::default() }
    }

    fn shortfall(&self) -> Option<Shortfall> {
        self.shortfall
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        match event {
            Event::Call(call) => self.check_call(call, context, reporter),
            Event::Return(_) if !self.delete_calls.is_empty() => self.follow_return(context),
            Event::BadPoolFree(pointer)
                if context
                    .space()
                    .pools
                    .blocks()
                    .block_starting_at(pointer)
                    .is_none_or(|block| block.freed.is_none()) =>
            {
                report_never_allocated(pointer, Family::Pool, context, reporter)
            }
            Event::Happening(_, Happening::Transfer(transfer)) if reporter.wants(Kind::Overlap) => {
                report_overlap(transfer_overlap(transfer), true, context, reporter);
            }
            Event::CoreStarted(core) | Event::CoreKilled(core) => {
                self.delete_calls.remove(&core);
            }
            _ => {}
        }
    }
}

impl PointerArgumentsCheck {
    fn check_call(&mut self, call: &Call, context: &Context, reporter: &mut Reporter) {
        let core = context.now().core;
        let open_delete = || self.delete_calls.get(&core).and_then(PendingCall::get).copied();
        match call.role {
            Role::Delete(family) if self.follows_families(context) && open_delete().is_none() => {
                let is_reported = self.check_family(unsigned(call.view, A0), family, context, reporter);
                self.delete_calls
                    .entry(core)
                    .or_default()
                    .begin(context.calls().depth(), DeleteCall { family, is_reported });
            }
            Role::Allocator { function, first_argument } if self.is_wanted && function.frees() => {
                let pointer = unsigned(call.view, first_argument);
                match open_delete() {
                    Some(DeleteCall { family, is_reported: false }) => {
                        self.check_allocated(pointer, family, context, reporter)
                    }
                    None if call.caller.is_user_code
                        && !self.check_family(pointer, Family::Malloc, context, reporter) =>
                    {
                        self.check_allocated(pointer, Family::Malloc, context, reporter);
                    }
                    // What a library frees for itself is taken to be right.
                    _ => {}
                }
            }
            // One string function may call another on bytes that it knows to be safe, as `memmove` calls `memcpy`.
            Role::String(function)
                if call.caller.acts_for_user && call.caller.string_depth == 0 && reporter.wants(Kind::Overlap) =>
            {
                report_overlap(copy_overlap(call.view, function), false, context, reporter);
            }
            _ => {}
        }
    }

    /// Says whether the families must match. A program that replaces C++'s operators decides for itself what does.
    fn follows_families(&self, context: &Context) -> bool {
        self.is_wanted && context.program().operators() != Operators::Replaced
    }

    fn follow_return(&mut self, context: &Context) {
        let core = context.now().core;
        if self.delete_calls.get_mut(&core).and_then(|it| it.take_if_returned(context.calls().depth())).is_some() {
            self.delete_calls.remove(&core);
        }
    }

    /// Reports a pointer into a live block of another family than the one that frees it, and says whether it is one.
    fn check_family(&mut self, pointer: u64, freed_by: Family, context: &Context, reporter: &mut Reporter) -> bool {
        // An array of objects with destructors starts after its length, a few bytes into its block.
        let block = context.heap().block_starting_at(pointer).or_else(|| context.heap().block_containing(pointer));
        let Some(block) = block.filter(|block| self.follows_families(context) && block.freed.is_none()) else {
            return false;
        };
        let allocated_by = block.family;
        if allocated_by == freed_by {
            return false;
        }
        if context.program().operators() == Operators::Unknown {
            self.shortfall = Some(Shortfall::UnknownOperators);
        } else {
            let problem = Problem::WrongFamily { allocated_by, freed_by };
            reporter.report(context, Draft::about(Kind::BadFree, problem, context, pointer, Some(block)));
        }
        true
    }

    /// Reports a pointer that is freed, but is neither null nor the start of a block.
    fn check_allocated(&mut self, pointer: u64, freed_by: Family, context: &Context, reporter: &mut Reporter) {
        if pointer == 0 || context.heap().block_starting_at(pointer).is_some() {
            return;
        }
        if context.may_be_unseen_block(pointer) {
            return;
        }
        if context.program().may_inline_allocator() {
            self.shortfall = Some(Shortfall::UnseenAllocation);
        } else {
            report_never_allocated(pointer, freed_by, context, reporter);
        }
    }
}

fn report_never_allocated(pointer: u64, freed_by: Family, context: &Context, reporter: &mut Reporter) {
    let problem = Problem::NeverAllocated { address: pointer, freed_by };
    reporter.report(context, Draft::about(Kind::BadFree, problem, context, pointer, context.block_containing(pointer)));
}

fn report_overlap(first_shared_byte: Option<u64>, is_transfer: bool, context: &Context, reporter: &mut Reporter) {
    if let Some(address) = first_shared_byte {
        let block = context.heap().block_containing(address);
        reporter.report(
            context,
            Draft::about(Kind::Overlap, Problem::Overlap { address, is_transfer }, context, address, block),
        );
    }
}

/// Returns the first byte that is in both the source and the destination of a call, if the function forbids that.
fn copy_overlap(view: &View, function: StringFunction) -> Option<u64> {
    let peek = view.byte_reader();
    let [destination, source] = function.disjoint_bytes(arguments(view, A0), &peek)?;
    first_shared_byte(&destination, &source)
}

/// Returns a byte that a transfer both reads and writes. Rows that only lie between each other share none.
fn transfer_overlap(transfer: &Transfer) -> Option<u64> {
    let mut source_rows: Vec<_> = transfer.each_row().map(|(_, from)| span(from, transfer.row_bytes)).collect();
    source_rows.sort_unstable_by_key(|row| row.start);
    transfer.each_row().find_map(|(to, _)| {
        let first_ending_later = source_rows.get(source_rows.partition_point(|row| row.end <= to))?;
        first_shared_byte(&span(to, transfer.row_bytes), first_ending_later)
    })
}

fn first_shared_byte(a: &Range<u64>, b: &Range<u64>) -> Option<u64> {
    let start = a.start.max(b.start);
    (start < a.end.min(b.end)).then_some(start)
}

#[cfg(test)]
mod tests {
    use kscript_machine::Time;

    use super::*;
    use crate::guest::testing::{Checked, DATA};

    #[test]
    fn only_null_and_the_start_of_a_block_may_be_freed() {
        let code = [
            0x0000_8413, // mv s0, ra
            0x0405_0593, // addi a1, a0, 64
            0x0100_0513, // li a0, 16
            0x0200_00ef, // jal malloc
            0x0085_8513, // addi a0, a1, 8
            0x0200_00ef, // jal free
            0x0000_0513, // li a0, 0
            0x0180_00ef, // jal free
            0x0005_8513, // mv a0, a1
            0x0100_00ef, // jal free
            0x0004_0067, // jr s0
            0x0005_8513, // malloc: mv a0, a1
            0x0000_8067, // ret
            0x0000_8067, // free: ret
        ];
        let reports = Checked::new(&code).with_function(11, "malloc").with_function(13, "free").reports();
        let [report] = &reports[..] else { panic!("{reports:?}") };
        assert!(matches!(report.problem, Problem::NeverAllocated { address, .. } if address == DATA + 72));
    }

    #[test]
    fn memcpy_may_copy_onto_itself_or_up_to_its_source_but_no_further() {
        let code = [
            0x0000_8413, // mv s0, ra
            0x0080_0613, // li a2, 8
            0x0005_0593, // mv a1, a0
            0x0180_00ef, // jal memcpy
            0x0085_0593, // addi a1, a0, 8
            0x0100_00ef, // jal memcpy
            0x0075_0593, // addi a1, a0, 7
            0x0080_00ef, // jal memcpy
            0x0004_0067, // jr s0
            0x0000_8067, // memcpy: ret
        ];
        assert_eq!(Checked::new(&code).with_function(9, "memcpy").findings(), [(Kind::Overlap, 9)]);
        assert_eq!(Checked::new(&code).with_function(9, "memmove").findings(), []);
    }

    #[test]
    fn a_transfer_may_write_between_the_rows_that_it_reads() {
        let overlap = |to, row_bytes| {
            let (core, started) = (CoreId(0), Time(0));
            let (from, from_stride, to_stride) = (1032, -16_i64 as u64, 16);
            transfer_overlap(&Transfer {
                core,
                pc: 0,
                started,
                tag: 0,
                to,
                to_stride,
                from,
                from_stride,
                row_bytes,
                rows: 3,
            })
        };
        assert_eq!(overlap(1008, 8), None);
        assert_eq!(overlap(1008, 9), Some(1008));
        assert_eq!(overlap(961, 8), Some(1000));
    }
}
