//! Says what a type has at a byte offset. It goes by the type alone, and so needs no frame.

use std::rc::Rc;

use kscript_tensor::DType;

use super::layout;
use super::model::{Kind, MAX_DEPTH, Sharing, Type};
use super::reader::Types;
use super::standard_library::is_atomic;

/// One of the nested types that hold a byte.
struct Holder {
    ty: Rc<Type>,
    /// The byte lies this far into the type.
    offset: u64,
}

/// Yields the types that hold the byte at an offset, outermost first. In a union, the first member that reaches it
/// counts.
fn holders(types: &Types, ty: &Rc<Type>, offset: u64) -> impl Iterator<Item = Holder> {
    let inner = |outer: &Holder| match &outer.ty.kind {
        Kind::Array { element, .. } => {
            Some(Holder { ty: element.clone(), offset: outer.offset.checked_rem(element.fixed_size()?)? })
        }
        Kind::Record { .. } => {
            let fields = layout::fields(types, &outer.ty).ok()?;
            fields.into_iter().filter(|field| field.route.bit_field.is_none()).find_map(|field| {
                let offset = outer.offset.checked_sub(field.route.offset)?;
                (offset < field.ty.fixed_size()?).then_some(Holder { ty: field.ty, offset })
            })
        }
        _ => None,
    };
    std::iter::successors(Some(Holder { ty: ty.clone(), offset }), inner).take(MAX_DEPTH)
}

/// Returns the offset and the dtype of the number that holds a byte. A pointer does not count as a number.
pub(crate) fn number_at(types: &Types, ty: &Rc<Type>, offset: u64) -> Option<(u64, DType)> {
    let innermost = holders(types, ty, offset).last().filter(|holder| holder.ty.pointee().is_none())?;
    Some((offset - innermost.offset, innermost.ty.dtype()?))
}

/// Returns the strongest sharing among the types that hold a byte.
pub(crate) fn sharing_at(types: &Types, ty: &Rc<Type>, offset: u64) -> Sharing {
    let sharing = |holder: Holder| if is_atomic(&holder.ty) { Sharing::Atomic } else { holder.ty.sharing };
    holders(types, ty, offset).map(sharing).max().unwrap_or_default()
}

/// Tells whether a fully initialised value may still have undefined bits in a byte: in padding, a bit-field or a union.
pub(crate) fn may_be_padding(types: &Types, ty: &Rc<Type>, offset: u64) -> bool {
    let holders: Vec<_> = holders(types, ty, offset).collect();
    let is_in_no_member = holders.last().is_some_and(|holder| matches!(holder.ty.kind, Kind::Record { .. }));
    is_in_no_member || holders.iter().any(|holder| matches!(holder.ty.kind, Kind::Record { is_union: true, .. }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{named_type, object};

    #[test]
    fn a_byte_leads_to_the_number_around_it() {
        // The struct is `{ long first; double middle[2]; struct { short a; char b; int c; } last; }`.
        let object = object("calls.elf");
        let large = named_type(&object, "Large");
        assert_eq!(number_at(object.types(), &large, 19), Some((16, DType::F64)));
        assert_eq!(number_at(object.types(), &large, 25), Some((24, DType::I16)));
        let padding: Vec<_> = (0..32).filter(|&offset| may_be_padding(object.types(), &large, offset)).collect();
        assert_eq!(padding, [27]);
    }
}
