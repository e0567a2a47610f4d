//! The findings of a run so far, one for each report, and which bugs the user has already been told of.
//!
//! It only keeps and folds them. It reads no target, and asks no checker.

use kscript_analysis::Moment;
use rustc_hash::FxHashSet;

use super::exceptions::Exceptions;
use super::finding::{Bugs, Finding, Key};
use super::races::Variable;

/// What a finding was made from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// The checker's report with this index.
    Report(usize),
    /// The gap in the output buffer with this index.
    Unwritten(usize),
    Deadlock,
    Unchecked,
}

/// A finding before it is folded with the others of its bug.
#[derive(Clone)]
pub(super) struct Entry {
    pub finding: Finding,
    pub source: Source,
    pub seen: Moment,
    /// Further keys, which hold only within this run.
    pub run_keys: Vec<Key>,
    /// A race on this variable is no bug if a loop polls that variable, even later on.
    pub unless_polled: Option<Variable>,
    /// The name of the stop that came with the finding. Allowing that stop allows the finding too.
    pub stop: Option<&'static str>,
}

impl Entry {
    pub fn new(finding: Finding, source: Source, seen: Moment) -> Self {
        Self { finding, source, seen, run_keys: Vec::new(), unless_polled: None, stop: None }
    }

    /// Returns the reason for which the script allows this finding, at either of its places, if it does.
    fn allowance(&self, exceptions: &Exceptions) -> Option<String> {
        exceptions.reason(self.finding.kind.name(), self.stop, self.finding.spots().flat_map(|spot| &spot.stack))
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    entries: Vec<Entry>,
    /// How many of the first entries have been considered for a stop.
    announced_entries: usize,
    /// The bugs that a run has stopped for, or would have if it stopped on findings.
    announced: Bugs,
    /// The `volatile` variables that some loop polls, as against plain data.
    polled: FxHashSet<Variable>,
    /// For each launch, the entries from before it that come from no report. A new checker would not find those again.
    before_launches: Vec<Vec<Entry>>,
}

impl Ledger {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn add(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    pub fn has(&self, source: Source, seen: Moment) -> bool {
        self.entries.iter().any(|entry| entry.source == source && entry.seen == seen)
    }

    pub fn note_polled(&mut self, variable: Variable) {
        self.polled.insert(variable);
    }

    fn stands(&self, entry: &Entry) -> bool {
        entry.unless_polled.is_none_or(|variable| !self.polled.contains(&variable))
    }

    /// Takes back the findings about unwritten outputs, but for the buffers for which `keeps` holds.
    pub fn retain_unwritten(&mut self, keeps: impl Fn(usize) -> bool) {
        let stays = |entry: &Entry| !matches!(entry.source, Source::Unwritten(buffer) if !keeps(buffer));
        self.announced_entries = self.entries[..self.announced_entries].iter().filter(|entry| stays(entry)).count();
        self.entries.retain(stays);
    }

    /// Ties the findings at a moment to the stop that was made there, and returns the last of them.
    pub fn tie_to_stop(&mut self, moment: Moment, stop: &'static str) -> Option<Finding> {
        let mut last = None;
        for entry in &mut self.entries {
            if entry.seen == moment && !matches!(entry.source, Source::Unwritten(_)) {
                entry.stop = Some(stop);
                last = Some(&entry.finding);
            }
        }
        last.cloned()
    }

    /// Returns the first new entry that is a new bug and is not allowed. No entry is new afterwards.
    pub fn announce(&mut self, exceptions: &Exceptions) -> Option<Entry> {
        let mut first = None;
        for entry in &self.entries[self.announced_entries..] {
            if self.stands(entry)
                && entry.allowance(exceptions).is_none()
                && self.announced.add(&entry.finding, &entry.run_keys, 1, None)
            {
                first.get_or_insert(entry);
            }
        }
        self.announced_entries = self.entries.len();
        first.cloned()
    }

    /// Returns one finding for each bug, in the order in which they were seen.
    ///
    /// The `provisional` entries are sorted in among the ledger's own, and the `unchecked` ones come last. `count_of`
    /// gives how often the report with an index has been seen.
    pub fn fold(
        &self,
        provisional: &[Entry],
        unchecked: &[Entry],
        exceptions: &Exceptions,
        count_of: impl Fn(usize) -> u64,
    ) -> Vec<Finding> {
        let mut entries: Vec<_> = self.entries.iter().chain(provisional).filter(|entry| self.stands(entry)).collect();
        entries.sort_by_key(|entry| entry.seen.time);
        let mut bugs = Bugs::default();
        for entry in entries.into_iter().chain(unchecked) {
            let count = if let Source::Report(index) = entry.source { count_of(index) } else { 1 };
            bugs.add(&entry.finding, &entry.run_keys, count, entry.allowance(exceptions));
        }
        bugs.into_findings()
    }

    pub fn begin_launch(&mut self) {
        let without_report = self.entries.iter().filter(|entry| !matches!(entry.source, Source::Report(_)));
        self.before_launches.push(without_report.cloned().collect());
    }

    /// Starts again for a new checker, in a run that has been cut back to its first `launches` launches.
    pub fn rewind(&mut self, launches: usize) {
        let mut before_launches = std::mem::take(&mut self.before_launches);
        before_launches.truncate(launches);
        *self =
            Self { entries: before_launches.last().cloned().unwrap_or_default(), before_launches, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use kscript_analysis::Kind;

    use super::super::finding::Spot;
    use super::*;

    fn entry(message: &str, source: Source, key: usize) -> Entry {
        let finding = Finding::new(Kind::Race, message, &Spot::default(), None).with_keys(vec![Key::of_report(key)]);
        Entry::new(finding, source, Moment::default())
    }

    fn messages(ledger: &Ledger) -> Vec<String> {
        ledger.fold(&[], &[], &Exceptions::default(), |_| 1).into_iter().map(|finding| finding.message).collect()
    }

    #[test]
    fn a_bug_is_announced_once_and_a_new_one_even_after_an_old_one_is_taken_back() {
        let mut ledger = Ledger::default();
        let announced = |ledger: &mut Ledger| ledger.announce(&Exceptions::default()).map(|it| it.finding.message);
        ledger.add(entry("gap", Source::Unwritten(0), 1));
        assert_eq!(announced(&mut ledger).as_deref(), Some("gap"));
        ledger.retain_unwritten(|_| false);
        ledger.add(entry("race", Source::Report(0), 2));
        assert_eq!(announced(&mut ledger).as_deref(), Some("race"));
        ledger.add(entry("the same race", Source::Report(1), 2));
        assert_eq!(announced(&mut ledger), None);
    }

    #[test]
    fn a_race_goes_once_its_variable_turns_out_to_be_polled() {
        let mut ledger = Ledger::default();
        ledger.add(Entry { unless_polled: Some((0x100, None)), ..entry("race", Source::Report(0), 1) });
        assert_eq!(messages(&ledger), ["race"]);
        ledger.note_polled((0x100, None));
        assert!(messages(&ledger).is_empty());
    }

    #[test]
    fn a_rewind_keeps_only_what_a_new_checker_would_not_find_from_earlier_launches() {
        let mut ledger = Ledger::default();
        ledger.begin_launch();
        ledger.add(entry("race", Source::Report(0), 1));
        ledger.add(entry("first gap", Source::Unwritten(0), 2));
        ledger.begin_launch();
        ledger.add(entry("second gap", Source::Unwritten(1), 3));
        ledger.rewind(2);
        assert_eq!(messages(&ledger), ["first gap"]);
    }
}
