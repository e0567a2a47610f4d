//! Finds the branch or the call that let each node's instruction run, while one core's past is read backwards.
//!
//! That is the latest run, in the same call, of a branch that the instruction is control dependent on. If there is
//! none, it is the call itself.

use std::rc::Rc;

use kscript_machine::CoreId;

use super::graph::NodeId;

/// Knows the control dependences of the program's code.
pub trait Guards {
    /// Lists the branches in an instruction's function that decide directly whether it runs.
    fn of(&mut self, core: CoreId, pc: u64) -> Rc<[u64]>;
}

/// The nodes of one call that wait, grouped by the branches that they wait for.
type Frame = Vec<(Rc<[u64]>, Vec<NodeId>)>;

/// One core's nodes whose guards have not been found yet.
#[derive(Default)]
pub(super) struct Unguarded {
    running: Frame,
    callers: Vec<Frame>,
}

impl Unguarded {
    pub fn add(&mut self, branches: Rc<[u64]>, node: NodeId) {
        match self.running.iter_mut().find(|(known, _)| *known == branches) {
            Some((_, nodes)) => nodes.push(node),
            None => self.running.push((branches, vec![node])),
        }
    }

    /// Takes out the nodes that a run of this branch guards.
    #[inline]
    pub fn pass_branch(&mut self, pc: u64) -> Vec<NodeId> {
        self.running.extract_if(.., |(branches, _)| branches.contains(&pc)).flat_map(|(_, nodes)| nodes).collect()
    }

    /// Goes back over a return, into the function that it left.
    pub fn pass_return(&mut self) {
        self.callers.push(std::mem::take(&mut self.running));
    }

    /// Goes back over a call, and takes out the nodes that it guards.
    pub fn pass_call(&mut self) -> Vec<NodeId> {
        let ended = std::mem::replace(&mut self.running, self.callers.pop().unwrap_or_default());
        ended.into_iter().flat_map(|(_, nodes)| nodes).collect()
    }
}
