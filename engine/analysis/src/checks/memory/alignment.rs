//! The `misaligned` check: vector accesses off their elements' alignment, and the atomics and transfers that the
//! machine refuses for theirs.
//!
//! A misaligned scalar is legal, and is never reported. This check must not know any other.

use kscript_machine::Fault;
use kscript_machine::observe::Happening;

use crate::context::Context;
use crate::events::{Check, Event, MemoryAccess, Shape};
use crate::report::{Draft, Kind, Kinds, Problem, Reporter};
use crate::shadow::Coverage;

/// The check for misaligned accesses. It needs no state.
pub struct AlignmentCheck;

impl Check for AlignmentCheck {
    fn new(_: &Context, _: Kinds) -> Self {
        Self
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        if let Event::Happening(_, Happening::Fault(fault)) = event
            && is_misalignment(fault)
        {
            reporter.report(context, Draft::new(Kind::Misaligned, Problem::Fault(fault.clone())));
        }
    }

    #[inline(always)]
    fn check_access(&mut self, access: &MemoryAccess, _: Coverage, context: &Context, reporter: &mut Reporter) -> bool {
        if let Shape::Lanes { element_bytes } = access.shape
            && access.bytes.start & (element_bytes - 1) != 0
        {
            report_lanes(access, element_bytes, context, reporter);
        }
        // The simulator carries the access out all the same, so the values that it moves are right.
        false
    }
}

fn is_misalignment(fault: &Fault) -> bool {
    match fault {
        Fault::Transfer(cause) => is_misalignment(cause),
        _ => matches!(fault, Fault::MisalignedAtomic { .. } | Fault::MisalignedTransfer { .. }),
    }
}

#[cold]
fn report_lanes(access: &MemoryAccess, element_bytes: u64, context: &Context, reporter: &mut Reporter) {
    let address = access.bytes.start;
    let problem = Problem::Misaligned { access: access.access, address, size: element_bytes };
    let block = context.block_near(address);
    reporter.report(context, Draft::about(Kind::Misaligned, problem, context, address, block));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::testing::Checked;

    #[test]
    fn a_vector_must_be_aligned_to_its_elements_and_a_scalar_need_not_be() {
        let code = [
            0x0025_0513, // addi a0, a0, 2
            0x0005_2583, // lw a1, 0(a0)
            0xc082_7057, // vsetivli zero, 4, e16, m1, tu, mu
            0x0205_5087, // vle16.v v1, (a0)
            0x0205_6107, // vle32.v v2, (a0)
            0x0000_8067, // ret
        ];
        assert_eq!(Checked::new(&code).findings(), [(Kind::Misaligned, 4)]);
    }
}
