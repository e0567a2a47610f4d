//! Emits unmasked reductions of floats.
//!
//! The value so far is in `xmm0`, `rcx` points to the next lane, and `edx` counts the lanes that are left. Nothing is
//! stored until the end, so with a NaN the fallback can start again from the first lane.

use dynasmrt::DynamicLabel;

use super::chunk::{self, A, Chunk, T, YMM_BYTES};
use crate::jit::plan::ir::{FloatReduction, Precision, Reduction};
use crate::jit::x86_64::assembler::Assembler;
use crate::jit::x86_64::float;
use crate::jit::x86_64::vector::VL;

/// The orders for `vpermq` and `vpshufd` that swap the two halves of four elements, and each pair of neighbours.
const SWAP_HALVES: u8 = 0x4e;
const SWAP_NEIGHBOURS: u8 = 0xb1;

/// Emits a reduction, and the label `done` after it.
pub fn reduce_floats(asm: &mut Assembler, reduce: &FloatReduction, fallback: DynamicLabel, done: DynamicLabel) {
    let (precision, lane_bytes) = (reduce.precision, reduce.precision.bytes());
    emit!(asm
        ; mov edx, [rbx + VL]
        ; test edx, edx
        ; jz =>done
        ; mov rax, [rbp + context!(vector_registers)]
    );
    start(asm, reduce);
    let (next_lane, found) = (asm.label(), asm.label());
    if reduce.reduction != Reduction::Sum && reduce.vlmax * lane_bytes >= YMM_BYTES {
        emit!(asm; test edx, (YMM_BYTES / lane_bytes) as i32 - 1; jnz =>next_lane);
        extreme_of_whole_chunks(asm, reduce, fallback);
        // An extreme of zero may have the wrong sign, so that one is found again a lane at a time.
        emit!(asm; vpxor Rx(T), Rx(T), Rx(T));
        emit_float!(asm, precision, vucomiss / vucomisd Rx(A), Rx(T));
        emit!(asm; jne =>found; mov edx, [rbx + VL]);
        start(asm, reduce);
    }

    emit!(asm; =>next_lane);
    emit_float!(asm, precision, vmovss / vmovsd xmm1, [rcx]);
    match reduce.reduction {
        Reduction::Sum => emit_float!(asm, precision, vaddss / vaddsd xmm0, xmm0, xmm1),
        Reduction::Min => extreme_of_one_lane(asm, precision, false, fallback),
        Reduction::Max => extreme_of_one_lane(asm, precision, true, fallback),
    }
    emit!(asm; add rcx, lane_bytes as i32; dec edx; jnz =>next_lane);

    emit_float!(asm, precision, vucomiss / vucomisd xmm0, xmm0);
    emit!(asm; jp =>fallback);
    if reduce.tests_finite && reduce.reduction == Reduction::Sum {
        float::jump_unless_finite(asm, precision, A, fallback);
    }
    emit!(asm; =>found);
    emit_float!(asm, precision, vmovss / vmovsd[rax + reduce.result_offset], xmm0);
    emit!(asm; =>done);
}

/// Points `rcx` at the first lane, and loads the initial value.
fn start(asm: &mut Assembler, reduce: &FloatReduction) {
    emit!(asm; lea rcx, [rax + reduce.lanes_offset]);
    emit_float!(asm, reduce.precision, vmovss / vmovsd xmm0, [rax + reduce.initial_offset]);
}

/// Takes the lane in `xmm1` into the extreme. A new extreme is rare, so that case is a cold path.
fn extreme_of_one_lane(asm: &mut Assembler, precision: Precision, is_max: bool, fallback: DynamicLabel) {
    let taken = asm.label();
    let may_change = asm.cold(move |asm| {
        emit!(asm; jp =>fallback; je >equal; vmovaps xmm0, xmm1; jmp =>taken; equal:);
        // Equal numbers differ at most in the sign of a zero.
        if is_max {
            emit!(asm; vandps xmm0, xmm0, xmm1);
        } else {
            emit!(asm; vorps xmm0, xmm0, xmm1);
        }
        emit!(asm; jmp =>taken);
    });
    let (usually_greater, usually_less) = if is_max { (0, 1) } else { (1, 0) };
    emit_float!(asm, precision, vucomiss / vucomisd Rx(usually_greater), Rx(usually_less));
    emit!(asm; jbe =>may_change; =>taken);
}

/// Finds the extreme of lanes that fill whole chunks. It first keeps one for each position in a chunk, and then folds
/// those in halves.
fn extreme_of_whole_chunks(asm: &mut Assembler, reduce: &FloatReduction, fallback: DynamicLabel) {
    let chunk = Chunk::new(reduce.precision.bytes(), reduce.vlmax);
    let combine = |asm: &mut Assembler| {
        if reduce.reduction == Reduction::Max {
            emit_float!(asm, reduce.precision, vmaxps / vmaxpd Ry(A), Ry(A), Ry(T));
        } else {
            emit_float!(asm, reduce.precision, vminps / vminpd Ry(A), Ry(A), Ry(T));
        }
    };
    chunk::broadcast(asm, A, chunk.lane_bytes);
    emit!(asm; next_chunk:; vmovdqu Ry(T), YWORD [rcx]);
    chunk.jump_if_nan(asm, &[A, T], fallback);
    combine(asm);
    emit!(asm; add rcx, 32; sub edx, chunk.lanes(); jnz <next_chunk);

    emit!(asm; vpermq Ry(T), Ry(A), SWAP_HALVES as i8);
    combine(asm);
    emit!(asm; vpshufd Ry(T), Ry(A), SWAP_HALVES as i8);
    combine(asm);
    if reduce.precision == Precision::Single {
        emit!(asm; vpshufd Ry(T), Ry(A), SWAP_NEIGHBOURS as i8);
        combine(asm);
    }
}
