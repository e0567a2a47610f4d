//! Writes a finished profile as text: the summary for a terminal, and the folded stacks that flame graph tools read. It
//! measures nothing itself.

use std::cmp::Reverse;
use std::fmt::Write;

use kscript_analysis::profile::{Counts, Pipe, Stall};

use super::bottleneck;
use super::figures::{Profile, Range};
use super::numbers::{percent, share, thousands};
use crate::text::printable;

/// Each table shows at most this many rows.
const ROWS: usize = 5;

fn counted(count: u64, noun: &str) -> String {
    kscript_text::counted(thousands(count), noun)
}

/// Writes the summary: a headline, the bottleneck, an overview, and the costliest functions, lines and traced ranges.
pub(super) fn summary(profile: &Profile) -> String {
    let mut text = headline(profile);
    if profile.cycles == 0 {
        return text;
    }
    _ = writeln!(text, "Bottleneck: {}\n", printable(&bottleneck::find(profile).message).replace(". ", ".\n  "));
    for (name, parts) in overview(profile) {
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if !parts.is_empty() {
            _ = writeln!(text, "{name:12}{}", parts.join(", "));
        }
    }

    let functions = profile.places.functions.iter().map(|function| (function.name.to_string(), function.own));
    text += &table(profile, "Function", functions);
    text += &table(profile, "Line", profile.places.lines.iter().map(|line| (line.place.to_string(), line.counts)));
    let mut ranges = profile.ranges();
    ranges.sort_by_key(|range| Reverse(range.counts.cycles));
    text += &table(profile, "Range", ranges.iter().map(|range| (range_title(range), range.counts)));

    for shortfall in profile.shortfalls() {
        _ = write!(text, "\nwarning: {shortfall}");
    }
    format!("{text}\n{}\n", Profile::NOTE)
}

fn headline(profile: &Profile) -> String {
    let mut text = counted(profile.total.instructions, "instruction");
    let in_launches: u64 = profile.launches.iter().map(|(_, span)| span.counts.instructions).sum();
    if in_launches < profile.total.instructions {
        _ = write!(text, " ({} before the first launch)", thousands(profile.total.instructions - in_launches));
    }
    _ = write!(text, " on {}", counted(profile.cores().count() as u64, "core"));
    if profile.launches.len() > 1 {
        _ = write!(text, " in {} launches", profile.launches.len());
    }
    _ = writeln!(text, ", and an estimated {}", counted(profile.cycles, "cycle"));
    text
}

/// Returns the name and the parts of each line of the overview. A part that would say nothing is `None`.
fn overview(profile: &Profile) -> [(&'static str, Vec<Option<String>>); 6] {
    let share_of_time = |name: &str, cycles: u64| {
        share(cycles, profile.capacity()).filter(|_| cycles > 0).map(|share| format!("{name} {}", percent(share)))
    };
    let busy = |name, pipe: Pipe| share_of_time(name, profile.sum(|cycles| cycles.busy[pipe as usize]));
    let stalled = |name, stall: Stall| share_of_time(name, profile.sum(|cycles| cycles.stalled[stall as usize]));
    let amount = |count: u64, words: &str| (count > 0).then(|| format!("{} {words}", thousands(count)));
    let total = &profile.total;

    let pipes = ["scalar", "vector", "DMA in", "DMA out"].into_iter().zip(Pipe::ALL);
    let waiting = vec![
        stalled("DMA", Stall::Dma),
        stalled("flags", Stall::Flag),
        stalled("barriers", Stall::Barrier),
        stalled("threads", Stall::Thread),
        share_of_time("idle", profile.capacity() - total.cycles),
    ];
    let hidden = profile.overlap().map(|overlap| format!("{} hidden behind compute", percent(overlap)));
    let arithmetic = vec![
        amount(total.flops, "flops"),
        amount(total.integer_ops, "integer vector operations"),
        // `elements` counts the active lanes, and `room` the lanes that VLMAX would have allowed.
        share(total.elements, total.room).map(|fill| format!("vectors {} full", percent(fill))),
    ];
    let balance = format!("the busiest core has {:.2} times the mean work", profile.imbalance());
    let stack = profile.cores().map(|(_, core)| core.reach.stack).max().unwrap_or(0);
    let local = profile.cores().map(|(_, core)| profile.local_memory(core)).max().unwrap_or(0);
    [
        ("Busy", pipes.map(|(name, pipe)| busy(name, pipe)).collect()),
        ("Waiting", waiting),
        ("DMA", vec![amount(total.dma_in, "bytes in"), amount(total.dma_out, "bytes out"), hidden]),
        ("Arithmetic", arithmetic),
        ("Balance", vec![(profile.cores().count() > 1).then_some(balance)]),
        ("High water", vec![amount(stack, "bytes of stack"), amount(local, "bytes of local memory")]),
    ]
}

fn range_title(range: &Range) -> String {
    let parent = range.parent.map_or_else(String::new, |parent| format!(" in {parent}"));
    let place = range.place.as_ref().map_or_else(String::new, |place| format!(" at {place}"));
    format!("{}{parent}{place}, {}", range.id, counted(range.count, "time"))
}

/// Writes a table of the first [`ROWS`] rows, each of which is a name and its counts. A table with no rows has no
/// heading either.
fn table(profile: &Profile, title: &str, rows: impl ExactSizeIterator<Item = (String, Counts)>) -> String {
    if rows.len() == 0 {
        return String::new();
    }
    let mut text = format!("\n{:>15} {:>5} {:>7} {:>15}  {title}\n", "Cycles", "Share", "Stalled", "Instructions");
    for (name, counts) in rows.take(ROWS).filter(|(_, counts)| counts.cycles > 0) {
        let part = percent(share(counts.cycles, profile.total.cycles).unwrap_or(0.0));
        let stalled = percent(share(counts.stalls, counts.cycles).unwrap_or(0.0));
        let (cycles, instructions) = (thousands(counts.cycles), thousands(counts.instructions));
        _ = writeln!(text, "{cycles:>15} {part:>5} {stalled:>7} {instructions:>15}  {}", printable(&name));
    }
    text
}

/// Writes a line for each call stack, with its functions joined by `;` and then its cycles. The format has no comments,
/// so a made-up outermost frame, `estimated cycles`, says what the numbers are.
pub(super) fn folded_stacks(profile: &Profile) -> String {
    let mut text = String::new();
    for (functions, counts) in profile.places.stacks.iter().filter(|(_, counts)| counts.cycles > 0) {
        let names: Vec<_> = functions.iter().map(|name| printable(name).replace(';', ":")).collect();
        _ = writeln!(text, "estimated cycles;{} {}", names.join(";"), counts.cycles);
    }
    text
}
