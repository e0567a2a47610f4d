//! Runs the checks on the simulator, and keeps their findings.

mod allow;
mod finding;
mod intent;
mod messages;
mod naming;
mod program;
mod sighting;

use kscript_analysis::{Checker, Kind, Kinds, Moment, Program};
use kscript_machine::{Address, CoreId, Machine, Register, Time};

use crate::{Debugger, Error, Reason, Result, Stop};
use allow::Exception;
pub use finding::{Caller, Finding, Spot};
pub(crate) use program::describe;

pub(crate) struct Checks {
    wanted: Kinds,
    program: Program,
    stops: bool,
    /// One for each place that the checker tells apart. Several may be one finding.
    found: Vec<Found>,
    /// Those that no report stands for, as they were when the launch began.
    before_launch: Vec<Found>,
    /// How many of the checker's reports have been looked at.
    resolved: usize,
    /// The locations that a loop polls, as against plain data.
    flags: Vec<u64>,
    /// When the outputs were last looked over.
    ended: Option<Time>,
    warned: Vec<&'static str>,
}

#[derive(Clone)]
struct Found {
    finding: Finding,
    source: Source,
    seen: Moment,
    /// The stop that came with it.
    stop: Option<Reason>,
    is_announced: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Report(usize),
    Unwritten { buffer: usize },
    Deadlock,
}

impl Found {
    fn new(finding: Finding, source: Source, seen: Moment) -> Self {
        Self { finding, source, seen, stop: None, is_announced: false }
    }
}

#[derive(Default)]
pub(crate) struct Exceptions(Vec<Exception>);

impl Checks {
    pub fn new(program: Program, wanted: Kinds, stops: bool) -> Self {
        let (found, before_launch, flags, warned) = Default::default();
        Self { wanted, program, stops, found, before_launch, resolved: 0, flags, ended: None, warned }
    }

    /// For a machine that has not run.
    pub fn attach(&self, machine: &mut Machine) {
        let mut checker = Checker::new(machine, self.program.clone(), self.wanted);
        checker.pause_at_reports(self.stops);
        machine.set_observer(Some(Box::new(checker)));
    }

    pub fn begin_launch(&mut self) {
        self.before_launch =
            self.found.iter().filter(|found| !matches!(found.source, Source::Report(_))).cloned().collect();
        self.ended = None;
    }
}

impl Debugger {
    fn checker(&self) -> Option<&Checker> {
        self.target.simulator()?.observer()
    }

    pub fn is_checking(&self) -> bool {
        self.checks.is_some()
    }

    pub fn has_findings(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| !checks.found.is_empty())
    }

    pub fn stops_on_finding(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| checks.stops)
    }

    pub fn set_stop_on_finding(&mut self, stops: bool) {
        self.checks.iter_mut().for_each(|checks| checks.stops = stops);
        self.target
            .simulator_mut()
            .and_then(Machine::observer_mut::<Checker>)
            .into_iter()
            .for_each(|checker| checker.pause_at_reports(stops));
    }

    /// After a deadlock, the address that a core spins on.
    pub(crate) fn polled_by(&self, core: CoreId) -> Option<Address> {
        self.checker()?.polled_by(core).map(Address)
    }

    /// In the order in which they were seen, with those that are allowed.
    pub fn findings(&mut self) -> Result<Vec<Finding>> {
        self.resolve_reports()?;
        let Some((checks, checker)) = self.checks.as_ref().zip(self.checker()) else { return Ok(Vec::new()) };
        let (mut found, mut findings): (Vec<_>, Vec<Finding>) = (checks.found.iter().collect(), Vec::new());
        found.sort_by_key(|found| found.seen.time);
        for found in found {
            let count = if let Source::Report(index) = found.source { checker.reports()[index].count } else { 1 };
            let finding = Finding { count, allowed: self.excuse(found), ..found.finding.clone() };
            match findings.iter_mut().find(|known| known.is_same(&finding) && known.allowed == finding.allowed) {
                Some(known) => known.count += count,
                None => findings.push(finding),
            }
        }
        Ok(findings)
    }

    /// Gives the checker's new reports their places and their words.
    fn resolve_reports(&mut self) -> Result<()> {
        let Some((checks, checker)) = self.checks.as_ref().zip(self.checker()) else { return Ok(()) };
        let (first, reports) = (checks.resolved, checker.reports()[checks.resolved..].to_vec());
        let shortfalls: Vec<_> = checker.shortfalls().filter(|words| !checks.warned.contains(words)).collect();
        let findings = if reports.is_empty() { Vec::new() } else { self.explain_reports(&reports)? };
        let Some(checks) = &mut self.checks else { return Ok(()) };
        checks.resolved += reports.len();
        checks.warned.extend(&shortfalls);
        for ((index, report), finding) in (first..).zip(&reports).zip(findings) {
            checks.found.extend(finding.map(|finding| Found::new(finding, Source::Report(index), report.at)));
        }
        shortfalls.into_iter().try_for_each(|words| self.warn(words))
    }

    /// The first finding that is new at its place and is not allowed. None is new afterwards.
    fn announce(&mut self) -> Result<Option<Found>> {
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
        let now = self.time();
        let is_due = |checks: &&mut Checks| checks.wanted.has(Kind::Unwritten) && checks.ended != Some(now);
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

    /// Once the machine has gone back to the start of the launch, a new checker sees the run up to there.
    pub(crate) fn restart_checks(&mut self) -> Result<()> {
        let Some(checks) = &mut self.checks else { return Ok(()) };
        let machine = self.target.simulator_mut().ok_or(Error::NeedsSimulator("a check"))?;
        let (mut past, mut replay) = machine.replay(&self.program.image)?;
        checks.attach(&mut past);
        while replay.advance(&mut past, machine.time()).is_some() {}
        machine.set_observer(past.set_observer(None));
        (checks.found, checks.resolved, checks.ended) = (checks.before_launch.clone(), 0, None);
        self.announce().map(drop)
    }
}
