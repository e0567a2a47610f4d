//! Which of the user's lines, branches and functions have run.
//!
//! It works from the profiler's count for each address and from the code in the files, and runs nothing itself.

mod counts;
mod lcov;
mod record;
mod tally;

use std::collections::BTreeMap;
use std::path::PathBuf;

use kscript_symbols::Object;
use rustc_hash::FxHashMap;

use super::places::Place;
use crate::program::code::{ControlTransfer, word_in_file};
use crate::program::{Program, Programs};
pub(super) use counts::RunCounts;
pub use record::Coverage;
use tally::Tally;

/// Lists the address of each of the user's instructions that has debug information, with what it does to control.
fn own_instructions(program: &Program, object: &Object) -> Vec<(u64, ControlTransfer)> {
    // Damaged ranges may overlap, or span more code than the file can hold.
    let limit = object.bytes().len() / 2;
    let mut instructions = Vec::new();
    let mut pc = 0;
    for code in
        program.symbols().only(object.id()).described_code().filter(|code| program.libraries().is_own(code.start))
    {
        pc = pc.max(code.start);
        while pc < code.end
            && instructions.len() < limit
            && let Some((word, length)) = word_in_file(program, pc)
        {
            let decoded = kscript_isa::decode(program.image().xlen, word);
            instructions.push((pc, decoded.map_or(ControlTransfer::None, |it| ControlTransfer::of(pc, &it))));
            pc = pc.saturating_add(length.into());
        }
    }
    instructions
}

/// Returns a source file's real path, with an empty tally for it. lcov's format cannot hold a line break in a path.
fn start_tally(program: &Program, name: &str) -> Option<(PathBuf, Tally)> {
    let (path, source) = program.sources().read(name).ok()?;
    let path = path.canonicalize().ok()?;
    (!path.to_str()?.contains(['\n', '\r'])).then(|| (path, Tally::new(source)))
}

/// Sums the coverage of every executable and library of the run.
pub(super) fn collect(programs: &Programs, counts: &RunCounts) -> Coverage {
    let mut coverage = Coverage::default();
    for program in programs.all() {
        for object in program.symbols().objects().filter(|object| object.has_debug_info()) {
            coverage.add(of_object(program, object, counts));
        }
    }
    coverage
}

/// Gives the counts of one object's instructions to their lines, and to the lines of the calls that they were inlined
/// at.
fn of_object(program: &Program, object: &Object, counts: &RunCounts) -> Coverage {
    let symbols = program.symbols().only(object.id());
    let entries: FxHashMap<_, _> = symbols.entries().map(|(name, code)| (code.start, name)).collect();
    let mut tallies = BTreeMap::new();
    for (pc, transfer) in own_instructions(program, object) {
        let frames = symbols.frames_at(pc);
        let has_line = symbols.line_at(pc).is_some_and(|line| line.number != 0);
        for (depth, frame) in frames.iter().enumerate().skip(if has_line { 0 } else { 1 }) {
            let Some(Place { file, line, .. }) = Place::of(program, pc, frame) else { continue };
            let tally = tallies.entry(file.path.clone());
            let Some((_, tally)) = tally.or_insert_with(|| start_tally(program, &file.path.to_string_lossy())) else {
                continue;
            };
            // A branch belongs to the innermost frame alone, and a function's entry to the outermost.
            let transfer = if depth == 0 { transfer } else { ControlTransfer::None };
            let entered = entries.get(&pc).copied().filter(|_| depth + 1 == frames.len());
            tally.add(frame, line, transfer, counts.at(program.id(), pc), entered);
        }
    }
    let mut coverage = Coverage::default();
    for (name, tally) in tallies {
        match tally {
            Some((path, tally)) => coverage.add_file(path, tally.finish()),
            None => {
                coverage.missing.insert(name.to_string_lossy().into_owned());
            }
        }
    }
    coverage
}

impl Coverage {
    /// Writes the coverage as an lcov tracefile.
    pub fn lcov(&self) -> String {
        self.files().map(|(path, file)| lcov::record(path, file)).collect()
    }
}
