//! The `out-of-bounds`, `read-only` and `use-after-free` checks: accesses to bytes that shadow memory forbids, or that
//! the machine refuses.
//!
//! This check only reads the marks. It must not know who has set them, or any other check.

use kscript_machine::observe::Happening;
use kscript_machine::{Access, Fault, System};

use crate::context::Context;
use crate::events::{Check, Event, MemoryAccess, Shape};
use crate::guest::bytes::span;
use crate::report::{Draft, Kind, Kinds, Problem, Reporter, Style};
use crate::shadow::{Coverage, Marks, Obstacle};

/// A larger access that faults is not searched for its first wrong byte, since that could take very long.
const MAX_SEARCHED: u64 = 64 << 20;

/// The check for forbidden accesses. It needs no state beyond the shared marks.
pub struct BoundsCheck;

impl Check for BoundsCheck {
    fn new(_: &Context, _: Kinds) -> Self {
        Self
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        match event {
            Event::Happening(system, Happening::Fault(fault)) => check_fault(system, fault, context, reporter),
            Event::Inaccessible { address, size } => {
                let access =
                    MemoryAccess::new(context.frame(), Access::Read, span(address, 1), Style::Bulk, Shape::Bytes);
                report_byte(&access, address, size, context, reporter);
            }
            Event::Happening(system, Happening::BadPointer(fault)) => {
                let kind =
                    if is_write_to_constant(system, fault, context) { Kind::ReadOnly } else { Kind::OutOfBounds };
                reporter.report(context, Draft::new(kind, Problem::BadPointer(fault.clone())));
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn check_access(
        &mut self,
        access: &MemoryAccess,
        found: Coverage,
        context: &Context,
        reporter: &mut Reporter,
    ) -> bool {
        found.marks.has_any(Marks::forbidding(access.access)) && check_marked_access(access, context, reporter)
    }
}

/// Reports an access that has a forbidden byte, unless it is one of those that may. Says whether it is wrong.
#[cold]
fn check_marked_access(access: &MemoryAccess, context: &Context, reporter: &mut Reporter) -> bool {
    // The allocator keeps its records in the bytes that are forbidden to everyone else.
    if context.frame().is_in_allocator && access.style != Style::Free {
        return false;
    }
    if context.frame().is_nameless && access.access == Access::Read {
        return false;
    }
    let is_readable = |address| context.memory().is_free_of(address, Marks::NO_READ);
    if matches!(access.shape, Shape::Scalar { may_overhang: true, .. }) && access.bytes.clone().any(is_readable) {
        return false;
    }
    let Some(Obstacle::Forbidden(address)) = context.memory().first_obstacle(access.access, access.bytes.clone())
    else {
        return false;
    };
    // The machine will refuse this write. It is no mistake if the program handles the signal, or is meant to die.
    if access.access == Access::Write && context.space().protected.contains(&address) {
        return false;
    }
    report_byte(access, address, access.size(), context, reporter);
    true
}

/// Reports an access that the machine has refused.
fn check_fault(system: &System, fault: &Fault, context: &Context, reporter: &mut Reporter) {
    let (cause, style) = match fault {
        Fault::Transfer(cause) => (&**cause, Style::Transfer { tag: 0 }),
        _ => (fault, Style::Bulk),
    };
    let kind = match *cause {
        Fault::Unmapped { access: Access::Execute, .. } | Fault::Protected { access: Access::Execute, .. } => return,
        Fault::Unmapped { access, address, size } => {
            // The access may have left its object before it reached unmapped memory, and that byte says more.
            let access = MemoryAccess::new(context.frame(), access, span(address.0, size), style, Shape::Bytes);
            if size <= MAX_SEARCHED
                && !context.frame().is_in_allocator
                && let Some(obstacle) = context.memory().first_obstacle(access.access, access.bytes.clone())
            {
                let (Obstacle::Forbidden(address) | Obstacle::Unmapped(address)) = obstacle;
                return report_byte(&access, address, size, context, reporter);
            }
            Kind::OutOfBounds
        }
        Fault::Protected { access: Access::Write, address, size }
            if context.space().protected.contains(&address.0)
                && context.memory().is_free_of(address.0, Marks::NO_READ) =>
        {
            let access = MemoryAccess::new(context.frame(), Access::Write, span(address.0, size), style, Shape::Bytes);
            return report_byte(&access, address.0, size, context, reporter);
        }
        Fault::Protected { .. } if is_write_to_constant(system, cause, context) => Kind::ReadOnly,
        Fault::Protected { .. } => Kind::OutOfBounds,
        _ => return,
    };
    reporter.report(context, Draft::new(kind, Problem::Fault(fault.clone())));
}

/// Says whether a fault is that of a write to memory which may be read.
fn is_write_to_constant(system: &System, fault: &Fault, context: &Context) -> bool {
    matches!(*fault, Fault::Protected { access: Access::Write, address, .. } if system.read(context.now().core, address, &mut [0]).is_ok())
}

/// Reports an access of `size` bytes whose first wrong byte is at `address`.
fn report_byte(access: &MemoryAccess, address: u64, size: u64, context: &Context, reporter: &mut Reporter) {
    let block = context.block_near(address);
    let freed_block = block.filter(|block| block.freed.is_some() && block.bytes().contains(&address));
    let kind = if freed_block.is_some() {
        Kind::UseAfterFree
    } else if context.memory().is_free_of(address, Marks::NO_READ) && !context.buffers().is_slack_or_gap(address) {
        Kind::ReadOnly
    } else {
        Kind::OutOfBounds
    };
    let problem = Problem::Forbidden { access: access.access, address, size, style: access.style };
    let other_place = freed_block.map_or(0, |block| block.free_place);
    reporter.report(context, Draft { other_place, ..Draft::about(kind, problem, context, address, block) });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Purpose;
    use crate::guest::testing::{Checked, DATA, buffer};

    #[test]
    fn a_store_to_an_input_is_reported_at_its_first_forbidden_byte() {
        let code = [
            0x0005_2583, // lw a1, 0(a0)
            0xfeb5_3e23, // sd a1, -4(a0)
            0x0000_8067, // ret
        ];
        let reports = Checked::new(&code).with_note(buffer(Purpose::Input, 16, None)).reports();
        assert_eq!(reports.iter().map(|report| report.kind).collect::<Vec<_>>(), [Kind::ReadOnly]);
        assert!(matches!(reports[0].problem, Problem::Forbidden { access: Access::Write, address: DATA, size: 8, .. }));
    }

    #[test]
    fn an_aligned_word_may_overhang_a_block_and_a_byte_may_not() {
        let code = [
            0x0000_8413, // mv s0, ra
            0x0405_0593, // addi a1, a0, 64
            0x0050_0513, // li a0, 5
            0x0100_00ef, // jal malloc
            0x0005_3583, // ld a1, 0(a0)
            0x0055_0583, // lb a1, 5(a0)
            0x0004_0067, // jr s0
            0x0005_8513, // malloc: mv a0, a1
            0x0000_8067, // ret
        ];
        assert_eq!(Checked::new(&code).with_function(7, "malloc").findings(), [(Kind::OutOfBounds, 7)]);
    }

    #[test]
    fn a_fault_is_a_finding_too() {
        let code = [
            0x0000_2583, // lw a1, 0(zero)
        ];
        assert_eq!(Checked::new(&code).findings(), [(Kind::OutOfBounds, 0)]);
    }
}
