//! The happens-before order: the cores' vector clocks, and how barriers, flags, threads and read-write locks pass them
//! on.
//!
//! This module must not know memory. Synchronisation through atomics is the detector's business.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut, Range};

use kscript_machine::CoreId;
use kscript_machine::observe::Message;
use rustc_hash::FxHashMap;

use super::messages::Messages;
use super::thread_clock::ThreadClock;
use super::vector_clock::VectorClock;

/// The signals of one flag that no wait has taken share one clock, once there are this many.
const MAX_SIGNALS: usize = 1024;

/// One of the device's flags. Its nth wait takes its nth signal.
#[derive(Default)]
struct Flag {
    /// The clocks of the signals that no wait has taken, each with the number of signals that it stands for.
    signals: VecDeque<(VectorClock, u64)>,
    waiting: VecDeque<CoreId>,
}

/// The cores that have arrived at the barrier, with the join of their clocks.
#[derive(Default)]
struct Barrier {
    clock: VectorClock,
    arrived: Vec<CoreId>,
}

/// A read-write lock. Its readers come after its earlier writers and before its later ones, but not after each other.
#[derive(Default)]
struct ReadWriteLock {
    writers: VectorClock,
    readers: VectorClock,
    is_held_to_write: bool,
}

/// The clocks of all the cores, and of the objects that they synchronise through.
#[derive(Default)]
pub struct HappensBefore {
    threads: Vec<ThreadClock>,
    barrier: Barrier,
    flags: FxHashMap<u8, Flag>,
    /// The read-write locks, by their addresses.
    locks: FxHashMap<u64, ReadWriteLock>,
    messages: Messages,
}

impl HappensBefore {
    /// Starts an order in which nothing orders these cores.
    pub fn new(cores: Range<u32>) -> Self {
        let mut order = Self::default();
        for core in cores {
            order.start(CoreId(core));
        }
        order
    }

    /// Lets a core be used as an index, even if it is not running.
    pub fn make_room(&mut self, core: CoreId) {
        let count = self.threads.len() as u32;
        if count <= core.0 {
            self.threads.extend((count..=core.0).map(|core| ThreadClock::idle(CoreId(core))));
        }
    }

    fn start(&mut self, core: CoreId) {
        self.make_room(core);
        self[core] = ThreadClock::idle(core);
        self[core].tick();
    }

    /// Starts the clocks of a core that has so far had its memory to itself.
    pub fn wake(&mut self, core: CoreId) {
        self.make_room(core);
        if self[core].epoch() == 0 {
            self[core].tick();
        }
    }

    /// Notes that all that a core has done comes before what follows the receipt of a message.
    pub fn send(&mut self, core: CoreId, message: Message) {
        self.wake(core);
        let clock = self[core].release();
        self.messages.send(message, &clock);
    }

    pub fn receive(&mut self, core: CoreId, message: Message) {
        self.make_room(core);
        self.messages.receive(message).for_each(|clock| self.threads[core.index()].acquire(clock));
    }

    pub fn messages_mut(&mut self) -> &mut Messages {
        &mut self.messages
    }

    /// Says whether messages have been merged for want of room, so that some cores seem ordered and are not.
    pub fn is_inexact(&self) -> bool {
        self.messages.has_overflowed()
    }

    /// Starts a thread, after all that its parent has done.
    pub fn spawn(&mut self, parent: CoreId, child: CoreId) {
        self.wake(parent);
        let clock = self[parent].release();
        self.start(child);
        self[child].acquire(&clock);
    }

    /// Drops the clocks of a core that has ended, since a program may start many threads.
    pub fn end(&mut self, core: CoreId) {
        self.make_room(core);
        self[core] = ThreadClock::idle(core);
    }

    /// Notes that a core has arrived at a barrier of `core_count` cores.
    pub fn barrier(&mut self, core: CoreId, core_count: usize) {
        let clock = self[core].release();
        self.barrier.clock.join(&clock);
        self.barrier.arrived.push(core);
        if self.barrier.arrived.len() >= core_count {
            let Barrier { clock, arrived } = std::mem::take(&mut self.barrier);
            for core in arrived {
                self[core].acquire(&clock);
            }
        }
    }

    /// Notes that a core has signalled a flag.
    pub fn signal(&mut self, core: CoreId, flag: u8) {
        let clock = self[core].release();
        let Flag { signals, waiting } = self.flags.entry(flag).or_default();
        if let Some(waiter) = waiting.pop_front() {
            self.threads[waiter.index()].acquire(&clock);
        } else if signals.len() >= MAX_SIGNALS
            && let Some((last, count)) = signals.back_mut()
        {
            last.join(&clock);
            *count += 1;
        } else {
            signals.push_back((clock, 1));
        }
    }

    /// Notes that a core has begun to wait for a flag.
    pub fn wait(&mut self, core: CoreId, flag: u8) {
        let Flag { signals, waiting } = self.flags.entry(flag).or_default();
        let Some((clock, count)) = signals.front_mut() else {
            waiting.push_back(core);
            return;
        };
        self.threads[core.index()].acquire(clock);
        *count -= 1;
        signals.pop_front_if(|(_, count)| *count == 0);
    }

    /// Notes that a core has taken the read-write lock at an address.
    pub fn lock(&mut self, core: CoreId, address: u64, to_write: bool) {
        let lock = self.locks.entry(address).or_default();
        let thread = &mut self.threads[core.index()];
        thread.acquire(&lock.writers);
        if to_write {
            thread.acquire(&lock.readers);
        }
        lock.is_held_to_write = to_write;
    }

    /// Notes that a core is about to give up the read-write lock at an address.
    pub fn unlock(&mut self, core: CoreId, address: u64) {
        let clock = self[core].release();
        let lock = self.locks.entry(address).or_default();
        let holders = if lock.is_held_to_write { &mut lock.writers } else { &mut lock.readers };
        holders.join(&clock);
    }

    /// Returns what every running core comes after.
    pub fn common_past(&mut self) -> VectorClock {
        let mut threads = self.running();
        let mut past = threads.next().map(|thread| thread.clock().clone()).unwrap_or_default();
        for thread in threads {
            past.meet(thread.clock());
        }
        past
    }

    /// Orders all that has happened before all that follows.
    pub fn join_all(&mut self) {
        let mut all = VectorClock::default();
        for thread in self.running() {
            all.join(&thread.release());
        }
        for thread in self.running() {
            thread.acquire(&all);
        }
    }

    fn running(&mut self) -> impl Iterator<Item = &mut ThreadClock> {
        self.threads.iter_mut().filter(|thread| thread.epoch() != 0)
    }
}

impl Index<CoreId> for HappensBefore {
    type Output = ThreadClock;

    #[inline(always)]
    fn index(&self, core: CoreId) -> &ThreadClock {
        &self.threads[core.index()]
    }
}

impl IndexMut<CoreId> for HappensBefore {
    #[inline(always)]
    fn index_mut(&mut self, core: CoreId) -> &mut ThreadClock {
        &mut self.threads[core.index()]
    }
}

#[cfg(test)]
mod tests {
    use kscript_machine::Access;

    use super::*;

    const CORES: [CoreId; 3] = [CoreId(0), CoreId(1), CoreId(2)];

    /// Says whether what `earlier` did in its first epoch happens before what `later` does next.
    fn is_ordered(order: &HappensBefore, earlier: CoreId, later: CoreId) -> bool {
        order[later].clock().epoch(earlier, Access::Write) >= 1
    }

    #[test]
    fn a_barrier_orders_nothing_until_the_last_core_arrives() {
        let ([a, b, c], mut order) = (CORES, HappensBefore::new(0..3));
        order.barrier(a, 3);
        order.barrier(b, 3);
        assert!(!is_ordered(&order, a, b));
        order.barrier(c, 3);
        assert!(is_ordered(&order, a, b) && is_ordered(&order, c, a));
    }

    #[test]
    fn each_wait_takes_one_signal() {
        let ([a, b, c], mut order) = (CORES, HappensBefore::new(0..3));
        order.signal(a, 7);
        order.signal(b, 7);
        order.wait(c, 7);
        assert!(is_ordered(&order, a, c) && !is_ordered(&order, b, c));
    }

    #[test]
    fn a_lock_orders_its_readers_before_a_writer_but_not_before_each_other() {
        let ([a, b, c], mut order) = (CORES, HappensBefore::new(0..3));
        for (core, to_write) in [(a, false), (b, false), (c, true)] {
            order.lock(core, 0x100, to_write);
            order.unlock(core, 0x100);
        }
        assert!(!is_ordered(&order, a, b));
        assert!(is_ordered(&order, a, c) && is_ordered(&order, b, c));
    }
}
