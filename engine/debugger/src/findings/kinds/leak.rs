//! The finding about the lost blocks of one place of allocation, which is the finding's own place.

use kscript_analysis::{Lost, Problem, Report};
use kscript_text::counted;
use rustc_hash::FxHashMap;

use super::diagnosis::{Case, Diagnosis};
use crate::findings::finding::{Finding, call_path};
use crate::findings::scene::{Question, Scene, Viewpoints};

pub(super) struct Leak {
    /// The blocks that nothing points at.
    pub direct: Lost,
    /// The blocks that only lost blocks point at.
    pub indirect: Lost,
}

/// Adds up the leaks of one search that have the same call path, as those of an unrolled loop do. The first report of
/// each path gets the sum, and the others give `None`. Reports of other kinds stay as they are.
pub(crate) fn summed(reports: &[Report], scenes: &[Scene]) -> Vec<Option<Report>> {
    let mut summed: Vec<_> = reports.iter().cloned().map(Some).collect();
    let mut firsts = FxHashMap::default();
    for (index, (report, scene)) in reports.iter().zip(scenes).enumerate() {
        let Problem::Leak { direct: more_direct, indirect: more_indirect } = report.problem else { continue };
        let first = *firsts.entry((report.at, call_path(&scene.here.spot))).or_insert(index);
        if first != index
            && let Some(Report { problem: Problem::Leak { direct, indirect }, .. }) = &mut summed[first]
        {
            for (sum, more) in [(direct, more_direct), (indirect, more_indirect)] {
                *sum = Lost { bytes: sum.bytes.saturating_add(more.bytes), blocks: sum.blocks + more.blocks };
            }
            summed[index] = None;
        }
    }
    summed
}

fn amount(lost: Lost) -> String {
    format!("{} in {}", counted(lost.bytes, "byte"), counted(lost.blocks, "block"))
}

impl Diagnosis for Leak {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Viewpoints { here: Question::at(report.shown), other: None }
    }

    fn explain(&self, case: &Case) -> Finding {
        let (direct, indirect) = (amount(self.direct), amount(self.indirect));
        case.finding(&match (self.direct.blocks, self.indirect.blocks) {
            (0, _) => format!("only lost blocks point at {indirect} from this allocation: free them with the blocks that own them"),
            (_, 0) => format!("nothing points at {direct} from this allocation: free each before its last pointer goes"),
            _ => format!("nothing points at {direct} from this allocation, and only lost blocks point at {indirect} more: free each before its last pointer goes"),
        })
    }
}
