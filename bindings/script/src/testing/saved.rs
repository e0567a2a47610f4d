//! Keeps a debugger's findings for its case, since a restart or a change in the past makes the debugger drop them.

use kscript_debugger::{Debugger, Finding, Kind, Result};

#[derive(Default)]
pub(super) struct SavedFindings(Vec<Finding>);

/// Whether a second run of the same code has come to the same finding.
fn is_repeat(saved: &Finding, live: &Finding) -> bool {
    let other = |finding: &Finding| finding.other.as_ref().map(|(_, spot)| spot.pc);
    saved.kind == live.kind
        && saved.place.stack == live.place.stack
        && other(saved) == other(live)
        && (saved.kind != Kind::Unwritten || saved.message == live.message)
}

impl SavedFindings {
    /// Forgets those that the debugger still has, or has found again. It gives the debugger's.
    pub fn hand_back(&mut self, debugger: &mut Debugger) -> Result<Vec<Finding>> {
        let live = debugger.findings()?;
        self.0.retain(|saved| !live.iter().any(|live| is_repeat(saved, live)));
        Ok(live)
    }

    pub fn save(&mut self, debugger: &mut Debugger) -> Result<()> {
        let live = self.hand_back(debugger)?;
        self.0.extend(live);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that the debugger has dropped, and then its own. An `allow` that came after the drop counts too.
    pub fn with_live(&mut self, debugger: &mut Debugger) -> Result<Vec<Finding>> {
        let live = self.hand_back(debugger)?;
        for finding in self.0.iter_mut().filter(|finding| finding.allowed.is_none()) {
            let other = finding.other.iter().flat_map(|(_, spot)| &spot.stack);
            let stack: Vec<_> = finding.place.stack.iter().chain(other).cloned().collect();
            finding.allowed = debugger.allowance(finding.kind.name(), &stack);
        }
        Ok([self.0.clone(), live].concat())
    }
}
