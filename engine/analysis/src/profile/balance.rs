//! Weighs how evenly a launch's work is shared among its cores.
//!
//! It is weighed in phases, each of which ends at a barrier or before a new set of threads. A core's *work* is the
//! cycles that it would take with no other core to wait for. This module must not know how those come about.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kscript_machine::CoreId;

/// A core is overloaded if it has at least this multiple of the next busiest one's work.
const OVERLOAD_FACTOR: f64 = 1.1;

/// Sums of work over the phases of one launch.
#[derive(Clone, Debug, Default)]
pub struct Balance {
    /// The work of each phase's busiest core.
    pub most: u64,
    /// The mean work of each phase's cores.
    pub mean: f64,
    /// For each core that has been overloaded in a phase, its work beyond the mean.
    pub excess: BTreeMap<CoreId, f64>,
}

/// A phase that is under way.
#[derive(Clone)]
pub(super) struct Phase {
    start: u64,
    /// The cores, each with its work before the phase.
    members: Vec<(CoreId, u64)>,
    /// The first core that has started a thread in the phase.
    parent: Option<CoreId>,
}

impl Phase {
    /// Starts a phase at a cycle. `work_of` gives all the work that a core has done so far.
    pub fn new(start: u64, members: impl Iterator<Item = CoreId>, work_of: impl Fn(CoreId) -> u64) -> Self {
        Self { start, members: members.map(|id| (id, work_of(id))).collect(), parent: None }
    }

    pub fn members(&self) -> impl Iterator<Item = CoreId> + '_ {
        self.members.iter().map(|(id, _)| *id)
    }

    pub fn add_thread(&mut self, parent: CoreId, thread: CoreId, work_of: impl Fn(CoreId) -> u64) {
        self.parent.get_or_insert(parent);
        self.members.push((thread, work_of(thread)));
    }

    /// Counts an unfinished phase as even, since only the schedule has decided which core is ahead in it.
    pub fn cut_short(&self, end: u64, balance: &mut Balance) {
        let length = end.saturating_sub(self.start);
        balance.most += length;
        balance.mean += length as f64;
    }

    /// Adds the phase to a launch's balance.
    pub fn end(&self, end: u64, work_of: impl Fn(CoreId) -> u64, balance: &mut Balance) {
        let mut works: Vec<_> = self.members.iter().map(|&(id, before)| (work_of(id) - before, id)).collect();
        works.sort_by_key(|&(work, id)| (Reverse(work), id));
        // A parent that works before and after its threads, rather than beside them, is not one of them.
        let mut serial_work = 0;
        if let Some(parent) = works.iter().position(|(_, id)| Some(*id) == self.parent) {
            let (parents_work, _) = works[parent];
            let (busiest_threads_work, _) = works[if parent == 0 { 1 } else { 0 }];
            let least_overlap = (parents_work + busiest_threads_work).saturating_sub(end.saturating_sub(self.start));
            if 2 * least_overlap < busiest_threads_work {
                serial_work = parents_work;
                works.remove(parent);
            }
        }
        let Some(&(most, busiest)) = works.first() else { return };
        let mean = works.iter().map(|(work, _)| *work as f64).sum::<f64>() / works.len() as f64;
        balance.most += serial_work + most;
        balance.mean += serial_work as f64;
        balance.mean += mean;
        if works.get(1).is_some_and(|(second, _)| most as f64 >= OVERLOAD_FACTOR * *second as f64) {
            *balance.excess.entry(busiest).or_default() += most as f64 - mean;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Weighs a phase of `length` cycles in which core 0 starts the others as threads.
    fn weigh(works: &[u64], length: u64) -> Balance {
        let mut phase = Phase::new(0, [CoreId(0)].into_iter(), |_| 0);
        for thread in 1..works.len() as u32 {
            phase.add_thread(CoreId(0), CoreId(thread), |_| 0);
        }
        let mut balance = Balance::default();
        phase.end(length, |id| works[id.index()], &mut balance);
        balance
    }

    #[test]
    fn the_busiest_core_is_charged_with_its_work_beyond_the_mean() {
        let balance = weigh(&[100, 100, 160], 160);
        assert_eq!((balance.most, balance.mean), (160, 120.0));
        assert_eq!(Vec::from_iter(balance.excess), [(CoreId(2), 40.0)]);
    }

    #[test]
    fn a_parent_that_only_sets_up_is_no_imbalance() {
        let balance = weigh(&[500, 100, 100], 600);
        assert_eq!((balance.most, balance.mean), (600, 600.0));
        assert!(balance.excess.is_empty());
    }
}
