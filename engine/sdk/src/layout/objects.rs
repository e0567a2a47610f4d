//! Collects what the link needs to know about the object files: their sections, and what they define and call.

use std::collections::BTreeSet;

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, elf};

use super::gaps::{is_local, variables_in};

/// An undefined symbol with one of these prefixes may be the C++ library's.
const CPP_PREFIXES: [&str; 4] = ["_Z", "__cxa_", "__gxx_", "__dynamic_cast"];

/// A section of an object file, as a linker script names it.
pub(crate) struct InputSection {
    /// This pattern matches the object file.
    pub file: String,
    pub name: String,
}

#[derive(Default)]
pub(crate) struct Objects {
    sections: Vec<InputSection>,
    defined: BTreeSet<String>,
    called: BTreeSet<String>,
    needs_cpp_library: bool,
    gapless_locals: Vec<Vec<String>>,
}

impl Objects {
    /// Adds an object file, which `pattern` matches in a linker script. A file that is no ELF adds nothing, and is left
    /// for the linker to complain about.
    pub fn add(&mut self, pattern: &str, bytes: &[u8]) {
        let Ok(file) = object::File::parse(bytes) else { return };
        for symbol in file.symbols() {
            let Ok(name) = symbol.name() else { continue };
            if symbol.is_undefined() {
                self.needs_cpp_library |= CPP_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
            } else if symbol.is_global() {
                self.defined.insert(name.to_owned());
            }
        }
        for section in file.sections() {
            self.called.extend(section.relocations().filter_map(|(_, relocation)| callee(&file, &relocation)));
            let Ok(name) = section.name() else { continue };
            self.sections.push(InputSection { file: pattern.to_owned(), name: name.to_owned() });
            if is_local(name) {
                let variables = variables_in(&file, &section);
                if !variables.windows(2).all(|pair| pair[0].has_gap_before(&pair[1])) {
                    self.gapless_locals.push(variables.iter().map(|variable| variable.name.to_owned()).collect());
                }
            }
        }
    }

    pub fn sections(&self) -> &[InputSection] {
        &self.sections
    }

    pub fn defines(&self, symbol: &str) -> bool {
        self.defined.contains(symbol)
    }

    pub fn calls(&self, symbol: &str) -> bool {
        self.called.contains(symbol)
    }

    pub fn needs_cpp_library(&self) -> bool {
        self.needs_cpp_library
    }

    /// Returns the names in each group of `KS_LOCAL` variables that have no gaps between them. That happens when one
    /// declaration has several, in an object that another build made.
    pub fn gapless_locals(&self) -> &[Vec<String>] {
        &self.gapless_locals
    }
}

/// Returns the name of the function that a relocation calls, if it is a call.
fn callee(file: &object::File, relocation: &object::Relocation) -> Option<String> {
    let is_call = matches!(
        relocation.flags(),
        RelocationFlags::Elf { r_type: elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT | elf::R_RISCV_JAL }
    );
    match relocation.target() {
        RelocationTarget::Symbol(index) if is_call => Some(file.symbol_by_index(index).ok()?.name().ok()?.to_owned()),
        _ => None,
    }
}
