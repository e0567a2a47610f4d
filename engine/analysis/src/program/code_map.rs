//! Says what a jump of one process lands in, with a cache in front of the program's objects.
//!
//! It also keeps the roles that show only at run time, which are those of indirect functions. It must not know any
//! call.

use std::ops::Range;
use std::rc::Rc;

use kscript_machine::observe::QuietCalls;
use rustc_hash::FxHashMap;

use super::Program;
use super::object::Owner;
use super::roles::Role;

/// The number of entries in the direct-mapped cache.
const CACHE_ENTRIES: usize = 4096;
/// A guest can call a resolver for ever, and have it return anything. Real programs have a few dozen.
const MAX_RESOLVED: usize = 4096;
/// No jump leads to an odd address, so this entry matches none.
const NO_ENTRY: (u64, Destination) = (
    1,
    Destination {
        owner: Owner::User,
        has_role: false,
        is_named: false,
        passes_vectors: false,
        relies_on_configuration: None,
    },
);
/// The number of entries in the direct-mapped cache of roles.
const ROLE_ENTRIES: usize = 128;

/// What is known about the target of a jump.
#[derive(Clone, Copy)]
pub struct Destination {
    pub owner: Owner,
    pub has_role: bool,
    /// Whether a name gives it a role, which therefore never changes.
    is_named: bool,
    pub passes_vectors: bool,
    /// Whether the code there may rely on `vl` or `vtype`, once that has been asked.
    relies_on_configuration: Option<bool>,
}

impl Destination {
    /// Says whether a jump that neither calls nor returns stays within one owner's code, and enters no function that
    /// has a role. Libraries switch contexts and bind functions by indirect jumps, so only the user's count.
    #[inline(always)]
    fn is_inner_from(self, source: Owner, is_direct: bool) -> bool {
        self.owner == source && !self.is_named && source != Owner::Stub && (is_direct || source == Owner::User)
    }
}

/// The calls that translated code may defer. A copy starts empty, since its process may come to map other code.
#[derive(Default)]
struct OwnQuietCalls(Rc<QuietCalls>);

impl Clone for OwnQuietCalls {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// One process's program, with what has been learnt about its code.
#[derive(Clone)]
pub struct CodeMap {
    program: Rc<Program>,
    /// The roles of the functions that resolvers have chosen.
    resolved: FxHashMap<u64, Role>,
    cache: Box<[(u64, Destination); CACHE_ENTRIES]>,
    roles: Box<[Option<(u64, Role)>; ROLE_ENTRIES]>,
    /// Whether the code at each address may rely on `vl` or `vtype`, for those that have been asked about.
    reliances: FxHashMap<u64, bool>,
    quiet_calls: OwnQuietCalls,
}

impl CodeMap {
    pub fn new(program: Program) -> Self {
        Self {
            program: program.into(),
            resolved: FxHashMap::default(),
            cache: Box::new([NO_ENTRY; CACHE_ENTRIES]),
            roles: Box::new([None; ROLE_ENTRIES]),
            reliances: FxHashMap::default(),
            quiet_calls: OwnQuietCalls::default(),
        }
    }

    #[inline(always)]
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Takes the program anew, since an object has been mapped or unmapped.
    pub fn update(&mut self, program: Program) {
        self.program = program.into();
        self.cache.fill(NO_ENTRY);
        self.roles.fill(None);
        self.reliances.clear();
        self.quiet_calls.0.clear();
    }

    /// Returns the table of quiet calls, which is emptied whenever what is known about a target changes.
    #[inline(always)]
    pub fn quiet_calls(&self) -> &Rc<QuietCalls> {
        &self.quiet_calls.0
    }

    #[inline(always)]
    pub fn destination(&mut self, target: u64) -> Destination {
        match self.cache[index_of(target)] {
            (address, destination) if address == target => destination,
            _ => self.fill_cache(target),
        }
    }

    #[inline(never)]
    fn fill_cache(&mut self, target: u64) -> Destination {
        let destination = self.describe(target);
        self.cache[index_of(target)] = (target, destination);
        destination
    }

    fn describe(&self, target: u64) -> Destination {
        let object = self.program.object_at(target);
        Destination {
            owner: self.program.owner_of(target),
            has_role: self.role_at(target).is_some(),
            is_named: object
                .is_some_and(|it| it.roles.contains_key(&target) || it.indirect_roles.contains_key(&target)),
            passes_vectors: object.is_some_and(|it| it.vector_functions.contains(&target)),
            relies_on_configuration: None,
        }
    }

    /// Says whether the code at an address may rely on `vl` or `vtype`. `scan` finds that out the first time.
    #[inline(always)]
    pub fn relies_on_configuration(&mut self, pc: u64, scan: impl FnOnce() -> bool) -> bool {
        self.destination(pc);
        *self.cache[index_of(pc)]
            .1
            .relies_on_configuration
            .get_or_insert_with(|| *self.reliances.entry(pc).or_insert_with(scan))
    }

    /// Does what [`Self::role_at`] does, through a cache.
    #[inline(always)]
    pub fn cached_role_at(&mut self, entry: u64) -> Option<Role> {
        let index = ((entry / 2) ^ (entry >> 8)) as usize % ROLE_ENTRIES;
        if self.roles[index].is_none_or(|(cached, _)| cached != entry) {
            self.roles[index] = self.role_at(entry).map(|role| (entry, role));
        }
        self.roles[index].map(|(_, role)| role)
    }

    /// Says whether a jump that neither calls nor returns means nothing to the checks.
    #[inline(always)]
    pub fn is_inner_jump(&mut self, pc: u64, target: u64, is_direct: bool) -> bool {
        self.destination(target).is_inner_from(self.destination(pc).owner, is_direct)
    }

    /// Says the same of a direct jump, without the cache.
    pub fn is_inner_direct_jump(&self, pc: u64, target: u64) -> bool {
        self.describe(target).is_inner_from(self.program.owner_of(pc), true)
    }

    /// Returns addresses around an indirect jump for which it is an inner one.
    pub fn inner_targets(&self, pc: u64) -> Range<u64> {
        let Some(object) = self.program.object_at(pc).filter(|object| object.span.contains(&pc)) else { return 0..0 };
        let Some(mut around) = object.owners.gaps(&object.span).find(|gap| gap.contains(&pc)) else { return 0..0 };
        for &entry in object.roles.keys().chain(object.indirect_roles.keys()) {
            if entry <= pc {
                around.start = around.start.max(entry + 1);
            } else {
                around.end = around.end.min(entry);
            }
        }
        around
    }

    /// Returns the role of the function that starts at an address.
    pub fn role_at(&self, entry: u64) -> Option<Role> {
        let object = self.program.object_at(entry)?;
        let named = object.roles.get(&entry).or_else(|| self.resolved.get(&entry)).copied();
        named.or_else(|| {
            let is_resolver = object.indirect_roles.contains_key(&entry);
            let is_in_allocator = object.owner_of(entry) == Owner::Allocator;
            is_resolver.then_some(Role::Resolver { entry }).or(is_in_allocator.then_some(Role::HOUSEKEEPING))
        })
    }

    /// Notes that the resolver at `resolver` has chosen the function at `entry`.
    pub fn resolve(&mut self, resolver: u64, entry: u64) {
        let role = self.program.object_at(resolver).and_then(|object| object.indirect_roles.get(&resolver));
        if let Some(&role) = role
            && self.resolved.len() < MAX_RESOLVED
        {
            self.resolved.insert(entry, role);
            self.cache[index_of(entry)] = NO_ENTRY;
            self.roles.fill(None);
            self.quiet_calls.0.clear();
        }
    }
}

#[inline(always)]
fn index_of(address: u64) -> usize {
    (address / 2) as usize % CACHE_ENTRIES
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::Object;

    fn with_library(library: Object) -> Program {
        Program { objects: vec![Rc::default(), library.into()], ..Program::default() }
    }

    #[test]
    fn an_object_is_known_from_when_it_is_mapped_until_it_is_unmapped() {
        let mut code = CodeMap::new(Program::default());
        assert_eq!(code.destination(0x5000).owner, Owner::User);
        let owners = [(0x5000..0x6000, Owner::Library)].into_iter().collect();
        code.update(with_library(Object { span: 0x5000..0x6000, owners, ..Object::default() }));
        assert_eq!(code.destination(0x5000).owner, Owner::Library);
        code.update(Program::default());
        assert_eq!(code.destination(0x5000).owner, Owner::User);
    }

    #[test]
    fn the_function_that_a_resolver_returns_gets_the_role_of_its_name() {
        let memcpy = Role::of("memcpy").unwrap();
        let indirect_roles = [(0x5000, memcpy)].into_iter().collect();
        let mut code = CodeMap::new(with_library(Object { span: 0x5000..0x6000, indirect_roles, ..Object::default() }));
        assert_eq!(code.role_at(0x5000), Some(Role::Resolver { entry: 0x5000 }));
        assert!(!code.destination(0x5100).has_role);
        code.resolve(0x5000, 0x5100);
        assert!(code.destination(0x5100).has_role);
        assert_eq!(code.role_at(0x5100), Some(memcpy));
    }
}
