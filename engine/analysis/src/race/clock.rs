//! Vector clocks. A fence may order a core's reads and not its writes, so a clock counts the two apart.

use std::rc::Rc;

use kscript_machine::{Access, CoreId};

/// Where an access of this kind belongs in a pair that has reads first and writes second.
#[inline(always)]
pub(super) fn half(access: Access) -> usize {
    usize::from(access == Access::Write)
}

/// For each core, the latest epoch whose reads are known to be over, and the same for its writes.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Clock(Vec<[u32; 2]>);

impl Clock {
    #[inline]
    pub fn of(&self, core: CoreId, access: Access) -> u32 {
        self.0.get(core.index()).map_or(0, |epochs| epochs[half(access)])
    }

    pub fn set(&mut self, core: CoreId, access: Access, epoch: u32) {
        self.0.resize(self.0.len().max(core.index() + 1), [0; 2]);
        self.0[core.index()][half(access)] = epoch;
    }

    pub fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), [0; 2]);
        for (ours, theirs) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *ours = (*ours).max(*theirs);
        }
    }

    pub fn meet(&mut self, other: &Self) {
        self.0.truncate(other.0.len());
        for (ours, theirs) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *ours = (*ours).min(*theirs);
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        let ours = self.0.as_flattened().iter().chain(std::iter::repeat(&0));
        other.0.as_flattened().iter().zip(ours).all(|(theirs, ours)| theirs <= ours)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// Joins two shared clocks, and allocates only if the first does not cover the second already.
pub(super) fn joined(first: Rc<Clock>, mut second: Rc<Clock>) -> Rc<Clock> {
    if Rc::ptr_eq(&first, &second) || first.covers(&second) {
        return first;
    }
    Rc::make_mut(&mut second).join(&first);
    second
}
