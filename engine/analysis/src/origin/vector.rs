//! Traces a cell through a vector instruction, by the row's kind of data flow. It must not know scalar instructions.

use std::ops::Range;

use kscript_isa::opcode::{Permute, Vector};
use kscript_isa::{Flow, Opcode, Operand as Field};
use kscript_machine::Agnostic;
use kscript_machine::observe::{Lanes, Operands, View};

use super::cell::{Cell, Home, Operand, Source, overlap};
use super::memory::source_of_load;
use super::scalar::scalar_operand;
use crate::guest::lanes::{active_runs, is_active, lane_value, vector_bit};
use crate::guest::registers::unsigned;

/// The bits of a scalar register.
const SCALAR_BITS: Range<usize> = 0..64;

/// Returns where a vector instruction takes the bits of a cell in its scalar result from. An illegal one gives `None`.
pub(crate) fn source_of_scalar_result(view: &View, cell: &Cell) -> Option<Source> {
    let instruction = VectorWrite { view, cell, operands: view.operands()? };
    if view.op.row.flow == Flow::Copy
        && let Some(bits) = cell.bits_copied_from(&SCALAR_BITS, &instruction.operands.rs2.lane(0))
    {
        return Some(Source::Copied(cell.on_same_core(Home::Vectors, bits)));
    }
    Some(instruction.computed(0))
}

/// Returns where a vector instruction takes the bits of a cell in the vector registers from, if it writes any of them.
///
/// The instruction also writes those of its agnostic lanes that the device fills.
pub(crate) fn source_of_lanes(view: &View, cell: &Cell, agnostic: Agnostic) -> Option<Source> {
    let instruction = VectorWrite { view, cell, operands: view.operands()? };
    let written =
        if view.op.row.flow == Flow::Load { source_of_load(view, cell) } else { instruction.first_written_lane() };
    let mut is_filled = false;
    if agnostic != Agnostic::Keep {
        view.each_agnostic(|bits, is_tail| {
            is_filled |= agnostic.fills(is_tail) && overlap(&bits, &cell.bits).is_some()
        });
    }
    written.or(is_filled.then_some(Source::CONSTANT))
}

/// A legal vector instruction that may write a cell.
struct VectorWrite<'a> {
    view: &'a View<'a>,
    cell: &'a Cell,
    operands: Operands,
}

impl VectorWrite<'_> {
    /// Returns the source of the first of the cell's lanes that the instruction writes.
    fn first_written_lane(&self) -> Option<Source> {
        let result = self.operands.rd;
        let bits = overlap(&self.cell.bits, &result.bits())?;
        let mut lanes = (bits.start - result.start) / result.width..(bits.end - result.start).div_ceil(result.width);
        lanes.find_map(|lane| self.source_of_lane(lane))
    }

    /// Returns the source of one lane of the result, unless that lane is left as it was.
    fn source_of_lane(&self, lane: usize) -> Option<Source> {
        let (view, op) = (self.view, self.view.op);
        let Operands { rd, rs1, rs2, .. } = self.operands;
        if op.row.flow != Flow::Reduce && !is_active(view, lane) {
            return None;
        }
        // The offset of a slide, or the index of a gather, is in a scalar register or an immediate.
        let amount = if op.row.form.rs1 == Field::X { unsigned(view, op.rs1) } else { op.immediate() } as usize;
        let inserts_scalar =
            matches!(op.row.opcode, Opcode::Vector(Vector::Permute(Permute::Vslide1up | Permute::Vslide1down)));
        let offset = if inserts_scalar { 1 } else { amount };
        Some(match op.row.flow {
            Flow::Copy if rs2.count > 0 && rs2.width == rd.width => {
                self.copied(Some(Home::Vectors), rd.bits(), rs2.bits())
            }
            Flow::Copy if rs2.count > 0 => self.copied_from_lane(lane, rs2, lane),
            Flow::Copy if rs1.count > 0 => self.copied(Some(Home::Vectors), rd.bits(), rs1.bits()),
            Flow::Merge if !vector_bit(view, lane) => self.copied_from_lane(lane, rs2, lane),
            Flow::Merge if rs1.count > 0 => self.copied_from_lane(lane, rs1, lane),
            Flow::Copy | Flow::Merge => self.copied_from_scalar(lane),
            Flow::SlideUp if inserts_scalar && lane == 0 => self.copied_from_scalar(lane),
            Flow::SlideUp => self.copied_from_lane(lane, rs2, lane.checked_sub(offset)?),
            Flow::SlideDown if inserts_scalar && lane + 1 == rd.count => self.copied_from_scalar(lane),
            Flow::SlideDown => self.copied_from_lane(lane, rs2, lane.saturating_add(offset)),
            Flow::Gather if rs1.count > 0 => self.copied_from_lane(lane, rs2, lane_value(view, rs1, lane) as usize),
            Flow::Gather => self.copied_from_lane(lane, rs2, amount),
            Flow::Compress => {
                let mut selected = (0..rs1.count).filter(|&index| vector_bit(view, rs1.start + index));
                self.copied_from_lane(lane, rs2, selected.nth(lane)?)
            }
            Flow::Bitwise | Flow::Shift | Flow::Arithmetic | Flow::Accumulate | Flow::Carry => self.computed(lane),
            Flow::Mix if op.row.form.element_group > 1 => self.computed_from_groups(lane),
            Flow::Compare | Flow::Float | Flow::Mix | Flow::Reduce | Flow::Scan => self.computed(lane),
            // These compute no lane.
            Flow::Load | Flow::Store | Flow::Atomic | Flow::Branch | Flow::Jump => return None,
            Flow::Csr | Flow::Fence | Flow::System | Flow::Configure => return None,
        })
    }

    /// Returns the source of the cell when the bits `written` are a copy of the bits `read` in a home.
    fn copied(&self, home: Option<Home>, written: Range<usize>, read: Range<usize>) -> Source {
        match home.zip(self.cell.bits_copied_from(&written, &read)) {
            Some((home, bits)) => Source::Copied(self.cell.on_same_core(home, bits)),
            None => Source::CONSTANT,
        }
    }

    /// Returns the source of a lane that is a copy of an operand's lane `index`. An index past its end gives zero.
    fn copied_from_lane(&self, lane: usize, operand: Lanes, index: usize) -> Source {
        if index >= operand.count {
            return Source::CONSTANT;
        }
        self.copied(Some(Home::Vectors), self.operands.rd.lane(lane), operand.lane(index))
    }

    fn copied_from_scalar(&self, lane: usize) -> Source {
        let op = self.view.op;
        self.copied(Home::of_scalar(op.row.form.rs1, op.rs1), self.operands.rd.lane(lane), SCALAR_BITS)
    }

    /// Returns the source of a lane that is computed from the same element group of each operand, or from its only one.
    fn computed_from_groups(&self, lane: usize) -> Source {
        let Operands { rd, rs1, rs2, .. } = self.operands;
        let size = usize::from(self.view.op.row.form.element_group);
        let old_result = self.view.op.row.effects.reads_destination.then_some(rd);
        let sources = [rs2, rs1].into_iter().chain(old_result).filter(|operand| operand.count > 0);
        let lanes = sources.flat_map(|operand| {
            let first = (lane - lane % size) % operand.count;
            (first..first + size).map(move |lane| operand.lane(lane))
        });
        let operand = |bits| Operand { cell: self.cell.on_same_core(Home::Vectors, bits), format: None };
        Source::Computed(lanes.map(operand).collect())
    }

    /// Returns the operands that one lane of the result is computed from.
    fn computed(&self, lane: usize) -> Source {
        let (op, row) = (self.view.op, self.view.op.row);
        let Operands { rd, rs1, rs2, v0, .. } = self.operands;
        let in_vectors = |bits, format| Operand { cell: self.cell.on_same_core(Home::Vectors, bits), format };
        let same_lane = |operand: Lanes, format| (lane < operand.count).then(|| in_vectors(operand.lane(lane), format));
        let format = row.floats.source;
        let mut operands: Vec<_> = match row.flow {
            // A whole mask is taken a word at a time.
            Flow::Reduce | Flow::Scan if rs2.width == 1 => (0..rs2.count)
                .step_by(64)
                .map(|first| in_vectors(rs2.of(first..rs2.count.min(first + 64)), None))
                .collect(),
            Flow::Reduce => {
                active_runs(self.view, rs2.count).flatten().map(|lane| in_vectors(rs2.lane(lane), format)).collect()
            }
            Flow::Copy
            | Flow::Bitwise
            | Flow::Shift
            | Flow::Arithmetic
            | Flow::Mix
            | Flow::Accumulate
            | Flow::Carry
            | Flow::Merge
            | Flow::Compare
            | Flow::Float
            | Flow::Scan => same_lane(rs2, format).into_iter().collect(),
            // These only move lanes, or compute none.
            Flow::SlideUp | Flow::SlideDown | Flow::Gather | Flow::Compress => Vec::new(),
            Flow::Load | Flow::Store | Flow::Atomic | Flow::Branch | Flow::Jump => Vec::new(),
            Flow::Csr | Flow::Fence | Flow::System | Flow::Configure => Vec::new(),
        };
        operands.extend(same_lane(rs1, format).or_else(|| scalar_operand(self.view, self.cell, row.form.rs1, op.rs1)));
        if row.flow == Flow::Accumulate {
            operands.extend(same_lane(rd, row.floats.result));
        }
        if row.flow == Flow::Carry {
            operands.extend(same_lane(v0, None));
        }
        Source::Computed(operands)
    }
}
