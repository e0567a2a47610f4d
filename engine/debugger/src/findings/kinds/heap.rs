//! The findings about a heap block's lifetime: a use after its `free`, and a second `free`.

use kscript_analysis::Report;

use super::access::Forbidden;
use super::diagnosis::{Case, Diagnosis, about};
use crate::findings::finding::{Finding, Key, below_common_caller};
use crate::findings::scene::{Other, Question, Viewpoints};

/// Asks for the moment at which the report's block was freed.
fn the_free(report: &Report) -> Option<Other> {
    Some(Other::Known(Question::at(report.block?.freed?)))
}

/// Returns the clause that says where the block came from. The finding's second place is taken by the `free`.
fn allocated_at(case: &Case) -> String {
    let allocation = case.scene.allocation.as_ref();
    allocation.map_or_else(String::new, |it| format!(" that was allocated at {}", it.spot.location()))
}

pub(super) struct UseAfterFree(pub Forbidden);

impl Diagnosis for UseAfterFree {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Viewpoints { here: about(report, self.0.address), other: the_free(report) }
    }

    fn explain(&self, case: &Case) -> Finding {
        let (what, subject, allocated) = (self.0.describe(), case.subject(), allocated_at(case));
        let message =
            format!("{what} reaches {subject}, in a freed block{allocated}: free the block only after its last use");
        case.finding_with_other(&message, "the free")
    }

    /// Every use after one early `free` is one bug, and so is one late use after different callers' `free`s.
    fn keys(&self, case: &Case) -> Vec<Key> {
        let free = case.other_path();
        vec![case.key("free", &[&free]), case.key("use", &below_common_caller(&case.path(), &free))]
    }
}

pub(super) struct FreedAgain;

impl Diagnosis for FreedAgain {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Viewpoints { here: Question::at(report.shown), other: the_free(report) }
    }

    fn explain(&self, case: &Case) -> Finding {
        case.finding_with_other(
            &format!("a block{} is freed again: free it once", allocated_at(case)),
            "the first free",
        )
    }

    fn keys(&self, case: &Case) -> Vec<Key> {
        vec![case.key("frees", &below_common_caller(&case.path(), &case.other_path()))]
    }
}
