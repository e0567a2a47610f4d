//! Each kind of finding: which moments it is about, how it is worded, and what makes two of them the same bug.
//!
//! To add a kind, implement [`Diagnosis`] for it and give its [`Problem`] an arm in [`diagnosis_of`]. Nothing else in
//! the debugger needs to know of it. Three kinds come from no report, and have a function of their own instead:
//! [`deadlock`], [`unwritten`] and [`unchecked`].

mod abi;
mod access;
pub(super) mod deadlock;
mod diagnosis;
mod heap;
pub(super) mod leak;
mod pairing;
mod pointer_arguments;
mod race;
pub(super) mod unchecked;
pub(super) mod unwritten;
mod values;

use kscript_analysis::{Kind, Problem, Report};

pub(super) use diagnosis::{Case, Diagnosis};

pub(super) fn diagnosis_of(report: &Report) -> Box<dyn Diagnosis + '_> {
    match report.problem {
        Problem::Forbidden { access, address, size, style } => {
            let access = access::Forbidden { access, address, size, style };
            if report.kind == Kind::UseAfterFree { Box::new(heap::UseAfterFree(access)) } else { Box::new(access) }
        }
        Problem::Misaligned { access, address, size } => Box::new(access::Misaligned { access, address, size }),
        Problem::Fault(ref fault) => Box::new(access::Faulted(fault)),
        Problem::BadPointer(ref fault) => Box::new(access::BadPointer(fault)),
        Problem::Breach(breach) => Box::new(abi::NotRestored(breach)),
        Problem::StaleConfiguration { called_at } => Box::new(abi::StaleConfiguration { called_at }),
        Problem::Leak { direct, indirect } => Box::new(leak::Leak { direct, indirect }),
        Problem::FreedAgain => Box::new(heap::FreedAgain),
        Problem::NeverAllocated { address, freed_by } => {
            Box::new(pointer_arguments::NeverAllocated { address, freed_by })
        }
        Problem::WrongFamily { allocated_by, freed_by } => {
            Box::new(pointer_arguments::WrongFamily { allocated_by, freed_by })
        }
        Problem::Overlap { address, is_transfer } => Box::new(pointer_arguments::Overlap { address, is_transfer }),
        Problem::Undefined { usage, origin } if report.kind == Kind::DivideByZero => {
            Box::new(values::DividedByZero(values::BadValue { usage, origin }))
        }
        Problem::LaneCollision { address, lanes, is_strided } => {
            Box::new(access::LaneCollision { address, lanes, is_strided })
        }
        Problem::Undefined { usage, origin } => Box::new(values::Undefined(values::BadValue { usage, origin })),
        Problem::NonFinite { usage, origin } => Box::new(values::NonFinite(values::BadValue { usage, origin })),
        Problem::Race { address, this, other, has_landed, .. } => {
            Box::new(race::Race { address, this, other, has_landed })
        }
        Problem::Pending { started, to, tag } => Box::new(pairing::PendingTransfer { started, to, tag }),
        Problem::Unpaired { id, started } => Box::new(pairing::UnpairedTrace { id, started }),
    }
}
