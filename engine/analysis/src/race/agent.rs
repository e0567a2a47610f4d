//! One core's part in the happens-before order, and what fences, acquires and releases do to it.

use std::rc::Rc;

use kscript_machine::{Access, CoreId};
use rustc_hash::FxHashMap;

use super::clock::{Clock, half, joined};
use super::hand_over::Readings;
use super::histories::Record;
use crate::Side;

const BOTH: [Access; 2] = [Access::Read, Access::Write];

/// The accesses that a `fence` orders: those in `earlier` come before those in `later`. Each has reads first.
#[derive(Clone, Copy)]
pub(crate) struct Fence {
    earlier: [bool; 2],
    later: [bool; 2],
}

impl Fence {
    /// `None` for `fence.i`, which orders no data. `fence.tso` reads as `fence rw, rw`: all that it leaves out is a
    /// write before a read, which passes nothing from one core to another.
    pub fn decode(word: u32) -> Option<Self> {
        let set = |bits: u32| [bits & 2 != 0, bits & 1 != 0];
        (word >> 12 & 7 == 0).then_some(Self { earlier: set(word >> 24), later: set(word >> 20) })
    }
}

#[derive(Default)]
pub(crate) struct Agent {
    core: CoreId,
    /// What happens before all its later accesses. Its own entry is its present epoch.
    clock: Clock,
    /// What happens before only its later reads, and before only its later writes.
    partial: [Clock; 2],
    /// What the stores that it has read pass on, once a fence follows.
    seen: Clock,
    /// What its release fences have ordered before its later stores, which pass that on.
    released: Option<Rc<Clock>>,
    /// The address off its stack that it has read last, unless it has written off its stack since.
    pub last_read: u64,
    /// The records that its instructions have used in this epoch.
    pub records: FxHashMap<Side, Rc<Record>>,
    pub readings: Readings,
}

impl Agent {
    pub fn new(core: CoreId) -> Self {
        let mut agent = Self { core, ..Self::default() };
        agent.tick();
        agent
    }

    /// It is 0 for a core that is not running.
    #[inline]
    pub fn epoch(&self) -> u32 {
        self.clock.of(self.core, Access::Write)
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    pub fn released(&self) -> Option<&Rc<Clock>> {
        self.released.as_ref()
    }

    /// Starts its next epoch.
    pub fn tick(&mut self) {
        let next = (self.epoch() + 1).min(u32::MAX - 1);
        self.records.clear();
        for access in BOTH {
            self.clock.set(self.core, access, next);
        }
    }

    /// Whether a recorded access happens before this core's next access of some kind.
    #[inline]
    pub fn comes_after(&self, earlier: &Record, next: Access) -> bool {
        let is_in = |clock: &Clock| earlier.epoch.get() <= clock.of(earlier.side.core, earlier.side.access);
        is_in(&self.clock) || is_in(&self.partial[half(next)])
    }

    /// Whether all that a store passed on happens before this core's next access of some kind.
    pub fn has_acquired(&self, passed: &Clock, next: Access) -> bool {
        self.clock.covers(passed) || self.partial[half(next)].covers(passed)
    }

    pub fn acquire(&mut self, passed: &Clock) {
        self.clock.join(passed);
    }

    /// It has read a store without acquiring.
    pub fn see(&mut self, passed: &Clock) {
        self.seen.join(passed);
    }

    /// All that it has done or comes after. Its epoch must end before it accesses memory again.
    pub fn past(&self) -> Clock {
        let mut past = self.clock.clone();
        for partial in &self.partial {
            past.join(partial);
        }
        past
    }

    /// Gives its past, and starts its next epoch.
    pub fn release(&mut self) -> Clock {
        let past = self.past();
        self.tick();
        past
    }

    /// Its later stores pass this on too.
    pub fn keep_releasing(&mut self, clock: Rc<Clock>) {
        self.released = Some(self.released.take().into_iter().fold(clock, joined));
    }

    pub fn fence(&mut self, Fence { earlier: [after_reads, after_writes], later }: Fence) {
        self.last_read = 0;
        if after_reads {
            match later {
                [true, true] => self.clock.join(&self.seen),
                [true, false] => self.partial[half(Access::Read)].join(&self.seen),
                [false, true] => self.partial[half(Access::Write)].join(&self.seen),
                [false, false] => {}
            }
            self.readings.acquire(later);
        }
        if !later[half(Access::Write)] || !(after_reads || after_writes) {
            return;
        }
        let mut passed = self.clock.clone();
        passed.join(&self.partial[half(Access::Write)]);
        for (access, is_ordered) in BOTH.into_iter().zip([after_reads, after_writes]) {
            if !is_ordered {
                passed.set(self.core, access, 0);
            }
        }
        self.keep_releasing(passed.into());
        self.tick();
    }
}
