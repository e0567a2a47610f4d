//! The control-flow graph of a function, with one node for each instruction, and its loops.
//!
//! This is the only walk over a function's paths. It knows nothing of what the instructions compute.

use std::cell::OnceCell;
use std::ops::Range;

use kscript_isa::{Decoded, Xlen, decode};
use kscript_machine::CoreId;
use kscript_symbols::Symbols;
use rustc_hash::{FxHashMap, FxHashSet};

use super::transfer::{ControlTransfer, decode_at};
use crate::target::State;

/// A graph ends after this many instructions, so nothing is known of the rest of a larger function.
const MAX_INSTRUCTIONS: usize = 1 << 16;

pub(super) type Addresses = FxHashSet<u64>;

/// The instructions that can be reached from an entry point.
pub(crate) struct FlowGraph {
    entry: u64,
    /// Whether a path goes on after a call, as against ending there.
    calls_return: bool,
    instructions: FxHashMap<u64, Decoded>,
    predecessors: FxHashMap<u64, Vec<u64>>,
    /// Each edge that closes a loop, as its source and the loop's head.
    back_edges: Vec<(u64, u64)>,
    loops: OnceCell<Vec<Loop>>,
}

/// The natural loop of one back edge. A loop with two ways back to its head counts as two.
pub(super) struct Loop {
    pub head: u64,
    pub body: Addresses,
}

/// Returns `starts` and all that can be reached from them along the edges that `next` gives.
pub(super) fn reachable<I: IntoIterator<Item = u64>>(
    starts: impl IntoIterator<Item = u64>,
    mut next: impl FnMut(u64) -> I,
) -> Addresses {
    let mut reached = Addresses::default();
    let mut due = Vec::from_iter(starts);
    while let Some(pc) = due.pop() {
        if reached.insert(pc) {
            due.extend(next(pc));
        }
    }
    reached
}

impl FlowGraph {
    /// Reads the function that has this code. Calls are taken to return, and a jump out of the code ends its path.
    pub fn of_function(target: &mut dyn State, code: Range<u64>) -> Self {
        Self::read(&mut |pc| decode_at(target, CoreId(0), pc), code.start, code, true)
    }

    /// Reads a function as [`Self::of_function`] does, from its file. Its process need not exist any more.
    pub fn of_function_in(symbols: &Symbols, xlen: Xlen, code: Range<u64>) -> Self {
        let mut fetch = |pc| {
            let bytes = symbols.code_at(pc)?;
            decode(xlen, bytes.iter().take(4).rfold(0, |word, &byte| word << 8 | u32::from(byte)))
        };
        Self::read(&mut fetch, code.start, code, true)
    }

    /// Reads what runs from `entry` up to the first call on each path. It follows tail calls into other functions.
    pub fn up_to_calls(target: &mut dyn State, core: CoreId, entry: u64) -> Self {
        Self::read(&mut |pc| decode_at(target, core, pc), entry, 0..u64::MAX, false)
    }

    /// Searches depth first. An edge to an instruction that is still on the search's path is a back edge.
    fn read(fetch: &mut dyn FnMut(u64) -> Option<Decoded>, entry: u64, bounds: Range<u64>, calls_return: bool) -> Self {
        enum Task {
            Enter { from: Option<u64>, pc: u64 },
            Leave(u64),
        }
        let mut graph = Self {
            entry,
            calls_return,
            instructions: FxHashMap::default(),
            predecessors: FxHashMap::default(),
            back_edges: Vec::new(),
            loops: OnceCell::new(),
        };
        let mut on_path = Addresses::default();
        let mut tasks = vec![Task::Enter { from: None, pc: entry }];
        while let Some(task) = tasks.pop() {
            let (from, pc) = match task {
                Task::Enter { from, pc } => (from, pc),
                Task::Leave(pc) => {
                    on_path.remove(&pc);
                    continue;
                }
            };
            graph.predecessors.entry(pc).or_default().extend(from);
            if on_path.contains(&pc) {
                graph.back_edges.extend(from.map(|from| (from, pc)));
            } else if bounds.contains(&pc)
                && !graph.instructions.contains_key(&pc)
                && graph.instructions.len() < MAX_INSTRUCTIONS
                && let Some(instruction) = fetch(pc)
            {
                graph.instructions.insert(pc, instruction);
                on_path.insert(pc);
                tasks.push(Task::Leave(pc));
                tasks.extend(graph.successors(pc).map(|next| Task::Enter { from: Some(pc), pc: next }));
            }
        }
        graph
    }

    pub fn entry(&self) -> u64 {
        self.entry
    }

    pub fn instruction(&self, pc: u64) -> Option<&Decoded> {
        self.instructions.get(&pc)
    }

    /// Lists the instructions with their addresses, in no particular order.
    pub fn instructions(&self) -> impl Iterator<Item = (u64, &Decoded)> {
        self.instructions.iter().map(|(pc, instruction)| (*pc, instruction))
    }

    /// Lists where control may go from `pc`. After a branch, the next instruction comes before the target.
    pub(super) fn successors(&self, pc: u64) -> impl DoubleEndedIterator<Item = u64> + use<> {
        let successors = self.instruction(pc).map_or([None; 2], |instruction| {
            let next = pc.wrapping_add(instruction.length.into());
            match ControlTransfer::of(pc, instruction) {
                ControlTransfer::None => [Some(next), None],
                ControlTransfer::Branch { target } => [Some(next), Some(target)],
                ControlTransfer::Jump { target } => [target, None],
                ControlTransfer::Call { .. } => [self.calls_return.then_some(next), None],
                ControlTransfer::Return { .. } => [None; 2],
            }
        });
        successors.into_iter().flatten()
    }

    pub(super) fn predecessors(&self, pc: u64) -> impl Iterator<Item = u64> {
        self.predecessors.get(&pc).into_iter().flatten().copied()
    }

    pub(super) fn loops(&self) -> &[Loop] {
        let natural_loop = |&(source, head): &(u64, u64)| {
            let body = reachable([source, head], |pc| self.predecessors(pc).filter(move |_| pc != head));
            Loop { head, body }
        };
        self.loops.get_or_init(|| self.back_edges.iter().map(natural_loop).collect())
    }

    /// Finds the call that returns to this address.
    pub fn call_before(&self, return_address: u64) -> Option<u64> {
        let is_the_call =
            |&pc: &u64| self.instruction(pc).is_some_and(|it| ControlTransfer::of(pc, it).returns_to(return_address));
        [2, 4].into_iter().filter_map(|length| return_address.checked_sub(length)).find(is_the_call)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::fake::{CODE, FakeState, asm};

    /// The call at offset 4 is in a loop that the branch at offset 8 closes. The instruction after the return is dead.
    const LOOP: [u32; 5] = [asm::NOP, asm::jal(1, 64), asm::beq(10, 0, -4), asm::RET, asm::NOP];

    fn offsets(addresses: impl Iterator<Item = u64>) -> Vec<u64> {
        let mut offsets: Vec<_> = addresses.map(|pc| pc - CODE).collect();
        offsets.sort();
        offsets
    }

    #[test]
    fn a_function_has_its_live_code_and_its_loop() {
        let graph = FlowGraph::of_function(&mut FakeState::with_code(&LOOP), CODE..CODE + 20);
        assert_eq!(offsets(graph.instructions().map(|(pc, _)| pc)), [0, 4, 8, 12]);
        let [only] = graph.loops() else { panic!("there is one loop") };
        assert_eq!((only.head, offsets(only.body.iter().copied())), (CODE + 4, vec![4, 8]));
        assert_eq!(graph.call_before(CODE + 8), Some(CODE + 4));
        assert_eq!(graph.call_before(CODE + 12), None);
    }

    #[test]
    fn a_walk_up_to_calls_ends_at_the_first() {
        let graph = FlowGraph::up_to_calls(&mut FakeState::with_code(&LOOP), CoreId(0), CODE);
        assert_eq!(offsets(graph.instructions().map(|(pc, _)| pc)), [0, 4]);
    }
}
