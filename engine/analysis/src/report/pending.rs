//! Reports about the undefined values and NaNs that lie in outputs.
//!
//! A kernel may leave a spare value in an output and overwrite it later. So such a report is pending until the launch
//! ends, and is dropped if all its bytes have been overwritten by then. This module must not know shadow memory.

use std::ops::Range;

use kscript_machine::CoreId;
use rangemap::RangeMap;

use super::problem::{Problem, Use};
use super::record::{Key, Log, Report};

/// The pending reports, with the bytes that each is about.
#[derive(Default)]
pub(super) struct PendingReports {
    log: Log,
    /// The key of each report in the log.
    keys: Vec<Key>,
    /// For each byte, the index of the report about the store that left its value.
    bytes: RangeMap<u64, usize>,
}

impl PendingReports {
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn add(&mut self, runs: &[Range<u64>], key: Key, report: Report) {
        let index = self.log.add(key, report);
        if index == self.keys.len() {
            self.keys.push(key);
        }
        self.bytes.extend(runs.iter().map(|run| (run.clone(), index)));
    }

    #[inline]
    pub fn overwrite(&mut self, bytes: Range<u64>) {
        if !self.bytes.is_empty() && !bytes.is_empty() {
            self.bytes.remove(bytes);
        }
    }

    /// Returns the runs of bytes that have not been overwritten, each with the core that stored it.
    pub fn remaining_bytes(&self) -> impl Iterator<Item = (CoreId, Range<u64>)> {
        self.bytes.iter().map(|(bytes, &index)| (self.log.reports()[index].at.core, bytes.clone()))
    }

    /// Returns the reports that still have bytes, in the order of their stores. Each names its first remaining byte.
    pub fn remaining_reports(&self) -> Vec<(Key, Report)> {
        let mut first_bytes = vec![None; self.keys.len()];
        for (bytes, &index) in self.bytes.iter() {
            first_bytes[index].get_or_insert(bytes.start);
        }
        let mut remaining = Vec::new();
        for (index, first_byte) in first_bytes.into_iter().enumerate() {
            let Some(first_byte) = first_byte else { continue };
            let mut report = self.log.reports()[index].clone();
            if let Problem::Undefined { usage, .. } | Problem::NonFinite { usage, .. } = &mut report.problem {
                *usage = Use::Output(first_byte);
            }
            remaining.push((self.keys[index], report));
        }
        remaining
    }
}
