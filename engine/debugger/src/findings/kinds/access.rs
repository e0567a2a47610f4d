//! The findings about one bad access: out of bounds, to read-only memory, misaligned, or faulting.

use kscript_analysis::{Kind, Report, Style};
use kscript_machine::{Access, Address, Fault};
use kscript_text::counted;

use super::diagnosis::{Case, Diagnosis, about};
use crate::findings::faults::{address_hint, explain_fault};
use crate::findings::finding::{Finding, Key};
use crate::findings::scene::{Question, Viewpoints, beside_variable};

const STACK_OVERFLOW: &str = "the stack has overflowed: use smaller or fewer frames";

fn is_stack_overflow(case: &Case) -> bool {
    case.report.kind == Kind::OutOfBounds && case.scene.here.subject.is_overflow
}

/// Two bad accesses are one bug if the same calls make them to the same object.
fn access_keys(case: &Case) -> Vec<Key> {
    match &case.report.variable {
        Some(variable) => vec![case.key("access", &[&case.path(), &[variable.name.to_string()]])],
        None => vec![case.access_key("access", &case.path())],
    }
}

/// An access that reaches bytes which it may not touch. `address` is the first of those.
pub(super) struct Forbidden {
    pub access: Access,
    pub address: u64,
    pub size: u64,
    pub style: Style,
}

impl Forbidden {
    /// Names the access, as in "a write of 4 bytes".
    pub fn describe(&self) -> String {
        let article = if matches!(self.style, Style::Transfer { .. }) { "a transfer's" } else { "a" };
        format!("{article} {} of {}", self.access, counted(self.size, "byte"))
    }

    fn explain_read_only(&self, case: &Case) -> String {
        let (what, subject) = (self.describe(), &case.scene.here.subject);
        if subject.is_input {
            format!(
                "{what} reaches {}, in an input buffer: write to an output, or create this buffer with `dbg:buffer`",
                subject.text
            )
        } else if subject.is_beside {
            format!("{what} reaches a constant at {}: write to a copy", Address(self.address))
        } else {
            format!("{what} reaches {}, which is read-only: write to a copy", subject.text)
        }
    }

    fn explain_out_of_bounds(&self, case: &Case) -> String {
        let (what, subject) = (self.describe(), case.subject());
        let is_nameless = subject.starts_with("0x");
        if let Some(variable) = &case.report.variable {
            let outside = beside_variable(case.symbols, variable, self.address, case.scene.here.spot.pc.0);
            format!("{what} reaches {outside}: keep the index and the length within bounds")
        } else if case.report.block.is_some_and(|block| block.bytes().contains(&self.address)) {
            format!(
                "{what} reaches {subject}, which the program has marked as inaccessible: keep the index and the length within bounds"
            )
        } else if case.scene.here.subject.is_in_gap {
            format!("{what} reaches {subject}: compute the address from the buffer's strides")
        } else if is_nameless
            && let Some(hint) = address_hint(case.target, case.symbols, case.report.at.core, Address(self.address))
        {
            format!("{what} at {subject}, where no memory is mapped ({hint}): check the pointer")
        } else {
            format!("{what} reaches {subject}: keep the index and the length within bounds")
        }
    }
}

impl Diagnosis for Forbidden {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Viewpoints { here: about(report, self.address), other: None }
    }

    fn explain(&self, case: &Case) -> Finding {
        if is_stack_overflow(case) {
            case.finding(STACK_OVERFLOW)
        } else if case.report.kind == Kind::ReadOnly {
            case.finding(&self.explain_read_only(case))
        } else {
            case.finding(&self.explain_out_of_bounds(case))
        }
    }

    fn keys(&self, case: &Case) -> Vec<Key> {
        access_keys(case)
    }

    fn is_one_bug_per_call(&self) -> bool {
        true
    }
}

/// A vector access that does not start on a multiple of its elements' `size`.
pub(super) struct Misaligned {
    pub access: Access,
    pub address: u64,
    pub size: u64,
}

impl Diagnosis for Misaligned {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Viewpoints { here: about(report, self.address), other: None }
    }

    fn explain(&self, case: &Case) -> Finding {
        let Self { access, address, size } = *self;
        case.finding(&format!(
            "a vector {access} of {}-bit elements starts at {}, which is {} past an aligned address: align the address to {size} bytes, or use 8-bit elements",
            8 * size,
            case.subject(),
            counted(address % size, "byte")
        ))
    }

    fn keys(&self, case: &Case) -> Vec<Key> {
        access_keys(case)
    }

    fn is_one_bug_per_call(&self) -> bool {
        true
    }
}

/// An access for which a system call has failed with `EFAULT`.
pub(super) struct BadPointer<'a>(pub &'a Fault);

impl Diagnosis for BadPointer<'_> {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Faulted(self.0).viewpoints(report)
    }

    fn explain(&self, case: &Case) -> Finding {
        let fault = explain_fault(case.target, case.symbols, case.report.at.core, self.0);
        case.finding(&format!("a system call fails with `EFAULT`: {fault}: check the pointer and the length"))
    }

    fn keys(&self, case: &Case) -> Vec<Key> {
        access_keys(case)
    }
}

/// An access that the device itself refused.
pub(super) struct Faulted<'a>(pub &'a Fault);

impl Diagnosis for Faulted<'_> {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        let here = self.0.address().map_or(Question::at(report.shown), |address| about(report, address.0));
        Viewpoints { here, other: None }
    }

    fn explain(&self, case: &Case) -> Finding {
        if is_stack_overflow(case) {
            return case.finding(STACK_OVERFLOW);
        }
        let fix = match self.0 {
            Fault::MisalignedTransfer { .. } => "pad or align it",
            Fault::MisalignedAtomic { .. } => "align the variable",
            _ => "check the pointer",
        };
        case.finding(&format!("{}: {fix}", explain_fault(case.target, case.symbols, case.report.at.core, self.0)))
    }

    fn keys(&self, case: &Case) -> Vec<Key> {
        access_keys(case)
    }

    fn is_one_bug_per_call(&self) -> bool {
        true
    }
}

/// A store in which two lanes write different values to the byte at `address`.
pub(super) struct LaneCollision {
    pub address: u64,
    pub lanes: [usize; 2],
    pub is_strided: bool,
}

impl Diagnosis for LaneCollision {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Viewpoints { here: about(report, self.address), other: None }
    }

    fn explain(&self, case: &Case) -> Finding {
        let ([first, second], subject) = (self.lanes, case.subject());
        let (store, fix) = match self.is_strided {
            true => ("strided", "treat a stride of 0, or one that is less than an element, as a case of its own"),
            false => {
                ("unordered", "combine the lanes with the same index first, or use `vsoxei` if the last should win")
            }
        };
        case.finding(&format!(
            "lanes {first} and {second} of one {store} store write different values to {subject}, and either may win: {fix}"
        ))
    }
}
