//! Emits the tests by which code follows a vector instruction for its screen, without showing it.
//!
//! The code changes nothing until all its tests have passed. `rsi` points to the screen's extents.

use std::mem::offset_of;

use dynasmrt::DynamicLabel;

use super::{VL, scalars};
use crate::jit::plan::ir::{Bits, Footprint, HandlerCall, Lookout, Position, Reach};
use crate::jit::x86_64::access::{self, HostAddress};
use crate::jit::x86_64::assembler::{Assembler, RDI};
use crate::jit::x86_64::registers::Registers;
use crate::jit::x86_64::screening::jump_if_marked;
use crate::jit::x86_64::stubs;
use crate::probe::{ExtentTable, Window, Windows, Writer};

/// The marks of a larger access are left to the screen.
const MAX_TESTED_BYTES: usize = 1024;

/// The offsets in the table of a register's rest, and of a field of its writer.
fn rest_of(register: u8) -> i32 {
    ExtentTable::RESTS as i32 + 2 * i32::from(register)
}

fn writer_of(register: u8, field: usize) -> i32 {
    (ExtentTable::WRITERS + size_of::<Writer>() * usize::from(register) + field) as i32
}

/// Follows an instruction, or else jumps to `shown`.
pub fn follow(
    asm: &mut Assembler,
    registers: &Registers,
    footprint: &Footprint,
    vl: Option<usize>,
    call: &HandlerCall,
    position: Position,
    shown: DynamicLabel,
) {
    let length = vl.unwrap_or(footprint.vlmax);
    let data = footprint.result.or(footprint.sources.first().copied());
    let accessed_bytes = data.map_or(0, |data| data.bits_for(length) / 8);
    if length == 0 || footprint.access.is_some() && accessed_bytes > MAX_TESTED_BYTES {
        return emit!(asm; jmp =>shown);
    }
    emit!(asm; test DWORD [rbp + context!(concerned_vectors)], footprint.registers() as i32; jnz =>shown);
    emit!(asm; mov rsi, [rbp + context!(vector_extents)]);
    let done = asm.label();
    let is_whole = |reach: Reach| matches!(reach.bits, Bits::Fixed(bits) if bits % reach.register_bits == 0);
    if vl.is_none() && !footprint.operands().all(is_whole) {
        let mut other_length = shown;
        if footprint.access.is_none() && footprint.operands().all(|reach| reach.registers == 1) {
            let footprint = footprint.clone();
            other_length = asm.cold(move |asm| {
                follow_any_length(asm, &footprint, position, shown);
                emit!(asm; jmp =>done);
            });
        }
        emit!(asm; cmp DWORD [rbx + VL], length as i32; jne =>other_length);
    }
    for &source in &footprint.sources {
        test_rests(asm, source, length, shown);
    }
    if let Some(lookout) = footprint.access {
        let marks = find_marks(asm, registers, lookout, accessed_bytes, position, shown);
        test_marks(asm, marks, lookout, accessed_bytes, call.clone(), shown);
    }
    if let Some(result) = footprint.result {
        write_result(asm, result, length, footprint.has_agnostic_tail, position, shown);
    }
    emit!(asm; =>done);
    if let Some(result) = footprint.result {
        emit!(asm; or DWORD [rbp + context!(vector_results)], 1 << result.first);
    }
}

/// The number of an operand's first registers that it takes whole.
fn whole_registers(reach: Reach, vl: usize) -> u8 {
    (reach.bits_for(vl) / reach.register_bits) as u8
}

/// Calls `emit` for runs of one, two and four registers that make up an operand's whole ones.
fn each_whole_run(reach: Reach, vl: usize, mut emit: impl FnMut(i32, u8)) {
    let (mut register, end) = (reach.first, reach.first + whole_registers(reach, vl));
    while register < end {
        let count = 1 << (end - register).ilog2().min(2);
        emit(rest_of(register), count);
        register += count;
    }
}

fn test_rests(asm: &mut Assembler, source: Reach, vl: usize, shown: DynamicLabel) {
    each_whole_run(source, vl, |rests, count| {
        match count {
            1 => emit!(asm; cmp WORD [rsi + rests], 0),
            2 => emit!(asm; cmp DWORD [rsi + rests], 0),
            _ => emit!(asm; cmp QWORD [rsi + rests], 0),
        }
        emit!(asm; jne =>shown);
    });
    for (register, rest) in source.rests(vl).filter(|(_, rest)| (1..source.register_bits).contains(rest)) {
        emit!(asm; movzx eax, WORD [rsi + rest_of(register)]; cmp eax, rest as i32; ja =>shown);
    }
}

/// Makes a result's bits clean. A tail that is kept must start with a clean bit, so that its extent stays as it is.
fn write_result(
    asm: &mut Assembler,
    result: Reach,
    vl: usize,
    has_agnostic_tail: bool,
    position: Position,
    shown: DynamicLabel,
) {
    let others: Vec<_> = result.rests(vl).skip(whole_registers(result, vl).into()).collect();
    match others.first() {
        None => {}
        Some(_) if has_agnostic_tail => {
            note_writer(asm, others.iter().map(|&(register, _)| register), position);
            for &(register, rest) in &others {
                emit!(asm; mov ecx, rest as i32; mov [rsi + rest_of(register)], cx);
            }
        }
        Some(&(_, rest)) if rest == result.register_bits => {}
        Some(&(register, rest)) => {
            emit!(asm; movzx eax, WORD [rsi + rest_of(register)]; cmp eax, rest as i32; jae =>shown)
        }
    }
    each_whole_run(result, vl, |rests, count| match count {
        1 => emit!(asm; xor ecx, ecx; mov [rsi + rests], cx),
        2 => emit!(asm; mov DWORD [rsi + rests], 0),
        _ => emit!(asm; mov QWORD [rsi + rests], 0),
    });
}

/// Follows an instruction whose operands are single registers, for any `vl`.
fn follow_any_length(asm: &mut Assembler, footprint: &Footprint, position: Position, shown: DynamicLabel) {
    let rest_into_edi = |asm: &mut Assembler, reach: Reach| match reach.bits {
        Bits::Fixed(bits) => emit!(asm; mov edi, (reach.register_bits - bits) as i32),
        Bits::PerLane(bits) => emit!(asm; imul edi, [rbx + VL], -(bits as i32); add edi, reach.register_bits as i32),
    };
    emit!(asm; cmp DWORD [rbx + VL], 0; je =>shown);
    for &source in &footprint.sources {
        rest_into_edi(asm, source);
        emit!(asm; cmp [rsi + rest_of(source.first)], di; ja =>shown);
    }
    let Some(result) = footprint.result else { return };
    rest_into_edi(asm, result);
    if footprint.has_agnostic_tail {
        emit!(asm; mov [rsi + rest_of(result.first)], di);
        note_writer(asm, [result.first].into_iter(), position);
    } else {
        emit!(asm; cmp [rsi + rest_of(result.first)], di; jae =>shown);
    }
}

/// Notes that the present instruction has left the rests of these registers.
fn note_writer(asm: &mut Assembler, registers: impl Iterator<Item = u8>, position: Position) {
    emit!(asm; mov rax, [rbp + context!(time_at_end)]; sub rax, r12; sub rax, position.prepaid);
    emit!(asm; mov rdx, QWORD position.pc as i64; mov rcx, [rbp + context!(writer_tag)]);
    for register in registers {
        emit!(asm
            ; mov [rsi + writer_of(register, offset_of!(Writer, time))], rax
            ; mov [rsi + writer_of(register, offset_of!(Writer, pc))], rdx
            ; mov [rsi + writer_of(register, offset_of!(Writer, tag))], rcx
        );
    }
}

/// Tests that an access is aligned and lies within its window and its page, and returns the address of its marks.
fn find_marks(
    asm: &mut Assembler,
    registers: &Registers,
    lookout: Lookout,
    size: usize,
    position: Position,
    shown: DynamicLabel,
) -> HostAddress {
    let window = |field: usize| (size_of::<Window>() * Windows::index_of(position.pc) + field) as i32;
    scalars::load_address(asm, registers, lookout.base);
    if lookout.element_bytes > 1 {
        emit!(asm; test edi, lookout.element_bytes as i32 - 1; jnz =>shown);
    }
    emit!(asm
        ; mov rax, [rbp + context!(windows)]
        ; lea rdx, [rdi + size as i32 - 1]
        ; cmp rdi, [rax + window(offset_of!(Window, start))]
        ; jb =>shown
        ; cmp rdx, [rax + window(offset_of!(Window, end))]
        ; jae =>shown
        ; mov rcx, [rax + window(offset_of!(Window, stamp))]
        ; cmp rcx, Window::ALWAYS as i32
        ; je >is_open
        ; cmp rcx, [rbp + context!(window_stamp)]
        ; jne =>shown
        ; is_open:
    );
    access::find_addend_of_range(asm, RDI, lookout.is_store, shown);
    access::take_marks_offset(asm);
    HostAddress::translated(RDI, 0).of_marks(asm)
}

/// Tests the marks of `size` bytes, and edits those of a store. If the screen must know, it tries the quick way first.
fn test_marks(
    asm: &mut Assembler,
    marks: HostAddress,
    lookout: Lookout,
    size: usize,
    call: HandlerCall,
    shown: DynamicLabel,
) {
    let passed = asm.label();
    let marked = asm.cold(move |asm| {
        if let Some([removed, blocking]) = lookout.removal {
            let blocked = asm.label();
            jump_if_any_marked(asm, marks, size, blocking, blocked);
            remove_marks(asm, marks, size, removed);
            emit!(asm; jmp =>passed; =>blocked);
        }
        stubs::repeat(asm, &call, size);
        emit!(asm; jnz =>shown; mov rsi, [rbp + context!(vector_extents)]; jmp =>passed);
    });
    jump_if_any_marked(asm, marks, size, lookout.shown_marks, marked);
    emit!(asm; =>passed);
}

/// Cuts `size` bytes into pieces of one size. The last overlaps the one before it, if need be.
fn pieces(start: HostAddress, size: usize) -> (usize, impl Iterator<Item = HostAddress>) {
    let piece = (1 << size.ilog2()).min(32);
    (piece, (0..size).step_by(piece).map(move |offset| start.plus(offset.min(size - piece) as i32)))
}

fn jump_if_any_marked(asm: &mut Assembler, start: HostAddress, size: usize, marks: u8, target: DynamicLabel) {
    let (piece, pieces) = pieces(start, size);
    if piece < 16 {
        return pieces.for_each(|at| jump_if_marked(asm, at, piece as u8, marks, target));
    }
    for (index, at) in pieces.enumerate() {
        match (index, piece) {
            (0, 16) => emit_at!(asm, (vmovdqu xmm0,) at, ()),
            (0, _) => emit_at!(asm, (vmovdqu ymm0,) at, ()),
            (_, 16) => emit_at!(asm, (vpor xmm0, xmm0,) at, ()),
            _ => emit_at!(asm, (vpor ymm0, ymm0,) at, ()),
        }
    }
    let marks = asm.splat(1, marks.into());
    emit!(asm; vptest ymm0, [=>marks]; jnz =>target);
}

fn remove_marks(asm: &mut Assembler, start: HostAddress, size: usize, marks: u8) {
    let ((piece, pieces), kept) = (pieces(start, size), asm.splat(1, (!marks).into()));
    emit!(asm; mov rax, [=>kept]; vmovdqu ymm1, [=>kept]);
    for at in pieces {
        match piece {
            1 => emit_at!(asm, (and) at, (, al)),
            2 => emit_at!(asm, (and) at, (, ax)),
            4 => emit_at!(asm, (and) at, (, eax)),
            8 => emit_at!(asm, (and) at, (, rax)),
            16 => {
                emit_at!(asm, (vpand xmm0, xmm1,) at, ());
                emit_at!(asm, (vmovdqu) at, (, xmm0));
            }
            _ => {
                emit_at!(asm, (vpand ymm0, ymm1,) at, ());
                emit_at!(asm, (vmovdqu) at, (, ymm0));
            }
        }
    }
}
