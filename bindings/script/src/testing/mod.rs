//! A script's test cases: listing them, and running one. It knows no workers or reports.
//!
//! Each case gets an interpreter of its own, which runs the whole script first. So no case can see what another did,
//! and a result does not depend on the order, the workers or the shard.

mod any_path;
mod check;
mod judge;
mod launches;
mod pictures;
mod saved;
pub(crate) mod snapshot;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use check::{Results, check};
pub(crate) use judge::Judge;
use kscript_debugger::profile::Coverage;
pub(crate) use pictures::Mismatch;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
pub use snapshot::Snapshot;

use crate::api::finding_json;
use crate::error::{Error, Result, usage};
use crate::host::Host;
use crate::interrupt::Interrupt;
use crate::roster::Roster;
use crate::session::Lease;
use crate::unread::Ledger;
use crate::value::{Callback, Value};
use crate::{Ending, Script, Session, printed, script};

/// In one matrix.
const MAX_CASES: usize = 100_000;
/// For each case. The last are kept, since it is those that end it.
const MAX_MISMATCHES: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    #[serde(with = "any_path")]
    pub file: PathBuf,
    /// As it was given to `ks.test`.
    pub test: String,
    /// With its parameters, as in `gemm[seed=1,vlen=128]`.
    pub name: String,
    pub parameters: Map<String, Json>,
    /// Which of the matrix's combinations it is.
    combination: usize,
}

/// Why a case failed, or its script did.
#[derive(Serialize, Deserialize)]
pub struct Problem {
    pub message: String,
    /// With the script's line.
    pub text: String,
    /// The script and the line at which it was raised.
    pub place: Option<(String, usize)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub problem: Option<Problem>,
    /// What its script printed.
    pub output: String,
    /// With `update`, what it would store.
    pub snapshots: Vec<Snapshot>,
    /// As `--json` gives them, the allowed ones too.
    pub findings: Vec<Json>,
    /// If it failed, its last comparisons that were not ok, with their pictures.
    pub comparisons: Vec<Json>,
    /// Empty unless it was asked for.
    pub coverage: Coverage,
}

/// One parameter of a matrix. Each value comes with how reports give it.
pub(crate) struct Axis {
    pub name: Rc<str>,
    pub choices: Vec<(Json, Value)>,
}

struct Test {
    name: String,
    axes: Vec<Axis>,
    run: Rc<dyn Callback>,
    /// Puts back what `run` captured, as it was when the test was declared.
    restore: Box<dyn Fn()>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    SetUp,
    /// The case's own function is running.
    Running,
    Over,
}

/// One run of a script under the test runner.
#[derive(Default)]
pub(crate) struct Trial {
    tests: RefCell<Vec<Test>>,
    stage: Cell<Stage>,
    /// The first stop that failed the case.
    mishap: RefCell<Option<String>>,
    updates: bool,
    snapshots: RefCell<Vec<Snapshot>>,
    /// The debuggers that have findings, which a later `allow` may still accept.
    suspects: RefCell<Vec<Session>>,
    mismatches: RefCell<Vec<Mismatch>>,
    leases: RefCell<Vec<Lease>>,
    pub ledger: Rc<Ledger>,
}

fn label(choice: &Json) -> String {
    choice.as_str().map_or_else(|| choice.to_string(), str::to_owned)
}

impl Test {
    fn count(&self) -> usize {
        self.axes.iter().fold(1, |count, axis| count.saturating_mul(axis.choices.len()))
    }

    /// With the table that its function gets. The last axis changes fastest.
    fn case(&self, file: &Path, combination: usize) -> (Case, Value) {
        let (mut chosen, mut rest) = (Vec::new(), combination);
        for axis in self.axes.iter().rev() {
            chosen.insert(0, (&axis.name, &axis.choices[rest % axis.choices.len()]));
            rest /= axis.choices.len();
        }
        let parameters = chosen.iter().map(|(name, (json, _))| (name.to_string(), json.clone())).collect();
        let table = Value::Table(chosen.into_iter().map(|(name, (_, value))| (name.clone(), value.clone())).collect());
        (Case { combination, ..Case::new(file.to_owned(), &self.name, parameters) }, table)
    }
}

impl Trial {
    pub fn new(updates: bool) -> Rc<Self> {
        Rc::new(Self { updates, ..Self::default() })
    }

    pub fn adopt(self: &Rc<Self>, session: &Session, has_console: bool) {
        let is_debugging = has_console && !session.debugger().stops_on_finding();
        *session.judge() = Judge::new(self, is_debugging);
        self.ledger.sweep();
        if is_debugging {
            session.debugger().set_stop_on_finding(true);
        }
        self.leases.borrow_mut().push(session.lease());
    }

    fn is_running(&self) -> bool {
        self.stage.get() == Stage::Running
    }

    /// Once the case has ended, a console may stop as it likes.
    fn is_over(&self) -> bool {
        self.stage.get() == Stage::Over
    }

    pub fn note(&self, mismatch: Mismatch) {
        let mut kept = self.mismatches.borrow_mut();
        if kept.len() == MAX_MISMATCHES {
            kept.remove(0);
        }
        kept.push(mismatch);
    }

    pub fn add(&self, name: String, axes: Vec<Axis>, run: Rc<dyn Callback>) -> Result<()> {
        if self.is_running() {
            return usage!("a test cannot be declared within another");
        }
        if name.trim().is_empty() || self.tests.borrow().iter().any(|test| test.name == name) {
            return usage!("each test of a script needs a name of its own, and `{name}` is not one");
        }
        for Axis { name, choices } in &axes {
            let labels: rustc_hash::FxHashSet<_> = choices.iter().map(|(json, _)| label(json)).collect();
            if choices.is_empty() || labels.len() < choices.len() {
                return usage!("`{name}` in the matrix needs at least one value, and none twice");
            }
        }
        run.keep();
        let test = Test { name, axes, restore: run.remember(), run };
        if test.count() > MAX_CASES {
            return usage!("the matrix has more than {MAX_CASES} combinations");
        }
        self.tests.borrow_mut().push(test);
        Ok(())
    }

    /// Once the script has run.
    pub fn run(&self, case: &Case) -> std::result::Result<(), Ending> {
        let call = |test: &Test| {
            let (declared, parameters) = test.case(&case.file, case.combination);
            (test.restore)();
            (declared.name == case.name).then(|| (test.run.clone(), parameters))
        };
        let Some((run, parameters)) = self.tests.borrow().iter().find(|test| test.name == case.test).and_then(call)
        else {
            return Err(
                Error::Usage("the script does not declare the same cases each time that it runs".to_owned()).into()
            );
        };
        self.stage.set(Stage::Running);
        let ran = run.call_for_verdict(parameters);
        self.stage.set(Stage::Over);
        match (ran, self.mishap.take()) {
            (Err(error @ Error::Raised(..)), Some(mishap)) if error.to_string().contains(&mishap) => Err(error.into()),
            (_, Some(mishap)) => Err(Error::Usage(mishap).into()),
            (ran, None) => self.conclude(ran?),
        }
    }

    /// Weighs a case whose function has returned.
    fn conclude(&self, has_held: bool) -> std::result::Result<(), Ending> {
        if let Some(finding) = self.findings()?.iter().find(|finding| finding.allowed.is_none()) {
            return Err(Error::Usage(finding.summary()).into());
        }
        match self.ledger.close() {
            Some(failure) => Err(Ending::Failed(failure)),
            None if has_held => Ok(()),
            None => Err(Error::Usage("the test returned false, or a result that is not `ok`".to_owned()).into()),
        }
    }
}

impl Case {
    pub fn new(file: PathBuf, test: &str, parameters: Map<String, Json>) -> Self {
        let labels: Vec<_> = parameters.iter().map(|(name, json)| format!("{name}={}", label(json))).collect();
        let name = if labels.is_empty() { test.to_owned() } else { format!("{test}[{}]", labels.join(",")) };
        Self { file, test: test.to_owned(), name, parameters, combination: 0 }
    }
}

impl From<Ending> for Problem {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Failed(failure) => {
                let place = failure.trace.first().map(|place| (place.file.clone(), place.line));
                Self { text: failure.to_string(), message: failure.message, place }
            }
            other => Self::new(other.to_string()),
        }
    }
}

impl Problem {
    pub fn new(message: String) -> Self {
        Self { text: format!("error: {message}"), message, place: None }
    }
}

/// Runs a script, and then `work`.
fn under_trial<T>(
    file: &Path,
    interrupt: Arc<AtomicBool>,
    [updates, covers]: [bool; 2],
    work: impl FnOnce(&Trial) -> std::result::Result<T, Ending>,
) -> (Option<T>, Outcome) {
    let (trial, coverage) = (Trial::new(updates), Rc::new(RefCell::new(Coverage::default())));
    let sum = coverage.clone();
    // Only the time limit can cut a replay short, and that fails the case.
    let roster = Roster::new(kscript_debugger::Debugger::keep_coverage, move |_, session| {
        sum.borrow_mut().add(session.debugger().coverage().unwrap_or_default())
    });
    let host = Host {
        script: file.to_owned(),
        interrupt: Some(Interrupt::new(interrupt)),
        trial: Some(trial.clone()),
        ledger: trial.ledger.clone(),
        roster: covers.then(|| roster.clone()),
        ..Host::default()
    };
    let (result, output) = printed::keep(|| Script::run_under(host, None).and_then(|_script| work(&trial)));
    // If the findings cannot be had, the case has already failed for that.
    let findings = trial.findings().unwrap_or_default();
    // The callbacks lead back to the trial, and a sweep must not keep every case's devices.
    trial.ledger.close();
    roster.close();
    drop((trial.tests.take(), trial.leases.take(), trial.suspects.take()));
    let (given, problem) = result.map_or_else(|ending| (None, Some(ending.into())), |given| (Some(given), None));
    let comparisons = trial.mismatches.take().into_iter().filter(|_| given.is_none()).map(Mismatch::drawn).collect();
    let problem = problem.and_then(|problem| judge::with_findings(Some(problem), &findings));
    let (snapshots, findings) = (trial.snapshots.take(), findings.iter().map(finding_json).collect());
    (given, Outcome { problem, output, snapshots, findings, comparisons, coverage: coverage.take() })
}

pub fn is_script(path: &Path) -> bool {
    script::Language::of(path).is_some()
}

/// A script's cases, in its order. There are none if it failed. Setting `interrupt` ends it.
pub fn list(file: &Path, interrupt: Arc<AtomicBool>, updates: bool) -> (Vec<Case>, Outcome) {
    let (cases, outcome) = under_trial(file, interrupt, [updates, false], |trial| {
        let tests = trial.tests.borrow();
        Ok(tests.iter().flat_map(|test| (0..test.count()).map(|combination| test.case(file, combination).0)).collect())
    });
    (cases.unwrap_or_default(), outcome)
}

pub fn run(case: &Case, interrupt: Arc<AtomicBool>, updates: bool, covers: bool) -> Outcome {
    under_trial(&case.file, interrupt, [updates, covers], |trial| trial.run(case)).1
}
