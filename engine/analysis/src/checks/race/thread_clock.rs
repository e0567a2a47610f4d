//! One core's place in the happens-before order, and what fences, acquires and releases do to it.
//!
//! This module must not know the other cores, or the histories of bytes.

use std::rc::Rc;

use kscript_machine::{Access, CoreId};
use rustc_hash::FxHashMap;

use super::hand_over::{UnorderedRead, UnorderedReads};
use super::records::AccessRecord;
use super::vector_clock::{Epoch, VectorClock, index_of, joined};
use crate::report::Side;

const READ_AND_WRITE: [Access; 2] = [Access::Read, Access::Write];

/// The accesses that a fence orders: those in `earlier` come before those in `later`. Each has reads first.
///
/// `fence.tso` counts as `fence rw, rw`. All that it leaves out is a write before a read, and that passes nothing from
/// one core to another.
#[derive(Clone, Copy)]
pub struct FenceOrder {
    pub earlier: [bool; 2],
    pub later: [bool; 2],
}

/// The clocks of one core.
#[derive(Default)]
pub struct ThreadClock {
    core: CoreId,
    /// What happens before all the core's later accesses. The core's own entry is its present epoch.
    clock: VectorClock,
    /// A copy of that entry, which is quicker to read.
    epoch: Epoch,
    /// What happens before only the core's later reads, and what happens before only its later writes.
    partial: [VectorClock; 2],
    /// What was published by the stores that the core has read. Its next acquire fence takes this in.
    unacquired: VectorClock,
    /// What the core's release fences have ordered before its later stores, which publish it.
    published: Option<Rc<VectorClock>>,
    /// The address outside its temporaries that the core has read last, or 0 if it has written one or fenced since.
    last_read: u64,
    /// The records that the core's instructions have used in this epoch.
    records: FxHashMap<Side, Rc<AccessRecord>>,
    unordered_reads: UnorderedReads,
}

impl ThreadClock {
    /// Returns the clocks of a core that is not running, and comes after nothing. Its first tick starts it.
    pub fn idle(core: CoreId) -> Self {
        Self { core, ..Self::default() }
    }

    /// Returns the present epoch, which is 0 for a core that is not running.
    #[inline]
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Returns what happens before all the core's later accesses.
    pub fn clock(&self) -> &VectorClock {
        &self.clock
    }

    /// Returns what the core's plain stores publish.
    #[inline]
    pub fn published(&self) -> Option<&Rc<VectorClock>> {
        self.published.as_ref()
    }

    /// Starts the next epoch. The largest one is kept for transfers in flight.
    pub fn tick(&mut self) {
        self.epoch = (self.epoch + 1).min(Epoch::MAX - 1);
        self.records.clear();
        for access in READ_AND_WRITE {
            self.clock.set(self.core, access, self.epoch);
        }
    }

    /// Says whether a recorded access happens before this core's next read or its next write.
    #[inline]
    pub fn comes_after(&self, earlier: &AccessRecord, next: Access) -> bool {
        earlier.is_within(&self.clock) || earlier.is_within(&self.partial[index_of(next)])
    }

    /// Says whether all that a store has published happens before this core's next read or its next write.
    pub fn has_acquired(&self, published: &VectorClock, next: Access) -> bool {
        self.clock.covers(published) || self.partial[index_of(next)].covers(published)
    }

    /// Orders the accesses of a clock before all the core's later ones.
    pub fn acquire(&mut self, clock: &VectorClock) {
        self.clock.join(clock);
        self.epoch = self.clock.epoch(self.core, Access::Write);
    }

    /// Notes a read of a store that has published a clock. Unless the read `acquires`, that waits for a fence.
    pub fn read_published(&mut self, published: &VectorClock, acquires: bool) {
        if acquires {
            self.acquire(published);
        } else {
            self.unacquired.join(published);
        }
    }

    /// Returns all that the core has done or comes after. Its epoch must end before it accesses memory again.
    pub fn past(&self) -> VectorClock {
        let mut past = self.clock.clone();
        for partial in &self.partial {
            past.join(partial);
        }
        past
    }

    /// Returns the core's past, and starts its next epoch.
    pub fn release(&mut self) -> VectorClock {
        let past = self.past();
        self.tick();
        past
    }

    /// Makes the core's later stores publish a clock too.
    pub fn keep_publishing(&mut self, clock: Rc<VectorClock>) {
        self.published = Some(match self.published.take() {
            Some(earlier) => joined(clock, earlier),
            None => clock,
        });
    }

    pub fn fence(&mut self, order: FenceOrder) {
        let [orders_earlier_reads, orders_earlier_writes] = order.earlier;
        let [_, orders_later_writes] = order.later;
        self.last_read = 0;
        if orders_earlier_reads {
            match order.later {
                [true, true] => self.acquire(&self.unacquired.clone()),
                [true, false] => self.partial[index_of(Access::Read)].join(&self.unacquired),
                [false, true] => self.partial[index_of(Access::Write)].join(&self.unacquired),
                [false, false] => {}
            }
            self.unordered_reads.acquire(order.later);
        }
        if orders_later_writes && (orders_earlier_reads || orders_earlier_writes) {
            let mut released = self.clock.clone();
            released.join(&self.partial[index_of(Access::Write)]);
            for access in READ_AND_WRITE.into_iter().filter(|&access| !order.earlier[index_of(access)]) {
                released.set(self.core, access, 0);
            }
            self.keep_publishing(released.into());
            self.tick();
        }
    }

    /// Says whether a scalar access would be a store to what was just read.
    #[inline(always)]
    pub fn is_update(&self, access: Access, address: u64) -> bool {
        (access != Access::Read) & (self.last_read == address)
    }

    /// Notes a scalar access outside the core's temporaries, and says whether it is a store to what was just read.
    #[inline]
    pub fn note_scalar_access(&mut self, access: Access, address: u64) -> bool {
        let is_update = self.is_update(access, address);
        self.last_read = if access == Access::Read { address } else { 0 };
        is_update
    }

    /// Returns the record that was last used for the same side in this epoch.
    pub fn record_in_epoch(&self, side: &Side) -> Option<&Rc<AccessRecord>> {
        self.records.get(side)
    }

    pub fn remember_record(&mut self, record: Rc<AccessRecord>) {
        self.records.insert(record.side(), record);
    }

    pub fn unordered_reads(&self) -> &UnorderedReads {
        &self.unordered_reads
    }

    pub fn note_unordered_read(&mut self, read: UnorderedRead) {
        self.unordered_reads.add(read);
    }
}
