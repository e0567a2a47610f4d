//! Which of a debugger's stops and findings fail the case that is running.

use std::rc::{Rc, Weak};

use kscript_debugger::{Finding, Kind, Reason, Stop};

use super::launches::Launches;
use super::saved::SavedFindings;
use super::{Problem, Trial};
use crate::Session;
use crate::error::{Result, usage};
use crate::unread::Notice;

/// Outside a test case it does nothing.
#[derive(Default)]
pub(crate) struct Judge {
    trial: Weak<Trial>,
    /// Whether it stops at findings only because `--debug` wants to open the console there.
    is_debugging: bool,
    launches: Launches,
    /// What reading the latest stop settles.
    notice: Option<Rc<Notice>>,
    saved: SavedFindings,
}

impl Judge {
    pub(super) fn new(trial: &Rc<Trial>, is_debugging: bool) -> Self {
        Self { trial: Rc::downgrade(trial), is_debugging, ..Self::default() }
    }

    fn trial(&self) -> Option<Rc<Trial>> {
        self.trial.upgrade().filter(|trial| !trial.is_over())
    }

    /// Whether the script is to see the stop. An error ends the case there, where `--debug` then finds it. Catching the
    /// error does not save the case.
    pub fn weigh(&self, session: &Session, stop: &Stop) -> Result<bool> {
        let Some(trial) = self.trial() else { return Ok(true) };
        if session.debugger().has_findings() {
            trial.suspect(session);
        }
        let is_ours = self.is_debugging && stop.reason == Reason::Finding;
        // A later launch may still fill the output.
        if is_ours && stop.finding.as_ref().is_some_and(|finding| finding.kind == Kind::Unwritten) {
            return Ok(false);
        }
        if !(is_ours || stop.reason == Reason::Interrupt || session.debugger().is_mishap(stop)?) {
            return Ok(true);
        }
        let message = stop.finding.as_ref().map_or(stop.message.clone(), |finding| finding.summary());
        usage!("{}", trial.mishap.borrow_mut().get_or_insert(message))
    }

    /// Takes in a stop that the script is about to get.
    pub fn follow(&mut self, session: &Session, stop: &Stop) {
        self.notice = self.trial().and_then(|trial| self.launches.follow(session, stop, &trial.ledger));
    }

    /// What reading the latest stop settles.
    pub fn notice(&self) -> Option<Rc<Notice>> {
        self.notice.clone()
    }

    /// The script has looked at the program's frames or variables.
    pub fn note_inspection(&self) {
        self.launches.note_inspection();
    }

    /// Is called after each launch, and before its first stop is followed.
    pub fn note_launch(&mut self, session: &Session) -> Result<()> {
        self.launches.begin();
        // The launch may fill an output, and the debugger then takes its finding back for good.
        if !self.saved.is_empty() {
            self.saved.hand_back(&mut session.debugger())?;
        }
        Ok(())
    }

    /// Is called before the run leaves its frontier, and when an error has ended a run without a stop.
    pub fn save_findings(&mut self, session: &Session) -> Result<()> {
        let Some(trial) = self.trial().filter(|_| !session.debugger().is_in_past()) else { return Ok(()) };
        self.saved.save(&mut session.debugger())?;
        if !self.saved.is_empty() {
            trial.suspect(session);
        }
        Ok(())
    }
}

impl Trial {
    /// Keeps a debugger that has findings until the case ends, whatever the script does with it.
    fn suspect(&self, session: &Session) {
        let mut suspects = self.suspects.borrow_mut();
        if !suspects.iter().any(|known| known.is(session)) {
            suspects.push(session.clone());
        }
    }

    /// Those of all its debuggers, the allowed and the dropped ones too.
    pub(super) fn findings(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for session in &*self.suspects.borrow() {
            findings.extend(session.judge().saved.with_live(&mut session.debugger())?);
        }
        Ok(findings)
    }
}

/// Findings come before the error that they may have caused.
pub(super) fn with_findings(problem: Option<Problem>, findings: &[Finding]) -> Option<Problem> {
    let failing: Vec<_> = findings.iter().filter(|finding| finding.allowed.is_none()).collect();
    let Some(first) = failing.first() else { return problem };
    let rest = problem.filter(|problem| !failing.iter().any(|finding| problem.message.ends_with(&finding.summary())));
    let texts = failing.iter().map(|finding| finding.text()).chain(rest.map(|problem| problem.text));
    Some(Problem { message: first.summary(), text: texts.collect::<Vec<_>>().join("\n"), place: None })
}
