//! Describes one ELF object to the checker, from its symbols and its sections. It knows no other object.

use std::ops::Range;

use kscript_analysis::{Object, Owner, Role, Variable};
use kscript_symbols::{Symbol, Symbols};
use rangemap::{RangeMap, RangeSet};

use super::roles::RoleFinder;
use crate::program::{Libraries, Program, ProgramId, operators};

/// The sections in which a compiler puts variables. Any other may be a table that the linker has put together from
/// many variables, and that the program goes through as one.
const VARIABLE_SECTIONS: [&str; 7] = [".data", ".bss", ".rodata", ".sdata", ".sbss", ".srodata", ".data.rel.ro"];
/// The labels from which the start-up code of firmware clears or copies all the variables that follow.
const START_LABELS: &str = "__bss_start __bss_start__ _bss_start _sbss __sbss __bss_begin _bss __data_start __data_start__ \
    _data_start _sdata __sdata __data_begin _data _edata";

/// Describes all of an object but its atomic accesses.
pub(super) fn describe(program: &Program, object: &kscript_symbols::Object) -> Object {
    let (symbols, libraries) = (&program.symbols().only(object.id()), program.libraries());
    let span = object.range();
    let is_library = libraries.name_of(object).is_some();
    let has_start_up_code = Libraries::has_start_up_code(symbols);
    let is_linux = program.image().has_c_library();
    // For the first program, the checks that need the symbols have been switched off instead.
    let is_stripped =
        object.is_executable() && program.id() != ProgramId::FIRST && !program.is_dynamic() && !has_start_up_code;
    // musl's loader is its C library too, and names its functions.
    if (is_stripped || object.is_loader() && !has_start_up_code) && !span.is_empty() {
        let owners = [(span.clone(), Owner::Nameless)].into_iter().collect();
        return Object { span, owners, is_stripped, ..Object::default() };
    }

    let described: RangeSet<_> =
        if is_library { RangeSet::new() } else { symbols.described_code().filter(|code| !code.is_empty()).collect() };
    let finder =
        RoleFinder::new(symbols, libraries, is_library && Libraries::toolchain_name(object).is_none(), &described);
    let functions: Vec<_> = symbols.functions().collect();
    let mut result = Object {
        operators: operators(symbols, libraries, &described),
        may_inline_allocator: functions.iter().any(|function| finder.may_be_inlined_allocator(function)),
        owners: libraries.code_in(object).iter().map(|(code, _)| (code.clone(), Owner::Library)).collect(),
        vector_functions: functions.iter().filter(|it| it.passes_vectors).map(|it| it.address).collect(),
        variables: if is_library { Vec::new() } else { variables(symbols, is_linux) },
        allocator_data: symbols
            .symbol("main_arena")
            .map(Symbol::range)
            .or((is_library && has_start_up_code).then(|| span.clone())),
        span,
        ..Object::default()
    };
    for aliases in functions.chunk_by(|a, b| a.address == b.address) {
        // A resolver has a name of its own too, which is not that of the function that it chooses.
        let indirect: Vec<_> = aliases.iter().copied().filter(|it| it.is_indirect).collect();
        let (roles, names) = if indirect.is_empty() {
            (&mut result.roles, aliases)
        } else {
            (&mut result.indirect_roles, &indirect[..])
        };
        roles.extend(finder.role_of_aliases(names).map(|role| (aliases[0].address, role)));
    }
    if object.soname() == Some("libc.so.6") && symbols.symbol("_int_free").is_none() {
        mark_unnamed_allocator(&functions, &mut result.owners);
    }
    let stubs = symbols.code_sections().filter(|(name, code)| matches!(*name, ".plt" | ".iplt") && !code.is_empty());
    result.owners.extend(stubs.map(|(_, code)| (code, Owner::Stub)));
    if !is_linux {
        let end = result.variables.last().map_or(0, |last| last.bytes.end);
        let labels = START_LABELS.split_whitespace().filter_map(|name| symbols.symbol(name));
        result.labelled_runs = labels.filter(|label| label.size == 0).map(|label| label.address..end).collect();
    }
    result
}

/// Gives the allocator the unnamed code among the functions that glibc exports from `malloc.c`. Its other parts call
/// some of that code, as when a thread ends or the process forks.
fn mark_unnamed_allocator(functions: &[&Symbol], owners: &mut RangeMap<u64, Owner>) {
    let is_allocators = |function: &Symbol| {
        matches!(Role::of(function.linker_name()), Some(Role::Allocator { .. }))
            || function.linker_name() == "__default_morecore"
    };
    for pair in functions.windows(2).filter(|pair| !pair[1].is_plt && is_allocators(pair[1])) {
        let between = pair[0].range().end..pair[1].address;
        if !between.is_empty() {
            owners.insert(between, Owner::Allocator);
        }
    }
}

/// Lists the global variables. Those that overlap, as aliases do, count as one that has the name of the first.
fn variables(symbols: &Symbols, is_linux: bool) -> Vec<Variable> {
    let sections: Vec<Range<u64>> = VARIABLE_SECTIONS.iter().filter_map(|name| symbols.section(name)).collect();
    let mut all: Vec<_> =
        symbols.data().filter(|it| !is_linux || sections.iter().any(|bytes| bytes.contains(&it.address))).collect();
    all.sort_by_key(|symbol| (symbol.address, std::cmp::Reverse(symbol.size)));
    let mut variables = Vec::<Variable>::new();
    for symbol in all {
        match variables.last_mut() {
            Some(last) if symbol.address < last.bytes.end => last.bytes.end = last.bytes.end.max(symbol.range().end),
            _ => variables.push(Variable {
                name: symbol.linker_name().into(),
                bytes: symbol.range(),
                element_size: None,
            }),
        }
    }
    variables
}
