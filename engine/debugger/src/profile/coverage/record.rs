//! Coverage as plain data, which can be sent between processes and summed. It knows no addresses and no file format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Function {
    pub line: u32,
    pub calls: u64,
}

/// The coverage of one source file.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct File {
    /// How often each line has run.
    pub lines: BTreeMap<u32, u64>,
    /// For each branch on a line, how often it was taken and how often it was not.
    pub branches: BTreeMap<u32, Vec<[u64; 2]>>,
    /// The functions, by the linker's names. One that is only ever inlined has its name in the source.
    pub functions: BTreeMap<String, Function>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Coverage {
    /// The source files, by their absolute paths.
    files: BTreeMap<PathBuf, File>,
    /// The names of the sources that were not found. They have no record, since `genhtml` would refuse one.
    pub missing: BTreeSet<String>,
}

impl File {
    pub fn add_function(&mut self, name: String, Function { line, calls }: Function) {
        let sum = self.functions.entry(name).or_insert(Function { line, calls: 0 });
        sum.line = sum.line.min(line);
        sum.calls += calls;
    }

    fn add(&mut self, other: Self) {
        for (line, count) in other.lines {
            *self.lines.entry(line).or_default() += count;
        }
        for (name, function) in other.functions {
            self.add_function(name, function);
        }
        for (line, branches) in other.branches {
            let sums = self.branches.entry(line).or_default();
            sums.resize(sums.len().max(branches.len()), [0; 2]);
            for (sum, [taken, not_taken]) in sums.iter_mut().zip(branches) {
                *sum = [sum[0] + taken, sum[1] + not_taken];
            }
        }
    }
}

impl Coverage {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Adds the counts of another run, which may be of another build.
    pub fn add(&mut self, other: Self) {
        self.missing.extend(other.missing);
        for (path, file) in other.files {
            self.add_file(path, file);
        }
    }

    pub(super) fn add_file(&mut self, path: PathBuf, file: File) {
        self.files.entry(path).or_default().add(file);
    }

    pub(super) fn files(&self) -> impl Iterator<Item = (&PathBuf, &File)> {
        self.files.iter()
    }
}
