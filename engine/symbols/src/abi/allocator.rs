//! Hands out the argument registers and the stack, to one value after another.

use super::aggregates::Leaf;
use super::{Part, Passing, Slot, Way};
use crate::types::{Count, Length};
use crate::{Error, Kind, Result, Symbols, Type, register};

const ARGUMENT_REGISTERS: u16 = 8;
const A0: u16 = 10;
/// Those for vectors other than the first mask, which has `v0`.
const VECTOR_REGISTERS: std::ops::Range<u64> = 8..24;

pub(super) struct Allocator<'a> {
    symbols: &'a Symbols,
    is_gcc: bool,
    vlenb: Option<u64>,
    integers: u16,
    floats: u16,
    /// A bit for each vector register that is taken.
    vectors: u64,
    pub stack: u64,
}

impl<'a> Allocator<'a> {
    /// `integers` registers are already taken.
    pub fn new(symbols: &'a Symbols, producer: &str, vlenb: Option<u64>, integers: u16) -> Self {
        Self { symbols, is_gcc: producer.starts_with("GNU"), vlenb, integers, floats: 0, vectors: 0, stack: 0 }
    }

    pub fn pass(&mut self, ty: &Type, way: Way) -> Result<Passing> {
        let parts = match way {
            _ if matches!(ty.kind, Kind::Void) => Some(Vec::new()),
            Way::Vector | Way::Mask => self.in_vectors(ty, way == Way::Mask)?,
            _ if self.symbols.needs_address(ty, 0)? => None,
            Way::Floats if let Some(parts) = self.in_floats(ty)? => Some(parts),
            Way::Floats | Way::Integers => self.in_integers(ty)?,
        };
        Ok(match parts {
            Some(parts) => Passing { parts, by_reference: false },
            None => Passing { parts: vec![self.integer(0, self.symbols.address_size)], by_reference: true },
        })
    }

    /// Leaves a gap on the stack if that puts the next value at this offset, which shows that it is over-aligned.
    pub fn align_to(&mut self, offset: u64) {
        if self.integers == ARGUMENT_REGISTERS && self.stack.next_multiple_of(2 * self.symbols.address_size) == offset {
            self.stack = offset;
        }
    }

    fn integer(&mut self, offset: u64, size: u64) -> Part {
        let slot = if self.integers < ARGUMENT_REGISTERS {
            self.integers += 1;
            Slot::Register(A0 + self.integers - 1)
        } else {
            self.stack += self.symbols.address_size;
            Slot::Stack(self.stack - self.symbols.address_size)
        };
        Part { offset, size, slot }
    }

    /// `None` if it is larger than two registers.
    fn in_integers(&mut self, ty: &Type) -> Result<Option<Vec<Part>>> {
        let (xlen, size) = (self.symbols.address_size, ty.fixed_size().ok_or_else(|| unpassable(ty))?);
        if size > 2 * xlen {
            return Ok(None);
        }
        if self.integers == ARGUMENT_REGISTERS && size > 0 {
            self.stack = self.stack.next_multiple_of(self.symbols.align_of(ty)?.clamp(xlen, 2 * xlen));
        }
        Ok(Some((0..size).step_by(xlen as usize).map(|offset| self.integer(offset, xlen.min(size - offset))).collect()))
    }

    /// `None` if it does not suit float registers, or too few are left.
    fn in_floats(&mut self, ty: &Type) -> Result<Option<Vec<Part>>> {
        let Some(flat) = self.symbols.flatten(ty)? else { return Ok(None) };
        let (xlen, flen) = (self.symbols.address_size, self.symbols.float_abi_size);
        let floats = flat.leaves.iter().filter(|leaf| leaf.is_float).count() as u16;
        let integers = flat.leaves.len() as u16 - floats;
        let fits = flat.leaves.iter().all(|leaf| leaf.size <= if leaf.is_float { flen } else { xlen });
        if !fits || self.floats + floats > ARGUMENT_REGISTERS || self.integers + integers > ARGUMENT_REGISTERS {
            return Ok(None);
        }
        let part = |Leaf { offset, size, declared_size, is_float }| match is_float {
            false if self.is_gcc => self.integer(offset, size),
            // Clang passes a bit-field as its declared type, and may then take a float that lies within that from there.
            false => self.integer(offset, declared_size.min(xlen).max(size)),
            true => {
                self.floats += 1;
                Part { offset, size, slot: Slot::Register(register::F0 + A0 + self.floats - 1) }
            }
        };
        Ok(Some(flat.leaves.into_iter().map(part).collect()))
    }

    /// `None` if no aligned run of registers is left. Each field of a tuple starts a register group.
    fn in_vectors(&mut self, ty: &Type, is_mask: bool) -> Result<Option<Vec<Part>>> {
        let vlenb = self.vlenb.filter(|&vlenb| vlenb > 0).ok_or_else(|| unpassable(ty))?;
        let (field, fields) = match &ty.kind {
            Kind::Array { element, count: Count(Length::Fixed(fields)) } if element.is_scalable() => {
                (&**element, *fields)
            }
            _ => (ty, 1),
        };
        let size = field.size_at(vlenb).ok_or_else(|| unpassable(ty))?;
        let group = size.div_ceil(vlenb).max(1);
        let count = group.checked_mul(fields).filter(|&count| count <= 8).ok_or_else(|| unpassable(ty))?;
        let run = |first: u64| ((1 << count) - 1) << first;
        let starts = VECTOR_REGISTERS.step_by(group as usize).filter(|first| first + count <= VECTOR_REGISTERS.end);
        let Some(first) = is_mask.then_some(0).into_iter().chain(starts).find(|&first| self.vectors & run(first) == 0)
        else {
            return Ok(None);
        };
        self.vectors |= run(first);
        let slot = |index| Slot::Register(register::V0 + (first + index * group) as u16);
        Ok(Some((0..fields).map(|index| Part { offset: index * size, size, slot: slot(index) }).collect()))
    }
}

fn unpassable(ty: &Type) -> Error {
    Error::Value(format!("a `{}` cannot be passed to or from a launch", ty.name))
}
