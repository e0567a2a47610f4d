//! Names the lists of sanitizer metadata, and gives the driver what it needs to build a program with them.

use std::fmt::Write;

/// This flag asks clang for the lists. Without `covered`, it leaves out functions that touch nothing but their own
/// stack.
pub(crate) const FLAG: &str = "-fexperimental-sanitize-metadata=atomics,covered";
/// LLVM prints this harmless line for a compare-and-swap, whose instructions are atomic by their opcodes anyway.
pub(crate) const SPURIOUS_WARNING: &str = "warning: incomplete propagation of SelectionDAG::NodeExtraInfo";

/// Each entry of a list starts with an address, which is stored as an offset from the entry itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum List {
    /// An entry is an instruction of an atomic operation, and has nothing after its address.
    Atomics,
    /// An entry is a function that was compiled with the flag. Its size and its features follow, in ULEB128.
    Covered,
}

/// The version of the format, which is part of each list's name.
#[derive(Clone, Copy)]
pub(super) enum Version {
    /// Clang 17 gives no version, and its offsets may have either width.
    Unnumbered,
    /// Version 2 has offsets of 32 bits.
    Narrow,
    /// Adding 65536 to the version says that offsets are as wide as a pointer.
    Wide,
}

impl Version {
    pub const ALL: [Self; 3] = [Self::Unnumbered, Self::Narrow, Self::Wide];
}

impl List {
    /// Returns the name that LLVM builds the names of the list's section and constructor from.
    pub fn name(self, version: Version) -> String {
        let list = match self {
            Self::Atomics => "atomics",
            Self::Covered => "covered",
        };
        let version = match version {
            Version::Unnumbered => "",
            Version::Narrow => "2",
            Version::Wide => "65538",
        };
        format!("{list}{version}")
    }
}

fn all_names() -> impl Iterator<Item = String> {
    [List::Atomics, List::Covered].into_iter().flat_map(|list| Version::ALL.map(|version| list.name(version)))
}

/// Returns a linker script that keeps the lists out of the program's memory. It works beside any other script.
pub(crate) fn linker_script() -> String {
    let mut script = String::from("OVERWRITE_SECTIONS {\n");
    for name in all_names() {
        // With a dot in front, the linker defines no symbols for the section's ends.
        _ = writeln!(script, "  .sanmd_{name} 0 (INFO) : {{ *(sanmd_{name}) }}");
    }
    script + "}\n"
}

/// Returns assembly that removes the constructors and destructors with which clang registers the lists.
///
/// Each of those is in a COMDAT group, of which the linker keeps the first. These groups have the same names and are
/// empty, so their object must be linked first.
pub(crate) fn empty_constructors() -> String {
    let mut assembly = String::new();
    for name in all_names() {
        for role in ["ctor", "dtor"] {
            _ = writeln!(
                assembly,
                ".section .ks_nothing,\"eG\",@progbits,__sanitizer_metadata_{name}.module_{role},comdat"
            );
        }
    }
    assembly
}
