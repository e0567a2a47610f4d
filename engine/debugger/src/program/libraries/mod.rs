//! Tells the toolchain's libraries from the user's code.
//!
//! Code is a library's only on evidence in the ELF: its section, its place in the linker's order, a name that the
//! language or its ABI reserves, or having been compiled together with such functions. All else is the user's. What a
//! folder or one of the user's functions is called counts for nothing.

mod detect;
mod families;
mod operators;

use std::ops::Range;

use kscript_symbols::Symbols;
use rangemap::RangeMap;

use detect::Detector;
pub(crate) use operators::operators;

/// The name of the library that each part of a program's code belongs to. The user's code has no entry.
pub(crate) struct Libraries(RangeMap<u64, &'static str>);

impl Libraries {
    pub fn find(symbols: &Symbols) -> Self {
        Self(Detector::new(symbols).detect())
    }

    /// Says whether the C library's start-up code is among the symbols. Without it, that library cannot be found.
    pub fn has_start_up_code(symbols: &Symbols) -> bool {
        symbols.functions().any(detect::is_start_up)
    }

    /// Returns the user's code as sorted, disjoint ranges. They take in all memory that holds no library.
    pub fn own_code(&self) -> Vec<Range<u64>> {
        self.0.gaps(&(0..u64::MAX)).collect()
    }

    /// Says whether the code at an address is the user's.
    pub fn is_own(&self, pc: u64) -> bool {
        !self.0.contains_key(&pc)
    }

    /// Lists each library with its bytes of code, in the order of their addresses. kscript's runtime is left out.
    pub fn sizes(&self) -> Vec<(&'static str, u64)> {
        let mut sizes = Vec::<(&str, u64)>::new();
        for (code, &name) in self.0.iter().filter(|(_, name)| **name != families::RUNTIME) {
            match sizes.iter_mut().find(|(known, _)| *known == name) {
                Some((_, size)) => *size += code.end - code.start,
                None => sizes.push((name, code.end - code.start)),
            }
        }
        sizes
    }
}

#[cfg(test)]
mod tests {
    use super::families::{C_LIBRARY, RUNTIME};
    use super::*;

    #[test]
    fn the_user_has_the_gaps_and_a_library_has_the_sum_of_its_parts() {
        let libraries = Libraries([(10..20, C_LIBRARY), (20..25, RUNTIME), (40..43, C_LIBRARY)].into_iter().collect());
        assert_eq!(libraries.own_code(), [0..10, 25..40, 43..u64::MAX]);
        assert_eq!(libraries.sizes(), [(C_LIBRARY, 13)]);
    }
}
