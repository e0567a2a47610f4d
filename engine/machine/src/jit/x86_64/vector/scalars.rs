//! Emits the scalar operands of vector instructions, and the moves between a scalar and a first lane.

use dynasmrt::DynamicLabel;

use super::{SCALAR, VL};
use crate::base::Xlen;
use crate::jit::plan::ir::{FloatSource, Scalar, ScalarRegister, ScalarSource, Second, Table};
use crate::jit::x86_64::assembler::{Assembler, RAX, RCX, RDI};
use crate::jit::x86_64::registers::Registers;
use crate::jit::x86_64::{access, float};

/// Declines the instruction if its scalar is a float that is not NaN-boxed.
pub fn test_boxing(asm: &mut Assembler, registers: &Registers, scalar: Scalar, declined: DynamicLabel) {
    if let ScalarSource::Float(FloatSource { register, tests_boxing: true }) | ScalarSource::Half(register) =
        scalar.source
    {
        let host = registers.read_f(asm, register, SCALAR);
        float::test_boxing(asm, host, scalar.bytes as u32, declined);
    }
}

/// Puts an integer register's value, as an address, in `rdi`.
pub fn load_address(asm: &mut Assembler, registers: &Registers, base: u8) {
    registers.load_x(asm, RDI, base);
    if registers.xlen() == Xlen::Rv32 {
        emit!(asm; mov edi, edi);
    }
}

/// Puts a scalar operand in the lowest 64 bits of `SCALAR`. After a TLB miss, it goes to `fallback` with `ecx` zero.
pub fn load(asm: &mut Assembler, registers: &Registers, scalar: Scalar, fallback: DynamicLabel) {
    match scalar.source {
        ScalarSource::Float(FloatSource { register, .. }) | ScalarSource::Half(register) => {
            let from = registers.read_f(asm, register, SCALAR);
            return emit!(asm; vmovaps Rx(SCALAR), Rx(from));
        }
        ScalarSource::Immediate(value) => {
            let unused = 64 - 8 * scalar.bytes;
            let top = i64::from(value) << unused;
            let value = asm.splat(8, if scalar.is_signed { (top >> unused) as u64 } else { top as u64 >> unused });
            return emit!(asm; vmovsd Rx(SCALAR), [=>value]);
        }
        ScalarSource::Integer(rs1) => {
            let from = registers.read_x(asm, rs1, RAX);
            match (scalar.bytes, scalar.is_signed) {
                (1, true) => emit!(asm; movsx rax, Rb(from)),
                (1, false) => emit!(asm; movzx eax, Rb(from)),
                (2, true) => emit!(asm; movsx rax, Rw(from)),
                (2, false) => emit!(asm; movzx eax, Rw(from)),
                (4, true) => emit!(asm; movsxd rax, Rd(from)),
                (4, false) => emit!(asm; mov eax, Rd(from)),
                _ => emit!(asm; mov rax, Rq(from)),
            }
        }
        ScalarSource::Distance(table, lanes) => limit_to_table(asm, registers, table, lanes),
        ScalarSource::Lane(table, lane) => {
            limit_to_table(asm, registers, table, lane);
            emit!(asm; mov ecx, eax; shl eax, scalar.bytes.ilog2() as i8; add rax, [rbp + context!(vector_registers)]);
            load_rax(asm, table.offset, scalar.bytes);
            emit!(asm; cmp ecx, table.lanes as i32; sbb rcx, rcx; and rax, rcx);
        }
        ScalarSource::Memory(base) => {
            let missed = asm.cold(move |asm| emit!(asm; xor ecx, ecx; jmp =>fallback));
            load_address(asm, registers, base);
            emit!(asm; lea rdx, [rdi + scalar.bytes as i32 - 1]);
            access::find_addend_of_range(asm, RDI, false, missed);
            emit!(asm; lea rax, [rdi + rdx]);
            load_rax(asm, 0, scalar.bytes);
        }
    }
    emit!(asm; vmovq Rx(SCALAR), rax);
}

/// Puts a number in `rax`, or the number of a table's lanes if that is less.
fn limit_to_table(asm: &mut Assembler, registers: &Registers, table: Table, number: Second) {
    match number {
        Second::Immediate(number) => asm.load_immediate(RAX, table.lanes.min(number as usize) as u64),
        Second::Register(register) => {
            let number = registers.read_x(asm, register, RCX);
            emit!(asm; mov eax, table.lanes as i32; cmp rax, Rq(number); cmova rax, Rq(number));
        }
    }
}

/// Loads `rax` from an offset past the address in it, sign-extended.
fn load_rax(asm: &mut Assembler, offset: i32, bytes: usize) {
    match bytes {
        1 => emit!(asm; movsx rax, BYTE [rax + offset]),
        2 => emit!(asm; movsx rax, WORD [rax + offset]),
        4 => emit!(asm; movsxd rax, DWORD [rax + offset]),
        _ => emit!(asm; mov rax, [rax + offset]),
    }
}

/// Stores the low bytes of `rcx` at an offset past the address in `rax`.
pub fn store_rcx(asm: &mut Assembler, offset: i32, bytes: usize) {
    match bytes {
        1 => emit!(asm; mov [rax + offset], cl),
        2 => emit!(asm; mov [rax + offset], cx),
        4 => emit!(asm; mov [rax + offset], ecx),
        _ => emit!(asm; mov [rax + offset], rcx),
    }
}

/// Stores the lowest lane of `SCALAR` in the vector registers, unless `vl` is zero.
pub fn set_first(asm: &mut Assembler, offset: i32, bytes: usize) {
    emit!(asm; cmp DWORD [rbx + VL], 0; je >no_lanes; vmovq rcx, Rx(SCALAR); mov rax, [rbp + context!(vector_registers)]);
    store_rcx(asm, offset, bytes);
    emit!(asm; no_lanes:);
}

pub fn get_first(asm: &mut Assembler, registers: &Registers, offset: i32, bytes: usize, to: ScalarRegister) {
    emit!(asm; mov rax, [rbp + context!(vector_registers)]);
    load_rax(asm, offset, bytes);
    match to {
        ScalarRegister::Integer(rd) => registers.write_x(asm, rd, RAX),
        ScalarRegister::Float(rd) => {
            // The bits above the value may be copies of its sign, since the box sets them all.
            emit!(asm; vmovq xmm0, rax);
            float::write_boxed(asm, registers, rd, 0, bytes);
        }
    }
}
