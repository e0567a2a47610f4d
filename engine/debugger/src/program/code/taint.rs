//! Static taint analysis: which registers and stack slots of a function may depend on a value.
//!
//! It follows only integer registers, and slots at a fixed offset from `sp` or the frame pointer. It knows no symbols.

use std::collections::BTreeSet;

use kscript_isa::abi::{A0, FP, SP};
use kscript_isa::opcode::{Atomic, Integer, System};
use kscript_isa::{Decoded, Flow, Link, Opcode, Operand};
use rustc_hash::FxHashMap;

use super::graph::{Addresses, FlowGraph, Loop, reachable};

/// These are `a0` to `a7`, with a bit for each register.
const ARGUMENTS: u32 = 0xff << A0;
/// These are `ra`, the arguments and the temporaries, which a call may overwrite.
const CALLER_SAVED: u32 = 0xf003_fce2;

/// A place in the stack frame: its base register, and its offset from that.
pub(super) type Slot = (u8, i32);

/// The registers and the slots that depend on the value at one point in the code.
#[derive(Clone, Default, PartialEq)]
struct Taint {
    /// There is a bit for each integer register.
    registers: u32,
    slots: BTreeSet<Slot>,
}

impl Taint {
    fn has(&self, register: u8) -> bool {
        self.registers & (1 << register) != 0
    }

    fn set(&mut self, register: u8, is_tainted: bool) {
        self.registers &= !(1 << register);
        if is_tainted && register != 0 {
            self.registers |= 1 << register;
        }
    }

    fn is_read_by(&self, instruction: &Decoded) -> bool {
        let form = instruction.row.form;
        (form.rs1 == Operand::X && self.has(instruction.rs1)) || (form.rs2 == Operand::X && self.has(instruction.rs2))
    }

    /// Returns the taint after an instruction. If it `is_source`, its result is tainted whatever it reads.
    fn after(&self, instruction: &Decoded, is_source: bool) -> Self {
        let row = instruction.row;
        let slot = matches!(instruction.rs1, SP | FP).then_some((instruction.rs1, instruction.immediate));
        let is_tainted = is_source || self.is_read_by(instruction);
        let mut after = self.clone();
        if let Some(slot) = slot.filter(|_| row.flow == Flow::Store) {
            if is_tainted {
                after.slots.insert(slot);
            } else {
                after.slots.remove(&slot);
            }
        } else if instruction.linkage().calls == Some(Link::Standard) {
            after.registers &= !CALLER_SAVED;
            after.set(A0, is_source || self.registers & ARGUMENTS != 0);
        } else if row.opcode == Opcode::System(System::Ecall) {
            after.set(A0, is_source);
        } else if row.form.rd == Operand::X {
            // The address of a slot stands for its value, which a load through that address then takes on.
            let uses_slot = row.flow == Flow::Load || row.opcode == Opcode::Integer(Integer::Addi);
            let is_reloaded = uses_slot && slot.is_some_and(|slot| self.slots.contains(&slot));
            after.set(instruction.rd, is_tainted || is_reloaded);
        }
        after
    }
}

/// What depends on a value, before each instruction that can run after it.
pub(crate) struct Dependents<'a> {
    graph: &'a FlowGraph,
    before: FxHashMap<u64, Taint>,
}

impl<'a> Dependents<'a> {
    /// Follows the result of the load or the call at `source`.
    pub fn of(graph: &'a FlowGraph, source: u64) -> Self {
        Self::spread(graph, source, Taint::default(), |pc, _| pc == source)
    }

    /// Follows the function's arguments, and the result of each instruction for which `is_source` holds.
    pub(super) fn of_arguments_and(graph: &'a FlowGraph, is_source: impl Fn(&Decoded) -> bool) -> Self {
        let arguments = Taint { registers: ARGUMENTS, ..Taint::default() };
        Self::spread(graph, graph.entry(), arguments, |_, instruction| is_source(instruction))
    }

    /// Carries the taint at `start` along every path, until no instruction's taint grows any more.
    fn spread(graph: &'a FlowGraph, start: u64, taint: Taint, is_source: impl Fn(u64, &Decoded) -> bool) -> Self {
        let mut before = FxHashMap::from_iter([(start, taint)]);
        let mut due = vec![start];
        while let Some(pc) = due.pop() {
            let Some(instruction) = graph.instruction(pc) else { continue };
            let after = before[&pc].after(instruction, is_source(pc, instruction));
            for next in graph.successors(pc) {
                let known = before.get(&next);
                let mut merged = known.cloned().unwrap_or_default();
                merged.registers |= after.registers;
                merged.slots.extend(&after.slots);
                if known != Some(&merged) {
                    before.insert(next, merged);
                    due.push(next);
                }
            }
        }
        Self { graph, before }
    }

    fn instructions(&self) -> impl Iterator<Item = (u64, &Decoded, &Taint)> {
        self.before.iter().filter_map(|(&pc, taint)| Some((pc, self.graph.instruction(pc)?, taint)))
    }

    /// Lists the branches that test the value.
    pub(super) fn branches(&self) -> impl Iterator<Item = u64> {
        self.instructions().filter(|(_, it, taint)| it.row.flow == Flow::Branch && taint.is_read_by(it)).map(|it| it.0)
    }

    /// Says whether the function's result may depend on the value.
    pub fn is_returned(&self) -> bool {
        self.instructions().any(|(_, it, taint)| it.linkage().returns == Some(Link::Standard) && taint.has(A0))
    }

    /// Says whether the access at `pc` takes its address from the value.
    pub fn gives_address_of(&self, pc: u64) -> bool {
        self.before.get(&pc).zip(self.graph.instruction(pc)).is_some_and(|(taint, access)| taint.has(access.rs1))
    }

    /// Says whether a compare-and-swap checks the value against memory. A branch on it then comes straight after an
    /// `lr`, or after the mask that picks a byte out of the reserved word.
    pub fn is_compared_after_reservation(&self) -> bool {
        const BYTES_FROM_LR_TO_BRANCH: [u64; 3] = [4, 6, 8];
        let is_reservation =
            |pc| self.graph.instruction(pc).is_some_and(|it| it.row.opcode == Opcode::Atomic(Atomic::Lr));
        self.branches()
            .any(|pc| BYTES_FROM_LR_TO_BRANCH.into_iter().any(|bytes| is_reservation(pc.wrapping_sub(bytes))))
    }
}

/// Says whether the result of the load or the call at `source` decides when a loop around it ends.
pub(crate) fn decides_loop_exit(graph: &FlowGraph, source: u64) -> bool {
    graph.loops().iter().any(|it| it.body.contains(&source) && decides_exit_of(graph, it, source))
}

fn decides_exit_of(graph: &FlowGraph, Loop { head, body }: &Loop, source: u64) -> bool {
    let in_same_iteration = |pc: u64| graph.successors(pc).filter(|next| next != head && body.contains(next));
    // What runs on only one side of a branch on the value depends on it too, as the result of `a && b` does.
    let mut control_dependent = Addresses::default();
    loop {
        let is_source = |pc, _: &Decoded| pc == source || control_dependent.contains(&pc);
        let dependents = Dependents::spread(graph, source, Taint::default(), is_source);
        let branches: Vec<_> = dependents.branches().filter(|pc| body.contains(pc)).collect();
        if branches.iter().any(|&pc| graph.successors(pc).any(|next| !body.contains(&next))) {
            return true;
        }
        let known = control_dependent.len();
        for pc in branches {
            let side = |start: u64| reachable((start != *head).then_some(start), in_same_iteration);
            if let [not_taken, taken] = &graph.successors(pc).map(side).collect::<Vec<_>>()[..] {
                control_dependent.extend(not_taken.symmetric_difference(taken));
            }
        }
        if control_dependent.len() == known {
            return false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::fake::{CODE, FakeState, asm};

    fn graph(code: &[u32]) -> FlowGraph {
        FlowGraph::of_function(&mut FakeState::with_code(code), CODE..CODE + 4 * code.len() as u64)
    }

    #[test]
    fn a_polled_flag_decides_its_loop_even_through_a_stack_slot() {
        let code = [asm::ld(15, 11, 0), asm::sd(15, SP, 8), asm::ld(14, SP, 8), asm::beq(14, 0, -12), asm::RET];
        assert!(decides_loop_exit(&graph(&code), CODE));
    }

    #[test]
    fn a_load_in_a_counted_loop_does_not_decide_it() {
        let code = [asm::ld(15, 11, 0), asm::addi(14, 14, -1), asm::beq(14, 0, -8), asm::RET];
        assert!(!decides_loop_exit(&graph(&code), CODE));
    }

    #[test]
    fn a_loaded_pointer_gives_an_address_until_it_is_overwritten() {
        let graph = graph(&[asm::ld(10, 11, 0), asm::ld(15, 10, 0), asm::addi(10, 0, 0), asm::ld(15, 10, 0), asm::RET]);
        let dependents = Dependents::of(&graph, CODE);
        assert!(dependents.gives_address_of(CODE + 4));
        assert!(!dependents.gives_address_of(CODE + 12));
        assert!(!dependents.is_returned());
    }
}
