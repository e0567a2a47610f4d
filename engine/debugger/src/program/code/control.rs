//! Finds which branches decide directly whether each instruction of a function runs: its control dependences.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::graph::{Addresses, FlowGraph};

/// The index of the node that every path out of the function comes to.
const EXIT: usize = 0;

/// Maps each instruction that depends on some branches to those branches.
pub(crate) fn control_dependences(graph: &FlowGraph) -> FxHashMap<u64, Rc<[u64]>> {
    let order = towards_entry(graph);
    let index: FxHashMap<_, _> = order.iter().copied().zip(EXIT + 1..).collect();
    let successors = |pc| {
        let within: Vec<_> = graph.successors(pc).filter_map(|next| index.get(&next).copied()).collect();
        within.into_iter().chain(leaves(graph, pc).then_some(EXIT))
    };
    // These are the immediate post-dominators, by the algorithm of Cooper, Harvey and Kennedy.
    let mut parents = vec![None; order.len() + 1];
    parents[EXIT] = Some(EXIT);
    let mut is_changing = true;
    while std::mem::take(&mut is_changing) {
        for (node, &pc) in (EXIT + 1..).zip(&order) {
            let known = successors(pc).filter(|&next| parents[next].is_some());
            let parent = known.reduce(|a, b| common_ancestor(&parents, a, b));
            is_changing |= std::mem::replace(&mut parents[node], parent) != parent;
        }
    }
    let mut branches = FxHashMap::<u64, Vec<u64>>::default();
    for (node, &pc) in (EXIT + 1..).zip(&order) {
        for next in successors(pc) {
            let path = std::iter::successors(Some(next), |&it| parents[it]);
            for dependent in path.take_while(|&it| it != EXIT && Some(it) != parents[node]) {
                branches.entry(order[dependent - 1]).or_default().push(pc);
            }
        }
    }
    branches.into_iter().map(|(pc, branches)| (pc, branches.into())).collect()
}

fn leaves(graph: &FlowGraph, pc: u64) -> bool {
    graph.successors(pc).next().is_none() || graph.successors(pc).any(|next| graph.instruction(next).is_none())
}

/// Lists the instructions that can reach an exit, in reverse postorder of a search against the flow.
fn towards_entry(graph: &FlowGraph) -> Vec<u64> {
    let mut exits: Vec<_> =
        graph.instructions().map(|(pc, _)| (pc, false)).filter(|&(pc, _)| leaves(graph, pc)).collect();
    exits.sort();
    let (mut due, mut seen, mut order) = (exits, Addresses::default(), Vec::new());
    while let Some((pc, is_finished)) = due.pop() {
        if is_finished {
            order.push(pc);
        } else if seen.insert(pc) {
            due.push((pc, true));
            due.extend(graph.predecessors(pc).map(|before| (before, false)));
        }
    }
    order.reverse();
    order
}

fn common_ancestor(parents: &[Option<usize>], mut a: usize, mut b: usize) -> usize {
    while a != b {
        let further = if a > b { &mut a } else { &mut b };
        *further = parents[*further].unwrap_or(EXIT);
    }
    a
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::fake::{CODE, FakeState, asm};

    #[test]
    fn a_conditional_step_in_a_loop_depends_on_its_own_branch_and_the_rest_on_the_loops() {
        let code = [asm::NOP, asm::beq(10, 0, 8), asm::NOP, asm::beq(11, 0, -8), asm::RET];
        let dependences =
            control_dependences(&FlowGraph::of_function(&mut FakeState::with_code(&code), CODE..CODE + 20));
        let branches =
            |offset| dependences.get(&(CODE + offset)).map(|all| all.iter().map(|pc| pc - CODE).collect::<Vec<_>>());
        assert_eq!([0, 4, 8, 12, 16].map(branches), [None, Some(vec![12]), Some(vec![4]), Some(vec![12]), None]);
    }
}
