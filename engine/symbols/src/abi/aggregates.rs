//! Answers what the calling convention asks about a struct: its alignment, whether it can be copied as bytes, and
//! whether float registers can hold it. This module does not know which registers are free.

use crate::base::error::Result;
use crate::types::model::{ArrayForm, Count, Kind, Length, Type, check_depth};
use crate::types::reader::Types;

/// No compiler aligns a type more than this. The limit keeps a damaged file from asking for a great amount of stack.
const MAX_ALIGN: u64 = 1 << 16;
/// A scalar is aligned to its size, up to that of a `long double`.
const MAX_SCALAR_ALIGN: u64 = 16;
/// The psABI passes a struct in float registers only if it has at most this many scalars.
const MAX_LEAVES: usize = 2;

/// Returns the alignment that a value of the type needs.
pub(crate) fn align_of(types: &Types, ty: &Type) -> Result<u64> {
    Ok(nested_align(types, ty, 0)?.min(MAX_ALIGN).next_power_of_two())
}

fn nested_align(types: &Types, ty: &Type, depth: usize) -> Result<u64> {
    check_depth(depth)?;
    let natural = match &ty.kind {
        Kind::Array { .. } if ty.form == ArrayForm::Vector => ty.fixed_size().unwrap_or(1),
        Kind::Array { element, .. } => nested_align(types, element, depth + 1)?,
        Kind::Record { members, .. } => {
            let mut strictest = 1;
            for member in members.iter() {
                let align = nested_align(types, &*types.of_member(member)?, depth + 1)?;
                strictest = align.max(member.declared_align).max(strictest);
            }
            strictest
        }
        _ => ty.fixed_size().unwrap_or(1).clamp(1, MAX_SCALAR_ALIGN),
    };
    Ok(natural.max(ty.declared_align))
}

/// Tells whether a value, or some part of it, cannot be copied as bytes. `depth` counts the types around this one.
pub(super) fn needs_address(types: &Types, ty: &Type, depth: usize) -> Result<bool> {
    check_depth(depth)?;
    match &ty.kind {
        Kind::Array { element, .. } => needs_address(types, element, depth + 1),
        Kind::Record { by_reference: true, .. } => Ok(true),
        Kind::Record { members, .. } => {
            for member in members.iter() {
                if needs_address(types, &*types.of_member(member)?, depth + 1)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        _ => Ok(false),
    }
}

/// A scalar within a value.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub offset: u64,
    pub size: u64,
    /// This is the size of the scalar's type, which for a bit-field may be more than `size`.
    pub declared_size: u64,
    pub is_float: bool,
}

/// A value that the psABI has flattened into at most two scalars, of which at least one is a float.
#[derive(Default)]
pub(super) struct Flattened {
    leaves: Vec<Leaf>,
    /// The value has an empty union, or an array of empty structs. The psABI ignores those, but GCC does not.
    has_empty_member: bool,
    /// The value has an array of no elements, which GCC ignores only in C++.
    has_empty_array: bool,
}

impl Flattened {
    /// Flattens a type, or gives `None` if float registers cannot hold it.
    pub fn of(types: &Types, ty: &Type) -> Result<Option<Self>> {
        let mut flattened = Self::default();
        let is_flat = flattened.add(types, ty, 0, 0)? && flattened.leaves.iter().any(|leaf| leaf.is_float);
        Ok(is_flat.then_some(flattened))
    }

    pub fn leaves(&self) -> &[Leaf] {
        &self.leaves
    }

    /// Tells whether a compiler departs from the psABI, and passes this value of `size` bytes in integer registers.
    pub fn is_refused_by(&self, producer: &str, size: u64) -> bool {
        let is_one_float = matches!(self.leaves[..], [only] if only.size == size);
        let has_obstacle = self.has_empty_member || (self.has_empty_array && !producer.starts_with("GNU C++"));
        producer.starts_with("GNU") && has_obstacle && !is_one_float
    }

    /// Adds the scalars of a part at `offset`. It gives `false` as soon as the value turns out not to be flat.
    fn add(&mut self, types: &Types, ty: &Type, offset: u64, depth: usize) -> Result<bool> {
        check_depth(depth)?;
        let is_flat = match &ty.kind {
            Kind::Record { is_union, .. } => self.add_record(types, ty, *is_union, offset, depth)?,
            Kind::Array { element, count: Count(Length::Fixed(count)) } if ty.form == ArrayForm::Plain => {
                self.add_array(types, element, *count, offset, depth)?
            }
            // Clang and GCC count no pointer as an integer here.
            Kind::Pointer { .. } => false,
            _ if let Some(dtype) = ty.dtype() => {
                let size = dtype.size() as u64;
                self.leaves.push(Leaf { offset, size, declared_size: size, is_float: dtype.is_float() });
                true
            }
            _ => false,
        };
        Ok(is_flat && self.leaves.len() <= MAX_LEAVES)
    }

    fn add_record(&mut self, types: &Types, record: &Type, is_union: bool, offset: u64, depth: usize) -> Result<bool> {
        let leaves_before = self.leaves.len();
        for member in record.members() {
            let ty = types.of_member(member)?;
            let offset = offset.wrapping_add(member.offset);
            if let Some(field) = member.bit_field {
                let declared_size = ty.fixed_size().unwrap_or(0);
                self.leaves.push(Leaf { offset, size: field.size() as u64, declared_size, is_float: false });
            } else if !self.add(types, &ty, offset, depth + 1)? {
                return Ok(false);
            }
        }
        self.has_empty_member |= is_union;
        // Only a union that holds nothing can be flattened.
        Ok(!is_union || self.leaves.len() == leaves_before)
    }

    fn add_array(&mut self, types: &Types, element: &Type, count: u64, offset: u64, depth: usize) -> Result<bool> {
        if count == 0 {
            self.has_empty_array = true;
            return Ok(true);
        }
        let leaves_before = self.leaves.len();
        let size = element.fixed_size().unwrap_or(0);
        // One element past the limit is enough to tell that there are too many.
        for index in 0..count.min(MAX_LEAVES as u64 + 1) {
            if !self.add(types, element, offset.wrapping_add(index.wrapping_mul(size)), depth + 1)? {
                return Ok(false);
            }
        }
        self.has_empty_member |= size == 0;
        // In C++, empty elements take room, and then they are not ignored.
        Ok(size == 0 || self.leaves.len() > leaves_before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{named_type, object};

    #[test]
    fn only_a_struct_of_at_most_two_scalars_with_a_float_is_flattened() {
        let object = object("abi.elf");
        let leaves = |name| {
            let flattened = Flattened::of(object.types(), &named_type(&object, name)).unwrap()?;
            Some(flattened.leaves().iter().map(|leaf| (leaf.offset, leaf.size, leaf.is_float)).collect::<Vec<_>>())
        };
        assert_eq!(leaves("Mixed"), Some(vec![(0, 4, true), (4, 4, false)]));
        assert_eq!(leaves("Pair"), Some(vec![(0, 8, true), (8, 8, true)]));
        assert_eq!(leaves("Odd"), None);
    }

    #[test]
    fn a_struct_is_aligned_as_its_strictest_member() {
        let object = object("abi.elf");
        assert_eq!(align_of(object.types(), &named_type(&object, "Odd")), Ok(2));
        assert_eq!(align_of(object.types(), &named_type(&object, "Large")), Ok(8));
    }

    #[test]
    fn a_class_with_a_virtual_base_goes_by_its_address() {
        let object = object("classes.elf");
        assert_eq!(needs_address(object.types(), &named_type(&object, "Both"), 0), Ok(true));
        assert_eq!(needs_address(object.types(), &named_type(&object, "Matrix"), 0), Ok(false));
    }
}
