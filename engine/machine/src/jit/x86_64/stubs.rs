//! The code that all the blocks of a region share: the prologue, the ways out and the calls of handlers.
//!
//! Each translation has its own stubs, because they spill and reload its own registers. A guest address is passed to
//! a stub in `rax`.

use dynasmrt::DynamicLabel;

use super::assembler::{Assembler, CORE_BIAS, RAX};
use super::links::{self, LAYOUT, Linker, OUTER};
use super::registers::Registers;
use super::{abi, calls};
use crate::jit::directory::Layout;
use crate::jit::plan::ir::{HandlerCall, Position, Region};
use crate::probe::ShowKind;

/// The guest's calls may take this much of the host's stack. Past that, all their return addresses are dropped.
const CALL_STACK_BYTES: i32 = 4096;

/// Returns a label at which the code stops, and leaves the instruction at this position to the interpreter.
pub fn decline(asm: &mut Assembler, position: Position) -> DynamicLabel {
    asm.cold(move |asm| {
        emit!(asm; add r12, BYTE position.prepaid as i8);
        asm.load_immediate(RAX, position.pc);
        emit!(asm; jmp ->decline);
    })
}

/// Calls handlers, and stops if one exits. It overwrites every scratch register.
pub fn call_handlers(asm: &mut Assembler, call: &HandlerCall) {
    let (ops, block_start, charged) = (call.ops(), call.block[0].pc, call.charged);
    let exited = asm.cold(move |asm| {
        emit!(asm; add r12, charged);
        asm.load_immediate(RAX, block_start);
        emit!(asm; jmp ->stop);
    });
    emit!(asm; mov rcx, QWORD ops.as_ptr() as i64; mov edx, ops.len() as i32; mov eax, charged);
    match (call.is_shown, call.uses_float_flags) {
        (false, false) => emit!(asm; call ->run_handlers),
        (false, true) => emit!(asm; call ->run_float_handlers),
        (true, false) => emit!(asm; call ->show_and_run),
        (true, true) => emit!(asm; call ->show_and_run_float),
    }
    emit!(asm; jnz =>exited);
}

/// Shows the screen one instruction, and clears the host's zero flag if the code must not run it itself. It overwrites
/// every scratch register.
pub fn show(asm: &mut Assembler, kind: ShowKind, call: &HandlerCall) {
    call_probe(asm, context!(show) + 8 * kind as i32, call);
}

/// Does the same with the function whose address is at this offset from `rbp`.
pub fn call_probe(asm: &mut Assembler, function: i32, call: &HandlerCall) {
    emit!(asm; mov rcx, QWORD call.ops().as_ptr() as i64; lea rdx, [r12 + call.charged]);
    emit!(asm; mov rax, [rbp + function]; call ->show);
}

/// Tries the quick way to show a vector access of `size` bytes, and clears the host's zero flag if that has failed. It
/// overwrites every scratch register.
pub fn repeat(asm: &mut Assembler, call: &HandlerCall, size: usize) {
    emit!(asm; mov rcx, QWORD call.ops().as_ptr() as i64; mov edx, size as i32);
    emit!(asm; mov rax, [rbp + context!(repeat)]; call ->show);
}

/// Emits all the stubs, starting with the prologue.
pub fn emit_stubs(asm: &mut Assembler, registers: &Registers, linker: &mut Linker, region: &Region) {
    let is_screened = region.rules.is_some();
    prologue(asm, linker);
    ways_out(asm, registers, linker);

    emit!(asm; ->run_handlers:; lea rax, [r12 + rax]; push rax; mov rax, QWORD abi::handler_trampoline(false));
    emit!(asm; jmp >call_handlers);
    if is_screened {
        emit!(asm; ->show_and_run:; lea rax, [r12 + rax]; push rax; mov rax, [rbp + context!(show_and_run)]);
        emit!(asm; jmp >call_handlers);
        emit!(asm; ->show_and_run_float:; lea rax, [r12 + rax]; push rax; mov rax, [rbp + context!(show_and_run) + 8]);
        emit!(asm; jmp >call_handlers);
    }
    emit!(asm; ->run_float_handlers:; lea rax, [r12 + rax]; push rax; mov rax, QWORD abi::handler_trampoline(true));
    emit!(asm; call_handlers:);
    handler_stub(asm, registers);
    calls::emit_stubs(asm, registers, region);
    if is_screened || region.keeps_journal {
        emit!(asm; ->show:);
        registers.spill(asm);
        call_rust(asm);
        registers.reload_after_call(asm);
        emit!(asm; ret);
    }

    emit!(asm; ->reload:);
    registers.reload(asm);
    emit!(asm; ret);
}

/// Rust calls the prologue with the core in `rdi`, the memory in `rsi` and a block's `Entry::outer` in `rdx`.
fn prologue(asm: &mut Assembler, linker: &mut Linker) {
    emit!(asm
        ; push rbx; push rbp; push r12; push r13; push r14; push r15
        ; lea rbx, [rdi + CORE_BIAS]
        ; mov rbp, rsi
        ; mov r12, [rbp + context!(budget)]
        ; mov [rbp + context!(entry_stack)], rsp
        ; lea rcx, [rsp - CALL_STACK_BYTES]
        ; mov [rbp + context!(stack_limit)], rcx
        ; mov rcx, rdx
    );
    forget_stack_page(asm);
    // The block is entered by a call, so that a guest's return with no call before it has a landing to come to.
    emit!(asm; enter_block:; call rcx);
    links::mark_landing(asm, Layout::NONE);
    emit!(asm; and rax, -2);
    linker.probe_jump_cache(asm);
    emit!(asm; jne ->epilogue; mov rcx, [rcx + OUTER]; jmp <enter_block);
}

fn ways_out(asm: &mut Assembler, registers: &Registers, linker: &mut Linker) {
    // An indirect jump has missed the jump cache, or has found code with another layout.
    emit!(asm; ->dispatch:; and rax, -2);
    registers.spill(asm);
    linker.probe_jump_cache(asm);
    emit!(asm; jne ->epilogue; jmp QWORD [rcx + OUTER]);

    // The link in `rcx` leads to code with another layout, or to none.
    emit!(asm; ->follow_link:; mov rax, [rcx]);
    registers.spill(asm);
    emit!(asm; cmp DWORD [rcx + LAYOUT], Layout::NONE.number() as i32; je ->epilogue; jmp QWORD [rcx + OUTER]);

    emit!(asm; ->decline:; mov BYTE [rbp + context!(declined)], 1);
    emit!(asm; ->stop:);
    registers.spill(asm);
    emit!(asm
        ; ->epilogue:
        ; mov [rbp + context!(pc)], rax
        ; mov [rbp + context!(budget)], r12
        ; mov rsp, [rbp + context!(entry_stack)]
        ; vzeroupper
        ; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx
        ; ret
    );

    emit!(asm; ->return_to_other_layout:);
    registers.spill(asm);
    emit!(asm; ret);

    // A landing has found that the guest returns to some other address.
    emit!(asm; ->unexpected_return:);
    linker.jump_indirect(asm);
}

/// The stub is reached with a trampoline in `rax`, the first instruction in `rcx`, the count in `edx`, and the budget
/// at the start of the block on the stack. It returns with the host's zero flag clear if a handler gave an `Exit`.
fn handler_stub(asm: &mut Assembler, registers: &Registers) {
    registers.spill(asm);
    emit!(asm; pop r8);
    call_rust(asm);
    forget_stack_page(asm);
    registers.reload(asm);
    emit!(asm; ret);
}

/// Calls the function in `rax` with the core and the memory as its first two arguments, and tests its answer.
fn call_rust(asm: &mut Assembler) {
    emit!(asm
        ; lea rdi, [rbx - CORE_BIAS]
        ; mov rsi, rbp
        ; mov [rbp + context!(handler_stack)], rsp
        ; and rsp, -16
        ; vzeroupper
        ; call rax
        ; mov rsp, [rbp + context!(handler_stack)]
        ; test al, al
    );
}

/// Drops the remembered page of the guest's stack, since the TLB may have changed while Rust's code ran.
fn forget_stack_page(asm: &mut Assembler) {
    emit!(asm; mov QWORD [rbp + context!(below_stack_page)], -1);
}
