//! Where a vector instruction's operands lie among the registers, for observers.

use std::ops::Range;

use kscript_isa::{Flow, Operand};

use super::groups::Group;
use super::{crypto, entry};
use crate::hart::Core;
use crate::interpreter::Op;

/// The elements of one operand. Positions and widths are in bits, with bit 0 at the start of `v0` and the other
/// registers following it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lanes {
    pub start: usize,
    pub width: usize,
    /// The number of elements, which is 0 if the operand is not a vector.
    pub count: usize,
}

impl Lanes {
    /// The bits of one lane.
    #[inline]
    pub fn lane(self, lane: usize) -> Range<usize> {
        self.of(lane..lane + 1)
    }

    /// The bits of a run of lanes.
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

/// The vector operands of one instruction, under the core's present `vl` and `vtype`.
#[derive(Clone, Copy, Debug)]
pub struct Operands {
    /// The lanes of the result below `vl`, or a store's data. For a segment access, these are the first field's.
    pub rd: Lanes,
    pub rs1: Lanes,
    pub rs2: Lanes,
    /// The bits of `v0` that are read, either as a mask or as an operand.
    pub v0: Lanes,
    /// The distance in bits from one field of a segment access to the next.
    pub field_stride: usize,
}

impl Operands {
    #[inline]
    pub fn all(&self) -> [Lanes; 4] {
        [self.rs2, self.rs1, self.v0, self.rd]
    }
}

/// Gives `None` if the instruction is illegal under the core's `vtype` and `vl`.
#[inline]
pub(crate) fn operands(core: &Core, op: &Op) -> Option<Operands> {
    entry::refresh(core, op).ok().filter(|()| crypto::has_whole_groups(core, op))?;
    let (unit, form, flow) = (&core.v, &op.row.form, op.row.flow);
    let vlen = 8 * unit.vlenb();
    let lanes = |operand, register: u8, count: usize| {
        let Some(group) = Group::of(operand, register, 1, unit.vtype()) else { return Lanes::default() };
        let (start, width) = (usize::from(register) * vlen, 1 << (group.eew + 3));
        match operand {
            Operand::Whole(registers, _) => Lanes { start, width, count: usize::from(registers) * vlen / width },
            Operand::First(_) => Lanes { start, width, count: count.min(form.element_group.into()) },
            _ => Lanes { start, width, count },
        }
    };
    let lanes_of_rs2 = match flow {
        Flow::Gather | Flow::SlideDown => unit.vlmax(),
        // A move to a scalar register ignores `vl`.
        Flow::Copy if matches!(form.rs2, Operand::First(_)) => 1,
        _ => unit.vl(),
    };
    let mut rd = lanes(form.rd, op.rd, unit.vl());
    if matches!(flow, Flow::Load | Flow::Store) && form.rd == Operand::Mask {
        // A mask is loaded and stored in whole bytes.
        rd.width = 8;
        rd.count = unit.vl().div_ceil(8);
    }
    Some(Operands {
        rd,
        rs1: lanes(form.rs1, op.rs1, unit.vl()),
        rs2: lanes(form.rs2, op.rs2, lanes_of_rs2),
        v0: Lanes { start: 0, width: 1, count: if op.reads_v0() { unit.vl() } else { 0 } },
        field_stride: match form.fields {
            1 => 0,
            _ => Group::result(op, unit.vtype()).map_or(0, |group| usize::from(group.registers()) * vlen),
        },
    })
}
