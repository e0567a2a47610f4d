//! Vector clocks. A fence may order a core's reads and not its writes, so a clock counts the two apart.
//!
//! A clock is a tree whose nodes it shares with the clocks that it was copied or joined from. So a step costs time for
//! the entries that differ, and not for every core.
//!
//! This module must not know what passes a clock from one core to another.

use std::array;
use std::rc::Rc;

use kscript_machine::{Access, CoreId};

/// The number of a stretch of one core's run. Each release starts the next, and a running core's first is 1.
pub type Epoch = u32;

/// Returns the index of an access in a pair that has reads first and writes second.
#[inline(always)]
pub fn index_of(access: Access) -> usize {
    usize::from(access == Access::Write)
}

const FAN_OUT_BITS: u32 = 3;
const FAN_OUT: usize = 1 << FAN_OUT_BITS;

/// The entries of some consecutive cores. Those that a tree is too low to reach are 0.
type Tree = Option<Rc<Node>>;

#[derive(Clone)]
enum Node {
    Leaf([[Epoch; 2]; FAN_OUT]),
    /// Each child is for `1 << shift` cores.
    Branch {
        shift: u32,
        children: [Tree; FAN_OUT],
    },
}

fn shift_of(tree: &Tree) -> u32 {
    match tree.as_deref() {
        Some(&Node::Branch { shift, .. }) => shift,
        _ => 0,
    }
}

/// Gives the children that a tree would have as a branch with this shift, which is no less than its own.
fn children_at(tree: &Tree, at: u32) -> [&Tree; FAN_OUT] {
    match tree.as_deref() {
        Some(Node::Branch { shift, children }) if *shift == at => children.each_ref(),
        _ => array::from_fn(|index| if index == 0 { tree } else { &None }),
    }
}

fn entries(leaf: &Tree) -> &[[Epoch; 2]; FAN_OUT] {
    match leaf.as_deref() {
        Some(Node::Leaf(entries)) => entries,
        _ => &[[0; 2]; FAN_OUT],
    }
}

fn is_same(first: &Tree, second: &Tree) -> bool {
    first.as_ref().map(Rc::as_ptr) == second.as_ref().map(Rc::as_ptr)
}

fn set(tree: &mut Tree, core: usize, index: usize, epoch: Epoch) {
    while core >> shift_of(tree) >= FAN_OUT {
        let shift = shift_of(tree) + FAN_OUT_BITS;
        *tree = Some(Rc::new(Node::Branch { shift, children: children_at(tree, shift).map(Tree::clone) }));
    }
    match Rc::make_mut(tree.get_or_insert_with(|| Rc::new(Node::Leaf(Default::default())))) {
        Node::Leaf(entries) => entries[core][index] = epoch,
        Node::Branch { shift, children } => set(&mut children[core >> *shift], core % (1 << *shift), index, epoch),
    }
}

/// Picks one of each pair of entries. The result shares every node that it can, with `theirs` for preference.
fn combine(ours: &Tree, theirs: &Tree, pick: impl Fn(Epoch, Epoch) -> Epoch + Copy) -> Tree {
    if is_same(ours, theirs) {
        return ours.clone();
    }
    if ours.is_none() || theirs.is_none() {
        let keeps_other = pick(0, 1) == 1;
        return ours.as_ref().or(theirs.as_ref()).filter(|_| keeps_other).cloned();
    }
    let shift = shift_of(ours).max(shift_of(theirs));
    let (equal, node) = if shift == 0 {
        let (first, second) = (entries(ours), entries(theirs));
        let picked = array::from_fn(|core| array::from_fn(|index| pick(first[core][index], second[core][index])));
        ([theirs, ours].into_iter().find(|tree| *entries(tree) == picked), Node::Leaf(picked))
    } else {
        let (first, second) = (children_at(ours, shift), children_at(theirs, shift));
        let children = array::from_fn(|index| combine(first[index], second[index], pick));
        let has_them = |tree: &&Tree| children_at(tree, shift).iter().zip(&children).all(|(a, b)| is_same(a, b));
        ([theirs, ours].into_iter().find(has_them), Node::Branch { shift, children })
    };
    equal.cloned().unwrap_or_else(|| Some(Rc::new(node)))
}

fn covers(ours: &Tree, theirs: &Tree) -> bool {
    if theirs.is_none() || is_same(ours, theirs) {
        return true;
    }
    match shift_of(ours).max(shift_of(theirs)) {
        0 => entries(ours).as_flattened().iter().zip(entries(theirs).as_flattened()).all(|(a, b)| a >= b),
        shift => children_at(ours, shift).iter().zip(children_at(theirs, shift)).all(|(a, b)| covers(a, b)),
    }
}

/// A set of past accesses: for each core, the latest epoch whose reads are in it, and the same for its writes.
#[derive(Clone, Default)]
pub struct VectorClock(Tree);

impl VectorClock {
    #[inline]
    pub fn epoch(&self, core: CoreId, access: Access) -> Epoch {
        let (mut tree, mut core) = (Some(&self.0), core.index());
        loop {
            match tree.and_then(Option::as_deref) {
                None => return 0,
                Some(Node::Leaf(entries)) => return entries.get(core).map_or(0, |epochs| epochs[index_of(access)]),
                Some(Node::Branch { shift, children }) => {
                    (tree, core) = (children.get(core >> shift), core % (1 << shift))
                }
            }
        }
    }

    pub fn set(&mut self, core: CoreId, access: Access, epoch: Epoch) {
        set(&mut self.0, core.index(), index_of(access), epoch);
    }

    /// Adds the accesses of another clock.
    pub fn join(&mut self, other: &Self) {
        if other.0.is_some() {
            self.0 = combine(&self.0, &other.0, Epoch::max);
        }
    }

    /// Keeps only the accesses that another clock has too.
    pub fn meet(&mut self, other: &Self) {
        self.0 = combine(&self.0, &other.0, Epoch::min);
    }

    /// Says whether this clock has all the accesses of another.
    pub fn covers(&self, other: &Self) -> bool {
        covers(&self.0, &other.0)
    }

    /// Estimates the memory that the clock shares with no other, as that of one path from the root to a leaf.
    pub fn bytes(&self) -> usize {
        (1 + shift_of(&self.0) / FAN_OUT_BITS) as usize * size_of::<Node>()
    }
}

/// Joins two shared clocks, and allocates only if the first does not cover the second already.
pub fn joined(first: Rc<VectorClock>, mut second: Rc<VectorClock>) -> Rc<VectorClock> {
    if Rc::ptr_eq(&first, &second) || first.covers(&second) {
        return first;
    }
    Rc::make_mut(&mut second).join(&first);
    second
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CORES: u32 = 600;

    fn listed(clock: &VectorClock) -> Vec<Epoch> {
        (0..CORES)
            .flat_map(|core| [Access::Read, Access::Write].map(|access| clock.epoch(CoreId(core), access)))
            .collect()
    }

    proptest! {
        #[test]
        fn trees_of_any_heights_act_as_plain_lists_of_epochs(
            steps in prop::collection::vec((0..6, 0..3usize, 0..3usize, prop_oneof![0..9u32, 0..70u32, 0..CORES], 0..4u32), 40),
        ) {
            let (mut clocks, mut lists) = (vec![VectorClock::default(); 3], vec![vec![0; 2 * CORES as usize]; 3]);
            for (step, ours, theirs, core, epoch) in steps {
                let (other, list) = (clocks[theirs].clone(), lists[theirs].clone());
                prop_assert_eq!(clocks[ours].covers(&other), lists[ours].iter().zip(&list).all(|(a, b)| a >= b));
                let pairs = lists[ours].iter_mut().zip(list);
                match step {
                    0 | 1 => {
                        clocks[ours].join(&other);
                        pairs.for_each(|(a, b)| *a = b.max(*a));
                    }
                    2 => {
                        clocks[ours].meet(&other);
                        pairs.for_each(|(a, b)| *a = b.min(*a));
                    }
                    _ => {
                        let access = if step == 3 { Access::Read } else { Access::Write };
                        clocks[ours].set(CoreId(core), access, epoch);
                        lists[ours][2 * core as usize + index_of(access)] = epoch;
                    }
                }
                prop_assert_eq!(&clocks.iter().map(listed).collect::<Vec<_>>(), &lists);
            }
        }
    }
}
