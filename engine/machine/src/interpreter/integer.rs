//! The rows of I, M, Zba, Zbb, Zbc, Zbs and Zicond, for either width.
//!
//! A formula sees registers as sign-extended 64-bit values, and its result is cut back to XLEN.

use super::Operand::{None, X};
use super::{Encoding, Exit, Flow, Form, Immediate, Table, access, xlen_of};
use crate::interpreter::lane::Lane;

const fn op(funct7: u32, funct3: u32) -> Encoding {
    Encoding::opcode(0x33).funct7(funct7).funct3(funct3)
}

const fn op_32(funct7: u32, funct3: u32) -> Encoding {
    op(funct7, funct3).with(0, 7, 0x3b)
}

const fn op_imm(funct3: u32) -> Encoding {
    Encoding::opcode(0x13).funct3(funct3)
}

const fn op_imm_32(funct3: u32) -> Encoding {
    Encoding::opcode(0x1b).funct3(funct3)
}

/// Rows that compute `rd` from `rs1` and a second operand, which is named after `=`.
macro_rules! rows {
    ($table:ident, |$a:ident, $b:ident = $second:ident| $($name:literal $encoding:expr, $flow:ident: $result:expr;)*) => {$(
        $table.scalar($name, $encoding, rows!(@form $second), Flow::$flow, |core, _, op| {
            let ($a, $b) = (core.x(op.rs1), rows!(@read $second, core, op));
            core.set_x_as(xlen_of(XLEN), op.rd, $result);
            Ok(())
        });
    )*};
    (@form rs2) => { Form::new(X, X, X) };
    (@form immediate) => { Form::new(X, X, None).with(Immediate::I) };
    (@form nothing) => { Form::new(X, X, None) };
    (@read rs2, $core:ident, $op:ident) => { $core.x($op.rs2) };
    (@read $other:ident, $core:ident, $op:ident) => { $op.immediate() };
}

pub(super) fn declare<const XLEN: u32>(table: &mut Table) {
    arithmetic::<XLEN>(table);
    bit_manipulation::<XLEN>(table);
    control::<XLEN>(table);
    load::<XLEN, i8>(table, "lb", 0);
    load::<XLEN, i16>(table, "lh", 1);
    load::<XLEN, i32>(table, "lw", 2);
    load::<XLEN, u8>(table, "lbu", 4);
    load::<XLEN, u16>(table, "lhu", 5);
    store::<XLEN, u8>(table, "sb", 0);
    store::<XLEN, u16>(table, "sh", 1);
    store::<XLEN, u32>(table, "sw", 2);
    if XLEN == 64 {
        load::<XLEN, u64>(table, "ld", 3);
        load::<XLEN, u32>(table, "lwu", 6);
        store::<XLEN, u64>(table, "sd", 3);
        words::<XLEN>(table);
    }
}

/// A shift by a constant, whose amount has one more bit on RV64.
const fn shift_imm<const XLEN: u32>(funct7: u32, funct3: u32) -> Encoding {
    if XLEN == 32 { op_imm(funct3).funct7(funct7) } else { op_imm(funct3).with(26, 6, funct7 >> 1) }
}

fn unsigned<const XLEN: u32>(value: u64) -> u64 {
    xlen_of(XLEN).unsigned(value)
}

fn amount<const XLEN: u32>(value: u64) -> u32 {
    value as u32 % XLEN
}

fn word(value: u64) -> u64 {
    value as i32 as u64
}

fn low_word(value: u64) -> u64 {
    value as u32 as u64
}

fn divide(a: u64, b: u64) -> u64 {
    if b == 0 { u64::MAX } else { (a as i64).wrapping_div(b as i64) as u64 }
}

fn remainder(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { (a as i64).wrapping_rem(b as i64) as u64 }
}

fn rotate_right<const XLEN: u32>(a: u64, by: u64) -> u64 {
    if XLEN == 32 { (a as u32).rotate_right(by as u32).into() } else { a.rotate_right(by as u32) }
}

fn carryless<const XLEN: u32>(a: u64, b: u64) -> u128 {
    (0..XLEN).filter(|bit| b >> bit & 1 == 1).fold(0, |sum, bit| sum ^ u128::from(unsigned::<XLEN>(a)) << bit)
}

fn arithmetic<const XLEN: u32>(table: &mut Table) {
    rows! { table, |a, b = rs2|
        "add" op(0x00, 0), Arithmetic: a.wrapping_add(b);
        "sub" op(0x20, 0), Arithmetic: a.wrapping_sub(b);
        "sll" op(0x00, 1), Shift: a << amount::<XLEN>(b);
        "slt" op(0x00, 2), Compare: ((a as i64) < b as i64).into();
        "sltu" op(0x00, 3), Compare: (a < b).into();
        "xor" op(0x00, 4), Bitwise: a ^ b;
        "srl" op(0x00, 5), Shift: unsigned::<XLEN>(a) >> amount::<XLEN>(b);
        "sra" op(0x20, 5), Shift: (a as i64 >> amount::<XLEN>(b)) as u64;
        "or" op(0x00, 6), Bitwise: a | b;
        "and" op(0x00, 7), Bitwise: a & b;
        "mul" op(0x01, 0), Arithmetic: a.wrapping_mul(b);
        "mulh" op(0x01, 1), Arithmetic: ((i128::from(a as i64) * i128::from(b as i64)) >> XLEN) as u64;
        "mulhsu" op(0x01, 2), Arithmetic: ((i128::from(a as i64) * i128::from(unsigned::<XLEN>(b))) >> XLEN) as u64;
        "mulhu" op(0x01, 3), Arithmetic:
            ((u128::from(unsigned::<XLEN>(a)) * u128::from(unsigned::<XLEN>(b))) >> XLEN) as u64;
        "div" op(0x01, 4), Arithmetic: divide(a, b);
        "divu" op(0x01, 5), Arithmetic: unsigned::<XLEN>(a).checked_div(unsigned::<XLEN>(b)).unwrap_or(u64::MAX);
        "rem" op(0x01, 6), Arithmetic: remainder(a, b);
        "remu" op(0x01, 7), Arithmetic: unsigned::<XLEN>(a).checked_rem(unsigned::<XLEN>(b)).unwrap_or(a);
        "czero.eqz" op(0x07, 5), Arithmetic: if b == 0 { 0 } else { a };
        "czero.nez" op(0x07, 7), Arithmetic: if b == 0 { a } else { 0 };
    }
    rows! { table, |a, b = immediate|
        "addi" op_imm(0), Arithmetic: a.wrapping_add(b);
        "slti" op_imm(2), Compare: ((a as i64) < b as i64).into();
        "sltiu" op_imm(3), Compare: (a < b).into();
        "xori" op_imm(4), Bitwise: a ^ b;
        "ori" op_imm(6), Bitwise: a | b;
        "andi" op_imm(7), Bitwise: a & b;
        "slli" shift_imm::<XLEN>(0x00, 1), Shift: a << amount::<XLEN>(b);
        "srli" shift_imm::<XLEN>(0x00, 5), Shift: unsigned::<XLEN>(a) >> amount::<XLEN>(b);
        "srai" shift_imm::<XLEN>(0x20, 5), Shift: (a as i64 >> amount::<XLEN>(b)) as u64;
    }
    let upper = Form::new(X, None, None).with(Immediate::U);
    table.scalar("lui", Encoding::opcode(0x37), upper, Flow::Copy, |core, _, op| {
        core.set_x_as(xlen_of(XLEN), op.rd, op.immediate());
        Ok(())
    });
    table.scalar("auipc", Encoding::opcode(0x17), upper, Flow::Copy, |core, _, op| {
        core.set_x_as(xlen_of(XLEN), op.rd, op.pc.wrapping_add(op.immediate()));
        Ok(())
    });
}

fn bit_manipulation<const XLEN: u32>(table: &mut Table) {
    rows! { table, |a, b = rs2|
        "sh1add" op(0x10, 2), Arithmetic: (a << 1).wrapping_add(b);
        "sh2add" op(0x10, 4), Arithmetic: (a << 2).wrapping_add(b);
        "sh3add" op(0x10, 6), Arithmetic: (a << 3).wrapping_add(b);
        "xnor" op(0x20, 4), Bitwise: !(a ^ b);
        "orn" op(0x20, 6), Bitwise: a | !b;
        "andn" op(0x20, 7), Bitwise: a & !b;
        "min" op(0x05, 4), Arithmetic: (a as i64).min(b as i64) as u64;
        "minu" op(0x05, 5), Arithmetic: a.min(b);
        "max" op(0x05, 6), Arithmetic: (a as i64).max(b as i64) as u64;
        "maxu" op(0x05, 7), Arithmetic: a.max(b);
        "rol" op(0x30, 1), Shift: rotate_right::<XLEN>(a, b.wrapping_neg());
        "ror" op(0x30, 5), Shift: rotate_right::<XLEN>(a, b);
        "clmul" op(0x05, 1), Arithmetic: carryless::<XLEN>(a, b) as u64;
        "clmulr" op(0x05, 2), Arithmetic: (carryless::<XLEN>(a, b) >> (XLEN - 1)) as u64;
        "clmulh" op(0x05, 3), Arithmetic: (carryless::<XLEN>(a, b) >> XLEN) as u64;
        "bclr" op(0x24, 1), Arithmetic: a & !(1 << amount::<XLEN>(b));
        "bext" op(0x24, 5), Shift: a >> amount::<XLEN>(b) & 1;
        "binv" op(0x34, 1), Arithmetic: a ^ 1 << amount::<XLEN>(b);
        "bset" op(0x14, 1), Arithmetic: a | 1 << amount::<XLEN>(b);
    }
    rows! { table, |a, b = immediate|
        "rori" shift_imm::<XLEN>(0x30, 5), Shift: rotate_right::<XLEN>(a, b);
        "bclri" shift_imm::<XLEN>(0x24, 1), Bitwise: a & !(1 << amount::<XLEN>(b));
        "bexti" shift_imm::<XLEN>(0x24, 5), Shift: a >> amount::<XLEN>(b) & 1;
        "binvi" shift_imm::<XLEN>(0x34, 1), Bitwise: a ^ 1 << amount::<XLEN>(b);
        "bseti" shift_imm::<XLEN>(0x14, 1), Bitwise: a | 1 << amount::<XLEN>(b);
    }
    let unary = |funct3, selector| op_imm(funct3).with(20, 12, selector);
    rows! { table, |a, _b = nothing|
        "clz" unary(1, 0x600), Arithmetic: (unsigned::<XLEN>(a).leading_zeros() - (64 - XLEN)).into();
        "ctz" unary(1, 0x601), Arithmetic: a.trailing_zeros().min(XLEN).into();
        "cpop" unary(1, 0x602), Arithmetic: unsigned::<XLEN>(a).count_ones().into();
        "sext.b" unary(1, 0x604), Copy: a as i8 as u64;
        "sext.h" unary(1, 0x605), Copy: a as i16 as u64;
        "zext.h" if XLEN == 32 { op(0x04, 4) } else { op_32(0x04, 4) }.rs2(0), Copy: a & 0xffff;
        "orc.b" unary(5, 0x287), Arithmetic: u64::from_le_bytes(a.to_le_bytes().map(|byte| 0xff * u8::from(byte != 0)));
        "rev8" unary(5, 0x680 + XLEN - 8), Shift: a.swap_bytes() >> (64 - XLEN);
    }
}

/// RV64's instructions on the low 32 bits.
fn words<const XLEN: u32>(table: &mut Table) {
    rows! { table, |a, b = rs2|
        "addw" op_32(0x00, 0), Arithmetic: word(a.wrapping_add(b));
        "subw" op_32(0x20, 0), Arithmetic: word(a.wrapping_sub(b));
        "sllw" op_32(0x00, 1), Shift: word(a << (b % 32));
        "srlw" op_32(0x00, 5), Shift: word(low_word(a) >> (b % 32));
        "sraw" op_32(0x20, 5), Shift: (a as i32 >> (b % 32)) as u64;
        "mulw" op_32(0x01, 0), Arithmetic: word(a.wrapping_mul(b));
        "divw" op_32(0x01, 4), Arithmetic: word(divide(word(a), word(b)));
        "divuw" op_32(0x01, 5), Arithmetic: word(low_word(a).checked_div(low_word(b)).unwrap_or(u64::MAX));
        "remw" op_32(0x01, 6), Arithmetic: word(remainder(word(a), word(b)));
        "remuw" op_32(0x01, 7), Arithmetic: word(low_word(a).checked_rem(low_word(b)).unwrap_or(a));
        "add.uw" op_32(0x04, 0), Arithmetic: low_word(a).wrapping_add(b);
        "sh1add.uw" op_32(0x10, 2), Arithmetic: (low_word(a) << 1).wrapping_add(b);
        "sh2add.uw" op_32(0x10, 4), Arithmetic: (low_word(a) << 2).wrapping_add(b);
        "sh3add.uw" op_32(0x10, 6), Arithmetic: (low_word(a) << 3).wrapping_add(b);
        "rolw" op_32(0x30, 1), Shift: word(rotate_right::<32>(a, b.wrapping_neg()));
        "rorw" op_32(0x30, 5), Shift: word(rotate_right::<32>(a, b));
    }
    rows! { table, |a, b = immediate|
        "addiw" op_imm_32(0), Arithmetic: word(a.wrapping_add(b));
        "slliw" op_imm_32(1).funct7(0x00), Shift: word(a << (b % 32));
        "srliw" op_imm_32(5).funct7(0x00), Shift: word(low_word(a) >> (b % 32));
        "sraiw" op_imm_32(5).funct7(0x20), Shift: (a as i32 >> (b % 32)) as u64;
        "roriw" op_imm_32(5).funct7(0x30), Shift: word(rotate_right::<32>(a, b));
        "slli.uw" op_imm_32(1).with(26, 6, 0x02), Shift: low_word(a) << (b % 64);
    }
    rows! { table, |a, _b = nothing|
        "clzw" op_imm_32(1).with(20, 12, 0x600), Arithmetic: (a as u32).leading_zeros().into();
        "ctzw" op_imm_32(1).with(20, 12, 0x601), Arithmetic: (a as u32).trailing_zeros().into();
        "cpopw" op_imm_32(1).with(20, 12, 0x602), Arithmetic: (a as u32).count_ones().into();
    }
}

fn control<const XLEN: u32>(table: &mut Table) {
    macro_rules! branches {
        (|$a:ident, $b:ident| $($name:literal $funct3:literal: $taken:expr;)*) => {$(
            let (encoding, form) = (Encoding::opcode(0x63).funct3($funct3), Form::new(None, X, X).with(Immediate::B));
            table.scalar($name, encoding, form, Flow::Branch, |core, _, op| {
                let ($a, $b) = (core.x(op.rs1), core.x(op.rs2));
                if $taken { Err(Exit::Jump(unsigned::<XLEN>(op.pc.wrapping_add(op.immediate())))) } else { Ok(()) }
            });
        )*};
    }
    branches! { |a, b|
        "beq" 0: a == b;
        "bne" 1: a != b;
        "blt" 4: (a as i64) < b as i64;
        "bge" 5: a as i64 >= b as i64;
        "bltu" 6: a < b;
        "bgeu" 7: a >= b;
    }
    table.scalar(
        "jal",
        Encoding::opcode(0x6f),
        Form::new(X, None, None).with(Immediate::J),
        Flow::Jump,
        |core, _, op| {
            core.set_x_as(xlen_of(XLEN), op.rd, op.next_pc());
            Err(Exit::Jump(unsigned::<XLEN>(op.pc.wrapping_add(op.immediate()))))
        },
    );
    let form = Form::new(X, X, None).with(Immediate::I);
    table.scalar("jalr", Encoding::opcode(0x67).funct3(0), form, Flow::Jump, |core, _, op| {
        let target = core.x(op.rs1).wrapping_add(op.immediate()) & !1;
        core.set_x_as(xlen_of(XLEN), op.rd, op.next_pc());
        Err(Exit::Jump(unsigned::<XLEN>(target)))
    });
}

fn load<const XLEN: u32, T: Lane>(table: &mut Table, name: &str, funct3: u32) {
    let form = Form::new(X, X, None).with(Immediate::I).moving(size_of::<T>());
    table.scalar(name, Encoding::opcode(0x03).funct3(funct3), form, Flow::Load, |core, memory, op| {
        access::load(xlen_of(XLEN), core, memory, op, |core, rd, value: T| {
            core.set_x_as(xlen_of(XLEN), rd, value.extended())
        })
    });
}

fn store<const XLEN: u32, T: Lane>(table: &mut Table, name: &str, funct3: u32) {
    let form = Form::new(None, X, X).with(Immediate::S).moving(size_of::<T>());
    table.scalar(name, Encoding::opcode(0x23).funct3(funct3), form, Flow::Store, |core, memory, op| {
        access::store(xlen_of(XLEN), core, memory, op, T::truncated(core.x(op.rs2)))
    });
}
