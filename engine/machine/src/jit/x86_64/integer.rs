//! Emits integer arithmetic. It uses `rax` and `rcx` for scratch, and `rdx` only where [`uses_rdx`] says so.

use super::assembler::{Assembler, RAX, RCX, RDX};
use super::registers::Registers;
use super::short::{self, Arithmetic, IMUL, LEA, MOVSXD, Place, Size};
use super::stubs;
use crate::jit::plan::ir::{Integer, IntegerOperation, Position, Second};

/// Whether the instruction overwrites `rdx`, as x86's divisions and wide products do.
pub fn uses_rdx(instruction: &Integer) -> bool {
    use IntegerOperation::{Divide, MultiplyHigh, Remainder};
    matches!(instruction.operation, MultiplyHigh { .. } | Divide { .. } | Remainder { .. })
}

pub fn emit(asm: &mut Assembler, registers: &Registers, instruction: &Integer, position: Position) {
    let result = compute(asm, registers, instruction, registers.x_destination(instruction.rd), position);
    registers.write_x(asm, instruction.rd, result);
}

/// Computes an instruction's result, in `preferred` if that is convenient, and returns the host register that has it.
pub fn compute(
    asm: &mut Assembler,
    registers: &Registers,
    instruction: &Integer,
    preferred: u8,
    position: Position,
) -> u8 {
    let is_word = instruction.is_word;

    let in_place = |asm: &mut Assembler, operation| in_place(asm, registers, instruction, operation, preferred);
    /// Computes a shift. The host masks an amount in a register just as RISC-V does.
    macro_rules! shift {
        ($by_immediate:ident, $by_register:ident) => {{
            match instruction.second {
                Second::Register(rs2) => {
                    let (from, amount) = (registers.read_x(asm, instruction.rs1, RAX), registers.read_x(asm, rs2, RCX));
                    if is_word {
                        emit!(asm; $by_register Rd(preferred), Rd(from), Rd(amount));
                    } else {
                        emit!(asm; $by_register Rq(preferred), Rq(from), Rq(amount));
                    }
                }
                Second::Immediate(amount) => {
                    registers.load_x(asm, preferred, instruction.rs1);
                    if is_word {
                        emit!(asm; $by_immediate Rd(preferred), amount as i8 & 31);
                    } else {
                        emit!(asm; $by_immediate Rq(preferred), amount as i8 & 63);
                    }
                }
            }
            preferred
        }};
    }
    /// Emits code that finds the first operand in `rax` and the second in `rcx`, and leaves the result in `rax`.
    macro_rules! in_scratch {
        ($($code:tt)*) => {{
            load_second(asm, registers, instruction.second, RCX);
            registers.load_x(asm, RAX, instruction.rs1);
            emit!(asm; $($code)*);
            RAX
        }};
    }

    /// Computes a function of the first operand alone.
    macro_rules! unary {
        ($name:ident) => {{
            let from = registers.read_x(asm, instruction.rs1, RAX);
            if is_word {
                emit!(asm; $name Rd(preferred), Rd(from));
            } else {
                emit!(asm; $name Rq(preferred), Rq(from));
            }
            return preferred;
        }};
    }
    /// Computes a change to one bit. The host masks the bit's number just as RISC-V does.
    macro_rules! on_bit {
        ($name:ident) => {
            if is_word { in_scratch!($name eax, ecx) } else { in_scratch!($name rax, rcx) }
        };
    }

    let result = match instruction.operation {
        IntegerOperation::Constant(value) => {
            asm.load_immediate(preferred, value);
            return preferred;
        }
        IntegerOperation::Add if is_word && instruction.rs1 != 0 && instruction.second == Second::Immediate(0) => {
            short::instruction(asm, MOVSXD, Size::Qword, preferred, registers.place_of_x(instruction.rs1));
            return preferred;
        }
        IntegerOperation::Add => add(asm, registers, instruction, preferred),
        IntegerOperation::Subtract => in_place(asm, Arithmetic::Subtract),
        IntegerOperation::And => in_place(asm, Arithmetic::And),
        IntegerOperation::Or => in_place(asm, Arithmetic::Or),
        IntegerOperation::Xor => in_place(asm, Arithmetic::Xor),
        IntegerOperation::ShiftLeft => shift!(shl, shlx),
        IntegerOperation::ShiftRightLogical => shift!(shr, shrx),
        IntegerOperation::ShiftRightArithmetic => shift!(sar, sarx),
        IntegerOperation::Multiply => multiply(asm, registers, instruction, preferred),
        IntegerOperation::MultiplyHigh { is_signed } => multiply_high(asm, registers, instruction, is_signed),
        IntegerOperation::Divide { is_signed } => {
            divide(asm, registers, instruction, is_signed, position);
            RAX
        }
        IntegerOperation::Remainder { is_signed } => {
            divide(asm, registers, instruction, is_signed, position);
            RDX
        }
        IntegerOperation::SetIfLess { is_signed } => {
            set_if_less(asm, registers, instruction, is_signed, preferred);
            return preferred;
        }
        IntegerOperation::Min { is_signed: true } => in_scratch!(cmp rax, rcx; cmovg rax, rcx),
        IntegerOperation::Min { is_signed: false } => in_scratch!(cmp rax, rcx; cmova rax, rcx),
        IntegerOperation::Max { is_signed: true } => in_scratch!(cmp rax, rcx; cmovl rax, rcx),
        IntegerOperation::Max { is_signed: false } => in_scratch!(cmp rax, rcx; cmovb rax, rcx),
        IntegerOperation::AndNot => in_scratch!(not rcx; and rax, rcx),
        IntegerOperation::OrNot => in_scratch!(not rcx; or rax, rcx),
        IntegerOperation::XorNot => in_scratch!(not rcx; xor rax, rcx),
        IntegerOperation::RotateLeft if is_word => in_scratch!(rol eax, cl),
        IntegerOperation::RotateLeft => in_scratch!(rol rax, cl),
        IntegerOperation::RotateRight if is_word => in_scratch!(ror eax, cl),
        IntegerOperation::RotateRight => in_scratch!(ror rax, cl),
        IntegerOperation::ReverseBytes if is_word => in_scratch!(bswap eax),
        IntegerOperation::ReverseBytes => in_scratch!(bswap rax),
        IntegerOperation::ZeroIfZero => in_scratch!(test rcx, rcx; cmovz rax, rcx),
        IntegerOperation::ZeroIfNonzero => in_scratch!(test rcx, rcx; mov ecx, 0; cmovnz rax, rcx),
        IntegerOperation::SignExtendByte => in_scratch!(movsx rax, al),
        IntegerOperation::SignExtendHalf => in_scratch!(movsx rax, ax),
        IntegerOperation::ZeroExtendHalf => in_scratch!(movzx eax, ax),
        IntegerOperation::ShiftAdd { shift, takes_low_word } => {
            shift_add(asm, registers, instruction, shift, takes_low_word, preferred)
        }
        IntegerOperation::ShiftLowWordLeft => in_scratch!(mov eax, eax; shlx rax, rax, rcx),
        IntegerOperation::SetBit => on_bit!(bts),
        IntegerOperation::ClearBit => on_bit!(btr),
        IntegerOperation::InvertBit => on_bit!(btc),
        IntegerOperation::ExtractBit if is_word => in_scratch!(shrx eax, eax, ecx; and eax, 1),
        IntegerOperation::ExtractBit => in_scratch!(shrx rax, rax, rcx; and eax, 1),
        IntegerOperation::CountLeadingZeros => unary!(lzcnt),
        IntegerOperation::CountTrailingZeros => unary!(tzcnt),
        IntegerOperation::CountOnes => unary!(popcnt),
        IntegerOperation::FillNonzeroBytes => {
            in_scratch!(vmovq xmm0, rax; vpxor xmm1, xmm1, xmm1; vpcmpeqb xmm0, xmm0, xmm1; vmovq rax, xmm0; not rax)
        }
    };
    // A logical shift right by at least one bit leaves the sign clear, and the host has cleared the upper half.
    let is_positive = instruction.operation == IntegerOperation::ShiftRightLogical
        && matches!(instruction.second, Second::Immediate(amount) if amount & 31 != 0);
    if is_word && !is_positive {
        emit!(asm; movsxd Rq(result), Rd(result));
    }
    result
}

/// Copies the second operand to a given host register.
fn load_second(asm: &mut Assembler, registers: &Registers, second: Second, to: u8) {
    match second {
        Second::Register(register) => registers.load_x(asm, to, register),
        Second::Immediate(value) => asm.load_immediate(to, i64::from(value) as u64),
    }
}

/// Returns a host register with the second operand, which is loaded into `rcx` if none has it.
fn read_second(asm: &mut Assembler, registers: &Registers, second: Second) -> u8 {
    match second {
        Second::Register(register) => registers.read_x(asm, register, RCX),
        Second::Immediate(_) => {
            load_second(asm, registers, second, RCX);
            RCX
        }
    }
}

/// Copies one operand to the host register that will get the result, and returns that register and the other operand.
/// With `commutes`, the first operand may be the other one.
fn load_one_of(
    asm: &mut Assembler,
    registers: &Registers,
    [rs1, rs2]: [u8; 2],
    commutes: bool,
    preferred: u8,
) -> (u8, Place) {
    // Copying the first operand must not overwrite the second.
    let (to, [first, second]) = match registers.x(rs2) == Some(preferred) && rs1 != rs2 {
        false => (preferred, [rs1, rs2]),
        true if commutes => (preferred, [rs2, rs1]),
        true => (RAX, [rs1, rs2]),
    };
    registers.load_x(asm, to, first);
    (to, registers.place_of_x(second))
}

/// Computes an operation for which the host has both forms of the second operand. The low half of its result is the
/// same for both widths, so a word needs no instruction of its own.
fn in_place(
    asm: &mut Assembler,
    registers: &Registers,
    instruction: &Integer,
    operation: Arithmetic,
    preferred: u8,
) -> u8 {
    match instruction.second {
        Second::Register(rs2) => {
            let commutes = !matches!(operation, Arithmetic::Subtract);
            let (to, other) = load_one_of(asm, registers, [instruction.rs1, rs2], commutes, preferred);
            short::arithmetic(asm, operation, Size::Qword, to, other);
            to
        }
        Second::Immediate(value) => {
            registers.load_x(asm, preferred, instruction.rs1);
            short::arithmetic_with(asm, operation, Size::Qword, Place::Register(preferred), value);
            preferred
        }
    }
}

fn add(asm: &mut Assembler, registers: &Registers, instruction: &Integer, to: u8) -> u8 {
    match (registers.x(instruction.rs1), instruction.second) {
        _ if instruction.rs1 == 0 => load_second(asm, registers, instruction.second, to),
        (_, Second::Immediate(0) | Second::Register(0)) => registers.load_x(asm, to, instruction.rs1),
        (Some(first), Second::Immediate(value)) if first != to => short::sum(asm, Size::Qword, to, first, value),
        (Some(first), Second::Register(rs2)) if first != to && registers.x(rs2).is_some_and(|second| second != to) => {
            short::instruction(
                asm,
                LEA,
                Size::Qword,
                to,
                Place::Memory { base: first, index: registers.x(rs2), displacement: 0 },
            );
        }
        _ => return in_place(asm, registers, instruction, Arithmetic::Add, to),
    }
    to
}

fn set_if_less(asm: &mut Assembler, registers: &Registers, instruction: &Integer, is_signed: bool, to: u8) {
    match instruction.second {
        Second::Register(rs2) => {
            let first = registers.read_x(asm, instruction.rs1, RAX);
            short::arithmetic(asm, Arithmetic::Compare, Size::Qword, first, registers.place_of_x(rs2));
        }
        Second::Immediate(value) => {
            short::arithmetic_with(asm, Arithmetic::Compare, Size::Qword, registers.place_of_x(instruction.rs1), value);
        }
    }
    if is_signed {
        emit!(asm; setl al; movzx Rd(to), al);
    } else {
        emit!(asm; setb al; movzx Rd(to), al);
    }
}

fn shift_add(
    asm: &mut Assembler,
    registers: &Registers,
    instruction: &Integer,
    shift: u8,
    takes_low_word: bool,
    to: u8,
) -> u8 {
    let second = read_second(asm, registers, instruction.second);
    let mut first = registers.read_x(asm, instruction.rs1, RAX);
    if takes_low_word {
        emit!(asm; mov eax, Rd(first));
        first = RAX;
    }
    match shift {
        0 => emit!(asm; lea Rq(to), [Rq(second) + Rq(first)]),
        1 => emit!(asm; lea Rq(to), [Rq(second) + Rq(first) * 2]),
        2 => emit!(asm; lea Rq(to), [Rq(second) + Rq(first) * 4]),
        _ => emit!(asm; lea Rq(to), [Rq(second) + Rq(first) * 8]),
    }
    to
}

/// The low half of a product is the same for both widths, so a word needs no instruction of its own.
fn multiply(asm: &mut Assembler, registers: &Registers, instruction: &Integer, preferred: u8) -> u8 {
    let Second::Register(rs2) = instruction.second else { unreachable!("no product has an immediate") };
    let (to, other) = load_one_of(asm, registers, [instruction.rs1, rs2], true, preferred);
    short::instruction(asm, IMUL, Size::Qword, to, other);
    to
}

fn multiply_high(asm: &mut Assembler, registers: &Registers, instruction: &Integer, is_signed: bool) -> u8 {
    let second = read_second(asm, registers, instruction.second);
    registers.load_x(asm, RAX, instruction.rs1);
    match (is_signed, instruction.is_word) {
        (false, true) => emit!(asm; mul Rd(second)),
        (false, false) => emit!(asm; mul Rq(second)),
        (true, true) => emit!(asm; imul Rd(second)),
        (true, false) => emit!(asm; imul Rq(second)),
    }
    RDX
}

/// Leaves the quotient in `rax` and the remainder in `rdx`. The host could trap on a divisor of 0 or -1, so those are
/// declined.
fn divide(asm: &mut Assembler, registers: &Registers, instruction: &Integer, is_signed: bool, position: Position) {
    let declined = stubs::decline(asm, position);
    load_second(asm, registers, instruction.second, RCX);
    if instruction.is_word {
        emit!(asm; lea eax, [rcx + 1]);
    } else {
        emit!(asm; lea rax, [rcx + 1]);
    }
    emit!(asm; cmp rax, 1; jbe =>declined);
    registers.load_x(asm, RAX, instruction.rs1);
    match (is_signed, instruction.is_word) {
        (false, true) => emit!(asm; xor edx, edx; div ecx),
        (false, false) => emit!(asm; xor edx, edx; div rcx),
        (true, true) => emit!(asm; cdq; idiv ecx),
        (true, false) => emit!(asm; cqo; idiv rcx),
    }
}
