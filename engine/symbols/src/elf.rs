//! The ELF's own symbol table, which serves where there is no DWARF.

use std::ops::Range;
use std::rc::Rc;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

#[derive(Clone, Debug)]
pub struct Symbol {
    /// Demangled, without parameters.
    pub name: Rc<str>,
    pub address: u64,
    pub size: u64,
    pub is_code: bool,
    /// Whether `address` is an offset from the thread pointer.
    pub is_thread_local: bool,
    pub(crate) mangled: Rc<str>,
}

pub(crate) struct Section {
    pub name: String,
    pub range: Range<u64>,
    pub is_code: bool,
}

pub(crate) fn demangle(name: &str) -> Option<String> {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?.demangle_with_options(&options).ok()
}

/// Whether `name` is `wanted` with, at most, more scopes before it and template arguments after it.
pub(crate) fn is_called(name: &str, wanted: &str) -> bool {
    let ends_in_scope =
        |name: &str| name.strip_suffix(wanted).is_some_and(|scopes| scopes.is_empty() || scopes.ends_with("::"));
    ends_in_scope(name) || (name.contains('<') && ends_in_scope(&without_template_arguments(name)))
}

fn without_template_arguments(name: &str) -> String {
    let mut depth = 0usize;
    let outside = |&letter: &char| {
        depth += usize::from(letter == '<');
        let outside = depth == 0;
        depth = depth.saturating_sub(usize::from(letter == '>'));
        outside
    };
    name.chars().filter(outside).collect()
}

/// The sections that take up memory.
pub(crate) fn sections(file: &object::File) -> Vec<Section> {
    let loaded = file.sections().filter(|section| section.address() != 0 || section.kind() == SectionKind::Text);
    loaded
        .map(|section| Section {
            name: section.name().unwrap_or_default().to_owned(),
            range: section.address()..section.address().saturating_add(section.size()),
            is_code: section.kind() == SectionKind::Text,
        })
        .collect()
}

/// Sorted by address. Among those at one address, the best name for it comes last.
pub(crate) fn symbols(file: &object::File) -> Vec<Symbol> {
    let mut symbols: Vec<_> = file
        .symbols()
        .filter(|symbol| !matches!(symbol.kind(), SymbolKind::File | SymbolKind::Section))
        .filter_map(|symbol| {
            // Mapping symbols and the assembler's local labels name nothing that a user wrote.
            let name = symbol
                .name()
                .ok()
                .filter(|name| !name.is_empty() && !name.starts_with('$') && !name.starts_with(".L"))?;
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            let mangled: Rc<str> = name.into();
            Some(Symbol {
                name: demangle(name).map_or_else(|| mangled.clone(), Rc::from),
                address: symbol.address(),
                size: symbol.size(),
                is_code: section.kind() == SectionKind::Text && symbol.kind() != SymbolKind::Data,
                is_thread_local: symbol.kind() == SymbolKind::Tls,
                mangled,
            })
        })
        .collect();
    symbols.sort_by_key(|symbol| (symbol.address, symbol.size > 0, !symbol.name.starts_with('_')));
    symbols
}
