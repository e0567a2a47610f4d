//! Flattens a record into its fields, with those that it inherits, and finds a field or a base by name.
//!
//! A field's place may depend on a virtual base, so this module gives the route to it and does not follow that route.

use std::rc::Rc;

use kscript_text::suggestion;
use rustc_hash::FxHashMap;

use super::model::{MAX_DEPTH, Member, Type, VirtualBase, check_depth, too_deep};
use super::reader::Types;
use crate::base::error::{Error, Result};
use crate::base::spelling::{is_called, is_same, parts, stem};
use crate::dwarf::location::place::BitField;
use crate::dwarf::names::qualified::UNNAMED;

/// A record may have this many bases in all. Damage can make a few entries inherit from one another many times over.
const MAX_BASES: usize = MAX_DEPTH * MAX_DEPTH;

/// The way from the start of a record to a part of it.
#[derive(Clone, Default)]
pub(crate) struct Route {
    /// Each virtual base on the way is paired with the offset of the class that inherits it.
    pub virtual_bases: Vec<(u64, VirtualBase)>,
    /// The offset counts from the last virtual base, or else from the record.
    pub offset: u64,
    pub bit_field: Option<BitField>,
}

impl Route {
    pub fn has_virtual_base(&self) -> bool {
        !self.virtual_bases.is_empty()
    }

    /// Extends a route that leads to a record, so that it leads to one of that record's members.
    fn to_member(&self, member: &Member) -> Self {
        let offset = self.offset.wrapping_add(member.offset);
        let mut route = Self { virtual_bases: self.virtual_bases.clone(), offset, bit_field: member.bit_field };
        if let Some(base) = &member.virtual_base {
            route.virtual_bases.push((offset, base.clone()));
            route.offset = 0;
        }
        route
    }
}

/// A member or a base anywhere within a record, with its type read.
pub(crate) struct Field {
    pub name: Rc<str>,
    pub ty: Rc<Type>,
    pub route: Route,
    /// The owners are the record, and then each base on the way to the class that declares the field.
    owners: Vec<Rc<str>>,
}

impl Field {
    /// Tells whether the source declares this field. It does not declare the pointer to the table of virtual functions.
    pub fn is_declared(&self) -> bool {
        !self.name.starts_with("_vptr")
    }

    /// Tells whether two fields are one member of one virtual base, reached by two routes.
    fn is_shared_with(&self, other: &Self) -> bool {
        self.route.has_virtual_base()
            && other.route.has_virtual_base()
            && self.route.offset == other.route.offset
            && self.owners.last() == other.owners.last()
    }

    /// Returns the name with the bases before it, as in `Left::side`.
    fn qualified_name(&self) -> String {
        let mut parts: Vec<_> = self.owners[1..].iter().map(|base| stem(base)).collect();
        parts.push(&self.name);
        parts.join("::")
    }
}

/// Says how often a layout lists a virtual base that several classes inherit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SharedBases {
    Once,
    ForEachRoute,
}

/// All that a record holds, with the contents of its bases and anonymous members in their places.
struct Layout<'a> {
    types: &'a Types,
    shared_bases: SharedBases,
    fields: Vec<Field>,
    bases: Vec<Field>,
}

impl<'a> Layout<'a> {
    fn of(types: &'a Types, record: &Type, shared_bases: SharedBases) -> Result<Self> {
        let mut layout = Self { types, shared_bases, fields: Vec::new(), bases: Vec::new() };
        layout.add_members(record, std::slice::from_ref(&record.plain), &Route::default(), 0)?;
        Ok(layout)
    }

    /// Adds the members of a record that `start` leads to.
    fn add_members(&mut self, record: &Type, owners: &[Rc<str>], start: &Route, depth: usize) -> Result<()> {
        check_depth(depth)?;
        if self.bases.len() > MAX_BASES {
            return Err(too_deep());
        }
        for member in record.members() {
            let ty = self.types.of_member(member)?;
            let route = start.to_member(member);
            if let Some(name) = &member.name {
                self.fields.push(Field { name: name.clone(), ty, route, owners: owners.to_vec() });
                continue;
            }
            if member.virtual_base.is_some() && self.shared_bases == SharedBases::Once && self.has_virtual_base(&ty) {
                continue;
            }
            self.bases.push(Field {
                name: ty.plain.clone(),
                ty: ty.clone(),
                route: route.clone(),
                owners: owners.to_vec(),
            });
            let mut owners = owners.to_vec();
            if !ty.plain.ends_with(UNNAMED) {
                owners.push(ty.plain.clone());
            }
            self.add_members(&ty, &owners, &route, depth + 1)?;
        }
        Ok(())
    }

    fn has_virtual_base(&self, ty: &Type) -> bool {
        self.bases.iter().any(|base| base.name == ty.plain && base.route.offset == 0 && base.route.has_virtual_base())
    }
}

/// Lists a record's named members in order. One that its name alone does not reach has its bases before its name.
pub(crate) fn fields(types: &Types, record: &Type) -> Result<Vec<Field>> {
    let mut fields = Layout::of(types, record, SharedBases::Once)?.fields;
    let mut depths_by_name: FxHashMap<Rc<str>, Vec<usize>> = FxHashMap::default();
    for field in &fields {
        depths_by_name.entry(field.name.clone()).or_default().push(field.owners.len());
    }
    for field in fields.iter_mut().filter(|field| field.is_declared() && field.owners.len() > 1) {
        let at_least_as_near = depths_by_name[&field.name].iter().filter(|&&depth| depth <= field.owners.len());
        if at_least_as_near.take(2).count() > 1 {
            field.name = field.qualified_name().into();
        }
    }
    Ok(fields)
}

/// Lists the names of the members that the source declares, as [`fields`] spells them.
pub(crate) fn declared_names(types: &Types, record: &Type) -> Result<Vec<Rc<str>>> {
    Ok(fields(types, record)?.into_iter().filter(Field::is_declared).map(|field| field.name).collect())
}

/// Finds a member by its name, which may have classes before it. A derived class's member hides its base's.
pub(crate) fn find_field(types: &Types, record: &Type, name: &str) -> Result<Option<Field>> {
    let mut classes = parts(name);
    let own_name = classes.pop().unwrap_or(name);
    let shared_bases = if classes.is_empty() { SharedBases::Once } else { SharedBases::ForEachRoute };
    let is_within = |field: &Field, class: &str| {
        field.owners.iter().flat_map(|owner| parts(owner)).any(|part| is_called(part, class))
    };
    let mut found = Layout::of(types, record, shared_bases)?.fields;
    found.retain(|field| *field.name == *own_name && classes.iter().all(|class| is_within(field, class)));
    found.sort_by_key(|field| field.owners.len());
    if let [first, second, ..] = &found[..]
        && first.owners.len() == second.owners.len()
        && !first.is_shared_with(second)
    {
        return Err(Error::Value(format!(
            "`{name}` could be `{}` or `{}`",
            first.qualified_name(),
            second.qualified_name()
        )));
    }
    Ok(found.into_iter().next())
}

/// Finds a member as [`find_field`] does, and fails with a suggestion if there is none.
pub(crate) fn field(types: &Types, record: &Type, name: &str) -> Result<Field> {
    find_field(types, record, name)?.ok_or_else(|| {
        let fields = fields(types, record).unwrap_or_default();
        let hint = format!(" in `{}`{}", record.name, suggestion(name, fields.iter().map(|field| stem(&field.name))));
        Error::Unknown { what: "member", name: name.to_owned(), hint }
    })
}

/// Finds the route from a record to its base of the given type, if it has one.
pub(crate) fn route_to_base(types: &Types, record: &Type, base: &Type) -> Result<Option<Route>> {
    let mut bases = Layout::of(types, record, SharedBases::Once)?.bases.into_iter();
    Ok(bases.find(|known| base.record.is_some() && is_same(&known.name, &base.plain)).map(|known| known.route))
}

/// Lists the name of a record, and then the names of all its bases.
pub(crate) fn class_names(types: &Types, record: &Type) -> Result<Vec<Rc<str>>> {
    let bases = Layout::of(types, record, SharedBases::Once)?.bases.into_iter().map(|base| base.name);
    Ok(std::iter::once(record.plain.clone()).chain(bases).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{named_type, object};

    #[test]
    fn a_diamond_lists_its_virtual_base_once_and_qualifies_clashing_names() {
        let object = object("classes.elf");
        let names = declared_names(object.types(), &named_type(&object, "Both")).unwrap();
        assert_eq!(names.join(" "), "top Left::side Right::side own alias");
    }

    #[test]
    fn a_member_of_two_bases_needs_its_class() {
        let object = object("classes.elf");
        let both = named_type(&object, "Both");
        let find =
            |name| field(object.types(), &both, name).map(|field| field.route).map_err(|error| error.to_string());
        assert_eq!(find("side").err().unwrap(), "`side` could be `Left::side` or `Right::side`");
        assert_eq!(find("onw").err().unwrap(), "there is no member `onw` in `Both`; did you mean `own`?");
        // Each base is a pointer to its virtual table, an `int` and padding.
        assert_eq!(find("Left::side").unwrap().offset, 8);
        assert_eq!(find("Right::side").unwrap().offset, 24);
        assert!(find("Right::top").unwrap().has_virtual_base());
    }

    #[test]
    fn an_anonymous_unions_members_belong_to_the_record() {
        let object = object("values.elf");
        let fields = fields(object.types(), &named_type(&object, "Node")).unwrap();
        let offsets: Vec<_> = fields.iter().map(|field| (&*field.name, field.route.offset)).collect();
        assert_eq!(offsets, [("id", 0), ("next", 8), ("real", 16), ("raw", 16)]);
    }
}
