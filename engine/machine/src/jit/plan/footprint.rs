//! Works out which bits of the vector registers an instruction reads and writes, so that code can follow it for a
//! screen. An instruction has no footprint if the data decide which bits of its result are agnostic.

use kscript_isa::opcode::{self, Permute};
use kscript_isa::{Flow, Immediate, Opcode, Operand};

use super::ir::{Bits, Footprint, Lookout, Reach, Vector, VectorOperation};
use super::target::Guest;
use crate::hart::vector::Vtype;
use crate::interpreter::Op;
use crate::interpreter::vector::Group;
use crate::interpreter::vector::agnostic::Policy;
use crate::probe::Rules;

pub fn of(vector: &Vector, op: &Op, rules: Rules, guest: &Guest) -> Option<Footprint> {
    let (vtype, form, flow) = (vector.vtype, op.row.form, op.row.flow);
    let policy = Policy::of(op, vtype);
    if flow == Flow::Compress || policy.is_some_and(|it| it.has_agnostic_masked_lanes) && flow != Flow::Reduce {
        return None;
    }
    let access = match vector.operation {
        _ if !matches!(flow, Flow::Load | Flow::Store) => None,
        VectorOperation::Access { base, is_store, lanes, .. } if !op.masked => {
            let shown_marks =
                if is_store { rules.shown_to_stores | rules.removed_by_stores } else { rules.shown_to_loads };
            let removal = is_store.then_some([rules.removed_by_stores, rules.shown_to_stores | rules.guards_removal]);
            Some(Lookout { base, is_store, element_bytes: lanes.lane_bytes, shown_marks, removal })
        }
        _ => return None,
    };
    let (vlmax, reach) = (vtype.vlmax(guest.vlenb), |operand, register| reach(operand, register, vtype, guest));
    let data = reach(form.rd, op.rd);
    let mut table = reach(form.rs2, op.rs2);
    let mut kept =
        data.filter(|_| flow == Flow::Store || op.masked && flow != Flow::Reduce || op.row.effects.reads_destination);
    let of_lanes = |reach: Reach, lanes: usize| Reach { bits: Bits::Fixed(reach.bits_for(lanes.min(vlmax))), ..reach };
    let immediate = (form.immediate != Immediate::None).then_some(op.immediate as usize);
    if let Opcode::Vector(opcode::Vector::Permute(permute)) = op.row.opcode {
        match permute {
            Permute::Vslideup => kept = kept.or(data.map(|data| immediate.map_or(data, |by| of_lanes(data, by)))),
            Permute::Vslidedown | Permute::Vrgatherei16 => table = table.map(|table| of_lanes(table, vlmax)),
            Permute::Vrgather => table = table.map(|table| of_lanes(table, immediate.map_or(vlmax, |lane| lane + 1))),
            Permute::Vslide1up
            | Permute::Vslide1down
            | Permute::Vcompress
            | Permute::VmvToScalar
            | Permute::VmvFromScalar
            | Permute::VmvWhole => {}
        }
    }
    let mask = reach(Operand::Mask, 0).filter(|_| op.reads_v0());
    Some(Footprint {
        sources: [kept, table, reach(form.rs1, op.rs1), mask].into_iter().flatten().collect(),
        result: data.filter(|_| flow != Flow::Store),
        has_agnostic_tail: policy.is_some_and(|policy| policy.has_agnostic_tail),
        vlmax,
        access,
    })
}

fn reach(operand: Operand, first: u8, vtype: Vtype, guest: &Guest) -> Option<Reach> {
    let (group, register_bits) = (Group::of(operand, first, 1, vtype)?, 8 * guest.vlenb);
    let lane_bits = 1 << (group.eew + 3);
    let bits = match operand {
        Operand::Whole(..) => Bits::Fixed(usize::from(group.registers()) * register_bits),
        Operand::First(_) => Bits::Fixed(lane_bits),
        _ => Bits::PerLane(lane_bits),
    };
    Some(Reach { first, registers: group.registers(), register_bits, bits })
}
