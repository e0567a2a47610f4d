//! Describes the operands of a vector instruction under one `vtype`, in the terms of the plan.

use kscript_isa::{Flow, Immediate, LaneKind, Operand};

use crate::hart::vector::Vtype;
use crate::interpreter::Op;
use crate::interpreter::vector::Group;
use crate::jit::plan::ir::{
    FloatSource, Formula, Lanes, Lanewise, Location, Precision, Scalar, ScalarSource, Second, Table, Tail,
};
use crate::jit::plan::target::Guest;

/// An instruction that is legal under this `vtype`.
pub struct Operands<'a> {
    pub op: &'a Op,
    pub vtype: Vtype,
    pub guest: &'a Guest<'a>,
}

impl Operands<'_> {
    /// The bytes in an element of the width that `vtype` selects.
    pub fn element_bytes(&self) -> usize {
        1 << self.vtype.sew()
    }

    pub fn vlmax(&self) -> usize {
        self.vtype.vlmax(self.guest.vlenb)
    }

    /// Where a register starts among the vector registers.
    pub fn offset(&self, register: u8) -> i32 {
        i32::from(register) * self.guest.vlenb as i32
    }

    /// The lanes that a field of the instruction names, unless it names no vector register.
    fn lanes(&self, operand: Operand, register: u8, kind: LaneKind) -> Option<Lanes> {
        let group = Group::of(operand, register, 1, self.vtype)?;
        let bytes = if operand == Operand::Mask { 0 } else { 1 << group.eew };
        Some(Lanes { location: Location::Registers(self.offset(register)), bytes, kind })
    }

    pub fn tail(&self, result: Group) -> Tail {
        Tail {
            offset: self.offset(result.first),
            group_bytes: usize::from(result.registers()) * self.guest.vlenb,
            lane_bits: 1 << (result.eew + 3),
            follows_first_lane: matches!(self.op.row.form.rd, Operand::First(_)),
        }
    }

    pub fn destination(&self) -> Option<Lanes> {
        self.lanes(self.op.row.form.rd, self.op.rd, self.op.row.lanes.rd)
    }

    pub fn vs1(&self) -> Option<Lanes> {
        self.lanes(self.op.row.form.rs1, self.op.rs1, self.op.row.lanes.rs1)
    }

    pub fn vs2(&self) -> Option<Lanes> {
        self.lanes(self.op.row.form.rs2, self.op.rs2, self.op.row.lanes.rs2)
    }

    /// Gives `vs2` as a table.
    pub fn table(&self) -> Table {
        Table { offset: self.offset(self.op.rs2), lanes: self.vlmax() }
    }

    /// The integer register or the immediate in the `rs1` field, if that field holds one.
    pub fn integer(&self) -> Option<Second> {
        let form = self.op.row.form;
        if form.rs1 == Operand::X {
            return Some(Second::Register(self.op.rs1));
        }
        (form.immediate != Immediate::None).then_some(Second::Immediate(self.op.immediate))
    }

    /// The scalar register or the immediate in the `rs1` field, if that field holds one.
    pub fn scalar(&self) -> Option<Scalar> {
        let (op, bytes) = (self.op, self.element_bytes());
        let source = match (op.row.form.rs1, Precision::of_bytes(bytes)) {
            (Operand::F, Some(precision)) => ScalarSource::Float(FloatSource::new(op.rs1, precision)),
            (Operand::F, None) => ScalarSource::Half(op.rs1),
            _ => match self.integer()? {
                Second::Register(rs1) => ScalarSource::Integer(rs1),
                Second::Immediate(value) => ScalarSource::Immediate(value),
            },
        };
        Some(Scalar { source, bytes, is_signed: op.row.lanes.rs1 == LaneKind::Signed })
    }

    /// Plans a formula that has no operands yet.
    pub fn without_sources(&self, formula: Formula, result: Lanes) -> Lanewise {
        Lanewise {
            formula,
            lane_bytes: result.bytes,
            capacity: self.vlmax(),
            length: None,
            is_masked: self.op.masked,
            first: None,
            second: None,
            scalar: None,
            accumulates: false,
            result,
            tests_finite: self.guest.shows_non_finite(),
        }
    }

    /// Plans a formula on the operands that the instruction names.
    pub fn lanewise(&self, formula: Formula) -> Option<Lanewise> {
        let (first, second, result) = (self.vs2(), self.vs1(), self.destination()?);
        Some(Lanewise {
            lane_bytes: [first, second, Some(result)].into_iter().flatten().map(|lanes| lanes.bytes).max()?,
            first,
            second,
            scalar: self.scalar(),
            accumulates: self.op.row.flow == Flow::Accumulate,
            ..self.without_sources(formula, result)
        })
    }

    /// Plans a copy of one value to each lane of the result.
    pub fn splat(&self, source: ScalarSource) -> Option<Lanewise> {
        let result = self.destination()?;
        let scalar = Some(Scalar { source, bytes: result.bytes, is_signed: false });
        Some(Lanewise { scalar, ..self.without_sources(Formula::Second, result) })
    }

    /// Plans a copy of lanes. It copies whole registers if the instruction's form says so, and otherwise `vl` lanes.
    pub fn copy(&self, from: Lanes, to: Lanes) -> Lanewise {
        let length = match self.op.row.form.rd {
            Operand::Whole(registers, _) => Some(usize::from(registers) * self.guest.vlenb / to.bytes),
            _ => None,
        };
        let capacity = length.unwrap_or(self.vlmax());
        Lanewise { capacity, length, first: Some(from), ..self.without_sources(Formula::First, to) }
    }
}
