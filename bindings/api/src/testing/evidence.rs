//! Gathers what a case's debuggers have seen that may fail the case. It must not know the script's tests.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use kscript_debugger::Finding;

use super::saved_findings::SavedFindings;
use crate::error::Result;
use crate::pending::PendingFailures;
use crate::session::Session;

/// Is shared by a case and the monitors of all its debuggers.
#[derive(Default)]
pub(super) struct Evidence {
    pending: Rc<PendingFailures>,
    /// This describes the first stop that failed the case.
    failing_stop: RefCell<Option<String>>,
    /// These debuggers have findings. They are kept until the case ends, since a later `allow` may accept those.
    with_findings: RefCell<Vec<(Session, Rc<SavedFindings>)>>,
    is_closed: Cell<bool>,
}

impl Evidence {
    pub fn pending_failures(&self) -> &Rc<PendingFailures> {
        &self.pending
    }

    /// Records that the case's function has returned. From then on, a console may stop its debuggers as it likes.
    pub fn close(&self) {
        self.is_closed.set(true);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    /// Records a stop that fails the case, and gives the message of the first such stop.
    pub fn add_failing_stop(&self, message: String) -> String {
        self.failing_stop.borrow_mut().get_or_insert(message).clone()
    }

    pub fn take_failing_stop(&self) -> Option<String> {
        self.failing_stop.take()
    }

    /// Keeps a debugger that has findings, whatever the script does with it.
    pub fn keep_debugger(&self, session: Session, saved: &Rc<SavedFindings>) {
        let mut kept = self.with_findings.borrow_mut();
        if !kept.iter().any(|(known, _)| known.is(&session)) {
            kept.push((session, saved.clone()));
        }
    }

    /// Lists the findings of all the debuggers, with those that were allowed and those that a debugger has dropped.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for (session, saved) in self.with_findings.borrow().iter() {
            findings.extend(saved.with_current(&mut session.debugger())?);
        }
        Ok(findings)
    }

    /// Lets go of all the debuggers.
    pub fn release(&self) {
        self.pending.close();
        self.with_findings.take();
    }
}
