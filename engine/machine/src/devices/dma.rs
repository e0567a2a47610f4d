//! The DMA engines. A transfer is checked when it starts, and reads and writes all its bytes when it lands.
//!
//! The engines keep the transfers that are in flight. The scheduler, not they, decides when each one lands.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::base::{Access, CoreId, Fault, Time};
use crate::memory::Memory;

const LAST_TAG: u8 = 31;
const MAX_IN_FLIGHT: usize = 1 << 16;
const MAX_ROWS: u64 = 1 << 24;
const MAX_BYTES: u64 = 1 << 32;

/// A copy of `rows` rows of `row_bytes` bytes each. A stride is the distance from one row's start to the next one's.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub core: CoreId,
    /// The address of the call that started the transfer.
    pub pc: u64,
    /// The time of that call.
    pub started: Time,
    /// The number by which the core waits for the transfer.
    pub tag: u8,
    pub to: u64,
    pub to_stride: u64,
    pub from: u64,
    pub from_stride: u64,
    pub row_bytes: u64,
    pub rows: u64,
}

/// A transfer that has landed, with its place among the others.
#[derive(Clone, Debug)]
pub struct Landing {
    pub transfer: Rc<Transfer>,
    /// How many transfers of the launch had landed, this one included.
    pub number: u64,
}

impl Transfer {
    /// Lists each row's destination and source.
    pub fn each_row(&self) -> impl Iterator<Item = (u64, u64)> {
        let at = |start: u64, stride: u64, row: u64| start.wrapping_add(stride.wrapping_mul(row));
        let rows = if self.row_bytes == 0 { 0 } else { self.rows };
        (0..rows).map(move |row| (at(self.to, self.to_stride, row), at(self.from, self.from_stride, row)))
    }

    /// Gives the source of the byte that the transfer leaves at `address`. Where rows overlap, the last one counts.
    pub fn source_of(&self, address: u64) -> Option<u64> {
        let source_in_row = |(to, from): (u64, u64)| {
            let offset = address.wrapping_sub(to);
            (offset < self.row_bytes).then(|| from + offset)
        };
        self.each_row().filter_map(source_in_row).last()
    }

    fn check_alignment(&self, alignment: u64) -> Result<(), Fault> {
        let check = |what, value: u64| match value % alignment {
            0 => Ok(()),
            _ => Err(Fault::MisalignedTransfer { what, value, alignment }),
        };
        check("destination", self.to)?;
        check("source", self.from)?;
        check("length", self.row_bytes)?;
        if self.rows > 1 {
            check("destination stride", self.to_stride)?;
            check("source stride", self.from_stride)?;
        }
        Ok(())
    }
}

/// A transfer's place in the queues. Tickets sort by when they land, and then by age.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    /// The time at which the transfer lands if nobody waits for it.
    lands: Time,
    /// How many transfers of the launch had started, this one included.
    number: u64,
}

/// The DMA engines of all the cores.
#[derive(Clone, PartialEq)]
pub(crate) struct Dma {
    /// A transfer's addresses, strides and length must be multiples of this.
    alignment: u64,
    /// Each core's transfers, oldest first.
    in_flight: Vec<Vec<(Ticket, Transfer)>>,
    /// The transfers that will land by themselves, soonest first.
    timed: BTreeSet<(Ticket, CoreId)>,
    started: u64,
    landed: u64,
}

impl Dma {
    pub fn new(cores: usize, alignment: u64) -> Self {
        Self { alignment, in_flight: vec![Vec::new(); cores], timed: BTreeSet::new(), started: 0, landed: 0 }
    }

    /// Checks a tag as the guest gave it.
    pub fn tag(value: i64) -> Result<u8, Fault> {
        match u8::try_from(value) {
            Ok(tag @ ..=LAST_TAG) => Ok(tag),
            _ => Err(Fault::OutOfRange { what: "DMA tag", value, last: LAST_TAG.into() }),
        }
    }

    /// Gives an engine to each core that has none yet.
    pub fn grow(&mut self, cores: usize) {
        self.in_flight.resize(cores, Vec::new());
    }

    /// Lists the transfers that a core has started and that have not landed, oldest first.
    pub fn in_flight(&self, core: CoreId) -> impl Iterator<Item = &Transfer> {
        self.in_flight[core.index()].iter().map(|(_, transfer)| transfer)
    }

    /// Gives how many transfers of the launch have landed.
    pub fn landed(&self) -> u64 {
        self.landed
    }

    /// Checks that a transfer may start: it is aligned, all its rows are mapped, and it is within the limits.
    pub fn check(&self, transfer: &Transfer, memory: &Memory) -> Result<(), Fault> {
        transfer.check_alignment(self.alignment)?;
        if transfer.rows > MAX_ROWS {
            return Err(Fault::Limit { what: "rows in one transfer", limit: MAX_ROWS });
        }
        let of_transfer = |fault| Fault::Transfer(Box::new(fault));
        for (to, from) in transfer.each_row() {
            memory.check(Access::Read, from, transfer.row_bytes).map_err(of_transfer)?;
            memory.check(Access::Write, to, transfer.row_bytes).map_err(of_transfer)?;
        }
        if transfer.rows.saturating_mul(transfer.row_bytes) > MAX_BYTES {
            return Err(Fault::Limit { what: "bytes in one transfer", limit: MAX_BYTES });
        }
        if self.in_flight[transfer.core.index()].len() >= MAX_IN_FLIGHT {
            return Err(Fault::Limit { what: "transfers in flight on one core", limit: MAX_IN_FLIGHT as u64 });
        }
        Ok(())
    }

    /// Starts a transfer that has passed [`Self::check`]. It is due at `lands`, unless it is waited for earlier.
    pub fn start(&mut self, transfer: Transfer, lands: Time) {
        self.started += 1;
        let ticket = Ticket { lands, number: self.started };
        if lands != Time::NEVER {
            self.timed.insert((ticket, transfer.core));
        }
        self.in_flight[transfer.core.index()].push((ticket, transfer));
    }

    /// Gives the time at which the next transfer lands by itself.
    #[inline]
    pub fn next_landing(&self) -> Time {
        self.timed.first().map_or(Time::NEVER, |(ticket, _)| ticket.lands)
    }

    /// Takes out the transfer that is the next to land by itself.
    pub fn take_next(&mut self) -> Option<Transfer> {
        let (next, core) = self.timed.pop_first()?;
        let queue = &mut self.in_flight[core.index()];
        let index = queue.binary_search_by_key(&next.number, |(ticket, _)| ticket.number).ok()?;
        let (_, transfer) = queue.remove(index);
        Some(transfer)
    }

    /// Takes out a core's transfers with this tag, or all of them, oldest first.
    pub fn take(&mut self, core: CoreId, tag: Option<u8>) -> Vec<Transfer> {
        let queue = &mut self.in_flight[core.index()];
        let mut taken = Vec::new();
        for (ticket, transfer) in queue.extract_if(.., |(_, transfer)| tag.is_none_or(|tag| tag == transfer.tag)) {
            self.timed.remove(&(ticket, core));
            taken.push(transfer);
        }
        taken
    }

    /// Copies the rows of a transfer that has been taken out, in order. Each row is read whole before it is written.
    pub fn land(&mut self, transfer: &Transfer, memory: &mut Memory) -> Result<(), Fault> {
        self.landed += 1;
        memory.select(transfer.core);
        let mut row = Vec::new();
        for (to, from) in transfer.each_row() {
            row.resize(transfer.row_bytes as usize, 0);
            memory.read(from, &mut row).map_err(Fault::Transfer)?;
            memory.write(to, &row).map_err(Fault::Transfer)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Address;
    use crate::memory::{AddressSpace, Region, RegionKind};

    const CORE: CoreId = CoreId(0);

    fn memory() -> Box<Memory> {
        let mut memory = Memory::new(AddressSpace::new(1));
        assert!(memory.map(Region { start: Address(0x1000), size: 0x1000, kind: RegionKind::Stack(CORE) }));
        memory
    }

    /// Makes a transfer that packs two rows of two bytes, which lie four bytes apart.
    fn transfer(tag: u8) -> Transfer {
        let (to, from) = (0x1100, 0x1000);
        Transfer {
            core: CORE,
            pc: 0,
            started: Time(0),
            tag,
            to,
            to_stride: 2,
            from,
            from_stride: 4,
            row_bytes: 2,
            rows: 2,
        }
    }

    #[test]
    fn a_transfer_copies_each_row_when_it_lands() {
        let mut memory = memory();
        memory.write(0x1000, b"abcdef").unwrap();
        Dma::new(1, 1).land(&transfer(0), &mut memory).unwrap();
        assert_eq!(memory.load::<u32>(0x1100).unwrap().to_le_bytes(), *b"abef");
        assert_eq!([0x1103, 0x1104].map(|address| transfer(0).source_of(address)), [Some(0x1005), None]);
    }

    #[test]
    fn a_misaligned_or_unmapped_transfer_is_refused() {
        let misaligned = Dma::new(1, 4).check(&transfer(0), &memory());
        assert_eq!(misaligned, Err(Fault::MisalignedTransfer { what: "length", value: 2, alignment: 4 }));
        let overrun = Dma::new(1, 1).check(&Transfer { to: 0x1ffe, ..transfer(0) }, &memory());
        assert_eq!(overrun.unwrap_err().address(), Some(Address(0x2000)));
    }

    #[test]
    fn a_transfer_that_was_waited_for_is_no_longer_due() {
        let mut dma = Dma::new(1, 1);
        for (tag, lands) in [(1, Time(30)), (2, Time(10)), (3, Time::NEVER)] {
            dma.start(transfer(tag), lands);
        }
        assert_eq!(dma.next_landing(), Time(10));
        assert_eq!(dma.take(CORE, Some(2)), [transfer(2)]);
        assert_eq!(dma.take_next(), Some(transfer(1)));
        assert_eq!(dma.next_landing(), Time::NEVER);
        assert_eq!(dma.take(CORE, None), [transfer(3)]);
    }
}
