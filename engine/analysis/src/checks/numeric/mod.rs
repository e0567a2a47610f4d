//! The `numeric` check: a NaN or an infinity that was made from finite values, and that leaves the program.
//!
//! Such a value may reach an output, a result or a `printf`. This check must not know how it flows there, or any other
//! check.

mod printf;

use crate::context::Context;
use crate::events::{Check, Event, TaintedUse};
use crate::program::Role;
use crate::report::{Draft, Kind, Kinds, Problem, Reporter, Use};
use crate::shadow::{Origin, Plane};

/// The check for NaNs and infinities. It needs no state beyond their taint.
pub struct NumericCheck;

impl Check for NumericCheck {
    fn new(_: &Context, _: Kinds) -> Self {
        Self
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        match event {
            Event::TaintedUse(&TaintedUse { plane: Plane::NonFinite, usage, origin, output_bytes }) => {
                if output_bytes.is_empty() {
                    reporter.report(context, draft(usage, origin));
                } else {
                    reporter.report_unless_overwritten(context, draft(usage, origin), output_bytes);
                }
            }
            // One `printf` calls another with the same arguments. The inner call is known by its caller's private
            // locks.
            Event::Call(call)
                if let Role::Printf { format, has_list, .. } = call.role
                    && !call.caller.ignores_sync
                    && reporter.wants(Kind::Numeric) =>
            {
                for origin in printf::non_finite_arguments(call, format, has_list, context) {
                    reporter.report(context, draft(Use::Printed, origin));
                }
            }
            _ => {}
        }
    }
}

fn draft(usage: Use, origin: Origin) -> Draft {
    Draft { other_place: origin.place().into(), ..Draft::new(Kind::Numeric, Problem::NonFinite { usage, origin }) }
}

#[cfg(test)]
mod tests {
    use kscript_isa::Format;

    use super::*;
    use crate::guest::testing::{Checked, buffer};
    use crate::{Cause, Purpose};

    #[test]
    fn an_infinity_is_reported_if_it_was_made_from_finite_values_and_not_if_it_was_asked_for() {
        let code = [
            0x7f00_05b7, // lui a1, 0x7f000
            0xf005_80d3, // fmv.w.x f1, a1
            0x1010_f153, // fmul.s f2, f1, f1
            0x0011_7153, // fadd.s f2, f2, f1
            0x0025_2027, // fsw f2, 0(a0)
            0x7f80_05b7, // lui a1, 0x7f800
            0xf005_81d3, // fmv.w.x f3, a1
            0x0011_f1d3, // fadd.s f3, f3, f1
            0x0035_2227, // fsw f3, 4(a0)
            0x0000_8067, // ret
        ];
        let reports = Checked::new(&code).with_note(buffer(Purpose::Output, 8, Some(Format::SINGLE))).reports();
        let [report] = &reports[..] else { panic!("{reports:?}") };
        let Problem::NonFinite { origin, .. } = report.problem else { panic!("{report:?}") };
        assert_eq!((report.at.time.0, origin.cause(), origin.moment().time.0), (4, Cause::Infinity, 2));
    }
}
