//! Hands out the argument registers and the stack to one value after another. It is told which class each value has.

use std::ops::Range;

use super::aggregates::{self, Flattened, Leaf};
use super::passing::{Part, Passing, Slot};
use crate::base::context::register;
use crate::base::error::{Error, Result};
use crate::types::model::{Count, Kind, Length, Type};
use crate::types::reader::Types;

/// There are this many argument registers for integers, and as many for floats.
const ARGUMENT_REGISTERS: u16 = 8;
/// The first argument register, `a0` or `fa0`, has this number in its register file.
const FIRST_ARGUMENT: u16 = 10;
/// These vector registers take the vectors, and each mask but the first, which has `v0`.
const VECTOR_REGISTERS: Range<u64> = 8..24;
/// A vector or a tuple fills at most this many registers.
const MAX_VECTOR_REGISTERS: u64 = 8;

/// The class of a value says which registers it goes in while there is room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// The value goes in float registers if it suits them, and otherwise as [`Class::Integer`] does.
    Float,
    Integer,
    Vector,
    Mask,
}

/// The facts about a program and its machine that the convention depends on. The sizes are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Platform {
    pub xlen: u64,
    /// Floats up to this size go in float registers.
    pub flen: u64,
    pub vlenb: Option<u64>,
    pub is_gcc: bool,
}

pub(super) struct Allocator<'a> {
    types: &'a Types,
    platform: Platform,
    integers_used: u16,
    floats_used: u16,
    /// This has a bit for each vector register that is taken.
    vectors_used: u64,
    stack_size: u64,
}

impl<'a> Allocator<'a> {
    pub fn new(types: &'a Types, platform: Platform) -> Self {
        Self { types, platform, integers_used: 0, floats_used: 0, vectors_used: 0, stack_size: 0 }
    }

    pub fn stack_size(&self) -> u64 {
        self.stack_size
    }

    /// Takes the slots for the next value.
    pub fn pass(&mut self, ty: &Type, class: Class) -> Result<Passing> {
        let parts = match class {
            _ if matches!(ty.kind, Kind::Void) => Some(Vec::new()),
            Class::Vector | Class::Mask => self.in_vectors(ty, class == Class::Mask)?,
            _ if aggregates::needs_address(self.types, ty, 0)? => None,
            Class::Float if let Some(parts) = self.in_floats(ty)? => Some(parts),
            Class::Float | Class::Integer => self.in_integers(ty)?,
        };
        Ok(match parts {
            Some(parts) => Passing { parts, by_reference: false },
            None => self.pass_by_reference(),
        })
    }

    /// Takes the slot for the address of the next value.
    pub fn pass_by_reference(&mut self) -> Passing {
        Passing { parts: vec![self.next_integer(0, self.platform.xlen)], by_reference: true }
    }

    /// Leaves a gap on the stack if that puts the next value at `offset`, which shows that the value is over-aligned.
    pub fn align_to(&mut self, offset: u64) {
        if self.integers_used == ARGUMENT_REGISTERS
            && self.stack_size.next_multiple_of(2 * self.platform.xlen) == offset
        {
            self.stack_size = offset;
        }
    }

    /// Takes the next integer register, or else the next word of the stack.
    fn next_integer(&mut self, offset: u64, size: u64) -> Part {
        let slot;
        if self.integers_used < ARGUMENT_REGISTERS {
            slot = Slot::Register(FIRST_ARGUMENT + self.integers_used);
            self.integers_used += 1;
        } else {
            slot = Slot::Stack(self.stack_size);
            self.stack_size += self.platform.xlen;
        }
        Part { offset, size, slot }
    }

    fn next_float(&mut self, offset: u64, size: u64) -> Part {
        let slot = Slot::Register(register::F0 + FIRST_ARGUMENT + self.floats_used);
        self.floats_used += 1;
        Part { offset, size, slot }
    }

    /// Passes a value in words. The result is `None` if it is larger than two of them.
    fn in_integers(&mut self, ty: &Type) -> Result<Option<Vec<Part>>> {
        let xlen = self.platform.xlen;
        let size = ty.fixed_size().ok_or_else(|| unpassable(ty))?;
        if size > 2 * xlen {
            return Ok(None);
        }
        if self.integers_used == ARGUMENT_REGISTERS && size > 0 {
            let align = aggregates::align_of(self.types, ty)?.clamp(xlen, 2 * xlen);
            self.stack_size = self.stack_size.next_multiple_of(align);
        }
        let offsets = (0..size).step_by(xlen as usize);
        Ok(Some(offsets.map(|offset| self.next_integer(offset, xlen.min(size - offset))).collect()))
    }

    /// Passes each scalar of a value in a register. The result is `None` if the value does not suit float registers, or
    /// too few registers are left.
    fn in_floats(&mut self, ty: &Type) -> Result<Option<Vec<Part>>> {
        let Some(flattened) = Flattened::of(self.types, ty)? else { return Ok(None) };
        let Platform { xlen, flen, is_gcc, .. } = self.platform;
        let leaves = flattened.leaves();
        let floats = leaves.iter().filter(|leaf| leaf.is_float).count() as u16;
        let integers = leaves.len() as u16 - floats;
        let fits = leaves.iter().all(|leaf| leaf.size <= if leaf.is_float { flen } else { xlen });
        if !fits || self.floats_used + floats > ARGUMENT_REGISTERS || self.integers_used + integers > ARGUMENT_REGISTERS
        {
            return Ok(None);
        }
        let pass = |&Leaf { offset, size, declared_size, is_float }| {
            if is_float {
                self.next_float(offset, size)
            } else if is_gcc {
                self.next_integer(offset, size)
            } else {
                // Clang passes a bit-field as its declared type, and may read a float that those bytes cover from
                // there.
                self.next_integer(offset, declared_size.min(xlen).max(size))
            }
        };
        Ok(Some(leaves.iter().map(pass).collect()))
    }

    /// Passes a vector, a mask or a tuple, each of whose fields starts a register group. The result is `None` if no
    /// aligned run of registers is left.
    fn in_vectors(&mut self, ty: &Type, is_mask: bool) -> Result<Option<Vec<Part>>> {
        let vlenb = self.platform.vlenb.filter(|&vlenb| vlenb > 0).ok_or_else(|| unpassable(ty))?;
        let (field, fields) = match &ty.kind {
            Kind::Array { element, count: Count(Length::Fixed(fields)) } if element.is_scalable() => {
                (&**element, *fields)
            }
            _ => (ty, 1),
        };
        let size = field.size_at(vlenb).ok_or_else(|| unpassable(ty))?;
        let group = size.div_ceil(vlenb).max(1);
        let count =
            group.checked_mul(fields).filter(|&count| count <= MAX_VECTOR_REGISTERS).ok_or_else(|| unpassable(ty))?;
        let registers_from = |first: u64| ((1 << count) - 1) << first;
        let aligned = VECTOR_REGISTERS.step_by(group as usize).filter(|first| first + count <= VECTOR_REGISTERS.end);
        let mut candidates = is_mask.then_some(0).into_iter().chain(aligned);
        let Some(first) = candidates.find(|&first| self.vectors_used & registers_from(first) == 0) else {
            return Ok(None);
        };
        self.vectors_used |= registers_from(first);
        let part = |index| Part {
            offset: index * size,
            size,
            slot: Slot::Register(register::V0 + (first + index * group) as u16),
        };
        Ok(Some((0..fields).map(part).collect()))
    }
}

fn unpassable(ty: &Type) -> Error {
    Error::Value(format!("a `{}` cannot be passed to or from a launch", ty.name))
}

#[cfg(test)]
mod tests {
    use kscript_tensor::DType;

    use super::*;
    use crate::testing::object;

    #[test]
    fn vectors_take_the_first_free_aligned_group() {
        // A group of two must start at an even register, which leaves v9 for a later vector.
        let object = object("abi.elf");
        let mut allocator =
            Allocator::new(object.types(), Platform { xlen: 8, flen: 8, vlenb: Some(16), is_gcc: false });
        let vector = |lmul: u64| Type::array(Type::number(DType::I32), Length::Lanes(2 * lmul));
        let mask = Type::new("mask", Kind::Mask(Count(Length::Lanes(8))));
        let mut slot = |ty: &Type, class| allocator.pass(ty, class).unwrap().parts[0].slot;
        let v = |number| Slot::Register(register::V0 + number);
        assert_eq!([1, 2, 1].map(|lmul| slot(&vector(lmul), Class::Vector)), [v(8), v(10), v(9)]);
        assert_eq!([slot(&mask, Class::Mask), slot(&mask, Class::Mask)], [v(0), v(12)]);
        assert_eq!(slot(&vector(8), Class::Vector), v(16));
        assert!(allocator.pass(&vector(8), Class::Vector).unwrap().by_reference);
    }
}
