//! Finds where the values of one slice first depart from those of another, which may be from another build.
//!
//! Two builds share no addresses and no order of instructions. So a value counts as shared if the same line makes it
//! anywhere in the other slice.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Node, NodeId, SiteId, Slice, Term};

/// Gives a slice's sites and values names that hold in another build too.
pub trait Naming {
    /// Gives a number for the site's line, or `None` if its values say nothing, as those of `auipc` do.
    fn line(&self, site: SiteId) -> Option<u64>;
    /// Gives a number for a value, which differs from the value only if that may be an address.
    fn value(&self, value: u64) -> u64;
}

/// A site that makes values which the other slice lacks, from operands that it has too.
pub struct Departure {
    /// The earliest such value.
    pub node: NodeId,
    pub count: u64,
    /// Whether one of the values leads to a root through nothing but values that the other slice lacks.
    pub reaches_root: bool,
}

fn key(slice: &Slice, naming: &impl Naming, node: &Node) -> Option<(u64, u64)> {
    let line = naming.line(node.site?)?;
    // A value of one bit, such as a branch's, is told apart by what decided it.
    let decided_by = if node.width == 1 { slice.terms_of(node) } else { &[] };
    let mixed = |term: &Term| naming.value(term.value).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    Some((line, decided_by.iter().map(mixed).fold(naming.value(node.value), u64::wrapping_add)))
}

/// Lists the departures of `ours` from `theirs`, earliest first.
pub fn departures(ours: (&Slice, &impl Naming), theirs: (&Slice, &impl Naming)) -> Vec<Departure> {
    let shared: FxHashSet<_> = theirs.0.nodes.iter().filter_map(|node| key(theirs.0, theirs.1, node)).collect();
    let (slice, naming) = ours;
    let keys: Vec<_> = slice.nodes.iter().map(|node| key(slice, naming, node)).collect();
    let is_foreign = |id: NodeId| keys[id as usize].is_some_and(|key| !shared.contains(&key));
    // A node with no key, such as one in a library, passes on what it is given.
    let is_neutral = |id: NodeId| keys[id as usize].is_none();
    let mut is_caused = vec![false; slice.nodes.len()];
    for edge in slice.edges.iter().rev() {
        let passes_on = is_neutral(edge.producer) && is_caused[edge.producer as usize];
        is_caused[edge.consumer as usize] |= is_foreign(edge.producer) || passes_on;
    }
    let mut reaches_root = vec![false; slice.nodes.len()];
    slice.roots.iter().for_each(|&root| reaches_root[root as usize] = true);
    for edge in &slice.edges {
        let passes_on = is_foreign(edge.consumer) || is_neutral(edge.consumer);
        reaches_root[edge.producer as usize] |= reaches_root[edge.consumer as usize] && passes_on;
    }
    let mut by_site = FxHashMap::default();
    for id in (0..slice.nodes.len() as NodeId).rev().filter(|&id| is_foreign(id) && !is_caused[id as usize]) {
        let departure =
            by_site.entry(slice.node(id).site).or_insert(Departure { node: id, count: 0, reaches_root: false });
        departure.count += 1;
        departure.reaches_root |= reaches_root[id as usize];
    }
    let mut departures: Vec<_> = by_site.into_values().collect();
    departures.sort_by_key(|departure| std::cmp::Reverse(departure.node));
    departures
}
