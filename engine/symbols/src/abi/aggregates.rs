//! What the calling convention asks about a struct: its alignment, whether it can be copied, and whether float
//! registers can hold it.

use crate::types::{ArrayForm, Count, Length, MAX_DEPTH, too_deep};
use crate::{Kind, Result, Symbols, Type};

/// More than any compiler gives, so that damaged debug information asks for no great amount of stack.
const MAX_ALIGN: u64 = 1 << 16;

/// A scalar within a value.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub offset: u64,
    pub size: u64,
    /// That of its type, which for a bit-field may be more.
    pub declared_size: u64,
    pub is_float: bool,
}

/// A value as at most two scalars.
#[derive(Default)]
pub(super) struct Flat {
    pub leaves: Vec<Leaf>,
    /// Whether it has an empty union, or an array of empty structs. The psABI ignores them, but GCC does not.
    has_empty_member: bool,
    /// Whether it has an array of no elements, which GCC ignores only in C++.
    has_empty_array: bool,
}

impl Flat {
    /// Whether this compiler departs from the psABI, and passes a value of this size in integer registers.
    pub fn is_refused_by(&self, producer: &str, size: u64) -> bool {
        let is_one_float = matches!(self.leaves[..], [only] if only.size == size);
        let has_obstacle = self.has_empty_member || (self.has_empty_array && !producer.starts_with("GNU C++"));
        producer.starts_with("GNU") && has_obstacle && !is_one_float
    }
}

impl Symbols {
    /// The alignment that a value of the type needs.
    pub fn align_of(&self, ty: &Type) -> Result<u64> {
        Ok(self.align_within(ty, 0)?.min(MAX_ALIGN).next_power_of_two())
    }

    fn align_within(&self, ty: &Type, depth: usize) -> Result<u64> {
        let natural = match &ty.kind {
            _ if depth > MAX_DEPTH => return Err(too_deep()),
            Kind::Array { .. } if ty.form == ArrayForm::Vector => ty.fixed_size().unwrap_or(1),
            Kind::Array { element, .. } => self.align_within(element, depth + 1)?,
            Kind::Record { .. } => self.own_members(ty)?.iter().try_fold(1, |most: u64, member| {
                self.align_within(&member.ty, depth + 1).map(|align| most.max(align).max(member.align))
            })?,
            _ => ty.fixed_size().unwrap_or(1).clamp(1, 16),
        };
        Ok(natural.max(ty.declared_align))
    }

    /// Whether it, or a part of it, cannot be copied as bytes.
    pub(super) fn needs_address(&self, ty: &Type, depth: usize) -> Result<bool> {
        match &ty.kind {
            _ if depth > MAX_DEPTH => Err(too_deep()),
            Kind::Array { element, .. } => self.needs_address(element, depth + 1),
            Kind::Record { by_reference, .. } => self
                .own_members(ty)?
                .iter()
                .try_fold(*by_reference, |needs, member| Ok(needs || self.needs_address(&member.ty, depth + 1)?)),
            _ => Ok(false),
        }
    }

    /// `None` unless it is a scalar, or a struct of at most two, of which one is a float.
    pub(super) fn flatten(&self, ty: &Type) -> Result<Option<Flat>> {
        let mut flat = Flat::default();
        let is_flat = self.add_leaves(ty, 0, 0, &mut flat)? && flat.leaves.iter().any(|leaf| leaf.is_float);
        Ok(is_flat.then_some(flat))
    }

    /// Gives `false` as soon as the value turns out not to be flat.
    fn add_leaves(&self, ty: &Type, offset: u64, depth: usize, flat: &mut Flat) -> Result<bool> {
        let before = flat.leaves.len();
        match &ty.kind {
            _ if depth > MAX_DEPTH => return Err(too_deep()),
            Kind::Record { is_union, .. } => {
                for member in self.own_members(ty)? {
                    let offset = offset.wrapping_add(member.offset);
                    if let Some((first, width)) = member.bits {
                        let (size, declared_size) =
                            (u64::from(first + width).div_ceil(8), member.ty.fixed_size().unwrap_or(0));
                        flat.leaves.push(Leaf { offset, size, declared_size, is_float: false });
                    } else if !self.add_leaves(&member.ty, offset, depth + 1, flat)? {
                        return Ok(false);
                    }
                }
                if *is_union && flat.leaves.len() > before {
                    return Ok(false);
                }
                flat.has_empty_member |= *is_union;
            }
            Kind::Array { .. } if ty.form != ArrayForm::Plain => return Ok(false),
            Kind::Array { count: Count(Length::Fixed(0)), .. } => flat.has_empty_array = true,
            Kind::Array { element, count: Count(Length::Fixed(count)) } => {
                let size = element.fixed_size().unwrap_or(0);
                // A third element is enough to tell that there are too many.
                for index in 0..(*count).min(3) {
                    if !self.add_leaves(element, offset.wrapping_add(index.wrapping_mul(size)), depth + 1, flat)? {
                        return Ok(false);
                    }
                }
                // In C++, empty elements take room, and then they are not ignored.
                if flat.leaves.len() == before && size > 0 {
                    return Ok(false);
                }
                flat.has_empty_member |= size == 0;
            }
            // Clang and GCC count no pointer as an integer here.
            Kind::Pointer { .. } => return Ok(false),
            _ => match ty.dtype() {
                Some(dtype) => {
                    let size = dtype.size() as u64;
                    flat.leaves.push(Leaf { offset, size, declared_size: size, is_float: dtype.is_float() });
                }
                None => return Ok(false),
            },
        }
        Ok(flat.leaves.len() <= 2)
    }
}
