//! Runs the checks on the simulator, and keeps their findings.

mod allow;
mod finding;
mod identity;
mod intent;
mod messages;
mod naming;
mod program;
mod race_message;
mod resolve;
mod scene;
mod sighting;
mod stops;
mod unchecked;

use std::ops::Range;

use kscript_analysis::{Checker, Kinds, Moment, Program};
use kscript_machine::{Address, CoreId, Image, Machine, Position, Time};
use kscript_symbols::Symbols;
use rustc_hash::FxHashSet;

use crate::libraries::Libraries;
use crate::{Debugger, Error, Options, Reason, Result};
use allow::Exception;
pub use finding::{Caller, Finding, Spot};
use identity::Bugs;
pub use identity::Key;

pub(crate) struct Checks {
    /// Those that were asked for and can run on this program.
    wanted: Kinds,
    /// Says that others were asked for too.
    impossible: Option<Finding>,
    program: Program,
    /// The code whose atomic accesses the compiler has listed, sorted.
    listed: Vec<Range<u64>>,
    stops: bool,
    /// One for each place that the checker tells apart. Several may be one finding.
    found: Vec<Found>,
    /// Those that no report stands for, as they were when each launch began.
    before_launches: Vec<Vec<Found>>,
    /// How many of the checker's reports have been looked at.
    resolved: usize,
    /// The variables that a loop polls, as against plain data.
    polled: FxHashSet<Variable>,
    /// The bugs that a run has stopped for, or would have.
    announced: Bugs,
    /// When the outputs were last looked over.
    ended: Option<Time>,
}

#[derive(Clone)]
struct Found {
    finding: Finding,
    source: Source,
    seen: Moment,
    /// The keys that hold only within this run.
    run_keys: Vec<Key>,
    /// For a race that is none if a loop polls this variable, even later on.
    unless_polled: Option<Variable>,
    /// The stop that came with it.
    stop: Option<Reason>,
    is_announced: bool,
}

/// An address and, since the heap's are used again, the allocation that it belongs to.
type Variable = (u64, Option<Moment>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Report(usize),
    Unwritten { buffer: usize },
    Deadlock,
    Unchecked,
}

impl Found {
    fn new(finding: Finding, source: Source, seen: Moment) -> Self {
        Self { finding, source, seen, run_keys: Vec::new(), unless_polled: None, stop: None, is_announced: false }
    }
}

#[derive(Default)]
pub(crate) struct Exceptions(Vec<Exception>);

impl Checks {
    pub fn new(image: &Image, symbols: &Symbols, libraries: &Libraries, options: &Options) -> Self {
        let (wanted, impossible) = unchecked::possible(image, symbols, options.checks);
        let atomics = kscript_sdk::atomic_accesses(image.bytes());
        let program = Program {
            atomics: atomics.instructions.into_iter().collect(),
            is_in_order: options.in_order || image.needs_store_order,
            ..program::describe(image, symbols, libraries)
        };
        Self {
            wanted,
            impossible,
            program,
            listed: atomics.covered,
            stops: options.stop_on_finding,
            found: Vec::new(),
            before_launches: Vec::new(),
            resolved: 0,
            polled: FxHashSet::default(),
            announced: Bugs::default(),
            ended: None,
        }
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

    fn stands(&self, found: &Found) -> bool {
        found.unless_polled.is_none_or(|variable| !self.polled.contains(&variable))
    }
}

impl Debugger {
    fn checker(&self) -> Option<&Checker> {
        self.target.simulator()?.observer()
    }

    pub fn is_checking(&self) -> bool {
        self.checks.is_some()
    }

    /// Whether [`Self::findings`] may have any. This costs no replay.
    pub fn has_findings(&self) -> bool {
        self.checks.as_ref().zip(self.checker()).is_some_and(|(checks, checker)| {
            !checks.found.is_empty()
                || checker.reports().len() > checks.resolved
                || checker.has_pending_reports()
                || !self.unchecked().is_empty()
        })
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

    /// One for each bug, in the order in which they were seen, with those that are allowed.
    ///
    /// While a launch is under way, they take in the undefined values that lie in its outputs now.
    pub fn findings(&mut self) -> Result<Vec<Finding>> {
        self.notice_change()?;
        self.resolve_reports()?;
        let Some(checker) = self.checker() else { return Ok(Vec::new()) };
        let (settled, pending) = (checker.reports().len(), checker.pending_reports());
        let (provisional, unchecked) = (self.findings_of(settled, &pending)?, self.unchecked());
        let Some((checks, checker)) = self.checks.as_ref().zip(self.checker()) else { return Ok(Vec::new()) };

        let mut all: Vec<_> = checks.found.iter().chain(&provisional).filter(|found| checks.stands(found)).collect();
        all.sort_by_key(|found| found.seen.time);
        let mut bugs = Bugs::default();
        for found in all.into_iter().chain(&unchecked) {
            let count = match found.source {
                Source::Report(index) => {
                    checker.reports().get(index).unwrap_or_else(|| &pending[index - settled]).count
                }
                _ => 1,
            };
            bugs.add(&found.finding, &found.run_keys, count, self.excuse(found));
        }
        Ok(bugs.into_findings())
    }

    /// What says that checks could not be done, once the program has run at all.
    fn unchecked(&self) -> Vec<Found> {
        let Some((checks, checker)) = self.checks.as_ref().zip(self.checker()) else { return Vec::new() };
        let impossible = checks.impossible.clone().filter(|_| !self.launches.is_empty());
        let limits = checker.shortfalls().filter_map(|shortfall| unchecked::past_limit(shortfall, checks.wanted));
        impossible
            .into_iter()
            .chain(limits)
            .map(|finding| Found::new(finding, Source::Unchecked, Moment::default()))
            .collect()
    }

    /// Gives the checker's new reports their places and their words.
    fn resolve_reports(&mut self) -> Result<()> {
        let Some((checks, checker)) = self.checks.as_ref().zip(self.checker()) else { return Ok(()) };
        let (first, reports) = (checks.resolved, checker.reports()[checks.resolved..].to_vec());
        if reports.is_empty() {
            return Ok(());
        }
        let found = self.findings_of(first, &reports)?;
        if let Some(checks) = &mut self.checks {
            checks.resolved += reports.len();
            checks.found.extend(found);
        }
        Ok(())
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
        checks.before_launches.truncate(self.launches.len());
        checks.found = checks.before_launches.last().cloned().unwrap_or_default();
        checks.found.iter_mut().for_each(|found| found.is_announced = false);
        (checks.resolved, checks.ended, checks.polled, checks.announced) = Default::default();
        is_over.then(|| self.check_outputs()).transpose()?;
        self.announce().map(drop)
    }
}
