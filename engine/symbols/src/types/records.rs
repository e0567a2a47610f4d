//! Reads the definition of a struct, a class or a union. It leaves the types of the members unread.

use std::rc::Rc;

use gimli::AttributeValue;

use super::model::{Kind, MAX_DEPTH, Member, MemberType, VirtualBase};
use crate::base::error::Result;
use crate::base::spelling::stem;
use crate::dwarf::entry::{Die, Entry, UnitId, constant, unsigned};
use crate::dwarf::location::place::BitField;
use crate::dwarf::units::Units;

/// `DW_AT_defaulted` has this value for a function that is `= default` where it is declared.
const DEFAULTED_IN_CLASS: u64 = 1;

pub(super) fn read(units: &Units, die: Die, entry: &Entry) -> Result<Kind> {
    let children = units.children(die)?;
    Ok(Kind::Record {
        size: unsigned(entry, gimli::DW_AT_byte_size).unwrap_or(0),
        members: children.iter().filter_map(|child| member(units, die.unit, child)).collect(),
        is_union: entry.tag() == gimli::DW_TAG_union_type,
        by_reference: passes_by_reference(units, die, entry, &children),
    })
}

/// Reads one child of a record. The result is `None` for one that takes no room, such as a method or a static member.
fn member(units: &Units, unit: UnitId, entry: &Entry) -> Option<Member> {
    if !matches!(entry.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
        || entry.has_attr(gimli::DW_AT_declaration)
    {
        return None;
    }
    let location = entry.attr(gimli::DW_AT_data_member_location);
    let mut offset = location.and_then(gimli::Attribute::udata_value).unwrap_or(0);
    let mut bit_field = None;
    if let Some(width) = unsigned(entry, gimli::DW_AT_bit_size) {
        if !(1..=64).contains(&width) {
            return None;
        }
        let first_bit = first_bit(entry, offset, width)?;
        offset = first_bit / 8;
        bit_field = Some(BitField { first: (first_bit % 8) as u8, width: width as u8 });
    }
    Some(Member {
        name: units.name_of(unit, entry).map(Rc::from),
        ty: MemberType::Unread(Die::of(unit, entry)),
        offset,
        virtual_base: location.and_then(gimli::Attribute::exprloc_value).map(|code| VirtualBase { unit, code }),
        bit_field,
        declared_align: unsigned(entry, gimli::DW_AT_alignment).unwrap_or(1),
    })
}

/// Returns the position of a bit-field's lowest bit, counted from the start of its record.
fn first_bit(entry: &Entry, offset: u64, width: u64) -> Option<u64> {
    if let Some(first) = unsigned(entry, gimli::DW_AT_data_bit_offset) {
        return Some(first);
    }
    // Before DWARF 5, the position counts down from the top of a storage unit that starts at `offset`.
    let top = offset.wrapping_add(unsigned(entry, gimli::DW_AT_byte_size)?).wrapping_mul(8);
    let from_top = constant(&entry.attr_value(gimli::DW_AT_bit_offset)?)?;
    Some(top.wrapping_sub(from_top).wrapping_sub(width))
}

/// Tells whether C++ forbids copying a record as bytes, so that a call passes its address.
///
/// Clang says so directly. With GCC, the signs are a virtual function, a destructor or a copying constructor that the
/// user wrote, or that every copying constructor is deleted.
fn passes_by_reference(units: &Units, die: Die, record: &Entry, children: &[Entry]) -> bool {
    if let Some(AttributeValue::CallingConvention(convention)) = record.attr_value(gimli::DW_AT_calling_convention) {
        return convention == gimli::DW_CC_pass_by_reference;
    }
    let is_destructor = |child: &Entry| units.name_of(die.unit, child).is_some_and(|name| name.starts_with('~'));
    let copying: Vec<_> = children.iter().filter(|child| is_copying_constructor(units, die, record, child)).collect();
    children.iter().any(|child| child.has_attr(gimli::DW_AT_virtuality))
        || children.iter().any(|child| is_user_provided(child) && is_destructor(child))
        || copying.iter().any(|constructor| is_user_provided(constructor))
        || (!copying.is_empty() && copying.iter().all(|constructor| constructor.has_attr(gimli::DW_AT_deleted)))
}

/// Tells whether a method has a body that the user wrote.
fn is_user_provided(method: &Entry) -> bool {
    let is_default = unsigned(method, gimli::DW_AT_defaulted) == Some(DEFAULTED_IN_CLASS);
    !is_default && !method.has_attr(gimli::DW_AT_artificial) && !method.has_attr(gimli::DW_AT_deleted)
}

/// Tells whether a child of a record is its copy or move constructor.
fn is_copying_constructor(units: &Units, die: Die, record: &Entry, child: &Entry) -> bool {
    if child.tag() != gimli::DW_TAG_subprogram {
        return false;
    }
    let (Some(name), Some(class)) = (units.name_of(die.unit, child), units.name_of(die.unit, record)) else {
        return false;
    };
    if name != stem(&class) {
        return false;
    }
    let parameters = units.children(Die::of(die.unit, child)).unwrap_or_default();
    let [_this, source] = &parameters[..] else { return false };
    // The parameter's type must lead to the record through references and qualifiers, and not through a pointer.
    let inner = |outer: &Die| units.type_die(outer.unit, &units.entry(*outer).ok()?);
    let mut chain = std::iter::successors(units.type_die(die.unit, source), inner).take(MAX_DEPTH);
    chain.find(|&link| link == die || units.has_tag(link, gimli::DW_TAG_pointer_type)) == Some(die)
}

#[cfg(test)]
mod tests {
    use crate::testing::{named_type, object};

    #[test]
    fn bit_fields_are_packed_from_the_lowest_bit() {
        // The source declares fields of 3, 5, 1 and 40 bits.
        let bits = named_type(&object("values.elf"), "Bits");
        let fields: Vec<_> = bits.members().iter().map(|member| (member.offset, member.bit_field.unwrap())).collect();
        let fields: Vec<_> =
            fields.iter().map(|(offset, field)| (8 * offset + u64::from(field.first), field.width)).collect();
        assert_eq!(fields, [(0, 3), (3, 5), (8, 1), (9, 40)]);
    }

    #[test]
    fn static_members_and_methods_take_no_room() {
        let both = named_type(&object("classes.elf"), "Both");
        let names: Vec<_> = both.members().iter().map(|member| member.name.as_deref()).collect();
        assert_eq!(names, [None, None, Some("own"), Some("alias")]);
    }
}
