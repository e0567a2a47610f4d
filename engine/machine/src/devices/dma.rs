//! The DMA engines. A transfer is checked when it starts, and reads and writes all its bytes when it lands.

use std::collections::BTreeSet;

use crate::memory::Memory;
use crate::{Access, CoreId, Fault, Time};

const MAX_IN_FLIGHT: usize = 1 << 16;
const MAX_ROWS: u64 = 1 << 24;
const MAX_BYTES: u64 = 1 << 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub core: CoreId,
    /// The call that started it.
    pub pc: u64,
    /// The instructions that ran before that.
    pub started: Time,
    pub tag: u8,
    pub to: u64,
    pub to_stride: u64,
    pub from: u64,
    pub from_stride: u64,
    pub row_bytes: u64,
    pub rows: u64,
}

impl Transfer {
    /// Each row's destination and source.
    pub fn each_row(&self) -> impl Iterator<Item = (u64, u64)> {
        let at = |start: u64, stride: u64, row: u64| start.wrapping_add(stride.wrapping_mul(row));
        let rows = if self.row_bytes == 0 { 0 } else { self.rows };
        (0..rows).map(move |row| (at(self.to, self.to_stride, row), at(self.from, self.from_stride, row)))
    }

    /// Where the byte that it leaves at an address comes from.
    pub fn source_of(&self, address: u64) -> Option<u64> {
        let within =
            |(to, from): (u64, u64)| (address.wrapping_sub(to) < self.row_bytes).then(|| from + (address - to));
        self.each_row().filter_map(within).last()
    }

    pub(crate) fn check(&self, memory: &Memory, alignment: u64) -> Result<(), Fault> {
        let strides = [("destination stride", self.to_stride), ("source stride", self.from_stride)];
        let parts = [("destination", self.to), ("source", self.from), ("length", self.row_bytes)];
        let mut parts = parts.into_iter().chain(strides.into_iter().filter(|_| self.rows > 1));
        if let Some((what, value)) = parts.find(|(_, value)| value % alignment != 0) {
            return Err(Fault::MisalignedTransfer { what, value, alignment });
        }
        if self.rows > MAX_ROWS {
            return Err(Fault::Limit { what: "rows in one transfer", limit: MAX_ROWS });
        }
        for (to, from) in self.each_row() {
            let checked =
                memory.check(Access::Read, from, self.row_bytes).and(memory.check(Access::Write, to, self.row_bytes));
            checked.map_err(|fault| Fault::Transfer(Box::new(fault)))?;
        }
        if self.rows.saturating_mul(self.row_bytes) > MAX_BYTES {
            return Err(Fault::Limit { what: "bytes in one transfer", limit: MAX_BYTES });
        }
        Ok(())
    }

    /// Copies the rows in order. Each is read whole before it is written.
    pub(crate) fn land(&self, memory: &mut Memory) -> Result<(), Fault> {
        memory.select(self.core);
        let mut row = Vec::new();
        for (to, from) in self.each_row() {
            row.resize(self.row_bytes as usize, 0);
            memory.read(from, &mut row).and_then(|()| memory.write(to, &row)).map_err(Fault::Transfer)?;
        }
        Ok(())
    }
}

/// A transfer's place in the queues: when it lands by itself, and the number that it was given.
type Ticket = (Time, u64);

#[derive(Clone, PartialEq)]
pub(crate) struct Engines {
    /// For each core, oldest first.
    in_flight: Vec<Vec<(Ticket, Transfer)>>,
    timed: BTreeSet<(Ticket, CoreId)>,
    started: u64,
    pub landed: u64,
}

impl Engines {
    pub fn new(cores: usize) -> Self {
        Self { in_flight: vec![Vec::new(); cores], timed: BTreeSet::new(), started: 0, landed: 0 }
    }

    pub fn grow(&mut self, cores: usize) {
        self.in_flight.resize(cores, Vec::new());
    }

    pub fn in_flight(&self, core: CoreId) -> impl Iterator<Item = &Transfer> {
        self.in_flight[core.index()].iter().map(|(_, transfer)| transfer)
    }

    pub fn has_room(&self, core: CoreId) -> Result<(), Fault> {
        if self.in_flight[core.index()].len() < MAX_IN_FLIGHT {
            Ok(())
        } else {
            Err(Fault::Limit { what: "transfers in flight on one core", limit: MAX_IN_FLIGHT as u64 })
        }
    }

    pub fn start(&mut self, transfer: Transfer, lands: Time) {
        self.started += 1;
        if lands != Time::NEVER {
            self.timed.insert(((lands, self.started), transfer.core));
        }
        self.in_flight[transfer.core.index()].push(((lands, self.started), transfer));
    }

    #[inline]
    pub fn next_landing(&self) -> Time {
        self.timed.first().map_or(Time::NEVER, |&((time, _), _)| time)
    }

    /// The transfer that lands next by itself.
    pub fn take_next(&mut self) -> Option<Transfer> {
        let ((_, number), core) = self.timed.pop_first()?;
        let queue = &mut self.in_flight[core.index()];
        Some(queue.remove(queue.binary_search_by_key(&number, |&((_, number), _)| number).ok()?).1)
    }

    /// A core's transfers with this tag, or all of them, oldest first.
    pub fn take(&mut self, core: CoreId, tag: Option<u8>) -> Vec<Transfer> {
        let taken =
            self.in_flight[core.index()].extract_if(.., |(_, transfer)| tag.is_none_or(|tag| tag == transfer.tag));
        taken.inspect(|&(ticket, _)| _ = self.timed.remove(&(ticket, core))).map(|(_, transfer)| transfer).collect()
    }
}
