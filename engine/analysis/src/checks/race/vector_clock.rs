//! Vector clocks. A fence may order a core's reads and not its writes, so a clock counts the two apart.
//!
//! This module must not know what passes a clock from one core to another.

use std::rc::Rc;

use kscript_machine::{Access, CoreId};

/// The number of a stretch of one core's run. Each release starts the next, and a running core's first is 1.
pub type Epoch = u32;

/// Returns the index of an access in a pair that has reads first and writes second.
#[inline(always)]
pub fn index_of(access: Access) -> usize {
    usize::from(access == Access::Write)
}

/// A set of past accesses: for each core, the latest epoch whose reads are in it, and the same for its writes.
#[derive(Clone, Default, PartialEq)]
pub struct VectorClock(Vec<[Epoch; 2]>);

impl VectorClock {
    #[inline]
    pub fn epoch(&self, core: CoreId, access: Access) -> Epoch {
        self.0.get(core.index()).map_or(0, |epochs| epochs[index_of(access)])
    }

    pub fn set(&mut self, core: CoreId, access: Access, epoch: Epoch) {
        self.0.resize(self.0.len().max(core.index() + 1), [0; 2]);
        self.0[core.index()][index_of(access)] = epoch;
    }

    /// Adds the accesses of another clock.
    pub fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), [0; 2]);
        for (ours, theirs) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *ours = (*ours).max(*theirs);
        }
    }

    /// Keeps only the accesses that another clock has too.
    pub fn meet(&mut self, other: &Self) {
        self.0.truncate(other.0.len());
        for (ours, theirs) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *ours = (*ours).min(*theirs);
        }
    }

    /// Says whether this clock has all the accesses of another.
    pub fn covers(&self, other: &Self) -> bool {
        let ours = self.0.as_flattened().iter().chain(std::iter::repeat(&0));
        other.0.as_flattened().iter().zip(ours).all(|(theirs, ours)| theirs <= ours)
    }

    /// Returns the memory that the clock's entries take.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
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
    use super::*;

    #[test]
    fn a_join_takes_each_maximum_and_a_meet_each_minimum() {
        let short = VectorClock(vec![[3, 1]]);
        let long = VectorClock(vec![[2, 2], [5, 0]]);
        let (mut join, mut meet) = (short.clone(), long.clone());
        join.join(&long);
        meet.meet(&short);
        assert_eq!(join.0, [[3, 2], [5, 0]]);
        assert_eq!(meet.0, [[2, 1]]);
        assert!(join.covers(&long) && short.covers(&meet) && !short.covers(&long) && !long.covers(&short));
    }
}
