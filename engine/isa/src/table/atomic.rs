//! The rows of the A extension.

use crate::Operand::{None, X};
use crate::encoding::major;
use crate::opcode::Atomic;
use crate::{Encoding, Flow, Form, Row, Xlen};

pub(super) fn declare(rows: &mut Vec<Row>, xlen: Xlen) {
    of_size(rows, "w", 4);
    if xlen == Xlen::Rv64 {
        of_size(rows, "d", 8);
    }
}

fn of_size(rows: &mut Vec<Row>, suffix: &str, bytes: u8) {
    let encoding = |funct5| Encoding::major(major::AMO).funct3(bytes.ilog2()).funct5(funct5);
    let form = |rs2| Form::new(X, X, rs2).moving(bytes);
    rows.push(Row::new(Atomic::Lr, format!("lr.{suffix}"), encoding(0x02).rs2(0), form(None), Flow::Atomic));
    for (opcode, name, funct5) in [
        (Atomic::Sc, "sc", 0x03),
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
        rows.push(Row::new(opcode, format!("{name}.{suffix}"), encoding(funct5), form(X), Flow::Atomic));
    }
}
