//! The rows of A, Zabha and Zacas.

use crate::Operand::{None, X};
use crate::encoding::major;
use crate::opcode::Atomic;
use crate::{Encoding, Flow, Form, Row, Xlen};

pub(super) fn declare(rows: &mut Vec<Row>, xlen: Xlen) {
    for (suffix, bytes) in [("b", 1), ("h", 2), ("w", 4), ("d", 8), ("q", 16)] {
        of_size(rows, xlen, suffix, bytes);
    }
}

fn of_size(rows: &mut Vec<Row>, xlen: Xlen, suffix: &str, bytes: u8) {
    let encoding = |funct5| Encoding::major(major::AMO).funct3(bytes.ilog2()).funct5(funct5);
    let form = |rs2| Form::new(X, X, rs2).moving(bytes);
    let mut add = |opcode, name: &str, encoding, rs2| {
        rows.push(Row::new(opcode, format!("{name}.{suffix}"), encoding, form(rs2), Flow::Atomic));
    };
    if usize::from(bytes) > xlen.bytes() {
        if usize::from(bytes) == 2 * xlen.bytes() {
            // A pair of registers starts at an even one.
            add(Atomic::Amocas, "amocas", encoding(0x05).field(7, 1, 0).field(20, 1, 0), X);
        }
        return;
    }
    if bytes >= 4 {
        add(Atomic::Lr, "lr", encoding(0x02).rs2(0), None);
        add(Atomic::Sc, "sc", encoding(0x03), X);
    }
    for (opcode, name, funct5) in [
        (Atomic::Amocas, "amocas", 0x05),
        (Atomic::Amoadd, "amoadd", 0x00),
        (Atomic::Amoswap, "amoswap", 0x01),
        (Atomic::Amoxor, "amoxor", 0x04),
        (Atomic::Amoor, "amoor", 0x08),
        (Atomic::Amoand, "amoand", 0x0c),
        (Atomic::Amomin, "amomin", 0x10),
        (Atomic::Amomax, "amomax", 0x14),
        (Atomic::Amominu, "amominu", 0x18),
        (Atomic::Amomaxu, "amomaxu", 0x1c),
    ] {
        add(opcode, name, encoding(funct5), X);
    }
}
