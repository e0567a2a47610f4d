//! The queues of the threads that wait on futexes. This module reads no memory, and wakes no core.

use std::collections::BTreeMap;

use crate::base::{CoreId, ProcessId};

/// What tells one futex from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FutexKey {
    Private {
        space: ProcessId,
        address: u64,
    },
    /// The futex lies in memory that several processes can map, each at an address of its own.
    Shared {
        object: u64,
        offset: u64,
    },
}

/// What a thread waits on a futex for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Any wake with one of these bits ends the wait, and the call then gives `result`.
    Wake { bits: u32, result: u64 },
    /// The futex is a lock with priority inheritance, which its owner hands over. The waiter sees it at `address`.
    Lock { address: u64 },
    /// The thread is to be moved to the queue of this lock.
    Requeue { lock: FutexKey, address: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waiter {
    pub core: CoreId,
    pub purpose: Purpose,
}

#[derive(Clone, Default, PartialEq)]
pub struct Futexes {
    /// The waiters of each futex, longest first. No queue is empty.
    queues: BTreeMap<FutexKey, Vec<Waiter>>,
    /// The futexes that each thread waits on. Only `futex_waitv` gives a thread more than one.
    keys: BTreeMap<CoreId, Vec<FutexKey>>,
}

impl Futexes {
    pub fn waiters(&self, key: FutexKey) -> &[Waiter] {
        self.queues.get(&key).map_or(&[], Vec::as_slice)
    }

    /// Lists each lock that has waiters, by its key and by its first waiter.
    pub fn contended_locks(&self) -> Vec<(FutexKey, Waiter)> {
        let firsts = self.queues.iter().map(|(&key, queue)| (key, queue[0]));
        firsts.filter(|(_, waiter)| matches!(waiter.purpose, Purpose::Lock { .. })).collect()
    }

    pub fn join(&mut self, key: FutexKey, waiter: Waiter) {
        self.queues.entry(key).or_default().push(waiter);
        self.keys.entry(waiter.core).or_default().push(key);
    }

    /// Takes a thread out of all its queues.
    pub fn leave(&mut self, core: CoreId) {
        for key in self.keys.remove(&core).unwrap_or_default() {
            self.remove_from(key, core);
        }
    }

    /// Moves a waiter to the end of another futex's queue.
    pub fn requeue(&mut self, from: FutexKey, to: FutexKey, waiter: Waiter) {
        self.remove_from(from, waiter.core);
        self.keys.entry(waiter.core).or_default().retain(|&key| key != from);
        self.join(to, waiter);
    }

    fn remove_from(&mut self, key: FutexKey, core: CoreId) {
        if let Some(queue) = self.queues.get_mut(&key) {
            queue.retain(|waiter| waiter.core != core);
            if queue.is_empty() {
                self.queues.remove(&key);
            }
        }
    }
}
