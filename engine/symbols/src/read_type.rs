//! Reads a [`Type`] from its entry.

use std::rc::Rc;

use gimli::AttributeValue;

use crate::members::Member;
use crate::symbols::{Die, Entry, constant, number};
use crate::types::{ArrayForm, Count, Length, MAX_DEPTH, too_deep};
use crate::{DType, Kind, Result, Sharing, Symbols, Type, scopes, spelling};

/// The value of `DW_AT_defaulted` for a function that is `= default` where it is declared.
const DEFAULTED_IN_CLASS: u64 = 1;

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
        if let Some(whole) = entry.attr_value(gimli::DW_AT_signature).and_then(|link| self.follow(die.unit, link)) {
            return self.read_type(whole, depth + 1);
        }
        let inner = || self.inner_type(die.unit, entry, depth);
        let name = self.name_of(die.unit, entry);
        let size = number(entry, gimli::DW_AT_byte_size).unwrap_or(0);
        let named = |kind| Type::new(self.full_name(die), kind);
        let qualified = |word: &str| {
            let inner = inner()?;
            let name = if inner.name.ends_with('*') {
                format!("{}{word}", inner.name)
            } else {
                format!("{word} {}", inner.name)
            };
            let sharing = match word {
                "_Atomic" => Sharing::Atomic,
                "volatile" => Sharing::Volatile,
                _ => Sharing::Plain,
            };
            Ok(Rc::new(Type { name: name.into(), sharing: sharing.max(inner.sharing), ..Type::clone(&inner) }))
        };
        Ok(match entry.tag() {
            gimli::DW_TAG_base_type => named(base_kind(entry, name.as_deref(), size)),
            gimli::DW_TAG_typedef => {
                let inner = inner()?;
                name.and_then(|name| vector_kind(&name, &inner))
                    .map_or_else(|| inner.renamed(self.full_name(die)), named)
            }
            gimli::DW_TAG_const_type => return qualified("const"),
            gimli::DW_TAG_volatile_type => return qualified("volatile"),
            gimli::DW_TAG_restrict_type => return qualified("restrict"),
            gimli::DW_TAG_atomic_type => return qualified("_Atomic"),
            gimli::DW_TAG_pointer_type => self.pointer_to(inner()?, "*"),
            gimli::DW_TAG_reference_type => self.pointer_to(inner()?, "&"),
            gimli::DW_TAG_rvalue_reference_type => self.pointer_to(inner()?, "&&"),
            gimli::DW_TAG_subroutine_type => {
                let parameter = |entry: &Entry| match entry.tag() {
                    gimli::DW_TAG_unspecified_parameters => Ok("...".into()),
                    _ => self.inner_type(die.unit, entry, depth).map(|ty| ty.name.clone()),
                };
                let parameters = self.children(die)?.iter().map(parameter).collect::<Result<Vec<_>>>()?;
                // Types of functions that take one another would have names that double at each step.
                let is_short = parameters.iter().map(|name| name.len()).sum::<usize>() < 1000;
                let parameters = if is_short { parameters.join(", ") } else { "...".to_owned() };
                Type::new(format!("{} ({parameters})", inner()?.name), Kind::Function)
            }
            // A pointer to a data member is its offset, and one to a method is two words.
            gimli::DW_TAG_ptr_to_member_type => {
                let (inner, word) = (inner()?, DType::integer(self.address_size, true).unwrap_or(DType::I64));
                let is_method = matches!(inner.kind, Kind::Function);
                let kind = if is_method { Kind::Opaque(2 * self.address_size) } else { Kind::Number(word) };
                Type::new(format!("{} ::*", inner.name), kind)
            }
            gimli::DW_TAG_array_type => {
                let dimensions = self.children(die)?;
                if depth + dimensions.len() > MAX_DEPTH {
                    return Err(too_deep());
                }
                let element = inner()?;
                let has_length = |dimension: &Entry| {
                    dimension.has_attr(gimli::DW_AT_count) || dimension.has_attr(gimli::DW_AT_upper_bound)
                };
                let form = match dimensions.first() {
                    _ if entry.has_attr(gimli::DW_AT_GNU_vector) => ArrayForm::Vector,
                    Some(outermost) if !has_length(outermost) => ArrayForm::Flexible,
                    _ => ArrayForm::Plain,
                };
                // A vector of three lanes has room for four.
                let lanes = element.fixed_size().and_then(|lane| size.checked_div(lane));
                let array = match lanes.filter(|&lanes| form == ArrayForm::Vector && lanes > 0) {
                    Some(lanes) => Type::array(element, Length::Fixed(lanes)),
                    None => dimensions
                        .iter()
                        .rfold(element, |element, dimension| Type::array(element, self.length(die.unit, dimension))),
                };
                Rc::new(Type { form, ..Rc::unwrap_or_clone(array) })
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
                if entry.has_attr(gimli::DW_AT_declaration) {
                    return self.declared_record(die, depth);
                }
                let children = self.children(die)?;
                let kind = Kind::Record {
                    size,
                    members: children.iter().filter_map(|child| self.member(die.unit, child)).collect(),
                    is_union: entry.tag() == gimli::DW_TAG_union_type,
                    by_reference: self.passes_by_reference(die, entry, &children),
                };
                let declared_align = number(entry, gimli::DW_AT_alignment).unwrap_or(1);
                Rc::new(Type { record: Some(die), declared_align, ..Rc::unwrap_or_clone(named(kind)) })
            }
            gimli::DW_TAG_unspecified_type => named(Kind::Number(self.address_dtype())),
            _ => named(Kind::Opaque(size)),
        })
    }

    /// Another unit may define it.
    fn declared_record(&self, die: Die, depth: usize) -> Result<Rc<Type>> {
        let name = self.full_name(die);
        let is_definition = |other: &&crate::unit::Named| {
            // In C the name may be that of a typedef which leads back to this very declaration.
            spelling::bare(&other.name) == spelling::stem(&name)
                && self.entry(other.die).is_ok_and(|entry| entry.tag() != gimli::DW_TAG_typedef)
                && spelling::is_same(&self.full_name(other.die), &name)
        };
        let kind = match self.string_size(die) {
            Some(size) => Kind::Record { size, members: [].into(), is_union: false, by_reference: true },
            None => match self.all_contents(None).flat_map(scopes::TYPES).find(is_definition) {
                Some(definition) => return self.read_type(definition.die, depth + 1),
                None => Kind::Incomplete,
            },
        };
        Ok(Rc::new(Type { record: Some(die), ..Rc::unwrap_or_clone(Type::new(name, kind)) }))
    }

    /// Clang says so. With GCC, the signs are a virtual function, a destructor or a copying constructor of the class's
    /// own, or that every such constructor is deleted.
    fn passes_by_reference(&self, die: Die, record: &Entry, children: &[Entry]) -> bool {
        if let Some(AttributeValue::CallingConvention(convention)) = record.attr_value(gimli::DW_AT_calling_convention)
        {
            return convention == gimli::DW_CC_pass_by_reference;
        }
        let is_deleted = |child: &Entry| child.has_attr(gimli::DW_AT_deleted);
        let is_written = |child: &Entry| {
            let is_default = number(child, gimli::DW_AT_defaulted) == Some(DEFAULTED_IN_CLASS);
            !child.has_attr(gimli::DW_AT_artificial) && !is_default && !is_deleted(child)
        };
        let is_special = |child: &Entry| {
            child.has_attr(gimli::DW_AT_virtuality)
                || (is_written(child) && self.name_of(die.unit, child).is_some_and(|name| name.starts_with('~')))
        };
        let copiers: Vec<_> = children.iter().filter(|child| self.copies(die, record, child) == Some(true)).collect();
        children.iter().any(is_special)
            || copiers.iter().any(|copier| is_written(copier))
            || (!copiers.is_empty() && copiers.iter().all(|copier| is_deleted(copier)))
    }

    /// Whether a child of the record is its copy or move constructor.
    fn copies(&self, die: Die, record: &Entry, child: &Entry) -> Option<bool> {
        let unit = die.unit;
        if child.tag() != gimli::DW_TAG_subprogram
            || self.name_of(unit, child)? != spelling::stem(&self.name_of(unit, record)?)
        {
            return Some(false);
        }
        let parameters = self.children(Die { unit, offset: child.offset() }).ok()?;
        let [_this, source] = &parameters[..] else { return Some(false) };
        let inner = |outer: &Die| self.type_die(outer.unit, &self.entry(*outer).ok()?);
        let mut chain = std::iter::successors(self.type_die(unit, source), inner).take(MAX_DEPTH);
        let is_pointer = |link: Die| self.entry(link).is_ok_and(|entry| entry.tag() == gimli::DW_TAG_pointer_type);
        Some(chain.find(|&link| link == die || is_pointer(link)) == Some(die))
    }

    fn length(&self, unit: usize, dimension: &Entry) -> Length {
        let count = dimension.attr_value(gimli::DW_AT_count).map(|count| (count, 0));
        match count.or_else(|| Some((dimension.attr_value(gimli::DW_AT_upper_bound)?, 1))) {
            Some((AttributeValue::Exprloc(expression), add)) => Length::Computed { unit, expression, add },
            Some((bound, add)) => match (constant(&bound), self.follow(unit, bound)) {
                (Some(bound), _) => Length::Fixed(bound.wrapping_add(add)),
                (_, Some(variable)) => Length::Variable(variable, add),
                _ => Length::Fixed(0),
            },
            None => Length::Fixed(0),
        }
    }
}

fn base_kind(entry: &Entry, name: Option<&str>, size: u64) -> Kind {
    let Some(AttributeValue::Encoding(encoding)) = entry.attr_value(gimli::DW_AT_encoding) else {
        return Kind::Opaque(size);
    };
    let dtype = match encoding {
        gimli::DW_ATE_boolean if size == 1 => return Kind::Boolean,
        gimli::DW_ATE_float if name == Some("__bf16") => Some(DType::Bf16),
        gimli::DW_ATE_complex_float if let Some(part) = DType::float(size / 2) => {
            let members = [("real", 0), ("imag", size / 2)].map(|(name, at)| Member::new(name, Type::number(part), at));
            return Kind::Record { size, members: members.into(), is_union: false, by_reference: false };
        }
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
