//! The rows of fences, calls to the execution environment, Zicsr, Zicbom, Zicboz, Zawrs and Zimop.

use crate::Operand::{None, X};
use crate::encoding::major;
use crate::opcode::{Csr, Fence, Integer, Store, System};
use crate::{Encoding, Flow, Form, Immediate, Row};

/// The bytes in a cache block, which is the size that the RVA profiles require.
const CACHE_BLOCK: u8 = 64;

pub(super) fn declare(rows: &mut Vec<Row>) {
    cache_blocks(rows);
    may_be_operations(rows);
    for (opcode, name, funct3) in [(Fence::Fence, "fence", 0), (Fence::FenceI, "fence.i", 1)] {
        rows.push(Row::new(opcode, name, Encoding::major(major::MISC_MEM).funct3(funct3), Form::BARE, Flow::Fence));
    }
    for (opcode, name, word) in [(Fence::WrsNto, "wrs.nto", 0x00d0_0073), (Fence::WrsSto, "wrs.sto", 0x01d0_0073)] {
        rows.push(Row::new(opcode, name, Encoding::exactly(word), Form::BARE, Flow::Fence));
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

fn cache_blocks(rows: &mut Vec<Row>) {
    let encoding = |operation| Encoding::major(major::MISC_MEM).field(7, 5, 0).funct3(2).funct12(operation);
    let form = Form::new(None, X, None);
    for (opcode, name, operation) in
        [(Fence::CboInval, "cbo.inval", 0), (Fence::CboClean, "cbo.clean", 1), (Fence::CboFlush, "cbo.flush", 2)]
    {
        rows.push(Row::new(opcode, name, encoding(operation), form, Flow::Fence));
    }
    rows.push(Row::new(Store::CboZero, "cbo.zero", encoding(4), form.moving_block(CACHE_BLOCK), Flow::Store));
}

/// Declares Zimop. Assembly names one or two source registers, but the result does not depend on them.
fn may_be_operations(rows: &mut Vec<Row>) {
    let form = Form::new(X, None, None);
    // Both kinds hold the top three bits of their number in bit 30 and in bits 27 and 26.
    let group = |n: u32| Encoding::major(major::SYSTEM).funct3(4).funct6(0b10_0000 | (n & 4) << 2 | n & 3);
    for n in 0..32 {
        let encoding = group(n >> 2).field(22, 4, 0b0111).field(20, 2, n & 3);
        rows.push(Row::new(Integer::Mop, format!("mop.r.{n}"), encoding, form, Flow::Copy));
    }
    for n in 0..8 {
        rows.push(Row::new(Integer::Mop, format!("mop.rr.{n}"), group(n).field(25, 1, 1), form, Flow::Copy));
    }
}
