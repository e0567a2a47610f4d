//! Moves apart the variables of one `KS_LOCAL` declaration, which share a section that no linker script can split.
//!
//! The section holds no bytes, and code reaches each variable by its own symbol. So this module patches only the
//! symbols and the section's size in the object file, and needs to know nothing of the code.

use std::collections::BTreeMap;

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind, SymbolKind};

use super::gaps::{GAP, is_local};

/// The sizes and offsets, in bytes, that one class of ELF has.
struct Class {
    address_size: usize,
    /// This is the offset of `e_shoff` in the file's header.
    section_table_field: usize,
    section_header_size: usize,
    /// This is the offset of `sh_size` in a section's header.
    section_size_field: usize,
    symbol_size: usize,
    /// This is the offset of `st_value` in a symbol.
    symbol_value_field: usize,
}

const ELF32: Class = Class {
    address_size: 4,
    section_table_field: 32,
    section_header_size: 40,
    section_size_field: 20,
    symbol_size: 16,
    symbol_value_field: 4,
};
const ELF64: Class = Class {
    address_size: 8,
    section_table_field: 40,
    section_header_size: 64,
    section_size_field: 32,
    symbol_size: 24,
    symbol_value_field: 8,
};

/// Returns the object file with a gap after each such variable, or `None` if there is nothing to change.
pub(crate) fn spread_locals(object: &[u8]) -> Option<Vec<u8>> {
    let file = object::File::parse(object).ok()?;
    let class = if file.is_64() { ELF64 } else { ELF32 };
    let (symbol_table, _) = file.section_by_name(".symtab")?.file_range()?;
    let section_table_field = object.get(class.section_table_field..)?.get(..class.address_size)?;
    let section_table = section_table_field.iter().rfold(0, |offset, &byte| offset << 8 | usize::from(byte));

    // Each patch is the offset of a field in the file, and the field's new value.
    let mut patches = Vec::new();
    let locals: Vec<_> = file.sections().filter(|section| section.name().is_ok_and(is_local)).collect();
    for section in locals.iter().filter(|section| section.kind() == SectionKind::UninitializedData) {
        let symbols: Vec<_> = file.symbols().filter(|symbol| symbol.section_index() == Some(section.index())).collect();
        let variables = symbols.iter().filter(|symbol| symbol.size() > 0);
        let sizes: BTreeMap<_, _> = variables.map(|symbol| (symbol.address(), symbol.size())).collect();
        // Each instance of a template has a section of its own, but a linker script cannot tell them apart by name.
        let shares_name = locals.iter().any(|other| other.index() != section.index() && other.name() == section.name());
        if (sizes.len() < 2 && !shares_name) || is_reached_by_offset(&file, &symbols) {
            continue;
        }
        let (starts, section_size) = spread(&sizes, section.align());
        for symbol in &symbols {
            if let Some(&start) = starts.get(&symbol.address()) {
                patches.push((
                    symbol_table as usize + symbol.index().0 * class.symbol_size + class.symbol_value_field,
                    start,
                ));
            }
        }
        patches.push((
            section_table + section.index().0 * class.section_header_size + class.section_size_field,
            section_size,
        ));
    }
    if patches.is_empty() {
        return None;
    }
    let mut patched = object.to_vec();
    for (offset, value) in patches {
        patched
            .get_mut(offset..offset + class.address_size)?
            .copy_from_slice(&value.to_le_bytes()[..class.address_size]);
    }
    Some(patched)
}

/// Takes the size of the variable at each offset. It returns the new offset for each old one, and the section's new
/// size.
fn spread(sizes: &BTreeMap<u64, u64>, align: u64) -> (BTreeMap<u64, u64>, u64) {
    let mut starts = BTreeMap::new();
    let mut end = 0;
    for (&old_start, size) in sizes {
        starts.insert(old_start, end);
        end = (end + size + GAP).next_multiple_of(align.max(GAP));
    }
    (starts, end)
}

/// Tells whether some relocation is relative to the section that has these symbols. Moving a variable would break it.
fn is_reached_by_offset(file: &object::File, symbols: &[object::Symbol]) -> bool {
    let is_the_section =
        |index| symbols.iter().any(|symbol| symbol.index() == index && symbol.kind() == SymbolKind::Section);
    let mut targets =
        file.sections().flat_map(|section| section.relocations()).map(|(_, relocation)| relocation.target());
    targets.any(|target| matches!(target, RelocationTarget::Symbol(index) if is_the_section(index)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variable_is_followed_by_a_whole_gap_and_stays_aligned() {
        let sizes = BTreeMap::from([(0, 4), (4, 64)]);
        assert_eq!(spread(&sizes, 4), (BTreeMap::from([(0, 0), (4, 128)]), 256));
        assert_eq!(spread(&sizes, 256), (BTreeMap::from([(0, 0), (4, 256)]), 512));
    }
}
