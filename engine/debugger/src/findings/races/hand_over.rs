//! Finds the hand-over that was meant to order a race: a store by one core and a load by the other, which lacks a
//! release or an acquire. The checker offers candidates, and this chooses among them. It words nothing.

use kscript_analysis::{HandOver, Moment, Problem, Report};
use kscript_machine::Time;
use kscript_symbols::Sharing;

use super::intent::{Evidence, Party};
use crate::error::Result;
use crate::findings::scene::{PastAccess, Question, Sighting, date, look_back};
use crate::history::Timeline;

/// The most candidates that are examined for one race.
const MAX_CANDIDATES: usize = 6;

/// A hand-over whose store came after the race's first access, with what was seen at its store and at its load.
pub(super) struct Candidate {
    hand_over: HandOver,
    store: Sighting,
    load: Sighting,
}

/// A hand-over through an atomic or `volatile` variable that does not order what it guards.
pub(crate) struct WeakHandOver {
    pub store: Sighting,
    pub load: Sighting,
    pub has_release: bool,
    pub has_acquire: bool,
    /// Whether the race's later access takes its address from the loaded value.
    pub gives_address: bool,
}

/// Returns the candidates of each race, the latest first. Each race comes with the time of its first access.
pub(super) fn candidates(timeline: &mut Timeline, races: &[(&Report, Time)]) -> Result<Vec<Vec<Candidate>>> {
    let mut offered = Vec::new();
    for (race, (report, _)) in races.iter().enumerate() {
        if let Problem::Race { hand_overs, .. } = &report.problem {
            let weak = hand_overs.iter().filter(|it| !(it.has_release && it.has_acquire));
            offered.extend(weak.take(MAX_CANDIDATES).map(|hand_over| (race, *hand_over)));
        }
    }
    let stores = offered.iter().map(|(_, it)| PastAccess { side: it.store, address: it.address, before: it.loaded_at });
    let store_times = date(timeline, &stores.collect::<Vec<_>>())?;

    let checker = timeline.target_ref().observing().and_then(|observing| observing.checker());
    let mut kept = Vec::new();
    let mut questions = Vec::new();
    for ((race, hand_over), stored_at) in offered.into_iter().zip(store_times) {
        let (_, first_access) = races[race];
        let Some(stored_at) = stored_at.filter(|&stored_at| stored_at > first_access) else { continue };
        let block = checker.and_then(|checker| checker.block_at(hand_over.address));
        let about = |time, core| Question::about(Moment { time, core }, hand_over.address, block);
        questions.extend([about(stored_at, hand_over.store.core), about(hand_over.loaded_at, hand_over.load.core)]);
        kept.push((race, hand_over));
    }

    let mut sightings = look_back(timeline, &questions)?.into_iter();
    let mut candidates: Vec<_> = races.iter().map(|_| Vec::new()).collect();
    for (race, hand_over) in kept {
        if let (Some(store), Some(load)) = (sightings.next(), sightings.next()) {
            candidates[race].push(Candidate { hand_over, store, load });
        }
    }
    Ok(candidates)
}

/// Chooses the candidate that the program most likely meant to order the access at `later_pc`.
pub(super) fn likeliest(evidence: &mut Evidence, candidates: Vec<Candidate>, later_pc: u64) -> Option<WeakHandOver> {
    let mut best = None;
    for Candidate { hand_over, store, load } in candidates {
        let HandOver { has_release, has_acquire, .. } = hand_over;
        let loading = Party { side: hand_over.load, sighting: &load };
        let storing = Party { side: hand_over.store, sighting: &store };
        let is_for_sharing = [loading, storing]
            .into_iter()
            .any(|party| party.sighting.subject.sharing != Sharing::Plain || evidence.is_atomic(party));
        // The one that was meant is waited for or gives the address, and may have half of what it needs.
        let gives_address = evidence.gives_address(hand_over.load.pc, later_pc);
        let rank = (gives_address || evidence.is_polling(loading), has_release || has_acquire);
        if is_for_sharing && best.as_ref().is_none_or(|(best_rank, _)| rank > *best_rank) {
            best = Some((rank, WeakHandOver { store, load, has_release, has_acquire, gives_address }));
        }
    }
    best.map(|(_, hand_over)| hand_over)
}
