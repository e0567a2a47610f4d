//! Emits the steps that write a journal. Only a preview overwrites `rdx`.

use super::assembler::{Assembler, RAX};
use super::registers::Registers;
use super::short::{self, Size};
use super::{stubs, vector};
use crate::base::Xlen;
use crate::jit::plan::ir::{Journal, Note, Position};

pub fn emit(asm: &mut Assembler, registers: &Registers, step: &Journal, position: Position) {
    let end = context!(journal_end);
    match *step {
        Journal::StopIfFull => {
            let full = asm.cold(move |asm| {
                asm.load_immediate(RAX, position.pc);
                emit!(asm; jmp ->stop);
            });
            emit!(asm; mov rax, [rbp + end]; cmp rax, [rbp + context!(journal_limit)]; jae =>full);
        }
        Journal::Begin { number, words } => {
            emit!(asm; mov rax, [rbp + end]; mov QWORD [rax], number as i32; add rax, 8 + 8 * words as i32);
            emit!(asm; mov [rbp + end], rax);
        }
        Journal::Write { note, from_end } => {
            let value = load(asm, registers, note);
            emit!(asm; mov rcx, [rbp + end]; mov [rcx - 8 * from_end as i32], Rq(value));
        }
        Journal::Preview(ref call) => stubs::call_probe(asm, context!(preview), call),
    }
}

/// Returns a host register with a note's value.
fn load(asm: &mut Assembler, registers: &Registers, note: Note) -> u8 {
    match note {
        Note::Address { base, offset: 0 } => return registers.read_address(asm, base),
        Note::Address { base, offset } => {
            let base = registers.read_x(asm, base, RAX);
            short::sum(asm, if registers.xlen() == Xlen::Rv32 { Size::Dword } else { Size::Qword }, RAX, base, offset);
        }
        Note::Configuration => vector::load_configuration(asm),
        Note::VectorLength => emit!(asm; mov rax, [rbx + vector::VL]),
    }
    RAX
}
