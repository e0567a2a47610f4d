//! Emits vector instructions. They overwrite all the scratch registers.
//!
//! The guest's vector registers stay in the core, so each instruction loads its operands and stores its result. The
//! lanes are computed with AVX-512 where the host has it, and otherwise the commonest instructions are with AVX2.

mod avx2;
mod avx512;
mod configure;
mod elements;
mod masks;
mod scalars;
mod screening;

use std::mem::offset_of;

use dynasmrt::DynamicLabel;

pub use configure::configure;

use super::assembler::{Assembler, RDI};
use super::registers::Registers;
use super::{access, float, stubs};
use crate::hart::vector::{VectorShape, VectorUnit, Written};
use crate::jit::plan::ir::{HandlerCall, Lanewise, Position, Screen, Tail, Vector, VectorOperation, VectorTests};
use crate::probe::ShowKind;
use avx2::SCALAR;

/// The offsets from `rbx` of the core's `vl` and `vtype`.
pub const VL: i32 = core_field!(v) + VectorUnit::VL_OFFSET as i32;
const VTYPE: i32 = core_field!(v) + VectorUnit::VTYPE_OFFSET as i32;

/// The host's vector instructions that the code uses, and the size of the guest's registers.
#[derive(Clone, Copy)]
pub struct Unit {
    pub has_avx512: bool,
    pub vlenb: usize,
}

/// Puts `VectorUnit::configuration` in `rax`.
pub fn load_configuration(asm: &mut Assembler) {
    emit!(asm; mov eax, [rbx + VL]; shl rax, 16; or ax, [rbx + VTYPE]);
}

/// Whether the host has AVX-512.
pub fn detect_avx512() -> bool {
    avx512::is_available()
}

pub fn can_emit(operation: &VectorOperation, unit: Unit) -> bool {
    match operation {
        VectorOperation::Compute(lanes) if unit.has_avx512 => avx512::can_compute(lanes),
        VectorOperation::Compute(lanes) => avx2::can_compute(lanes),
        VectorOperation::Segments(segments) => unit.has_avx512 && avx512::can_move_segments(segments, unit.vlenb),
        VectorOperation::ReduceIntegers(_) | VectorOperation::Compress(_) => unit.has_avx512,
        VectorOperation::Access { .. }
        | VectorOperation::Elements(_)
        | VectorOperation::CopyRegisters { .. }
        | VectorOperation::SetFirst { .. }
        | VectorOperation::GetFirst { .. }
        | VectorOperation::ReduceFloats(_)
        | VectorOperation::Masks(_) => true,
    }
}

pub fn emit(
    asm: &mut Assembler,
    registers: &Registers,
    unit: Unit,
    instruction: &Vector,
    screen: Option<&Screen>,
    position: Position,
) {
    let (declined, end) = (stubs::decline(asm, position), asm.label());
    test_modes(asm, instruction.tests, declined);
    if let Some(scalar) = instruction.operation.scalar() {
        scalars::test_boxing(asm, registers, scalar, declined);
    }
    // From here on the instruction is never declined, since the screen has been told that it runs.
    if let Some(Screen::Vector { footprint, call }) = screen {
        let (alone, call, passed) = (call, call.clone(), asm.label());
        let show = move |asm: &mut Assembler| {
            stubs::show(asm, ShowKind::Vector, &call);
            let refused = asm.cold(move |asm| {
                stubs::call_handlers(asm, &call);
                emit!(asm; jmp =>end);
            });
            emit!(asm; jnz =>refused);
        };
        if let Some(footprint) = footprint {
            let shown = asm.cold(move |asm| {
                show(asm);
                emit!(asm; jmp =>passed);
            });
            screening::follow(asm, registers, footprint, instruction.vl, alone, position, shown);
        } else {
            show(asm);
        }
        emit!(asm; =>passed);
    }
    record_write(asm, instruction, position);
    operate(asm, registers, unit, instruction);
    if let Some(tail) = instruction.filled_tail {
        fill_tail(asm, tail);
    }
    emit!(asm; =>end);
}

fn operate(asm: &mut Assembler, registers: &Registers, unit: Unit, instruction: &Vector) {
    let (call, vl) = (&instruction.fallback, instruction.vl);
    match instruction.operation {
        VectorOperation::Access { base, is_store, lanes, .. } => {
            let (missed, done) = fallback(asm, call, Resume::FromStart);
            scalars::load_address(asm, registers, base);
            if unit.has_avx512 {
                avx512::LaneLoop::new(lanes, unit.vlenb, missed, done).find_last_byte(asm);
            } else {
                avx2::LaneLoop::new(lanes, missed, done).find_last_byte(asm);
            }
            access::find_addend_of_range(asm, RDI, is_store, missed);
            emit!(asm; add rdi, rdx);
            lane_loop(asm, unit, lanes, missed, done);
        }
        VectorOperation::Segments(segments) => {
            let (missed, done) = fallback(asm, call, Resume::FromStart);
            scalars::load_address(asm, registers, segments.base);
            avx512::move_segments(asm, segments, vl, unit.vlenb, missed, done);
        }
        VectorOperation::Elements(elements) => {
            let (missed, done) = fallback(asm, call, Resume::FromLaneInEcx);
            elements::emit(asm, registers, elements, missed, done);
        }
        VectorOperation::CopyRegisters { source, count, lanes } => {
            let done = asm.label();
            lane_loop(asm, unit, lanes, done, done);
            copy_shape(asm, instruction.rd, source, count);
        }
        VectorOperation::Compute(lanes) => {
            let (inexact, done) = fallback(asm, call, Resume::FromLaneInEcx);
            if let Some(scalar) = lanes.scalar {
                scalars::load(asm, registers, scalar, inexact);
            }
            lane_loop(asm, unit, lanes, inexact, done);
        }
        VectorOperation::SetFirst { offset, scalar } => {
            let done = asm.label();
            scalars::load(asm, registers, scalar, done);
            scalars::set_first(asm, offset, scalar.bytes);
            emit!(asm; =>done);
        }
        VectorOperation::GetFirst { offset, bytes, to } => scalars::get_first(asm, registers, offset, bytes, to),
        VectorOperation::ReduceFloats(reduction) => {
            let (has_nan, done) = fallback(asm, call, Resume::FromStart);
            avx2::reduce_floats(asm, &reduction, has_nan, done);
        }
        VectorOperation::ReduceIntegers(reduction) => avx512::reduce_integers(asm, reduction, vl, unit.vlenb),
        VectorOperation::Compress(compress) => avx512::compress(asm, compress, vl, unit.vlenb),
        VectorOperation::Masks(masks) => masks::emit(asm, registers, masks),
    }
}

fn lane_loop(asm: &mut Assembler, unit: Unit, lanes: Lanewise, fallback: DynamicLabel, done: DynamicLabel) {
    if unit.has_avx512 {
        avx512::LaneLoop::new(lanes, unit.vlenb, fallback, done).emit(asm);
    } else {
        avx2::LaneLoop::new(lanes, fallback, done).emit(asm);
    }
}

/// Sets every bit of a tail, a word of 64 bits at a time. It does no harm if the fallback has already done that.
fn fill_tail(asm: &mut Assembler, tail: Tail) {
    let (done, words) = (asm.label(), (tail.group_bytes / 8) as i32);
    emit!(asm; mov edx, [rbx + VL]; test edx, edx; jz =>done);
    if tail.follows_first_lane {
        emit!(asm; mov edx, tail.lane_bits as i32);
    } else {
        emit!(asm; shl edx, tail.lane_bits.ilog2() as i8; cmp edx, 64 * words; jae =>done);
    }
    // `edx` is the tail's first bit, and `rcx` gets the tail's bits of each word in turn.
    emit!(asm
        ; mov rax, [rbp + context!(vector_registers)]
        ; mov rcx, -1
        ; shlx rcx, rcx, rdx
        ; shr edx, 6
        ; next_word:
        ; or [rax + rdx * 8 + tail.offset], rcx
        ; mov rcx, -1
        ; inc edx
        ; cmp edx, words
        ; jb <next_word
        ; =>done
    );
}

fn test_modes(asm: &mut Assembler, tests: VectorTests, declined: DynamicLabel) {
    if let Some(vtype) = tests.vtype {
        emit!(asm; cmp WORD [rbx + VTYPE], vtype.code() as i16; jne =>declined);
    }
    if tests.vstart_is_zero {
        emit!(asm; cmp QWORD [rbx + core_field!(v.vstart)], 0; jne =>declined);
    }
    if tests.rounds_to_nearest {
        float::test_rounding_mode(asm, declined);
    }
}

/// The offsets from `rbx` of the time at which a vector register was last written, and of the shape that it got.
fn written_time(register: u8) -> i32 {
    core_field!(v.written) + (usize::from(register) * size_of::<Written>() + offset_of!(Written, time)) as i32
}

fn written_shape(register: u8) -> i32 {
    core_field!(v.written) + (usize::from(register) * size_of::<Written>() + offset_of!(Written, shape)) as i32
}

/// Records for the debugger when and how the result is written. If the instruction is declined after this, the
/// interpreter records the same again.
fn record_write(asm: &mut Assembler, instruction: &Vector, position: Position) {
    if instruction.shape != VectorShape::NONE {
        emit!(asm
            ; mov rax, [rbp + context!(retired_at_end)]
            ; sub rax, r12
            ; sub rax, BYTE position.prepaid as i8
            ; mov [rbx + written_time(instruction.rd)], rax
            ; mov rax, QWORD instruction.shape.bits() as i64
            ; mov [rbx + written_shape(instruction.rd)], rax
        );
    }
}

/// Where the interpreter's handler takes an instruction over.
#[derive(PartialEq, Eq)]
enum Resume {
    FromStart,
    FromLaneInEcx,
}

/// Returns the label of a cold path that calls the instruction's handler, and the label that it then jumps to.
fn fallback(asm: &mut Assembler, call: &HandlerCall, resume: Resume) -> (DynamicLabel, DynamicLabel) {
    let (call, done) = (call.clone(), asm.label());
    let start = asm.cold(move |asm| {
        if call.is_shown {
            emit!(asm; mov BYTE [rbp + context!(is_fallback)], 1);
        }
        if resume == Resume::FromLaneInEcx {
            emit!(asm; mov [rbx + core_field!(v.vstart)], rcx);
        }
        stubs::call_handlers(asm, &call);
        emit!(asm; jmp =>done);
    });
    (start, done)
}

/// If the source of a copy of whole registers is one group of the same size, the debugger shows the copy in its shape.
fn copy_shape(asm: &mut Assembler, rd: u8, source: u8, count: u8) {
    const { assert!(offset_of!(VectorShape, groups) == offset_of!(VectorShape, registers) + 1) };
    let registers_and_groups = written_shape(source) + offset_of!(VectorShape, registers) as i32;
    emit!(asm
        ; mov rax, [rbx + written_shape(source)]
        ; cmp WORD [rbx + registers_and_groups], i16::from_le_bytes([count, 1])
        ; jne >other_size
        ; mov [rbx + written_shape(rd)], rax
        ; other_size:
    );
}
