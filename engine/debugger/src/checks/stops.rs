//! Where findings and stops meet: stopping for one, and those that a fault, a deadlock or a launch's end gives.

use kscript_analysis::{Checker, Kind, Moment};
use kscript_machine::{Address, Machine, Register};

use super::{Checks, Found, Source};
use crate::{Debugger, Reason, Result, Stop};

impl Debugger {
    /// The first finding that is new at its place and is not allowed. None is new afterwards.
    pub(super) fn announce(&mut self) -> Result<Option<Found>> {
        self.resolve_reports()?;
        let Some(checks) = &self.checks else { return Ok(None) };
        let counts = |found: &&Found| self.excuse(found).is_none();
        let is_known = |new: &Found| {
            checks
                .found
                .iter()
                .filter(|old| old.is_announced)
                .filter(counts)
                .any(|old| old.finding.is_same(&new.finding))
        };
        let new =
            checks.found.iter().filter(|found| !found.is_announced).filter(counts).find(|new| !is_known(new)).cloned();
        self.checks.iter_mut().flat_map(|checks| &mut checks.found).for_each(|found| found.is_announced = true);
        Ok(new)
    }

    /// `None` if there is nothing to stop for.
    pub(crate) fn stop_at_finding(&mut self) -> Result<Option<Stop>> {
        let Some(Found { finding, seen, .. }) = self.announce()?.filter(|_| self.stops_on_finding()) else {
            return Ok(None);
        };
        // A call of the device is checked once it has run.
        let pc = self.target.register(seen.core, Register::Pc)?;
        if self.time() > seen.time && finding.spots().any(|spot| spot.time == seen.time && spot.pc.offset(4).0 == pc) {
            self.frames.anchor = Some((seen.core, Address(pc - 4)));
        }
        let detail = format!("{}: {}", finding.kind.name(), finding.message);
        let mut stop = self.stop(Reason::Finding, seen.core, &detail)?;
        stop.place = self.own_frame(seen.core)?;
        self.frames.selected = stop.place.as_ref().map(|frame| frame.index);
        stop.message = finding.summary();
        Ok(Some(Stop { finding: Some(finding.into()), ..stop }))
    }

    /// Completes any stop. A fault or a deadlock is a finding too.
    pub(crate) fn check_stop(&mut self, stop: &mut Stop) -> Result<()> {
        let Some(wanted) = self.checks.as_ref().map(|checks| checks.wanted) else { return Ok(()) };
        self.resolve_reports()?;
        let now = Moment { time: stop.time, core: stop.core };
        if stop.reason == Reason::Deadlock && wanted.has(Kind::Deadlock) {
            let found = Found::new(self.deadlock_finding(stop)?, Source::Deadlock, now);
            self.checks
                .iter_mut()
                .filter(|checks| checks.found.iter().all(|old| old.seen != now || old.source != Source::Deadlock))
                .for_each(|checks| checks.found.push(found.clone()));
        }
        if matches!(stop.reason, Reason::Fault | Reason::Deadlock) {
            let all = self.checks.iter_mut().flat_map(|checks| &mut checks.found);
            for found in all.filter(|found| found.seen == now && !matches!(found.source, Source::Unwritten { .. })) {
                (found.stop, stop.finding) = (Some(stop.reason), Some(found.finding.clone().into()));
            }
        }
        self.announce().map(drop)
    }

    /// At the end of a launch. A later launch that fills an output takes its finding back.
    pub(crate) fn check_outputs(&mut self) -> Result<()> {
        let (now, is_past) = (self.time(), self.is_in_past());
        let is_due = |checks: &&mut Checks| checks.wanted.has(Kind::Unwritten) && checks.ended != Some(now) && !is_past;
        let Some(checks) = self.checks.as_mut().filter(is_due) else { return Ok(()) };
        let Some(checker) = self.target.simulator_mut().and_then(Machine::observer_mut::<Checker>) else {
            return Ok(());
        };
        let mut gaps = checker.unwritten();
        checks.ended = Some(now);
        checks.found.retain(|found| match found.source {
            Source::Unwritten { buffer } => gaps.iter().any(|gap| gap.buffer == buffer && !gap.is_due),
            _ => true,
        });
        gaps.retain(|gap| gap.is_due);
        for (gap, finding) in gaps.iter().zip(self.explain_gaps(&gaps)?) {
            let found =
                Found::new(finding, Source::Unwritten { buffer: gap.buffer }, Moment { time: now, core: gap.at.core });
            self.checks.iter_mut().for_each(|checks| checks.found.push(found.clone()));
        }
        Ok(())
    }
}
