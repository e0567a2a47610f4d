//! Says how the gaps and local memory appear in an ELF, and finds the gaps in one that has been linked.

use std::collections::BTreeSet;
use std::ops::Range;

use object::{Object, ObjectSection, ObjectSymbol};

/// An overrun of up to this many bytes reaches no other variable.
pub(super) const GAP: u64 = 64;
/// This prefix and a number name the start of each gap. Debuggers pass over names that start with `$`.
pub(super) const GAP_SYMBOL: &str = "$gap.";
/// This section of a linked ELF holds all the `KS_LOCAL` variables.
pub(super) const LOCAL_SECTION: &str = ".ks_local";

/// Tells whether an object file's section is that of a `KS_LOCAL` declaration.
pub(super) fn is_local(section: &str) -> bool {
    section.contains(".ks_local.")
}

/// Finds the unused bytes around the variables of an ELF. One that kscript did not link has none.
pub fn gaps(elf: &[u8]) -> Vec<Range<u64>> {
    let Ok(file) = object::File::parse(elf) else { return Vec::new() };
    let marks_gap =
        |symbol: &object::Symbol| symbol.name_bytes().is_ok_and(|name| name.starts_with(GAP_SYMBOL.as_bytes()));
    let mut starts: BTreeSet<_> = file.symbols().filter(marks_gap).map(|symbol| symbol.address()).collect();
    // The gaps between the variables of one declaration have no symbol.
    if !starts.is_empty()
        && let Some(section) = file.section_by_name(LOCAL_SECTION)
    {
        let variables = variables_in(&file, &section);
        starts.extend(variables.windows(2).filter(|pair| pair[0].has_gap_before(&pair[1])).map(|pair| pair[0].end));
        starts.extend(variables.last().map(|last| last.end));
    }
    starts.into_iter().map(|start| start..start.saturating_add(GAP)).collect()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Variable<'a> {
    start: u64,
    end: u64,
    pub name: &'a str,
}

impl Variable<'_> {
    pub fn has_gap_before(&self, next: &Self) -> bool {
        next.start.saturating_sub(self.end) >= GAP
    }
}

/// Lists the variables of a section, in order of address.
pub(super) fn variables_in<'a>(file: &object::File<'a>, section: &object::Section) -> Vec<Variable<'a>> {
    let inside = file.symbols().filter(|symbol| symbol.section_index() == Some(section.index()) && symbol.size() > 0);
    let mut variables: Vec<_> = inside
        .map(|symbol| Variable {
            start: symbol.address(),
            end: symbol.address().saturating_add(symbol.size()),
            name: symbol.name().unwrap_or_default(),
        })
        .collect();
    variables.sort_unstable();
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_follows_each_variable_of_a_committed_kernel() {
        let elf = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/kernels/source/values.elf"))
            .unwrap();
        let (file, gaps) = (object::File::parse(&*elf).unwrap(), gaps(&elf));
        for name in ["grid", "head", "scratch"] {
            let variable = file.symbol_by_name(name).unwrap();
            let end = variable.address() + variable.size();
            assert!(gaps.contains(&(end..end + 64)), "{name}");
        }
    }
}
