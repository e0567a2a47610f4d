//! Reads the lists of atomic accesses from a linked ELF, which need not have been built by kscript.

use std::collections::HashMap;
use std::ops::Range;

use gimli::{EndianSlice, LittleEndian, Reader};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use super::lists::{List, Version};

/// This feature of a covered function says that the size of its stack arguments follows.
const HAS_ARGUMENT_SIZE: u64 = 1 << 2;

/// What the compiler has recorded about an ELF's atomic accesses, at their link-time addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AtomicAccesses {
    /// These are the instructions of atomic operations, sorted. They include all the atomic loads and stores, and some
    /// of the fences and the arithmetic around them. An `lr`, an `sc` or an `amo` may be missing.
    pub instructions: Vec<u64>,
    /// In these functions, a load or a store is atomic only if it is listed. They are sorted and disjoint.
    pub covered: Vec<Range<u64>>,
}

/// Reads the lists of an ELF. Code with no list, or with a damaged one, is not covered.
pub fn atomic_accesses(elf: &[u8]) -> AtomicAccesses {
    object::File::parse(elf).ok().and_then(|file| read_lists(&file)).unwrap_or_default()
}

/// The width of the offset that starts each entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Width {
    Bits32,
    Bits64,
}

fn read_lists(file: &object::File) -> Option<AtomicAccesses> {
    let mut instructions: Vec<_> = read_list(file, List::Atomics)?.into_iter().map(|entry| entry.start).collect();
    instructions.sort_unstable();
    instructions.dedup();

    let mut covered = read_list(file, List::Covered)?;
    if !covered.is_empty() {
        // Older assemblers record the size that a function had before the linker shortened its calls.
        let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let sizes: HashMap<_, _> = functions.map(|symbol| (symbol.address(), symbol.size())).collect();
        for function in &mut covered {
            if let Some(&size) = sizes.get(&function.start) {
                function.end = function.start.saturating_add(size);
            }
        }
    }
    Some(AtomicAccesses { instructions, covered: made_disjoint(covered) })
}

/// Sorts ranges, and cuts each one off where the next starts.
fn made_disjoint(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by_key(|range| range.start);
    for next in 1..ranges.len() {
        ranges[next - 1].end = ranges[next - 1].end.min(ranges[next].start);
    }
    ranges.retain(|range| !range.is_empty());
    ranges
}

/// Reads one list from its sections of every version. The result is `None` if any of them is damaged.
fn read_list(file: &object::File, list: List) -> Option<Vec<Range<u64>>> {
    let code = code_span(file)?;
    let mut entries = Vec::new();
    for version in Version::ALL {
        // kscript's linker script puts a dot before the name, and another build leaves the name as it is.
        let name = format!("sanmd_{}", list.name(version));
        let Some(section) = file.section_by_name(&format!(".{name}")).or_else(|| file.section_by_name(&name)) else {
            continue;
        };
        let widths: &[Width] = match version {
            Version::Unnumbered if file.is_64() => &[Width::Bits64, Width::Bits32],
            Version::Wide if file.is_64() => &[Width::Bits64],
            _ => &[Width::Bits32],
        };
        let bytes = section.data().ok()?;
        let mut readings = widths.iter().filter_map(|&width| read_entries(bytes, section.address(), list, width));
        // With the wrong width, the entries point outside the code.
        entries
            .extend(readings.find(|found| found.iter().all(|entry| (code.start..=code.end).contains(&entry.start)))?);
    }
    Some(entries)
}

/// Returns the smallest range that holds all of an ELF's code.
fn code_span(file: &object::File) -> Option<Range<u64>> {
    let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    let ranges = code.map(|section| section.address()..section.address().saturating_add(section.size()));
    ranges.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
}

/// Reads the entries of a section at `address`. An entry of [`List::Atomics`] gives an empty range.
fn read_entries(bytes: &[u8], address: u64, list: List, width: Width) -> Option<Vec<Range<u64>>> {
    // The linker cuts a narrow offset down to 32 bits, so its sign says nothing if the list lies low.
    let wraps_at_32_bits = width == Width::Bits32 && address <= u32::MAX.into();
    let address_mask = if wraps_at_32_bits { u32::MAX.into() } else { u64::MAX };
    let mut rest = EndianSlice::new(bytes, LittleEndian);
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let here = address.wrapping_add((bytes.len() - rest.len()) as u64);
        let offset = match width {
            Width::Bits32 => rest.read_i32().ok()?.into(),
            Width::Bits64 => rest.read_i64().ok()?,
        };
        let start = here.wrapping_add_signed(offset) & address_mask;
        let mut size = 0;
        if list == List::Covered {
            size = rest.read_uleb128().ok()?;
            let features = rest.read_uleb128().ok()?;
            if features & HAS_ARGUMENT_SIZE != 0 {
                rest.read_uleb128().ok()?;
            }
        }
        entries.push(start..start.checked_add(size)?);
    }
    Some(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_offset_counts_from_its_own_entry() {
        // The first function has the feature that adds a field. The second has a size of two bytes in ULEB128.
        let bytes = [&0x100i32.to_le_bytes()[..], &[16, 4, 8], &(-7i32).to_le_bytes(), &[0x80, 1, 0]].concat();
        let read = |bytes| read_entries(bytes, 0x1000, List::Covered, Width::Bits32);
        assert_eq!(read(&bytes), Some(vec![0x1100..0x1110, 0x1000..0x1080]));
        assert_eq!(read(&bytes[..bytes.len() - 1]), None);
    }

    #[test]
    fn a_narrow_offset_from_address_zero_reaches_high_code() {
        let entries = read_entries(&0x8000_0000u32.to_le_bytes(), 0, List::Atomics, Width::Bits32).unwrap();
        assert_eq!(entries[0].start, 0x8000_0000);
    }

    #[test]
    fn a_function_ends_where_the_next_starts() {
        assert_eq!(made_disjoint(vec![8..12, 0..10, 20..20]), [0..8, 8..12]);
    }
}
