//! The records of accesses that histories consist of, and the transfers that are in flight.
//!
//! This module must not know how two records are compared.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use kscript_machine::{Access, CoreId};

use super::bundles::Bundle;
use super::vector_clock::{Epoch, VectorClock};
use crate::report::{Side, Style};

/// The epoch of a transfer that has not been waited for. No clock ever reaches it.
const IN_FLIGHT: Epoch = Epoch::MAX;
/// The number of entries in the cache of the records that instructions last used.
const RECENT: usize = 512;

/// All the accesses that one instruction makes within one epoch, or all the reads or writes of one transfer.
pub struct AccessRecord {
    side: Side,
    /// The epoch of the accessing core. That of a transfer is set when the core waits for it.
    epoch: Cell<Epoch>,
    /// What a core comes after once it has read this write and then acquired.
    publishes: Option<Rc<VectorClock>>,
    /// The record's identity. Later records have higher numbers.
    serial: u64,
    /// This is set if the record stands for many reads. No clock then covers it, and its side is that of any one.
    bundle: Option<Box<Bundle>>,
}

impl AccessRecord {
    #[inline(always)]
    pub fn bundle(&self) -> Option<&Bundle> {
        self.bundle.as_deref()
    }

    #[inline(always)]
    pub fn side(&self) -> Side {
        self.side
    }

    #[inline(always)]
    pub fn serial(&self) -> u64 {
        self.serial
    }

    #[inline(always)]
    pub fn publishes(&self) -> Option<&Rc<VectorClock>> {
        self.publishes.as_ref()
    }

    pub fn is_in_flight(&self) -> bool {
        self.epoch.get() == IN_FLIGHT
    }

    /// Says whether the accesses are among those that a clock stands for.
    #[inline(always)]
    pub fn is_within(&self, clock: &VectorClock) -> bool {
        self.epoch.get() <= clock.epoch(self.side.core, self.side.access)
    }

    /// Says whether the record can serve for a new access too.
    #[inline(always)]
    pub fn stands_for(&self, side: &Side, epoch: Epoch, publishes: Option<&Rc<VectorClock>>) -> bool {
        self.side == *side && self.epoch.get() == epoch && self.publishes().map(Rc::as_ptr) == publishes.map(Rc::as_ptr)
    }
}

impl PartialEq for AccessRecord {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.serial == other.serial
    }
}

impl Eq for AccessRecord {}

impl Hash for AccessRecord {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.serial.hash(state);
    }
}

/// Makes records, and keeps those that are likely to be needed again.
pub struct Records {
    latest_serial: u64,
    /// The record that each instruction last used, by its address.
    recent: Box<[Option<Rc<AccessRecord>>; RECENT]>,
    /// For each core, the records of its transfers in flight. The newest is last, with its read before its write.
    in_flight: Vec<Vec<Rc<AccessRecord>>>,
}

impl Records {
    pub fn new() -> Self {
        Self { latest_serial: 0, recent: Box::new([const { None }; RECENT]), in_flight: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.recent.fill(None);
        self.in_flight.clear();
    }

    pub fn make(&mut self, side: Side, epoch: Epoch, publishes: Option<Rc<VectorClock>>) -> Rc<AccessRecord> {
        self.latest_serial += 1;
        Rc::new(AccessRecord { side, epoch: Cell::new(epoch), publishes, serial: self.latest_serial, bundle: None })
    }

    pub fn make_bundle(&mut self, side: Side, bundle: Bundle) -> Rc<AccessRecord> {
        self.latest_serial += 1;
        let (epoch, serial) = (Cell::new(IN_FLIGHT), self.latest_serial);
        Rc::new(AccessRecord { side, epoch, publishes: None, serial, bundle: Some(Box::new(bundle)) })
    }

    /// Returns the record that the instruction at `pc` last used, or perhaps that of another instruction.
    #[inline(always)]
    pub fn recent(&self, pc: u64) -> Option<&Rc<AccessRecord>> {
        self.recent[recent_index(pc)].as_ref()
    }

    pub fn set_recent(&mut self, record: Rc<AccessRecord>) {
        let index = recent_index(record.side.pc);
        self.recent[index] = Some(record);
    }

    #[inline]
    pub fn has_transfer(&self, core: CoreId) -> bool {
        self.in_flight.get(core.index()).is_some_and(|records| !records.is_empty())
    }

    /// Makes the record for one side of a new transfer. The reading side must come first.
    pub fn begin_transfer(&mut self, side: Side) {
        let record = self.make(side, IN_FLIGHT, None);
        let core = side.core.index();
        if self.in_flight.len() <= core {
            self.in_flight.resize_with(core + 1, Vec::new);
        }
        self.in_flight[core].push(record);
    }

    /// Returns the record for one side of the transfer that its core has just begun.
    pub fn of_latest_transfer(&self, side: Side) -> Rc<AccessRecord> {
        let records = &self.in_flight[side.core.index()];
        let from_end = if side.access == Access::Write { 1 } else { 2 };
        records[records.len() - from_end].clone()
    }

    /// Ends a core's transfers with a tag, as if they had been made in `epoch`.
    pub fn land_transfers(&mut self, core: CoreId, tag: u8, epoch: Epoch) {
        let Some(records) = self.in_flight.get_mut(core.index()) else { return };
        for record in records.extract_if(.., |record| record.side.style == Style::Transfer { tag }) {
            record.epoch.set(epoch);
        }
    }
}

#[inline(always)]
fn recent_index(pc: u64) -> usize {
    (pc / 2) as usize % RECENT
}
