//! Keeps a history short when many cores read its bytes.
//!
//! A read conflicts with no other read, so it need not look at them. The older ones are put away in a *bundle*, which
//! stands in the history as one record until a write needs them. This module must not know how records are compared.

use std::rc::Rc;

use kscript_machine::Access;
use rustc_hash::FxHashSet;

use super::records::{AccessRecord, Records};

/// A history with more records than this has its reads bundled.
const MAX_LOOSE: usize = 72;

/// Some reads, of which one may be an earlier bundle.
pub struct Bundle {
    reads: Box<[Rc<AccessRecord>]>,
    /// The number of reads, including those of the earlier bundles.
    count: usize,
    /// The number that was left when the reads were last thinned to the latest one of each core.
    thinned_count: usize,
}

impl Bundle {
    /// Estimates the memory that the bundle holds on to.
    pub fn bytes(&self) -> usize {
        self.count * size_of::<Rc<AccessRecord>>()
    }
}

pub fn has_bundle(history: &[Rc<AccessRecord>]) -> bool {
    history.iter().any(|record| record.bundle().is_some())
}

/// Lists a history's records, with each core's latest bundled read in place of the bundle.
pub fn unbundled(history: &[Rc<AccessRecord>]) -> Vec<Rc<AccessRecord>> {
    let is_loose = |record: &&Rc<AccessRecord>| record.bundle().is_none();
    let mut records: Vec<_> = history.iter().filter(is_loose).cloned().collect();
    let (mut cores, mut rest) = (FxHashSet::default(), history);
    while let Some(bundle) = rest.iter().find_map(|record| record.bundle()) {
        rest = &bundle.reads;
        records.extend(rest.iter().rev().filter(is_loose).filter(|read| cores.insert(read.side().core)).cloned());
    }
    let after_latest_write = records.first().map_or(0, |first| usize::from(first.side().access == Access::Write));
    records[after_latest_write..].sort_unstable_by_key(|record| record.serial());
    records
}

/// Bundles the reads of a history that a read has just made, if it is too long. A transfer's stay loose, since a later
/// read of its core does not stand for it.
#[inline]
pub fn shorten(history: &mut Vec<Rc<AccessRecord>>, records: &mut Records) {
    let is_read =
        |record: &Rc<AccessRecord>| record.side().access == Access::Read && !record.side().style.is_transfer();
    if history.len() <= MAX_LOOSE || history.iter().filter(|record| is_read(record)).count() <= MAX_LOOSE / 2 {
        return;
    }
    let mut reads: Vec<_> = history.extract_if(.., |record| is_read(record)).collect();
    let earlier = reads.iter().find_map(|record| record.bundle());
    let (mut count, mut thinned_count) = earlier.map_or((0, 0), |bundle| (bundle.count, bundle.thinned_count));
    count += reads.len();
    if count > 2 * thinned_count {
        reads = unbundled(&reads);
        (count, thinned_count) = (reads.len(), reads.len());
    }
    history.push(records.make_bundle(reads[0].side(), Bundle { reads: reads.into(), count, thinned_count }));
}
