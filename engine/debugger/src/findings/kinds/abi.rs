//! The findings about the calling convention: a register that a function does not restore, and a `vl` or a `vtype` that
//! is relied on across a call. A vector register that is relied on so is worded as a bad value.

use kscript_analysis::{Breach, Moment, Report};
use kscript_machine::{Register, Time};
use kscript_text::counted;

use super::diagnosis::{Case, Diagnosis};
use crate::findings::finding::{Finding, Key};
use crate::findings::scene::{Other, Question, Viewpoints};

/// Asks for the report's own moment, and for that of a call on the same core.
fn with_call(report: &Report, called_at: Time) -> Viewpoints {
    let call = Question::at(Moment { time: called_at, ..report.at });
    Viewpoints { here: Question::at(report.at), other: Some(Other::Known(call)) }
}

/// The mistake is in one function, whoever calls it.
fn key_of_line(case: &Case) -> Vec<Key> {
    vec![case.key("line", &[case.path().last().cloned().as_slice()])]
}

/// Names a callee-saved register as the calling convention does.
fn saved_name(prefix: &str, number: u8) -> String {
    format!("{prefix}{}", if number < 18 { number - 8 } else { number - 16 })
}

/// A function that returns with `sp` or a callee-saved register changed.
pub(super) struct NotRestored(pub Breach);

impl Diagnosis for NotRestored {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        with_call(report, self.0.called_at)
    }

    fn explain(&self, case: &Case) -> Finding {
        let Breach { register, before, after, .. } = self.0;
        let frame = case.scene.here.spot.frame();
        let function = frame.function.map_or("the function".to_owned(), |name| format!("`{name}`"));
        let name = match register {
            Register::F(number) => saved_name("fs", number),
            Register::X(number) if register != Register::SP => saved_name("s", number),
            Register::V(number) => {
                let message = format!(
                    "{function} returns with `v{number}` changed: a function that takes or returns vectors must save and restore `v1` to `v7` and `v24` to `v31`"
                );
                return case.finding_with_other(&message, "the call");
            }
            _ => {
                let (distance, side) =
                    (counted(before.abs_diff(after), "byte"), if after < before { "lower" } else { "higher" });
                let message = format!(
                    "{function} returns with `sp` {distance} {side} than at its call: free as much of the stack as it takes"
                );
                return case.finding_with_other(&message, "the call");
            }
        };
        let message = format!(
            "{function} returns with `{name}` changed from {before:#x} to {after:#x}: save and restore it, or in inline assembly list it as clobbered"
        );
        case.finding_with_other(&message, "the call")
    }

    fn keys(&self, case: &Case) -> Vec<Key> {
        key_of_line(case)
    }
}

/// A vector instruction that runs after a call, with no `vsetvl` between them.
pub(super) struct StaleConfiguration {
    pub called_at: Time,
}

impl Diagnosis for StaleConfiguration {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        with_call(report, self.called_at)
    }

    fn explain(&self, case: &Case) -> Finding {
        let message = "a vector instruction relies on the `vl` and `vtype` from before a call, which is free to change them: repeat the `vsetvli` after the call";
        case.finding_with_other(message, "the call")
    }

    fn keys(&self, case: &Case) -> Vec<Key> {
        key_of_line(case)
    }
}
