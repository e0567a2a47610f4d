//! The fields that have the same place in every 32-bit instruction that has them, even in a custom one.

/// The destination register.
#[inline(always)]
pub fn rd(word: u32) -> u8 {
    (word >> 7 & 31) as u8
}

/// The first source register.
#[inline(always)]
pub fn rs1(word: u32) -> u8 {
    (word >> 15 & 31) as u8
}

/// The second source register.
#[inline(always)]
pub fn rs2(word: u32) -> u8 {
    (word >> 20 & 31) as u8
}

/// The third source register, which only the fused multiply-adds have.
#[inline(always)]
pub fn rs3(word: u32) -> u8 {
    (word >> 27) as u8
}

/// For a vector instruction, whether it reads `v0`, either as a mask or as an operand.
#[inline(always)]
pub fn reads_v0(word: u32) -> bool {
    word >> 25 & 1 == 0
}
