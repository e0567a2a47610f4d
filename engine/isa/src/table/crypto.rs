//! The rows of scalar cryptography: Zbkb, Zbkx, Zknd, Zkne, Zknh, Zksed and Zksh. Zbkc has only rows of Zbc.

use super::integer::{REGISTERS, UNARY, add, op, op_32, op_imm};
use crate::Flow::{Arithmetic, Gather, Mix, Shift};
use crate::encoding::major;
use crate::opcode::Integer::*;
use crate::{Encoding, Immediate, Row, Xlen};

#[rustfmt::skip]
pub(super) fn declare(rows: &mut Vec<Row>, xlen: Xlen) {
    add(rows, REGISTERS, &[
        (Pack, "pack", op(0x04, 4), Arithmetic),
        (Packh, "packh", op(0x04, 7), Arithmetic),
        (Xperm4, "xperm4", op(0x14, 2), Gather),
        (Xperm8, "xperm8", op(0x14, 4), Gather),
    ]);
    add(rows, UNARY, &[
        (Brev8, "brev8", op_imm(5).funct12(0x687), Shift),
        (Sha256sum0, "sha256sum0", unary(0x100), Mix),
        (Sha256sum1, "sha256sum1", unary(0x101), Mix),
        (Sha256sig0, "sha256sig0", unary(0x102), Mix),
        (Sha256sig1, "sha256sig1", unary(0x103), Mix),
        (Sm3p0, "sm3p0", unary(0x108), Mix),
        (Sm3p1, "sm3p1", unary(0x109), Mix),
    ]);
    add(rows, REGISTERS.with(Immediate::ByteSelect), &[
        (Sm4ed, "sm4ed", on_byte(0x18), Mix),
        (Sm4ks, "sm4ks", on_byte(0x1a), Mix),
    ]);
    match xlen {
        Xlen::Rv32 => for_rv32(rows),
        Xlen::Rv64 => for_rv64(rows),
    }
}

fn unary(selector: u32) -> Encoding {
    op_imm(1).funct12(selector)
}

/// Encodes an instruction whose top two bits choose a byte.
fn on_byte(selector: u32) -> Encoding {
    Encoding::major(major::OP).funct3(0).field(25, 5, selector)
}

#[rustfmt::skip]
fn for_rv32(rows: &mut Vec<Row>) {
    add(rows, UNARY, &[
        (Zip, "zip", op_imm(1).funct12(0x08f), Shift),
        (Unzip, "unzip", op_imm(5).funct12(0x08f), Shift),
    ]);
    add(rows, REGISTERS.with(Immediate::ByteSelect), &[
        (Aes32esi, "aes32esi", on_byte(0x11), Mix),
        (Aes32esmi, "aes32esmi", on_byte(0x13), Mix),
        (Aes32dsi, "aes32dsi", on_byte(0x15), Mix),
        (Aes32dsmi, "aes32dsmi", on_byte(0x17), Mix),
    ]);
    add(rows, REGISTERS, &[
        (Sha512sum0r, "sha512sum0r", op(0x28, 0), Mix),
        (Sha512sum1r, "sha512sum1r", op(0x29, 0), Mix),
        (Sha512sig0l, "sha512sig0l", op(0x2a, 0), Mix),
        (Sha512sig1l, "sha512sig1l", op(0x2b, 0), Mix),
        (Sha512sig0h, "sha512sig0h", op(0x2e, 0), Mix),
        (Sha512sig1h, "sha512sig1h", op(0x2f, 0), Mix),
    ]);
}

#[rustfmt::skip]
fn for_rv64(rows: &mut Vec<Row>) {
    add(rows, REGISTERS, &[
        (Packw, "packw", op_32(0x04, 4), Arithmetic),
        (Aes64es, "aes64es", op(0x19, 0), Mix),
        (Aes64esm, "aes64esm", op(0x1b, 0), Mix),
        (Aes64ds, "aes64ds", op(0x1d, 0), Mix),
        (Aes64dsm, "aes64dsm", op(0x1f, 0), Mix),
        (Aes64ks2, "aes64ks2", op(0x3f, 0), Mix),
    ]);
    add(rows, UNARY, &[
        (Aes64im, "aes64im", unary(0x300), Mix),
        (Sha512sum0, "sha512sum0", unary(0x104), Mix),
        (Sha512sum1, "sha512sum1", unary(0x105), Mix),
        (Sha512sig0, "sha512sig0", unary(0x106), Mix),
        (Sha512sig1, "sha512sig1", unary(0x107), Mix),
    ]);
    // The rounds above 10 are reserved, so the encodings are those of rounds 0 to 7, of 8 and 9, and of 10.
    for (low_bits, first_round) in [(3, 0), (1, 8), (0, 10)] {
        let encoding = op_imm(1).field(20 + low_bits, 12 - low_bits, (0x310 | first_round) >> low_bits);
        add(rows, UNARY.with(Immediate::Round), &[(Aes64ks1i, "aes64ks1i", encoding, Mix)]);
    }
}
