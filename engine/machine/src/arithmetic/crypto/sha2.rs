//! The steps of SHA-256 and SHA-512, from FIPS 180-4. The two differ only in their words.

use std::ops::{BitAnd, BitXor, Not};

/// A word of one of the two hashes. The standard writes `sig` as a small sigma, and `sum` as a capital one.
pub trait Word: Copy + BitAnd<Output = Self> + BitXor<Output = Self> + Not<Output = Self> {
    fn sig0(self) -> Self;
    fn sig1(self) -> Self;
    fn sum0(self) -> Self;
    fn sum1(self) -> Self;
    fn plus(self, other: Self) -> Self;
}

/// Implements [`Word`] from the amounts by which each function rotates. The last amount of a `sig` is a shift.
macro_rules! word {
    ($type:ty, $($name:ident: $first:literal $second:literal $last:ident $third:literal),*) => {
        impl Word for $type {
            $(#[inline]
            fn $name(self) -> Self {
                self.rotate_right($first) ^ self.rotate_right($second) ^ self.$last($third)
            })*

            #[inline]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
        }
    };
}
word!(u32, sig0: 7 18 wrapping_shr 3, sig1: 17 19 wrapping_shr 10,
    sum0: 2 13 rotate_right 22, sum1: 6 11 rotate_right 25);
word!(u64, sig0: 1 8 wrapping_shr 7, sig1: 19 61 wrapping_shr 6,
    sum0: 28 34 rotate_right 39, sum1: 14 18 rotate_right 41);

/// Makes a word of the message schedule from the words that are 16, 15, 7 and 2 places before it.
#[inline]
pub fn schedule<W: Word>(w16: W, w15: W, w7: W, w2: W) -> W {
    w2.sig1().plus(w7).plus(w15.sig0()).plus(w16)
}

/// Does one round of compression. `input` is the sum of the round's constant and its word of the schedule.
#[inline]
pub fn round<W: Word>([a, b, c, d, e, f, g, h]: [W; 8], input: W) -> [W; 8] {
    let choice = (e & f) ^ (!e & g);
    let majority = (a & b) ^ (a & c) ^ (b & c);
    let t1 = h.plus(e.sum1()).plus(choice).plus(input);
    let t2 = a.sum0().plus(majority);
    [t1.plus(t2), a, b, c, d.plus(t1), e, f, g]
}
