//! Tells whether C++'s global `operator new` and `operator delete` are the library's or the program's own.
//!
//! The linker often puts the library's operators straight after the user's code, where their place does not tell whose
//! they are. Their lack of debug information, and the object that they came from, tell instead.

use kscript_analysis::{Operators, Role};
use kscript_symbols::{Symbol, Symbols};
use rangemap::RangeSet;

use super::Libraries;

/// `described` is the code that has debug information.
pub(crate) fn operators(symbols: &Symbols, libraries: &Libraries, described: &RangeSet<u64>) -> Operators {
    let is_operator = |function: &&Symbol| Role::of_operator(function.linker_name()).is_some();
    let suspects = symbols
        .functions()
        .filter(is_operator)
        .filter(|operator| !operator.is_plt && libraries.is_own(operator.address));
    // Unless C++'s library is linked into the same object, the operators there cannot be that library's.
    let has_library = symbols
        .functions()
        .any(|it| !it.is_plt && matches!(it.linker_name(), "__cxa_throw" | "_ZSt15get_new_handlerv"));
    let is_static = Libraries::has_start_up_code(symbols) || symbols.section(".dynamic").is_none();
    let judge =
        |operator| if has_library || is_static { whose(operator, symbols, described) } else { Operators::Replaced };
    suspects.map(judge).max().unwrap_or_default()
}

/// Judges one operator that lies among the user's code.
fn whose(operator: &Symbol, symbols: &Symbols, described: &RangeSet<u64>) -> Operators {
    if described.contains(&operator.address) {
        return Operators::Replaced;
    }
    let names_its_source = |function: Option<&Symbol>| symbols.names_its_source(function?.address);
    let main = symbols.symbol("main");
    let user_has_debug_info = main.is_some_and(|main| described.contains(&main.address));
    if names_its_source(Some(operator)) == Some(false) {
        // The members of a distribution's library name no source, but nor does the object from link-time optimisation.
        let is_library = user_has_debug_info || names_its_source(main) == Some(true);
        return if is_library { Operators::Library } else { Operators::Unknown };
    }
    // GNU ld marks where each object starts. With lld, a library's member seems to belong to the last source named.
    if names_its_source(symbols.symbol("__libc_start_main")) == Some(false) {
        Operators::Replaced
    } else if user_has_debug_info {
        Operators::Library
    } else {
        Operators::Unknown
    }
}
