//! Keeps a debugger's findings for its case, since a restart or a change in the past makes the debugger drop them.

use std::cell::RefCell;

use kscript_debugger::{Debugger, Finding, Kind, Result};

/// Holds the findings that one debugger may have dropped.
#[derive(Default)]
pub(super) struct SavedFindings(RefCell<Vec<Finding>>);

/// Says whether `current` is the very occurrence that was saved, so that it can stand for the saved one.
///
/// Sharing one of their keys is not enough. That makes them the same bug, but `dbg:allow` may accept one call path of a
/// bug and not another, and a later launch may fill one gap of an output and not another.
fn is_same_occurrence(saved: &Finding, current: &Finding) -> bool {
    let other_pc = |finding: &Finding| finding.other.as_ref().map(|(_, spot)| spot.pc);
    saved.kind == current.kind
        && saved.place.stack == current.place.stack
        && other_pc(saved) == other_pc(current)
        && (saved.kind != Kind::Unwritten || saved.message == current.message)
}

impl SavedFindings {
    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Forgets the saved findings that the debugger still has, or has found again.
    pub fn forget_repeats(&self, current: &[Finding]) {
        self.0.borrow_mut().retain(|saved| !current.iter().any(|current| is_same_occurrence(saved, current)));
    }

    /// Adds the debugger's current findings, each in place of its earlier copy.
    pub fn save(&self, current: Vec<Finding>) {
        self.forget_repeats(&current);
        self.0.borrow_mut().extend(current);
    }

    /// Lists the findings that the debugger has dropped, and then its current ones. An `allow` that came after a
    /// finding was dropped applies to it too.
    pub fn with_current(&self, debugger: &mut Debugger) -> Result<Vec<Finding>> {
        let current = debugger.findings()?;
        self.forget_repeats(&current);
        let mut dropped = self.0.borrow_mut();
        for finding in dropped.iter_mut().filter(|finding| finding.allowed.is_none()) {
            let other_stack = finding.other.iter().flat_map(|(_, spot)| &spot.stack);
            let frames: Vec<_> = finding.place.stack.iter().chain(other_stack).cloned().collect();
            finding.allowed = debugger.allowance(finding.kind.name(), &frames);
        }
        Ok(dropped.iter().cloned().chain(current).collect())
    }
}
