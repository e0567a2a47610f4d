//! Names what a run loses most time to, and the line or the core to look at. It reads only a finished profile.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kscript_analysis::profile::{Balance, Pipe, Span, Stall};
use kscript_machine::CoreId;

use super::figures::Profile;
use super::numbers::{percent, share, thousands};
use super::places::Place;

/// A loss of a smaller share of the run is not worth naming before the work itself.
const WORTH_NAMING: f64 = 0.15;
/// A DMA pipe that moves bytes for this share of the run would gain little from more overlap.
const SATURATED: f64 = 0.75;
/// One core is blamed for an imbalance if more than this share of the loss is its own.
const BLAMED_SHARE: f64 = 0.6;
/// An overloaded core's waits for DMA are mentioned if they are this share of its time.
const MOSTLY_WAITING: f64 = 0.5;

pub struct Bottleneck {
    pub kind: &'static str,
    pub message: String,
    pub core: Option<CoreId>,
    pub place: Option<Place>,
}

/// Returns the cycles by which a launch's busiest cores are behind the mean.
fn loss(balance: &Balance) -> f64 {
    balance.most as f64 - balance.mean
}

/// A run's cycles have three parts: a mean core's work with its waits for DMA, what the busiest core has beyond that,
/// and what even that core waits for others. The largest loss is named, or else the work.
pub(super) fn find(profile: &Profile) -> Bottleneck {
    let of_run = |part: fn(&Span) -> f64| {
        profile.launches.iter().map(|(_, span)| part(span)).sum::<f64>() / profile.cycles.max(1) as f64
    };
    let imbalance = of_run(|span| loss(&span.balance));
    let synchronisation = of_run(|span| span.counts.cycles.saturating_sub(span.balance.most) as f64);
    let dma = of_capacity(profile, profile.sum(|cycles| cycles.stalled[Stall::Dma as usize]));
    let largest = imbalance.max(synchronisation).max(dma);
    if largest < WORTH_NAMING {
        bound_by_work(profile)
    } else if largest == dma {
        bound_by_dma(profile, dma)
    } else if largest == imbalance {
        bound_by_imbalance(profile)
    } else {
        bound_by_synchronisation(profile, synchronisation)
    }
}

fn of_capacity(profile: &Profile, cycles: u64) -> f64 {
    share(cycles, profile.capacity()).unwrap_or(0.0)
}

/// Writes a further sentence that ends in a place, if there is one.
fn sentence_with(words: &str, place: Option<&Place>) -> String {
    place.map_or_else(String::new, |place| format!(" {words} {place}."))
}

/// Finds the line with the most cycles that are no stalls. Of equal lines, the costlier in all wins.
fn busiest_line(profile: &Profile) -> Option<Place> {
    let lines = profile.places.lines.iter().map(|line| (line.counts.cycles - line.counts.stalls, &line.place));
    lines.filter(|(busy, _)| *busy > 0).min_by_key(|(busy, _)| Reverse(*busy)).map(|(_, place)| place.clone())
}

/// Finds the line with the most cycles in stalls that are for DMA, or else in those that are not.
fn most_stalled_line(profile: &Profile, for_dma: bool) -> Option<Place> {
    let mut lines = BTreeMap::new();
    for (index, site) in (0..).zip(&profile.measured().sites) {
        if site.awaits_dma == for_dma
            && site.counts.stalls > 0
            && let Some(place) = profile.places.of(index)
        {
            let (stalls, _) = lines.entry((&place.file.path, place.line)).or_insert((0, place));
            *stalls += site.counts.stalls;
        }
    }
    lines.into_values().max_by_key(|(stalls, _)| *stalls).map(|(_, place)| place.clone())
}

fn bound_by_work(profile: &Profile) -> Bottleneck {
    let busy = |pipe: Pipe| profile.sum(|cycles| cycles.busy[pipe as usize]);
    let pipe = if busy(Pipe::Vector) > busy(Pipe::Scalar) { Pipe::Vector } else { Pipe::Scalar };
    let kind = pipe.name();
    let mut message =
        format!("the {kind} pipe, which is busy {} of the time.", percent(of_capacity(profile, busy(pipe))));
    let loading = of_capacity(profile, profile.sum(|cycles| cycles.loading));
    if loading >= WORTH_NAMING {
        message += &format!(" Loads from global memory take {}.", percent(loading));
    }
    let place = busiest_line(profile);
    message += &sentence_with("The hottest line is", place.as_ref());
    Bottleneck { kind, message, core: None, place }
}

fn bound_by_dma(profile: &Profile, stalled: f64) -> Bottleneck {
    let [inward, outward] = [0, 1].map(|way| of_capacity(profile, profile.sum(|cycles| cycles.streaming[way])));
    let (way, moving) = if inward >= outward { ("in", inward) } else { ("out", outward) };
    let stalled = percent(stalled);
    let (kind, mut message) = if moving >= SATURATED {
        let moving = percent(moving);
        ("bandwidth", format!("DMA bandwidth. Bytes move {way} {moving} of the time, and cores wait for {stalled}."))
    } else {
        let hidden = percent(profile.overlap().unwrap_or(0.0));
        ("dma", format!("waiting for DMA, {stalled} of the time. Compute hides {hidden} of the transfers."))
    };
    let place = most_stalled_line(profile, true);
    message += &sentence_with("The longest wait is at", place.as_ref());
    Bottleneck { kind, message, core: None, place }
}

fn bound_by_imbalance(profile: &Profile) -> Bottleneck {
    // Of launches with equal losses, the first is named.
    let balances = profile.launches.iter().rev().map(|(name, span)| (name.clone(), span.balance.clone()));
    let (launch, balance) = balances.max_by(|(_, a), (_, b)| loss(a).total_cmp(&loss(b))).unwrap_or_default();
    let within = if profile.launches.len() > 1 { format!(" in {launch}") } else { String::new() };
    let times = balance.most as f64 / balance.mean;
    let core =
        balance.excess.iter().find(|(_, excess)| **excess > BLAMED_SHARE * loss(&balance)).map(|(core, _)| *core);
    let message = match core {
        Some(core) => {
            let cycles = thousands(balance.most);
            let waits = sentence_on_dma_waits(profile, core);
            format!("core {core} is overloaded{within}. It takes {cycles} cycles, {times:.1} times the mean.{waits}")
        }
        None if balance.excess.len() > 1 => {
            format!(
                "the work is uneven{within}. The slowest core changes from phase to phase, and has {times:.1} times the mean work."
            )
        }
        None => format!("the work is uneven{within}. The busiest cores have {times:.1} times the mean."),
    };
    Bottleneck { kind: "imbalance", message, core, place: None }
}

fn sentence_on_dma_waits(profile: &Profile, core: CoreId) -> String {
    let cycles = &profile.measured().cores[core.index()].cycles;
    match share(cycles.stalled[Stall::Dma as usize], cycles.work()) {
        Some(waits) if waits >= MOSTLY_WAITING => format!(" It waits for DMA in {} of its time.", percent(waits)),
        _ => String::new(),
    }
}

fn bound_by_synchronisation(profile: &Profile, waited: f64) -> Bottleneck {
    let stalls = [(Stall::Thread, "locks and joins"), (Stall::Flag, "flags"), (Stall::Barrier, "barriers")];
    let longest = stalls.into_iter().max_by_key(|(stall, _)| profile.sum(|cycles| cycles.stalled[*stall as usize]));
    let what = longest.map_or("", |(_, what)| what);
    let mut message =
        format!("waiting at {what}, which delays even the busiest core for {} of the time.", percent(waited));
    let awaited = profile.cores().filter(|(_, core)| core.cycles.awaited > 0);
    let core = awaited.min_by_key(|(_, core)| Reverse(core.cycles.awaited)).map(|(id, _)| id);
    if let Some(core) = core {
        message += &format!(" Core {core} is waited for most.");
    }
    let place = most_stalled_line(profile, false);
    message += &sentence_with("The longest wait is at", place.as_ref());
    Bottleneck { kind: "sync", message, core, place }
}
