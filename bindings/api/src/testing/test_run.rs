//! One run of a script under the test runner: its set-up, and then at most one of its cases.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use kscript_debugger::Finding;
use kscript_tensor::{Tensor, Tolerance};
use serde_json::Value as Json;

use super::case::Case;
use super::declared::{Axis, DeclaredTests};
use super::evidence::Evidence;
use super::monitor::CaseMonitor;
use super::snapshot::Snapshot;
use crate::error::{Ending, Error, Result};
use crate::pending::PendingFailures;
use crate::session::{CallbackGuard, Session};
use crate::usage;
use crate::value::Callback;

/// A case keeps this many failed comparisons. They are the last ones, since it is those that end it.
const MAX_MISMATCHES: usize = 4;
/// With fewer cases than this, sharing a script's set-up saves less than it takes to start a worker for that script.
const MIN_SHARING_CASES: usize = 200;

/// Holds a comparison that was not `ok`, so that a report can draw it.
pub struct Mismatch {
    /// This is what `ks.compare` gave, with the two elements at `first`.
    pub summary: Json,
    pub actual: Tensor,
    pub expected: Tensor,
    pub tolerance: Tolerance,
}

/// Collects what a script declares and does under the test runner.
#[derive(Default)]
pub struct TestRun {
    tests: RefCell<DeclaredTests>,
    /// The name of the test whose case is to run, if the script's cases have already been listed.
    only_test: Option<String>,
    is_listing: bool,
    /// This is set while the case's own function runs.
    is_in_case: Cell<bool>,
    /// This is set once the script may have read or changed something outside its interpreter, other than a module.
    has_reached_out: Cell<bool>,
    evidence: Rc<Evidence>,
    updates_snapshots: bool,
    snapshots: RefCell<Vec<Snapshot>>,
    mismatches: RefCell<Vec<Mismatch>>,
    /// There is one guard for each of the script's debuggers.
    guards: RefCell<Vec<CallbackGuard>>,
}

impl TestRun {
    /// With `updates_snapshots`, `ks.snapshot` collects its values to be stored, and does not compare them.
    pub fn new(updates_snapshots: bool) -> Self {
        Self { updates_snapshots, ..Self::default() }
    }

    /// Makes the run ignore the declarations of all tests but one case's.
    pub fn only_for(self, case: &Case) -> Self {
        Self { only_test: Some(case.test.clone()), ..self }
    }

    /// Makes the run one that only lists the script's cases.
    pub fn for_listing(self) -> Self {
        Self { is_listing: true, ..self }
    }

    pub fn is_listing(&self) -> bool {
        self.is_listing
    }

    /// Says whether the declaration of a test can be skipped.
    pub(crate) fn ignores(&self, test: &str) -> bool {
        !self.is_in_case.get() && self.only_test.as_deref().is_some_and(|only| only != test)
    }

    pub(crate) fn pending_failures(&self) -> Rc<PendingFailures> {
        self.evidence.pending_failures().clone()
    }

    /// Watches a new debugger. If a console follows the case, the debugger is made to stop at its first finding.
    pub(crate) fn adopt(&self, session: &Session, has_console: bool) {
        let stops_for_console = has_console && !session.debugger().stops_on_finding();
        session.set_monitor(CaseMonitor::new(session, &self.evidence, stops_for_console));
        self.evidence.pending_failures().prune();
        if stops_for_console {
            session.debugger().set_stop_on_finding(true);
        }
        self.guards.borrow_mut().push(session.callback_guard());
    }

    pub(crate) fn declare(&self, name: String, axes: Vec<Axis>, function: Rc<dyn Callback>) -> Result<()> {
        if self.is_in_case.get() {
            return usage!("a test cannot be declared within another");
        }
        self.tests.borrow_mut().add(name, axes, function)
    }

    /// Lists the cases that the script at `file` has declared.
    pub fn cases(&self, file: &Path) -> Vec<Case> {
        let mut cases = self.tests.borrow().cases(file);
        let shares_set_up = cases.len() >= MIN_SHARING_CASES && !self.has_reached_out.get();
        cases.iter_mut().for_each(|case| case.shares_set_up = shares_set_up);
        cases
    }

    /// Notes that the script has called something that may reach outside its interpreter.
    pub fn note_reaching_out(&self) {
        self.has_reached_out.set(true);
    }

    pub(crate) fn updates_snapshots(&self) -> bool {
        self.updates_snapshots
    }

    pub(crate) fn add_snapshot(&self, snapshot: Snapshot) {
        self.snapshots.borrow_mut().push(snapshot);
    }

    /// Gives the snapshots that are to be stored.
    pub fn take_snapshots(&self) -> Vec<Snapshot> {
        self.snapshots.take()
    }

    pub(crate) fn add_mismatch(&self, mismatch: Mismatch) {
        let mut kept = self.mismatches.borrow_mut();
        if kept.len() == MAX_MISMATCHES {
            kept.remove(0);
        }
        kept.push(mismatch);
    }

    /// Gives the last few comparisons that were not `ok`.
    pub fn take_mismatches(&self) -> Vec<Mismatch> {
        self.mismatches.take()
    }

    /// Lists the findings of all the script's debuggers, with the allowed ones.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        self.evidence.findings()
    }

    /// Runs a case, after the script has declared it. The result is an error if the case has failed.
    pub fn run_case(&self, case: &Case) -> Result<(), Ending> {
        let (function, argument) = self.tests.borrow().prepare(case)?;
        self.is_in_case.set(true);
        let verdict = function.call_for_verdict(argument);
        self.is_in_case.set(false);
        self.evidence.close();
        match (verdict, self.evidence.take_failing_stop()) {
            // The script has not caught the stop's error, which so has the script's line as well.
            (Err(error @ Error::Raised(_)), Some(stop)) if error.to_string().contains(&stop) => Err(error.into()),
            (_, Some(stop)) => Err(Error::Usage(stop).into()),
            (verdict, None) => self.conclude(verdict?),
        }
    }

    /// Judges a case whose function has returned with no error and no failing stop.
    fn conclude(&self, has_held: bool) -> Result<(), Ending> {
        if let Some(finding) = self.findings()?.iter().find(|finding| finding.allowed.is_none()) {
            return Err(Error::Usage(finding.summary()).into());
        }
        match self.evidence.pending_failures().close() {
            Some(failure) => Err(Ending::Failed(failure)),
            None if has_held => Ok(()),
            None => Err(Error::Usage("the test returned false, or a result that is not `ok`".to_owned()).into()),
        }
    }

    /// Lets go of the script's functions and debuggers. They refer back to this run, so none would otherwise be freed,
    /// and a sweep would keep every case's devices.
    pub fn release(&self) {
        self.tests.take();
        self.guards.take();
        self.evidence.release();
    }
}
