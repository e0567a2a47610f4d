//! The findings about a bad value that has an effect: one that is undefined, the result of a division by zero, and a
//! NaN or an infinity.
//!
//! Each has two moments: where the value was born, and where it was used.

use kscript_analysis::{Cause, Origin, Report, Use};

use super::diagnosis::{Case, Diagnosis};
use crate::findings::finding::{Finding, Key, below_common_caller};
use crate::findings::scene::{Other, Question, Viewpoints};

/// What the kinds have in common.
pub(super) struct BadValue {
    pub usage: Use,
    pub origin: Origin,
}

impl BadValue {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        let here = match self.usage {
            Use::Output(address) => Question::about(report.shown, address, None),
            _ => Question::at(report.shown),
        };
        let born = self.origin.moment();
        let birth = match self.origin.cause() {
            // Lanes that were never set have no moment of birth.
            Cause::Register => None,
            Cause::Unwritten | Cause::PastEnd => Some(Question::about(born, self.origin.address, report.block)),
            _ => Some(Question::at(born)),
        };
        Viewpoints { here, other: birth.map(Other::Known) }
    }

    /// All the uses of the values that are born at one place are one bug.
    fn keys(&self, case: &Case) -> Vec<Key> {
        let Some(birth) = &case.scene.other else {
            return vec![Key::of_place(case.report.kind, &case.scene.here.spot)];
        };
        let born = case.other_path();
        if self.origin.cause().is_read() {
            // The mistake lies in code that did not write, which only the outer callers and the object may tell apart.
            return vec![case.key("read", &[&born, &case.allocation_path(), birth.subject.object.as_slice()])];
        }
        let used = case.path();
        let [born_below_user, _] = below_common_caller(&born, &used);
        vec![case.key("birth", &[born_below_user]), case.key("birth", &[&born])]
    }

    /// Makes a finding whose own place is the value's birth, since that is where the fix goes.
    fn finding_at_birth(case: &Case, message: &str) -> Finding {
        let used = &case.scene.here;
        let birth = case.scene.other.as_ref().unwrap_or(used);
        Finding::new(case.report.kind, message, &birth.spot, Some(("the use of the value", &used.spot)))
    }

    /// Says what the value does, as the predicate of a sentence.
    fn consequence(&self, case: &Case) -> String {
        match self.usage {
            Use::Branch => "decides a branch",
            Use::Address => "is used as an address",
            Use::Length => "decides the vector length",
            Use::Mask => "decides which lanes access memory",
            Use::StringFunction => "decides the result of a string function",
            Use::Argument => "is passed to a device call such as `ks_dma`",
            Use::SystemCall => "is passed to a system call",
            Use::ExitCode => "is the program's exit code",
            Use::Printed => "is printed",
            Use::Peripheral => "is written to a peripheral",
            Use::Checked => "fails the program's own check of it",
            Use::Result => "is the kernel's result",
            Use::Output(_) => return format!("reaches the output {}", case.subject()),
        }
        .to_owned()
    }
}

pub(super) struct Undefined(pub BadValue);

/// Names the memory that an undefined value was read from.
fn memory_read(case: &Case) -> String {
    let Some(read) = &case.scene.other else { return String::new() };
    // If the allocation takes the finding's second place, the message must say where the read is.
    if case.scene.allocation.is_some() && read.spot.location() != case.scene.here.spot.location() {
        format!("the read at {} of {}", read.spot.location(), read.subject.text)
    } else {
        read.subject.text.clone()
    }
}

impl Diagnosis for Undefined {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        self.0.viewpoints(report)
    }

    fn explain(&self, case: &Case) -> Finding {
        let (birth, source) = match self.0.origin.cause() {
            Cause::Unwritten => {
                ("the read of undefined memory", format!("{}, which nothing had written; write that memory before reading it", memory_read(case)))
            }
            Cause::PastEnd => ("the read of undefined memory", format!("{}; use only the elements that are within bounds", memory_read(case))),
            Cause::Declared => ("the request", "memory that the program has marked as undefined; write that memory or mark it as defined, or let nothing depend on it".to_owned()),
 Cause::Clobbered => ("the call", "a register that a call is free to change; keep the value in memory during the call, or make it again afterwards".to_owned()),
 Cause::Tail => (
                "the instruction that left the tail undefined",
                "lanes past `vl`, which a tail-agnostic instruction left undefined; use its `_tu` form, or only the first `vl` lanes".to_owned(),
            ),
            Cause::MaskedOff => (
                "the instruction that left the lanes undefined",
                "masked-off lanes, which a mask-agnostic instruction left undefined; use its `_mu` form, or apply the same mask when you use the result".to_owned(),
            ),
            _ => (
                "the instruction that set only the first lanes",
                "vector lanes that nothing had written; set all the lanes that are used".to_owned(),
            ),
        };
        let message = format!("an undefined value {}: it comes from {source}", self.0.consequence(case));
        if case.scene.allocation.is_some() { case.finding(&message) } else { case.finding_with_other(&message, birth) }
    }

    fn keys(&self, case: &Case) -> Vec<Key> {
        self.0.keys(case)
    }
}

pub(super) struct NonFinite(pub BadValue);

impl Diagnosis for NonFinite {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        self.0.viewpoints(report)
    }

    fn explain(&self, case: &Case) -> Finding {
        let (what, fix) = match self.0.origin.cause() {
            Cause::Nan => {
                ("a NaN", "check the operands for cases such as 0 / 0 or the square root of a negative number")
            }
            _ => ("an infinity", "use a wider type or scale the values, or guard against a division by zero"),
        };
        let message = format!("{what} is made here from finite values, and {}: {fix}", self.0.consequence(case));
        BadValue::finding_at_birth(case, &message)
    }

    fn keys(&self, case: &Case) -> Vec<Key> {
        self.0.keys(case)
    }
}

pub(super) struct DividedByZero(pub BadValue);

impl Diagnosis for DividedByZero {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        self.0.viewpoints(report)
    }

    fn explain(&self, case: &Case) -> Finding {
        let consequence = self.0.consequence(case);
        let fix = "RISC-V does not trap that, so test the divisor first";
        BadValue::finding_at_birth(case, &format!("an integer is divided by zero, and the result {consequence}: {fix}"))
    }

    fn keys(&self, case: &Case) -> Vec<Key> {
        self.0.keys(case)
    }
}
