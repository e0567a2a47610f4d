//! The C, Zcb and Zcmop extensions: each 16-bit instruction is expanded to the 32-bit one that it abbreviates.
//!
//! The lowest two bits select one of three quadrants, and the top three bits are `funct3`. The functions here follow
//! the specification's table for each quadrant, and each arm names the instruction that it expands.

use crate::Xlen;
use crate::encoding::major::{BRANCH, JAL, JALR, LOAD, LOAD_FP, LUI, OP, OP_32, OP_IMM, OP_IMM_32, STORE, STORE_FP};

const SP: u32 = crate::abi::SP as u32;
const EBREAK: u32 = 0x0010_0073;

/// The 16 bits of a compressed instruction.
#[derive(Clone, Copy)]
struct Half(u32);

impl Half {
    fn field(self, low: u32, width: u32) -> u32 {
        self.0 >> low & ((1 << width) - 1)
    }

    /// One of the eight registers that a three-bit field can name.
    fn short_register(self, low: u32) -> u32 {
        8 + self.field(low, 3)
    }

    /// Builds an immediate from runs of bits. A run is its position in the instruction, its width, and its position in
    /// the immediate.
    fn gather(self, runs: &[(u32, u32, u32)]) -> u32 {
        runs.iter().map(|&(low, width, to)| self.field(low, width) << to).sum()
    }

    /// Builds an immediate as `gather` does, and extends the instruction's bit 12 as its sign from position `sign` up.
    fn gather_signed(self, sign: u32, runs: &[(u32, u32, u32)]) -> u32 {
        self.gather(runs) | self.field(12, 1).wrapping_neg() << sign
    }
}

fn r_type(opcode: u32, funct3: u32, funct7: u32, rd: u32, rs1: u32, rs2: u32) -> u32 {
    opcode | rd << 7 | funct3 << 12 | rs1 << 15 | rs2 << 20 | funct7 << 25
}

fn i_type(opcode: u32, funct3: u32, rd: u32, rs1: u32, immediate: u32) -> u32 {
    r_type(opcode, funct3, 0, rd, rs1, 0) | immediate << 20
}

fn s_type(opcode: u32, funct3: u32, rs1: u32, rs2: u32, offset: u32) -> u32 {
    r_type(opcode, funct3, offset >> 5, offset & 31, rs1, rs2)
}

fn branch_on_zero(funct3: u32, half: Half) -> u32 {
    let offset = half.gather_signed(8, &[(10, 2, 3), (5, 2, 6), (3, 2, 1), (2, 1, 5)]);
    s_type(BRANCH, funct3, half.short_register(7), 0, offset & 0xffe | offset >> 11 & 1)
}

fn jump(rd: u32, half: Half) -> u32 {
    let offset =
        half.gather_signed(11, &[(11, 1, 4), (9, 2, 8), (8, 1, 10), (7, 1, 6), (6, 1, 7), (3, 3, 1), (2, 1, 5)]);
    JAL | rd << 7 | offset & 0x800f_f000 | (offset >> 11 & 1) << 20 | (offset & 0x7fe) << 20
}

/// Gives the 32-bit form, or `None` if the encoding is reserved.
pub(super) fn expand(xlen: Xlen, bits: u16) -> Option<u32> {
    let half = Half(bits.into());
    match bits & 3 {
        0 => quadrant0(xlen, half),
        1 => quadrant1(xlen, half),
        _ => quadrant2(xlen, half),
    }
}

/// Says whether a load or a store of quadrant 0 or 2 moves a float, and whether it moves eight bytes and not four.
fn access_kind(xlen: Xlen, funct3: u32) -> (bool, bool) {
    match (funct3 & 3, xlen) {
        (1, _) => (true, true),
        (2, _) => (false, false),
        (_, Xlen::Rv32) => (true, false),
        (_, Xlen::Rv64) => (false, true),
    }
}

fn access(funct3: u32, (float, double): (bool, bool), data: u32, base: u32, offset: u32) -> u32 {
    let width = 2 + u32::from(double);
    match funct3 {
        ..4 => i_type(if float { LOAD_FP } else { LOAD }, width, data, base, offset),
        _ => s_type(if float { STORE_FP } else { STORE }, width, base, data, offset),
    }
}

fn quadrant0(xlen: Xlen, half: Half) -> Option<u32> {
    let (data, base) = (half.short_register(2), half.short_register(7));
    Some(match half.field(13, 3) {
        0 => match half.gather(&[(11, 2, 4), (7, 4, 6), (6, 1, 2), (5, 1, 3)]) {
            0 => return None,
            offset => i_type(OP_IMM, 0, data, SP, offset), // c.addi4spn
        },
        4 => {
            let (even, odd) = (half.field(5, 1) << 1, half.field(6, 1));
            match (half.field(10, 3), odd) {
                (0, _) => i_type(LOAD, 4, data, base, even | odd),  // c.lbu
                (1, 0) => i_type(LOAD, 5, data, base, even),        // c.lhu
                (1, _) => i_type(LOAD, 1, data, base, even),        // c.lh
                (2, _) => s_type(STORE, 0, base, data, even | odd), // c.sb
                (3, 0) => s_type(STORE, 1, base, data, even),       // c.sh
                _ => return None,
            }
        }
        // The other values are the loads and stores of words and double words.
        funct3 => {
            let kind @ (_, double) = access_kind(xlen, funct3);
            let runs: &[_] = if double { &[(10, 3, 3), (5, 2, 6)] } else { &[(10, 3, 3), (6, 1, 2), (5, 1, 6)] };
            access(funct3, kind, data, base, half.gather(runs))
        }
    })
}

fn quadrant1(xlen: Xlen, half: Half) -> Option<u32> {
    let (rd, immediate) = (half.field(7, 5), half.gather_signed(5, &[(2, 5, 0)]));
    Some(match half.field(13, 3) {
        0 => i_type(OP_IMM, 0, rd, rd, immediate), // c.addi
        1 if xlen == Xlen::Rv32 => jump(1, half),  // c.jal
        1 if rd == 0 => return None,
        1 => i_type(OP_IMM_32, 0, rd, rd, immediate), // c.addiw
        2 => i_type(OP_IMM, 0, rd, 0, immediate),     // c.li
        // c.mop.1 to c.mop.15 write no register, so they expand to `nop`.
        3 if immediate == 0 && rd % 2 == 1 && rd < 16 => i_type(OP_IMM, 0, 0, 0, 0),
        3 if immediate == 0 => return None,
        // c.addi16sp
        3 if rd == SP => {
            i_type(OP_IMM, 0, SP, SP, half.gather_signed(9, &[(6, 1, 4), (5, 1, 6), (3, 2, 7), (2, 1, 5)]))
        }
        3 => LUI | rd << 7 | immediate << 12, // c.lui
        4 => return arithmetic(xlen, half, immediate),
        5 => jump(0, half),                         // c.j
        funct3 => branch_on_zero(funct3 & 1, half), // c.beqz and c.bnez
    })
}

/// Expands the arithmetic of quadrant 1. Where RV32 lacks one of these, the table has no row for the expansion.
fn arithmetic(xlen: Xlen, half: Half, immediate: u32) -> Option<u32> {
    let (rd, rs2) = (half.short_register(7), half.short_register(2));
    let on_self = |funct3, immediate| i_type(OP_IMM, funct3, rd, rd, immediate);
    Some(match (half.field(10, 2), half.field(12, 1), half.field(5, 2)) {
        (0, ..) => on_self(5, immediate & 63),            // c.srli
        (1, ..) => on_self(5, immediate & 63 | 0x400),    // c.srai
        (2, ..) => on_self(7, immediate),                 // c.andi
        (_, 0, 0) => r_type(OP, 0, 0x20, rd, rd, rs2),    // c.sub
        (_, 0, 1) => r_type(OP, 4, 0, rd, rd, rs2),       // c.xor
        (_, 0, 2) => r_type(OP, 6, 0, rd, rd, rs2),       // c.or
        (_, 0, _) => r_type(OP, 7, 0, rd, rd, rs2),       // c.and
        (_, _, 0) => r_type(OP_32, 0, 0x20, rd, rd, rs2), // c.subw
        (_, _, 1) => r_type(OP_32, 0, 0, rd, rd, rs2),    // c.addw
        (_, _, 2) => r_type(OP, 0, 1, rd, rd, rs2),       // c.mul
        _ => match half.field(2, 3) {
            0 => on_self(7, 0xff),                                                     // c.zext.b
            1 => on_self(1, 0x604),                                                    // c.sext.b
            2 => r_type(if xlen == Xlen::Rv32 { OP } else { OP_32 }, 4, 4, rd, rd, 0), // c.zext.h
            3 => on_self(1, 0x605),                                                    // c.sext.h
            4 => r_type(OP_32, 0, 4, rd, rd, 0),                                       // c.zext.w
            5 => on_self(4, 0xfff),                                                    // c.not
            _ => return None,
        },
    })
}

fn quadrant2(xlen: Xlen, half: Half) -> Option<u32> {
    let (rd, rs2) = (half.field(7, 5), half.field(2, 5));
    Some(match half.field(13, 3) {
        0 => i_type(OP_IMM, 1, rd, rd, half.gather(&[(12, 1, 5), (2, 5, 0)])), // c.slli
        4 => match (half.field(12, 1), rd, rs2) {
            (0, 0, 0) => return None,
            (_, 0, 0) => EBREAK,                          // c.ebreak
            (link, _, 0) => i_type(JALR, 0, link, rd, 0), // c.jr and c.jalr
            (0, ..) => r_type(OP, 0, 0, rd, 0, rs2),      // c.mv
            _ => r_type(OP, 0, 0, rd, rd, rs2),           // c.add
        },
        // The other values are the loads and stores relative to `sp`.
        funct3 => {
            let kind @ (float, double) = access_kind(xlen, funct3);
            let (data, runs): (_, &[_]) = match (funct3 < 4, double) {
                (true, _) if rd == 0 && !float => return None,
                (true, true) => (rd, &[(12, 1, 5), (5, 2, 3), (2, 3, 6)]),
                (true, false) => (rd, &[(12, 1, 5), (4, 3, 2), (2, 2, 6)]),
                (false, true) => (rs2, &[(10, 3, 3), (7, 3, 6)]),
                (false, false) => (rs2, &[(9, 4, 2), (7, 2, 6)]),
            };
            access(funct3, kind, data, SP, half.gather(runs))
        }
    })
}
