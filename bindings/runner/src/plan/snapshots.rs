//! Gathers the snapshots that the cases would store, and writes them once it is known that the cases agree.

use std::path::PathBuf;

use indexmap::IndexMap;
use indexmap::map::Entry;
use kscript_api::testing::Snapshot;

use crate::verdict::Verdict;

struct Update {
    snapshot: Snapshot,
    /// This is the name of the first case that gave the snapshot.
    first_case: String,
    /// This is the index of the first verdict that gave the snapshot and passed.
    first_passed: Option<usize>,
}

/// Holds the value of each snapshot's file, in the order in which the cases gave them.
#[derive(Default)]
pub(super) struct SnapshotUpdates {
    by_path: IndexMap<PathBuf, Update>,
    has_conflict: bool,
}

impl SnapshotUpdates {
    /// Adds the snapshots of the verdict at `index`. The error is a message about one that already has another value.
    pub fn add(&mut self, index: usize, verdict: &Verdict, snapshots: Vec<Snapshot>) -> Result<(), String> {
        let passed = verdict.problem.is_none().then_some(index);
        for snapshot in snapshots {
            let known = match self.by_path.entry(snapshot.path.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(Update { snapshot, first_case: verdict.name().to_owned(), first_passed: passed });
                    continue;
                }
            };
            if known.snapshot.contents != snapshot.contents {
                self.has_conflict = true;
                let path = snapshot.path.display();
                return Err(format!("`{}` has already given `{path}` another value", known.first_case));
            }
            known.first_passed = known.first_passed.or(passed);
        }
        Ok(())
    }

    /// Writes the changed snapshots of the cases that passed, and says how many. It writes none if any two cases
    /// disagree. For each that cannot be written, `on_failure` gets the index of a verdict to blame, and a message.
    pub fn write(self, mut on_failure: impl FnMut(usize, String)) -> usize {
        if self.has_conflict {
            return 0;
        }
        let mut written = 0;
        for Update { snapshot, first_passed, .. } in self.by_path.into_values() {
            let Some(index) = first_passed.filter(|_| snapshot.is_changed) else { continue };
            match snapshot.write() {
                Ok(()) => written += 1,
                Err(cause) => on_failure(index, format!("cannot write `{}`: {cause}", snapshot.path.display())),
            }
        }
        written
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::time::Duration;

    use kscript_api::testing::Problem;

    use super::*;
    use crate::case::{self, Collect};
    use crate::pool::Timing;

    /// Has one case store each value as the same snapshot, and gives what is then in the file. The last case may fail.
    fn stored(folder: &Path, values: &[&str], last_fails: bool) -> Option<String> {
        let script = folder.join("t.lua");
        let mut updates = SnapshotUpdates::default();
        for (index, value) in values.iter().enumerate() {
            std::fs::write(&script, format!("ks.snapshot('s', '{value}')")).unwrap();
            let (_, mut outcome) =
                case::list(&script, Default::default(), Collect { snapshots: true, coverage: false });
            if last_fails && index + 1 == values.len() {
                outcome.problem = Some(Problem::new("failed".into()));
            }
            let snapshots = std::mem::take(&mut outcome.snapshots);
            let verdict = Verdict::new(script.clone(), None, outcome, Timing { time: Duration::ZERO, exceeded: None });
            assert_eq!(updates.add(index, &verdict, snapshots).is_ok(), *value == values[0]);
        }
        updates.write(|_, message| panic!("{message}"));
        std::fs::read_to_string(folder.join("snapshots/t/s.snap")).ok()
    }

    #[test]
    fn a_snapshot_is_written_only_if_the_cases_agree_and_one_has_passed() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(stored(folder.path(), &["a", "b"], false), None);
        assert_eq!(stored(folder.path(), &["a"], true), None);
        assert_eq!(stored(folder.path(), &["a", "a"], true).unwrap(), "a\n");
    }
}
