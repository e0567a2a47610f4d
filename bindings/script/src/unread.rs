//! Results that mean a failure unless the script reads them: a comparison or a hunt that is not `ok`, and in a test
//! case a stop with an exit code or one that leaves a launch unfinished.
//!
//! Each has a [`Notice`], which the adapters settle when the script reads the result. It knows neither language.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use kscript_debugger::Caller;

use crate::convert::{IntoValue, Typed};
use crate::failure::Position;
use crate::host::Host;
use crate::value::{Fields, Value};
use crate::{Failure, Session};

/// The ledger is not swept for settled notices while it is shorter than this.
const MIN_SWEEP: usize = 16;

/// What a script must do with a result to have learnt of its failure.
#[derive(Clone, Copy)]
pub(crate) enum Telling {
    /// It reads any field, or lists them all. This is for a plain script, whose job may be just to report.
    AnyUse,
    /// It reads a field by its name, but for these, or holds the whole result to a snapshot.
    AllBut(&'static [&'static str]),
    /// It reads this field by its name.
    Only(&'static str),
}

impl Telling {
    /// For a comparison or a hunt. A test case that only prints a hunt's report has not weighed it.
    pub fn of_result(host: &Host) -> Self {
        if host.trial.is_some() { Self::AllBut(&["text"]) } else { Self::AnyUse }
    }
}

/// One failure that the script has yet to take notice of.
pub(crate) struct Notice {
    message: String,
    telling: Telling,
    is_settled: Cell<bool>,
    /// Where the script was given the result.
    trace: OnceCell<Vec<Position>>,
}

impl Notice {
    pub fn new(message: String, telling: Telling) -> Rc<Self> {
        Rc::new(Self { message, telling, is_settled: Cell::new(false), trace: OnceCell::new() })
    }

    /// Whether a script that reads this field has learnt of the failure.
    pub fn is_told_by(&self, field: &str) -> bool {
        match self.telling {
            Telling::AnyUse => true,
            Telling::AllBut(silent) => !silent.contains(&field),
            Telling::Only(telling) => telling == field,
        }
    }

    /// The script has gone through all the fields, as `pairs` and `ks.json` do.
    pub fn note_listing(&self) {
        if matches!(self.telling, Telling::AnyUse) {
            self.settle();
        }
    }

    /// The script has given the whole result to `ks.snapshot`.
    pub fn note_snapshot(&self) {
        if !matches!(self.telling, Telling::Only(_)) {
            self.settle();
        }
    }

    pub fn settle(&self) {
        self.is_settled.set(true);
    }

    /// Records the script's place, the first time that it is given the result.
    pub fn locate(&self, trace: impl FnOnce() -> Vec<Position>) {
        self.trace.get_or_init(trace);
    }
}

/// A result's fields, with the notice that reading them settles.
#[derive(Clone)]
pub(crate) struct Watched {
    pub fields: Fields,
    pub notice: Rc<Notice>,
}

/// What a function of the API gives if its record may be a failure. The reference shows the record's type.
pub(crate) struct Noticed<T>(pub T, pub Option<Rc<Notice>>);

impl<T: Typed> Typed for Noticed<T> {
    fn type_name() -> String {
        T::type_name()
    }
}

impl<T: IntoValue> IntoValue for Noticed<T> {
    fn into_value(self) -> Value {
        match (self.0.into_value(), self.1) {
            (Value::Table(fields), Some(notice)) => Value::Watched(Watched { fields, notice }),
            (value, _) => value,
        }
    }
}

/// What `dbg:allow` must name to accept a stop.
pub(crate) struct Allowable {
    pub session: Session,
    pub kind: &'static str,
    pub stack: Vec<Caller>,
}

struct Entry {
    /// How many entries were made before it.
    number: u64,
    notice: Rc<Notice>,
    allowable: Option<Allowable>,
}

impl Entry {
    fn is_allowed(&self) -> bool {
        let is_allowed = |stop: &Allowable| stop.session.debugger().allowance(stop.kind, &stop.stack).is_some();
        self.allowable.as_ref().is_some_and(is_allowed)
    }
}

/// The notices of one run of a script, oldest first.
#[derive(Default)]
pub(crate) struct Ledger {
    entries: RefCell<Vec<Entry>>,
    count: Cell<u64>,
    /// The length at which settled entries are next removed.
    sweep_at: Cell<usize>,
}

impl Ledger {
    pub fn add(&self, notice: Rc<Notice>, allowable: Option<Allowable>) -> Rc<Notice> {
        let mut entries = self.entries.borrow_mut();
        if entries.len() >= self.sweep_at.get() {
            entries.retain(|entry| !entry.notice.is_settled.get());
            self.sweep_at.set(MIN_SWEEP.max(2 * entries.len()));
        }
        let number = self.count.replace(self.count.get() + 1);
        entries.push(Entry { number, notice: notice.clone(), allowable });
        notice
    }

    /// How many notices there have been.
    pub fn count(&self) -> u64 {
        self.count.get()
    }

    /// Settles the notices that came after the first `count`.
    pub fn settle_since(&self, count: u64) {
        let entries = self.entries.borrow();
        entries.iter().rev().take_while(|entry| entry.number >= count).for_each(|entry| entry.notice.settle());
    }

    /// Lets go of what is settled or allowed, and so of the debuggers that only those entries hold.
    pub fn sweep(&self) {
        self.entries.borrow_mut().retain(|entry| !entry.notice.is_settled.get() && !entry.is_allowed());
    }

    /// Empties the ledger, and gives the first failure that the script has neither read nor allowed.
    pub fn close(&self) -> Option<Failure> {
        self.sweep();
        let notice = self.entries.take().into_iter().next()?.notice;
        Some(Failure { message: notice.message.clone(), trace: notice.trace.get().cloned().unwrap_or_default() })
    }
}
