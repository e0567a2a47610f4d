//! One entry of an ELF's symbol table. It knows its name and address, and nothing of types.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolFlags, SymbolKind};

use crate::spelling;

/// The psABI's `STO_RISCV_VARIANT_CC`, which marks a function that does not use the standard calling convention.
const VARIANT_CONVENTION: u8 = 0x80;

/// A symbol's binding says who else may refer to it, and whether another definition may replace it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Local,
    Weak,
    Global,
}

/// A function, a variable or a label, as the linker sees it.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub address: u64,
    pub size: u64,
    pub is_code: bool,
    /// For a thread-local variable, `address` is an offset from the thread pointer.
    pub is_thread_local: bool,
    pub binding: Binding,
    /// This is set for a function that takes or returns vectors in vector registers.
    pub passes_vectors: bool,
    mangled: Rc<str>,
    /// A large C++ program takes seconds to demangle, so each name waits until it is needed.
    demangled: OnceCell<Rc<str>>,
    file: Option<Rc<str>>,
}

impl Symbol {
    /// Converts an entry that follows the file symbol `source`. The result is `None` if the entry is undefined, or
    /// names nothing that a user wrote, as mapping symbols and the assembler's local labels do.
    pub(super) fn read(file: &object::File, entry: &object::Symbol, source: Option<&Rc<str>>) -> Option<Self> {
        let name = entry.name().ok()?;
        if name.is_empty() || name.starts_with('$') || name.starts_with(".L") {
            return None;
        }
        let section = file.section_by_index(entry.section_index()?).ok()?;
        let binding = if entry.is_weak() {
            Binding::Weak
        } else if entry.is_local() {
            Binding::Local
        } else {
            Binding::Global
        };
        let passes_vectors = match entry.flags() {
            SymbolFlags::Elf { st_other, .. } => st_other.0 & VARIANT_CONVENTION != 0,
            _ => false,
        };
        Some(Self {
            address: entry.address(),
            size: entry.size(),
            is_code: section.kind() == SectionKind::Text && entry.kind() != SymbolKind::Data,
            is_thread_local: entry.kind() == SymbolKind::Tls,
            binding,
            passes_vectors,
            mangled: name.into(),
            demangled: OnceCell::new(),
            file: source.filter(|_| entry.is_local()).cloned(),
        })
    }

    /// Returns the demangled name, without parameters.
    pub fn name(&self) -> &Rc<str> {
        self.demangled.get_or_init(|| spelling::demangle(&self.mangled).map_or_else(|| self.mangled.clone(), Rc::from))
    }

    /// Returns the name as the symbol table has it, which in C++ is mangled.
    pub fn linker_name(&self) -> &str {
        &self.mangled
    }

    /// Returns the source file, without its folder, that a local symbol belongs to.
    pub(crate) fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    pub(crate) fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }

    /// Tells whether `wanted` is the linker's name, or `compare` accepts it for the demangled name. A name is demangled
    /// only if its mangled form shows that it could match.
    pub(crate) fn matches(&self, wanted: &str, compare: fn(&str, &str) -> bool) -> bool {
        let stem = spelling::stem(wanted).trim_start_matches('~');
        // Mangling replaces an operator's name with a code.
        let could_match = stem.starts_with("operator") || self.mangled.contains(stem);
        *self.mangled == *wanted || (could_match && compare(self.name(), wanted))
    }
}
