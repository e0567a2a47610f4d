//! `kscript test` and `kscript check`: runs cases on workers, and reports in one order. It knows no script language.

mod discover;
pub mod findings;
mod gallery;
mod pool;
pub mod reports;
pub mod sarif;
mod store;
mod sweep;
mod verdict;
mod worker;

use std::io::{self, Write};
use std::path::PathBuf;

use gallery::Gallery;
use indicatif::{ProgressBar, ProgressStyle};
use kscript_debugger::profile::Coverage;
use kscript_debugger::{printable, suggestion};
use kscript_script::testing::{Case, Problem};
pub use pool::Pool;
use store::Store;
pub use sweep::{Run, Sweep};
pub use verdict::Verdict;
use worker::Workers;
pub use worker::{WORKER_FLAG, serve};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read `{}`: {cause}", .path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Script(#[from] kscript_script::Ending),
    #[error("{0}")]
    Refused(String),
    #[error("there is no memory or no thread for a worker ({0}): raise the limit, or lower `--jobs`")]
    Workers(io::Error),
    #[error("no test was found: a script declares one with `ks.test`")]
    NoTest,
    #[error("no case is called `{name}`{hint}")]
    NoCase { name: String, hint: String },
}

/// The `index`th of `count` parts, from 1.
#[derive(Clone, Copy)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

pub struct Plan {
    pub cases: Vec<Case>,
    /// The scripts that failed before their cases could be listed. Every shard reports them.
    pub broken: Vec<Verdict>,
    pool: Pool,
    updates: bool,
}

/// It is drawn only on a terminal.
fn progress(count: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}").unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(count as u64).with_style(style)
}

impl Plan {
    /// With `names`, only the tests or cases that are called so.
    pub fn new(paths: &[PathBuf], names: &[String], shard: Shard, pool: Pool, updates: bool) -> Result<Self, Error> {
        let (mut cases, mut broken) = (Vec::new(), Vec::new());
        let named: Vec<_> = paths.iter().map(|path| discover::real(path)).collect();
        let workers = Workers::new();
        pool.run(
            &discover::scripts(paths)?,
            |file, interrupt| workers.list(file, &interrupt, updates),
            || (),
            |file, (listed, outcome), timing| {
                let verdict = Verdict::new(file.clone(), None, outcome, timing);
                if listed.is_empty() && verdict.problem.is_none() && named.contains(&discover::real(file)) {
                    _ = writeln!(io::stderr(), "warning: `{}` declares no test", printable(&file.to_string_lossy()));
                }
                if verdict.problem.is_some() { broken.push(verdict) } else { cases.extend(listed) }
            },
        )?;
        let is_called = |case: &Case, name: &String| case.name == *name || case.test == *name;
        if broken.is_empty() {
            if cases.is_empty() {
                return Err(Error::NoTest);
            }
            if let Some(name) = names.iter().find(|name| !cases.iter().any(|case| is_called(case, name))) {
                let hint = suggestion(name, cases.iter().flat_map(|case| [&case.test, &case.name]));
                return Err(Error::NoCase { name: name.clone(), hint });
            }
        }
        cases.retain(|case| names.is_empty() || names.iter().any(|name| is_called(case, name)));
        // Dealt in turn, so that each shard gets its share of a test's slow cases.
        let cases = cases.into_iter().skip(shard.index - 1).step_by(shard.count).collect();
        Ok(Self { cases, broken, pool, updates })
    }

    /// Prints each verdict and then a summary. If there is a `coverage`, each case's is added to it.
    pub fn run(self, mut coverage: Option<&mut Coverage>) -> Result<Vec<Verdict>, Error> {
        let Self { cases, broken: mut verdicts, pool, updates } = self;
        let bar = progress(cases.len());
        let print = |text: &str| bar.suspend(|| kscript_script::print(text));
        verdicts.iter().for_each(|verdict| print(&verdict.text()));
        let (mut store, mut gallery, covers) = (Store::default(), Gallery::default(), coverage.is_some());
        let workers = Workers::new();
        pool.run(
            &cases,
            |case, interrupt| workers.run(case, &interrupt, updates, covers),
            || bar.inc(1),
            |case, mut outcome, timing| {
                let snapshots = std::mem::take(&mut outcome.snapshots);
                coverage.iter_mut().for_each(|sum| sum.add(std::mem::take(&mut outcome.coverage)));
                gallery.admit(case, &mut outcome.comparisons);
                let mut verdict = Verdict::new(case.file.clone(), Some(case.clone()), outcome, timing);
                if let Err(conflict) = store.add(verdicts.len(), &verdict, snapshots) {
                    verdict.problem.get_or_insert(Problem::new(conflict));
                }
                print(&verdict.text());
                verdicts.push(verdict);
            },
        )?;
        bar.finish_and_clear();
        let written = store.write(|index, message| {
            verdicts[index].problem = Some(Problem::new(message));
            print(&verdicts[index].text());
        });
        let failed = verdicts.iter().filter(|verdict| verdict.problem.is_some()).count();
        let written = if updates {
            format!(", {written} snapshot{} written", if written == 1 { "" } else { "s" })
        } else {
            String::new()
        };
        print(&format!("{} passed, {failed} failed{written}\n", verdicts.len() - failed));
        Ok(verdicts)
    }
}
