//! Which of a debugger's stops and findings fail the case that is running.

use std::rc::Weak;

use kscript_debugger::{Finding, Kind, Reason, Stop};

use super::{Problem, Trial};
use crate::Session;
use crate::error::{Result, usage};

#[derive(Clone, Default)]
pub(crate) struct Judge {
    pub(super) trial: Weak<Trial>,
    /// Whether it stops at findings only because `--debug` wants to open the console there.
    pub(super) is_debugging: bool,
}

impl Judge {
    /// Whether the script is to see the stop. An error ends the case there, where `--debug` then finds it. Catching the
    /// error does not save the case.
    pub fn weigh(&self, session: &Session, stop: &Stop) -> Result<bool> {
        let Some(trial) = self.trial.upgrade().filter(|trial| !trial.is_over()) else { return Ok(true) };
        if session.debugger().has_findings() && !trial.suspects.borrow().iter().any(|known| known.is(session)) {
            trial.suspects.borrow_mut().push(session.clone());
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
}

impl Trial {
    /// Those of all its debuggers, the allowed ones too.
    pub(super) fn findings(&self) -> Vec<Finding> {
        self.suspects.borrow().iter().flat_map(|session| session.debugger().findings().unwrap_or_default()).collect()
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
