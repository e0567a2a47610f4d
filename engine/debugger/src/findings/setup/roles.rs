//! Finds the functions of one ELF object that the checker treats specially, such as `malloc` and `strlen`.

use kscript_analysis::Role;
use kscript_symbols::{Binding, Symbol, Symbols};
use rangemap::RangeSet;

use crate::program::Libraries;

/// What the rules need to know about one object.
pub(super) struct RoleFinder<'a> {
    /// The symbols of that object alone.
    symbols: &'a Symbols,
    libraries: &'a Libraries,
    /// Whether the object is a library of the system's that is not the toolchain's, and may synchronise in any way.
    is_third_party: bool,
    /// Newlib may be linked with no debug information to tell it by, but its reentrant functions are still its own.
    has_newlib: bool,
    /// The code that has debug information.
    described: &'a RangeSet<u64>,
}

impl<'a> RoleFinder<'a> {
    pub fn new(
        symbols: &'a Symbols,
        libraries: &'a Libraries,
        is_third_party: bool,
        described: &'a RangeSet<u64>,
    ) -> Self {
        Self { symbols, libraries, is_third_party, has_newlib: symbols.symbol("_impure_ptr").is_some(), described }
    }

    fn is_library(&self, function: &Symbol) -> bool {
        !self.libraries.is_own(function.address)
    }

    fn role_of(&self, function: &Symbol) -> Option<Role> {
        let name = function.linker_name();
        if function.is_plt {
            // The rule for a compiler's guard around a square root must know what a stub leads to.
            return Role::of_arithmetic(name.strip_suffix("@plt")?);
        }
        let is_local = function.binding == Binding::Local;
        if let Some(role) = Role::of_operator(name).or_else(|| Role::of_test_framework(name)) {
            return Some(role);
        }
        if self.is_third_party {
            return Role::of_replacement(name);
        }
        if self.is_library(function) {
            return Role::of(name);
        }
        // The linker makes libgcc's functions local.
        let may_be_libgcc = !self.described.contains(&function.address) && (!is_local || name.starts_with("__"));
        if may_be_libgcc && let Some(role) = Role::of_arithmetic(name) {
            Some(role)
        } else if is_local {
            None
        } else if self.has_newlib && name.starts_with('_') && name.ends_with("_r") {
            Role::of(name)
        } else {
            Role::of_replacement(name)
        }
    }

    /// Says whether a function is the program's own allocator, and may have been inlined somewhere.
    pub fn may_be_inlined_allocator(&self, function: &Symbol) -> bool {
        if self.is_library(function) || !matches!(self.role_of(function), Some(Role::Allocator { .. })) {
            return false;
        }
        // A function has one site for itself, and one for each inlined call.
        let sites = self.symbols.function_sites(function.linker_name());
        !self.described.contains(&function.address) || !sites.is_ok_and(|sites| sites.len() == 1)
    }

    /// Returns the role of the function that has all these names.
    pub fn role_of_aliases(&self, aliases: &[&Symbol]) -> Option<Role> {
        // A `memcpy` that is another name for `memmove` may overlap.
        let memmove = aliases.iter().filter(|function| function.linker_name() == "memmove");
        memmove.chain(aliases.iter().rev()).find_map(|function| self.role_of(function)).or_else(|| {
            let exported = aliases.iter().filter(|it| it.binding != Binding::Local).map(|it| it.linker_name());
            Role::by_default(exported)
                .filter(|_| self.is_library(aliases[0]) && !self.is_third_party && !aliases[0].is_plt)
        })
    }
}
