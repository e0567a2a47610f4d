//! The cores' clocks, and how barriers, flags, threads and read-write locks pass them on.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut, Range};

use kscript_machine::CoreId;
use rustc_hash::FxHashMap;

use super::agent::Agent;
use super::clock::Clock;

/// Signals beyond this many that nobody has taken share one clock.
const MAX_SIGNALS: usize = 1024;

#[derive(Default)]
struct Flag {
    /// The nth wait takes the nth signal. Each clock comes with the number of signals that it stands for.
    signals: VecDeque<(Clock, u64)>,
    waiting: VecDeque<CoreId>,
}

#[derive(Default)]
struct Barrier {
    clock: Clock,
    arrived: Vec<CoreId>,
}

/// The readers of a read-write lock come after its writers and before the next, but not after each other.
#[derive(Default)]
struct ReadWriteLock {
    writers: Clock,
    readers: Clock,
    is_held_to_write: bool,
}

#[derive(Default)]
pub(crate) struct Order {
    agents: Vec<Agent>,
    barrier: Barrier,
    flags: FxHashMap<u8, Flag>,
    /// By their addresses.
    locks: FxHashMap<u64, ReadWriteLock>,
}

impl Order {
    pub(super) fn new(cores: Range<u32>) -> Self {
        let mut order = Self::default();
        cores.for_each(|core| order.start(CoreId(core)));
        order
    }

    pub(super) fn make_room(&mut self, core: CoreId) {
        self.agents.resize_with(self.agents.len().max(core.index() + 1), Agent::default);
    }

    fn start(&mut self, core: CoreId) {
        self.make_room(core);
        self[core] = Agent::new(core);
    }

    pub(super) fn spawn(&mut self, parent: CoreId, child: CoreId) {
        let clock = self[parent].release();
        self.start(child);
        self[child].acquire(&clock);
    }

    /// Drops a core's clocks, since a program may start many threads.
    pub fn end(&mut self, core: CoreId) {
        self[core] = Agent::default();
    }

    /// The core has arrived at a barrier of so many cores.
    pub fn barrier(&mut self, core: CoreId, cores: usize) {
        let clock = self[core].release();
        self.barrier.clock.join(&clock);
        self.barrier.arrived.push(core);
        if self.barrier.arrived.len() >= cores {
            let Barrier { clock, arrived } = std::mem::take(&mut self.barrier);
            arrived.into_iter().for_each(|core| self[core].acquire(&clock));
        }
    }

    pub fn signal(&mut self, core: CoreId, flag: u8) {
        let clock = self[core].release();
        let Flag { signals, waiting } = self.flags.entry(flag).or_default();
        let is_full = signals.len() >= MAX_SIGNALS;
        match (waiting.pop_front(), signals.back_mut()) {
            (Some(waiter), _) => self.agents[waiter.index()].acquire(&clock),
            (_, Some((last, count))) if is_full => {
                last.join(&clock);
                *count += 1;
            }
            _ => signals.push_back((clock, 1)),
        }
    }

    pub fn wait(&mut self, core: CoreId, flag: u8) {
        let Flag { signals, waiting } = self.flags.entry(flag).or_default();
        let Some((clock, count)) = signals.front_mut() else { return waiting.push_back(core) };
        self.agents[core.index()].acquire(clock);
        *count -= 1;
        signals.pop_front_if(|(_, count)| *count == 0);
    }

    /// The core has taken the read-write lock at an address.
    pub fn lock(&mut self, core: CoreId, address: u64, to_write: bool) {
        let lock = self.locks.entry(address).or_default();
        let agent = &mut self.agents[core.index()];
        agent.acquire(&lock.writers);
        if to_write {
            agent.acquire(&lock.readers);
        }
        lock.is_held_to_write = to_write;
    }

    /// The core is about to give up the read-write lock at an address.
    pub fn unlock(&mut self, core: CoreId, address: u64) {
        let clock = self[core].release();
        let lock = self.locks.entry(address).or_default();
        if lock.is_held_to_write { &mut lock.writers } else { &mut lock.readers }.join(&clock);
    }

    fn running(&mut self) -> impl Iterator<Item = &mut Agent> {
        self.agents.iter_mut().filter(|agent| agent.epoch() != 0)
    }

    /// What every core that is running comes after.
    pub(super) fn common_past(&mut self) -> Clock {
        let mut agents = self.running();
        let mut known = agents.next().map(|agent| agent.clock().clone()).unwrap_or_default();
        agents.for_each(|agent| known.meet(agent.clock()));
        known
    }

    /// Orders all that has happened before all that follows.
    pub(super) fn join_all(&mut self) {
        let mut all = Clock::default();
        self.running().for_each(|agent| all.join(&agent.release()));
        self.running().for_each(|agent| agent.acquire(&all));
    }
}

impl Index<CoreId> for Order {
    type Output = Agent;

    #[inline(always)]
    fn index(&self, core: CoreId) -> &Agent {
        &self.agents[core.index()]
    }
}

impl IndexMut<CoreId> for Order {
    #[inline(always)]
    fn index_mut(&mut self, core: CoreId) -> &mut Agent {
        &mut self.agents[core.index()]
    }
}
