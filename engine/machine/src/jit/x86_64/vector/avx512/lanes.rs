//! Emits a lane-wise instruction: loads each chunk's operands, has its formula computed, and stores its result.
//!
//! A formula finds its operands in `A`, `B` and `D`. It leaves its result in `A`, or in `FOUND` if that is a mask.

use dynasmrt::DynamicLabel;

use super::chunk::{A, ACTIVE, B, Chunk, D, FOUND};
use super::encoding::{Mask, VCVT_WIDER, VPBROADCAST, VPMOV};
use super::{floats, integers, tables};
use crate::jit::plan::ir::{Formula, Lanes, Lanewise, Location, Pick};
use crate::jit::x86_64::assembler::{Assembler, RDI, RSI};
use crate::jit::x86_64::vector::{SCALAR, VL};

/// The width in which the host computes a formula, which is more than the operands' where it lacks an instruction.
fn working_bytes(plan: &Lanewise) -> usize {
    if plan.formula.raises_flags() {
        plan.lane_bytes.max(4)
    } else {
        integers::working_bytes(plan.formula, plan.lane_bytes)
    }
}

pub fn can_compute(plan: &Lanewise) -> bool {
    let working = working_bytes(plan);
    let is_in_reach = working <= 8 && (plan.result.is_mask() || working <= 2 * plan.result.bytes);
    is_in_reach
        && match plan.formula {
            Formula::Pick { table, lane } => tables::can_pick(table, lane, plan),
            Formula::Rotate { .. } => working >= 4,
            // Rounding a sum of products to a single and then to a half would round it twice.
            Formula::FloatMultiplyAccumulate(_) | Formula::FloatMultiplyAdd(_) => working == plan.lane_bytes,
            _ => true,
        }
}

/// The loop of one instruction.
#[derive(Clone, Copy)]
pub struct LaneLoop {
    plan: Lanewise,
    chunk: Chunk,
    /// The code goes here to have the lanes from `ecx` on computed some other way.
    fallback: DynamicLabel,
    /// This label follows the loop, and the fallback comes back to it.
    done: DynamicLabel,
}

impl LaneLoop {
    pub fn new(plan: Lanewise, vlenb: usize, fallback: DynamicLabel, done: DynamicLabel) -> Self {
        let stored_bytes = if plan.result.is_mask() { plan.lane_bytes } else { plan.result.bytes };
        Self { plan, chunk: Chunk::new(plan.capacity, stored_bytes, working_bytes(&plan), vlenb), fallback, done }
    }

    /// With the address of the first lane in `rdi`, puts that of the last byte in `rdx`.
    pub fn find_last_byte(&self, asm: &mut Assembler) {
        match self.plan.length {
            Some(length) => emit!(asm; lea rdx, [rdi + (length * self.plan.lane_bytes) as i32 - 1]),
            None => {
                emit!(asm; mov edx, [rbx + VL]; shl edx, self.plan.lane_bytes.ilog2() as i8; lea rdx, [rdi + rdx - 1])
            }
        }
    }

    /// Emits the loop, and the label `done` after it. A scalar operand is in the lowest lane of `SCALAR`.
    pub fn emit(self, asm: &mut Assembler) {
        let (plan, chunk) = (self.plan, self.chunk);
        emit!(asm; mov rax, [rbp + context!(vector_registers)]);
        if let Some(scalar) = plan.scalar {
            let width = if scalar.is_float() { scalar.bytes } else { chunk.lane_bytes };
            chunk.at_width(width).op(VPBROADCAST).unary(asm, SCALAR, SCALAR);
        }
        match plan.formula {
            Formula::Pick { table, lane } => tables::prepare_pick(asm, chunk, table, lane),
            Formula::CountEarlier { .. } => emit!(asm; xor edi, edi),
            formula if formula.rounds_integers() => {
                let fallback = asm.cold(move |asm| emit!(asm; xor ecx, ecx; jmp =>self.fallback));
                integers::prepare_rounding(asm, chunk, fallback);
            }
            _ => {}
        }
        chunk.each(asm, plan.length, self.done, move |asm, chunk| self.body(asm, chunk));
    }

    fn body(&self, asm: &mut Assembler, chunk: Chunk) {
        let plan = &self.plan;
        let needs_bits = plan.result.is_mask() || matches!(plan.formula, Formula::CountEarlier { .. });
        let mut chunk = match needs_bits {
            true => chunk.activate(asm, plan.is_masked.then_some(0)),
            false => chunk.activate_if_needed(asm, plan.is_masked),
        };
        self.load_operands(asm, chunk);
        let result_chunk = |chunk: Chunk| chunk.at_width(plan.result.bytes);
        match plan.formula {
            Formula::Pick { table, lane } => {
                tables::pick(asm, chunk, table, lane);
                if lane == Pick::SlideUp {
                    chunk.active = ACTIVE;
                }
            }
            Formula::CountEarlier { mask } => tables::count_earlier(asm, chunk, mask),
            formula if formula.raises_flags() => {
                let fallback = chunk.with_lane_in_ecx(asm, self.fallback);
                floats::emit(asm, plan, chunk, fallback);
            }
            _ => integers::emit(asm, plan, chunk),
        }
        if plan.result.is_mask() {
            return store_mask_bits(asm, chunk, plan.result);
        }
        if plan.result.bytes < chunk.lane_bytes && !plan.result.is_float() {
            chunk.op(VPMOV).unary(asm, A, A);
        }
        result_chunk(chunk).store(asm, A, plan.result);
    }

    fn load_operands(&self, asm: &mut Assembler, chunk: Chunk) {
        let plan = &self.plan;
        for (to, operand) in [(A, plan.first), (B, plan.second), (D, plan.accumulates.then_some(plan.result))] {
            match operand {
                Some(lanes) if lanes.is_float() && lanes.bytes < chunk.lane_bytes => {
                    chunk.active_op(VCVT_WIDER).unary(asm, to, chunk.address(lanes));
                }
                Some(lanes) => chunk.load(asm, to, lanes),
                None => {}
            }
        }
        match plan.scalar {
            Some(scalar) if scalar.is_float() && scalar.bytes < chunk.lane_bytes => {
                chunk.active_op(VCVT_WIDER).unary(asm, B, SCALAR);
            }
            Some(_) => chunk.copy(asm, B, SCALAR),
            None => {}
        }
    }
}

/// Sets the chunk's bits of a mask from `FOUND`, but only those that are set in `rsi`.
fn store_mask_bits(asm: &mut Assembler, chunk: Chunk, mask: Lanes) {
    let Location::Registers(offset) = mask.location else { unreachable!("a mask is computed only in registers") };
    debug_assert!(chunk.active != Mask::ALL);
    FOUND.get(asm, RDI);
    let update = |asm: &mut Assembler, offset: i32| emit!(asm; andn rsi, rsi, [rax + offset]; or rsi, rdi; mov [rax + offset], rsi);
    match chunk.place {
        Some((lane, _)) => {
            if lane % 64 != 0 {
                for register in [RSI, RDI] {
                    emit!(asm; shl Rq(register), (lane % 64) as i8);
                }
            }
            update(asm, offset + (lane / 64 * 8) as i32);
        }
        None => {
            emit!(asm; shlx rsi, rsi, rcx; shlx rdi, rdi, rcx);
            if chunk.capacity <= 64 {
                return update(asm, offset);
            }
            emit!(asm; push rax; push rcx; shr ecx, 6; lea rax, [rax + rcx * 8]);
            update(asm, offset);
            emit!(asm; pop rcx; pop rax);
        }
    }
}
