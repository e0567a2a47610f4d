//! Does the work of `kscript test`: finds the cases, chooses some, runs them in workers and prints their verdicts.

mod discover;
mod picture_budget;
mod snapshots;

use std::io::{Write, stderr};
use std::path::PathBuf;

use kscript_api::testing::{Case, Problem};
use kscript_debugger::printable;
use kscript_debugger::profile::Coverage;
use kscript_text::counted;
use kscript_text::suggestion;

use crate::case::Collect;
use crate::error::Error;
use crate::pool::{Pool, progress_bar};
use crate::verdict::Verdict;
use crate::worker::Workers;
use discover::real_path;
use picture_budget::PictureBudget;
use snapshots::SnapshotUpdates;

/// Names one of `count` parts of the cases, so that several machines can share them.
#[derive(Clone, Copy)]
pub struct Shard {
    /// The parts are numbered from 1.
    pub index: usize,
    pub count: usize,
}

/// Holds the cases that are to be run.
pub struct Plan {
    cases: Vec<Case>,
    /// These scripts failed before their cases could be listed. Every shard reports them.
    broken: Vec<Verdict>,
    pool: Pool,
    updates_snapshots: bool,
}

fn is_called(case: &Case, name: &str) -> bool {
    case.name == name || case.test == name
}

/// Fails if there is no case at all, or none for one of the names.
fn check_names(cases: &[Case], names: &[String]) -> Result<(), Error> {
    if cases.is_empty() {
        return Err(Error::NoTest);
    }
    let Some(name) = names.iter().find(|name| !cases.iter().any(|case| is_called(case, name))) else { return Ok(()) };
    let hint = suggestion(name, cases.iter().flat_map(|case| [&case.test, &case.name]));
    Err(Error::NoCase { name: name.clone(), hint })
}

/// Keeps one shard's part of the cases that have one of the names. With no names, it chooses among all the cases.
fn choose(mut cases: Vec<Case>, names: &[String], shard: Shard) -> Vec<Case> {
    cases.retain(|case| names.is_empty() || names.iter().any(|name| is_called(case, name)));
    // The cases are dealt in turn, so that each shard gets its share of a test's slow ones.
    cases.into_iter().skip(shard.index - 1).step_by(shard.count).collect()
}

impl Plan {
    /// Finds the scripts under `paths`, and runs each to list its cases. If there are `names`, it keeps only the tests
    /// and the cases that are called so.
    pub fn new(
        paths: &[PathBuf],
        names: &[String],
        shard: Shard,
        pool: Pool,
        updates_snapshots: bool,
    ) -> Result<Self, Error> {
        let named_paths: Vec<_> = paths.iter().map(|path| real_path(path)).collect();
        let collect = Collect { snapshots: updates_snapshots, coverage: false };
        let workers = Workers::new();
        let mut cases = Vec::new();
        let mut broken = Vec::new();
        pool.run(
            &discover::scripts(paths)?,
            |file, interrupt| workers.list(file, &interrupt, collect),
            || (),
            |file, (listed, outcome), timing| {
                let verdict = Verdict::new(file.clone(), None, outcome, timing);
                if verdict.problem.is_some() {
                    broken.push(verdict);
                } else if listed.is_empty() && named_paths.contains(&real_path(file)) {
                    _ = writeln!(stderr(), "warning: `{}` declares no test", printable(&file.to_string_lossy()));
                } else {
                    cases.extend(listed);
                }
            },
        )?;
        // A broken script may have had the missing cases, and its own error says more.
        if broken.is_empty() {
            check_names(&cases, names)?;
        }
        Ok(Self { cases: choose(cases, names, shard), broken, pool, updates_snapshots })
    }

    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// Says whether a script failed before its cases could be listed.
    pub fn has_broken_script(&self) -> bool {
        !self.broken.is_empty()
    }

    /// Runs the cases, and prints each verdict and then a summary. If there is a `coverage`, each case's is added to
    /// it.
    pub fn run(self, mut coverage: Option<&mut Coverage>) -> Result<Vec<Verdict>, Error> {
        let bar = progress_bar(self.cases.len());
        let print = |text: &str| bar.suspend(|| kscript_api::io::print(text));
        let mut verdicts = self.broken;
        verdicts.iter().for_each(|verdict| print(&verdict.text()));

        let collect = Collect { snapshots: self.updates_snapshots, coverage: coverage.is_some() };
        let workers = Workers::new();
        let mut updates = SnapshotUpdates::default();
        let mut pictures = PictureBudget::default();
        self.pool.run(
            &self.cases,
            |case, interrupt| workers.run(case, &interrupt, collect),
            || bar.inc(1),
            |case, mut outcome, timing| {
                if let Some(sum) = &mut coverage {
                    sum.add(std::mem::take(&mut outcome.coverage));
                }
                pictures.admit(case, &mut outcome.comparisons);
                let snapshots = std::mem::take(&mut outcome.snapshots);
                let mut verdict = Verdict::new(case.file.clone(), Some(case.clone()), outcome, timing);
                if let Err(conflict) = updates.add(verdicts.len(), &verdict, snapshots) {
                    verdict.problem.get_or_insert(Problem::new(conflict));
                }
                print(&verdict.text());
                verdicts.push(verdict);
            },
        )?;
        bar.finish_and_clear();

        let written = updates.write(|index, message| {
            verdicts[index].problem = Some(Problem::new(message));
            print(&verdicts[index].text());
        });
        let failed = verdicts.iter().filter(|verdict| verdict.problem.is_some()).count();
        let mut summary = format!("{} passed, {failed} failed", verdicts.len() - failed);
        if self.updates_snapshots {
            summary += &format!(", {} written", counted(written, "snapshot"));
        }
        print(&(summary + "\n"));
        Ok(verdicts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cases() -> Vec<Case> {
        let case =
            |(test, n): (&str, u32)| Case::new("t.lua".into(), test, [("n".into(), n.into())].into_iter().collect());
        [("add", 1), ("add", 2), ("add", 3), ("mul", 1), ("mul", 2)].map(case).into()
    }

    #[test]
    fn shards_are_dealt_from_the_cases_that_are_named() {
        let names = ["add".to_owned(), "mul[n=2]".to_owned()];
        let shard = |index| choose(cases(), &names, Shard { index, count: 2 }).into_iter().map(|case| case.name);
        assert!(shard(1).eq(["add[n=1]", "add[n=3]"]));
        assert!(shard(2).eq(["add[n=2]", "mul[n=2]"]));
    }

    #[test]
    fn a_name_that_matches_nothing_is_an_error() {
        let checked = check_names(&cases(), &["add".into(), "div".into()]);
        assert!(matches!(checked, Err(Error::NoCase { name, .. }) if name == "div"));
        assert!(matches!(check_names(&[], &[]), Err(Error::NoTest)));
    }
}
