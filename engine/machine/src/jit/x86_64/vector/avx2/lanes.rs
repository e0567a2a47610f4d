//! Emits the loop that runs a lane-wise instruction a chunk at a time.
//!
//! `ecx` is the chunk's first lane, and `edx` counts the lanes that are left. A *whole* chunk, whose lanes are all
//! active, takes a short body. A *partial* one takes a body that keeps the inactive lanes, with a bit in `esi` for each
//! active one. For the length that an instruction is expected to have, the loop is unrolled.

use dynasmrt::DynamicLabel;

use super::chunk::{A, ACTIVE, B, Chunk, D, SCALAR, T, U, XMM_BYTES, broadcast};
use super::formulas;
use crate::jit::plan::ir::Lanewise;
use crate::jit::x86_64::assembler::Assembler;
use crate::jit::x86_64::vector::VL;

/// The results of unrolled chunks wait in these registers, so that one test for NaNs serves several.
const HELD_RESULTS: [u8; 4] = [T, U, ACTIVE, A];
/// A loop with more chunks than this is not unrolled.
const MAX_UNROLLED_CHUNKS: i32 = 8;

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
    pub fn new(plan: Lanewise, fallback: DynamicLabel, done: DynamicLabel) -> Self {
        Self { plan, chunk: Chunk::new(plan.lane_bytes, plan.capacity), fallback, done }
    }

    /// Whether every chunk is partial, because a mask is read or written.
    fn works_on_masks(&self) -> bool {
        self.plan.is_masked || self.plan.result.is_mask()
    }

    /// The number of lanes for which the loop is unrolled, if it is.
    fn unrolled_length(&self) -> Option<i32> {
        let (length, lanes) = (self.plan.length.unwrap_or(self.plan.capacity) as i32, self.chunk.lanes());
        (!self.works_on_masks() && length % lanes == 0 && length <= MAX_UNROLLED_CHUNKS * lanes).then_some(length)
    }

    fn load_length_into_edx(&self, asm: &mut Assembler) {
        match self.plan.length {
            Some(length) => emit!(asm; mov edx, length as i32),
            None => emit!(asm; mov edx, [rbx + VL]),
        }
    }

    /// With the address of the first lane in `rdi`, puts that of the last byte that the loop may touch in `rdx`. A
    /// partial chunk is read whole, and its inactive lanes are written back as they were.
    pub fn find_last_byte(&self, asm: &mut Assembler) {
        let (lanes, lane_bytes) = (self.chunk.lanes(), self.chunk.lane_bytes);
        if let Some(length) = self.unrolled_length() {
            emit!(asm; lea rdx, [rdi + length * lane_bytes as i32 - 1]);
        } else {
            self.load_length_into_edx(asm);
            emit!(asm; add edx, lanes - 1; and edx, -lanes);
            emit!(asm; shl edx, lane_bytes.ilog2() as i8; lea rdx, [rdi + rdx - 1]);
        }
    }

    /// Emits the loop, and the label `done` after it. A scalar operand is in the lowest lane of `SCALAR`.
    pub fn emit(self, asm: &mut Assembler) {
        if self.plan.scalar.is_some() {
            broadcast(asm, SCALAR, self.plan.lane_bytes);
        }
        emit!(asm; mov rax, [rbp + context!(vector_registers)]);
        match self.unrolled_length() {
            None => self.rolled(asm),
            Some(length) => {
                if self.plan.length.is_none() {
                    let shorter = asm.cold(move |asm| {
                        self.rolled(asm);
                        emit!(asm; jmp =>self.done);
                    });
                    emit!(asm; cmp DWORD [rbx + VL], length; jne =>shorter);
                }
                self.unrolled(asm, length);
            }
        }
        emit!(asm; =>self.done);
    }

    fn rolled(self, asm: &mut Assembler) {
        let (lanes, again) = (self.chunk.lanes(), asm.label());
        self.load_length_into_edx(asm);
        emit!(asm; xor ecx, ecx);
        if self.works_on_masks() {
            emit!(asm; test edx, edx; jz =>self.done; =>again);
            self.partial_chunk(asm);
            emit!(asm; add ecx, lanes; sub edx, lanes; ja =>again);
            return;
        }
        let remainder = asm.label();
        emit!(asm; sub edx, lanes; jb =>remainder; =>again);
        self.whole_chunk(asm);
        let tail = asm.cold(move |asm| {
            self.partial_chunk(asm);
            emit!(asm; jmp =>self.done);
        });
        emit!(asm; add ecx, lanes; sub edx, lanes; jae =>again; =>remainder; add edx, lanes; jnz =>tail);
    }

    /// Emits the chunks in batches. A batch is stored only when all of it is known to be right, so the fallback starts
    /// at its first lane.
    fn unrolled(self, asm: &mut Assembler, length: i32) {
        let tests_nans = self.plan.formula.is_float_arithmetic();
        let first_lanes: Vec<i32> = (0..length).step_by(self.chunk.lanes() as usize).collect();
        for batch in first_lanes.chunks(if tests_nans { HELD_RESULTS.len() } else { 1 }) {
            let (first_lane, held) = (batch[0], &HELD_RESULTS[HELD_RESULTS.len() - batch.len()..]);
            let fallback = asm.cold(move |asm| emit!(asm; mov ecx, first_lane; jmp =>self.fallback));
            for (&lane, &to) in batch.iter().zip(held) {
                let chunk = self.chunk.at_lane(lane);
                self.load_operands(asm, chunk);
                formulas::emit(asm, self.plan.formula, chunk, fallback);
                if to != A {
                    emit_wide!(asm, chunk, vmovdqa to, A);
                }
            }
            if tests_nans {
                self.test_results(asm, held, fallback);
            }
            // No float arithmetic narrows, so the batch is then the one chunk in `A`.
            if self.narrows() {
                self.chunk.narrow(asm);
            }
            for (&lane, &from) in batch.iter().zip(held) {
                self.chunk.at_lane(lane).store(asm, from, self.plan.result);
            }
        }
    }

    fn whole_chunk(&self, asm: &mut Assembler) {
        self.load_operands(asm, self.chunk);
        self.compute(asm);
        if self.narrows() {
            self.chunk.narrow(asm);
        }
        self.chunk.store(asm, A, self.plan.result);
    }

    fn partial_chunk(&self, asm: &mut Assembler) {
        let (chunk, result, raises_flags) = (self.chunk, self.plan.result, self.plan.formula.raises_flags());
        self.load_operands(asm, chunk);
        if raises_flags {
            self.find_active_bits(asm);
            chunk.expand_mask_bits(asm, ACTIVE);
            self.neutralize_inactive_lanes(asm);
        }
        self.compute(asm);
        if !raises_flags || result.is_mask() {
            self.find_active_bits(asm);
        }
        if result.is_mask() {
            return chunk.store_mask_bits(asm, result);
        }
        let mut result_chunk = chunk;
        if self.narrows() {
            chunk.narrow(asm);
            result_chunk = Chunk { lane_bytes: result.bytes, bytes: XMM_BYTES, ..chunk };
        }
        if !raises_flags {
            result_chunk.expand_mask_bits(asm, ACTIVE);
        }
        result_chunk.load(asm, D, result);
        emit_wide!(asm, result_chunk, vpblendvb A, D, A, ACTIVE);
        chunk.store(asm, A, result);
    }

    /// Whether the result's lanes are half as wide as those that the formula works in.
    fn narrows(&self) -> bool {
        self.plan.result.bytes < self.chunk.lane_bytes
    }

    fn load_operands(&self, asm: &mut Assembler, chunk: Chunk) {
        let old_result = self.plan.accumulates.then_some(self.plan.result);
        for (to, operand) in [(A, self.plan.first), (B, self.plan.second), (D, old_result)] {
            if let Some(lanes) = operand {
                chunk.load(asm, to, lanes);
            }
        }
        if self.plan.scalar.is_some() {
            emit_wide!(asm, chunk, vmovdqa B, SCALAR);
        }
    }

    fn compute(&self, asm: &mut Assembler) {
        formulas::emit(asm, self.plan.formula, self.chunk, self.fallback);
        if self.plan.formula.is_float_arithmetic() {
            self.test_results(asm, &[A], self.fallback);
        }
    }

    /// Jumps if float arithmetic has given a result that is not the code's to store.
    fn test_results(&self, asm: &mut Assembler, results: &[u8], fallback: DynamicLabel) {
        if self.plan.tests_finite {
            self.chunk.jump_unless_finite(asm, results, fallback);
        } else {
            self.chunk.jump_if_nan(asm, results, fallback);
        }
    }

    /// Sets a bit of `esi` for each lane of the chunk that is below the length and is not masked off.
    fn find_active_bits(&self, asm: &mut Assembler) {
        if self.plan.is_masked {
            self.chunk.load_mask_bits(asm);
        } else {
            emit!(asm; mov esi, -1);
        }
        let lanes = self.chunk.lanes();
        emit!(asm; cmp edx, lanes; jae >within_length; bzhi esi, esi, edx; within_length:);
        if lanes < 32 {
            emit!(asm; and esi, (1 << lanes) - 1);
        }
    }

    /// Sets the operands' inactive lanes to 1.0, for which no formula raises a flag.
    fn neutralize_inactive_lanes(&self, asm: &mut Assembler) {
        let (chunk, plan) = (self.chunk, &self.plan);
        let one = if chunk.lane_bytes == 4 { 1f32.to_bits().into() } else { 1f64.to_bits() };
        let ones = asm.splat(chunk.lane_bytes, one);
        emit_wide!(asm, chunk, vmovdqu T; [=>ones]);
        let has_second = plan.second.is_some() || plan.scalar.is_some();
        for (register, is_used) in [(A, plan.first.is_some()), (B, has_second), (D, plan.accumulates)] {
            if is_used {
                emit_wide!(asm, chunk, vpblendvb register, T, register, ACTIVE);
            }
        }
    }
}
