//! Which of the user's lines, branches and functions have run.
//!
//! It works from the profiler's count for each address and from the code, and runs nothing itself.

mod counts;
mod lcov;
mod record;
mod tally;

use std::collections::BTreeMap;
use std::path::PathBuf;

use kscript_machine::{Address, CoreId};
use rustc_hash::FxHashMap;

use super::places::Place;
use crate::program::Program;
use crate::program::code::ControlTransfer;
use crate::stack::Stacks;
use crate::target::State;
pub(super) use counts::RunCounts;
pub use record::Coverage;
use tally::Tally;

/// Lists the address of each of the user's instructions that has debug information, with what it does to control.
fn own_instructions(target: &mut dyn State, program: &Program, core: CoreId) -> Vec<(u64, ControlTransfer)> {
    // Damaged ranges may overlap, or span more code than the file can hold.
    let limit = program.image().bytes().len() / 2;
    let mut instructions = Vec::new();
    let mut pc = 0;
    for code in program.symbols().described_code().filter(|code| program.libraries().is_own(code.start)) {
        pc = pc.max(code.start);
        let mut bytes = [0; 4];
        while pc < code.end && instructions.len() < limit && target.read(core, Address(pc), &mut bytes[..2]).is_ok() {
            let length = kscript_isa::length(u16::from_le_bytes([bytes[0], bytes[1]]));
            if target.read(core, Address(pc), &mut bytes[..length.into()]).is_err() {
                break;
            }
            let decoded = kscript_isa::decode(target.xlen(), u32::from_le_bytes(bytes));
            instructions.push((pc, decoded.map_or(ControlTransfer::None, |it| ControlTransfer::of(pc, &it))));
            pc += u64::from(length);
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

/// Gives the counts of the instructions to their lines, and to the lines of the calls that they were inlined at.
pub(super) fn collect(stacks: &mut Stacks, counts: &RunCounts) -> Coverage {
    let (program, symbols, core) = (stacks.program(), stacks.symbols(), stacks.focus());
    let entries: FxHashMap<_, _> = symbols.entries().map(|(name, code)| (code.start, name)).collect();
    let mut tallies = BTreeMap::new();
    for (pc, transfer) in own_instructions(stacks.target(), program, core) {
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
            tally.add(frame, line, transfer, counts.at(pc), entered);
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
