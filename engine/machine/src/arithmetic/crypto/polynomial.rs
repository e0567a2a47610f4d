//! Arithmetic on polynomials whose coefficients are bits. Bit `n` of a number is the coefficient of `x^n`.

/// Multiplies with exclusive-or in place of addition.
pub fn carryless_product(a: u64, b: u64) -> u128 {
    // The multiples of `a` by each value of four bits let `b` be taken four bits at a time.
    let mut multiples = [0; 16];
    for factor in 1..16 {
        multiples[factor] = multiples[factor / 2] << 1 ^ if factor % 2 == 1 { u128::from(a) } else { 0 };
    }
    (0..16).rev().fold(0, |product, digit| product << 4 ^ multiples[(b >> (4 * digit) & 15) as usize])
}

/// Multiplies in the field of 256 elements whose modulus is `x^8` plus `modulus`.
pub(super) const fn byte_product(mut a: u8, mut b: u8, modulus: u8) -> u8 {
    let mut product = 0;
    while b != 0 {
        product ^= a * (b & 1);
        a = a << 1 ^ (modulus * (a >> 7));
        b >>= 1;
    }
    product
}

/// Gives the inverse in the same field, or 0 for 0. Both are the 254th power.
pub(super) const fn byte_inverse(mut square: u8, modulus: u8) -> u8 {
    let mut power = 1;
    let mut exponent = 2;
    while exponent <= 128 {
        square = byte_product(square, square, modulus);
        power = byte_product(power, square, modulus);
        exponent *= 2;
    }
    power
}

/// Multiplies two blocks of GHASH, as NIST SP 800-38D defines it. A block is its bytes in little-endian order.
pub fn ghash_product(a: u128, b: u128) -> u128 {
    /// In this field, `x^128` equals `x^7 + x^2 + x + 1`.
    const MODULUS: u64 = 0x87;
    // The standard has the lowest coefficient in the highest bit of each byte.
    let reflect = |block: u128| block.reverse_bits().swap_bytes();
    let halves = |value: u128| (value as u64, (value >> 64) as u64);
    let ((a_low, a_high), (b_low, b_high)) = (halves(reflect(a)), halves(reflect(b)));
    let middle = carryless_product(a_low, b_high) ^ carryless_product(a_high, b_low);
    let low = carryless_product(a_low, b_low) ^ middle << 64;
    let high = carryless_product(a_high, b_high) ^ middle >> 64;
    // The top quarter is reduced first, since that adds to the quarter below it.
    let top = carryless_product(halves(high).1, MODULUS);
    reflect(low ^ top << 64 ^ carryless_product(halves(high).0 ^ halves(top).1, MODULUS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_of_bytes_are_those_of_fips_197() {
        assert_eq!(carryless_product(0x57, 0x83), 0x2b79);
        assert_eq!(byte_product(0x57, 0x83, 0x1b), 0xc1);
        assert_eq!([0, 0x53].map(|byte| byte_inverse(byte, 0x1b)), [0, 0xca]);
    }

    #[test]
    fn a_product_of_blocks_is_that_of_the_second_test_case_of_gcm() {
        let [key, block] = [0x66e9_4bd4_ef8a_2c3b_884c_fa59_ca34_2b2e_u128, 0x0388_dace_60b6_a392_f328_c2b9_71b2_fe78];
        let product = ghash_product(block.swap_bytes(), key.swap_bytes()).swap_bytes();
        assert_eq!(product, 0x5e2e_c746_9170_6288_2c85_b068_5353_deb7);
    }
}
