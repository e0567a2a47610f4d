//! Goes back to the moments that a report names, to see the stacks and the variables as they were then.
//!
//! It takes many moments at once, so that the past is replayed only once for all. It does not know what went wrong.

mod dating;
mod sighting;
mod subject;

use kscript_analysis::{Block, Moment};

use crate::error::Result;
use crate::history::Timeline;
pub(super) use dating::{PastAccess, date};
pub(crate) use sighting::spot_of;
pub(super) use sighting::{Question, Sighting, look_back};
pub(super) use subject::beside_variable;

/// What was seen at the moments of one report.
pub(crate) struct Scene {
    /// The moment at which the problem showed.
    pub here: Sighting,
    /// The second moment that matters, such as a `free`, the birth of a value, or a race's other access.
    pub other: Option<Sighting>,
    /// The allocation of the heap block that the report is about.
    pub allocation: Option<Sighting>,
}

/// Where to look for one [`Scene`].
pub(super) struct Viewpoints {
    pub here: Question,
    pub other: Option<Other>,
}

pub(super) enum Other {
    Known(Question),
    /// The moment is that of an access whose time must first be found. The address is named there.
    Access(PastAccess),
}

/// Looks back for each report, which has its viewpoints and any heap block that it is about.
pub(super) fn scenes(timeline: &mut Timeline, reports: &[(Viewpoints, Option<Block>)]) -> Result<Vec<Scene>> {
    let undated = reports.iter().filter_map(|(viewpoints, _)| match viewpoints.other {
        Some(Other::Access(access)) => Some(access),
        _ => None,
    });
    let mut times = date(timeline, &undated.collect::<Vec<_>>())?.into_iter();
    let mut questions = Vec::new();
    for &(Viewpoints { here, ref other }, block) in reports {
        let other = other.as_ref().and_then(|other| match *other {
            Other::Known(question) => Some(question),
            Other::Access(PastAccess { side, address, .. }) => {
                Some(Question::about(Moment { time: times.next()??, core: side.core }, address, block))
            }
        });
        questions.push([Some(here), other, block.map(|block| Question::at(block.allocated))]);
    }

    let asked: Vec<_> = questions.iter().flatten().flatten().copied().collect();
    let mut sightings = look_back(timeline, &asked)?.into_iter();
    let scene = |questions: [Option<Question>; 3]| {
        let [here, other, allocation] = questions.map(|question| question.and_then(|_| sightings.next()));
        Scene { here: here.unwrap_or_default(), other, allocation }
    };
    Ok(questions.into_iter().map(scene).collect())
}
