//! A record's members, with those that it inherits.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::place::unavailable;
use crate::spelling::{is_called, is_same, parts, stem};
use crate::stack_machine::Program;
use crate::symbols::{Die, Entry, constant, number};
use crate::types::{MAX_DEPTH, too_deep};
use crate::{Error, Inspector, Kind, Place, Reader, Result, Symbols, Type, Value, suggestion};

/// A member's type is read when it is used, since it may lead back to the record.
#[derive(Clone)]
pub(crate) enum Lazy {
    Unread(Die),
    Ready(Rc<Type>),
}

/// Computes a virtual base's address from that of the class that inherits it.
#[derive(Clone)]
pub(crate) struct Finder {
    unit: usize,
    expression: gimli::Expression<Reader>,
}

#[derive(Clone)]
pub struct Member {
    /// `None` for a base class, or an anonymous struct or union, whose members count as the record's own.
    name: Option<Rc<str>>,
    ty: Lazy,
    offset: u64,
    finder: Option<Finder>,
    /// A bit-field's first bit within the byte at `offset`, and its width.
    bits: Option<(u8, u8)>,
    /// What its declaration asks for, or else 1.
    align: u64,
}

/// A member, a base or an anonymous struct or union, as its record declares it.
pub(crate) struct OwnMember {
    pub ty: Rc<Type>,
    pub offset: u64,
    pub bits: Option<(u8, u8)>,
    pub align: u64,
}

/// The way from a record to a part of it.
#[derive(Clone, Default)]
pub(crate) struct Route {
    /// Each virtual base on the way, with the offset of the class that inherits it.
    pub through: Vec<(u64, Finder)>,
    /// From the last of those, or else from the record.
    pub offset: u64,
    pub bits: Option<(u8, u8)>,
}

/// A member or a base, with its type read.
pub(crate) struct Field {
    pub name: Rc<str>,
    pub ty: Rc<Type>,
    pub route: Route,
    /// The record, and then each base on the way to the class that declares it.
    owners: Vec<Rc<str>>,
}

/// All that a record holds, with what its bases and anonymous members hold in their places.
#[derive(Default)]
struct Layout {
    fields: Vec<Field>,
    bases: Vec<Field>,
    /// Whether a virtual base is there once for each way to it.
    repeats_shared: bool,
}

impl Member {
    pub(crate) fn new(name: &str, ty: Rc<Type>, offset: u64) -> Self {
        Self { name: Some(name.into()), ty: Lazy::Ready(ty), offset, finder: None, bits: None, align: 1 }
    }
}

impl Field {
    /// Whether they are one member of one virtual base.
    fn is_shared_with(&self, other: &Self) -> bool {
        let key = |field: &Self| (field.route.through.is_empty(), field.route.offset, field.owners.last().cloned());
        !self.route.through.is_empty() && key(self) == key(other)
    }

    fn in_full(&self) -> String {
        self.owners[1..].iter().map(|base| stem(base)).chain([&*self.name]).collect::<Vec<_>>().join("::")
    }

    /// False for the pointer to the table of virtual functions.
    pub fn is_written(&self) -> bool {
        !self.name.starts_with("_vptr")
    }
}

impl Symbols {
    /// `None` for what takes no room in the record.
    pub(crate) fn member(&self, unit: usize, entry: &Entry) -> Option<Member> {
        if !matches!(entry.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
            || entry.has_attr(gimli::DW_AT_declaration)
        {
            return None;
        }
        let location = entry.attr(gimli::DW_AT_data_member_location);
        let offset = location.and_then(gimli::Attribute::udata_value).unwrap_or(0);
        let member = Member {
            name: self.name_of(unit, entry).map(Rc::from),
            ty: Lazy::Unread(Die { unit, offset: entry.offset() }),
            offset,
            finder: location.and_then(gimli::Attribute::exprloc_value).map(|expression| Finder { unit, expression }),
            bits: None,
            align: number(entry, gimli::DW_AT_alignment).unwrap_or(1),
        };
        let Some(width) = number(entry, gimli::DW_AT_bit_size) else { return Some(member) };
        let first_bit = number(entry, gimli::DW_AT_data_bit_offset).or_else(|| {
            // Before DWARF 5, the offset counts down from the top of a storage unit.
            let (unit_size, from_top) =
                (number(entry, gimli::DW_AT_byte_size)?, constant(&entry.attr_value(gimli::DW_AT_bit_offset)?)?);
            Some(offset.wrapping_add(unit_size).wrapping_mul(8).wrapping_sub(from_top).wrapping_sub(width))
        })?;
        let bits = Some(((first_bit % 8) as u8, width as u8));
        (1..=64).contains(&width).then_some(Member { offset: first_bit / 8, bits, ..member })
    }

    fn member_type(&self, member: &Member) -> Result<Rc<Type>> {
        match &member.ty {
            Lazy::Unread(die) => self.type_of(*die),
            Lazy::Ready(ty) => Ok(ty.clone()),
        }
    }

    pub(crate) fn own_members(&self, record: &Type) -> Result<Vec<OwnMember>> {
        let Kind::Record { members, .. } = &record.kind else { return Ok(Vec::new()) };
        let own = |member: &Member| {
            Ok(OwnMember {
                ty: self.member_type(member)?,
                offset: member.offset,
                bits: member.bits,
                align: member.align,
            })
        };
        members.iter().map(own).collect()
    }

    fn layout(&self, record: &Type, repeats_shared: bool) -> Result<Layout> {
        let mut layout = Layout { repeats_shared, ..Layout::default() };
        self.lay_out(record, std::slice::from_ref(&record.plain), &Route::default(), 0, &mut layout)?;
        Ok(layout)
    }

    fn lay_out(
        &self,
        record: &Type,
        owners: &[Rc<str>],
        start: &Route,
        depth: usize,
        layout: &mut Layout,
    ) -> Result<()> {
        let Kind::Record { members, .. } = &record.kind else { return Ok(()) };
        // Damage can make a few entries inherit from one another many times over.
        if depth > MAX_DEPTH || layout.bases.len() > MAX_DEPTH * MAX_DEPTH {
            return Err(too_deep());
        }
        for member in members.iter() {
            let ty = self.member_type(member)?;
            let mut route =
                Route { offset: start.offset.wrapping_add(member.offset), bits: member.bits, ..start.clone() };
            if let Some(finder) = &member.finder {
                route.through.push((std::mem::take(&mut route.offset), finder.clone()));
            }
            let field = |name: &Rc<str>| Field {
                name: name.clone(),
                ty: ty.clone(),
                route: route.clone(),
                owners: owners.to_vec(),
            };
            let is_shared =
                |base: &Field| base.name == ty.plain && base.route.offset == 0 && !base.route.through.is_empty();
            match &member.name {
                Some(name) => layout.fields.push(field(name)),
                None if member.finder.is_some() && !layout.repeats_shared && layout.bases.iter().any(is_shared) => {}
                None => {
                    layout.bases.push(field(&ty.plain));
                    let base = Some(ty.plain.clone()).filter(|name| !name.ends_with("{unnamed}"));
                    self.lay_out(&ty, &[owners, base.as_slice()].concat(), &route, depth + 1, layout)?;
                }
            }
        }
        Ok(())
    }

    /// A record's named members in order. One that its name alone does not reach has its bases before it.
    pub(crate) fn fields(&self, record: &Type) -> Result<Vec<Field>> {
        let mut fields = self.layout(record, false)?.fields;
        let mut depths: FxHashMap<Rc<str>, Vec<usize>> = FxHashMap::default();
        fields.iter().for_each(|field| depths.entry(field.name.clone()).or_default().push(field.owners.len()));
        for field in fields.iter_mut().filter(|field| field.is_written() && field.owners.len() > 1) {
            if depths[&field.name].iter().filter(|&&depth| depth <= field.owners.len()).nth(1).is_some() {
                field.name = field.in_full().into();
            }
        }
        Ok(fields)
    }

    /// A member by name, which may have classes before it. A derived class's hides its base's.
    pub(crate) fn find_field(&self, record: &Type, name: &str) -> Result<Option<Field>> {
        let mut classes = parts(name);
        let own = classes.pop().unwrap_or(name);
        let mut found = self.layout(record, !classes.is_empty())?.fields;
        let is_within = |field: &Field, class: &str| {
            field.owners.iter().any(|owner| parts(owner).iter().any(|part| is_called(part, class)))
        };
        found.retain(|field| *field.name == *own && classes.iter().all(|class| is_within(field, class)));
        found.sort_by_key(|field| field.owners.len());
        if let [first, second, ..] = &found[..]
            && first.owners.len() == second.owners.len()
            && !first.is_shared_with(second)
        {
            return Err(Error::Value(format!("`{name}` could be `{}` or `{}`", first.in_full(), second.in_full())));
        }
        Ok(found.into_iter().next())
    }

    pub(crate) fn field(&self, record: &Type, name: &str) -> Result<Field> {
        self.find_field(record, name)?.ok_or_else(|| {
            let fields = self.fields(record).unwrap_or_default();
            let hint =
                format!(" in `{}`{}", record.name, suggestion(name, fields.iter().map(|field| stem(&field.name))));
            Error::Unknown { what: "member", name: name.to_owned(), hint }
        })
    }

    /// The way to a record's base of this type.
    pub(crate) fn base(&self, record: &Type, base: &Type) -> Result<Option<Route>> {
        let mut bases = self.layout(record, false)?.bases.into_iter();
        Ok(bases.find(|known| base.record.is_some() && is_same(&known.name, &base.plain)).map(|base| base.route))
    }

    /// The names of the record and then of its bases, in which its static members are sought.
    pub(crate) fn lineage(&self, record: &Type) -> Result<Vec<Rc<str>>> {
        Ok(std::iter::once(record.plain.clone())
            .chain(self.layout(record, false)?.bases.into_iter().map(|base| base.name))
            .collect())
    }
}

impl Inspector<'_> {
    #[inline]
    pub(crate) fn follow(&mut self, mut record: Place, route: &Route) -> Result<Place> {
        for (offset, Finder { unit, expression }) in &route.through {
            let class = record.part(*offset, None).address();
            let input = Some(class.ok_or_else(|| unavailable("its object is not in memory"))?);
            record =
                self.symbols.evaluate(&Program { input, ..self.symbols.program(*unit, expression) }, self.context)?;
        }
        Ok(record.part(route.offset, route.bits))
    }

    /// The members that the program declares. One whose place cannot be found is there, and cannot be read.
    pub fn members(&mut self, record: &Value) -> Result<Vec<(Rc<str>, Value)>> {
        let fields = self.symbols.fields(&record.ty)?;
        let member = |Field { name, ty, route, .. }| {
            let lost = || Place::missing("its object is not constructed, or not in memory");
            (name, Value { ty, place: self.follow(record.place.clone(), &route).unwrap_or_else(|_| lost()) })
        };
        Ok(fields.into_iter().filter(Field::is_written).map(member).collect())
    }
}
