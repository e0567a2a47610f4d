//! Lets a run go past the findings that come before the one which the user has asked to see.

use std::rc::Rc;

use kscript_debugger::{Debugger, Reason, Stop};

use super::driver::RunMonitor;
use crate::error::Result;
use crate::pending::PendingFailure;

/// Holds one of the keys of the finding to stop at.
pub(super) struct FindingFilter(pub String);

impl RunMonitor for FindingFilter {
    fn admit_stop(&mut self, _: &mut Debugger, stop: &Stop) -> Result<bool> {
        let mut keys = stop.finding.iter().flat_map(|finding| &finding.keys);
        Ok(stop.reason != Reason::Finding || keys.any(|key| key.to_string() == self.0))
    }

    fn note_stop(&mut self, _: &mut Debugger, _: &Stop) -> Option<Rc<PendingFailure>> {
        None
    }

    fn note_launch(&mut self, _: &mut Debugger) -> Result<()> {
        Ok(())
    }

    fn note_inspection(&mut self) {}

    fn save_findings(&mut self, _: &mut Debugger) -> Result<()> {
        Ok(())
    }
}
