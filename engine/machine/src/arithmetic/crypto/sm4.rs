//! The steps of the block cipher SM4, from GB/T 32907-2016.

use super::polynomial::byte_inverse;

/// The standard gives the S-box as a table. That table is an inversion in the field whose modulus is
/// `x^8 + x^7 + x^6 + x^5 + x^4 + x^2 + 1`, between two uses of one affine map.
static S_BOX: [u8; 256] = {
    const fn affine(b: u8) -> u8 {
        b ^ b.rotate_left(1) ^ b.rotate_left(3) ^ b.rotate_left(6) ^ b.rotate_left(7) ^ 0xd3
    }
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = affine(byte_inverse(affine(byte as u8), 0xf5));
        byte += 1;
    }
    table
};

pub fn substitute(byte: u8) -> u8 {
    S_BOX[usize::from(byte)]
}

/// The linear map of the cipher's rounds, which the standard calls L.
pub fn diffuse(b: u32) -> u32 {
    b ^ b.rotate_left(2) ^ b.rotate_left(10) ^ b.rotate_left(18) ^ b.rotate_left(24)
}

/// The linear map of the key schedule, which the standard calls L'.
pub fn diffuse_key(b: u32) -> u32 {
    b ^ b.rotate_left(13) ^ b.rotate_left(23)
}

/// Gives the key schedule's constant CK for a round. Through all the constants, the bytes count up in sevens.
pub fn key_constant(round: u32) -> u32 {
    u32::from_be_bytes([0, 1, 2, 3].map(|byte| (7 * (4 * round + byte)) as u8))
}

/// Does four rounds of the cipher or of the key schedule, which differ only in their linear map.
#[inline]
pub fn four_rounds(state: [u32; 4], keys: [u32; 4], linear: impl Fn(u32) -> u32) -> [u32; 4] {
    keys.into_iter().fold(state, |[a, b, c, d], key| {
        [b, c, d, a ^ linear(u32::from_le_bytes((b ^ c ^ d ^ key).to_le_bytes().map(substitute)))]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_make_the_standards_example() {
        // The example's key is also its plain text.
        let mut state = [0x0123_4567, 0x89ab_cdef, 0xfedc_ba98, 0x7654_3210];
        let family = [0xa3b1_bac6, 0x56aa_3350, 0x677d_9197, 0xb270_22dc];
        let mut keys = [0, 1, 2, 3].map(|word| state[word] ^ family[word]);
        for first in (0..32).step_by(4) {
            keys = four_rounds(keys, [0, 1, 2, 3].map(|round| key_constant(first + round)), diffuse_key);
            state = four_rounds(state, keys, diffuse);
        }
        state.reverse();
        assert_eq!(state, [0x681e_df34, 0xd206_965e, 0x86b3_e94f, 0x536e_4246]);
    }
}
