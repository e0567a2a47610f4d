//! Emits a `vsetvli` or a `vsetivli`. It uses only `rax` and `rcx` for scratch, and leaves `vl` in `rax`.

use super::{VL, VTYPE};
use crate::jit::plan::ir::{Configure, RequestedLength};
use crate::jit::x86_64::assembler::{Assembler, RAX, RCX};
use crate::jit::x86_64::registers::Registers;

pub fn configure(asm: &mut Assembler, registers: &Registers, configure: &Configure) {
    match configure.request {
        RequestedLength::Constant(vl) => asm.load_immediate(RAX, vl as u64),
        RequestedLength::Unchanged => {
            emit!(asm; mov rcx, [rbx + VL]);
            grant(asm, configure, RCX);
        }
        RequestedLength::Register(rs1) => {
            let request = registers.read_x(asm, rs1, RCX);
            grant(asm, configure, request);
        }
    }
    emit!(asm; mov [rbx + VL], rax);
    emit!(asm; mov WORD [rbx + VTYPE], configure.vtype.code() as i16);
    if configure.clears_vstart {
        emit!(asm; mov QWORD [rbx + core_field!(v.vstart)], 0);
    }
    registers.write_x(asm, configure.rd, RAX);
}

/// Puts in `rax` the length that is granted for the request in a host register.
fn grant(asm: &mut Assembler, configure: &Configure, request: u8) {
    let (vlmax, granted, halves) = (configure.vlmax as i32, asm.label(), configure.halves_choice);
    if (configure.notes_choice || halves) && vlmax > 2 {
        let has_choice = asm.cold(move |asm| {
            emit!(asm; mov BYTE [rbp + context!(had_vl_choice)], 1);
            if halves {
                emit!(asm; lea eax, [Rq(request) + 1]; shr eax, 1);
            } else {
                emit!(asm; mov eax, vlmax);
            }
            emit!(asm; jmp =>granted);
        });
        // The requests that leave a choice are those from one more than VLMAX to two less than twice that.
        emit!(asm; lea rax, [Rq(request) - vlmax - 1]; cmp rax, vlmax - 2; jb =>has_choice);
    }
    emit!(asm; mov eax, vlmax; cmp rax, Rq(request); cmova rax, Rq(request); =>granted);
}
