//! Remembers where a core read another's store with nothing to order the two.
//!
//! If a race follows, that read may be the hand-over which its author relied on, and which lacks a release or an
//! acquire. This module only explains races, and must not know how they are found.

use std::collections::VecDeque;

use kscript_machine::{Access, Time};

use super::history::History;
use super::records::AccessRecord;
use super::vector_clock::index_of;
use super::verdict::is_scalar_write;
use crate::report::{HandOver, Side};

/// A core remembers this many loads.
const MAX_READS: usize = 16;

/// A load of a value that another core has stored, where nothing orders the store before the load.
pub struct UnorderedRead {
    address: u64,
    load: Side,
    time: Time,
    /// The history that the load found.
    history: History,
    /// Whether the load is ordered before its core's later reads, and whether before its later writes.
    is_acquired: [bool; 2],
}

impl UnorderedRead {
    pub fn new(address: u64, load: Side, time: Time, history: History, acquires: bool) -> Self {
        Self { address, load, time, history, is_acquired: [acquires; 2] }
    }

    /// Returns the hand-over that this read may be, from the core of an `earlier` access to its own core's `next`.
    fn hand_over(&self, earlier: &AccessRecord, next: Access) -> Option<HandOver> {
        let is_by_that_core = |side: Side| side.core == earlier.side().core && is_scalar_write(&side);
        let store = self.history.iter().find(|record| is_by_that_core(record.side()))?;
        Some(HandOver {
            address: self.address,
            store: store.side(),
            load: self.load,
            loaded_at: self.time,
            has_release: store.publishes().is_some_and(|clock| earlier.is_within(clock)),
            has_acquire: self.is_acquired[index_of(next)],
        })
    }
}

/// One core's latest unordered read of each address by each instruction, the oldest first.
#[derive(Default)]
pub struct UnorderedReads(VecDeque<UnorderedRead>);

impl UnorderedReads {
    pub fn add(&mut self, read: UnorderedRead) {
        self.0.retain(|known| known.load.pc != read.load.pc || known.address != read.address);
        if self.0.len() == MAX_READS {
            // Loads that raced on plain data must not push out the flag that came before them.
            let latest_plain = self.0.iter().rposition(|known| !known.load.style.is_atomic());
            self.0.remove(latest_plain.unwrap_or(0));
        }
        self.0.push_back(read);
    }

    /// Notes a fence that has ordered all the loads so far before the later reads, the later writes or both.
    pub fn acquire(&mut self, [later_reads, later_writes]: [bool; 2]) {
        for read in &mut self.0 {
            read.is_acquired[index_of(Access::Read)] |= later_reads;
            read.is_acquired[index_of(Access::Write)] |= later_writes;
        }
    }

    /// Returns the possible hand-overs for a race of the core's `next` access with an `earlier` one, the latest first.
    pub fn hand_overs(&self, earlier: &AccessRecord, next: Access) -> Vec<HandOver> {
        self.0.iter().rev().filter_map(|read| read.hand_over(earlier, next)).collect()
    }
}
