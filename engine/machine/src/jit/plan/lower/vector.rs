//! Lowers the vector instructions, each for one `vtype`.

use kscript_isa::opcode::{self, Addressing, Permute};
use kscript_isa::{Flow, Immediate, LaneKind, Operand, Width};

use super::formulas;
use crate::hart::DISCARD;
use crate::hart::vector::Vtype;
use crate::interpreter::vector::Group;
use crate::interpreter::vector::agnostic::Policy;
use crate::interpreter::{Op, Specialized};
use crate::jit::plan::ir::{
    Configure, FloatSource, Formula, HandlerCall, Lanes, Lanewise, Location, Precision, Reduce, Reduction,
    RequestedLength, Scalar, ScalarRegister, ScalarSource, Tail, Vector, VectorOperation, VectorTests,
};
use crate::jit::plan::target::{Guest, Host};

/// Lowers an instruction that sets `vl` and `vtype`, or returns `None` if it is interpreted.
pub fn lower_configure(opcode: opcode::Configure, op: &Op, guest: &Guest) -> Option<Configure> {
    let immediate_length = match opcode {
        opcode::Configure::Vsetvli => None,
        opcode::Configure::Vsetivli => Some(op.immediate as usize),
        // This one takes its `vtype` from a register.
        opcode::Configure::Vsetvl => return None,
    };
    let vtype = Vtype::new(op.vtype_immediate()).within(guest.features.elen);
    let must_be_recorded = guest.vector_use.as_ref().is_some_and(|uses| !uses.has(op.pc));
    if vtype == Vtype::ILLEGAL || !guest.always_grants_largest_vl || must_be_recorded {
        return None;
    }
    let vlmax = vtype.vlmax(guest.vlenb);
    let request = match immediate_length {
        Some(length) => RequestedLength::Constant(length.min(vlmax)),
        None if op.rs1 != 0 => RequestedLength::Register(op.rs1),
        None if op.rd == DISCARD => RequestedLength::Unchanged,
        None => RequestedLength::Constant(vlmax),
    };
    Some(Configure { rd: op.rd, vtype, vlmax, request, clears_vstart: true })
}

/// Lowers an instruction that works on vector registers, or returns `None` if it is interpreted.
pub fn lower(
    opcode: opcode::Vector,
    op: &Op,
    vtype: Vtype,
    handler: &HandlerCall,
    guest: &Guest,
    host: &impl Host,
) -> Option<Vector> {
    use opcode::Mask::*;
    if !guest.uses_host_arithmetic || vtype == Vtype::ILLEGAL {
        return None;
    }
    // This also proves that the instruction is legal, so that its register groups lie within the vector registers.
    let shape = Specialized::new(op, vtype, guest.vlenb, &guest.features).ok()?.shape;
    let operands = Operands { op, vtype, guest };
    let policy = Policy::of(op, vtype);
    if guest.agnostic.fills(false) && policy.is_some_and(|policy| policy.has_agnostic_masked_lanes) {
        return None;
    }
    let filled = policy.filter(|policy| policy.has_agnostic_tail && guest.agnostic.fills(true));
    let filled_tail = filled.map(|policy| operands.tail(policy.result));
    let operation = match opcode {
        opcode::Vector::Load(addressing) => operands.access(addressing, false),
        opcode::Vector::Store(addressing) => operands.access(addressing, true),
        opcode::Vector::Integer(opcode) => operands.compute(formulas::of_integer(opcode)?, host),
        opcode::Vector::Float(opcode) => operands.compute(formulas::of_float(opcode)?, host),
        opcode::Vector::Reduce(opcode) => operands.reduce(opcode),
        opcode::Vector::Permute(opcode) => operands.permute(opcode),

        // The instructions on element groups and on masks are interpreted.
        opcode::Vector::Crypto(_) => None,
        opcode::Vector::Mask(Vmandn | Vmand | Vmor | Vmxor | Vmorn | Vmnand | Vmnor | Vmxnor) => None,
        opcode::Vector::Mask(Vcpop | Vfirst | Vmsbf | Vmsof | Vmsif | Viota | Vid) => None,
    }?;
    let is_whole_access = matches!(op.row.form.rd, Operand::Whole(_, Width::Fixed(_)));
    let tests = VectorTests {
        vtype: (!is_whole_access).then_some(vtype),
        vstart_is_zero: true,
        rounds_to_nearest: op.row.effects.uses_float_unit,
    };
    Some(Vector { operation, tests, rd: op.rd, shape, filled_tail, fallback: handler.clone() })
}

/// An instruction's operands under one `vtype`.
struct Operands<'a> {
    op: &'a Op,
    vtype: Vtype,
    guest: &'a Guest<'a>,
}

impl Operands<'_> {
    /// The bytes in an element of the width that `vtype` selects.
    fn element_bytes(&self) -> usize {
        1 << self.vtype.sew()
    }

    fn vlmax(&self) -> usize {
        self.vtype.vlmax(self.guest.vlenb)
    }

    /// Where a register starts among the vector registers.
    fn offset(&self, register: u8) -> i32 {
        i32::from(register) * self.guest.vlenb as i32
    }

    /// The lanes that a field of the instruction names, unless it names no vector register.
    fn lanes(&self, operand: Operand, register: u8, kind: LaneKind) -> Option<Lanes> {
        let group = Group::of(operand, register, 1, self.vtype)?;
        Some(Lanes {
            location: Location::Registers(self.offset(register)),
            bytes: if operand == Operand::Mask { 0 } else { 1 << group.eew },
            is_signed: kind == LaneKind::Signed,
        })
    }

    fn tail(&self, result: Group) -> Tail {
        Tail {
            offset: self.offset(result.first),
            group_bytes: usize::from(result.registers()) * self.guest.vlenb,
            lane_bits: 1 << (result.eew + 3),
            follows_first_lane: matches!(self.op.row.form.rd, Operand::First(_)),
        }
    }

    fn destination(&self) -> Option<Lanes> {
        self.lanes(self.op.row.form.rd, self.op.rd, self.op.row.lanes.rd)
    }

    fn vs1(&self) -> Option<Lanes> {
        self.lanes(self.op.row.form.rs1, self.op.rs1, self.op.row.lanes.rs1)
    }

    fn vs2(&self) -> Option<Lanes> {
        self.lanes(self.op.row.form.rs2, self.op.rs2, self.op.row.lanes.rs2)
    }

    /// Whether the instruction names a float register, at an element width that hosts do not compute in.
    fn has_narrow_float_register(&self) -> bool {
        let form = self.op.row.form;
        [form.rd, form.rs1].contains(&Operand::F) && Precision::of_bytes(self.element_bytes()).is_none()
    }

    /// The scalar register or the immediate in the `rs1` field, if that field holds one.
    fn scalar(&self) -> Option<Scalar> {
        let (op, bytes) = (self.op, self.element_bytes());
        let source = if op.row.form.rs1 == Operand::X {
            ScalarSource::Integer(op.rs1)
        } else if op.row.form.rs1 == Operand::F {
            ScalarSource::Float(FloatSource::new(op.rs1, Precision::of_bytes(bytes)?))
        } else if op.row.form.immediate != Immediate::None {
            ScalarSource::Immediate(op.immediate)
        } else {
            return None;
        };
        Some(Scalar { source, bytes, is_signed: op.row.lanes.rs1 == LaneKind::Signed })
    }

    /// A copy of lanes. It copies whole registers if the instruction's form says so, and otherwise `vl` lanes.
    fn copy(&self, from: Lanes, to: Lanes) -> Lanewise {
        let whole_length = if let Operand::Whole(registers, _) = self.op.row.form.rd {
            Some(usize::from(registers) * self.guest.vlenb / to.bytes)
        } else {
            None
        };
        Lanewise {
            formula: Formula::First,
            lane_bytes: to.bytes,
            capacity: whole_length.unwrap_or(self.vlmax()),
            length: whole_length,
            is_masked: self.op.masked,
            first: Some(from),
            second: None,
            scalar: None,
            accumulates: false,
            result: to,
            tests_finite: false,
        }
    }

    fn access(&self, addressing: Addressing, is_store: bool) -> Option<VectorOperation> {
        use Addressing::*;
        let is_one_run_of_bytes = match addressing {
            UnitStride | WholeRegisters => self.op.row.form.fields == 1,
            FaultOnlyFirst | Strided | IndexedUnordered | IndexedOrdered | Mask => false,
        };
        if !is_one_run_of_bytes {
            return None;
        }
        let data = self.destination()?;
        let memory = Lanes { location: Location::Memory, ..data };
        let lanes = if is_store { self.copy(data, memory) } else { self.copy(memory, data) };
        Some(VectorOperation::Access { base: self.op.rs1, is_store, lanes })
    }

    fn compute(&self, formula: Formula, host: &impl Host) -> Option<VectorOperation> {
        let (first, second, scalar, result) = (self.vs2(), self.vs1(), self.scalar(), self.destination()?);
        let lane_bytes = [first, second, Some(result)].into_iter().flatten().map(|lanes| lanes.bytes).max()?;
        if self.has_narrow_float_register() || !host.has_formula(formula, lane_bytes, scalar.is_some()) {
            return None;
        }
        Some(VectorOperation::Compute(Lanewise {
            formula,
            lane_bytes,
            capacity: self.vlmax(),
            length: None,
            is_masked: self.op.masked,
            first,
            second,
            scalar,
            accumulates: self.op.row.flow == Flow::Accumulate,
            result,
            tests_finite: self.guest.shows_non_finite(),
        }))
    }

    fn reduce(&self, opcode: opcode::Reduce) -> Option<VectorOperation> {
        use opcode::Reduce::*;
        let reduction = match opcode {
            Vfredusum | Vfredosum => Reduction::Sum,
            Vfredmin => Reduction::Min,
            Vfredmax => Reduction::Max,
            Vredsum | Vredand | Vredor | Vredxor | Vredminu | Vredmin | Vredmaxu | Vredmax => return None,
            Vwredsumu | Vwredsum | Vfwredusum | Vfwredosum => return None,
        };
        if self.op.masked {
            return None;
        }
        Some(VectorOperation::Reduce(Reduce {
            reduction,
            precision: Precision::of_bytes(self.element_bytes())?,
            vlmax: self.vlmax(),
            result_offset: self.offset(self.op.rd),
            initial_offset: self.offset(self.op.rs1),
            lanes_offset: self.offset(self.op.rs2),
            tests_finite: self.guest.shows_non_finite(),
        }))
    }

    fn permute(&self, opcode: Permute) -> Option<VectorOperation> {
        use Permute::*;
        let (op, bytes) = (self.op, self.element_bytes());
        if self.has_narrow_float_register() {
            return None;
        }
        match opcode {
            VmvWhole => {
                let lanes = self.copy(self.vs2()?, self.destination()?);
                let count = (lanes.capacity * lanes.lane_bytes / self.guest.vlenb) as u8;
                Some(VectorOperation::CopyRegisters { source: op.rs2, count, lanes })
            }
            VmvFromScalar => Some(VectorOperation::SetFirst { offset: self.offset(op.rd), scalar: self.scalar()? }),
            VmvToScalar => {
                let (to, bytes) = if op.row.form.rd == Operand::F {
                    (ScalarRegister::Float(op.rd), bytes)
                } else {
                    (ScalarRegister::Integer(op.rd), bytes.min(self.guest.xlen.bytes()))
                };
                Some(VectorOperation::GetFirst { offset: self.offset(op.rs2), bytes, to })
            }
            Vslideup | Vslidedown | Vslide1up | Vslide1down | Vrgather | Vrgatherei16 | Vcompress => None,
        }
    }
}
