//! The rows of the vector extension, with Zvfh, Zvfbfmin, Zvfbfwma and the extensions for cryptography.

mod access;
mod cross_lane;
mod crypto;
mod family;
mod float;
mod integer;

use crate::Operand::{None, X};
use crate::encoding::major;
use crate::opcode::Configure;
use crate::{Encoding, Flow, Form, Immediate, Row, Xlen};

pub(super) fn declare(rows: &mut Vec<Row>, xlen: Xlen) {
    configuration(rows);
    access::declare(rows, xlen);
    integer::declare(rows);
    float::declare(rows);
    cross_lane::declare(rows);
    crypto::declare(rows);
}

/// Declares the instructions that set `vl` and `vtype`.
fn configuration(rows: &mut Vec<Row>) {
    let op_cfg = Encoding::major(major::OP_V).funct3(7);
    let from_immediate = Form::new(X, None, None).with(Immediate::Unsigned5);
    for (opcode, name, encoding, form) in [
        (Configure::Vsetvli, "vsetvli", op_cfg.field(31, 1, 0), Form::new(X, X, None)),
        (Configure::Vsetivli, "vsetivli", op_cfg.field(30, 2, 3), from_immediate),
        (Configure::Vsetvl, "vsetvl", op_cfg.funct7(0x40), Form::new(X, X, X)),
    ] {
        rows.push(Row::new(opcode, name, encoding, form, Flow::Configure));
    }
}
