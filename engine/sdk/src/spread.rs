//! Moves apart the variables of one `KS_LOCAL` declaration, which share a section that no linker script can split.
//!
//! The section holds no bytes, and code reaches each variable by its own symbol. So only the symbols and the section's
//! size need to change.

use std::collections::BTreeMap;

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind, SymbolKind};

use crate::layout::{GAP, is_local};

/// Where the fields lie, for one class of ELF.
struct Fields {
    /// The size of an address.
    width: usize,
    /// `e_shoff`, in the file's header.
    section_table: usize,
    section_header_size: usize,
    /// `sh_size`, in a section's header.
    section_size: usize,
    symbol_size: usize,
    /// `st_value`, in a symbol.
    symbol_value: usize,
}

const ELF32: Fields =
    Fields { width: 4, section_table: 32, section_header_size: 40, section_size: 20, symbol_size: 16, symbol_value: 4 };
const ELF64: Fields =
    Fields { width: 8, section_table: 40, section_header_size: 64, section_size: 32, symbol_size: 24, symbol_value: 8 };

/// The object with a gap after each such variable. `None` if there is nothing to change.
pub(crate) fn spread_locals(object: &[u8]) -> Option<Vec<u8>> {
    let file = object::File::parse(object).ok()?;
    let fields = if file.is_64() { ELF64 } else { ELF32 };
    let symbol_table = file.section_by_name(".symtab")?.file_range()?.0 as usize;
    let section_table = object.get(fields.section_table..)?.get(..fields.width)?;
    let section_table = section_table.iter().rfold(0, |offset, &byte| offset << 8 | usize::from(byte));
    let locals: Vec<_> = file.sections().filter(|section| section.name().is_ok_and(is_local)).collect();

    let mut changes = Vec::new();
    for section in locals.iter().filter(|section| section.kind() == SectionKind::UninitializedData) {
        let inside: Vec<_> = file.symbols().filter(|symbol| symbol.section_index() == Some(section.index())).collect();
        let variables = inside.iter().filter(|symbol| symbol.size() > 0);
        let sizes: BTreeMap<_, _> = variables.map(|symbol| (symbol.address(), symbol.size())).collect();
        // Each instance of a template has a section of its own, but under the same name.
        let has_namesake =
            locals.iter().any(|other| other.index() != section.index() && other.name() == section.name());
        let is_whole =
            |index| inside.iter().any(|symbol| symbol.index() == index && symbol.kind() == SymbolKind::Section);
        let is_reached_as_a_whole = || {
            let mut targets = file.sections().flat_map(|other| other.relocations()).map(|(_, entry)| entry.target());
            targets.any(|target| matches!(target, RelocationTarget::Symbol(index) if is_whole(index)))
        };
        if (sizes.len() < 2 && !has_namesake) || is_reached_as_a_whole() {
            continue;
        }
        let mut end = 0;
        for (start, size) in sizes {
            for symbol in inside.iter().filter(|symbol| symbol.address() == start) {
                changes.push((symbol_table + symbol.index().0 * fields.symbol_size + fields.symbol_value, end));
            }
            end = (end + size + GAP).next_multiple_of(section.align().max(GAP));
        }
        changes.push((section_table + section.index().0 * fields.section_header_size + fields.section_size, end));
    }

    let mut spread = (!changes.is_empty()).then(|| object.to_vec())?;
    for (at, value) in changes {
        spread.get_mut(at..at + fields.width)?.copy_from_slice(&value.to_le_bytes()[..fields.width]);
    }
    Some(spread)
}
