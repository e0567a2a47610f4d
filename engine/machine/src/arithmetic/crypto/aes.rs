//! The steps of AES, from FIPS 197. A state or a key is its bytes in little-endian order, so a column is a word.

use super::polynomial::{byte_inverse, byte_product};

/// The field's modulus is `x^8 + x^4 + x^3 + x + 1`.
const MODULUS: u8 = 0x1b;

/// The S-box and its inverse. The S-box inverts a byte in the field, and then applies an affine map.
static S_BOXES: [[u8; 256]; 2] = {
    let mut boxes = [[0; 256]; 2];
    let mut byte = 0;
    while byte < 256 {
        let b = byte_inverse(byte as u8, MODULUS);
        let image = b ^ b.rotate_left(1) ^ b.rotate_left(2) ^ b.rotate_left(3) ^ b.rotate_left(4) ^ 0x63;
        boxes[Direction::Encrypt as usize][byte] = image;
        boxes[Direction::Decrypt as usize][image as usize] = byte as u8;
        byte += 1;
    }
    boxes
};

/// Each step of decryption is the inverse of the same step of encryption.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Encrypt,
    Decrypt,
}

impl Direction {
    #[inline]
    pub fn substitute(self, byte: u8) -> u8 {
        S_BOXES[self as usize][usize::from(byte)]
    }

    /// Does `ShiftRows` and `SubBytes`, whose order does not matter.
    #[inline]
    pub fn shift_and_substitute(self, state: u128) -> u128 {
        let bytes = state.to_le_bytes();
        // Row `r` moves by `r` columns of four bytes, so byte `n` comes from byte `n + 4n` or `n - 4n`, modulo 16.
        let step = if self == Self::Encrypt { 5 } else { 13 };
        u128::from_le_bytes(std::array::from_fn(|index| self.substitute(bytes[index * step % 16])))
    }

    #[inline]
    pub fn mix_column(self, mut column: u32) -> u32 {
        let doubled = |word: u32| (word & 0x7f7f_7f7f) << 1 ^ ((word >> 7 & 0x0101_0101) * u32::from(MODULUS));
        if self == Self::Decrypt {
            // The inverse's polynomial is the product of the forward one and `4x^2 + 5`.
            column ^= doubled(doubled(column ^ column.rotate_right(16)));
        }
        let next = column.rotate_right(8);
        doubled(column ^ next) ^ next ^ column.rotate_right(16) ^ column.rotate_right(24)
    }

    #[inline]
    pub fn mix_columns(self, state: u128) -> u128 {
        bytemuck::cast(bytemuck::cast::<_, [u32; 4]>(state).map(|column| self.mix_column(column)))
    }
}

/// Does the key schedule's `SubWord`.
pub fn substitute_word(word: u32) -> u32 {
    u32::from_le_bytes(word.to_le_bytes().map(|byte| Direction::Encrypt.substitute(byte)))
}

/// Does `RotWord` and `SubWord`, and adds a round constant. The first constant has the index 0.
pub fn schedule_word(word: u32, constant_index: u32) -> u32 {
    let constant = (0..constant_index).fold(1, |power, _| byte_product(power, 2, MODULUS));
    substitute_word(word.rotate_right(8)) ^ u32::from(constant)
}

/// Makes a round key from the one that is a whole key's length before it, and from the transformed word just before it.
pub fn next_round_key(earlier: [u32; 4], mut word: u32) -> [u32; 4] {
    earlier.map(|earlier| {
        word ^= earlier;
        word
    })
}

#[cfg(test)]
mod tests {
    use super::Direction::{Decrypt, Encrypt};
    use super::*;

    #[test]
    fn the_steps_make_the_example_of_fips_197() {
        let mut keys = [bytemuck::cast::<_, [u32; 4]>(0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f_u128.swap_bytes()); 11];
        for round in 0..10 {
            keys[round + 1] = next_round_key(keys[round], schedule_word(keys[round][3], round as u32));
        }
        let keys = keys.map(bytemuck::cast::<_, u128>);
        let plain = 0x0011_2233_4455_6677_8899_aabb_ccdd_eeff_u128.swap_bytes();

        let round = |state, key: &u128| Encrypt.mix_columns(Encrypt.shift_and_substitute(state)) ^ key;
        let cipher = Encrypt.shift_and_substitute(keys[1..10].iter().fold(plain ^ keys[0], round)) ^ keys[10];
        assert_eq!(cipher.swap_bytes(), 0x69c4_e0d8_6a7b_0430_d8cd_b780_70b4_c55a);

        let round = |state, key: &u128| Decrypt.mix_columns(Decrypt.shift_and_substitute(state) ^ key);
        assert_eq!(Decrypt.shift_and_substitute(keys[1..10].iter().rfold(cipher ^ keys[10], round)) ^ keys[0], plain);
    }
}
