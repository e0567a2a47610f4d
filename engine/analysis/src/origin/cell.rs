//! Names a run of bits in memory or in a register, and says where a write has taken such bits from.
//!
//! This module must not know any instruction.

use std::ops::Range;

use kscript_isa::{Format, Operand as Field};
use kscript_machine::CoreId;

/// Some bits of memory, or of one core's registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub core: CoreId,
    pub home: Home,
    /// The bits, counted from the start of the home.
    pub bits: Range<usize>,
}

/// The place that a cell's bits are counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// The bits are in memory, from this address on.
    Memory(u64),
    /// The bits are in the integer register with this number.
    X(u8),
    /// The bits are in the float register with this number.
    F(u8),
    /// The bits are in the vector registers, counted through all 32.
    Vectors,
}

/// One input of a computation.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub cell: Cell,
    /// This is set for a float. It serves only to tell bf16 from f16, since the cell's width gives any other format.
    pub format: Option<Format>,
}

/// Where an instruction takes the bits that it writes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// The bits are loaded unchanged from this cell in memory.
    Loaded(Cell),
    /// The bits are copied unchanged from this cell in a register.
    Copied(Cell),
    /// The bits are computed from these operands. A constant has none.
    Computed(Vec<Operand>),
    /// The bits come from outside the program: a system call or a hook supplies them.
    Served,
}

impl Source {
    pub(crate) const CONSTANT: Self = Self::Computed(Vec::new());
}

impl Home {
    /// Returns the scalar register that a field of an instruction names. `x0` holds nothing, and is no home.
    #[inline]
    pub(crate) fn of_scalar(field: Field, register: u8) -> Option<Self> {
        match field {
            Field::X if register != 0 => Some(Self::X(register)),
            Field::F => Some(Self::F(register)),
            Field::X | Field::None | Field::Lanes(_) | Field::Mask | Field::First(_) | Field::Whole(..) => None,
        }
    }
}

impl Cell {
    /// Returns the bytes of its home that hold the cell.
    pub fn bytes(&self) -> Range<usize> {
        self.bits.start / 8..self.bits.end.div_ceil(8)
    }

    /// Returns the addresses of the cell's bytes, if it is in memory.
    pub fn memory(&self) -> Option<Range<u64>> {
        let Home::Memory(address) = self.home else { return None };
        Some(address.wrapping_add(self.bytes().start as u64)..address.wrapping_add(self.bytes().end as u64))
    }

    /// Returns the part of the cell that lies in `size` bytes of memory from an address, or all of it if none does.
    #[must_use]
    pub fn within(&self, address: u64, size: usize) -> Self {
        match self.bits_in_memory(address, size) {
            Some(bits) => self.on_same_core(Home::Memory(address), bits),
            None => self.clone(),
        }
    }

    /// Returns another cell of the same core.
    pub(super) fn on_same_core(&self, home: Home, bits: Range<usize>) -> Self {
        Self { core: self.core, home, bits }
    }

    /// Returns the cell's bits that lie in `size` bytes of memory from an address, counted from there.
    pub(super) fn bits_in_memory(&self, address: u64, size: usize) -> Option<Range<usize>> {
        let Home::Memory(home) = self.home else { return None };
        let shift = i128::from(home.wrapping_sub(address) as i64) * 8;
        let clamp = |bit: usize| (bit as i128 + shift).clamp(0, 8 * size as i128) as usize;
        Some(clamp(self.bits.start)..clamp(self.bits.end)).filter(|bits| !bits.is_empty())
    }

    /// Returns the bits that the cell's part of `written` comes from, when those bits are a copy of `read`.
    ///
    /// If `read` is the shorter, the part that lies beyond it comes from nowhere.
    pub(super) fn bits_copied_from(&self, written: &Range<usize>, read: &Range<usize>) -> Option<Range<usize>> {
        let part = overlap(&self.bits, written)?;
        let moved = |bit: usize| bit - written.start + read.start;
        overlap(&(moved(part.start)..moved(part.end)), read)
    }
}

/// Returns the bits that two runs share, if there are any.
pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> Option<Range<usize>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(home: Home, bits: Range<usize>) -> Cell {
        Cell { core: CoreId(0), home, bits }
    }

    #[test]
    fn a_cell_in_memory_is_narrowed_to_the_bytes_of_a_store() {
        let word = cell(Home::Memory(0x100), 0..32);
        assert_eq!(word.within(0x102, 8), cell(Home::Memory(0x102), 0..16));
        assert_eq!(word.within(0xfc, 5), cell(Home::Memory(0xfc), 32..40));
        assert_eq!(word.within(0x104, 4), word);
    }

    #[test]
    fn the_extension_of_a_widened_element_is_copied_from_nowhere() {
        assert_eq!(cell(Home::Vectors, 72..96).bits_copied_from(&(64..96), &(256..272)), Some(264..272));
        assert_eq!(cell(Home::Vectors, 80..96).bits_copied_from(&(64..96), &(256..272)), None);
    }
}
