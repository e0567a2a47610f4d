//! Emits vector instructions with AVX2. They overwrite all the scratch registers.
//!
//! The guest's vector registers stay in the core, so each instruction loads its operands and stores its result.

#[macro_use]
mod chunk;
mod formulas;
mod lanes;
mod reduce;

use std::mem::offset_of;

use dynasmrt::DynamicLabel;

pub use formulas::has_formula;

use super::assembler::{Assembler, RAX, RCX, RDI};
use super::registers::Registers;
use super::{access, float, stubs};
use crate::base::Xlen;
use crate::hart::vector::{VectorShape, VectorUnit, Written};
use crate::jit::plan::ir::{
    Configure, HandlerCall, Lanewise, Position, RequestedLength, Scalar, ScalarRegister, ScalarSource, Screen, Tail,
    Vector, VectorOperation, VectorTests,
};
use chunk::SCALAR;
use lanes::LaneLoop;

/// The offsets from `rbx` of the core's `vl` and `vtype`.
const VL: i32 = core_field!(v) + VectorUnit::VL_OFFSET as i32;
const VTYPE: i32 = core_field!(v) + VectorUnit::VTYPE_OFFSET as i32;

/// Emits a `vsetvli` or a `vsetivli`. It uses only `rax` and `rcx` for scratch.
pub fn configure(asm: &mut Assembler, registers: &Registers, configure: &Configure) {
    match configure.request {
        RequestedLength::Constant(vl) => asm.load_immediate(RAX, vl as u64),
        RequestedLength::Unchanged => {
            asm.load_immediate(RAX, configure.vlmax as u64);
            emit!(asm; cmp rax, [rbx + VL]; cmova rax, [rbx + VL]);
        }
        RequestedLength::Register(rs1) => {
            asm.load_immediate(RAX, configure.vlmax as u64);
            let request = registers.read_x(asm, rs1, RCX);
            emit!(asm; cmp rax, Rq(request); cmova rax, Rq(request));
        }
    }
    emit!(asm; mov [rbx + VL], rax);
    emit!(asm; mov WORD [rbx + VTYPE], configure.vtype.code() as i16);
    if configure.clears_vstart {
        emit!(asm; mov QWORD [rbx + core_field!(v.vstart)], 0);
    }
    registers.write_x(asm, configure.rd, RAX);
}

pub fn emit(
    asm: &mut Assembler,
    registers: &Registers,
    instruction: &Vector,
    screen: Option<&Screen>,
    position: Position,
) {
    let declined = stubs::decline(asm, position);
    test_modes(asm, instruction.tests, declined);
    let mut left_to_handler = None;
    if let Some(Screen::Show { kind, call }) = screen {
        let (refused, done) = fallback(asm, call, Resume::FromStart);
        stubs::show(asm, *kind, call);
        emit!(asm; jnz =>refused);
        left_to_handler = Some(done);
    }
    record_write(asm, instruction, position);
    match instruction.operation {
        VectorOperation::Access { base, is_store, lanes } => {
            let (missed, done) = fallback(asm, &instruction.fallback, Resume::FromStart);
            let lane_loop = LaneLoop::new(lanes, missed, done);
            registers.load_x(asm, RDI, base);
            if registers.xlen() == Xlen::Rv32 {
                emit!(asm; mov edi, edi);
            }
            lane_loop.find_last_byte(asm);
            access::find_addend_of_range(asm, RDI, is_store, missed);
            emit!(asm; add rdi, rdx);
            lane_loop.emit(asm);
        }
        VectorOperation::CopyRegisters { source, count, lanes } => {
            copy_registers(asm, instruction.rd, source, count, lanes)
        }
        VectorOperation::Compute(lanes) => {
            if let Some(scalar) = lanes.scalar {
                load_scalar(asm, registers, scalar, declined);
                chunk::broadcast(asm, SCALAR, lanes.lane_bytes);
            }
            let (inexact, done) = fallback(asm, &instruction.fallback, Resume::FromLaneInEcx);
            LaneLoop::new(lanes, inexact, done).emit(asm);
        }
        VectorOperation::SetFirst { offset, scalar } => {
            load_scalar(asm, registers, scalar, declined);
            set_first(asm, offset, scalar.bytes);
        }
        VectorOperation::GetFirst { offset, bytes, to } => get_first(asm, registers, offset, bytes, to),
        VectorOperation::Reduce(reduction) => {
            let (has_nan, done) = fallback(asm, &instruction.fallback, Resume::FromStart);
            reduce::emit(asm, &reduction, has_nan, done);
        }
    }
    if let Some(tail) = instruction.filled_tail {
        fill_tail(asm, tail);
    }
    if let Some(done) = left_to_handler {
        emit!(asm; =>done);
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
            ; sub rax, position.prepaid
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
        if resume == Resume::FromLaneInEcx {
            emit!(asm; mov [rbx + core_field!(v.vstart)], rcx);
        }
        stubs::call_handlers(asm, &call);
        emit!(asm; jmp =>done);
    });
    (start, done)
}

/// Copies whole registers. If the source is one group of the same size, the debugger shows the copy in its shape.
fn copy_registers(asm: &mut Assembler, rd: u8, source: u8, count: u8, lanes: Lanewise) {
    const { assert!(offset_of!(VectorShape, groups) == offset_of!(VectorShape, registers) + 1) };
    let done = asm.label();
    LaneLoop::new(lanes, done, done).emit(asm);
    let registers_and_groups = written_shape(source) + offset_of!(VectorShape, registers) as i32;
    emit!(asm
        ; mov rax, [rbx + written_shape(source)]
        ; cmp WORD [rbx + registers_and_groups], i16::from_le_bytes([count, 1])
        ; jne >other_size
        ; mov [rbx + written_shape(rd)], rax
        ; other_size:
    );
}

/// Puts a scalar operand in the lowest 64 bits of `SCALAR`.
fn load_scalar(asm: &mut Assembler, registers: &Registers, scalar: Scalar, declined: DynamicLabel) {
    match scalar.source {
        ScalarSource::Float(source) => {
            let from = float::read_source(asm, registers, source, SCALAR, declined);
            emit!(asm; vmovaps Rx(SCALAR), Rx(from));
            return;
        }
        ScalarSource::Integer(rs1) => registers.load_x(asm, RAX, rs1),
        ScalarSource::Immediate(value) => asm.load_immediate(RAX, i64::from(value) as u64),
    }
    match (scalar.bytes, scalar.is_signed) {
        (1, true) => emit!(asm; movsx rax, al),
        (1, false) => emit!(asm; movzx eax, al),
        (2, true) => emit!(asm; movsx rax, ax),
        (2, false) => emit!(asm; movzx eax, ax),
        (4, true) => emit!(asm; movsxd rax, eax),
        (4, false) => emit!(asm; mov eax, eax),
        _ => {}
    }
    emit!(asm; vmovq Rx(SCALAR), rax);
}

/// Stores the lowest lane of `SCALAR` in the vector registers, unless `vl` is zero.
fn set_first(asm: &mut Assembler, offset: i32, bytes: usize) {
    emit!(asm
        ; cmp DWORD [rbx + VL], 0
        ; je >no_lanes
        ; vmovq rcx, Rx(SCALAR)
        ; mov rax, [rbp + context!(vector_registers)]
    );
    match bytes {
        1 => emit!(asm; mov [rax + offset], cl),
        2 => emit!(asm; mov [rax + offset], cx),
        4 => emit!(asm; mov [rax + offset], ecx),
        _ => emit!(asm; mov [rax + offset], rcx),
    }
    emit!(asm; no_lanes:);
}

fn get_first(asm: &mut Assembler, registers: &Registers, offset: i32, bytes: usize, to: ScalarRegister) {
    emit!(asm; mov rax, [rbp + context!(vector_registers)]);
    match bytes {
        1 => emit!(asm; movsx rax, BYTE [rax + offset]),
        2 => emit!(asm; movsx rax, WORD [rax + offset]),
        4 => emit!(asm; movsxd rax, DWORD [rax + offset]),
        _ => emit!(asm; mov rax, [rax + offset]),
    }
    match to {
        ScalarRegister::Integer(rd) => registers.write_x(asm, rd, RAX),
        ScalarRegister::Float(rd) => {
            emit!(asm; vmovq xmm0, rax);
            float::write_boxed(asm, registers, rd, 0, bytes);
        }
    }
}
