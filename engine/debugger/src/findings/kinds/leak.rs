//! The finding about the lost blocks of one place of allocation, which is the finding's own place.

use kscript_analysis::{Lost, Report};
use kscript_text::counted;

use super::diagnosis::{Case, Diagnosis};
use crate::findings::finding::Finding;
use crate::findings::scene::{Question, Viewpoints};

pub(super) struct Leak {
    /// The blocks that nothing points at.
    pub direct: Lost,
    /// The blocks that only lost blocks point at.
    pub indirect: Lost,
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
