//! Runs the checker on a target, and keeps the ledger of findings up to date with its reports.
//!
//! A report is resolved only when it is needed, since that costs a replay. This does not decide when a run stops.

use kscript_analysis::{Checker, Kind, Kinds, Moment, Note, Purpose, Report};
use kscript_machine::{Address, Answer, CoreId, Position, Time};
use kscript_symbols::{Data, Signature};

use super::exceptions::Exceptions;
use super::finding::Finding;
use super::kinds::{deadlock, unchecked, unwritten};
use super::ledger::{Entry, Ledger, Source};
use super::notes::{self, DroppedNotes, Notes};
use super::resolve::resolve;
use super::setup::Descriptions;
use crate::error::{Error, Result};
use crate::history::Timeline;
use crate::program::Programs;
use crate::target::{Log, Target};
use crate::values::{Buffer, Values};

const CANNOT_CHECK: Error = Error::NeedsSimulator("a check");

pub(crate) struct CheckOptions {
    pub kinds: Kinds,
    pub stop_on_finding: bool,
    /// Whether the race check takes each core's accesses to happen in their order.
    pub in_order: bool,
    /// The function whose first call starts the checks.
    pub check_from: Option<String>,
}

/// A stop that is a finding too.
pub(crate) struct Failure<'a> {
    /// The name by which a script can allow the stop.
    pub name: &'static str,
    pub at: Moment,
    /// If the stop is a deadlock, this is the line that says what each core is doing.
    pub deadlock: Option<&'a str>,
}

pub(crate) struct Checks {
    /// The checks that were asked for and can run on this program.
    kinds: Kinds,
    /// The finding which says that others were asked for too.
    impossible: Option<Finding>,
    stop_on_finding: bool,
    descriptions: Descriptions,
    notes: Notes,
    ledger: Ledger,
    /// How many of the checker's reports have been entered in the ledger.
    resolved_reports: usize,
    /// The time at which the outputs of this launch were last checked.
    outputs_checked_at: Option<Time>,
}

fn checker(target: &dyn Target) -> Option<&Checker> {
    target.observing()?.checker()
}

fn checker_mut(target: &mut dyn Target) -> Option<&mut Checker> {
    target.observing_mut()?.checker_mut()
}

/// Answers the client request that a core has paused at. Without a checker, every result is 0.
pub(crate) fn answer_client(target: &mut dyn Target, core: CoreId, request: [u64; 6]) -> Result<()> {
    let pc = Address(target.pc(core)?);
    let known = checker(target).map(|checker| checker.answer(request)).unwrap_or_default();
    let answer = Answer { value: Some(known.value as i64), bytes: known.bytes.into(), ..Answer::default() };
    target.hooking().ok_or(CANNOT_CHECK)?.answer(core, pc, answer)
}

impl Checks {
    /// Starts checking a target that has not run yet.
    pub fn start(target: &mut dyn Target, programs: &Programs, options: CheckOptions) -> Result<Self> {
        let program = programs.first();
        let (kinds, impossible) = unchecked::possible(program, options.kinds);

        // A library that is not loaded yet may have a function that the executable lacks.
        if let Some(name) = &options.check_from
            && let Err(error) = program.symbols().entry_of(name)
            && !(program.is_dynamic() && matches!(error, kscript_symbols::Error::Unknown { .. }))
        {
            return Err(error.into());
        }
        let checks = Self {
            kinds,
            impossible,
            stop_on_finding: options.stop_on_finding,
            descriptions: Descriptions::new(programs.clone(), options.in_order, options.check_from),
            notes: Notes::default(),
            ledger: Ledger::default(),
            resolved_reports: 0,
            outputs_checked_at: None,
        };
        checks.install_checker(target)?;
        Ok(checks)
    }

    fn install_checker(&self, target: &mut dyn Target) -> Result<()> {
        let observing = target.observing_mut().ok_or(CANNOT_CHECK)?;
        observing.install_checker(
            self.descriptions.of(self.descriptions.programs().first()),
            self.kinds,
            self.stop_on_finding,
            &self.notes.with_positions(),
        );
        Ok(())
    }

    pub fn stops_on_finding(&self) -> bool {
        self.stop_on_finding
    }

    pub fn set_stop_on_finding(&mut self, target: &mut dyn Target, stops: bool) {
        self.stop_on_finding = stops;
        if let Some(checker) = checker_mut(target) {
            checker.pause_at_reports(stops);
        }
    }

    /// Tells the checker something, and keeps it for any later checker. The target must be at the frontier.
    fn note(&mut self, target: &mut dyn Target, note: Note) -> Result<()> {
        if let Some(checker) = checker_mut(target) {
            checker.take_note(&note);
        }
        self.notes.add(target.log().ok_or(CANNOT_CHECK)?, note);
        Ok(())
    }

    /// Tells the checker of a new buffer, before its contents are written.
    pub fn note_buffer(
        &mut self,
        target: &mut dyn Target,
        buffer: &Buffer,
        purpose: Purpose,
        slack: u64,
        is_placed: bool,
    ) -> Result<()> {
        self.note(target, notes::about_buffer(buffer, purpose, slack, is_placed))
    }

    pub fn begin_launch(&mut self) {
        self.ledger.begin_launch();
        self.outputs_checked_at = None;
    }

    /// Tells the checker what a launched function's signature shows, once the launch is ready to run.
    pub fn note_signature(&mut self, values: &mut Values, signature: &Signature, arguments: &[Data]) -> Result<()> {
        notes::about_launch(values, signature, arguments).into_iter().try_for_each(|it| self.note(values.target(), it))
    }

    /// Takes out the notes of a future that was dropped at a position, for [`Self::restore_notes`].
    pub fn drop_notes_after(&mut self, log: &dyn Log, position: Position) -> DroppedNotes {
        self.notes.drop_after(log, position)
    }

    /// Puts back the dropped notes that came after no more than `inputs` of the dropped inputs.
    pub fn restore_notes(&mut self, log: &dyn Log, dropped: &mut DroppedNotes, inputs: usize) {
        self.notes.restore(log, dropped, inputs);
    }

    /// Has a new checker see the run up to here. The old one went with the future that has been dropped.
    pub fn rebuild(&mut self, timeline: &mut Timeline, exceptions: &Exceptions) -> Result<()> {
        self.install_checker(timeline.target())?;
        self.ledger.rewind(timeline.launches().all().len());
        self.resolved_reports = 0;
        self.outputs_checked_at = None;
        if timeline.log()?.is_over() {
            self.check_outputs(timeline)?;
        }
        // What lies behind is no reason to stop again.
        self.next_new_bug(timeline, exceptions).map(drop)
    }

    /// Says whether [`Self::findings`] may give any. This costs no replay.
    pub fn may_have_findings(&self, target: &dyn Target, has_launched: bool) -> bool {
        checker(target).is_some_and(|checker| {
            !self.ledger.is_empty()
                || checker.reports().len() > self.resolved_reports
                || checker.has_pending_reports()
                || !self.unchecked(checker, has_launched).is_empty()
        })
    }

    /// Returns one finding for each bug, in the order in which they were seen, with those that are allowed.
    ///
    /// While a launch is under way, they take in the undefined values that lie in its outputs now. Those are
    /// provisional, since the launch may still overwrite them.
    pub fn findings(&mut self, timeline: &mut Timeline, exceptions: &Exceptions) -> Result<Vec<Finding>> {
        self.enter_new_reports(timeline)?;
        let Some(checker) = checker(timeline.target_ref()) else { return Ok(Vec::new()) };
        let pending = checker.pending_reports();
        let counts: Vec<_> = checker.reports().iter().chain(&pending).map(|report| report.count).collect();
        let unchecked = self.unchecked(checker, !timeline.launches().is_empty());
        let provisional = self.resolve(timeline, &pending)?;
        Ok(self.ledger.fold(&provisional, &unchecked, exceptions, |index| counts[index]))
    }

    /// Lists the findings which say that checks could not be done. A program that has not been launched has lost
    /// nothing.
    fn unchecked(&self, checker: &Checker, has_launched: bool) -> Vec<Entry> {
        let impossible = self.impossible.clone().filter(|_| has_launched);
        let limits = checker.shortfalls().filter_map(|shortfall| unchecked::past_limit(shortfall, self.kinds));
        let awaited = self.descriptions.check_from().filter(|_| has_launched && !checker.has_begun());
        impossible
            .into_iter()
            .chain(awaited.map(unchecked::never_begun))
            .chain(limits)
            .map(|it| Entry::new(it, Source::Unchecked, Moment::default()))
            .collect()
    }

    /// Makes the entries for the reports that follow those in the ledger.
    fn resolve(&mut self, timeline: &mut Timeline, reports: &[Report]) -> Result<Vec<Entry>> {
        let resolved = resolve(timeline, &self.descriptions, self.resolved_reports, reports)?;
        for variable in resolved.polled {
            self.ledger.note_polled(variable);
        }
        Ok(resolved.entries)
    }

    fn enter_new_reports(&mut self, timeline: &mut Timeline) -> Result<()> {
        let Some(checker) = checker(timeline.target_ref()) else { return Ok(()) };
        let reports = checker.reports()[self.resolved_reports..].to_vec();
        if reports.is_empty() {
            return Ok(());
        }
        for entry in self.resolve(timeline, &reports)? {
            self.ledger.add(entry);
        }
        self.resolved_reports += reports.len();
        Ok(())
    }

    /// Returns the first finding since the last call that is a new bug and is not allowed, with when it was seen.
    pub fn next_new_bug(
        &mut self,
        timeline: &mut Timeline,
        exceptions: &Exceptions,
    ) -> Result<Option<(Finding, Moment)>> {
        self.enter_new_reports(timeline)?;
        Ok(self.ledger.announce(exceptions).map(|entry| (entry.finding, entry.seen)))
    }

    /// Returns the finding that a fault or a deadlock is. A fault has its report already, and a deadlock is entered
    /// here.
    pub fn finding_for(&mut self, timeline: &mut Timeline, failure: Failure) -> Result<Option<Finding>> {
        self.enter_new_reports(timeline)?;
        if let Some(description) = failure.deadlock
            && !self.ledger.has(Source::Deadlock, failure.at)
            && let Some(mut finding) = deadlock::finding(timeline, failure.at.core, description, self.kinds)?
        {
            finding.name_test(checker(timeline.target_ref()).and_then(|it| it.test_at(failure.at.time)));
            self.ledger.add(Entry::new(finding, Source::Deadlock, failure.at));
        }
        Ok(self.ledger.tie_to_stop(failure.at, failure.name))
    }

    /// Checks the outputs at the end of a launch. A later launch that fills an output takes its finding back.
    pub fn check_outputs(&mut self, timeline: &mut Timeline) -> Result<()> {
        let now = timeline.time();
        if self.outputs_checked_at == Some(now) || timeline.target().is_in_past() {
            return Ok(());
        }
        let Some(checker) = checker_mut(timeline.target()) else { return Ok(()) };
        checker.settle_outputs();
        self.outputs_checked_at = Some(now);
        let gaps = if self.kinds.has(Kind::Unwritten) { checker.unwritten() } else { Vec::new() };
        // A gap that this launch was not meant to fill keeps whatever finding it has.
        let (due, not_due): (Vec<_>, Vec<_>) = gaps.into_iter().partition(|gap| gap.is_due);
        self.ledger.retain_unwritten(|buffer| not_due.iter().any(|gap| gap.buffer == buffer));
        self.enter_new_reports(timeline)?;
        for (gap, finding) in due.iter().zip(unwritten::findings(timeline, &due)?) {
            self.ledger.add(Entry::new(
                finding,
                Source::Unwritten(gap.buffer),
                Moment { time: now, core: gap.at.core },
            ));
        }
        Ok(())
    }
}
