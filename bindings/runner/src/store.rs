//! Gathers the cases' snapshots, and writes them once it is known that the cases agree.

use std::path::PathBuf;

use indexmap::IndexMap;
use kscript_script::testing::Snapshot;

use crate::Verdict;

struct Entry {
    snapshot: Snapshot,
    /// The name of the case that first gave it.
    first: String,
    /// The index of the first verdict that gave it and passed.
    passed: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Store {
    entries: IndexMap<PathBuf, Entry>,
    has_conflict: bool,
}

impl Store {
    /// Takes the snapshots of the verdict at `index`. The error names one that already has another value.
    pub fn add(&mut self, index: usize, verdict: &Verdict, snapshots: Vec<Snapshot>) -> Result<(), String> {
        let passed = verdict.problem.is_none().then_some(index);
        for snapshot in snapshots {
            let Some(entry) = self.entries.get_mut(&snapshot.path) else {
                self.entries
                    .insert(snapshot.path.clone(), Entry { snapshot, first: verdict.name().to_owned(), passed });
                continue;
            };
            if entry.snapshot.contents != snapshot.contents {
                self.has_conflict = true;
                return Err(format!("`{}` has already given `{}` another value", entry.first, snapshot.path.display()));
            }
            entry.passed = entry.passed.or(passed);
        }
        Ok(())
    }

    /// Writes the changed snapshots of the cases that passed, unless any two cases disagree, and says how many.
    /// `failed` gets the verdict's index and a message for each that cannot be written.
    pub fn write(self, mut failed: impl FnMut(usize, String)) -> usize {
        let mut written = 0;
        for Entry { snapshot, passed, .. } in self.entries.into_values() {
            let Some(index) = passed.filter(|_| snapshot.is_changed && !self.has_conflict) else { continue };
            match snapshot.write() {
                Ok(()) => written += 1,
                Err(cause) => failed(index, format!("cannot write `{}`: {cause}", snapshot.path.display())),
            }
        }
        written
    }
}
