//! How evenly a launch's work is shared. It is weighed in phases, which end at a barrier or before a new set of threads.

use kscript_machine::CoreId;

use super::Core;

/// One core is overloaded if it has this multiple of the next one's work.
const STANDS_OUT: f64 = 1.1;

/// Sums over a launch's phases, of [`super::Cycles::work`].
#[derive(Clone, Debug, Default)]
pub struct Balance {
    /// The busiest core's.
    pub most: u64,
    pub mean: f64,
    /// For each core that has stood out in a phase, what it had beyond the mean.
    pub excess: std::collections::BTreeMap<CoreId, f64>,
}

#[derive(Clone, Default)]
pub(super) struct Phase {
    start: u64,
    /// Each with its work before the phase.
    members: Vec<(CoreId, u64)>,
    /// The one that has started threads in it.
    parent: Option<CoreId>,
}

impl Phase {
    pub fn new(start: u64, members: impl Iterator<Item = CoreId>, cores: &[Core]) -> Self {
        Self { start, members: members.map(|id| (id, cores[id.index()].cycles.work())).collect(), parent: None }
    }

    pub fn members(&self) -> impl Iterator<Item = CoreId> + '_ {
        self.members.iter().map(|(id, _)| *id)
    }

    pub fn add_thread(&mut self, parent: CoreId, thread: &Core) {
        self.parent.get_or_insert(parent);
        self.members.push((thread.id, thread.cycles.work()));
    }

    /// In one that was cut short, the schedule has decided who is ahead.
    pub fn cut_short(&self, end: u64, balance: &mut Balance) {
        let length = end.saturating_sub(self.start);
        (balance.most, balance.mean) = (balance.most + length, balance.mean + length as f64);
    }

    pub fn end(&self, end: u64, cores: &[Core], balance: &mut Balance) {
        let work = |&(id, before): &(CoreId, u64)| (cores[id.index()].cycles.work() - before, id);
        let mut works: Vec<_> = self.members.iter().map(work).collect();
        works.sort_by_key(|&(work, id)| (std::cmp::Reverse(work), id));
        // A parent that works before and after its threads, rather than beside them, is not one of them.
        let mut serial = 0;
        if let Some(index) = works.iter().position(|(_, id)| Some(*id) == self.parent) {
            let (own, other) = (works[index].0, works[usize::from(index == 0)].0);
            if 2 * (own + other).saturating_sub(end.saturating_sub(self.start)) < other {
                serial = works.remove(index).0;
            }
        }
        let Some(&(most, busiest)) = works.first() else { return };
        let mean = works.iter().map(|(work, _)| *work as f64).sum::<f64>() / works.len() as f64;
        (balance.most, balance.mean) = (balance.most + serial + most, balance.mean + serial as f64 + mean);
        if works.get(1).is_some_and(|(second, _)| most as f64 >= STANDS_OUT * *second as f64) {
            *balance.excess.entry(busiest).or_default() += most as f64 - mean;
        }
    }
}
