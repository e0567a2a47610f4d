//! Emits the steps that write a journal. Only a preview overwrites `rdx`.

use kscript_isa::abi::SP;

use super::assembler::{Assembler, RAX};
use super::registers::Registers;
use super::short::{self, Arithmetic, Size};
use super::{stubs, vector};
use crate::base::Xlen;
use crate::jit::plan::ir::{Journal, Note, Position};
use crate::probe::Heading;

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
        Journal::Begin(heading) => {
            emit!(asm; mov rax, [rbp + end]; mov QWORD [rax], heading.0 as i32; add rax, 8 + 8 * heading.words() as i32);
            emit!(asm; mov [rbp + end], rax);
        }
        Journal::WriteAccess { base, offset, from_end, heading, bit } => {
            let size = if registers.xlen() == Xlen::Rv32 { Size::Dword } else { Size::Qword };
            let base = registers.read_x(asm, base, RAX);
            short::sum(asm, size, RAX, base, offset);
            emit!(asm; mov rcx, [rbp + end]; mov [rcx - 8 * from_end as i32], rax);
            let (upper_half, sorted, done) = (-4 - 8 * heading.words() as i32, asm.label(), asm.label());
            let above_sp = asm.cold(move |asm| {
                emit!(asm; cmp rax, [rbp + context!(stack_end)]; jae =>sorted);
                emit!(asm; or DWORD [rcx + upper_half], 1 << bit; jmp =>sorted);
            });
            let special =
                asm.cold(move |asm| emit!(asm; or DWORD [rcx + upper_half], 1 << Heading::SPECIAL_BIT; jmp =>done));
            short::arithmetic(asm, Arithmetic::Compare, size, RAX, registers.place_of_x(SP));
            emit!(asm; jae =>above_sp; =>sorted);
            emit!(asm; sub rax, [rbp + context!(special_start)]; cmp rax, [rbp + context!(special_size)]);
            emit!(asm; jb =>special; =>done);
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
        Note::Address(register) => return registers.read_address(asm, register),
        Note::Configuration => vector::load_configuration(asm),
        Note::VectorLength => emit!(asm; mov rax, [rbx + vector::VL]),
    }
    RAX
}
