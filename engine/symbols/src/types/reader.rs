//! Reads a [`Type`] from its entry in the debug information, and keeps each type that it has read.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gimli::AttributeValue;
use kscript_tensor::DType;
use rustc_hash::FxHashMap;

use super::model::{ArrayForm, Kind, Length, Member, MemberType, Sharing, Type, check_depth};
use super::standard_library::standard_class;
use super::{records, vectors};
use crate::base::error::Result;
use crate::base::spelling::{is_same, stem, without_arguments};
use crate::dwarf::entry::{Die, Entry, UnitId, constant, unsigned};
use crate::dwarf::index::unit::{Category, Named};
use crate::dwarf::names::qualified::Names;
use crate::dwarf::units::Units;
use crate::elf::xlen::Xlen;
use crate::objects::list::Objects;
use crate::objects::object::Object;
use crate::objects::object_file::ObjectFile;

/// A function type's name lists its parameters only if their names are shorter than this in all. Types of functions
/// that take one another would otherwise have names that double at each step.
const MAX_PARAMETERS_LENGTH: usize = 1000;

/// The types of all a program's objects.
pub(crate) struct Types {
    xlen: Xlen,
    objects: Rc<Objects>,
    cache: RefCell<FxHashMap<Die, Rc<Type>>>,
    /// This is the generation of the objects in which a record was first found to have no definition.
    incomplete_in: Cell<Option<u64>>,
}

impl Types {
    pub fn new(objects: &Rc<Objects>) -> Self {
        Self {
            xlen: objects.xlen(),
            objects: objects.clone(),
            cache: RefCell::default(),
            incomplete_in: Cell::new(None),
        }
    }

    fn units(&self, unit: UnitId) -> &Units {
        self.objects.owner(unit).units()
    }

    fn names(&self, die: Die) -> &Names {
        self.objects.owner(die.unit).names()
    }

    /// Forgets the types that have been read, if a library has come that may define one that was incomplete.
    fn refresh(&self) {
        if self.incomplete_in.get().is_some_and(|generation| generation != self.objects.generation()) {
            self.incomplete_in.set(None);
            self.cache.borrow_mut().clear();
        }
    }

    /// Returns the type that a type's entry defines.
    pub fn defined_by(&self, die: Die) -> Result<Rc<Type>> {
        self.refresh();
        self.cached(die, 0)
    }

    /// Returns the type of a variable, or the type that a function returns.
    pub fn type_of(&self, die: Die) -> Result<Rc<Type>> {
        self.refresh();
        self.referenced(die.unit, &self.units(die.unit).entry(die)?, 0)
    }

    pub fn of_member(&self, member: &Member) -> Result<Rc<Type>> {
        match &member.ty {
            MemberType::Unread(die) => self.type_of(*die),
            MemberType::Ready(ty) => Ok(ty.clone()),
        }
    }

    /// Returns the type that an entry's `DW_AT_type` refers to. `depth` counts the types that are being read around it.
    fn referenced(&self, unit: UnitId, entry: &Entry, depth: usize) -> Result<Rc<Type>> {
        match self.units(unit).type_die(unit, entry) {
            Some(die) => self.cached(die, depth + 1),
            None => Ok(Type::void()),
        }
    }

    fn cached(&self, die: Die, depth: usize) -> Result<Rc<Type>> {
        if let Some(known) = self.cache.borrow().get(&die) {
            return Ok(known.clone());
        }
        check_depth(depth)?;
        let ty = self.read(die, &self.units(die.unit).entry(die)?, depth)?;
        self.cache.borrow_mut().insert(die, ty.clone());
        Ok(ty)
    }

    fn read(&self, die: Die, entry: &Entry, depth: usize) -> Result<Rc<Type>> {
        if let Some(link) = entry.attr_value(gimli::DW_AT_signature)
            && let Some(in_own_unit) = self.units(die.unit).follow(die.unit, link)
        {
            return self.cached(in_own_unit, depth + 1);
        }
        let inner = || self.referenced(die.unit, entry, depth);
        let own_name = || self.units(die.unit).name_of(die.unit, entry);
        let named = |kind| Type::new(self.names(die).qualified(die), kind);
        Ok(match entry.tag() {
            gimli::DW_TAG_base_type => named(base_kind(entry, own_name().as_deref())),
            gimli::DW_TAG_typedef => {
                let inner = inner()?;
                match own_name().and_then(|name| vectors::kind_from_name(&name, &inner)) {
                    Some(vector) => named(vector),
                    None => inner.renamed(self.names(die).qualified(die)),
                }
            }
            gimli::DW_TAG_const_type => qualified(&*inner()?, "const", Sharing::Plain),
            gimli::DW_TAG_volatile_type => qualified(&*inner()?, "volatile", Sharing::Volatile),
            gimli::DW_TAG_restrict_type => qualified(&*inner()?, "restrict", Sharing::Plain),
            gimli::DW_TAG_atomic_type => qualified(&*inner()?, "_Atomic", Sharing::Atomic),
            gimli::DW_TAG_pointer_type => Type::pointer(inner()?, self.xlen),
            gimli::DW_TAG_reference_type => Type::indirect(inner()?, "&", self.xlen),
            gimli::DW_TAG_rvalue_reference_type => Type::indirect(inner()?, "&&", self.xlen),
            gimli::DW_TAG_ptr_to_member_type => self.pointer_to_member(&*inner()?),
            gimli::DW_TAG_subroutine_type => self.function(die, entry, depth)?,
            gimli::DW_TAG_array_type => self.array(die, entry, depth)?,
            gimli::DW_TAG_enumeration_type => named(self.enumeration(die, entry, depth)?),
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                if entry.has_attr(gimli::DW_AT_declaration) {
                    self.declared_record(die, depth)?
                } else {
                    let declared_align = unsigned(entry, gimli::DW_AT_alignment).unwrap_or(1);
                    self.record(die, records::read(self.units(die.unit), die, entry)?, declared_align)
                }
            }
            // This is `nullptr_t`.
            gimli::DW_TAG_unspecified_type => named(Kind::Number(self.xlen.unsigned())),
            _ => named(Kind::Opaque(byte_size(entry))),
        })
    }

    /// A pointer to a data member is its offset, and a pointer to a method is two words.
    fn pointer_to_member(&self, member: &Type) -> Rc<Type> {
        let kind = match member.kind {
            Kind::Function => Kind::Opaque(2 * self.xlen.bytes()),
            _ => Kind::Number(self.xlen.signed()),
        };
        Type::new(format!("{} ::*", member.name), kind)
    }

    fn function(&self, die: Die, entry: &Entry, depth: usize) -> Result<Rc<Type>> {
        let name_of = |parameter: &Entry| match parameter.tag() {
            gimli::DW_TAG_unspecified_parameters => Ok("...".into()),
            _ => self.referenced(die.unit, parameter, depth).map(|ty| ty.name.clone()),
        };
        let parameters = self.units(die.unit).children(die)?.iter().map(name_of).collect::<Result<Vec<_>>>()?;
        let length: usize = parameters.iter().map(|name| name.len()).sum();
        let parameters = if length < MAX_PARAMETERS_LENGTH { parameters.join(", ") } else { "...".to_owned() };
        let result = self.referenced(die.unit, entry, depth)?;
        Ok(Type::new(format!("{} ({parameters})", result.name), Kind::Function))
    }

    fn array(&self, die: Die, entry: &Entry, depth: usize) -> Result<Rc<Type>> {
        let dimensions = self.units(die.unit).children(die)?;
        check_depth(depth + dimensions.len())?;
        let element = self.referenced(die.unit, entry, depth)?;
        let has_length =
            |dimension: &Entry| dimension.has_attr(gimli::DW_AT_count) || dimension.has_attr(gimli::DW_AT_upper_bound);
        let form = if entry.has_attr(gimli::DW_AT_GNU_vector) {
            ArrayForm::Vector
        } else if dimensions.first().is_none_or(has_length) {
            ArrayForm::Plain
        } else {
            ArrayForm::Flexible
        };
        // A vector of three lanes has room for four, so its length is taken from its size.
        let lanes = element.fixed_size().and_then(|lane_size| byte_size(entry).checked_div(lane_size));
        let array = match lanes {
            Some(lanes @ 1..) if form == ArrayForm::Vector => Type::array(element, Length::Fixed(lanes)),
            _ => dimensions
                .iter()
                .rfold(element, |inner, dimension| Type::array(inner, self.length(die.unit, dimension))),
        };
        Ok(Rc::new(Type { form, ..Rc::unwrap_or_clone(array) }))
    }

    /// Reads the length of one dimension of an array. An unknown length is 0.
    fn length(&self, unit: UnitId, dimension: &Entry) -> Length {
        let (bound, add) =
            match (dimension.attr_value(gimli::DW_AT_count), dimension.attr_value(gimli::DW_AT_upper_bound)) {
                (Some(count), _) => (count, 0),
                (None, Some(last_index)) => (last_index, 1),
                (None, None) => return Length::Fixed(0),
            };
        if let AttributeValue::Exprloc(code) = bound {
            Length::Computed { unit, code, add }
        } else if let Some(bound) = constant(&bound) {
            Length::Fixed(bound.wrapping_add(add))
        } else {
            self.units(unit).follow(unit, bound).map_or(Length::Fixed(0), |variable| Length::Variable { variable, add })
        }
    }

    fn enumeration(&self, die: Die, entry: &Entry, depth: usize) -> Result<Kind> {
        let underlying = self.referenced(die.unit, entry, depth)?;
        let dtype = underlying.dtype().or(DType::integer(byte_size(entry), false)).unwrap_or(DType::U32);
        let variant = |child: &Entry| {
            let value = constant(&child.attr_value(gimli::DW_AT_const_value)?)?;
            Some((self.units(die.unit).name_of(die.unit, child)?.into(), dtype.wrap(value)))
        };
        Ok(Kind::Enum { dtype, variants: self.units(die.unit).children(die)?.iter().filter_map(variant).collect() })
    }

    fn record(&self, die: Die, kind: Kind, declared_align: u64) -> Rc<Type> {
        let ty = Type::new(self.names(die).qualified(die), kind);
        Rc::new(Type { record: Some(die), declared_align, ..Rc::unwrap_or_clone(ty) })
    }

    /// Reads a record that its own unit only declares. Another unit, or another object, may define it.
    fn declared_record(&self, die: Die, depth: usize) -> Result<Rc<Type>> {
        if let Some(size) =
            standard_class(self.units(die.unit), self.names(die), die).and_then(|class| class.string_size(self.xlen))
        {
            let kind = Kind::Record { size, members: [].into(), is_union: false, by_reference: true };
            return Ok(self.record(die, kind, 1));
        }
        let name = self.names(die).qualified(die);
        let stem = stem(&name);
        let is_definition = |file: &ObjectFile, other: &Named| {
            // In C the name may be that of a typedef which leads back to this very declaration.
            without_arguments(&other.name) == stem
                && file.units().entry(other.die).is_ok_and(|entry| entry.tag() != gimli::DW_TAG_typedef)
                && is_same(&file.names().qualified(other.die), &name)
        };
        let mut files = self.objects.in_search_order(die.unit.object).into_iter().filter_map(Object::described);
        match files.find_map(|file| file.index().all_named(Category::Type, None).find(|it| is_definition(file, it))) {
            Some(definition) => self.cached(definition.die, depth + 1),
            None => {
                self.incomplete_in.set(Some(self.objects.generation()));
                Ok(self.record(die, Kind::Incomplete, 1))
            }
        }
    }
}

fn byte_size(entry: &Entry) -> u64 {
    unsigned(entry, gimli::DW_AT_byte_size).unwrap_or(0)
}

/// Adds a qualifier to a type. C writes it after a pointer's `*`, and before anything else.
fn qualified(inner: &Type, qualifier: &str, sharing: Sharing) -> Rc<Type> {
    let name = if inner.name.ends_with('*') {
        format!("{}{qualifier}", inner.name)
    } else {
        format!("{qualifier} {}", inner.name)
    };
    Rc::new(Type { name: name.into(), sharing: sharing.max(inner.sharing), ..inner.clone() })
}

fn base_kind(entry: &Entry, name: Option<&str>) -> Kind {
    let size = byte_size(entry);
    let Some(AttributeValue::Encoding(encoding)) = entry.attr_value(gimli::DW_AT_encoding) else {
        return Kind::Opaque(size);
    };
    let dtype = match encoding {
        gimli::DW_ATE_boolean if size == 1 => return Kind::Boolean,
        gimli::DW_ATE_complex_float if let Some(part) = DType::float(size / 2) => {
            let members =
                [Member::new("real", Type::number(part), 0), Member::new("imag", Type::number(part), size / 2)];
            return Kind::Record { size, members: members.into(), is_union: false, by_reference: false };
        }
        gimli::DW_ATE_float if name == Some("__bf16") => Some(DType::Bf16),
        gimli::DW_ATE_float => DType::float(size),
        gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => DType::integer(size, true),
        gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF => DType::integer(size, false),
        _ => None,
    };
    dtype.map_or(Kind::Opaque(size), Kind::Number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{global, named_type, object, scope_of};

    #[test]
    fn globals_have_the_names_and_sizes_that_c_gives_them() {
        let object = object("values.elf");
        for (variable, name, size) in
            [("grid", "short[2][3]", 12), ("greeting", "const char *", 8), ("head", "Node", 24)]
        {
            let ty = object.types().type_of(global(&object, variable)).unwrap();
            assert_eq!((&*ty.name, ty.fixed_size()), (name, Some(size)));
        }
    }

    #[test]
    fn an_enum_with_a_negative_value_is_signed() {
        let Kind::Enum { dtype, variants } = &named_type(&object("values.elf"), "Colour").kind else { panic!() };
        assert_eq!(*dtype, DType::I32);
        assert_eq!(**variants, [("RED".into(), 0), ("GREEN".into(), 5), ("BLUE".into(), -2i64 as u64)]);
    }

    #[test]
    fn a_variable_length_array_has_no_fixed_size() {
        let object = object("values.elf");
        let squares = object.variables().find(&scope_of(&object, "values.c", "int shadowed = 3"), "squares").unwrap();
        let ty = object.types().type_of(squares.die).unwrap();
        assert_eq!((&*ty.name, ty.fixed_size()), ("int[]", None));
    }

    #[test]
    fn a_qualifier_is_kept_in_the_name_and_the_sharing() {
        let object = object("classes.elf");
        let ty = object.types().type_of(global(&object, "sink")).unwrap();
        assert_eq!((&*ty.name, &*ty.plain, ty.sharing), ("volatile int", "int", Sharing::Volatile));
    }
}
