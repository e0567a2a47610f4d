//! Tracks the results that fail a script unless it reads them.
//!
//! A script that calls `ks.compare` and ignores the result must not pass when the tensors differ. So such a result
//! carries a [`PendingFailure`], which the adapter dismisses when the script reads it. Whatever is still pending at the
//! end fails the script. The same holds for a hunt that is not `ok` and, in a test case, for a stop that has an exit
//! code or leaves a launch unfinished. This module must not know a script's values or its language.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use crate::error::{Failure, Position};

/// Dismissed failures are not removed from the list while it is shorter than this.
const MIN_LENGTH_TO_PRUNE: usize = 16;

/// Says what a script must do with a result for that to count as reading it.
#[derive(Clone, Copy)]
pub(crate) enum ReadRule {
    /// The script reads any field, or lists them all. This is for a plain script, whose job may be just to report.
    AnyUse,
    /// The script reads any field but these by its name, or gives the whole result to `ks.snapshot`.
    AnyFieldExcept(&'static [&'static str]),
    /// The script reads this field by its name.
    Field(&'static str),
}

/// Stands for one failed result, until the script reads it.
pub struct PendingFailure {
    message: String,
    rule: ReadRule,
    is_dismissed: Cell<bool>,
    /// This is where the script was given the result.
    trace: OnceCell<Vec<Position>>,
}

impl PendingFailure {
    /// Says whether a script that reads this field has learnt of the failure.
    pub fn is_revealed_by(&self, field: &str) -> bool {
        match self.rule {
            ReadRule::AnyUse => true,
            ReadRule::AnyFieldExcept(others) => !others.contains(&field),
            ReadRule::Field(name) => name == field,
        }
    }

    /// Records that the script has gone through all the result's fields, as `pairs` and `ks.json` do.
    pub fn note_listing(&self) {
        if matches!(self.rule, ReadRule::AnyUse) {
            self.dismiss();
        }
    }

    /// Records that the script has given the whole result to `ks.snapshot`.
    pub(crate) fn note_snapshot(&self) {
        if !matches!(self.rule, ReadRule::Field(_)) {
            self.dismiss();
        }
    }

    /// Records that the result no longer fails the script.
    pub fn dismiss(&self) {
        self.is_dismissed.set(true);
    }

    /// Records where the script was given the result. Only the first call counts.
    pub fn locate(&self, trace: impl FnOnce() -> Vec<Position>) {
        self.trace.get_or_init(trace);
    }
}

struct Entry {
    /// The number of entries that were added before this one.
    number: u64,
    failure: Rc<PendingFailure>,
    /// Says whether the script has accepted the failure with `dbg:allow`, which it may do at any time.
    is_allowed: Box<dyn Fn() -> bool>,
}

/// Lists the pending failures of one run of a script, oldest first.
#[derive(Default)]
pub struct PendingFailures {
    entries: RefCell<Vec<Entry>>,
    added: Cell<u64>,
    /// Dismissed failures are next removed when the list has this length.
    prune_at: Cell<usize>,
}

impl PendingFailures {
    /// Adds a failure that only reading its result dismisses.
    pub(crate) fn add(&self, message: String, rule: ReadRule) -> Rc<PendingFailure> {
        self.add_allowable(message, rule, || false)
    }

    /// Adds a failure that also does not count if `is_allowed` says so.
    pub(crate) fn add_allowable(
        &self,
        message: String,
        rule: ReadRule,
        is_allowed: impl Fn() -> bool + 'static,
    ) -> Rc<PendingFailure> {
        let mut entries = self.entries.borrow_mut();
        if entries.len() >= self.prune_at.get() {
            entries.retain(|entry| !entry.failure.is_dismissed.get());
            self.prune_at.set(MIN_LENGTH_TO_PRUNE.max(2 * entries.len()));
        }
        let failure = Rc::new(PendingFailure { message, rule, is_dismissed: Cell::new(false), trace: OnceCell::new() });
        entries.push(Entry { number: self.added.get(), failure: failure.clone(), is_allowed: Box::new(is_allowed) });
        self.added.update(|count| count + 1);
        failure
    }

    /// Counts all the failures that have ever been added.
    pub(crate) fn added(&self) -> u64 {
        self.added.get()
    }

    /// Dismisses the failures that were added after the first `count`.
    pub(crate) fn dismiss_after(&self, count: u64) {
        for entry in self.entries.borrow().iter().rev().take_while(|entry| entry.number >= count) {
            entry.failure.dismiss();
        }
    }

    /// Removes the failures that are dismissed or allowed. That frees the debuggers which only they refer to.
    pub(crate) fn prune(&self) {
        self.entries.borrow_mut().retain(|entry| !entry.failure.is_dismissed.get() && !(entry.is_allowed)());
    }

    /// Empties the list, and gives the first failure that the script has neither read nor allowed.
    pub fn close(&self) -> Option<Failure> {
        self.prune();
        let first = self.entries.take().into_iter().next()?.failure;
        Some(Failure { message: first.message.clone(), trace: first.trace.get().cloned().unwrap_or_default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Says whether a failure under the rule still fails the script after `action`.
    fn fails_after(rule: ReadRule, action: fn(&PendingFailure)) -> bool {
        let pending = PendingFailures::default();
        action(&pending.add(String::new(), rule));
        pending.close().is_some()
    }

    #[test]
    fn each_rule_accepts_only_its_own_kinds_of_reading() {
        let rules = [ReadRule::AnyUse, ReadRule::AnyFieldExcept(&["text"]), ReadRule::Field("exit_code")];
        assert_eq!(rules.map(|rule| fails_after(rule, |_| ())), [true, true, true]);
        assert_eq!(rules.map(|rule| fails_after(rule, PendingFailure::note_listing)), [false, true, true]);
        assert_eq!(rules.map(|rule| fails_after(rule, PendingFailure::note_snapshot)), [false, false, true]);
    }

    #[test]
    fn the_first_failure_that_is_neither_read_nor_allowed_is_reported() {
        let pending = PendingFailures::default();
        pending.add_allowable("allowed".into(), ReadRule::AnyUse, || true);
        for _ in 0..100 {
            pending.add("read".into(), ReadRule::AnyUse).dismiss();
        }
        pending.add("unread".into(), ReadRule::AnyUse);
        let before = pending.added();
        pending.add("later".into(), ReadRule::AnyUse);
        pending.dismiss_after(before);
        assert_eq!(pending.close().unwrap().message, "unread");
        assert!(pending.close().is_none());
    }
}
