//! Emits the code that defers a quiet call, and that ends one unseen at its return.
//!
//! The work is in two stubs, which clear the host's zero flag if the jump must be shown after all.

use std::mem::offset_of;

use kscript_isa::abi::{SAVED, SP};

use super::assembler::{Assembler, RAX, RDX};
use super::registers::Registers;
use super::{screening, vector};
use crate::base::Xlen;
use crate::jit::plan::ir::{HandlerCall, Jump, JumpTarget, Position, Region, Screen};
use crate::probe::{DeferredCall, QuietCall, QuietCalls};

const RECORD: i32 = size_of::<DeferredCall>() as i32;

// The stubs find a quiet call with a mask and a shift, and copy the saved floats as runs of neighbouring registers.
const _: () = assert!(QuietCalls::COUNT.is_power_of_two() && size_of::<QuietCall>().is_power_of_two());
const _: () = assert!(matches!(SAVED, [8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27]));

/// The offset of a field in a deferred call.
macro_rules! field {
    ($name:ident) => {
        offset_of!(DeferredCall, $name) as i32
    };
}

/// Defers a call, or ends a deferred one at a return. If it cannot, it shows the jump.
pub fn defer_or_show(
    asm: &mut Assembler,
    registers: &Registers,
    jump: &Jump,
    is_call: bool,
    call: &HandlerCall,
    position: Position,
) {
    let (call, passed) = (call.clone(), asm.label());
    let shown = asm.cold(move |asm| {
        screening::show_jump(asm, &call, position);
        emit!(asm; jmp =>passed);
    });
    match jump.target {
        JumpTarget::Direct(target) => asm.load_immediate(RAX, target),
        JumpTarget::Indirect { base, offset } => {
            registers.load_x(asm, RAX, base);
            match registers.xlen() {
                Xlen::Rv32 => emit!(asm; add eax, offset),
                Xlen::Rv64 if offset == 0 => {}
                Xlen::Rv64 => emit!(asm; add rax, offset),
            }
        }
    }
    emit!(asm; mov rcx, [rbp + context!(deferred_end)]);
    if is_call {
        asm.load_immediate(RDX, jump.next_pc);
        let length = jump.next_pc.wrapping_sub(position.pc) as i8;
        emit!(asm; mov [rcx + field!(return_address)], rdx; sub rdx, BYTE length; call ->defer_call);
    } else {
        emit!(asm; call ->end_call);
    }
    emit!(asm; jnz =>shown; =>passed);
}

/// Emits the stubs that a region needs. Both get the jump's target in `rax`, and the end of the records in `rcx`.
pub fn emit_stubs(asm: &mut Assembler, registers: &Registers, region: &Region) {
    let Some(rules) = region.rules else { return };
    let mut screens = region.blocks.iter().filter_map(|block| block.steps.last()?.screen.as_ref());
    if screens.clone().any(|screen| matches!(screen, Screen::Call(_))) {
        defer_call(asm, registers, rules.keeps_saved_registers);
    }
    if screens.any(|screen| matches!(screen, Screen::Return(_))) {
        end_call(asm, registers, rules.keeps_saved_registers);
    }
}

/// Puts the time of a jump in `rax`. It is the last instruction of its stretch.
fn load_time(asm: &mut Assembler) {
    emit!(asm; mov rax, [rbp + context!(time_at_end)]; sub rax, r12; dec rax);
}

/// Emits both ends of a stub: the one for success, and then the one at the label `failed`.
///
/// After a success the next vector instruction must be shown, as after any jump that is.
fn emit_exits(asm: &mut Assembler) {
    emit!(asm; mov [rbp + context!(deferred_end)], rcx; mov QWORD [rbp + context!(concerned_vectors)], -1);
    emit!(asm; xor eax, eax; ret; failed:; or eax, 1; ret);
}

/// Lists the offset in a record and the first register of each run of callee-saved floats, with its number of bytes.
fn float_runs() -> [(i32, u8, u8); 4] {
    [(0, 16), (2, 16), (4, 32), (8, 32)].map(|(index, bytes)| (field!(floats) + 8 * index as i32, SAVED[index], bytes))
}

/// The stub gets the call's own address in `rdx`.
fn defer_call(asm: &mut Assembler, registers: &Registers, keeps_registers: bool) {
    emit!(asm
        ; ->defer_call:
        ; cmp rcx, [rbp + context!(deferred_limit)]
        ; je >failed
        ; mov [rcx + field!(pc)], rdx
        ; mov [rcx + field!(target)], rax
        ; lea eax, [rdx + rax * 8]
        ; and eax, 2 * (QuietCalls::COUNT as i32 - 1)
        ; shl eax, size_of::<QuietCall>().ilog2() as i8 - 1
        ; add rax, [rbp + context!(quiet_calls)]
        ; xor rdx, [rax + offset_of!(QuietCall, pc_and_states) as i32]
        ; test rdx, [rbp + context!(quiet_call_mask)]
        ; jnz >failed
        ; mov rdx, [rax + offset_of!(QuietCall, target) as i32]
        ; cmp rdx, [rcx + field!(target)]
        ; jne >failed
        ; mov rdx, [rbp + context!(stack_ceiling)]
        ; mov [rcx + field!(stack_ceiling)], rdx
        ; mov rdx, [rbp + context!(latest_return)]
        ; mov [rcx + field!(earlier_return)], rdx
        ; mov QWORD [rbp + context!(latest_return)], 0
    );
    let sp = registers.read_address(asm, SP);
    emit!(asm; mov [rcx + field!(sp)], Rq(sp); mov [rbp + context!(stack_ceiling)], Rq(sp));
    load_time(asm);
    emit!(asm; mov [rcx + field!(time)], rax);
    if keeps_registers {
        vector::load_configuration(asm);
        emit!(asm; mov [rcx + field!(configuration)], rax);
        for (index, number) in (0..).zip(SAVED) {
            let value = registers.read_x(asm, number, RAX);
            emit!(asm; mov [rcx + field!(integers) + 8 * index], Rq(value));
        }
        registers.spill_floats(asm, SAVED);
        for (offset, first, bytes) in float_runs() {
            let in_core = Registers::f_offset(first);
            match bytes {
                16 => emit!(asm; vmovdqu xmm0, [rbx + in_core]; vmovdqu [rcx + offset], xmm0),
                _ => emit!(asm; vmovdqu ymm0, [rbx + in_core]; vmovdqu [rcx + offset], ymm0),
            }
        }
    }
    emit!(asm; add rcx, RECORD);
    emit_exits(asm);
}

/// A target with its lowest bit set differs from the return address here, so that rare return is shown.
fn end_call(asm: &mut Assembler, registers: &Registers, keeps_registers: bool) {
    emit!(asm
        ; ->end_call:
        ; cmp rcx, [rbp + context!(deferred_start)]
        ; je >failed
        ; sub rcx, RECORD
        ; cmp rax, [rcx + field!(return_address)]
        ; jne >failed
    );
    let sp = registers.read_address(asm, SP);
    emit!(asm; cmp Rq(sp), [rcx + field!(sp)]; jne >failed);
    if keeps_registers {
        emit!(asm; xor edx, edx);
        for (index, number) in (0..).zip(SAVED) {
            registers.load_x(asm, RAX, number);
            emit!(asm; xor rax, [rcx + field!(integers) + 8 * index]; or rdx, rax);
        }
        emit!(asm; jnz >failed; vpxor xmm1, xmm1, xmm1);
        registers.spill_floats(asm, SAVED);
        for (offset, first, bytes) in float_runs() {
            let in_core = Registers::f_offset(first);
            match bytes {
                16 => emit!(asm; vmovdqu xmm0, [rbx + in_core]; vpxor xmm0, xmm0, [rcx + offset]),
                _ => emit!(asm; vmovdqu ymm0, [rbx + in_core]; vpxor ymm0, ymm0, [rcx + offset]),
            }
            emit!(asm; vpor ymm1, ymm1, ymm0);
        }
        emit!(asm; vptest ymm1, ymm1; jnz >failed);
    }
    emit!(asm; mov rax, [rcx + field!(stack_ceiling)]; mov [rbp + context!(stack_ceiling)], rax);
    load_time(asm);
    emit!(asm; mov [rbp + context!(latest_return)], rax);
    emit_exits(asm);
}
