//! The ELF's own symbol table, which serves where there is no DWARF.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolFlags, SymbolKind};

use crate::spelling;

/// The psABI's `STO_RISCV_VARIANT_CC`.
const VARIANT_CONVENTION: u8 = 0x80;

/// Who else may refer to a symbol, and whether another definition may replace it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Local,
    Weak,
    Global,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    /// A large C++ program takes seconds to demangle, so each name waits until it is needed.
    demangled: OnceCell<Rc<str>>,
    pub address: u64,
    pub size: u64,
    pub is_code: bool,
    /// Whether `address` is an offset from the thread pointer.
    pub is_thread_local: bool,
    pub binding: Binding,
    /// Whether it is a function that takes or returns vectors in their registers.
    pub passes_vectors: bool,
    pub(crate) mangled: Rc<str>,
    /// For one that is local to a file, that file without its folder.
    pub(crate) file: Option<Rc<str>>,
}

impl Symbol {
    /// Demangled, without parameters.
    pub fn name(&self) -> &Rc<str> {
        self.demangled.get_or_init(|| demangle(&self.mangled).map_or_else(|| self.mangled.clone(), Rc::from))
    }

    pub fn linker_name(&self) -> &str {
        &self.mangled
    }

    /// Whether `test` holds for its name, which is not demangled unless it could be `wanted`.
    pub(crate) fn answers_to(&self, wanted: &str, test: fn(&str, &str) -> bool) -> bool {
        let stem = spelling::stem(wanted).trim_start_matches('~');
        *self.mangled == *wanted
            || ((stem.starts_with("operator") || self.mangled.contains(stem)) && test(self.name(), wanted))
    }
}

pub(crate) struct Section {
    pub name: String,
    pub range: Range<u64>,
    pub is_code: bool,
}

pub(crate) fn demangle(name: &str) -> Option<String> {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok())??.demangle_with_options(&options).ok()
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
    let mut source: Option<Rc<str>> = None;
    let mut symbols: Vec<_> = file
        .symbols()
        .filter(|symbol| symbol.kind() != SymbolKind::Section)
        .filter_map(|symbol| {
            if symbol.kind() == SymbolKind::File {
                source = symbol.name().ok().and_then(|name| name.rsplit('/').next()).map(Rc::from);
                return None;
            }
            // Mapping symbols and the assembler's local labels name nothing that a user wrote.
            let name = symbol
                .name()
                .ok()
                .filter(|name| !name.is_empty() && !name.starts_with('$') && !name.starts_with(".L"))?;
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            Some(Symbol {
                demangled: OnceCell::new(),
                address: symbol.address(),
                size: symbol.size(),
                is_code: section.kind() == SectionKind::Text && symbol.kind() != SymbolKind::Data,
                is_thread_local: symbol.kind() == SymbolKind::Tls,
                binding: match () {
                    () if symbol.is_weak() => Binding::Weak,
                    () if symbol.is_local() => Binding::Local,
                    () => Binding::Global,
                },
                passes_vectors: matches!(symbol.flags(), SymbolFlags::Elf { st_other, .. } if st_other.0 & VARIANT_CONVENTION != 0),
                mangled: name.into(),
                file: source.clone().filter(|_| symbol.is_local()),
            })
        })
        .collect();
    symbols.sort_by_key(|symbol| {
        (symbol.address, symbol.size > 0, symbol.mangled.starts_with("_Z") || !symbol.mangled.starts_with('_'))
    });
    symbols
}

/// Where each linked object's code starts, sorted, and whether the object names its source file. The linker gives the
/// object's own name for one that does not, such as a member of a distribution's C library.
pub(crate) fn object_starts(file: &object::File) -> Vec<(u64, bool)> {
    let (mut starts, mut names_source) = (Vec::new(), false);
    for symbol in file.symbols() {
        match symbol.name().unwrap_or_default() {
            name if symbol.kind() == SymbolKind::File => names_source = !name.is_empty() && !name.ends_with(".o"),
            // The assembler puts this mapping symbol at the start of each run of instructions.
            name if name.starts_with("$x") => starts.push((symbol.address(), names_source)),
            _ => {}
        }
    }
    starts.sort_unstable();
    starts
}
