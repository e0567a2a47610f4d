//! Tells which object file each piece of a program's code was linked from, going by the order of its symbols.

use object::{Object, ObjectSymbol, SymbolKind};

/// The start of a run of instructions from one object file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    start: u64,
    names_source: bool,
}

#[derive(Default)]
pub(super) struct LinkedObjects {
    /// The runs are sorted by address.
    runs: Vec<Run>,
}

impl LinkedObjects {
    pub fn read(file: &object::File) -> Self {
        let mut runs = Vec::new();
        let mut names_source = false;
        for symbol in file.symbols() {
            let name = symbol.name().unwrap_or_default();
            if symbol.kind() == SymbolKind::File {
                // The linker gives the object's own name for one that names no source.
                names_source = !name.is_empty() && !name.ends_with(".o");
            } else if name.starts_with("$x") {
                // The assembler puts this mapping symbol at the start of each run of instructions.
                runs.push(Run { start: symbol.address(), names_source });
            }
        }
        runs.sort_unstable();
        Self { runs }
    }

    /// Tells whether the object that holds `pc` names its source file, if the symbols say. The members of a
    /// distribution's C library do not.
    pub fn names_its_source(&self, pc: u64) -> Option<bool> {
        let before = &self.runs[..self.runs.partition_point(|run| run.start <= pc)];
        before.last().map(|run| run.names_source)
    }
}
