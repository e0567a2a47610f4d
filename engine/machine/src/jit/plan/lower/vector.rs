//! Lowers the vector instructions, each for one `vtype`.

use kscript_isa::opcode::{self, Addressing, Mask, Permute, Reduce};
use kscript_isa::{Flow, Operand, Width};

use super::formulas;
use super::operands::Operands;
use crate::hart::DISCARD;
use crate::hart::vector::{Vtype, leaves_choice};
use crate::interpreter::vector::Group;
use crate::interpreter::vector::agnostic::Policy;
use crate::interpreter::{Op, Specialized};
use crate::jit::plan::ir::{
    Compress, Configure, Elements, ExpectedLength, FloatReduction, Formula, HandlerCall, IntegerReduction, Lanes,
    Lanewise, Location, Logic, MaskOperation, Masks, Pick, Precision, Reduction, RequestedLength, Scalar,
    ScalarRegister, ScalarSource, Spacing, Vector, VectorOperation, VectorTests,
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
    if vtype == Vtype::ILLEGAL || must_be_recorded {
        return None;
    }
    let (vlmax, notes_choice, halves_choice) =
        (vtype.vlmax(guest.vlenb), guest.notes_vl_choice, guest.grants_smallest_vl);
    let request = match immediate_length {
        Some(length) if (notes_choice || halves_choice) && leaves_choice(length as u64, vlmax as u64) => return None,
        Some(length) => RequestedLength::Constant(length.min(vlmax)),
        None if op.rs1 != 0 => RequestedLength::Register(op.rs1),
        None if op.rd == DISCARD => RequestedLength::Unchanged,
        None => RequestedLength::Constant(vlmax),
    };
    // A journal has no way to say that a stretch was left early.
    let may_guess = matches!(request, RequestedLength::Register(_)) && !guest.keeps_journal;
    let usual = op.specialized.get().lengths.usual().filter(|&vl| may_guess && vl > 0);
    let expected = usual.map(|vl| ExpectedLength { vl: vl.min(vlmax), next_pc: op.next_pc() });
    Some(Configure { rd: op.rd, vtype, vlmax, request, clears_vstart: true, notes_choice, halves_choice, expected })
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
    if !guest.uses_host_arithmetic || vtype == Vtype::ILLEGAL {
        return None;
    }
    // This also proves that the instruction is legal, so that its register groups lie within the vector registers.
    let shape = Specialized::new(op, vtype, guest.vlenb, &guest.features).ok()?.shape;
    let operands = &Operands { op, vtype, guest };
    let policy = Policy::of(op, vtype);
    if guest.agnostic.fills(false) && policy.is_some_and(|policy| policy.has_agnostic_masked_lanes) {
        return None;
    }
    let filled = policy.filter(|policy| policy.has_agnostic_tail && guest.agnostic.fills(true));
    let loads_mask = op.row.flow == Flow::Load && op.row.form.rd == Operand::Mask;
    if filled.is_some() && (loads_mask || op.row.flow == Flow::Compress || op.row.form.fields > 1) {
        return None;
    }
    let can_emit = |operation: &VectorOperation| host.can_emit(operation, guest.vlenb);
    let operation = match opcode {
        opcode::Vector::Load(addressing) => access(operands, addressing, false, can_emit),
        opcode::Vector::Store(addressing) => access(operands, addressing, true, can_emit),
        opcode::Vector::Integer(opcode) => {
            operands.lanewise(formulas::of_integer(opcode)?).map(VectorOperation::Compute)
        }
        opcode::Vector::Float(opcode) => operands.lanewise(formulas::of_float(opcode)?).map(VectorOperation::Compute),
        opcode::Vector::Reduce(opcode) => reduce(operands, opcode),
        opcode::Vector::Permute(opcode) => permute(operands, opcode),
        opcode::Vector::Mask(opcode) => mask(operands, opcode),
        // The instructions on element groups are interpreted.
        opcode::Vector::Crypto(_) => None,
    }
    .filter(can_emit)?;
    let is_whole_access = matches!(op.row.form.rd, Operand::Whole(_, Width::Fixed(_)));
    let tests = VectorTests {
        vtype: (!is_whole_access).then_some(vtype),
        vstart_is_zero: true,
        rounds_to_nearest: op.row.effects.uses_float_unit,
    };
    let filled_tail = filled.map(|policy| operands.tail(policy.result));
    Some(Vector { operation, vtype, tests, vl: None, rd: op.rd, shape, filled_tail, fallback: handler.clone() })
}

fn access(
    operands: &Operands,
    addressing: Addressing,
    is_store: bool,
    can_emit: impl Fn(&VectorOperation) -> bool,
) -> Option<VectorOperation> {
    let (op, data) = (operands.op, operands.destination()?);
    let (base, fields, may_shorten) =
        (op.rs1, usize::from(op.row.form.fields), addressing == Addressing::FaultOnlyFirst);
    let spacing = match addressing {
        Addressing::UnitStride | Addressing::WholeRegisters | Addressing::FaultOnlyFirst if fields == 1 => {
            let memory = Lanes { location: Location::Memory, ..data };
            let lanes = if is_store { operands.copy(data, memory) } else { operands.copy(memory, data) };
            return Some(VectorOperation::Access { base, is_store, may_shorten, lanes });
        }
        Addressing::Strided if op.rs2 == 0 && fields == 1 && !is_store => {
            return operands.splat(ScalarSource::Memory(base)).map(VectorOperation::Compute);
        }
        Addressing::WholeRegisters | Addressing::FaultOnlyFirst => return None,
        Addressing::UnitStride => Spacing::Adjacent,
        Addressing::Mask => Spacing::MaskBytes,
        Addressing::Strided => Spacing::Strided(op.rs2),
        Addressing::IndexedUnordered | Addressing::IndexedOrdered => {
            Spacing::Indexed { offset: operands.offset(op.rs2), bytes: operands.vs2()?.bytes }
        }
    };
    let elements = Elements {
        base,
        is_store,
        is_masked: op.masked,
        spacing,
        vlmax: operands.vlmax(),
        offset: operands.offset(op.rd),
        field_distance: operands.offset(Group::result(op, operands.vtype)?.registers()),
        fields,
        element_bytes: data.bytes.max(1),
    };
    let segments = (addressing == Addressing::UnitStride && !op.masked).then_some(VectorOperation::Segments(elements));
    segments.filter(can_emit).or(Some(VectorOperation::Elements(elements)))
}

fn reduce(operands: &Operands, opcode: Reduce) -> Option<VectorOperation> {
    use Reduce::*;
    let (op, vlmax) = (operands.op, operands.vlmax());
    let [result_offset, initial_offset, lanes_offset] =
        [op.rd, op.rs1, op.rs2].map(|register| operands.offset(register));
    let of_integers = |formula| {
        let (lanes, result_bytes, is_masked) = (operands.vs2()?, operands.destination()?.bytes, op.masked);
        let reduction =
            IntegerReduction { formula, lanes, vlmax, is_masked, result_bytes, result_offset, initial_offset };
        Some(VectorOperation::ReduceIntegers(reduction))
    };
    let of_floats = |reduction| {
        let (precision, tests_finite) =
            (Precision::of_bytes(operands.element_bytes())?, operands.guest.shows_non_finite());
        let reduction =
            FloatReduction { reduction, precision, vlmax, result_offset, initial_offset, lanes_offset, tests_finite };
        (!op.masked).then_some(VectorOperation::ReduceFloats(reduction))
    };
    match opcode {
        Vredsum | Vwredsum | Vwredsumu => of_integers(Formula::Add),
        Vredand => of_integers(Formula::And),
        Vredor => of_integers(Formula::Or),
        Vredxor => of_integers(Formula::Xor),
        Vredmin | Vredminu => of_integers(Formula::Min { is_signed: opcode == Vredmin }),
        Vredmax | Vredmaxu => of_integers(Formula::Max { is_signed: opcode == Vredmax }),
        Vfredusum | Vfredosum => of_floats(Reduction::Sum),
        Vfredmin => of_floats(Reduction::Min),
        Vfredmax => of_floats(Reduction::Max),
        Vfwredusum | Vfwredosum => None,
    }
}

fn permute(operands: &Operands, opcode: Permute) -> Option<VectorOperation> {
    use Permute::*;
    let (op, bytes, table) = (operands.op, operands.element_bytes(), operands.table());
    let pick = |lane, scalar| {
        let lanes = operands.without_sources(Formula::Pick { table, lane }, operands.destination()?);
        Some(VectorOperation::Compute(Lanewise { second: operands.vs1(), scalar, ..lanes }))
    };
    let distance =
        operands.integer().map(|by| Scalar { source: ScalarSource::Distance(table, by), bytes, is_signed: false });
    match opcode {
        VmvWhole => {
            let lanes = operands.copy(operands.vs2()?, operands.destination()?);
            let count = (lanes.capacity * lanes.lane_bytes / operands.guest.vlenb) as u8;
            Some(VectorOperation::CopyRegisters { source: op.rs2, count, lanes })
        }
        VmvFromScalar => Some(VectorOperation::SetFirst { offset: operands.offset(op.rd), scalar: operands.scalar()? }),
        VmvToScalar => {
            let (to, bytes) = if op.row.form.rd == Operand::F {
                (ScalarRegister::Float(op.rd), bytes)
            } else {
                (ScalarRegister::Integer(op.rd), bytes.min(operands.guest.xlen.bytes()))
            };
            Some(VectorOperation::GetFirst { offset: table.offset, bytes, to })
        }
        Vrgather if let Some(lane) = operands.integer() => {
            operands.splat(ScalarSource::Lane(table, lane)).map(VectorOperation::Compute)
        }
        Vrgather | Vrgatherei16 => pick(Pick::Indexed, None),
        Vslideup => pick(Pick::SlideUp, distance),
        Vslidedown => pick(Pick::SlideDown, distance),
        // A 64-bit element takes an RV32 register sign-extended, which is how the core holds it.
        Vslide1up => pick(Pick::SlideOneUp, operands.scalar()),
        Vslide1down => pick(Pick::SlideOneDown, operands.scalar()),
        Vcompress => Some(VectorOperation::Compress(Compress {
            lanes: operands.vs2()?,
            vlmax: table.lanes,
            mask_offset: operands.offset(op.rs1),
            result_offset: operands.offset(op.rd),
        })),
    }
}

fn mask(operands: &Operands, opcode: Mask) -> Option<VectorOperation> {
    use Mask::*;
    let op = operands.op;
    let [result, other, offset] = [op.rd, op.rs1, op.rs2].map(|register| operands.offset(register));
    let combine = |logic, negates_other, negates_result| MaskOperation::Combine {
        logic,
        negates_other,
        negates_result,
        other,
        result,
    };
    let around_first = |sets_earlier, sets_first| MaskOperation::AroundFirst { sets_earlier, sets_first, result };
    let lanewise = |formula| Some(VectorOperation::Compute(operands.without_sources(formula, operands.destination()?)));
    let operation = match opcode {
        Vid => return lanewise(Formula::Index),
        Viota => return lanewise(Formula::CountEarlier { mask: offset }),
        Vmand => combine(Logic::And, false, false),
        Vmandn => combine(Logic::And, true, false),
        Vmnand => combine(Logic::And, false, true),
        Vmor => combine(Logic::Or, false, false),
        Vmorn => combine(Logic::Or, true, false),
        Vmnor => combine(Logic::Or, false, true),
        Vmxor => combine(Logic::Xor, false, false),
        Vmxnor => combine(Logic::Xor, false, true),
        Vcpop => MaskOperation::Count { rd: op.rd },
        Vfirst => MaskOperation::FindFirst { rd: op.rd },
        Vmsbf => around_first(true, false),
        Vmsof => around_first(false, true),
        Vmsif => around_first(true, true),
    };
    Some(VectorOperation::Masks(Masks { operation, offset, is_masked: op.masked, vlmax: operands.vlmax() }))
}
