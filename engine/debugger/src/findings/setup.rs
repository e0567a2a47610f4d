//! Describes a program to the checker, which reads no symbols itself: whose code is where, and what each library
//! function does. It knows nothing of a run.

use kscript_analysis::Role;
use kscript_symbols::{Binding, Symbol};
use rangemap::RangeSet;

use crate::program::{Program, operators};

/// Finds the functions that the checker treats specially, such as `malloc` and `strlen`.
struct RoleFinder<'a> {
    program: &'a Program,
    /// Newlib may be linked with no debug information to tell it by, but its reentrant functions are still its own.
    has_newlib: bool,
    /// The code that has debug information.
    described: RangeSet<u64>,
}

impl RoleFinder<'_> {
    fn is_library(&self, function: &Symbol) -> bool {
        !self.program.libraries().is_own(function.address)
    }

    fn role_of(&self, function: &Symbol) -> Option<Role> {
        let name = function.linker_name();
        let is_local = function.binding == Binding::Local;
        if let Some(role) = Role::of_operator(name) {
            return Some(role);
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
    fn may_be_inlined_allocator(&self, function: &Symbol) -> bool {
        if self.is_library(function) || !matches!(self.role_of(function), Some(Role::Allocator { .. })) {
            return false;
        }
        // A function has one site for itself, and one for each inlined call.
        let sites = self.program.symbols().function_sites(function.linker_name());
        !self.described.contains(&function.address) || !sites.is_ok_and(|sites| sites.len() == 1)
    }

    /// Returns the role of the function that has all these names.
    fn role_of_aliases(&self, aliases: &[&Symbol]) -> Option<Role> {
        // A `memcpy` that is another name for `memmove` may overlap.
        let memmove = aliases.iter().filter(|function| function.linker_name() == "memmove");
        memmove.chain(aliases.iter().rev()).find_map(|function| self.role_of(function)).or_else(|| {
            let exported = aliases.iter().filter(|it| it.binding != Binding::Local).map(|it| it.linker_name());
            Role::by_default(exported).filter(|_| self.is_library(aliases[0]))
        })
    }
}

/// `atomics` has the address of each atomic access that the compiler listed. `in_order` is whether the user has said
/// that each core's accesses happen in their order.
pub(super) fn describe(program: &Program, atomics: Vec<u64>, in_order: bool) -> kscript_analysis::Program {
    let (image, symbols) = (program.image(), program.symbols());
    let finder = RoleFinder {
        program,
        has_newlib: symbols.symbol("_impure_ptr").is_some(),
        described: symbols.described_code().filter(|code| !code.is_empty()).collect(),
    };
    let functions: Vec<_> = symbols.functions().collect();
    let by_address = functions.chunk_by(|a, b| a.address == b.address);
    kscript_analysis::Program {
        operators: operators(symbols, program.libraries(), &finder.described),
        may_inline_allocator: functions.iter().any(|function| finder.may_be_inlined_allocator(function)),
        own: program.libraries().own_code(),
        has_library: image.has_c_library(),
        roles: by_address.filter_map(|aliases| Some((aliases[0].address, finder.role_of_aliases(aliases)?))).collect(),
        float_abi_bytes: image.float_abi_bytes as usize,
        extents: image.extents().collect(),
        gaps: kscript_sdk::gaps(image.bytes()),
        variables: symbols.data().map(|variable| variable.address).collect(),
        vector_functions: functions.iter().filter(|it| it.passes_vectors).map(|it| it.address).collect(),
        atomics: atomics.into_iter().collect(),
        is_in_order: in_order || image.needs_store_order,
    }
}
