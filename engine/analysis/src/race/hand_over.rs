//! Remembers where a core read another's store with nothing to order the two. If a race follows, that may be the
//! hand-over which its author relied on.

use std::collections::VecDeque;
use std::rc::Rc;

use kscript_machine::{Access, Time};

use super::clock::half;
use super::histories::{Entry, Record};
use crate::Side;

/// How many loads a core remembers.
const MAX_READINGS: usize = 16;

/// A store by the core of a race's first access, and the load by which the core of its second read that store.
#[derive(Clone, Copy, Debug)]
pub struct HandOver {
    pub address: u64,
    pub store: Side,
    pub load: Side,
    pub loaded_at: Time,
    /// Whether the first access is ordered before the store.
    pub has_release: bool,
    /// Whether the load is ordered before the second access.
    pub has_acquire: bool,
}

pub(super) struct Reading {
    pub address: u64,
    pub load: Side,
    pub time: Time,
    /// The history that the load found.
    pub history: Rc<[Entry]>,
    /// Whether the load is ordered before the core's later reads, and before its later writes.
    pub is_acquired: [bool; 2],
}

/// The latest reading by each load instruction, the oldest first.
#[derive(Default)]
pub(crate) struct Readings(VecDeque<Reading>);

impl Readings {
    pub(super) fn add(&mut self, reading: Reading) {
        self.0.retain(|known| (known.load.pc, known.address) != (reading.load.pc, reading.address));
        if self.0.len() == MAX_READINGS {
            // Loads that raced on plain data must not push out the flag that came before them.
            let plain = self.0.iter().rposition(|known| !known.load.style.is_atomic());
            self.0.remove(plain.unwrap_or(0));
        }
        self.0.push_back(reading);
    }

    /// A fence has ordered all loads so far before the later reads, the later writes or both.
    pub(super) fn acquire(&mut self, later: [bool; 2]) {
        for reading in &mut self.0 {
            reading.is_acquired = [0, 1].map(|half| reading.is_acquired[half] || later[half]);
        }
    }

    /// The candidates for a race of the core's next access with `rival`, the latest first.
    pub(super) fn hand_overs(&self, rival: &Record, next: Access) -> Vec<HandOver> {
        let Side { core, access, .. } = rival.side;
        let hand_over = |reading: &Reading| {
            let is_rivals = |Entry(record): &&Entry| record.side.core == core && record.side.is_scalar_write();
            let Entry(store) = reading.history.iter().find(is_rivals)?;
            Some(HandOver {
                address: reading.address,
                store: store.side,
                load: reading.load,
                loaded_at: reading.time,
                has_release: store.publishes.as_ref().is_some_and(|clock| rival.epoch.get() <= clock.of(core, access)),
                has_acquire: reading.is_acquired[half(next)],
            })
        };
        self.0.iter().rev().filter_map(hand_over).collect()
    }
}
