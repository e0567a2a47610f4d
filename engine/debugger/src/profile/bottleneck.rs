//! Names what a run loses most to.

use std::collections::BTreeMap;

use kscript_analysis::profile::{Balance, Pipe, Stall};
use kscript_machine::CoreId;

use super::summary::{percent, thousands};
use super::{Counts, Place, Profile, share};

/// A smaller share of the run is not worth naming before the work itself.
const WORTH_NAMING: f64 = 0.15;
/// A DMA pipe that moves bytes for this share of the run would gain little from more overlap.
const SATURATED: f64 = 0.75;

pub struct Bottleneck {
    pub kind: &'static str,
    pub message: String,
    pub core: Option<CoreId>,
    pub place: Option<Place>,
}

fn at(words: &str, place: Option<&Place>) -> String {
    place.map_or_else(String::new, |place| format!(" {words} {place}."))
}

impl Profile {
    /// The line that has the most of something.
    fn most(&self, of: impl Fn(&Counts) -> u64) -> Option<Place> {
        let lines = self.places.lines.iter().rev().filter(|line| of(&line.counts) > 0);
        lines.max_by_key(|line| of(&line.counts)).map(|line| line.place.clone())
    }

    /// The line with the most cycles in stalls that are, or are not, for DMA.
    fn most_stalled(&self, for_dma: bool) -> Option<Place> {
        let mut lines = BTreeMap::new();
        for (index, site) in (0..).zip(&self.measured.sites).filter(|(_, site)| site.awaits_dma == for_dma) {
            if let Some(place) = self.places.of(index).filter(|_| site.counts.stalls > 0) {
                lines.entry((&place.file.path, place.line)).or_insert((0, place)).0 += site.counts.stalls;
            }
        }
        lines.into_values().max_by_key(|(stalls, _)| *stalls).map(|(_, place)| place.clone())
    }

    fn of_capacity(&self, cycles: u64) -> f64 {
        share(cycles, self.capacity()).unwrap_or(0.0)
    }

    /// The run's cycles are those of a mean core's work, with its waits for DMA; what the busiest core has beyond that;
    /// and what even that one waits for others.
    pub fn bottleneck(&self) -> Bottleneck {
        let of_run = |part: fn(&super::Span) -> f64| {
            self.launches.iter().map(|(_, span)| part(span)).sum::<f64>() / self.cycles.max(1) as f64
        };
        let uneven = of_run(|span| span.balance.most as f64 - span.balance.mean);
        let meeting = of_run(|span| span.counts.cycles.saturating_sub(span.balance.most) as f64);
        let dma = self.of_capacity(self.sum(|cycles| cycles.stalled[Stall::Dma as usize]));
        match uneven.max(meeting).max(dma) {
            most if most < WORTH_NAMING => self.bound_by_work(),
            most if most == dma => self.bound_by_dma(dma),
            most if most == uneven => self.bound_by_one_core(),
            _ => self.bound_by_meetings(meeting),
        }
    }

    fn bound_by_work(&self) -> Bottleneck {
        let busy = |pipe: Pipe| self.sum(|cycles| cycles.busy[pipe as usize]);
        let pipe = if busy(Pipe::Vector) > busy(Pipe::Scalar) { Pipe::Vector } else { Pipe::Scalar };
        let (kind, place) = (pipe.name(), self.most(|counts| counts.cycles - counts.stalls));
        let mut message =
            format!("the {kind} pipe, which is busy {} of the time.", percent(self.of_capacity(busy(pipe))));
        let loading = self.of_capacity(self.sum(|cycles| cycles.loading));
        message
            .extend((loading >= WORTH_NAMING).then(|| format!(" Loads from global memory take {}.", percent(loading))));
        Bottleneck { kind, message: message + &at("The hottest line is", place.as_ref()), core: None, place }
    }

    fn bound_by_dma(&self, stalled: f64) -> Bottleneck {
        let moving = [0, 1].map(|way| self.of_capacity(self.sum(|cycles| cycles.streaming[way])));
        let (place, stalled) = (self.most_stalled(true), percent(stalled));
        let (kind, message) = match moving[0].max(moving[1]) {
            most if most >= SATURATED => {
                let way = if most == moving[0] { "in" } else { "out" };
                (
                    "bandwidth",
                    format!(
                        "DMA bandwidth. Bytes move {way} {} of the time, and cores wait for {stalled}.",
                        percent(most)
                    ),
                )
            }
            _ => {
                let hidden = percent(self.overlap().unwrap_or(0.0));
                ("dma", format!("waiting for DMA, {stalled} of the time. Compute hides {hidden} of the transfers."))
            }
        };
        Bottleneck { kind, message: message + &at("The longest wait is at", place.as_ref()), core: None, place }
    }

    fn bound_by_one_core(&self) -> Bottleneck {
        let loss = |balance: &Balance| balance.most as f64 - balance.mean;
        let balances = self.launches.iter().rev().map(|(name, span)| (name.clone(), span.balance.clone()));
        let (launch, balance) = balances.max_by(|a, b| loss(&a.1).total_cmp(&loss(&b.1))).unwrap_or_default();
        let within = if self.launches.len() > 1 { format!(" in {launch}") } else { String::new() };
        let (cycles, times) = (thousands(balance.most), balance.most as f64 / balance.mean);
        let core = balance.excess.iter().find(|(_, excess)| **excess > 0.6 * loss(&balance)).map(|(core, _)| *core);
        let mut message = match core {
            Some(core) => {
                format!("core {core} is overloaded{within}. It takes {cycles} cycles, {times:.1} times the mean.")
            }
            None if balance.excess.len() > 1 => format!(
                "the work is uneven{within}. One core after another is late, with {times:.1} times the mean work."
            ),
            None => format!("the work is uneven{within}. The busiest cores have {times:.1} times the mean."),
        };
        let own = core.map(|core| &self.measured.cores[core.index()].cycles);
        let waits =
            own.and_then(|own| share(own.stalled[Stall::Dma as usize], own.work())).filter(|waits| *waits >= 0.5);
        message.extend(waits.map(|waits| format!(" It waits for DMA in {} of its time.", percent(waits))));
        Bottleneck { kind: "imbalance", message, core, place: None }
    }

    fn bound_by_meetings(&self, waited: f64) -> Bottleneck {
        let stalls = [(Stall::Thread, "locks and joins"), (Stall::Flag, "flags"), (Stall::Barrier, "barriers")];
        let most = stalls.into_iter().max_by_key(|(stall, _)| self.sum(|cycles| cycles.stalled[*stall as usize]));
        let awaited = self.cores().filter(|(_, core)| core.cycles.awaited > 0);
        let core = awaited.min_by_key(|(_, core)| std::cmp::Reverse(core.cycles.awaited)).map(|(id, _)| id);
        let (place, what) = (self.most_stalled(false), most.map_or("", |(_, what)| what));
        let message = format!(
            "waiting at {what}, which holds even the busiest core for {} of the time.{}{}",
            percent(waited),
            core.map_or_else(String::new, |core| format!(" Core {core} is waited for most.")),
            at("The longest wait is at", place.as_ref())
        );
        Bottleneck { kind: "sync", message, core, place }
    }
}
