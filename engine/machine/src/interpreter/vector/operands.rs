//! Where a vector instruction's operands lie among the registers, for observers.

use std::ops::Range;

use super::entry;
use super::legal::Group;
use crate::hart::Core;
use crate::interpreter::{Flow, Op, Operand};

/// The elements of one operand. Places and widths are in bits, counted through all the registers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lanes {
    pub start: usize,
    pub width: usize,
    /// It is 0 for an operand that is no vector.
    pub count: usize,
}

impl Lanes {
    #[inline]
    pub fn lane(self, lane: usize) -> Range<usize> {
        self.of(lane..lane + 1)
    }

    #[inline]
    pub fn of(self, lanes: Range<usize>) -> Range<usize> {
        self.start + lanes.start * self.width..self.start + lanes.end * self.width
    }

    #[inline]
    pub fn bits(self) -> Range<usize> {
        self.start..self.start + self.count * self.width
    }

    #[inline]
    pub fn bytes(self) -> Range<usize> {
        self.start / 8..self.bits().end.div_ceil(8)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operands {
    /// The result's body, or a store's data. In a segment access, the first field's.
    pub rd: Lanes,
    pub rs1: Lanes,
    pub rs2: Lanes,
    /// Whether it is a mask or an operand.
    pub v0: Lanes,
    /// The bits from one field to the next.
    pub field_stride: usize,
}

impl Operands {
    #[inline]
    pub fn all(&self) -> [Lanes; 4] {
        [self.rs2, self.rs1, self.v0, self.rd]
    }
}

#[inline]
pub(crate) fn operands(core: &Core, op: &Op) -> Option<Operands> {
    entry::plan(core, op).ok()?;
    let (unit, form, flow) = (&core.v, &op.row.form, op.row.flow);
    let vlen = 8 * unit.vlenb;
    let lanes = |operand, register: u8, count: usize| {
        let Some(group) = Group::of(operand, register, 1, unit.vtype) else { return Lanes::default() };
        let (start, width) = (usize::from(register) * vlen, 1 << (group.eew + 3));
        match operand {
            Operand::Whole(registers, _) => Lanes { start, width, count: usize::from(registers) * vlen / width },
            Operand::First(_) => Lanes { start, width, count: count.min(1) },
            _ => Lanes { start, width, count },
        }
    };
    let reach = match flow {
        Flow::Gather | Flow::SlideDown => unit.vlmax(),
        // A move to a scalar register ignores `vl`.
        Flow::Copy if matches!(form.rs2, Operand::First(_)) => 1,
        _ => unit.vl,
    };
    let mut rd = lanes(form.rd, op.rd, unit.vl);
    if matches!(flow, Flow::Load | Flow::Store) && form.rd == Operand::Mask {
        (rd.width, rd.count) = (8, unit.vl.div_ceil(8));
    }
    Some(Operands {
        rd,
        rs1: lanes(form.rs1, op.rs1, unit.vl),
        rs2: lanes(form.rs2, op.rs2, reach),
        v0: Lanes { start: 0, width: 1, count: if op.word >> 25 & 1 == 0 { unit.vl } else { 0 } },
        field_stride: match form.fields {
            1 => 0,
            _ => Group::result(op, unit.vtype).map_or(0, |group| usize::from(group.registers()) * vlen),
        },
    })
}

/// Among these lanes, the runs whose bit in a mask is `wanted`. The mask has whole words.
#[inline]
pub fn mask_runs(mask: &[u8], lanes: Range<usize>, wanted: bool) -> impl Iterator<Item = Range<usize>> {
    let next = move |mut lane: usize, wanted: bool| {
        while lane < lanes.end {
            let word = u64::from_le_bytes(mask.as_chunks().0[lane / 64]);
            match if wanted { word } else { !word } >> (lane % 64) {
                0 => lane = (lane + 1).next_multiple_of(64),
                rest => return lanes.end.min(lane + rest.trailing_zeros() as usize),
            }
        }
        lanes.end
    };
    let mut lane = lanes.start;
    std::iter::from_fn(move || {
        let start = next(lane, wanted);
        lane = next(start, !wanted);
        (start < lane).then_some(start..lane)
    })
}
