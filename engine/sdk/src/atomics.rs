//! The compiler's list of atomic accesses: how it is asked for, how it is linked and how it is read.
//!
//! On RISC-V a relaxed atomic load or store is the same instruction as a plain one, so only the compiler can tell them
//! apart. LLVM's sanitizer metadata does, in two sections. Each entry starts with an address, as an offset from the
//! entry itself. An entry of `sanmd_atomics` has nothing more. One of `sanmd_covered` is a function, and goes on with
//! its size and its features in ULEB128.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use gimli::{EndianSlice, LittleEndian, Reader};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

/// Without `covered`, clang leaves out the functions that touch nothing but their own stack.
pub(crate) const FLAG: &str = "-fexperimental-sanitize-metadata=atomics,covered";
/// LLVM prints this line for a compare-and-swap, whose instructions are atomic by their opcodes anyway.
pub(crate) const NOISE: &str = "warning: incomplete propagation of SelectionDAG::NodeExtraInfo";

const ATOMICS: &str = "atomics";
const COVERED: &str = "covered";
/// What follows a list's name: the format's version, plus 65536 if offsets are as wide as a pointer. Clang 17 has none.
const VERSIONS: [&str; 3] = ["", "2", "65538"];
/// The feature that says that the size of a function's stack arguments follows.
const HAS_ARGUMENT_SIZE: u64 = 1 << 2;

/// What the compiler has recorded about an ELF's atomic accesses, at their link-time addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AtomicAccesses {
    /// The instructions of atomic operations, sorted. These are all the atomic loads and stores, and some of the fences
    /// and the arithmetic around them. An `lr`, an `sc` or an `amo` may be missing.
    pub instructions: Vec<u64>,
    /// The functions in which a load or a store is atomic only if it is listed. They are sorted and disjoint.
    pub covered: Vec<Range<u64>>,
}

/// Reads the lists of an ELF. Code with no list, or with a damaged one, is not covered.
pub fn atomic_accesses(elf: &[u8]) -> AtomicAccesses {
    object::File::parse(elf).ok().and_then(|file| read_lists(&file)).unwrap_or_default()
}

fn read_lists(file: &object::File) -> Option<AtomicAccesses> {
    let mut instructions: Vec<_> = read_list(file, ATOMICS)?.into_iter().map(|entry| entry.start).collect();
    instructions.sort_unstable();
    instructions.dedup();

    let mut covered = read_list(file, COVERED)?;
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
    covered.sort_unstable_by_key(|function| function.start);
    covered.dedup_by_key(|function| function.start);
    for next in 1..covered.len() {
        covered[next - 1].end = covered[next - 1].end.min(covered[next].start);
    }
    covered.retain(|function| !function.is_empty());
    Some(AtomicAccesses { instructions, covered })
}

/// The entries of one list, from its sections of every version.
fn read_list(file: &object::File, list: &str) -> Option<Vec<Range<u64>>> {
    let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    let code = code.map(|section| section.address()..section.address().saturating_add(section.size()));
    let code = code.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))?;
    let mut entries = Vec::new();
    for version in VERSIONS {
        let name = format!("sanmd_{list}{version}");
        let Some(section) = file.section_by_name(&format!(".{name}")).or_else(|| file.section_by_name(&name)) else {
            continue;
        };
        let widths: &[u8] = match version {
            "" if file.is_64() => &[8, 4],
            "65538" if file.is_64() => &[8],
            _ => &[4],
        };
        // With the wrong width, the entries point outside the code.
        let mut readings = widths.iter().filter_map(|&width| read_section(&section, list, width));
        entries
            .extend(readings.find(|found| found.iter().all(|entry| (code.start..=code.end).contains(&entry.start)))?);
    }
    Some(entries)
}

fn read_section(section: &object::Section, list: &str, width: u8) -> Option<Vec<Range<u64>>> {
    let bytes = section.data().ok()?;
    // The linker cuts a narrow offset down to 32 bits, so its sign says nothing if the list lies low.
    let is_narrow = width == 4 && section.address() <= u32::MAX.into();
    let address_mask = if is_narrow { u32::MAX.into() } else { u64::MAX };
    let mut rest = EndianSlice::new(bytes, LittleEndian);
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let here = section.address().wrapping_add((bytes.len() - rest.len()) as u64);
        let offset = if width == 8 { rest.read_i64().ok()? } else { rest.read_i32().ok()?.into() };
        let start = here.wrapping_add_signed(offset) & address_mask;
        let mut size = 0;
        if list == COVERED {
            size = rest.read_uleb128().ok()?;
            if rest.read_uleb128().ok()? & HAS_ARGUMENT_SIZE != 0 {
                rest.read_uleb128().ok()?;
            }
        }
        entries.push(start..start.checked_add(size)?);
    }
    Some(entries)
}

/// Keeps the lists out of the program's memory. It works beside any other linker script.
pub(crate) fn linker_script() -> String {
    let mut script = String::from("OVERWRITE_SECTIONS {\n");
    for list in [ATOMICS, COVERED] {
        for version in VERSIONS {
            // With a dot in front, the linker defines no symbols for the section's ends.
            _ = writeln!(script, "  .sanmd_{list}{version} 0 (INFO) : {{ *(sanmd_{list}{version}) }}");
        }
    }
    script + "}\n"
}

/// Assembly that removes the constructors and destructors with which clang registers the lists.
///
/// Each is in a COMDAT group, of which the linker keeps the first. These groups have the same names and are empty.
pub(crate) fn empty_constructors() -> String {
    let mut assembly = String::new();
    for list in [ATOMICS, COVERED] {
        for version in VERSIONS {
            for role in ["ctor", "dtor"] {
                let group = format!("__sanitizer_metadata_{list}{version}.module_{role}");
                _ = writeln!(assembly, ".section .ks_nothing,\"eG\",@progbits,{group},comdat");
            }
        }
    }
    assembly
}
