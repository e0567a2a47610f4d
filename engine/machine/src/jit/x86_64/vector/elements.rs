//! Emits any vector load or store, an element at a time, each with its own TLB lookup.
//!
//! `esi` is the lane, and `rdi` its address in the guest and then on the host.

use dynasmrt::DynamicLabel;

use super::VL;
use crate::base::Xlen;
use crate::jit::plan::ir::{Elements, Spacing};
use crate::jit::x86_64::access;
use crate::jit::x86_64::assembler::{Assembler, RCX, RDI};
use crate::jit::x86_64::registers::Registers;

/// Emits the access, and the label `done` after it. After a TLB miss, it goes to `fallback` with the lane in `ecx`.
pub fn emit(asm: &mut Assembler, registers: &Registers, plan: Elements, fallback: DynamicLabel, done: DynamicLabel) {
    let (again, next, width) = (asm.label(), asm.label(), plan.element_bytes);
    let segment_bytes = (plan.fields * width) as i32;
    let missed = asm.cold(move |asm| emit!(asm; mov ecx, esi; jmp =>fallback));
    emit!(asm; xor esi, esi; cmp DWORD [rbx + VL], 0; je =>done; mov rax, [rbp + context!(vector_registers)]; =>again);
    if plan.is_masked {
        emit!(asm; mov ecx, esi; shr ecx, 6; mov rcx, [rax + rcx * 8]; bt rcx, rsi; jnc =>next);
    }
    match plan.spacing {
        Spacing::Adjacent | Spacing::MaskBytes => emit!(asm; imul edi, esi, segment_bytes),
        Spacing::Strided(stride) => {
            registers.load_x(asm, RDI, stride);
            emit!(asm; imul rdi, rsi);
        }
        Spacing::Indexed { offset, bytes: 1 } => emit!(asm; movzx edi, BYTE [rax + rsi + offset]),
        Spacing::Indexed { offset, bytes: 2 } => emit!(asm; movzx edi, WORD [rax + rsi * 2 + offset]),
        Spacing::Indexed { offset, bytes: 4 } => emit!(asm; mov edi, [rax + rsi * 4 + offset]),
        Spacing::Indexed { offset, .. } => emit!(asm; mov rdi, [rax + rsi * 8 + offset]),
    }
    let base = registers.read_x(asm, plan.base, RCX);
    match registers.xlen() {
        Xlen::Rv32 => emit!(asm; add edi, Rd(base)),
        Xlen::Rv64 => emit!(asm; add rdi, Rq(base)),
    }
    emit!(asm; lea rdx, [rdi + segment_bytes - 1]);
    access::find_addend_of_range(asm, RDI, plan.is_store, missed);
    for field in 0..plan.fields as i32 {
        move_element(asm, plan.is_store, width, plan.offset + field * plan.field_distance, field * width as i32);
    }
    emit!(asm; =>next; inc esi);
    if matches!(plan.spacing, Spacing::MaskBytes) {
        emit!(asm; lea ecx, [rsi * 8]; cmp ecx, [rbx + VL]);
    } else {
        emit!(asm; cmp esi, [rbx + VL]);
    }
    emit!(asm; jb =>again; =>done);
}

/// Moves the lane of the field at `lanes` in the vector registers, to or from an offset in its segment.
fn move_element(asm: &mut Assembler, is_store: bool, width: usize, lanes: i32, offset: i32) {
    match (is_store, width) {
        (false, 1) => emit!(asm; movzx ecx, BYTE [rdi + rdx + offset]; mov [rax + rsi + lanes], cl),
        (false, 2) => emit!(asm; movzx ecx, WORD [rdi + rdx + offset]; mov [rax + rsi * 2 + lanes], cx),
        (false, 4) => emit!(asm; mov ecx, [rdi + rdx + offset]; mov [rax + rsi * 4 + lanes], ecx),
        (false, _) => emit!(asm; mov rcx, [rdi + rdx + offset]; mov [rax + rsi * 8 + lanes], rcx),
        (true, 1) => emit!(asm; movzx ecx, BYTE [rax + rsi + lanes]; mov [rdi + rdx + offset], cl),
        (true, 2) => emit!(asm; movzx ecx, WORD [rax + rsi * 2 + lanes]; mov [rdi + rdx + offset], cx),
        (true, 4) => emit!(asm; mov ecx, [rax + rsi * 4 + lanes]; mov [rdi + rdx + offset], ecx),
        (true, _) => emit!(asm; mov rcx, [rax + rsi * 8 + lanes]; mov [rdi + rdx + offset], rcx),
    }
}
