//! A finished slice, as a graph of values. It does not know how they were found.

use std::ops::Range;

use kscript_machine::{CoreId, Time};

use super::formula::Formula;
use super::number::{Real, Type};

/// An index into a slice's nodes. A node's number is lower than those of all that it depends on.
pub type NodeId = u32;
/// An index into a slice's sites.
pub type SiteId = u32;

/// How one value depends on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Role {
    /// It is computed or copied from the other.
    Data,
    /// The other is an address, a stride, an index or a length, and so chose which data was used.
    Address,
    /// The other is the branch, the call or the mask bit that let the instruction run.
    Guard,
}

/// An instruction of the program that ran in the stretches which were searched.
pub struct Site {
    pub pc: u64,
    /// The instruction's 32-bit form.
    pub word: u32,
    pub length: u8,
    /// A core that ran it.
    pub core: CoreId,
    /// How often it ran in those stretches, and how many of those runs are on the slice.
    pub runs: u64,
    pub uses: u64,
}

/// Up to 64 bits that one run of an instruction wrote, or that came from outside. A branch's value is whether it was
/// taken.
pub struct Node {
    /// This is `None` for a value that no instruction wrote.
    pub site: Option<SiteId>,
    pub core: CoreId,
    pub time: Time,
    pub value: u64,
    pub width: u8,
    /// Whether the value reaches a root through data alone.
    pub is_data: bool,
    /// The address of the value, if it is in memory.
    pub address: Option<u64>,
    pub(super) formula: Formula,
    pub(super) terms: Range<u32>,
}

impl Node {
    /// Gives the value as the type that its instruction computes in. A value that is only moved counts as an integer.
    pub fn number(&self) -> Real {
        self.formula.result.decode(self.value, super::Sign::Signed)
    }
}

/// One operand of a node's formula.
pub(super) struct Term {
    pub value: u64,
    pub kind: Type,
    /// This is `None` for an immediate, and for a value whose parts have several writers.
    pub producer: Option<NodeId>,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub consumer: NodeId,
    pub producer: NodeId,
    pub role: Role,
}

#[derive(Default)]
pub struct Slice {
    pub sites: Vec<Site>,
    pub nodes: Vec<Node>,
    /// The edges, sorted by producer.
    pub edges: Vec<Edge>,
    /// The nodes that hold the values which were asked about.
    pub roots: Vec<NodeId>,
    /// Whether the search for some addresses and guards was given up, in a long stretch that had no data.
    pub is_trimmed: bool,
    /// Whether the search stopped at its limit, so that data is missing too.
    pub is_cut: bool,
    pub(super) terms: Vec<Term>,
}

impl Slice {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    /// Lists the numbers that a node was computed from.
    pub fn operands(&self, node: &Node) -> Vec<Real> {
        self.terms_of(node).iter().map(|term| term.kind.decode(term.value, super::Sign::Signed)).collect()
    }

    /// Lists the edges to the nodes that use this one.
    pub fn uses_of(&self, id: NodeId) -> &[Edge] {
        let later = &self.edges[self.edges.partition_point(|edge| edge.producer < id)..];
        &later[..later.partition_point(|edge| edge.producer == id)]
    }

    /// Estimates the memory that the slice holds.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.nodes) + size_of_val(&*self.edges) + size_of_val(&*self.terms)
    }

    pub(super) fn terms_of(&self, node: &Node) -> &[Term] {
        &self.terms[node.terms.start as usize..node.terms.end as usize]
    }
}
