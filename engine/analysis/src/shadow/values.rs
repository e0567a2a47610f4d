//! The taint of a value on its way between registers and memory. It must not know where the value is stored.

use super::origin::{Origin, Plane};
use crate::guest::bytes::{little_endian, low_bytes};

/// The most bytes whose taint is moved at once.
const CHUNK: usize = 64;

/// The taint of a scalar. Both arrays are indexed by [`Plane`].
#[derive(Clone, Copy, Default)]
pub struct Taint {
    pub bits: [u64; 2],
    /// An origin means something only if its plane has a tainted bit.
    pub origins: [Origin; 2],
}

impl Taint {
    #[inline(always)]
    pub fn is_clean(&self) -> bool {
        self.bits[Plane::Undefined] | self.bits[Plane::NonFinite] == 0
    }

    /// Returns the origin in a plane, if any bit is tainted there.
    #[inline(always)]
    pub fn origin(&self, plane: Plane) -> Option<Origin> {
        self.origin_within(plane, u64::MAX)
    }

    /// Returns the origin in a plane, if any bit of `mask` is tainted there.
    #[inline(always)]
    pub fn origin_within(&self, plane: Plane, mask: u64) -> Option<Origin> {
        if self.bits[plane] & mask == 0 { None } else { Some(self.origins[plane]) }
    }
}

/// The taint of up to [`CHUNK`] adjacent bytes. Both arrays are indexed by [`Plane`].
pub struct ChunkTaint {
    pub bits: [[u8; CHUNK]; 2],
    /// The origin of the first tainted bit in each plane.
    pub origins: [Option<Origin>; 2],
}

impl ChunkTaint {
    pub const CLEAN: Self = Self { bits: [[0; CHUNK]; 2], origins: [None; 2] };

    /// Returns a chunk in which every bit is tainted in one plane.
    pub fn all_tainted(plane: Plane, origin: Origin) -> Self {
        let mut chunk = Self::CLEAN;
        chunk.bits[plane] = [0xff; CHUNK];
        chunk.origins[plane] = Some(origin);
        chunk
    }

    /// Returns the taint of the bytes that a store of the low `size` bytes of a scalar writes.
    pub fn of_scalar(taint: &Taint, size: usize) -> Self {
        let mut chunk = Self::CLEAN;
        for plane in Plane::BOTH {
            chunk.bits[plane][..8].copy_from_slice(&taint.bits[plane].to_le_bytes());
            chunk.origins[plane] = taint.origin_within(plane, low_bytes(size));
        }
        chunk
    }

    /// Returns the taint of the register that a load of the first `size` bytes fills.
    pub fn to_scalar(&self, size: usize, extends_sign: bool) -> Taint {
        let unused_bits = 64 - 8 * size;
        let load = |plane: Plane| {
            let bits = little_endian(&self.bits[plane][..size]);
            if extends_sign { ((bits << unused_bits) as i64 >> unused_bits) as u64 } else { bits }
        };
        Taint { bits: Plane::BOTH.map(load), origins: self.origins.map(Option::unwrap_or_default) }
    }
}

/// Splits `size` bytes into chunks, and returns the offset and the length of each.
pub fn chunks(size: u64) -> impl Iterator<Item = (u64, usize)> {
    (0..size).step_by(CHUNK).map(move |offset| (offset, (size - offset).min(CHUNK as u64) as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_undefined_sign_bit_spreads_only_when_the_load_extends_it() {
        let chunk = ChunkTaint::of_scalar(&Taint { bits: [0x80, 0], ..Taint::default() }, 1);
        assert_eq!(chunk.to_scalar(1, false).bits, [0x80, 0]);
        assert_eq!(chunk.to_scalar(1, true).bits, [0xffff_ffff_ffff_ff80, 0]);
    }

    #[test]
    fn a_narrow_store_leaves_the_taint_of_the_upper_bytes_behind() {
        let chunk = ChunkTaint::of_scalar(&Taint { bits: [0xff00, 0], ..Taint::default() }, 1);
        assert_eq!(chunk.origins, [None, None]);
    }
}
