//! Decides which core runs, for how long, and when each transfer lands. All of it follows from the seed.
//!
//! The scheduler reads only whether each core is ready. It knows nothing of breakpoints, so pausing a run cannot change
//! the schedule.

use crate::base::{CoreId, Random, Time};
use crate::hart::{Core, Status};

/// The time slice of seed 0. It is long enough that switching cores costs little, and short enough that they overlap.
const ROUND_ROBIN_SLICE: u64 = 4096;
/// With any other seed, each launch draws its longest slice from the eight powers of two that start at this one.
const LEAST_SLICE_EXPONENT: u64 = 6;
const SLICE_EXPONENTS: u64 = 8;
/// One launch in this many has a starved core.
const STARVING_ODDS: u64 = 4;
/// A starved core takes one in this many of its turns, so that a core that spins on it still ends.
const STARVED_SHARE: u64 = 64;
/// One transfer in this many does not land until it is waited for.
const LATE_TRANSFER_ODDS: u64 = 4;

/// The schedule. Seed 0 gives the cores equal slices in order, and any other seed draws both at random.
#[derive(Clone, PartialEq)]
pub(crate) struct Scheduler {
    /// This is `None` for seed 0.
    random: Option<Random>,
    /// The slices of this launch are at most two to this power.
    slice_exponent: u64,
    /// The core that this launch mostly passes over, to expose code that relies on its keeping up.
    starved: Option<CoreId>,
    current: CoreId,
    /// The instructions that are left of the current core's slice.
    slice: u64,
}

impl Scheduler {
    pub fn new(seed: u64) -> Self {
        let random = (seed != 0).then(|| Random::new(seed));
        Self { random, slice_exponent: 0, starved: None, current: CoreId(0), slice: 0 }
    }

    /// Starts a launch on `count` cores from `first`.
    pub fn start(&mut self, first: CoreId, count: u32) {
        self.current = first;
        self.slice = ROUND_ROBIN_SLICE;
        if let Some(random) = &mut self.random {
            self.slice_exponent = LEAST_SLICE_EXPONENT + random.below(SLICE_EXPONENTS);
            let starves = random.below(STARVING_ODDS) == 0;
            self.starved = starves.then(|| CoreId(first.0 + random.below(count.into()) as u32));
            // The first core is drawn like any other.
            self.slice = 0;
        }
    }

    /// Gives the core whose turn it is, or was last.
    #[inline]
    pub fn current(&self) -> CoreId {
        self.current
    }

    /// Gives the instructions that are left of the current core's slice.
    #[inline]
    pub fn slice(&self) -> u64 {
        self.slice
    }

    /// Says whether the end of a slice decides nothing, because the only core is chosen again without a random draw.
    /// A turn may then run past its slice, and calls [`Self::extend_slice`] afterwards.
    #[inline]
    pub fn is_trivial(&self, cores: usize) -> bool {
        self.random.is_none() && cores == 1
    }

    /// Adds as many whole slices as a turn of this length would have been given one by one.
    #[inline]
    pub fn extend_slice(&mut self, instructions: u64) {
        self.slice += instructions.saturating_sub(self.slice).next_multiple_of(ROUND_ROBIN_SLICE);
    }

    /// Takes instructions that have retired off the slice.
    #[inline]
    pub fn spend(&mut self, instructions: u64) {
        self.slice = self.slice.saturating_sub(instructions);
    }

    /// Ends a core's slice after its present instruction, if it is that core's turn.
    pub fn give_way(&mut self, core: CoreId) {
        if self.current == core {
            self.slice = 0;
        }
    }

    /// Makes the current core one that is ready and has some slice left. It gives `false` if no core is ready.
    #[inline]
    pub fn choose(&mut self, cores: &[Core]) -> bool {
        (self.slice > 0 && cores[self.current.index()].status == Status::Ready) || self.switch(cores)
    }

    fn switch(&mut self, cores: &[Core]) -> bool {
        let first_ready_from = |index: usize| {
            let (before, after) = cores.split_at(index);
            after.iter().chain(before).find(|core| core.status == Status::Ready).map(|core| core.id)
        };
        let Some(next_in_order) = first_ready_from(self.current.index() + 1) else { return false };
        let Some(random) = &mut self.random else {
            self.current = next_in_order;
            self.slice = ROUND_ROBIN_SLICE;
            return true;
        };
        let mut core = first_ready_from(random.below(cores.len() as u64) as usize).unwrap_or(next_in_order);
        if Some(core) == self.starved && random.below(STARVED_SHARE) != 0 {
            core = first_ready_from(core.index() + 1).unwrap_or(core);
        }
        self.current = core;
        self.slice = random.log_uniform(self.slice_exponent);
        true
    }

    /// Decides when a transfer that starts now lands, unless it is waited for before then. With seed 0 that is never,
    /// and otherwise it may take up to four of the longest slices.
    pub fn landing_time(&mut self, now: Time) -> Time {
        let Some(random) = &mut self.random else { return Time::NEVER };
        if random.below(LATE_TRANSFER_ODDS) == 0 {
            return Time::NEVER;
        }
        now.after(random.log_uniform(self.slice_exponent + 2))
    }

    /// Orders transfers that land together. Seed 0 lands the newest first, to expose code that relies on their order.
    pub fn order_landings<T>(&mut self, oldest_first: &mut [T]) {
        let Some(random) = &mut self.random else { return oldest_first.reverse() };
        for index in 1..oldest_first.len() {
            oldest_first.swap(index, random.below(index as u64 + 1) as usize);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hart::Cores;

    /// Lists the core and the slice of a launch's first turns.
    fn turns(seed: u64, cores: &Cores, count: usize) -> Vec<(u32, u64)> {
        let mut scheduler = Scheduler::new(seed);
        scheduler.start(CoreId(0), cores.count() as u32);
        let mut turns = Vec::new();
        while turns.len() < count && scheduler.choose(cores.all()) {
            turns.push((scheduler.current().0, scheduler.slice()));
            scheduler.spend(scheduler.slice());
        }
        turns
    }

    #[test]
    fn seed_zero_goes_round_the_ready_cores_in_order() {
        let mut cores = Cores::ready(3);
        cores[CoreId(1)].status = Status::AtBarrier;
        assert_eq!(turns(0, &cores, 3), [(0, 4096), (2, 4096), (0, 4096)]);
        cores.end_launched();
        assert_eq!(turns(0, &cores, 3), []);
    }

    #[test]
    fn every_other_seed_has_its_own_schedule_and_starves_no_core_for_ever() {
        let cores = Cores::ready(3);
        for seed in 1..20 {
            let schedule = turns(seed, &cores, 4000);
            assert_ne!(schedule, turns(seed + 1, &cores, 4000));
            assert!((0..3).all(|core| schedule.iter().any(|&(chosen, _)| chosen == core)));
        }
    }

    #[test]
    fn a_long_turn_leaves_the_slice_that_short_ones_would_have() {
        let mut scheduler = Scheduler::new(0);
        scheduler.start(CoreId(0), 1);
        scheduler.extend_slice(10_000);
        scheduler.spend(10_000);
        assert_eq!(scheduler.slice(), 3 * 4096 - 10_000);
    }
}
