//! The `uninitialized` check: decides which uses of undefined values are the user's mistakes, and reports them.
//!
//! A value that was read from past the end of an object is reported as `out-of-bounds` instead, and one from a register
//! that a call was free to change as `abi`. This check must not know how undefined bits flow to their uses, or any
//! other check.

use kscript_isa::abi::A0;
use kscript_machine::{CoreId, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::Context;
use crate::events::{Check, Event, Return, TaintedUse};
use crate::guest::Moment;
use crate::guest::registers::Slot;
use crate::report::{Draft, Kind, Kinds, Problem, Reporter, Use};
use crate::shadow::{Cause, Origin, Plane};

/// The limit bounds the memory for origins that have been reported in a library.
const MAX_REMEMBERED_ORIGINS: usize = 1 << 20;

/// An undefined result that the user's code has returned to a library, as `main` may.
struct UndefinedResult {
    origin: Origin,
    /// The path of the library call that received the result.
    path: u64,
    returned_at: Time,
}

/// The check for uses of undefined values, with what it needs to report each mistake once and at its own line.
#[derive(Default)]
pub struct DefinednessCheck {
    /// When the undefined values were made whose use inside a library has been reported.
    reported_in_library: FxHashSet<Moment>,
    /// The latest undefined result that each core has returned to a library.
    results: FxHashMap<CoreId, UndefinedResult>,
}

impl Check for DefinednessCheck {
    fn new(_: &Context, _: Kinds) -> Self {
        Self::default()
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        match event {
            Event::TaintedUse(tainted) if tainted.plane == Plane::Undefined => {
                self.check_use(tainted, context, reporter)
            }
            Event::Return(returning) if !returning.taints.are_clean() => self.note_result(returning, context),
            Event::CoreStarted(core) => {
                self.results.remove(&core);
            }
            _ => {}
        }
    }
}

impl DefinednessCheck {
    fn note_result(&mut self, returning: &Return, context: &Context) {
        if let Some(origin) = returning.taints[Slot::x(A0)].origin(Plane::Undefined)
            && returning.is_from_user_code
            && !context.frame().is_user_code
        {
            let result = UndefinedResult { origin, path: context.frame().path, returned_at: returning.view.time };
            self.results.insert(context.now().core, result);
        }
    }

    /// Returns when the user's code returned this value to the library call that is under way, if it did.
    fn returned_at(&self, origin: Origin, context: &Context) -> Option<Time> {
        let result = self.results.get(&context.now().core)?;
        let frame = context.frame();
        (result.origin == origin && result.path == frame.path && !frame.is_user_code).then_some(result.returned_at)
    }

    fn check_use(&mut self, tainted: &TaintedUse, context: &Context, reporter: &mut Reporter) {
        let TaintedUse { usage, origin, output_bytes, .. } = *tainted;
        let frame = context.frame();
        // What a library has formatted from an undefined value is printed later, at another place.
        let is_already_reported = usage == Use::Printed && self.reported_in_library.contains(&origin.moment());
        let is_librarys_variable =
            origin.cause() == Cause::Unwritten && context.calls().is_in_library_frames(origin.address);
        if frame.is_in_allocator || frame.is_nameless || is_already_reported || is_librarys_variable {
            return;
        }
        if !frame.is_user_code && usage != Use::Printed && self.reported_in_library.len() < MAX_REMEMBERED_ORIGINS {
            self.reported_in_library.insert(origin.moment());
        }

        let kind = match origin.cause() {
            Cause::PastEnd => Kind::OutOfBounds,
            Cause::Clobbered => Kind::Abi,
            Cause::DividedByZero => Kind::DivideByZero,
            _ => Kind::Uninitialized,
        };
        let problem = Problem::Undefined { usage, origin };
        let mut draft = if origin.cause().is_read() {
            Draft::about(kind, problem, context, origin.address, context.block_near(origin.address))
        } else {
            Draft::new(kind, problem)
        };
        draft.other_place = origin.place().into();
        draft.shown_at = self.returned_at(origin, context);
        if output_bytes.is_empty() {
            reporter.report(context, draft);
        } else {
            reporter.report_unless_overwritten(context, draft, output_bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Purpose;
    use crate::guest::testing::{Checked, buffer};

    #[test]
    fn copying_an_undefined_value_is_no_mistake_but_branching_on_it_is_one() {
        let code = [
            0xff01_0113, // addi sp, sp, -16
            0x0001_3583, // ld a1, 0(sp)
            0x00b5_3023, // sd a1, 0(a0)
            0x0005_3603, // ld a2, 0(a0)
            0x0006_0263, // beqz a2, 1f
            0x0006_0263, // 1: beqz a2, 2f
            0x0101_0113, // 2: addi sp, sp, 16
            0x0000_8067, // ret
        ];
        let reports = Checked::new(&code).reports();
        let [report] = &reports[..] else { panic!("{reports:?}") };
        let Problem::Undefined { usage, origin } = report.problem else { panic!("{report:?}") };
        assert_eq!(
            (report.at.time, usage, origin.cause(), origin.moment().time),
            (Time(4), Use::Branch, Cause::Unwritten, Time(1))
        );
    }

    #[test]
    fn an_undefined_value_in_an_output_counts_only_if_it_stays() {
        let code = [
            0xff01_0113, // addi sp, sp, -16
            0x0001_2583, // lw a1, 0(sp)
            0x00b5_2023, // sw a1, 0(a0)
            0x00b5_2223, // sw a1, 4(a0)
            0x0005_2023, // sw zero, 0(a0)
            0x0101_0113, // addi sp, sp, 16
            0x0000_8067, // ret
        ];
        let findings = Checked::new(&code).with_note(buffer(Purpose::Output, 8, None)).findings();
        assert_eq!(findings, [(Kind::Uninitialized, 3)]);
    }
}
