//! The findings about a call that lacks its partner: a transfer that is never waited for, and half of a traced range.

use kscript_analysis::{Moment, Report};

use super::diagnosis::{Case, Diagnosis};
use crate::findings::finding::Finding;
use crate::findings::scene::{Other, Question, Viewpoints};

const CORES_END: &str = "the core's end";

/// The checker only knows that a partner is missing once the core ends, so that is the report's own moment.
fn the_cores_end(report: &Report) -> Option<Other> {
    Some(Other::Known(Question::at(report.shown)))
}

/// A transfer to the address `to` that is still in flight when its core ends.
pub(super) struct PendingTransfer {
    pub started: Moment,
    pub to: u64,
    pub tag: u8,
}

impl Diagnosis for PendingTransfer {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Viewpoints { here: Question::about(self.started, self.to, report.block), other: the_cores_end(report) }
    }

    fn explain(&self, case: &Case) -> Finding {
        let (subject, tag) = (case.subject(), self.tag);
        let message =
            format!("the transfer to {subject} is still in flight when its core ends: call `ks_dma_wait({tag})` first");
        case.finding_with_other(&message, CORES_END)
    }
}

pub(super) struct UnpairedTrace {
    pub id: i64,
    /// The moment of the `TRACE_START`, if it is the stop that is missing.
    pub started: Option<Moment>,
}

impl Diagnosis for UnpairedTrace {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        match self.started {
            Some(started) => Viewpoints { here: Question::at(started), other: the_cores_end(report) },
            None => Viewpoints { here: Question::at(report.shown), other: None },
        }
    }

    fn explain(&self, case: &Case) -> Finding {
        let (present, missing) =
            if self.started.is_some() { ("TRACE_START", "TRACE_STOP") } else { ("TRACE_STOP", "TRACE_START") };
        let message = format!("`{present}({})` has no `{missing}` on this core: add one on every path", self.id);
        case.finding_with_other(&message, CORES_END)
    }
}
