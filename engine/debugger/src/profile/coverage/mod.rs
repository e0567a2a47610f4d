//! Which of the user's lines, branches and functions have run.

mod lcov;
mod tally;

use std::collections::BTreeMap;
use std::path::PathBuf;

use kscript_machine::isa::{self, Decoded, Flow};
use kscript_machine::{Address, Position};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Place;
use crate::{Debugger, Result};
use tally::{Role, Tally};

/// The opcode and the destination of `j`, which is `jal x0`.
const PLAIN_JUMP: u32 = 0x06f;

#[derive(Serialize, Deserialize)]
struct Function {
    line: u32,
    calls: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct File {
    lines: BTreeMap<u32, u64>,
    /// For each branch on a line: how often it was taken, and how often not.
    branches: BTreeMap<u32, Vec<[u64; 2]>>,
    /// By the linker's name or, for one that is only ever inlined, the source's.
    functions: BTreeMap<String, Function>,
}

#[derive(Default, Serialize, Deserialize)]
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

impl File {
    fn add_function(&mut self, name: String, Function { line, calls }: Function) {
        let sum = self.functions.entry(name).or_insert(Function { line, calls: 0 });
        sum.line = sum.line.min(line);
        sum.calls += calls;
    }

    fn add(&mut self, other: Self) {
        for (line, count) in other.lines {
            *self.lines.entry(line).or_default() += count;
        }
        for (name, function) in other.functions {
            self.add_function(name, function);
        }
        for (line, branches) in other.branches {
            let sums = self.branches.entry(line).or_default();
            sums.resize(sums.len().max(branches.len()), [0; 2]);
            for (sum, [taken, passed]) in sums.iter_mut().zip(branches) {
                *sum = [sum[0] + taken, sum[1] + passed];
            }
        }
    }
}

impl Coverage {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn add(&mut self, other: Self) {
        self.missing.extend(other.missing);
        for (path, file) in other.files {
            self.files.entry(path).or_default().add(file);
        }
    }
}

fn role(decoded: &Decoded) -> Role {
    match decoded.row.flow {
        Flow::Branch => Role::Branch,
        Flow::Jump if decoded.word & 0xfff == PLAIN_JUMP => Role::Jump,
        _ => Role::Other,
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

    /// A source file's real path, with an empty tally for it. lcov's format cannot hold a line break in a path.
    fn start_tally(&self, name: &str) -> Option<(PathBuf, Tally)> {
        let (path, source) = self.find_source(name).ok()?;
        let path = path.canonicalize().ok()?;
        (!path.to_str()?.contains(['\n', '\r'])).then(|| (path, Tally::new(source)))
    }

    /// Up to the frontier. A line has run as often as its most frequent instruction, summed over its copies.
    pub fn coverage(&mut self) -> Result<Coverage> {
        let mut runs = self.restarted.clone().unwrap_or_default();
        self.add_runs(self.machine("coverage")?.frontier(), 1, &mut runs)?;
        let (own, symbols, machine) = (self.own_code(), &self.symbols, self.machine("coverage")?);
        let mut tallies = BTreeMap::new();
        let entries: FxHashMap<_, _> = symbols.entries().map(|(name, code)| (code.start, name)).collect();
        let described: Vec<_> = symbols.described_code().collect();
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
                    let tally = tallies.entry(file.path.clone());
                    let Some((_, tally)) = tally.or_insert_with(|| self.start_tally(&file.path.to_string_lossy()))
                    else {
                        continue;
                    };
                    let role = decoded.as_ref().filter(|_| depth == 0).map_or(Role::Other, role);
                    let entered = entries.get(&pc).filter(|_| depth + 1 == frames.len());
                    tally.add(frame, line, role, ran, entered.copied());
                }
            }
        }
        let mut coverage = Coverage::default();
        for (name, tally) in tallies {
            match tally {
                Some((path, tally)) => coverage.files.entry(path).or_default().add(tally.finish()),
                None => _ = coverage.missing.insert(name.to_string_lossy().into_owned()),
            }
        }
        Ok(coverage)
    }
}
