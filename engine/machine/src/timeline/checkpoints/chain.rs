//! A sequence of snapshots, with the memory that each one costs, and the choice of which to drop.
//!
//! Snapshots share their pages, so one costs only what it does not share with the next. In this file, `live` is the
//! running machine's memory, which follows the last snapshot.

use crate::base::Time;
use crate::memory::{AddressSpace, PAGE_SIZE};
use crate::timeline::log::Position;
use crate::timeline::snapshot::Snapshot;

/// Up to this many checkpoints are spread evenly over the run. With more, the recent ones lie closer together.
const EVEN_UP_TO: f64 = 32.0;

struct Link {
    snapshot: Snapshot,
    /// The bytes that dropping the snapshot would free.
    cost: u64,
}

/// Snapshots in the order of their positions.
#[derive(Default)]
pub(super) struct Chain {
    links: Vec<Link>,
    /// How many pages the machine had copied when the last link's cost was measured. Each later copy adds to that cost.
    copied_pages: u64,
}

impl Chain {
    fn count_up_to(&self, position: Position) -> usize {
        self.links.partition_point(|link| link.snapshot.position() <= position)
    }

    /// Finds the latest snapshot up to a position.
    pub fn latest(&self, position: Position) -> Option<&Snapshot> {
        self.links[..self.count_up_to(position)].last().map(|link| &link.snapshot)
    }

    /// Adds a snapshot after all the others.
    pub fn push(&mut self, snapshot: Snapshot, live: &AddressSpace) {
        self.links.push(Link { snapshot, cost: 0 });
        self.measure_link_before(self.links.len() - 1, live);
        self.measure_link_before(self.links.len(), live);
    }

    pub fn drop_after(&mut self, position: Position, live: &AddressSpace) {
        self.links.truncate(self.count_up_to(position));
        self.measure_link_before(self.links.len(), live);
    }

    /// Drops snapshots until at most `count` are left, which cost at most `bytes`. `choose` is given their times, and
    /// gives the index of the next one to go.
    pub fn thin(&mut self, count: usize, bytes: u64, live: &AddressSpace, choose: impl Fn(&[Time]) -> usize) {
        while !self.links.is_empty() && (self.links.len() > count || self.cost(live) > bytes) {
            let times: Vec<_> = self.links.iter().map(|link| link.snapshot.position().time).collect();
            let index = choose(&times);
            self.links.remove(index);
            self.measure_link_before(index, live);
        }
    }

    fn cost(&self, live: &AddressSpace) -> u64 {
        let since_measured = live.copied_pages().saturating_sub(self.copied_pages) * PAGE_SIZE as u64;
        self.links.iter().map(|link| link.cost).sum::<u64>() + since_measured
    }

    /// Measures the cost of the link before the index `next`, if there is one, since its successor has changed.
    fn measure_link_before(&mut self, next: usize, live: &AddressSpace) {
        let Some(index) = next.checked_sub(1) else { return };
        let successor = match self.links.get(next) {
            Some(link) => link.snapshot.system().space(),
            None => {
                self.copied_pages = live.copied_pages();
                live
            }
        };
        let saved = self.links[index].snapshot.system();
        self.links[index].cost = saved.register_bytes() + saved.space().bytes_not_in(successor);
    }
}

/// Chooses, by its index, the checkpoint whose loss leaves the smallest gap for its age. The newest goes last, since
/// it serves the steps backwards.
pub(super) fn least_missed(times: &[Time], now: Time) -> usize {
    // This is added to every age, so that the spacing grows with age only further back than this. For `EVEN_UP_TO`
    // checkpoints it is the whole run, and for four times as many it is a 64th of the run.
    let least_age = now.0 as f64 * (EVEN_UP_TO / times.len() as f64).powi(3) + 1.0;
    let loss = |index: usize| {
        let previous = if index == 0 { Time(0) } else { times[index - 1] };
        let gap = times[index + 1].0 - previous.0;
        let age = now.0 - times[index].0;
        gap as f64 / (age as f64 + least_age)
    };
    (0..times.len() - 1).min_by(|&a, &b| loss(a).total_cmp(&loss(b))).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checkpoint_with_the_closest_neighbours_goes_first_and_the_newest_last() {
        assert_eq!(least_missed(&[100, 200, 210, 220, 300].map(Time), Time(300)), 2);
        assert_eq!(least_missed(&[100, 101].map(Time), Time(101)), 0);
    }

    #[test]
    fn over_a_long_run_recent_checkpoints_lie_closer_than_old_ones() {
        const END: u64 = 5000;
        let mut times = Vec::new();
        for now in (1..=END).map(Time) {
            times.push(now);
            if times.len() > 128 {
                times.remove(least_missed(&times, now));
            }
        }
        let gaps: Vec<_> = times.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        assert!(gaps.iter().all(|&gap| gap < END / 15));
        assert!(gaps[0] > 10 * gaps[gaps.len() - 1]);
    }
}
