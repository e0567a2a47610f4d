//! Emits the reductions of integers. `D` gathers a value for each position in a chunk, and is then folded in halves.

use super::chunk::{A, Chunk, D, T, XMM_BYTES};
use super::encoding::{Evex, LOAD, VEXTRACTI32X4, VEXTRACTI64X4};
use super::integers::instruction_of;
use crate::jit::plan::ir::{Formula, IntegerReduction};
use crate::jit::x86_64::assembler::Assembler;
use crate::jit::x86_64::vector::VL;

/// The value that leaves any other as it is.
fn identity(formula: Formula, bytes: usize) -> u64 {
    let sign = 1 << (8 * bytes - 1);
    match formula {
        Formula::And | Formula::Min { is_signed: false } => u64::MAX,
        Formula::Min { is_signed: true } => sign - 1,
        Formula::Max { is_signed: true } => sign,
        _ => 0,
    }
}

pub fn reduce_integers(asm: &mut Assembler, plan: IntegerReduction, vl: Option<usize>, vlenb: usize) {
    let (width, family) = (plan.result_bytes, instruction_of(plan.formula).expect("a reduction has such a formula"));
    let (chunk, gathered, done) = (Chunk::new(plan.vlmax, plan.lanes.bytes, width, vlenb), asm.label(), asm.label());
    match vl {
        Some(0) => return,
        Some(_) => {}
        None => emit!(asm; cmp DWORD [rbx + VL], 0; je =>done),
    }
    let identity = chunk.splat(asm, identity(plan.formula, width));
    emit!(asm; mov rax, [rbp + context!(vector_registers)]);
    chunk.copy(asm, D, identity);
    chunk.each(asm, vl, gathered, move |asm, chunk| {
        let chunk = chunk.activate_if_needed(asm, plan.is_masked);
        chunk.load(asm, A, plan.lanes);
        chunk.op(family).binary(asm, A, D, A);
        chunk.op(LOAD).merging(chunk.active).unary(asm, D, A);
    });

    let combine =
        |asm: &mut Assembler, size: usize| Evex::new(family.of(width), size.max(XMM_BYTES)).binary(asm, D, D, T);
    let mut size = chunk.size();
    while size > width {
        match size {
            64 => Evex::new(VEXTRACTI64X4, size).with(1).unary(asm, D, T),
            32 => Evex::new(VEXTRACTI32X4, size).with(1).unary(asm, D, T),
            _ => emit!(asm; vpsrldq Rx(T), Rx(D), size as i8 / 2),
        }
        size /= 2;
        combine(asm, size);
    }
    let (initial, result) = (plan.initial_offset, plan.result_offset);
    match width {
        1 => emit!(asm; movzx ecx, BYTE [rax + initial]),
        2 => emit!(asm; movzx ecx, WORD [rax + initial]),
        4 => emit!(asm; mov ecx, [rax + initial]),
        _ => emit!(asm; mov rcx, [rax + initial]),
    }
    emit!(asm; vmovq Rx(T), rcx);
    combine(asm, XMM_BYTES);
    emit!(asm; vmovq rcx, Rx(D));
    crate::jit::x86_64::vector::scalars::store_rcx(asm, result, width);
    emit!(asm; =>done);
}
