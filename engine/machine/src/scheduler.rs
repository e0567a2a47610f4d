//! Decides which core runs, for how long, and when each transfer lands. All of it follows from the seed.

use crate::hart::Core;
use crate::{CoreId, Status, Time};

/// Seed 0's slice: long enough that switching cores costs little, short enough that they overlap.
const ROUND_ROBIN_SLICE: u64 = 4096;
/// A starved core takes one in this many of its turns, so that a core that spins on it still ends.
const STARVED_SHARE: u64 = 64;

/// SplitMix64. It is spelled out so that a seed means the same schedule in every release.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Random(u64);

impl Random {
    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.below(256) as u8).collect()
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(z ^ z >> 31) * u128::from(bound)) >> 64) as u64
    }

    /// From 1 to `2^order`, with every order of magnitude as likely as another.
    fn spread(&mut self, order: u64) -> u64 {
        let order = self.below(order + 1);
        1 + self.below(1 << order)
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Scheduler {
    /// `None` for seed 0.
    random: Option<Random>,
    /// Slices of this launch are at most two to this power.
    order: u64,
    starved: Option<CoreId>,
    pub current: CoreId,
    /// What is left of the current core's slice.
    pub slice: u64,
}

impl Scheduler {
    pub fn new(seed: u64) -> Self {
        Self { random: (seed != 0).then_some(Random(seed)), order: 0, starved: None, current: CoreId(0), slice: 0 }
    }

    /// Starts a launch on `count` cores from `first`.
    pub fn start(&mut self, first: CoreId, count: u32) {
        (self.current, self.slice) = (first, ROUND_ROBIN_SLICE);
        if let Some(random) = &mut self.random {
            self.order = 6 + random.below(8);
            self.starved = (random.below(4) == 0).then(|| CoreId(first.0 + random.below(count.into()) as u32));
            self.slice = 0;
        }
    }

    /// Makes `current` a core that can run and has some slice left. `false` if none can run.
    #[inline]
    pub fn choose(&mut self, cores: &[Core]) -> bool {
        (self.slice > 0 && cores[self.current.index()].status == Status::Ready) || self.switch(cores)
    }

    /// Whether the end of a slice decides nothing.
    #[inline]
    pub fn is_idle(&self, cores: &[Core]) -> bool {
        self.random.is_none() && cores.len() == 1
    }

    /// Then a turn may have run past it, and is given the slices that it would have had.
    #[inline]
    pub fn run_on(&mut self, instructions: u64) {
        self.slice += instructions.saturating_sub(self.slice).next_multiple_of(ROUND_ROBIN_SLICE);
    }

    fn switch(&mut self, cores: &[Core]) -> bool {
        let ready_from = |first: usize| {
            let (before, after) = cores.split_at(first);
            after.iter().chain(before).find(|core| core.status == Status::Ready).map(|core| core.id)
        };
        let Some(next) = ready_from(self.current.index() + 1) else { return false };
        (self.current, self.slice) = match &mut self.random {
            None => (next, ROUND_ROBIN_SLICE),
            Some(random) => {
                let mut core = ready_from(random.below(cores.len() as u64) as usize).unwrap_or(next);
                if Some(core) == self.starved && random.below(STARVED_SHARE) != 0 {
                    core = ready_from(core.index() + 1).unwrap_or(core);
                }
                (core, random.spread(self.order))
            }
        };
        true
    }

    /// When a transfer that starts now lands, unless it is waited for before then.
    pub fn landing(&mut self, now: Time) -> Time {
        let Some(random) = &mut self.random else { return Time::NEVER };
        if random.below(4) == 0 { Time::NEVER } else { now.after(random.spread(self.order + 2)) }
    }

    /// Orders transfers that land together. Seed 0 lands the newest first, to expose code that relies on their order.
    pub fn order<T>(&mut self, oldest_first: &mut [T]) {
        match &mut self.random {
            None => oldest_first.reverse(),
            Some(random) => {
                (1..oldest_first.len()).for_each(|i| oldest_first.swap(i, random.below(i as u64 + 1) as usize))
            }
        }
    }
}
