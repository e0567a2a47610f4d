//! One report with its count, and a log in which reports with the same key are one. It must not know any check.

use kscript_machine::Time;
use rustc_hash::FxHashMap;

use super::kind::Kind;
use super::problem::Problem;
use crate::context::Block;
use crate::guest::Moment;
use crate::program::Variable;

/// A problem, as it was first seen, and how often it has been seen.
#[derive(Clone, Debug)]
pub struct Report {
    pub kind: Kind,
    pub problem: Problem,
    /// When the problem was first seen.
    pub at: Moment,
    /// The moment to show the user. It is `at`, unless the user's function had left the stack by then, as after a
    /// tail call of a library. It is then the last moment with that function on the stack.
    pub shown: Moment,
    /// The heap block that the report is about.
    pub block: Option<Block>,
    /// The variable that an access starts in and runs out of.
    pub variable: Option<Variable>,
    /// When the innermost call of the user's code began.
    pub call: Time,
    /// The index of the report of the overrun that this one follows from.
    pub symptom_of: Option<usize>,
    /// How often the problem occurred. Each execution of an instruction counts once.
    pub count: u64,
    /// When the problem was last seen.
    latest: Time,
}

impl Report {
    pub(super) fn new(kind: Kind, problem: Problem, at: Moment) -> Self {
        Self {
            kind,
            problem,
            at,
            shown: at,
            block: None,
            variable: None,
            call: at.time,
            symptom_of: None,
            count: 1,
            latest: at.time,
        }
    }

    /// Counts a later report with the same key. An instruction counts once, however many of its bytes are wrong.
    fn count_repeat(&mut self, later: &Self) {
        // All the pending transfers of a core are reported at one time, when it ends.
        if later.latest != self.latest || matches!(later.problem, Problem::Pending { .. }) {
            self.count += later.count;
        }
        self.latest = later.latest;
    }
}

/// What makes two problems one report.
///
/// A report describes only the first of its problems. So a key must tell apart all that a user may want to allow, or
/// to see, apart. The debugger folds reports further, by their lines.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub kind: Kind,
    /// The hash of the instruction and of the user's calls that led to it.
    pub place: u64,
    /// The other place that has a part in the problem: a value's origin, a `free`, or the other side of a race.
    pub other_place: u64,
    /// The heap block, buffer or variable that the problem is about.
    pub object: u64,
    pub symptom_of: Option<usize>,
}

/// Reports in the order in which they were first seen, with one for each key.
#[derive(Default)]
pub(super) struct Log {
    reports: Vec<Report>,
    indices: FxHashMap<Key, usize>,
}

impl Log {
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }

    pub fn report_mut(&mut self, index: usize) -> &mut Report {
        &mut self.reports[index]
    }

    pub fn has(&self, key: &Key) -> bool {
        self.indices.contains_key(key)
    }

    /// Adds a report, or counts it as a repeat. Returns its index either way.
    pub fn add(&mut self, key: Key, report: Report) -> usize {
        let index = *self.indices.entry(key).or_insert(self.reports.len());
        match self.reports.get_mut(index) {
            Some(first) => first.count_repeat(&report),
            None => self.reports.push(report),
        }
        index
    }
}
