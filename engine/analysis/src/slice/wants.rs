//! The bits whose writers are still sought, each with the nodes that wait for it. It must not know any instruction.

use std::collections::BTreeMap;
use std::ops::Range;

use kscript_machine::{CoreId, RegionKind, System};

use super::graph::{NodeId, Role};
use super::number::low_bits;
use crate::origin::{Cell, Home};

/// A core's registers count as one run of bits: the integers, the floats, `vl`, and then the vectors.
const FLOATS: u64 = 32 * 64;
const LENGTH: u64 = 64 * 64;
const VECTORS: u64 = 128 * 64;

/// One run of bits in which wants lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bank {
    Registers(CoreId),
    Local(CoreId),
    /// The memory of the address space with this number.
    Memory(u32),
}

/// Some bits of a bank.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub bank: Bank,
    pub bits: Range<u64>,
}

impl Span {
    pub fn length(core: CoreId) -> Self {
        Self { bank: Bank::Registers(core), bits: LENGTH..LENGTH + 64 }
    }

    /// Gives the address of the first byte, for bits in memory.
    pub fn address(&self) -> Option<u64> {
        (!matches!(self.bank, Bank::Registers(_))).then_some(self.bits.start / 8)
    }

    pub fn width(&self) -> u8 {
        (self.bits.end - self.bits.start) as u8
    }
}

/// A node that waits for a writer.
#[derive(Clone, Copy)]
pub(super) struct Use {
    /// This is `None` for a root.
    pub consumer: Option<NodeId>,
    pub role: Role,
    /// The index among the slice's terms of the one that the writer gives whole.
    pub term: Option<u32>,
    pub is_data: bool,
}

pub(super) struct Want {
    pub span: Span,
    pub value: u64,
    pub uses: Vec<Use>,
}

impl Want {
    fn part(&self, bits: Range<u64>) -> Self {
        let span = Span { bank: self.span.bank, bits };
        let value = low_bits(self.value >> (span.bits.start - self.span.bits.start), span.width());
        Self { span, value, uses: self.uses.iter().map(|&it| Use { term: None, ..it }).collect() }
    }
}

pub(super) struct Wants {
    by_start: BTreeMap<(Bank, u64, u8), Want>,
    /// For each core, a bit for each scalar register and for `vl`, which is set if that may be wanted.
    scalars: Vec<u128>,
    local: Vec<Range<u64>>,
    spaces: Vec<u32>,
}

impl Wants {
    pub fn new(system: &System) -> Self {
        let local = system.regions().iter().filter(|region| region.kind == RegionKind::Local);
        Self {
            by_start: BTreeMap::new(),
            scalars: Vec::new(),
            local: local.map(|region| region.start.0..region.end().0).collect(),
            spaces: (0..system.core_count()).map(|core| system.space_of(CoreId(core)).0).collect(),
        }
    }

    /// Gives the bits of some bytes of memory, as a core sees them.
    pub fn in_memory(&self, core: CoreId, bytes: Range<u64>) -> Span {
        let bank = match self.local.iter().any(|local| local.contains(&bytes.start)) {
            true => Bank::Local(core),
            false => Bank::Memory(self.spaces.get(core.index()).copied().unwrap_or(0)),
        };
        Span { bank, bits: bytes.start.saturating_mul(8)..bytes.end.saturating_mul(8) }
    }

    pub fn span_of(&self, cell: &Cell) -> Span {
        let registers = |start| (Bank::Registers(cell.core), start);
        let (bank, start) = match cell.home {
            Home::Memory(address) => {
                let span = self.in_memory(cell.core, address..address);
                (span.bank, span.bits.start)
            }
            Home::X(register) => registers(64 * u64::from(register)),
            Home::F(register) => registers(FLOATS + 64 * u64::from(register)),
            Home::Vectors => registers(VECTORS),
        };
        Span { bank, bits: start.saturating_add(cell.bits.start as u64)..start.saturating_add(cell.bits.end as u64) }
    }

    /// Seeks the writer of at most 64 bits, which hold this value.
    pub fn add(&mut self, span: Span, value: u64, usage: Use) {
        if !span.bits.is_empty() {
            self.insert(Want { value: low_bits(value, span.width()), span, uses: vec![usage] });
        }
    }

    fn insert(&mut self, mut want: Want) {
        let Span { bank, ref bits } = want.span;
        if let Bank::Registers(core) = bank
            && bits.start < VECTORS
        {
            self.scalars.resize(self.scalars.len().max(core.index() + 1), 0);
            self.scalars[core.index()] |= 1 << (bits.start / 64);
        }
        let key = (bank, bits.start, want.span.width());
        self.by_start.entry(key).and_modify(|known| known.uses.append(&mut want.uses)).or_insert(want);
    }

    /// Lists the wanted runs of bits that overlap a span, in order of their starts.
    pub fn overlapping(&self, Span { bank, bits }: &Span) -> impl Iterator<Item = Range<u64>> {
        let keys = self.by_start.range((*bank, bits.start.saturating_sub(63), 0)..(*bank, bits.end.max(bits.start), 0));
        keys.map(|(_, want)| want.span.bits.clone()).filter(|wanted| wanted.end > bits.start && !bits.is_empty())
    }

    #[inline]
    pub fn has_any(&self, span: &Span) -> bool {
        if let Bank::Registers(core) = span.bank
            && span.bits.start < VECTORS
        {
            return self.scalars.get(core.index()).is_some_and(|set| set >> (span.bits.start / 64) & 1 == 1);
        }
        self.overlapping(span).next().is_some()
    }

    /// Takes out all that is wanted of a span, which for a scalar register must be the whole of it. Of a want that lies
    /// partly outside, the rest stays.
    pub fn take(&mut self, span: &Span) -> Vec<Want> {
        if let Bank::Registers(core) = span.bank
            && span.bits.start < VECTORS
            && let Some(set) = self.scalars.get_mut(core.index())
        {
            *set &= !(1 << (span.bits.start / 64));
        }
        let keys: Vec<_> =
            self.overlapping(span).map(|bits| (span.bank, bits.start, (bits.end - bits.start) as u8)).collect();
        let wants: Vec<_> = keys.iter().filter_map(|key| self.by_start.remove(key)).collect();
        let clip = |want: Want| {
            let whole = want.span.bits.clone();
            let inside = whole.start.max(span.bits.start)..whole.end.min(span.bits.end);
            for rest in [whole.start..inside.start, inside.end..whole.end].into_iter().filter(|rest| !rest.is_empty()) {
                self.insert(want.part(rest));
            }
            if inside == whole { want } else { want.part(inside) }
        };
        wants.into_iter().map(clip).collect()
    }

    /// Takes out each want for which a test holds.
    pub fn take_if(&mut self, mut is_taken: impl FnMut(&Want) -> bool) -> Vec<Want> {
        self.by_start.extract_if(.., |_, want| is_taken(want)).map(|(_, want)| want).collect()
    }

    pub fn has_registers(&self) -> bool {
        matches!(self.by_start.first_key_value(), Some(((Bank::Registers(_), ..), _)))
    }

    /// Lists the addresses that are wanted in any core's memory, in no particular order.
    pub fn addresses(&self) -> impl Iterator<Item = Range<u64>> {
        self.by_start.values().filter_map(|want| Some(want.span.address()?..want.span.bits.end.div_ceil(8)))
    }
}
