//! Reviews the checker's races against the program's code and types, which the checker cannot see.
//!
//! Some races were meant, and are dropped. For the rest, this finds the hand-over that was meant to order the two
//! accesses. It words nothing.

mod hand_over;
mod intent;

use kscript_analysis::{Moment, Problem, Report};

use super::scene::{Question, Scene, Sighting, look_back};
use super::setup::Descriptions;
use crate::error::Result;
use crate::history::Timeline;
pub(super) use hand_over::WeakHandOver;
use intent::{Evidence, Intent, Party};

/// Identifies a variable by its address and, since the heap's addresses are used again, by any allocation that it is
/// in.
pub(super) type Variable = (u64, Option<Moment>);

/// What the ELF says about a race beyond its two accesses.
#[derive(Default)]
pub(super) struct Circumstances {
    /// The likeliest hand-over between the two cores that lacks a release or an acquire.
    pub hand_over: Option<WeakHandOver>,
    /// Whether both accesses may be relaxed atomics, for all that the ELF says.
    pub may_be_relaxed: bool,
    /// Whether both accesses have debug information.
    pub is_described: bool,
}

pub(super) enum Verdict {
    /// The report stands. This is also the verdict on every report that is no race.
    Bug(Circumstances),
    /// The race is on a `volatile` variable, and stands unless some loop polls that variable, even later on.
    BugUnlessPolled(Variable, Circumstances),
    /// The race was meant: one side polls this `volatile` variable.
    Polled(Variable),
    /// The race was meant: both sides are atomic.
    Atomic,
}

/// Returns a race's variable, and its later and its earlier access. Any other report gives `None`.
fn parties<'a>(report: &Report, scene: &'a Scene) -> Option<(Variable, [Party<'a>; 2])> {
    let Problem::Race { address, this, other, .. } = report.problem else { return None };
    let variable = (address, report.block.map(|block| block.allocated));
    Some((
        variable,
        [Party { side: this, sighting: &scene.here }, Party { side: other, sighting: scene.other.as_ref()? }],
    ))
}

/// Says of each report whether it is a race of which the later access alone shows that both sides are atomic. Most races
/// in working code are such, and finding the earlier access would cost a replay.
pub(super) fn are_plainly_atomic(
    timeline: &mut Timeline,
    descriptions: &Descriptions,
    reports: &[Report],
) -> Result<Vec<bool>> {
    let of_scalars = |(index, report): (usize, &Report)| match report.problem {
        Problem::Race { address, this, other, .. } if this.style.is_scalar() && other.style.is_scalar() => {
            Some(((index, this, other), Question::about(report.shown, address, report.block)))
        }
        _ => None,
    };
    let (races, questions): (Vec<_>, Vec<_>) = reports.iter().enumerate().filter_map(of_scalars).unzip();
    let (mut evidence, unseen) = (Evidence::new(descriptions, timeline.target().xlen()), &Sighting::default());
    let mut answers = vec![false; reports.len()];
    for ((index, this, other), sighting) in races.into_iter().zip(&look_back(timeline, &questions)?) {
        evidence.turn_to(sighting.program());
        answers[index] =
            evidence.judge([Party { side: this, sighting }, Party { side: other, sighting: unseen }]) == Intent::Atomic;
    }
    Ok(answers)
}

/// Returns a verdict for each report.
pub(super) fn review(
    timeline: &mut Timeline,
    descriptions: &Descriptions,
    reports: &[Report],
    scenes: &[Scene],
) -> Result<Vec<Verdict>> {
    let mut evidence = Evidence::new(descriptions, timeline.target().xlen());
    let mut verdicts = Vec::new();
    // These are the races that stand, each with its index.
    let mut races = Vec::new();
    for (index, (report, scene)) in reports.iter().zip(scenes).enumerate() {
        let Some((variable, parties)) = parties(report, scene) else {
            verdicts.push(Verdict::Bug(Circumstances::default()));
            continue;
        };
        evidence.turn_to(scene.here.program());
        let intent = evidence.judge(parties);
        if matches!(intent, Intent::Race | Intent::RaceUnlessPolled) {
            races.push((index, parties));
        }
        verdicts.push(match intent {
            Intent::Atomic => Verdict::Atomic,
            Intent::Polling => Verdict::Polled(variable),
            Intent::RaceUnlessPolled => Verdict::BugUnlessPolled(variable, Circumstances::default()),
            Intent::Race => Verdict::Bug(Circumstances::default()),
        });
    }

    let first_accesses: Vec<_> =
        races.iter().map(|(index, [_, first])| (&reports[*index], first.sighting.spot.time)).collect();
    let candidates = hand_over::candidates(timeline, &first_accesses)?;

    for ((index, parties), candidates) in races.into_iter().zip(candidates) {
        evidence.turn_to(parties[0].sighting.program());
        if let Verdict::Bug(circumstances) | Verdict::BugUnlessPolled(_, circumstances) = &mut verdicts[index] {
            *circumstances = Circumstances {
                hand_over: hand_over::likeliest(&mut evidence, candidates, parties[0].side.pc),
                may_be_relaxed: parties.iter().all(|&party| evidence.may_be_relaxed(party)),
                is_described: parties.iter().all(|party| evidence.is_described(party.side.pc)),
            };
        }
    }
    Ok(verdicts)
}
