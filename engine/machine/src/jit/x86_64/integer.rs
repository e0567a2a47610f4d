//! Emits integer arithmetic. It uses `rax` and `rcx` for scratch, and `rdx` only where [`uses_rdx`] says so.

use super::assembler::{Assembler, RAX, RCX, RDX};
use super::registers::Registers;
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

    /// Computes `first = first OP second`, where the host has both forms of the second operand.
    macro_rules! in_place {
        ($name:ident) => {{
            let (to, second) = load_operands(asm, registers, instruction, preferred);
            match (second, is_word) {
                (Second::Register(second), true) => emit!(asm; $name Rd(to), Rd(second)),
                (Second::Register(second), false) => emit!(asm; $name Rq(to), Rq(second)),
                (Second::Immediate(second), true) => emit!(asm; $name Rd(to), second),
                (Second::Immediate(second), false) => emit!(asm; $name Rq(to), second),
            }
            to
        }};
    }
    /// Computes a shift. The host masks an amount in a register just as RISC-V does.
    macro_rules! shift {
        ($by_immediate:ident, $by_register:ident) => {{
            let (to, amount) = load_operands(asm, registers, instruction, preferred);
            match (amount, is_word) {
                (Second::Register(amount), true) => emit!(asm; $by_register Rd(to), Rd(to), Rd(amount)),
                (Second::Register(amount), false) => emit!(asm; $by_register Rq(to), Rq(to), Rq(amount)),
                (Second::Immediate(amount), true) => emit!(asm; $by_immediate Rd(to), amount as i8 & 31),
                (Second::Immediate(amount), false) => emit!(asm; $by_immediate Rq(to), amount as i8 & 63),
            }
            to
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
            let from = registers.read_x(asm, instruction.rs1, RAX);
            emit!(asm; movsxd Rq(preferred), Rd(from));
            return preferred;
        }
        IntegerOperation::Add => add(asm, registers, instruction, preferred),
        IntegerOperation::Subtract => in_place!(sub),
        IntegerOperation::And => in_place!(and),
        IntegerOperation::Or => in_place!(or),
        IntegerOperation::Xor => in_place!(xor),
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
        IntegerOperation::SetIfLess { is_signed: true } => in_scratch!(cmp rax, rcx; setl al; movzx eax, al),
        IntegerOperation::SetIfLess { is_signed: false } => in_scratch!(cmp rax, rcx; setb al; movzx eax, al),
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
    if is_word {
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

/// Copies the first operand to the host register that will get the result. It returns that register, and the second
/// operand as a host register or an immediate.
fn load_operands(asm: &mut Assembler, registers: &Registers, instruction: &Integer, preferred: u8) -> (u8, Second) {
    let mut to = preferred;
    let second = match instruction.second {
        Second::Register(rs2) => {
            let second = registers.read_x(asm, rs2, RCX);
            // Copying the first operand must not overwrite the second.
            if second == preferred && instruction.rs1 != rs2 {
                to = RAX;
            }
            Second::Register(second)
        }
        immediate => immediate,
    };
    registers.load_x(asm, to, instruction.rs1);
    (to, second)
}

fn add(asm: &mut Assembler, registers: &Registers, instruction: &Integer, to: u8) -> u8 {
    if instruction.rs1 == 0 {
        load_second(asm, registers, instruction.second, to);
        return to;
    }
    let first = registers.read_x(asm, instruction.rs1, RAX);
    match instruction.second {
        Second::Register(rs2) => {
            let second = registers.read_x(asm, rs2, RCX);
            emit!(asm; lea Rq(to), [Rq(first) + Rq(second)]);
        }
        Second::Immediate(0) => emit!(asm; mov Rq(to), Rq(first)),
        Second::Immediate(second) => emit!(asm; lea Rq(to), [Rq(first) + second]),
    }
    to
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
    let (to, second) = load_operands(asm, registers, instruction, preferred);
    match second {
        Second::Register(second) => emit!(asm; imul Rq(to), Rq(second)),
        Second::Immediate(second) => emit!(asm; imul Rq(to), Rq(to), second),
    }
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
