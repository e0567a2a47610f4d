//! Reads a [`Type`] from its entry.

use std::rc::Rc;

use gimli::AttributeValue;

use crate::symbols::{Die, Entry, constant, number};
use crate::types::{Count, Lazy, Length, MAX_DEPTH, Member, too_deep};
use crate::{DType, Kind, Result, Symbols, Type};

impl Symbols {
    /// The type of a variable or a member, or the type that a function returns.
    pub(crate) fn type_of(&self, die: Die) -> Result<Rc<Type>> {
        self.inner_type(die.unit, &self.entry(die)?, 0)
    }

    fn inner_type(&self, unit: usize, entry: &Entry, depth: usize) -> Result<Rc<Type>> {
        self.type_die(unit, entry)
            .map_or_else(|| Ok(Type::new("void", Kind::Void)), |die| self.read_type(die, depth + 1))
    }

    pub(crate) fn read_type(&self, die: Die, depth: usize) -> Result<Rc<Type>> {
        if let Some(known) = self.types.borrow().get(&die) {
            return Ok(known.clone());
        }
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let ty = self.read_new_type(die, &self.entry(die)?, depth)?;
        self.types.borrow_mut().insert(die, ty.clone());
        Ok(ty)
    }

    fn read_new_type(&self, die: Die, entry: &Entry, depth: usize) -> Result<Rc<Type>> {
        let inner = || self.inner_type(die.unit, entry, depth);
        let name = self.name_of(die.unit, entry);
        let size = number(entry, gimli::DW_AT_byte_size).unwrap_or(0);
        let named = |kind| Type::new(name.as_deref().unwrap_or("(anonymous)"), kind);
        let qualified = |word: &str| {
            let inner = inner()?;
            let name = if inner.name.ends_with('*') {
                format!("{}{word}", inner.name)
            } else {
                format!("{word} {}", inner.name)
            };
            Ok(Type::new(name, inner.kind.clone()))
        };
        Ok(match entry.tag() {
            gimli::DW_TAG_base_type => named(base_kind(entry, name.as_deref(), size)),
            gimli::DW_TAG_typedef => {
                let inner = inner()?;
                named(name.as_deref().and_then(|name| vector_kind(name, &inner)).unwrap_or_else(|| inner.kind.clone()))
            }
            gimli::DW_TAG_const_type => return qualified("const"),
            gimli::DW_TAG_volatile_type => return qualified("volatile"),
            gimli::DW_TAG_restrict_type => return qualified("restrict"),
            gimli::DW_TAG_atomic_type => return qualified("_Atomic"),
            gimli::DW_TAG_pointer_type => self.pointer_to(inner()?, "*"),
            gimli::DW_TAG_reference_type => self.pointer_to(inner()?, "&"),
            gimli::DW_TAG_rvalue_reference_type => self.pointer_to(inner()?, "&&"),
            gimli::DW_TAG_subroutine_type => Type::new(format!("{} ()", inner()?.name), Kind::Function),
            gimli::DW_TAG_array_type => {
                let dimensions = self.children(die)?;
                if depth + dimensions.len() > MAX_DEPTH {
                    return Err(too_deep());
                }
                dimensions
                    .iter()
                    .rfold(inner()?, |element, dimension| Type::array(element, self.length(die.unit, dimension)))
            }
            gimli::DW_TAG_enumeration_type => {
                let dtype = inner()?.dtype().or(DType::integer(size, false)).unwrap_or(DType::U32);
                let variant = |child: &Entry| {
                    let value = constant(&child.attr_value(gimli::DW_AT_const_value)?)?;
                    Some((self.name_of(die.unit, child)?.into(), dtype.wrap(value)))
                };
                named(Kind::Enum { dtype, variants: self.children(die)?.iter().filter_map(variant).collect() })
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                let defined = name
                    .as_deref()
                    .filter(|_| entry.has_attr(gimli::DW_AT_declaration))
                    .and_then(|name| self.type_named(name, None));
                // In C the name may be that of a typedef which leads back to this very declaration.
                if let Some(other) =
                    defined.filter(|&other| self.entry(other).is_ok_and(|other| other.tag() == entry.tag()))
                {
                    return self.read_type(other, depth + 1);
                }
                let members = self.children(die)?.iter().filter_map(|child| self.member(die.unit, child)).collect();
                named(Kind::Record { size, members, is_union: entry.tag() == gimli::DW_TAG_union_type })
            }
            gimli::DW_TAG_unspecified_type => named(Kind::Number(self.address_dtype())),
            _ => named(Kind::Opaque(size)),
        })
    }

    fn length(&self, unit: usize, dimension: &Entry) -> Length {
        let count = dimension.attr_value(gimli::DW_AT_count).map(|count| (count, 0));
        match count.or_else(|| Some((dimension.attr_value(gimli::DW_AT_upper_bound)?, 1))) {
            Some((AttributeValue::Exprloc(expression), add)) => Length::Computed { unit, expression, add },
            Some((bound, add)) => match (constant(&bound), self.follow(unit, bound)) {
                (Some(bound), _) => Length::Fixed(bound.wrapping_add(add)),
                (_, Some(variable)) if add == 0 => Length::Variable(variable),
                _ => Length::Fixed(0),
            },
            None => Length::Fixed(0),
        }
    }

    /// `None` for what takes no room in the record, and for a virtual base, whose place is found at run time.
    fn member(&self, unit: usize, entry: &Entry) -> Option<Member> {
        if !matches!(entry.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
            || entry.has_attr(gimli::DW_AT_declaration)
        {
            return None;
        }
        let offset = entry.attr(gimli::DW_AT_data_member_location).map_or(Some(0), gimli::Attribute::udata_value)?;
        let (name, ty) = (self.name_of(unit, entry).map(Rc::from), Lazy::Unread(Die { unit, offset: entry.offset() }));
        let Some(width) = number(entry, gimli::DW_AT_bit_size) else {
            return Some(Member { name, ty, offset, bits: None });
        };
        let first_bit = number(entry, gimli::DW_AT_data_bit_offset).or_else(|| {
            // Before DWARF 5, the offset counts down from the top of a storage unit.
            let (unit_size, from_top) =
                (number(entry, gimli::DW_AT_byte_size)?, constant(&entry.attr_value(gimli::DW_AT_bit_offset)?)?);
            Some(offset.wrapping_add(unit_size).wrapping_mul(8).wrapping_sub(from_top).wrapping_sub(width))
        })?;
        (1..=64).contains(&width).then_some(Member {
            name,
            ty,
            offset: first_bit / 8,
            bits: Some(((first_bit % 8) as u8, width as u8)),
        })
    }
}

fn base_kind(entry: &Entry, name: Option<&str>, size: u64) -> Kind {
    let Some(AttributeValue::Encoding(encoding)) = entry.attr_value(gimli::DW_AT_encoding) else {
        return Kind::Opaque(size);
    };
    let dtype = match encoding {
        gimli::DW_ATE_boolean if size == 1 => return Kind::Boolean,
        gimli::DW_ATE_float if name == Some("__bf16") => Some(DType::Bf16),
        gimli::DW_ATE_float => DType::float(size),
        gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => DType::integer(size, true),
        gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF => DType::integer(size, false),
        _ => None,
    };
    dtype.map_or(Kind::Opaque(size), Kind::Number)
}

/// A vector type's lanes, from a name such as `__rvv_int16mf2x3_t` or `__rvv_bool8_t`. Clang's own
/// description gives masks, and tuples, the wrong length.
fn vector_kind(name: &str, described: &Type) -> Option<Kind> {
    let name = name.strip_prefix("__rvv_")?.strip_suffix("_t")?;
    if let Some(ratio) = name.strip_prefix("bool") {
        return Some(Kind::Mask(Count(Length::Lanes(64u64.checked_div(ratio.parse().ok()?)?))));
    }
    let Kind::Array { element, .. } = &described.kind else { return None };
    let grouping = name.rsplit_once('m')?.1;
    let (grouping, fields) =
        grouping.split_once('x').map_or((grouping, None), |(grouping, fields)| (grouping, fields.parse().ok()));
    let per_register = 8u64.checked_div(element.fixed_size()?)?;
    let lanes = match grouping.strip_prefix('f') {
        Some(divisor) => per_register.checked_div(divisor.parse().ok()?)?,
        None => per_register * u64::from(grouping.parse::<u8>().ok()?),
    };
    let vector = Type::array(element.clone(), Length::Lanes(lanes));
    Some(fields.map_or(vector.clone(), |fields| Type::array(vector, Length::Fixed(fields))).kind.clone())
}
