//! Runs the checks on the simulator, and keeps their findings.

mod allow;
mod finding;
mod intent;
mod messages;
mod naming;
mod program;
mod sighting;
mod stops;

use kscript_analysis::{Checker, Kinds, Moment, Program};
use kscript_machine::{Address, CoreId, Machine, Position, Time};

use crate::{Debugger, Error, Reason, Result};
use allow::Exception;
pub use finding::{Caller, Finding, Spot};
pub(crate) use program::{describe, own_code};

pub(crate) struct Checks {
    wanted: Kinds,
    program: Program,
    stops: bool,
    /// One for each place that the checker tells apart. Several may be one finding.
    found: Vec<Found>,
    /// Those that no report stands for, as they were when each launch began.
    before_launches: Vec<Vec<Found>>,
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
        let (found, before_launches, flags, warned) = Default::default();
        Self { wanted, program, stops, found, before_launches, resolved: 0, flags, ended: None, warned }
    }

    /// For a machine that has not run.
    pub fn checker(&self, machine: &Machine) -> Box<Checker> {
        let mut checker = Checker::new(machine, self.program.clone(), self.wanted);
        checker.pause_at_reports(self.stops);
        checker.into()
    }

    pub fn begin_launch(&mut self) {
        let others = self.found.iter().filter(|found| !matches!(found.source, Source::Report(_)));
        self.before_launches.push(others.cloned().collect());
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
        self.notice_change()?;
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

    /// Once the future has been dropped, a new checker sees the run up to here.
    pub(crate) fn rebuild_checks(&mut self) -> Result<()> {
        let Some(checks) = &mut self.checks else { return Ok(()) };
        let machine = self.target.simulator_mut().ok_or(Error::NeedsSimulator("a check"))?;
        let (now, home) = (machine.position(), machine.leave());
        machine.seek(Position::default());
        let checker = machine.show_past(checks.checker(machine), now);
        machine.come_back(home);
        checker.into_iter().for_each(|checker| machine.set_observer(checker));
        let is_over = machine.is_over();
        checks.flags.clear();
        checks.before_launches.truncate(self.launches.len());
        (checks.found, checks.resolved, checks.ended) =
            (checks.before_launches.last().cloned().unwrap_or_default(), 0, None);
        is_over.then(|| self.check_outputs()).transpose()?;
        self.announce().map(drop)
    }
}
