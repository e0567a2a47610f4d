//! Where findings and stops meet: stopping for one, and those that a fault, a deadlock or a launch's end gives.

use kscript_analysis::{Checker, Kind, Moment};
use kscript_machine::{Address, Machine, Register};

use super::{Checks, Found, Source};
use crate::{Debugger, Reason, Result, Stop};

impl Debugger {
    /// The first finding that is a new bug and is not allowed. None is new afterwards.
    pub(super) fn announce(&mut self) -> Result<Option<Found>> {
        self.resolve_reports()?;
        let Some(checks) = &self.checks else { return Ok(None) };
        let first_new = checks.found.iter().rposition(|found| found.is_announced).map_or(0, |index| index + 1);
        let counts = |found: &Found| checks.stands(found) && self.excuse(found).is_none();
        let due: Vec<_> = checks.found[first_new..].iter().map(counts).collect();
        let Some(checks) = &mut self.checks else { return Ok(None) };
        let mut first = None;
        for (found, is_due) in checks.found[first_new..].iter_mut().zip(due) {
            found.is_announced = true;
            if is_due && checks.announced.add(&found.finding, &found.run_keys, 1, None) {
                first.get_or_insert_with(|| found.clone());
            }
        }
        Ok(first)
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
        let is_due = |checks: &&mut Checks| checks.ended != Some(now) && !is_past;
        let Some(checks) = self.checks.as_mut().filter(is_due) else { return Ok(()) };
        let Some(checker) = self.target.simulator_mut().and_then(Machine::observer_mut::<Checker>) else {
            return Ok(());
        };
        checker.settle_outputs();
        checks.ended = Some(now);
        let mut gaps = if checks.wanted.has(Kind::Unwritten) { checker.unwritten() } else { Vec::new() };
        checks.found.retain(|found| match found.source {
            Source::Unwritten { buffer } => gaps.iter().any(|gap| gap.buffer == buffer && !gap.is_due),
            _ => true,
        });
        gaps.retain(|gap| gap.is_due);
        self.resolve_reports()?;
        for (gap, finding) in gaps.iter().zip(self.explain_gaps(&gaps)?) {
            let found =
                Found::new(finding, Source::Unwritten { buffer: gap.buffer }, Moment { time: now, core: gap.at.core });
            self.checks.iter_mut().for_each(|checks| checks.found.push(found.clone()));
        }
        Ok(())
    }
}
