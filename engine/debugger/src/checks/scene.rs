//! Looks back at the moments that a report names: its own, the other place, the allocation and any hand-over.

use kscript_analysis::{Cause, HandOver, Kind, Moment, Problem, Report, Use};

use super::sighting::{Question, Sighting};
use crate::{Debugger, Result};

/// How many of a race's possible hand-overs are looked at.
const MAX_HAND_OVERS: usize = 6;

pub(super) struct Scene {
    pub here: Sighting,
    /// The `free`, the birth of the value, the race's other access, or the core's end.
    pub other: Option<Sighting>,
    pub allocation: Option<Sighting>,
}

/// A hand-over whose store came after the race's first access.
pub(super) struct SeenHandOver {
    pub hand_over: HandOver,
    pub store: Sighting,
    pub load: Sighting,
}

/// Where to look for a report, in the order of a scene's fields.
fn questions(report: &Report, rival: Option<Moment>) -> [Option<Question>; 3] {
    let about = |at, address| Some(Question { at, address: Some((address, report.block)) });
    let (shown, freed) = (Some(report.shown.into()), report.block.and_then(|block| block.freed).map(Into::into));
    let [here, other] = match report.problem {
        Problem::Forbidden { address, .. } if report.kind == Kind::UseAfterFree => {
            [about(report.shown, address), freed]
        }
        Problem::Forbidden { address, .. } | Problem::Misaligned { address, .. } => {
            [about(report.shown, address), None]
        }
        Problem::FreedAgain => [shown, freed],
        Problem::Undefined { usage, origin } | Problem::NonFinite { usage, origin } => {
            let address = if let Use::Output(address) = usage { Some((address, None)) } else { None };
            let born = match origin.cause() {
                Cause::Register => None,
                Cause::Unwritten | Cause::PastEnd => about(origin.moment(), origin.address),
                _ => Some(origin.moment().into()),
            };
            [Some(Question { at: report.shown, address }), born]
        }
        Problem::Race { address, .. } => [about(report.shown, address), rival.and_then(|rival| about(rival, address))],
        Problem::Pending { started, to, .. } => [about(started, to), shown],
        Problem::Unpaired { started: Some(started), .. } => [Some(started.into()), shown],
        Problem::Fault(ref fault) if let Some(address) = fault.address() => [about(report.shown, address.0), None],
        Problem::Fault(_) | Problem::Unpaired { .. } => [shown, None],
    };
    [here, other, report.block.map(|block| block.allocated.into())]
}

impl Debugger {
    pub(super) fn scenes(&mut self, reports: &[Report]) -> Result<Vec<Scene>> {
        let rival_of = |report: &Report| match report.problem {
            Problem::Race { address, other, .. } => Some((other, address, report.at.time)),
            _ => None,
        };
        let mut times = self.date(&reports.iter().filter_map(rival_of).collect::<Vec<_>>())?.into_iter();
        let mut rival =
            |report| rival_of(report).and_then(|(side, ..)| Some(Moment { time: times.next()??, core: side.core }));
        let asked: Vec<_> = reports.iter().map(|report| questions(report, rival(report))).collect();
        let mut answers = self.look_back(&asked.iter().flatten().flatten().copied().collect::<Vec<_>>())?.into_iter();
        let scene = |three: [Option<Question>; 3]| {
            let [here, other, allocation] = three.map(|question| question.and_then(|_| answers.next()));
            Scene { here: here.unwrap_or_default(), other, allocation }
        };
        Ok(asked.into_iter().map(scene).collect())
    }

    /// For each race, the latest first.
    pub(super) fn hand_overs(&mut self, races: &[(&Report, &Scene)]) -> Result<Vec<Vec<SeenHandOver>>> {
        let mut candidates = Vec::new();
        for (race, (report, scene)) in races.iter().enumerate() {
            if let (Problem::Race { hand_overs, .. }, Some(first)) = (&report.problem, &scene.other) {
                let lacking = hand_overs.iter().filter(|it| !(it.has_release && it.has_acquire));
                candidates.extend(lacking.take(MAX_HAND_OVERS).map(|hand_over| (race, *hand_over, first.spot.time)));
            }
        }
        let stores: Vec<_> = candidates.iter().map(|(_, it, _)| (it.store, it.address, it.loaded_at)).collect();
        let (mut kept, mut asked) = (Vec::new(), Vec::new());
        for ((race, hand_over, first), stored_at) in candidates.into_iter().zip(self.date(&stores)?) {
            let Some(stored_at) = stored_at.filter(|&stored_at| stored_at > first) else { continue };
            let block = self.checker().and_then(|checker| checker.block_at(hand_over.address));
            let about = |time, core| Question { at: Moment { time, core }, address: Some((hand_over.address, block)) };
            asked.extend([about(stored_at, hand_over.store.core), about(hand_over.loaded_at, hand_over.load.core)]);
            kept.push((race, hand_over));
        }
        let mut answers = self.look_back(&asked)?.into_iter();
        let mut all: Vec<_> = races.iter().map(|_| Vec::new()).collect();
        for (race, hand_over) in kept {
            all[race].extend(answers.next().zip(answers.next()).map(|(store, load)| SeenHandOver {
                hand_over,
                store,
                load,
            }));
        }
        Ok(all)
    }
}
