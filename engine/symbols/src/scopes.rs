//! Names with their namespaces and classes, and what a name means from within a function.

use std::rc::Rc;

use crate::spelling::{bare, is_called, is_same, parts, stem};
use crate::symbols::Die;
use crate::unit::{Contents, Named};
use crate::{Error, Result, Scope, Symbols, elf};

/// How deeply namespaces, classes and functions may nest.
const MAX_SCOPES: usize = 32;

pub(crate) type List = fn(&Contents) -> &[Named];
pub(crate) const GLOBALS: List = |contents| &contents.globals;
pub(crate) const TYPES: List = |contents| &contents.types;
pub(crate) const ENUMERATORS: List = |contents| &contents.enumerators;

impl Symbols {
    /// The namespace, type or function in which this is declared.
    pub(crate) fn parent(&self, die: Die) -> Option<Die> {
        let own = |die: Die| Some(Die { offset: *self.contents(die.unit).ok()?.parents.get(&die.offset)?, ..die });
        self.origins(die).filter_map(own).last()
    }

    /// Innermost first.
    pub(crate) fn enclosing(&self, die: Die) -> impl Iterator<Item = Die> {
        std::iter::successors(self.parent(die), |&die| self.parent(die)).take(MAX_SCOPES)
    }

    /// What a scope adds to a name. Nobody writes an unnamed or inline namespace, or a plain `enum`.
    fn as_scope(&self, die: Die) -> Option<String> {
        let entry = self.entry(die).ok()?;
        let name = self.name_of(die.unit, &entry);
        match entry.tag() {
            gimli::DW_TAG_namespace => name.filter(|name| {
                // DWARF 4 need not say that the standard libraries' are inline.
                !entry.has_attr(gimli::DW_AT_export_symbols) && name != "__cxx11" && name != "__1"
            }),
            gimli::DW_TAG_enumeration_type => name.filter(|_| entry.has_attr(gimli::DW_AT_enum_class)),
            _ => name.or_else(|| Some("{unnamed}".to_owned())),
        }
    }

    /// The name with its scopes. A type's leaves out the function that it is declared in.
    pub(crate) fn full_name(&self, die: Die) -> Rc<str> {
        if let Some(known) = self.names.borrow().get(&die) {
            return known.clone();
        }
        let name: Rc<str> = self.spell(die).as_deref().unwrap_or("{unnamed}").into();
        self.names.borrow_mut().insert(die, name.clone());
        name
    }

    fn spell(&self, die: Die) -> Option<String> {
        let entry = self.entry(die).ok()?;
        let is_function = |die| self.entry(die).is_ok_and(|entry| entry.tag() == gimli::DW_TAG_subprogram);
        let is_type = !matches!(
            entry.tag(),
            gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_variable
        );
        let scopes = self.enclosing(die).take_while(|&scope| !(is_type && is_function(scope)));
        let mut names: Vec<_> = scopes.filter_map(|scope| self.as_scope(scope)).collect();
        let Some(own) = self.name_of(die.unit, &entry) else { return elf::demangle(&self.linkage_name(die)?) };
        if let Some(closure) = names.first_mut().filter(|class| *class == "{unnamed}" && own.starts_with("operator()"))
        {
            *closure = "{lambda}".to_owned();
        }
        names.reverse();
        names.push(own);
        Some(names.join("::"))
    }

    pub(crate) fn linkage_name(&self, die: Die) -> Option<String> {
        let (unit, name) = self.inherited(die.unit, &self.entry(die).ok()?, gimli::DW_AT_linkage_name)?;
        self.text(unit, name)
    }

    /// Every unit's contents, those of the unit at `pc` first.
    pub(crate) fn all_contents(&self, pc: Option<u64>) -> impl Iterator<Item = &Contents> + Clone {
        let near = pc.and_then(|pc| self.unit_at(pc));
        let units = near.into_iter().chain((0..self.unit_count()).filter(move |&unit| Some(unit) != near));
        units.filter_map(|unit| self.contents(unit).ok())
    }

    /// The scopes around the frame's function, innermost first, as prefixes of names. The last is empty.
    fn prefixes(&self, scope: &Scope) -> Vec<String> {
        let function = self.blocks_of(scope).last().map(|function| self.full_name(function.die)).unwrap_or_default();
        let parts = parts(&function);
        (0..parts.len()).rev().map(|count| parts[..count].iter().map(|part| format!("{part}::")).collect()).collect()
    }

    /// What the compiler would find under this name in the frame's own unit, or from `unit` if one is given.
    pub(crate) fn find_near(&self, list: List, name: &str, scope: &Scope, unit: Option<usize>) -> Option<Die> {
        let contents = self.contents(unit.or_else(|| self.unit_at(scope.source_pc))?).ok()?;
        self.visible(&self.candidates(list(contents), name), name, scope).first().map(|item| item.die)
    }

    /// The same in any unit or, failing that, the one thing of this name in any scope.
    pub(crate) fn find(&self, list: List, name: &str, scope: &Scope) -> Result<Option<Die>> {
        if let Some(near) = self.find_near(list, name, scope, None) {
            return Ok(Some(near));
        }
        let all = self.all_contents(Some(scope.source_pc));
        let candidates: Vec<_> = all.flat_map(|contents| self.candidates(list(contents), name)).collect();
        let mut found = self.visible(&candidates, name, scope);
        if found.is_empty() && !name.starts_with("::") {
            let is_reachable = |item: &&Named| !item.is_local || name.contains("::") || !self.is_variable(item.die);
            found = candidates.into_iter().filter(is_reachable).filter(|item| self.goes_by(item.die, name)).collect();
            found.retain(|item| !self.is_library(item.die));
        }
        let mut names: Vec<_> = found.iter().map(|item| self.full_name(item.die)).collect();
        names.sort();
        names.dedup_by(|a, b| is_same(a, b));
        if names.len() > 1 {
            let (shown, more) =
                (names[..names.len().min(4)].join("`, `"), if names.len() > 4 { " and more" } else { "" });
            return Err(Error::Value(format!("`{name}` could be any of `{shown}`{more}: write its scope")));
        }
        self.one_of(&found, name)
    }

    /// The standard library's many names are found only with their scopes, since `size` is seldom meant as one of them.
    pub(crate) fn is_library(&self, die: Die) -> bool {
        let name = self.full_name(die);
        name.starts_with("std::") || (name.starts_with("__") && name.contains("::"))
    }

    fn is_variable(&self, die: Die) -> bool {
        self.entry(die).is_ok_and(|entry| entry.tag() == gimli::DW_TAG_variable)
    }

    /// Many units describe one type or constant, but each has its own `static` variable.
    fn one_of(&self, found: &[&Named], name: &str) -> Result<Option<Die>> {
        let has = |item: &Named, attribute| {
            self.entry(item.die).is_ok_and(|entry| self.inherited(item.die.unit, &entry, attribute).is_some())
        };
        let stored: Vec<_> = found.iter().filter(|item| has(item, gimli::DW_AT_location)).collect();
        match (stored.iter().find(|item| has(item, gimli::DW_AT_external)), &stored[..]) {
            (None, [first, .., last]) if first.die.unit != last.die.unit && !first.is_local => {
                let file = self.unit_name(first.die.unit).unwrap_or_default();
                Err(Error::Value(format!(
                    "several files have their own `{name}`: choose one, as in `'{file}'::{name}`"
                )))
            }
            (external, _) => Ok(external.or(stored.first()).copied().or(found.first()).map(|item| item.die)),
        }
    }

    fn candidates<'a>(&self, list: &'a [Named], name: &str) -> Vec<&'a Named> {
        let stem = stem(name);
        list.iter().filter(|item| item.name.starts_with(stem) && bare(&item.name) == stem).collect()
    }

    /// A plain `enum`'s name may be written before its enumerators, though it need not be.
    fn goes_by(&self, die: Die, name: &str) -> bool {
        let in_parent = |parent| format!("{}::{}", self.full_name(parent), stem(name));
        is_called(&self.full_name(die), name)
            || self.parent(die).is_some_and(|parent| is_called(&in_parent(parent), name))
    }

    /// Those in the innermost scope that has any.
    fn visible<'a>(&self, candidates: &[&'a Named], name: &str, scope: &Scope) -> Vec<&'a Named> {
        let wanted: Vec<_> = match name.strip_prefix("::") {
            _ if candidates.is_empty() => return Vec::new(),
            Some(global) => vec![global.to_owned()],
            None => self.prefixes(scope).into_iter().map(|prefix| prefix + name).collect(),
        };
        let called = |wanted: &String| -> Vec<_> {
            candidates.iter().copied().filter(|item| is_same(&self.full_name(item.die), wanted)).collect()
        };
        let mut found = wanted.iter().map(called).find(|found| !found.is_empty()).unwrap_or_default();
        // A function's own type hides any other.
        let function: Vec<_> =
            self.blocks_of(scope).last().into_iter().flat_map(|block| self.origins(block.die)).collect();
        found.sort_by_key(|item| {
            (!self.parent(item.die).is_some_and(|parent| function.contains(&parent)), item.is_local)
        });
        found
    }

    /// The file that a unit was compiled from, without its folder.
    pub(crate) fn unit_name(&self, unit: usize) -> Option<String> {
        let name = String::from_utf8_lossy(self.unit(unit).name.as_ref()?).into_owned();
        name.rsplit('/').next().map(str::to_owned)
    }

    /// A template parameter of the frame's function, or of a class around it.
    pub(crate) fn template_parameter(&self, tag: gimli::DwTag, name: &str, scope: &Scope) -> Option<Die> {
        let function = self.blocks_of(scope).last()?.die;
        let is_namespace = |die| self.entry(die).is_ok_and(|entry| entry.tag() == gimli::DW_TAG_namespace);
        let owners = std::iter::once(function).chain(self.enclosing(function).filter(|&die| !is_namespace(die)));
        owners.flat_map(|owner| self.origins(owner)).find_map(|owner| self.child_named(owner, tag, name))
    }

    pub(crate) fn child_named(&self, parent: Die, tag: gimli::DwTag, name: &str) -> Option<Die> {
        let mut children = self.children(parent).ok()?.into_iter();
        let found =
            children.find(|child| child.tag() == tag && self.name_of(parent.unit, child).as_deref() == Some(name))?;
        Some(Die { offset: found.offset(), ..parent })
    }
}
