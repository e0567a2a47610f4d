//! `kscript check`: runs one program on many devices.

mod digest;
mod summary;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use indexmap::IndexSet;
use indicatif::ProgressBar;
use kscript_debugger::{Options, VlChoice};
use kscript_script::testing::{self, Case, Outcome};
use serde_json::{Map, Value as Json};

use crate::pool::Timing;
use crate::verdict::tamed;
use crate::{Error, Pool, Verdict, progress};
use digest::Digest;
use summary::{Baseline, Change};

/// The parameter that names a run's choice of `vl`.
const VL: &str = "vl";
/// A verdict keeps this many characters of what its run printed.
const MAX_KEPT: usize = 1 << 16;

pub struct Run {
    /// What sets it apart from the others.
    pub parameters: Map<String, Json>,
    pub options: Options,
    /// The words that open it in the console.
    pub command: Vec<String>,
}

pub struct Sweep {
    pub runs: Vec<Run>,
    /// The same runs in the same order, with the other legal `vl`. It is empty if only one is wanted.
    pub reruns: Vec<Run>,
    /// Whether to make a rerun that can only repeat its run, since that never had a choice of `vl`.
    pub reruns_all: bool,
}

/// A run that is over.
struct Ended<'a> {
    run: &'a Run,
    outcome: Outcome,
    timing: Timing,
    /// It is `None` if the program did not reach its end.
    digest: Option<Digest>,
    had_vl_choice: bool,
}

/// Makes runs in batches, and keeps them in order.
struct Runner<'a> {
    files: &'a [PathBuf],
    setup: Option<&'a Path>,
    pool: Pool,
    bar: ProgressBar,
    ended: Vec<Ended<'a>>,
    /// All that was printed by the first run to reach its end.
    first_stdout: Option<String>,
    /// The toolchain's libraries that any run has had.
    libraries: IndexSet<&'static str>,
}

impl<'a> Runner<'a> {
    fn run_all(&mut self, runs: &[&'a Run]) -> Result<(), Error> {
        let Self { files, setup, pool, ref bar, ref mut ended, ref mut first_stdout, ref mut libraries } = *self;
        let refusal = OnceLock::new();
        let work = |run: &&Run, interrupt| {
            let (mut options, vl_choice) = (run.options.clone(), VlChoice::default());
            options.device.vl_choice = Some(vl_choice.clone());
            let checked = refusal.get().is_none().then(|| testing::check(files, options, setup, interrupt))?;
            let (outcome, results) = checked.map_err(|cause| refusal.set(cause)).ok()?;
            Some((outcome, results, vl_choice.has_arisen()))
        };
        bar.inc_length(runs.len() as u64);
        pool.run(
            runs,
            work,
            || bar.inc(1),
            |&run, checked, timing| {
                let Some((mut outcome, results, had_vl_choice)) = checked else { return };
                if ended.iter().all(|earlier| !earlier.outcome.output.starts_with(&outcome.output)) {
                    bar.suspend(|| tamed(&outcome.output).for_each(|line| _ = writeln!(io::stderr(), "{line}")));
                }
                let digest = results.as_ref().map(Digest::of);
                if let Some(results) = results {
                    outcome.output.extend(results.stdout.chars().take(MAX_KEPT));
                    libraries.extend(results.libraries);
                    first_stdout.get_or_insert(results.stdout);
                }
                ended.push(Ended { run, outcome, timing, digest, had_vl_choice });
            },
        )?;
        refusal.into_inner().map_or(Ok(()), |cause| Err(Error::Refused(cause)))
    }
}

impl Ended<'_> {
    fn verdict(self, file: &Path, names_vl: bool) -> Verdict {
        let mut parameters = self.run.parameters.clone();
        if names_vl {
            let vl = if self.run.options.device.smallest_vl { "smallest" } else { "largest" };
            parameters.insert(VL.to_owned(), vl.into());
        }
        let case = Case::new(file.to_owned(), "check", parameters);
        let command = shlex::try_join(self.run.command.iter().map(String::as_str)).ok();
        Verdict { command, ..Verdict::new(file.to_owned(), Some(case), self.outcome, self.timing) }
    }
}

/// Compares each run with the first that reached its end, and each rerun with its own run, whose index is in `repeated`.
fn changes(ended: &[Ended], repeated: &[usize]) -> Vec<Change> {
    let count = ended.len() - repeated.len();
    let first = ended.iter().position(|run| run.digest.is_some()).unwrap_or(0);
    let runs = (0..count).map(|run| (run, first, Baseline::Run(first)));
    let reruns = (count..).zip(repeated).map(|(rerun, &run)| (rerun, run, Baseline::OtherVl));
    let change = |(run, other, baseline): (usize, usize, Baseline)| {
        let parts = ended[run].digest.as_ref()?.difference(ended[other].digest.as_ref()?)?;
        Some(Change { run, parts, baseline })
    };
    runs.chain(reruns).filter_map(change).collect()
}

impl Sweep {
    /// Prints what the first run printed, and then each problem once, with the runs that had it.
    pub fn run(&self, files: &[PathBuf], setup: Option<&Path>, pool: Pool) -> Result<Vec<Verdict>, Error> {
        let mut runner = Runner {
            files,
            setup,
            pool,
            bar: progress(0),
            ended: Vec::new(),
            first_stdout: None,
            libraries: IndexSet::new(),
        };
        runner.run_all(&Vec::from_iter(&self.runs))?;
        let is_repeated = |&run: &usize| self.reruns_all || runner.ended[run].had_vl_choice;
        let repeated: Vec<_> = (0..self.reruns.len()).filter(is_repeated).collect();
        runner.run_all(&Vec::from_iter(repeated.iter().map(|&run| &self.reruns[run])))?;
        runner.bar.finish_and_clear();

        let changes = changes(&runner.ended, &repeated);
        let verdicts: Vec<_> =
            runner.ended.into_iter().map(|run| run.verdict(&files[0], !repeated.is_empty())).collect();
        for line in tamed(&runner.first_stdout.unwrap_or_default()).chain(summary::lines(
            &verdicts,
            &changes,
            &Vec::from_iter(runner.libraries),
        )) {
            kscript_script::print(&format!("{line}\n"));
        }
        Ok(verdicts)
    }
}
