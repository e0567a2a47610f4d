//! The taint of one core's scalar and vector registers. It must not know how instructions change that.

use std::ops::{Index, Range};

use super::extents::{Extents, each_register};
use super::flags::FlagTaints;
use super::origin::{Origin, Plane};
use super::taint_map::TaintMap;
use super::values::{ChunkTaint, Taint};
use crate::guest::registers::Slot;

/// The taint of all of one core's registers.
#[derive(Clone)]
pub struct RegisterTaints {
    pub scalars: ScalarTaints,
    pub vectors: VectorTaints,
    pub flags: FlagTaints,
}

impl RegisterTaints {
    /// Returns the taint of a core that has not run, and whose vector registers have `vector_bytes` between them.
    pub fn new(vector_bytes: usize) -> Self {
        Self {
            scalars: ScalarTaints::default(),
            vectors: VectorTaints::new(vector_bytes),
            flags: FlagTaints::default(),
        }
    }
}

/// The taint of the integer and float registers, which are nearly always all clean.
#[derive(Clone)]
pub struct ScalarTaints {
    taints: [Taint; Slot::COUNT],
    /// A bit for each register that is tainted, as `scalar_registers` numbers them.
    tainted: u64,
}

impl Default for ScalarTaints {
    fn default() -> Self {
        Self { taints: [Taint::default(); Slot::COUNT], tainted: 0 }
    }
}

impl ScalarTaints {
    #[inline(always)]
    pub fn are_clean(&self) -> bool {
        self.tainted == 0
    }

    #[inline(always)]
    pub fn tainted_registers(&self) -> u64 {
        self.tainted
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, taint: Taint) {
        if slot != Slot::DISCARD {
            self.taints[slot.index()] = taint;
            self.tainted = self.tainted & !slot.bit() | if taint.is_clean() { 0 } else { slot.bit() };
        }
    }

    /// Sets a register's tainted bits in one plane, and leaves the other plane alone.
    #[inline]
    pub fn set_plane(&mut self, slot: Slot, plane: Plane, bits: u64, origin: Origin) {
        if bits | self[slot].bits[plane] != 0 {
            let mut taint = self[slot];
            taint.bits[plane] = bits;
            taint.origins[plane] = origin;
            self.set(slot, taint);
        }
    }

    #[inline(always)]
    pub fn clear_plane(&mut self, slot: Slot, plane: Plane) {
        self.set_plane(slot, plane, 0, Origin::default());
    }

    #[inline(always)]
    pub fn clear(&mut self, slot: Slot) {
        if !self.are_clean() && !self[slot].is_clean() {
            self.set(slot, Taint::default());
        }
    }
}

impl Index<Slot> for ScalarTaints {
    type Output = Taint;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Taint {
        &self.taints[slot.index()]
    }
}

/// The taint of all 32 vector registers, one after another. A core starts with all of them undefined.
///
/// It is kept in two forms: as [`Extents`], and bit by bit in maps. Whoever uses the maps for some registers must
/// [`Self::unfold`] them first, and [`Self::fold`] those that have changed afterwards.
#[derive(Clone)]
pub struct VectorTaints {
    /// The map of each plane is made when it is first used, since many threads use no vectors.
    maps: [Option<TaintMap>; 2],
    bytes: usize,
    pub extents: Extents,
}

impl VectorTaints {
    /// Starts the taint of vector registers that have `bytes` between them.
    pub fn new(bytes: usize) -> Self {
        Self { maps: [None, None], bytes, extents: Extents::new(8 * bytes / 32) }
    }

    /// Brings the maps up to date for the registers in a mask.
    #[inline]
    pub fn unfold(&mut self, registers: u32) {
        let (bytes, size) = (self.bytes, self.extents.register_bits());
        let map = self.maps[Plane::Undefined].get_or_insert_with(|| TaintMap::new(bytes, true));
        for (register, clean_bits, origin) in self.extents.take_changes(registers) {
            let start = register * size;
            map.clear(start..start + clean_bits);
            map.fill(start + clean_bits..start + size, Some(origin));
        }
    }

    /// Brings the extents up to date for the registers in a mask, which have been unfolded.
    #[inline]
    pub fn fold(&mut self, registers: u32) {
        let size = self.extents.register_bits();
        for register in each_register(registers) {
            let words = register * size / 64..(register + 1) * size / 64;
            let (defined, tail) = self.plane(Plane::Undefined).clean_prefix(words.clone());
            let finite = self.existing(Plane::NonFinite).map_or(size, |map| map.clean_prefix(words).0);
            self.extents.set(register, defined.min(finite), tail, finite < size);
        }
    }

    /// Does some work on the maps of all the registers.
    pub fn with_maps(&mut self, work: impl FnOnce(&mut Self)) {
        self.unfold(u32::MAX);
        work(self);
        self.fold(u32::MAX);
    }

    /// Makes every register clean.
    pub fn clear_all(&mut self) {
        let bits = 8 * self.bytes;
        self.with_maps(|vectors| vectors.clear(0..bits));
    }

    /// Returns the map of a plane, and makes it first if need be.
    #[inline(always)]
    pub fn plane(&mut self, plane: Plane) -> &mut TaintMap {
        self.maps[plane].get_or_insert_with(|| TaintMap::new(self.bytes, plane == Plane::Undefined))
    }

    /// Returns the map of a plane, if it has been made.
    #[inline(always)]
    pub fn existing(&self, plane: Plane) -> Option<&TaintMap> {
        self.maps[plane].as_ref()
    }

    #[inline(always)]
    pub fn existing_mut(&mut self, plane: Plane) -> Option<&mut TaintMap> {
        self.maps[plane].as_mut()
    }

    /// Says whether any of these bits is tainted in either plane.
    #[inline(always)]
    pub fn any(&mut self, bits: Range<usize>) -> bool {
        self.plane(Plane::Undefined).any(bits.clone())
            || self.existing(Plane::NonFinite).is_some_and(|map| map.any(bits))
    }

    /// Makes a run of bits clean in both planes.
    #[inline(always)]
    pub fn clear(&mut self, bits: Range<usize>) {
        self.plane(Plane::Undefined).clear(bits.clone());
        if let Some(map) = self.existing_mut(Plane::NonFinite) {
            map.clear(bits);
        }
    }

    /// Returns the taint of one chunk of the registers' bytes.
    pub fn read(&mut self, bytes: Range<usize>) -> ChunkTaint {
        let mut chunk = ChunkTaint::CLEAN;
        for plane in Plane::BOTH {
            if plane == Plane::Undefined || self.existing(plane).is_some() {
                let map = self.plane(plane);
                chunk.bits[plane][..bytes.len()].copy_from_slice(&map.bytes()[bytes.clone()]);
                chunk.origins[plane] = map.first_origin(8 * bytes.start..8 * bytes.end);
            }
        }
        chunk
    }

    /// Sets the taint of one chunk of the registers' bytes.
    pub fn write(&mut self, bytes: Range<usize>, chunk: &ChunkTaint) {
        for plane in Plane::BOTH {
            if plane == Plane::Undefined || chunk.origins[plane].is_some() || self.existing(plane).is_some() {
                let origin = chunk.origins[plane].unwrap_or_default();
                self.plane(plane).copy_from(bytes.start, &chunk.bits[plane][..bytes.len()], origin);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_are_clean_again_once_both_planes_are_cleared() {
        let mut scalars = ScalarTaints::default();
        for plane in Plane::BOTH {
            scalars.set_plane(Slot::x(5), plane, 1, Origin::default());
        }
        scalars.clear_plane(Slot::x(5), Plane::Undefined);
        assert!(!scalars.are_clean());
        scalars.clear_plane(Slot::x(5), Plane::NonFinite);
        assert!(scalars.are_clean());
    }

    #[test]
    fn a_discarded_result_taints_nothing() {
        let mut scalars = ScalarTaints::default();
        scalars.set_plane(Slot::DISCARD, Plane::Undefined, 1, Origin::default());
        assert!(scalars.are_clean());
    }

    #[test]
    fn vectors_are_undefined_until_they_are_written() {
        let mut vectors = VectorTaints::new(512);
        vectors.write(0..2, &ChunkTaint::CLEAN);
        assert_eq!(vectors.read(0..3).bits[Plane::Undefined][..3], [0, 0, 0xff]);
    }
}
