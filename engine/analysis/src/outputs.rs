//! The undefined values and NaNs that lie in outputs. Each is a report unless it is overwritten before the launch ends.

use std::ops::Range;

use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use crate::report::Key;
use crate::shadow::mark;
use crate::{Checker, Problem, Report, Use};

#[derive(Default)]
pub(crate) struct SuspectOutputs {
    /// For each byte, which of `drafts` stands for the store that left it.
    bytes: RangeMap<u64, usize>,
    drafts: Vec<(Key, Report)>,
    by_key: FxHashMap<Key, usize>,
}

impl SuspectOutputs {
    pub fn add(&mut self, runs: Vec<Range<u64>>, key: Key, report: Report) {
        let index = *self.by_key.entry(key).or_insert(self.drafts.len());
        match self.drafts.get_mut(index) {
            Some((_, first)) => first.repeat(&report),
            None => self.drafts.push((key, report)),
        }
        self.bytes.extend(runs.into_iter().map(|run| (run, index)));
    }

    #[inline]
    pub fn overwrite(&mut self, bytes: Range<u64>) {
        if !self.bytes.is_empty() && !bytes.is_empty() {
            self.bytes.remove(bytes);
        }
    }

    /// The reports that are still due, in the order of their stores. Each names the first byte that is left of it.
    fn due(&self) -> Vec<(Key, Report)> {
        let mut firsts = vec![None; self.drafts.len()];
        for (bytes, &index) in self.bytes.iter() {
            firsts[index].get_or_insert(bytes.start);
        }
        let complete = |((key, draft), first): (&(Key, Report), Option<u64>)| {
            let (first, mut report) = (first?, draft.clone());
            if let Problem::Undefined { usage, .. } | Problem::NonFinite { usage, .. } = &mut report.problem {
                *usage = Use::Output(first);
            }
            Some((*key, report))
        };
        self.drafts.iter().zip(firsts).filter_map(complete).collect()
    }
}

impl Checker {
    /// What would be reported about the outputs' values if the launch ended now.
    pub fn pending_reports(&self) -> Vec<Report> {
        self.suspect_outputs.due().into_iter().map(|(_, report)| report).collect()
    }

    pub fn has_pending_reports(&self) -> bool {
        !self.suspect_outputs.bytes.is_empty()
    }

    /// The launch is over, so those become reports. The bytes then count as defined, so that one mistake is one finding.
    pub fn settle_outputs(&mut self) {
        let outputs = std::mem::take(&mut self.suspect_outputs);
        let was_due = self.reports.is_due;
        for (key, report) in outputs.due() {
            self.reports.add(key, report);
        }
        self.reports.is_due = was_due;
        for (bytes, &index) in outputs.bytes.iter() {
            self.select(outputs.drafts[index].1.at.core);
            self.shadow.edit(bytes.clone(), mark::SUSPECT, 0);
        }
    }
}
