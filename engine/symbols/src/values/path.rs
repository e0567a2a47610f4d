//! Names the part of a variable that is at an address, as in `[2].rows[0]`. It is told which variable that is.

use super::accessor::{Accessor, OpenContainer};
use super::value::Value;
use crate::types::model::{Kind, MAX_DEPTH, Type};

/// Returns the indices and members that lead from a variable to the part of type `wanted` at an address in it. With no
/// type wanted, they lead to a scalar. If the variable is an array, the flat index of the element comes with them.
/// The result is `None` if the address is outside the variable.
pub(crate) fn path_to(
    accessor: &mut Accessor,
    open: OpenContainer,
    variable: &Value,
    address: u64,
    wanted: Option<&Type>,
) -> Option<(String, Option<u64>)> {
    let offset_in_variable = offset_in(accessor, variable, address)?;
    let mut part = variable.clone();
    let mut path = String::new();
    let mut flat_index = None;
    let mut is_in_member = false;
    for _ in 0..MAX_DEPTH {
        let offset = address - part.place.address()?;
        let has_arrived = match wanted {
            None => part.ty.dtype().is_some(),
            // A `void *` to the start of a variable points at all of it.
            Some(wanted) if matches!(wanted.kind, Kind::Void) && offset_in_variable == 0 => offset == 0,
            Some(wanted) => offset == 0 && part.ty.plain == wanted.plain,
        };
        if has_arrived {
            break;
        }
        if part.ty.plain.starts_with("std::array<") {
            part = open(accessor, &part).ok()?;
        }
        if let Kind::Array { element, .. } = &part.ty.kind {
            let size = accessor.size_of(element).ok()?.max(1);
            if !is_in_member {
                flat_index = Some(offset_in_variable / size);
            }
            path += &format!("[{}]", offset / size);
            part = accessor.element(&part, offset / size).ok()?;
            continue;
        }
        // The standard library's own members would only be noise.
        let members = if part.ty.plain.starts_with("std::") { Vec::new() } else { accessor.members(&part).ok()? };
        let Some((name, member)) =
            members.into_iter().find(|(_, member)| offset_in(accessor, member, address).is_some())
        else {
            if offset > 0 {
                path += &format!("+{offset}");
            }
            break;
        };
        path += &format!(".{name}");
        part = member;
        is_in_member = true;
    }
    Some((path, flat_index))
}

/// Returns the offset of an address within a value, if the value holds it.
fn offset_in(accessor: &mut Accessor, value: &Value, address: u64) -> Option<u64> {
    let size = accessor.size_of(&value.ty).ok()?;
    address.checked_sub(value.place.address()?).filter(|&offset| offset < size)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dwarf::location::place::Place;
    use crate::testing::{FakeFrame, named_type, object};
    use crate::types::model::Length;

    #[test]
    fn a_path_goes_down_to_the_type_that_is_wanted() {
        // The struct is `{ long first; double middle[2]; struct Small { short a; char b; int c; } last; }`.
        let (object, frame) = (object("calls.elf"), &mut FakeFrame::at(0));
        let variable =
            Value { ty: Type::array(named_type(&object, "Large"), Length::Fixed(2)), place: Place::memory(1000) };
        let mut accessor = Accessor::new(&object, frame);
        let mut path =
            |address, wanted| path_to(&mut accessor, |_, value| Ok(value.clone()), &variable, address, wanted);
        let small = named_type(&object, "Small");
        assert_eq!(path(1048, None), Some(("[1].middle[1]".into(), Some(1))));
        assert_eq!(path(1024, None), Some(("[0].last.a".into(), Some(0))));
        assert_eq!(path(1024, Some(&small)), Some(("[0].last".into(), Some(0))));
        assert_eq!(path(1027, None), Some(("[0].last+3".into(), Some(0))));
        assert_eq!(path(1064, None), None);
    }
}
