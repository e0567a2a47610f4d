//! Finds the last instruction that writes some bits, and says where it takes them from.

use std::ops::Range;

use kscript_machine::isa::{Flow, Operand as Field};
use kscript_machine::observe::{
    Format, Instructions, Lanes, News, Observer, Operands, Paused, Scratch, Then, Turn, View,
};
use kscript_machine::{Agnostic, CoreId, Event, Machine, System, Time};

use crate::registers::{A0, slot, value};
use crate::scalar::TRIALS;
use crate::shade::number;
use crate::vector::{active, is_active};
use crate::vector_memory::lane_address;

/// Some bits of memory or of a core's registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub core: CoreId,
    pub home: Home,
    pub bits: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// From this address on.
    Memory(u64),
    X(u8),
    F(u8),
    /// All 32, one after another.
    Vectors,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub cell: Cell,
    /// Set for a float, whose width says which format is meant unless it is bf16.
    pub format: Option<Format>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Loaded(Cell),
    /// From a register.
    Copied(Cell),
    Computed(Vec<Operand>),
    /// The machine gave it.
    Served,
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> Option<Range<usize>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

/// The part of `bits` that lies in `from`, moved as that is to `to`. It is cut off where `to` ends.
fn moved(bits: &Range<usize>, from: &Range<usize>, to: &Range<usize>) -> Option<Range<usize>> {
    let part = overlap(bits, from)?;
    overlap(&(part.start - from.start + to.start..part.end - from.start + to.start), to)
}

impl Cell {
    /// Those of its home that hold it.
    pub fn bytes(&self) -> Range<usize> {
        self.bits.start / 8..self.bits.end.div_ceil(8)
    }

    pub fn memory(&self) -> Option<Range<u64>> {
        let Home::Memory(address) = self.home else { return None };
        Some(address.wrapping_add(self.bytes().start as u64)..address.wrapping_add(self.bytes().end as u64))
    }

    /// Its bits, counted from an address, if any lie in so many bytes from there.
    fn bits_from(&self, address: u64, size: usize) -> Option<Range<usize>> {
        let Home::Memory(home) = self.home else { return None };
        let shift = i128::from(home.wrapping_sub(address) as i64) * 8;
        let clamp = |bit: usize| (bit as i128 + shift).clamp(0, 8 * size as i128) as usize;
        Some(clamp(self.bits.start)..clamp(self.bits.end)).filter(|bits| !bits.is_empty())
    }

    /// Its part in these bytes of memory.
    #[must_use]
    pub fn within(&self, address: u64, size: usize) -> Self {
        self.bits_from(address, size).map_or(self.clone(), |bits| Self {
            core: self.core,
            home: Home::Memory(address),
            bits,
        })
    }
}

pub struct Tracer {
    cell: Cell,
    /// An instruction at this time is only tried.
    end: Time,
    scratch: Scratch,
    fills_agnostic: bool,
    pub last: Option<(Time, Source)>,
}

fn home(field: Field, register: u8) -> Option<Home> {
    match field {
        Field::X if register != 0 => Some(Home::X(register)),
        Field::F => Some(Home::F(register)),
        _ => None,
    }
}

/// Each run of register bits that an access moves, with its address, in order.
fn moves(view: &View) -> Vec<(Range<usize>, u64)> {
    let form = &view.op.row.form;
    let Some(operands) = view.op.row.is_vector().then(|| view.operands()).flatten() else {
        return vec![(0..8 * usize::from(form.bytes), view.address())];
    };
    let (data, operands) = (operands.rd, &operands);
    if form.rs2 == Field::None && form.fields == 1 {
        return active(view, data.count)
            .map(|run| (data.of(run.clone()), lane_address(view, operands, run.start, 0)))
            .collect();
    }
    let of_lane = |lane| {
        (0..usize::from(form.fields)).map(move |field| {
            (
                Lanes { start: data.start + field * operands.field_stride, ..data }.lane(lane),
                lane_address(view, operands, lane, field),
            )
        })
    };
    active(view, data.count).flatten().flat_map(of_lane).collect()
}

impl Tracer {
    /// For memory, the cell's core is the one that stores.
    pub fn new(machine: &Machine, cell: Cell, end: Time) -> Self {
        let system = machine.system();
        Self {
            cell,
            end,
            scratch: Scratch::new(system),
            fills_agnostic: system.agnostic() == Agnostic::Ones,
            last: None,
        }
    }

    fn cell(&self, home: Home, bits: Range<usize>) -> Cell {
        Cell { core: self.cell.core, home, bits }
    }

    fn stored(&self, view: &View) -> Option<Source> {
        let (op, row) = (view.op, view.op.row);
        let (registers, address, part) = moves(view).into_iter().rev().find_map(|(registers, address)| {
            Some((self.cell.bits_from(address, registers.len() / 8)?, registers))
                .map(|(part, registers)| (registers, address, part))
        })?;
        let bits = registers.start + part.start..registers.start + part.end;
        let data = if row.is_vector() { Some(Home::Vectors) } else { home(row.form.rs2, op.rs2) }
            .map(|home| self.cell(home, bits));
        if row.accesses() == (true, true) && !row.name.starts_with("amoswap") {
            let cells = [Some(self.cell(Home::Memory(address), part)), data].into_iter().flatten();
            return Some(Source::Computed(cells.map(|cell| Operand { cell, format: None }).collect()));
        }
        Some(data.map_or(Source::Computed(Vec::new()), Source::Copied))
    }

    fn loaded(&self, view: &View) -> Option<Source> {
        moves(view).into_iter().find_map(|(registers, address)| {
            Some(Source::Loaded(
                self.cell(Home::Memory(address), moved(&self.cell.bits, &registers, &(0..registers.len()))?),
            ))
        })
    }

    /// The scalar register in a field, as wide as the instruction takes it.
    fn scalar_operand(&self, view: &View, field: Field, register: u8) -> Option<Operand> {
        const WORD_OPCODES: [u32; 2] = [0x1b, 0x3b];
        let (row, widest) = (view.op.row, if field == Field::F { 64 } else { view.xlen().bits() as usize });
        let format = row.floats.source.filter(|_| field == Field::F);
        let width = match format {
            _ if row.is_vector() => view.element_bits(),
            Some(format) => 8 * format.bytes(),
            None if WORD_OPCODES.contains(&(view.op.word & 0x7f)) && !row.name.contains(".uw") => 32,
            None => widest,
        };
        Some(Operand { cell: self.cell(home(field, register)?, 0..width.min(widest)), format })
    }

    fn scalar(&mut self, view: &View) -> Source {
        let (op, form) = (view.op, &view.op.row.form);
        match op.row.flow {
            Flow::Load | Flow::Atomic if op.row.accesses().0 => {
                return self.loaded(view).unwrap_or(Source::Computed(Vec::new()));
            }
            Flow::Atomic | Flow::Jump | Flow::Csr | Flow::Configure => {}
            _ => {
                if let Some(home) = self.copied(view) {
                    return Source::Copied(self.cell(home, self.cell.bits.clone()));
                }
            }
        }
        let fields = [(form.rs1, op.rs1), (form.rs2, op.rs2), (form.rs3, (op.word >> 27) as u8)];
        let operands = fields.into_iter().filter(|_| op.row.flow != Flow::Jump);
        Source::Computed(operands.filter_map(|(field, register)| self.scalar_operand(view, field, register)).collect())
    }

    /// The register whose bits the result has in the same place, whatever they and the other operand are.
    fn copied(&mut self, view: &View) -> Option<Home> {
        let (op, bits) = (view.op, self.cell.bits.clone());
        let fields = [(op.row.form.rs1, op.rs1), (op.row.form.rs2, op.rs2)];
        let homes = fields.map(|(field, register)| home(field, register));
        let values = fields.map(|(field, register)| value(view, slot(field, register)));
        let mask = (u64::MAX >> (64 - bits.len())) << bits.start;
        let is_copy = |&ours: &usize| {
            let mut pairs = TRIALS.into_iter().flat_map(|first| TRIALS.map(|second| (first, second)));
            homes[ours].is_some()
                && op.row.form.rs3 == Field::None
                && pairs.all(|(first, second)| {
                    let own = values[ours] & !mask | first & mask;
                    let tried = [0, 1]
                        .map(|index| if homes[index] == homes[ours] { own } else { values[index] ^ second & mask });
                    (self.scratch.scalar(view, tried) ^ own) & mask == 0
                })
        };
        homes[(0..2).find(is_copy)?]
    }

    fn vector(&self, view: &View) -> Option<Source> {
        let (op, operands) = (view.op, view.operands()?);
        if self.cell.home != Home::Vectors {
            let first = moved(&self.cell.bits, &(0..64), &operands.rs2.lane(0)).filter(|_| op.row.flow == Flow::Copy);
            return Some(first.map_or_else(
                || self.computed(view, &operands, 0),
                |bits| Source::Copied(self.cell(Home::Vectors, bits)),
            ));
        }
        let written = match op.row.flow {
            Flow::Load => self.loaded(view),
            _ => overlap(&self.cell.bits, &operands.rd.bits()).and_then(|bits| {
                let lanes = (bits.start - operands.rd.start) / operands.rd.width
                    ..(bits.end - operands.rd.start).div_ceil(operands.rd.width);
                lanes.into_iter().find_map(|lane| self.lane(view, &operands, lane))
            }),
        };
        let mut is_filled = false;
        if self.fills_agnostic {
            view.each_agnostic(|bits, _| is_filled |= overlap(&bits, &self.cell.bits).is_some());
        }
        written.or(is_filled.then_some(Source::Computed(Vec::new())))
    }

    /// `None` if the lane is left as it was.
    fn lane(&self, view: &View, operands: &Operands, lane: usize) -> Option<Source> {
        let (op, Operands { rd, rs1, rs2, .. }) = (view.op, *operands);
        if op.row.flow != Flow::Reduce && !is_active(view, lane) {
            return None;
        }
        let copy = |home: Option<Home>, from: Range<usize>, to: Range<usize>| {
            let cell = home.zip(moved(&self.cell.bits, &from, &to)).map(|(home, bits)| self.cell(home, bits));
            Some(cell.map_or(Source::Computed(Vec::new()), Source::Copied))
        };
        let from = |lanes: Lanes, index: usize| {
            copy((index < lanes.count).then_some(Home::Vectors), rd.lane(lane), lanes.lane(index.min(lanes.count)))
        };
        let from_scalar = || copy(home(op.row.form.rs1, op.rs1), rd.lane(lane), 0..64);
        let bit = |at: usize| view.vectors()[at / 8] >> (at % 8) & 1 != 0;
        let amount =
            if op.row.form.rs1 == Field::X { view.xlen().unsigned(view.x(op.rs1)) } else { op.immediate() } as usize;
        let by_one = op.row.name.contains("slide1");
        match op.row.flow {
            Flow::Copy if rs2.count > 0 && rs2.width == rd.width => copy(Some(Home::Vectors), rd.bits(), rs2.bits()),
            Flow::Copy if rs2.count > 0 => from(rs2, lane),
            Flow::Copy if rs1.count > 0 => copy(Some(Home::Vectors), rd.bits(), rs1.bits()),
            Flow::Merge if !bit(lane) => from(rs2, lane),
            Flow::Merge if rs1.count > 0 => from(rs1, lane),
            Flow::Copy | Flow::Merge => from_scalar(),
            Flow::SlideUp if by_one && lane == 0 => from_scalar(),
            Flow::SlideUp => from(rs2, lane.checked_sub(if by_one { 1 } else { amount })?),
            Flow::SlideDown if by_one && lane + 1 == rd.count => from_scalar(),
            Flow::SlideDown => from(rs2, lane.saturating_add(if by_one { 1 } else { amount })),
            Flow::Gather if rs1.count > 0 => {
                from(rs2, number(&view.vectors()[rs1.lane(lane).start / 8..rs1.lane(lane).end / 8]) as usize)
            }
            Flow::Gather => from(rs2, amount),
            Flow::Compress => from(rs2, (0..rs1.count).filter(|&index| bit(rs1.start + index)).nth(lane)?),
            _ => Some(self.computed(view, operands, lane)),
        }
    }

    fn computed(&self, view: &View, &Operands { rd, rs1, rs2, v0, .. }: &Operands, lane: usize) -> Source {
        let (op, flow) = (view.op, view.op.row.flow);
        let operand = |bits, format| Operand { cell: self.cell(Home::Vectors, bits), format };
        let own = |lanes: Lanes, format| (lane < lanes.count).then(|| operand(lanes.lane(lane), format));
        let (format, mut all) = (op.row.floats.source, Vec::new());
        match flow {
            Flow::Reduce | Flow::Scan if rs2.width == 1 => {
                all.extend(
                    (0..rs2.count).step_by(64).map(|first| operand(rs2.of(first..rs2.count.min(first + 64)), None)),
                );
            }
            Flow::Reduce => all.extend(active(view, rs2.count).flatten().map(|lane| operand(rs2.lane(lane), format))),
            _ => all.extend(own(rs2, format)),
        }
        all.extend(own(rs1, format).or_else(|| self.scalar_operand(view, op.row.form.rs1, op.rs1)));
        all.extend(own(rd, op.row.floats.result).filter(|_| flow == Flow::Accumulate));
        all.extend(own(v0, None).filter(|_| flow == Flow::Carry));
        Source::Computed(all)
    }
}

impl Instructions for Tracer {
    #[inline]
    fn before(&mut self, view: &View) -> Then {
        let (op, row) = (view.op, view.op.row);
        let source = match self.cell.home {
            _ if view.time >= self.end => None,
            Home::Memory(_) => matches!(row.flow, Flow::Store | Flow::Atomic).then(|| self.stored(view)).flatten(),
            Home::X(register) if op.is_opaque() => (op.word >> 7 & 31 == register.into()).then_some(Source::Served),
            Home::X(A0) if row.flow == Flow::System => view.gives_result().then_some(Source::Served),
            Home::Vectors
                if row.is_vector() && row.flow != Flow::Store && !matches!(row.form.rd, Field::X | Field::F) =>
            {
                let register = self.cell.bits.start / (view.vectors().len() / 4);
                (usize::from(op.rd)..usize::from(op.rd) + 8).contains(&register).then(|| self.vector(view)).flatten()
            }
            ours if home(row.form.rd, op.rd) != Some(ours) => None,
            _ if row.is_vector() => self.vector(view),
            _ => Some(self.scalar(view)),
        };
        if let Some(source) = source {
            self.last = Some((view.time, source));
        }
        Then::Run
    }

    fn after(&mut self, _: &View) {}

    #[inline]
    fn skips_plain(&self, _: Time) -> bool {
        !matches!(self.cell.home, Home::X(_) | Home::F(_))
    }
}

impl Observer for Tracer {
    fn turn(&mut self, turn: Turn) -> Paused {
        if turn.core() == self.cell.core { turn.run(self) } else { turn.run_unobserved() }
    }

    fn notice(&mut self, _: &System, _: News) -> Option<Event> {
        None
    }
}
