//! The integer types that a register, a vector lane or a memory access holds. Floats are held as their bits.

use bytemuck::Pod;

pub(crate) trait Lane: Pod + Default + PartialEq {
    const WIDTH: u32;
    const SIGNED: bool;

    /// Takes the low bits of `bits`.
    fn truncated(bits: u64) -> Self;
    /// Extends the value to 64 bits, with its sign if the type is signed.
    fn extended(self) -> u64;
    /// Converts a float that is a whole number. The caller has checked that it is in range.
    fn from_whole(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! lanes {
    ($($type:ty)*) => {$(
        impl Lane for $type {
            const WIDTH: u32 = <$type>::BITS;
            const SIGNED: bool = <$type>::MIN != 0;

            #[inline(always)]
            fn truncated(bits: u64) -> Self {
                bits as Self
            }
            #[inline(always)]
            fn extended(self) -> u64 {
                self as u64
            }
            #[inline(always)]
            fn from_whole(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
lanes!(u8 u16 u32 u64 i8 i16 i32 i64);

// Guest memory and vector registers are little-endian bytes, viewed in place as host integers.
const _: () = assert!(cfg!(target_endian = "little"), "kscript needs a little-endian host");
