//! Decides which of one debugger's stops and findings fail the test case that is running.

use std::rc::{Rc, Weak};

use kscript_debugger::{Debugger, Kind, Reason, Stop};

use super::evidence::Evidence;
use super::launches::LaunchTracker;
use super::problem::stop_summary;
use super::saved_findings::SavedFindings;
use crate::error::Result;
use crate::pending::{PendingFailure, PendingFailures, ReadRule};
use crate::session::{RunMonitor, Session, WeakSession};
use crate::usage;

/// Watches one debugger for a test case. Once the case has ended, it lets everything pass.
pub(super) struct CaseMonitor {
    session: WeakSession,
    evidence: Weak<Evidence>,
    /// This is set if the debugger stops at findings only because `--debug` wants to open the console at the first.
    stops_for_console: bool,
    launches: LaunchTracker,
    saved: Rc<SavedFindings>,
    /// These are the failures of the breakpoints that were pending at the latest stop.
    unplaced: Vec<Rc<PendingFailure>>,
}

impl CaseMonitor {
    pub fn new(session: &Session, evidence: &Rc<Evidence>, stops_for_console: bool) -> Self {
        Self {
            session: session.downgrade(),
            evidence: Rc::downgrade(evidence),
            stops_for_console,
            launches: LaunchTracker::default(),
            saved: Rc::default(),
            unplaced: Vec::new(),
        }
    }

    /// Has each breakpoint that is pending at a stop fail the case, unless it is placed, disabled or deleted in the end.
    /// Its name may be misspelt, and then nothing that it was to check has been checked.
    fn note_pending_breakpoints(
        &mut self,
        session: &Session,
        debugger: &Debugger,
        stop: &Stop,
        failures: &PendingFailures,
    ) {
        if stop.reason == Reason::Start {
            return;
        }
        self.unplaced.drain(..).for_each(|failure| failure.dismiss());
        for id in debugger.breakpoints() {
            let Some(why) = debugger.why_pending(id) else { continue };
            let message = format!("breakpoint {} is still pending, so it could not be hit: {why}", id.0);
            let session = session.clone();
            let is_settled = move || {
                let debugger = session.debugger();
                !debugger.breakpoint(id).is_pending() || !debugger.breakpoint(id).is_enabled
            };
            self.unplaced.push(failures.add_allowable(message, ReadRule::AnyUse, is_settled));
        }
    }

    /// Gives the session and the case's evidence, unless the case has ended.
    fn during_case(&self) -> Option<(Session, Rc<Evidence>)> {
        self.session.upgrade().zip(self.evidence.upgrade().filter(|evidence| !evidence.is_closed()))
    }
}

impl RunMonitor for CaseMonitor {
    /// A stop that fails the case becomes an error, so that the case ends where `--debug` should find it. The case
    /// fails even if the script catches that error.
    fn admit_stop(&mut self, debugger: &mut Debugger, stop: &Stop) -> Result<bool> {
        let Some((session, evidence)) = self.during_case() else { return Ok(true) };
        if debugger.has_findings() {
            evidence.keep_debugger(session, &self.saved);
        }
        let is_for_console = self.stops_for_console && stop.reason == Reason::Finding;
        // A later launch may still fill the output.
        if is_for_console && stop.finding.as_ref().is_some_and(|finding| finding.kind == Kind::Unwritten) {
            return Ok(false);
        }
        if is_for_console || stop.reason == Reason::Interrupt || debugger.is_mishap(stop)? {
            return usage!("{}", evidence.add_failing_stop(stop_summary(stop)));
        }
        Ok(true)
    }

    fn note_stop(&mut self, debugger: &mut Debugger, stop: &Stop) -> Option<Rc<PendingFailure>> {
        let (session, evidence) = self.during_case()?;
        self.note_pending_breakpoints(&session, debugger, stop, evidence.pending_failures());
        self.launches.note_stop(&session, debugger, stop, evidence.pending_failures())
    }

    fn note_launch(&mut self, debugger: &mut Debugger) -> Result<()> {
        self.launches.note_launch();
        // The launch may fill an output. The debugger then takes that finding back, and no saved copy may outlive it.
        if !self.saved.is_empty() {
            self.saved.forget_repeats(&debugger.findings()?);
        }
        Ok(())
    }

    fn note_inspection(&mut self) {
        self.launches.note_inspection();
    }

    fn save_findings(&mut self, debugger: &mut Debugger) -> Result<()> {
        let Some((session, evidence)) = self.during_case() else { return Ok(()) };
        if debugger.is_in_past() {
            return Ok(());
        }
        self.saved.save(debugger.findings()?);
        if !self.saved.is_empty() {
            evidence.keep_debugger(session, &self.saved);
        }
        Ok(())
    }
}
