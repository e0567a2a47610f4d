//! Does the work of `kscript check`: runs one program on many devices, and compares what the runs gave.
//!
//! This module must not know which flags the runs were made from.

mod digest;
mod program;
mod summary;

use std::io::{Write, stderr};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use indexmap::IndexSet;
use indicatif::ProgressBar;
use kscript_api::testing::Case;
use kscript_debugger::Options;
use serde_json::{Map, Value as Json};

use crate::case::Outcome;
use crate::error::Error;
use crate::pool::{Pool, Timing, progress_bar};
use crate::verdict::{Verdict, escaped_lines};
use digest::Digest;
use program::Checked;
use summary::{Baseline, CASE_NAME, Change, VL_PARAMETER};

/// A verdict keeps this many characters of what its run's program printed.
const MAX_KEPT_OUTPUT: usize = 1 << 16;

/// Describes one run of a sweep.
pub struct Run {
    /// These values set the run apart from the others, and name it.
    pub parameters: Map<String, Json>,
    pub options: Options,
    /// These are the words of the command that opens the run in the console.
    pub command: Vec<String>,
}

/// Lists all the runs that are to be made of one program.
pub struct Sweep {
    pub runs: Vec<Run>,
    /// For some requests, `vsetvl` may grant either a largest or a smallest `vl`. These are the same runs in the same
    /// order, with the opposite setting. The list is empty if only one setting is to be tried.
    pub reruns: Vec<Run>,
    /// If this is set, every rerun is made. Otherwise a rerun is skipped when its run never had a choice of `vl`, since
    /// the result would be the same.
    pub reruns_all: bool,
}

/// Holds a run that is over.
struct Finished<'a> {
    run: &'a Run,
    outcome: Outcome,
    timing: Timing,
    /// This is `None` if the program did not reach its end.
    digest: Option<Digest>,
    had_vl_choice: bool,
}

impl Finished<'_> {
    /// Gives the run's verdict. With `names_vl`, its name says which `vl` it was granted.
    fn into_verdict(self, file: &Path, names_vl: bool) -> Verdict {
        let mut parameters = self.run.parameters.clone();
        if names_vl {
            let vl = if self.run.options.device.smallest_vl { "smallest" } else { "largest" };
            parameters.insert(VL_PARAMETER.to_owned(), vl.into());
        }
        let case = Case::new(file.to_owned(), CASE_NAME, parameters);
        let command = shlex::try_join(self.run.command.iter().map(String::as_str)).ok();
        Verdict { command, ..Verdict::new(file.to_owned(), Some(case), self.outcome, self.timing) }
    }
}

/// Collects the runs as they are delivered, in their order.
#[derive(Default)]
struct Collected<'a> {
    finished: Vec<Finished<'a>>,
    /// This is all that was printed by the first program to reach its end.
    first_stdout: Option<String>,
    /// These are the toolchain's libraries that any run has had.
    libraries: IndexSet<&'static str>,
}

impl<'a> Collected<'a> {
    /// Adds a run, and prints its warnings and standard error unless an earlier run has printed the same.
    fn add(&mut self, run: &'a Run, checked: Checked, timing: Timing, bar: &ProgressBar) {
        let Checked { mut outcome, results, had_vl_choice } = checked;
        if !self.finished.iter().any(|earlier| earlier.outcome.output.starts_with(&outcome.output)) {
            bar.suspend(|| escaped_lines(&outcome.output).for_each(|line| _ = writeln!(stderr(), "{line}")));
        }
        let mut digest = None;
        if let Some(results) = results {
            outcome.output.extend(results.stdout.chars().take(MAX_KEPT_OUTPUT));
            self.libraries.extend(results.libraries);
            self.first_stdout.get_or_insert(results.stdout);
            digest = Some(results.digest);
        }
        self.finished.push(Finished { run, outcome, timing, digest, had_vl_choice });
    }

    /// Compares each run with the first that reached its end, and each rerun with its own run. The reruns come last,
    /// and `repeated` has the index of the run that each repeats.
    fn changes(&self, repeated: &[usize]) -> Vec<Change> {
        let digest = |run: usize| self.finished[run].digest.as_ref();
        let change =
            |run, other, baseline| Some(Change { run, parts: digest(run)?.difference(digest(other)?)?, baseline });
        let run_count = self.finished.len() - repeated.len();
        let first = self.finished.iter().position(|run| run.digest.is_some()).unwrap_or(0);
        let of_runs = (0..run_count).filter_map(|run| change(run, first, Baseline::Run(first)));
        let of_reruns = (run_count..).zip(repeated).filter_map(|(rerun, &run)| change(rerun, run, Baseline::OtherVl));
        of_runs.chain(of_reruns).collect()
    }
}

/// Makes runs of one program, a batch at a time.
struct Batches<'a> {
    files: &'a [PathBuf],
    setup: Option<&'a Path>,
    pool: Pool,
    bar: ProgressBar,
}

impl Batches<'_> {
    /// Makes these runs, and adds them to `collected`. If one meets an error that all would share, such as a program
    /// that does not build, those that have not started are skipped.
    fn run<'r>(&self, runs: &[&'r Run], collected: &mut Collected<'r>) -> Result<(), Error> {
        let refusal = OnceLock::new();
        let check = |run: &&Run, interrupt| {
            if refusal.get().is_some() {
                return None;
            }
            let checked = program::check(self.files, run.options.clone(), self.setup, interrupt);
            checked.map_err(|cause| refusal.set(cause)).ok()
        };
        let deliver = |&run: &&'r Run, checked, timing| {
            if let Some(checked) = checked {
                collected.add(run, checked, timing, &self.bar);
            }
        };
        self.bar.inc_length(runs.len() as u64);
        self.pool.run(runs, check, || self.bar.inc(1), deliver)?;
        refusal.into_inner().map_or(Ok(()), |cause| Err(Error::Refused(cause)))
    }
}

impl Sweep {
    /// Makes the runs, each after the `setup` script if there is one. It prints what the first program to end printed,
    /// and then each problem once, with the runs that had it.
    pub fn run(&self, files: &[PathBuf], setup: Option<&Path>, pool: Pool) -> Result<Vec<Verdict>, Error> {
        let batches = Batches { files, setup, pool, bar: progress_bar(0) };
        let mut collected = Collected::default();
        batches.run(&Vec::from_iter(&self.runs), &mut collected)?;
        let is_repeated = |&run: &usize| self.reruns_all || collected.finished[run].had_vl_choice;
        let repeated: Vec<_> = (0..self.reruns.len()).filter(is_repeated).collect();
        batches.run(&Vec::from_iter(repeated.iter().map(|&run| &self.reruns[run])), &mut collected)?;
        batches.bar.finish_and_clear();

        let changes = collected.changes(&repeated);
        let Collected { finished, first_stdout, libraries } = collected;
        let verdicts: Vec<_> =
            finished.into_iter().map(|run| run.into_verdict(&files[0], !repeated.is_empty())).collect();
        let summary = summary::lines(&verdicts, &changes, &Vec::from_iter(libraries));
        for line in escaped_lines(&first_stdout.unwrap_or_default()).chain(summary) {
            kscript_api::io::print(&format!("{line}\n"));
        }
        Ok(verdicts)
    }
}
