//! Runs one script on this thread, to list its cases or to run one of them. It must not know the workers or the
//! reports.

mod pictures;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kscript_api::context::DeviceCollector;
use kscript_api::testing::{Case, Problem, Snapshot, TestRun};
use kscript_api::{Context, Ending, finding_json, io};
use kscript_debugger::Debugger;
use kscript_debugger::profile::Coverage;
use kscript_script::Script;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// Says what a run of a script collects beside its verdict.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Collect {
    /// With this, the values of `ks.snapshot` are collected to be stored, and are not compared.
    pub snapshots: bool,
    pub coverage: bool,
}

/// Holds all that came of one run of a script, in a form that can be sent to another process.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// This is `None` if the run has passed.
    pub problem: Option<Problem>,
    /// This is what the script printed.
    pub output: String,
    /// This is empty unless snapshots are collected.
    pub snapshots: Vec<Snapshot>,
    /// These are the findings as `--json` gives them, with the allowed ones.
    pub findings: Vec<Json>,
    /// If the run has failed, these are its last comparisons that were not `ok`, with their pictures.
    pub comparisons: Vec<Json>,
    /// This is empty unless coverage is collected.
    pub coverage: Coverage,
}

/// Makes a collector that adds each device's coverage to `sum`.
fn coverage_collector(sum: Rc<RefCell<Coverage>>) -> DeviceCollector {
    DeviceCollector::new(Debugger::keep_coverage, move |_, session| {
        // Only the time limit can cut the replay short, and that fails the case anyway.
        sum.borrow_mut().add(session.debugger().coverage().unwrap_or_default());
    })
}

/// Says what a run of a script is for.
#[derive(Clone, Copy)]
enum Aim<'a> {
    Listing,
    Case(&'a Case),
    /// The case is chosen after the script has run, and the process ends after it. So nothing need be freed.
    LastCase,
}

/// Runs a script, and then `work` while the script's functions can still be called. The first result is `None` if
/// either has failed.
fn after_script<T>(
    file: &Path,
    aim: Aim,
    interrupt: Arc<AtomicBool>,
    collect: Collect,
    work: impl FnOnce(&TestRun) -> Result<T, Ending>,
) -> (Option<T>, Outcome) {
    let test_run = TestRun::new(collect.snapshots);
    let test_run = Rc::new(match aim {
        Aim::Listing => test_run.for_listing(),
        Aim::Case(case) => test_run.only_for(case),
        Aim::LastCase => test_run,
    });
    let coverage = Rc::new(RefCell::default());
    let devices = Rc::new(coverage_collector(coverage.clone()));
    let mut context =
        Context::new(file.to_owned(), Vec::new()).with_interrupt(interrupt).with_test_run(test_run.clone());
    if collect.coverage {
        context = context.with_device_collector(devices.clone());
    }
    let (result, output) = io::capture(|| {
        let script = Script::run_in(context, None)?;
        let result = work(&test_run);
        if matches!(aim, Aim::LastCase) {
            script.abandon();
        }
        result
    });
    // If the findings cannot be had, the case has already failed for that.
    let findings = test_run.findings().unwrap_or_default();
    devices.close();
    if !matches!(aim, Aim::LastCase) {
        test_run.release();
    }

    let mut outcome = Outcome {
        output,
        snapshots: test_run.take_snapshots(),
        findings: findings.iter().map(finding_json).collect(),
        coverage: coverage.take(),
        ..Outcome::default()
    };
    match result {
        Ok(value) => (Some(value), outcome),
        Err(ending) => {
            outcome.problem = Problem::from_findings(&findings, Some(ending.into()));
            outcome.comparisons = test_run.take_mismatches().into_iter().map(pictures::with_pictures).collect();
            (None, outcome)
        }
    }
}

/// Lists a script's cases in its own order. There are none if it has failed. Setting `interrupt` ends the script.
pub(crate) fn list(file: &Path, interrupt: Arc<AtomicBool>, collect: Collect) -> (Vec<Case>, Outcome) {
    let (cases, outcome) = after_script(file, Aim::Listing, interrupt, collect, |test_run| Ok(test_run.cases(file)));
    (cases.unwrap_or_default(), outcome)
}

/// Runs a case's script, and then the case. Setting `interrupt` ends either.
pub(crate) fn run(case: &Case, interrupt: Arc<AtomicBool>, collect: Collect) -> Outcome {
    after_script(&case.file, Aim::Case(case), interrupt, collect, |test_run| test_run.run_case(case)).1
}

/// Runs a script, and then the case that `choose` gives. The process must end soon afterwards.
pub(crate) fn run_chosen(
    file: &Path,
    interrupt: Arc<AtomicBool>,
    collect: Collect,
    choose: impl FnOnce() -> Case,
) -> Outcome {
    after_script(file, Aim::LastCase, interrupt, collect, |test_run| test_run.run_case(&choose())).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_case_runs_after_its_script_and_fails_alone() {
        let folder = tempfile::tempdir().unwrap();
        let script = folder.path().join("t.lua");
        let text = "print('set-up')
            ks.test('t', { n = { 1, 2 } }, function(p) ks.compare(ks.tensor('u8', 1, p.n), ks.tensor('u8', 1, 1)) end)";
        std::fs::write(&script, text).unwrap();
        let collect = Collect { snapshots: false, coverage: false };
        let (cases, _) = list(&script, Arc::default(), collect);
        let [equal, unequal] = [0, 1].map(|index| run(&cases[index], Arc::default(), collect));
        assert!(equal.problem.is_none() && equal.comparisons.is_empty());
        assert_eq!(unequal.output, "set-up\n");
        assert_eq!(unequal.problem.unwrap().place.unwrap().1, 2);
        assert_eq!(unequal.comparisons[0]["actual"], 2);
    }
}
