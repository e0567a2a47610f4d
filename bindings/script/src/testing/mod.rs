//! A script's test cases: listing them, and running one. It knows no workers or reports.
//!
//! Each case gets an interpreter of its own, which runs the whole script first. So no case can see what another did,
//! and a result does not depend on the order, the workers or the shard.

mod judge;
pub(crate) mod snapshot;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) use judge::Judge;
use serde_json::{Map, Value as Json};
pub use snapshot::Snapshot;

use crate::error::{Error, Result, usage};
use crate::host::Host;
use crate::interrupt::Interrupt;
use crate::session::Lease;
use crate::value::{Callback, Value};
use crate::{Ending, Script, Session, printed};

/// In one matrix.
const MAX_CASES: usize = 100_000;

#[derive(Clone)]
pub struct Case {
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
pub struct Problem {
    pub message: String,
    /// With the script's line.
    pub text: String,
}

pub struct Outcome {
    pub problem: Option<Problem>,
    /// What its script printed.
    pub output: String,
    /// With `update`, what it would store.
    pub snapshots: Vec<Snapshot>,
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

/// One run of a script under the test runner.
#[derive(Default)]
pub(crate) struct Trial {
    tests: RefCell<Vec<Test>>,
    /// Whether a case's own function is running.
    is_running: Cell<bool>,
    /// Whether it has ended, after which a console may stop as it likes.
    is_over: Cell<bool>,
    /// The first stop that failed the case.
    mishap: RefCell<Option<String>>,
    updates: bool,
    snapshots: RefCell<Vec<Snapshot>>,
    leases: RefCell<Vec<Lease>>,
}

fn label(choice: &Json) -> String {
    choice.as_str().map_or_else(|| choice.to_string(), str::to_owned)
}

impl Test {
    fn count(&self) -> usize {
        self.axes.iter().fold(1, |count, axis| count.saturating_mul(axis.choices.len()))
    }

    /// The last axis changes fastest.
    fn choose(&self, mut combination: usize) -> Vec<(&Rc<str>, &(Json, Value))> {
        let mut chosen = Vec::new();
        for axis in self.axes.iter().rev() {
            chosen.insert(0, (&axis.name, &axis.choices[combination % axis.choices.len()]));
            combination /= axis.choices.len();
        }
        chosen
    }

    fn case(&self, file: &Path, combination: usize) -> Case {
        let chosen = self.choose(combination);
        let labels: Vec<_> = chosen.iter().map(|(name, (json, _))| format!("{name}={}", label(json))).collect();
        let name = if labels.is_empty() { self.name.clone() } else { format!("{}[{}]", self.name, labels.join(",")) };
        let parameters = chosen.into_iter().map(|(name, (json, _))| (name.to_string(), json.clone())).collect();
        Case { file: file.to_owned(), test: self.name.clone(), name, parameters, combination }
    }
}

impl Trial {
    pub fn new(updates: bool) -> Rc<Self> {
        Rc::new(Self { updates, ..Self::default() })
    }

    pub fn adopt(self: &Rc<Self>, session: &Session) {
        session.judge().trial = Rc::downgrade(self);
        self.leases.borrow_mut().push(session.lease());
    }

    pub fn add(&self, name: String, axes: Vec<Axis>, run: Rc<dyn Callback>) -> Result<()> {
        if self.is_running.get() {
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
            (test.restore)();
            let chosen =
                test.choose(case.combination).into_iter().map(|(name, (_, value))| (name.clone(), value.clone()));
            (test.run.clone(), Value::Table(chosen.collect()))
        };
        let is_it = |test: &&Test| test.name == case.test && test.case(&case.file, case.combination).name == case.name;
        let Some((run, parameters)) = self.tests.borrow().iter().find(is_it).map(call) else {
            return Err(
                Error::Usage("the script does not declare the same cases each time that it runs".to_owned()).into()
            );
        };
        self.is_running.set(true);
        let ran = run.call(parameters);
        self.is_running.set(false);
        self.is_over.set(true);
        match (ran, self.mishap.take()) {
            (Err(error @ Error::Raised(..)), Some(mishap)) if error.to_string().contains(&mishap) => Err(error.into()),
            (_, Some(mishap)) => Err(Error::Usage(mishap).into()),
            (ran, None) => Ok(ran.map(drop)?),
        }
    }
}

impl From<Ending> for Problem {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Failed(failure) => Self { text: failure.to_string(), message: failure.message },
            other => Self::new(other.to_string()),
        }
    }
}

impl Problem {
    pub fn new(message: String) -> Self {
        Self { text: format!("error: {message}"), message }
    }
}

/// Runs a script, and then `work`.
fn under_trial<T>(
    file: &Path,
    interrupt: Arc<AtomicBool>,
    updates: bool,
    work: impl FnOnce(&Trial) -> std::result::Result<T, Ending>,
) -> (Option<T>, Outcome) {
    let trial = Trial::new(updates);
    let host = Host {
        script: file.to_owned(),
        interrupt: Some(Interrupt::new(interrupt)),
        trial: Some(trial.clone()),
        ..Host::default()
    };
    let (result, output) = printed::keep(|| Script::run_under(host, None).and_then(|_script| work(&trial)));
    // The callbacks lead back to the trial, and a sweep must not keep every case's devices.
    drop((trial.tests.take(), trial.leases.take()));
    let (given, problem) = result.map_or_else(|ending| (None, Some(ending.into())), |given| (Some(given), None));
    (given, Outcome { problem, output, snapshots: trial.snapshots.take() })
}

/// A script's cases, in its order. There are none if it failed. Setting `interrupt` ends it.
pub fn list(file: &Path, interrupt: Arc<AtomicBool>, updates: bool) -> (Vec<Case>, Outcome) {
    let (cases, outcome) = under_trial(file, interrupt, updates, |trial| {
        let tests = trial.tests.borrow();
        Ok(tests.iter().flat_map(|test| (0..test.count()).map(|combination| test.case(file, combination))).collect())
    });
    (cases.unwrap_or_default(), outcome)
}

pub fn run(case: &Case, interrupt: Arc<AtomicBool>, updates: bool) -> Outcome {
    under_trial(&case.file, interrupt, updates, |trial| trial.run(case)).1
}
