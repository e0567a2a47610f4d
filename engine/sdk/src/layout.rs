//! Reads the compiled objects, and writes the linker script that puts a gap around each of their variables.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, elf};

/// An overrun of up to this many bytes reaches no other variable.
pub(crate) const GAP: u64 = 64;
/// With a number, it names the start of each gap. Debuggers pass over names that start with `$`.
const GAP_SYMBOL: &str = "$gap.";
/// Within the 2 GiB that code can address from where lld puts it.
const LOCAL_MEMORY: u64 = 0x4000_0000;
const LOCAL_SECTION: &str = ".ks_local";

/// Whether an object's section is that of a `KS_LOCAL` declaration.
pub(crate) fn is_local(section: &str) -> bool {
    section.contains(".ks_local.")
}

/// The unused bytes around the variables of an ELF that was built here.
pub fn gaps(elf: &[u8]) -> Vec<Range<u64>> {
    let Ok(file) = object::File::parse(elf) else { return Vec::new() };
    let starts =
        file.symbols().filter(|symbol| symbol.name_bytes().is_ok_and(|name| name.starts_with(GAP_SYMBOL.as_bytes())));
    let mut starts: BTreeSet<_> = starts.map(|symbol| symbol.address()).collect();
    // The gaps within one declaration have no symbol.
    if let Some(section) = file.section_by_name(LOCAL_SECTION).filter(|_| !starts.is_empty()) {
        let variables = variables_in(&file, &section);
        starts.extend(variables.windows(2).filter(|pair| have_gap(pair)).map(|pair| pair[0].1));
        starts.extend(variables.last().map(|last| last.1));
    }
    starts.into_iter().map(|start| start..start.saturating_add(GAP)).collect()
}

/// The start, the end and the name of each, in order.
fn variables_in<'a>(file: &object::File<'a>, section: &object::Section) -> Vec<(u64, u64, &'a str)> {
    let inside = file.symbols().filter(|symbol| symbol.section_index() == Some(section.index()) && symbol.size() > 0);
    let mut variables: Vec<_> = inside
        .map(|symbol| {
            (symbol.address(), symbol.address().saturating_add(symbol.size()), symbol.name().unwrap_or_default())
        })
        .collect();
    variables.sort_unstable();
    variables
}

fn have_gap(neighbours: &[(u64, u64, &str)]) -> bool {
    neighbours[1].0.saturating_sub(neighbours[0].1) >= GAP
}

#[derive(Default)]
pub(crate) struct Objects {
    /// Each section's file, as a pattern in a linker script, and its own name.
    sections: Vec<(String, String)>,
    defined: BTreeSet<String>,
    called: BTreeSet<String>,
    wants_cpp: bool,
    /// The `KS_LOCAL` variables that share a section in an object from another build, and so have no gap between them.
    pub crowded: Vec<Vec<String>>,
}

impl Objects {
    /// What is no ELF adds nothing, and is left for the linker to complain about.
    pub fn add(&mut self, pattern: &str, bytes: &[u8]) {
        let Ok(file) = object::File::parse(bytes) else { return };
        let defined = file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
        self.defined.extend(defined.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())));
        let mut wanted = file.symbols().filter(|symbol| symbol.is_undefined()).filter_map(|symbol| symbol.name().ok());
        self.wants_cpp |= wanted
            .any(|name| ["_Z", "__cxa_", "__gxx_", "__dynamic_cast"].iter().any(|prefix| name.starts_with(prefix)));
        for section in file.sections() {
            if section.name().is_ok_and(is_local) {
                let variables = variables_in(&file, &section);
                if !variables.windows(2).all(have_gap) {
                    self.crowded.push(variables.iter().map(|(.., name)| format!("`{name}`")).collect());
                }
            }
            self.sections.extend(section.name().ok().map(|name| (pattern.to_owned(), name.to_owned())));
            self.called.extend(section.relocations().filter_map(|(_, relocation)| {
                match (relocation.flags(), relocation.target()) {
                    (
                        RelocationFlags::Elf { r_type: elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT | elf::R_RISCV_JAL },
                        RelocationTarget::Symbol(index),
                    ) => Some(file.symbol_by_index(index).ok()?.name().ok()?.to_owned()),
                    _ => None,
                }
            }));
        }
    }

    pub fn defines(&self, symbol: &str) -> bool {
        self.defined.contains(symbol)
    }

    pub fn needs_cpp_library(&self) -> bool {
        self.wants_cpp
    }

    pub fn calls(&self, symbol: &str) -> bool {
        self.called.contains(symbol)
    }

    /// Each matching section, with a gap on both sides.
    fn spaced(&self, align: u64, gaps: &mut usize, wanted: impl Fn(&str) -> bool) -> String {
        let mut commands = String::new();
        let mut gap = |align| {
            *gaps += 1;
            format!("HIDDEN(\"{GAP_SYMBOL}{gaps}\" = .); . = ALIGN(. + {GAP}, {align});")
        };
        for (file, section) in self.sections.iter().filter(|(_, section)| wanted(section)) {
            _ = writeln!(commands, "    {} {file}(\"{section}\")", gap(align));
        }
        if !commands.is_empty() {
            _ = writeln!(commands, "    {}", gap(1));
        }
        commands
    }

    /// Adds local memory to a script of the user's own, which it must follow. `has_regions` says whether that has `MEMORY`.
    pub fn local_memory_script(&self, has_regions: bool) -> String {
        let locals = self.spaced(GAP, &mut 0, is_local);
        if locals.is_empty() {
            return String::new();
        }
        let (memory, region) = match has_regions {
            true => (format!("MEMORY {{ ks_local : ORIGIN = {LOCAL_MEMORY:#x}, LENGTH = 1024M }}\n"), ">ks_local"),
            false => Default::default(),
        };
        // The first command claims the variables before any pattern of the user's, and the second puts them last.
        format!(
            "{memory}OVERWRITE_SECTIONS {{\n  {LOCAL_SECTION} {LOCAL_MEMORY:#x} (NOLOAD) : AT({LOCAL_MEMORY:#x}) {{\n{locals}  }} {region} :NONE\n}}\n\
             SECTIONS {{ {LOCAL_SECTION} : {{}} }}\n"
        )
    }

    /// It amends lld's own layout, and does not replace it.
    pub fn linker_script(&self) -> String {
        let is_shared = |name: &str| {
            is_local(name)
                || [".rodata.str", ".rodata.cst", ".data.rel.ro"].iter().any(|prefix| name.starts_with(prefix))
        };
        let (mut script, mut gaps) = (String::new(), 0);
        let locals = self.spaced(GAP, &mut gaps, is_local);
        // A load address of its own keeps it out of the segment of `.bss`.
        if !locals.is_empty() {
            _ = writeln!(
                script,
                "SECTIONS {{\n  {LOCAL_SECTION} {LOCAL_MEMORY:#x} (NOLOAD) : AT({LOCAL_MEMORY:#x}) {{\n{locals}  }}\n}} INSERT AFTER .bss;"
            );
        }
        // The rest of each section is placed by lld's own rules, which find the same output section.
        for output in [".rodata", ".data", ".bss"] {
            let variables =
                self.spaced(1, &mut gaps, |name| name.starts_with(&format!("{output}.")) && !is_shared(name));
            if !variables.is_empty() {
                _ = writeln!(script, "OVERWRITE_SECTIONS {{\n  {output} : {{\n{variables}  }}\n}}");
            }
        }
        script
    }
}
