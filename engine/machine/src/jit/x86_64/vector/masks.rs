//! Emits the instructions on masks, a word of 64 lanes at a time, in integer registers.
//!
//! `rax` points to the word in the guest's first vector register, and `edx` counts the lanes that are left. `rsi` has the
//! word's active lanes, and `rdi` what the instruction keeps from one word to the next.

use super::VL;
use crate::jit::plan::ir::{Logic, MaskOperation, Masks};
use crate::jit::x86_64::assembler::{Assembler, RDI};
use crate::jit::x86_64::registers::Registers;

pub fn emit(asm: &mut Assembler, registers: &Registers, plan: Masks) {
    let (again, done, offset) = (asm.label(), asm.label(), plan.offset);
    match plan.operation {
        MaskOperation::Combine { .. } => {}
        MaskOperation::Count { .. } => emit!(asm; xor edi, edi),
        MaskOperation::FindFirst { .. } | MaskOperation::AroundFirst { .. } => emit!(asm; mov rdi, -1),
    }
    emit!(asm; mov rax, [rbp + context!(vector_registers)]; mov edx, [rbx + VL]; =>again);
    if plan.is_masked {
        emit!(asm; mov rsi, [rax]);
    } else {
        emit!(asm; mov rsi, -1);
    }
    // The instruction reads only the lowest byte of its count.
    if plan.vlmax < 256 {
        emit!(asm; bzhi rsi, rsi, rdx);
    } else {
        emit!(asm; cmp edx, 64; jae >within_length; bzhi rsi, rsi, rdx; within_length:);
    }
    emit!(asm; mov rcx, [rax + offset]);
    match plan.operation {
        MaskOperation::Combine { logic, negates_other, negates_result, other, result } => {
            emit!(asm; mov rdi, [rax + other]);
            if negates_other {
                emit!(asm; not rdi);
            }
            match logic {
                Logic::And => emit!(asm; and rcx, rdi),
                Logic::Or => emit!(asm; or rcx, rdi),
                Logic::Xor => emit!(asm; xor rcx, rdi),
            }
            if negates_result {
                emit!(asm; not rcx);
            }
            store_active_bits(asm, result);
        }
        MaskOperation::Count { .. } => emit!(asm; and rcx, rsi; popcnt rcx, rcx; add edi, ecx),
        MaskOperation::FindFirst { .. } => emit!(asm
            ; and rcx, rsi
            ; jz >none_set
            ; tzcnt rdi, rcx
            ; add edi, [rbx + VL]
            ; sub edi, edx
            ; jmp =>done
            ; none_set:
        ),
        MaskOperation::AroundFirst { sets_earlier, sets_first, result } => {
            // `rdi` is all ones until a word has had a lane set.
            emit!(asm; and rcx, rsi; push rcx);
            match (sets_earlier, sets_first) {
                (true, true) => emit!(asm; blsmsk rcx, rcx),
                (true, false) => emit!(asm; blsi rcx, rcx; dec rcx),
                (false, _) => emit!(asm; blsi rcx, rcx),
            }
            emit!(asm; and rcx, rdi);
            store_active_bits(asm, result);
            emit!(asm; pop rcx; cmp rcx, 1; sbb rcx, rcx; and rdi, rcx);
        }
    }
    if plan.vlmax > 64 {
        emit!(asm; add rax, 8; sub edx, 64; ja =>again);
    }
    emit!(asm; =>done);
    if let MaskOperation::Count { rd } | MaskOperation::FindFirst { rd } = plan.operation {
        registers.write_x(asm, rd, RDI);
    }
}

/// Copies the active bits of `rcx` to a mask's word.
fn store_active_bits(asm: &mut Assembler, result: i32) {
    emit!(asm; xor rcx, [rax + result]; and rcx, rsi; xor [rax + result], rcx);
}
