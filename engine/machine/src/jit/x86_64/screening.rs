//! Emits the tests by which code finds the instructions that its screen must see, and its edits of the screen's marks.

use std::ops::Range;

use dynasmrt::DynamicLabel;
use kscript_isa::abi::SP;

use super::access::{self, HostAddress};
use super::assembler::{Assembler, RAX};
use super::registers::Registers;
use super::stubs;
use crate::base::Xlen;
use crate::jit::plan::ir::{Access, HandlerCall, Jump, JumpTarget, Position, Span};
use crate::memory::PAGE_SIZE;
use crate::probe::{MarkEdit, Rules, ShowKind};

/// The marks of a frame up to this size are edited with no loop.
const MAX_UNROLLED_FRAME: i32 = 192;

fn in_each_byte(marks: u8) -> u64 {
    u64::from_le_bytes([marks; 8])
}

/// Jumps if any of these registers is of concern.
pub fn test_registers(asm: &mut Assembler, registers: u64, concerned: DynamicLabel) {
    for (half, bits) in [(0, registers as u32), (4, (registers >> 32) as u32)] {
        if bits != 0 {
            emit!(asm; test DWORD [rbp + context!(concerned_registers) + half], bits as i32; jnz =>concerned);
        }
    }
}

pub fn decline_if_zero(asm: &mut Assembler, registers: &Registers, register: u8, on_words: bool, position: Position) {
    let (value, declined) = (registers.read_x(asm, register, RAX), stubs::decline(asm, position));
    match on_words {
        true => emit!(asm; test Rd(value), Rd(value); jz =>declined),
        false => emit!(asm; test Rq(value), Rq(value); jz =>declined),
    }
}

/// Jumps if any of `bytes` bytes has one of these marks.
pub fn jump_if_marked(asm: &mut Assembler, at: HostAddress, bytes: u8, marks: u8, target: DynamicLabel) {
    let mask = in_each_byte(marks);
    match bytes {
        1 => emit_at!(asm, (test BYTE) at, (, mask as i8)),
        2 => emit_at!(asm, (test WORD) at, (, mask as i16)),
        4 => emit_at!(asm, (test DWORD) at, (, mask as i32)),
        _ => {
            jump_if_marked(asm, at.plus(4), 4, marks, target);
            emit_at!(asm, (test DWORD) at, (, mask as i32));
        }
    }
    emit!(asm; jnz =>target);
}

/// Takes marks off `bytes` bytes, unless one of them has a mark in `blocking`. It may overwrite `rax` if that `is_free`.
fn remove_marks(
    asm: &mut Assembler,
    at: HostAddress,
    bytes: u8,
    [removed, blocking]: [u8; 2],
    is_free: bool,
    blocked: DynamicLabel,
) {
    let kept = !in_each_byte(removed);
    if bytes == 8 && is_free {
        let (blocking, kept) = (asm.splat(1, blocking.into()), asm.splat(8, kept));
        emit_at!(asm, (mov rax,) at, (; test [=>blocking], rax; jnz =>blocked; and rax, [=>kept]));
        return emit_at!(asm, (mov) at, (, rax));
    }
    jump_if_marked(asm, at, bytes, blocking, blocked);
    match bytes {
        1 => emit_at!(asm, (and BYTE) at, (, kept as i8)),
        2 => emit_at!(asm, (and WORD) at, (, kept as i16)),
        4 => emit_at!(asm, (and DWORD) at, (, kept as i32)),
        // The marks are written as one word, so that the host can forward them to the load that tests them.
        _ => {
            let kept = asm.splat(8, kept);
            emit_at!(asm, (vmovq xmm0, QWORD) at, (; vpand xmm0, xmm0, [=>kept]));
            emit_at!(asm, (vmovq QWORD) at, (, xmm0));
        }
    }
}

/// Tests the marks of an access whose address has been resolved. It leaves that address as it is.
pub fn test_marks(
    asm: &mut Assembler,
    access: &Access,
    address: HostAddress,
    rules: Rules,
    call: &HandlerCall,
    position: Position,
) {
    let (call, bytes, passed) = (call.clone(), access.bytes, asm.label());
    let declined = stubs::decline(asm, position);
    let shown = asm.cold(move |asm| {
        emit!(asm; push rax; push rdx);
        stubs::show(asm, ShowKind::Access, &call);
        emit!(asm; pop rdx; pop rax; jnz =>declined; jmp =>passed);
    });
    let (at, span) = (address.of_marks(asm), access.span());
    let (edit, is_rax_free) =
        ([rules.removed_by_stores, rules.shown_to_stores | rules.guards_removal], !address.uses(RAX));
    if !span.is_written && bytes == 8 {
        let marks = asm.splat(1, rules.shown_to_loads.into());
        emit_at!(asm, (mov rcx,) at, (; test [=>marks], rcx; jnz =>shown));
    } else if !span.is_written {
        jump_if_marked(asm, at, bytes, rules.shown_to_loads, shown);
    } else if span.is_on_stack() {
        // Most stores to a frame are the first to their bytes.
        remove_marks(asm, at, bytes, edit, is_rax_free, shown);
    } else {
        let marked = asm.cold(move |asm| {
            let notable = asm.label();
            if bytes == 8 {
                jump_if_marked(asm, at, bytes, rules.shown_to_stores | rules.removed_by_stores, notable);
                emit!(asm; jmp =>passed);
            }
            emit!(asm; =>notable);
            remove_marks(asm, at, bytes, edit, is_rax_free, shown);
            emit!(asm; jmp =>passed);
        });
        if bytes == 8 {
            emit_at!(asm, (cmp QWORD) at, (, 0; jne =>marked));
        } else {
            jump_if_marked(asm, at, bytes, rules.shown_to_stores | rules.removed_by_stores, marked);
        }
    }
    emit!(asm; =>passed);
}

/// Follows a step of `sp` that is about to be made. It overwrites every scratch register. If the handler has had to
/// make the step, the code goes on at the label that is returned.
pub fn follow_frame(
    asm: &mut Assembler,
    registers: &Registers,
    step: i32,
    edit: Option<MarkEdit>,
    call: &HandlerCall,
) -> DynamicLabel {
    let (call, done) = (call.clone(), asm.label());
    let shown = asm.cold(move |asm| {
        stubs::call_handlers(asm, &call);
        emit!(asm; jmp =>done);
    });
    let sp = registers.read_address(asm, SP);
    emit!(asm; lea rcx, [Rq(sp) + step]; cmp rcx, [rbp + context!(stack_ceiling)]; ja =>shown);
    if step < 0 {
        let lowest = context!(lowest_sp);
        emit!(asm; cmp rcx, [rbp + lowest]; cmova rcx, [rbp + lowest]; mov [rbp + lowest], rcx);
    }
    let Some(MarkEdit { removed, added }) = edit else { return done };
    let frame = Span { base: SP, start: step.min(0), end: step.max(0), is_written: true };
    access::find_stack_addend(asm, sp, frame, true, shown);
    let at = HostAddress::translated(sp, frame.start).of_marks(asm);
    let (removed, added) = (asm.splat(1, removed.into()), asm.splat(1, added.into()));
    emit_at!(asm, (lea rdx,) at, (; sub rdx, [rbp + context!(blank_marks)]; cmp rdx, PAGE_SIZE as i32; jb =>shown));
    emit_at!(asm, (cmp BYTE) at, (, -1; je =>shown; vmovdqu xmm1, [=>removed]; vmovdqu xmm2, [=>added]));
    let edit_piece = |asm: &mut Assembler, at: HostAddress| {
        emit_at!(asm, (vmovdqu xmm0,) at, (; vpandn xmm0, xmm1, xmm0; vpor xmm0, xmm0, xmm2));
        emit_at!(asm, (vmovdqu) at, (, xmm0));
    };
    if step.abs() <= MAX_UNROLLED_FRAME {
        (0..step.abs()).step_by(16).for_each(|offset| edit_piece(asm, at.plus(offset)));
    } else {
        emit!(asm; lea rdx, [rcx + step.abs()]; next_piece:);
        edit_piece(asm, at);
        emit!(asm; add rcx, 16; cmp rcx, rdx; jne <next_piece);
    }
    done
}

/// Shows a jump, and declines it if the screen asks for that.
pub fn show_jump(asm: &mut Assembler, call: &HandlerCall, position: Position) {
    let declined = stubs::decline(asm, position);
    stubs::show(asm, ShowKind::Jump, call);
    emit!(asm; jnz =>declined);
}

/// Shows an indirect jump unless it goes to one of the targets.
pub fn show_jump_unless_to(
    asm: &mut Assembler,
    registers: &Registers,
    jump: &Jump,
    targets: &Range<u64>,
    call: &HandlerCall,
    position: Position,
) {
    let JumpTarget::Indirect { base, offset } = jump.target else { return show_jump(asm, call, position) };
    if targets.is_empty() {
        return show_jump(asm, call, position);
    }
    let (call, passed) = (call.clone(), asm.label());
    let shown = asm.cold(move |asm| {
        show_jump(asm, &call, position);
        emit!(asm; jmp =>passed);
    });
    registers.load_x(asm, RAX, base);
    match registers.xlen() {
        Xlen::Rv32 => emit!(asm; add eax, offset),
        Xlen::Rv64 => emit!(asm; add rax, offset),
    }
    let (start, length) = (asm.splat(8, targets.start), asm.splat(8, targets.end - targets.start));
    emit!(asm; and rax, -2; sub rax, [=>start]; cmp rax, [=>length]; jae =>shown; =>passed);
}
