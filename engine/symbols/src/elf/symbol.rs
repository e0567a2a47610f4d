//! One entry of an ELF's symbol table. It knows its name and address, and nothing of types.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolFlags, SymbolKind};

use crate::base::spelling;

/// The psABI's `STO_RISCV_VARIANT_CC`, which marks a function that does not use the standard calling convention.
const VARIANT_CONVENTION: u8 = 0x80;
const PLT_SUFFIX: &str = "@plt";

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
    /// For a thread-local variable, `address` is an offset in its object's block of such variables.
    pub is_thread_local: bool,
    pub binding: Binding,
    /// This is set for a function that takes or returns vectors in vector registers.
    pub passes_vectors: bool,
    /// This is set for an IFUNC. The code at `address` is then a resolver, which returns the real function.
    pub is_indirect: bool,
    /// This is set for a stub of the procedure linkage table, which has a name such as `puts@plt`.
    pub is_plt: bool,
    /// Other objects can link to an exported symbol.
    pub(super) is_exported: bool,
    /// A library keeps the old versions of a name for programs that were linked long ago.
    pub(super) is_old_version: bool,
    mangled: Rc<str>,
    /// A large C++ program takes seconds to demangle, so each name waits until it is needed.
    demangled: OnceCell<Rc<str>>,
    file: Option<Rc<str>>,
}

impl Symbol {
    /// Converts an entry that follows the file symbol `source`. The result is `None` if the entry is undefined, or
    /// names nothing that a user wrote, as mapping symbols and the assembler's local labels do.
    pub(super) fn read(
        file: &object::File,
        entry: &object::Symbol,
        bias: u64,
        source: Option<&Rc<str>>,
    ) -> Option<Self> {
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
        let SymbolFlags::Elf { st_info, st_other } = entry.flags() else { return None };
        let is_thread_local = entry.kind() == SymbolKind::Tls;
        // The full symbol table writes `name@@VERSION` for a name's current version, and `name@VERSION` for another.
        let (name, version) = name.split_once('@').map_or((name, None), |(name, version)| (name, Some(version)));
        Some(Self {
            address: entry.address().wrapping_add(if is_thread_local { 0 } else { bias }),
            size: entry.size(),
            is_code: section.kind() == SectionKind::Text && entry.kind() != SymbolKind::Data,
            is_thread_local,
            binding,
            passes_vectors: st_other.0 & VARIANT_CONVENTION != 0,
            is_indirect: st_info.st_type() == object::elf::STT_GNU_IFUNC,
            is_plt: false,
            is_exported: false,
            is_old_version: version.is_some_and(|version| !version.starts_with('@')),
            mangled: name.into(),
            demangled: OnceCell::new(),
            file: source.filter(|_| entry.is_local()).cloned(),
        })
    }

    /// Makes the symbol for the PLT stub of a function.
    pub(super) fn of_stub(function: &str, address: u64, size: u64) -> Self {
        Self {
            address,
            size,
            is_code: true,
            is_thread_local: false,
            binding: Binding::Local,
            passes_vectors: false,
            is_indirect: false,
            is_plt: true,
            is_exported: false,
            is_old_version: false,
            mangled: format!("{function}{PLT_SUFFIX}").into(),
            demangled: OnceCell::new(),
            file: None,
        }
    }

    /// Returns the demangled name, without parameters.
    pub fn name(&self) -> &Rc<str> {
        self.demangled.get_or_init(|| {
            let suffix = if self.is_plt { PLT_SUFFIX } else { "" };
            let demangled = spelling::demangle(self.mangled.trim_end_matches(PLT_SUFFIX));
            demangled.map_or_else(|| self.mangled.clone(), |name| (name + suffix).into())
        })
    }

    /// Returns the name as the symbol table has it, which in C++ is mangled.
    pub fn linker_name(&self) -> &str {
        &self.mangled
    }

    /// Returns the source file, without its folder, that a local symbol belongs to.
    pub(crate) fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    pub fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }

    /// Makes a test of whether `wanted` is a symbol's linker's name, or `compare` accepts it for the demangled name. A
    /// name is demangled only if its mangled form shows that it could match.
    pub(crate) fn matching(wanted: &str, compare: fn(&str, &str) -> bool) -> impl Fn(&&Self) -> bool + Copy {
        let stem = spelling::stem(wanted).trim_start_matches('~');
        // Mangling replaces an operator's name with a code.
        let is_operator = stem.starts_with("operator");
        move |symbol| {
            *symbol.mangled == *wanted
                || ((is_operator || symbol.mangled.contains(stem)) && compare(symbol.name(), wanted))
        }
    }
}
