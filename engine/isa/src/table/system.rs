//! The rows of fences, calls to the execution environment and Zicsr.

use crate::Operand::{None, X};
use crate::encoding::major;
use crate::opcode::{Csr, Fence, System};
use crate::{Encoding, Flow, Form, Immediate, Row};

pub(super) fn declare(rows: &mut Vec<Row>) {
    for (opcode, name, funct3) in [(Fence::Fence, "fence", 0), (Fence::FenceI, "fence.i", 1)] {
        rows.push(Row::new(opcode, name, Encoding::major(major::MISC_MEM).funct3(funct3), Form::BARE, Flow::Fence));
    }
    for (opcode, name, word) in [
        (System::Ecall, "ecall", 0x0000_0073),
        (System::Ebreak, "ebreak", 0x0010_0073),
        (System::Mret, "mret", 0x3020_0073),
        (System::Wfi, "wfi", 0x1050_0073),
    ] {
        rows.push(Row::new(opcode, name, Encoding::exactly(word), Form::BARE, Flow::System));
    }

    let from_register = Form::new(X, X, None);
    let from_immediate = Form::new(X, None, None).with(Immediate::Unsigned5);
    for (opcode, name, funct3, form) in [
        (Csr::Csrrw, "csrrw", 1, from_register),
        (Csr::Csrrwi, "csrrwi", 5, from_immediate),
        (Csr::Csrrs, "csrrs", 2, from_register),
        (Csr::Csrrsi, "csrrsi", 6, from_immediate),
        (Csr::Csrrc, "csrrc", 3, from_register),
        (Csr::Csrrci, "csrrci", 7, from_immediate),
    ] {
        rows.push(Row::new(opcode, name, Encoding::major(major::SYSTEM).funct3(funct3), form, Flow::Csr));
    }
}
