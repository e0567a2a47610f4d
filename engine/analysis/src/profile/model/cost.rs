//! Works out what one instruction does and takes, from its row and its operands. It must not know any core's state.

use kscript_isa::{Flow, Linkage, Opcode, Operand, Xlen};

use kscript_machine::observe::{Op, View};
use rustc_hash::FxHashSet;

use super::timing::Timing;
use crate::guest::opcodes::is_fault_only_first;
use crate::guest::registers::writes_stack_pointer;
use crate::profile::sites::{Class, Cost};

/// The facts about the device and its program that do not change during a run.
#[derive(Clone)]
pub(in crate::profile) struct Device {
    pub timing: Timing,
    pub core_count: u64,
    /// The addresses at which the program's functions are entered.
    pub entries: FxHashSet<u64>,
}

impl Device {
    /// Returns the cost of an instruction. That of a vector one also needs [`Self::fit_vector_cost`].
    pub fn cost_of(&self, op: &Op, xlen: Xlen) -> Cost {
        let row = op.row;
        if op.is_opaque() {
            return Cost::plain(self.timing.scalar_cycles * self.timing.weight(&[Timing::CUSTOM]));
        }
        let class = self.class_of(op, xlen);
        let weight = self.timing.weight(&row.names());
        let is_float = row.floats.source.is_some();
        // A vector instruction's weight counts on the vector pipe.
        let issue_weight = if class == Class::Vector { 1 } else { weight };
        Cost {
            class,
            flow: row.flow,
            loads: row.effects.reads_memory,
            stores: row.effects.writes_memory,
            is_awaited: matches!(row.form.rd, Operand::X | Operand::F),
            is_fault_only_first: is_fault_only_first(row),
            lane_flops: if is_float { row.effects.operations } else { 0 },
            lane_integer_ops: if class == Class::Vector && !is_float { row.effects.operations } else { 0 },
            lane_bytes: row.form.bytes,
            weight,
            linkage: op.linkage(),
            ..Cost::plain(self.timing.scalar_cycles * issue_weight)
        }
    }

    fn class_of(&self, op: &Op, xlen: Xlen) -> Class {
        let row = op.row;
        let target = xlen.unsigned(op.pc.wrapping_add(op.immediate()));
        let has_flops = row.floats.source.is_some() && row.effects.operations > 0;
        match row.opcode {
            Opcode::Vector(_) => Class::Vector,
            Opcode::Load(_) | Opcode::Store(_) | Opcode::Atomic(_) => Class::Scalar,
            Opcode::Float(..) if has_flops => Class::Scalar,
            Opcode::Jal if op.linkage() == Linkage::NONE && !self.entries.contains(&target) => Class::Plain,
            Opcode::Jal | Opcode::Jalr => Class::Jump,
            Opcode::Integer(_) | Opcode::Float(..) | Opcode::Csr(_) | Opcode::Configure(_) => {
                if writes_stack_pointer(op) { Class::WritesStackPointer } else { Class::Plain }
            }
            Opcode::Branch(_) | Opcode::Fence(_) | Opcode::System(_) => Class::Plain,
        }
    }

    /// Completes the cost of a vector instruction for the present `vtype` and `vl`.
    #[inline(never)]
    pub fn fit_vector_cost(&self, cost: &mut Cost, view: &View) {
        let Some(operands) = view.operands() else { return };
        cost.configuration = view.configuration();
        let form = &view.op.row.form;
        let is_access = cost.loads || cost.stores;
        let fields = usize::from(form.fields);
        // Whole-register instructions, accesses to masks, and moves of element 0 ignore `vl`.
        let (lanes, vlmax) = match (form.rd, form.rs2) {
            (Operand::Whole(..), _) => (operands.rd.count, 0),
            (Operand::Mask, _) if is_access => (operands.rd.count, 0),
            (Operand::First(_), _) | (_, Operand::First(_)) if cost.flow == Flow::Copy => (1, 0),
            _ => (view.vl(), view.vlmax()),
        };
        let is_strided_or_indexed = is_access && form.rs2 != Operand::None;
        let passes = if is_strided_or_indexed {
            ((lanes * fields) as u64).div_ceil(self.timing.strided_lanes)
        } else {
            let bits =
                [operands.rd, operands.rs1, operands.rs2].map(|operand| operand.count.min(lanes) * operand.width);
            let widest = bits.into_iter().max().unwrap_or(0) * fields;
            (widest as u64).div_ceil(self.timing.vector_lanes * Timing::LANE_BITS)
        };
        cost.lane_bytes = if is_access { (operands.rd.width / 8 * fields) as u8 } else { 0 };
        cost.lanes = lanes as u32;
        cost.vlmax = vlmax as u32;
        cost.vector_cycles = self.timing.vector_startup + cost.weight * passes;
    }
}
