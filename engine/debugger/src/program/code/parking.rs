//! Tells where a launched function parks its spare cores on purpose, as against where a core hangs.
//!
//! A jump to itself is also what an optimiser makes of a wait on a plain variable. The difference is what leads there:
//! a spare core is sent by its id, and a waiting one by a value in memory. This looks at the code, and never at a run.

use kscript_isa::abi::{FP, SP};
use kscript_isa::opcode::Integer;
use kscript_isa::{Decoded, Flow, Opcode, Operand};
use kscript_machine::{Address, CoreId};
use kscript_symbols::Symbols;
use rustc_hash::FxHashSet;

use super::graph::{Addresses, FlowGraph, reachable};
use super::taint::{Dependents, Slot};
use crate::target::State;

/// These are the bytes of `c.j` and of `jal zero`, each with an offset of 0. A search for them is much cheaper than
/// decoding a function, and most functions have neither.
const JUMPS_TO_ITSELF: [&[u8]; 2] = [&[0x01, 0xa0], &[0x6f, 0, 0, 0]];
/// The most bytes of a function that are searched.
const MAX_SIZE: u64 = 1 << 20;

/// Lists the jumps to themselves, in the function at `entry`, that neither memory nor an argument can send a core to.
pub(crate) fn parking_places(target: &mut dyn State, symbols: &Symbols, entry: Address) -> Vec<u64> {
    let size = symbols.symbol_at(entry.0).map_or(0, |symbol| symbol.size).min(MAX_SIZE);
    let mut code = vec![0; size as usize];
    let has_any = target.read(CoreId(0), entry, &mut code).is_ok()
        && (0..code.len()).step_by(2).any(|at| JUMPS_TO_ITSELF.iter().any(|jump| code[at..].starts_with(jump)));
    if has_any { deliberate_spins(&FlowGraph::of_function(target, entry.0..entry.0 + size)) } else { Vec::new() }
}

/// Returns the stack slots that only the function's own stores can change. There are none if it takes any slot's
/// address.
fn private_slots(graph: &FlowGraph) -> FxHashSet<Slot> {
    let instructions = || graph.instructions().map(|(_, instruction)| instruction);
    let has_frame_pointer =
        instructions().any(|it| it.row.opcode == Opcode::Integer(Integer::Addi) && (it.rd, it.rs1) == (FP, SP));
    let is_base = |register: u8| register == SP || (register == FP && has_frame_pointer);
    let takes_address = |it: &Decoded| {
        let reads_base = is_base(it.rs1) || (it.row.form.rs2 == Operand::X && is_base(it.rs2));
        it.row.flow == Flow::Arithmetic && reads_base && !is_base(it.rd)
    };
    if instructions().any(takes_address) {
        return FxHashSet::default();
    }
    instructions().filter(|it| it.row.flow == Flow::Store && is_base(it.rs1)).map(|it| (it.rs1, it.immediate)).collect()
}

/// Lists the jumps to themselves that branches lead to, where none of those branches depends on data: an argument, a
/// call's result, or memory other than the function's private slots.
fn deliberate_spins(graph: &FlowGraph) -> Vec<u64> {
    let private_slots = private_slots(graph);
    let gives_data = |it: &Decoded| {
        if it.row.flow == Flow::Load {
            return !private_slots.contains(&(it.rs1, it.immediate));
        }
        it.row.flow == Flow::Atomic
            || it.linkage().calls.is_some()
            || it.row.is_vector()
            || it.row.form.rs1 == Operand::F
    };
    let branches_on_data: Addresses = Dependents::of_arguments_and(graph, gives_data).branches().collect();
    let is_deliberate = |&spin: &u64| {
        let leads_there = reachable([spin], |pc| graph.predecessors(pc));
        let may_turn_away = |&&pc: &&u64| graph.successors(pc).any(|next| !leads_there.contains(&next));
        let deciding: Vec<_> = leads_there.iter().filter(may_turn_away).collect();
        !deciding.is_empty() && deciding.iter().all(|pc| !branches_on_data.contains(pc))
    };
    let spins = graph.instructions().map(|(pc, _)| pc).filter(|&pc| graph.successors(pc).eq([pc]));
    let mut spins: Vec<_> = spins.filter(is_deliberate).collect();
    spins.sort_unstable();
    spins
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::fake::{CODE, FakeState, asm};

    /// Returns the parking places of a function that spins unless `first` leaves 0 in `a5`.
    fn spins_after(first: u32) -> Vec<u64> {
        let code = [first, asm::beq(15, 0, 8), asm::jal(0, 0), asm::RET];
        deliberate_spins(&FlowGraph::of_function(&mut FakeState::with_code(&code), CODE..CODE + 16))
    }

    #[test]
    fn a_spin_is_parking_only_if_no_data_leads_there() {
        const CSRR_A5_MHARTID: u32 = 0xf140_27f3;
        assert_eq!(spins_after(CSRR_A5_MHARTID), [CODE + 8]);
        assert!(spins_after(asm::ld(15, 3, 0)).is_empty());
        assert!(spins_after(asm::addi(15, 10, 0)).is_empty());
    }
}
