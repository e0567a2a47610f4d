//! Takes the wants that one instruction satisfies, and says where it got each from. It makes no nodes.

use std::ops::Range;

use kscript_isa::abi::A0;
use kscript_isa::opcode::Atomic;
use kscript_isa::{Flow, Opcode, Operand as Field};
use kscript_machine::observe::{Op, Operands, Scratch, View};
use kscript_machine::{Agnostic, CoreId};

use super::tape::Executed;
use super::wants::{Span, Want, Wants};
use crate::guest::registers::hook_result_register;
use crate::origin::memory::{Move, moves};
use crate::origin::{Cell, Home, Operand, Source, scalar, vector};

/// Wanted bits that an instruction has written.
pub(super) struct Write {
    pub want: Want,
    pub source: Source,
    /// The lane of a vector instruction that the bits start in.
    pub lane: usize,
    /// Whether the bits start where their register or lane does.
    pub is_aligned: bool,
}

/// Gives the scalar register that an instruction writes.
#[inline]
fn scalar_result(op: &Op, executed: &Executed) -> Option<Cell> {
    let home = match op.row.flow {
        _ if op.is_opaque() => Home::of_scalar(Field::X, hook_result_register(op) % 32),
        Flow::System => executed.is_served.then_some(Home::X(A0)),
        _ => Home::of_scalar(op.row.form.rd, op.rd % 32),
    };
    Some(Cell { core: executed.core, home: home?, bits: 0..64 })
}

fn in_vectors(core: CoreId, bits: Range<usize>) -> Cell {
    Cell { core, home: Home::Vectors, bits }
}

/// Gives the memory or the lanes that an instruction may write.
#[inline]
fn hull(wants: &Wants, op: &Op, executed: &Executed) -> Span {
    let Range { start, end } = executed.written;
    match op.row.effects.writes_memory {
        true => wants.in_memory(executed.core, start..end),
        false => wants.span_of(&in_vectors(executed.core, start as usize..end as usize)),
    }
}

/// Says quickly whether an instruction may write something that is wanted.
#[inline]
pub(super) fn may_satisfy(wants: &Wants, op: &Op, executed: &Executed) -> bool {
    scalar_result(op, executed).is_some_and(|cell| wants.has_any(&wants.span_of(&cell)))
        || op.row.flow == Flow::Configure && wants.has_any(&Span::length(executed.core))
        || executed.written.end == u64::MAX
        || !executed.written.is_empty() && wants.has_any(&hull(wants, op, executed))
}

/// One instruction, and the wants that it is found to satisfy.
pub(super) struct Writer<'a> {
    pub view: &'a View<'a>,
    pub executed: &'a Executed,
    pub wants: &'a mut Wants,
    pub writes: Vec<Write>,
}

impl Writer<'_> {
    pub fn take_all(mut self, scratch: &mut Scratch, agnostic: Agnostic) -> Vec<Write> {
        let (view, row) = (self.view, self.view.op.row);
        let operands = if row.is_vector() { view.operands() } else { None };
        if let Some(result) = scalar_result(view.op, self.executed) {
            self.take(&result, 0, |cell| match row.flow {
                _ if view.op.is_opaque() => Source::Served,
                Flow::System => Source::Served,
                _ if row.is_vector() => vector::source_of_scalar_result(view, cell).unwrap_or(Source::CONSTANT),
                _ => scalar::source_of_result(view, cell, scratch),
            });
        }
        match operands {
            _ if self.executed.written.is_empty() => {}
            _ if row.effects.writes_memory => self.take_stored(operands.as_ref()),
            Some(operands) if row.flow == Flow::Load => self.take_loaded(&operands),
            Some(operands) => self.take_computed(&operands),
            None => {}
        }
        if operands.is_some() && agnostic != Agnostic::Keep {
            view.each_agnostic(|bits, is_tail| {
                if agnostic.fills(is_tail) {
                    self.take(&in_vectors(self.executed.core, bits), 0, |_| Source::CONSTANT);
                }
            });
        }
        if row.flow == Flow::Configure {
            let request = Home::of_scalar(row.form.rs1, view.op.rs1);
            let cell =
                request.map(|home| Cell { core: self.executed.core, home, bits: 0..view.xlen().bits() as usize });
            let source = Source::Computed(cell.into_iter().map(|cell| Operand { cell, format: None }).collect());
            let wants = self.wants.take(&Span::length(self.executed.core)).into_iter();
            self.writes.extend(wants.map(|want| Write { want, source: source.clone(), lane: 0, is_aligned: true }));
        }
        self.writes
    }

    /// Takes the wants in one cell that is written whole. `source` is asked about each wanted part.
    fn take(&mut self, whole: &Cell, lane: usize, mut source: impl FnMut(&Cell) -> Source) {
        let span = self.wants.span_of(whole);
        for want in self.wants.take(&span) {
            let start = whole.bits.start + (want.span.bits.start - span.bits.start) as usize;
            let part = Cell { bits: start..start + usize::from(want.span.width()), ..whole.clone() };
            self.writes.push(Write { want, source: source(&part), lane, is_aligned: start == whole.bits.start });
        }
    }

    fn take_stored(&mut self, operands: Option<&Operands>) {
        let (op, core) = (self.view.op, self.executed.core);
        let home = if operands.is_some() { Some(Home::Vectors) } else { Home::of_scalar(op.row.form.rs2, op.rs2) };
        let combines =
            matches!(op.row.opcode, Opcode::Atomic(it) if !matches!(it, Atomic::Sc | Atomic::Amoswap | Atomic::Amocas));
        // Of two lanes with one address, the later one stays in memory.
        for Move { register_bits, address } in moves(self.view).into_iter().rev() {
            let whole = Cell { core, home: Home::Memory(address), bits: 0..register_bits.len() };
            self.take(&whole, lane_of(operands, register_bits.start), |part| {
                let bits = register_bits.start + part.bits.start..register_bits.start + part.bits.end;
                let stored =
                    home.filter(|_| operands.is_some() || bits.end <= 64).map(|home| Cell { core, home, bits });
                if combines {
                    let cells = [Some(part.clone()), stored].into_iter().flatten();
                    return Source::Computed(cells.map(|cell| Operand { cell, format: None }).collect());
                }
                stored.map_or(Source::CONSTANT, Source::Copied)
            });
        }
    }

    fn take_loaded(&mut self, operands: &Operands) {
        let core = self.executed.core;
        for Move { register_bits, address } in moves(self.view) {
            let first = register_bits.start;
            self.take(&in_vectors(core, register_bits), lane_of(Some(operands), first), |part| {
                let bits = part.bits.start - first..part.bits.end - first;
                Source::Loaded(Cell { core, home: Home::Memory(address), bits })
            });
        }
    }

    fn take_computed(&mut self, &Operands { rd, rs1, rs2, .. }: &Operands) {
        let (view, core) = (self.view, self.executed.core);
        let source = |cell: &Cell| vector::source_of_lanes(view, cell, Agnostic::Keep);
        let whole = in_vectors(core, rd.bits());
        let copies_all = [rs1, rs2].iter().any(|from| from.count > 0 && from.width == rd.width);
        if view.op.row.flow == Flow::Copy && copies_all {
            return self.take(&whole, 0, |part| source(part).unwrap_or(Source::CONSTANT));
        }
        let span = self.wants.span_of(&whole);
        let offset = |bit: u64| bit.saturating_sub(span.bits.start) as usize;
        let lanes_of =
            |bits: Range<u64>| offset(bits.start) / rd.width..offset(bits.end).div_ceil(rd.width).min(rd.count);
        let lanes: Vec<_> = self.wants.overlapping(&span).flat_map(lanes_of).collect();
        for lane in lanes {
            let cell = in_vectors(core, rd.lane(lane));
            if source(&cell).is_some() {
                self.take(&cell, lane, |part| source(part).unwrap_or(Source::CONSTANT));
            }
        }
    }
}

/// Gives the lane that holds a bit of the vector registers, in any field of an access.
fn lane_of(operands: Option<&Operands>, bit: usize) -> usize {
    operands.map_or(0, |Operands { rd, field_stride, .. }| {
        let offset = bit - rd.start;
        offset.checked_rem(*field_stride).unwrap_or(offset) / rd.width
    })
}
