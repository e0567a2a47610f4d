//! Goes back through the past for a slice, a stretch at a time, and leaps over stretches that write nothing it wants.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use kscript_analysis::Cell;
use kscript_analysis::slice::{Guards, Slice, Tape};
use kscript_machine::{CoreId, Input, Position};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Result, refuse};
use crate::history::origin::read_cell;
use crate::history::stretches::Stretches;
use crate::history::timeline::Timeline;
use crate::program::code::{FlowGraph, control_dependences};
use crate::program::{Program, ProgramId};

/// The search for the latest write watches at most this many ranges, which then take in the gaps between others.
const MAX_WATCHES: usize = 64;

pub(super) fn read_bits(timeline: &mut Timeline, cell: &Cell) -> Result<u64> {
    let bytes = read_cell(timeline.target(), cell)?;
    let bits = bytes.iter().rfold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
    Ok((bits >> (cell.bits.start % 8)) as u64 & u64::MAX >> (64 - cell.bits.len()))
}

/// On an excursion, finds the slice of some cells, each with its bits at the position `end`.
pub(super) fn search(timeline: &mut Timeline, roots: &[(Cell, u64)], end: Position) -> Result<Slice> {
    let mut slicer = timeline.observers()?.new_slicer();
    roots.iter().for_each(|(cell, bits)| slicer.add_root(cell, *bits));
    let longest = Tape::longest_stretch(timeline.target_ref().vlenb().unwrap_or(0) as usize);
    let cores = (0..timeline.target_ref().core_count()).map(CoreId);
    let mut code = Code { programs: cores.map(|core| timeline.stacks().program_of(core)).collect(), ..Code::default() };
    let (mut tape, mut stretches) = (Box::<Tape>::default(), Stretches::new(Position::default(), end));
    while !slicer.is_full() {
        if !slicer.needs_next_stretch() {
            let Some(written) = last_write(timeline, slicer.wanted_memory(), stretches.end())? else { break };
            stretches.restart_from(written);
        }
        let Some(end) = stretches.next_up_to(timeline, longest)? else { break };
        let Some(recorded) = timeline.observers()?.record(tape, end) else {
            return refuse!("the past cannot be replayed");
        };
        tape = recorded;
        slicer.read(&tape, &mut code);
    }
    Ok(slicer.finish())
}

/// Finds the position after the latest store or transfer to some memory, unless there is none that the script has not
/// overwritten.
fn last_write(timeline: &mut Timeline, mut wanted: Vec<Range<u64>>, end: Position) -> Result<Option<Position>> {
    wanted.sort_by_key(|range| range.start);
    wanted.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
        touches
    });
    let is_wanted = |start: u64, size: usize| {
        wanted.get(wanted.partition_point(|range| range.end <= start)).is_some_and(|it| it.start < start + size as u64)
    };
    let is_given =
        |input: &Input| matches!(input, Input::Write { address, bytes, .. } if is_wanted(address.0, bytes.len()));
    let given = timeline.log()?.inputs_before(end).find(|(_, input)| is_given(input)).map(|(position, _)| position);
    let (watched, mut last) = (hulls(&wanted), None);
    let mut stretches = Stretches::new(given.unwrap_or_default(), end);
    while last.is_none()
        && !watched.is_empty()
        && let Some(end) = stretches.next(timeline)?
    {
        timeline.each_store(&watched, end, |store| {
            last = Some(store.position).filter(|_| is_wanted(store.address.0, store.bytes.len())).or(last);
            ControlFlow::Continue(())
        })?;
    }
    Ok(last.or(given))
}

/// Joins sorted ranges across their narrowest gaps, until few are left.
fn hulls(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut gaps: Vec<_> = ranges.windows(2).map(|pair| pair[1].start - pair[0].end).collect();
    gaps.sort_by(|a, b| b.cmp(a));
    let joined = gaps.get(MAX_WATCHES - 1).copied().unwrap_or(0);
    let groups = ranges.chunk_by(|earlier, later| later.start - earlier.end <= joined);
    groups.map(|group| group[0].start..group[group.len() - 1].end).collect()
}

/// The control dependences of the functions that have been asked about.
#[derive(Default)]
struct Code<'a> {
    /// The program of each core.
    programs: Vec<&'a Program>,
    branches: FxHashMap<(ProgramId, u64), Rc<[u64]>>,
    functions: FxHashSet<(ProgramId, u64)>,
}

impl Guards for Code<'_> {
    fn of(&mut self, core: CoreId, pc: u64) -> Rc<[u64]> {
        let program = self.programs.get(core.index()).unwrap_or(&self.programs[0]);
        let id = program.id();
        if !self.branches.contains_key(&(id, pc))
            && let Some(code) = program.symbols().function_range(pc)
            && self.functions.insert((id, code.start))
        {
            let graph = FlowGraph::of_function_in(program.symbols(), program.image().xlen, code);
            self.branches.extend(control_dependences(&graph).into_iter().map(|(pc, branches)| ((id, pc), branches)));
        }
        self.branches.entry((id, pc)).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_ranges_are_watched_as_few_and_the_widest_gap_is_kept() {
        let ranges: Vec<_> =
            (0..1000).map(|row| 64 * row..64 * row + 4).chain(std::iter::once(1 << 20..1 << 21)).collect();
        assert_eq!(hulls(&ranges), [0..63_940, 1 << 20..1 << 21]);
        assert_eq!(hulls(&ranges[..3]), ranges[..3]);
    }
}
