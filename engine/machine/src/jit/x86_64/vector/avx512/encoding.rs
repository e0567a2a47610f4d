//! Encodes AVX-512's instructions, which dynasm lacks. The opcodes and their names are those of Intel's manual.
//!
//! This module knows nothing of the guest.

use dynasmrt::relocations::{Relocation, RelocationKind, RelocationSize};
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use crate::jit::x86_64::assembler::{Assembler, RCX};

/// An opcode with its implied prefix, its map and its `W` bit.
#[derive(Clone, Copy)]
pub struct Opcode {
    prefix: u8,
    map: u8,
    code: u8,
    is_w1: bool,
}

/// The codes of the implied prefixes.
const NO_PREFIX: u8 = 0;
const P66: u8 = 1;
const PF3: u8 = 2;
const PF2: u8 = 3;
/// The codes of the opcode maps.
const M0F: u8 = 1;
const M38: u8 = 2;
const M3A: u8 = 3;

const fn w0(prefix: u8, map: u8, code: u8) -> Opcode {
    Opcode { prefix, map, code, is_w1: false }
}

const fn w1(prefix: u8, map: u8, code: u8) -> Opcode {
    Opcode { prefix, map, code, is_w1: true }
}

/// One instruction's opcodes for lanes of 1, 2, 4 and 8 bytes, where it has them.
#[derive(Clone, Copy)]
pub struct Family([Option<Opcode>; 4]);

impl Family {
    pub fn of(self, lane_bytes: usize) -> Opcode {
        self.0[lane_bytes.ilog2() as usize].expect("the lanes have a width that the host has")
    }
}

const fn all(bytes: Opcode, words: Opcode, dwords: Opcode, qwords: Opcode) -> Family {
    Family([Some(bytes), Some(words), Some(dwords), Some(qwords)])
}

/// Makes a family that has one code for the two narrow widths and one for the two wide ones.
const fn paired(map: u8, narrow: u8, wide: u8) -> Family {
    all(w0(P66, map, narrow), w1(P66, map, narrow), w0(P66, map, wide), w1(P66, map, wide))
}

/// Makes a family that has codes of its own for the two narrow widths.
const fn mixed(bytes: (u8, u8), words: (u8, u8), wide: u8) -> Family {
    all(w0(P66, bytes.0, bytes.1), w0(P66, words.0, words.1), w0(P66, M38, wide), w1(P66, M38, wide))
}

const fn from_words(words: Opcode, wide: u8) -> Family {
    Family([None, Some(words), Some(w0(P66, M38, wide)), Some(w1(P66, M38, wide))])
}

const fn from_dwords(dwords: Opcode, qwords: Opcode) -> Family {
    Family([None, None, Some(dwords), Some(qwords)])
}

const fn wide(map: u8, code: u8) -> Family {
    from_dwords(w0(P66, map, code), w1(P66, map, code))
}

const fn floats(code: u8) -> Family {
    from_dwords(w0(NO_PREFIX, M0F, code), w1(P66, M0F, code))
}

/// Makes a family for which the width makes no difference, as long as it is used with no mask.
const fn bitwise(code: u8) -> Family {
    Family([Some(w0(P66, M0F, code)); 4])
}

const fn moves(code: u8) -> Family {
    all(w0(PF2, M0F, code), w1(PF2, M0F, code), w0(PF3, M0F, code), w1(PF3, M0F, code))
}

pub const LOAD: Family = moves(0x6f);
pub const STORE: Family = moves(0x7f);
pub const VPADD: Family = all(w0(P66, M0F, 0xfc), w0(P66, M0F, 0xfd), w0(P66, M0F, 0xfe), w1(P66, M0F, 0xd4));
pub const VPSUB: Family = all(w0(P66, M0F, 0xf8), w0(P66, M0F, 0xf9), w0(P66, M0F, 0xfa), w1(P66, M0F, 0xfb));
pub const VPAND: Family = bitwise(0xdb);
pub const VPANDN: Family = bitwise(0xdf);
pub const VPOR: Family = bitwise(0xeb);
pub const VPXOR: Family = bitwise(0xef);
pub const VPMINS: Family = mixed((M38, 0x38), (M0F, 0xea), 0x39);
pub const VPMINU: Family = mixed((M0F, 0xda), (M38, 0x3a), 0x3b);
pub const VPMAXS: Family = mixed((M38, 0x3c), (M0F, 0xee), 0x3d);
pub const VPMAXU: Family = mixed((M0F, 0xde), (M38, 0x3e), 0x3f);
pub const VPMULL: Family = from_words(w0(P66, M0F, 0xd5), 0x40);
pub const VPSLLV: Family = from_words(w1(P66, M38, 0x12), 0x47);
pub const VPSRLV: Family = from_words(w1(P66, M38, 0x10), 0x45);
pub const VPSRAV: Family = from_words(w1(P66, M38, 0x11), 0x46);
pub const VPROLV: Family = wide(M38, 0x15);
pub const VPRORV: Family = wide(M38, 0x14);
pub const VPOPCNT: Family = paired(M38, 0x54, 0x55);
pub const VPSHUFB: Opcode = w0(P66, M38, 0x00);
pub const VPCMP: Family = paired(M3A, 0x3f, 0x1f);
pub const VPCMPU: Family = paired(M3A, 0x3e, 0x1e);
pub const VPTESTM: Family = paired(M38, 0x26, 0x27);
pub const VPBLENDM: Family = paired(M38, 0x66, 0x64);
pub const VPERM: Family = paired(M38, 0x8d, 0x36);
pub const VPERMI2: Family = paired(M38, 0x75, 0x76);
pub const VPCOMPRESS: Family = paired(M38, 0x63, 0x8b);
/// The source of this broadcast is a vector register, and that of the next an integer register.
pub const VPBROADCAST: Family = all(w0(P66, M38, 0x78), w0(P66, M38, 0x79), w0(P66, M38, 0x58), w1(P66, M38, 0x59));
pub const VPBROADCAST_GPR: Family = all(w0(P66, M38, 0x7a), w0(P66, M38, 0x7b), w0(P66, M38, 0x7c), w1(P66, M38, 0x7c));
/// These truncate lanes of the family's width to half of that.
pub const VPMOV: Family = Family([None, Some(w0(PF3, M38, 0x30)), Some(w0(PF3, M38, 0x33)), Some(w0(PF3, M38, 0x35))]);
pub const VINSERTI32X4: Opcode = w0(P66, M3A, 0x38);
pub const VINSERTI64X4: Opcode = w1(P66, M3A, 0x3a);
pub const VEXTRACTI32X4: Opcode = w0(P66, M3A, 0x39);
pub const VEXTRACTI64X4: Opcode = w1(P66, M3A, 0x3b);

pub const VADD: Family = floats(0x58);
pub const VMUL: Family = floats(0x59);
pub const VSUB: Family = floats(0x5c);
pub const VMIN: Family = floats(0x5d);
pub const VDIV: Family = floats(0x5e);
pub const VMAX: Family = floats(0x5f);
pub const VSQRT: Family = floats(0x51);
pub const VCMP: Family = floats(0xc2);
pub const VFPCLASS: Family = wide(M3A, 0x66);
/// These convert floats of half the family's width to it, and the next ones convert back.
pub const VCVT_WIDER: Family = from_dwords(w0(P66, M38, 0x13), w0(NO_PREFIX, M0F, 0x5a));
pub const VCVTPS2PH: Opcode = w0(P66, M3A, 0x1d);
pub const VCVTPD2PS: Opcode = w1(P66, M0F, 0x5a);
pub const VCVT_FROM_SIGNED: Family = from_dwords(w0(NO_PREFIX, M0F, 0x5b), w1(PF3, M0F, 0xe6));
pub const VCVT_FROM_UNSIGNED: Family = from_dwords(w0(PF2, M0F, 0x7a), w1(PF3, M0F, 0x7a));
pub const VCVT_TO_SIGNED: Family = from_dwords(w0(P66, M0F, 0x5b), w1(P66, M0F, 0x7b));
pub const VCVTT_TO_SIGNED: Family = from_dwords(w0(PF3, M0F, 0x5b), w1(P66, M0F, 0x7a));
pub const VCVT_TO_UNSIGNED: Family = from_dwords(w0(NO_PREFIX, M0F, 0x79), w1(P66, M0F, 0x79));
pub const VCVTT_TO_UNSIGNED: Family = from_dwords(w0(NO_PREFIX, M0F, 0x78), w1(P66, M0F, 0x78));

/// Gives the fused multiply-adds with this code.
pub const fn fused(code: u8) -> Family {
    wide(M38, code)
}

/// Gives the `vpmovsx` or `vpmovzx` between two widths.
pub fn extension(from: usize, to: usize, is_signed: bool) -> Opcode {
    let pairs = [(1, 2), (1, 4), (1, 8), (2, 4), (2, 8), (4, 8)];
    let index = pairs.iter().position(|&pair| pair == (from, to)).expect("the first width is the narrower");
    w0(P66, M38, if is_signed { 0x20 } else { 0x30 } + index as u8)
}

/// The predicates of the integer comparisons.
pub mod relation {
    pub const EQUAL: u8 = 0;
    pub const LESS: u8 = 1;
    pub const LESS_OR_EQUAL: u8 = 2;
    pub const NOT_EQUAL: u8 = 4;
    pub const GREATER_OR_EQUAL: u8 = 5;
    pub const GREATER: u8 = 6;
}

/// The operand that may be in memory.
#[derive(Clone, Copy)]
pub enum Operand {
    Register(u8),
    /// The address is that in `base`, plus `rcx` times the scale if there is one, plus the displacement.
    Memory {
        base: u8,
        rcx_scale: Option<usize>,
        displacement: i32,
    },
    Constant(DynamicLabel),
}

impl From<u8> for Operand {
    fn from(register: u8) -> Self {
        Self::Register(register)
    }
}

impl From<DynamicLabel> for Operand {
    fn from(label: DynamicLabel) -> Self {
        Self::Constant(label)
    }
}

impl Operand {
    /// Gives the address that is this many bytes further on.
    pub fn plus(self, bytes: usize) -> Self {
        let Self::Memory { base, rcx_scale, displacement } = self else { panic!("the operand is not an address") };
        Self::Memory { base, rcx_scale, displacement: displacement + bytes as i32 }
    }
}

/// A mask register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mask(pub u8);

impl Mask {
    /// As an instruction's mask, this register stands for all the lanes.
    pub const ALL: Self = Self(0);

    /// Copies an integer register below 8 to the mask.
    pub fn set(self, asm: &mut Assembler, from: u8) {
        mask_instruction(asm, PF2, 0x92, self.0, from);
    }

    /// Copies the mask to an integer register below 8.
    pub fn get(self, asm: &mut Assembler, to: u8) {
        mask_instruction(asm, PF2, 0x93, to, self.0);
    }

    pub fn jump_if_any(self, asm: &mut Assembler, target: DynamicLabel) {
        mask_instruction(asm, NO_PREFIX, 0x98, self.0, self.0);
        emit!(asm; jnz =>target);
    }
}

/// Encodes `kmovq` or `kortestq`, which have a VEX prefix.
fn mask_instruction(asm: &mut Assembler, prefix: u8, code: u8, first: u8, second: u8) {
    asm.buffer().extend([0xc4, 0xe0 | M0F, 0xf8 | prefix, code, 0xc0 | first << 3 | second]);
}

/// An instruction that lacks only its operands.
#[derive(Clone, Copy)]
pub struct Evex {
    opcode: Opcode,
    /// The size of its widest vector: 16, 32 or 64 bytes.
    size: usize,
    mask: Mask,
    zeroes: bool,
    immediate: Option<u8>,
}

impl Evex {
    pub fn new(opcode: Opcode, size: usize) -> Self {
        assert!(matches!(size, 16 | 32 | 64));
        Self { opcode, size, mask: Mask::ALL, zeroes: false, immediate: None }
    }

    /// Has the instruction leave the lanes outside a mask as they are.
    pub fn merging(self, mask: Mask) -> Self {
        Self { mask, ..self }
    }

    /// Has it set them to zero.
    pub fn zeroing(self, mask: Mask) -> Self {
        Self { mask, zeroes: mask != Mask::ALL, ..self }
    }

    pub fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    /// Emits an instruction with two operands. For a store, an extraction, a truncation and a compression, `register` is
    /// the source.
    pub fn unary(self, asm: &mut Assembler, register: u8, other: impl Into<Operand>) {
        self.binary(asm, register, 0, other);
    }

    pub fn binary(self, asm: &mut Assembler, to: u8, first: u8, second: impl Into<Operand>) {
        const RIP_RELATIVE: u8 = 0b00_000_101;
        const LONG_DISPLACEMENT: u8 = 0b10_000_000;
        const HAS_INDEX: u8 = 0b100;
        let (Opcode { prefix, map, code, is_w1 }, second) = (self.opcode, second.into());
        let low = match second {
            Operand::Register(register) => register,
            Operand::Memory { base, .. } => base,
            Operand::Constant(_) => 0,
        };
        // The prefix holds the upper bits of each register's number inverted.
        let inverted = |register: u8, bit: u8| !register >> bit & 1;
        let buffer = asm.buffer();
        buffer.extend([
            0x62,
            inverted(to, 3) << 7 | inverted(low, 4) << 6 | inverted(low, 3) << 5 | inverted(to, 4) << 4 | map,
            u8::from(is_w1) << 7 | (!first & 15) << 3 | 4 | prefix,
            u8::from(self.zeroes) << 7 | ((self.size / 32) as u8) << 5 | inverted(first, 4) << 3 | self.mask.0,
            code,
        ]);
        let to = (to & 7) << 3;
        match second {
            Operand::Register(register) => buffer.push(0xc0 | to | register & 7),
            Operand::Memory { base, rcx_scale, displacement } => {
                match rcx_scale {
                    Some(scale) => buffer
                        .extend([LONG_DISPLACEMENT | to | HAS_INDEX, (scale.ilog2() as u8) << 6 | RCX << 3 | base & 7]),
                    None => buffer.push(LONG_DISPLACEMENT | to | base & 7),
                }
                buffer.push_i32(displacement);
            }
            Operand::Constant(_) => {
                buffer.push(RIP_RELATIVE | to);
                buffer.push_i32(0);
            }
        }
        buffer.extend(self.immediate);
        if let Operand::Constant(label) = second {
            let kind = X64Relocation::from_size(RelocationKind::Relative, RelocationSize::DWord);
            buffer.dynamic_relocation(label, 0, 4 + u8::from(self.immediate.is_some()), 0, kind);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jit::x86_64::assembler::RAX;

    #[test]
    fn high_registers_masks_and_indices_go_where_the_manual_puts_them() {
        let mut asm = Assembler::new();
        // vpaddq zmm17 {k1} {z}, zmm9, zmm26
        Evex::new(VPADD.of(8), 64).zeroing(Mask(1)).binary(&mut asm, 17, 9, 26);
        // vmovdqu16 ymm2, [rax + 2 * rcx + 1]
        Evex::new(LOAD.of(2), 32).unary(
            &mut asm,
            2,
            Operand::Memory { base: RAX, rcx_scale: Some(2), displacement: 1 },
        );
        let expected = [0x62, 0x81, 0xb5, 0xc9, 0xd4, 0xca, 0x62, 0xf1, 0xff, 0x28, 0x6f, 0x94, 0x48, 1, 0, 0, 0];
        assert_eq!(asm.finish().unwrap(), expected);
    }
}
