//! Which of the user's lines, branches and functions have run, in lcov's format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use kscript_machine::isa::{self, Flow};
use kscript_machine::{Address, Position};
use rustc_hash::FxHashMap;

use super::Place;
use crate::{Debugger, Result};

#[derive(Default)]
struct File {
    lines: BTreeMap<u32, u64>,
    /// By the line and the branch's number on it: how often it was taken, and how often not.
    branches: BTreeMap<(u32, usize), [u64; 2]>,
    /// By the line and the linker's name.
    functions: BTreeMap<(u32, String), u64>,
}

#[derive(Default)]
pub struct Coverage {
    /// By their absolute paths.
    files: BTreeMap<PathBuf, File>,
    /// The names of the sources that were not found. `genhtml` would refuse a record of one.
    pub missing: std::collections::BTreeSet<String>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Runs {
    all: u64,
    taken: u64,
    entered: u64,
}

pub(crate) type RunsByAddress = FxHashMap<u64, Runs>;

impl Coverage {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn add(&mut self, other: Self) {
        self.missing.extend(other.missing);
        for (path, theirs) in other.files {
            let ours = self.files.entry(path).or_default();
            theirs.lines.into_iter().for_each(|(line, count)| *ours.lines.entry(line).or_default() += count);
            theirs.functions.into_iter().for_each(|(name, count)| *ours.functions.entry(name).or_default() += count);
            for (branch, [taken, passed]) in theirs.branches {
                let sum = ours.branches.entry(branch).or_default();
                *sum = [sum[0] + taken, sum[1] + passed];
            }
        }
    }

    pub fn lcov(&self) -> String {
        let mut text = String::new();
        let totals = |text: &mut String, prefix: &str, counts: Vec<u64>| {
            let hit = counts.iter().filter(|&&count| count > 0).count();
            _ = writeln!(text, "{prefix}F:{}\n{prefix}H:{hit}", counts.len());
        };
        for (path, File { lines, branches, functions }) in &self.files {
            _ = writeln!(text, "TN:\nSF:{}", path.display());
            let named = || functions.iter().map(|((line, name), count)| (line, crate::printable(name), count));
            named().for_each(|(line, name, _)| _ = writeln!(text, "FN:{line},{name}"));
            named().for_each(|(_, name, count)| _ = writeln!(text, "FNDA:{count},{name}"));
            totals(&mut text, "FN", functions.values().copied().collect());
            for ((line, block), ways) in branches {
                for (way, count) in ways.iter().enumerate() {
                    let count = if *ways == [0, 0] { "-".to_owned() } else { count.to_string() };
                    _ = writeln!(text, "BRDA:{line},{block},{way},{count}");
                }
            }
            totals(&mut text, "BR", branches.values().flatten().copied().collect());
            lines.iter().for_each(|(line, count)| _ = writeln!(text, "DA:{line},{count}"));
            totals(&mut text, "L", lines.values().copied().collect());
            text += "end_of_record\n";
        }
        text
    }
}

impl Debugger {
    /// From now on, what a restart drops still counts for the coverage.
    pub fn keep_coverage(&mut self) {
        self.restarted.get_or_insert_default();
    }

    /// The counts wrap, so that a run's first part can be taken off before the whole is added.
    fn add_runs(&mut self, to: Position, sign: i64, runs: &mut RunsByAddress) -> Result<()> {
        for site in self.measure(to)?.sites {
            let Runs { all, taken, entered } = runs.entry(site.pc).or_default();
            for (sum, count) in [(all, site.counts.instructions), (taken, site.taken), (entered, site.entered)] {
                *sum = sum.wrapping_add_signed(sign * count as i64);
            }
        }
        Ok(())
    }

    /// Before a restart.
    pub(crate) fn note_coverage_from(&mut self, start: Position) -> Result<()> {
        let Some(mut runs) = self.restarted.clone() else { return Ok(()) };
        self.add_runs(start, -1, &mut runs)?;
        self.add_runs(self.machine("coverage")?.frontier(), 1, &mut runs)?;
        self.restarted = Some(runs);
        Ok(())
    }

    /// Up to the frontier. A line has run as often as its most frequent instruction, summed over its copies.
    pub fn coverage(&mut self) -> Result<Coverage> {
        let mut runs = self.restarted.clone().unwrap_or_default();
        self.add_runs(self.machine("coverage")?.frontier(), 1, &mut runs)?;
        let (own, symbols, machine) = (self.own_code(), &self.symbols, self.machine("coverage")?);
        let (mut files, mut copies) = (BTreeMap::<PathBuf, File>::new(), FxHashMap::default());
        let entries: FxHashMap<_, _> = symbols.entries().map(|(name, code)| (code.start, name)).collect();
        let described: Vec<_> = symbols.described_code().map(|(code, _)| code).collect();
        // Damaged ranges may overlap, or span more code than the file can hold.
        let (mut next, mut left) = (0, self.program.image.bytes().len() / 2);
        for code in described.into_iter().filter(|code| own.has(code.start)) {
            let mut bytes = [0; 4];
            next = next.max(code.start);
            while next < code.end && left > 0 && machine.read(self.focus, Address(next), &mut bytes[..2]).is_ok() {
                let (pc, size) = (next, isa::length(u16::from_le_bytes([bytes[0], bytes[1]])));
                (next, left) = (next + u64::from(size), left - 1);
                if machine.read(self.focus, Address(pc), &mut bytes[..size.into()]).is_err() {
                    break;
                }
                let (ran, frames) = (runs.get(&pc).copied().unwrap_or_default(), symbols.frames_at(pc));
                let has_line = symbols.line_at(pc).is_some_and(|line| line.number != 0);
                let decoded = isa::decode(machine.xlen(), u32::from_le_bytes(bytes));
                for (depth, frame) in frames.iter().enumerate().filter(|(depth, _)| has_line || *depth > 0) {
                    let Some(Place { file, line, .. }) = own.place(pc, frame) else { continue };
                    let most = copies.entry((file.path.clone(), line, frame.copy)).or_insert(0);
                    let file = files.entry(file.path.clone()).or_default();
                    *file.lines.entry(line).or_default() += ran.all.saturating_sub(*most);
                    *most = ran.all.max(*most);
                    if depth == 0 && decoded.as_ref().is_some_and(|decoded| decoded.row.flow == Flow::Branch) {
                        let number = file.branches.range((line, 0)..=(line, usize::MAX)).next_back();
                        let number = number.map_or(0, |((_, last), _)| last + 1);
                        file.branches.insert((line, number), [ran.taken, ran.all - ran.taken]);
                    }
                    if let Some(name) = entries.get(&pc).filter(|_| depth + 1 == frames.len()) {
                        // Nothing calls a trap handler.
                        let calls = if ran.entered > 0 { ran.entered } else { ran.all };
                        *file.functions.entry((line, (*name).to_owned())).or_default() += calls;
                    }
                }
            }
        }
        let mut coverage = Coverage::default();
        for (path, file) in files {
            let name = path.to_string_lossy().into_owned();
            let found = self.source_path(&name).and_then(|path| path.canonicalize().ok());
            match found.filter(|path| path.to_str().is_some_and(|path| !path.contains(['\n', '\r']))) {
                Some(path) => coverage.add(Coverage { files: [(path, file)].into(), ..Coverage::default() }),
                None => _ = coverage.missing.insert(name),
            }
        }
        Ok(coverage)
    }
}
