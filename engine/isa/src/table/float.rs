//! The rows of F, D, Zfh, Zfa and Zfbfmin.

use crate::Operand::{F, None, X};
use crate::encoding::major;
use crate::opcode::Float::*;
use crate::opcode::{Float, IntegerType, Load, Precision, Store};
use crate::{Encoding, Floats, Flow, Form, Format, Immediate, Opcode, Operand, Row, Xlen};

const PRECISIONS: [Precision; 3] = [Precision::Half, Precision::Single, Precision::Double];

const UNARY: Form = Form::new(F, F, None);
const BINARY: Form = Form::new(F, F, F);
const TERNARY: Form = Form { rs3: F, ..BINARY };
const COMPARISON: Form = Form::new(X, F, F);
const TO_INTEGER: Form = Form::new(X, F, None);
const FROM_INTEGER: Form = Form::new(F, X, None);

pub(super) fn declare(rows: &mut Vec<Row>, xlen: Xlen) {
    accesses(rows);
    for precision in PRECISIONS {
        arithmetic(rows, precision);
        moves(rows, precision, xlen);
        conversions(rows, precision, xlen);
    }
    for_one_precision(rows, xlen);
}

/// The letter that stands for a precision in mnemonics.
fn letter(precision: Precision) -> char {
    match precision {
        Precision::Half => 'h',
        Precision::Single => 's',
        Precision::Double => 'd',
    }
}

/// The number that stands for a precision in the `fmt` field.
fn fmt(precision: Precision) -> u32 {
    match precision {
        Precision::Single => 0,
        Precision::Double => 1,
        Precision::Half => 2,
    }
}

fn op_fp(funct5: u32) -> Encoding {
    Encoding::major(major::OP_FP).funct5(funct5)
}

/// Makes a row with `precision` in its `fmt` field. If the encoding leaves `funct3` open, that is a rounding mode.
fn row(opcode: Float, precision: Precision, name: &str, encoding: Encoding, form: Form, flow: Flow) -> Row {
    let encoding = encoding.field(25, 2, fmt(precision));
    let form = Form { rounds: !encoding.fixes_funct3(), ..form };
    let (source, result) = match opcode {
        FcvtFromFloat(source) => (source.format(), precision.format()),
        FcvtFromBf16 => (Format::BFLOAT16, Format::SINGLE),
        FcvtToBf16 => (Format::SINGLE, Format::BFLOAT16),
        _ => (precision.format(), precision.format()),
    };
    let computes = matches!(flow, Flow::Float | Flow::Compare);
    let format_of = |operand: Operand, format| (computes && operand == F).then_some(format);
    let floats = Floats { source: format_of(form.rs1, source), result: format_of(form.rd, result) };
    let mut row = Row::new(Opcode::Float(opcode, precision), name, encoding, form, flow);
    row.floats = floats;
    row
}

fn accesses(rows: &mut Vec<Row>) {
    for (load, store, size, bytes) in
        [(Load::Flh, Store::Fsh, 'h', 2u8), (Load::Flw, Store::Fsw, 'w', 4), (Load::Fld, Store::Fsd, 'd', 8)]
    {
        let encoding = |opcode| Encoding::major(opcode).funct3(bytes.ilog2());
        let form = FROM_INTEGER.with(Immediate::I).moving(bytes);
        rows.push(Row::new(load, format!("fl{size}"), encoding(major::LOAD_FP), form, Flow::Load));
        let form = Form::new(None, X, F).with(Immediate::S).moving(bytes);
        rows.push(Row::new(store, format!("fs{size}"), encoding(major::STORE_FP), form, Flow::Store));
    }
}

fn arithmetic(rows: &mut Vec<Row>, precision: Precision) {
    for (opcode, name, encoding, form, flow) in [
        (Fmadd, "fmadd", Encoding::major(major::MADD), TERNARY, Flow::Float),
        (Fmsub, "fmsub", Encoding::major(major::MSUB), TERNARY, Flow::Float),
        (Fnmsub, "fnmsub", Encoding::major(major::NMSUB), TERNARY, Flow::Float),
        (Fnmadd, "fnmadd", Encoding::major(major::NMADD), TERNARY, Flow::Float),
        (Fadd, "fadd", op_fp(0x00), BINARY, Flow::Float),
        (Fsub, "fsub", op_fp(0x01), BINARY, Flow::Float),
        (Fmul, "fmul", op_fp(0x02), BINARY, Flow::Float),
        (Fdiv, "fdiv", op_fp(0x03), BINARY, Flow::Float),
        (Fmin, "fmin", op_fp(0x05).funct3(0), BINARY, Flow::Float),
        (Fmax, "fmax", op_fp(0x05).funct3(1), BINARY, Flow::Float),
        (Fminm, "fminm", op_fp(0x05).funct3(2), BINARY, Flow::Float),
        (Fmaxm, "fmaxm", op_fp(0x05).funct3(3), BINARY, Flow::Float),
        (Fsgnj, "fsgnj", op_fp(0x04).funct3(0), BINARY, Flow::Bitwise),
        (Fsgnjn, "fsgnjn", op_fp(0x04).funct3(1), BINARY, Flow::Bitwise),
        (Fsgnjx, "fsgnjx", op_fp(0x04).funct3(2), BINARY, Flow::Bitwise),
        (Fsqrt, "fsqrt", op_fp(0x0b).rs2(0), UNARY, Flow::Float),
        (Fround, "fround", op_fp(0x08).rs2(4), UNARY, Flow::Float),
        (Froundnx, "froundnx", op_fp(0x08).rs2(5), UNARY, Flow::Float),
        (Fle, "fle", op_fp(0x14).funct3(0), COMPARISON, Flow::Compare),
        (Flt, "flt", op_fp(0x14).funct3(1), COMPARISON, Flow::Compare),
        (Feq, "feq", op_fp(0x14).funct3(2), COMPARISON, Flow::Compare),
        (Fleq, "fleq", op_fp(0x14).funct3(4), COMPARISON, Flow::Compare),
        (Fltq, "fltq", op_fp(0x14).funct3(5), COMPARISON, Flow::Compare),
        (Fclass, "fclass", op_fp(0x1c).funct3(1).rs2(0), TO_INTEGER, Flow::Compare),
        (Fli, "fli", op_fp(0x1e).funct3(0).rs2(1), Form::new(F, None, None).with(Immediate::Unsigned5), Flow::Copy),
    ] {
        rows.push(row(opcode, precision, &format!("{name}.{}", letter(precision)), encoding, form, flow));
    }
}

/// Declares the moves to and from an integer register, which exist only if the float fits in one.
fn moves(rows: &mut Vec<Row>, precision: Precision, xlen: Xlen) {
    if precision.format().bytes() > xlen.bytes() {
        return;
    }
    let size = if precision == Precision::Single { 'w' } else { letter(precision) };
    let encoding = |funct5| op_fp(funct5).funct3(0).rs2(0);
    rows.push(row(FmvToInteger, precision, &format!("fmv.x.{size}"), encoding(0x1c), TO_INTEGER, Flow::Copy));
    rows.push(row(FmvFromInteger, precision, &format!("fmv.{size}.x"), encoding(0x1e), FROM_INTEGER, Flow::Copy));
}

fn conversions(rows: &mut Vec<Row>, precision: Precision, xlen: Xlen) {
    let float = letter(precision);
    for source in PRECISIONS.into_iter().filter(|&source| source != precision) {
        let name = format!("fcvt.{float}.{}", letter(source));
        rows.push(row(FcvtFromFloat(source), precision, &name, op_fp(0x08).rs2(fmt(source)), UNARY, Flow::Float));
    }
    for (integer_type, integer, selector, bits) in [
        (IntegerType::I32, "w", 0, 32),
        (IntegerType::U32, "wu", 1, 32),
        (IntegerType::I64, "l", 2, 64),
        (IntegerType::U64, "lu", 3, 64),
    ] {
        if bits > xlen.bits() {
            continue;
        }
        for (opcode, name, funct5, form) in [
            (FcvtToInteger(integer_type), format!("fcvt.{integer}.{float}"), 0x18, TO_INTEGER),
            (FcvtFromInteger(integer_type), format!("fcvt.{float}.{integer}"), 0x1a, FROM_INTEGER),
        ] {
            rows.push(row(opcode, precision, &name, op_fp(funct5).rs2(selector), form, Flow::Float));
        }
    }
}

fn for_one_precision(rows: &mut Vec<Row>, xlen: Xlen) {
    use Precision::{Double, Half, Single};
    rows.push(row(FcvtToBf16, Half, "fcvt.bf16.s", op_fp(0x08).rs2(8), UNARY, Flow::Float));
    rows.push(row(FcvtFromBf16, Single, "fcvt.s.bf16", op_fp(0x08).rs2(6), UNARY, Flow::Float));
    rows.push(row(Fcvtmod, Double, "fcvtmod.w.d", op_fp(0x18).rs2(8).funct3(1), TO_INTEGER, Flow::Float));
    if xlen == Xlen::Rv32 {
        rows.push(row(Fmvh, Double, "fmvh.x.d", op_fp(0x1c).rs2(1).funct3(0), TO_INTEGER, Flow::Copy));
        rows.push(row(Fmvp, Double, "fmvp.d.x", op_fp(0x16).funct3(0), Form::new(F, X, X), Flow::Copy));
    }
}
