//! Decides which core runs, for how long, and when each transfer lands. All of it follows from the seed.
//!
//! The scheduler reads only whether each core is ready. It knows nothing of breakpoints, so pausing a run cannot change
//! the schedule.

use std::collections::BTreeMap;

use crate::base::{CoreId, ProcessId, Random, Time};
use crate::hart::{Cores, Status};

/// The time slice of seed 0. It is long enough that switching cores costs little, and short enough that they overlap.
const ROUND_ROBIN_SLICE: u64 = 4096;
/// With any other seed, each launch draws its longest slice from the eight powers of two that start at this one.
const LEAST_SLICE_EXPONENT: u64 = 6;
const SLICE_EXPONENTS: u64 = 8;
/// A change of cores costs as much as hundreds of instructions. So once a launch has drawn this many slices, two slices
/// that are drawn take turns with one that is long.
const FREE_SLICES: u64 = 1 << 15;
const LONG_SLICE_EVERY: u64 = 3;
/// One launch in this many has a starved core.
const STARVING_ODDS: u64 = 4;
/// A starved core takes one in this many of its turns, so that a core that spins on it still ends.
const STARVED_SHARE: u64 = 64;
/// A change of address space empties the TLB, so with seed 0 the cores of one space run for this many instructions
/// before another's do.
const ROUND_ROBIN_TENURE: u64 = 1 << 18;
/// With any other seed, a space's tenure is at most two to this power.
const TENURE_EXPONENT: u64 = 19;
/// One transfer in this many does not land until it is waited for.
const LATE_TRANSFER_ODDS: u64 = 4;

/// The schedule. Seed 0 gives the cores equal slices in order, and any other seed draws both at random.
#[derive(Clone, PartialEq)]
pub(crate) struct Scheduler {
    /// This is `None` for seed 0.
    random: Option<Random>,
    /// The slices of this launch are at most two to this power.
    slice_exponent: u64,
    /// The number of slices that this launch has drawn.
    slices_drawn: u64,
    /// The core that this launch mostly passes over, to expose code that relies on its keeping up.
    starved: Option<CoreId>,
    current: CoreId,
    /// The instructions that are left of the current core's slice.
    slice: u64,
    /// The instructions that are left before the cores of another address space get their turn.
    tenure: u64,
    /// The core that each address space last ran, if it has been left while others of its cores were ready.
    left_at: BTreeMap<ProcessId, CoreId>,
}

impl Scheduler {
    pub fn new(seed: u64) -> Self {
        let random = (seed != 0).then(|| Random::new(seed));
        Self {
            random,
            slice_exponent: 0,
            slices_drawn: 0,
            starved: None,
            current: CoreId(0),
            slice: 0,
            tenure: 0,
            left_at: BTreeMap::new(),
        }
    }

    /// Starts a launch on `count` cores from `first`.
    pub fn start(&mut self, first: CoreId, count: u32) {
        self.current = first;
        self.slice = ROUND_ROBIN_SLICE;
        if let Some(random) = &mut self.random {
            self.slice_exponent = LEAST_SLICE_EXPONENT + random.below(SLICE_EXPONENTS);
            self.slices_drawn = 0;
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

    /// Says whether the end of a slice decides nothing, because the only ready core is chosen again without a random
    /// draw. A turn may then run past its slice, and calls [`Self::extend_slice`] afterwards. `may_park` says whether a
    /// core could be found parked at the end of a slice.
    #[inline]
    pub fn is_trivial(&self, cores: &Cores, may_park: bool) -> bool {
        self.random.is_none() && (cores.count() == 1 || !may_park && cores.ready_from(0).nth(1).is_none())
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
        self.tenure = self.tenure.saturating_sub(instructions);
    }

    /// Lets a process that has just made its only rival run on for a while with seed 0, as a parent does on Linux.
    pub fn note_fork(&mut self, cores: &Cores, child: CoreId) {
        let space = cores[self.current].owner.space;
        if self.random.is_none() && cores.ready_from(0).all(|core| core.owner.space == space || core.id == child) {
            self.tenure = ROUND_ROBIN_TENURE;
        }
    }

    /// Ends a core's slice after its present instruction, if it is that core's turn.
    pub fn give_way(&mut self, core: CoreId) {
        if self.current == core {
            self.slice = 0;
            self.tenure = 0;
        }
    }

    /// Makes the current core one that is ready and has some slice left. It gives `false` if no core is ready.
    #[inline]
    pub fn choose(&mut self, cores: &Cores) -> bool {
        (self.slice > 0 && cores[self.current].status == Status::Ready) || self.switch(cores)
    }

    /// Chooses the address space whose cores run next, unless no core is ready.
    fn choose_space(&mut self, cores: &Cores) -> Option<ProcessId> {
        let present = cores[self.current].owner.space;
        let ready = || cores.ready_from(0).map(|core| core.owner.space);
        if self.tenure > 0 && ready().any(|space| space == present) {
            return Some(present);
        }
        let next = ready().min_by_key(|&space| (space <= present, space))?;
        let Some(random) = &mut self.random else {
            // A space that runs alone leaves no trace here, since its turns may pass the ends of its slices.
            if next != present {
                self.tenure = ROUND_ROBIN_TENURE;
            }
            return Some(next);
        };
        self.tenure = random.log_uniform(TENURE_EXPONENT);
        ready().nth(random.below(ready().count() as u64) as usize)
    }

    fn switch(&mut self, cores: &Cores) -> bool {
        let space = if cores.has_processes() { self.choose_space(cores) } else { Some(ProcessId(0)) };
        let first_ready_from =
            |index: usize| cores.ready_from(index).find(|core| Some(core.owner.space) == space).map(|core| core.id);
        let present = cores[self.current].owner.space;
        let mut last = self.current;
        if let Some(next) = space.filter(|&next| next != present) {
            if cores.ready_from(0).any(|core| core.owner.space == present) {
                self.left_at.insert(present, last);
            }
            last = self.left_at.remove(&next).unwrap_or(last);
        }
        let Some(next_in_order) = first_ready_from(last.index() + 1) else { return false };
        let Some(random) = &mut self.random else {
            self.current = next_in_order;
            self.slice = ROUND_ROBIN_SLICE;
            return true;
        };
        // Where there are processes, most ids may be those of cores that have ended.
        let drawn = if cores.has_processes() {
            let rivals = || cores.ready_from(0).filter(|core| Some(core.owner.space) == space);
            rivals().nth(random.below(rivals().count() as u64) as usize).map(|core| core.id)
        } else {
            first_ready_from(random.below(cores.count() as u64) as usize)
        };
        let mut core = drawn.unwrap_or(next_in_order);
        if Some(core) == self.starved && random.below(STARVED_SHARE) != 0 {
            core = first_ready_from(core.index() + 1).unwrap_or(core);
        }
        self.current = core;
        self.slice = random.log_uniform(self.slice_exponent);
        self.slices_drawn += 1;
        if self.slices_drawn > FREE_SLICES && self.slices_drawn.is_multiple_of(LONG_SLICE_EVERY) {
            self.slice += 2 * ROUND_ROBIN_SLICE;
        }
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
        while turns.len() < count && scheduler.choose(cores) {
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
    fn the_threads_of_one_process_share_a_long_tenure() {
        let mut cores = Cores::ready(2);
        let mut child = cores[CoreId(0)].clone_as(CoreId(2));
        (child.owner.process, child.owner.space) = (ProcessId(1), ProcessId(1));
        cores.add_thread(child);
        let order: Vec<_> = turns(0, &cores, 130).into_iter().map(|(core, _)| core).collect();
        assert_eq!(order, [&[0][..], &[2; 64], &[1, 0].repeat(32), &[2]].concat());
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
