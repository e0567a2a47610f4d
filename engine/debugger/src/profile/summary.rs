//! A profile as text: the summary for a terminal, and folded stacks.

use std::fmt::Write;

use kscript_analysis::profile::{Pipe, Stall};

use super::{Counts, Profile, share};
use crate::printable;

/// Of each table.
const ROWS: usize = 5;

pub(super) fn thousands(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", thousands(number / 1000), number % 1000) }
}

/// Only all is 100%, and only none is 0%.
pub(super) fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent > 0.0 && percent < 1.0 => "<1%".to_owned(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".to_owned(),
        percent => format!("{percent:.0}%"),
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", thousands(count), if count == 1 { "" } else { "s" })
}

impl Profile {
    pub fn summary(&self) -> String {
        let (instructions, cores) = (counted(self.total.instructions, "instruction"), self.cores().count() as u64);
        let launches =
            if self.launches.len() > 1 { format!(" in {} launches", self.launches.len()) } else { String::new() };
        let launched: u64 = self.launches.iter().map(|(_, span)| span.counts.instructions).sum();
        let before = (launched < self.total.instructions).then(|| thousands(self.total.instructions - launched));
        let before = before.map_or_else(String::new, |count| format!(" ({count} before the first launch)"));
        let mut text = format!("{instructions}{before} on {}{launches}, ", counted(cores, "core"));
        _ = writeln!(text, "and an estimated {}", counted(self.cycles, "cycle"));
        if self.cycles == 0 {
            return text;
        }
        _ = writeln!(text, "Bottleneck: {}\n", printable(&self.bottleneck().message).replace(". ", ".\n  "));
        for (name, parts) in self.overview() {
            let parts: Vec<_> = parts.into_iter().flatten().collect();
            if !parts.is_empty() {
                _ = writeln!(text, "{name:12}{}", parts.join(", "));
            }
        }
        let functions = self.places.functions.iter().map(|function| (function.name.to_string(), function.own));
        self.table(&mut text, "Function", functions.collect());
        self.table(
            &mut text,
            "Line",
            self.places.lines.iter().map(|line| (line.place.to_string(), line.counts)).collect(),
        );
        let mut ranges = self.ranges();
        ranges.sort_by_key(|range| std::cmp::Reverse(range.counts.cycles));
        let named = ranges.iter().map(|range| {
            let parent = range.parent.map_or_else(String::new, |parent| format!(" in {parent}"));
            let place = range.place.as_ref().map_or_else(String::new, |place| format!(" at {place}"));
            (format!("{}{parent}{place}, {}", range.id, counted(range.count, "time")), range.counts)
        });
        self.table(&mut text, "Range", named.collect());
        self.shortfalls().iter().for_each(|words| _ = write!(text, "\nwarning: {words}"));
        format!("{text}\n{}\n", Self::NOTE)
    }

    fn overview(&self) -> [(&'static str, Vec<Option<String>>); 6] {
        let of_time = |name: &str, cycles| {
            share(cycles, self.capacity()).filter(|_| cycles > 0).map(|share| format!("{name} {}", percent(share)))
        };
        let some = |count: u64, words: &str| (count > 0).then(|| format!("{} {words}", thousands(count)));
        let pipes = Pipe::ALL.into_iter().zip(["scalar", "vector", "DMA in", "DMA out"]);
        let stalls =
            [(Stall::Dma, "DMA"), (Stall::Flag, "flags"), (Stall::Barrier, "barriers"), (Stall::Thread, "threads")];
        let stalls = stalls.map(|(stall, name)| of_time(name, self.sum(|cycles| cycles.stalled[stall as usize])));
        let Counts { dma_in, dma_out, flops, integer_ops, elements, room, cycles, .. } = self.total;
        let highest = |of: &dyn Fn(&super::Core) -> u64| self.cores().map(|(_, core)| of(core)).max().unwrap_or(0);
        let balance = format!("the busiest core has {:.2} times the mean work", self.imbalance());
        [
            ("Busy", pipes.map(|(pipe, name)| of_time(name, self.sum(|cycles| cycles.busy[pipe as usize]))).collect()),
            ("Waiting", stalls.into_iter().chain([of_time("idle", self.capacity() - cycles)]).collect()),
            (
                "DMA",
                vec![
                    some(dma_in, "bytes in"),
                    some(dma_out, "bytes out"),
                    self.overlap().map(|overlap| format!("{} hidden behind compute", percent(overlap))),
                ],
            ),
            (
                "Arithmetic",
                vec![
                    some(flops, "flops"),
                    some(integer_ops, "integer vector operations"),
                    share(elements, room).map(|fill| format!("vectors {} full", percent(fill))),
                ],
            ),
            ("Balance", vec![(self.cores().count() > 1).then_some(balance)]),
            (
                "High water",
                vec![
                    some(highest(&|core| core.reach.stack), "bytes of stack"),
                    some(highest(&|core| self.local_memory(core)), "bytes of local memory"),
                ],
            ),
        ]
    }

    fn table(&self, text: &mut String, title: &str, rows: Vec<(String, Counts)>) {
        if !rows.is_empty() {
            _ = writeln!(text, "\n{:>15} {:>5} {:>7} {:>15}  {title}", "Cycles", "Share", "Stalled", "Instructions");
        }
        for (name, counts) in rows.iter().take(ROWS).filter(|(_, counts)| counts.cycles > 0) {
            let [part, stalled] = [share(counts.cycles, self.total.cycles), share(counts.stalls, counts.cycles)]
                .map(|share| percent(share.unwrap_or(0.0)));
            let [cycles, instructions] = [counts.cycles, counts.instructions].map(thousands);
            _ = writeln!(text, "{cycles:>15} {part:>5} {stalled:>7} {instructions:>15}  {}", printable(name));
        }
    }

    /// One line for each stack, as flame graph tools read it. The format has no comments, so the outermost frame says
    /// what the numbers are.
    pub fn folded(&self) -> String {
        let mut text = String::new();
        for (functions, counts) in self.places.stacks.iter().filter(|(_, counts)| counts.cycles > 0) {
            let names: Vec<_> = functions.iter().map(|name| printable(name).replace(';', ":")).collect();
            _ = writeln!(text, "estimated cycles;{} {}", names.join(";"), counts.cycles);
        }
        text
    }
}
