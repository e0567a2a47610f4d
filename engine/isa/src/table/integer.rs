//! The rows of I, M, Zba, Zbb, Zbc, Zbs and Zicond.

use crate::Flow::{Arithmetic, Bitwise, Compare, Copy, Mix, Shift};
use crate::Operand::{None, X};
use crate::encoding::major;
use crate::opcode::Integer::*;
use crate::opcode::{Branch, Integer, Load, Store};
use crate::{Encoding, Flow, Form, Immediate, Opcode, Row, Xlen};

pub(super) const REGISTERS: Form = Form::new(X, X, X);
const IMMEDIATE: Form = Form::new(X, X, None).with(Immediate::I);
pub(super) const UNARY: Form = Form::new(X, X, None);
const UPPER: Form = Form::new(X, None, None).with(Immediate::U);

pub(super) fn declare(rows: &mut Vec<Row>, xlen: Xlen) {
    arithmetic(rows, xlen);
    bit_manipulation(rows, xlen);
    control(rows);
    accesses(rows, xlen);
    if xlen == Xlen::Rv64 {
        words(rows);
    }
}

pub(super) fn op(funct7: u32, funct3: u32) -> Encoding {
    Encoding::major(major::OP).funct7(funct7).funct3(funct3)
}

pub(super) fn op_32(funct7: u32, funct3: u32) -> Encoding {
    Encoding::major(major::OP_32).funct7(funct7).funct3(funct3)
}

pub(super) fn op_imm(funct3: u32) -> Encoding {
    Encoding::major(major::OP_IMM).funct3(funct3)
}

fn op_imm_32(funct3: u32) -> Encoding {
    Encoding::major(major::OP_IMM_32).funct3(funct3)
}

/// Encodes a shift by a constant. On RV64 the amount takes the lowest bit of `funct7` too.
fn shift_imm(xlen: Xlen, funct7: u32, funct3: u32) -> Encoding {
    match xlen {
        Xlen::Rv32 => op_imm(funct3).funct7(funct7),
        Xlen::Rv64 => op_imm(funct3).funct6(funct7 >> 1),
    }
}

/// Adds rows that share one form.
pub(super) fn add(rows: &mut Vec<Row>, form: Form, new: &[(Integer, &str, Encoding, Flow)]) {
    for &(opcode, name, encoding, flow) in new {
        rows.push(Row::new(opcode, name, encoding, form, flow));
    }
}

/// Declares the arithmetic of I, M and Zicond.
#[rustfmt::skip]
fn arithmetic(rows: &mut Vec<Row>, xlen: Xlen) {
    add(rows, REGISTERS, &[
        (Add, "add", op(0x00, 0), Arithmetic),
        (Sub, "sub", op(0x20, 0), Arithmetic),
        (Sll, "sll", op(0x00, 1), Shift),
        (Slt, "slt", op(0x00, 2), Compare),
        (Sltu, "sltu", op(0x00, 3), Compare),
        (Xor, "xor", op(0x00, 4), Bitwise),
        (Srl, "srl", op(0x00, 5), Shift),
        (Sra, "sra", op(0x20, 5), Shift),
        (Or, "or", op(0x00, 6), Bitwise),
        (And, "and", op(0x00, 7), Bitwise),
        (Mul, "mul", op(0x01, 0), Arithmetic),
        (Mulh, "mulh", op(0x01, 1), Arithmetic),
        (Mulhsu, "mulhsu", op(0x01, 2), Arithmetic),
        (Mulhu, "mulhu", op(0x01, 3), Arithmetic),
        (Div, "div", op(0x01, 4), Arithmetic),
        (Divu, "divu", op(0x01, 5), Arithmetic),
        (Rem, "rem", op(0x01, 6), Arithmetic),
        (Remu, "remu", op(0x01, 7), Arithmetic),
        (CzeroEqz, "czero.eqz", op(0x07, 5), Arithmetic),
        (CzeroNez, "czero.nez", op(0x07, 7), Arithmetic),
    ]);
    add(rows, IMMEDIATE, &[
        (Addi, "addi", op_imm(0), Arithmetic),
        (Slti, "slti", op_imm(2), Compare),
        (Sltiu, "sltiu", op_imm(3), Compare),
        (Xori, "xori", op_imm(4), Bitwise),
        (Ori, "ori", op_imm(6), Bitwise),
        (Andi, "andi", op_imm(7), Bitwise),
        (Slli, "slli", shift_imm(xlen, 0x00, 1), Shift),
        (Srli, "srli", shift_imm(xlen, 0x00, 5), Shift),
        (Srai, "srai", shift_imm(xlen, 0x20, 5), Shift),
    ]);
    add(rows, UPPER, &[
        (Lui, "lui", Encoding::major(major::LUI), Copy),
        (Auipc, "auipc", Encoding::major(major::AUIPC), Copy),
    ]);
}

/// Declares Zba, Zbb, Zbc and Zbs.
#[rustfmt::skip]
fn bit_manipulation(rows: &mut Vec<Row>, xlen: Xlen) {
    add(rows, REGISTERS, &[
        (Sh1add, "sh1add", op(0x10, 2), Arithmetic),
        (Sh2add, "sh2add", op(0x10, 4), Arithmetic),
        (Sh3add, "sh3add", op(0x10, 6), Arithmetic),
        (Xnor, "xnor", op(0x20, 4), Bitwise),
        (Orn, "orn", op(0x20, 6), Bitwise),
        (Andn, "andn", op(0x20, 7), Bitwise),
        (Min, "min", op(0x05, 4), Arithmetic),
        (Minu, "minu", op(0x05, 5), Arithmetic),
        (Max, "max", op(0x05, 6), Arithmetic),
        (Maxu, "maxu", op(0x05, 7), Arithmetic),
        (Rol, "rol", op(0x30, 1), Shift),
        (Ror, "ror", op(0x30, 5), Shift),
        (Clmul, "clmul", op(0x05, 1), Mix),
        (Clmulr, "clmulr", op(0x05, 2), Mix),
        (Clmulh, "clmulh", op(0x05, 3), Mix),
        (Bclr, "bclr", op(0x24, 1), Arithmetic),
        (Bext, "bext", op(0x24, 5), Shift),
        (Binv, "binv", op(0x34, 1), Arithmetic),
        (Bset, "bset", op(0x14, 1), Arithmetic),
    ]);
    add(rows, IMMEDIATE, &[
        (Rori, "rori", shift_imm(xlen, 0x30, 5), Shift),
        (Bclri, "bclri", shift_imm(xlen, 0x24, 1), Bitwise),
        (Bexti, "bexti", shift_imm(xlen, 0x24, 5), Shift),
        (Binvi, "binvi", shift_imm(xlen, 0x34, 1), Bitwise),
        (Bseti, "bseti", shift_imm(xlen, 0x14, 1), Bitwise),
    ]);
    let unary = |funct3, selector| op_imm(funct3).funct12(selector);
    // `zext.h` is encoded as a `pack` or a `packw` of Zbkb, with `x0` as the upper half.
    let pack = if xlen == Xlen::Rv32 { op(0x04, 4) } else { op_32(0x04, 4) };
    add(rows, UNARY, &[
        (Clz, "clz", unary(1, 0x600), Arithmetic),
        (Ctz, "ctz", unary(1, 0x601), Arithmetic),
        (Cpop, "cpop", unary(1, 0x602), Arithmetic),
        (SextB, "sext.b", unary(1, 0x604), Copy),
        (SextH, "sext.h", unary(1, 0x605), Copy),
        (ZextH, "zext.h", pack.rs2(0), Copy),
        (OrcB, "orc.b", unary(5, 0x287), Arithmetic),
        (Rev8, "rev8", unary(5, 0x680 + xlen.bits() - 8), Shift),
    ]);
}

/// Declares the instructions of RV64 that work on the low 32 bits of a register.
#[rustfmt::skip]
fn words(rows: &mut Vec<Row>) {
    add(rows, REGISTERS, &[
        (Addw, "addw", op_32(0x00, 0), Arithmetic),
        (Subw, "subw", op_32(0x20, 0), Arithmetic),
        (Sllw, "sllw", op_32(0x00, 1), Shift),
        (Srlw, "srlw", op_32(0x00, 5), Shift),
        (Sraw, "sraw", op_32(0x20, 5), Shift),
        (Mulw, "mulw", op_32(0x01, 0), Arithmetic),
        (Divw, "divw", op_32(0x01, 4), Arithmetic),
        (Divuw, "divuw", op_32(0x01, 5), Arithmetic),
        (Remw, "remw", op_32(0x01, 6), Arithmetic),
        (Remuw, "remuw", op_32(0x01, 7), Arithmetic),
        (AddUw, "add.uw", op_32(0x04, 0), Arithmetic),
        (Sh1addUw, "sh1add.uw", op_32(0x10, 2), Arithmetic),
        (Sh2addUw, "sh2add.uw", op_32(0x10, 4), Arithmetic),
        (Sh3addUw, "sh3add.uw", op_32(0x10, 6), Arithmetic),
        (Rolw, "rolw", op_32(0x30, 1), Shift),
        (Rorw, "rorw", op_32(0x30, 5), Shift),
    ]);
    add(rows, IMMEDIATE, &[
        (Addiw, "addiw", op_imm_32(0), Arithmetic),
        (Slliw, "slliw", op_imm_32(1).funct7(0x00), Shift),
        (Srliw, "srliw", op_imm_32(5).funct7(0x00), Shift),
        (Sraiw, "sraiw", op_imm_32(5).funct7(0x20), Shift),
        (Roriw, "roriw", op_imm_32(5).funct7(0x30), Shift),
        (SlliUw, "slli.uw", op_imm_32(1).funct6(0x02), Shift),
    ]);
    add(rows, UNARY, &[
        (Clzw, "clzw", op_imm_32(1).funct12(0x600), Arithmetic),
        (Ctzw, "ctzw", op_imm_32(1).funct12(0x601), Arithmetic),
        (Cpopw, "cpopw", op_imm_32(1).funct12(0x602), Arithmetic),
    ]);
}

fn control(rows: &mut Vec<Row>) {
    for (opcode, name, funct3) in [
        (Branch::Beq, "beq", 0),
        (Branch::Bne, "bne", 1),
        (Branch::Blt, "blt", 4),
        (Branch::Bge, "bge", 5),
        (Branch::Bltu, "bltu", 6),
        (Branch::Bgeu, "bgeu", 7),
    ] {
        let form = Form::new(None, X, X).with(Immediate::B);
        rows.push(Row::new(opcode, name, Encoding::major(major::BRANCH).funct3(funct3), form, Flow::Branch));
    }
    let form = Form::new(X, None, None).with(Immediate::J);
    rows.push(Row::new(Opcode::Jal, "jal", Encoding::major(major::JAL), form, Flow::Jump));
    rows.push(Row::new(Opcode::Jalr, "jalr", Encoding::major(major::JALR).funct3(0), IMMEDIATE, Flow::Jump));
}

fn accesses(rows: &mut Vec<Row>, xlen: Xlen) {
    let mut loads = vec![
        (Load::Lb, "lb", 0, 1),
        (Load::Lh, "lh", 1, 2),
        (Load::Lw, "lw", 2, 4),
        (Load::Lbu, "lbu", 4, 1),
        (Load::Lhu, "lhu", 5, 2),
    ];
    let mut stores = vec![(Store::Sb, "sb", 0, 1), (Store::Sh, "sh", 1, 2), (Store::Sw, "sw", 2, 4)];
    if xlen == Xlen::Rv64 {
        loads.extend([(Load::Ld, "ld", 3, 8), (Load::Lwu, "lwu", 6, 4)]);
        stores.push((Store::Sd, "sd", 3, 8));
    }
    for (opcode, name, funct3, bytes) in loads {
        let encoding = Encoding::major(major::LOAD).funct3(funct3);
        rows.push(Row::new(opcode, name, encoding, IMMEDIATE.moving(bytes), Flow::Load));
    }
    for (opcode, name, funct3, bytes) in stores {
        let form = Form::new(None, X, X).with(Immediate::S).moving(bytes);
        rows.push(Row::new(opcode, name, Encoding::major(major::STORE).funct3(funct3), form, Flow::Store));
    }
}
